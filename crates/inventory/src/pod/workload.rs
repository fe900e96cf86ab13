//! Pods that stand in for one another, and which of them a move must leave running.

use std::{collections::BTreeMap, fmt, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use tenon_api::keys;
use tenon_model::{Blocker, ObjectName, PodTerm, Text, WhyInseparable, WhyUnplannable};

use crate::{Inventory, PodRecord, storage::Access};

/// What the Deployment controller labels its pods with, and ends its ReplicaSets' names with.
pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";
/// What a StatefulSet's pods have instead.
const REVISION_HASH: &str = "controller-revision-hash";
/// A Deployment's default `progressDeadlineSeconds`. A rollout that has made no pod for this long is stuck or paused.
const LONGEST_ROLLOUT_STEP: SignedDuration = SignedDuration::from_mins(10);
/// From the latest revision's first pod. A canary may stay for days, and gain pods all the while.
const LONGEST_ROLLOUT: SignedDuration = SignedDuration::from_hours(1);

/// A pod's owner, except that all the ReplicaSets of a Deployment count as that Deployment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Workload {
    kind: Text,
    name: ObjectName,
}

impl Workload {
    pub fn kind(&self) -> &Text {
        &self.kind
    }

    pub fn name(&self) -> &ObjectName {
        &self.name
    }

    /// Whether anyone depends on its pods being Ready. A Job's only have to finish.
    pub fn needs_ready_replica(&self) -> bool {
        self.kind != "Job"
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name.name)
    }
}

impl PodRecord {
    fn revision(&self) -> Option<&Text> {
        self.labels.get(TEMPLATE_HASH).or_else(|| self.labels.get(REVISION_HASH))
    }

    /// `None` for daemons, static pods and pods without an owner.
    pub fn workload(&self) -> Option<Workload> {
        if self.is_tied_to_node() {
            return None;
        }
        let owner = self.owner()?;
        let stem = self.labels.get(TEMPLATE_HASH).and_then(|hash| owner.name.strip_suffix(hash.as_str()));
        let (kind, name) = match stem.and_then(|stem| stem.strip_suffix('-')) {
            Some(deployment) if owner.kind == "ReplicaSet" => (Text::new_static("Deployment"), deployment.into()),
            _ => (owner.kind.clone(), owner.name.clone()),
        };
        Some(Workload { kind, name: ObjectName { namespace: self.name.namespace.clone(), name } })
    }
}

impl Inventory {
    /// All of its pods, whatever their state.
    pub fn pods_of(&self, workload: &Workload) -> impl Iterator<Item = &PodRecord> + use<'_> {
        self.pods.of(workload)
    }

    /// Set while the workload has pods of several revisions: until when it counts as being rolled out.
    pub fn rollout_end(&self, workload: &Workload, now: Timestamp) -> Option<Timestamp> {
        let pods = || self.pods.of(workload).filter(|pod| !pod.is_finished());
        let first = pods().next()?.revision();
        if pods().all(|pod| pod.revision() == first) {
            return None;
        }
        let mut first_pods = BTreeMap::new();
        for pod in pods() {
            let (revision, created) = (pod.revision(), pod.creation_timestamp.unwrap_or_default());
            first_pods.entry(revision).and_modify(|first| *first = created.min(*first)).or_insert(created);
        }
        let latest = first_pods.into_values().max()?.checked_add(LONGEST_ROLLOUT).ok()?;
        let newest = pods().filter_map(|pod| pod.creation_timestamp).max()?;
        let end = newest.checked_add(LONGEST_ROLLOUT_STEP).ok()?.min(latest);
        (end > now).then_some(end)
    }

    /// The workload's pods that run, are starting, or are about to be created again, apart from `pod` and its gang,
    /// which can only stop together.
    pub fn other_replicas<'a>(
        &'a self,
        workload: &Workload,
        pod: &'a PodRecord,
    ) -> impl Iterator<Item = &'a PodRecord> + use<'a> {
        let is_member = self.gang_of(pod).is_some();
        let is_in_its_gang = move |other: &PodRecord| {
            is_member && (Arc::ptr_eq(&other.shape, &pod.shape) || other.shape.group == pod.shape.group)
        };
        self.pods
            .of(workload)
            .filter(move |other| !is_in_its_gang(other) && other.name != pod.name && other.is_reschedulable())
    }

    /// The pod is Ready, and neither it nor its node is being deleted.
    pub fn is_serving(&self, pod: &PodRecord) -> bool {
        let Some(node) = pod.node.as_ref().and_then(|name| self.node(name)) else { return false };
        let claim = self.claim_with_provider_id(&node.spec.provider_id);
        pod.is_active_and_ready()
            && node.metadata.deletion_timestamp.is_none()
            && claim.is_none_or(|claim| claim.metadata.deletion_timestamp.is_none())
    }

    /// Set if a move of this node would leave a workload of several replicas without a Ready one.
    pub(crate) fn last_ready_blocker(&self, node: &str, now: Timestamp) -> Option<Blocker> {
        self.pods_on(node).filter(|pod| pod.is_active_and_ready()).find_map(|pod| {
            let why = self.why_last_ready(pod, now)?;
            Some(Blocker::Unplannable { pod: pod.name.clone(), why })
        })
    }

    fn why_last_ready(&self, pod: &PodRecord, now: Timestamp) -> Option<WhyUnplannable> {
        let workload = pod.workload().filter(Workload::needs_ready_replica)?;
        let others = || self.other_replicas(&workload, pod);
        if others().next().is_none() || others().any(|other| other.node != pod.node && self.is_serving(other)) {
            return None;
        }
        let Some(neighbour) = others().find(|other| self.is_serving(other)) else {
            return Some(WhyUnplannable::LastReadyReplica { workload: workload.to_string().into() });
        };
        let why = self.why_inseparable(pod, neighbour, now)?;
        Some(WhyUnplannable::InseparableReplicas { workload: workload.to_string().into(), why })
    }

    /// Why the successor of `pod` could not become Ready on another node while `neighbour` still runs.
    fn why_inseparable(&self, pod: &PodRecord, neighbour: &PodRecord, now: Timestamp) -> Option<WhyInseparable> {
        let needs_neighbour = |term: &PodTerm| {
            term.topology_key == keys::HOSTNAME && term.selector.matches(&neighbour.name.namespace, &neighbour.labels)
        };
        let is_exclusive = |name: &Text| {
            let claim = self.storage.claims.get(&ObjectName::new(pod.name.namespace.clone(), name.clone()));
            claim.is_some_and(|claim| claim.access == Access::OneNode)
        };
        if !pod.is_drainable(now) {
            return Some(WhyInseparable::ToleratesDisruption);
        }
        if pod.spec().affinity.iter().any(needs_neighbour) {
            return Some(WhyInseparable::HostAffinity);
        }
        let is_local = |name: &&Text| self.devices.node_of(&pod.name.namespace, name).is_some();
        let mut shared = pod.named_claims().filter(|name| neighbour.named_claims().any(|other| other == *name));
        if let Some(claim) = shared.find(is_local) {
            return Some(WhyInseparable::SharedDevices { claim: claim.clone() });
        }
        let mut common = pod.volume_claims().filter(|name| neighbour.volume_claims().any(|other| other == *name));
        let claim = common.find(|name| is_exclusive(name))?;
        Some(WhyInseparable::ExclusiveVolume { claim: claim.clone() })
    }
}
