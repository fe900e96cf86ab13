use serde_json::json;
use tenon_api::keys;
use tenon_inventory::Kind;

use super::world::World;
use crate::{Observation, Reply, Request, Write};

#[test]
fn a_batch_closes_when_pods_pause_or_after_ten_seconds() {
    let mut world = World::new();
    for index in 0..21 {
        world.add_pending_pod(&format!("web-{index}"));
        world.wait(0);
        world.now += jiff::SignedDuration::from_millis(500);
        assert_eq!(world.snapshots.len(), usize::from(index == 20));
    }
    assert_eq!(world.claims_for(["late"]).len(), 1);
    assert_eq!(world.names(Kind::NodeClaim).len(), 22);
}

#[test]
fn a_waiting_pod_opens_no_batch_and_is_planned_again_with_its_hint() {
    let mut world = World::new();
    let [claim] = world.claims_for(["web"]);
    for attempt in 0..9 {
        world.edit(Kind::Pod, "web", json!({"status": {"message": attempt}}));
        world.wait(1);
    }
    assert_eq!(world.snapshots.len(), 1);
    world.wait(1);
    assert_eq!(world.snapshots[1].pending[0].planned_node.as_deref(), Some(claim.as_str()));
}

#[test]
fn nothing_is_planned_while_a_list_is_unfinished() {
    let mut world = World::new();
    world.engine.observe(Observation::ListStarted(Kind::Node, 1), world.now);
    world.add_pending_pod("web");
    world.wait(60);
    assert!(world.snapshots.is_empty());
    world.list(Kind::Node);
    world.wait(0);
    assert_eq!(world.names(Kind::NodeClaim).len(), 1);
}

#[test]
fn an_unanswered_create_is_repeated_under_its_name_and_counts_meanwhile() {
    let mut world = World::new();
    let silence = || Reply::Write(Err(crate::ApiError { status: None, message: String::new() }));
    world.sabotage = Box::new(move |_, request| matches!(request, Request::Write(_, Write::Create(_))).then(silence));
    world.add_pending_pod("web");
    world.wait(5);
    world.list(Kind::NodeClaim);
    world.wait(10);
    assert_eq!(world.snapshots[1].nodes.len(), 1);
    world.sabotage = Box::new(|_, _| None);
    world.wait(30);
    let writes = world.writes_to(Kind::NodeClaim);
    assert!(writes.iter().filter(|(_, write)| matches!(write, Write::Create(_))).count() > 2);
    assert!(writes.iter().all(|(name, _)| [*name] == *world.names(Kind::NodeClaim)), "{writes:?}");
}

#[test]
fn late_watch_events_do_not_undo_replies() {
    let mut world = World::new();
    world.add_pending_pod("web");
    world.wait(0);
    world.watches_lag = true;
    world.wait(1);
    let requests = world.requests.len();
    for observation in std::mem::take(&mut world.backlog) {
        world.engine.observe(observation, world.now);
        world.wait(0);
    }
    assert_eq!(world.requests.len(), requests);
    assert!(world.get(Kind::NodeClaim, &world.names(Kind::NodeClaim)[0])["status"]["providerID"].is_string());
}

#[test]
fn another_providers_objects_are_left_alone() {
    let mut world = World::new();
    let spec = json!({"nodeClassRef": {"group": "other.io", "kind": "Class", "name": "class"}, "requirements": []});
    world.edit(Kind::NodePool, "foreign", json!({"spec": {"template": {"spec": spec}}}));
    world.edit(Kind::NodeClaim, "foreign", json!({"spec": spec}));
    world.claims_for(["web"]);
    world.wait(1000);
    assert!(world.requests.iter().all(|(target, _)| target.name.name != "foreign"));
}

#[test]
fn claims_on_an_old_hash_version_are_restamped_unless_they_have_drifted() {
    let mut world = World::new();
    let [current, drifted] = world.claims_for(["a", "b"]);
    let old = json!({"metadata": {"annotations": {keys::NODE_POOL_HASH: "1", keys::NODE_POOL_HASH_VERSION: "v2"}}});
    let condition = json!({"type": "Drifted", "status": "True", "lastTransitionTime": world.now});
    world.edit(Kind::NodeClaim, &drifted, json!({"status": {"conditions": [condition]}}));
    for (kind, name) in [(Kind::NodeClaim, &*current), (Kind::NodeClaim, &drifted), (Kind::NodePool, "pool")] {
        world.edit(kind, name, old.clone());
    }
    world.wait(5);
    let stamp = |kind, name| {
        let annotations = &world.get(kind, name)["metadata"]["annotations"];
        assert_eq!(annotations[keys::NODE_POOL_HASH_VERSION], "v3");
        annotations[keys::NODE_POOL_HASH].clone()
    };
    assert_ne!(stamp(Kind::NodePool, "pool"), "1");
    assert_eq!(stamp(Kind::NodeClaim, &current), stamp(Kind::NodePool, "pool"));
    assert_eq!(stamp(Kind::NodeClaim, &drifted), "1");
}

#[test]
fn a_planned_pod_is_planned_again_when_its_preemption_falls_through() {
    let mut world = World::new();
    world.claims_for(["web"]);
    world.edit(Kind::Pod, "web", json!({"status": {"nominatedNodeName": "crowded"}}));
    world.wait(30);
    world.snapshots.clear();
    world.edit(Kind::Pod, "web", json!({"status": {"nominatedNodeName": null}}));
    world.wait(1);
    assert_eq!(world.snapshots.len(), 1);
}

#[test]
fn a_plan_launches_nothing_in_a_pool_that_was_edited_meanwhile() {
    let mut world = World::new();
    let team = |generation: i64, team: &str| json!({"metadata": {"generation": generation}, "spec": {"template": {"metadata": {"labels": {"team": team}}}}});
    world.edit(Kind::NodePool, "pool", team(1, "old"));
    world.add_pending_pod("web");
    world.wait(0);
    world.now += jiff::SignedDuration::from_secs(1);
    let planning = world.engine.run(world.now);
    assert!(planning.iter().any(|output| matches!(output, crate::Output::Plan(_))));
    world.edit(Kind::NodePool, "pool", team(2, "new"));
    world.wait(0);
    planning.into_iter().for_each(|output| world.carry_out(output));
    world.wait(2);
    let [claim] = &world.names(Kind::NodeClaim)[..] else { panic!("the pod needs exactly one claim") };
    assert_eq!(world.get(Kind::NodeClaim, claim)["metadata"]["labels"]["team"], "new");
}

#[test]
fn a_launch_tells_the_provider_of_an_overlays_price() {
    let mut world = World::new();
    let kind = tenon_model::InstanceType { offerings: vec![Default::default()], ..Default::default() };
    world.catalog = tenon_model::Catalog { types: vec![kind], ..Default::default() }.into();
    world.wait(600);
    world.edit(Kind::NodeOverlay, "discount", json!({"spec": {"requirements": [], "price": "0.25"}}));
    world.claims_for(["web"]);
    let orders = world.requests.iter().filter_map(|(_, request)| match request {
        Request::Provider(crate::ProviderCall::Create(claim, _)) => claim.overlay_prices.values().next(),
        _ => None,
    });
    assert_eq!(orders.collect::<Vec<_>>(), [&0.25]);
}
