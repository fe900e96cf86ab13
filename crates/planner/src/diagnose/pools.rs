//! For a pod that no offering holds, finds the pool that comes nearest and what stands in the way.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use tenon_model::{NodeTerm, Operator, Reason, Requirement, Text, ValueSet, keys};

use crate::{
    amounts::Amounts,
    demand::{
        Relaxation,
        counters::Counted,
        filter::{Filter, FilterId},
    },
    ids::IdSet,
    problem::Problem,
    supply::{offerings::OfferingId, template::Template},
};

/// What a template has for a filter if taints are overlooked: the offerings and their largest rooms.
type Finding = Result<(IdSet<OfferingId>, Vec<Amounts>), Box<Reason>>;

pub struct PoolDiagnosis<'p> {
    problem: &'p Problem<'p>,
    findings: FxHashMap<(FilterId, usize), Finding>,
}

impl<'p> PoolDiagnosis<'p> {
    pub fn new(problem: &'p Problem<'p>) -> Self {
        Self { problem, findings: FxHashMap::default() }
    }

    pub fn nearest_miss(&mut self, relaxation: &Relaxation, alone: &Amounts) -> Reason {
        let problem = self.problem;
        let filter = &problem.demand.filters[relaxation.new_nodes];
        let miss = |(id, template): (usize, &Template)| {
            let finding = self
                .findings
                .entry((relaxation.new_nodes, id))
                .or_insert_with(|| matching_offerings(problem, template, filter));
            let obstacle = match finding {
                Ok((offerings, rooms)) => {
                    if rooms.iter().any(|room| alone.fits_in(room)) {
                        scarcity(problem, template, relaxation, offerings, alone)
                    } else {
                        Some(
                            daemons_too_large(problem, template, offerings, alone, rooms.is_empty())
                                .unwrap_or_else(|| too_large(problem, template, rooms, alone)),
                        )
                    }
                }
                Err(reason) => Some(Reason::clone(reason)),
            };
            let would_do = |id: OfferingId| {
                finding.as_ref().is_ok_and(|(offerings, _)| offerings.contains(id))
                    && template.room(id).is_some_and(|room| alone.fits_in(&room))
            };
            let of_types = template.tainted.iter().filter(|(_, offerings)| offerings.ones().any(would_do));
            let taints = [&template.taints].into_iter().chain(of_types.map(|(taints, _)| taints));
            let taint = taints.flat_map(|taints| taints.difference(&filter.tolerated)).next();
            let taint = taint.map(|id| problem.demand.filters.taint(id));
            let pool = template.pool.name.clone();
            match (obstacle, taint) {
                (None, Some(taint)) => (Reason::Untolerated { pool, taint: taint.clone() }, true),
                (obstacle, taint) => (obstacle.unwrap_or(Reason::SoldOut { pool }), taint.is_none()),
            }
        };
        let misses = problem.supply.templates.iter().enumerate().rev().map(miss);
        let nearest =
            misses.max_by_key(|(reason, is_all)| (*is_all && nearness(reason).0 > 1, nearness(reason), *is_all));
        let contradictory = problem.snapshot.pools.iter().map(|pool| &pool.name).min();
        let no_template =
            contradictory.map_or(Reason::NoPool, |pool| Reason::EmptyPool { pool: pool.clone(), requirement: None });
        nearest.map_or(no_template, |(reason, _)| reason)
    }
}

/// How far a pod got before this stopped it.
fn nearness(reason: &Reason) -> (u8, i64) {
    match reason {
        Reason::EmptyPool { .. } => (0, 0),
        Reason::Affinity { .. } => (1, 2),
        Reason::NoMatchingLabel { offered, .. } => (1, offered.len().min(1) as i64),
        Reason::TooLarge { needed, largest, .. } => (2, (1e6 * *largest as f64 / *needed as f64) as i64),
        Reason::PortTaken { .. } | Reason::DaemonSetConflict { .. } | Reason::DaemonSetTooLarge { .. } => (3, 0),
        Reason::Untolerated { .. } => (4, 0),
        _ => (5, 0),
    }
}

fn matching_offerings(problem: &Problem, template: &Template, filter: &Filter) -> Finding {
    let pool = template.pool.name.clone();
    if template.allowed.is_clear() {
        let requirement = first_to_exclude_all(template).cloned();
        return Err(Reason::EmptyPool { pool, requirement }.into());
    }
    let mut left = template.allowed.clone();
    for clause in &filter.clauses {
        let narrowed = template.narrow(&left, clause);
        if !narrowed.is_clear() {
            left = narrowed;
            continue;
        }
        // A term that asks for a node outside the pools is the least likely to be the one that was meant for them.
        let is_for_pools = |term: &&NodeTerm| !term.iter().any(|each| each.names_nodes() || opts_out(each));
        for requirement in clause.iter().find(is_for_pools).or(clause.first()).into_iter().flatten() {
            let offered = offered(template, &left, &requirement.key);
            template.keep(&mut left, requirement);
            if left.is_clear() {
                return Err(Reason::NoMatchingLabel { pool, requirement: requirement.clone(), offered }.into());
            }
        }
        left = narrowed;
    }
    for rule in &filter.daemon_rules {
        let runs = |daemon: &&usize| !template.daemons[**daemon].is_disjoint(&left);
        let daemon = &problem.demand.daemons[*rule.daemons.iter().find(runs).unwrap_or(&rule.daemons[0])];
        template.keep_by_daemons(&mut left, rule);
        if left.is_clear() {
            let daemon_set = daemon.set.name.clone();
            let key = rule.key.clone();
            return Err(Box::new(match problem.demand.counters[rule.counter].counted {
                _ if rule.is_affinity() => Reason::Affinity { key },
                Counted::ClashingWith(port) => Reason::PortTaken { pool, port: port.clone(), daemon_set },
                Counted::PickedAndStaying(_) => Reason::DaemonSetConflict { pool, daemon_set, is_spread: true, key },
                _ => Reason::DaemonSetConflict { pool, daemon_set, is_spread: false, key },
            }));
        }
    }
    let mut largest: Vec<Amounts> = Vec::new();
    for (_, room) in template.rooms(left.ones().rev()) {
        if !largest.iter().any(|larger| room.fits_in(larger)) {
            largest.push(room);
        }
    }
    Ok((left, largest))
}

/// The pool's requirement that leaves no offering, if its catalog has any.
fn first_to_exclude_all<'t>(template: &'t Template) -> Option<&'t Requirement> {
    let mut left = template.offerings.all();
    if left.is_clear() {
        return None;
    }
    for requirement in &template.requirements {
        template.keep(&mut left, requirement);
        if left.is_clear() {
            return Some(requirement);
        }
    }
    None
}

fn opts_out(requirement: &Requirement) -> bool {
    requirement.key == keys::NODE_POOL && requirement.operator == Operator::DoesNotExist
}

fn offered(template: &Template, offerings: &IdSet<OfferingId>, key: &Text) -> Vec<Text> {
    let stated = ValueSet::by_key(template.pool.requirements.iter().map(|each| &each.requirement));
    let custom = if template.offerings.decides(key) { None } else { stated.get(key).and_then(ValueSet::listed) };
    let values: BTreeSet<_> =
        offerings.ones().filter_map(|id| template.label(id, key)).chain(custom.into_iter().flatten()).collect();
    values.into_iter().cloned().collect()
}

/// Blames the DaemonSets if they do not fit a type that would hold the pod, or fit no type at all.
fn daemons_too_large(
    problem: &Problem,
    template: &Template,
    offerings: &IdSet<OfferingId>,
    alone: &Amounts,
    fit_nowhere: bool,
) -> Option<Reason> {
    let allocatable = |id: OfferingId| &template.offerings.allocatable[template.offerings.entries[id].type_id];
    let mut seen = FixedBitSet::with_capacity(template.room_ids());
    let distinct = offerings.ones().filter(|id| !seen.put(template.room_id(*id)));
    let overfull: Vec<_> = distinct
        .filter(|id| template.room(*id).is_none() && (fit_nowhere || alone.fits_in(allocatable(*id))))
        .collect();
    // The resource that every such type lacks. If they lack different ones, the pod's own size says more.
    let is_short =
        |dimension: &usize| overfull.iter().all(|id| template.overhead(*id)[*dimension] > allocatable(*id)[*dimension]);
    let dimension = (0..alone.len()).find(is_short)?;
    let roomiest = *overfull.iter().max_by_key(|id| allocatable(**id)[dimension])?;
    let running =
        problem.demand.daemons.iter().zip(&template.daemons).filter(|(_, runs_on)| runs_on.contains(roomiest));
    let (daemon, _) = running.max_by_key(|(daemon, _)| daemon.requests[dimension])?;
    Some(Reason::DaemonSetTooLarge {
        pool: template.pool.name.clone(),
        daemon_set: daemon.set.name.clone(),
        resource: problem.demand.dimensions.name(dimension),
        needed: template.overhead(roomiest)[dimension],
        largest: allocatable(roomiest)[dimension],
    })
}

/// Blames the resource that is furthest out of reach, among the rooms that hold the other requests if there are any.
fn too_large(problem: &Problem, template: &Template, rooms: &[Amounts], alone: &Amounts) -> Reason {
    let most = |dimension: usize, rooms: &mut dyn Iterator<Item = &Amounts>| rooms.map(|room| room[dimension]).max();
    let requested = || (0..alone.len()).filter(|dimension| alone[*dimension] > 0);
    let outright = requested().map(|dimension| (dimension, most(dimension, &mut rooms.iter()).unwrap_or(0)));
    let share = |&(dimension, largest): &(usize, i64)| (1e6 * largest as f64 / alone[dimension] as f64) as i64;
    let in_combination = || {
        let mut left: Vec<_> = rooms.iter().collect();
        requested().find_map(|dimension| {
            let largest = most(dimension, &mut left.iter().copied())?;
            left.retain(|room| room[dimension] >= alone[dimension]);
            left.is_empty().then_some((dimension, largest))
        })
    };
    let beyond_all = outright.filter(|(dimension, largest)| *largest < alone[*dimension]).min_by_key(share);
    let (dimension, largest) = beyond_all.or_else(in_combination).unwrap_or_default();
    let resource = problem.demand.dimensions.name(dimension);
    Reason::TooLarge { pool: template.pool.name.clone(), resource, needed: alone[dimension], largest }
}

/// Some offerings would hold the pod; are they sold out, or too few for `minValues`?
fn scarcity(
    problem: &Problem,
    template: &Template,
    relaxation: &Relaxation,
    offerings: &IdSet<OfferingId>,
    alone: &Amounts,
) -> Option<Reason> {
    let pool = template.pool.name.clone();
    let available = offerings.intersection(&template.offerings.available);
    let holding: Vec<_> = available.filter(|id| template.room(*id).is_some_and(|room| alone.fits_in(&room))).collect();
    if holding.is_empty() {
        return Some(Reason::SoldOut { pool });
    }
    template.min_values().into_iter().find_map(|(key, wanted)| {
        let is_pinned = relaxation
            .topology_keys
            .iter()
            .any(|topology_key| problem.demand.counters.topology_keys[*topology_key].label == key);
        let values: BTreeSet<_> = holding.iter().filter_map(|id| template.label(*id, key)).collect();
        let reachable = if is_pinned { 1 } else { values.len() as u32 };
        (reachable < wanted).then(|| Reason::MinValues { pool: pool.clone(), key: key.into(), wanted, reachable })
    })
}
