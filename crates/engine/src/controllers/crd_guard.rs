//! Reads the NodeClaim CRD for the removals that [wait for that](crate::shared::crd_guard).

use crate::{
    context::Context,
    key::RequestKey,
    message::{ApiError, CrdState, Read, Request},
};

pub fn reconcile(cx: &mut Context) {
    if cx.shared.crd_guard.needs_read() && cx.wait_to_send(RequestKey::Crd).is_over() {
        cx.shared.crd_guard.start_read();
        cx.send(RequestKey::Crd, Request::Read(Read::Crd));
    }
}

pub fn crd_read(cx: &mut Context, answer: Result<CrdState, ApiError>) -> Result<(), String> {
    cx.requeue();
    let state = answer
        .map_err(|error| format!("no node is removed until Tenon can list customresourcedefinitions: {error}"))?;
    cx.shared.crd_guard.finish_read(state, cx.queue);
    match state {
        CrdState::Present => Ok(()),
        CrdState::Deleting => Err("the NodeClaim CRD is being deleted, so no node is drained or terminated".into()),
    }
}
