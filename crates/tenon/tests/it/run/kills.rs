//! `kill -9` at random moments while nodes come and go.
//!
//! `TENON_KILLS` sets how many, and `TENON_SEED` which actions and moments.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::time::{sleep, timeout};

use super::*;

/// Without a Lease, since each restart would wait 15 s for it.
const FLAGS: [&str; 3] = ["--batch-idle-duration=100ms", "--batch-max-duration=300ms", "--log-level=debug"];
/// A process with less to do than its draw is killed after this long.
const LONGEST_LIFE: Duration = Duration::from_millis(1500);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// At most two pods fit on a node.
async fn scale(lab: &Lab, replicas: usize) -> Result<()> {
    let mut web = workload("Deployment", "web", "3");
    web["spec"]["replicas"] = replicas.into();
    lab.apply(&web).await.map(drop)
}

/// Deletes a claim at whatever stage it is, or a registered Node.
async fn delete_one(lab: &Lab, random: &mut ChaCha8Rng) -> Result<()> {
    let (api_version, kind) = if random.random() { (KARPENTER, "NodeClaim") } else { ("v1", "Node") };
    let (mut objects, choice) = (lab.list(api_version, kind).await?, random.random::<u32>() as usize);
    // An unregistered Node would vanish, and its claim rightly wait five minutes for it: longer than this test does.
    objects.retain(|object| kind == "NodeClaim" || !object["metadata"]["finalizers"].is_null());
    if let Some(object) = objects.get(choice % objects.len().max(1)) {
        lab.api(api_version, kind).await?.delete_opt(name(object), &DeleteParams::default()).await?;
    }
    Ok(())
}

fn log(cluster: &Cluster) -> Result<String> {
    Ok(std::fs::read_to_string(cluster.controller.log_path())?)
}

/// Counts steps of work and not time, so that kills land in the middle of it on any machine.
async fn kill_and_restart(cluster: &mut Cluster, random: &mut ChaCha8Rng) -> Result<()> {
    cluster.wait_for_metric("karpenter_cluster_state_synced", |synced| synced == 1.0).await?;
    let last_line = log(cluster)?.lines().count() + random.random_range(1..8);
    let working = async {
        while log(cluster).is_ok_and(|log| log.lines().count() < last_line) {
            sleep(Duration::from_millis(5)).await;
        }
    };
    let _idle = timeout(LONGEST_LIFE, working).await;
    sleep(Duration::from_millis(random.random_range(0..30))).await;
    cluster.controller.ensure_running()?;
    cluster.controller.kill()?;
    (cluster.metrics_port, cluster.probe_port) = (free_port()?, free_port()?);
    cluster.controller = spawn(&cluster.lab, "tenon", &FLAGS, cluster.metrics_port, cluster.probe_port)?;
    Ok(())
}

/// Fails with the first thing that is not yet at rest.
async fn ensure_settled(lab: &Lab, replicas: usize) -> Result<()> {
    let (claims, nodes) = (lab.list(KARPENTER, "NodeClaim").await?, lab.list("v1", "Node").await?);
    let pods = lab.list("v1", "Pod").await?;
    for object in claims.iter().chain(&nodes).chain(&pods) {
        anyhow::ensure!(is_ready(object) && object["metadata"]["deletionTimestamp"].is_null(), "stuck: {object}");
        anyhow::ensure!(!is_held(object) && object["spec"]["unschedulable"].is_null(), "held: {object}");
    }
    let ids = |objects: &[Value], part: &str| {
        let mut ids: Vec<_> = objects.iter().map(|object| object[part]["providerID"].to_string()).collect();
        ids.sort();
        ids
    };
    let (claimed, launched) = (ids(&claims, "status"), ids(&nodes, "spec"));
    anyhow::ensure!(claimed == launched, "the claims have {claimed:?}, but the Nodes are {launched:?}");
    let has_node = |pod: &&Value| nodes.iter().any(|node| pod["spec"]["nodeName"] == name(node));
    anyhow::ensure!(pods.iter().filter(has_node).count() == replicas, "not {replicas} pods on live nodes: {pods:?}");
    Ok(())
}

#[tokio::test]
async fn kills_leave_no_duplicate_no_leak_and_nothing_stuck() -> Result<()> {
    let (kills, seed) = (setting("TENON_KILLS", 5), setting("TENON_SEED", 1));
    let (mut cluster, mut random) = (Cluster::start(&FLAGS).await?, ChaCha8Rng::seed_from_u64(seed));
    cluster.lab.apply(&pool("default")).await?;
    let mut replicas = 4;
    scale(&cluster.lab, replicas).await?;
    cluster.running(replicas).await?;
    for kill in 0..kills {
        replicas = if kill % 2 == 0 { random.random_range(8..16) } else { random.random_range(2..8) };
        scale(&cluster.lab, replicas).await?;
        for _ in 0..random.random_range(1..4) {
            delete_one(&cluster.lab, &mut random).await?;
        }
        kill_and_restart(&mut cluster, &mut random).await?;
    }
    let lab = &cluster.lab;
    cluster.controller.wait_until("rest", async || ensure_settled(lab, replicas).await.map(|()| true)).await?;

    let (mut instances, log) = (BTreeMap::new(), log(&cluster)?);
    let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    for entry in entries.filter(|entry| entry["message"] == "launched an instance") {
        let first = instances.entry(entry["claim"].to_string()).or_insert_with(|| entry["provider_id"].clone());
        assert_eq!(*first, entry["provider_id"], "a second instance: {entry}");
    }
    let removed = log.matches("removed a NodeClaim").count();
    println!("{kills} kills with seed {seed}: {} launches, {removed} removals", instances.len());
    assert!(instances.len() > 2 && removed > 0, "too little happened: {log}");
    Ok(())
}
