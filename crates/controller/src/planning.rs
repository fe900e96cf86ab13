//! Runs the planner on a thread of its own, so that probes, watches and the lifecycle go on meanwhile.

use std::{sync::Arc, time::Instant};

use tenon_model::{DisruptionInput, EvictionPlan, Snapshot};
use tenon_replay::{Input as PlannerInput, Output};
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
        let plan = match self.decide(PlannerInput::Provisioning { snapshot: *snapshot }).await {
            Some(Output::Provisioning(plan)) => Some(plan),
            _ => None,
        };
        self.metrics.planned_in(started.elapsed());
        self.metrics.planner_ran("provisioner", started.elapsed(), plan.is_none());
        Input::Planned(plan)
    }

    pub async fn disrupt(self, snapshot: Box<Snapshot>, input: Box<DisruptionInput>) -> Input {
        let started = Instant::now();
        let validates = input.proposed.is_some();
        let answer = match self.decide(PlannerInput::Disruption { snapshot: *snapshot, disruption: *input }).await {
            Some(Output::Disruption(answer)) => {
                let (moves, outgoing) = (answer.moves.len(), answer.outgoing.len());
                debug!(moves, outgoing, validates, took = ?started.elapsed(), "reviewed the fleet");
                Some(answer)
            }
            _ => None,
        };
        self.metrics.reviewed_in(started.elapsed());
        self.metrics.planner_ran("disruption", started.elapsed(), answer.is_none());
        Input::Reviewed(answer)
    }

    pub async fn order_evictions(self, snapshot: Box<Snapshot>, plans: Vec<EvictionPlan>) -> Input {
        let started = Instant::now();
        let nodes = |plans: &[EvictionPlan]| plans.iter().map(|plan| plan.nodes.len()).sum::<usize>();
        let asked = nodes(&plans);
        let answer = match self.decide(PlannerInput::Evictions { snapshot: *snapshot, plans }).await {
            Some(Output::Evictions(answer)) => {
                let steps: usize = answer.iter().map(|plan| plan.steps.len()).sum();
                let left_out = asked.saturating_sub(nodes(&answer));
                debug!(moves = answer.len(), steps, left_out, took = ?started.elapsed(), "ordered the evictions");
                Some(answer)
            }
            _ => None,
        };
        Input::EvictionsOrdered(answer)
    }

    /// `None` if the planner failed.
    async fn decide(&self, input: PlannerInput) -> Option<Output> {
        let decisions = self.decisions.clone();
        let error = match spawn_blocking(move || decisions.decide(input)).await {
            Ok(Output::Panicked(message)) => message,
            Ok(output) => return Some(output),
            Err(error) => error.to_string(),
        };
        error!(error, "the planner failed");
        None
    }
}
