//! Pod affinity by host name: such a pod is seated together with the pods that it must be beside.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    fleet::{ClassId, Fleet, HostId, Tenant},
    separation::ALLOWANCE,
};
use crate::{
    demand::{HostRule, Level, counters::CounterId},
    occupancy::Occupancy,
    supply::{ShapeId, loci::LocusId},
};

/// Pods that must be beside pods that must be beside others: real chains have two or three links.
pub(super) const MAX_CHAIN: usize = 4;

/// Waiting pods that must be beside a member of a party, or beside another of its followers.
pub struct Follower {
    pub tenant: Tenant,
    /// How many a new node should hold beside the party.
    wanted: u32,
    /// How many any node must hold, so that the parties still to come can take the rest.
    needed: u32,
    /// No other party is to come, so the cap on its replicas does not hold.
    pub overflows: bool,
}

impl<'p> Fleet<'p> {
    /// Puts each class after those that must be beside it, which bring it along. Alone, it would get no room for them.
    pub fn followers_first(&self, classes: Vec<ClassId>) -> Vec<ClassId> {
        let footprint = |class: ClassId| &self.level(self.tenant(class)).footprint;
        let mut by_counter = FxHashMap::<CounterId, Vec<ClassId>>::default();
        for &class in &classes {
            footprint(class).company().for_each(|counter| by_counter.entry(counter).or_default().push(class));
        }
        if by_counter.is_empty() {
            return classes;
        }
        let (mut ordered, mut seen) = (Vec::with_capacity(classes.len()), FxHashSet::default());
        // Each class, and whether its followers have been put in order.
        let mut stack: Vec<_> = classes.into_iter().rev().map(|class| (class, false)).collect();
        while let Some((class, is_due)) = stack.pop() {
            if is_due {
                ordered.push(class);
            } else if seen.insert(class) {
                stack.push((class, true));
                let followers = footprint(class).marks.iter().filter_map(|counter| by_counter.remove(counter));
                stack.extend(followers.flatten().rev().map(|follower| (follower, false)));
            }
        }
        ordered
    }

    /// Seats one pod and its companions on one of the `roomy` hosts from position `from`, or else on a new one.
    pub fn seat_with_company(
        &mut self,
        tenant: Tenant,
        roomy: &[HostId],
        from: usize,
    ) -> Option<(HostId, Vec<Follower>)> {
        let parties = self.parties(tenant, MAX_CHAIN);
        let (party, host, followers) = parties.into_iter().find_map(|party| {
            let followers = self.followers(&party);
            Some((party.clone(), self.seat_for(&party, &followers, roomy, from)?, followers))
        })?;
        for member in party {
            let level = self.level(member);
            self.tally.rely_on(level, &self.tally.floors(level, &[]));
            self.place(host, member, 1);
        }
        Some((host, followers))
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

    /// A host that exists will do if it holds the followers that it must, or as many as a new one would.
    fn seat_for(&mut self, party: &[Tenant], followers: &[Follower], roomy: &[HostId], from: usize) -> Option<HostId> {
        let last = *party.last()?;
        let needed: u32 = followers.iter().map(|follower| follower.needed).sum();
        let mut best: Option<(u32, HostId)> = None;
        for &host in &roomy[from..] {
            if self.room_under_cap(Some(host), last) == 0 {
                continue;
            }
            let Some(rest) = self.seats_on(party, host) else { continue };
            let held = self.followers_held(rest, followers, |each| each.needed, |level| self.admits(host, level));
            if held == needed {
                return Some(host);
            }
            if best.is_none_or(|(most, _)| held > most) {
                best = Some((held, host));
            }
        }
        match self.new_seat(party, followers) {
            Some((held, shape)) if best.is_none_or(|(most, _)| held > most) => {
                let is_dear = self.problem.market.shapes[shape].price > ALLOWANCE;
                let only_cap_refuses = |host: &HostId| self.room_on(*host, self.level(last)) > 0;
                let shares = is_dear && self.cap_of(last).is_some() && roomy.iter().any(only_cap_refuses);
                (!shares).then(|| self.launch(shape))
            }
            _ => best.map(|(_, host)| host),
        }
    }

    /// What is left of a host once the party is on it.
    pub(super) fn seats_on(&mut self, party: &[Tenant], host: HostId) -> Option<Occupancy> {
        if !party.iter().all(|member| self.room_ignoring_company(host, self.level(*member))) {
            return None;
        }
        let rest = self.seats(party, self.hosts[host].occupancy.clone())?;
        self.domains_admit(party, self.hosts[host].locus).then_some(rest)
    }

    fn room_ignoring_company(&self, host: HostId, level: &Level) -> bool {
        level.footprint.requests.fits_in(&self.hosts[host].occupancy.free) && self.admits(host, level)
    }

    /// The cheapest shape of the best rank that holds as many followers as any, and how many that is.
    fn new_seat(&mut self, party: &[Tenant], followers: &[Follower]) -> Option<(u32, ShapeId)> {
        let (problem, last) = (self.problem, *party.last()?);
        let market = &problem.market;
        let mut seats = Vec::new();
        for (lane_id, lane) in market.lanes.iter().enumerate() {
            if self.closed_lanes.contains(lane_id)
                || !party.iter().all(|member| lane.admits(self.level(*member)))
                || !self.domains_admit(party, lane.traits.locus)
            {
                continue;
            }
            let is_zoneless =
                party.iter().any(|member| problem.is_zoneless(lane.traits.locus, &self.level(*member).axes));
            let crowding = self.tally.crowding(&problem.demand.classes[last.class].tallies, lane.traits.locus);
            for id in lane.shapes.clone().filter(|id| self.budget.affords(&market.shapes[*id].charges)) {
                let shape = &market.shapes[id];
                let Some(rest) = self.seats(party, shape.occupancy()) else { continue };
                let held = self.followers_held(rest, followers, |each| each.wanted, |level| lane.admits(level));
                let merit = Reverse((lane.traits.rank, held));
                seats.push((merit, is_zoneless, shape.last_resort, crowding, shape.price.to_bits(), id));
            }
        }
        let (Reverse((_, held)), .., shape) = seats.into_iter().min()?;
        Some((held, shape))
    }

    fn followers_held(
        &self,
        mut rest: Occupancy,
        followers: &[Follower],
        count: impl Fn(&Follower) -> u32,
        admits: impl Fn(&Level) -> bool,
    ) -> u32 {
        let mut held = 0;
        for follower in followers {
            let level = self.level(follower.tenant);
            let pods = if admits(level) { rest.room_for(&level.footprint).min(count(follower)) } else { 0 };
            if pods > 0 {
                rest.add(&level.footprint, pods);
                held += pods;
            }
        }
        held
    }

    /// Each comes after the follower that it must be beside.
    fn followers(&self, party: &[Tenant]) -> Vec<Follower> {
        let companions = party.iter().filter(|member| Some(*member) != party.last());
        let places =
            |member: &Tenant| if self.level(*member).footprint.gathers() { 1 } else { self.waiting[member.class] };
        let parties = companions.map(places).min().unwrap_or(1).max(1);
        let mut marks: Vec<_> = party.iter().flat_map(|member| &self.level(*member).footprint.marks).copied().collect();
        let mut candidates: Vec<_> = (0..self.waiting.len()).filter(|class| self.waiting[*class] > 0).collect();
        let mut followers = Vec::new();
        for _ in 0..MAX_CHAIN {
            let follows = |class: &mut ClassId| {
                self.level(self.tenant(*class)).footprint.company().any(|counter| marks.contains(&counter))
            };
            let found: Vec<_> = candidates.extract_if(.., follows).collect();
            if found.is_empty() {
                break;
            }
            for tenant in found.into_iter().map(|class| self.tenant(class)) {
                let (footprint, waiting) = (&self.level(tenant).footprint, self.waiting[tenant.class]);
                let seated = party.iter().filter(|member| member.class == tenant.class).count() as u32;
                let overflows = parties == 1 || footprint.gathers();
                let (wanted, needed) = match overflows {
                    true => (waiting, waiting),
                    false => (waiting.min(self.room_under_cap(None, tenant)), waiting.div_ceil(parties)),
                };
                let [wanted, needed] = [wanted.max(needed), needed].map(|pods| pods.saturating_sub(seated));
                followers.push(Follower { tenant, wanted, needed, overflows });
                marks.extend(&footprint.marks);
            }
        }
        followers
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
