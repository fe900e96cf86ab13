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
    assert_eq!(prices(&inventory.overlaid(&catalogs).base["default"]), [9.0, 9.0, 4.0, 8.0, 8.0, 16.0]);
}

#[test]
fn catalogs_keep_their_allocation_until_something_changes_them() {
    let shared = catalog();
    let catalogs: Catalogs = ["a", "b", "c"].map(|name| (name.into(), shared.clone())).into();
    let only_c = overlay("only-c", keys::NODE_POOL, "c", json!({"price": "1", "weight": 1}));
    let everywhere = overlay("everywhere", keys::ZONE, "a", json!({"price": "2"}));
    let mut inventory = inventory(Source::Files, [pool("a"), pool("b"), pool("c"), everywhere]);
    let before = inventory.overlaid(&catalogs).base;
    inventory.apply(parse(only_c.0, &only_c.1)).unwrap();
    let after = inventory.overlaid(&catalogs).base;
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
        overlaid.base["default"].types[0].allocatable.get(keys::MEMORY) / GIB
    };
    assert_eq!(memory_left(0, json!({"hugepages-2Mi": "4Gi", "hugepages-1Gi": "2Gi"})), 10);
    assert_eq!(memory_left(4 * GIB, json!({"hugepages-2Mi": "6Gi"})), 10);
    assert_eq!(memory_left(0, json!({"hugepages-2Mi": "64Gi"})), 0);
    assert_eq!(memory_left(0, json!({"example.com/fuse": 1})), 16);
}

const TEAM: &str = "example.com/team";
const TIER: &str = "example.com/tier";

/// Each node has one of two teams, and some tier.
fn open_pool() -> (Kind, Value) {
    let requirements =
        json!([{"key": TEAM, "operator": "In", "values": ["red", "blue"]}, {"key": TIER, "operator": "Exists"}]);
    with(pool("default"), json!({"spec": {"template": {"spec": {"requirements": requirements}}}}))
}

#[test]
fn an_overlay_applies_to_the_nodes_that_choose_its_label() {
    let inventory = inventory(
        Source::Files,
        [
            open_pool(),
            overlay("red", TEAM, "red", json!({"price": "5"})),
            overlay("blue", TEAM, "blue", json!({"price": "6"})),
            overlay("green", TEAM, "green", json!({"price": "7"})),
            overlay("gold", TIER, "gold", json!({"price": "8", "weight": 2, "capacity": {"x/a": 1}})),
            overlay("all", keys::ZONE, "a", json!({"capacity": {"x/b": 1}})),
        ],
    );
    assert_eq!(inventory.overlay_problems(&inputs().catalogs), [].into());
    let pool = inventory.snapshot(&Inputs { node_overlay: true, ..inputs() }).pools.remove(0);
    let seen = |team, tier| {
        let smallest = &pool.catalog_for(&labels(&[(TEAM, team), (TIER, tier)])).types[0];
        (smallest.offerings[0].price, smallest.allocatable.get("x/a"), smallest.allocatable.get("x/b"))
    };
    assert_eq!([seen("red", "0"), seen("blue", "0"), seen("red", "gold")], [(5.0, 0, 1), (6.0, 0, 1), (8.0, 1, 1)]);
}

#[test]
fn a_node_is_described_by_the_overlays_on_its_own_labels() {
    let claim = |team: &str| {
        let labels = json!({keys::NODE_POOL: "default", TEAM: team, TIER: "0"});
        named(Kind::NodeClaim, team, json!({"metadata": {"labels": labels}, "spec": node_spec()}))
    };
    let red = overlay("red", TEAM, "red", json!({"price": "5", "capacity": {"x/a": 3}}));
    let inventory = inventory(Source::Files, [open_pool(), red, claim("blue"), claim("red")]);
    let nodes = inventory.snapshot(&Inputs { node_overlay: true, ..inputs() }).nodes;
    assert_eq!(
        Vec::from_iter(nodes.iter().map(|node| (node.price, node.allocatable.get("x/a")))),
        [(2.0, 0), (5.0, 3)]
    );
}

#[test]
fn what_is_sold_out_is_sold_out_whatever_the_label() {
    let until = "2030-01-01T00:00:00Z".parse().unwrap();
    let entry = tenon_api::SoldOut { instance_type: "c2".into(), zone: "a".into(), until, ..Default::default() };
    let inputs = Inputs { node_overlay: true, sold_out: [("default".into(), vec![entry])].into(), ..inputs() };
    let inventory = inventory(Source::Files, [open_pool(), overlay("red", TEAM, "red", json!({"price": "5"}))]);
    let pool = inventory.snapshot(&inputs).pools.remove(0);
    let offering = &pool.catalog_for(&labels(&[(TEAM, "red")])).types[0].offerings[0];
    assert_eq!((offering.price, offering.available), (5.0, false));
}

#[test]
fn an_overlay_sees_the_labels_that_a_type_gives_its_nodes() {
    let mut catalog = Catalog::clone(&catalog());
    catalog.types[0].template_labels = labels(&[(TEAM, "red")]);
    let inventory = inventory(Source::Files, [overlay("red", TEAM, "red", json!({"price": "5"}))]);
    let overlaid = inventory.overlaid(&[("default".into(), Arc::new(catalog))].into());
    assert_eq!(prices(&overlaid.base["default"]), [5.0, 5.0, 4.0, 8.0, 8.0, 16.0]);
}
