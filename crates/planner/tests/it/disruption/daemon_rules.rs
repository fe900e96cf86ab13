//! Affinity, anti-affinity and spread between pods and DaemonSets' pods, for pending pods and for moves.

use super::*;

fn agent() -> PodBuilder {
    pod("agent", 0)
}

/// One pod that must be near the agent, for each topology key.
fn relays() -> [PodBuilder; 2] {
    [HOSTNAME, ZONE].map(|key| web().joins(near("agent", key)))
}

fn started(mut cluster: Cluster) -> Cluster {
    for node in &mut cluster.0.nodes {
        tenon_checker::start_daemons(node, &cluster.0.daemon_sets);
    }
    cluster
}

#[test]
fn a_new_nodes_daemon_meets_an_affinity_at_no_extra_cost() {
    let free = full_plan(&cluster([general()]).daemon(agent()).pending(21, web()));
    for relay in relays() {
        let snapshot = cluster([general()]).daemon(agent()).pending(21, relay);
        let first = full_plan(&snapshot);
        assert_eq!(first.types(), free.types());
        assert_eq!(full_plan(&apply(&snapshot, &first, Progress::Booting)).launch, []);
    }
}

#[test]
fn the_claim_lists_only_types_that_run_the_daemon() {
    for relay in relays().into_iter().chain([web().would_join(1, near("agent", HOSTNAME))]) {
        let plan = full_plan(&cluster([general()]).daemon(agent().selects(INSTANCE_TYPE, "c8")).pending(1, relay));
        assert_eq!(plan.allowed(INSTANCE_TYPE, &["c2", "c4", "c8", "c16"]), ["c8"]);
    }
}

#[test]
fn a_daemon_elsewhere_in_the_zone_will_do() {
    let cluster = cluster([general()]).daemon(agent().selects(HOSTNAME, "old")).node(full_node("old", "b"));
    assert_eq!(full_plan(&cluster.pending(1, web().joins(near("agent", ZONE)))).zones(), ["b"]);
}

#[test]
fn an_affinity_that_no_daemon_meets_is_blamed_and_no_other() {
    let reason = |daemon, pod| plan(&cluster([general()]).daemon(daemon).pending(1, pod)).reason().code();
    for relay in relays() {
        assert_eq!(reason(agent().selects(ZONE, "z"), relay), "PodAffinity");
    }
    assert_eq!(reason(agent(), web().joins(near("agent", "rack"))), "PodAffinity");
    let limited = cluster([general().limit(CPU, 1000)]).daemon(agent()).pending(1, relays()[0].clone());
    assert_eq!(plan(&limited).reason().code(), "LimitReached");
}

#[test]
fn anti_affinity_holds_in_both_directions() {
    for key in [HOSTNAME, ZONE] {
        for (daemon, pod) in [(agent(), web().avoids(near("agent", key))), (agent().avoids(near("web", key)), web())] {
            let daemon = daemon.selects(NODE_POOL, "general");
            let snapshot = |pools: Vec<_>| cluster(pools).daemon(daemon.clone()).pending(1, pod.clone());
            assert_eq!(full_plan(&snapshot(vec![general().weight(9), pool("other", sizes())])).pools(), ["other"]);
            let daemon_set = ObjectName::new(NAMESPACE, "agent");
            let conflict =
                Reason::DaemonSetConflict { pool: "general".into(), daemon_set, is_spread: false, key: key.into() };
            let booting = node("new", &general(), "c8", "a").stage(NodeStage::Booting);
            assert_eq!(plan(&snapshot(vec![general()]).node(booting)).reason(), conflict);
        }
    }
}

#[test]
fn a_preference_against_a_daemon_yields() {
    let shy = web().would_avoid(1, near("agent", HOSTNAME));
    assert_eq!(full_plan(&cluster([general()]).daemon(agent()).pending(1, shy)).types(), ["c2"]);
}

#[test]
fn a_spread_over_hosts_counts_a_daemon_that_some_host_lacks() {
    let spreading = |max_skew| pod("web", 100).spreads(Spread { max_skew, ..spread("web agent", HOSTNAME) });
    let ours = || cluster([general()]).daemon(agent().selects(NODE_POOL, "general"));
    let nodes = |cluster: Cluster, max_skew| full_plan(&cluster.pending(4, spreading(max_skew))).launch.len();
    let beside_another = || ours().node(full_node("other", "a").unmanaged());
    assert_eq!([nodes(ours(), 2), nodes(beside_another(), 2), nodes(beside_another(), 3)], [2, 4, 2]);
    assert_eq!(plan(&beside_another().pending(1, spreading(1))).reason().code(), "TopologySpread");
    let roomy = started(ours().node(node("old", &general(), "c2", "a")));
    assert_eq!(full_plan(&roomy.pending(1, spreading(1))).placed(), [("old", 1)]);
}

#[test]
fn a_spread_over_zones_counts_the_daemons_of_booting_nodes() {
    let booting = |name, zone| node(name, &general(), "c2", zone).stage(NodeStage::Booting);
    let cluster = cluster([general().requires(rule(ZONE, In, "a b"))]).daemon(agent());
    let cluster = cluster.node(booting("a1", "a")).node(booting("a2", "a")).node(booting("b1", "b"));
    assert_eq!(full_plan(&cluster.pending(1, web().spreads(spread("web agent", ZONE)))).placed(), [("b1", 1)]);
}

#[test]
fn a_pod_beside_a_daemon_is_consolidated_and_replaced() {
    for relay in relays() {
        let cluster =
            started(cluster([general()]).daemon(agent()).node(node("old", &general(), "c16", "a").runs(3, relay)));
        assert_eq!(moves(&cluster, &review(&cluster)), ["old -> c4"]);
        assert_eq!(moves(&cluster, &review(&cluster).drifted("old").policy(Policy::Never)), ["old -> c4"]);
    }
}

#[test]
fn a_replacement_runs_the_daemons_that_its_pods_need_and_none_that_they_avoid() {
    let replacement = |types, pod| {
        let cluster = cluster([general()]).daemon(agent().requires([rule(INSTANCE_TYPE, In, types)]));
        let cluster = started(cluster.node(node("old", &general(), "c16", "a").runs(1, pod)));
        moves(&cluster, &review(&cluster))
    };
    assert_eq!(replacement("c8 c16", web().joins(near("agent", HOSTNAME))), ["old -> c8"]);
    assert_eq!(replacement("c2", web().avoids(near("agent", HOSTNAME))), ["old -> c4"]);
}

#[test]
fn a_daemon_set_with_pods_of_several_sizes_is_one_daemon_set() {
    let sized = |operator, millicores| pod("agent", millicores).requires([rule(INSTANCE_TYPE, operator, "c2")]);
    let both = || cluster([general()]).daemon(sized(In, 0)).daemon(sized(NotIn, 100));
    let beside = full_plan(&both().pending(1, web().joins(near("agent", HOSTNAME))));
    assert_eq!(beside.allowed(INSTANCE_TYPE, &["c2", "c4"]), ["c2", "c4"]);
    let full = both().node(full_node("small", "a")).node(node("large", &general(), "c4", "a").runs(1, big("db")));
    assert_eq!(full_plan(&full.pending(1, web().spreads(spread("web agent", HOSTNAME)))).types(), ["c2"]);
}
