//! Pods, reduced to what scheduling reads.

use std::{collections::BTreeSet, fmt, net::IpAddr, sync::Arc};

use crate::{Labels, Requirement, Resources, Text, Toleration};

/// A namespaced object's name; displayed as `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    pub namespace: Text,
    pub name: Text,
}

impl ObjectName {
    pub fn new(namespace: impl Into<Text>, name: impl Into<Text>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Replicas should share their `labels` and `spec` allocations: the planner compares pointers before values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: ObjectName,
    pub labels: Arc<Labels>,
    pub spec: Arc<PodSpec>,
    pub volumes: Option<Arc<Volumes>>,
    /// For a pending pod, the node that an earlier plan chose. It stays there while that is valid.
    pub planned_node: Option<Text>,
    /// Being deleted: it still takes room, but no longer counts for topology spread.
    pub terminating: bool,
    pub role: Role,
    /// The annotation `controller.kubernetes.io/pod-deletion-cost`.
    pub deletion_cost: i32,
    /// Set if the pod is one of a service's replicas, which plans keep apart.
    pub owner: Option<Arc<Owner>>,
    /// Known only for a pod with required affinity by host name, which may have to leave together with others.
    pub budget: Option<Arc<PodBudget>>,
}

impl Pod {
    /// Removing its node evicts it. DaemonSets' and static pods end with the node, and a terminating pod is going anyway.
    pub fn must_move(&self) -> bool {
        !self.terminating && self.spec.daemon_set.is_none() && self.role != Role::Static
    }
}

/// The controller of some replicas, in their namespace; displayed as `Kind name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub kind: Text,
    pub name: Text,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodBudget {
    pub name: ObjectName,
    /// How many of its pods may be evicted before any successor is Ready.
    pub allowed: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Workload,
    /// Its Node owns it, so it goes with the node.
    Static,
    /// A workload that would not run again elsewhere, so no room is planned for it: it has no controller, or its data
    /// is on its node.
    Irreplaceable,
    /// A unit of a CapacityBuffer: it is planned like a pending pod, but never exists.
    Buffer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodSpec {
    /// The whole pod's effective requests, without a `pods` entry.
    pub requests: Resources,
    pub priority: i32,
    pub node_selector: NodeTerm,
    /// Alternatives, tried in order. Empty allows every node.
    pub required_node_terms: Vec<NodeTerm>,
    pub preferred_node_terms: Vec<Weighted<NodeTerm>>,
    pub tolerations: Vec<Toleration>,
    pub spreads: Vec<Spread>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub preferred_affinity: Vec<Weighted<PodTerm>>,
    pub preferred_anti_affinity: Vec<Weighted<PodTerm>>,
    pub host_ports: Vec<HostPort>,
    /// The DaemonSet that owns the pod, in the pod's namespace.
    pub daemon_set: Option<Text>,
}

/// Requirements on a node's labels that must all hold, with keys in their stable spelling.
pub type NodeTerm = Vec<Requirement>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Weighted<T> {
    pub weight: i32,
    pub term: T,
}

/// Picks pods. `matchLabelKeys` and `namespaceSelector` are already resolved into it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodSelector {
    /// `None` is every namespace. An empty set picks nothing, as a missing `labelSelector` does.
    pub namespaces: Option<BTreeSet<Text>>,
    pub requirements: Vec<Requirement>,
}

impl PodSelector {
    pub fn matches(&self, namespace: &str, labels: &Labels) -> bool {
        self.namespaces.as_ref().is_none_or(|namespaces| namespaces.contains(namespace))
            && self.requirements.iter().all(|requirement| requirement.matches(labels))
    }
}

/// A pod affinity or anti-affinity term.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodTerm {
    pub topology_key: Text,
    pub selector: PodSelector,
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spread {
    pub topology_key: Text,
    pub selector: PodSelector,
    pub max_skew: u32,
    /// 1 when unset.
    pub min_domains: u32,
    /// `DoNotSchedule`, as opposed to `ScheduleAnyway`.
    pub required: bool,
    /// `nodeAffinityPolicy: Honor`, the default.
    pub honors_affinity: bool,
    /// `nodeTaintsPolicy: Honor`; the default is `Ignore`.
    pub honors_taints: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Text,
    /// `None` is the wildcard address.
    pub ip: Option<IpAddr>,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.ip.is_none() || other.ip.is_none() || self.ip == other.ip)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.port, self.protocol)
    }
}

/// What a pod's persistent volumes ask of its node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Volumes {
    /// One entry for each volume with a topology; each holds that volume's alternatives.
    pub topology: Vec<Vec<NodeTerm>>,
    pub attachments: Vec<Volume>,
}

/// A volume that counts against a CSI driver's limit, once on each node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Volume {
    pub driver: Text,
    pub claim: ObjectName,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DaemonSet {
    pub name: ObjectName,
    /// Its pods' labels.
    pub labels: Arc<Labels>,
    /// Its pod, with the tolerations that the DaemonSet controller adds and no affinity to one node.
    pub spec: Arc<PodSpec>,
}
