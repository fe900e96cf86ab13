//! The snapshot and the plan, as plain data.
//!
//! Nothing here knows Kubernetes' wire formats, reads a clock or does I/O.

mod catalog;
pub mod keys;
mod node;
mod plan;
mod pod;
mod pool;
mod quantity;
mod reason;
mod requirement;
mod resources;
mod snapshot;
mod taint;

pub use catalog::{Catalog, InstanceType, Offering, Reservation};
pub use node::{Node, NodeStage};
pub use plan::{ClaimSpec, Cost, Launch, Placement, Plan, Unschedulable};
pub use pod::{
    DaemonSet, HostPort, NodeTerm, ObjectName, Pod, PodSelector, PodSpec, PodTerm, Spread, Volume, Volumes, Weighted,
};
pub use pool::{Pool, PoolRequirement};
pub use quantity::{Quantity, QuantityError};
pub use reason::Reason;
pub use requirement::{Labels, Operator, Requirement, ValueSet};
pub use resources::Resources;
pub use snapshot::{MinValuesPolicy, PreferencePolicy, Settings, Snapshot};
pub use taint::{Effect, Taint, Toleration, TolerationOperator};

/// An immutable string that is cheap to clone.
pub type Text = smol_str::SmolStr;
