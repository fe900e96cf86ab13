//! The planner's latest decisions, kept so that they can be downloaded and replayed with `tenon plan`.
//!
//! They are kept as values and become text only on request, so keeping one cannot fail.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Router,
    extract::{ConnectInfo, Path, Request, State},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{StatusCode, header::CONTENT_TYPE};
use tenon_replay::{Decision, Input, Output};
use tokio::task::spawn_blocking;

pub struct Decisions {
    /// For each kind.
    capacity: usize,
    /// Oldest first, each with its number.
    kept: Mutex<Vec<(u64, Arc<Decision>)>>,
}

impl Decisions {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, kept: Mutex::default() }
    }

    /// Runs the planner, and keeps the decision if that is turned on. Not for the engine's thread.
    pub fn decide(&self, input: Input) -> Output {
        if self.capacity == 0 {
            return input.decide();
        }
        let output = input.clone().decide();
        self.keep(Decision { input, output: output.clone() });
        output
    }

    /// Of each kind, the latest stays whatever it did, since doing nothing can be the fault. But idle decisions come
    /// every few seconds, so they push out only each other.
    fn keep(&self, decision: Decision) {
        let kind = decision.input.kind();
        let mut kept = self.lock();
        let number = kept.last().map_or(1, |(last, _)| last + 1);
        let mut dropped: Vec<_> =
            kept.extract_if(.., |(_, old)| old.input.kind() == kind && old.output.is_idle()).collect();
        let is_full = kept.iter().filter(|(_, old)| old.input.kind() == kind).count() >= self.capacity;
        if is_full && !decision.output.is_idle() {
            dropped.extend(kept.extract_if(.., |(_, old)| old.input.kind() == kind).take(1));
        }
        kept.push((number, Arc::new(decision)));
        // Freeing a large snapshot takes a while, and the engine's thread takes this lock to serve a request.
        drop(kept);
        drop(dropped);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(u64, Arc<Decision>)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// By its number, or the latest of a kind.
    fn find(&self, name: &str) -> Option<Arc<Decision>> {
        let kept = self.lock();
        let found =
            kept.iter().rfind(|(number, decision)| name.parse() == Ok(*number) || name == decision.input.kind());
        found.map(|(_, decision)| decision.clone())
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/debug/decisions", get(list))
            .route("/debug/decisions/{name}", get(download))
            .route_layer(from_fn_with_state(self.clone(), admit))
            .with_state(self.clone())
    }
}

/// A decision tells more than the metrics do, so only `kubectl port-forward` gets one, and not every pod.
async fn admit(
    State(decisions): State<Arc<Decisions>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    if !peer.ip().to_canonical().is_loopback() {
        return (StatusCode::FORBIDDEN, "decisions are served only to localhost; use kubectl port-forward\n")
            .into_response();
    }
    if decisions.capacity == 0 {
        return (StatusCode::NOT_FOUND, "no decisions are kept; start the controller with --keep-decisions=N\n")
            .into_response();
    }
    next.run(request).await
}

async fn list(State(decisions): State<Arc<Decisions>>) -> String {
    let kept = decisions.lock().clone();
    if kept.is_empty() {
        return "no decision has been made yet; only the leader makes any\n".into();
    }
    let line = |(number, decision): &(u64, Arc<Decision>)| {
        let Decision { input, output } = &**decision;
        format!("{number:<6} {:.0}  {:<12}  {output}\n", input.snapshot().now, input.kind())
    };
    kept.iter().map(line).collect()
}

async fn download(State(decisions): State<Arc<Decisions>>, Path(name): Path<String>) -> Response {
    let Some(decision) = decisions.find(&name) else {
        return (StatusCode::NOT_FOUND, "no such decision is kept; /debug/decisions lists those that are\n")
            .into_response();
    };
    match spawn_blocking(move || Arc::unwrap_or_clone(decision).into_file()).await {
        Ok(Ok(file)) => ([(CONTENT_TYPE, "application/json")], file).into_response(),
        Ok(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use tenon_model::{Disruption, DisruptionInput, DisruptionReason, Move, Snapshot};
    use tower::ServiceExt;

    use super::*;

    fn review(moves: usize) -> Decision {
        let input = Input::Disruption { snapshot: Snapshot::default(), disruption: DisruptionInput::default() };
        let (nodes, launch, place, steps) = Default::default();
        let reason = DisruptionReason::Empty;
        let one = Move { reason, nodes, launch, place, steps, is_renewal: false, saving: 1.0, order_seed: 0 };
        Decision { input, output: Output::Disruption(Disruption { moves: vec![one; moves], ..Disruption::default() }) }
    }

    #[test]
    fn neither_idle_decisions_nor_other_kinds_push_one_out() {
        let decisions = Decisions::new(2);
        decisions.decide(Input::Provisioning { snapshot: Snapshot::default() });
        for moves in [1, 1, 0, 1, 0, 0] {
            decisions.keep(review(moves));
        }
        assert_eq!(decisions.lock().iter().map(|(number, _)| *number).collect::<Vec<_>>(), [1, 3, 5, 7]);
        assert!(decisions.find("disruption").is_some_and(|latest| latest.output.is_idle()));
    }

    #[tokio::test]
    async fn decisions_are_served_only_if_asked_for_and_only_to_localhost() {
        let cases =
            [(1, "127.0.0.1:1", 200), (1, "[::ffff:127.0.0.1]:1", 200), (1, "10.0.0.1:1", 403), (0, "[::1]:1", 404)];
        for (capacity, peer, status) in cases {
            let decisions = Arc::new(Decisions::new(capacity));
            decisions.decide(Input::Provisioning { snapshot: Snapshot::default() });
            assert_eq!(decisions.lock().len(), capacity);
            for path in ["/debug/decisions", "/debug/decisions/1"] {
                let peer = ConnectInfo::<SocketAddr>(peer.parse().unwrap());
                let request = Request::get(path).extension(peer).body(Body::empty()).unwrap();
                assert_eq!(decisions.routes().oneshot(request).await.unwrap().status(), status, "{peer:?} {path}");
            }
        }
    }
}
