//! The checks that no schema makes.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_api::{NodeOverlay, NodePool, keys};
use tenon_model::Catalog;

use crate::{
    corpus::{Case, Write},
    samples,
};

fn pool_with(field: &str, value: Value) -> NodePool {
    let case = Case::new(Write::Create, &samples::pool(), &format!("/spec/template/{field}"), Some(value));
    serde_json::from_value(case.object).unwrap()
}

#[test]
fn the_samples_are_valid_and_are_written_as_they_were_read() {
    let pool: NodePool = serde_json::from_value(samples::pool()).unwrap();
    assert_eq!(pool.validate(), Ok(()));
    assert_eq!(json!(pool), samples::pool());
    let sample = samples::overlay("a", "priceAdjustment", "-100%");
    let overlay: NodeOverlay = serde_json::from_value(sample.clone()).unwrap();
    assert_eq!(overlay.validate(), Ok(()));
    assert_eq!(json!(overlay), sample);
    assert_eq!(json!(serde_json::from_value::<tenon_api::NodeClaim>(samples::claim()).unwrap()), samples::claim());
}

#[test]
fn each_problem_names_its_field_and_the_fix() {
    let capacity = |values| json!({"key": keys::CAPACITY_TYPE, "operator": "In", "values": values, "minValues": 2});
    for (pointer, value, expected) in [
        ("spec/requirements/0", capacity(json!(["Spot", "ondemand"])), "requirements[0].values: [\"Spot\""),
        ("spec/requirements/0", capacity(json!(["spot", "x"])), "minValues: asks for 2 values out of 1; add values"),
        ("spec/requirements/0/values/1", json!("a b"), "values[1]: \"a b\" is not valid; write letters"),
        ("spec/startupTaints/0", json!({"key": "a", "effect": "NoSchedule"}), "startupTaints[0]: repeats a:NoSchedule"),
        ("spec/taints/0/key", json!("a".repeat(64)), "is too long; keep a name to 63"),
        ("spec/expireAfter", json!("9999999h"), "spec.template.spec.expireAfter: \"9999999h\" is too long"),
        ("metadata/labels", json!({"a b": "c"}), "spec.template.metadata.labels[a b]: \"a b\" is not valid"),
    ] {
        let message = pool_with(pointer, value).validate().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(pool_with("spec/requirements/0", capacity(json!(["spot", "reserved", "x"]))).validate(), Ok(()));
}

#[test]
fn the_providers_domain_is_reserved() {
    let catalog = Catalog { provider_keys: ["karpenter.kwok.sh/instance-cpu".into()].into(), ..Catalog::default() };
    let allowed = |key: &str| pool_with("spec/requirements/0/key", key.into()).validate_provider_keys(&catalog).is_ok();
    assert!(allowed("karpenter.kwok.sh/instance-cpu") && allowed("karpenter.kwok.sh/kwoknodeclass"));
    assert!(allowed("example.com/instance-cpus"));
    assert!(!allowed("karpenter.kwok.sh/instance-cpus") && !allowed("a.karpenter.kwok.sh/b"));
}

#[test]
fn the_planner_sees_stable_keys_and_the_pools_own_labels() {
    let pool = pool_with("spec/requirements/0/key", "beta.kubernetes.io/arch".into()).to_model(Arc::default()).unwrap();
    assert_eq!(pool.requirements[0].requirement.key, keys::ARCH);
    let labels = json!({"tier": "a", keys::NODE_POOL: "pool", "karpenter.kwok.sh/kwoknodeclass": "default"});
    assert_eq!(json!(pool.labels), labels);
    assert_eq!((pool.taints.len(), pool.limits.get(keys::CPU)), (1, 10_000));
}
