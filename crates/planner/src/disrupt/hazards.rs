//! What a move would do to its pods' services, although every pod has a place on paper.

use tenon_model::Objection;

use super::{cast::Mover, company::Group, rest::Packing};
use crate::{
    OrderedMap,
    owners::OwnerId,
    place::{
        fleet::{Fleet, HostId},
        separation::allowance,
    },
};

#[derive(Default)]
pub struct Hazards {
    /// The owners whose replicas it gathers, each with a node that one of them leaves, and its allowance.
    pub gathered: OrderedMap<OwnerId, (HostId, f64)>,
    /// Each with the node that the pod leaves.
    pub objections: Vec<(HostId, Objection)>,
}

impl Hazards {
    /// Takes the fleet once these pods are on these hosts.
    pub fn find_gathered<'a, 'p: 'a>(&mut self, fleet: &Fleet, landed: impl Iterator<Item = &'a (Mover<'p>, HostId)>) {
        let problem = fleet.problem;
        let mut most = OrderedMap::default();
        for &(mover, host) in landed {
            let Some(owner) = mover.owner else { continue };
            let most = *most.entry(owner).or_insert_with(|| problem.owners.half_or_present(owner));
            if fleet.replicas.on(owner, host) > most
                && !problem.demand.classes[mover.class].levels[0].footprint.gathers()
            {
                let price = match fleet.hosts[host].shape {
                    Some(shape) => problem.market.shapes[shape].price,
                    None => problem.nodes[host].node.price,
                };
                self.gathered.insert(owner, (mover.host, allowance(price)));
            }
        }
    }

    /// Takes what is left once kube-scheduler has placed the pods that can leave one at a time.
    pub fn find_stranded(&mut self, rest: &Packing, groups: &[Group]) {
        let classes = &rest.fleet.problem.demand.classes;
        let homeless = rest.homeless.iter().filter(|mover| classes[mover.class].bare().footprint.needs_company());
        for mover in homeless.chain(groups.iter().filter_map(|group| group.stranded.as_ref())) {
            self.objections.push((mover.host, Objection::StrandsPod { pod: mover.pod.name.clone() }));
        }
    }

    /// A budget that allows fewer evictions than a group has pods would wait for ever for the first one's successor.
    pub fn find_deadlocked(&mut self, groups: &[Group]) {
        for group in groups {
            let mut by_budget = OrderedMap::<_, (u32, Vec<&Mover>)>::default();
            for mover in &group.movers {
                if let Some(budget) = &mover.pod.budget {
                    by_budget.entry(&budget.name).or_insert((budget.allowed, Vec::new())).1.push(mover);
                }
            }
            for (budget, (allowed, movers)) in by_budget {
                if movers.len() > allowed.max(1) as usize {
                    let (pod, pods, budget) = (movers[0].pod.name.clone(), movers.len(), budget.clone());
                    self.objections.push((movers[0].host, Objection::MustLeaveTogether { pod, pods, budget }));
                }
            }
        }
    }

    /// What keeping the gathered replicas apart may cost, per hour.
    pub fn allowance(&self) -> f64 {
        self.gathered.values().fold(0.0, |sum, (_, allowance)| sum + allowance)
    }
}
