//! A move worked out in full, and the rules that it must meet.

use std::sync::Arc;

use tenon_model::{ClaimSpec, DisruptionReason, MinValuesPolicy, Node, Objection, keys};

use super::{candidates::Candidates, cast::Mover, hazards::Hazards};
use crate::{
    claim::{Claims, Thrift, type_count},
    place::fleet::{Fleet, HostId},
};

/// Karpenter's guard against trading a spot node for the one type that is cheapest and likeliest to be reclaimed.
const SPOT_TO_SPOT_TYPES: usize = 15;

pub struct Trial<'p> {
    pub sources: Vec<HostId>,
    pub order_seed: u64,
    /// The fleet afterwards. Its hosts from `first_new` on are the replacements.
    pub fleet: Fleet<'p>,
    pub first_new: HostId,
    /// Each pod with its next host, in the order of eviction.
    pub evictions: Vec<(Mover<'p>, HostId)>,
    /// Each replacement, with the number of evictions after which it opens.
    pub openings: Vec<(usize, HostId)>,
    pub homeless: Vec<Mover<'p>>,
    pub hazards: Hazards,
    pub saving: f64,
    pub work: u64,
}

pub fn is_spot(node: &Node) -> bool {
    node.labels.get(keys::CAPACITY_TYPE).is_some_and(|kind| kind == keys::SPOT)
}

impl<'p> Trial<'p> {
    pub fn nodes(&self) -> impl Iterator<Item = &'p Node> + Clone + use<'p, '_> {
        self.sources.iter().map(|host| self.fleet.problem.nodes[*host].node)
    }

    /// The replacements' claims, and what speaks against the move.
    pub fn claims(
        &self,
        candidates: &Candidates,
        reason: DisruptionReason,
    ) -> (Vec<Arc<ClaimSpec>>, Option<Objection>) {
        let price: f64 = self.nodes().map(|node| node.price).sum();
        let is_cheaper = self.saving > 1e-9 * price;
        let from_spot = self.nodes().all(is_spot);
        let thrift = Thrift {
            // Even if every replacement gets its dearest type, they cost less together than the nodes that go.
            markup: (reason == DisruptionReason::Underutilized && is_cheaper).then(|| price / (price - self.saving)),
            most_spot_types: (reason == DisruptionReason::Underutilized && from_spot && self.sources.len() == 1)
                .then_some(SPOT_TO_SPOT_TYPES),
        };
        let claims = Claims::for_replacements(&self.fleet, thrift).of_new_hosts();

        let spot = claims.iter().filter(|claim| from_spot && claim.capacity_type == keys::SPOT);
        let fewest_spot_types = spot.map(|claim| type_count(claim)).min();
        let is_strict = self.fleet.problem.snapshot.settings.min_values_policy == MinValuesPolicy::Strict;
        let needed = candidates.joint_toll(self.nodes());
        let objection = match fewest_spot_types {
            _ if is_strict && claims.iter().any(|claim| claim.min_values_relaxed) => Some(Objection::MinValues),
            _ if reason != DisruptionReason::Underutilized => None,
            _ if !is_cheaper => Some(Objection::NotCheaper),
            Some(_) if !candidates.review.settings.spot_to_spot => Some(Objection::SpotToSpot),
            Some(found) if self.sources.len() == 1 && found < SPOT_TO_SPOT_TYPES => {
                Some(Objection::TooFewSpotTypes { found, needed: SPOT_TO_SPOT_TYPES })
            }
            _ => (self.saving < needed).then_some(Objection::SavesTooLittle { needed }),
        };
        (claims, objection.or_else(|| self.dangers(candidates, reason).into_iter().next().map(|(_, danger)| danger)))
    }

    /// The hazards that rule the move out, each with a source that is to blame.
    pub fn dangers(&self, candidates: &Candidates, reason: DisruptionReason) -> Vec<(HostId, Objection)> {
        let problem = self.fleet.problem;
        let mut dangers = self.hazards.objections.clone();
        dangers.retain(|(host, danger)| {
            let has_deadline = candidates.standing(problem.nodes[*host].node).is_some_and(|(it, _)| it.has_deadline);
            !(reason == DisruptionReason::Drifted
                && has_deadline
                && matches!(danger, Objection::MustLeaveTogether { .. }))
        });
        // Among several nodes, those that gather nothing would pay for the one that does.
        let pays = self.sources.len() == 1 && self.saving > self.hazards.allowance();
        if reason == DisruptionReason::Underutilized && !pays {
            for (owner, (source, _)) in &self.hazards.gathered {
                dangers.push((*source, Objection::GathersReplicas { owner: problem.owners.name(*owner).clone() }));
            }
        }
        dangers
    }
}
