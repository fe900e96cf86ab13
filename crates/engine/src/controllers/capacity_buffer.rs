//! Keeps each CapacityBuffer's status, and has its units planned again when they may have lost their room.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::json;
use tenon_api::{CapacityBuffer, CapacityBufferStatus, Condition, ConditionStatus};
use tenon_inventory::{Inventory, Kind, Units, Unresolved};
use tenon_model::{ObjectName, Text};

use crate::{
    context::Context,
    key::{Queue, ReconcileKey},
    objects::{
        ObjectRef,
        claim::{claim_name_of, has_reached},
        is_deleting,
    },
    shared::buffers::{BufferRoom, Buffers},
};

/// The pause after a plan: when something has changed, when units lack room, and otherwise.
const AFTER_CHANGE: SignedDuration = SignedDuration::from_secs(3);
const WHILE_SHORT: SignedDuration = SignedDuration::from_secs(30);
const RESYNC: SignedDuration = SignedDuration::from_mins(5);
const FITS: &str = "FitsExistingCapacity";

#[derive(Default)]
pub struct CapacityBufferController {
    /// The last plan may no longer hold.
    has_changed: bool,
}

impl CapacityBufferController {
    /// `inventory` holds the object's new state. `pod_event_on` is the node on which it, a pod, began or ceased to run.
    pub fn object_changed(
        &mut self,
        inventory: &Inventory,
        buffers: &Buffers,
        queue: &mut Queue,
        object: &ObjectRef,
        pod_event_on: Option<&Text>,
    ) {
        if buffers.is_empty() && object.kind != Kind::CapacityBuffer {
            return;
        }
        let name = &object.name.name;
        let has_units = |node: &Text| buffers.has_units_on(claim_name_of(inventory, node).as_ref().unwrap_or(node));
        let concerns_status = match object.kind {
            Kind::CapacityBuffer | Kind::PodTemplate | Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet => true,
            Kind::NodeClaim => buffers.has_units_on(name),
            _ => false,
        };
        let concerns_room = match object.kind {
            // A healthy node's heartbeats change no plan.
            Kind::Node => inventory.node(name).is_none_or(|node| !node.spec.taints.is_empty()) && has_units(name),
            _ => pod_event_on.is_some_and(has_units),
        };
        if concerns_status || (concerns_room && !self.has_changed) {
            queue.enqueue(ReconcileKey::CapacityBuffers);
        }
        self.has_changed |= concerns_room;
    }

    pub fn reconcile(&mut self, cx: &mut Context) {
        let mut names = BTreeSet::new();
        for (name, buffer, units) in cx.inventory.buffers() {
            names.insert(name);
            self.has_changed |= cx.shared.buffers.update(name, units.as_ref().ok());
            write_status(cx, name, buffer, &units);
        }
        let buffers = &mut cx.shared.buffers;
        buffers.retain(|name| names.contains(name));
        let interval = if buffers.has_unplaced_units() { WHILE_SHORT } else { RESYNC };
        let due = buffers.planned_at() + if self.has_changed { AFTER_CHANGE } else { interval };
        if buffers.has_units() && cx.wait_until(due).is_over() {
            self.has_changed = false;
            cx.shared.buffers.set_planned_at(cx.now);
            cx.trigger_provisioning();
            cx.requeue_after(interval);
        }
    }
}

fn is_running(inventory: &Inventory, node: &str) -> bool {
    match inventory.claim(node) {
        Some(claim) => has_reached(claim, Condition::INITIALIZED) && !is_deleting(&**claim),
        None => inventory.node(node).is_some(),
    }
}

/// The reason and the message of the condition Provisioning, once a plan has shown them.
fn provisioning(inventory: &Inventory, room: &BufferRoom) -> Option<(&'static str, String)> {
    let nodes = room.planned_nodes();
    let count = nodes.len();
    if count == 0 {
        return Some(("BufferEmpty", "the spec comes to no units".to_owned()));
    }
    if !room.is_planned() {
        return None;
    }
    let unplaced = nodes.iter().filter(|node| node.is_none()).count();
    let waiting = nodes.iter().flatten().filter(|node| !is_running(inventory, node)).count();
    Some(if unplaced + waiting == 0 {
        (FITS, format!("running nodes have room for all {count} units"))
    } else {
        ("RequiresNewCapacity", format!("of {count} units, {waiting} await a node and {unplaced} fit no pool"))
    })
}

fn write_status(cx: &mut Context, name: &ObjectName, buffer: &CapacityBuffer, units: &Result<Units, Unresolved>) {
    let old = buffer.status.clone().unwrap_or_default();
    let mut conditions = old.conditions.clone();
    let mut set = |type_, holds, reason, message: &str| {
        let status = if holds { ConditionStatus::True } else { ConditionStatus::False };
        conditions.set(Condition::new(type_, status, buffer.metadata.generation, cx.now).because(reason, message));
    };
    match units {
        Ok(_) => {
            set("ReadyForProvisioning", true, "Resolved", "");
            let room = cx.shared.buffers.room_of(name);
            if let Some((reason, message)) = room.and_then(|room| provisioning(cx.inventory, room)) {
                set("Provisioning", reason == FITS, reason, &message);
            }
        }
        Err(fault) => {
            set("ReadyForProvisioning", false, fault.reason, &fault.message);
            set("Provisioning", false, "NotReadyForProvisioning", "see the condition ReadyForProvisioning");
        }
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
        cx.patch_status(ObjectRef { kind: Kind::CapacityBuffer, name: name.clone() }, json!({"status": status}));
    }
}
