//! Says why a class has pods without a node.

mod pools;

use tenon_model::{Reason, keys};

use self::pools::PoolSurvey;
use crate::{
    demand::{DomainRule, Level, RuleKind, daemons::DaemonRule},
    place::{
        fleet::{ClassId, Fleet},
        sites::SiteCache,
        tally::Floors,
    },
    supply::{Shape, budget::Meter},
};

pub struct Diagnosis<'p> {
    fleet: &'p Fleet<'p>,
    sites: SiteCache<'p>,
    pools: PoolSurvey<'p>,
}

impl<'p> Diagnosis<'p> {
    pub fn new(fleet: &'p Fleet<'p>) -> Self {
        Self { fleet, sites: SiteCache::default(), pools: PoolSurvey::new(fleet.problem) }
    }

    pub fn reason(&mut self, class: ClassId) -> Reason {
        let (problem, tally) = (self.fleet.problem, &self.fleet.tally);
        let level = self.most_promising(class);
        if let Some((clause, requirement)) = problem.demand.filters[level.new_nodes].pin() {
            let mut volumes = problem.demand.classes[class].pods[0].volumes.iter().flat_map(|each| &each.topology);
            return Reason::Pinned {
                requirement: requirement.clone(),
                by_volume: volumes.any(|terms| terms == clause),
            };
        }
        let alone = level.footprint.alone();
        let sites = self.sites.get(problem, level.new_nodes, &level.axes);
        let first_shape = |lanes: &fixedbitset::FixedBitSet| {
            {
                let mut holding = lanes.ones().flat_map(|lane| problem.market.holding(lane, &alone)).peekable();
                let first = holding.peek().copied();
                // A limit of zero switches a pool off on purpose.
                let is_on = |shape: &&Shape| {
                    let limits = &problem.market.templates[shape.template].pool.limits;
                    [keys::CPU, keys::MEMORY, keys::NODES].iter().all(|resource| limits.entry(resource) != Some(0))
                };
                holding.find(is_on).or(first)
            }
        };
        let offers: Vec<_> =
            sites.all.iter().filter_map(|site| Some((site.locus, first_shape(&site.lanes)?))).collect();
        if offers.is_empty() {
            return self.pools.nearest_miss(level, &alone);
        }
        let floors = tally.floors(level, &[]);
        let objections = offers.iter().map(|(locus, shape)| (tally.objection(level, &floors, *locus), *shape));
        let (objection, shape) =
            objections.min_by_key(|(objection, _)| objection.is_some()).unwrap_or((None, offers[0].1));
        match objection {
            Some(rule) => self.broken_rule(level, rule, &floors),
            None if level.footprint.needs_company() && self.fleet.budget.affords(&shape.charges) => {
                match level.footprint.company().any(|counter| tally.is_first(level, counter)) {
                    true => Reason::Affinity { key: keys::HOSTNAME.into() },
                    false => Reason::NoRoomBeside,
                }
            }
            None => self.fleet.narrow_lanes.get(&shape.lane).cloned().unwrap_or_else(|| self.limit(shape)),
        }
    }

    /// The bare level, or the one before it if a new node's daemons could meet the pod's required affinity.
    fn most_promising(&self, class: ClassId) -> &'p Level {
        let problem = self.fleet.problem;
        let class = &problem.demand.classes[class];
        match class.levels.as_slice() {
            [.., level, _]
                if !class.spec.affinity.is_empty()
                    && problem.demand.filters[level.new_nodes].daemon_rules.iter().any(DaemonRule::is_affinity)
                    && problem.market.lanes.iter().any(|lane| lane.admits(level)) =>
            {
                level
            }
            _ => class.bare(),
        }
    }

    fn broken_rule(&self, level: &Level, rule: &DomainRule, floors: &Floors) -> Reason {
        let (problem, tally) = (self.fleet.problem, &self.fleet.tally);
        let key = problem.demand.counters.axes[rule.axis].key.clone();
        match rule.kind {
            RuleKind::Near => Reason::Affinity { key },
            RuleKind::Avoid => Reason::AntiAffinity { key },
            RuleKind::Spread { max_skew, .. } => {
                let floor =
                    level.rules.iter().zip(floors).find(|(each, _)| *each == rule).map_or(0, |(_, floor)| *floor);
                let allowed =
                    tally.inhabited[rule.axis].ones().filter(|domain| tally.allows(level, rule, floor, *domain));
                let mut domains: Vec<_> =
                    allowed.map(|domain| problem.loci.domains[rule.axis][domain].clone()).collect();
                domains.sort_unstable();
                Reason::Spread { key, max_skew, domains }
            }
        }
    }

    fn limit(&self, shape: &Shape) -> Reason {
        let (market, budget) = (&self.fleet.problem.market, &self.fleet.budget);
        let pool = market.templates[shape.template].pool;
        let tightest = shape.charges.iter().map(|(meter, _)| *meter).min_by_key(|meter| budget.left(*meter));
        let meter = budget.exceeded_by(&shape.charges).or(tightest);
        match meter.and_then(|meter| Some((market.meters.get(meter)?, budget.left(meter)))) {
            Some((Meter::Limit { resource, .. }, left)) => {
                let limit = pool.limits.get(resource);
                Reason::LimitReached {
                    pool: pool.name.clone(),
                    resource: (*resource).clone(),
                    limit,
                    used: limit - left,
                }
            }
            Some((Meter::Reservation(_), _)) | None => Reason::SoldOut { pool: pool.name.clone() },
        }
    }
}
