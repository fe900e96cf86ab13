//! Shadow prices: what each resource would cost if the remaining pods could be poured into fractions of nodes.

use super::{
    stock::{GroupId, PileId, Stock},
    workload::Workload,
};
use crate::{
    amounts::{Amounts, PODS},
    cover::Cover,
    supply::{ShapeId, budget::Budget},
};

/// Prices stand until the demand has shrunk to this share; a greedy pass drifts little in between.
const FRESH_SHARE: f64 = 0.96;
/// A crowd that needs this share of the nodes to come gets a place on each, or it would be left with none to share.
const URGENT_SHARE: f64 = 0.3;
/// Only the largest crowds are forced onto a node; the rest must leave room for a good fill.
const MAX_URGENT: usize = 24;
/// Enough to outweigh the differences between good fills, and too little to excuse a bad one.
const FAVOUR: f64 = 0.01;

pub struct Urgent {
    pub piles: Vec<PileId>,
    pub cap: u32,
    /// What a node is worth for taking its full share of this crowd.
    pub premium: f64,
}

#[derive(Default)]
pub struct Quote {
    /// By dimension.
    pub prices: Vec<f64>,
    /// The fractional cost of the demand that it was made for.
    pub cost: f64,
    pub urgent: Vec<Urgent>,
    /// Shapes by the most that a fill could be worth for their price, best first. Empty until `rank` is called.
    pub ranking: Vec<(f64, ShapeId)>,
    per_node: f64,
    /// The shapes that the program buys, by twin, each with its share of the cost.
    mix: Vec<(usize, f64)>,
    pub demand: Amounts,
}

impl Quote {
    pub fn is_stale(&self, demand: &Amounts) -> bool {
        self.prices.is_empty()
            || demand.iter().zip(self.demand.iter()).any(|(now, then)| (*now as f64) < FRESH_SHARE * *then as f64)
    }

    pub fn new(workload: &Workload, stock: &Stock, group: GroupId, budget: &Budget, work: &mut u64) -> Self {
        let demand = stock.shared_demand(group);
        let nearby = stock.groups[group].neighbours.iter().flat_map(|other| &stock.groups[*other].crowds);
        let mut crowds: Vec<_> = nearby.map(|crowd| (stock.nodes_for(crowd), crowd)).collect();
        let most_nodes = crowds.iter().fold(1.0, |most, (nodes, _)| f64::max(most, *nodes));

        let shapes = &workload.reaches[stock.groups[group].reach].shapes;
        let dearest = shapes.iter().fold(0.0, |most, shape| f64::max(most, workload.costs[*shape]));
        let rows = demand.iter().map(|amount| *amount as f64).chain([most_nodes]).collect();
        let mut cover = Cover::new(rows, 2.0 * dearest * demand[PODS] as f64);
        let shapes: Vec<_> = shapes.iter().filter(|id| budget.affords(&workload.shape(**id).charges)).collect();
        for &&id in &shapes {
            let room = workload.shape(id).room.iter().map(|amount| *amount as f64);
            cover.add(workload.costs[id], room.chain([1.0]).enumerate());
        }
        *work += cover.solve() / 8;
        let mut prices = cover.prices();
        let per_node = prices.pop().unwrap_or(0.0);

        let share = |(at, nodes): (usize, f64)| {
            (workload.twins[*shapes[at]], nodes * workload.costs[*shapes[at]] / cover.cost())
        };
        let mix = cover.purchases().map(share).collect();
        let nodes_to_come: f64 = cover.purchases().map(|(_, nodes)| nodes).sum();
        crowds.retain(|(nodes, _)| *nodes > 1.0 && *nodes >= URGENT_SHARE * nodes_to_come);
        crowds.sort_by(|a, b| b.0.total_cmp(&a.0));
        let urgent = crowds.into_iter().take(MAX_URGENT).map(|(nodes, (piles, cap))| Urgent {
            piles: piles.iter().rev().copied().filter(|pile| stock.piles[*pile].left > 0).collect(),
            cap: *cap,
            premium: per_node * nodes / most_nodes,
        });
        // With no crowd to credit it to, the price of being a node at all is shared among the pods.
        let urgent: Vec<_> = urgent.collect();
        let per_node = if urgent.is_empty() {
            prices[PODS] += per_node / demand[PODS].max(1) as f64;
            0.0
        } else {
            per_node
        };
        Self { prices, cost: cover.cost(), urgent, ranking: Vec::new(), per_node, mix, demand }
    }

    /// All shapes in the program's mix look equally good at its prices, yet buying more of one than the mix holds
    /// leaves a lopsided rest. This factor tips the balance towards those that it holds most of.
    pub fn favour(&self, twin: usize) -> f64 {
        1.0 + FAVOUR * self.mix.iter().filter(|(each, _)| *each == twin).map(|(_, share)| share).sum::<f64>()
    }

    pub fn rank(&mut self, workload: &Workload, stock: &Stock, group: GroupId) {
        let group = &stock.groups[group];
        let reach = &workload.reaches[group.reach];
        let mut ranked = Vec::with_capacity(reach.shapes.len());
        for lane in reach.lanes.ones() {
            let mut admitted = Amounts::zero(self.demand.len());
            let others = group.neighbours.iter().map(|other| &stock.groups[*other]);
            for other in others.filter(|other| workload.reaches[other.reach].lanes.contains(lane)) {
                admitted.add(&other.demand, 1);
            }
            for id in workload.market.lanes[lane].shapes.clone() {
                let mut usable = workload.shape(id).room.clone();
                usable.lower_to(&admitted);
                let potential =
                    (usable.worth(&self.prices) + self.per_node) / workload.costs[id] * self.favour(workload.twins[id]);
                ranked.push((workload.shape(id).last_resort, potential, admitted.bulk(), id));
            }
        }
        ranked.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then(b.2.cmp(&a.2)).then(a.3.cmp(&b.3)));
        self.ranking = ranked.into_iter().map(|(_, potential, _, id)| (potential, id)).collect();
    }
}
