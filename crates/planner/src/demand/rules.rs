//! Turns each class's scheduling fields into filters and rules on counters.

use std::{collections::BTreeSet, slice};

use rustc_hash::FxHashSet;
use tenon_model::{Pod, PodSelector, PodSpec, Snapshot, Spread, Text, Volume, keys};

use super::{
    Demand, DomainRule, Footprint, HostRule, Level, RuleKind,
    classes::limited_volumes,
    counters::{Axis, AxisId, Counted, CounterId},
    daemons::DaemonRule,
    filter::{Filter, FilterId, required_clauses},
    relaxation::{self, Wishes},
    selectors::{SelectorId, joint_affinity},
};

/// A level whose rules cannot be finished until every class has declared its counters.
#[derive(Clone)]
struct Draft {
    new_nodes: FilterId,
    existing_nodes: FilterId,
    rules: Vec<(CounterId, RuleKind)>,
}

pub fn compile<'a>(demand: &mut Demand<'a>, shared: &BTreeSet<&Volume>, snapshot: &Snapshot) {
    for (selector, key) in demand.selectors.binding.clone() {
        let axis = demand.axis(&key, None, Vec::new());
        demand.counters.intern(Counted::Repelling(selector), axis);
    }
    let pods: Vec<&'a Pod> = demand.classes.iter().map(|class| class.pods[0]).collect();
    let drafts: Vec<_> = pods.iter().map(|pod| demand.draft(pod, shared, snapshot)).collect();
    let bare_rules = drafts.iter().filter_map(|levels| levels.last()).flat_map(|bare| &bare.rules);
    let required: FxHashSet<_> = bare_rules.map(|(counter, _)| *counter).collect();
    demand.count_daemons();

    for (at, mut drafts) in drafts.into_iter().enumerate() {
        let selected_by = &demand.classes[at].selected_by;
        let counting = demand.counters.counting(pods[at], selected_by, &demand.selectors);
        let (tallies, marks): (Vec<_>, _) = counting.iter().partition(|id| demand.counters[**id].axis.is_some());
        let repelled: Vec<_> = demand.counters.repelling(selected_by).map(|id| (id, RuleKind::Avoid)).collect();
        drafts.iter_mut().for_each(|draft| draft.rules.extend(&repelled));
        let drafts = demand.heed_daemons(drafts, &counting);
        let steps = drafts.len();
        let level = |(step, draft): (usize, Draft)| {
            // A pod that has given up its own preferences does not tie its node down for anyone else's.
            let binds = |id: &&CounterId| {
                step == 0
                    || step + 1 < steps
                    || required.contains(id)
                    || matches!(demand.counters[**id].counted, Counted::Repelling(_))
            };
            let axes = tallies.iter().filter(binds).filter_map(|id| demand.counters[*id].axis).collect();
            demand.finish(draft, pods[at], &counting, Vec::clone(&marks), axes, shared)
        };
        let levels = drafts.into_iter().enumerate().map(level).collect();
        (demand.classes[at].levels, demand.classes[at].tallies) = (levels, tallies);
    }
}

impl<'a> Demand<'a> {
    fn draft(&mut self, pod: &'a Pod, shared: &BTreeSet<&Volume>, snapshot: &Snapshot) -> Vec<Draft> {
        let spec = &*pod.spec;
        let mut required = Vec::new();
        for spread in spec.spreads.iter().filter(|spread| spread.required) {
            required.extend(self.spread(spec, spread, snapshot));
        }
        if let Some(joint) = joint_affinity(spec) {
            for term in &spec.affinity {
                required.extend(self.on_key(Counted::Picked, &joint, &term.topology_key, RuleKind::Near));
            }
        }
        for term in &spec.anti_affinity {
            required.extend(self.on_key(Counted::Picked, &term.selector, &term.topology_key, RuleKind::Avoid));
            self.on_key(Counted::Repelling, &term.selector, &term.topology_key, RuleKind::Avoid);
        }
        for port in &spec.host_ports {
            required.push((self.counters.intern(Counted::ClashingWith(port), None), RuleKind::Avoid));
        }
        for (volume, _) in limited_volumes(pod, &self.dimensions) {
            if shared.contains(volume) {
                self.counters.intern(Counted::Mounting(volume), None);
            }
        }
        let tolerated = |heeds| self.filters.tolerated(spec, heeds);
        let steps = relaxation::steps(spec, snapshot.settings.preference_policy, tolerated(true) != tolerated(false));
        steps.iter().map(|wishes| self.draft_level(pod, wishes, required.clone(), snapshot)).collect()
    }

    fn draft_level(
        &mut self,
        pod: &'a Pod,
        wishes: &Wishes<'a>,
        mut rules: Vec<(CounterId, RuleKind)>,
        snapshot: &Snapshot,
    ) -> Draft {
        for (terms, kind) in [(&wishes.affinity, RuleKind::Near), (&wishes.anti_affinity, RuleKind::Avoid)] {
            for term in terms {
                rules.extend(self.on_key(Counted::Picked, &term.selector, &term.topology_key, kind));
            }
        }
        for spread in &wishes.spreads {
            rules.extend(self.spread(&pod.spec, spread, snapshot));
        }
        let new_nodes = self.filter(pod, wishes, wishes.node_terms);
        let existing_nodes = match pod.spec.required_node_terms.as_slice() {
            [] | [_] => new_nodes,
            alternatives => self.filter(pod, wishes, alternatives),
        };
        Draft { new_nodes, existing_nodes, rules }
    }

    /// Keeps the pod off new nodes whose daemons break its rules. A level with an affinity that daemons can meet is
    /// followed by one that asks for a new node with such a daemon instead.
    fn heed_daemons(&mut self, drafts: Vec<Draft>, counting: &[CounterId]) -> Vec<Draft> {
        let (mut levels, mut bare) = (Vec::with_capacity(drafts.len()), None);
        for mut draft in drafts {
            let on_daemons =
                draft.rules.iter().filter_map(|(id, kind)| self.daemon_rule(*id, *kind, counting.contains(id)));
            let (affinities, limits): (Vec<_>, _) = on_daemons.partition(DaemonRule::is_affinity);
            draft.new_nodes = self.filters.with_daemon_rules(draft.new_nodes, limits);
            if affinities.is_empty() {
                levels.push(draft);
                bare = None;
                continue;
            }
            let mut rules = draft.rules.clone();
            rules.retain(|(id, kind)| *kind != RuleKind::Near || affinities.iter().all(|met| met.counter != *id));
            let new_nodes = self.filters.with_daemon_rules(draft.new_nodes, affinities);
            bare = Some(draft.clone());
            levels.extend([draft, Draft { new_nodes, existing_nodes: self.filters.nowhere(), rules }]);
        }
        // The last level must be the one that kube-scheduler applies.
        levels.extend(bare);
        levels
    }

    fn filter(&mut self, pod: &'a Pod, wishes: &Wishes<'a>, node_terms: &'a [tenon_model::NodeTerm]) -> FilterId {
        let mut clauses = vec![slice::from_ref(&pod.spec.node_selector), node_terms];
        clauses.extend(wishes.preferred_nodes.last().map(|term| slice::from_ref(*term)));
        clauses.extend(pod.volumes.iter().flat_map(|volumes| &volumes.topology).map(Vec::as_slice));
        let tolerated = self.filters.tolerated(&pod.spec, wishes.heeds_soft_taints);
        self.filters.intern(Filter { clauses, tolerated, daemon_rules: Vec::new() })
    }

    fn spread(&mut self, spec: &'a PodSpec, spread: &Spread, snapshot: &Snapshot) -> Option<(CounterId, RuleKind)> {
        let scope = self.filters.intern(Filter {
            clauses: if spread.honors_affinity { required_clauses(spec) } else { Vec::new() },
            tolerated: match spread.honors_taints {
                true => self.filters.tolerated(spec, false),
                false => self.filters.every_taint(),
            },
            daemon_rules: Vec::new(),
        });
        let peers = spec.spreads.iter().filter(|peer| peer.required && spread.required);
        let keys = peers.map(|peer| &peer.topology_key);
        let other_keys = keys.filter(|key| **key != spread.topology_key && *key != keys::HOSTNAME).cloned().collect();
        let axis = self.axis(&spread.topology_key, Some(scope), other_keys);
        let except = if axis.is_none() { self.on_every_host(snapshot, spread, scope) } else { Vec::new() };
        let counted = Counted::PickedAndStaying(self.selectors.find(&spread.selector)?);
        let counter = self.counters.intern_except(counted, axis, except);
        Some((counter, RuleKind::Spread { max_skew: spread.max_skew, min_domains: spread.min_domains }))
    }

    fn on_key(
        &mut self,
        counted: fn(SelectorId) -> Counted<'a>,
        selector: &PodSelector,
        key: &Text,
        kind: RuleKind,
    ) -> Option<(CounterId, RuleKind)> {
        let axis = self.axis(key, None, Vec::new());
        Some((self.counters.intern(counted(self.selectors.find(selector)?), axis), kind))
    }

    fn axis(&mut self, key: &Text, scope: Option<FilterId>, other_keys: Vec<Text>) -> Option<AxisId> {
        (key != keys::HOSTNAME).then(|| self.counters.axes.insert_full(Axis { key: key.clone(), scope, other_keys }).0)
    }

    fn finish(
        &self,
        draft: Draft,
        pod: &'a Pod,
        counting: &[CounterId],
        marks: Vec<CounterId>,
        mut axes: Vec<AxisId>,
        shared: &BTreeSet<&Volume>,
    ) -> Level {
        let mut footprint = Footprint { requests: self.dimensions.of_pod(&pod.spec), rules: Vec::new(), marks };
        for (volume, dimension) in limited_volumes(pod, &self.dimensions) {
            let counts_it = |id: &&CounterId| self.counters[**id].counted == Counted::Mounting(volume);
            match counting.iter().find(counts_it).filter(|_| shared.contains(volume)) {
                Some(&counter) => footprint.rules.push(HostRule::Shares { counter, dimension }),
                None => footprint.requests[dimension] += 1,
            }
        }
        // Required terms come before preferred ones.
        let near = draft.rules.iter().filter(|(_, kind)| *kind == RuleKind::Near);
        let joint = near.take(pod.spec.affinity.len()).map(|(counter, _)| *counter).collect();
        let mut rules = Vec::new();
        for (counter, kind) in draft.rules {
            let own = counting.contains(&counter);
            match (self.counters[counter].axis, kind) {
                (Some(axis), _) => rules.push(DomainRule { counter, axis, own, kind }),
                // A new, empty node can always appear, so the least crowded host counts as holding none.
                (None, RuleKind::Spread { max_skew: limit, .. }) => {
                    footprint.rules.push(HostRule::AtMost { counter, limit, own });
                }
                (None, RuleKind::Avoid) => footprint.rules.push(HostRule::AtMost { counter, limit: own.into(), own }),
                (None, RuleKind::Near) => footprint.rules.push(HostRule::Beside { counter, own }),
            }
        }
        axes.extend(rules.iter().map(|rule| rule.axis));
        axes.sort_unstable();
        axes.dedup();
        Level { new_nodes: draft.new_nodes, existing_nodes: draft.existing_nodes, footprint, rules, axes, joint }
    }
}
