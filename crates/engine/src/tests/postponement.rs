use jiff::SignedDuration;
use tenon_inventory::Kind;
use tenon_model::{Plan, Snapshot};

use super::world::World;
use crate::{Engine, Telemetry};

/// Postpones the node of the pod `later-0` whenever it may.
fn plan_with_postponement(snapshot: &Snapshot) -> Plan {
    let mut plan = super::world::plan(snapshot);
    if snapshot.may_postpone {
        (plan.postponed, plan.launch) = plan.launch.into_iter().partition(|launch| launch.name == "later-0");
    }
    plan
}

impl World {
    fn add_pod_that_can_wait(&mut self) {
        self.planner = plan_with_postponement;
        self.add_pending_pod("later-0");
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
fn a_postponed_node_is_bought_at_the_end_of_the_burst() {
    let mut world = World::new();
    world.add_pod_that_can_wait();
    world.burst(10);
    assert!(world.has_bought("small") && !world.has_bought("later"));
    assert!(world.telemetry.contains(&Telemetry::LaunchesPostponed { nodes: 1 }));
    world.wait(1);
    assert!(world.has_bought("later"));
}

#[test]
fn an_endless_burst_delays_it_twenty_seconds_whatever_the_batches_length() {
    for length in [10, 60] {
        let mut world = World::new();
        let config = crate::Config { batch_max: SignedDuration::from_secs(length), ..super::world::config(true, 0) };
        world.engine = Engine::new(config);
        for kind in world.engine.watched_kinds() {
            world.list(kind);
        }
        world.wait(2);
        world.add_pod_that_can_wait();
        world.burst(length + 19);
        assert!(!world.has_bought("later"));
        world.burst(1);
        assert!(world.has_bought("later"));
    }
}

#[test]
fn nothing_waits_without_a_burst_or_without_steering() {
    let mut world = World::new();
    world.add_pod_that_can_wait();
    world.wait(1);
    assert!(world.has_bought("later"));

    let mut world = World::new();
    world.restart(false);
    world.wait(2);
    world.add_pod_that_can_wait();
    world.burst(10);
    assert!(world.has_bought("later"));
}
