//! Garbage collection: compares the provider's instances with the claims.
//!
//! A listing only raises suspicions. The provider's `get` must confirm that an instance is gone, and the API server
//! that an instance has no claim.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_api::NodeClaim;
use tenon_model::Text;
use tenon_provider::{Claim, Error, Instance};

use crate::{
    ClaimIdentity, Fact, ProviderCall, Read, Reply, Request,
    agenda::Job,
    definition::{self, Ticket},
    inquiry, lifecycle,
    step::{Memory, Step, Subject},
};

/// Karpenter's pace.
const INTERVAL: SignedDuration = SignedDuration::from_mins(2);
/// As long as a launch may take to be recorded, by which time a cloud's reads have caught up with it too.
pub const GRACE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Collection {
    next_listing: Option<Timestamp>,
    /// When each instance that the last listing showed without a claim was first seen so, by provider ID.
    unclaimed_since: BTreeMap<Text, Timestamp>,
    round: Round,
}

#[derive(Default)]
enum Round {
    #[default]
    Over,
    Listed(Vec<Instance>),
    Suspected(Vec<Instance>),
    Confirmed(Vec<Instance>, Ticket),
}

/// The instances that claims account for.
#[derive(Default)]
struct Owners {
    provider_ids: BTreeSet<Text>,
    /// A claim that has recorded one instance does not own a second.
    unlaunched_uids: BTreeSet<Text>,
}

impl Owners {
    fn among(claims: impl IntoIterator<Item = ClaimIdentity>) -> Self {
        let mut owners = Self::default();
        for ClaimIdentity { uid, provider_id } in claims {
            match provider_id.filter(|id| !id.is_empty()) {
                Some(id) => owners.provider_ids.insert(id),
                None => owners.unlaunched_uids.insert(uid),
            };
        }
        owners
    }

    fn in_inventory(step: &Step) -> Self {
        let identity = |claim: &NodeClaim| ClaimIdentity {
            uid: claim.uid_text(),
            provider_id: lifecycle::provider_id(claim).map(Text::from),
        };
        Self::among(step.inventory.claims().map(|claim| identity(claim)))
    }

    fn unclaimed(&self, mut instances: Vec<Instance>) -> Vec<Instance> {
        instances.retain(|Instance { provider_id, claim_uid, .. }| {
            !provider_id.is_empty()
                && !self.provider_ids.contains(provider_id)
                && claim_uid.as_ref().is_none_or(|uid| !self.unlaunched_uids.contains(uid))
        });
        instances
    }
}

pub fn step(step: &mut Step) {
    let (listing, census) = (inquiry::target("instances", "all"), inquiry::target("claims", "all"));
    let is_due = step.memory.collection.next_listing.is_none_or(|time| step.has_come(time));
    // No new round starts meanwhile, so an answer belongs to the round that asked for it.
    if !step.can_send(&census) {
        return;
    }
    if let Round::Listed(instances) = &mut step.memory.collection.round {
        let instances = std::mem::take(instances);
        suspect_claims(step, &instances);
        let overdue = overdue(step, instances);
        step.memory.collection.round = if overdue.is_empty() { Round::Over } else { Round::Suspected(overdue) };
    } else if is_due && step.can_send(&listing) {
        step.memory.collection.round = Round::Over;
        step.memory.collection.next_listing = Some(step.now + INTERVAL);
        step.send(listing, Request::Provider(ProviderCall::List), None);
    }
    if let Round::Suspected(_) = step.memory.collection.round {
        step.send(census, Request::Read(Read::Claims), None);
    } else if let Round::Confirmed(_, ticket) = step.memory.collection.round
        && definition::permits(step, ticket)
    {
        terminate(step);
    }
}

fn suspect_claims(step: &mut Step, instances: &[Instance]) {
    let listed: BTreeSet<_> = instances.iter().map(|instance| instance.provider_id.as_str()).collect();
    for claim in step.inventory.claims() {
        if lifecycle::provider_id(claim).is_some_and(|id| !listed.contains(id)) {
            lifecycle::suspect_loss(step, claim);
        }
    }
}

/// The instances past their grace period that had no claim in an earlier listing either.
fn overdue(step: &mut Step, instances: Vec<Instance>) -> Vec<Instance> {
    let mut unclaimed = Owners::in_inventory(step).unclaimed(instances);
    let earlier = std::mem::take(&mut step.memory.collection.unclaimed_since);
    unclaimed.retain(|instance| {
        let since = earlier.get(&instance.provider_id).copied();
        step.memory.collection.unclaimed_since.insert(instance.provider_id.clone(), since.unwrap_or(step.now));
        let created = instance.created.and_then(|time| Timestamp::try_from(time).ok());
        since.is_some_and(|since| step.now.duration_since(created.unwrap_or(since)) >= GRACE)
    });
    unclaimed
}

/// One attempt each: an instance that survives it is in the next listing.
fn terminate(step: &mut Step) {
    let Round::Confirmed(instances, _) = std::mem::take(&mut step.memory.collection.round) else { return };
    for Instance { provider_id, claim_uid, .. } in Owners::in_inventory(step).unclaimed(instances) {
        let target = inquiry::target("instance", &provider_id);
        if step.can_send(&target) {
            let (uid, id) = (claim_uid.unwrap_or_default(), provider_id.clone());
            let claim = Claim { uid, provider_id: Some(id), ..Claim::default() };
            step.send(target, Request::Provider(ProviderCall::Delete(claim.into())), None);
            step.memory.outbox.report(Fact::InstanceCollected { provider_id });
        }
    }
}

pub fn record(memory: &mut Memory, reply: Reply) -> Result<(), String> {
    let round = &mut memory.collection.round;
    match reply {
        Reply::Deleted(Ok(()) | Err(Error::NotFound)) => return Ok(()),
        Reply::Deleted(Err(error)) => return Err(format!("cannot terminate an instance without a claim: {error}")),
        _ => memory.agenda.wake(Job::Collection),
    }
    match (reply, std::mem::take(round)) {
        (Reply::Listed(Ok(instances)), _) => *round = Round::Listed(instances),
        (Reply::Listed(Err(error)), _) => return Err(format!("cannot list the provider's instances: {error}")),
        (Reply::Claims(claims), Round::Suspected(instances)) => {
            *round = Round::Confirmed(Owners::among(claims).unclaimed(instances), memory.definition.ticket());
        }
        (Reply::Failed { message, .. }, _) => return Err(format!("cannot list the NodeClaims: {message}")),
        _ => {}
    }
    Ok(())
}
