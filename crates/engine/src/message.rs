//! What goes into the engine and what comes out.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tenon_inventory::{Kind, Object};
use tenon_model::{
    Catalog, DisruptionInput, DisruptionReason, EvictionPlan, Labels, ObjectName, Resources, Snapshot, Text,
};
use tenon_provider::{Claim, Instance, Interruption, NodeClass, Resolution};

use crate::{MoveSummary, Status, Transition, inquiry};

/// A `resourceVersion`. Within one kind, a later write has a greater one.
pub type Version = u64;

/// One API object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    pub name: ObjectName,
}

impl ObjectRef {
    pub(crate) fn cluster_wide(kind: Kind, name: &str) -> Self {
        Self { kind, name: ObjectName::new("", name) }
    }

    pub(crate) fn pod(name: &ObjectName) -> Self {
        Self { kind: Kind::Pod, name: name.clone() }
    }
}

impl std::fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.name.namespace.is_empty() {
            true => write!(f, "{} {}", self.kind.as_str(), self.name.name),
            false if inquiry::is_one(self) => write!(f, "{} {}", self.name.namespace, self.name.name),
            false => write!(f, "{} {}", self.kind.as_str(), self.name),
        }
    }
}

/// What a list or a watch reports. Each kind's observations must arrive in order.
#[derive(Debug)]
pub enum Observation {
    /// Every object that existed at this version follows, as `Applied`. A list may start over at any point.
    ListStarted(Kind, Version),
    ListFinished(Kind),
    /// Changes may be missed from now on, until `WatchResumed` or `ListFinished`.
    WatchInterrupted(Kind),
    /// The changes that were missed have all been reported.
    WatchResumed(Kind),
    Applied(Object),
    Deleted(ObjectRef, Version),
}

#[derive(Debug)]
pub enum Output {
    /// Answer with [`Engine::reply`](crate::Engine::reply). No second request names the target until then.
    Request(ObjectRef, Request),
    /// Answer with [`Engine::execute`](crate::Engine::execute).
    Plan(Box<Snapshot>),
    /// Plan the snapshot if any pod is pending, then answer with [`Engine::reviewed`](crate::Engine::reviewed).
    DisruptionInput(Box<Snapshot>, Box<DisruptionInput>),
    /// Answer with [`Engine::conducted`](crate::Engine::conducted).
    Conduct(Box<Snapshot>, Vec<EvictionPlan>),
    Event(Event),
    Fact(Fact),
}

#[derive(Clone, Debug)]
pub enum Request {
    Api(Write),
    Read(Read),
    /// A JSON merge patch; the target names no object. Answer with [`Reply::Accepted`] or [`Reply::Failed`].
    PatchDeployment(ObjectName, Value),
    Provider(ProviderCall),
}

/// A consistent read from the API server, for decisions that a lagging watch must not make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read {
    /// The CRD `nodeclaims.karpenter.sh`. Answer with [`Reply::Definition`] or [`Reply::Failed`].
    ClaimDefinition,
    /// Every NodeClaim. Answer with [`Reply::Claims`] or [`Reply::Failed`].
    Claims,
    /// The pods bound to this Node. Answer with [`Reply::Pods`] or [`Reply::Failed`].
    PodsOn(Text),
    /// The Nodes without the label `karpenter.sh/registered`. Answer with [`Reply::Nodes`] or [`Reply::Failed`].
    UnregisteredNodes,
    /// The Deployment that controls this ReplicaSet. Answer with [`Reply::Deployment`] or [`Reply::Failed`].
    DeploymentOf(ObjectName),
}

/// What ties a NodeClaim to an instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimIdentity {
    pub uid: Text,
    pub provider_id: Option<Text>,
}

/// One state of one pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodIdentity {
    pub uid: Text,
    pub version: Version,
}

impl PodIdentity {
    pub fn of(pod: &Value) -> Self {
        let field = |name: &str| pod["metadata"][name].as_str().unwrap_or_default();
        Self { uid: field("uid").into(), version: field("resourceVersion").parse().unwrap_or_default() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Create(Value),
    /// A JSON merge patch.
    Patch(Value),
    /// A JSON merge patch of the `status` subresource.
    PatchStatus(Value),
    Delete {
        uid: Text,
        grace_seconds: Option<i64>,
        /// If set, the object must still be at this version.
        version: Option<Version>,
    },
    Evict {
        uid: Text,
    },
}

#[derive(Clone, Debug)]
pub enum ProviderCall {
    /// The targets of these three name no object.
    Catalog(Arc<NodeClass>),
    Resolve(Arc<NodeClass>),
    Release(Arc<NodeClass>),
    Create(Box<Claim>, Arc<NodeClass>),
    /// For an instance without a claim, only the provider ID and the UID are set, and the target names no object.
    Delete(Box<Claim>),
    Get(Text),
    /// Answer with [`Reply::Located`].
    Find(Box<Claim>),
    /// Answer with [`Reply::Drift`]. Its target names no object.
    Drift(Box<Claim>, Arc<NodeClass>),
    /// The targets of these three name no object either.
    Update(Box<Claim>, Arc<NodeClass>),
    List,
    Interruptions,
}

#[derive(Debug)]
pub enum Reply {
    /// A create or a patch succeeded, with this result.
    Stored(Object),
    /// Any other write succeeded.
    Accepted,
    /// `status` is `None` if no answer came, in which case the write may have happened.
    Failed {
        status: Option<u16>,
        message: String,
    },
    Catalog(Result<Arc<Catalog>, tenon_provider::Error>),
    Resolved(Result<Option<Box<Resolution>>, tenon_provider::Error>),
    Released(Result<(), tenon_provider::Error>),
    Created(Result<Box<Instance>, tenon_provider::Error>),
    Deleted(Result<(), tenon_provider::Error>),
    Found(Result<Box<Instance>, tenon_provider::Error>),
    Located(Result<Box<Instance>, tenon_provider::Error>),
    Drift(Result<Option<Text>, tenon_provider::Error>),
    Updated(Result<Labels, tenon_provider::Error>),
    Interruptions(Result<Vec<Interruption>, tenon_provider::Error>),
    Listed(Result<Vec<Instance>, tenon_provider::Error>),
    /// A CRD that is gone counts as being deleted.
    Definition {
        deleting: bool,
    },
    Claims(Vec<ClaimIdentity>),
    Pods(Vec<PodIdentity>),
    /// Their provider IDs.
    Nodes(Vec<Text>),
    /// Null if there is none.
    Deployment(Value),
}

/// A Kubernetes Event. Losing one does no harm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub about: ObjectRef,
    pub uid: Text,
    pub warning: bool,
    pub reason: Text,
    pub message: String,
}

/// Something that happened, for logs and metrics.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    ClaimCreated {
        claim: Text,
        pool: Text,
        reason: &'static str,
        min_values_relaxed: bool,
    },
    ClaimLaunched {
        claim: Text,
        provider_id: Text,
        instance_type: Text,
        zone: Text,
    },
    NodeRegistered {
        node: Text,
        pool: Text,
        zone: Text,
    },
    NodeOpened {
        node: Text,
    },
    ClaimInitialized {
        claim: Text,
    },
    /// Tenon gave up on a claim that never became a node, or whose node is broken or gone.
    ClaimAbandoned {
        claim: Text,
        pool: Text,
        capacity_type: Text,
        reason: &'static str,
    },
    MoveStarted(Box<MoveSummary>),
    MoveRolledBack {
        summary: Box<MoveSummary>,
        why: &'static str,
    },
    /// None of the moves that had waited to be validated still held.
    ProposalDropped,
    MoveDropped {
        cause: DisruptionReason,
        nodes: usize,
    },
    /// An evicted pod's successor is not where the planner expected it. `landed` is `None` if it is unschedulable.
    OffCourse {
        pod: ObjectName,
        expected: Text,
        landed: Option<Text>,
    },
    BackedOff {
        pool: Text,
        cause: DisruptionReason,
        until: Timestamp,
        why: &'static str,
    },
    /// A move has deleted the claim.
    ClaimDisrupted {
        claim: Text,
        pool: Text,
        capacity_type: Text,
        reason: &'static str,
    },
    /// The cloud is taking the instance away, so the claim has been deleted.
    ClaimInterrupted {
        claim: Text,
        pool: Text,
        capacity_type: Text,
        reason: Text,
    },
    NodeTerminated {
        node: Text,
        pool: Text,
        zone: Text,
    },
    ClaimTerminated {
        claim: Text,
        pool: Text,
        capacity_type: Text,
        zone: Text,
    },
    /// These nodes of the last plan are not bought yet; their pods are planned again with the next batch.
    LaunchesPostponed {
        nodes: usize,
    },
    /// An instance that had no claim is being terminated.
    InstanceCollected {
        provider_id: Text,
    },
    ConditionChanged(Box<Transition>),
    /// An object that has conditions no longer exists.
    Gone {
        about: ObjectRef,
        last: Box<Status>,
        at: Timestamp,
    },
    PodStarted {
        took: SignedDuration,
    },
    Problem {
        about: ObjectRef,
        message: String,
    },
}

/// The present state, for metrics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gauges {
    pub nodes: usize,
    /// As of the last plan.
    pub unschedulable_pods: usize,
    /// Those of them that nodes have refused.
    pub backed_off_pods: usize,
    /// As of the last review, indexed by `DisruptionReason as usize`.
    pub eligible_nodes: [usize; 3],
    /// As of the provider's last listing.
    pub unclaimed_instances: usize,
    /// So many instances are unclaimed that none is terminated.
    pub is_collection_blocked: bool,
    pub pools: Vec<PoolGauges>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PoolGauges {
    pub name: Text,
    pub usage: Resources,
    pub limits: Resources,
}
