//! Catalogs that depend on a label which the pool leaves open.

use tenon_model::{CatalogVariant, Requirement};

use crate::support::*;

const SLICES: &str = "example.com/slices";
const SLICE: &str = "example.com/slice";

/// With `slices=three`, a node has three slices and costs more.
fn sliced(open: Requirement) -> PoolBuilder {
    let mut sliced = pool("sliced", [shape(4, 0.4)]).requires(open);
    let catalog = pool("overlaid", [shape(4, 0.5).has(SLICE, 3)]).0.catalog;
    sliced.0.catalog_variants.push(CatalogVariant { requirements: vec![rule(SLICES, In, "three")], catalog });
    sliced
}

#[test]
fn a_node_gets_the_label_that_brings_what_its_pods_need() {
    for open in [rule(SLICES, Exists, ""), rule(SLICES, In, "three zero")] {
        let plan = |count, pod| plan(&cluster([sliced(open.clone())]).pending(count, pod));
        for pod in [web().requests(SLICE, 1), web().requests(SLICE, 1).selects(SLICES, "three")] {
            let plan = plan(3, pod);
            assert_eq!((plan.claim().labels[SLICES].as_str(), plan.claim().price), ("three", 0.5));
        }
        assert_eq!(plan(1, web().requests(SLICE, 1).selects(SLICES, "zero")).left_out(), ["web-0"]);
        assert_eq!(plan(1, web()).claim().price, 0.4);
    }
}
