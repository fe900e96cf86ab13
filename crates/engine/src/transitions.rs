//! Reports what objects go through: conditions that change, deletions that end, pods that start.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tenon_inventory::{Inventory, Object, Phase};
use tenon_model::ObjectName;

use crate::{
    event::{Event, EventReason},
    objects::ObjectRef,
    outputs::Outputs,
    status::Status,
    telemetry::{Telemetry, Transition},
};

#[derive(Default)]
pub struct TransitionTracker {
    records_events: bool,
    /// Pods that were seen Pending, have begun to run, and have not yet been Ready.
    starting: BTreeSet<ObjectName>,
}

impl TransitionTracker {
    pub fn record_events(&mut self) {
        self.records_events = true;
    }

    /// `inventory` still holds the pod's old state.
    pub fn pod_changes(
        &mut self,
        inventory: &Inventory,
        name: &ObjectName,
        next: Option<&Object>,
    ) -> Option<Telemetry> {
        let was_starting = self.starting.remove(name);
        let Some(Object::Pod(next)) = next else { return None };
        let old = inventory.pod(name).filter(|old| was_starting || old.phase == Phase::Pending)?;
        if old.uid != next.metadata.uid || next.status.phase != "Running" {
            return None;
        }
        let Some(ready) = next.status.conditions.iter().find(|it| it.r#type == "Ready" && it.status == "True") else {
            self.starting.insert(name.clone());
            return None;
        };
        Some(Telemetry::PodStarted { took: ready.last_transition_time?.duration_since(old.creation_timestamp?) })
    }

    pub fn compare(
        &self,
        outputs: &mut Outputs,
        about: &ObjectRef,
        before: Option<&Status>,
        after: Option<&Status>,
        now: Timestamp,
    ) {
        let is_same_object = before.map(|it| &it.uid) == after.map(|it| &it.uid);
        let (earlier, later) = if is_same_object { (before, after) } else { (None, None) };
        let record = |outputs: &mut Outputs, object: &Status, reason, message| {
            if self.records_events {
                outputs.record_event(Event { about: about.clone(), uid: object.uid.clone(), reason, message }, now);
            }
        };
        if let Some(object) = after {
            for to in &object.conditions {
                let from = earlier.and_then(|it| it.condition(&to.r#type));
                if let Some(from) = from {
                    if from.status == to.status {
                        continue;
                    }
                    let message = format!("{} went from {} to {}: {}", to.r#type, from.status, to.status, to.reason);
                    record(outputs, object, EventReason::ConditionChanged(to.r#type.clone()), message);
                }
                let transition =
                    Transition { kind: about.kind, object: object.clone(), from: from.cloned(), to: to.clone() };
                outputs.report(Telemetry::ConditionChanged(transition.into()));
            }
        }
        let Some(object) = before else { return };
        for finalizer in object.finalizers.iter().filter(|name| later.is_none_or(|it| !it.finalizers.contains(name))) {
            record(outputs, object, EventReason::Finalized, format!("The finalizer {finalizer} is gone"));
        }
        if !is_same_object {
            outputs.report(Telemetry::Gone { about: about.clone(), last: object.clone().into(), at: now });
        }
    }
}
