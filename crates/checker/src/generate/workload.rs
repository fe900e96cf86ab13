//! Random applications and DaemonSets.

use tenon_model::{
    HostPort, Operator::*, PodSelector, PodTerm, Requirement, Spread, Toleration, TolerationOperator, keys,
};

use super::{DEDICATED, Dice, GPU, RACK, TEAM};
use crate::build::{GIB, NAMESPACE, PodBuilder, ZONES, pod, rule};

const OTHER_NAMESPACE: &str = "other";

pub(super) fn daemon(dice: &mut Dice, index: usize) -> PodBuilder {
    let mut daemon = pod(&format!("daemon-{index}"), dice.pick(&[50, 100, 400])).requests(keys::MEMORY, GIB / 8);
    if dice.chance(60) {
        daemon = daemon.tolerates("");
    }
    if dice.chance(40) {
        daemon = daemon.requires([node_requirement(dice)]);
    }
    if dice.chance(25) {
        daemon = daemon.port(9000 + index as u16);
    }
    daemon
}

pub(super) fn application(dice: &mut Dice, index: usize, app_count: usize) -> PodBuilder {
    let mut app = pod(&format!("app-{index}"), dice.pick(&[0, 100, 250, 500, 500, 1000, 1500, 3000, 7000]))
        .requests(keys::MEMORY, dice.pick(&[1, 2, 4, 8, 24]) * GIB / 4)
        .label("tier", dice.pick(&["front", "back"]))
        .namespace(if dice.chance(10) { OTHER_NAMESPACE } else { NAMESPACE })
        .priority(dice.pick(&[0, 0, 0, 100, 1000]));
    if dice.chance(5) {
        app = app.requests(GPU, 1);
    }
    if index % 4 != 3 {
        app = app.owned().budget(1);
    }
    app = with_node_rules(dice, app);
    app = with_ports_and_volumes(dice, app);
    with_topology(dice, app, app_count)
}

fn node_requirement(dice: &mut Dice) -> Requirement {
    dice.pick(&[
        rule(keys::ZONE, In, "a b"),
        rule(keys::ZONE, In, "c"),
        rule(keys::ZONE, NotIn, "b"),
        rule(keys::ARCH, In, "amd64"),
        rule(keys::CAPACITY_TYPE, In, "on-demand"),
        rule(keys::CAPACITY_TYPE, NotIn, "on-demand"),
        rule(keys::NODE_POOL, In, "pool-0"),
        rule("cpus", Gt, "4"),
        rule("cpus", Lt, "9"),
        rule("accelerator", DoesNotExist, ""),
        rule(TEAM, In, "red"),
        rule(TEAM, NotIn, "red"),
        rule(RACK, Exists, ""),
        rule(RACK, Gt, "2"),
    ])
}

fn with_node_rules(dice: &mut Dice, mut app: PodBuilder) -> PodBuilder {
    if dice.chance(15) {
        let (key, value) = dice.pick(&[(keys::ZONE, "a"), (keys::ARCH, "amd64"), (keys::OS, "linux"), (RACK, "3")]);
        app = app.selects(key, value);
    }
    for _ in 0..dice.pick(&[0, 0, 0, 0, 0, 1, 1, 2]) {
        app = app.requires((0..dice.pick(&[1, 1, 2])).map(|_| node_requirement(dice)).collect::<Vec<_>>());
    }
    for _ in 0..dice.pick(&[0, 0, 0, 0, 0, 0, 1, 2]) {
        app = app.prefers(dice.pick(&[1, 50, 100]), node_requirement(dice));
    }
    if dice.chance(25) {
        app = app.tolerates(DEDICATED);
    } else if dice.chance(15) {
        let operator = TolerationOperator::Equal;
        let value = "5".into();
        app =
            app.with(|spec| spec.tolerations.push(Toleration { key: DEDICATED.into(), operator, value, effect: None }));
    }
    app
}

fn with_ports_and_volumes(dice: &mut Dice, mut app: PodBuilder) -> PodBuilder {
    if dice.chance(12) {
        let port = HostPort {
            port: dice.pick(&[8080, 8080, 9000]),
            protocol: dice.pick(&["TCP", "TCP", "UDP"]).into(),
            ip: dice.pick(&[None, None, Some([10, 0, 0, 1].into()), Some([10, 0, 0, 2].into())]),
        };
        app = app.with(|spec| spec.host_ports.push(port));
    }
    if dice.chance(20) {
        let name = app.0.name.name.clone();
        app = if dice.chance(75) { app.own_volume("data") } else { app.shared_volume(&name) };
        if dice.chance(50) {
            app = app.volume_in(if dice.chance(70) { dice.pick(&ZONES) } else { "b c" });
        }
    }
    app
}

/// Mostly the app's own pods, else another app's or a whole tier's, in the app's namespace.
fn selector(dice: &mut Dice, app: &PodBuilder, app_count: usize) -> PodSelector {
    let requirement = match dice.between(0..=9) {
        0 => rule("tier", In, dice.pick(&["front", "back"])),
        1 | 2 => rule("app", In, &format!("app-{}", dice.between(0..=app_count - 1))),
        _ => rule("app", In, &app.0.name.name),
    };
    PodSelector { namespaces: Some([app.0.name.namespace.clone()].into()), requirements: vec![requirement] }
}

fn term(dice: &mut Dice, app: &PodBuilder, app_count: usize) -> PodTerm {
    let mut selector = selector(dice, app, app_count);
    if dice.chance(15) {
        selector.namespaces = dice.pick(&[None, Some([NAMESPACE.into(), OTHER_NAMESPACE.into()].into())]);
    }
    PodTerm {
        topology_key: dice.pick(&[keys::HOSTNAME, keys::HOSTNAME, keys::ZONE, keys::ZONE, RACK]).into(),
        selector,
    }
}

fn with_topology(dice: &mut Dice, mut app: PodBuilder, app_count: usize) -> PodBuilder {
    for (key, percent) in [(keys::ZONE, 25), (keys::HOSTNAME, 12), (keys::CAPACITY_TYPE, 4), (RACK, 3)] {
        if dice.coupling(percent) {
            let required = dice.chance(75);
            let spread = Spread {
                topology_key: key.into(),
                selector: selector(dice, &app, app_count),
                max_skew: dice.pick(&[1, 1, 2, 3]),
                // Kubernetes accepts minDomains on required constraints only.
                min_domains: if required { dice.pick(&[1, 1, 1, 2, 3, 4]) } else { 1 },
                required,
                honors_affinity: dice.chance(80),
                honors_taints: dice.chance(30),
            };
            app = app.spreads(spread);
        }
    }
    type Attach = fn(PodBuilder, PodTerm) -> PodBuilder;
    let kinds: [(u32, Attach); 5] = [
        (10, PodBuilder::joins),
        (3, PodBuilder::joins),
        (15, PodBuilder::avoids),
        (6, |app, term| app.would_join(50, term)),
        (8, |app, term| app.would_avoid(50, term)),
    ];
    for (percent, attach) in kinds {
        if dice.coupling(percent) {
            let term = term(dice, &app, app_count);
            app = attach(app, term);
        }
    }
    app
}
