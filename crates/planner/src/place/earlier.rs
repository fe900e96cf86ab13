//! Keeps pods on the nodes that an earlier plan chose.

use std::{collections::VecDeque, mem::replace};

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::Pod;

use super::{
    company::MAX_CHAIN,
    fleet::{ClassId, Fleet, HostId, Tenant},
};
use crate::{OrderedMap, demand::HostRule, supply::loci::LocusId};

/// Other orders to try for pods that the usual one strands.
const MAX_RETRIES: usize = 6;
/// A retry costs its urgent pods times all planned pods; this keeps it to milliseconds.
const MAX_RETRY_WORK: usize = 1_000_000;

type Member<'p> = (Tenant, &'p Pod);

/// The pods of one class that were planned for one locus.
#[derive(Clone)]
struct Queue<'p> {
    class: ClassId,
    locus: LocusId,
    pods: VecDeque<(&'p Pod, HostId)>,
}

/// The pods that others may have to be beside.
#[derive(Default)]
struct Companions<'p> {
    by_host: FxHashMap<HostId, Vec<Member<'p>>>,
    kept_out_of_turn: FxHashSet<*const Pod>,
}

impl<'p> Fleet<'p> {
    /// Puts pods back where an earlier plan had them. A tight packing would not be found again by chance.
    pub fn keep_earlier_plan(&mut self) {
        let problem = self.problem;
        let (mut hosts, mut companions) = (None, Companions::default());
        let mut queues = OrderedMap::<(usize, LocusId), VecDeque<(&Pod, HostId)>>::default();
        for (class, pods) in problem.demand.classes.iter().map(|class| &class.pods).enumerate() {
            for (pod, node) in pods.iter().rev().filter_map(|pod| Some((*pod, pod.planned_node.as_ref()?))) {
                let by_name: &FxHashMap<_, _> = hosts
                    .get_or_insert_with(|| problem.nodes.iter().map(|each| &each.node.name).zip(0_usize..).collect());
                if let Some(&host) = by_name.get(node) {
                    queues.entry((class, problem.nodes[host].locus)).or_default().push_front((pod, host));
                    let tenant = self.without_preferences(class);
                    if !self.level(tenant).footprint.marks.is_empty() {
                        companions.by_host.entry(host).or_default().push((tenant, pod));
                    }
                }
            }
        }
        let queues: Vec<_> = queues.into_iter().map(|((class, locus), pods)| Queue { class, locus, pods }).collect();
        self.keep_in_best_order(&queues, &mut companions);
    }

    /// Spread and affinity admit pods only in some orders. If the usual one strands pods, they go first next time.
    fn keep_in_best_order(&mut self, queues: &[Queue<'p>], companions: &mut Companions<'p>) {
        let start = queues.iter().any(|queue| self.depends_on_order(queue)).then(|| self.clone());
        self.keep_in_order(queues.to_vec(), &[], companions);
        let Some(start) = start else { return };
        let (mut urgent, mut stranded) = (Vec::new(), self.stranded(queues));
        let planned: usize = queues.iter().map(|queue| queue.pods.len()).sum();
        for _ in 0..MAX_RETRIES {
            if stranded.is_empty() {
                return;
            }
            urgent.retain(|at| stranded.binary_search(at).is_err());
            urgent.splice(..0, stranded);
            if urgent.iter().map(|at| queues[*at].pods.len()).sum::<usize>().saturating_mul(planned) > MAX_RETRY_WORK {
                return;
            }
            let mut trial = start.clone();
            trial.keep_in_order(queues.to_vec(), &urgent, companions);
            stranded = trial.stranded(queues);
            if trial.kept.len() > self.kept.len() {
                *self = trial;
            }
        }
    }

    fn depends_on_order(&self, queue: &Queue) -> bool {
        let level = self.level(self.without_preferences(queue.class));
        !level.rules.is_empty() || !level.footprint.rules.is_empty()
    }

    /// The queues with pods that another order might have kept.
    fn stranded(&self, queues: &[Queue]) -> Vec<usize> {
        let kept: FxHashSet<_> = self.kept.iter().map(|(pod, _)| &raw const **pod).collect();
        let lost_pods = |queue: &Queue| queue.pods.iter().any(|(pod, _)| !kept.contains(&&raw const **pod));
        (0..queues.len()).filter(|at| self.depends_on_order(&queues[*at]) && lost_pods(&queues[*at])).collect()
    }

    /// Follows the order that found the plan: each class for as long as it can, and round again until nothing more is
    /// admitted. The `urgent` queues get a turn before each pod of the others.
    fn keep_in_order(&mut self, mut queues: Vec<Queue<'p>>, urgent: &[usize], companions: &mut Companions<'p>) {
        companions.kept_out_of_turn.clear();
        let classes = queues.chunk_by(|a, b| a.class == b.class);
        let classes: Vec<_> = classes.scan(0, |end, class| Some(replace(end, *end + class.len())..*end)).collect();
        while self.keeps_more(|fleet| {
            for class in &classes {
                while fleet.keeps_more(|fleet| {
                    for at in class.clone() {
                        while urgent.iter().any(|at| fleet.keep_next(&mut queues[*at], companions))
                            || fleet.keep_next(&mut queues[at], companions)
                        {}
                    }
                }) {}
            }
        }) {}
    }

    fn keeps_more(&mut self, pass: impl FnOnce(&mut Self)) -> bool {
        let before = self.kept.len();
        pass(self);
        self.kept.len() > before
    }

    /// Keeps one pod of the queue, if any can be kept now. Pods that lack company go to the back.
    fn keep_next(&mut self, queue: &mut Queue<'p>, companions: &mut Companions<'p>) -> bool {
        let tenant = self.without_preferences(queue.class);
        let level = self.level(tenant);
        if queue.pods.is_empty() || self.tally.objection(level, &self.tally.floors(level, &[]), queue.locus).is_some() {
            return false;
        }
        for _ in 0..queue.pods.len() {
            let Some((pod, host)) = queue.pods.pop_front() else { break };
            if companions.kept_out_of_turn.contains(&&raw const *pod) {
                continue;
            }
            if self.room_on(host, level) > 0 {
                self.keep((tenant, pod), host);
                return true;
            }
            if level.footprint.needs_company() {
                if self.keep_with_company((tenant, pod), host, companions) {
                    return true;
                }
                queue.pods.push_back((pod, host));
            }
        }
        false
    }

    /// Keeps a pod together with the pods that it must be beside, as it was planned, before others skew its spread.
    fn keep_with_company(&mut self, member: Member<'p>, host: HostId, companions: &mut Companions<'p>) -> bool {
        let Some(mates) = companions.by_host.get(&host) else { return false };
        let mut party = Vec::new();
        self.gather(member, host, mates, MAX_CHAIN, &mut party);
        let tenants: Vec<_> = party.iter().map(|(tenant, _)| *tenant).collect();
        if self.seats_on(&tenants, host).is_none() {
            return false;
        }
        companions.kept_out_of_turn.extend(party.iter().map(|(_, pod)| &raw const **pod));
        party.into_iter().for_each(|member| self.keep(member, host));
        true
    }

    /// Adds a pod to the party, after those of its mates that give it the company which the host lacks.
    fn gather(
        &self,
        member: Member<'p>,
        host: HostId,
        mates: &[Member<'p>],
        links: usize,
        party: &mut Vec<Member<'p>>,
    ) {
        let level = self.level(member.0);
        for rule in level.footprint.rules.iter().filter(|_| links > 0) {
            let HostRule::Beside { counter, own } = *rule else { continue };
            let suits = |(other, _): &Member| self.level(*other).footprint.marks.contains(&counter);
            let is_met = self.hosts[host].occupancy.count(counter) > 0
                || (own && self.tally.is_first(level, counter))
                || party.iter().any(suits);
            if !is_met && let Some(mate) = mates.iter().find(|mate| mate.0 != member.0 && suits(mate)) {
                self.gather(*mate, host, mates, links - 1, party);
            }
        }
        party.push(member);
    }

    fn keep(&mut self, (tenant, pod): Member<'p>, host: HostId) {
        let level = self.level(tenant);
        self.tally.rely_on(level, &self.tally.floors(level, &[]));
        self.occupy(host, tenant, 1);
        self.count_in(self.hosts[host].locus, tenant.class, 1);
        self.replicas.shift(self.problem.owners.of(pod), None, Some(host));
        self.kept.push((pod, host));
    }

    /// By class, the pending pods that were not kept.
    pub fn not_kept(&self) -> Vec<Vec<&'p Pod>> {
        let kept: FxHashSet<_> = self.kept.iter().map(|(pod, _)| &raw const **pod).collect();
        let is_waiting = |pod: &&Pod| !kept.contains(&&raw const **pod);
        self.problem
            .demand
            .classes
            .iter()
            .map(|class| class.pods.iter().copied().filter(is_waiting).collect())
            .collect()
    }

    fn without_preferences(&self, class: ClassId) -> Tenant {
        Tenant { class, level: self.problem.demand.classes[class].levels.len() - 1 }
    }
}
