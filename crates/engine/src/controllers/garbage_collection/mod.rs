//! Compares the provider's instances with the claims.
//!
//! A listing only raises suspicions. The provider's `get` must confirm that an instance is gone, and the API server
//! that an instance has no claim. Even then the fault may lie with the claims, as after a restore that left them out,
//! so a live Node is drained first, and nothing is removed while much of the fleet looks unclaimed.

mod orphan;
mod owners;
mod unclaimed_node;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_model::Text;
use tenon_provider::{Claim, Error, Instance};

pub use self::unclaimed_node::reconcile as reconcile_unclaimed_node;
use self::{
    orphan::{Drain, INTERVAL, is_too_many},
    owners::{Owners, cache_owns},
};
use super::node_claim::NodeClaimController;
use crate::{
    context::Context,
    key::RequestKey,
    message::{ApiError, ClaimIdentity, PodIdentity, ProviderCall, Read, Request},
    objects::claim::provider_id,
    runtime::ReadId,
    telemetry::Telemetry,
};

/// As long as a launch may take to be recorded.
const GRACE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct GarbageCollector {
    next_listing: Timestamp,
    /// When each instance that the last listing showed without a claim was first seen so, by provider ID.
    unclaimed_since: BTreeMap<Text, Timestamp>,
    round: Round,
    /// Some listed instance has had a claim or a Node here, so this cluster is the one that the provider serves.
    knows_fleet: bool,
    /// The last listing had too many instances without a claim.
    is_blocked: bool,
}

/// The next listing ends a round in any state, so a long drain is confirmed again and again.
#[derive(Default)]
enum Round {
    #[default]
    Over,
    /// The provider has listed these. Those that have long had no claim are suspected.
    Listed(Vec<Instance>),
    /// A consistent read of the claims must confirm it.
    Suspected(Vec<Instance>),
    /// The CRD must be found in place.
    Confirmed(Vec<Instance>, ReadId),
    Removing(Vec<(Instance, Drain)>),
}

impl GarbageCollector {
    /// As of the last listing.
    pub fn unclaimed_instances(&self) -> usize {
        self.unclaimed_since.len()
    }

    pub fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    pub fn reconcile(&mut self, cx: &mut Context, claims: &mut NodeClaimController) {
        let listing = cx.wait_until(self.next_listing);
        // No new round starts meanwhile, so an answer belongs to the round that asked for it.
        if cx.wait_to_send(RequestKey::ListClaims).is_pending() {
            return;
        }
        if let Round::Listed(instances) = &mut self.round {
            let instances = std::mem::take(instances);
            let listed: BTreeSet<_> = instances.iter().map(|instance| instance.provider_id.as_str()).collect();
            for claim in cx.inventory.claims().filter(|claim| provider_id(claim).is_some_and(|id| !listed.contains(id)))
            {
                claims.instance_was_not_listed(cx, claim);
            }
            self.round = self.find_suspects(cx, instances);
        } else if listing.is_over() && cx.wait_to_send(RequestKey::ListInstances).is_over() {
            cx.requests.forget_abandoned(cx.now);
            cx.shared.evictions.forget_expired(cx.now);
            self.round = Round::Over;
            self.next_listing = cx.now + INTERVAL;
            cx.send(RequestKey::ListInstances, Request::Provider(ProviderCall::List));
        }
        match &mut self.round {
            Round::Suspected(_) => cx.send(RequestKey::ListClaims, Request::Read(Read::Claims)),
            Round::Confirmed(instances, read) => {
                if cx.shared.crd_guard.wait_for(*read, &cx.key, cx.queue).is_over() {
                    self.round = remove(cx, instances.drain(..).map(|instance| (instance, Drain::Tainting)).collect());
                }
            }
            Round::Removing(removals) => self.round = remove(cx, std::mem::take(removals)),
            Round::Over | Round::Listed(_) => {}
        }
    }

    fn find_suspects(&mut self, cx: &mut Context, instances: Vec<Instance>) -> Round {
        let all = instances.len();
        let is_owned = cache_owns(cx.inventory);
        let mut unclaimed = instances;
        unclaimed.retain(|instance| !instance.provider_id.is_empty() && !is_owned(instance));
        unclaimed.shrink_to_fit();
        let count = unclaimed.len();
        let has_node =
            |instance: &Instance| cx.inventory.nodes_with_provider_id(&instance.provider_id).next().is_some();
        self.knows_fleet |= count < all || unclaimed.iter().any(has_node);
        // A fleet of any size looks like this through the wrong kubeconfig.
        let is_foreign = !self.knows_fleet && count > 1;
        self.is_blocked = is_foreign || is_too_many(count, all);
        let overdue = self.overdue(unclaimed, cx.now);
        if overdue.is_empty() {
            return Round::Over;
        }
        if self.is_blocked {
            let message = format!(
                "{count} of {all} instances have no NodeClaim, so none is terminated. Check that the kubeconfig and \
                 the cluster's name belong together; then restore the NodeClaims, or drain and terminate the \
                 instances yourself"
            );
            cx.outputs.report_problem(None, message);
            return Round::Over;
        }
        Round::Suspected(overdue)
    }

    /// The instances past their grace period that had no claim in an earlier listing either.
    fn overdue(&mut self, mut unclaimed: Vec<Instance>, now: Timestamp) -> Vec<Instance> {
        let earlier = std::mem::take(&mut self.unclaimed_since);
        unclaimed.retain(|instance| {
            let since = earlier.get(&instance.provider_id).copied();
            self.unclaimed_since.insert(instance.provider_id.clone(), since.unwrap_or(now));
            let created = instance.created.and_then(|time| Timestamp::try_from(time).ok());
            since.is_some_and(|since| now.duration_since(created.unwrap_or(since)) >= GRACE)
        });
        unclaimed
    }

    pub fn instances_listed(&mut self, cx: &mut Context, answer: Result<Vec<Instance>, Error>) -> Result<(), String> {
        cx.requeue();
        self.round = Round::Over;
        self.round = Round::Listed(answer.map_err(|error| format!("cannot list the provider's instances: {error}"))?);
        Ok(())
    }

    pub fn claims_listed(
        &mut self,
        cx: &mut Context,
        answer: Result<Vec<ClaimIdentity>, ApiError>,
    ) -> Result<(), String> {
        cx.requeue();
        let round = std::mem::take(&mut self.round);
        let claims = answer.map_err(|error| format!("cannot list the NodeClaims: {error}"))?;
        if let Round::Suspected(mut instances) = round {
            let owners = Owners::among(claims);
            instances.retain(|instance| !owners.own(instance));
            self.round = Round::Confirmed(instances, cx.shared.crd_guard.next_read());
        }
        Ok(())
    }

    pub fn pods_read(
        &mut self,
        cx: &mut Context,
        instance: &str,
        answer: Result<Vec<PodIdentity>, ApiError>,
    ) -> Result<(), String> {
        let pods =
            answer.map_err(|error| format!("cannot list the pods on the Node of instance {instance}: {error}"))?;
        if let Round::Removing(removals) = &mut self.round
            && let Some((_, drain @ Drain::Evicting { .. })) =
                removals.iter_mut().find(|(it, _)| it.provider_id == instance)
        {
            *drain = Drain::Confirming(pods);
            cx.requeue();
        }
        Ok(())
    }

    pub fn terminated(instance: &str, answer: Result<(), Error>) -> Result<(), String> {
        match answer {
            Ok(()) | Err(Error::NotFound) => Ok(()),
            Err(error) => Err(format!("cannot terminate instance {instance}, which has no claim: {error}")),
        }
    }
}

fn remove(cx: &mut Context, removals: Vec<(Instance, Drain)>) -> Round {
    let is_owned = cache_owns(cx.inventory);
    let mut remaining = Vec::new();
    for (instance, mut drain) in removals.into_iter().filter(|(instance, _)| !is_owned(instance)) {
        let node =
            cx.inventory.nodes_with_provider_id(&instance.provider_id).find(|node| orphan::is_alive(node, cx.now));
        if node.is_some_and(|node| drain.advance_and_wait(cx, node).is_pending()) {
            remaining.push((instance, drain));
        } else {
            terminate(cx, instance);
        }
    }
    if remaining.is_empty() { Round::Over } else { Round::Removing(remaining) }
}

/// One attempt: an instance that survives it is in the next listing.
fn terminate(cx: &mut Context, Instance { provider_id, claim_uid, .. }: Instance) {
    let key = RequestKey::TerminateOrphan(provider_id.clone());
    if cx.wait_to_send(key.clone()).is_over() {
        let claim =
            Claim { uid: claim_uid.unwrap_or_default(), provider_id: Some(provider_id.clone()), ..Claim::default() };
        cx.send(key, Request::Provider(ProviderCall::Delete(claim.into())));
        cx.report(Telemetry::InstanceCollected { provider_id });
    }
}
