//! The pod selectors that matter to this plan, indexed so that a pod meets only those that could pick it.

use std::{collections::BTreeSet, sync::Arc};

use crate::ids::{Id, IdVec, define_id};
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::{NodeStage, Operator, Pod, PodSelector, PodSpec, PodTerm, Snapshot, Text};

define_id!(SelectorId);

#[derive(Default)]
pub struct Selectors {
    /// Sorted, so that ids do not depend on the order of the input.
    all: IdVec<SelectorId, PodSelector>,
    by_label: FxHashMap<Text, FxHashMap<Text, Vec<SelectorId>>>,
    unindexed: Vec<SelectorId>,
    /// Running pods' and DaemonSets' anti-affinity terms that pick some pending pod, as selector and topology key.
    pub binding: BTreeSet<(SelectorId, Text)>,
}

impl Selectors {
    pub fn new(snapshot: &Snapshot, batches: &[Vec<&Pod>]) -> Self {
        let binding = binding_terms(snapshot, batches);
        let mut all: Vec<_> = binding.iter().map(|term| term.selector.clone()).collect();
        for spec in batches.iter().map(|pods| &pods[0].spec) {
            let preferred = spec.preferred_affinity.iter().chain(&spec.preferred_anti_affinity);
            let terms = spec.anti_affinity.iter().chain(preferred.map(|weighted| &weighted.term));
            all.extend(terms.map(|term| term.selector.clone()).chain(joint_affinity(spec)));
            all.extend(spec.spreads.iter().map(|spread| spread.selector.clone()));
        }
        let mut selectors = Self::index(all);
        let identify = |term: &PodTerm| Some((selectors.find(&term.selector)?, term.topology_key.clone()));
        selectors.binding = binding.into_iter().filter_map(identify).collect();
        selectors
    }

    fn index(mut all: Vec<PodSelector>) -> Self {
        all.sort_unstable();
        all.dedup();
        let all = IdVec::<SelectorId, _>::from(all);
        fn listing(selector: &PodSelector) -> impl Iterator<Item = &tenon_model::Requirement> {
            selector.requirements.iter().filter(|requirement| requirement.operator == Operator::In)
        }
        let mut uses = FxHashMap::<_, usize>::default();
        for requirement in all.iter().flat_map(listing) {
            *uses.entry(requirement).or_default() += 1;
        }
        let mut selectors = Self::default();
        for (id, selector) in all.enumerated() {
            let Some(rarest) = listing(selector).min_by_key(|requirement| uses[requirement]) else {
                selectors.unindexed.push(id);
                continue;
            };
            let by_value = selectors.by_label.entry(rarest.key.clone()).or_default();
            for value in &rarest.values {
                by_value.entry(value.clone()).or_default().push(id);
            }
        }
        Self { all, ..selectors }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn find(&self, selector: &PodSelector) -> Option<SelectorId> {
        self.all.binary_search(selector).ok().map(SelectorId::new)
    }

    /// The selectors that pick this pod, in order.
    pub fn picking(&self, pod: &Pod) -> Vec<SelectorId> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let indexed = pod.labels.iter().filter_map(|(key, value)| self.by_label.get(key)?.get(value)).flatten();
        let picks = |id: &SelectorId| self.all[*id].matches(&pod.name.namespace, &pod.labels);
        let mut ids: Vec<_> = indexed.chain(&self.unindexed).copied().filter(picks).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}

/// kube-scheduler counts a pod for required affinity only if it matches every term.
pub fn joint_affinity(spec: &PodSpec) -> Option<PodSelector> {
    spec.affinity.iter().map(|term| term.selector.clone()).reduce(|mut joint, next| {
        joint.requirements.extend(next.requirements);
        joint.namespaces = match (joint.namespaces, next.namespaces) {
            (Some(some), Some(others)) => Some(&some & &others),
            (some, others) => some.or(others),
        };
        joint
    })
}

fn binding_terms<'a>(snapshot: &'a Snapshot, batches: &[Vec<&Pod>]) -> Vec<&'a PodTerm> {
    let running = snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving).flat_map(|node| &node.pods);
    let mut seen = FxHashSet::default();
    let owners = running.filter(|pod| !pod.spec.anti_affinity.is_empty() && seen.insert(Arc::as_ptr(&pod.spec)));
    let mut terms: Vec<_> = owners.flat_map(|pod| &pod.spec.anti_affinity).collect();
    terms.extend(snapshot.daemon_sets.iter().flat_map(|set| &set.spec.anti_affinity));
    let index = Selectors::index(terms.iter().map(|term| term.selector.clone()).collect());
    let picking: FxHashSet<_> = batches.iter().flat_map(|pods| index.picking(pods[0])).collect();
    terms.retain(|term| index.find(&term.selector).is_some_and(|id| picking.contains(&id)));
    terms
}
