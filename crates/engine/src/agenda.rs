//! Which jobs must run, now or later.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_model::{ObjectName, Text};

/// Jobs run in this order, so that each sees what the ones before it concluded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Resolution(Text),
    /// Its catalog.
    NodeClass(Text),
    Pool(Text),
    Overlays,
    Interruptions,
    /// Every move under way. Its deletions go before the claims' routine writes.
    Moves,
    /// A claim together with its Node.
    Claim(Text),
    /// A Node that has no claim.
    Node(Text),
    /// New NoExecute taints that wait for their pools' budgets.
    Rollout,
    StaticPools,
    Buffers,
    /// The questions about drift, and updates in place.
    Verdicts,
    Collection,
    Definition,
    Nomination(ObjectName),
    Steering,
    Provision,
    DisruptionInput,
}

#[derive(Default)]
pub struct Agenda {
    due: BTreeSet<Job>,
    /// Only each job's earliest time: when it runs, it asks again for any later one that it still needs.
    alarms: BTreeMap<Job, Timestamp>,
    by_time: BTreeSet<(Timestamp, Job)>,
}

impl Agenda {
    pub fn wake(&mut self, job: Job) {
        self.due.insert(job);
    }

    pub fn wake_at(&mut self, job: Job, time: Timestamp) {
        if self.alarms.get(&job).is_some_and(|earlier| *earlier <= time) {
            return;
        }
        self.cancel_alarm(&job);
        self.alarms.insert(job.clone(), time);
        self.by_time.insert((time, job));
    }

    pub fn cancel_alarm(&mut self, job: &Job) {
        if let Some(time) = self.alarms.remove(job) {
            self.by_time.remove(&(time, job.clone()));
        }
    }

    pub fn ring_alarms(&mut self, now: Timestamp) {
        while self.next_alarm().is_some_and(|time| time <= now)
            && let Some((_, job)) = self.by_time.pop_first()
        {
            self.alarms.remove(&job);
            self.due.insert(job);
        }
    }

    pub fn take(&mut self) -> Option<Job> {
        self.due.pop_first()
    }

    pub fn next_alarm(&self) -> Option<Timestamp> {
        self.by_time.first().map(|(time, _)| *time)
    }
}
