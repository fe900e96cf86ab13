use anyhow::Result;
use serde_json::{Value, json};

use super::{Cluster, FLAGS, POOL, Story, are_up, history::History, is_deleted, is_disrupted, is_up, label, name};
use crate::run::pod;

/// One port gives each pod a node of its own.
fn alone(spec: &mut Value) {
    spec["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
}

fn local_volume(host: &str) -> [Value; 2] {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [host]}]});
    let volume = json!({
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "local": {"path": "/mnt/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    });
    let claim = json!({
        "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": "", "volumeName": "data",
    });
    [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)]
        .map(|(kind, spec)| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "data"}, "spec": spec}))
}

#[tokio::test]
async fn local_data_and_bare_pods_keep_their_nodes() -> Result<()> {
    let cluster = Cluster::start(FLAGS).await?;
    let story = Story::new(&cluster, "stateful");
    let (pods, nodes) = (story.watch("Pod").await?, story.watch("Node").await?);
    let [mut db, mut free] = ["db", "free"].map(|app| story.deployment(app, 1, "1"));
    let mut bare = pod("bare", "1");
    bare["metadata"]["labels"]["story"] = story.name.into();
    bare["spec"]["nodeSelector"] = json!({POOL: story.name});
    for spec in [&mut db["spec"]["template"]["spec"], &mut free["spec"]["template"]["spec"], &mut bare["spec"]] {
        alone(spec);
    }
    db["spec"]["strategy"] = json!({"type": "Recreate"});
    story.apply([db.clone(), free.clone(), bare, story.pool(&["8"], "Never")]).await?;
    let first = pods.until("the pods to run", are_up(3)).await?;
    let [db_node, bare_node] = ["db", "bare"].map(|app| {
        let pod = first.iter().find(|pod| label(pod, "app") == app).unwrap();
        pod["spec"]["nodeName"].as_str().unwrap()
    });

    let host = json!(story.cluster.lab.api("v1", "Node").await?.get(db_node).await?);
    story.apply(local_volume(label(&host, "kubernetes.io/hostname"))).await?;
    db["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    story.apply([db.clone()]).await?;
    let mounts = |pod: &Value| pod["spec"]["volumes"][0]["name"] == "data" && pod["spec"]["nodeName"] == db_node;
    pods.until("the pod to mount its volume", |pods| are_up(3)(pods) && pods.iter().any(mounts)).await?;
    let kept = |nodes: &History| {
        let touched = nodes.ever(|node| is_disrupted(node) || is_deleted(node));
        assert!(!touched.contains(db_node) && !touched.contains(bare_node), "{touched:?}");
    };

    // Each move of the free pod's node shows that the others were passed over.
    story.apply([story.pool(&["2", "8"], "0s")]).await?;
    let is_small = |node: &Value| is_up(node) && label(node, "karpenter.kwok.sh/instance-cpu") == "2";
    nodes.until("a node to shrink", |nodes| nodes.len() == 3 && nodes.iter().any(is_small)).await?;
    kept(&nodes);
    (db["spec"]["replicas"], free["spec"]["replicas"]) = (0.into(), 0.into());
    story.apply([db, free]).await?;
    nodes.until("the empty node to go", |nodes| nodes.len() < 3).await?;
    kept(&nodes);

    story.cluster.lab.api("v1", "PersistentVolumeClaim").await?.delete("data", &Default::default()).await?;
    let left = nodes.until("the node without data to go", are_up(1)).await?;
    assert_eq!(name(&left[0]), bare_node);
    Ok(())
}

#[tokio::test]
async fn an_expiring_node_is_replaced_before_its_pods_leave() -> Result<()> {
    let cluster = Cluster::start(FLAGS).await?;
    let story = Story::new(&cluster, "aging");
    let (pods, claims) = (story.watch("Pod").await?, story.watch("NodeClaim").await?);
    let mut pool = story.pool(&["4"], "Never");
    pool["spec"]["template"]["spec"]["expireAfter"] = "160s".into();
    story.apply([story.deployment("api", 1, "3"), pool]).await?;
    pods.skip_to("the pod to run", are_up(1)).await?;
    let old = claims.until("one claim", are_up(1)).await?.remove(0);

    let is_going = |claim: &Value| name(claim) == name(&old) && is_deleted(claim);
    let then = claims.skip_to("the claim's deletion", |claims| claims.iter().any(is_going)).await?;
    assert!(then.iter().any(is_up), "no replacement was ready");
    pods.until("the pod to run again", are_up(1)).await?;
    pods.assert_none_was_unschedulable();
    Ok(())
}
