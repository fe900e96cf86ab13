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

    /// The scheduler shows that it is alive every ten seconds.
    fn wait_while_binding(&mut self, seconds: i64) {
        for second in 0..seconds {
            if second % 10 == 0 {
                let name = format!("bound-{}", self.now.as_second());
                self.edit(Kind::Pod, &name, json!({}));
                self.edit(Kind::Pod, &name, json!({"spec": {"nodeName": "elsewhere"}}));
            }
            self.wait(1);
        }
    }

    fn with_planned_backlog() -> Self {
        let mut world = Self::new();
        world.queue(110, "default-scheduler");
        world.wait(10);
        world.add_pending_pod("refused");
        world.wait(1);
        world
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
    let mut world = World::with_planned_backlog();
    let claims = world.names(Kind::NodeClaim);
    claims.iter().for_each(|claim| world.join(claim, json!({})));
    claims.iter().for_each(|claim| world.make_ready(claim));
    assert_eq!((claims.len(), world.nominated_pods()), (2, 111));
    world
}

#[test]
fn nominations_last_through_a_backlog_but_not_for_ever() {
    let mut world = world_with_nominated_backlog();
    world.wait_while_binding(599);
    assert_eq!((world.names(Kind::NodeClaim).len(), world.nominated_pods()), (2, 111));
    world.wait(1);
    assert_eq!(world.nominated_pods(), 0);
}

#[test]
fn nominations_are_cleared_once_the_backlog_is_over() {
    let mut world = world_with_nominated_backlog();
    world.wait_while_binding(100);
    (0..100).for_each(|replica| world.add_pending_pod(&format!("default-scheduler-{replica}")));
    world.wait(40);
    assert_eq!(world.nominated_pods(), 0);
}

#[test]
fn a_planned_backlog_is_planned_again_once_a_minute_or_after_a_refusal() {
    let mut world = World::with_planned_backlog();
    world.wait_while_binding(69);
    assert_eq!(world.snapshots.len(), 1);
    world.wait(1);
    assert_eq!(world.snapshots.len(), 2);
    world.add_pending_pod("default-scheduler-0");
    world.wait(10);
    assert_eq!(world.snapshots.len(), 3);
}

#[test]
fn a_late_pod_is_planned_when_half_as_old_as_the_oldest_and_nominated_ones_are_not() {
    let mut world = world_with_nominated_backlog();
    world.wait_while_binding(15);
    world.edit(Kind::Pod, "late", json!({"spec": {"schedulerName": "default-scheduler"}}));
    world.wait_while_binding(34);
    assert_eq!(world.snapshots.len(), 1);
    world.wait(1);
    assert_eq!((world.names(Kind::NodeClaim).len(), world.pods_in_last_plan()), (3, 1));
}

#[test]
fn a_pod_whose_node_goes_loses_its_nomination_in_the_usual_time() {
    let mut world = world_with_nominated_backlog();
    let node = world.get(Kind::Pod, "refused")["status"]["nominatedNodeName"].as_str().unwrap().to_owned();
    world.delete(Kind::NodeClaim, &node);
    world.wait_while_binding(30);
    assert_eq!(world.nominated_pods(), 110);
}

#[test]
fn nothing_is_bought_for_the_queue_of_a_silent_scheduler() {
    let mut world = World::new();
    world.claims_for(["refused"]);
    world.wait(60);
    world.queue(100, "default-scheduler");
    world.wait(120);
    assert_eq!((world.names(Kind::NodeClaim).len(), world.pods_in_last_plan()), (1, 1));
}

#[test]
fn reviews_count_a_long_queue_though_no_pod_is_refused() {
    let mut world = World::new();
    world.queue(100, "default-scheduler");
    world.wait(10);
    world.restart(true);
    world.wait(2);
    assert!(world.snapshots.is_empty());
    let crate::CostUpdate::Due(input) = world.engine.update_cost(true, world.now) else { panic!("no cost input") };
    assert_eq!(input.snapshot.pending.len(), 100);
}

/// One node's pods come after 600 others.
fn world_with_long_queue(priority: i32) -> World {
    let mut world = World::new();
    world.queue(600, "default-scheduler");
    world.wait(1);
    for name in ["back-0", "back-1"] {
        let spec = json!({"schedulerName": "default-scheduler", "priority": priority});
        world.edit(Kind::Pod, name, json!({"metadata": {"labels": {MATES: "back"}}, "spec": spec}));
    }
    world.wait(10);
    world.add_pending_pod("refused");
    world.wait(1);
    for claim in world.names(Kind::NodeClaim) {
        world.join(&claim, json!({}));
        world.make_ready(&claim);
    }
    world.wait_while_binding(60);
    world
}

fn is_back_nominated(world: &World) -> bool {
    world.get(Kind::Pod, "back-1")["status"]["nominatedNodeName"].is_string()
}

#[test]
fn a_node_whose_pods_are_far_back_in_the_queue_opens_when_the_scheduler_nears_them() {
    let mut world = world_with_long_queue(0);
    assert_eq!((world.names(Kind::NodeClaim).len(), world.nominated_pods()), (3, 601));
    for replica in 0..150 {
        world.edit(Kind::Pod, &format!("default-scheduler-{replica}"), json!({"spec": {"nodeName": "elsewhere"}}));
    }
    world.wait_while_binding(15);
    assert!(is_back_nominated(&world));
}

#[test]
fn it_also_opens_if_its_pods_have_priority_or_one_is_tried_or_its_hold_ends() {
    assert!(is_back_nominated(&world_with_long_queue(1)));

    let mut world = world_with_long_queue(0);
    world.add_pending_pod("back-0");
    world.wait(5);
    assert!(is_back_nominated(&world));

    let mut world = world_with_long_queue(0);
    world.wait_while_binding(121);
    assert!(is_back_nominated(&world));
}
