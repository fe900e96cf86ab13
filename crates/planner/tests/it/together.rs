//! Pods that must share a node are planned together.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tenon_checker::seeds;

use crate::support::*;

/// The pods of one group, each with its number of replicas. The largest node holds them all.
pub fn group(name: &str, random: &mut ChaCha8Rng) -> Vec<(usize, PodBuilder)> {
    let kind = random.random_range(0..5_u8);
    let mut member = |role: &str, replicas: std::ops::RangeInclusive<usize>, beside: Option<&str>| {
        let member = pod(&format!("{name}{role}"), 100 * random.random_range(1..=15_i64)).owned();
        let member = member.priority([0, 0, 100][random.random_range(0..3_usize)]);
        let term = beside.map(|other| near(&format!("{name}{other}"), HOSTNAME));
        (random.random_range(replicas), term.into_iter().fold(member, PodBuilder::joins))
    };
    match kind {
        0 => vec![member("cache", 1..=1, None), member("web", 2..=4, Some("cache"))],
        1 => vec![member("peer", 2..=4, Some("peer"))],
        2 => {
            vec![member("cache", 1..=1, None), member("web", 1..=3, Some("cache")), member("api", 1..=3, Some("cache"))]
        }
        3 => vec![member("db", 1..=1, None), member("api", 1..=2, Some("db")), member("web", 1..=3, Some("api"))],
        _ => vec![member("peer", 2..=3, Some("peer")), member("log", 1..=3, Some("peer"))],
    }
}

#[test]
fn every_group_that_fits_a_node_gets_one() {
    for seed in seeds(300) {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut cluster = cluster([general()]).pending(random.random_range(0..6), pod("filler", 700));
        for at in 0..random.random_range(0..3_u8) {
            cluster = cluster.node(node(&format!("n{at}"), &general(), "c2", "a").stage(NodeStage::Booting));
        }
        for at in 0..[1, 2, 5][seed as usize % 3] {
            for (replicas, pod) in group(&format!("g{at}"), random) {
                cluster = cluster.pending(replicas, pod);
            }
        }
        assert_eq!(plan(&cluster).left_out(), [""; 0], "TENON_SEED={seed}");
    }
}

#[test]
fn spare_room_is_used_if_it_holds_the_whole_group() {
    let booting = |name, shape| node(name, &general(), shape, "a").stage(NodeStage::Booting);
    let cluster = cluster([general()]).node(booting("n0", "c2")).node(booting("n1", "c4"));
    let plan = full_plan(&cluster.pending(1, pod("cache", 100)).pending(3, web().joins(near("cache", HOSTNAME))));
    assert_eq!(plan.placed(), [("n1", 4)]);
}

#[test]
fn a_pod_whose_affinity_target_runs_on_a_full_node_is_told_so() {
    let cluster = cluster([general()]).node(full_node("n0", "a")).pending(1, web().joins(near("filler", HOSTNAME)));
    let reason = plan(&cluster).reason();
    assert_eq!((&reason, reason.code()), (&Reason::NoRoomBeside, "PodAffinity"));
}
