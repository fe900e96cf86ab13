//! Each reason, with its numbers.

use tenon_model::{HostPort, ObjectName, Taint, Text, Unschedulable};

use crate::support::*;

fn why(cluster: Cluster, pod: PodBuilder) -> Reason {
    plan(&cluster.pending(1, pod)).reason()
}

fn name() -> Text {
    "general".into()
}

#[test]
fn no_pool() {
    assert_eq!(why(cluster([]), web()), Reason::NoPool);
}

#[test]
fn untolerated() {
    let tainted = general().taint("known", "", NoSchedule).taint("team", "red", NoExecute);
    let taint = Taint { key: "team".into(), value: "red".into(), effect: NoExecute };
    assert_eq!(why(cluster([tainted]), web().tolerates("known")), Reason::Untolerated { pool: name(), taint });
}

#[test]
fn no_matching_label() {
    let pools = || cluster([general().requires(rule(ZONE, In, "a b"))]);
    let (requirement, offered) = (rule(ZONE, In, "c"), vec!["a".into(), "b".into()]);
    assert_eq!(why(pools(), web().selects(ZONE, "c")), Reason::NoMatchingLabel { pool: name(), requirement, offered });
    assert_eq!(
        why(pools(), web().selects("team", "red")),
        Reason::NoMatchingLabel { pool: name(), requirement: rule("team", In, "red"), offered: vec![] }
    );
}

#[test]
fn empty_pool() {
    let impossible = rule("cpus", Gt, "64");
    let narrow = general().requires(rule(ZONE, In, "a")).requires(impossible.clone());
    assert_eq!(why(cluster([narrow]), web()), Reason::EmptyPool { pool: name(), requirement: Some(impossible) });
    assert_eq!(why(cluster([pool("general", [])]), web()), Reason::EmptyPool { pool: name(), requirement: None });
}

#[test]
fn port_taken() {
    let port = HostPort { port: 8080, protocol: "TCP".into(), ip: None };
    assert_eq!(
        why(cluster([general()]).daemon(pod("agent", 0).port(8080)), web().port(8080)),
        Reason::PortTaken { pool: name(), port, daemon_set: ObjectName::new(NAMESPACE, "agent") }
    );
}

#[test]
fn too_large() {
    for (resource, needed, largest) in [(CPU, 16_000, 15_500), (MEMORY, 65 * GIB, 64 * GIB), ("example.com/gpu", 1, 0)]
    {
        assert_eq!(
            why(cluster([general()]).daemon(pod("agent", 500)), web().requests(resource, needed)),
            Reason::TooLarge { pool: name(), resource: resource.into(), needed, largest }
        );
    }
}

#[test]
fn too_large_counts_only_types_that_suit_the_pod() {
    assert_eq!(
        why(cluster([general()]), pod("web", 5000).requires([rule("cpus", Lt, "8")])),
        Reason::TooLarge { pool: name(), resource: CPU.into(), needed: 5000, largest: 4000 }
    );
}

#[test]
fn sold_out() {
    let short = || cluster([pool("general", [shape(2, 0.2), shape(4, 0.4).sold_out("b")])]);
    assert_eq!(why(short(), big("web").selects(ZONE, "b")), Reason::SoldOut { pool: name() });
}

#[test]
fn min_values() {
    assert_eq!(
        why(cluster([general().min_values(3, rule(INSTANCE_TYPE, Exists, ""))]), pod("web", 6000)),
        Reason::MinValues { pool: name(), key: INSTANCE_TYPE.into(), wanted: 3, reachable: 2 }
    );
}

#[test]
fn limit_reached() {
    assert_eq!(
        why(cluster([general().limit(CPU, 5000)]).node(full_node("old", "a")), big("web")),
        Reason::LimitReached { pool: name(), resource: CPU.into(), limit: 5000, used: 2000 }
    );
}

#[test]
fn spread_without_room_or_without_the_key() {
    let lopsided = cluster([general().requires(rule(ZONE, In, "a"))])
        .node(full_node("a", "a").runs(2, pod("web", 0)))
        .node(full_node("b", "b"));
    assert_eq!(
        why(lopsided, web().spreads(Spread { max_skew: 2, ..spread("web", ZONE) })),
        Reason::Spread { key: ZONE.into(), max_skew: 2, domains: vec!["b".into()] }
    );
    assert_eq!(
        why(cluster([general()]), web().spreads(spread("web", "rack"))),
        Reason::Spread { key: "rack".into(), max_skew: 1, domains: vec![] }
    );
}

#[test]
fn affinity() {
    for key in [ZONE, HOSTNAME] {
        assert_eq!(why(cluster([general()]), web().joins(near("db", key))), Reason::Affinity { key: key.into() });
    }
}

#[test]
fn anti_affinity() {
    let plan = plan(&cluster([general()]).pending(4, web().avoids(near("web", ZONE))));
    assert_eq!((plan.launch.len(), plan.reason()), (3, Reason::AntiAffinity { key: ZONE.into() }));
}

#[test]
fn an_ignored_pod_keeps_its_reason() {
    let reason = Reason::Ignored {
        code: tenon_model::IgnoredCode::VolumeClaim,
        problem: "no claim".into(),
        fix: "create it".into(),
    };
    let mut snapshot = cluster([general()]).0;
    snapshot.ignored.push(Unschedulable { pod: ObjectName::new(NAMESPACE, "db"), reason: reason.clone().into() });
    assert_eq!(plan(&snapshot).reason(), reason);
}

#[test]
fn the_nearest_pool_is_named() {
    let tainted = |name| pool(name, sizes()).taint("x", "", NoSchedule).weight(9);
    let reason = why(cluster([tainted("a"), general().limit(NODES, 0), tainted("z")]), web());
    assert_eq!((reason.code(), reason.pool()), ("LimitReached", Some(&name())));
}
