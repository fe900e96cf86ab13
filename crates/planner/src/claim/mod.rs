//! Widens each planned node into a NodeClaim that leaves the provider every offering which would do as well.

mod menu;
mod min_values;
mod wording;
mod zones;

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use rustc_hash::FxHashMap;
use tenon_model::{ClaimSpec, NodeTerm, Operator, PoolRequirement, Requirement, ValueSet, keys};

use self::menu::{Choice, Menu, Terms};
pub use self::min_values::too_narrow;
use crate::{
    amounts::Amounts,
    place::fleet::{Fleet, Host, Tenant},
    problem::Problem,
    supply::{Shape, ShapeId, budget::MeterId, offerings::OfferingId, template::Template},
};

/// Upstream's cap on a claim's type list, which keeps the object small.
const MAX_TYPES: usize = 600;

/// A shape and its pods.
type Packed<'p> = (ShapeId, &'p [(Tenant, u32)]);

/// Keeps a replacement from costing more than its move saves.
#[derive(Clone, Copy, Default)]
pub struct Thrift {
    /// Every offering that a claim allows costs less than this many times the planned one.
    pub markup: Option<f64>,
    pub most_spot_types: Option<usize>,
}

pub struct Claims<'p> {
    thrift: Thrift,
    problem: &'p Problem<'p>,
    fleet: &'p Fleet<'p>,
    /// By meter, each claim's equal share of what the plan leaves unspent.
    headroom: FxHashMap<MeterId, i64>,
    menus: FxHashMap<Terms, Rc<Menu>>,
    type_lists: FxHashMap<(usize, Vec<usize>), Arc<PoolRequirement>>,
    made: FxHashMap<Packed<'p>, Arc<ClaimSpec>>,
}

impl<'p> Claims<'p> {
    pub fn new(fleet: &'p Fleet<'p>) -> Self {
        let mut headroom = FxHashMap::<MeterId, i64>::default();
        for shape in fleet.hosts.iter().filter_map(|host| host.shape) {
            fleet.problem.market.shapes[shape]
                .charges
                .iter()
                .for_each(|(meter, _)| *headroom.entry(*meter).or_default() += 1);
        }
        headroom.iter_mut().for_each(|(meter, claims)| *claims = fleet.budget.left(*meter) / *claims);
        let (menus, type_lists, made) = Default::default();
        Self { thrift: Thrift::default(), problem: fleet.problem, fleet, headroom, menus, type_lists, made }
    }

    /// What is left of a limit stays for the other moves.
    pub fn for_replacements(fleet: &'p Fleet<'p>, thrift: Thrift) -> Self {
        let mut claims = Self { thrift, ..Self::new(fleet) };
        claims.headroom.values_mut().for_each(|share| *share = 0);
        claims
    }

    fn claim(&mut self, host: &'p Host, shape: ShapeId) -> Arc<ClaimSpec> {
        if let Some(known) = self.made.get(&(shape, host.tenants.as_slice())) {
            return known.clone();
        }
        let claim = Arc::new(self.make(host, &self.problem.market.shapes[shape], &[]));
        self.made.insert((shape, &host.tenants), claim.clone());
        claim
    }

    /// The claim keeps the planned offering's values of the `pinned` labels, and of those that its pods count on.
    fn make(&mut self, host: &Host, shape: &Shape, pinned: &[&'p str]) -> ClaimSpec {
        let template = &self.problem.market.templates[shape.template];
        let entries = &template.offerings.entries;
        let load = shape.room.minus(&host.occupancy.free);
        let ceiling = self.thrift.markup.map_or(f64::INFINITY, |markup| markup * shape.price * (1.0 - 1e-12));
        let is_cheap = |id: &OfferingId| entries[*id].offering.price <= shape.price.max(ceiling);
        let suits = |choice: &Choice| load.fits_in(&choice.room) && choice.offerings.last().is_some_and(is_cheap);
        let is_planned = |choice: &Choice| choice.offerings.contains(&shape.offering) && suits(choice);
        let mut menu = self.menu(host, shape, pinned, &[]);
        // The planned type may not suit in all of its zones or capacity types: name those where it does, or just one.
        if !menu.choices.iter().any(is_planned) {
            let siblings: Vec<_> =
                menu.siblings(template, shape.offering, &load).into_iter().filter(is_cheap).collect();
            menu = self.menu(host, shape, pinned, &siblings);
        }
        if !menu.choices.iter().any(is_planned) {
            menu = self.menu(host, shape, pinned, &[shape.offering]);
        }
        let fitting = menu.choices.iter().filter(|choice| suits(choice) && self.is_affordable(shape, choice));
        let most = self.thrift.most_spot_types.filter(|_| template.offerings.spot.contains(shape.offering));
        let choices = shortlist(template, fitting.collect(), most.unwrap_or(MAX_TYPES));

        let cheapest = choices.first().map_or(shape.offering, |choice| choice.offerings[0]);
        let expected = if entries[cheapest].offering.price < shape.price { cheapest } else { shape.offering };
        let mut requirements = menu.requirements.clone();
        requirements.push(self.type_list(shape.template, &choices));
        let min_values_relaxed = min_values::state(template, &choices, &mut requirements);
        self.spec(template, expected, load, &choices, requirements, min_values_relaxed)
    }

    fn spec(
        &self,
        template: &Template,
        expected: OfferingId,
        mut load: Amounts,
        choices: &[&Choice],
        requirements: Vec<Arc<PoolRequirement>>,
        min_values_relaxed: bool,
    ) -> ClaimSpec {
        let entries = &template.offerings.entries;
        let (instance_type, offering) = (entries[expected].instance_type, entries[expected].offering);
        let offered = || choices.iter().flat_map(|choice| &choice.offerings).map(|id| &entries[*id]);
        load.add(template.overhead(expected), 1);
        ClaimSpec {
            pool: template.pool.name.clone(),
            instance_type: instance_type.name.clone(),
            zone: offering.zone().into(),
            capacity_type: offering.capacity_type().into(),
            price: offering.price,
            allocatable: instance_type.allocatable.clone(),
            offering_labels: offering.labels.clone(),
            labels: template.labels.clone(),
            requirements,
            requests: self.problem.demand.dimensions.to_resources(&load),
            min_values_relaxed,
            price_overlaid: offered().any(|entry| entry.offering.price_overlaid),
            capacity_overlaid: offered().any(|entry| entry.instance_type.capacity_overlaid),
        }
    }

    /// Unless `like` is empty, only offerings with those zones, capacity types and so on are kept.
    fn menu(&mut self, host: &Host, shape: &Shape, also_pinned: &[&'p str], like: &[OfferingId]) -> Rc<Menu> {
        let (demand, template) = (&self.problem.demand, &self.problem.market.templates[shape.template]);
        let offerings = &template.offerings;
        let reserved = offerings.reserved.contains(shape.offering);
        let filters: BTreeSet<_> = host.tenants.iter().map(|(tenant, _)| self.fleet.level(*tenant).new_nodes).collect();
        let (mut pinned, scopes) = self.topology_keys(host);
        pinned.extend(also_pinned);
        // A scope only needs the node to stay on one side of it, which leaves `minValues` more than a pin does.
        let (min_values, mut sides) = (template.min_values(), Vec::new());
        for requirement in scopes {
            let side = min_values
                .contains_key(requirement.key.as_str())
                .then(|| offerings.same_side(shape.offering, requirement));
            match side.flatten() {
                Some(side) => sides.push(side),
                None => pinned.extend([requirement.key.as_str()]),
            }
        }
        // A spot node that fell back to on-demand would lose some of the saving. Where the pool insists on that choice,
        // the claim keeps to the types that save money either way.
        if self.thrift.markup.is_some() && min_values.get(keys::CAPACITY_TYPE) <= Some(&1) {
            pinned.insert(keys::CAPACITY_TYPE);
        }
        if reserved {
            pinned.extend(offerings.offering_keys.iter().copied().chain([keys::INSTANCE_TYPE]));
        }
        let pins =
            pinned.into_iter().filter(|key| offerings.decides(key)).map(|key| offerings.pin(shape.offering, key));
        let mut narrowing: BTreeSet<_> = pins.chain(sides).collect();
        narrowing.extend(offerings.offering_keys.iter().filter_map(|key| offerings.spanning(like, key)));

        for clause in filters.iter().flat_map(|filter| &demand.filters[*filter].clauses) {
            match clause {
                [term] => narrowing.extend(term.iter().filter(|each| offerings.decides(&each.key)).cloned()),
                // The type list says which types meet one alternative or another, but not in which zones.
                _ => narrowing.extend(offerings.offering_keys.iter().filter_map(|key| any_of(clause, key))),
            }
        }
        let (filters, narrowing) = (filters.into_iter().collect(), narrowing.into_iter().collect());
        let counted = (0..demand.daemons.len()).filter(|id| demand.affects_topology(&demand.daemons[*id]));
        let daemons = counted.map(|id| (id, template.running(id, demand).contains(shape.offering))).collect();
        let terms = Terms { template: shape.template, filters, narrowing, reserved, daemons };
        self.menus.entry(terms).or_insert_with_key(|terms| Rc::new(Menu::new(terms, template, demand))).clone()
    }

    /// The labels that the provider must not change, because the plan counts on this node's domains, and the
    /// requirements that decide whether other pods' spreads count this node.
    fn topology_keys(&self, host: &Host) -> (BTreeSet<&'p str>, BTreeSet<&'p Requirement>) {
        let demand = &self.problem.demand;
        let assumed_absent =
            self.fleet.tally.assumed_absent.iter().enumerate().filter(|(_, domains)| !domains.is_clear());
        let mut axes: BTreeSet<_> = assumed_absent.map(|(axis, _)| (axis, true)).collect();
        if let Some(shape) = host.shape.map(|shape| &self.problem.market.shapes[shape]) {
            let counters = self.problem.market.templates[shape.template].daemon_counters(shape.offering, demand);
            axes.extend(counters.filter_map(|counter| Some((demand.counters[counter].axis?, false))));
        }
        let loose = host
            .shape
            .map(|shape| &self.problem.market.lanes[self.problem.market.shapes[shape].lane].traits.loose_axes);
        axes.retain(|(axis, _)| !loose.is_some_and(|loose| loose.contains(axis)));
        for level in host.tenants.iter().map(|(tenant, _)| self.fleet.level(*tenant)) {
            // A pod's own filter keeps its node within the scope of its own spread.
            axes.extend(level.axes.iter().map(|axis| (*axis, level.rules.iter().any(|rule| rule.axis == *axis))));
        }
        let (mut keys, mut scopes) = (BTreeSet::new(), BTreeSet::new());
        for (axis, is_in_scope) in axes.into_iter().map(|(axis, in_scope)| (&demand.counters.axes[axis], in_scope)) {
            keys.extend(axis.other_keys.iter().chain([&axis.key]).map(|key| key.as_str()));
            let scope = axis.scope.filter(|_| !is_in_scope).into_iter();
            scopes.extend(scope.flat_map(|scope| demand.filters[scope].requirements()));
        }
        (keys, scopes)
    }

    /// Whether the limits hold even if this claim gets this type and every other claim its largest.
    fn is_affordable(&self, shape: &Shape, choice: &Choice) -> bool {
        if shape.charges.is_empty() {
            return true;
        }
        let template = &self.problem.market.templates[shape.template];
        let charges =
            self.problem.market.meters.charges(template.pool, &template.offerings.entries[choice.offerings[0]]);
        charges
            .iter()
            .zip(&shape.charges)
            .all(|((_, amount), (meter, planned))| amount - planned <= self.headroom[meter])
    }

    fn type_list(&mut self, template: usize, choices: &[&Choice]) -> Arc<PoolRequirement> {
        let entries = &self.problem.market.templates[template].offerings.entries;
        let cheapest = choices.iter().map(|choice| choice.offerings[0]);
        let list = || {
            let names = cheapest.clone().map(|id| entries[id].instance_type.name.clone());
            Arc::new(Requirement::new(keys::INSTANCE_TYPE, Operator::In, names).into())
        };
        self.type_lists.entry((template, cheapest.clone().collect())).or_insert_with(list).clone()
    }
}

pub fn type_count(claim: &ClaimSpec) -> usize {
    let types = claim.requirements.iter().find(|each| each.requirement.key == keys::INSTANCE_TYPE);
    types.map_or(0, |each| each.requirement.values.len())
}

/// The values of `key` that some term allows, if every term lists them.
fn any_of(terms: &[NodeTerm], key: &str) -> Option<Requirement> {
    let mut values = BTreeSet::new();
    for term in terms {
        values.extend(ValueSet::by_key(term).get(key)?.listed()?.iter().cloned());
    }
    Some(Requirement::new(key, Operator::In, values))
}

/// The cheapest types, without losing those that `minValues` depends on.
fn shortlist<'c>(template: &Template, choices: Vec<&'c Choice>, most: usize) -> Vec<&'c Choice> {
    if choices.len() <= most {
        return choices;
    }
    let mut kept = BTreeSet::new();
    for (key, wanted) in template.min_values() {
        let mut values = BTreeSet::new();
        for (at, choice) in choices.iter().enumerate() {
            let known = values.len();
            values.extend(choice.offerings.iter().filter_map(|id| template.offerings.label(*id, key)));
            kept.extend((values.len() > known && known < wanted as usize).then_some(at));
        }
    }
    let others: Vec<_> =
        (0..choices.len()).filter(|at| !kept.contains(at)).take(most.saturating_sub(kept.len())).collect();
    kept.extend(others);
    kept.into_iter().map(|at| choices[at]).collect()
}
