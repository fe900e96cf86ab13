//! JSON lines, with the field names that Karpenter's log pipelines expect.

use std::{
    fmt::Debug,
    fs::File,
    io::{self, Write},
    sync::Mutex,
};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_controller::COMMIT;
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

use crate::failure::bad_input;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogLevel {
    Debug,
    #[value(alias = "")]
    Info,
    Error,
}

/// Libraries are left out: Tenon reports their errors itself, with the object's name.
pub fn start(level: LogLevel, paths: &[String]) -> Result<()> {
    let level = match level {
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Error => LevelFilter::ERROR,
    };
    let lines = JsonLines(Mutex::new(paths.iter().map(|path| open(path)).collect::<Result<_>>()?));
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("tenon", level)).init();
    Ok(())
}

fn open(path: &str) -> Result<Box<dyn Write + Send>> {
    Ok(match path {
        "stdout" | "" => Box::new(io::stdout()),
        "stderr" => Box::new(io::stderr()),
        _ => Box::new(File::options().create(true).append(true).open(path).map_err(|error| {
            bad_input(format!(
                "--log-output-paths: cannot write {path}: {error}; name stdout, stderr or a writable file"
            ))
        })?),
    })
}

struct JsonLines(Mutex<Vec<Box<dyn Write + Send>>>);

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (level, time) = (event.metadata().level().as_str(), format!("{:.3}", Timestamp::now()));
        let mut line = Line(json!({"level": level, "time": time, "logger": "controller", "commit": COMMIT}));
        event.record(&mut line);
        let text = format!("{}\n", line.0);
        for output in self.0.lock().expect("nothing panics under this lock").iter_mut() {
            // A closed log must not stop the controller.
            let _unlogged = output.write_all(text.as_bytes());
        }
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
