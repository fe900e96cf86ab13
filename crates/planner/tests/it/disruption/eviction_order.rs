//! The order of a move that is under way.

use tenon_model::{EvictionPlan, Text};

use super::*;

fn names(names: &str) -> Vec<Text> {
    names.split_whitespace().map(Text::from).collect()
}

/// Its sources are leaving, as they are once tainted.
fn order_evictions(mut cluster: Cluster, nodes: &str, replacements: &str) -> EvictionPlan {
    let (nodes, replacements) = (names(nodes), names(replacements));
    let sources = cluster.0.nodes.iter_mut().filter(|node| nodes.contains(&node.name));
    for node in sources {
        node.stage = NodeStage::Leaving;
    }
    let steps = replacements.iter().cloned().map(EvictionStep::Open).collect();
    tenon_planner::order_evictions(cluster.0, &[EvictionPlan { nodes, replacements, steps, unplaced: Vec::new() }])
        .remove(0)
}

#[test]
fn every_pod_gets_a_step_while_there_is_room() {
    let plan = order_evictions(fleet(uniform(), &[("c4", 1), ("c4", 2), ("c4", 1)]), "n0 n1", "");
    assert_eq!((evicted(&plan.steps).count(), plan.nodes), (3, names("n0 n1")));
}

#[test]
fn a_node_is_dropped_when_its_room_has_gone() {
    let plan = order_evictions(fleet(uniform(), &[("c4", 2), ("c4", 2), ("c4", 2)]), "n0 n1", "");
    assert_eq!((plan.nodes.len(), evicted(&plan.steps).count()), (1, 2));
    assert_eq!(order_evictions(fleet(uniform(), &[("c4", 2), ("c4", 3)]), "n0", ""), EvictionPlan::default());
}

#[test]
fn a_replacement_is_opened_before_its_first_pod() {
    let plan = order_evictions(fleet(general(), &[("c16", 4), ("c4", 0)]), "n0", "n1");
    assert_eq!(plan.steps[0], EvictionStep::Open("n1".into()));
    assert_eq!(evicted(&plan.steps).count(), 4);
}

#[test]
fn an_order_that_still_holds_is_kept() {
    let cluster = fleet(general(), &[("c16", 5), ("c4", 0), ("c4", 3)]);
    let plan = [order_evictions(cluster.clone(), "n0", "n1")];
    assert_eq!(evicted(&plan[0].steps).count(), 5);
    assert_eq!(tenon_planner::order_evictions(cluster.0, &plan), plan);
}

#[test]
fn no_pod_is_sent_to_a_reserved_node() {
    let mut cluster = fleet(uniform(), &[("c4", 1), ("c4", 1)]);
    cluster.0.nodes[1].stage = NodeStage::Reserved;
    assert_eq!(order_evictions(cluster, "n0", ""), EvictionPlan::default());
}

#[test]
fn a_pending_successor_takes_its_evicted_pods_place() {
    let mut cluster = fleet(uniform(), &[("c4", 2), ("c4", 2)]).pending(2, web());
    let (old, successor) = (cluster.nodes[0].pods[0].name.clone(), cluster.pending[0].name.clone());
    let other = cluster.nodes[0].pods[1].name.clone();
    let asked = [EvictionPlan { nodes: names("n0"), unplaced: vec![(old, successor.clone())], ..Default::default() }];
    let evictions = |cluster: &Cluster| {
        let answer = tenon_planner::order_evictions(cluster.0.clone(), &asked).remove(0);
        evicted(&answer.steps).cloned().collect::<std::collections::BTreeSet<_>>()
    };
    let expected = [successor, other].into();
    assert_eq!(evictions(&cluster), expected);

    // It needs room just as much once the evicted pod has gone.
    cluster.0.nodes[0].pods.remove(0);
    assert_eq!(evictions(&cluster), expected);
}
