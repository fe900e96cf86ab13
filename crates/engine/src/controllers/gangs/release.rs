//! A claim that its gang no longer needs becomes an ordinary one, goes to another gang, or is given back.
//!
//! Its node is given back as a move removes an empty one: after a taint, and a consistent read of its pods. But no
//! budget or policy applies, since nothing has ever run on it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;
use tenon_api::{Condition, NodeClaim, keys};
use tenon_inventory::{GangMark, NodeRecord, PodRecord};
use tenon_model::{GangId, GangKind, Text};

use super::{Attempt, Record};
use crate::{
    actions::{
        bindings,
        pod_read::{self, PodRead},
    },
    context::Context,
    event::EventReason,
    key::ReconcileKey,
    message::{ApiError, PodIdentity},
    objects::{
        ApiObject,
        claim::{has_reached, label_of, live_claim, node_of, nodes_of, pool_name},
        name_of,
        node::{has_finalizer, has_pods_in_cache, has_taint},
    },
    runtime::Wait,
    telemetry::{AbandonReason, Telemetry},
};

#[derive(Default)]
pub struct Releases {
    /// By claim, when its node was first seen with the taint.
    tainted_at: BTreeMap<Text, Timestamp>,
    /// By claim, the pods on its tainted node.
    reads: BTreeMap<Text, PodRead>,
}

impl Releases {
    /// Takes the next step for each of these claims. Any other that was about to be given back is opened again.
    pub(super) fn reconcile(&mut self, cx: &mut Context, claims: BTreeSet<Text>, records: &BTreeMap<GangId, Record>) {
        let mut closing = BTreeSet::new();
        for name in claims {
            let (Some(claim), Some(mark)) = (live_claim(cx.inventory, &name), cx.inventory.gang_mark(&name)) else {
                continue;
            };
            // Its creation may have happened, so it is deleted once it shows.
            if cx.shared.new_claims.contains(&name) {
                continue;
            }
            if is_in_use(cx, &name) || is_protected(cx, claim) {
                unmark(cx, &name);
            } else if let Some(mark) = heir(cx, &name, &mark.gang, records) {
                write_mark(cx, claim, Some(mark.to_annotation()));
            } else {
                self.give_back(cx, claim, &mark.gang);
                closing.insert(name);
            }
        }
        self.tainted_at.retain(|claim, _| closing.contains(claim));
        self.reads.retain(|claim, _| closing.contains(claim));
        for claim in cx.shared.gangs.replace_closing(closing.clone()).symmetric_difference(&closing) {
            cx.enqueue(ReconcileKey::NodeClaim(claim.clone()));
        }
    }

    fn give_back(&mut self, cx: &mut Context, claim: &NodeClaim, gang: &GangId) {
        // Until a Node is registered, its taint keeps pods away.
        let is_registered = |node: &&NodeRecord| has_finalizer(node) || has_reached(claim, Condition::REGISTERED);
        if let Some(node) = nodes_of(cx.inventory, claim).find(is_registered)
            && self.wait_until_proven_empty(cx, name_of(claim).into(), node).is_pending()
        {
            return;
        }
        if cx.wait_to_send(claim.object_ref()).is_over() {
            cx.event(claim, EventReason::GivenBack, || format!("It was bought for {gang}, which has not used it"));
            let abandoned = Telemetry::ClaimAbandoned {
                claim: name_of(claim).into(),
                pool: pool_name(claim),
                capacity_type: label_of(claim, keys::CAPACITY_TYPE),
                reason: AbandonReason::UnusedByGang,
            };
            cx.delete_if_unchanged(claim, Some(abandoned));
        }
    }

    /// The claim's own reconcile writes the taint. A pod that the read finds enqueues this one when the cache gets it.
    fn wait_until_proven_empty(&mut self, cx: &mut Context, claim: Text, node: &NodeRecord) -> Wait {
        if !has_taint(node, keys::DISRUPTED_TAINT) {
            self.tainted_at.remove(&claim);
            self.reads.remove(&claim);
            return Wait::Pending;
        }
        if bindings::wait_until_over(cx, *self.tainted_at.entry(claim.clone()).or_insert(cx.now)).is_pending() {
            return Wait::Pending;
        }
        let pods = pod_read::wait_for_pods(cx, self.reads.get(&claim), &claim, node.name());
        Wait::over_if(pods.is_some_and(|pods| has_pods_in_cache(cx.inventory, node, pods.iter().map(|pod| &pod.uid))))
    }

    pub(super) fn pods_read(
        &mut self,
        cx: &mut Context,
        claim: &Text,
        answer: Result<Vec<PodIdentity>, ApiError>,
    ) -> Result<(), String> {
        self.reads.insert(claim.clone(), pod_read::answered(cx, answer)?);
        Ok(())
    }
}

/// A pod has been bound to its node that is not there only because the node is.
pub(super) fn is_in_use(cx: &Context, claim: &str) -> bool {
    let counts = |pod: &PodRecord| !pod.is_tied_to_node() && !pod.is_finished();
    node_of(cx.inventory, claim).is_some_and(|node| cx.inventory.pods_on(node.name()).any(counts))
}

pub(super) fn runs_member(cx: &Context, claim: &str, gang: &GangId) -> bool {
    let is_member = |pod: &PodRecord| cx.inventory.is_member(pod, gang);
    node_of(cx.inventory, claim).is_some_and(|node| cx.inventory.pods_on(node.name()).any(is_member))
}

fn is_protected(cx: &Context, claim: &NodeClaim) -> bool {
    let protects = |node: &NodeRecord| {
        cx.inventory.why_kept(node).is_some() || cx.inventory.pods_on(node.name()).any(|pod| pod.is_protected(cx.now))
    };
    match cx.inventory.node_of(claim).filter(|node| has_finalizer(node) || node.is_unreadable()) {
        Some(node) => protects(node),
        // Registration would copy it to the Node.
        None => claim.annotations().get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true"),
    }
}

/// The mark of another gang that counts on the claim's node, or whose own node the owner's member has taken.
fn heir(cx: &Context, claim: &Text, owner: &GangId, records: &BTreeMap<GangId, Record>) -> Option<GangMark> {
    // The nodes that the other gangs count on, each with the units that a request has there.
    let others = || {
        let booked = cx.shared.gangs.rooms().iter().flat_map(|(request, room)| {
            let gang = move || GangId { kind: GangKind::Request, name: request.clone() };
            room.0.iter().map(move |(node, units)| (gang(), node, units.as_slice()))
        });
        let planned =
            records.iter().flat_map(|(gang, record)| record.nodes.iter().map(|node| (gang.clone(), node, &[][..])));
        booked.chain(planned).filter(|(gang, ..)| gang != owner)
    };
    let has_use = |gang: &GangId| records.get(gang).is_none_or(|record| !record.surplus.contains(claim));
    let (gang, units) = match others().find(|(_, node, _)| *node == claim) {
        Some((gang, _, units)) => (gang, units.to_vec()),
        None => (others().find(|(gang, node, _)| has_use(gang) && runs_member(cx, node, owner))?.0, Vec::new()),
    };
    let attempt = records.get(&gang).and_then(|record| record.attempt);
    Some(attempt.unwrap_or(Attempt { since: cx.now, replacements: 0 }).mark(&gang, units))
}

pub(super) fn unmark(cx: &mut Context, claim: &str) {
    if !cx.shared.new_claims.contains(claim)
        && let Some(claim) = live_claim(cx.inventory, claim)
    {
        write_mark(cx, claim, None);
    }
}

fn write_mark(cx: &mut Context, claim: &NodeClaim, value: Option<String>) {
    cx.patch(claim.object_ref(), json!({"metadata": {"annotations": {keys::GANG: value}}}));
}
