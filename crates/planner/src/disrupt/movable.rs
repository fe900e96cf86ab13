//! The running pods that could be moved, and how a search counts them in and out of hosts.

use rustc_hash::FxHashMap;
use tenon_model::{NodeStage, Pod, Resources, Snapshot, keys};

use crate::{
    OrderedSet,
    demand::Relaxation,
    ids::{IdVec, Interner, define_id},
    owners::OwnerId,
    place::{
        fleet::{ClassId, Fleet, HostId, RelaxedClass},
        separation::Separation,
    },
    problem::Problem,
};

define_id!(SiblingsId);

#[derive(Clone, Copy)]
pub struct MovablePod<'p> {
    pub pod: &'p Pod,
    pub siblings: SiblingsId,
    pub class: ClassId,
    pub owner: Option<OwnerId>,
    pub host: HostId,
}

/// Movable pods of one kind can take each other's place.
pub type PodKind = (ClassId, Option<OwnerId>);

impl MovablePod<'_> {
    pub fn kind(&self) -> PodKind {
        (self.class, self.owner)
    }
}

pub struct MovablePods<'p> {
    pub problem: &'p Problem<'p>,
    /// By host, in the order of their classes.
    pub by_host: IdVec<HostId, Vec<MovablePod<'p>>>,
    /// For each set of replicas that kube-scheduler spreads together, the host of each.
    pub replica_hosts: IdVec<SiblingsId, Vec<HostId>>,
    /// By host.
    pub zones: IdVec<HostId, usize>,
    pub sizes: IdVec<HostId, [i64; 2]>,
    pub zone_names: OrderedSet<&'p str>,
    classes: FxHashMap<*const Pod, ClassId>,
    /// By class, the first relaxation that some node could meet.
    relaxations: IdVec<ClassId, usize>,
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

fn attainable_relaxation(problem: &Problem, relaxations: &[Relaxation]) -> usize {
    let bare = relaxations.len() - 1;
    let preferring = &relaxations[..relaxations.len() - 1];
    let position = if problem.supply.groups.iter().any(|group| group.admits(&relaxations[bare])) {
        preferring.iter().position(|relaxation| problem.supply.groups.iter().any(|group| group.admits(relaxation)))
    } else {
        preferring.iter().position(|relaxation| !problem.passing(relaxation.existing_nodes).is_clear())
    };
    position.unwrap_or(bare)
}

impl<'p> MovablePods<'p> {
    pub fn new(problem: &'p Problem<'p>) -> Self {
        let by_class = problem.demand.classes.enumerated();
        let classes: FxHashMap<_, _> =
            by_class.flat_map(|(id, class)| class.pods.iter().map(move |pod| (&raw const **pod, id))).collect();
        let mut sibling_sets = Interner::default();
        let mut movable = Self {
            problem,
            by_host: IdVec::default(),
            replica_hosts: IdVec::default(),
            zones: IdVec::default(),
            sizes: IdVec::default(),
            zone_names: OrderedSet::default(),
            classes,
            relaxations: problem
                .demand
                .classes
                .iter()
                .map(|class| attainable_relaxation(problem, &class.relaxations))
                .collect(),
        };
        for (host, existing) in problem.nodes.enumerated() {
            let to_move = existing.node.pods.iter().filter(|pod| pod.is_movable());
            let mut pods: Vec<_> = to_move.map(|pod| (movable.class_of(pod), pod)).collect();
            pods.sort_unstable_by_key(|(class, pod)| (*class, &pod.name));
            let moving = |(class, pod): (ClassId, &'p Pod)| {
                let owner = problem.owners.of(pod);
                let siblings = sibling_sets.intern((class, owner, &pod.name.namespace, &*pod.labels));
                movable.replica_hosts.resize_with(sibling_sets.len(), Vec::new);
                movable.replica_hosts[siblings].push(host);
                MovablePod { pod, siblings, class, owner, host }
            };
            let by_host = pods.into_iter().map(moving).collect();
            movable.by_host.push(by_host);
            movable.sizes.push(size_of(&existing.node.allocatable));
            let zone = existing.node.labels.get(keys::ZONE).map_or("", |zone| zone.as_str());
            movable.zones.push(movable.zone_names.insert_full(zone).0);
        }
        movable
    }

    pub fn class_of(&self, pod: &Pod) -> ClassId {
        self.classes[&&raw const *pod]
    }

    /// kube-scheduler honours a preference where it can, so a move keeps all those that can be met.
    pub fn relaxed(&self, class: ClassId) -> RelaxedClass {
        RelaxedClass { class, relaxation: self.relaxations[class] }
    }

    pub fn relaxation(&self, class: ClassId) -> &'p Relaxation {
        &self.problem.demand.classes[class].relaxations[self.relaxations[class]]
    }

    /// The fleet as it runs, with no pod waiting.
    pub fn fleet(&self) -> Fleet<'p> {
        let mut fleet = Fleet::new(self.problem);
        fleet.waiting.fill(0);
        fleet.separation = Separation::NoWorse;
        fleet
    }

    pub fn hosts_by_name(&self) -> FxHashMap<&'p str, HostId> {
        self.problem.nodes.iter().map(|each| each.node.name.as_str()).zip(self.problem.nodes.ids()).collect()
    }
}

impl Fleet<'_> {
    /// Counts pods in a host's domains, or with a negative number takes them out. Its room stays as it is.
    pub(super) fn recount(&mut self, host: HostId, class: ClassId, pods: i32) {
        let class = &self.problem.demand.classes[class];
        let cell = self.hosts[host].cell;
        for counter in class.domain_counters.iter().chain(&class.bare().footprint.host_counters) {
            self.topology.record(*counter, cell, pods);
        }
    }

    /// One more such replica on the host would be more than should share a node.
    pub(super) fn would_gather(&self, (class, owner): PodKind, host: HostId) -> bool {
        owner.is_some_and(|owner| self.replicas.on(owner, host) >= self.most_per_node(owner))
            && !self.problem.demand.classes[class].relaxations[0].footprint.has_self_affinity()
    }

    pub(super) fn add_pod(&mut self, host: HostId, class: ClassId) {
        self.hosts[host].occupancy.add(&self.problem.demand.classes[class].bare().footprint, 1);
        self.recount(host, class, 1);
    }
}
