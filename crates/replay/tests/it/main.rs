//! Saved decisions: the folder of regression cases, and the file format.

mod format;

use std::{env, fs, path::PathBuf};

use tenon_replay::{Decision, Input, Output, Saved};

const ACCEPT: &str = "UPDATE_DECISIONS=1 cargo test -p tenon-replay";

/// Each file of `tests/decisions`, with its decision.
fn cases() -> Vec<(PathBuf, Decision)> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/decisions")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_none_or(|extension| extension != "md"));
    paths.sort();
    let read = |path: PathBuf| match Saved::read(&fs::read_to_string(&path).unwrap()) {
        Ok(saved) => (path, saved.decision),
        Err(error) => panic!("{}: {error}", path.display()),
    };
    paths.into_iter().map(read).collect()
}

/// The lines around the first one that differs.
fn difference(stored: &Output, today: &Output) -> String {
    let [stored_text, today_text] = [stored, today].map(|output| format!("{output:#?}"));
    let same = stored_text.lines().zip(today_text.lines()).take_while(|(a, b)| a == b).count();
    let excerpt = |text: &str| text.lines().skip(same.saturating_sub(5)).take(15).collect::<Vec<_>>().join("\n");
    format!("stored: {stored}\n{}\ntoday: {today}\n{}", excerpt(&stored_text), excerpt(&today_text))
}

#[test]
fn every_saved_decision_replays_to_its_stored_output() {
    let cases = cases();
    for kind in Input::KINDS {
        assert!(cases.iter().any(|(_, decision)| decision.input.kind() == kind), "no case of {kind}");
    }
    let mut failures = Vec::new();
    for (path, Decision { input, output: stored }) in cases {
        let today = input.clone().decide();
        if matches!(today, Output::Panicked(_)) {
            failures.push(format!("{}: {today}", path.display()));
        } else if today != stored && env::var_os("UPDATE_DECISIONS").is_some() {
            let new = tempfile::NamedTempFile::new_in(env!("CARGO_MANIFEST_DIR")).unwrap();
            fs::write(&new, Decision { input, output: today }.into_file().unwrap()).unwrap();
            new.persist(path).unwrap();
        } else if today != stored {
            failures.push(format!("{}\n{}", path.display(), difference(&stored, &today)));
        }
    }
    assert!(failures.is_empty(), "{}\n\nIf today's output is right, run `{ACCEPT}`", failures.join("\n\n"));
}
