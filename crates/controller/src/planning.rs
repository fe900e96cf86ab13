//! Runs the planner on a thread of its own, so that probes, watches and the lifecycle go on meanwhile.

use std::{sync::Arc, time::Instant};

use tenon_model::{DisruptionInput, EvictionPlan, Plan, Snapshot};
use tokio::task::spawn_blocking;
use tracing::{debug, error};

use crate::{Input, Options, decisions::Decisions, metrics::Metrics};

#[derive(Clone)]
pub struct Planner {
    metrics: Arc<Metrics>,
    pub decisions: Arc<Decisions>,
}

impl Planner {
    pub fn new(options: &Options, metrics: Arc<Metrics>) -> Self {
        Self { metrics, decisions: Arc::new(Decisions::new(options.keep_decisions)) }
    }

    pub async fn plan(self, snapshot: Box<Snapshot>) -> Input {
        let started = Instant::now();
        self.metrics.planning(snapshot.pending.len());
        let plan = on_own_thread(move || tenon_planner::plan(&snapshot)).await;
        self.metrics.planned_in(started.elapsed());
        self.metrics.planner_ran("provisioner", started.elapsed(), plan.is_none());
        Input::Planned(plan)
    }

    pub async fn disrupt(self, snapshot: Box<Snapshot>, input: Box<DisruptionInput>) -> Input {
        let started = Instant::now();
        let answer = on_own_thread(move || {
            let plan = if snapshot.pending.is_empty() { Plan::default() } else { tenon_planner::plan(&snapshot) };
            let answer = tenon_planner::disrupt(&snapshot, &plan, &input);
            let (moves, outgoing, validates) = (answer.moves.len(), answer.outgoing.len(), input.proposed.is_some());
            debug!(moves, outgoing, validates, took = ?started.elapsed(), "reviewed the fleet");
            answer
        })
        .await;
        self.metrics.reviewed_in(started.elapsed());
        self.metrics.planner_ran("disruption", started.elapsed(), answer.is_none());
        Input::Reviewed(answer)
    }

    pub async fn order_evictions(self, snapshot: Box<Snapshot>, plans: Vec<EvictionPlan>) -> Input {
        let started = Instant::now();
        let answer = on_own_thread(move || {
            let answer = tenon_planner::order_evictions(*snapshot, &plans);
            let nodes = |plans: &[EvictionPlan]| plans.iter().map(|plan| plan.nodes.len()).sum::<usize>();
            let steps: usize = answer.iter().map(|plan| plan.steps.len()).sum();
            let left_out = nodes(&plans).saturating_sub(nodes(&answer));
            debug!(moves = answer.len(), steps, left_out, took = ?started.elapsed(), "ordered the evictions");
            answer
        })
        .await;
        Input::Conducted(answer)
    }
}

/// `None` if the work panicked.
async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    spawn_blocking(work).await.inspect_err(|error| error!(%error, "the planner failed")).ok()
}
