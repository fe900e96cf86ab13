//! The engine's settings.

use jiff::SignedDuration;
use tenon_api::NodeClassRef;
use tenon_inventory::{DefaultSpread, Kind, NodeRecord};
use tenon_model::{DisruptionSettings, Settings};
use tenon_provider::{InterruptionCondition, NodeClassKind, RepairPolicy};

#[derive(Clone, Debug)]
pub struct Config {
    pub node_class: NodeClassKind,
    pub settings: Settings,
    pub default_spread: DefaultSpread,
    /// The `NodeOverlay` feature gate.
    pub node_overlay: bool,
    /// The `ReservedCapacity` feature gate is off.
    pub ignore_reservations: bool,
    pub disruption: DisruptionSettings,
    /// The `StaticCapacity` feature gate.
    pub static_capacity: bool,
    /// The `CapacityBuffer` feature gate.
    pub capacity_buffer: bool,
    /// The `TaintPropagation` feature gate.
    pub taint_propagation: bool,
    /// A batch of pending pods closes this long after its latest pod, or `batch_max` after its first.
    pub batch_idle: SignedDuration,
    pub batch_max: SignedDuration,
    pub steering: bool,
    /// The provider's, or none if the `NodeRepair` feature gate is off.
    pub repair_policies: Vec<RepairPolicy>,
    pub interruption_conditions: Vec<InterruptionCondition>,
    /// Decides claims' names, so it must differ from one process to the next.
    pub seed: u64,
}

impl Config {
    fn watches(&self, kind: Kind) -> bool {
        match kind {
            Kind::NodeOverlay => self.node_overlay,
            Kind::CapacityBuffer | Kind::PodTemplate | Kind::Deployment => self.capacity_buffer,
            Kind::ReplicaSet | Kind::StatefulSet if self.capacity_buffer => true,
            Kind::Service | Kind::ReplicationController | Kind::ReplicaSet | Kind::StatefulSet => {
                !self.default_spread.is_empty()
            }
            _ => true,
        }
    }

    pub(crate) fn serves(&self, class: &NodeClassRef) -> bool {
        class.group == self.node_class.group && class.kind == self.node_class.kind
    }

    /// The node was registered for a claim that this provider serves.
    pub(crate) fn manages(&self, node: &NodeRecord) -> bool {
        node.label(&self.class_label()).is_some()
    }

    /// The key of the label that names a node's NodeClass.
    pub fn class_label(&self) -> String {
        format!("{}/{}", self.node_class.group, self.node_class.kind.to_lowercase())
    }

    pub(crate) fn watched_kinds(&self) -> Vec<Kind> {
        Kind::ALL.iter().copied().filter(|kind| self.watches(*kind)).collect()
    }
}
