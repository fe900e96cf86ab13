//! What a release may do, and who may reach it.

use anyhow::{Context, Result};
use kube::api::PostParams;
use serde_json::{Value, json};

use super::release::Release;

fn rendered(release: &Release, mut values: Value, kind: &str) -> Result<Value> {
    values["provider"] = "kwok".into();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&release.run("template", &values)?)?;
    let found = objects.into_iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == "tenon");
    found.with_context(|| format!("{values} gives no {kind}"))
}

pub fn rights_follow_the_features(release: &Release) -> Result<()> {
    let env = |variable: Value| json!({"controller": {"env": [variable]}});
    let from_elsewhere = json!({"configMapKeyRef": {"name": "settings", "key": "gates"}});
    for (values, expected) in [
        (json!({}), "pods/status"),
        (json!({"settings": {"steering": false}}), ""),
        (env(json!({"name": "STEERING", "value": "False"})), ""),
        (json!({"settings": {"featureGates": {"capacityBuffer": true}}}), "pods/status deployments replicasets"),
        (env(json!({"name": "FEATURE_GATES", "value": "CapacityBuffer=true"})), "pods/status deployments replicasets"),
        (env(json!({"name": "FEATURE_GATES", "valueFrom": from_elsewhere})), "pods/status deployments replicasets"),
        (json!({"settings": {"schedulerConfig": "podTopologySpread: {}"}}), "pods/status replicasets services"),
        (json!({"controller": {"envFrom": [{"configMapRef": {"name": "all"}}]}}), "pods/status replicasets services"),
    ] {
        let rules = rendered(release, values.clone(), "ClusterRole")?["rules"].to_string();
        let optional = ["pods/status", "deployments", "replicasets", "services"].into_iter();
        let granted: Vec<_> = optional.filter(|resource| rules.contains(&format!("\"{resource}\""))).collect();
        assert_eq!(granted.join(" "), expected, "{values}");
    }
    Ok(())
}

pub async fn the_network_policy_admits_only_the_named_scrapers(release: &Release<'_>) -> Result<()> {
    let scrapers = json!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]);
    let probes = json!({"ports": [{"port": "http", "protocol": "TCP"}]});
    let metrics = json!({"ports": [{"port": "http-metrics", "protocol": "TCP"}], "from": scrapers});
    let policies = release.api("networking.k8s.io/v1", "NetworkPolicy").await?;
    for (from, ingress) in [(json!([]), json!([probes])), (scrapers, json!([probes, metrics]))] {
        let values = json!({"networkPolicy": {"enabled": true, "metricsFrom": from}});
        let policy = serde_json::from_value(rendered(release, values.clone(), "NetworkPolicy")?)?;
        let admitted = policies.create(&PostParams { dry_run: true, ..PostParams::default() }, &policy).await?;
        assert_eq!(admitted.data["spec"]["ingress"], ingress);
        assert_eq!(admitted.data["spec"]["podSelector"], rendered(release, values, "Deployment")?["spec"]["selector"]);
    }
    Ok(())
}
