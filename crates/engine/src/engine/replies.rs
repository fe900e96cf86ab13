//! Hands each reply to the controller that asked.

use std::mem::discriminant;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{Kind, Object};

use super::Engine;
use crate::{
    actions::{drain, launch_failures},
    context::{Context, SentRequest},
    controllers::{Controllers, DeploymentReply, GarbageCollector, InstanceReply, catalog_answered, crd_guard},
    key::{ReconcileKey, RequestKey},
    message::{ApiError, Reply},
    objects::{ObjectRef, cached_version, version_of},
    runtime::{BackOff, Outcome},
};

const RETRY: BackOff = BackOff { first: SignedDuration::from_millis(500), longest: SignedDuration::from_secs(30) };
/// A PodDisruptionBudget refuses an eviction only until another pod is Ready, which is often at once.
const RETRY_POD: BackOff = BackOff { first: SignedDuration::from_millis(100), longest: SignedDuration::from_secs(10) };

impl Engine {
    /// Answers an [`Output::Request`](crate::Output::Request). A reply of the wrong kind is reported as a problem,
    /// and counts as a failure.
    pub fn reply(&mut self, key: &RequestKey, reply: Reply, now: Timestamp) {
        let Some(sent) = self.state.requests.in_flight(key).cloned() else {
            return self
                .state
                .outputs
                .report_problem(subject_of(key), format!("{key} got a reply that nothing asked for"));
        };
        let kind = discriminant(&reply);
        let outcome = match (key, reply) {
            (_, reply) if kind != sent.expected_reply => {
                self.state.queue.enqueue(sent.sender);
                self.failed(key, wrong_reply(key, &reply))
            }
            (RequestKey::Object(object), Reply::Write(Ok(stored))) => self.written(object, sent, stored, now),
            (RequestKey::Object(object), Reply::Write(Err(error))) => self.write_failed(object, sent, &error, now),
            (_, reply) => {
                match self.with_context(sent.sender, now, |cx, controllers| route(cx, controllers, key, reply)) {
                    Ok(()) => Outcome::Done,
                    Err(problem) => self.failed(key, problem),
                }
            }
        };
        self.finish(key, outcome, now);
    }

    /// Answers an [`Output::Request`](crate::Output::Request) that was dropped before it was sent.
    pub fn withdraw(&mut self, key: &RequestKey, now: Timestamp) {
        self.finish(key, Outcome::Done, now);
    }

    fn finish(&mut self, key: &RequestKey, outcome: Outcome, now: Timestamp) {
        self.state.requests.finish(key, outcome, now);
        if let RequestKey::Object(object) = key {
            self.trigger(object, now);
        } else if let RequestKey::Catalog(class) = key {
            self.trigger(&ObjectRef::cluster_wide(Kind::NodeClass, class), now);
        }
    }

    fn failed(&mut self, key: &RequestKey, problem: String) -> Outcome {
        self.state.outputs.report_problem(subject_of(key), problem);
        Outcome::Failed(RETRY)
    }

    fn written(&mut self, object: &ObjectRef, sent: SentRequest, stored: Option<Object>, now: Timestamp) -> Outcome {
        if object.kind == Kind::NodeClass {
            self.state.controllers.node_classes.written(&object.name.name);
        }
        if let Some(stored) = stored
            && self.cache.accept_reply(object, version_of(&stored))
        {
            self.apply(object, Some(stored), now);
        }
        if let Some(uid) = &sent.evicts {
            self.state.shared.evictions.record(uid.clone(), now);
            self.with_context(sent.sender.clone(), now, |cx, _| drain::report_eviction(cx, &object.name));
        }
        let outcome = self.outcome_of_change(object, &sent);
        if let Some(telemetry) = sent.on_success {
            self.state.outputs.report(telemetry);
        }
        outcome
    }

    /// Until the cache shows that the object has changed, its reconciler would only repeat the write.
    fn outcome_of_change(&self, object: &ObjectRef, sent: &SentRequest) -> Outcome {
        if cached_version(&self.cache.inventory, object) == sent.version {
            Outcome::CacheIsBehind
        } else {
            Outcome::Done
        }
    }

    fn write_failed(&mut self, object: &ObjectRef, sent: SentRequest, error: &ApiError, now: Timestamp) -> Outcome {
        let ApiError { status, message } = error;
        if object.kind == Kind::NodeClaim && matches!(status, None | Some(409 | 504)) {
            self.state.shared.new_claims.restart_timeout(&object.name.name, now);
        }
        let is_cache_behind = matches!(status, Some(404 | 409));
        // After a server's error or no answer, it may still have taken effect.
        if let Some(uid) = &sent.evicts
            && (is_cache_behind || !matches!(status, Some(400..500)))
        {
            self.state.shared.evictions.record(uid.clone(), now);
        }
        if is_cache_behind {
            return self.outcome_of_change(object, &sent);
        }
        if sent.evicts.is_some() && status.is_some() {
            self.with_context(sent.sender.clone(), now, |cx, _| {
                drain::report_refused_eviction(cx, &object.name, message)
            });
        }
        if status.is_some_and(|status| status != 429) {
            self.state.requests.record_refusal(&object.clone().into(), message);
        }
        // A budget's refusal is routine.
        if !(sent.evicts.is_some() && *status == Some(429)) {
            self.state.outputs.report_problem(Some(object.clone()), format!("a write failed: {message}"));
        }

        let name = &object.name.name;
        let is_new_claim = object.kind == Kind::NodeClaim && self.state.shared.new_claims.contains(name);
        if is_new_claim && matches!(status, Some(400 | 403 | 422)) {
            self.with_context(sent.sender, now, |cx, _| {
                if let Some(claim) = cx.inventory.claim(name) {
                    launch_failures::record_rejection(cx, claim, message);
                }
            });
            self.apply(object, None, now);
            return Outcome::Done;
        }
        if !is_new_claim && cached_version(&self.cache.inventory, object).is_none() {
            return Outcome::Done;
        }
        Outcome::Failed(if object.kind == Kind::Pod { RETRY_POD } else { RETRY })
    }
}

/// For every reply but a write's. An error is logged, and the request then backs off.
fn route(cx: &mut Context, controllers: &mut Controllers, key: &RequestKey, reply: Reply) -> Result<(), String> {
    let Controllers { disruption, gangs, garbage_collection, interruptions, node_claims, node_classes, .. } =
        controllers;
    // The claim's own state spaces these calls.
    let mut instance_answered = |claim: &ObjectRef, reply| {
        if let Some(error) = node_claims.instance_answered(&claim.name.name, reply, cx.now) {
            cx.outputs.report_problem(Some(claim.clone()), format!("the provider failed: {error}"));
        }
        Ok(())
    };
    match (key, reply) {
        (RequestKey::Object(claim), Reply::Create(answer)) => instance_answered(claim, InstanceReply::Create(answer)),
        (RequestKey::Object(claim), Reply::Find(answer)) => instance_answered(claim, InstanceReply::Find(answer)),
        (RequestKey::Object(claim), Reply::Get(answer)) => instance_answered(claim, InstanceReply::Get(answer)),
        (RequestKey::Object(claim), Reply::Delete(answer)) => instance_answered(claim, InstanceReply::Delete(answer)),
        (RequestKey::Object(claim), Reply::PodsOn(answer)) => node_claims.pods_read(cx, &claim.name.name, answer),
        (RequestKey::UnregisteredNodes, Reply::UnregisteredNodes(answer)) => {
            node_claims.unregistered_nodes_read(cx, answer)
        }
        (RequestKey::Drift, Reply::Drift(answer)) => node_claims.drift_answered(cx, answer),
        (RequestKey::Update, Reply::Update(answer)) => node_claims.update_answered(cx, answer),
        (RequestKey::Catalog(class), Reply::Catalog(answer)) => catalog_answered(cx, class, answer),
        (RequestKey::Resolve(class), Reply::Resolve(answer)) => node_classes.resolved(cx, class, answer),
        (RequestKey::Resolve(class), Reply::Release(answer)) => node_classes.released(cx, class, answer),
        (RequestKey::Interruptions, Reply::Interruptions(answer)) => interruptions.answered(cx, answer),
        (RequestKey::ListInstances, Reply::List(answer)) => garbage_collection.instances_listed(cx, answer),
        (RequestKey::ListClaims, Reply::Claims(answer)) => garbage_collection.claims_listed(cx, answer),
        (RequestKey::PodsOfOrphan(instance), Reply::PodsOn(answer)) => {
            garbage_collection.pods_read(cx, instance, answer)
        }
        (RequestKey::TerminateOrphan(instance), Reply::Delete(answer)) => {
            GarbageCollector::terminated(instance, answer)
        }
        (RequestKey::Crd, Reply::Crd(answer)) => crd_guard::crd_read(cx, answer),
        (RequestKey::PodsOfClaim(claim), Reply::PodsOn(answer)) if cx.key == ReconcileKey::Gangs => {
            gangs.pods_read(cx, claim, answer)
        }
        (RequestKey::PodsOfClaim(claim), Reply::PodsOn(answer)) => disruption.pods_read(cx, claim, answer),
        (RequestKey::Deployment(pod), Reply::DeploymentOf(answer)) => {
            disruption.deployment_answered(cx, pod, DeploymentReply::Read(answer));
            Ok(())
        }
        (RequestKey::Deployment(pod), Reply::PatchDeployment(answer)) => {
            disruption.deployment_answered(cx, pod, DeploymentReply::Patched(answer));
            Ok(())
        }
        (key, reply) => Err(wrong_reply(key, &reply)),
    }
}

/// It names the variant alone, since a reply can be large.
fn wrong_reply(key: &RequestKey, reply: &Reply) -> String {
    let text = format!("{reply:?}");
    format!("{key} got the reply to another request, {}; this is a bug", text.split('(').next().unwrap_or_default())
}

/// The object that a problem with the request is logged about.
fn subject_of(key: &RequestKey) -> Option<ObjectRef> {
    match key {
        RequestKey::Object(object) => Some(object.clone()),
        RequestKey::Catalog(class) | RequestKey::Resolve(class) => {
            Some(ObjectRef::cluster_wide(Kind::NodeClass, class))
        }
        RequestKey::PodsOfClaim(claim) => Some(ObjectRef::cluster_wide(Kind::NodeClaim, claim)),
        _ => None,
    }
}
