//! Turns trials into moves.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenon_model::{Cause, ClaimSpec, Launch, Move, Node, Placement, Plan, Snapshot, Step, Text};

use super::trial::Trial;
use crate::{OrderedMap, report::LaunchNames};

pub struct Moves<'p> {
    pub all: Vec<Move>,
    pub removed: FxHashSet<&'p str>,
    names: LaunchNames<'p>,
}

impl<'p> Moves<'p> {
    pub fn new(snapshot: &'p Snapshot, plan: &'p Plan) -> Self {
        let names = LaunchNames::new(snapshot, plan.launch.iter().map(|launch| &launch.name));
        Self { all: Vec::new(), removed: FxHashSet::default(), names }
    }

    /// A move that plans no pod.
    pub fn add_bare(&mut self, cause: Cause, node: &'p Node) {
        self.removed.insert(&node.name);
        let is_renewal = cause == Cause::Drifted;
        let (launch, place, steps) = Default::default();
        let saving = if is_renewal { 0.0 } else { node.price };
        self.all.push(Move {
            cause,
            nodes: vec![node.name.clone()],
            launch,
            place,
            steps,
            is_renewal,
            saving,
            style: 0,
        });
    }

    pub fn add(&mut self, cause: Cause, trial: &Trial<'p>, claims: Vec<Arc<ClaimSpec>>) {
        let existing = &trial.fleet.problem.nodes;
        let launch = |claim: Arc<ClaimSpec>| Launch { name: self.names.next(&claim.pool), claim, pods: Vec::new() };
        let mut launch: Vec<_> = claims.into_iter().map(launch).collect();
        let (mut place, mut steps) = (OrderedMap::<&Text, Vec<_>>::default(), Vec::new());
        for (mover, host) in trial.rehearsed.iter().chain(&trial.packed) {
            let pod = mover.pod.name.clone();
            let (node, pods) = match host.checked_sub(trial.first_new) {
                Some(at) => {
                    let Launch { name, pods, .. } = &mut launch[at];
                    steps.extend(pods.is_empty().then(|| Step::Open(name.clone())));
                    (name.clone(), pods)
                }
                None => (existing[*host].node.name.clone(), place.entry(&existing[*host].node.name).or_default()),
            };
            pods.push(pod.clone());
            steps.push(Step::Evict { pod, node });
        }
        place.sort_unstable_keys();
        let mut place: Vec<_> = place.into_iter().map(|(node, pods)| Placement { node: node.clone(), pods }).collect();
        let lists = place.iter_mut().map(|each| &mut each.pods).chain(launch.iter_mut().map(|each| &mut each.pods));
        lists.for_each(|pods| pods.sort_unstable());

        self.removed.extend(trial.nodes().map(|node| node.name.as_str()));
        let nodes = trial.nodes().map(|node| node.name.clone()).collect();
        let price: f64 = trial.nodes().map(|node| node.price).sum();
        let saving = launch.iter().fold(price, |saving, each| saving - each.claim.price);
        self.all.push(Move { cause, nodes, launch, place, steps, is_renewal: false, saving, style: trial.style });
    }
}
