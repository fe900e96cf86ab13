//! Which jobs a change to an object concerns.

use jiff::Timestamp;
use tenon_api::{Condition, NodeClaim, keys};
use tenon_inventory::{Inventory, Kind, NodeRecord, PodRecord};
use tenon_model::{ObjectName, Text};

use crate::{
    ObjectRef,
    agenda::Job,
    node_class,
    pool::STATUS_DELAY,
    provision::refusals,
    step::{Memory, label_of, name_of},
};

impl Job {
    pub fn of_node(inventory: &Inventory, node: &NodeRecord) -> Self {
        match inventory.claim_with_provider_id(&node.spec.provider_id) {
            Some(claim) => Self::Claim(name_of(&**claim).into()),
            None => Self::Node(node.name().clone()),
        }
    }
}

/// The little about an object that must be compared with its next state, or outlive it.
#[derive(PartialEq)]
pub enum Before {
    Pod { uid: Text, pending: bool, node: Option<Text>, works: bool, awaits: Option<Text> },
    Node { job: Job, leaving: bool },
    Claim { pool: Text, node: Option<Text>, stored: bool, deleting: bool },
    Pool { generation: Option<i64>, ready: bool },
    Nothing,
}

impl Before {
    pub fn of(inventory: &Inventory, target: &ObjectRef) -> Self {
        let name = &target.name.name;
        let pod = |pod: &PodRecord| Self::Pod {
            uid: pod.uid.clone(),
            pending: pod.is_provisionable(),
            node: pod.node.clone(),
            awaits: pod.awaited_node().map(|(node, _)| node.clone()),
            works: pod.node.is_some() && pod.is_active() && !pod.is_owned_by("DaemonSet"),
        };
        let node = |node: &NodeRecord| Self::Node { job: Job::of_node(inventory, node), leaving: node.is_leaving() };
        let claim = |claim: &NodeClaim| Self::Claim {
            pool: label_of(claim, keys::NODE_POOL),
            node: inventory.node_of(claim).map(|node| node.name().clone()),
            stored: claim.metadata.uid.is_some(),
            deleting: claim.metadata.deletion_timestamp.is_some(),
        };
        let summary = match target.kind {
            Kind::Pod => inventory.pod(&target.name).map(pod),
            Kind::Node => inventory.node(name).map(node),
            Kind::NodeClaim => inventory.claim(name).map(|found| claim(found)),
            Kind::NodePool => inventory.pool(name).map(|pool| Self::Pool {
                generation: pool.metadata.generation,
                ready: pool.status.as_ref().is_some_and(|status| status.conditions.is_true(Condition::READY)),
            }),
            _ => None,
        };
        summary.unwrap_or(Self::Nothing)
    }

    /// The node on which a workload's pod has just begun or ceased to be active.
    pub fn node_with_pod_event(&self, inventory: &Inventory, target: &ObjectRef) -> Option<Text> {
        let workplace = |state: &Self| match state {
            Self::Pod { node, works: true, .. } => node.clone(),
            _ => None,
        };
        let (before, after) = (workplace(self), workplace(&Self::of(inventory, target)));
        (before != after).then(|| after.or(before))?
    }

    /// `inventory` holds the object's new state.
    pub fn wake_jobs(self, inventory: &Inventory, memory: &mut Memory, target: &ObjectRef, now: Timestamp) {
        let (name, after) = (&target.name.name, Self::of(inventory, target));
        match target.kind {
            Kind::Pod => pod_changed(&self, &after, inventory, memory, &target.name, now),
            Kind::NodePool => memory.agenda.wake(Job::Pool(name.clone())),
            Kind::NodeClaim if after == Self::Nothing => {
                memory.assignments.forget_home(name);
                // Its expiry may be a month away.
                memory.agenda.cancel_alarm(&Job::Claim(name.clone()));
                for class in inventory.classes().filter(|class| node_class::is_deleting(class)) {
                    memory.agenda.wake(Job::Resolution(class["metadata"]["name"].as_str().unwrap_or_default().into()));
                }
                memory.agenda.wake(Job::Claim(name.clone()));
            }
            Kind::NodeClaim => memory.agenda.wake(Job::Claim(name.clone())),
            Kind::NodeClass => {
                memory.agenda.wake(Job::Resolution(name.clone()));
                memory.agenda.wake(Job::NodeClass(name.clone()));
                class_changed(inventory, memory, name);
            }
            Kind::CsiNode => {
                if let Some(node) = inventory.node(name) {
                    memory.agenda.wake(Job::of_node(inventory, node));
                }
            }
            _ => {}
        }
        memory.disruption.object_changed(&mut memory.agenda, target);
        if matches!(target.kind, Kind::NodeOverlay | Kind::NodePool | Kind::NodeClass) {
            memory.agenda.wake(Job::Overlays);
        }
        if matches!(target.kind, Kind::NodePool | Kind::NodeClaim) || (target.kind == Kind::Node && self != after) {
            memory.agenda.wake(Job::StaticPools);
        }
        let workplace = self.node_with_pod_event(inventory, target);
        memory.buffers.notice(inventory, &mut memory.agenda, target, workplace.as_ref());
        let is_going = matches!(after, Self::Claim { deleting: true, .. } | Self::Nothing);
        if target.kind == Kind::NodeClaim && is_going && memory.notes.refused.remove(name) {
            memory.batch.close(&mut memory.agenda, now);
        }
        // In a backlog, pods are planned before kube-scheduler refuses them, and plans repeat anyway.
        let is_foreseen = memory.backlog.exists && target.kind == Kind::Pod;
        if self.calls_for_a_plan(&after) && !is_foreseen {
            memory.batch.trigger(&mut memory.agenda, now);
        }
        for state in [self, after] {
            state.wake_neighbours(inventory, memory, now);
        }
    }

    /// A pod that only goes on waiting for its planned node opens no batch.
    fn calls_for_a_plan(&self, after: &Self) -> bool {
        match (self, after) {
            (Self::Pod { pending: true, .. }, _) => false,
            (_, Self::Pod { pending, .. }) => *pending,
            (Self::Node { leaving: false, .. }, Self::Node { leaving, .. }) => *leaving,
            (Self::Claim { deleting: false, .. }, Self::Claim { deleting, .. }) => *deleting,
            (Self::Claim { stored, .. }, Self::Nothing) => *stored,
            (_, Self::Pool { ready, .. }) => *ready && self != after,
            _ => false,
        }
    }

    fn wake_neighbours(self, inventory: &Inventory, memory: &mut Memory, now: Timestamp) {
        match self {
            Self::Node { job, .. } => memory.agenda.wake(job),
            Self::Claim { pool, node, .. } => {
                memory.agenda.wake_at(Job::Pool(pool), now + STATUS_DELAY);
                if let Some(node) = node.and_then(|node| inventory.node(&node)) {
                    memory.agenda.wake(Job::of_node(inventory, node));
                }
            }
            Self::Pod { awaits: Some(node), .. } => {
                inventory.node(&node).inspect(|node| memory.agenda.wake(Job::of_node(inventory, node)));
            }
            Self::Pod { node: Some(node), .. } => {
                let awaits_pods = |node: &&NodeRecord| node.is_held() || node.is_leaving() || node.is_evicting();
                if let Some(node) = inventory.node(&node).filter(awaits_pods) {
                    memory.agenda.wake(Job::of_node(inventory, node));
                }
            }
            _ => {}
        }
    }
}

fn pod_changed(
    before: &Before,
    after: &Before,
    inventory: &Inventory,
    memory: &mut Memory,
    name: &ObjectName,
    now: Timestamp,
) {
    if memory.steering.has_nominated(name) || inventory.pod(name).is_some_and(crate::steering::is_marked) {
        memory.agenda.wake(Job::Nomination(name.clone()));
    }
    if memory.assignments.home_of(name).is_some_and(|home| memory.steering.pod_changed(name, home)) {
        memory.agenda.wake(Job::Steering);
    }
    if let Before::Pod { uid, .. } = after
        && !matches!(before, Before::Pod { uid: known, .. } if known == uid)
    {
        inventory.pod(name).inspect(|pod| memory.disruption.pod_created(pod));
    }
    match (before, after) {
        (Before::Pod { node: None, .. }, Before::Pod { node: Some(_), .. }) => memory.backlog.pod_bound(now),
        (_, Before::Pod { .. }) if before.calls_for_a_plan(after) => memory.backlog.pod_refused(now),
        _ => {}
    }
    let keeps_its_home = match (before, after) {
        (Before::Pod { uid, node, .. }, Before::Pod { uid: new_uid, node: new_node, .. }) => {
            uid == new_uid && node == new_node
        }
        _ => false,
    };
    if !keeps_its_home {
        if memory.assignments.home_of(name).is_some() && matches!(after, Before::Pod { node: Some(_), .. }) {
            memory.settling.planned_pod_bound(now);
        }
        memory.assignments.forget(name);
        refusals::stopped_waiting(inventory, memory, name, now);
    }
}

fn class_changed(inventory: &Inventory, memory: &mut Memory, class: &str) {
    memory.agenda.wake(Job::Verdicts);
    for pool in inventory.pools().filter(|pool| pool.spec.template.spec.node_class_ref.name == class) {
        memory.agenda.wake(Job::Pool(name_of(&**pool).into()));
    }
    let is_unlaunched = |claim: &NodeClaim| claim.status.as_ref().is_none_or(|status| status.provider_id.is_none());
    for claim in inventory.claims().filter(|claim| is_unlaunched(claim) && claim.spec.node.node_class_ref.name == class)
    {
        memory.agenda.wake(Job::Claim(name_of(&**claim).into()));
    }
}
