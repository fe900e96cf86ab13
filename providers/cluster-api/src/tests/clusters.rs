use super::*;
use crate::cluster::{ClusterName, hold, identify, require_active};

#[test]
fn a_cluster_is_identified_only_if_it_is_the_only_one() {
    let [here, there] = ["fleet", "other"].map(|it| template(json!({"metadata": {"namespace": it}})).deployment);
    assert_eq!(identify([&here, &here]).ok(), "fleet/prod".parse().ok());
    let message = identify([&here, &there]).unwrap_err().message;
    assert!(message.contains("fleet/prod, other/prod") && message.contains("--cluster-api-cluster"));
    for bad in ["prod", "/prod", "a/b/c", "a/..", "a/b,c"] {
        assert!(bad.parse::<ClusterName>().is_err(), "{bad}");
    }
}

#[test]
fn a_missing_or_paused_cluster_is_a_failure() {
    let reason = |cluster| require_active(&"fleet/prod".parse().unwrap(), cluster).err().and_then(|it| it.reason);
    assert_eq!(reason(None), Some("ClusterNotFound"));
    assert_eq!(reason(Some(json!({"spec": {"paused": true}}))), Some("ClusterPaused"));
    assert_eq!(reason(Some(annotated(keys::PAUSED, ""))), Some("ClusterPaused"));
    assert_eq!(reason(Some(json!({"spec": {"paused": false}}))), None);
}

#[test]
fn launches_wait_for_a_control_plane_upgrade() {
    let waits = |topology: &str, wanted: &str, status: Value| {
        let cluster = json!({"spec": {"topology": {"version": topology}}});
        hold(&cluster, Some(&json!({"spec": {"version": wanted}, "status": status}))).is_some()
    };
    assert!(waits("", "v1.34.10", json!({"version": "v1.34.9"})));
    assert!(waits("", "v1.34.0", json!({"versions": [{"version": "v1.33.0"}, {"version": "v1.34.0"}]})));
    assert!(waits("", "v1.34.0+k3s2", json!({"version": "v1.34.0+k3s1"})));
    assert!(waits("v1.35.0", "v1.34.0", json!({"version": "v1.34.0"})));
    assert!(!waits("v1.34.0", "v1.34.0", json!({"version": "v1.34.0"})));
    assert!(!waits("", "v1.34", json!({"version": "v1.34.2-eks-1"})));
    assert!(!waits("", "v1.34.0", json!({})));
}
