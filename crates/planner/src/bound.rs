//! A cost that no fleet for the same pods can beat.
//!
//! Any set of resource prices under which no node is worth more than it costs gives such a bound: the worth of the
//! pods. The simplex method proposes prices, and they are then scaled until that holds for certain.

use tenon_model::keys;

use crate::{
    OrderedMap,
    amounts::{Amounts, PODS},
    covering_lp::CoveringLp,
    demand::{HostRule, counters::Counted, filter::FilterId},
    place::fleet::Fleet,
    problem::Problem,
};

/// Filters that get prices of their own, largest demand first. Each costs a pass over all offerings.
const MAX_FILTERS: usize = 64;

/// Resources, and last the number of nodes.
type Vector = Vec<f64>;

struct Offer {
    price: f64,
    room: Vector,
}

/// Everything that a fleet could be made of.
struct Capacity {
    /// Any number of each. The existing nodes come first, then each template's rooms.
    offers: Vec<Offer>,
    existing: usize,
    /// By template and room id, the position in `offers`.
    positions: Vec<Vec<Option<usize>>>,
    /// Unmanaged nodes and reservations: there is only so much of them, and it is counted as free.
    free: Vector,
}

pub fn lower_bound(problem: &Problem, fleet: &Fleet) -> f64 {
    let dimensions = &problem.demand.dimensions;
    let (capacity, running) = Capacity::new(problem);
    let mut by_filter = OrderedMap::<FilterId, (Amounts, u32)>::default();
    for (class, waiting) in problem.demand.classes.iter().zip(&fleet.waiting) {
        let bare = class.bare();
        let placed = class.pods.len() as u32 - waiting;
        // kube-scheduler may stack pods that spread by host name, so only anti-affinity and ports force nodes.
        let is_solitary = bare.footprint.rules.iter().any(|rule| {
            matches!(*rule, HostRule::AtMost { counter, own: true, .. }
                if !matches!(problem.demand.counters[counter].counted, Counted::PickedAndStaying(_)))
        });
        let (demand, nodes) = by_filter.entry(bare.existing_nodes).or_insert_with(|| (dimensions.zero(), 0));
        demand.add(&bare.footprint.requests, placed.into());
        *nodes = (*nodes).max(if is_solitary { placed } else { placed.min(1) });
    }
    let mut total = running.clone();
    let mut most_nodes = u32::from(running[PODS] > 0);
    for (demand, nodes) in by_filter.values() {
        total.add(demand, 1);
        most_nodes = most_nodes.max(*nodes);
    }
    by_filter.retain(|_, (demand, _)| demand[PODS] > 0);
    by_filter.sort_by_cached_key(|_, (demand, _)| std::cmp::Reverse(demand.bulk()));

    let everyone = (vector(&total, most_nodes), (0..capacity.offers.len()).collect());
    let filtered = by_filter.iter().take(MAX_FILTERS);
    let filtered: Vec<_> =
        filtered.map(|(id, (demand, nodes))| (vector(demand, *nodes), capacity.passing(problem, *id))).collect();
    // Pods that can use only expensive types are worth more than the common prices say, and the other way round.
    let common_first = capacity.ascend([&everyone].into_iter().chain(&filtered));
    common_first.max(capacity.ascend(filtered.iter().chain([&everyone])))
}

fn vector(amounts: &Amounts, nodes: u32) -> Vector {
    amounts.iter().map(|amount| (*amount).max(0) as f64).chain([nodes.into()]).collect()
}

impl Capacity {
    /// Also returns the requests of the pods that already run.
    fn new(problem: &Problem) -> (Self, Amounts) {
        let dimensions = &problem.demand.dimensions;
        let mut running = dimensions.zero();
        let mut free = dimensions.zero();
        let mut free_nodes = 0;
        let mut existing = OrderedMap::<Amounts, f64>::default();
        for node in problem.nodes.iter().map(|each| each.node) {
            let mut room = dimensions.of_node(&node.allocatable, &node.volume_limits);
            let mut load = dimensions.zero();
            for pod in node.pods.iter().filter(|pod| !pod.terminating) {
                let (amounts, sign) = if pod.spec.daemon_set.is_some() { (&mut room, -1) } else { (&mut load, 1) };
                amounts.add(&dimensions.of_pod(&pod.spec), sign);
            }
            room.raise_to(&load);
            running.add(&load, 1);
            if node.price > 0.0 && node.labels.get(keys::CAPACITY_TYPE).is_none_or(|kind| kind != keys::RESERVED) {
                existing.entry(room).and_modify(|price| *price = price.min(node.price)).or_insert(node.price);
            } else {
                free.add(&room, 1);
                free_nodes += 1;
            }
        }
        let mut offers: Vec<_> =
            existing.iter().map(|(room, price)| Offer { price: *price, room: vector(room, 1) }).collect();
        let mut positions = Vec::new();
        for template in &problem.supply.templates {
            let mut position = vec![None; template.room_ids()];
            for id in template.allowed.intersection(&template.offerings.available) {
                let offering = template.offerings.entries[id].offering;
                if offering.reservation.is_none() && position[template.room_id(id)].is_some() {
                    continue;
                }
                let Some(room) = template.room(id) else { continue };
                if let Some(reservation) = &offering.reservation {
                    free.add(&room, reservation.remaining.into());
                    free_nodes = reservation.remaining.saturating_add(free_nodes);
                } else {
                    position[template.room_id(id)] = Some(offers.len());
                    offers.push(Offer { price: offering.price, room: vector(&room, 1) });
                }
            }
            positions.push(position);
        }
        (Self { offers, existing: existing.len(), positions, free: vector(&free, free_nodes) }, running)
    }

    fn passing(&self, problem: &Problem, filter: FilterId) -> Vec<usize> {
        let mut offers: fixedbitset::FixedBitSet = (0..self.existing).collect();
        for (template, positions) in problem.supply.templates.iter().zip(&self.positions) {
            let passing = template.passing(&problem.demand.filters[filter]);
            offers.extend(passing.ones().filter_map(|offering| positions[template.room_id(offering)]));
        }
        offers.ones().collect()
    }

    /// Dual ascent: prices each demand against the part of its offers' prices that earlier demands have not claimed.
    fn ascend<'a>(&self, demands: impl Iterator<Item = &'a (Vector, Vec<usize>)>) -> f64 {
        let mut unclaimed: Vec<_> = self.offers.iter().map(|offer| offer.price).collect();
        let mut bound = 0.0;
        for (demand, offers) in demands {
            let demand: Vector = demand.iter().zip(&self.free).map(|(wanted, free)| (wanted - free).max(0.0)).collect();
            let highest_price = offers.iter().fold(0.0, |most, id| f64::max(most, unclaimed[*id]));
            let mut lp = CoveringLp::new(demand.clone(), 2.0 * highest_price * (demand[PODS] + 1.0));
            for id in offers {
                lp.add(unclaimed[*id], self.offers[*id].room.iter().copied().enumerate());
            }
            lp.solve();
            let prices = lp.prices();
            let worth = |room: &Vector| -> f64 {
                room.iter().zip(&demand).zip(&prices).map(|((room, wanted), price)| room.min(*wanted) * price).sum()
            };
            let worths: Vec<_> = offers.iter().map(|id| worth(&self.offers[*id].room)).collect();
            let ratios =
                offers.iter().zip(&worths).filter(|(_, worth)| **worth > 0.0).map(|(id, worth)| unclaimed[*id] / worth);
            // Rounding must never lift the bound above a fleet that meets it exactly.
            let scale = ratios.fold(1.0, f64::min) * (1.0 - 1e-10);
            for (id, worth) in offers.iter().zip(&worths) {
                unclaimed[*id] = (unclaimed[*id] - scale * worth).max(0.0);
            }
            bound += scale * worth(&demand);
        }
        bound
    }
}
