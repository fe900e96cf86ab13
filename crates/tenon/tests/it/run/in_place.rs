//! Edits to a pool that reach its running nodes.

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tenon_api::keys;

use super::{Cluster, KARPENTER, annotation, condition, is_ready, name, pod, pool};

fn taint<'a>(node: &'a Value, key: &str) -> &'a Value {
    node["spec"]["taints"].as_array().into_iter().flatten().find(|taint| taint["key"] == key).unwrap_or(&Value::Null)
}

impl Cluster {
    /// Returns the Nodes and the claims, once all have the edited pool's hash.
    async fn edit_in_place(&self, template: Value) -> Result<(Vec<Value>, Vec<Value>)> {
        let patch = Patch::Merge(json!({"spec": {"template": template}}));
        let pools = self.lab.api(KARPENTER, "NodePool").await?;
        let edited = serde_json::to_value(pools.patch("default", &PatchParams::default(), &patch).await?)?;
        let hash = serde_json::from_value::<tenon_api::NodePool>(edited)?.hash();
        let has_it = |object: &Value| *annotation(object, keys::NODE_POOL_HASH) == hash;
        self.all(KARPENTER, "NodePool", has_it).await?;
        let claims = self.all(KARPENTER, "NodeClaim", has_it).await?;
        Ok((self.all("v1", "Node", has_it).await?, claims))
    }
}

#[tokio::test]
async fn edits_reach_running_nodes_and_replace_none() -> Result<()> {
    let cluster = Cluster::start(&[]).await?;
    let mut pool = pool("default");
    pool["metadata"]["annotations"] = json!({"tenon.sh/in-place": "true"});
    pool["spec"]["template"]["spec"]["startupTaints"] = json!([]);
    let mut tolerant = pod("tolerant", "5");
    tolerant["spec"]["tolerations"] = json!([{"key": "team", "operator": "Exists"}]);
    cluster.lab.apply_all([pool, tolerant, pod("other", "5")]).await?;
    cluster.running(2).await?;
    let first = cluster.all(KARPENTER, "NodeClaim", is_ready).await?;
    assert_eq!(first.len(), 2);

    for (value, grace) in [(Some("a"), Some("1h")), (Some("b"), Some("2h")), (None, None)] {
        let taints = value.map(|value| json!([{"key": "team", "value": value, "effect": "NoSchedule"}]));
        let startup = json!([{"key": "cni", "effect": "NoExecute"}]);
        let spec = json!({"taints": taints, "startupTaints": startup, "terminationGracePeriod": grace});
        let metadata = json!({"labels": {"team": value}, "annotations": {"example.com/team": value}});
        let (nodes, claims) = cluster.edit_in_place(json!({"metadata": metadata, "spec": spec})).await?;
        for object in nodes.iter().chain(&claims) {
            assert_eq!(object["metadata"]["labels"]["team"].as_str(), value);
            assert_eq!(annotation(object, "example.com/team").as_str(), value);
        }
        assert!(
            nodes.iter().all(|node| taint(node, "team")["value"].as_str() == value && taint(node, "cni").is_null())
        );
        for claim in claims {
            let limit = tenon_api::Effective::of(&serde_json::from_value(claim)?).termination_grace_period;
            assert_eq!(limit, grace.map(Into::into));
        }
    }

    let (nodes, claims) =
        cluster.edit_in_place(json!({"spec": {"taints": [{"key": "team", "effect": "NoExecute"}]}})).await?;
    assert!(nodes.iter().all(|node| taint(node, "team")["effect"] == "NoExecute"));
    assert_eq!(name(&cluster.running(1).await?[0]), "tolerant");
    cluster.all("v1", "Node", |node| annotation(node, tenon_inventory::EVICTING).is_null()).await?;
    assert!(claims.iter().map(name).eq(first.iter().map(name)));
    assert!(claims.iter().all(|claim| condition(claim, "Drifted").is_null()));
    Ok(())
}
