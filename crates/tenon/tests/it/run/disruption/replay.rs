//! The controller keeps its decisions, and `tenon plan` makes the same ones from their files.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Cluster, FLAGS, Story, are_up, label};
use crate::{run::get, tenon};

async fn body(cluster: &Cluster, path: &str) -> Result<String> {
    let response = get(cluster.metrics_port, path).await?;
    let (head, body) = response.split_once("\r\n\r\n").context("no body")?;
    ensure!(head.contains(" 200 "), "{path}: {response}");
    Ok(body.to_owned())
}

fn replay(file: &str) -> Result<Value> {
    let saved = tempfile::NamedTempFile::new()?;
    fs::write(&saved, file)?;
    let output = tenon().args(["plan", "-o", "json", "-f"]).arg(saved.path()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn texts<'a>(plans: &'a [Value], list: &str, field: &str) -> Vec<&'a str> {
    let entries = plans.iter().flat_map(|plan| plan[list].as_array().into_iter().flatten());
    entries.filter_map(|entry| entry[field].as_str()).collect()
}

#[tokio::test]
async fn kept_decisions_replay_to_what_the_controller_did() -> Result<()> {
    let cluster = Cluster::start(&[FLAGS, &["--keep-decisions=20"]].concat()).await?;
    let story = Story::new(&cluster, "replayed");
    let (pods, nodes) = (story.watch("Pod").await?, story.watch("Node").await?);
    story.apply([story.deployment("web", 6, "2100m"), story.pool(&["4"], "Never")]).await?;
    pods.skip_to("the pods to run", are_up(6)).await?;
    let before = nodes.until("a node for each pod", are_up(6)).await?;
    story.apply([story.pool(&["4", "8"], "0s")]).await?;
    let after = nodes.until("two nodes", are_up(2)).await?;

    let mut plans = Vec::new();
    for line in body(&cluster, "/debug/decisions").await?.lines() {
        let [number, _, kind, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        // An idle decision gives way to the next of its kind at any moment.
        let is_idle = line.contains("launch 0 nodes") || line.contains(" no node");
        let file = body(&cluster, &format!("/debug/decisions/{}", if is_idle { kind } else { number })).await?;
        assert!(!file.contains(after[0]["spec"]["providerID"].as_str().context("no provider ID")?));
        let plan = replay(&file)?;
        assert!(plan["replay"]["same"] == true && plan["replay"]["kind"] == kind, "{line}: {plan}");
        plans.push(plan);
    }
    let all = before.iter().chain(&after);
    let bought: BTreeSet<_> = all.map(|node| label(node, "node.kubernetes.io/instance-type")).collect();
    assert_eq!(BTreeSet::from_iter(texts(&plans, "launch", "instanceType")), bought);
    assert_eq!(BTreeSet::from_iter(texts(&plans, "remove", "node")), before.iter().map(super::name).collect());
    assert!(plans.iter().any(|plan| plan["evictionPlans"][0]["steps"][0].is_object()));
    Ok(())
}
