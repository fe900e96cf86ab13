//! The hash of a pool's template, by which drift is seen.
//!
//! It must equal Karpenter's number bit for bit: any other replaces the whole fleet when a user switches.
//! The names hashed here are part of that number.

use jiff::{SignedDuration, Timestamp};

use crate::{
    Duration, NodeClassRef, NodePool, NodeSpec, NodeTaint, NodeTemplate,
    structure_hash::{fnv1, map, number, record, text},
};

/// The value of the `karpenter.sh/nodepool-hash-version` annotation that goes with [`NodePool::hash`].
pub const HASH_VERSION: &str = "v3";

impl NodePool {
    /// The value of the `karpenter.sh/nodepool-hash` annotation.
    pub fn hash(&self) -> String {
        self.spec.template.hash()
    }
}

impl NodeTemplate {
    /// Covers everything but the requirements, in any order of taints.
    pub fn hash(&self) -> String {
        let metadata = (!self.metadata.is_unset()).then(|| {
            let labels = ("Labels", self.metadata.labels.as_ref().map(map));
            record("ObjectMeta", [labels, ("Annotations", self.metadata.annotations.as_ref().map(map))])
        });
        record("NodeClaimTemplate", [("ObjectMeta", metadata), ("Spec", Some(spec(&self.spec)))]).to_string()
    }
}

fn spec(spec: &NodeSpec) -> u64 {
    let taints = |taints: &Vec<NodeTaint>| taints.iter().map(taint).fold(0, |all, one| all ^ one);
    let grace_period = |period: &Duration| {
        record("Duration", [("Duration", nanoseconds(period).filter(|length| *length != 0).map(number))])
    };
    let expiry = |length| record("NillableDuration", [("Duration", Some(number(length)))]);
    record(
        "NodeClaimTemplateSpec",
        [
            ("Taints", spec.taints.as_ref().map(taints)),
            ("StartupTaints", spec.startup_taints.as_ref().map(taints)),
            ("NodeClassRef", Some(class(&spec.node_class_ref))),
            ("TerminationGracePeriod", spec.termination_grace_period.as_ref().map(grace_period)),
            ("ExpireAfter", nanoseconds(&spec.expire_after).map(expiry)),
        ],
    )
}

fn class(class: &NodeClassRef) -> u64 {
    record(
        "NodeClassReference",
        [("Kind", text(&class.kind)), ("Name", text(&class.name)), ("Group", text(&class.group))],
    )
}

fn taint(taint: &NodeTaint) -> u64 {
    record(
        "Taint",
        [
            ("Key", text(&taint.key)),
            ("Value", taint.value.as_deref().and_then(text)),
            ("Effect", text(&format!("{:?}", taint.effect))),
            ("TimeAdded", taint.time_added.map(|added| record("Time", [("Time", Some(time(added)))]))),
        ],
    )
}

/// Go's binary form of a time, in a process whose local zone is UTC.
fn time(time: Timestamp) -> u64 {
    const SECONDS_FROM_YEAR_ONE_TO_1970: i64 = 62_135_596_800;
    // Go's fraction of a second counts forwards, also before 1970.
    let since_year_one = time.as_duration() + SignedDuration::from_secs(SECONDS_FROM_YEAR_ONE_TO_1970);
    let (seconds, fraction) = (since_year_one.as_secs(), since_year_one.subsec_nanos());
    fnv1([&[1][..], &seconds.to_be_bytes(), &fraction.to_be_bytes(), &[0, 0]].concat())
}

fn nanoseconds(duration: &Duration) -> Option<u64> {
    duration.length()?.as_nanos().try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn hash(template: &Value) -> String {
        serde_json::from_value::<NodeTemplate>(template.clone()).unwrap().hash()
    }

    #[test]
    fn matches_hashes_published_from_real_clusters() {
        let mut template = json!({"spec": {
            "nodeClassRef": {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"},
            "requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}],
            "expireAfter": "336h",
            "terminationGracePeriod": "24h0m0s",
        }});
        assert_eq!(hash(&template), "4012513481623584108");
        template["spec"]["taints"] = json!([{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]);
        assert_eq!(hash(&template), "4982684901400657622");
        let template = json!({"metadata": {"labels": {"work_type": "monitoring"}}, "spec": {
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "monitoring"},
            "requirements": [],
            "taints": [{"key": "dedicated", "value": "monitoring", "effect": "NoSchedule"}],
        }});
        assert_eq!(hash(&template), "3585001658261092566");
    }

    /// The numbers are what Karpenter 1.14 stamped on these pools.
    #[test]
    fn matches_karpenter_at_the_edges() {
        let taint = |key| json!({"key": key, "effect": "NoSchedule"});
        let timed = json!({"key": "a", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"});
        let none = || Value::Null;
        for (metadata, mut spec, expected) in [
            (none(), json!({"expireAfter": "Never"}), "7428780003907761376"),
            (none(), json!({"expireAfter": "0s"}), "13546070544088512816"),
            (none(), json!({"terminationGracePeriod": "0s"}), "16848824146983765585"),
            (none(), json!({"taints": []}), "845502862369909111"),
            (
                none(),
                json!({"taints": [taint("b"), taint("a")], "startupTaints": [taint("c")]}),
                "15686277000278107259",
            ),
            (none(), json!({"taints": [timed]}), "16863304419533608461"),
            (json!({}), json!({}), "12745407319442031341"),
            (json!({"labels": {}}), json!({}), "5327702334917744615"),
            (json!({"labels": {"a": "", "b": "c"}, "annotations": {"d": "e"}}), json!({}), "5473133024343212283"),
        ] {
            spec["nodeClassRef"] = json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"});
            spec["requirements"] = json!([]);
            assert_eq!(hash(&json!({"metadata": metadata, "spec": spec})), expected, "{metadata} {spec}");
        }
    }
}
