use serde_json::{Value, json};
use tenon_inventory::Kind;
use tenon_provider::Error;

use super::world::World;
use crate::{ProviderCall, Reply, Request, Write};

impl World {
    pub fn reason(&self, kind: Kind, name: &str, type_: &str) -> Option<&str> {
        let conditions = self.get(kind, name)["status"]["conditions"].as_array()?;
        conditions.iter().find(|condition| condition["type"] == type_)?["reason"].as_str()
    }

    pub fn set_in_template(&mut self, spec: Value) {
        self.edit(Kind::NodePool, "pool", json!({"spec": {"template": {"spec": spec}}}));
    }

    /// An initialized node that runs the pod `web`.
    pub fn running_node(&mut self) -> String {
        let [node] = self.claims_for(["web"]);
        self.join(&node, json!({}));
        self.make_ready(&node);
        self.edit(Kind::Pod, "web", json!({"spec": {"nodeName": node}}));
        assert_eq!(self.reason(Kind::NodeClaim, &node, "Ready"), Some("Ready"));
        node
    }

    fn fail_launches(&mut self, claim: impl Fn(&str) -> bool + 'static, error: Error) {
        self.sabotage = Box::new(move |target, request| {
            let fails = matches!(request, Request::Provider(ProviderCall::Create(..))) && claim(&target.name.name);
            fails.then(|| Reply::Create(Err(error.clone())))
        });
    }

    pub fn calls(&self, is_counted: impl Fn(&ProviderCall) -> bool) -> usize {
        self.requests
            .iter()
            .filter(|(_, request)| matches!(request, Request::Provider(call) if is_counted(call)))
            .count()
    }
}

#[test]
fn a_failing_launch_backs_off_explains_itself_and_times_out_without_stalling_others() {
    let mut world = World::new();
    world.fail_launches(|_| true, Error::Launch { reason: "Quota".into(), message: "none left".into() });
    let [stuck] = world.claims_for(["stuck"]);
    let name = stuck.clone();
    world.fail_launches(move |claim| claim == name, Error::Launch { reason: "Quota".into(), message: String::new() });
    world.running_node();
    world.wait(290);
    assert_eq!(world.reason(Kind::NodeClaim, &stuck, "Launched"), Some("Quota"));
    assert_eq!(world.calls(|call| matches!(call, ProviderCall::Create(claim, _) if claim.name == stuck)), 10);
    world.wait(10);
    assert!(world.get(Kind::NodeClaim, &stuck).is_null());
    assert_eq!(world.calls(|call| matches!(call, ProviderCall::Delete(_))), 1, "a launch may have half happened");
}

#[test]
fn a_pending_launch_is_no_failure_and_may_take_half_an_hour() {
    let mut world = World::new();
    world.fail_launches(|_| true, Error::Pending("booting".into()));
    let [slow, stuck] = world.claims_for(["slow", "stuck"]);
    world.wait(600);
    assert!(world.get(Kind::NodePool, "pool")["metadata"]["annotations"][tenon_api::PoolNotes::ANNOTATION].is_null());
    world.fail_launches(|_| true, Error::Other("no answer".into()));
    world.wait(10);
    assert_eq!(world.reason(Kind::NodeClaim, &slow, "Launched"), Some("LaunchPending"));

    let name = stuck.clone();
    world.fail_launches(move |claim| claim == name, Error::Pending("booting".into()));
    world.wait(1100);
    assert_eq!(world.reason(Kind::NodeClaim, &stuck, "Launched"), Some("LaunchPending"));
    assert!(
        world.calls(
            |call| matches!(call, ProviderCall::Delete(claim) if claim.name == slow && claim.provider_id.is_some())
        ) > 0,
        "it was launched, and then never joined"
    );
    world.wait(100);
    assert!(world.get(Kind::NodeClaim, &stuck).is_null());
}

#[test]
fn insufficient_capacity_deletes_the_claim_and_its_pod_gets_another() {
    let mut world = World::new();
    world.fail_launches(|_| true, Error::InsufficientCapacity { message: "sold out".into(), sold_out: Vec::new() });
    world.add_pending_pod("web");
    world.wait(1);
    assert!(world.names(Kind::NodeClaim).is_empty());
    assert!(world.events.iter().any(|event| event.reason.as_str() == "InsufficientCapacityError"));
    assert!(world.calls(|call| matches!(call, ProviderCall::Catalog(_))) > 1);
    world.sabotage = Box::new(|_, _| None);
    world.wait(1);
    assert_eq!(world.names(Kind::NodeClaim).len(), 1);
}

#[test]
fn claims_whose_nodes_never_join_time_out_and_mark_their_pool() {
    let mut world = World::new();
    let [claim, _] = world.claims_for(["a", "b"]);
    world.wait(899);
    assert_eq!(world.reason(Kind::NodeClaim, &claim, "Registered"), Some("NodeNotFound"));
    world.wait(5);
    assert!(world.get(Kind::NodeClaim, &claim).is_null());
    assert_eq!(world.reason(Kind::NodePool, "pool", "NodeRegistrationHealthy"), Some("RegistrationFailed"));
}

#[test]
fn a_startup_taint_is_added_unless_the_node_has_already_shed_it() {
    let mut world = World::new();
    let [first, second] = ["first", "second"].map(|key| json!({"key": key, "effect": "NoExecute"}));
    world.set_in_template(json!({"startupTaints": [first, second]}));
    let [bare, shed] = world.claims_for(["a", "b"]);
    world.join(&bare, json!({}));
    world.join(&shed, json!({"spec": {"taints": [second]}}));
    assert_eq!(world.taints_of(&bare), json!([first, second]));
    assert_eq!(world.taints_of(&shed), json!([second]));

    world.make_ready(&shed);
    world.wait(15);
    assert_eq!(world.reason(Kind::NodeClaim, &shed, "Initialized"), Some("StartupTaintsExist"));
    world.edit(Kind::Node, &shed, json!({"spec": {"taints": []}}));
    world.wait(30);
    assert_eq!(world.reason(Kind::NodeClaim, &shed, "Ready"), Some("Ready"));
}

#[test]
fn deleting_a_node_drains_it_in_waves_and_the_claim_goes_last() {
    let mut world = World::new();
    let node = world.running_node();
    for (name, owner, class) in
        [("a", "DaemonSet", "system-node-critical"), ("b", "Job", "system-cluster-critical"), ("c", "DaemonSet", "")]
    {
        let metadata = json!({"ownerReferences": [{"kind": owner, "name": name, "controller": true}]});
        world.edit(
            Kind::Pod,
            name,
            json!({"metadata": metadata, "spec": {"nodeName": node, "priorityClassName": class}}),
        );
    }
    let metadata = json!({"ownerReferences": [{"kind": "DaemonSet", "name": "tolerant", "controller": true}]});
    let spec = json!({"nodeName": node, "tolerations": [{"operator": "Exists"}]});
    world.edit(Kind::Pod, "stays", json!({"metadata": metadata, "spec": spec}));
    world.requests.clear();
    world.delete(Kind::Node, &node);
    world.wait(4);
    assert_eq!(world.writes_to(Kind::Pod).iter().map(|(name, _)| *name).collect::<Vec<_>>(), ["web", "c", "b", "a"]);
    assert_eq!(world.calls(|call| matches!(call, ProviderCall::Delete(_))), 0);
    world.wait(2);
    assert!(world.names(Kind::Node).is_empty() && world.names(Kind::NodeClaim).is_empty());
    let last: Vec<_> =
        world.requests.iter().filter(|(target, _)| target.kind != Kind::NodePool).rev().take(3).collect();
    assert!(matches!(last[2].1, Request::Provider(ProviderCall::Delete(_))));
    assert_eq!([last[1].0.kind, last[0].0.kind], [Kind::Node, Kind::NodeClaim]);
}

#[test]
fn a_protected_pod_holds_a_drain_until_the_deadline_less_its_grace_period() {
    let mut world = World::new();
    world.set_in_template(json!({"terminationGracePeriod": "10m"}));
    let node = world.running_node();
    let metadata = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
    world.edit(Kind::Pod, "web", json!({"metadata": metadata, "spec": {"terminationGracePeriodSeconds": 60}}));
    world.requests.clear();
    world.delete(Kind::NodeClaim, &node);
    world.wait(539);
    assert_eq!(world.writes_to(Kind::Pod), []);
    world.wait(1);
    assert!(matches!(world.writes_to(Kind::Pod)[..], [("web", Write::Delete { grace_seconds: Some(60), .. })]));
    assert!(world.get(Kind::NodeClaim, &node).is_null());
}

#[test]
fn a_refused_eviction_backs_off_and_keeps_the_instance() {
    let mut world = World::new();
    let node = world.running_node();
    let refused = || Reply::Write(Err(crate::ApiError { status: Some(429), message: "the budget allows none".into() }));
    world.sabotage = Box::new(move |target, _| (target.kind == Kind::Pod).then(refused));
    world.requests.clear();
    world.delete(Kind::NodeClaim, &node);
    world.wait(60);
    assert_eq!(world.writes_to(Kind::Pod).len(), 12);
    assert_eq!(world.calls(|call| matches!(call, ProviderCall::Delete(_))), 0);
    assert_eq!(world.events.iter().filter(|event| event.reason.as_str() == "FailedDraining").count(), 1);
}

#[test]
fn a_node_without_a_claim_is_never_written_to() {
    let mut world = World::new();
    world.join("stranger", json!({"metadata": {"finalizers": ["karpenter.sh/termination"]}}));
    world.make_ready("stranger");
    world.delete(Kind::Node, "stranger");
    world.wait(1000);
    assert_eq!(world.writes_to(Kind::Node), []);
}

#[test]
fn an_instance_that_cannot_be_recorded_is_deleted_two_minutes_after_the_launch_timeout() {
    let mut world = World::new();
    world.sabotage = Box::new(|_, request| {
        let Request::Write(_, Write::PatchStatus(patch)) = request else { return None };
        let refused = Reply::Write(Err(crate::ApiError { status: Some(422), message: "invalid".into() }));
        patch["status"]["providerID"].is_string().then_some(refused)
    });
    let [claim] = world.claims_for(["web"]);
    world.wait(299);
    assert!(world.get(Kind::NodeClaim, &claim).is_object());
    world.wait(31);
    assert!(world.get(Kind::NodeClaim, &claim)["metadata"]["deletionTimestamp"].is_string());
    world.wait(150);
    assert!(world.get(Kind::NodeClaim, &claim).is_null());
    assert_eq!(world.terminated(), [format!("test://{claim}")]);
}

#[test]
fn one_timeout_leaves_the_pool_unmarked_however_often_its_deletion_is_tried() {
    let mut world = World::new();
    world.claims_for(["web"]);
    let sick = || Reply::Write(Err(crate::ApiError { status: Some(500), message: String::new() }));
    world.sabotage = Box::new(move |_, request| matches!(request, Request::Write(_, Write::Delete { .. })).then(sick));
    world.wait(960);
    assert!(
        world.writes_to(Kind::NodeClaim).iter().filter(|(_, write)| matches!(write, Write::Delete { .. })).count() > 2
    );
    assert_eq!(world.reason(Kind::NodePool, "pool", "NodeRegistrationHealthy"), Some("AwaitingReconciliation"));
}

#[test]
fn a_pod_under_two_budgets_is_named_on_its_node() {
    let mut world = World::new();
    let node = world.running_node();
    let refused = || {
        Reply::Write(Err(crate::ApiError { status: Some(500), message: "more than one PodDisruptionBudget".into() }))
    };
    world.sabotage = Box::new(move |target, _| (target.kind == Kind::Pod).then(refused));
    world.delete(Kind::NodeClaim, &node);
    world.wait(60);
    let event = world.events.iter().find(|event| event.reason.as_str() == "FailedDraining").unwrap();
    assert_eq!(event.message, "Cannot evict Pod shop/web: more than one PodDisruptionBudget");
}
