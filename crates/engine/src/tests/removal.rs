use serde_json::json;
use tenon_inventory::Kind;

use super::world::World;
use crate::{Observation, Reply, Request, Write};

impl World {
    fn attach(&mut self, volume: &str, node: &str) {
        let spec = json!({"nodeName": node, "source": {"persistentVolumeName": volume}});
        self.edit(Kind::VolumeAttachment, volume, json!({"spec": spec}));
    }
}

#[test]
fn an_instance_outlives_its_volume_attachments() {
    let mut world = World::new();
    let node = world.running_node();
    world.attach("data", &node);
    world.attach("elsewhere", "another-node");
    world.attach("logs", &node);
    let volumes = json!([{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}]);
    let spec = json!({"nodeName": node, "tolerations": [{"operator": "Exists"}], "volumes": volumes});
    world.edit(Kind::Pod, "stays", json!({"spec": spec}));
    let claim = json!({"metadata": {"namespace": "shop"}, "spec": {"volumeName": "logs"}});
    world.edit(Kind::PersistentVolumeClaim, "logs", claim);
    world.delete(Kind::NodeClaim, &node);
    world.wait(600);
    assert_eq!(world.reason(Kind::NodeClaim, &node, "VolumesDetached"), Some("AwaitingVolumeDetachment"));
    assert!(world.terminated().is_empty());
    world.delete(Kind::VolumeAttachment, "data");
    world.wait(2);
    assert!(world.get(Kind::NodeClaim, &node).is_null());
}

#[test]
fn a_node_that_lost_its_finalizer_is_still_drained() {
    let mut world = World::new();
    let node = world.running_node();
    let metadata = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
    world.edit(Kind::Pod, "web", json!({"metadata": metadata, "spec": {"nodeName": node}}));
    world.edit(Kind::Node, &node, json!({"metadata": {"finalizers": null}}));
    world.delete(Kind::NodeClaim, &node);
    world.wait(600);
    assert!(world.terminated().is_empty() && !world.get(Kind::Node, &node).is_null());
    world.delete(Kind::Pod, "web");
    world.wait(10);
    assert!(world.get(Kind::NodeClaim, &node).is_null());
}

#[test]
fn the_deadline_ends_the_wait_for_volumes() {
    let mut world = World::new();
    world.set_in_template(json!({"terminationGracePeriod": "10m"}));
    let node = world.running_node();
    world.attach("data", &node);
    world.delete(Kind::NodeClaim, &node);
    world.wait(599);
    assert!(world.terminated().is_empty());
    world.wait(1);
    assert!(world.get(Kind::NodeClaim, &node).is_null());
    assert!(format!("{:?}", world.writes_to(Kind::NodeClaim)).contains("TerminationGracePeriodElapsed"));
}

#[test]
fn protection_for_a_duration_ends_and_any_other_value_is_ignored() {
    let mut world = World::new();
    let node = world.running_node();
    for (pod, value) in [("web", "5m"), ("odd", "5 minutes")] {
        let metadata = json!({"annotations": {"karpenter.sh/do-not-disrupt": value}});
        let status = json!({"startTime": world.now});
        world.edit(Kind::Pod, pod, json!({"metadata": metadata, "spec": {"nodeName": node}, "status": status}));
    }
    world.delete(Kind::NodeClaim, &node);
    world.wait(299);
    assert_eq!(world.names(Kind::Pod), ["web"]);
    assert!(world.events.iter().any(|event| event.reason.as_str() == "InvalidDoNotDisruptAnnotation"));
    world.wait(3);
    assert!(world.get(Kind::NodeClaim, &node).is_null());
}

#[test]
fn nothing_is_drained_while_the_claims_definition_is_being_deleted() {
    let mut world = World::new();
    let [earlier] = world.claims_for(["earlier"]);
    world.delete(Kind::Pod, "earlier");
    world.delete(Kind::NodeClaim, &earlier);
    let node = world.running_node();
    world.requests.clear();
    world.is_crd_deleting = true;
    world.delete(Kind::NodeClaim, &node);
    world.wait(900);
    assert_eq!((world.writes_to(Kind::Node), world.writes_to(Kind::Pod)), (vec![], vec![]));
    assert!(!world.terminated().contains(&format!("test://{node}").as_str()));
    assert!(world.events.iter().any(|event| event.reason.as_str() == "TerminationBlocked"));
}

#[test]
fn a_claim_deleted_before_its_launch_is_recorded_takes_its_instance_along() {
    let mut world = World::new();
    let sick = || Reply::Write(Err(crate::ApiError { status: Some(500), message: String::new() }));
    world.sabotage = Box::new(move |target, request| {
        (target.kind == Kind::NodeClaim && matches!(request, Request::Write(_, Write::PatchStatus(_)))).then(sick)
    });
    let [claim] = world.claims_for(["web"]);
    world.delete(Kind::NodeClaim, &claim);
    world.sabotage = Box::new(|_, _| None);
    world.wait(5);
    assert_eq!(world.terminated(), [format!("test://{claim}")]);
}

#[test]
fn marks_of_a_disruption_that_never_began_are_cleared() {
    let mut world = World::new();
    let node = world.running_node();
    let [theirs, disrupted] = ["team", "karpenter.sh/disrupted"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
    let mut conditions = world.get(Kind::NodeClaim, &node)["status"]["conditions"].as_array().unwrap().clone();
    conditions.push(
        json!({"type": "DisruptionReason", "status": "True", "reason": "Empty", "lastTransitionTime": world.now}),
    );
    world.edit(Kind::NodeClaim, &node, json!({"status": {"conditions": conditions}}));
    world.edit(Kind::Node, &node, json!({"spec": {"taints": [theirs, disrupted]}}));
    world.restart(true);
    world.wait(30);
    assert_eq!(world.get(Kind::Node, &node)["spec"]["taints"], json!([theirs]));
    assert_eq!(world.reason(Kind::NodeClaim, &node, "DisruptionReason"), None);
    assert_eq!(world.names(Kind::NodeClaim), [node]);
}

#[test]
fn a_node_that_only_seems_unregistered_keeps_its_instance() {
    let mut world = World::new();
    let [claim] = world.claims_for(["web"]);
    let status = Some(500);
    world.sabotage = Box::new(move |target, _| {
        (target.kind == Kind::Node).then(|| Reply::Write(Err(crate::ApiError { status, message: String::new() })))
    });
    world.join(&claim, json!({}));
    // The registration has happened after all, and the watch does not show it.
    world.edit(Kind::Node, &claim, json!({"metadata": {"finalizers": ["karpenter.sh/termination"]}}));
    world.backlog.clear();
    world.sabotage = Box::new(|_, _| None);
    world.delete(Kind::NodeClaim, &claim);
    world.wait(300);
    assert!(world.terminated().is_empty());
    world.wait(61);
    assert!(!world.terminated().is_empty(), "the wait has no end");
}

#[test]
fn a_drain_evicts_nothing_while_the_watch_of_pods_is_behind() {
    let mut world = World::new();
    let node = world.running_node();
    world.engine.observe(Observation::WatchInterrupted(Kind::Pod), world.now);
    world.delete(Kind::NodeClaim, &node);
    world.wait(60);
    assert!(!world.get(Kind::Pod, "web").is_null());
    world.engine.observe(Observation::WatchInterrupted(Kind::ResourceSlice), world.now);
    world.engine.observe(Observation::WatchResumed(Kind::Pod), world.now);
    world.wait(10);
    assert!(world.get(Kind::Pod, "web").is_null());
}

#[test]
fn a_notice_ends_a_drains_wait_for_the_watch_of_pods() {
    let mut world = World::new();
    let node = world.running_node();
    world.engine.observe(Observation::WatchInterrupted(Kind::Pod), world.now);
    world.delete(Kind::NodeClaim, &node);
    world.wait(10);
    assert!(!world.get(Kind::Pod, "web").is_null());
    world.edit(Kind::Node, &node, json!({"status": {"conditions": [{"type": "Preempted", "status": "True"}]}}));
    world.wait(10);
    assert!(world.get(Kind::Pod, "web").is_null());
}

#[test]
fn a_moves_drain_keeps_one_replica_ready_whichever_of_them_may_be_evicted() {
    // The statuses with which the first replica's evictions fail, of which the last repeats.
    let cases: [(&[_], _); 6] = [
        (&[], "web-2"),
        (&[Some(429)], "web"),
        (&[Some(404)], "web web-2"),
        (&[Some(504)], "web web-2"),
        (&[None], "web web-2"),
        (&[None, Some(429)], "web web-2"),
    ];
    for (statuses, left) in cases {
        let tries = std::cell::Cell::new(0);
        let mut world = World::new();
        world.set_in_template(json!({"terminationGracePeriod": "10m"}));
        let node = world.running_node();
        let owners = world.get(Kind::Pod, "web")["metadata"]["ownerReferences"].clone();
        for pod in ["web", "web-2"] {
            let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
            let replica =
                json!({"metadata": {"ownerReferences": owners}, "spec": {"nodeName": node}, "status": status});
            world.edit(Kind::Pod, pod, replica);
        }
        world.sabotage = Box::new(move |target, request| {
            if !matches!(request, Request::Write(_, Write::Evict { .. })) || target.name.name != "web" {
                return None;
            }
            let status = *statuses.get(tries.replace(tries.get() + 1)).or(statuses.last())?;
            Some(Reply::Write(Err(crate::ApiError { status, message: String::new() })))
        });
        // Its successor is not Ready.
        world.edit(Kind::Pod, "web-3", json!({"metadata": {"ownerReferences": owners}}));
        let mut conditions = world.get(Kind::NodeClaim, &node)["status"]["conditions"].as_array().unwrap().clone();
        conditions.push(
            json!({"type": "DisruptionReason", "status": "True", "reason": "Drifted", "lastTransitionTime": world.now}),
        );
        world.edit(Kind::NodeClaim, &node, json!({"status": {"conditions": conditions}}));
        world.delete(Kind::NodeClaim, &node);
        world.wait(100);
        assert_eq!(world.names(Kind::Pod).join(" "), format!("{left} web-3"), "{statuses:?}");
    }
}
