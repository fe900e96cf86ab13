//! Snapshot files, and `--with`.

use serde_json::json;

use super::{Desk, SNAPSHOT_V1, assert_says, pod, pods, pool, workload};

#[test]
fn the_first_format_plans_as_its_cluster_did() {
    let desk = Desk::new();
    let plan = desk.plan("-f cluster.json");
    // No scheduler has seen `fresh`, and the pool that could take `huge` is not Ready.
    assert_eq!(pods(&plan, "launch"), ["shop/batch"]);
    assert_eq!(plan["place"], json!([{"node": "default-x7k2p", "pods": ["shop/web-5d9-b"]}]));
    assert_eq!(plan["unschedulable"][0]["pod"], "shop/huge");
    // The cheapest type was sold out when the snapshot was taken.
    assert_eq!(plan["launch"][0]["instanceType"], "s-4x-amd64-linux");
    let later = desk.plan("-f cluster.json --now 2026-01-31T10:00:00Z");
    assert_eq!(later["launch"][0]["instanceType"], "c-4x-amd64-linux");
}

#[test]
fn a_snapshot_that_cannot_be_trusted_is_refused() {
    let desk = Desk::new();
    let without = |kind: &str| SNAPSHOT_V1.replace(&format!("\"kind\":\"{kind}\""), "\"kind\":\"Other\"");
    for (text, cause) in [
        (SNAPSHOT_V1.replace("tenon.sh/v1", "tenon.sh/v2"), "upgrade Tenon"),
        (SNAPSHOT_V1[..SNAPSHOT_V1.len() / 2].to_owned(), "cut short"),
        (without("SnapshotEnd"), "cut short"),
        (SNAPSHOT_V1.replace("2026-01-31T09:00:00Z", "today"), "takenAt"),
        (SNAPSHOT_V1.replace("\"nodeName\":\"system-1\"", "\"nodeName\":[]"), "Pod shop/web-5d9-a: spec.nodeName"),
        (SNAPSHOT_V1.repeat(2), "second snapshot"),
    ] {
        desk.write("bad.json", text);
        assert_says(&desk.exits(2, "plan -f bad.json"), &["bad.json", cause]);
    }
    desk.write("pool.json", pool(&["4"]));
    assert_says(&desk.exits(2, "plan -f pool.json --with cluster.json"), &["give it to -f"]);
}

#[test]
fn one_bad_object_in_a_snapshot_stops_nothing() {
    let desk = Desk::new();
    desk.write("odd.json", SNAPSHOT_V1.replace("\"cpu\":\"12\"", "\"cpu\":\"lots\""));
    let plan = desk.plan("-f odd.json");
    assert_eq!(pods(&plan, "launch"), ["shop/batch"]);
    assert_eq!(plan["unschedulable"][0]["reason"], "InvalidPod");
}

#[test]
fn a_stored_pool_with_a_misspelt_provider_label_gets_no_nodes() {
    let desk = Desk::new();
    desk.write("odd.json", SNAPSHOT_V1.replace("\"key\":\"kubernetes.io/os\"", "\"key\":\"karpenter.kwok.sh/oss\""));
    assert_eq!(desk.plan("-f odd.json")["launch"], json!([]));
    let output = crate::tenon().current_dir(&desk.folder).args(["plan", "-f", "odd.json"]).output().unwrap();
    let parts = ["NodePool default: spec.template.spec.requirements[", "has no label \"karpenter.kwok.sh/oss\""];
    assert_says(&String::from_utf8_lossy(&output.stderr), &parts);

    desk.write("mended.json", pool(&["4"]));
    for args in ["-f odd.json --with mended.json", "-f odd.json --catalog kwok"] {
        assert_eq!(pods(&desk.plan(args), "launch"), ["shop/batch"]);
    }
}

#[test]
fn changed_workloads_add_the_pods_that_they_lack() {
    let desk = Desk::new();
    let mut database = workload("StatefulSet", "shop", "db", 1);
    database["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
    desk.write("web.json", workload("Deployment", "shop", "web", 3));
    let mut solo = pod("solo", "1");
    solo["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {}});
    desk.write("new.json", json!([database, solo, claim]));
    let plan = desk.plan("-f cluster.json --with web.json --with new.json");
    assert_eq!(pods(&plan, "launch"), ["default/solo", "shop/batch", "shop/db-0", "shop/web-0"]);
}

#[test]
fn a_changed_pool_is_ready_and_keeps_what_is_sold_out() {
    let desk = Desk::new();
    desk.write("wider.json", pool(&["16"]));
    assert_eq!(desk.plan("-f cluster.json --with wider.json")["unschedulable"], json!([]));
    desk.write("narrower.json", pool(&["4"]));
    assert_eq!(desk.plan("-f cluster.json --with narrower.json")["launch"][0]["instanceType"], "s-4x-amd64-linux");
}

#[test]
fn changes_replace_objects_in_manifests() {
    let desk = Desk::new();
    desk.write("app.json", json!([pool(&["4"]), workload("Deployment", "shop", "web", 5)]));
    desk.write("fewer.json", workload("Deployment", "shop", "web", 1));
    assert_eq!(pods(&desk.plan("-f app.json --with fewer.json"), "launch"), ["shop/web-0"]);
}

#[test]
fn without_a_cluster_the_fix_is_named_and_nothing_is_lost() {
    let desk = Desk::new();
    assert_says(&desk.exits(2, "plan"), &["cannot find a cluster", "KUBECONFIG", "-f"]);
    assert_says(&desk.exits(2, "snapshot -o cluster.json"), &["cluster.json was not written", "KUBECONFIG"]);
    assert_says(&desk.exits(2, "snapshot -o missing/cluster.json"), &["missing/cluster.json", "cannot write"]);
    assert_says(&desk.exits(2, "snapshot -o json"), &["names a file"]);
    assert_eq!(desk.read("cluster.json"), SNAPSHOT_V1);
    assert_eq!(desk.folder.path().read_dir().unwrap().count(), 1);
}
