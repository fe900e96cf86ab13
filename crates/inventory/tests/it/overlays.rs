use std::sync::Arc;

use serde_json::{Value, json};
use tenon_inventory::{Catalogs, Inputs, Kind, OverlayProblem, Source};
use tenon_model::{Catalog, keys};

use crate::support::*;

fn overlay(name: &str, key: &str, value: &str, spec: Value) -> (Kind, Value) {
    let requirements = json!([{"key": key, "operator": "In", "values": [value]}]);
    with(named(Kind::NodeOverlay, name, json!({"spec": {"requirements": requirements}})), json!({"spec": spec}))
}

fn prices(catalog: &Catalog) -> Vec<f64> {
    catalog.types.iter().flat_map(|known| &known.offerings).map(|offering| offering.price).collect()
}

#[test]
fn the_heaviest_overlay_sets_each_price_and_capacity_merges() {
    let inventory = inventory(
        Source::Files,
        [
            pool("default"),
            overlay("half", keys::ZONE, "b", json!({"priceAdjustment": "-50%", "capacity": {"x/a": 1, "x/b": 1}})),
            overlay("set", keys::INSTANCE_TYPE, "c8", json!({"price": "3", "weight": 2, "capacity": {"x/a": 2}})),
            overlay("floor", keys::INSTANCE_TYPE, "c2", json!({"priceAdjustment": "-3", "weight": 1})),
        ],
    );
    let catalog = &inventory.snapshot(&Inputs { node_overlay: true, ..inputs() }).pools[0].catalog;
    assert_eq!(prices(catalog), [0.0, 1.0, 4.0, 4.0, 3.0, 3.0]);
    assert_eq!((catalog.types[2].allocatable.get("x/a"), catalog.types[2].capacity.get("x/b")), (2, 1));
    assert_eq!(inventory.snapshot(&inputs()).pools[0].catalog, crate::support::catalog());
}

#[test]
fn of_two_equal_overlays_that_overlap_the_first_by_name_is_dropped() {
    let overlays = [
        overlay("a", keys::ZONE, "a", json!({"price": "1"})),
        overlay("b", keys::INSTANCE_TYPE, "c2", json!({"price": "9"})),
    ];
    let (inventory, catalogs) = (inventory(Source::Files, overlays), inputs().catalogs);
    assert_eq!(
        inventory.overlay_problems(&catalogs),
        [("a".into(), OverlayProblem::Conflict { with: "b".into() })].into()
    );
    assert_eq!(prices(&inventory.overlaid(&catalogs)["default"]), [9.0, 9.0, 4.0, 8.0, 8.0, 16.0]);
}

#[test]
fn catalogs_keep_their_allocation_until_something_changes_them() {
    let shared = catalog();
    let catalogs: Catalogs = ["a", "b", "c"].map(|name| (name.into(), shared.clone())).into();
    let only_c = overlay("only-c", keys::NODE_POOL, "c", json!({"price": "1", "weight": 1}));
    let everywhere = overlay("everywhere", keys::ZONE, "a", json!({"price": "2"}));
    let mut inventory = inventory(Source::Files, [pool("a"), pool("b"), pool("c"), everywhere]);
    let before = inventory.overlaid(&catalogs);
    inventory.apply(parse(only_c.0, &only_c.1)).unwrap();
    let after = inventory.overlaid(&catalogs);
    assert!(Arc::ptr_eq(&before["c"], &after["a"]) && Arc::ptr_eq(&after["a"], &after["b"]));
    assert_eq!(prices(&after["c"]), [1.0; 6]);
}

#[test]
fn huge_pages_come_out_of_memory_once() {
    const GIB: i64 = 1 << 30;
    let memory_left = |listed: i64, capacity: Value| {
        let mut catalog = Catalog::clone(&catalog());
        catalog.types[0].allocatable.set(keys::MEMORY, 16 * GIB - listed);
        catalog.types[0].allocatable.set("hugepages-2Mi", listed);
        let inventory = inventory(Source::Files, [overlay("pages", keys::ZONE, "a", json!({"capacity": capacity}))]);
        let overlaid = inventory.overlaid(&[("default".into(), Arc::new(catalog))].into());
        overlaid["default"].types[0].allocatable.get(keys::MEMORY) / GIB
    };
    assert_eq!(memory_left(0, json!({"hugepages-2Mi": "4Gi", "hugepages-1Gi": "2Gi"})), 10);
    assert_eq!(memory_left(4 * GIB, json!({"hugepages-2Mi": "6Gi"})), 10);
    assert_eq!(memory_left(0, json!({"hugepages-2Mi": "64Gi"})), 0);
    assert_eq!(memory_left(0, json!({"example.com/fuse": 1})), 16);
}
