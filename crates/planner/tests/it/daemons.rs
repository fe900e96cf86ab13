//! DaemonSet overhead and host ports.

use tenon_model::HostPort;

use crate::support::*;

#[test]
fn daemons_are_added_to_the_requests() {
    let plan = full_plan(&cluster([general()]).daemon(pod("agent", 1500)).pending(1, web()));
    assert_eq!(plan.types(), ["c4"]);
    assert_eq!((plan.claim().requests.get(CPU), plan.claim().requests.get(PODS)), (2500, 2));
}

#[test]
fn daemons_that_exclude_each_other_are_not_summed() {
    for (light, heavy) in [
        (rule("cpus", Lt, "9"), rule("cpus", Gt, "8")),
        (rule(INSTANCE_TYPE, NotIn, "c16"), rule(INSTANCE_TYPE, In, "c16")),
        (rule(ZONE, In, "b"), rule(ZONE, NotIn, "b")),
        (rule("rack", In, "2"), rule("rack", In, "1")),
    ] {
        let snapshot = cluster([general().requires(rule("rack", In, "1 2"))])
            .daemon(pod("light", 500).requires([light.clone()]))
            .daemon(pod("heavy", 3000).requires([heavy]))
            .pending(1, big("web"));
        let plan = full_plan(&snapshot);
        assert_eq!((plan.types(), plan.claim().requests.get(CPU)), (vec!["c4"], 3500), "{light}");
    }
}

#[test]
fn a_daemon_counts_under_any_of_its_terms() {
    let agent = pod("agent", 1500).requires([rule(ARCH, In, "arm64")]).requires([rule(ARCH, In, "amd64")]);
    assert_eq!(full_plan(&cluster([general()]).daemon(agent).pending(1, web())).types(), ["c4"]);
}

#[test]
fn only_a_hard_taint_keeps_a_daemon_away() {
    for (effect, expected) in [(NoSchedule, "c2"), (PreferNoSchedule, "c4")] {
        let snapshot = cluster([general().taint("x", "", effect)]).daemon(pod("agent", 1500));
        assert_eq!(full_plan(&snapshot.pending(1, web().tolerates("x"))).types(), [expected]);
    }
}

#[test]
fn overhead_makes_one_large_node_cheaper_than_many_small() {
    let snapshot = cluster([pool("p", [shape(2, 0.15), shape(8, 0.8)])]).daemon(pod("agent", 1000)).pending(7, web());
    assert_eq!(full_plan(&snapshot).types(), ["c8"]);
}

#[test]
fn an_existing_node_holds_room_for_a_daemon_once() {
    let agent = pod("agent", 1000).with(|spec| spec.daemon_set = Some("agent".into()));
    for arrived in [0, 1] {
        let old = node("old", &general(), "c4", "a").runs(arrived, agent.clone());
        let snapshot = cluster([general()]).daemon(agent.clone()).node(old).pending(4, web());
        assert_eq!(full_plan(&snapshot).placed(), [("old", 3)]);
    }
}

#[test]
fn ports_clash_on_the_same_protocol_and_an_overlapping_address() {
    let listener = |name, protocol: &str, host: Option<u8>| {
        let port = HostPort { port: 80, protocol: protocol.into(), ip: host.map(|host| [10, 0, 0, host].into()) };
        pod(name, 100).with(|spec| spec.host_ports.push(port))
    };
    for (protocol, host, nodes) in [("TCP", None, 2), ("TCP", Some(1), 2), ("TCP", Some(2), 1), ("UDP", None, 1)] {
        let snapshot = cluster([general()])
            .pending(1, listener("web", "TCP", Some(1)))
            .pending(1, listener("api", protocol, host));
        assert_eq!(full_plan(&snapshot).launch.len(), nodes, "{protocol} on {host:?}");
    }
}

#[test]
fn a_port_in_use_keeps_replicas_off_a_node_and_apart() {
    let old = node("old", &general(), "c8", "a").runs(1, pod("proxy", 0).port(80));
    assert_eq!(full_plan(&cluster([general()]).node(old).pending(3, web().port(80))).types(), ["c2"; 3]);
}

#[test]
fn a_port_that_a_daemon_takes_everywhere_launches_nothing() {
    let booting = node("new", &general(), "c8", "a").stage(NodeStage::Booting);
    let snapshot = cluster([general()]).node(booting).daemon(pod("agent", 0).port(9100).port(8080));
    let plan = plan(&snapshot.pending(1, web().port(80).port(8080)));
    assert_eq!(plan.left_out(), ["web-0"]);
    assert!(plan.reason().to_string().contains("8080/TCP"), "{}", plan.reason());
}

#[test]
fn a_pod_goes_where_the_daemon_with_its_port_does_not() {
    let clash = |pools: Vec<PoolBuilder>, reach| {
        let snapshot = cluster(pools).daemon(pod("agent", 0).port(8080).requires([reach]));
        full_plan(&snapshot.pending(1, web().port(8080)))
    };
    assert_eq!(clash(vec![general()], rule("cpus", Lt, "8")).types(), ["c8"]);
    assert_eq!(clash(vec![general()], rule(ZONE, In, "a b")).zones(), ["c"]);
    assert_eq!(clash(vec![general().weight(9), uniform()], rule(NODE_POOL, In, "general")).pools(), ["uniform"]);
}

#[test]
fn a_daemon_that_fits_no_type_is_named_instead_of_the_pod() {
    let reason = |daemon| plan(&cluster([general()]).daemon(pod("a", 100)).daemon(daemon).pending(1, web())).reason();
    let expected = |resource: &str, needed, largest| Reason::DaemonSetTooLarge {
        pool: "general".into(),
        daemon_set: tenon_model::ObjectName::new(NAMESPACE, "agent"),
        resource: resource.into(),
        needed,
        largest,
    };
    assert_eq!(reason(pod("agent", 100).requests("example.com/fuse", 1)), expected("example.com/fuse", 1, 0));
    assert_eq!(reason(pod("agent", 20_000)), expected(CPU, 20_100, 16_000));
}

#[test]
fn a_daemon_that_rules_out_the_only_large_type_is_named() {
    let agent = pod("agent", 100).requests("example.com/fuse", 1).selects(INSTANCE_TYPE, "c16");
    let reason =
        |millicores| plan(&cluster([general()]).daemon(agent.clone()).pending(1, pod("web", millicores))).reason();
    assert_eq!([reason(12_000).code(), reason(20_000).code()], ["DaemonSetTooLarge", "TooLarge"]);
}
