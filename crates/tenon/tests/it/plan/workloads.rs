//! How many pods a workload stands for.

use super::*;

fn workload(api_version: &str, kind: &str, name: &str, mut spec: Value) -> Value {
    spec["template"] = json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 1}}}]}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn app(kind: &str, name: &str, replicas: u32) -> Value {
    workload("apps/v1", kind, name, json!({"replicas": replicas}))
}

fn job(name: &str, spec: Value) -> Value {
    workload("batch/v1", "Job", name, spec)
}

fn cron_job(name: &str) -> Value {
    let template = json!({"spec": job(name, json!({"parallelism": 2}))["spec"]});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": {"jobTemplate": template}})
}

fn pod(name: &str, node: Option<&str>, phase: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"pod-template-hash": "abc"}},
           "spec": {"nodeName": node, "containers": [{"name": "main"}]}, "status": {"phase": phase}})
}

fn owned(mut object: Value, kind: &str, name: &str) -> Value {
    object["metadata"]["ownerReferences"] = json!([{"kind": kind, "name": name, "controller": true}]);
    object
}

fn plan_of(items: &[Value]) -> Value {
    plan_json(json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
}

#[track_caller]
fn assert_pods(items: &[Value], expected: &str) {
    let plan = plan_of(items);
    assert_eq!(plan["unschedulable"], json!([]));
    assert_eq!(planned_pods(&plan).join(" ").replace("default/", ""), expected);
}

#[test]
fn each_kind_gives_the_pods_that_run_at_once() {
    assert_pods(&[workload("apps/v1", "Deployment", "one", json!({})), app("Deployment", "none", 0)], "one-0");
    assert_pods(&[app("ReplicaSet", "set", 2), pod("lone", None, "Pending")], "lone set-0 set-1");
    assert_pods(
        &[job("few", json!({"parallelism": 5, "completions": 2})), job("off", json!({"suspend": true}))],
        "few-0 few-1",
    );
    assert_pods(&[cron_job("nightly")], "nightly-0 nightly-1");
    assert_pods(
        &[workload("apps/v1", "StatefulSet", "db", json!({"replicas": 2, "ordinals": {"start": 5}}))],
        "db-5 db-6",
    );
    assert_pods(&[app("Deployment", "same", 1), app("StatefulSet", "same", 1)], "same-0 same-1");
}

#[test]
fn a_dump_counts_no_pod_twice() {
    let replica = |name, node, phase| owned(pod(name, node, phase), "ReplicaSet", "web-abc");
    let mut dump = vec![
        replica("web-abc-running", Some("node-1"), "Running"),
        replica("web-abc-waiting", None, "Pending"),
        replica("web-abc-evicted", Some("node-1"), "Failed"),
        app("Deployment", "web", 3),
    ];
    assert_pods(&dump, "web-0 web-abc-waiting");
    dump.push(owned(app("ReplicaSet", "web-abc", 3), "Deployment", "web"));
    assert_pods(&dump, "web-0 web-abc-waiting");

    let member = owned(pod("db-1", Some("node-1"), "Running"), "StatefulSet", "db");
    assert_pods(&[app("StatefulSet", "db", 3), member], "db-0 db-2");

    let mut finished = job("done", json!({}));
    finished["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    let run = owned(job("nightly-17", json!({})), "CronJob", "nightly");
    assert_pods(&[finished, run, cron_job("nightly")], "nightly-17-0");
}

#[test]
fn claim_templates_bring_their_storage_classes_zones() {
    let claim = json!({"metadata": {"name": "data"}, "spec": {"storageClassName": "local"}});
    let set = workload("apps/v1", "StatefulSet", "db", json!({"replicas": 2, "volumeClaimTemplates": [claim]}));
    let zone = json!({"key": "topology.kubernetes.io/zone", "values": ["test-zone-c"]});
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "local"},
        "provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer",
        "allowedTopologies": [{"matchLabelExpressions": [zone]}]});
    let plan = plan_of(&[set.clone(), class]);
    assert_eq!(planned_pods(&plan), ["default/db-0", "default/db-1"]);
    assert!(plan["launch"].as_array().unwrap().iter().all(|node| node["zone"] == "test-zone-c"), "{plan}");
    assert_pods(&[set], "db-0 db-1");
}

#[test]
fn daemon_sets_take_room_on_every_node() {
    let cost = |items: &[Value]| plan_of(items)["cost"]["after"].as_f64().unwrap();
    let agent = workload("apps/v1", "DaemonSet", "agent", json!({}));
    assert!(cost(&[app("Deployment", "web", 1), agent]) > cost(&[app("Deployment", "web", 1)]));
}
