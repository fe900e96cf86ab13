//! The Helm chart, and its rights for the tests that run a controller.

mod exposure;
mod release;
mod shared;

use std::{collections::BTreeMap, fs, process::Command};

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_lab::{Lab, Process, Rights};

use crate::tenon;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/tenon");
const PROVIDERS: [&str; 4] = ["aws", "azure", "cluster-api", "kwok"];
/// How the API server words a refusal by RBAC.
const REFUSAL: &str = "is forbidden: User";

/// What the chart grants for these parts of its `rules.yaml`, to a release in `namespace`.
pub fn rights(parts: &[&str], namespace: &str) -> Result<Rights> {
    let text = fs::read_to_string(format!("{CHART}/files/rules.yaml"))?;
    let mut file: BTreeMap<String, BTreeMap<String, Vec<Value>>> = serde_saphyr::from_str(&text)?;
    let mut rights = Rights::new();
    for part in parts {
        for (scope, rules) in file.remove(*part).with_context(|| format!("the chart has no rules for {part}"))? {
            let place = match scope.as_str() {
                "cluster" | "management" => "",
                "release" => namespace,
                named => named,
            };
            rights.entry(place.to_owned()).or_default().extend(rules);
        }
    }
    Ok(rights)
}

/// The parts that the chart adds for the features that a controller's flags turn on.
fn feature_parts(command: &Command) -> Vec<&'static str> {
    let has = |text: &str| command.get_args().any(|argument| argument.to_string_lossy().contains(text));
    let parts = [
        ("steering", !has("--steering=false")),
        ("capacity-buffer", has("CapacityBuffer=true")),
        ("default-spread", has("--scheduler-config")),
    ];
    parts.into_iter().filter_map(|(part, is_on)| is_on.then_some(part)).collect()
}

/// Runs `command` as a ServiceAccount with only these parts of the chart's rules, and those of its features. Any refusal
/// fails the test.
pub fn spawn(lab: &Lab, name: &str, parts: &[&str], command: &mut Command) -> Result<Process> {
    let features = if parts.contains(&"controller") { feature_parts(command) } else { Vec::new() };
    let parts = &[parts, &features].concat();
    let kubeconfig = lab.kubeconfig_of("default", &parts.join("."), &rights(parts, "default")?)?;
    Ok(lab.spawn(name, command.env("KUBECONFIG", kubeconfig))?.never_logging(REFUSAL))
}

#[test]
fn the_chart_has_this_version_and_its_definitions() -> Result<()> {
    for provider in PROVIDERS {
        let printed = tenon().args(["crds", "--provider", provider]).output()?.stdout;
        let file = format!("files/crds/{provider}.yaml");
        let fix = format!("tenon crds --provider {provider} > charts/tenon/{file}");
        assert!(fs::read(format!("{CHART}/{file}"))? == printed, "the chart is stale; run `{fix}`");
    }
    let chart: Value = serde_saphyr::from_str(&fs::read_to_string(format!("{CHART}/Chart.yaml"))?)?;
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    Ok(())
}
