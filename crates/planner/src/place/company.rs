//! Pod affinity by host name: such a pod is seated together with the pods that it must be beside.

use std::cmp::Reverse;

use super::fleet::{Fleet, HostId, Tenant};
use crate::{
    demand::{HostRule, Level},
    occupancy::Occupancy,
    supply::loci::LocusId,
};

/// Pods that must be beside pods that must be beside others: real chains have two or three links.
pub(super) const MAX_CHAIN: usize = 4;

impl<'p> Fleet<'p> {
    /// Seats one pod and its companions on one of the `roomy` hosts, or else on a new one.
    pub fn seat_with_company(&mut self, tenant: Tenant, roomy: &[HostId]) -> Option<HostId> {
        let parties = self.parties(tenant, MAX_CHAIN);
        let (party, host) = parties.into_iter().find_map(|party| {
            let host = self.existing_seat(&party, roomy).or_else(|| self.new_seat(&party))?;
            Some((party, host))
        })?;
        for member in party {
            let level = self.level(member);
            self.tally.rely_on(level, &self.tally.floors(level, &[]));
            self.place(host, member, 1);
        }
        Some(host)
    }

    /// The ways to give this pod its company from among the waiting pods, each in binding order.
    fn parties(&self, tenant: Tenant, links: usize) -> Vec<Vec<Tenant>> {
        let mut parties = vec![Vec::<Tenant>::new()];
        for rule in &self.level(tenant).footprint.rules {
            let HostRule::Beside { counter, own } = *rule else { continue };
            if own && self.tally.is_first(self.level(tenant), counter) {
                continue;
            }
            let suits = |other: &Tenant| self.level(*other).footprint.marks.contains(&counter);
            let others = (0..self.waiting.len()).filter(|class| *class != tenant.class && self.waiting[*class] > 0);
            let companions = others.map(|class| self.tenant(class)).filter(|other| links > 0 && suits(other));
            let levels = |other: Tenant| other.level..self.problem.demand.classes[other.class].levels.len();
            let relaxing = companions.flat_map(|other| levels(other).map(move |level| Tenant { level, ..other }));
            let ways: Vec<_> = relaxing.take(2 * MAX_CHAIN).flat_map(|other| self.parties(other, links - 1)).collect();
            let joined = parties.iter().flat_map(|party| match party.iter().any(suits) {
                true => vec![party.clone()],
                false => ways.iter().map(|way| [party.as_slice(), way].concat()).collect(),
            });
            parties = joined.take(2 * MAX_CHAIN).collect();
        }
        parties.iter_mut().for_each(|party| party.push(tenant));
        let seats = |party: &[Tenant], class| party.iter().filter(|member| member.class == class).count() as u32;
        parties.retain(|party| party.iter().all(|member| seats(party, member.class) <= self.waiting[member.class]));
        parties
    }

    pub(super) fn existing_seat(&mut self, party: &[Tenant], roomy: &[HostId]) -> Option<HostId> {
        roomy.iter().copied().find(|&host| {
            party.iter().all(|member| self.room_ignoring_company(host, self.level(*member)))
                && self.seats(party, self.hosts[host].occupancy.clone()).is_some()
                && self.domains_admit(party, self.hosts[host].locus)
        })
    }

    fn room_ignoring_company(&self, host: HostId, level: &Level) -> bool {
        level.footprint.requests.fits_in(&self.hosts[host].occupancy.free) && self.admits(host, level)
    }

    /// Launches the cheapest node of the best rank that seats as many of the party's other followers as any.
    fn new_seat(&mut self, party: &[Tenant]) -> Option<HostId> {
        let market = &self.problem.market;
        let last = *party.last()?;
        let followers = self.followers(party);
        let mut seats = Vec::new();
        for (lane_id, lane) in market.lanes.iter().enumerate() {
            if self.closed_lanes.contains(lane_id)
                || !party.iter().all(|member| lane.admits(self.level(*member)))
                || !self.domains_admit(party, lane.traits.locus)
            {
                continue;
            }
            let crowding = self.tally.crowding(&self.problem.demand.classes[last.class].tallies, lane.traits.locus);
            for id in lane.shapes.clone().filter(|id| self.budget.affords(&market.shapes[*id].charges)) {
                let shape = &market.shapes[id];
                let Some(mut rest) = self.seats(party, Occupancy::new(shape.room.clone())) else { continue };
                let mut more = 0;
                for &(level, waiting) in followers.iter().filter(|(level, _)| lane.admits(level)) {
                    let pods = rest.room_for(&level.footprint).min(waiting);
                    if pods > 0 {
                        rest.add(&level.footprint, pods);
                        more += pods;
                    }
                }
                seats.push((Reverse((lane.traits.rank, more)), shape.last_resort, crowding, shape.price.to_bits(), id));
            }
        }
        let (.., shape) = seats.into_iter().min()?;
        Some(self.launch(shape))
    }

    /// The levels that must be beside a member of the party, each with the pods that would still be waiting.
    fn followers(&self, party: &[Tenant]) -> Vec<(&'p Level, u32)> {
        let is_in_party = |rule: &HostRule| {
            let HostRule::Beside { counter, .. } = rule else { return false };
            party.iter().any(|member| self.level(*member).footprint.marks.contains(counter))
        };
        let others = |class| self.waiting[class] - party.iter().filter(|member| member.class == class).count() as u32;
        let levels = (0..self.waiting.len()).map(|class| (class, self.level(self.tenant(class))));
        let following = levels.filter(|(_, level)| level.footprint.rules.iter().any(is_in_party));
        following.map(|(class, level)| (level, others(class))).collect()
    }

    /// What is left of a node once the party is on it.
    fn seats(&self, party: &[Tenant], mut occupancy: Occupancy) -> Option<Occupancy> {
        for level in party.iter().map(|member| self.level(*member)) {
            if occupancy.room_for(&level.footprint) == 0 || !self.has_company(&occupancy, level) {
                return None;
            }
            occupancy.add(&level.footprint, 1);
        }
        Some(occupancy)
    }

    fn domains_admit(&mut self, party: &[Tenant], locus: LocusId) -> bool {
        let mut counted = 0;
        for &member in party {
            let level = self.level(member);
            if self.tally.objection(level, &self.tally.floors(level, &[]), locus).is_some() {
                break;
            }
            self.count_in(locus, member.class, 1);
            counted += 1;
        }
        party[..counted].iter().for_each(|member| self.count_in(locus, member.class, -1));
        counted == party.len()
    }
}
