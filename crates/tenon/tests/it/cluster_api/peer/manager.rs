//! Cluster API's core manager in a lab, with its CRDs and its admission webhooks.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tenon_lab::{Lab, Process, free_port};
use tokio::{net::TcpStream, time::sleep};

use crate::{
    cluster_api::infrastructure::{
        objects::{Objects, text},
        templates,
    },
    run::name,
};

/// The short resync makes every controller look again while a test listens for writes.
const FLAGS: &str = "--diagnostics-address=0 --health-addr=0 --sync-period=5s
    --webhook-cert-name=server.crt --webhook-key-name=server.key
    --skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields";

/// Upstream's `MachineTaintPropagation`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    On,
    Off,
}

fn setting(variable: &str, meaning: &str) -> Result<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).with_context(|| format!("set {variable} to {meaning}"))
}

fn source(path: &str) -> Result<PathBuf> {
    Ok(setting("CLUSTER_API_SOURCE", "the checkout of Cluster API that the manager was built from")?.join(path))
}

fn read(path: &Path) -> Result<Vec<Value>> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_saphyr::from_multiple(&text)?)
}

pub async fn install_crds(lab: &Lab) -> Result<()> {
    for folder in ["core/config/crd/bases", "bootstrap/kubeadm/config/crd/bases"] {
        for entry in fs::read_dir(source(folder)?).with_context(|| format!("no {folder} in CLUSTER_API_SOURCE"))? {
            for mut crd in read(&entry?.path())? {
                crd["metadata"]["labels"]["cluster.x-k8s.io/v1beta2"] = "v1beta2".into();
                lab.apply(&crd).await?;
            }
        }
    }
    templates::install_crds(lab).await
}

pub async fn start(lab: &Lab, gate: Gate) -> Result<Process> {
    let port = free_port()?;
    let mut command = Command::new(setting("CLUSTER_API_MANAGER", "a build of Cluster API's core manager")?);
    command.env_clear().args(FLAGS.split_whitespace()).arg(format!("--webhook-port={port}"));
    command.arg(format!("--feature-gates=ClusterTopology=true,MachineTaintPropagation={}", gate == Gate::On));
    let manager = lab.spawn("cluster-api", command.arg("--webhook-cert-dir").arg(lab.directory()))?;
    manager.wait_for("its webhooks", async || Ok(Some(TcpStream::connect(("127.0.0.1", port)).await?))).await?;

    let authority = ByteString(fs::read(lab.directory().join("ca.crt"))?);
    for mut configuration in read(&source("core/config/webhook/manifests.yaml")?)? {
        for webhook in configuration["webhooks"].as_array_mut().context("no webhooks")? {
            let path = text(&webhook["clientConfig"]["service"]["path"])?;
            webhook["clientConfig"] = json!({"url": format!("https://127.0.0.1:{port}{path}"), "caBundle": authority});
        }
        lab.apply(&configuration).await?;
    }
    Ok(manager)
}

/// Waits for a pause in the writing.
pub async fn settle(lab: &Lab) -> Result<()> {
    pause(lab, writes).await.map(drop)
}

pub async fn assert_no_more_writes(lab: &Lab) -> Result<()> {
    assert_steady(lab, writes).await
}

/// Allows patches that change nothing.
pub async fn assert_no_more_changes(lab: &Lab) -> Result<()> {
    assert_steady(lab, versions).await
}

async fn pause(lab: &Lab, read: impl AsyncFn(&Lab) -> Result<Vec<String>>) -> Result<Vec<String>> {
    let paused = async || {
        let before = read(lab).await?;
        sleep(Duration::from_secs(5)).await;
        Ok((read(lab).await? == before).then_some(before))
    };
    lab.wait_for("a pause in the writing", paused).await
}

/// Fails if the writing resumes within three of the manager's resyncs.
async fn assert_steady(lab: &Lab, read: impl AsyncFn(&Lab) -> Result<Vec<String>>) -> Result<()> {
    let settled = pause(lab, &read).await?;
    sleep(Duration::from_secs(15)).await;
    assert_eq!(read(lab).await?, settled);
    Ok(())
}

/// Each object's version, and the API server's count of writes to Nodes, which includes those that change nothing.
async fn writes(lab: &Lab) -> Result<Vec<String>> {
    let metrics = lab.client().request_text(kube::core::Request::new("").get("metrics", &Default::default())?).await?;
    let is_node_write = |line: &&str| {
        line.starts_with("apiserver_request_total{")
            && line.contains(r#"resource="nodes""#)
            && ["POST", "PUT", "PATCH", "APPLY"].iter().any(|verb| line.contains(&format!(r#"verb="{verb}""#)))
    };
    let mut writes: Vec<_> = metrics.lines().filter(is_node_write).map(str::to_owned).collect();
    assert!(!writes.is_empty(), "the API server has counted no write to a Node");
    writes.extend(versions(lab).await?);
    Ok(writes)
}

async fn versions(lab: &Lab) -> Result<Vec<String>> {
    let mut versions = Vec::new();
    for kind in ["Node", "Machine", "MachineSet", "MachineDeployment", "MachinePool", "LabMachine", "KubeadmConfig"] {
        for object in Objects(lab.client()).list(kind).await? {
            versions.push(format!("{kind} {} {}", name(&object), object["metadata"]["resourceVersion"]));
        }
    }
    Ok(versions)
}
