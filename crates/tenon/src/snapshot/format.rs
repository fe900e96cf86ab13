//! The snapshot file: a JSON List with one object on each line, between a `Snapshot` and a `SnapshotEnd` item.
//!
//! The marks are items, not fields of the List, so that they keep their place through `jq` and `yq`.
//! Every later release must read this version. A change that older releases would misread needs a new one.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_inventory::Object;

const API_VERSION: &str = "tenon.sh/v1";
const START: &str = "Snapshot";
const END: &str = "SnapshotEnd";

pub enum Mark {
    Start { taken_at: Timestamp },
    End,
}

impl Mark {
    /// `None` for any other object.
    pub fn of(object: &Value) -> Result<Option<Self>, String> {
        let version = object["apiVersion"].as_str().filter(|version| version.starts_with("tenon.sh/"));
        match (version, object["kind"].as_str()) {
            (Some(API_VERSION), Some(START)) => match object["takenAt"].as_str().map(str::parse) {
                Some(Ok(taken_at)) => Ok(Some(Self::Start { taken_at })),
                _ => Err("Snapshot: takenAt: write a time such as 2026-01-31T09:00:00Z".into()),
            },
            (Some(API_VERSION), Some(END)) => Ok(Some(Self::End)),
            (Some(version), Some(START)) => Err(format!(
                "this snapshot is in the format {version}, and this Tenon reads {API_VERSION}; \
                 upgrade Tenon, or take the snapshot again with this one"
            )),
            _ => Ok(None),
        }
    }
}

pub fn write_start(out: &mut dyn Write, taken_at: Timestamp) -> io::Result<()> {
    let writer = concat!("tenon ", env!("CARGO_PKG_VERSION"));
    let start = json!({"apiVersion": API_VERSION, "kind": START, "takenAt": taken_at, "takenBy": writer});
    writeln!(out, "{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{start},")
}

pub fn write_object(out: &mut dyn Write, object: &Object) -> io::Result<()> {
    serde_json::to_writer(&mut *out, object)?;
    out.write_all(b",\n")
}

pub fn write_end(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}\n]}}", json!({"apiVersion": API_VERSION, "kind": END}))
}
