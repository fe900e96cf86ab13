use jiff::SignedDuration;
use serde_json::json;
use tenon_inventory::Kind;

use super::world::{MATES, World};
use crate::{Engine, Telemetry};

impl World {
    /// Pods that the plan puts on one node, priced by their number.
    fn add_mates(&mut self, app: &str, count: usize, spec: &serde_json::Value) {
        for replica in 0..count {
            let name = format!("{app}-{replica}");
            self.edit(Kind::Pod, &name, json!({"metadata": {"labels": {MATES: app}}, "spec": spec}));
            self.add_pending_pod(&name);
        }
    }

    fn add_spread_replicas(&mut self) {
        let spread = json!({
            "maxSkew": 1,
            "topologyKey": "topology.kubernetes.io/zone",
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {MATES: "spread"}},
        });
        self.add_mates("spread", 4, &json!({"topologySpreadConstraints": [spread]}));
    }

    /// A pod arrives every half second, the last of them at the end.
    fn burst(&mut self, seconds: i64) {
        for _ in 0..2 * seconds {
            self.wait(0);
            self.now += SignedDuration::from_millis(500);
            self.add_pending_pod(&format!("small-{}", self.now.as_millisecond()));
        }
        self.wait(0);
    }

    fn has_bought(&self, app: &str) -> bool {
        let is_for_app = |claim: &String| self.get(Kind::NodeClaim, claim).to_string().contains(&format!("/{app}-"));
        self.names(Kind::NodeClaim).iter().any(is_for_app)
    }
}

#[test]
fn unsteerable_and_small_nodes_wait_for_the_end_of_a_burst() {
    let mut world = World::new();
    world.add_spread_replicas();
    world.add_mates("large", 3, &json!({}));
    let term = json!({"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {}});
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    world.add_mates("follower", 3, &json!({"affinity": affinity}));
    let bought = |world: &World| ["large", "spread", "small", "follower"].map(|app| world.has_bought(app));

    world.burst(10);
    assert_eq!(bought(&world), [true, false, false, false]);
    assert!(world.telemetry.contains(&Telemetry::LaunchesPostponed { nodes: 22 }));
    world.wait(1);
    assert_eq!(bought(&world), [true; 4]);
}

#[test]
fn an_endless_burst_delays_them_twenty_seconds_whatever_the_batches_length() {
    for length in [10, 60] {
        let mut world = World::new();
        let config = crate::Config { batch_max: SignedDuration::from_secs(length), ..super::world::config(true, 0) };
        world.engine = Engine::new(config);
        world.engine.watched_kinds().into_iter().for_each(|kind| world.list(kind));
        world.wait(2);
        world.add_spread_replicas();
        world.burst(length + 19);
        assert!(!world.has_bought("spread"));
        world.burst(1);
        assert!(world.has_bought("spread"));
    }
}

#[test]
fn nothing_waits_without_a_burst_or_without_steering() {
    let mut world = World::new();
    world.add_spread_replicas();
    world.wait(1);
    assert!(world.has_bought("spread"));

    let mut world = World::new();
    world.restart(false);
    world.wait(2);
    world.add_spread_replicas();
    world.burst(10);
    assert!(world.has_bought("spread"));
}
