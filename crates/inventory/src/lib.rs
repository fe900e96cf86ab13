//! Folds Kubernetes objects into a snapshot.
//!
//! This is the one place where objects become model values, whether they come from a cluster or from files:
//! parse with [`Kind`], hand the [`Object`] to [`Inventory::apply`], and call [`Inventory::snapshot`].

mod admission;
mod boot_taints;
mod default_spread;
mod disruption_budget;
mod error;
mod inventory;
mod kind;
mod node;
pub mod object;
mod overlay;
mod placeholder;
mod pod;
mod read;
mod replicas;
mod review;
mod selector;
mod snapshot;
mod storage;

pub use boot_taints::BOOT_TAINTS;
pub use default_spread::{DefaultSpread, SchedulerConfigError};
pub use error::ObjectError;
pub use inventory::{Inventory, Source};
pub use kind::{Kind, Object, Resource};
pub use node::{HELD, NodeRecord};
pub use overlay::{Catalogs, OverlayProblem};
pub use pod::{NOMINATED, Owner, Phase, PodRecord};
pub use replicas::Replicas;
pub use snapshot::{Inputs, offerings_for};
