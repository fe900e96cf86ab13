//! Random rules between pending pods and the scenario's own nodes and DaemonSets.

use std::{collections::BTreeSet, sync::Arc};

use tenon_model::{Operator, Pod, PodSpec, Requirement, Snapshot, Text, Weighted, keys};

use super::Dice;
use crate::build::{NAMESPACE, near};

pub(super) fn add_rules(dice: &mut Dice, snapshot: &mut Snapshot) {
    let apps: BTreeSet<_> =
        snapshot.pending.iter().map(|pod| (pod.labels["app"].clone(), pod.name.namespace.clone())).collect();
    for (name, namespace) in apps {
        let is_replica = |pod: &Pod| pod.labels["app"] == name;
        let Some(first) = snapshot.pending.iter().find(|pod| is_replica(pod)) else { continue };
        let mut spec = PodSpec::clone(&first.spec);
        if !snapshot.nodes.is_empty() && dice.coupling(8) {
            let node = snapshot.nodes[dice.between(0..=snapshot.nodes.len() - 1)].name.clone();
            name_node(dice, &mut spec, node);
        }
        if !snapshot.daemon_sets.is_empty() && namespace == NAMESPACE && dice.coupling(15) {
            let at = dice.between(0..=snapshot.daemon_sets.len() - 1);
            let daemon = &mut snapshot.daemon_sets[at];
            if dice.chance(15) {
                Arc::make_mut(&mut daemon.spec).anti_affinity.push(near(&name, keys::HOSTNAME));
            } else {
                pick_daemon(dice, &mut spec, &daemon.name.name);
            }
        }
        let spec = Arc::new(spec);
        for pod in snapshot.pending.iter_mut().filter(|pod| is_replica(pod)) {
            pod.spec = spec.clone();
        }
    }
}

fn name_node(dice: &mut Dice, spec: &mut PodSpec, node: Text) {
    let key = dice.pick(&[keys::HOSTNAME, keys::NODE_NAME]);
    let requirement = Requirement::new(key, dice.pick(&[Operator::In, Operator::NotIn]), [node]);
    match spec.required_node_terms.first_mut() {
        Some(term) => term.push(requirement),
        None => spec.required_node_terms.push(vec![requirement]),
    }
}

/// Anti-affinity is only by host: in a zone, other pods' new nodes may bring the daemon, which no plan foresees.
fn pick_daemon(dice: &mut Dice, spec: &mut PodSpec, daemon: &str) {
    let term = |key| near(daemon, key);
    match dice.between(0..=5) {
        0 | 1 if spec.affinity.is_empty() => spec.affinity.push(term(keys::HOSTNAME)),
        2 if spec.affinity.is_empty() => spec.affinity.push(term(keys::ZONE)),
        3 => spec.preferred_affinity.push(Weighted { weight: 50, term: term(keys::HOSTNAME) }),
        4 => spec.preferred_anti_affinity.push(Weighted { weight: 50, term: term(keys::HOSTNAME) }),
        _ => spec.anti_affinity.push(term(keys::HOSTNAME)),
    }
}
