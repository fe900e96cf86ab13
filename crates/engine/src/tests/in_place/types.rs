use std::sync::Arc;

use serde_json::json;
use tenon_api::{NodeTaint, keys};
use tenon_inventory::Kind;
use tenon_model::{Catalog, InstanceType, Labels, Offering, Taint};
use tenon_provider::{Error, Instance};

use super::{World, tainted, taints};
use crate::{ProviderCall, Reply, Request};

fn type_label() -> Labels {
    [(keys::INSTANCE_TYPE.into(), "small".into())].into()
}

fn models(texts: &[&str]) -> Vec<Taint> {
    serde_json::from_value::<Vec<NodeTaint>>(taints(texts)).unwrap().iter().map(NodeTaint::to_model).collect()
}

impl World {
    fn offer(&mut self, always: &[&str], key: &str) {
        let small = InstanceType {
            name: "small".into(),
            labels: type_label(),
            offerings: vec![Offering { available: true, ..Offering::default() }],
            taints: models(always),
            startup_taints: models(&["driver:NoExecute"]),
            template_labels: [(key.into(), "x".into())].into(),
            template_annotations: [(key.into(), "x".into())].into(),
            ..InstanceType::default()
        };
        self.catalog = Arc::new(Catalog { types: vec![small], ..Catalog::default() });
        self.wait(61);
    }

    /// A launched claim of a pool that has a taint of its own, and no annotation.
    fn with_a_tainted_type() -> (Self, String) {
        let mut world = Self::new();
        world.edit_template(tainted(&["shared=pool:NoSchedule"]));
        world.offer(&["shared=type:NoSchedule", "gpu:NoSchedule"], "first");
        world.sabotage = Box::new(|_, request| {
            let Request::Provider(ProviderCall::Create(claim, _)) = request else { return None };
            let provider_id = format!("test://{}", claim.name).into();
            Some(Reply::Create(Ok(Instance { provider_id, labels: type_label(), ..Instance::default() }.into())))
        });
        let [node] = world.claims_for(["web"]);
        (world, node)
    }
}

#[test]
fn a_types_values_are_set_at_registration_and_follow_the_catalog() {
    let (mut world, node) = World::with_a_tainted_type();
    world.wait(15);
    assert_eq!(world.snapshots.last().unwrap().nodes[0].taints, models(&["shared=pool:NoSchedule", "gpu:NoSchedule"]));
    world.join(&node, json!({}));
    assert_eq!(world.taints_of(&node), taints(&["shared=pool:NoSchedule", "gpu:NoSchedule", "driver:NoExecute"]));
    world.make_ready(&node);
    world.wait(15);
    assert_eq!(world.reason(Kind::NodeClaim, &node, "Initialized"), Some("StartupTaintsExist"));
    world.edit(Kind::Node, &node, tainted(&["shared=pool:NoSchedule", "gpu:NoSchedule"]));
    world.wait(30);
    assert_eq!(world.reason(Kind::NodeClaim, &node, "Ready"), Some("Ready"));

    world.offer(&["fpga:NoSchedule"], "second");
    assert_eq!(world.taints_of(&node), taints(&["shared=pool:NoSchedule", "fpga:NoSchedule"]));
    for entries in ["labels", "annotations"].map(|it| &world.get(Kind::Node, &node)["metadata"][it]) {
        assert!(entries["first"].is_null() && entries["second"] == "x", "{entries}");
    }
    assert!(world.is_settled(&node));
    world.assert_nothing_ever_drifted();
}

#[test]
fn a_missing_catalog_or_type_changes_nothing() {
    let (mut world, node) = World::with_a_tainted_type();
    world.sabotage = Box::new(|_, request| {
        let is_catalog = matches!(request, Request::Provider(ProviderCall::Catalog(_)));
        is_catalog.then(|| Reply::Catalog(Err(Error::Other("unreachable".into()))))
    });
    world.restart(true);
    world.join(&node, json!({}));
    let all = taints(&["shared=pool:NoSchedule", "gpu:NoSchedule", "driver:NoExecute"]);
    assert_eq!(world.taints_of(&node), all);
    world.sabotage = Box::new(|_, _| None);
    world.catalog = Arc::default();
    world.wait(120);
    assert_eq!(world.taints_of(&node), all);
    assert_eq!(world.get(Kind::Node, &node)["metadata"]["labels"]["first"], "x");
}
