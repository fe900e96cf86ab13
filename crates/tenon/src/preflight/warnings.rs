//! A provider logs what it could not check, or had to do without. Unheard, that would pass for a clean result.

use std::{
    fmt::Debug,
    sync::mpsc::{Sender, channel},
};

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
};

/// `work` must stay on this thread.
pub fn collect<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let (sender, lines) = channel();
    let own = Targets::new().with_target("tenon", Level::WARN);
    let outcome = tracing::subscriber::with_default(tracing_subscriber::registry().with(Lines(sender)).with(own), work);
    (outcome, lines.try_iter().collect())
}

struct Lines(Sender<String>);

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut parts = Vec::new();
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => parts.insert(0, format!("{value:?}")),
            name => parts.push(format!("({name}: {value:?})")),
        });
        let _finished = self.0.send(parts.join(" "));
    }
}
