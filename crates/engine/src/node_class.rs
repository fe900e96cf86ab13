//! Keeps each NodeClass's catalog fresh.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tenon_api::NodePool;
use tenon_inventory::{Catalogs, Kind};
use tenon_model::{Catalog, Text};
use tenon_provider::{Error, NodeClass};

use crate::{
    ProviderCall, Request, Target, Version,
    agenda::Job,
    mirror::stored_version,
    step::{Memory, Step, name_of},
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
}

pub fn step(step: &mut Step, name: &Text) {
    let Some(class) = step.inventory.class(name) else {
        step.memory.catalogs.remove(name);
        step.memory.agenda.wake(Job::Provision);
        return;
    };
    let target = Target::cluster_wide(Kind::NodeClass, name);
    let version = stored_version(step.inventory, &target);
    let state =
        step.memory.catalogs.entry(name.clone()).or_insert(CatalogState { awaited: true, ..CatalogState::default() });
    let due = state.asked.is_none_or(|(time, asked_about)| asked_about != version || step.has_come(time + REFRESH));
    if due && step.can_send(&target) {
        step.memory.catalogs.entry(name.clone()).or_default().asked = Some((step.now, version));
        step.send(target, Request::Provider(ProviderCall::Catalog(for_provider(name, class))), None);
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
    Arc::new(NodeClass { name: name.into(), annotations, spec: class["spec"].clone(), status: class["status"].clone() })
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
    if !class["metadata"]["deletionTimestamp"].is_null() {
        return Err(unready("NodeClassTerminating", "is being deleted; name another", true));
    }
    let conditions = class["status"]["conditions"].as_array();
    let ready = conditions.into_iter().flatten().find(|condition| condition["type"] == "Ready");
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
