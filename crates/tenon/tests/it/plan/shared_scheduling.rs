//! Scheduling cases from the folder beside the workspace. Each file's header states its command and its right result.

use std::path::Path;

use super::*;

type IsRight = fn(&Outcome) -> bool;

const CASES: [(&str, IsRight); 16] = [
    ("affinity-pairs", |it| it.places_all() && it.types() == ["c-4x", "c-4x"]),
    ("affinity-to-a-daemon", Outcome::launches_one),
    ("attach-limit-keeps-both-nodes", Outcome::changes_nothing),
    ("azure-spread-uses-real-zones", |it| {
        it.places_all() && it.all("launch", "zone") == ["eastus-1", "eastus-2", "eastus-3"]
    }),
    ("cheap-job-is-not-empty", Outcome::changes_nothing),
    ("daemon-sized-by-pool", |it| it.places_all() && it.types() == ["s-8x"]),
    ("daemon-with-an-unknown-resource", |it| {
        let names_the_cause =
            |message: &&str| message.contains("default/agent") && message.contains("example.com/fuse");
        it.launches_one() || it.all("unschedulable", "message").iter().any(names_the_cause)
    }),
    ("drift-of-a-pair-on-one-node", |it| it.launches_one() && it.all("remove", "reason") == ["Drifted"]),
    ("hostname-not-in", Outcome::launches_one),
    ("hostname-pinned", |it| it.changes_nothing() && it.all("place", "node") == ["n1"]),
    ("huge-pages-come-out-of-memory", |it| it.places_all() && it.types() == ["s-8x"]),
    ("local-volume-keeps-its-node", Outcome::changes_nothing),
    ("local-volumes-used-up", |it| it.launches_one() && it.all("place", "node").is_empty()),
    ("more-disks-than-any-node-attaches", |it| it.types().is_empty() && !it.places_all()),
    ("one-term-outside-every-pool", Outcome::launches_one),
    ("overlay-on-a-label-that-exists", |it| it.places_all() && it.types() == ["g4dn.xlarge"]),
];

struct Outcome(Value);

impl Outcome {
    /// One field of each entry in a list, sorted.
    fn all(&self, list: &str, field: &str) -> Vec<&str> {
        let mut values: Vec<_> =
            self.0[list].as_array().unwrap().iter().map(|it| it[field].as_str().unwrap()).collect();
        values.sort_unstable();
        values
    }

    fn types(&self) -> Vec<&str> {
        self.all("launch", "instanceType").into_iter().map(|name| name.trim_end_matches("-amd64-linux")).collect()
    }

    fn places_all(&self) -> bool {
        self.all("unschedulable", "pod").is_empty()
    }

    fn launches_one(&self) -> bool {
        self.places_all() && self.types().len() == 1
    }

    fn changes_nothing(&self) -> bool {
        self.places_all() && self.types().is_empty() && self.all("remove", "node").is_empty()
    }
}

/// Runs the command in the file's header. Several spaces end it.
fn outcome(folder: &Path, name: &str) -> Outcome {
    let text = fs::read_to_string(folder.join(format!("{name}.yaml"))).unwrap();
    let (_, rest) = text.split_once("tenon plan ").unwrap();
    let arguments = rest.lines().next().unwrap().split("  ").next().unwrap().split(' ');
    Outcome(parsed(&tenon().current_dir(folder).args(["plan", "-o", "json"]).args(arguments).output().unwrap()))
}

#[test]
#[ignore = "needs ../shared"]
fn every_case_gives_the_result_that_it_states() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/findings/inputs/scheduling");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), CASES.len(), "a file in {} has no case", folder.display());
    let mut wrong = Vec::new();
    for (name, is_right) in CASES {
        let outcome = outcome(&folder, name);
        if !is_right(&outcome) {
            wrong.push(format!("{name}: {}", outcome.0));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
