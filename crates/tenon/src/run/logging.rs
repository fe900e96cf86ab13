//! JSON lines on standard output, with the field names that Karpenter's log pipelines expect.

use std::{
    fmt::Debug,
    io::{self, Write},
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
    util::SubscriberInitExt,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogLevel {
    Debug,
    #[value(alias = "")]
    Info,
    Error,
}

/// Libraries are left out: Tenon reports their errors itself, with the object's name.
pub fn start(level: LogLevel) {
    let level = match level {
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Error => LevelFilter::ERROR,
    };
    tracing_subscriber::registry().with(JsonLines).with(Targets::new().with_target("tenon", level)).init();
}

struct JsonLines;

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (level, time) = (event.metadata().level().as_str(), format!("{:.3}", Timestamp::now()));
        let mut line = Line(json!({"level": level, "time": time, "logger": "controller"}));
        event.record(&mut line);
        // A closed log must not stop the controller.
        let _unlogged = io::stdout().write_all(format!("{}\n", line.0).as_bytes());
    }
}

struct Line(Value);

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0[field.name()] = value.into();
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0[field.name()] = value.into();
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0[field.name()] = value.into();
    }
}
