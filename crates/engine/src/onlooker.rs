//! The cluster as an engine would see it, for a process that never acts. Nothing here can produce a request.

use std::sync::Arc;

use jiff::Timestamp;
use tenon_inventory::{Catalogs, Inputs, Inventory, Kind, ObjectError};
use tenon_model::{DisruptionInput, Node, NodeStage, Role, Snapshot};
use tenon_provider::NodeClass;

use crate::{Config, Observation, mirror::Mirror, node_class, step::name_of};

pub struct Onlooker {
    config: Config,
    mirror: Mirror,
}

impl Onlooker {
    pub fn new(config: Config) -> Self {
        let mut mirror = Mirror::new(config.watched_kinds());
        if !config.taint_propagation {
            mirror.inventory.change_nothing_in_place();
        }
        Self { config, mirror }
    }

    pub fn watched_kinds(&self) -> Vec<Kind> {
        self.config.watched_kinds()
    }

    pub fn is_synced(&self) -> bool {
        self.mirror.is_synced()
    }

    pub fn observe(&mut self, observation: Observation) -> Result<(), ObjectError> {
        match observation {
            Observation::ListStarted(kind, version) => self.mirror.begin_list(kind, version),
            Observation::ListFinished(kind) => {
                self.mirror.end_list(kind).iter().for_each(|name| self.mirror.inventory.delete(kind, name));
            }
            Observation::WatchInterrupted(kind) => self.mirror.mark_stale([kind]),
            Observation::WatchResumed(kind) => self.mirror.mark_synced(kind),
            Observation::Applied(object) => return self.mirror.inventory.apply(object),
            Observation::Deleted(target, _) => self.mirror.inventory.delete(target.kind, &target.name),
        }
        Ok(())
    }

    pub fn inventory(&self) -> &Inventory {
        &self.mirror.inventory
    }

    /// Those that the leader has found Ready.
    pub fn classes(&self) -> Vec<Arc<NodeClass>> {
        let ready = self.mirror.inventory.classes().filter(|class| node_class::is_ready(class));
        ready.filter_map(|class| Some(node_class::for_provider(class["metadata"]["name"].as_str()?, class))).collect()
    }

    /// `by_class` has the catalogs by NodeClass; `are_partial` if they are not the provider's own.
    pub fn look(&self, now: Timestamp, by_class: &Catalogs, are_partial: bool) -> (Snapshot, DisruptionInput) {
        let (config, inventory) = (&self.config, &self.mirror.inventory);
        let inputs = Inputs {
            now,
            settings: config.settings.clone(),
            node_overlay: config.node_overlay,
            ignore_reservations: config.ignore_reservations,
            disruption: config.disruption,
            static_capacity: config.static_capacity,
            capacity_buffer: config.capacity_buffer,
            default_spread: config.default_spread.clone(),
            catalogs: self.by_pool(inventory, by_class),
            has_partial_catalogs: are_partial,
            ..Inputs::default()
        };
        let snapshot = inventory.snapshot(&inputs);
        let mut review = inventory.disruption_input(&snapshot, &inputs);
        let is_ours = |claim| inventory.claim(claim).is_some_and(|it| config.serves(&it.spec.node.node_class_ref));
        for node in snapshot.nodes.iter().filter(|node| !node.claim.as_deref().is_some_and(is_ours)) {
            review.nodes.remove(&node.name);
        }
        (snapshot, review)
    }

    fn by_pool(&self, inventory: &Inventory, by_class: &Catalogs) -> Catalogs {
        let pools = inventory.pools().map(|pool| (name_of(&**pool), &pool.spec.template.spec.node_class_ref));
        let served = pools.filter(|(_, class)| self.config.serves(class));
        served.filter_map(|(pool, class)| Some((pool.into(), by_class.get(class.name.as_str())?.clone()))).collect()
    }

    /// Takes out the nodes that the leader is starting, and returns their number and their hourly price. With them
    /// in place, a plan would only repeat the leader's choice.
    pub fn undo_launches(snapshot: &mut Snapshot) -> (usize, f64) {
        let is_in_use = |node: &Node| {
            node.pods
                .iter()
                .any(|pod| matches!(pod.role, Role::Workload | Role::Irreplaceable) && pod.spec.daemon_set.is_none())
        };
        let pools = &snapshot.pools;
        // Only a pool that plans can have bought a node for pods.
        let is_planned = |node: &Node| pools.iter().any(|pool| Some(&pool.name) == node.pool.as_ref());
        let starting = snapshot
            .nodes
            .extract_if(.., |node| node.stage == NodeStage::Booting && is_planned(node) && !is_in_use(node));
        let totals = starting.fold((0, 0.0), |(nodes, price), node| (nodes + 1, price + node.price));
        snapshot.pending.iter_mut().for_each(|pod| pod.planned_node = None);
        totals
    }
}
