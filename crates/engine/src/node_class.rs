//! Keeps each NodeClass's catalog fresh.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tenon_api::{NodeClaim, NodePool};
use tenon_inventory::{Catalogs, Kind};
use tenon_model::{Catalog, InstanceType, Text};
use tenon_provider::{Error, NodeClass};

use crate::{
    ObjectRef, ProviderCall, Request, Version,
    agenda::Job,
    inquiry,
    mirror::stored_version,
    resolution::Keeper,
    step::{Memory, Step, label_of, name_of},
};

/// Prices and reservations change over minutes, and providers answer from a cache.
const REFRESH: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct CatalogState {
    /// When the provider was last asked, and about which version of the NodeClass.
    asked: Option<(Timestamp, Option<Version>)>,
    /// Planning waits for this answer. After a failure it goes on with what is known.
    pub awaited: bool,
    pub catalog: Option<Arc<Catalog>>,
    /// The last answer was the first, or changed what a type gives its nodes.
    concerns_claims: bool,
}

pub fn catalog_of<'a>(step: &'a Step, claim: &NodeClaim) -> Option<&'a Catalog> {
    step.memory.catalogs.get(claim.spec.node.node_class_ref.name.as_str())?.catalog.as_deref()
}

/// The provider has yet to say anything about the types of the claim's NodeClass.
pub fn is_awaited(step: &Step, claim: &NodeClaim) -> bool {
    let state = step.memory.catalogs.get(claim.spec.node.node_class_ref.name.as_str());
    state.is_some_and(|state| state.awaited && state.catalog.is_none())
}

/// The provider cannot say now what the claim's type gives its nodes.
pub fn is_withheld(step: &Step, claim: &NodeClaim) -> bool {
    catalog_of(step, claim).is_some_and(|it| it.withheld.contains(&label_of(claim, tenon_api::keys::INSTANCE_TYPE)))
}

fn dress_nodes_alike(old: &Catalog, new: &Catalog) -> bool {
    fn values(it: &InstanceType) -> impl PartialEq {
        (&it.name, &it.taints, &it.startup_taints, &it.template_labels, &it.template_annotations)
    }
    old.types.iter().map(values).eq(new.types.iter().map(values))
}

pub fn step(step: &mut Step, name: &Text) {
    // Apart from the class's own writes, which a slow or failing catalog would hold up.
    let target = inquiry::target("catalog", name);
    let keeper = step.memory.classes.get(name).map(|state| state.keeper).unwrap_or_default();
    // What a class that is not Ready can launch says nothing about its nodes. Without a catalog they are left alone.
    let is_kept = |class: &Value| keeper == Keeper::Tenon || (keeper == Keeper::Unknown && is_deleting(class));
    let class = step.inventory.class(name).filter(|class| is_ready(class) || !is_kept(class));
    let Some(class) = class else {
        if step.memory.catalogs.remove(name).is_some_and(|state| state.awaited) {
            wake_claims(step, name);
        }
        step.memory.outbox.object_changed(&target, false);
        step.memory.agenda.wake(Job::Provision);
        return;
    };
    let version = stored_version(step.inventory, &ObjectRef::cluster_wide(Kind::NodeClass, name));
    let state =
        step.memory.catalogs.entry(name.clone()).or_insert(CatalogState { awaited: true, ..CatalogState::default() });
    let (asked, concerns_claims) = (state.asked, std::mem::take(&mut state.concerns_claims));
    if concerns_claims {
        wake_claims(step, name);
    }
    let due = asked.is_none_or(|(time, asked_about)| asked_about != version || step.has_come(time + REFRESH));
    let is_known = keeper != Keeper::Unknown || is_ready(class);
    if due && is_known && step.can_send(&target) {
        step.memory.catalogs.entry(name.clone()).or_default().asked = Some((step.now, version));
        step.send(target, Request::Provider(ProviderCall::Catalog(for_provider(name, class))), None);
    }
}

fn wake_claims(step: &mut Step, class: &str) {
    for claim in step.inventory.claims().filter(|claim| claim.spec.node.node_class_ref.name == class) {
        step.memory.agenda.wake(Job::Claim(name_of(&**claim).into()));
    }
}

/// Asks again before the next plan.
pub fn refresh(memory: &mut Memory, name: &str) {
    if let Some(state) = memory.catalogs.get_mut(name) {
        (state.asked, state.awaited) = (None, true);
        memory.agenda.wake(Job::NodeClass(name.into()));
    }
}

pub fn record(
    memory: &mut Memory,
    name: &str,
    answer: Result<Arc<Catalog>, Error>,
    now: Timestamp,
) -> Result<(), Error> {
    memory.agenda.wake(Job::Provision);
    let Some(state) = memory.catalogs.get_mut(name) else { return Ok(()) };
    state.concerns_claims |= match (&state.catalog, &answer) {
        (Some(old), Ok(new)) => !dress_nodes_alike(old, new),
        (None, _) => state.awaited || answer.is_ok(),
        (Some(_), Err(_)) => false,
    };
    // A refresh that was wanted while the provider was answering is still to come.
    state.awaited &= state.asked.is_none() && answer.is_ok();
    let catalog = answer.inspect_err(|_| state.asked = None)?;
    if state.catalog.replace(catalog.clone()).is_none_or(|old| !Arc::ptr_eq(&old, &catalog)) {
        memory.batch.trigger(&mut memory.agenda, now);
    }
    Ok(())
}

/// What each pool of this provider can launch.
pub fn catalogs(step: &Step) -> Catalogs {
    let catalog = |pool: &Arc<NodePool>| {
        let class = Some(&pool.spec.template.spec.node_class_ref).filter(|class| step.config.serves(class))?;
        Some((name_of(&**pool).into(), step.memory.catalogs.get(class.name.as_str())?.catalog.clone()?))
    };
    step.inventory.pools().filter_map(catalog).collect()
}

pub fn for_provider(name: &str, class: &Value) -> Arc<NodeClass> {
    let annotations = serde_json::from_value(class["metadata"]["annotations"].clone()).unwrap_or_default();
    let (uid, spec) = (class["metadata"]["uid"].as_str().unwrap_or_default().into(), class["spec"].clone());
    Arc::new(NodeClass { name: name.into(), uid, annotations, spec, status: class["status"].clone() })
}

pub fn is_deleting(class: &Value) -> bool {
    !class["metadata"]["deletionTimestamp"].is_null()
}

fn ready_condition(class: &Value) -> Option<&Value> {
    class["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == "Ready")
}

/// The status is about an earlier spec. A deletion raises the generation too, but changes nothing.
pub fn is_stale(class: &Value) -> bool {
    let observed = ready_condition(class).and_then(|ready| ready["observedGeneration"].as_i64());
    let edits = class["metadata"]["generation"].as_i64().map(|count| count - i64::from(is_deleting(class)));
    observed.is_some() && observed < edits
}

pub fn is_ready(class: &Value) -> bool {
    !is_stale(class) && ready_condition(class).is_some_and(|ready| ready["status"] == "True")
}

/// Why a NodeClass cannot launch nodes.
pub struct Unready<'a> {
    pub reason: &'a str,
    pub message: String,
    /// As opposed to not yet known.
    pub certain: bool,
}

pub fn readiness<'a>(kind: &str, name: &str, class: Option<&'a Value>) -> Result<&'a Value, Unready<'a>> {
    let unready = |reason, state: &str, certain| Unready { reason, message: format!("{kind} {name} {state}"), certain };
    let class =
        class.ok_or_else(|| unready("NodeClassNotFound", "does not exist; create it, or name another", true))?;
    if is_deleting(class) {
        return Err(unready("NodeClassTerminating", "is being deleted; name another", true));
    }
    if is_stale(class) {
        return Err(unready("NodeClassReadinessUnknown", "has changed, and has yet to be checked again", false));
    }
    let ready = ready_condition(class);
    let field = |name: &str| ready.and_then(|ready| ready[name].as_str()).filter(|text| !text.is_empty());
    match field("status") {
        Some("True") => Ok(class),
        Some("False") => {
            let state = format!("is not ready: {}", field("message").unwrap_or("see its conditions"));
            Err(unready(field("reason").unwrap_or("NodeClassNotReady"), &state, true))
        }
        _ => Err(unready("NodeClassReadinessUnknown", "has not yet said whether it is ready", false)),
    }
}
