use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::tenon;

/// `tenon lab`, with its files under `temporary` and what it needs to find or download the servers.
fn lab(temporary: &Path) -> Command {
    let needed = "PATH HOME XDG_CACHE_HOME KUBEBUILDER_ASSETS SSL_CERT_FILE SSL_CERT_DIR HTTPS_PROXY https_proxy";
    let mut command = tenon();
    command.envs(std::env::vars_os().filter(|(name, _)| needed.split(' ').any(|wanted| name == wanted)));
    command.arg("lab").env("TMPDIR", temporary).current_dir(temporary);
    command
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[test]
fn the_demo_runs_the_example_and_prices_its_nodes() {
    let temporary = tempfile::tempdir().unwrap();
    let output = lab(temporary.path()).arg("--demo").output().unwrap();
    let report = text(&output.stdout);
    assert!(output.status.success(), "{report}{}", text(&output.stderr));

    let rows = report.lines().skip_while(|line| !line.contains("$/HOUR")).skip(1).take_while(|line| !line.is_empty());
    let rows: Vec<Vec<_>> = rows.map(|row| row.split_whitespace().collect()).collect();
    let sum = |column: usize| rows.iter().map(|row| row[column].parse::<f64>().unwrap()).sum::<f64>();
    assert!(rows.len() >= 3, "each cache replica needs its own node:\n{report}");
    assert_eq!(sum(3) as usize, 25 + rows.len(), "{report}");
    let total = report.split_once(" for $").and_then(|(_, rest)| rest.split_once(" an hour")).unwrap().0;
    assert!(sum(4) > 0.0 && (total.parse::<f64>().unwrap() - sum(4)).abs() < 0.001, "{report}");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_printed_commands_work_until_ctrl_c() {
    let temporary = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let mut running = Running(lab(temporary.path()).stdout(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(running.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let instructions = lines.take_while(|line| !line.starts_with("Ctrl-C"));
    let commands: Vec<_> = instructions.filter(|line| line.starts_with("  ") && !line.ends_with("--watch")).collect();
    assert!(commands.first().is_some_and(|first| first.contains("export KUBECONFIG=")), "{commands:?}");

    let script = commands.join("\n") + "\nkubectl wait --for=condition=Available deployments --all --timeout=3m";
    let home = tempfile::tempdir().unwrap();
    let output = Command::new("/bin/sh").env_clear().env("HOME", home.path()).args(["-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", text(&output.stderr));

    kill_process(Pid::from_child(&running.0), Signal::INT).unwrap();
    assert!(running.0.wait().unwrap().success());
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

/// Stops the lab when a test fails.
struct Running(std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_missing_server_is_named() {
    let temporary = tempfile::tempdir().unwrap();
    std::fs::write(temporary.path().join("etcd"), "").unwrap();
    let output = lab(temporary.path()).env("KUBEBUILDER_ASSETS", temporary.path()).output().unwrap();
    let error = text(&output.stderr);
    assert!(!output.status.success());
    assert!(error.contains("/kube-apiserver is missing; set KUBEBUILDER_ASSETS"), "{error}");
}

#[test]
fn a_controller_that_dies_fails_the_demo_with_its_log() {
    let temporary = tempfile::tempdir().unwrap();
    let output = lab(temporary.path()).arg("--demo").env("PREFERENCE_POLICY", "Whatever").output().unwrap();
    let error = text(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(error.contains("tenon stopped") && error.contains("use Respect or Ignore"), "{error}");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}
