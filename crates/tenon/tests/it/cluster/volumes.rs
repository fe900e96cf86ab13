//! Plans and moves for pods with claims, through the inventory and the planner together.

use serde_json::{Value, json};

use super::{assert_says, fleet::Fleet, pods};

impl Fleet {
    /// These pods use the bound claim `data`, whose volume has this spec.
    fn with_claim(mut self, mode: &str, volume: Value, users: &[&str]) -> Self {
        self.0.push(
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": volume}),
        );
        let annotations = json!({"pv.kubernetes.io/bind-completed": "yes"});
        self.0.push(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": "default", "name": "data", "annotations": annotations},
            "spec": {"volumeName": "disk", "accessModes": [mode]},
        }));
        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
        users.iter().fold(self, |fleet, pod| fleet.set(pod, "spec volumes", volumes.clone()))
    }

    fn drifted(self) -> Self {
        let zones = json!({"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["test-zone-a"]});
        let mut requirements = self.0[0]["spec"]["template"]["spec"]["requirements"].clone();
        requirements.as_array_mut().unwrap().push(zones);
        self.set("default", "spec template spec requirements", requirements)
    }

    fn plan(&self) -> Value {
        self.desk().plan("-f cluster.json")
    }
}

fn disk_of(node: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
    json!({"local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})
}

#[test]
fn a_local_volume_yields_only_to_a_deadline_or_the_pools_annotation() {
    let fleet = || Fleet::new().node("a", 8, &["500m"]).with_claim("ReadWriteOnce", disk_of("a"), &["a-0"]);
    for kept in [fleet(), fleet().drifted()] {
        assert_says(&kept.run("explain node/a"), &["stays (LocalVolume)", "PersistentVolumeClaim default/data"]);
    }
    let hurried = fleet().drifted().set("claim-a", "spec terminationGracePeriod", "1h");
    assert_says(&hurried.run("explain node/a"), &["goes (Drifted)", "Lost: default/a-0"]);
    assert_eq!(hurried.plan()["launch"], json!([]));
    let scratch = fleet().set("default", "metadata annotations tenon.sh/disrupt-local-volumes", "true");
    assert_says(&scratch.run("explain node/a"), &["goes (Underutilized)"]);
}

#[test]
fn a_bare_pod_keeps_its_node() {
    let fleet = Fleet::new().node("a", 8, &["500m"]).set("a-0", "metadata ownerReferences", Value::Null);
    assert_says(&fleet.run("explain node/a"), &["stays (BarePod)", "default/a-0"]);
}

#[test]
fn a_pending_pod_is_planned_on_its_volumes_node_or_nowhere() {
    let plan = |node, cpu| {
        let fleet = Fleet::new().node("a", 4, &["1"]).node("b", 4, &["1"]).pending("db", cpu);
        fleet
            .with_claim("ReadWriteOnce", disk_of(node), &["db"])
            .set("default", "spec disruption consolidateAfter", "Never")
            .plan()
    };
    for node in ["a", "b"] {
        assert_eq!(plan(node, "1")["place"][0]["node"], node);
    }
    for plan in [plan("gone", "1"), plan("a", "3")] {
        assert_eq!((&plan["launch"], &plan["place"]), (&json!([]), &json!([])));
        assert_says(&plan["unschedulable"].to_string(), &["VolumeClaim"]);
    }
}

#[test]
fn pods_that_share_a_read_write_once_claim_get_one_node() {
    // Nodes of 4 and 1 CPUs would hold them for less.
    let pending =
        |mode| Fleet::new().pending("x", "3800m").pending("y", "800m").with_claim(mode, json!({}), &["x", "y"]);
    let launches = |plan: &Value| plan["launch"].as_array().unwrap().len();
    assert_eq!(launches(&pending("ReadWriteMany").plan()), 2);
    let together = pending("ReadWriteOnce").plan();
    assert_eq!((launches(&together), pods(&together, "launch").len()), (1, 2));
    assert_eq!(pods(&pending("ReadWriteOncePod").plan(), "launch"), ["default/x"]);

    let running =
        || Fleet::new().node("a", 8, &["3800m", "800m"]).with_claim("ReadWriteOnce", json!({}), &["a-0", "a-1"]);
    assert_says(&running().run("explain node/a"), &["stays (SharedVolume)"]);
    let replaced = running().drifted().plan();
    assert_eq!((launches(&replaced), pods(&replaced, "launch").len()), (1, 2));
}
