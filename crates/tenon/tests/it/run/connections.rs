//! Connections to the API server that fall silent, and watches that fail.

mod credentials;
mod proxy;

use std::{fs, path::Path, process::Command};

use tenon_lab::Rights;
use tokio::time::sleep;

use super::*;

const SYNCED: &str = "karpenter_cluster_state_synced";

fn log(process: &Process) -> Result<String> {
    Ok(fs::read_to_string(process.log_path())?)
}

/// Writes a copy of the lab's kubeconfig, with a change.
fn kubeconfig(lab: &Lab, name: &str, change: impl FnOnce(&mut Value)) -> Result<std::path::PathBuf> {
    let (mut config, path) = (serde_json::from_slice(&fs::read(lab.kubeconfig())?)?, lab.directory().join(name));
    change(&mut config);
    fs::write(&path, config.to_string())?;
    Ok(path)
}

impl Cluster {
    /// Starts the controller again, with this kubeconfig instead of the chart's account.
    fn restart_with(&mut self, kubeconfig: &Path) -> Result<()> {
        self.controller.kill()?;
        (self.metrics_port, self.probe_port) = (free_port()?, free_port()?);
        let mut command = tenon();
        command.args(["run", "--provider=kwok", "--disable-leader-election", "--bind-address=127.0.0.1"]);
        command
            .env("METRICS_PORT", self.metrics_port.to_string())
            .env("HEALTH_PROBE_PORT", self.probe_port.to_string());
        self.controller = self.lab.spawn("restarted", command.env("KUBECONFIG", kubeconfig))?;
        Ok(())
    }

    /// With one running pod, on a node that has no room for another.
    async fn relayed(flags: &[&str]) -> Result<Self> {
        let cluster = Self::bare(Options { relayed: true, ..Options::default() }, flags).await?;
        cluster.install().await?;
        cluster.lab.apply_all([pool("default"), pod("first", "5")]).await?;
        cluster.running(1).await?;
        cluster.all(KARPENTER, "NodeClaim", is_ready).await?;
        cluster.wait_for_metric(SYNCED, |synced| synced == 1.0).await?;
        Ok(cluster)
    }
}

#[tokio::test]
async fn silent_watches_are_reported_and_replaced_and_quiet_ones_are_not() -> Result<()> {
    let cluster = Cluster::relayed(&[]).await?;
    // Most kinds never change here, and their watches run out meanwhile.
    let earlier = log(&cluster.controller)?.len();
    sleep(Duration::from_secs(55)).await;
    assert!(!log(&cluster.controller)?[earlier..].contains("cannot watch"), "{}", cluster.controller.log_tail());

    cluster.lab.relay()?.silence();
    cluster.lab.apply(&pod("second", "5")).await?;
    cluster.wait_for_metric(SYNCED, |synced| synced == 0.0).await?;
    cluster.running(2).await?;
    assert!(log(&cluster.controller)?[earlier..].contains("cannot watch"));
    Ok(())
}

#[tokio::test]
async fn a_leader_whose_connections_fall_silent_keeps_the_lead_and_sees_what_it_missed() -> Result<()> {
    let cluster = Cluster::relayed(&["--disable-leader-election=false"]).await?;
    cluster.lab.relay()?.silence();
    cluster.lab.apply(&pod("second", "5")).await?;
    cluster.running(2).await?;
    // The renewal that timed out ended the watches, before their own limit could.
    assert!(log(&cluster.controller)?.contains("another connection to the API server fell silent"));
    assert!(!log(&cluster.controller)?.contains("sent nothing for"));
    Ok(())
}

#[tokio::test]
async fn no_node_is_removed_while_a_watch_keeps_failing() -> Result<()> {
    let mut cluster = Cluster::start(&[]).await?;
    let rules = |budget_verbs: &[&str]| {
        let mut rules = crate::chart::rights(&["controller", "kwok", "steering"], "default")?.remove("").unwrap();
        for rule in rules.iter_mut().filter(|rule| rule["resources"][0] == "poddisruptionbudgets") {
            rule["verbs"] = json!(budget_verbs);
        }
        anyhow::Ok(rules)
    };
    let role = |rules| {
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": "limited"}));
        json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules})
    };
    let rights = Rights::from([(String::new(), rules(&["list", "watch"])?)]);
    cluster.restart_with(&cluster.lab.kubeconfig_of("default", "limited", &rights)?)?;
    let (lab, mut pool) = (&cluster.lab, pool("default"));
    pool["spec"]["disruption"] = json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "0s"});
    lab.apply_all([pool, pod("only", "1")]).await?;
    cluster.running(1).await?;

    // The open watch goes on, and the next is refused.
    lab.apply(&role(rules(&["list"])?)).await?;
    cluster.wait_for_metric(SYNCED, |synced| synced == 0.0).await?;
    assert!(get(cluster.probe_port, "/readyz").await?.contains(" 503 "));
    lab.api("v1", "Pod").await?.delete("only", &DeleteParams::default()).await?;
    cluster.running(0).await?;
    sleep(Duration::from_secs(30)).await;
    assert!(lab.list(KARPENTER, "NodeClaim").await?[0]["metadata"]["deletionTimestamp"].is_null());

    lab.apply(&role(rules(&["list", "watch"])?)).await?;
    let is_gone = async || Ok(lab.list(KARPENTER, "NodeClaim").await?.is_empty());
    cluster.controller.wait_until("the empty node to go", is_gone).await
}

/// Runs a command to its end, and fails if it does.
async fn succeeds(command: Command) -> Result<()> {
    let description = format!("{command:?}");
    let output = tokio::process::Command::from(command).output().await?;
    anyhow::ensure!(output.status.success(), "{description}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
