//! Edits that reach running nodes.

mod rollout;
mod types;

use serde_json::{Value, json};
use tenon_api::{Effective, keys};
use tenon_inventory::Kind;

use super::world::{World, config};
use crate::{Config, Engine, Reply};

/// From `key=value:Effect`.
fn taints(texts: &[&str]) -> Value {
    let taint = |text: &&str| {
        let (name, effect) = text.split_once(':').unwrap();
        match name.split_once('=') {
            Some((key, value)) => json!({"key": key, "value": value, "effect": effect}),
            None => json!({"key": name, "effect": effect}),
        }
    };
    texts.iter().map(taint).collect()
}

fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn tainted(texts: &[&str]) -> Value {
    json!({"spec": {"taints": taints(texts)}})
}

impl World {
    fn edit_template(&mut self, template: Value) {
        self.edit(Kind::NodePool, "pool", json!({"spec": {"template": template}}));
    }

    fn annotate_pool(&mut self, key: &str, value: &str) {
        self.edit(Kind::NodePool, "pool", json!({"metadata": {"annotations": {key: value}}}));
    }

    /// One running node of this template, in a pool that changes nodes in place and replaces none.
    fn in_place(template: Value) -> (Self, String) {
        let mut world = Self::new();
        world.reviewer = Box::new(|_, _| Default::default());
        world.edit_template(template);
        world.annotate_pool("tenon.sh/in-place", "true");
        world.wait(1);
        let node = world.running_node();
        world.wait(10);
        (world, node)
    }

    fn is_settled(&self, name: &str) -> bool {
        let hash = |kind, name| &self.get(kind, name)["metadata"]["annotations"][keys::NODE_POOL_HASH];
        [Kind::NodeClaim, Kind::Node].iter().all(|kind| hash(*kind, name) == hash(Kind::NodePool, "pool"))
    }

    fn drift_of(&self, claim: &str) -> Option<&str> {
        self.reason(Kind::NodeClaim, claim, "Drifted")
    }

    fn assert_nothing_ever_drifted(&self) {
        assert!(!format!("{:?}", self.writes_to(Kind::NodeClaim)).contains("Drifted"));
        assert!(self.reviews.iter().flat_map(|(_, review)| review.nodes.values()).all(|node| node.drift.is_none()));
    }

    /// Takes away all that Tenon has recorded, and the pool's annotation.
    fn as_karpenter_left_it(&mut self, node: &str) {
        let own = ["pool-taints", "pool-labels", "pool-annotations"].map(|key| format!("internal.tenon.sh/{key}"));
        for key in own.iter().map(String::as_str).chain([Effective::ANNOTATION]) {
            for kind in [Kind::Node, Kind::NodeClaim] {
                self.edit(kind, node, json!({"metadata": {"annotations": {key: null}}}));
            }
        }
    }
}

#[test]
fn an_edit_reaches_the_node_and_spares_what_others_set() {
    let metadata = json!({"labels": {"team": "a", "old": "x"}, "annotations": {"note": "1", "gone": "x"}});
    let (mut world, node) =
        World::in_place(json!({"metadata": metadata, "spec": {"taints": taints(&["old:NoSchedule"])}}));
    let theirs = json!({"key": "theirs", "effect": "NoExecute", "timeAdded": "2029-01-01T00:00:00Z"});
    let metadata = json!({"labels": {"theirs": "x"}, "annotations": {"theirs": "x"}});
    world.edit(
        Kind::Node,
        &node,
        json!({"metadata": metadata, "spec": {"taints": [theirs, taints(&["old:NoSchedule"])[0]]}}),
    );

    let metadata = json!({"labels": {"team": "b", "old": null}, "annotations": {"note": "2", "gone": null}});
    world.edit_template(json!({"metadata": metadata, "spec": {"taints": taints(&["new=1:NoSchedule"])}}));
    world.wait(0);
    assert_eq!(world.taints_of(&node), json!([theirs, taints(&["new=1:NoSchedule"])[0]]));
    for kind in [Kind::Node, Kind::NodeClaim] {
        let (labels, annotations) = ["labels", "annotations"].map(|it| &world.get(kind, &node)["metadata"][it]).into();
        assert!(labels["team"] == "b" && labels["old"].is_null(), "{labels}");
        assert!(annotations["note"] == "2" && annotations["gone"].is_null(), "{annotations}");
        assert_eq!(labels["theirs"] == "x" && annotations["theirs"] == "x", kind == Kind::Node);
    }
    assert!(world.is_settled(&node));
    world.assert_nothing_ever_drifted();
    let writes = world.writes_to(Kind::Node).len();
    world.restart(true);
    world.wait(600);
    assert_eq!(world.writes_to(Kind::Node).len(), writes);
}

#[test]
fn a_taint_that_is_set_at_the_same_moment_survives() {
    let (mut world, node) = World::in_place(json!({}));
    world.edit_template(tainted(&["ours:NoSchedule"]));
    world.backlog.drain(..).for_each(|observation| world.engine.observe(observation, world.now));
    world.watches_lag = true;
    world.edit(Kind::Node, &node, tainted(&["theirs:NoSchedule"]));
    world.wait(3);
    assert!(!world.is_settled(&node));
    world.watches_lag = false;
    world.wait(0);
    assert_eq!(world.taints_of(&node), taints(&["theirs:NoSchedule", "ours:NoSchedule"]));
    world.assert_nothing_ever_drifted();
}

#[test]
fn any_other_change_drifts_even_in_the_same_edit_and_during_an_outage() {
    let needs = |value| json!([{"key": "team", "operator": "In", "values": [value]}]);
    for other in [
        json!({"spec": {"expireAfter": "100h"}}),
        labelled(json!({"team": "b"})),
        labelled(json!({"team": null})),
        labelled(json!({keys::ZONE: "elsewhere"})),
    ] {
        let (mut world, node) =
            World::in_place(json!({"metadata": {"labels": {"team": "a"}}, "spec": {"requirements": needs("a")}}));
        world.edit_template(tainted(&["new:NoSchedule"]));
        world.edit_template(other.clone());
        world.restart(true);
        world.wait(5);
        assert_eq!(world.drift_of(&node), Some("NodePoolDrifted"), "{other}");
        assert!(!world.is_settled(&node) && world.taints_of(&node) == json!([]));
    }
}

#[test]
fn a_label_may_change_together_with_its_requirement() {
    let team = |value| {
        let requirements = json!([{"key": "team", "operator": "In", "values": [value]}]);
        json!({"metadata": {"labels": {"team": value}}, "spec": {"requirements": requirements}})
    };
    let (mut world, node) = World::in_place(team("a"));
    world.edit_template(team("b"));
    world.wait(30);
    assert!(world.is_settled(&node));
    world.assert_nothing_ever_drifted();
}

#[test]
fn a_node_from_karpenter_follows_and_its_cleared_startup_taint_stays_off() {
    let labels = json!({"kept": "a", "lost": "x"});
    let (mut world, node) = World::in_place(json!({"metadata": {"labels": labels}, "spec": {"taints": []}}));
    world.edit_template(json!({"spec": {"startupTaints": taints(&["cni:NoExecute"])}}));
    world.wait(30);
    assert!(world.is_settled(&node) && world.taints_of(&node) == json!([]));

    let spec = json!({"taints": taints(&["old:NoExecute"]), "startupTaints": taints(&["cni:NoExecute"])});
    world.edit_template(json!({"spec": spec}));
    world.wait(1);
    let [node] = world.claims_for(["other"]);
    world.join(&node, json!({}));
    world.edit(Kind::Node, &node, tainted(&["old:NoExecute"]));
    world.make_ready(&node);
    world.wait(30);
    world.as_karpenter_left_it(&node);
    world.edit_template(json!({"metadata": {"labels": {"kept": "b", "lost": null}}, "spec": {"taints": null}}));
    world.restart(true);
    world.wait(30);
    let labels = &world.get(Kind::Node, &node)["metadata"]["labels"];
    assert!(labels["kept"] == "b" && labels["lost"].is_null() && labels[keys::INITIALIZED] == "true", "{labels}");
    assert!(world.is_settled(&node) && world.taints_of(&node) == json!([]));
    world.assert_nothing_ever_drifted();
}

#[test]
fn a_claim_whose_template_cannot_be_recovered_drifts() {
    let (mut world, node) = World::in_place(labelled(json!({"team": "a"})));
    world.as_karpenter_left_it(&node);
    world.edit(Kind::NodeClaim, &node, labelled(json!({"team": "edited by hand"})));
    world.edit_template(labelled(json!({"team": "b"})));
    world.wait(1);
    assert_eq!(world.drift_of(&node), Some("NodePoolDrifted"));
}

#[test]
fn a_node_that_joins_or_returns_with_old_values_gets_the_new_ones() {
    let old = json!({"metadata": {"labels": {"old": "x"}}, "spec": {"taints": taints(&["old:NoSchedule"])}});
    let (mut world, _) = World::in_place(old.clone());
    let failure = || Reply::Create(Err(tenon_provider::Error::Other("busy".into())));
    world.sabotage = Box::new(move |_, request| {
        matches!(request, crate::Request::Provider(crate::ProviderCall::Create(..))).then(failure)
    });
    let [node] = world.claims_for(["late"]);
    world
        .edit_template(json!({"metadata": {"labels": {"old": null}}, "spec": {"taints": taints(&["new:NoSchedule"])}}));
    world.wait(15);
    let planned = world.snapshots.last().unwrap().nodes.iter().find(|planned| planned.name == node).unwrap();
    assert!(planned.taints.iter().map(|taint| taint.key.as_str()).eq(["new"]) && !planned.labels.contains_key("old"));
    world.sabotage = Box::new(|_, _| None);
    world.wait(60);

    let mut kubelet = old;
    kubelet["spec"]["taints"] = taints(&["old:NoSchedule", "karpenter.sh/unregistered:NoExecute"]);
    for _ in 0..2 {
        world.join(&node, kubelet.clone());
        assert_eq!(world.taints_of(&node), taints(&["new:NoSchedule"]));
        assert!(world.is_settled(&node) && world.get(Kind::Node, &node)["metadata"]["labels"]["old"].is_null());
        world.edit(Kind::Node, &node, json!({"metadata": {"finalizers": null}}));
        world.delete(Kind::Node, &node);
    }
    world.assert_nothing_ever_drifted();
}

#[test]
fn a_new_grace_period_ends_a_drain_that_is_stuck() {
    let (mut world, node) = World::in_place(json!({}));
    world.edit(Kind::Pod, "web", json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: "true"}}}));
    world.delete(Kind::NodeClaim, &node);
    world.wait(30);
    world.set_in_template(json!({"terminationGracePeriod": "5m"}));
    world.wait(30);
    assert!(!world.get(Kind::Node, &node).is_null());
    world.wait(300);
    assert!(world.get(Kind::Node, &node).is_null());
}

#[test]
fn with_the_gate_off_taints_stay_and_edits_drift() {
    let (mut world, node) = World::in_place(json!({}));
    world.edit_template(tainted(&["first:NoSchedule"]));
    world.wait(1);
    world.engine = Engine::new(Config { taint_propagation: false, ..config(true, 1) });
    world.engine.watched_kinds().into_iter().for_each(|kind| world.list(kind));
    world.wait(30);
    assert_eq!(world.drift_of(&node), None);
    world.edit_template(tainted(&["second:NoSchedule"]));
    world.wait(30);
    assert_eq!(world.drift_of(&node), Some("NodePoolDrifted"));
    assert_eq!(world.taints_of(&node), taints(&["first:NoSchedule"]));
}
