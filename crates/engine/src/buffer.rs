//! Where each CapacityBuffer's units have room, when to plan them again, and the buffer's status.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::{CapacityBuffer, CapacityBufferStatus, Condition, ConditionStatus};
use tenon_inventory::{Inventory, Kind, Units, Unresolved, buffer_of};
use tenon_model::{Labels, NodeStage, ObjectName, PodSpec, Role, Snapshot, Text};

use crate::{
    ObjectRef,
    agenda::{Agenda, Job},
    step::{Step, has_reached, name_of},
};

/// The pause after a plan: when something has changed, when units lack room, and when nothing is known to be amiss.
const AFTER_CHANGE: SignedDuration = SignedDuration::from_secs(3);
const WHILE_SHORT: SignedDuration = SignedDuration::from_secs(30);
const AT_REST: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Buffers {
    known: BTreeMap<ObjectName, Known>,
    /// The claims, and the Nodes without one, that hold units.
    homes: BTreeSet<Text>,
    /// The last plan may no longer hold.
    changed: bool,
    planned_at: Timestamp,
}

#[derive(Default)]
struct Known {
    unit: (PodSpec, Arc<Labels>),
    /// By the unit's number.
    homes: Vec<Option<Text>>,
    /// A plan has seen it in this shape and size.
    planned: bool,
}

impl Buffers {
    pub fn has_units(&self) -> bool {
        self.known.values().any(|known| !known.homes.is_empty())
    }

    /// Notes where a plan has put these, skipping real pods.
    pub fn assign<'a>(&mut self, pods: impl IntoIterator<Item = &'a ObjectName>, home: Option<&Text>) {
        for (buffer, number) in pods.into_iter().filter_map(buffer_of) {
            if let Some(known) = self.known.get_mut(&buffer) {
                known.planned = true;
                known.homes.get_mut(number).into_iter().for_each(|place| *place = home.cloned());
            }
        }
    }

    pub fn planned(&mut self, agenda: &mut Agenda, now: Timestamp) {
        self.planned_at = now;
        agenda.wake(Job::Buffers);
    }

    /// Keeps units where they were, except on booting nodes while a real pod needs one.
    pub fn recall(&self, snapshot: &mut Snapshot) {
        if self.homes.is_empty() {
            return;
        }
        let is_contested = snapshot.pending.iter().any(|pod| pod.role != Role::Buffer && pod.planned_node.is_none());
        let nodes = snapshot.nodes.iter().filter(|node| !(is_contested && node.stage == NodeStage::Booting));
        let nodes: BTreeMap<_, _> = nodes.map(|node| (node.claim.as_ref().unwrap_or(&node.name), &node.name)).collect();
        let node_of = |unit: &ObjectName| {
            let (buffer, number) = buffer_of(unit)?;
            nodes.get(self.known.get(&buffer)?.homes.get(number)?.as_ref()?).copied().cloned()
        };
        for unit in snapshot.pending.iter_mut().filter(|pod| pod.role == Role::Buffer) {
            unit.planned_node = node_of(&unit.name);
        }
    }

    /// `inventory` holds the object's new state. `workplace` is the node on which it, a pod, began or ceased to run.
    pub fn notice(&mut self, inventory: &Inventory, agenda: &mut Agenda, target: &ObjectRef, workplace: Option<&Text>) {
        let name = &target.name.name;
        let holds_units = |node: &Text| {
            let claim = inventory.node(node).and_then(|node| inventory.claim_with_provider_id(&node.spec.provider_id));
            self.homes.contains(claim.map_or(node.as_str(), |claim| name_of(&**claim)))
        };
        let (concerns_status, concerns_room) = match target.kind {
            Kind::CapacityBuffer => (true, false),
            _ if self.known.is_empty() => (false, false),
            Kind::PodTemplate | Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet => (true, false),
            Kind::NodeClaim => (self.homes.contains(name), false),
            // A healthy node's heartbeats change no plan.
            Kind::Node if inventory.node(name).is_some_and(|node| node.spec.taints.is_empty()) => (false, false),
            Kind::Node => (false, holds_units(name)),
            _ => (false, workplace.is_some_and(holds_units)),
        };
        if concerns_status || (concerns_room && !self.changed) {
            agenda.wake(Job::Buffers);
        }
        self.changed |= concerns_room;
    }
}

pub fn step(step: &mut Step) {
    let mut earlier = std::mem::take(&mut step.memory.buffers.known);
    for (name, buffer, units) in step.inventory.buffers() {
        let mut known = earlier.remove(name).unwrap_or_default();
        let count = units.as_ref().map_or(0, |units| units.count as usize);
        let reshaped =
            units.iter().find(|units| (units.pod.spec(), &units.pod.labels) != (&known.unit.0, &known.unit.1));
        if let Some(units) = reshaped {
            known.unit = (units.pod.spec().clone(), units.pod.labels.clone());
        }
        if reshaped.is_some() || known.homes.len() != count {
            known.homes.resize(count, None);
            (known.planned, step.memory.buffers.changed) = (false, true);
        }
        write_status(step, name, buffer, &units, &known);
        step.memory.buffers.known.insert(name.clone(), known);
    }
    let buffers = &mut step.memory.buffers;
    let places = || buffers.known.values().flat_map(|known| &known.homes);
    let pause = if places().any(Option::is_none) { WHILE_SHORT } else { AT_REST };
    buffers.homes = places().flatten().cloned().collect();
    let due = buffers.planned_at + if buffers.changed { AFTER_CHANGE } else { pause };
    if buffers.has_units() && step.has_come(due) {
        (step.memory.buffers.changed, step.memory.buffers.planned_at) = (false, step.now);
        step.memory.batch.trigger(&mut step.memory.agenda, step.now);
        step.has_come(step.now + pause);
    }
}

fn is_running(inventory: &Inventory, home: &str) -> bool {
    match inventory.claim(home) {
        Some(claim) => has_reached(claim, Condition::INITIALIZED) && claim.metadata.deletion_timestamp.is_none(),
        None => inventory.node(home).is_some(),
    }
}

/// The reason and the message of the condition Provisioning, once they are known.
fn provisioning(inventory: &Inventory, resolved: bool, known: &Known) -> Option<(&'static str, String)> {
    let (count, homes) = (known.homes.len(), || known.homes.iter().flatten());
    let (homeless, waiting) = (count - homes().count(), homes().filter(|home| !is_running(inventory, home)).count());
    Some(match (count, homeless + waiting) {
        _ if !resolved => ("NotReadyForProvisioning", "see the condition ReadyForProvisioning".to_owned()),
        (0, _) => ("BufferEmpty", "the spec comes to no units".to_owned()),
        _ if !known.planned => return None,
        (_, 0) => (FITS, format!("running nodes have room for all {count} units")),
        _ => ("RequiresNewCapacity", format!("of {count} units, {waiting} await a node and {homeless} fit no pool")),
    })
}

const FITS: &str = "FitsExistingCapacity";

fn write_status(
    step: &mut Step,
    name: &ObjectName,
    buffer: &CapacityBuffer,
    units: &Result<Units, Unresolved>,
    known: &Known,
) {
    let old = buffer.status.clone().unwrap_or_default();
    let mut conditions = old.conditions.clone();
    let mut set = |type_, holds, reason, message: &str| {
        let status = if holds { ConditionStatus::True } else { ConditionStatus::False };
        conditions.set(Condition::new(type_, status, buffer.metadata.generation, step.now).because(reason, message));
    };
    let (reason, message) = units.as_ref().map_or_else(|fault| (fault.reason, &*fault.message), |_| ("Resolved", ""));
    set("ReadyForProvisioning", units.is_ok(), reason, message);
    if let Some((reason, message)) = provisioning(step.inventory, units.is_ok(), known) {
        set("Provisioning", reason == FITS, reason, &message);
    }
    let units = units.as_ref().ok();
    let new = CapacityBufferStatus {
        replicas: units.map(|units| units.count.into()),
        pod_template_ref: units.and(buffer.spec.pod_template_ref.clone()),
        pod_template_generation: units.and_then(|units| units.generation),
        provisioning_strategy: Some(buffer.spec.provisioning_strategy.clone()),
        conditions,
    };
    if new != old {
        let mut status = json!(new);
        // A merge patch removes only the fields that it gives as null.
        for field in ["replicas", "podTemplateRef", "podTemplateGeneration"] {
            status[field] = status[field].take();
        }
        step.patch_status(
            ObjectRef { kind: Kind::CapacityBuffer, name: name.clone() },
            json!({"status": status}),
            None,
        );
    }
}
