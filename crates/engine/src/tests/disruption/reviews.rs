use tenon_inventory::OUTGOING;
use tenon_model::{DisruptionInput, Snapshot};

use super::*;
use crate::Output;

#[test]
fn nothing_is_reviewed_while_no_pool_allows_disruption() {
    let mut world = World::new();
    world.three_nodes();
    world.wait(600);
    assert!(world.reviews.is_empty());
}

#[test]
fn a_quiet_cluster_is_reviewed_every_five_minutes_and_a_busy_one_every_ten_seconds() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    world.reviewer = Box::new(|_, _| Disruption::default());
    world.allow_consolidation("100%");
    world.wait(0);
    assert_eq!(world.reviews.len(), 1);
    world.wait(60);
    world.reviews.clear();
    world.edit(Kind::Node, &fleet.kept, json!({"status": {"nodeInfo": {"bootID": "x"}}}));
    world.wait(600);
    assert_eq!(world.reviews.len(), 2);
    world.reviews.clear();
    for second in 0..30 {
        world.run_replica(&format!("k{second}"), &fleet.kept);
        world.wait(1);
    }
    assert_eq!(world.reviews.len(), 4);
}

#[test]
fn empty_nodes_go_after_validation_and_within_the_budget() {
    let mut world = World::new();
    let Fleet { old, kept, other } = world.three_nodes();
    ["k", "d"].into_iter().for_each(|pod| world.delete(Kind::Pod, pod));
    world.wait(30);
    world.allow_consolidation("1");
    world.wait(14);
    assert!([&kept, &other].iter().all(|node| world.is_in_service(node)));
    world.wait(1);
    assert_eq!([&kept, &other].iter().filter(|node| world.is_removed(node)).count(), 1);
    world.wait(25);
    assert!(world.is_removed(&kept) && world.is_removed(&other) && world.is_in_service(&old));
    let is_counted =
        |telemetry: &&Telemetry| matches!(telemetry, Telemetry::ClaimDisrupted { reason: DisruptionReason::Empty, .. });
    assert_eq!(world.telemetry.iter().filter(is_counted).count(), 2);
}

#[test]
fn an_answer_is_checked_against_what_happened_since_its_snapshot() {
    type Change = fn(&mut World, &str);
    let changes: [Change; 4] = [
        |world, node| world.edit(Kind::Node, node, protection()),
        |world, node| world.run_replica("late", node),
        |world, _| world.allow_consolidation("0"),
        |world, _| {
            let busy = world.get(Kind::Pod, "a")["spec"]["nodeName"].as_str().unwrap().to_owned();
            world.delete(Kind::NodeClaim, &busy);
        },
    ];
    for change in changes {
        let mut world = World::new();
        let fleet = world.three_nodes();
        world.delete(Kind::Pod, "d");
        world.wait(30);
        world.allow_consolidation("1");
        world.wait(14);
        world.now += jiff::SignedDuration::from_secs(1);
        let outputs = world.engine.run(world.now);
        assert!(outputs.iter().any(|it| matches!(it, Output::Review(_, review) if review.proposed.is_some())));
        change(&mut world, &fleet.other);
        world.backlog.drain(..).for_each(|observation| world.engine.observe(observation, world.now));
        outputs.into_iter().for_each(|output| world.carry_out(output));
        world.wait(1);
        assert!(world.is_in_service(&fleet.other));
        assert!(!world.telemetry.iter().any(|telemetry| matches!(telemetry, Telemetry::MoveStarted(_))));
    }
}

#[test]
fn a_protection_that_the_watch_has_not_shown_makes_the_taint_conflict() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    world.delete(Kind::Pod, "d");
    world.wait(30);
    world.allow_consolidation("1");
    world.wait(14);
    world.watches_lag = true;
    world.edit(Kind::Node, &fleet.other, protection());
    world.wait(3);
    world.watches_lag = false;
    world.wait(60);
    assert!(world.is_in_service(&fleet.other));
    assert_eq!(world.rollbacks().len(), 1);
}

#[test]
fn a_move_keeps_its_room_and_buys_nothing_twice() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let new = world.consolidate(&fleet);
    assert_eq!(world.reason(Kind::NodeClaim, &fleet.old, "DisruptionReason"), Some("Underutilized"));
    world.wait(60);
    assert_eq!(world.names(Kind::NodeClaim).len(), 4);
    let blocker = &world.reviews.last().unwrap().1.nodes[fleet.kept.as_str()].blocker;
    assert!(matches!(blocker, Some(Blocker::Nominated { .. })));

    world.add_pending_pod("late");
    world.wait(1);
    let snapshot = world.snapshots.last().unwrap();
    let pods_on = |name: &str| snapshot.nodes.iter().find(|node| node.name == name).unwrap().pods.len();
    assert_eq!((snapshot.pending.len(), pods_on(&fleet.kept), pods_on(&new)), (1, 2, 2));
    assert!(snapshot.nodes.iter().flat_map(|node| &node.taints).all(|taint| taint.key != OUTGOING));
}

#[test]
fn marks_end_with_the_process() {
    for is_graceful in [true, false] {
        let mut world = World::new();
        let fleet = world.three_nodes();
        let new = world.consolidate(&fleet);
        world.join(&new, json!({}));
        assert_eq!(world.taint_keys(&fleet.old), [keys::DISRUPTED_TAINT]);
        assert_eq!(world.taint_keys(&fleet.other), [OUTGOING]);
        for node in [&fleet.old, &fleet.other] {
            let object = Kind::Node.parse_json(&world.get(Kind::Node, node).to_string()).unwrap();
            assert!(matches!(crate::release(object), Some(Write::Patch(it)) if it["spec"]["taints"] == json!([])));
        }
        if is_graceful {
            world.engine.stop();
            assert!(!world.engine.has_stopped());
        } else {
            world.restart(true);
        }
        world.wait(1);
        assert!(world.is_in_service(&fleet.old) && world.is_in_service(&fleet.other));
        assert_eq!(world.engine.has_stopped(), is_graceful);
    }
}

#[test]
fn a_pod_that_is_nearly_gone_keeps_its_room_only_in_validation() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    world.edit(Kind::Pod, "d", json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    world.delete(Kind::Pod, "d");
    let (planned, sightings) =
        (replacement(DisruptionReason::Underutilized, &[&fleet.old], &fleet.kept), std::sync::mpsc::channel());
    world.reviewer = Box::new(move |snapshot, _| {
        sightings.0.send(snapshot.nodes.iter().flat_map(|node| &node.pods).any(|pod| pod.terminating)).unwrap();
        Disruption { moves: vec![planned.clone()], ..Disruption::default() }
    });
    world.allow_consolidation("100%");
    world.wait(15);
    assert_eq!(sightings.1.try_iter().take(2).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_review_counts_the_eligible_nodes_and_says_why_each_stays() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let told = |world: &World, reason: &str, kind| {
        let events = world.events.iter().filter(|event| event.reason.as_str() == reason && event.about.kind == kind);
        events.map(|event| event.about.name.name.to_string()).collect::<Vec<_>>()
    };
    // This world has no catalog, and a node without a price is never consolidated.
    let review_with_prices = |snapshot: &Snapshot, input: &DisruptionInput| {
        let mut snapshot = snapshot.clone();
        for node in &mut snapshot.nodes {
            node.price = 1.0;
        }
        tenon_planner::disrupt(&snapshot, &tenon_planner::plan(&snapshot), input)
    };
    world.reviewer = Box::new(review_with_prices);
    world.delete(Kind::Pod, "d");
    world.edit(Kind::Node, &fleet.old, protection());
    world.wait(30);
    world.allow_consolidation("0");
    world.wait(10);
    assert_eq!(world.engine.view().gauges().eligible_nodes, [1, 0, 1]);
    assert_eq!(told(&world, "DisruptionBlocked", Kind::NodePool), ["pool", "pool"]);

    world.allow_consolidation("1");
    world.wait(5);
    assert_eq!(told(&world, "ConsolidationCandidate", Kind::Node), [&*fleet.other]);
    world.reviewer =
        Box::new(move |snapshot, input| Disruption { moves: Vec::new(), ..review_with_prices(snapshot, input) });
    world.wait(600);
    assert_eq!(told(&world, "ConsolidationRejected", Kind::Node), [&*fleet.other]);
    assert_eq!(told(&world, "Unconsolidatable", Kind::Node), [&*fleet.kept]);
}

#[test]
fn events_metrics_and_moves_agree_about_a_node_whose_pod_is_cheap_to_evict() {
    let mut world = World::new();
    let Fleet { old, kept, other } = world.three_nodes();
    let cheap = json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-2147483647"}}});
    world.edit(Kind::Pod, "d", cheap);
    world.delete(Kind::Pod, "k");
    let disruption =
        json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]});
    world.respecify_pool(json!({"disruption": disruption}));
    world.wait(1);
    assert_eq!(world.engine.view().gauges().eligible_nodes, [1, 0, 0]);
    world.wait(60);

    let reasons = |node: &str| {
        let events =
            world.events.iter().filter(|event| event.about.kind == Kind::Node && event.about.name.name == node);
        events.map(|event| event.reason.as_str()).collect::<Vec<_>>()
    };
    assert!(world.is_in_service(&old) && world.is_in_service(&other) && world.is_removed(&kept));
    assert_eq!(reasons(&other), ["Unconsolidatable"]);
    assert_eq!(reasons(&kept), ["ConsolidationCandidate", "DisruptionTerminating"]);
}
