//! Orders the evictions of moves that are under way, from the cluster as it is now.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::{EvictionPlan, EvictionStep, NodeStage, Snapshot};

use super::{
    cast::{self, Cast, Mover},
    hazards::Hazards,
    moves::steps,
    order::Order,
    rehearsal::Rehearsal,
    rest::Packing,
    seating::Seating,
};
use crate::{
    pack::Effort,
    place::fleet::{Fleet, HostId},
};

/// What the search for a complete order may spend, over all courses; see `Rehearsal::work`.
const WORK: u64 = 10_000_000;
const MOST_STYLES: u64 = 48;

/// Returns each course with steps that hold now. A node whose pods no longer all have room is left out of it.
pub fn order_evictions(mut snapshot: Snapshot, courses: &[EvictionPlan]) -> Vec<EvictionPlan> {
    let sources: FxHashSet<_> = courses.iter().flat_map(|course| &course.nodes).collect();
    for node in snapshot.nodes.iter_mut().filter(|node| sources.contains(&node.name)) {
        node.stage = NodeStage::Running;
    }
    for course in courses {
        substitute_successors(&mut snapshot, course);
    }
    // Nothing is bought now, and pending pods take what kube-scheduler gives them.
    snapshot.pools.clear();
    snapshot.pending.clear();
    let problem = cast::compile(&snapshot);
    let cast = Cast::new(&problem);
    let mut conductor = Conductor { fleet: cast.fleet(), hosts: cast.hosts_by_name(), cast: &cast };
    let shut = courses.iter().flat_map(|course| course.nodes.iter().chain(&course.replacements));
    for (host, existing) in problem.nodes.iter().enumerate() {
        conductor.fleet.set_shut(host, existing.node.stage != NodeStage::Running);
    }
    for host in conductor.find(shut) {
        conductor.fleet.set_shut(host, true);
    }
    courses.iter().map(|course| conductor.conduct(course, WORK / courses.len() as u64)).collect()
}

/// A pending successor needs room as if it had still to be evicted, so it takes its evicted pod's place on a source.
fn substitute_successors(snapshot: &mut Snapshot, course: &EvictionPlan) {
    if course.unplaced.is_empty() {
        return;
    }
    let Snapshot { nodes, pending, .. } = snapshot;
    let sources: Vec<_> =
        course.nodes.iter().filter_map(|name| nodes.iter().position(|node| node.name == *name)).collect();
    for (evicted, successor) in &course.unplaced {
        let successor = pending.iter().find(|pod| pod.name == *successor);
        let origin = sources.iter().find(|at| nodes[**at].pods.iter().any(|pod| pod.name == *evicted));
        if let (Some(successor), Some(&at)) = (successor, origin.or(sources.first())) {
            nodes[at].pods.retain(|pod| pod.name != *evicted);
            nodes[at].pods.push(successor.clone());
        }
    }
}

struct Conductor<'c, 'p> {
    cast: &'c Cast<'p>,
    fleet: Fleet<'p>,
    hosts: FxHashMap<&'p str, HostId>,
}

struct Attempt<'p> {
    steps: Vec<EvictionStep>,
    fleet: Fleet<'p>,
    /// The pods that must leave together, and the hosts of those that have no room even then.
    together: usize,
    stranded: Vec<HostId>,
    /// The owners whose replicas it gathers on one node.
    gathered: usize,
    work: u64,
}

impl Attempt<'_> {
    fn flaws(&self) -> (usize, usize, usize) {
        (self.stranded.len(), self.together, self.gathered)
    }
}

impl<'c, 'p> Conductor<'c, 'p> {
    fn find<'n>(&self, names: impl IntoIterator<Item = &'n tenon_model::Text>) -> Vec<HostId> {
        names.into_iter().filter_map(|name| self.hosts.get(name.as_str()).copied()).collect()
    }

    fn conduct(&mut self, course: &EvictionPlan, allowance: u64) -> EvictionPlan {
        let mut sources = self.find(&course.nodes);
        let best = loop {
            let (mut best, mut work) = (self.attempt(course, &sources, 0), 0);
            for order_seed in 1..MOST_STYLES {
                work += best.work;
                if best.together + best.gathered == 0 || work > allowance {
                    break;
                }
                let other = self.attempt(course, &sources, order_seed);
                if other.flaws() < best.flaws() {
                    best = other;
                }
            }
            // One node that stays may leave room for all the others' pods.
            let mut stranded: Vec<_> = sources.iter().copied().filter(|host| best.stranded.contains(host)).collect();
            if stranded.is_empty() {
                break best;
            }
            let staying = stranded.split_off(stranded.len() - stranded.len().div_ceil(4));
            sources.retain(|host| !staying.contains(host));
        };
        self.fleet = best.fleet;
        let nodes = sources.into_iter().map(|host| self.cast.problem.nodes[host].node.name.clone()).collect();
        EvictionPlan { nodes, replacements: course.replacements.clone(), steps: best.steps, unplaced: Vec::new() }
    }

    /// Style 0 keeps to the course for as long as that holds. Odd styles keep its packing of the replacements.
    fn attempt(&self, course: &EvictionPlan, sources: &[HostId], order_seed: u64) -> Attempt<'p> {
        let mut rehearsal = Rehearsal::new(self.cast, self.fleet.clone(), sources);
        let (mut shut, mut planned) = (Vec::new(), FxHashMap::default());
        for step in &course.steps {
            match step {
                EvictionStep::Open(node) => shut.extend(self.find([node])),
                EvictionStep::Evict { pod, node } => {
                    planned.extend(self.hosts.get(node.as_str()).map(|host| (pod, *host)))
                }
            }
        }
        let replacements = self.find(&course.replacements);
        replacements.iter().filter(|host| !shut.contains(host)).for_each(|host| rehearsal.open(*host));
        rehearsal.openings.clear();
        let seat = |mover: &Mover| (mover.kind(), planned.get(&mover.pod.name).copied());
        let mut seating = match order_seed == 0 || order_seed % 2 == 1 {
            true => Seating::new(replacements, rehearsal.remaining().map(seat)),
            false => Seating::free(),
        };
        if order_seed == 0 {
            self.replay(course, &mut rehearsal, &mut seating);
        }
        Order::new(&rehearsal, order_seed).fill_in_turn(&mut rehearsal, &shut, seating);

        let Packing { fleet, seated, homeless } = rehearsal.pack_the_rest(Effort::Hasty);
        let mut hazards = Hazards::default();
        hazards.find_gathered(&fleet, rehearsal.evictions.iter());
        let name = |host: HostId| &self.cast.problem.nodes[host].node.name;
        Attempt {
            steps: steps(&rehearsal.evictions, &rehearsal.openings, name),
            fleet,
            together: seated.len() + homeless.len(),
            stranded: homeless.iter().map(|mover| mover.host).collect(),
            gathered: hazards.gathered.len(),
            work: rehearsal.work,
        }
    }

    fn replay(&self, course: &EvictionPlan, rehearsal: &mut Rehearsal, seating: &mut Seating) {
        let queues = rehearsal.queues.iter().enumerate();
        let queues: FxHashMap<_, _> =
            queues.flat_map(|(id, queue)| queue.movers.iter().map(move |mover| (&mover.pod.name, id))).collect();
        for step in &course.steps {
            let (EvictionStep::Open(node) | EvictionStep::Evict { node, .. }) = step;
            let Some(&host) = self.hosts.get(node.as_str()) else { return };
            let EvictionStep::Evict { pod, .. } = step else {
                rehearsal.open(host);
                continue;
            };
            let Some(&queue) = queues.get(pod) else { continue };
            if rehearsal.forecast(queue).is_none() || !rehearsal.could_win(host) {
                return;
            }
            seating.take(rehearsal.queues[queue].kind, host);
            rehearsal.evict(queue, host);
        }
    }
}
