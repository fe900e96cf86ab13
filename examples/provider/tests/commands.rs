//! The commands that a provider gets, as its users would run them.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

const CLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cluster.yaml");

fn acme() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tenon-acme"))
}

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn plan_and_explain_use_the_class_and_the_flags() {
    let plan = stdout(acme().args(["plan", "-f", CLUSTER, "-o", "json", "--acme-price", "0.5"]));
    let launch = &serde_json::from_str::<serde_json::Value>(&plan).unwrap()["launch"][0];
    assert!(launch["instanceType"] == "acme-8" && launch["zone"] == "south" && launch["pricePerHour"] == 4.0, "{plan}");
    assert!(stdout(acme().args(["explain", "pod/web-0", "-f", CLUSTER])).contains("acme-8"));
}

#[test]
fn a_class_that_would_not_be_ready_costs_only_its_pool() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, std::fs::read_to_string(CLUSTER).unwrap().replace("south", "east")).unwrap();
    let output = acme().args(["plan", "-f"]).arg(file.path()).output().unwrap();
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && notes.contains("NodePool default is left out"), "{notes}");
    assert!(notes.contains("spec.racks"), "{notes}");
}

#[test]
fn crds_has_the_class_and_its_labels() {
    let crds = stdout(acme().args(["crds", "--provider", "acme"]));
    assert!(crds.contains("acmenodeclasses.acme.example.com") && crds.contains("acme.example.com/cpus"), "{crds}");
}

struct Lab(Child);

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_lab_runs_the_provider_and_replaces_a_recalled_server() {
    let notices = tempfile::tempdir().unwrap();
    let mut command = acme();
    command.args(["lab", "--provider", "acme", "--acme-notices"]).arg(notices.path()).stdout(Stdio::piped());
    let mut lab = Lab(command.spawn().unwrap());
    let lines = BufReader::new(lab.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let instructions = lines.take_while(|line| !line.starts_with("Ctrl-C"));
    let set_up: Vec<_> =
        instructions.filter(|line| line.starts_with("  export") || line.starts_with("  alias")).collect();
    assert_eq!(set_up.len(), 2, "{set_up:?}");
    let story = r#"
        kubectl apply -f "$CLUSTER"
        kubectl wait --for=condition=Available deployment/web --timeout=2m
        kubectl wait --for=jsonpath='{.status.racks[0]}'=south acmenodeclass/default
        node=$(kubectl get nodes -o jsonpath='{.items[0].metadata.name}')
        touch "$NOTICES/$node"
        kubectl wait --for=delete "node/$node" --timeout=2m
        kubectl rollout status deployment/web --timeout=2m
        kubectl get events -o jsonpath='{.items[*].reason}'
    "#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", &(set_up.join("\n") + story)]).env("HOME", tempfile::tempdir().unwrap().path());
    assert!(stdout(shell.env("CLUSTER", CLUSTER).env("NOTICES", notices.path())).contains("ServerRecalled"));
    assert_eq!(notices.path().read_dir().unwrap().count(), 0, "the notice is acknowledged");
}
