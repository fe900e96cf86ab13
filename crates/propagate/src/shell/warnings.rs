//! Publishes an event for each problem with a list, for as long as it lasts.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Client,
    runtime::events::{Event, EventType, Recorder},
};
use tenon_model::Text;
use tokio::time::{Instant, sleep, timeout};

use super::{Shared, call};

/// The API server keeps an event for an hour.
const REPEAT: Duration = Duration::from_mins(30);
const RETRY: Duration = Duration::from_secs(30);
/// Each look reads every object, so changes gather in between.
const GATHERING: Duration = Duration::from_millis(500);
/// The API server's limit on an event's note, in bytes.
const MAX_NOTE: usize = 1024;

/// The object's UID, the reason and the note.
type Warning = (Text, &'static str, String);

impl Shared {
    pub(super) async fn warn(&self) {
        let mut next_due = BTreeMap::<Warning, Instant>::new();
        loop {
            let _quiet = timeout(RETRY, self.warnings_changed.notified()).await;
            sleep(GATHERING).await;
            let warnings = self.warnings();
            next_due.retain(|warning, due| warnings.contains_key(warning) && *due > Instant::now());
            for (warning, object) in warnings {
                if next_due.contains_key(&warning) {
                    continue;
                }
                let wait = if publish(&self.client, &warning, &object).await { REPEAT } else { RETRY };
                next_due.insert(warning, Instant::now() + wait);
            }
        }
    }

    fn warnings(&self) -> BTreeMap<Warning, ObjectReference> {
        let (hierarchy, mut warnings) = (self.hierarchy.borrow(), BTreeMap::new());
        for (kind, resource) in self.resources.borrow().iter() {
            for object in hierarchy.all(kind) {
                for (reason, note) in object.warnings() {
                    let reference = ObjectReference {
                        api_version: Some(resource.api_version.clone()),
                        kind: Some(resource.kind.clone()),
                        namespace: Some(object.name.namespace.to_string()),
                        name: Some(object.name.name.to_string()),
                        uid: Some(object.uid.to_string()),
                        ..ObjectReference::default()
                    };
                    warnings.insert((object.uid.clone(), reason, note), reference);
                }
            }
        }
        warnings
    }
}

async fn publish(client: &Client, (_, reason, note): &Warning, object: &ObjectReference) -> bool {
    let note = &note[..note.floor_char_boundary(MAX_NOTE)];
    let [kind, namespace, name] = [&object.kind, &object.namespace, &object.name].map(Option::as_deref);
    tracing::warn!(kind, namespace, name, reason, "{note}");
    let event = Event {
        type_: EventType::Warning,
        reason: reason.to_string(),
        note: Some(note.into()),
        action: "PropagateTaints".into(),
        secondary: None,
    };
    // A lasting recorder would count a different note as a repeat of the first, and drop its text.
    let recorder = Recorder::new(client.clone(), "tenon-propagate".into());
    let published = call(recorder.publish(&event, object)).await;
    published.inspect_err(|error| tracing::error!(kind, namespace, name, %error, "cannot record an event")).is_ok()
}
