//! Nodes that a move under way counts on.

use super::*;

#[test]
fn a_reserved_node_neither_goes_nor_takes_evicted_pods() {
    let mut cluster = fleet(uniform(), &[("c4", 1), ("c4", 1)]);
    let review = review(&cluster);
    assert_eq!(moves(&cluster, &review).len(), 1);
    cluster.0.nodes[1].stage = NodeStage::Reserved;
    assert_eq!(moves(&cluster, &review), NONE);
}

#[test]
fn a_reserved_node_takes_pending_pods_after_the_running_ones() {
    let mut cluster = fleet(uniform(), &[("c4", 0), ("c4", 0)]).pending(5, web());
    cluster.0.nodes[0].stage = NodeStage::Reserved;
    assert_eq!(full_plan(&cluster).placed(), [("n0", 1), ("n1", 4)]);
}

#[test]
fn only_a_booting_node_is_assumed_to_get_the_initialized_label() {
    for (stage, launches) in [(NodeStage::Booting, 0), (NodeStage::Reserved, 1), (NodeStage::Running, 1)] {
        let node = node("n0", &uniform(), "c4", "a").unmanaged().stage(stage);
        let cluster = cluster([uniform()]).node(node).pending(1, web().selects(INITIALIZED, "true"));
        assert_eq!(full_plan(&cluster).launch.len(), launches, "{stage:?}");
    }
}
