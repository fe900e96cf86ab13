use std::sync::Arc;

use serde_json::{Value, json};
use tenon_inventory::{Inventory, Kind, Source};
use tenon_model::ObjectName;

use crate::support::*;

fn apply(inventory: &mut Inventory, (kind, object): (Kind, Value)) -> Result<(), String> {
    inventory.apply(parse(kind, &object)).map_err(|error| error.to_string())
}

#[test]
fn a_pod_moves_between_indexes_as_it_changes() {
    let mut inventory = inventory(Source::Cluster, [pending("web", json!({}))]);
    let counts = |inventory: &Inventory| (inventory.pending_pods().count(), inventory.pods_on("n").len());
    assert_eq!(counts(&inventory), (1, 0));
    apply(&mut inventory, running("web", "n")).unwrap();
    assert_eq!(counts(&inventory), (0, 1));
    inventory.delete(Kind::Pod, &ObjectName::new("default", "web"));
    assert_eq!((counts(&inventory), inventory.pods().len()), ((0, 0), 0));
}

#[test]
fn a_reused_node_name_forgets_the_old_provider_id() {
    let node = |id| named(Kind::Node, "n", json!({"spec": {"providerID": id}}));
    let inventory = inventory(Source::Cluster, [node("old"), node("new")]);
    assert_eq!(["old", "new"].map(|id| inventory.nodes_with_provider_id(id).count()), [0, 1]);
}

#[test]
fn a_relist_drops_what_it_did_not_see() {
    let mut inventory = inventory(Source::Cluster, ["gone", "kept", "same"].map(|name| running(name, "n")));
    inventory.begin_relist(Kind::Pod);
    apply(&mut inventory, running("same", "n")).unwrap();
    apply(&mut inventory, running("new", "n")).unwrap();
    inventory.keep(Kind::Pod, &ObjectName::new("default", "kept"));
    assert_eq!(inventory.pods().len(), 4);
    let gone = ObjectName::new("default", "gone");
    assert_eq!(inventory.take_unseen(Kind::Pod), [gone.clone()].into());
    inventory.delete(Kind::Pod, &gone);
    assert_eq!(inventory.pods_on("n").map(|pod| pod.name.name.as_str()).collect::<Vec<_>>(), ["kept", "new", "same"]);
}

#[test]
fn shared_values_are_freed_as_pods_churn() {
    let revision = |name, number: u32| {
        let pod = pending(name, json!({"containers": [cpu(&number.to_string())]}));
        with(pod, json!({"metadata": {"labels": {"revision": number.to_string()}}}))
    };
    let mut inventory = inventory(Source::Cluster, [revision("a", 0), revision("b", 0)]);
    let pods = inventory.snapshot(&inputs()).pending;
    assert!(Arc::ptr_eq(&pods[0].spec, &pods[1].spec) && Arc::ptr_eq(&pods[0].labels, &pods[1].labels));
    let (spec, labels) = (Arc::downgrade(&pods[0].spec), Arc::downgrade(&pods[0].labels));
    drop(pods);
    for number in 1..10 {
        apply(&mut inventory, revision("a", number)).unwrap();
        apply(&mut inventory, revision("b", number)).unwrap();
    }
    assert_eq!((spec.strong_count(), labels.strong_count()), (0, 0));
}

#[test]
fn a_pod_that_cannot_be_read_is_reported_and_never_evicted() {
    let mut inventory = Inventory::new(Source::Cluster);
    let error = apply(&mut inventory, pending("web", json!({"containers": [cpu("2 cores")]}))).unwrap_err();
    assert!(
        error.starts_with("Pod default/web: spec.containers[0].resources.requests.cpu: \"2 cores\" is not"),
        "{error}"
    );
    assert_eq!(inventory.snapshot(&inputs()).ignored[0].reason.code(), "InvalidPod");
    assert!(!inventory.pods().next().unwrap().is_evictable(inputs().now));
}

#[test]
fn an_invalid_pool_is_listed_but_launches_nothing() {
    let mut inventory = Inventory::new(Source::Files);
    let error = apply(&mut inventory, with(pool("default"), json!({"spec": {"weight": 0}}))).unwrap_err();
    assert!(error.starts_with("NodePool default: spec.weight: 0 is out of range"), "{error}");
    assert_eq!((inventory.pools().count(), inventory.snapshot(&inputs()).pools.len()), (1, 0));
    apply(&mut inventory, pool("default")).unwrap();
    assert_eq!(inventory.snapshot(&inputs()).pools.len(), 1);
}

#[test]
fn json_of_the_wrong_shape_names_the_object_and_the_field() {
    let (kind, pod) = pending("web", json!({"containers": [{"ports": [{"hostPort": "http"}]}]}));
    let error = kind.parse_json(&pod.to_string()).unwrap_err().to_string();
    assert!(error.starts_with("Pod default/web: spec.containers[0].ports[0].hostPort: invalid type"), "{error}");
}
