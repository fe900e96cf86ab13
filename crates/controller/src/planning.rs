//! Runs the planner on a thread of its own, so that probes, watches and the lifecycle go on meanwhile.

use std::{sync::Arc, time::Instant};

use tenon_model::{DisruptionInput, EvictionPlan, Plan, Snapshot};
use tokio::task::spawn_blocking;
use tracing::{debug, error};

use crate::{Input, metrics::Metrics};

async fn apart<T: Send + 'static>(work: impl FnOnce(Instant) -> T + Send + 'static) -> Option<T> {
    spawn_blocking(|| work(Instant::now())).await.inspect_err(|error| error!(%error, "the planner failed")).ok()
}

pub async fn plan(snapshot: Box<Snapshot>, metrics: Arc<Metrics>) -> Input {
    let started = Instant::now();
    metrics.planning(snapshot.pending.len());
    let plan = apart(move |_| tenon_planner::plan(&snapshot)).await;
    metrics.planned_in(started.elapsed());
    metrics.planner_ran("provisioner", started.elapsed(), plan.is_none());
    Input::Planned(plan)
}

pub async fn review(snapshot: Box<Snapshot>, review: Box<DisruptionInput>, metrics: Arc<Metrics>) -> Input {
    let started = Instant::now();
    let reviewing = apart(move |started| {
        let plan = if snapshot.pending.is_empty() { Plan::default() } else { tenon_planner::plan(&snapshot) };
        let answer = tenon_planner::disrupt(&snapshot, &plan, &review);
        let (moves, outgoing, validates) = (answer.moves.len(), answer.outgoing.len(), review.proposed.is_some());
        debug!(moves, outgoing, validates, took = ?started.elapsed(), "reviewed the fleet");
        answer
    });
    let answer = reviewing.await;
    metrics.reviewed_in(started.elapsed());
    metrics.planner_ran("disruption", started.elapsed(), answer.is_none());
    Input::Reviewed(answer)
}

pub async fn conduct(snapshot: Box<Snapshot>, courses: Vec<EvictionPlan>) -> Input {
    let conducting = apart(move |started| {
        let answer = tenon_planner::order_evictions(*snapshot, &courses);
        let nodes = |courses: &[EvictionPlan]| courses.iter().map(|course| course.nodes.len()).sum::<usize>();
        let steps: usize = answer.iter().map(|course| course.steps.len()).sum();
        let left_out = nodes(&courses).saturating_sub(nodes(&answer));
        debug!(moves = answer.len(), steps, left_out, took = ?started.elapsed(), "ordered the evictions");
        answer
    });
    Input::Conducted(conducting.await)
}
