//! Random catalogs, pools and nodes.

use std::sync::Arc;

use tenon_model::{Effect, NodeStage, Operator::*, Pool, Taint, keys};

use super::{DEDICATED, Dice, GPU, RACK, TEAM};
use crate::{
    build::{GIB, NodeBuilder, PoolBuilder, TypeBuilder, ZONES, launched_node, pool, rule, shape},
    optimum::label_choices,
};

pub(super) fn pools(dice: &mut Dice) -> Vec<PoolBuilder> {
    let types: Vec<_> = (0..dice.count(2, [4, 7, 16])).map(|index| instance_type(dice, index)).collect();
    let shared = pool("shared", types.clone()).0.catalog;
    let mut pools = Vec::new();
    for index in 0..dice.count(1, [2, 3, 4]) {
        let mut pool = pool(&format!("pool-{index}"), types.iter().skip(1).cloned());
        if dice.chance(80) {
            pool.0.catalog = Arc::clone(&shared);
        }
        let pool = with_requirements(dice, pool);
        pools.push(with_policies(dice, pool, index));
    }
    pools
}

fn instance_type(dice: &mut Dice, index: usize) -> TypeBuilder {
    let cpus = dice.pick(&[1, 2, 4, 4, 8, 8, 16, 32]);
    let gib_per_cpu = dice.pick(&[2, 4, 8]);
    // Few distinct factors, so that prices often tie.
    let price = cpus as f64 * (0.03 + 0.004 * gib_per_cpu as f64) * dice.pick(&[0.9, 1.0, 1.0, 1.15]);
    let mut shape = shape(cpus, price)
        .named(&format!("t{index}-c{cpus}"))
        .label("family", &format!("m{gib_per_cpu}"))
        .label(keys::ARCH, dice.pick(&["amd64", "amd64", "arm64"]))
        .has(keys::MEMORY, cpus * gib_per_cpu * GIB)
        .has(keys::PODS, dice.pick(&[6, 12, 110, 110]))
        .overhead(dice.pick(&[0, 100]));
    if dice.chance(15) {
        shape = shape.has(GPU, dice.pick(&[1, 4])).label("accelerator", "gpu");
        shape.0.capacity_overlaid = dice.chance(30);
    }
    if dice.chance(50) {
        shape = shape.attaches(dice.pick(&[2, 4, 10]));
    }
    if dice.chance(50) {
        shape = shape.sold_as(keys::SPOT, price * 0.4);
    }
    if dice.chance(15) {
        let missing = dice.pick(&ZONES);
        shape.0.offerings.retain(|offering| offering.zone() != missing);
    }
    for offering in &mut shape.0.offerings {
        offering.available = dice.chance(92);
        offering.price_overlaid = dice.chance(3);
        if offering.capacity_type() == keys::SPOT {
            offering.price *= dice.pick(&[0.8, 1.0, 1.3]);
        }
    }
    if dice.coupling(10) {
        shape = shape.reserved(&format!("r{index}"), dice.pick(&ZONES), dice.pick(&[0, 1, 3]));
    }
    shape
}

fn with_requirements(dice: &mut Dice, mut pool: PoolBuilder) -> PoolBuilder {
    let choices = [
        (25, vec![rule(keys::ZONE, In, "a b"), rule(keys::ZONE, NotIn, "a"), rule(keys::ZONE, In, "c")]),
        (35, vec![rule(keys::CAPACITY_TYPE, In, "on-demand"), rule(keys::CAPACITY_TYPE, In, "spot on-demand")]),
        (15, vec![rule("cpus", Gt, "2"), rule("cpus", Lt, "16"), rule("cpus", Gte, "4"), rule("cpus", Lte, "8")]),
        (10, vec![rule(keys::ARCH, In, "amd64"), rule("accelerator", DoesNotExist, "")]),
        (30, vec![rule(RACK, In, "1 2 3"), rule(RACK, In, "3 4")]),
    ];
    for (percent, requirements) in choices {
        if dice.chance(percent) {
            pool = pool.requires(dice.pick(&requirements));
        }
    }
    if dice.coupling(10) {
        pool = pool.requires(dice.pick(&[rule(TEAM, Exists, ""), rule(RACK, Gt, "1")]));
    } else if dice.chance(30) {
        pool = pool.label(TEAM, dice.pick(&["red", "blue"]));
    }
    if dice.coupling(15) {
        pool = pool.min_values(2, rule(dice.pick(&[keys::INSTANCE_TYPE, "family", keys::ZONE]), Exists, ""));
    }
    pool
}

fn with_policies(dice: &mut Dice, mut pool: PoolBuilder, index: usize) -> PoolBuilder {
    // The first pool is mostly open to all, so that most pods find a node.
    if dice.chance(if index == 0 { 5 } else { 40 }) {
        let effect = dice.pick(&[Effect::NoSchedule, Effect::NoExecute, Effect::PreferNoSchedule]);
        pool = pool.taint(DEDICATED, dice.pick(&["1", "5"]), effect);
    }
    for (resource, unit) in [(keys::CPU, 4000), (keys::MEMORY, 16 * GIB), (keys::NODES, 1), (GPU, 1)] {
        if dice.coupling(8) {
            pool = pool.limit(resource, unit * dice.count(0, [0, 6, 30]) as i64);
        }
    }
    pool.weight(dice.pick(&[0, 0, 0, 10, 50]))
}

pub(super) fn node(dice: &mut Dice, name: &str, pools: &[Pool]) -> NodeBuilder {
    let pool = dice.pick(pools);
    let shape = dice.pick(&pool.catalog.types);
    let own = dice.pick(&label_choices(&pool));
    let offering = dice.pick(&shape.offerings);
    let mut node = NodeBuilder(launched_node(name, &pool, &own, &shape, &offering));
    match dice.between(0..=9) {
        0 => node.stage(NodeStage::Leaving),
        1 | 2 => node.stage(NodeStage::Booting),
        3 => node.unmanaged(),
        4 => {
            Arc::make_mut(&mut node.0.labels).remove(keys::ZONE);
            node.unmanaged()
        }
        5 => {
            node.0.taints.push(Taint { key: "maintenance".into(), value: "".into(), effect: Effect::NoSchedule });
            node
        }
        _ => node,
    }
}
