//! What can be bought, reduced to the few shapes worth considering.

pub mod budget;
mod flexibility;
mod lanes;
pub mod loci;
pub mod offerings;
pub mod template;
mod variants;

use std::{cmp::Reverse, ops::Range, rc::Rc, sync::Arc};

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use tenon_model::{Catalog, Snapshot};

use self::{
    budget::{Budget, Charges, Meters},
    loci::{Loci, LocusId},
    offerings::{OfferingId, Offerings},
    template::Template,
};
use crate::{
    amounts::Amounts,
    demand::{
        Demand, Level,
        counters::{AxisId, CounterId},
        filter::FilterId,
    },
    occupancy::Occupancy,
};

pub type LaneId = usize;
pub type ShapeId = usize;

/// Higher goes first, whatever the price: pool weight, and then capacity that is already paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank {
    pub weight: i32,
    pub reserved: bool,
}

/// Everything but size and price that tells new nodes apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Traits {
    pub rank: Rank,
    /// The filters that its nodes pass.
    pub admits: FixedBitSet,
    pub locus: LocusId,
    /// Axes on which `minValues` forbids a claim to name one domain.
    pub loose_axes: Vec<AxisId>,
    /// Its claims must meet a `minValues`, so it may be closed where other pools' lanes stay open.
    pub is_strict: bool,
}

/// New nodes that take the same pods.
pub struct Lane {
    pub traits: Traits,
    /// Cheapest first.
    pub shapes: Range<ShapeId>,
}

impl Lane {
    pub fn admits(&self, level: &Level) -> bool {
        self.admits_pinned(level.new_nodes, &level.axes)
    }

    pub fn admits_pinned(&self, filter: FilterId, axes: &[AxisId]) -> bool {
        self.traits.admits.contains(filter) && !axes.iter().any(|axis| self.traits.loose_axes.contains(axis))
    }
}

/// A node that no other in its lane beats on room, price and charges at once.
#[derive(Clone, Debug)]
pub struct Shape {
    pub lane: LaneId,
    pub template: usize,
    pub offering: OfferingId,
    pub room: Amounts,
    pub price: f64,
    pub charges: Charges,
    /// It leaves the provider little choice, so it is only for pods that fit nothing else.
    pub last_resort: bool,
    /// The per-node counters that its daemons add to.
    pub marks: Vec<CounterId>,
}

impl Shape {
    /// A new node, with only its daemons on it.
    pub fn occupancy(&self) -> Occupancy {
        let mut occupancy = Occupancy::new(self.room.clone());
        self.marks.iter().for_each(|counter| occupancy.mark(*counter, 1));
        occupancy
    }
}

pub struct Market<'a> {
    /// By falling weight and then by falling name, the order in which equal offers win.
    pub templates: Vec<Template<'a>>,
    pub meters: Meters<'a>,
    /// By falling rank.
    pub lanes: Vec<Lane>,
    pub shapes: Vec<Shape>,
}

impl<'a> Market<'a> {
    pub fn compile(snapshot: &'a Snapshot, demand: &Demand, loci: &mut Loci) -> Self {
        let mut pools: Vec<_> = snapshot.pools.iter().collect();
        pools.sort_by_key(|pool| Reverse((pool.weight, &pool.name)));
        let mut compiled = FxHashMap::default();
        let mut offerings_of = |catalog: &'a Arc<Catalog>| {
            let compile = || Rc::new(Offerings::new(catalog, &demand.dimensions));
            Rc::clone(compiled.entry(Arc::as_ptr(catalog)).or_insert_with(compile))
        };
        let mut templates = Vec::new();
        for pool in pools {
            for labels in variants::label_sets(pool, &offerings_of(&pool.catalog), demand) {
                templates.push(Template::new(pool, offerings_of(pool.catalog_for(&labels)), labels, demand));
            }
        }
        let meters = Meters::new(snapshot);
        let (lanes, shapes) = lanes::build(&templates, &meters, demand, loci, snapshot.settings.min_values_policy);
        Self { templates, meters, lanes, shapes }
    }

    /// The shapes of a lane that hold `amounts`, cheapest first.
    pub fn holding(&self, lane: LaneId, amounts: &Amounts) -> impl Iterator<Item = &Shape> {
        self.shapes[self.lanes[lane].shapes.clone()].iter().filter(|shape| amounts.fits_in(&shape.room))
    }

    /// For each of these lanes in turn, its cheapest affordable shape that holds `amounts`.
    pub fn offers(&self, lanes: &FixedBitSet, amounts: &Amounts, budget: &Budget) -> impl Iterator<Item = &Shape> {
        lanes.ones().filter_map(|lane| self.holding(lane, amounts).find(|shape| budget.affords(&shape.charges)))
    }

    pub fn rank(&self, shape: &Shape) -> Rank {
        self.lanes[shape.lane].traits.rank
    }
}
