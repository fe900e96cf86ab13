//! The hold beside admission policies, network operators and `kubectl drain`, and what `tenon release` leaves alone.

use super::*;

const STARTUP_TAINT: &str = "network.test/not-ready";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// Nothing but the test lifts the taint.
fn pool_with_startup_taint() -> Value {
    let mut pool = pool("default");
    pool["spec"]["template"]["spec"]["startupTaints"] = json!([{"key": STARTUP_TAINT, "effect": "NoSchedule"}]);
    pool
}

fn tolerant(kind: &str, name: &str) -> Value {
    let mut workload = workload(kind, name, "100m");
    workload["spec"]["template"]["spec"]["tolerations"] = json!([{"key": STARTUP_TAINT, "operator": "Exists"}]);
    workload
}

fn node(name: &str, annotations: Value, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "annotations": annotations}, "spec": spec})
}

fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().into_iter().flatten().any(|taint| taint["key"] == key)
}

async fn kubectl(lab: &Lab, args: &[&str]) -> Result<()> {
    let output = tokio::process::Command::from(lab.kubectl()).args(args).output().await?;
    anyhow::ensure!(output.status.success(), "{output:?}");
    Ok(())
}

impl Cluster {
    /// Returns once the API server refuses any Node of which `condition` holds, as it does of `example`.
    async fn forbid(&self, policy: &str, condition: &str, example: Value) -> Result<()> {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["nodes"]});
        let validation = json!({"expression": format!("!({condition})"), "message": "forbidden by the test"});
        let object =
            |kind, spec| json!({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": policy}, "spec": spec});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
        let binding = json!({"policyName": policy, "validationActions": ["Deny"]});
        let objects = [object("ValidatingAdmissionPolicy", spec), object("ValidatingAdmissionPolicyBinding", binding)];
        self.lab.apply_all(objects).await?;
        let nodes = self.lab.api("v1", "Node").await?;
        let (params, example) = (PatchParams::apply("test").dry_run(), Patch::Apply(example));
        let is_in_force = async || {
            let outcome = nodes.patch("example", &params, &example).await;
            Ok(outcome.is_err_and(|error| error.to_string().contains(policy)))
        };
        self.controller.wait_until("the policy to take effect", is_in_force).await
    }

    async fn any(&self, api_version: &str, kind: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let probe = async || Ok(self.lab.list(api_version, kind).await?.into_iter().find(&holds));
        self.controller.wait_for(&format!("a matching {kind}"), probe).await
    }
}

#[tokio::test]
async fn a_refused_cordon_stops_no_pod_and_a_refused_registration_is_explained() -> Result<()> {
    let cluster = Cluster::start(&[]).await?;
    let is_cordoned = "has(object.spec.unschedulable) && object.spec.unschedulable";
    cluster.forbid("no-cordons", is_cordoned, node("example", json!({}), json!({"unschedulable": true}))).await?;
    cluster.lab.apply(&workload("DaemonSet", "agent", "100m")).await?;
    cluster.lab.apply_all([pool("default"), pod("web", "1")]).await?;
    cluster.running(2).await?;
    let names = |policy: &str, text: &Value| text.as_str().is_some_and(|text| text.contains(policy));
    cluster
        .any("v1", "Event", |event| event["reason"] == "HoldRefused" && names("no-cordons", &event["message"]))
        .await?;

    let is_registered = "has(object.metadata.labels) && 'karpenter.sh/registered' in object.metadata.labels";
    let mut example = node("example", json!({}), json!({}));
    example["metadata"]["labels"] = json!({"karpenter.sh/registered": "true"});
    cluster.forbid("no-labels", is_registered, example).await?;
    cluster.lab.apply(&pod("large", "6")).await?;
    cluster.any(KARPENTER, "NodeClaim", |claim| names("no-labels", &condition(claim, "Registered")["message"])).await?;
    Ok(())
}

#[tokio::test]
async fn a_network_operator_gets_onto_the_node_that_waits_for_it() -> Result<()> {
    let cluster = Cluster::start(&[]).await?;
    cluster.lab.apply_all([pool_with_startup_taint(), tolerant("Deployment", "operator")]).await?;
    let operator = cluster.running(1).await?.remove(0);
    let node = cluster.lab.list("v1", "Node").await?.remove(0);
    assert!(has_taint(&node, STARTUP_TAINT), "{node}");
    assert_eq!(annotation(&operator, NOMINATED), name(&node));
    Ok(())
}

#[tokio::test]
async fn a_drain_of_a_held_node_stands() -> Result<()> {
    let cluster = Cluster::start(&[]).await?;
    let lab = &cluster.lab;
    lab.apply_all([pool_with_startup_taint(), workload("DaemonSet", "agent", "100m"), pod("web", "1")]).await?;
    let has_label = |node: &Value, key: &str| node["metadata"]["labels"][key] == "true";
    let held = cluster.any("v1", "Node", |node| has_label(node, "karpenter.sh/registered") && is_ready(node)).await?;

    kubectl(lab, &["drain", name(&held), "--ignore-daemonsets"]).await?;
    let lift = format!("{STARTUP_TAINT}-");
    let has_lifted = async || Ok(kubectl(lab, &["taint", "node", name(&held), &lift]).await.is_ok());
    cluster.controller.wait_until("the startup taint to be lifted", has_lifted).await?;
    let drained = cluster.any("v1", "Node", |node| has_label(node, "karpenter.sh/initialized")).await?;
    assert!(drained["spec"]["unschedulable"] == true && !has_taint(&drained, HOLD_TAINT), "{drained}");
    // The pod gets another node.
    cluster.any("v1", "Node", |node| name(node) != name(&held)).await?;
    Ok(())
}

#[tokio::test]
async fn a_daemon_gets_onto_a_held_node_which_then_is_not_cordoned() -> Result<()> {
    let cluster = Cluster::start(&[]).await?;
    cluster.lab.apply(&tolerant("DaemonSet", "agent")).await?;
    cluster.lab.apply_all([pool_with_startup_taint(), pod("web", "1")]).await?;
    cluster.any("v1", "Pod", |pod| name(pod).starts_with("agent") && is_ready(pod)).await?;
    cluster.all("v1", "Node", |node| has_taint(node, HOLD_TAINT) && node["spec"]["unschedulable"].is_null()).await?;
    Ok(())
}

#[tokio::test]
async fn release_leaves_karpenters_taints_and_names_machines_that_karpenter_would_keep() -> Result<()> {
    const DISRUPTED: &str = "karpenter.sh/disrupted";
    const TIME: &str = "2026-01-05T08:00:00Z";
    let lab = Lab::start(Options::api_server_only()).await?;
    lab.apply_all(tenon_api::crds()).await?;
    let tainted =
        |time: Option<&str>| json!({"taints": [{"key": DISRUPTED, "effect": "NoSchedule", "timeAdded": time}]});
    let marked = json!({"internal.tenon.sh/tainted-at": TIME});
    let claim = |name: &str, group: &str, kind: &str, annotations: Value| {
        let spec = json!({"nodeClassRef": {"group": group, "kind": kind, "name": "default"}, "requirements": []});
        json!({"apiVersion": KARPENTER, "kind": "NodeClaim", "metadata": {"name": name, "annotations": annotations}, "spec": spec})
    };
    let cluster_api = |name, annotations| claim(name, "karpenter.cluster.x-k8s.io", "ClusterAPINodeClass", annotations);
    let azure = |name, annotations| claim(name, "karpenter.azure.com", "AKSNodeClass", annotations);
    lab.apply_all([
        node("karpenters", json!({}), tainted(None)),
        node("karpenters-since", marked.clone(), tainted(None)),
        node("tenons", marked, tainted(Some(TIME))),
        node("tenons-of-1-0", json!({"internal.tenon.sh/held": TIME}), json!({"unschedulable": true})),
        cluster_api("standalone", json!({})),
        cluster_api("replica", json!({"cluster.x-k8s.io/machine": "default/a"})),
        azure("aks-machine", json!({"karpenter.azure.com/aks-machine-resource-id": "/machines/a"})),
        azure("plain-vm", json!({})),
    ])
    .await?;

    let mut command = tenon();
    command.arg("release").env("KUBECONFIG", lab.kubeconfig());
    let output = tokio::process::Command::from(command).output().await?;
    assert!(output.status.success(), "{output:?}");
    for node in lab.list("v1", "Node").await? {
        assert_eq!(has_taint(&node, DISRUPTED), name(&node).starts_with("karpenters"), "{node}");
        assert!(node["spec"]["unschedulable"].is_null() && node["metadata"]["annotations"].is_null(), "{node}");
    }
    let warnings = String::from_utf8(output.stderr)?;
    let is_named =
        ["standalone", "replica", "aks-machine", "plain-vm"].map(|it| warnings.contains(&format!("NodeClaim {it}")));
    assert_eq!(is_named, [true, false, true, false], "{warnings}");
    Ok(())
}

#[tokio::test]
async fn a_static_pool_that_cannot_launch_takes_no_offering_from_another() -> Result<()> {
    let cluster = Cluster::start(&["--feature-gates=StaticCapacity=true"]).await?;
    let mut hopeless = pool("hopeless");
    hopeless["spec"]["replicas"] = 1.into();
    hopeless["spec"]["template"]["spec"]["requirements"] =
        json!([{"key": "karpenter.kwok.sh/instance-family", "operator": "In", "values": ["unknown"]}]);
    cluster.lab.apply_all([pool("default"), hopeless]).await?;
    let notes = |pool: &Value| annotation(pool, tenon_api::PoolNotes::ANNOTATION).to_string();
    let failed = cluster.any(KARPENTER, "NodePool", |pool| notes(pool).contains("lastError")).await?;
    assert!(!notes(&failed).contains("soldOut"), "{failed}");
    cluster.lab.apply(&pod("web", "1")).await?;
    cluster.running(1).await.map(drop)
}
