//! Orders the evictions of moves that are under way, from the cluster as it is now.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::{Course, NodeStage, Snapshot, Step};

use super::{
    cast::{self, Cast},
    order::{Anywhere, Order, Wishes},
    rehearsal::Rehearsal,
    trial::name_tenants,
};
use crate::place::{
    self,
    fleet::{ClassId, Fleet, HostId},
};

/// What the search for a complete order may spend, over all courses; see `Rehearsal::work`.
const WORK: u64 = 10_000_000;
const MOST_STYLES: u64 = 48;

/// Returns each course with steps that hold now. A node whose pods no longer all have room is left out of it.
pub fn conduct(mut snapshot: Snapshot, courses: &[Course]) -> Vec<Course> {
    let sources: FxHashSet<_> = courses.iter().flat_map(|course| &course.nodes).collect();
    for node in snapshot.nodes.iter_mut().filter(|node| sources.contains(&node.name)) {
        node.stage = NodeStage::Running;
    }
    // Nothing is bought now, and pending pods take what kube-scheduler gives them.
    snapshot.pools.clear();
    snapshot.pending.clear();
    let problem = cast::compile(&snapshot);
    let cast = Cast::new(&problem);
    let mut conductor = Conductor { fleet: cast.fleet(), hosts: cast.hosts_by_name(), cast: &cast };
    let shut = courses.iter().flat_map(|course| course.nodes.iter().chain(&course.replacements));
    for (host, existing) in problem.nodes.iter().enumerate() {
        conductor.fleet.set_shut(host, existing.node.stage == NodeStage::Booting);
    }
    for host in conductor.find(shut) {
        conductor.fleet.set_shut(host, true);
    }
    courses.iter().map(|course| conductor.conduct(course, WORK / courses.len() as u64)).collect()
}

struct Conductor<'c, 'p> {
    cast: &'c Cast<'p>,
    fleet: Fleet<'p>,
    hosts: FxHashMap<&'p str, HostId>,
}

struct Attempt<'p> {
    steps: Vec<Step>,
    fleet: Fleet<'p>,
    /// The pods that must leave together, and the hosts of those that have no room even then.
    together: usize,
    stranded: Vec<HostId>,
    work: u64,
}

/// Keeps each replacement's room for the pods that it was bought for.
#[derive(Clone, Default)]
struct Reservations {
    seats: FxHashMap<(HostId, ClassId), u32>,
    replacements: Vec<HostId>,
    /// By class, the pods without a seat on a replacement.
    others: FxHashMap<ClassId, u32>,
}

impl Wishes for Reservations {
    fn allow(&self, class: ClassId, host: HostId) -> bool {
        let left =
            if self.replacements.contains(&host) { self.seats.get(&(host, class)) } else { self.others.get(&class) };
        left.is_some_and(|left| *left > 0)
    }

    fn grant(&mut self, class: ClassId, host: HostId) {
        let is_replacement = self.replacements.contains(&host);
        let left = if is_replacement { self.seats.get_mut(&(host, class)) } else { self.others.get_mut(&class) };
        left.into_iter().for_each(|left| *left = left.saturating_sub(1));
    }
}

impl<'c, 'p> Conductor<'c, 'p> {
    fn find<'n>(&self, names: impl IntoIterator<Item = &'n tenon_model::Text>) -> Vec<HostId> {
        names.into_iter().filter_map(|name| self.hosts.get(name.as_str()).copied()).collect()
    }

    fn conduct(&mut self, course: &Course, allowance: u64) -> Course {
        let mut sources = self.find(&course.nodes);
        let best = loop {
            let (mut best, mut work) = (self.attempt(course, &sources, 0), 0);
            for style in 1..MOST_STYLES {
                work += best.work;
                if best.together == 0 || work > allowance {
                    break;
                }
                let other = self.attempt(course, &sources, style);
                if (other.stranded.len(), other.together) < (best.stranded.len(), best.together) {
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
        Course { nodes, replacements: course.replacements.clone(), steps: best.steps }
    }

    /// Style 0 keeps to the course for as long as that holds. Odd styles keep its packing of the replacements.
    fn attempt(&self, course: &Course, sources: &[HostId], style: u64) -> Attempt<'p> {
        let mut rehearsal = Rehearsal::new(self.cast, self.fleet.clone(), sources);
        let opens = course.steps.iter().filter_map(|step| if let Step::Open(name) = step { Some(name) } else { None });
        let shut = self.find(opens);
        let mut wishes = self.reservations(course, &rehearsal);
        wishes.replacements.iter().filter(|host| !shut.contains(host)).for_each(|host| rehearsal.open(*host));
        let mut openings = Vec::new();
        if style == 0 {
            self.replay(course, &mut rehearsal, &mut wishes, &mut openings);
        }
        let mut order = Order::new(&rehearsal, style);
        for next in shut.into_iter().skip(openings.len()).map(Some).chain([None]) {
            match style == 0 || style % 2 == 1 {
                true => order.fill(&mut rehearsal, &mut wishes),
                false => order.fill(&mut rehearsal, &mut Anywhere),
            }
            if let Some(host) = next {
                openings.push((rehearsal.evictions.len(), host));
                rehearsal.open(host);
            }
        }
        order.fill(&mut rehearsal, &mut Anywhere);

        let rest: Vec<_> = rehearsal.remaining().copied().collect();
        let (mut fleet, together) = (rehearsal.with_the_rest_waiting(), rest.len());
        if together > 0 {
            fleet = place::solve_waiting(&fleet);
        }
        let stranded = name_tenants(&fleet, rest).1.iter().map(|mover| mover.host).collect();
        fleet.hosts.iter_mut().for_each(|host| host.tenants.clear());
        Attempt { steps: self.steps(&rehearsal, openings), fleet, together, stranded, work: rehearsal.work }
    }

    fn reservations(&self, course: &Course, rehearsal: &Rehearsal) -> Reservations {
        let mut wishes = Reservations { replacements: self.find(&course.replacements), ..Reservations::default() };
        let planned: FxHashMap<_, _> = evictions(course).collect();
        for mover in rehearsal.remaining() {
            let host = planned.get(&mover.pod.name).and_then(|node| self.hosts.get(node.as_str()));
            match host.filter(|host| wishes.replacements.contains(host)) {
                Some(host) => *wishes.seats.entry((*host, mover.class)).or_default() += 1,
                None => *wishes.others.entry(mover.class).or_default() += 1,
            }
        }
        wishes
    }

    fn replay(
        &self,
        course: &Course,
        rehearsal: &mut Rehearsal,
        wishes: &mut Reservations,
        openings: &mut Vec<(usize, HostId)>,
    ) {
        let queues = rehearsal.queues.iter().enumerate();
        let queues: FxHashMap<_, _> =
            queues.flat_map(|(id, queue)| queue.movers.iter().map(move |mover| (&mover.pod.name, id))).collect();
        for step in &course.steps {
            let (Step::Open(node) | Step::Evict { node, .. }) = step;
            let Some(&host) = self.hosts.get(node.as_str()) else { return };
            let Step::Evict { pod, .. } = step else {
                openings.push((rehearsal.evictions.len(), host));
                rehearsal.open(host);
                continue;
            };
            let Some(&queue) = queues.get(pod) else { continue };
            if rehearsal.forecast(queue).is_none() || !rehearsal.could_win(host) {
                return;
            }
            wishes.grant(rehearsal.queues[queue].class, host);
            rehearsal.evict(queue, host);
        }
    }

    fn steps(&self, rehearsal: &Rehearsal, openings: Vec<(usize, HostId)>) -> Vec<Step> {
        let name = |host: HostId| self.cast.problem.nodes[host].node.name.clone();
        let evictions = rehearsal.evictions.iter();
        let mut steps: Vec<_> =
            evictions.map(|(mover, host)| Step::Evict { pod: mover.pod.name.clone(), node: name(*host) }).collect();
        openings.into_iter().rev().for_each(|(at, host)| steps.insert(at, Step::Open(name(host))));
        steps
    }
}

fn evictions(course: &Course) -> impl Iterator<Item = (&tenon_model::ObjectName, &tenon_model::Text)> {
    course.steps.iter().filter_map(|step| match step {
        Step::Evict { pod, node } => Some((pod, node)),
        Step::Open(_) => None,
    })
}
