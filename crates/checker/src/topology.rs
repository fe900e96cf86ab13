//! kube-scheduler's PodTopologySpread and InterPodAffinity filters.

use std::collections::BTreeMap;

use tenon_model::{Pod, PodSelector, PodTerm, Spread, Text};

use crate::{Rule, machine::Machine};

/// A topology key and its value.
type Domain<'a> = (&'a Text, &'a Text);

/// The bound pods as one incoming pod sees them.
pub(crate) struct View<'a> {
    pod: &'a Pod,
    /// For each required constraint, the matching pods in each eligible domain.
    spreads: Vec<(&'a Spread, BTreeMap<&'a Text, i64>)>,
    attracting: BTreeMap<Domain<'a>, i64>,
    repelling: BTreeMap<Domain<'a>, i64>,
}

fn picks(selector: &PodSelector, pod: &Pod) -> bool {
    selector.matches(&pod.name.namespace, &pod.labels)
}

fn domain<'a>(machine: &'a Machine, term: &PodTerm) -> Option<Domain<'a>> {
    machine.labels.get_key_value(&term.topology_key)
}

/// Whether a node's domain and pods count towards one of a pod's spread constraints.
fn is_eligible(machine: &Machine, pod: &Pod, spread: &Spread) -> bool {
    let mut required = pod.spec.spreads.iter().filter(|spread| spread.required);
    required.all(|spread| machine.labels.contains_key(&spread.topology_key))
        && (!spread.honors_affinity || machine.is_selected_by(&pod.spec))
        && (!spread.honors_taints || machine.is_tolerated_by(&pod.spec))
}

impl<'a> View<'a> {
    /// The view while only the machines' residents and daemons are bound.
    pub fn new(pod: &'a Pod, machines: &'a [Machine]) -> Self {
        let empty_domains = |spread: &'a Spread| {
            let eligible = machines.iter().filter(|machine| is_eligible(machine, pod, spread));
            (spread, eligible.map(|machine| (&machine.labels[&spread.topology_key], 0)).collect())
        };
        let spreads = pod.spec.spreads.iter().filter(|spread| spread.required).map(empty_domains).collect();
        let mut view = Self { pod, spreads, attracting: BTreeMap::new(), repelling: BTreeMap::new() };
        for machine in machines {
            for resident in machine.earlier_pods() {
                view.count(resident, machine, 1);
            }
        }
        view
    }

    /// Notes that another pod was bound (`change` is 1) or taken back (-1).
    pub fn count(&mut self, other: &Pod, machine: &'a Machine, change: i64) {
        let pod = self.pod;
        for (spread, counts) in &mut self.spreads {
            // kube-scheduler counts no pod for a selector without requirements.
            let counted = !other.terminating && !spread.selector.requirements.is_empty();
            if counted && picks(&spread.selector, other) && is_eligible(machine, pod, spread) {
                *counts.entry(&machine.labels[&spread.topology_key]).or_default() += change;
            }
        }
        if pod.spec.affinity.iter().all(|term| picks(&term.selector, other)) {
            for domain in pod.spec.affinity.iter().filter_map(|term| domain(machine, term)) {
                *self.attracting.entry(domain).or_default() += change;
            }
        }
        let ours = pod.spec.anti_affinity.iter().filter(|term| picks(&term.selector, other));
        let theirs = other.spec.anti_affinity.iter().filter(|term| picks(&term.selector, pod));
        for domain in ours.chain(theirs).filter_map(|term| domain(machine, term)) {
            *self.repelling.entry(domain).or_default() += change;
        }
    }

    /// The rule that keeps the pod off this machine now, if any.
    pub fn objection(&self, machine: &Machine) -> Option<Rule> {
        if !self.spreads.iter().all(|(spread, counts)| self.keeps_skew(machine, spread, counts)) {
            Some(Rule::Spread)
        } else if !self.is_attracted(machine) {
            Some(Rule::Affinity)
        } else {
            let repels = |domain| self.repelling.get(&domain).is_some_and(|count| *count > 0);
            machine.labels.iter().any(repels).then_some(Rule::AntiAffinity)
        }
    }

    /// Whether binding `other` first brings this pod nearer to its machine: by affinity, or by raising a spread's floor.
    pub fn is_helped_by(&self, machine: &Machine, other: &Pod, its_machine: &Machine) -> bool {
        let spec = &self.pod.spec;
        let shares = |key: &Text| machine.labels.get(key) == its_machine.labels.get(key);
        let attracts = spec.affinity.iter().all(|term| picks(&term.selector, other))
            && spec.affinity.iter().any(|term| shares(&term.topology_key));
        let evens_out = |(spread, counts): &(&Spread, _)| {
            picks(&spread.selector, other) && !shares(&spread.topology_key) && !self.keeps_skew(machine, spread, counts)
        };
        attracts || self.spreads.iter().any(evens_out)
    }

    fn keeps_skew(&self, machine: &Machine, spread: &Spread, counts: &BTreeMap<&Text, i64>) -> bool {
        let Some(value) = machine.labels.get(&spread.topology_key) else { return false };
        let here = counts.get(value).unwrap_or(&0) + i64::from(picks(&spread.selector, self.pod));
        let needed_elsewhere = here - i64::from(spread.max_skew);
        needed_elsewhere <= 0
            || counts.len() >= spread.min_domains as usize && counts.values().all(|count| *count >= needed_elsewhere)
    }

    fn is_attracted(&self, machine: &Machine) -> bool {
        let terms = &self.pod.spec.affinity;
        let domains: Option<Vec<_>> = terms.iter().map(|term| domain(machine, term)).collect();
        let Some(domains) = domains else { return false };
        let may_be_first = || {
            self.attracting.values().all(|count| *count == 0)
                && terms.iter().all(|term| picks(&term.selector, self.pod))
        };
        domains.iter().all(|domain| self.attracting.get(domain).is_some_and(|count| *count > 0)) || may_be_first()
    }
}
