//! Pod counts in each topology domain, and kube-scheduler's rules on them.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::{
    demand::{
        DomainRule, Level, RuleKind,
        counters::{AxisId, CounterId},
    },
    problem::Problem,
    supply::loci::{DomainId, LocusId},
};

/// For each of a level's rules, the count that a spread's skew is measured from.
pub type Floors = SmallVec<[u32; 4]>;

#[derive(Clone)]
pub struct Tally<'p> {
    problem: &'p Problem<'p>,
    /// By counter and domain; empty for the counters that count on each node.
    counts: Vec<Vec<u32>>,
    /// By counter, over all domains or nodes.
    totals: Vec<u32>,
    /// By axis, the domains that have a node or will get one. kube-scheduler knows no others.
    pub inhabited: Vec<FixedBitSet>,
    /// By axis, the domains whose absence let some pod be placed.
    pub assumed_absent: Vec<FixedBitSet>,
}

impl<'p> Tally<'p> {
    pub fn new(problem: &'p Problem<'p>) -> Self {
        let domains = &problem.loci.domains;
        let counters = problem.demand.counters.iter();
        let nowhere: Vec<_> = domains.iter().map(|values| FixedBitSet::with_capacity(values.len())).collect();
        Self {
            problem,
            totals: vec![0; counters.len()],
            counts: counters.map(|counter| vec![0; counter.axis.map_or(0, |axis| domains[axis].len())]).collect(),
            inhabited: nowhere.clone(),
            assumed_absent: nowhere,
        }
    }

    /// Whether no pod exists yet that this level's affinity on `counter` would have to follow.
    pub fn is_first(&self, level: &Level, counter: CounterId) -> bool {
        let counters = if level.joint.contains(&counter) { &level.joint[..] } else { &[counter] };
        counters.iter().all(|counter| self.totals[*counter] == 0)
    }

    pub fn inhabit(&mut self, locus: LocusId, axes: impl IntoIterator<Item = AxisId>) {
        for axis in axes {
            self.inhabited[axis].extend(self.problem.loci.domain(locus, axis));
        }
    }

    /// Adds pods to a counter, or with a negative number takes them back.
    pub fn record(&mut self, counter: CounterId, locus: LocusId, pods: i32) {
        if let Some(axis) = self.problem.demand.counters[counter].axis {
            let Some(domain) = self.problem.loci.domain(locus, axis) else { return };
            self.counts[counter][domain] = self.counts[counter][domain].saturating_add_signed(pods);
        }
        self.totals[counter] = self.totals[counter].saturating_add_signed(pods);
    }

    /// `launchable` are the loci where a new node could take the pod; a spread counts them as domains already.
    pub fn floors(&self, level: &Level, launchable: &[LocusId]) -> Floors {
        let floor = |rule: &DomainRule| {
            let RuleKind::Spread { min_domains, .. } = rule.kind else { return 0 };
            let inhabited = &self.inhabited[rule.axis];
            if inhabited.count_ones(..) < min_domains as usize {
                return 0;
            }
            let possible = launchable.iter().filter_map(|locus| self.problem.loci.domain(*locus, rule.axis));
            inhabited.ones().chain(possible).map(|domain| self.counts[rule.counter][domain]).min().unwrap_or(0)
        };
        level.rules.iter().map(floor).collect()
    }

    /// The first rule that keeps one more pod out of this locus.
    pub fn objection<'l>(&self, level: &'l Level, floors: &Floors, locus: LocusId) -> Option<&'l DomainRule> {
        let objects = |(rule, floor): &(&DomainRule, &u32)| match self.problem.loci.domain(locus, rule.axis) {
            Some(domain) => !self.allows(level, rule, **floor, domain),
            None => rule.kind != RuleKind::Avoid,
        };
        level.rules.iter().zip(floors).find(objects).map(|(rule, _)| rule)
    }

    pub fn allows(&self, level: &Level, rule: &DomainRule, floor: u32, domain: DomainId) -> bool {
        let count = self.counts[rule.counter][domain];
        match rule.kind {
            RuleKind::Spread { max_skew, .. } => count + u32::from(rule.own) <= floor.saturating_add(max_skew),
            RuleKind::Near => count > 0 || (rule.own && self.is_first(level, rule.counter)),
            RuleKind::Avoid => count == 0,
        }
    }

    /// Notes that a pod was admitted under these floors, which a node in a new domain would bring down to zero.
    pub fn rely_on(&mut self, level: &Level, floors: &Floors) {
        for (rule, _) in level.rules.iter().zip(floors).filter(|(_, floor)| **floor > 0) {
            self.assumed_absent[rule.axis].extend(self.inhabited[rule.axis].zeroes());
        }
    }

    /// How many pods the spreads among these counters already have in this locus.
    pub fn crowding(&self, counters: &[CounterId], locus: LocusId) -> u32 {
        let count = |counter: &CounterId| {
            let counter_of = &self.problem.demand.counters[*counter];
            let spreads = matches!(counter_of.counted, crate::demand::counters::Counted::PickedAndStaying(_));
            Some(self.counts[*counter][self.problem.loci.domain(locus, counter_of.axis.filter(|_| spreads)?)?])
        };
        counters.iter().filter_map(count).sum()
    }
}
