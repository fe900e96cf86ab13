//! The running pods that could be moved, and the moves that a search makes with them.

use rustc_hash::FxHashMap;
use tenon_model::{NodeStage, Pod, Resources, Snapshot, keys};

use crate::{
    OrderedSet,
    amounts::PODS,
    demand::Level,
    owners::OwnerId,
    place::{
        fleet::{ClassId, Fleet, HostId, Tenant},
        separation::Separation,
    },
    problem::Problem,
};

pub type KinId = usize;

/// Taken off a host's pod slots to keep pods away, and given back to let them in.
const SHUT: i64 = 1 << 40;

#[derive(Clone, Copy)]
pub struct Mover<'p> {
    pub pod: &'p Pod,
    pub kin: KinId,
    pub class: ClassId,
    pub owner: Option<OwnerId>,
    pub host: HostId,
}

/// Movers that can take each other's place.
pub type Kind = (ClassId, Option<OwnerId>);

impl Mover<'_> {
    pub fn kind(&self) -> Kind {
        (self.class, self.owner)
    }
}

pub struct Cast<'p> {
    pub problem: &'p Problem<'p>,
    /// By host, in the order of their classes.
    pub movers: Vec<Vec<Mover<'p>>>,
    /// Replicas of one workload are kin. By kin, the host of each.
    pub homes: Vec<Vec<HostId>>,
    /// By host.
    pub zones: Vec<usize>,
    pub sizes: Vec<[i64; 2]>,
    pub zone_names: OrderedSet<&'p str>,
    classes: FxHashMap<*const Pod, ClassId>,
    /// By class, the first level that some node could meet.
    levels: Vec<usize>,
}

/// CPU and memory.
pub fn size_of(allocatable: &Resources) -> [i64; 2] {
    [keys::CPU, keys::MEMORY].map(|name| allocatable.get(name))
}

/// Compiles the running pods along with the pending ones.
pub fn compile(snapshot: &Snapshot) -> Problem<'_> {
    let staying = snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving);
    let running = staying.flat_map(|node| &node.pods).filter(|pod| pod.is_movable());
    Problem::compile(snapshot, snapshot.pending.iter().chain(running))
}

fn attainable_level(problem: &Problem, levels: &[Level]) -> usize {
    let (bare, preferring) = (levels.len() - 1, &levels[..levels.len() - 1]);
    let position = match problem.market.lanes.iter().any(|lane| lane.admits(&levels[bare])) {
        true => preferring.iter().position(|level| problem.market.lanes.iter().any(|lane| lane.admits(level))),
        false => preferring.iter().position(|level| !problem.passing(level.existing_nodes).is_clear()),
    };
    position.unwrap_or(bare)
}

impl<'p> Cast<'p> {
    pub fn new(problem: &'p Problem<'p>) -> Self {
        let by_class = problem.demand.classes.iter().enumerate();
        let classes: FxHashMap<_, _> =
            by_class.flat_map(|(id, class)| class.pods.iter().map(move |pod| (&raw const **pod, id))).collect();
        let mut kins = OrderedSet::default();
        let mut cast = Self {
            problem,
            movers: Vec::new(),
            homes: Vec::new(),
            zones: Vec::new(),
            sizes: Vec::new(),
            zone_names: OrderedSet::default(),
            classes,
            levels: problem.demand.classes.iter().map(|class| attainable_level(problem, &class.levels)).collect(),
        };
        for (host, existing) in problem.nodes.iter().enumerate() {
            let movable = existing.node.pods.iter().filter(|pod| pod.is_movable());
            let mut pods: Vec<_> = movable.map(|pod| (cast.class_of(pod), pod)).collect();
            pods.sort_unstable_by_key(|(class, pod)| (*class, &pod.name));
            let mover = |(class, pod): (ClassId, &'p Pod)| {
                let owner = problem.owners.of(pod);
                let kin = kins.insert_full((class, owner, &pod.name.namespace, &*pod.labels)).0;
                cast.homes.resize_with(kins.len(), Vec::new);
                cast.homes[kin].push(host);
                Mover { pod, kin, class, owner, host }
            };
            let movers = pods.into_iter().map(mover).collect();
            cast.movers.push(movers);
            cast.sizes.push(size_of(&existing.node.allocatable));
            let zone = existing.node.labels.get(keys::ZONE).map_or("", |zone| zone.as_str());
            cast.zones.push(cast.zone_names.insert_full(zone).0);
        }
        cast
    }

    pub fn class_of(&self, pod: &Pod) -> ClassId {
        self.classes[&&raw const *pod]
    }

    /// kube-scheduler honours a preference where it can, so a move keeps all those that can be met.
    pub fn tenant(&self, class: ClassId) -> Tenant {
        Tenant { class, level: self.levels[class] }
    }

    pub fn level(&self, class: ClassId) -> &'p Level {
        &self.problem.demand.classes[class].levels[self.levels[class]]
    }

    /// The fleet as it runs, with no pod waiting.
    pub fn fleet(&self) -> Fleet<'p> {
        let mut fleet = Fleet::new(self.problem);
        fleet.waiting.fill(0);
        fleet.separation = Separation::NoWorse;
        fleet
    }

    pub fn hosts_by_name(&self) -> FxHashMap<&'p str, HostId> {
        self.problem.nodes.iter().map(|each| each.node.name.as_str()).zip(0..).collect()
    }
}

impl Fleet<'_> {
    pub(super) fn is_shut(&self, host: HostId) -> bool {
        self.hosts[host].occupancy.free[PODS] < -SHUT / 2
    }

    pub(super) fn set_shut(&mut self, host: HostId, shut: bool) {
        let change = i64::from(self.is_shut(host)) - i64::from(shut);
        self.hosts[host].occupancy.free[PODS] += change * SHUT;
    }

    /// Counts pods in a host's domains, or with a negative number takes them out. Its room stays as it is.
    pub(super) fn recount(&mut self, host: HostId, class: ClassId, pods: i32) {
        let (class, locus) = (&self.problem.demand.classes[class], self.hosts[host].locus);
        for counter in class.tallies.iter().chain(&class.bare().footprint.marks) {
            self.tally.record(*counter, locus, pods);
        }
    }

    /// One more such replica on the host would be more than should share a node.
    pub(super) fn would_gather(&self, (class, owner): Kind, host: HostId) -> bool {
        owner.is_some_and(|owner| self.replicas.on(owner, host) >= self.most_per_node(owner))
            && !self.problem.demand.classes[class].levels[0].footprint.gathers()
    }

    pub(super) fn seat(&mut self, host: HostId, class: ClassId) {
        self.hosts[host].occupancy.add(&self.problem.demand.classes[class].bare().footprint, 1);
        self.recount(host, class, 1);
    }
}
