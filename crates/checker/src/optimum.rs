//! The cheapest plan for a handful of pods, by trying everything.

use tenon_model::{Labels, NodeStage, Pod, Pool, Snapshot, ValueSet};

use crate::{
    claim::{is_on_sale, provider_decides},
    cost_before,
    machine::{Machine, launched_labels},
};

/// The work triples with each pod.
const MOST_PODS: usize = 10;

/// The least hourly cost of keeping the existing nodes and running `pods` too; infinite if they cannot all run.
///
/// Exact where nothing ties one node to another: no pod topology rules, limits, reservations or `minValues`.
pub fn optimum(snapshot: &Snapshot, pods: &[&Pod]) -> f64 {
    assert!(pods.len() <= MOST_PODS, "brute force takes at most {MOST_PODS} pods");
    // A set of pods is a bit mask.
    let sets = 0..1usize << pods.len();
    let members = |set: usize| (0..pods.len()).filter(|at| set >> at & 1 == 1).map(|at| pods[at]).collect::<Vec<_>>();
    let parts_of = |set: usize| (1..=set).filter(move |part| part & set == *part);

    let one_node: Vec<f64> = sets.clone().map(|set| cheapest_node(snapshot, &members(set))).collect();
    let mut best = vec![0.0];
    for set in sets.clone().skip(1) {
        best.push(parts_of(set).map(|part| one_node[part] + best[set ^ part]).fold(f64::INFINITY, f64::min));
    }
    for node in snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving) {
        let fits = |set| Machine::existing(node, members(set)).check(&snapshot.daemon_sets).is_ok();
        let fits: Vec<bool> = sets.clone().map(fits).collect();
        let with_node =
            |set| parts_of(set).filter(|part| fits[*part]).map(|part| best[set ^ part]).fold(best[set], f64::min);
        best = sets.clone().map(with_node).collect();
    }
    cost_before(snapshot) + best[sets.end - 1]
}

fn cheapest_node(snapshot: &Snapshot, pods: &[&Pod]) -> f64 {
    let mut cheapest = f64::INFINITY;
    for pool in &snapshot.pools {
        for own in label_choices(pool) {
            for shape in &pool.catalog.types {
                for offering in shape.offerings.iter().filter(|offering| is_on_sale(offering)) {
                    if offering.price >= cheapest {
                        continue;
                    }
                    let labels = launched_labels("new", &own, shape, offering);
                    let allowed = pool.requirements.iter().all(|stated| stated.requirement.matches(&labels))
                        && pool.labels.iter().all(|(key, value)| labels[key] == *value);
                    let machine = Machine::planned(labels, &pool.taints, shape, pods.to_vec());
                    if allowed && machine.check(&snapshot.daemon_sets).is_ok() {
                        cheapest = offering.price;
                    }
                }
            }
        }
    }
    cheapest
}

/// The labels that a claim of this pool could give itself, with one example for an open-ended key.
pub(crate) fn label_choices(pool: &Pool) -> Vec<Labels> {
    let mut choices = vec![pool.labels.clone()];
    for (key, set) in ValueSet::by_key(pool.requirements.iter().map(|stated| &stated.requirement)) {
        let values = set.listed().cloned().unwrap_or_else(|| set.example().into_iter().collect());
        if values.is_empty() || pool.labels.contains_key(&key) || provider_decides(&pool.catalog, &key) {
            continue;
        }
        for labels in std::mem::take(&mut choices) {
            for value in &values {
                choices.push(labels.clone().into_iter().chain([(key.clone(), value.clone())]).collect());
            }
        }
    }
    choices
}
