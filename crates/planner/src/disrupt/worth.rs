//! What a node's pods, and its room, would cost on the best nodes for them.

use rustc_hash::FxHashMap;

use super::cast::Cast;
use crate::{
    amounts::Amounts,
    cover::resource_prices,
    demand::filter::FilterId,
    place::fleet::{Fleet, HostId},
    supply::Market,
};

/// Each is per hour.
#[derive(Clone, Copy, Default)]
pub struct Worth {
    pub pods: f64,
    /// The pods and the free room.
    pub whole: f64,
    /// The cheapest single node that holds the pods.
    pub successor: f64,
}

pub struct Appraiser<'c, 'p> {
    cast: &'c Cast<'p>,
    demands: FxHashMap<FilterId, Amounts>,
    prices: FxHashMap<FilterId, Option<Vec<f64>>>,
}

impl<'c, 'p> Appraiser<'c, 'p> {
    pub fn new(cast: &'c Cast<'p>) -> Self {
        let (demand, mut demands) = (&cast.problem.demand, FxHashMap::default());
        for (id, class) in demand.classes.iter().enumerate() {
            let total = demands.entry(cast.level(id).new_nodes).or_insert_with(|| demand.dimensions.zero());
            total.add(&cast.level(id).footprint.requests, class.pods.len() as i64);
        }
        Self { cast, demands, prices: FxHashMap::default() }
    }

    /// A node whose pods no pool can take is worth its price.
    pub fn appraise(&mut self, fleet: &Fleet, host: HostId) -> Worth {
        let (cast, market) = (self.cast, &self.cast.problem.market);
        let price = cast.problem.nodes[host].node.price;
        let levels = || cast.movers[host].iter().map(|mover| cast.level(mover.class));
        let mut load = cast.problem.demand.dimensions.zero();
        levels().for_each(|level| load.add(&level.footprint.requests, 1));
        let mut filters: Vec<_> = levels().map(|level| level.new_nodes).collect();
        filters.sort_unstable();
        filters.dedup();

        let suits = |lane: &usize| filters.iter().all(|filter| market.lanes[*lane].traits.admits.contains(*filter));
        let cheapest = (0..market.lanes.len()).filter(suits).filter_map(|lane| market.holding(lane, &load).next());
        let best = cheapest.min_by(|a, b| market.rank(b).cmp(&market.rank(a)).then(a.price.total_cmp(&b.price)));
        let successor = best.map_or(price, |shape| shape.price);

        let largest = levels().max_by_key(|level| level.footprint.requests.bulk());
        let Some(prices) = largest.and_then(|level| self.prices(level.new_nodes)) else {
            return Worth { pods: price, whole: price, successor };
        };
        let free = fleet.hosts[host].occupancy.free.iter().zip(prices);
        let (pods, free) = (load.worth(prices), free.map(|(free, price)| (*free).max(0) as f64 * price).sum::<f64>());
        Worth { pods, whole: pods + free, successor }
    }

    fn prices(&mut self, filter: FilterId) -> Option<&Vec<f64>> {
        let solve = || prices_for(&self.cast.problem.market, filter, &self.demands[&filter]);
        self.prices.entry(filter).or_insert_with(solve).as_ref()
    }
}

/// What each resource costs on the new nodes that pods with this filter would get.
pub fn prices_for(market: &Market, filter: FilterId, demand: &Amounts) -> Option<Vec<f64>> {
    let lanes = market.lanes.iter().filter(|lane| lane.traits.admits.contains(filter));
    // Reservations are few, so they do not set the price of the rest.
    let rank = lanes.clone().map(|lane| lane.traits.rank).find(|rank| !rank.reserved)?;
    let shapes = lanes.filter(|lane| lane.traits.rank == rank).flat_map(|lane| &market.shapes[lane.shapes.clone()]);
    Some(resource_prices(demand, shapes.map(|shape| (shape.price, &shape.room))))
}
