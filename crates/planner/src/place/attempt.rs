//! One attempt to place every waiting pod, advanced a pass at a time.

use super::{
    assign::{NewNodeDemand, PodCaps},
    fleet::{ClassId, Fleet},
    pass,
};

/// Passes after the first only spend what is left of a limit; the next plan carries on if these do not suffice.
const MAX_PASSES: usize = 16;
/// After this many discarded passes, the caps are cut faster than the packer's results suggest.
const GENTLE_RETRIES: usize = 8;

#[derive(PartialEq, Eq)]
pub enum Progress {
    Unfinished,
    Finished,
}

/// What the next pass is for.
#[derive(Clone, Copy)]
enum Phase {
    /// No limit can refuse a node, so the pass is never discarded.
    Unlimited,
    /// It follows this many passes that a limit cut short.
    Limited { passes: usize },
    /// Pods that must share a host with pods which have only just been packed get a chance at the room beside them.
    HostAffinity,
}

pub struct Attempt<'p> {
    pub fleet: Fleet<'p>,
    /// A limit held some pod back.
    pub met_limit: bool,
    /// The classes that take part so far.
    classes: Vec<ClassId>,
    /// The classes that join later, a priority at a time.
    later: std::vec::IntoIter<Vec<ClassId>>,
    phase: Phase,
    /// For the repetition of a discarded pass.
    pod_caps: PodCaps,
    discarded: usize,
}

impl<'p> Attempt<'p> {
    pub fn all_at_once(fleet: Fleet<'p>) -> Self {
        let classes = fleet.waiting.ids().collect();
        Self::in_turns(fleet, vec![classes])
    }

    /// Each set of classes joins once those before it have got all that they can.
    pub fn in_turns(fleet: Fleet<'p>, turns: Vec<Vec<ClassId>>) -> Self {
        let mut later = turns.into_iter();
        Self {
            phase: if fleet.headroom.is_unlimited() { Phase::Unlimited } else { Phase::Limited { passes: 0 } },
            fleet,
            met_limit: false,
            classes: later.next().unwrap_or_default(),
            later,
            pod_caps: PodCaps::default(),
            discarded: 0,
        }
    }

    pub fn run_pass(&mut self) -> Progress {
        let next = match self.phase {
            Phase::Unlimited => {
                pass::run(&mut self.fleet, &self.classes, PodCaps::default());
                self.host_affinity_phase()
            }
            Phase::Limited { passes } => {
                let unplaced = self.fleet.unplaced();
                let Some(met_limit) = self.try_pass() else { return Progress::Unfinished };
                self.met_limit |= met_limit;
                if met_limit && self.fleet.unplaced() != unplaced {
                    (passes + 1 < MAX_PASSES).then_some(Phase::Limited { passes: passes + 1 })
                } else {
                    self.host_affinity_phase()
                }
            }
            Phase::HostAffinity => {
                if self.try_pass().is_none() {
                    return Progress::Unfinished;
                }
                None
            }
        };
        if let Some(phase) = next {
            self.phase = phase;
        } else if let Some(classes) = self.later.next() {
            self.classes.extend(classes);
            self.phase = Phase::Limited { passes: 0 };
        } else {
            return Progress::Finished;
        }
        Progress::Unfinished
    }

    fn host_affinity_phase(&self) -> Option<Phase> {
        let fleet = &self.fleet;
        let needs_it = |class: &ClassId| {
            fleet.waiting[*class] > 0 && fleet.relaxation(fleet.relaxed(*class)).footprint.has_host_affinity()
        };
        self.classes.iter().any(needs_it).then_some(Phase::HostAffinity)
    }

    /// Returns whether a limit held any pod back, or `None` if the pass is discarded.
    ///
    /// Pods that were counted in a domain and then got no node may have let others in. So such a pass is discarded,
    /// and their classes are capped below what they asked for in it.
    fn try_pass(&mut self) -> Option<bool> {
        let mut fleet = self.fleet.clone();
        let outcomes = pass::run(&mut fleet, &self.classes, self.pod_caps.clone());
        let is_short = |(demand, packed): &&(NewNodeDemand, u32)| *packed < demand.pods;
        let miscounted =
            outcomes.iter().filter(is_short).filter(|(it, _)| !fleet.relaxation(it.relaxed).topology_keys.is_empty());
        let mut lowered: PodCaps = miscounted.map(|(demand, _)| (demand.relaxed.class, 0)).collect();
        if lowered.is_empty() {
            let met_limit = self.discarded > 0 || outcomes.iter().any(|outcome| is_short(&outcome));
            self.fleet = fleet;
            self.pod_caps.clear();
            self.discarded = 0;
            return Some(met_limit);
        }
        for (demand, packed) in &outcomes {
            if let Some(pods) = lowered.get_mut(&demand.relaxed.class) {
                *pods += packed;
            }
        }
        for (class, pods) in lowered {
            self.pod_caps.insert(class, if self.discarded < GENTLE_RETRIES { pods } else { pods - pods / 3 });
        }
        self.discarded += 1;
        None
    }
}
