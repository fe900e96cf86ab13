//! The file of a saved decision: one JSON object.
//!
//! ```text
//! apiVersion, kind   the format. A change that older releases would misread needs a new version
//! savedBy            the release that made the decision
//! sha256             of `shared` and `decision`, without the white space between values
//! shared             each catalog, pod spec, set of labels and so on, once
//! decision           the input and the output, which refer to `shared` by index
//! ```
//!
//! The planner trusts its input to be consistent, so the checksum is what stands between it and a damaged file.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};
use tenon_model::stored::{self, Json};

use crate::Decision;

const API_VERSION: &str = "tenon.sh/v1";
const KIND: &str = "Decision";
const THIS_RELEASE: &str = concat!("tenon ", env!("CARGO_PKG_VERSION"));

/// A decision from a file.
#[derive(Debug)]
pub struct Saved {
    /// Such as `tenon 1.0.0`.
    pub saved_by: String,
    pub decision: Decision,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the saved decision is cut short; download or copy it again")]
    CutShort,
    #[error("the saved decision is damaged: {0}; download or copy it again")]
    Damaged(serde_json::Error),
    #[error("the decision was changed after it was saved, so it cannot be replayed; use the file as it was downloaded")]
    Changed,
    #[error("this decision is in the format {0}, and this Tenon reads {API_VERSION}; upgrade Tenon")]
    Format(String),
    #[error("{saved_by} saved this decision, and {THIS_RELEASE} cannot read it: {problem}; use that release")]
    Release { saved_by: String, problem: serde_json::Error },
}

/// What every format has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    api_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    saved_by: String,
    sha256: String,
    shared: Vec<Json>,
    #[serde(borrow)]
    decision: &'a RawValue,
}

/// Whether the text has a decision's header. It looks no further, so other input is not parsed twice.
pub fn starts_like_decision(text: &str) -> bool {
    let start: String = text.chars().filter(|it| !it.is_whitespace()).take(80).collect();
    start.starts_with(r#"{"apiVersion":"tenon.sh/"#) && start.contains(&format!(r#""kind":"{KIND}""#))
}

/// For one that turns up among manifests.
pub fn is_decision(object: &Value) -> bool {
    object["kind"] == KIND && object["apiVersion"].as_str().is_some_and(|version| version.starts_with("tenon.sh/"))
}

impl Decision {
    /// The text of its file, which is always redacted.
    pub fn into_file(mut self) -> serde_json::Result<String> {
        self.redact();
        let (decision, shared) = stored::write(&self)?;
        let sha256 = checksum(&shared, &decision);
        let shared = shared.iter().map(|value| value.get()).collect::<Vec<_>>().join(",\n");
        let header = format!(r#""apiVersion":"{API_VERSION}","kind":"{KIND}","savedBy":"{THIS_RELEASE}""#);
        Ok(format!("{{{header},\"sha256\":\"{sha256}\",\n\"shared\":[\n{shared}\n],\n\"decision\":{decision}}}\n"))
    }
}

impl Saved {
    pub fn read(text: &str) -> Result<Self, ReadError> {
        let damaged = |error: serde_json::Error| match error.is_eof() {
            true => ReadError::CutShort,
            false => ReadError::Damaged(error),
        };
        let Header { api_version } = serde_json::from_str(text).map_err(damaged)?;
        if api_version != API_VERSION {
            return Err(ReadError::Format(api_version));
        }
        let File { saved_by, sha256, shared, decision } = serde_json::from_str(text).map_err(damaged)?;
        if sha256 != checksum(&shared, decision) {
            return Err(ReadError::Changed);
        }
        match stored::read(decision, shared) {
            Ok(decision) => Ok(Self { saved_by, decision }),
            Err(problem) => Err(ReadError::Release { saved_by, problem }),
        }
    }
}

/// White space between values is left out, so that the file survives indenting and Windows' line ends.
fn checksum(shared: &[Json], decision: &RawValue) -> String {
    let mut hash = Sha256::new();
    for json in shared.iter().map(|value| value.get()).chain([decision.get()]) {
        hash.update(compact(json));
    }
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn compact(json: &str) -> Vec<u8> {
    let mut kept = Vec::with_capacity(json.len());
    let mut in_string = false;
    let mut is_escaped = false;
    for byte in json.bytes() {
        if byte == b'"' && !is_escaped {
            in_string = !in_string;
        }
        is_escaped = byte == b'\\' && !is_escaped;
        if in_string || !byte.is_ascii_whitespace() {
            kept.push(byte);
        }
    }
    kept
}
