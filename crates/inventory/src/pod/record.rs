//! What is kept of a pod.

use std::{borrow::Borrow, cmp::Ordering, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tenon_model::{GangId, Labels, ObjectName, PodSpec, Reason, Requirement, Resources, Taint, Text};

/// The annotation that marks a pod's nomination as Tenon's.
pub const NOMINATED: &str = "internal.tenon.sh/nominated";
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// Repeats the deletion cost that Tenon has written. Any other cost is a user's.
pub const OWN_DELETION_COST: &str = "internal.tenon.sh/deletion-cost";

/// Who has set a pod's deletion cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeletionCost {
    #[default]
    Unset,
    Own(i32),
    Users(i32),
}

impl DeletionCost {
    pub(crate) fn read(cost: Option<&Text>, own: Option<&Text>) -> Self {
        match cost.map(|text| text.parse().unwrap_or(0)) {
            None => Self::Unset,
            Some(value) if cost == own => Self::Own(value),
            Some(value) => Self::Users(value),
        }
    }

    /// What weighs in the cost of an eviction.
    pub fn users(self) -> i32 {
        if let Self::Users(cost) = self { cost } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

/// A pod's controller, or else its first owner.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
}

/// What replicas have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub spec: Arc<PodSpec>,
    /// For each pod affinity term that has one, its place in `terms_mut`. Namespaces change, so these are resolved late.
    pub namespace_selectors: Vec<(usize, Vec<Requirement>)>,
    /// Why no node can be planned for the pod, as far as its own spec tells.
    pub ignored: Option<Arc<Reason>>,
    /// For each toleration, whether it has `tolerationSeconds`.
    pub lapsing_tolerations: Vec<bool>,
    pub limits: Resources,
    pub owner: Option<Owner>,
    /// The PodGroup that it names, which need not exist.
    pub group: Option<GangId>,
    pub has_controller: bool,
    pub critical: bool,
    pub grace_seconds: u64,
    pub do_not_disrupt: Option<Text>,
    /// Unset leaves it to the pool.
    pub surge: Option<bool>,
    pub unread_annotations: Vec<Text>,
}

/// A volume that is backed by a PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClaimUse {
    pub name: Text,
    /// Set if a controller makes the claim from a template; it holds the template's storage class.
    pub template: Option<Option<Text>>,
}

/// An entry of `spec.resourceClaims`, or the claim that kube-scheduler has made for the pod's extended resources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DeviceClaim {
    /// Other pods may use it too.
    Named(Text),
    FromTemplate {
        template: Text,
        generated: Option<Text>,
    },
    ForExtendedResources(Text),
    /// The entry of this name has a source that Tenon does not know.
    Unknown(Text),
}

/// Fields that most pods lack.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Uncommon {
    pub scheduler_message: Option<Text>,
    pub nominated_node: Option<Text>,
    pub nomination_mark: Option<Text>,
    pub awaited_node: Option<(Text, Timestamp)>,
    pub surge_failure: Option<Text>,
    pub consumed_request: Option<Text>,
    pub deletion_timestamp: Option<Timestamp>,
    pub claims: Vec<ClaimUse>,
    pub device_claims: Vec<DeviceClaim>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodRecord {
    pub name: ObjectName,
    pub uid: Text,
    pub resource_version: Text,
    pub node: Option<Text>,
    pub labels: Arc<Labels>,
    pub phase: Phase,
    /// The PodScheduled condition has the reason `Unschedulable`. In a file, any unbound pod.
    pub unschedulable: bool,
    /// It has no PodScheduled condition yet, and its scheduler is kube-scheduler.
    pub(crate) untried: bool,
    /// The Ready condition, if it is True or False.
    pub ready: Option<bool>,
    pub deletion_cost: DeletionCost,
    pub creation_timestamp: Option<Timestamp>,
    pub start_time: Option<Timestamp>,
    pub(crate) shape: Arc<Shape>,
    pub(crate) uncommon: Option<Box<Uncommon>>,
}

/// A kubelet that has not removed a pod this long after its grace period is not going to.
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(1);
/// A scheduler that keeps up tries a pod within a second.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_secs(10);

fn protection_length(value: &str) -> Option<SignedDuration> {
    tenon_api::parse_duration(value).ok().filter(SignedDuration::is_positive)
}

impl PodRecord {
    /// Namespace selectors and default spread constraints are not yet in it; a snapshot adds them.
    pub fn spec(&self) -> &PodSpec {
        &self.shape.spec
    }

    /// Only metrics need them.
    pub fn limits(&self) -> &Resources {
        &self.shape.limits
    }

    pub fn owner(&self) -> Option<&Owner> {
        self.shape.owner.as_ref()
    }

    /// Its priority class is `system-cluster-critical` or `system-node-critical`.
    pub fn is_critical(&self) -> bool {
        self.shape.critical
    }

    pub fn grace_period(&self) -> Duration {
        Duration::from_secs(self.shape.grace_seconds)
    }

    /// The annotation as written. A pod whose spec cannot be read has `true`.
    pub fn do_not_disrupt(&self) -> Option<&str> {
        self.shape.do_not_disrupt.as_deref()
    }

    pub fn deletion_timestamp(&self) -> Option<Timestamp> {
        self.uncommon.as_ref()?.deletion_timestamp
    }

    /// Why its scheduler last refused it, cut to fit in an Event beside other text.
    pub fn scheduler_message(&self) -> Option<&str> {
        const LONGEST: usize = 500;
        let message = self.uncommon.as_ref()?.scheduler_message.as_ref()?;
        Some(&message[..message.floor_char_boundary(LONGEST)])
    }

    pub fn nominated_node(&self) -> Option<&Text> {
        self.uncommon.as_ref()?.nominated_node.as_ref()
    }

    /// The annotation `internal.tenon.sh/nominated`: the node that Tenon nominated, which preemption may overrule.
    pub fn nomination_mark(&self) -> Option<&Text> {
        self.uncommon.as_ref()?.nomination_mark.as_ref()
    }

    /// The node on which kube-scheduler is making room for this unbound pod.
    pub fn preempting_on(&self) -> Option<&Text> {
        self.nominated_node().filter(|&node| self.node.is_none() && self.nomination_mark() != Some(node))
    }

    /// For a DaemonSet's pod that kube-scheduler has refused: the node that it is meant for, and since when.
    pub fn awaited_node(&self) -> Option<(&Text, Timestamp)> {
        self.uncommon.as_ref()?.awaited_node.as_ref().map(|(node, since)| (node, *since))
    }

    /// The names of its PersistentVolumeClaims.
    pub fn volume_claims(&self) -> impl Iterator<Item = &Text> {
        self.claims().iter().map(|claim| &claim.name)
    }

    pub(crate) fn claims(&self) -> &[ClaimUse] {
        self.uncommon.as_ref().map_or(&[], |uncommon| &uncommon.claims)
    }

    pub fn has_resource_claims(&self) -> bool {
        !self.device_claims().is_empty()
    }

    pub(crate) fn device_claims(&self) -> &[DeviceClaim] {
        self.uncommon.as_ref().map_or(&[], |uncommon| &uncommon.device_claims)
    }

    /// The ResourceClaims that it names, which other pods may use too.
    pub(crate) fn named_claims(&self) -> impl Iterator<Item = &Text> {
        self.device_claims()
            .iter()
            .filter_map(|claim| if let DeviceClaim::Named(name) = claim { Some(name) } else { None })
    }

    /// Its claims for volumes and for devices, but for those that are made for it alone.
    pub(crate) fn shareable_claims(&self) -> impl Iterator<Item = ObjectName> {
        let of_volumes = self.claims().iter().filter(|claim| claim.template.is_none()).map(|claim| &claim.name);
        of_volumes.chain(self.named_claims()).map(|name| ObjectName::new(self.name.namespace.clone(), name.clone()))
    }

    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner().is_some_and(|owner| owner.kind == kind)
    }

    /// It has no controller, so nothing creates it again once it is evicted.
    pub fn is_bare(&self) -> bool {
        !self.shape.has_controller && !self.is_tied_to_node()
    }

    /// A daemon or a static pod: it exists because its node does.
    pub fn is_tied_to_node(&self) -> bool {
        self.is_owned_by("DaemonSet") || self.is_owned_by("Node")
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_active(&self) -> bool {
        !self.is_finished() && self.deletion_timestamp().is_none()
    }

    /// A terminating pod may still report Ready, but gets no new traffic.
    pub fn is_active_and_ready(&self) -> bool {
        self.ready == Some(true) && self.is_active()
    }

    /// kube-scheduler has found no node for it, and is not making room either.
    pub fn is_provisionable(&self) -> bool {
        self.unschedulable && self.awaits_node()
    }

    /// It is provisionable, or kube-scheduler has yet to try it, or it may be waiting for the rest of its gang.
    pub fn awaits_node(&self) -> bool {
        (self.unschedulable || self.untried || self.shape.group.is_some())
            && self.node.is_none()
            && self.is_active()
            && self.preempting_on().is_none()
            && !self.is_tied_to_node()
    }

    /// It has waited so long for its first try that kube-scheduler must be far behind.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        let is_old = |created| now.duration_since(created) >= OVERDUE_AFTER;
        self.untried
            && self.shape.ignored.is_none()
            // A scheduler that keeps up also leaves a gang's pods untried.
            && self.shape.group.is_none()
            && self.creation_timestamp.is_some_and(is_old)
            && self.awaits_node()
    }

    /// It needs a place elsewhere if its node goes. A StatefulSet replaces a pod only once the old one is gone.
    pub fn is_reschedulable(&self) -> bool {
        let returns = self.deletion_timestamp().is_some() && self.is_owned_by("StatefulSet");
        (self.is_active() || returns) && !self.is_tied_to_node()
    }

    /// Its do-not-disrupt annotation is in force.
    pub fn is_protected(&self, now: Timestamp) -> bool {
        let in_force = |value: &str| match protection_length(value) {
            Some(duration) => self.start_time.is_none_or(|start| now.duration_since(start) < duration),
            None => value == "true",
        };
        self.is_active() && self.do_not_disrupt().is_some_and(in_force)
    }

    /// When a do-not-disrupt annotation that is a duration runs out.
    pub fn protection_end(&self) -> Option<Timestamp> {
        self.start_time?.checked_add(protection_length(self.do_not_disrupt()?)?).ok()
    }

    /// A do-not-disrupt annotation that is neither a boolean nor a duration.
    pub fn ignored_protection(&self) -> Option<&str> {
        self.do_not_disrupt().filter(|value| !["true", "false"].contains(value) && protection_length(value).is_none())
    }

    /// A drain waits for it.
    pub fn is_drainable(&self, now: Timestamp) -> bool {
        let disrupted = crate::node::disrupted_taint();
        !self.spec().tolerates(&disrupted) && self.can_leave(now)
    }

    fn can_leave(&self, now: Timestamp) -> bool {
        !self.is_owned_by("Node")
            && self.deletion_timestamp().is_none_or(|deadline| now.duration_since(deadline) <= STUCK_AFTER)
    }

    /// This NoExecute taint makes it leave, at once or after a while. Kubernetes heeds the first toleration that matches.
    pub(crate) fn is_evicted_by(&self, taint: &Taint, now: Timestamp) -> bool {
        let first = self.spec().tolerations.iter().position(|toleration| toleration.tolerates(taint));
        first.is_none_or(|index| self.shape.lapsing_tolerations.get(index) == Some(&true))
            && !self.is_finished()
            && self.can_leave(now)
    }

    pub fn is_evictable(&self, now: Timestamp) -> bool {
        self.is_active() && self.is_drainable(now) && !self.is_protected(now)
    }
}

/// Lets several sets index one record without copying its name.
#[derive(Clone, Debug)]
pub(crate) struct ByName(pub Arc<PodRecord>);

impl Borrow<ObjectName> for ByName {
    fn borrow(&self) -> &ObjectName {
        &self.0.name
    }
}

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.name.cmp(&other.0.name)
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.0.name == other.0.name
    }
}

impl Eq for ByName {}
