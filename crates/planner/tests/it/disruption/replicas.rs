//! Moves keep an owner's replicas apart.

use tenon_checker::apply_moves;
use tenon_model::Objection;

use super::{verdicts::objection, *};
use crate::replicas::{GPU, gpu_pool, zones_of};

/// Nodes `n0`, `n1` and so on, each given as its type and its number of these pods.
fn running(pool: PoolBuilder, pod: PodBuilder, nodes: &[(&str, usize)]) -> Cluster {
    nodes.iter().enumerate().fold(cluster([pool.clone()]), |cluster, (index, (shape, pods))| {
        cluster.node(node(&format!("n{index}"), &pool, shape, "a").runs(*pods, pod.clone()))
    })
}

fn small() -> PodBuilder {
    pod("web", 200).owned()
}

/// Each node's type and number of pods, once no move is left.
fn at_rest(mut snapshot: Snapshot) -> Vec<(String, usize)> {
    for _ in 0..10 {
        let found = disrupt(&snapshot, &review(&snapshot)).moves;
        if found.is_empty() {
            let nodes = snapshot.nodes.iter().map(|node| (node.labels[INSTANCE_TYPE].to_string(), node.pods.len()));
            return nodes.collect();
        }
        snapshot = apply_moves(&snapshot, &found);
    }
    panic!("the fleet does not come to rest");
}

#[test]
fn consolidation_does_not_gather_replicas_on_one_node() {
    let cluster = running(general(), small(), &[("c2", 1), ("c2", 1)]);
    assert_eq!(moves(&cluster, &review(&cluster)), NONE);
    assert_eq!(objection(&cluster, &review(&cluster)), Objection::NotCheaper);
    let unowned = running(general(), pod("job", 200), &[("c2", 1), ("c2", 1)]);
    assert_eq!(moves(&unowned, &review(&unowned)).len(), 1);
}

#[test]
fn a_fleet_shrinks_to_two_small_nodes_and_no_further() {
    let two = vec![("c2".to_owned(), 2); 2];
    assert_eq!(at_rest(running(general(), small(), &[("c2", 1); 4]).0), two);
    assert_eq!(at_rest(running(general(), small(), &[("c16", 2); 2]).0), two);
    assert_eq!(at_rest(running(general(), small(), &[("c16", 4)]).0), two);
}

#[test]
fn replicas_that_share_a_node_may_share_a_cheaper_one() {
    let cluster = running(general(), small(), &[("c4", 2)]);
    assert_eq!(moves(&cluster, &review(&cluster)), ["n0 -> c2"]);
}

#[test]
fn an_expensive_node_is_not_kept_for_one_replica() {
    let cluster = running(gpu_pool(), small().requests(GPU, 1), &[("g32", 1), ("g32", 1)]);
    assert_eq!(at_rest(cluster.0), [("g32".to_owned(), 2)]);
}

#[test]
fn a_cheap_node_is_kept_even_if_no_other_can_be_bought() {
    let mut cluster = running(general(), small(), &[("c2", 1), ("c2", 1)]);
    cluster.0.pools.clear();
    let refusal = objection(&cluster, &review(&cluster));
    assert!(matches!(&refusal, Objection::GathersReplicas { owner } if owner.name == "web"), "{refusal:?}");
}

#[test]
fn drift_puts_replicas_apart_and_in_different_zones() {
    let cluster = running(general(), small(), &[("c2", 1), ("c2", 1)]);
    let found = disrupt(&cluster, &review(&cluster).policy(Policy::Never).drifted("n0")).moves;
    assert_eq!(found[0].launch.iter().map(zones_of).collect::<Vec<_>>(), [["b"]]);

    let cluster = running(general(), small(), &[("c4", 4)]);
    let found = disrupt(&cluster, &review(&cluster).drifted("n0")).moves;
    let launches: Vec<_> = found[0].launch.iter().map(|launch| (launch.pods.len(), zones_of(launch))).collect();
    assert_eq!(launches, [(2, vec!["a"]), (2, vec!["b"])]);
}

#[test]
fn drift_goes_on_where_a_limit_leaves_no_second_node() {
    let cluster = running(general().limit(NODES, 1), small(), &[("c4", 4)]);
    assert_eq!(moves(&cluster, &review(&cluster).drifted("n0")), ["n0 -> c2"]);
}
