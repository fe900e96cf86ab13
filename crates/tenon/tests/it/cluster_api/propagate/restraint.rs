//! When Tenon writes nothing, and the one write that is not to a Node.

use std::io::ErrorKind;

use anyhow::{Result, ensure};
use kube::ResourceExt;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};

use super::{
    Management,
    place::{By, Level, Role},
    site::Site,
    site_nodes::UNINITIALIZED,
};

const ROLE: Role = Role::Deployment;
const BEFORE: &[&str] = &["a=1:NoSchedule"];
const AFTER: &[&str] = &["a=2:NoSchedule"];

/// A Cluster whose one Node has the taints [`BEFORE`], from `level`.
async fn settled<'a>(management: &'a Management, cluster: &str, level: Level) -> Result<(Site<'a>, String)> {
    let mut site = Site::new(management, cluster, &[ROLE]).await?;
    let node = site.name(ROLE);
    site.set(level, ROLE, By::Annotation, BEFORE).await?;
    site.register(&node, &[]).await?;
    site.gets(&node, BEFORE).await?;
    Ok((site, node))
}

pub async fn silent_watches_are_replaced(management: &Management) -> Result<()> {
    let controller = management.spawn("tenon", &[])?;
    let (mut site, node) = settled(management, "silent", Level::Owner).await?;
    management.lab.relay()?.silence();
    site.set(Level::Owner, ROLE, By::Annotation, AFTER).await?;
    site.gets(&node, AFTER).await?;
    let log = std::fs::read_to_string(controller.log_path())?;
    ensure!(log.lines().any(|line| line.contains("cannot watch") && line.contains("fell silent")), "{log}");
    Ok(())
}

pub async fn a_bad_list_changes_nothing(management: &Management) -> Result<()> {
    let (mut site, node) = settled(management, "bad", Level::Owner).await?;
    let many: Vec<_> = (0..65).map(|index| format!("key-{index}:NoSchedule")).collect();
    for (by, list, cause) in [
        (By::Annotation, vec!["a=2:NoSchedule", "a=3:NoSchedule"], "duplicate"),
        (By::Annotation, vec!["a=2:NoSchedule", "not a key:NoSchedule"], "not a key"),
        (By::Annotation, many.iter().map(String::as_str).collect(), "64"),
        (By::Field, vec!["node.kubernetes.io/unreachable:NoExecute"], "reserved"),
        (By::Field, vec!["node-role.kubernetes.io/control-plane:NoSchedule"], "only for control planes"),
    ] {
        // A good annotation beside a bad field is not applied either.
        let change = |object: &mut Value| {
            By::Annotation.write(object, ROLE, AFTER);
            by.write(object, ROLE, &list);
        };
        site.edit(Level::Owner, ROLE, change).await?;
        site.warned("InvalidTaints", "MachineDeployment", cause).await?;
        site.has(&node, BEFORE).await?;
    }
    let new = site.add_machine("new").await?;
    site.register(&new, &[UNINITIALIZED]).await?;
    site.keeps(&new, &[UNINITIALIZED]).await?;
    site.set(Level::Owner, ROLE, By::Field, &[]).await?;
    site.gets(&node, AFTER).await?;
    site.gets(&new, AFTER).await
}

/// The pause and the new list are one write, so Tenon cannot see the list first.
pub async fn a_pause_holds(management: &Management, level: Level) -> Result<()> {
    let (mut site, node) = settled(management, &format!("pause-{level:?}").to_lowercase(), level).await?;
    let pause = |object: &mut Value| {
        By::Annotation.write(object, ROLE, AFTER);
        match level {
            Level::Topology => object["spec"]["paused"] = true.into(),
            _ => object["metadata"]["annotations"]["cluster.x-k8s.io/paused"] = "".into(),
        }
    };
    site.edit(level, ROLE, pause).await?;
    site.keeps(&node, BEFORE).await?;
    let resume = |object: &mut Value| match object["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        Some(annotations) => drop(annotations.remove("cluster.x-k8s.io/paused")),
        None => object["spec"]["paused"] = false.into(),
    };
    site.edit(level, ROLE, resume).await?;
    site.gets(&node, AFTER).await
}

pub async fn an_unreachable_cluster_delays_no_other(management: &Management) -> Result<()> {
    let (mut healthy, node) = settled(management, "healthy", Level::Owner).await?;
    let (silent, mut kubeconfig) = (TcpListener::bind("127.0.0.1:0").await?, management.kubeconfig.clone());
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://{}", silent.local_addr()?).into();
    let mut lost = Site::with(management, "lost", &[ROLE], "KubeadmControlPlane", &kubeconfig).await?;
    lost.set(Level::Owner, ROLE, By::Annotation, BEFORE).await?;
    lost.register(&lost.name(ROLE), &[]).await?;

    // A whole edit must pass while one call hangs. On a busy machine that call may time out first; another follows.
    let mut attempt = 1;
    let overtakes = async || {
        let (call, _) = silent.accept().await?;
        attempt += 1;
        let taint = format!("a={attempt}:NoSchedule");
        healthy.set(Level::Owner, ROLE, By::Annotation, &[&taint]).await?;
        healthy.gets(&node, &[&taint]).await?;
        ensure!(is_open(&call), "the edit waited for a call to the other cluster");
        Ok(())
    };
    management.eventually(overtakes).await?;
    lost.has(&lost.name(ROLE), &[]).await?;
    drop(silent);
    management.lab.apply(&lost.builder.secret(&management.kubeconfig)).await?;
    lost.gets(&lost.name(ROLE), BEFORE).await
}

fn is_open(call: &TcpStream) -> bool {
    loop {
        match call.try_read(&mut [0; 4096]) {
            Ok(0) => return false,
            Ok(_) => {}
            Err(error) => return error.kind() == ErrorKind::WouldBlock,
        }
    }
}

/// Starts processes of its own, so no other may be running.
pub async fn the_gate_and_the_autoscaler_flag(management: &Management) -> Result<()> {
    let plain = management.spawn("plain", &[])?;
    let (mut site, node) = settled(management, "flags", Level::Class).await?;
    plain.terminate().await?;
    site.set(Level::Class, ROLE, By::Annotation, &["a=2:NoSchedule", "cni:NoExecute once"]).await?;

    let gated = management.spawn("gated", &["--sync-autoscaler-taints", "--feature-gates=TaintPropagation=false"])?;
    gated.wait_until("its start", async || Ok(gated.log_tail().contains("TaintPropagation is off"))).await?;
    site.keeps(&node, BEFORE).await?;
    site.is_unwritten().await?;
    gated.terminate().await?;

    let _syncing = management.spawn("syncing", &["--sync-autoscaler-taints"])?;
    site.gets(&node, AFTER).await?;
    let hints = async |kind: &str, name: &str, wanted: Option<&str>| {
        let api = management.lab.api(&management.version.of(kind), kind).await?;
        let matches = async || {
            let object = api.get(name).await?;
            let found = object.annotations().get("capacity.cluster-autoscaler.kubernetes.io/taints");
            ensure!(
                found.map(String::as_str) == wanted,
                "{kind} {name} tells the autoscaler {found:?}, not {wanted:?}"
            );
            Ok(())
        };
        management.eventually(matches).await
    };
    hints("MachineDeployment", &node, Some("a=2:NoSchedule")).await?;
    site.set(Level::Class, ROLE, By::Annotation, &[]).await?;
    hints("MachineDeployment", &node, None).await?;

    let mut site = Site::new(management, "hinted", &[Role::Pool]).await?;
    site.set(Level::Topology, Role::Pool, By::Annotation, &["b=1:NoSchedule", "c=1:NoExecute"]).await?;
    hints("MachinePool", "hinted-pool", Some("b=1:NoSchedule,c=1:NoExecute")).await
}
