//! Garbage collection: compares the provider's instances with the claims.
//!
//! A listing only raises suspicions. The provider's `get` must confirm that an instance is gone, and the API server
//! that an instance has no claim. Even then the fault may lie with the claims, as after a restore that left them out,
//! so a live Node is drained first, and nothing is removed while much of the fleet looks unclaimed.

mod drain;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_api::NodeClaim;
use tenon_inventory::NodeRecord;
use tenon_model::Text;
use tenon_provider::{Claim, Error, Instance};

use self::drain::Drain;
use crate::{
    ClaimIdentity, Fact, ObjectRef, ProviderCall, Read, Reply, Request,
    agenda::Job,
    definition::{self, Ticket},
    inquiry, lifecycle,
    step::{Memory, Step, Subject},
};

/// Karpenter's pace.
const INTERVAL: SignedDuration = SignedDuration::from_mins(2);
/// As long as a launch may take to be recorded, by which time a cloud's reads have caught up with it too.
pub const GRACE: SignedDuration = SignedDuration::from_mins(5);
/// Crashes leak instances one or two at a time. More than this many, and more than one in five, are no leak.
const MOST_LEAKED: usize = 3;
const ONE_IN: usize = 5;

#[derive(Default)]
pub struct Collection {
    next_listing: Option<Timestamp>,
    /// When each instance that the last listing showed without a claim was first seen so, by provider ID.
    unclaimed_since: BTreeMap<Text, Timestamp>,
    round: Round,
    /// Some listed instance has had a claim or a Node here, so this cluster is the one that the provider serves.
    knows_fleet: bool,
    /// The last listing had too many instances without a claim.
    pub is_blocked: bool,
}

impl Collection {
    /// As of the last listing.
    pub fn unclaimed(&self) -> usize {
        self.unclaimed_since.len()
    }
}

#[derive(Default)]
enum Round {
    #[default]
    Over,
    Listed(Vec<Instance>),
    Suspected(Vec<Instance>),
    Confirmed(Vec<Instance>, Ticket),
    /// The next listing ends the round, so a long drain is confirmed again and again.
    Removing(Vec<(Instance, Drain)>),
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

    fn own(&self, Instance { provider_id, claim_uid, .. }: &Instance) -> bool {
        self.provider_ids.contains(provider_id)
            || claim_uid.as_ref().is_some_and(|uid| self.unlaunched_uids.contains(uid))
    }

    fn unclaimed(&self, mut instances: Vec<Instance>) -> Vec<Instance> {
        instances.retain(|instance| !instance.provider_id.is_empty() && !self.own(instance));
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
        step.memory.collection.round = judge(step, instances);
    } else if is_due && step.can_send(&listing) {
        step.memory.collection.round = Round::Over;
        step.memory.collection.next_listing = Some(step.now + INTERVAL);
        step.send(listing, Request::Provider(ProviderCall::List), None);
    }
    if let Round::Suspected(_) = step.memory.collection.round {
        step.send(census, Request::Read(Read::Claims), None);
    } else if let Round::Confirmed(_, ticket) = step.memory.collection.round
        && definition::permits(step, ticket)
        && let Round::Confirmed(instances, _) = std::mem::take(&mut step.memory.collection.round)
    {
        let entry = |instance| (instance, Drain::default());
        step.memory.collection.round = Round::Removing(instances.into_iter().map(entry).collect());
    }
    remove(step);
}

fn is_too_many(unclaimed: usize, all: usize) -> bool {
    unclaimed > MOST_LEAKED && unclaimed * ONE_IN > all
}

fn judge(step: &mut Step, instances: Vec<Instance>) -> Round {
    let (all, inventory) = (instances.len(), step.inventory);
    let unclaimed = Owners::in_inventory(step).unclaimed(instances);
    let count = unclaimed.len();
    let has_node = |instance: &Instance| inventory.nodes_with_provider_id(&instance.provider_id).next().is_some();
    let state = &mut step.memory.collection;
    state.knows_fleet |= count < all || unclaimed.iter().any(has_node);
    // A fleet of any size looks like this through the wrong kubeconfig.
    let is_foreign = !state.knows_fleet && count > 1;
    state.is_blocked = is_foreign || is_too_many(count, all);
    let overdue = overdue(step, unclaimed);
    if overdue.is_empty() {
        return Round::Over;
    }
    if step.memory.collection.is_blocked {
        let message = format!(
            "{count} of {all} instances have no NodeClaim, so none is terminated. Check that the kubeconfig and the \
             cluster's name belong together; then restore the NodeClaims, or drain and terminate the instances yourself"
        );
        step.memory.outbox.report(Fact::Problem { about: inquiry::target("instances", "all"), message });
        return Round::Over;
    }
    Round::Suspected(overdue)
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
fn overdue(step: &mut Step, mut unclaimed: Vec<Instance>) -> Vec<Instance> {
    let earlier = std::mem::take(&mut step.memory.collection.unclaimed_since);
    unclaimed.retain(|instance| {
        let since = earlier.get(&instance.provider_id).copied();
        step.memory.collection.unclaimed_since.insert(instance.provider_id.clone(), since.unwrap_or(step.now));
        let created = instance.created.and_then(|time| Timestamp::try_from(time).ok());
        since.is_some_and(|since| step.now.duration_since(created.unwrap_or(since)) >= GRACE)
    });
    unclaimed
}

fn remove(step: &mut Step) {
    let Round::Removing(removals) = &mut step.memory.collection.round else { return };
    let (mut removals, owners) = (std::mem::take(removals), Owners::in_inventory(step));
    removals.retain_mut(|(instance, drain)| {
        if owners.own(instance) {
            return false;
        }
        let node =
            step.inventory.nodes_with_provider_id(&instance.provider_id).find(|node| drain::is_alive(node, step.now));
        if node.is_some_and(|node| !drain.step(step, node)) {
            return true;
        }
        terminate(step, instance);
        false
    });
    step.memory.collection.round = if removals.is_empty() { Round::Over } else { Round::Removing(removals) };
}

/// One attempt: an instance that survives it is in the next listing.
fn terminate(step: &mut Step, Instance { provider_id, claim_uid, .. }: &Instance) {
    let target = inquiry::target("instance", provider_id);
    if step.can_send(&target) {
        let (uid, id) = (claim_uid.clone().unwrap_or_default(), provider_id.clone());
        let claim = Claim { uid, provider_id: Some(id), ..Claim::default() };
        step.send(target, Request::Provider(ProviderCall::Delete(claim.into())), None);
        step.memory.outbox.report(Fact::InstanceCollected { provider_id: provider_id.clone() });
    }
}

/// Kubernetes deletes a Node whose claim is gone, and then its pods. Returns whether that may go ahead.
pub fn drain_deleted_node(step: &mut Step, node: &NodeRecord) -> bool {
    if !drain::is_alive(node, step.now) {
        return true;
    }
    if drain::is_kept(step, node) {
        step.has_come(step.now + INTERVAL);
        return false;
    }
    if !step.inventory.pods_on(node.name()).any(|pod| pod.is_reschedulable() && pod.is_drainable(step.now)) {
        return true;
    }
    let is_unclaimed = |node: &&NodeRecord| step.inventory.claim_with_provider_id(&node.spec.provider_id).is_none();
    let managed = || step.inventory.nodes().filter(|node| step.config.manages(node));
    let (unclaimed, all) = (managed().filter(is_unclaimed).count(), managed().count());
    if is_too_many(unclaimed, all) {
        step.warn(node, "NodeClaimMissing", || {
            format!("{unclaimed} of {all} nodes have no NodeClaim, so none is drained")
        });
        step.has_come(step.now + INTERVAL);
    } else if drain::taint(step, node) {
        lifecycle::drain(step, node, None);
    }
    false
}

pub fn record(memory: &mut Memory, target: &ObjectRef, reply: Reply) -> Result<(), String> {
    if let Some(instance) = drain::instance_of(target) {
        return record_pods(memory, instance, reply);
    }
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

fn record_pods(memory: &mut Memory, instance: &Text, reply: Reply) -> Result<(), String> {
    match (reply, &mut memory.collection.round) {
        (Reply::Failed { message, .. }, _) => return Err(format!("cannot list the pods on its Node: {message}")),
        (Reply::Pods(pods), Round::Removing(removals)) => {
            let removal = removals.iter_mut().find(|(known, _)| known.provider_id == *instance);
            if let Some((_, drain @ Drain::Evicting { .. })) = removal {
                *drain = Drain::Read(pods.into_iter().map(|pod| pod.uid).collect());
                memory.agenda.wake(Job::Collection);
            }
        }
        _ => {}
    }
    Ok(())
}
