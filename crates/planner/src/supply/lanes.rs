//! Sorts every pool's offerings into lanes and drops the dominated ones.

use std::{cmp::Reverse, collections::BTreeSet};

use fixedbitset::FixedBitSet;
use tenon_model::MinValuesPolicy;

use super::{
    Lane, Rank, Shape, Traits,
    budget::Meters,
    flexibility::Flexibility,
    loci::Loci,
    offerings::{OfferingId, split},
    template::Template,
};
use crate::{OrderedMap, demand::Demand};

/// Offerings that pass the same filters, and which those are.
type Cell = (FixedBitSet, FixedBitSet);

struct Sorter<'p, 'a> {
    meters: &'p Meters<'a>,
    demand: &'p Demand<'p>,
    loci: &'p mut Loci,
    policy: MinValuesPolicy,
    /// The filters of pods, as opposed to those of daemons and of spread constraints.
    wanted: FixedBitSet,
    topology_keys: BTreeSet<&'p str>,
    lanes: OrderedMap<Traits, Vec<Shape>>,
}

pub fn build<'a>(
    templates: &[Template<'a>],
    meters: &Meters<'a>,
    demand: &Demand,
    loci: &mut Loci,
    policy: MinValuesPolicy,
) -> (Vec<Lane>, Vec<Shape>) {
    let wanted = demand.classes.iter().flat_map(|class| &class.levels).map(|level| level.new_nodes).collect();
    let keys = demand.counters.axes.iter().flat_map(|axis| axis.other_keys.iter().chain([&axis.key]));
    let topology_keys = keys.map(|key| key.as_str()).collect();
    let mut sorter = Sorter { meters, demand, loci, policy, wanted, topology_keys, lanes: OrderedMap::default() };
    templates.iter().enumerate().for_each(|(id, template)| sorter.add(id, template));

    let mut sorted = sorter.lanes;
    sorted.retain(|_, shapes| !shapes.is_empty());
    sorted.sort_by_cached_key(|traits, _| Reverse(traits.rank));
    let (mut lanes, mut shapes) = (Vec::new(), Vec::new());
    for (lane, (traits, mut candidates)) in sorted.into_iter().enumerate() {
        candidates.sort_by(|a, b| a.price.total_cmp(&b.price));
        let start = shapes.len();
        shapes.extend(undominated(candidates.into_iter().map(|shape| Shape { lane, ..shape })));
        lanes.push(Lane { traits, shapes: start..shapes.len() });
    }
    (lanes, shapes)
}

/// Takes shapes in order of price.
fn undominated(shapes: impl Iterator<Item = Shape>) -> Vec<Shape> {
    let mut kept: Vec<Shape> = Vec::new();
    for shape in shapes {
        let charged_no_more = |cheaper: &Shape| {
            cheaper.charges.iter().all(|(meter, less)| shape.charges.iter().any(|(m, more)| m == meter && less <= more))
        };
        let beats = |cheaper: &Shape| {
            shape.room.fits_in(&cheaper.room) && cheaper.last_resort <= shape.last_resort && charged_no_more(cheaper)
        };
        if !kept.iter().rev().any(beats) {
            kept.push(shape);
        }
    }
    kept
}

impl<'a> Sorter<'_, 'a> {
    fn add(&mut self, id: usize, template: &Template<'a>) {
        let scopes = self.demand.counters.axes.iter().filter_map(|axis| axis.scope);
        let relevant: FixedBitSet = self.wanted.ones().chain(scopes).collect();
        let passing = relevant.ones().map(|filter| (filter, template.passing(&self.demand.filters[filter])));
        let passing: OrderedMap<_, _> = passing.filter(|(_, offerings)| !offerings.is_clear()).collect();
        let mut available = template.allowed.clone();
        available.intersect_with(&template.offerings.available);

        let no_filters = FixedBitSet::with_capacity(self.demand.filters.count());
        let mut cells: Vec<Cell> = vec![(available.clone(), no_filters.clone())];
        split(&mut cells, &template.offerings.reserved, |_| {});
        for (filter, offerings) in &passing {
            split(&mut cells, offerings, |admits| admits.insert(*filter));
        }
        let has_min_values = template.min_values().values().any(|count| *count > 1);
        let is_strict = has_min_values && self.policy == MinValuesPolicy::Strict;
        if has_min_values {
            // A cell may be too narrow for minValues where each of its filters alone is not.
            let narrower = cells.iter().flat_map(|(offerings, admits)| {
                let alone = admits.intersection(&self.wanted).map(|filter| {
                    let implied = |other: &usize| !self.wanted[*other] || passing[&filter].is_subset(&passing[other]);
                    let mut fewer = no_filters.clone();
                    fewer.extend(admits.ones().filter(implied));
                    (offerings.clone(), fewer)
                });
                alone.filter(|(_, fewer)| *fewer != *admits).collect::<Vec<_>>()
            });
            cells.extend(narrower.collect::<Vec<_>>());
        }
        for (offerings, admits) in cells.into_iter().filter(|(_, admits)| !admits.is_disjoint(&self.wanted)) {
            let mut alternatives = available.clone();
            admits.intersection(&self.wanted).for_each(|filter| alternatives.intersect_with(&passing[&filter]));
            let passes = |offering: OfferingId, filter| passing.get(&filter).is_some_and(|set| set.contains(offering));
            for members in self.by_domain(template, &offerings) {
                let label = |key: &str| template.label(members[0], key);
                let locus = self.loci.intern(&self.demand.counters, label, |scope| passes(members[0], scope));
                let reserved = template.offerings.reserved.contains(members[0]);
                let rank = Rank { weight: template.pool.weight, reserved };
                let traits =
                    Traits { rank, admits: admits.clone(), locus, loose_axes: self.loose_axes(template), is_strict };
                let shapes = self.shapes(id, template, &members, alternatives.clone());
                self.lanes.entry(traits).or_default().extend(shapes);
            }
        }
    }

    fn by_domain(&self, template: &Template, offerings: &FixedBitSet) -> Vec<Vec<OfferingId>> {
        let mut groups = vec![offerings.ones().collect::<Vec<_>>()];
        for key in self.topology_keys.iter().filter(|key| template.offerings.decides(key)) {
            let column = template.offerings.column(key);
            let by_value = |group: Vec<OfferingId>| {
                let mut parts = vec![Vec::new(); column.values.len()];
                group.into_iter().for_each(|offering| parts[column.ids[offering] as usize].push(offering));
                parts
            };
            groups = groups.into_iter().flat_map(by_value).filter(|group| !group.is_empty()).collect();
        }
        groups.retain(|group| !group.is_empty());
        groups
    }

    fn loose_axes(&self, template: &Template) -> Vec<usize> {
        let min_values = template.min_values();
        let is_loose = |key: &str| self.policy == MinValuesPolicy::Strict && min_values.get(key) > Some(&1);
        let axes = self.demand.counters.axes.iter().enumerate();
        axes.filter(|(_, axis)| is_loose(&axis.key)).map(|(id, _)| id).collect()
    }

    fn shapes(
        &self,
        id: usize,
        template: &Template<'a>,
        members: &[OfferingId],
        mut alternatives: FixedBitSet,
    ) -> Vec<Shape> {
        let offerings = &template.offerings;
        let shape = |(offering, room): (OfferingId, _)| {
            let entry = &offerings.entries[offering];
            let charges = self.meters.charges(template.pool, entry);
            let counters = template.daemon_counters(offering, self.demand);
            let marks = counters.filter(|counter| self.demand.counters[*counter].axis.is_none()).collect();
            Shape {
                lane: 0,
                template: id,
                offering,
                room,
                price: entry.offering.price,
                charges,
                last_resort: false,
                marks,
            }
        };
        let whole = match offerings.reserved.contains(members[0]) {
            // Each reservation has its own count, so a dearer one of the same type is still of use.
            true => members.iter().filter_map(|each| Some(shape((*each, template.room(*each)?)))).collect(),
            false => undominated(template.rooms(members.iter().copied()).map(shape)),
        };
        let min_values = template.min_values();
        for key in self.topology_keys.iter().filter(|key| offerings.decides(key) && min_values.get(*key) <= Some(&1)) {
            alternatives.intersect_with(&offerings.matching(&offerings.pin(members[0], key)));
        }
        let flexibility = Flexibility::new(template, self.meters, self.policy, alternatives);
        whole.into_iter().flat_map(|shape| flexibility.apply(shape)).collect()
    }
}
