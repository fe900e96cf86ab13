use serde_json::json;
use tenon_inventory::Kind;

use super::world::{MATES, World};

impl World {
    /// Pods that no scheduler has tried, which a plan would put on one node.
    fn queue(&mut self, count: usize, scheduler: &str) {
        for replica in 0..count {
            let pod = json!({
                "metadata": {"labels": {MATES: scheduler}},
                "spec": {"schedulerName": scheduler},
                "status": {"phase": "Pending"},
            });
            self.edit(Kind::Pod, &format!("{scheduler}-{replica}"), pod);
        }
    }

    fn pods_in_last_plan(&self) -> usize {
        self.snapshots.last().map_or(0, |snapshot| snapshot.pending.len())
    }

    fn nominated_pods(&self) -> usize {
        self.objects.values().filter(|pod| pod["status"]["nominatedNodeName"].is_string()).count()
    }
}

#[test]
fn untried_pods_are_planned_only_if_many_are_overdue_beside_a_refused_one() {
    let planned = |count, scheduler, seconds, steering| {
        let mut world = World::new();
        world.restart(steering);
        world.queue(count, scheduler);
        world.wait(seconds);
        assert!(world.snapshots.is_empty());
        world.add_pending_pod("refused");
        world.wait(1);
        world.pods_in_last_plan()
    };
    assert_eq!(planned(100, "default-scheduler", 9, true), 101);
    assert_eq!(planned(100, "default-scheduler", 8, true), 1);
    assert_eq!(planned(99, "default-scheduler", 60, true), 1);
    assert_eq!(planned(100, "another", 60, true), 1);
    assert_eq!(planned(100, "default-scheduler", 60, false), 1);
}

fn world_with_nominated_backlog() -> World {
    let mut world = World::new();
    world.queue(100, "default-scheduler");
    world.wait(10);
    world.add_pending_pod("refused");
    world.wait(1);
    let claims = world.names(Kind::NodeClaim);
    claims.iter().for_each(|claim| world.join(claim, json!({})));
    claims.iter().for_each(|claim| world.make_ready(claim));
    assert_eq!((claims.len(), world.nominated_pods()), (2, 101));
    world
}

#[test]
fn nominations_last_through_a_backlog_but_not_for_ever() {
    let mut world = world_with_nominated_backlog();
    world.wait(599);
    assert_eq!((world.names(Kind::NodeClaim).len(), world.nominated_pods()), (2, 101));
    world.wait(1);
    assert_eq!(world.nominated_pods(), 0);
}

#[test]
fn nominations_are_cleared_once_the_backlog_is_over() {
    let mut world = world_with_nominated_backlog();
    world.wait(100);
    (0..100).for_each(|replica| world.add_pending_pod(&format!("default-scheduler-{replica}")));
    world.wait(40);
    assert_eq!(world.nominated_pods(), 0);
}

#[test]
fn a_planned_backlog_is_seldom_planned_again_unless_a_pod_has_no_place() {
    let mut world = world_with_nominated_backlog();
    world.wait(69);
    assert_eq!(world.snapshots.len(), 1);
    world.wait(1);
    assert_eq!(world.snapshots.len(), 2);
    world.add_pending_pod("late");
    world.wait(10);
    assert_eq!(world.names(Kind::NodeClaim).len(), 3);
}
