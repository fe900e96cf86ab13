//! Warns of nodes that stay in a zone which their pool no longer has.

use std::collections::BTreeMap;

use tenon_model::{DisruptionInput, DisruptionReason, Move, Node, Offering, Pool, Snapshot, Text, keys};

use crate::step::Step;

/// By pool and zone, the drifted nodes that a review may remove, if it finds room for their pods.
#[derive(Default)]
pub struct RemovedZones(BTreeMap<(Text, Text), Vec<Text>>);

fn has_zone(pool: &Pool, zone: &str) -> bool {
    let mut on_zone = pool.requirements.iter().filter(|each| keys::stable_label(&each.requirement.key) == keys::ZONE);
    let mut offerings = pool.catalog.types.iter().flat_map(|instance_type| &instance_type.offerings);
    on_zone.all(|each| each.requirement.allows(Some(zone)))
        && (pool.catalog.types.is_empty() || offerings.any(|offering: &Offering| offering.zone() == zone))
}

impl RemovedZones {
    pub fn of(snapshot: &Snapshot, review: &DisruptionInput) -> Self {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for pool in &snapshot.pools {
            if review
                .pools
                .get(&pool.name)
                .is_none_or(|rules| rules.budgets[DisruptionReason::Drifted as usize].nodes == 0)
            {
                continue;
            }
            let may_go = |node: &&Node| {
                let standing = review.nodes.get(&node.name);
                standing.is_some_and(|it| it.drift.is_some() && it.blocker_of(DisruptionReason::Drifted).is_none())
            };
            for node in snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name)).filter(may_go) {
                if let Some(zone) = node.labels.get(keys::ZONE).filter(|zone| !has_zone(pool, zone)) {
                    found.entry((pool.name.clone(), zone.clone())).or_default().push(node.name.clone());
                }
            }
        }
        Self(found)
    }

    /// For a review that found no move at all: any other may have taken the budget or the room.
    pub fn warn_unless_moving(&self, step: &mut Step, moves: &[Move]) {
        if !moves.is_empty() {
            return;
        }
        for ((pool, zone), nodes) in &self.0 {
            let (Some(pool), Some(first)) = (step.inventory.pool(pool), nodes.first()) else { continue };
            step.warn(&**pool, "NodesStayInRemovedZone", || {
                format!(
                    "{} node(s) stay in zone {zone}, which the pool no longer has, because their pods fit nowhere \
                     else. `tenon explain node/{first}` says why. If they must spread over zones, delete the zone's \
                     NodeClaims: kube-scheduler counts a zone for as long as it has a Node",
                    nodes.len()
                )
            });
        }
    }
}
