//! One rank's packing problem.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::{Bin, Load, Order};
use crate::{
    OrderedSet,
    amounts::{Amounts, CPU, MEMORY, PODS},
    demand::{Footprint, counters::CounterId},
    supply::{LaneId, Market, Shape, ShapeId, budget::Budget},
};

pub type JobId = usize;
pub type ReachId = usize;

/// Added to every price, for the node and for each CPU, so that fewer and smaller nodes win ties and free
/// offerings have a price to divide by. It is ten thousand times less than a CPU costs.
const NOMINAL_PRICE: f64 = 1e-6;

pub struct Job<'a> {
    pub footprint: &'a Footprint,
    pub alone: Amounts,
    pub cap: Option<(CounterId, u32)>,
    pub reach: ReachId,
}

/// A set of lanes that some jobs may use.
pub struct Reach {
    pub lanes: FixedBitSet,
    pub width: usize,
    pub shapes: Vec<ShapeId>,
}

pub struct Workload<'a> {
    pub market: &'a Market<'a>,
    pub jobs: Vec<Job<'a>>,
    pub reaches: Vec<Reach>,
    /// By shape, what the search minimizes.
    pub costs: Vec<f64>,
    /// By shape, an id shared with those of equal room and price in other lanes.
    pub twins: Vec<usize>,
    /// By shape, an id shared with those that have about as much memory for each CPU.
    pub proportions: Vec<usize>,
    /// The most pods that any shape holds.
    pub most_pods: i64,
}

impl<'a> Workload<'a> {
    /// Also returns the pods that some affordable shape in `tier` holds.
    pub fn new(
        market: &'a Market<'a>,
        orders: &[Order<'a>],
        left: &[u32],
        tier: Range<LaneId>,
        budget: &Budget,
    ) -> (Self, Load) {
        let (mut reaches, mut by_pointer) = (OrderedSet::<FixedBitSet>::default(), FxHashMap::default());
        let job = |order: &Order<'a>| {
            let within_tier = || order.lanes.ones().filter(|lane| tier.contains(lane)).collect();
            let reach =
                *by_pointer.entry(&raw const *order.lanes).or_insert_with(|| reaches.insert_full(within_tier()).0);
            Job { footprint: order.footprint, alone: order.footprint.alone(), cap: order.footprint.cap(), reach }
        };
        let jobs: Vec<_> = orders.iter().map(job).collect();
        let fits = |job: &Job| market.offers(&reaches[job.reach], &job.alone, budget).next().is_some();
        let load = left.iter().copied().enumerate().filter(|&(job, pods)| pods > 0 && fits(&jobs[job])).collect();

        let reach = |lanes: FixedBitSet| Reach {
            shapes: lanes.ones().flat_map(|lane| market.lanes[lane].shapes.clone()).collect(),
            width: lanes.count_ones(..),
            lanes,
        };
        let mut kinds = OrderedSet::default();
        let twins =
            market.shapes.iter().map(|shape| kinds.insert_full((&shape.room, shape.price.to_bits())).0).collect();
        let proportions = market.shapes.iter().map(proportion).collect();
        let costs = market.shapes.iter().map(nominal_cost).collect();
        let most_pods = market.shapes.iter().map(|shape| shape.room[PODS]).max().unwrap_or(0);
        (
            Self {
                market,
                jobs,
                most_pods,
                reaches: reaches.into_iter().map(reach).collect(),
                costs,
                twins,
                proportions,
            },
            load,
        )
    }

    /// Prices each shape by the share of the budget that it takes, for when a limit is scarcer than money.
    pub fn spare(&mut self, budget: &Budget) {
        let dearest = self.costs.iter().copied().fold(0.0, f64::max);
        for (cost, shape) in self.costs.iter_mut().zip(&self.market.shapes) {
            let shares = shape.charges.iter().map(|&(meter, amount)| amount as f64 / budget.left(meter).max(1) as f64);
            *cost = shares.fold(0.0, f64::max) + 1e-3 * *cost / dearest;
        }
    }

    pub fn cost(&self, bins: &[Bin]) -> f64 {
        bins.iter().map(|bin| self.costs[bin.shape]).sum()
    }

    pub fn shape(&self, shape: ShapeId) -> &'a Shape {
        &self.market.shapes[shape]
    }
}

/// In powers of two, as clouds' families go. Usable memory is a little under the round figure, so round up.
fn proportion(shape: &Shape) -> usize {
    let mebibytes_per_cpu = (shape.room[MEMORY] >> 20) * 1000 / shape.room[CPU].max(1);
    (mebibytes_per_cpu * 3 / 2).max(1).ilog2() as usize
}

fn nominal_cost(shape: &Shape) -> f64 {
    shape.price + NOMINAL_PRICE * (1.0 + shape.room.bulk() as f64 / 1000.0)
}
