//! Our hashes beside those that Karpenter stamps.

mod templates;

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tenon_api::{HASH_VERSION, NodeTemplate, keys};
use tenon_lab::{Lab, Options, free_port};

/// What Karpenter 1.14 stamped, one line for each template.
const STAMPED: &str = include_str!("stamped.txt");

#[test]
fn generated_templates_hash_as_in_karpenter() -> Result<()> {
    let templates = templates::all();
    assert_eq!(templates.len(), STAMPED.lines().count());
    let mut differences = Vec::new();
    for (template, stamped) in templates.iter().zip(STAMPED.lines()) {
        if serde_json::from_value::<NodeTemplate>(template.clone())?.hash() != stamped {
            differences.push(format!("{stamped} {template}"));
        }
    }
    assert!(differences.is_empty(), "these hash to something else:\n{}", differences.join("\n"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs a Karpenter binary"]
async fn the_peer_stamps_the_recorded_hashes() -> Result<()> {
    let binary = std::env::var_os("KARPENTER_KWOK").context("set KARPENTER_KWOK to Karpenter's KWOK build")?;
    let lab = Lab::start(Options::api_server_only()).await?;
    lab.apply_all(tenon_api::crds()).await?;
    let pools = lab.api("karpenter.sh/v1", "NodePool").await?;
    for (index, template) in templates::all().iter().enumerate() {
        let (metadata, spec) = (json!({"name": format!("pool-{index:04}")}), json!({"template": template}));
        let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": metadata, "spec": spec});
        pools.create(&Default::default(), &serde_json::from_value(pool)?).await.context(template.clone())?;
    }

    let mut command = Command::new(binary);
    // The hash of a taint's timeAdded depends on the time zone. Karpenter's image has UTC.
    command.env_clear().env("TZ", "UTC").env("DISABLE_LEADER_ELECTION", "true");
    command.env("METRICS_PORT", free_port()?.to_string()).env("HEALTH_PROBE_PORT", free_port()?.to_string());
    let karpenter = lab.spawn("karpenter", &mut command)?;
    let all_stamps = async || Ok(lab.list("karpenter.sh/v1", "NodePool").await?.iter().map(stamp).collect());
    let stamped: String = karpenter.wait_for("every pool's hash", all_stamps).await?;

    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stamped.txt");
    std::fs::write(&path, &stamped)?;
    ensure!(stamped == STAMPED, "Karpenter's numbers are not the recorded ones; they are in {}", path.display());
    Ok(())
}

fn stamp(pool: &Value) -> Option<String> {
    let annotations = &pool["metadata"]["annotations"];
    let hash = annotations[keys::NODE_POOL_HASH].as_str()?;
    assert_eq!(annotations[keys::NODE_POOL_HASH_VERSION], HASH_VERSION);
    Some(format!("{hash}\n"))
}
