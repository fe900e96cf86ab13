//! Nodes that are not what the catalog says, and pods that kube-scheduler refuses for causes of its own.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tenon_lab::{NodeOptions, Options};

use super::{Cluster, pod, pool, workload};
use crate::tenon;

const LAUNCHES: &str = "karpenter_nodeclaims_created_total{";
const DRIVER: &str = "disk.example.com";

impl Cluster {
    async fn with_nodes(nodes: NodeOptions) -> Result<Self> {
        let cluster =
            Self::bare(Options { boot_delay: Duration::from_secs(1), nodes, ..Options::default() }, &[]).await?;
        cluster.install().await?;
        Ok(cluster)
    }

    /// Waits for an event with this reason whose message has this text.
    async fn event_saying(&self, reason: &str, text: &str) -> Result<()> {
        let is_it = |event: &Value| event["reason"] == reason && event["message"].to_string().contains(text);
        self.controller.wait_until(text, async || Ok(self.lab.list("v1", "Event").await?.iter().any(is_it))).await
    }

    async fn pod_runs(&self, name: &str) -> Result<()> {
        let runs = |pod: &Value| super::name(pod) == name && pod["status"]["phase"] == "Running";
        self.controller.wait_until(name, async || Ok(self.lab.list("v1", "Pod").await?.iter().any(runs))).await
    }

    fn explain_pending(&self) -> Result<String> {
        let output = tenon().args(["explain", "pending"]).env("KUBECONFIG", self.lab.kubeconfig()).output()?;
        Ok(String::from_utf8(output.stdout)?.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// A pod with claims of a class that waits for it, and that class.
fn pod_with_disks(count: usize) -> Vec<Value> {
    let (mut db, names) = (pod("db", "1"), (0..count).map(|index| format!("disk-{index}")));
    db["spec"]["volumes"] =
        names.clone().map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}})).collect();
    let spec = json!({"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        |name| json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec});
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"},
        "provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer",
    });
    [class].into_iter().chain(names.map(claim)).chain([db]).collect()
}

#[tokio::test]
async fn a_pod_that_the_real_node_is_too_small_for_gets_the_next_size() -> Result<()> {
    let withheld = [("memory".into(), 100 << 20)].into();
    let cluster = Cluster::with_nodes(NodeOptions { withheld, ..NodeOptions::default() }).await?;
    let mut web = pod("web", "1");
    // The cheapest type is listed with 4086Mi.
    web["spec"]["containers"][0]["resources"]["requests"]["memory"] = "4040Mi".into();
    cluster.lab.apply_all([pool("default"), web]).await?;
    cluster.pod_runs("web").await?;
    assert_eq!(cluster.metric(LAUNCHES).await?, 2.0);
    Ok(())
}

#[tokio::test]
async fn a_daemon_set_that_no_plan_foresaw_costs_one_node() -> Result<()> {
    let labels = [("example.com/rack".into(), "a".into())].into();
    let cluster = Cluster::with_nodes(NodeOptions { labels, ..NodeOptions::default() }).await?;
    let mut agent = workload("DaemonSet", "agent", "600m");
    agent["spec"]["template"]["spec"]["nodeSelector"] = json!({"example.com/rack": "a"});
    cluster.lab.apply_all([agent, pool("default"), pod("web", "1500m")]).await?;
    cluster.pod_runs("web").await?;
    assert_eq!(cluster.metric(LAUNCHES).await?, 2.0);
    Ok(())
}

#[tokio::test]
async fn a_pod_with_more_disks_than_its_only_type_attaches_costs_one_node() -> Result<()> {
    let attach_limits = [(DRIVER.into(), 2)].into();
    let cluster = Cluster::with_nodes(NodeOptions { attach_limits, ..NodeOptions::default() }).await?;
    let mut pool = pool("default");
    let types = json!({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["c-2x-amd64-linux"]});
    pool["spec"]["template"]["spec"]["requirements"] = json!([types]);
    cluster.lab.apply_all(pod_with_disks(3).into_iter().chain([pool])).await?;
    cluster.event_saying("FailedScheduling", "TooLarge").await?;
    assert_eq!(cluster.metric(LAUNCHES).await?, 1.0);
    Ok(())
}

#[tokio::test]
async fn a_pod_that_every_node_refuses_gets_one_more_try_and_is_then_explained() -> Result<()> {
    let cluster = Cluster::with_nodes(NodeOptions::default()).await?;
    // It reports no CSIStorageCapacity, so kube-scheduler finds no room for the volume anywhere.
    let spec = json!({"storageCapacity": true});
    let driver =
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": DRIVER}, "spec": spec});
    cluster.lab.apply_all([driver].into_iter().chain(pod_with_disks(1)).chain([pool("default")])).await?;
    cluster.wait_for_metric(LAUNCHES, |count| count == 2.0).await?;
    cluster.wait_for_metric("tenon_backed_off_pods", |count| count == 1.0).await?;
    cluster.event_saying("FailedScheduling", "RefusedByNodes").await?;
    let explained = cluster.explain_pending()?;
    assert!(explained.contains("RefusedByNodes") && explained.contains("enough free storage"), "{explained}");
    assert_eq!(cluster.metric(LAUNCHES).await?, 2.0);
    Ok(())
}

#[tokio::test]
async fn a_policy_that_refuses_node_claims_is_quoted() -> Result<()> {
    let cluster = Cluster::with_nodes(NodeOptions::default()).await?;
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "freeze"}, "spec": spec});
    let rule = json!({"apiGroups": ["karpenter.sh"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["nodeclaims"]});
    let validations = json!([{"expression": "false", "message": "no new machines today"}]);
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    let binding = json!({"policyName": "freeze", "validationActions": ["Deny"]});
    let objects = [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)];
    cluster.lab.apply_all(objects.into_iter().chain([pool("default")])).await?;
    // The policy takes a moment to come into force, so pods keep coming until it has.
    let count = std::cell::Cell::new(0);
    let is_quoted = async || {
        cluster.lab.apply(&pod(&format!("web-{}", count.replace(count.get() + 1)), "7")).await?;
        tokio::time::sleep(Duration::from_secs(3)).await;
        Ok(cluster.explain_pending()?.contains("no new machines today"))
    };
    cluster.controller.wait_until("explain to quote the policy", is_quoted).await?;
    cluster.event_saying("FailedCreate", "no new machines today").await
}
