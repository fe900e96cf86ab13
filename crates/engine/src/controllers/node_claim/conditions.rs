//! Keeps what disruption reads on a claim: the conditions Drifted and Consolidatable, and the last pod event.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, NodeClaim};
use tenon_inventory::{consolidatable_at, recorded_verdict};
use tenon_model::Text;

use crate::{
    context::Context,
    objects::{
        ApiObject,
        claim::{has_reached, pool_name},
    },
};

/// Karpenter's figure.
const POD_EVENT_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
/// With `consolidateAfter` at `0s` or `Never`, nothing reads the time. On busy nodes it would be most of Tenon's writes.
const UNREAD_POD_EVENT_INTERVAL: SignedDuration = SignedDuration::from_mins(2);

/// The provider's last answer on whether the instance has drifted from its NodeClass.
#[derive(Default)]
pub enum ProviderDrift {
    /// What the claim's condition says stands meanwhile.
    #[default]
    NotAsked,
    NotDrifted,
    /// With the condition's reason.
    Drifted(Text),
}

/// For a launched claim that is not being deleted.
pub fn reconcile(cx: &mut Context, claim: &NodeClaim, provider_drift: &ProviderDrift) {
    let Some(status) = &claim.status else { return };
    // A move has writes of its own to make, and the reason for it should stay on show.
    if has_reached(claim, Condition::DISRUPTION_REASON) {
        return;
    }
    let mut conditions = status.conditions.clone();
    let provider_reason = match provider_drift {
        ProviderDrift::NotAsked => recorded_verdict(claim),
        ProviderDrift::NotDrifted => None,
        ProviderDrift::Drifted(reason) => Some(reason.as_str()),
    };
    if let Some(drift) = cx.inventory.drift(claim, cx.shared.catalogs.of_claim(claim), provider_reason, cx.now)
        && cx.wait_until(drift.since).is_over()
    {
        let drifted = cx.condition(claim, Condition::DRIFTED, ConditionStatus::True);
        conditions.set(drifted.because(&drift.reason.to_string(), &drift.detail.to_string()));
    } else {
        conditions.remove(Condition::DRIFTED);
    }
    if let Some(time) = cx.inventory.pool(&pool_name(claim)).and_then(|pool| consolidatable_at(claim, pool))
        && cx.wait_until(time).is_over()
    {
        conditions.set(cx.condition(claim, Condition::CONSOLIDATABLE, ConditionStatus::True));
    } else {
        conditions.remove(Condition::CONSOLIDATABLE);
    }
    if conditions != status.conditions {
        cx.patch_status(claim.object_ref(), json!({"status": {"conditions": conditions}}));
    }
}

pub fn record_pod_event(cx: &mut Context, claim: &NodeClaim, unrecorded: &mut Option<Timestamp>) {
    let Some(event) = *unrecorded else { return };
    let recorded = claim.status.as_ref().and_then(|status| status.last_pod_event_time);
    let wait = cx.inventory.pool(&pool_name(claim)).and_then(|pool| pool.spec.disruption.consolidate_after.length());
    let interval = if wait.is_some_and(|it| !it.is_zero()) { POD_EVENT_INTERVAL } else { UNREAD_POD_EVENT_INTERVAL };
    // A time in the future counts as having seen the event.
    if recorded.is_some_and(|time| time.as_second() >= event.as_second()) {
        *unrecorded = None;
    } else if recorded.is_none_or(|time| cx.wait_until(time + interval).is_over()) {
        cx.patch_status(claim.object_ref(), json!({"status": {"lastPodEventTime": format!("{:.0}", cx.now)}}));
    }
}
