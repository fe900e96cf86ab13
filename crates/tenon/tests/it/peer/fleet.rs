//! What the fleet is made of, and what must hold whenever it is at rest.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tenon_api::{ResourceList, keys};

use super::cluster::Cluster;
use crate::run::{KARPENTER, annotation, condition, is_ready, name, pool, workload};

pub const KWOK: &str = "karpenter.kwok.sh/v1alpha1";

/// A NodeClass, a pool and a Deployment of one name, which keep to each other.
pub struct Scene {
    pub class: Value,
    pub pool: Value,
    pub deployment: Value,
}

impl Scene {
    pub fn new(name: &str) -> Self {
        let class = json!({"apiVersion": KWOK, "kind": "KWOKNodeClass", "metadata": {"name": name}, "spec": {}});
        let mut pool = pool(name);
        pool["spec"]["limits"] = json!({"cpu": 32});
        // Every hashed field is set, with durations that Go would spell differently.
        let template = &mut pool["spec"]["template"];
        template["metadata"] =
            json!({"labels": {"example.com/team": "a"}, "annotations": {"example.com/note": "größe"}});
        template["spec"]["nodeClassRef"]["name"] = name.into();
        template["spec"]["taints"] = json!([{"key": "example.com/scene", "value": name, "effect": "NoSchedule"}]);
        template["spec"]["startupTaints"] = json!([]);
        template["spec"]["expireAfter"] = "6000m".into();
        template["spec"]["terminationGracePeriod"] = "90m".into();
        let mut deployment = workload("Deployment", name, "3");
        let pod = &mut deployment["spec"]["template"]["spec"];
        pod["nodeSelector"] = json!({keys::NODE_POOL: name});
        pod["tolerations"] = json!([{"key": "example.com/scene", "value": name}]);
        Self { class, pool, deployment }
    }

    pub fn with_replicas(mut self, replicas: u32) -> Self {
        self.deployment["spec"]["replicas"] = replicas.into();
        self
    }

    /// Its Nodes would appear only after the test has ended.
    pub fn slow(mut self) -> Self {
        self.class["spec"]["nodeRegistrationDelay"] = "1h".into();
        self
    }

    pub fn objects(self) -> [Value; 3] {
        [self.class, self.pool, self.deployment]
    }
}

pub fn is_of(object: &Value, pool: &str) -> bool {
    object["metadata"]["labels"][keys::NODE_POOL] == pool
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].to_string()
}

pub fn taints(node: &Value) -> impl Iterator<Item = &Value> {
    node["spec"]["taints"].as_array().into_iter().flatten()
}

pub fn is_open(node: &Value) -> bool {
    !crate::run::is_held(node) && node["spec"]["unschedulable"].is_null()
}

fn is_live_and_ready(object: &Value) -> bool {
    is_ready(object) && object["metadata"]["deletionTimestamp"].is_null()
}

fn check_claim(claim: &Value, pools: &[Value]) -> Result<()> {
    let pool = pools.iter().find(|pool| is_of(claim, name(pool))).with_context(|| format!("no pool: {claim}"))?;
    ensure!(is_live_and_ready(claim), "not ready: {claim}");
    for key in [keys::NODE_POOL_HASH, keys::NODE_POOL_HASH_VERSION] {
        ensure!(annotation(claim, key) == annotation(pool, key), "{key} is not the pool's: {claim}");
    }
    for unwanted in ["Drifted", "DisruptionReason"] {
        ensure!(condition(claim, unwanted).is_null(), "{unwanted}: {claim}");
    }
    let mut conditions = claim["status"]["conditions"].as_array().into_iter().flatten();
    let is_current = |condition: &Value| condition["observedGeneration"] == claim["metadata"]["generation"];
    ensure!(conditions.all(is_current), "a stale condition: {claim}");
    Ok(())
}

fn check_node(node: &Value, claims: &[Value], pods: &[Value]) -> Result<()> {
    ensure!(is_live_and_ready(node) && is_open(node), "not in service: {node}");
    ensure!(taints(node).map(|taint| &taint["key"]).eq(["example.com/scene"]), "wrong taints: {node}");
    ensure!(claims.iter().any(|claim| claim["status"]["nodeName"] == name(node)), "no claim: {node}");
    let mut workloads = pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] != "agent");
    ensure!(workloads.any(|pod| pod["spec"]["nodeName"] == name(node)), "bought for nothing: {node}");
    Ok(())
}

/// Karpenter's KWOK gives a Node its claim's requests as its capacity. Limits must count the same under both.
fn check_pool(pool: &Value, nodes: &[Value]) -> Result<()> {
    let cpu = |list: &Value| anyhow::Ok(serde_json::from_value::<ResourceList>(list.clone())?.to_model()?.get("cpu"));
    let nodes: Vec<_> = nodes.iter().filter(|node| is_of(node, name(pool))).collect();
    let capacity = nodes.iter().map(|node| cpu(&node["status"]["capacity"])).sum::<Result<i64>>()?;
    ensure!(is_live_and_ready(pool) && pool["status"]["nodes"] == nodes.len(), "wrong status: {pool}");
    ensure!(cpu(&pool["status"]["resources"])? == capacity, "wrong usage: {pool}");
    Ok(())
}

impl Cluster {
    /// Waits for the fleet to come to rest, with everything that was kept still in it. Then all of it is kept.
    pub async fn settle(&mut self) -> Result<()> {
        let uids = self.leader().wait_for("the fleet to settle", async || self.at_rest().await.map(Some)).await?;
        let replaced: Vec<_> = self.kept.difference(&uids).collect();
        ensure!(replaced.is_empty(), "replaced: {replaced:?}. {}", self.leader().log_tail());
        println!("  at rest with {} nodes", uids.len() / 2);
        self.kept = uids;
        Ok(())
    }

    async fn at_rest(&self) -> Result<BTreeSet<String>> {
        let lab = &self.lab;
        for deployment in lab.list("apps/v1", "Deployment").await? {
            let runs = deployment["status"]["readyReplicas"] == deployment["spec"]["replicas"];
            ensure!(runs, "{} lacks pods", name(&deployment));
        }
        let (pools, claims) = (lab.list(KARPENTER, "NodePool").await?, lab.list(KARPENTER, "NodeClaim").await?);
        let (nodes, pods) = (lab.list("v1", "Node").await?, lab.list("v1", "Pod").await?);
        claims.iter().try_for_each(|claim| check_claim(claim, &pools))?;
        nodes.iter().try_for_each(|node| check_node(node, &claims, &pods))?;
        pools.iter().try_for_each(|pool| check_pool(pool, &nodes))?;
        ensure!(claims.len() == nodes.len(), "{} claims for {} nodes", claims.len(), nodes.len());
        pods.iter().try_for_each(|pod| is_live_and_ready(pod).then_some(()).context(format!("stranded: {pod}")))?;
        Ok(claims.iter().chain(&nodes).map(uid).collect())
    }
}
