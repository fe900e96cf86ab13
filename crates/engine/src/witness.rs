//! Reports what objects go through: conditions that change, deletions that end, pods that start.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tenon_inventory::{Inventory, Kind, Object, Phase, object::Condition};
use tenon_model::{ObjectName, Text};

use crate::{Event, Fact, ObjectRef, Output, Status, step::Memory};

/// These events share one allowance, since a new node causes several and they must not crowd out the others.
const ALLOWANCE: &str = "conditions";

#[derive(Default)]
pub struct Witness {
    pub records_events: bool,
    /// Pods that were seen Pending, have begun to run, and have not yet been Ready.
    starting: BTreeSet<ObjectName>,
}

/// A condition has appeared, or has another status.
#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    pub kind: Kind,
    pub object: Status,
    pub from: Option<Condition>,
    pub to: Condition,
}

impl Witness {
    /// `inventory` still holds the pod's old state.
    pub fn pod_changes(&mut self, inventory: &Inventory, name: &ObjectName, next: Option<&Object>) -> Option<Fact> {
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
        Some(Fact::PodStarted { took: ready.last_transition_time?.duration_since(old.creation_timestamp?) })
    }

    pub fn compare(
        &self,
        memory: &mut Memory,
        about: &ObjectRef,
        [before, after]: [Option<Status>; 2],
        now: Timestamp,
    ) {
        let is_same = before.as_ref().map(|it| &it.uid) == after.as_ref().map(|it| &it.uid);
        let tell = |memory: &mut Memory, object: &Status, reason: Text, message| {
            let event = Event { about: about.clone(), uid: object.uid.clone(), warning: false, reason, message };
            if self.records_events && memory.events.admit_within(ALLOWANCE, &event, now) {
                memory.outbox.outputs.push(Output::Event(event));
            }
        };
        let [earlier, later] = [&before, &after].map(|state| state.as_ref().filter(|_| is_same));
        if let Some(object) = &after {
            for to in &object.conditions {
                let from = earlier.and_then(|it| it.condition(&to.r#type));
                match from {
                    Some(from) if from.status == to.status => continue,
                    Some(Condition { r#type, status, .. }) => {
                        let message = format!("{type} went from {status} to {}: {}", to.status, to.reason);
                        tell(memory, object, r#type.clone(), message);
                    }
                    None => {}
                }
                let transition =
                    Transition { kind: about.kind, object: object.clone(), from: from.cloned(), to: to.clone() };
                memory.outbox.report(Fact::ConditionChanged(transition.into()));
            }
        }
        let Some(object) = &before else { return };
        for finalizer in object.finalizers.iter().filter(|name| later.is_none_or(|it| !it.finalizers.contains(name))) {
            tell(memory, object, Text::new_static("Finalized"), format!("The finalizer {finalizer} is gone"));
        }
        if !is_same {
            memory.outbox.report(Fact::Gone { about: about.clone(), last: object.clone().into(), at: now });
        }
    }
}
