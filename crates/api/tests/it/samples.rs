//! Valid objects that use every field, and values near the edge of what each field allows.

use serde_json::{Value, json};

fn object(api_version: &str, kind: &str, name: &str, spec: Value, mut status: Value) -> Value {
    status["conditions"] = json!([{
        "type": "Ready", "status": "True", "reason": "Ready", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z", "observedGeneration": 1,
    }]);
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec, "status": status})
}

fn node_spec() -> Value {
    json!({
        "nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"},
        "requirements": [{"key": "team", "operator": "In", "values": ["1", "2"], "minValues": 2}],
        "taints": [{"key": "a", "value": "b", "effect": "NoSchedule", "timeAdded": "2026-01-01T00:00:00Z"}],
        "startupTaints": [{"key": "b", "effect": "NoExecute"}],
        "expireAfter": "1h",
        "terminationGracePeriod": "90s",
    })
}

pub fn pool() -> Value {
    let spec = json!({
        "template": {"metadata": {"labels": {"tier": "a"}, "annotations": {"note": "b c"}}, "spec": node_spec()},
        "disruption": {
            "consolidateAfter": "1m",
            "consolidationPolicy": "WhenEmpty",
            "budgets": [{"nodes": "5", "reasons": ["Empty"], "schedule": "@daily", "duration": "1h"}],
        },
        "limits": {"cpu": 10},
        "weight": 1,
    });
    let status = json!({"resources": {"cpu": "1"}, "nodes": 1, "nodeClassObservedGeneration": 1});
    object("karpenter.sh/v1", "NodePool", "pool", spec, status)
}

pub fn static_pool() -> Value {
    let node = json!({"nodeClassRef": node_spec()["nodeClassRef"], "requirements": []});
    let spec = json!({"template": {"spec": node}, "replicas": 1, "limits": {"nodes": 3}});
    object("karpenter.sh/v1", "NodePool", "static", spec, json!({}))
}

pub fn claim() -> Value {
    let mut spec = node_spec();
    spec["resources"] = json!({"requests": {"cpu": "1"}});
    let status = json!({
        "nodeName": "a", "providerID": "b", "imageID": "c", "capacity": {"cpu": "1"}, "allocatable": {"cpu": "900m"},
        "lastPodEventTime": "2026-01-01T00:00:00Z",
    });
    object("karpenter.sh/v1", "NodeClaim", "claim", spec, status)
}

pub fn overlay(name: &str, field: &str, price: &str) -> Value {
    let requirements = json!([{"key": "team", "operator": "In", "values": ["1"]}]);
    let spec = json!({"requirements": requirements, field: price, "capacity": {"example.com/fpga": 1}, "weight": 1});
    object("karpenter.sh/v1alpha1", "NodeOverlay", name, spec, json!({}))
}

fn buffers() -> [Value; 2] {
    let buffer = |name, spec, status| object("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", name, spec, status);
    let template = json!({"name": "unit"});
    let status =
        json!({"podTemplateRef": template, "podTemplateGeneration": 1, "replicas": 1, "provisioningStrategy": "a"});
    let workload = json!({"apiGroup": "apps", "kind": "Deployment", "name": "web"});
    [
        buffer(
            "filled",
            json!({"podTemplateRef": template, "limits": {"cpu": 1}, "provisioningStrategy": "a"}),
            status,
        ),
        buffer("share", json!({"scalableRef": workload, "percentage": 10, "replicas": 1}), json!({})),
    ]
}

pub fn all() -> [Value; 8] {
    let [filled, share] = buffers();
    let delay = json!({"nodeRegistrationDelay": "1s"});
    let class = object("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "class", delay, json!({}));
    [
        pool(),
        static_pool(),
        claim(),
        overlay("set", "price", "1"),
        overlay("cut", "priceAdjustment", "-1%"),
        class,
        filled,
        share,
    ]
}

fn words(text: &str) -> Vec<Value> {
    text.split('|').map(Value::from).collect()
}

fn names() -> Vec<Value> {
    let mut names = words(
        "A.b_c-d|-a|a-|a b|a/b|a/b/c|A/b|a..b/c|a--b.c/d|/a|a/|é|kubernetes.io/hostname|kubernetes.io/arch|\
         karpenter.sh/nodepool|karpenter.sh/capacity-type|karpenter.sh/x|a.karpenter.sh/x|mykarpenter.sh/x|\
         karpenter.sh|karpenter.sh.io/x|karpenterxsh/x|x/karpenter.sh",
    );
    names.extend([63, 64, 316, 317].map(|length| "a".repeat(length).into()));
    names.push(format!("{}/{}", "a".repeat(253), "a".repeat(63)).into());
    names
}

fn requirements() -> Vec<Value> {
    let lists = json!([null, [], ["0"], ["-1"], ["+1"], ["1.5"], ["a"], [""], ["1", "2"], ["9223372036854775808"]]);
    let mut all = Vec::new();
    for operator in words("In|NotIn|Exists|DoesNotExist|Gt|Lt|Gte|Lte|in") {
        for values in lists.as_array().unwrap() {
            all.push(json!([{"key": "a", "operator": operator, "values": values}]));
        }
        all.push(json!([{"key": "a", "operator": operator, "values": ["1"], "minValues": 2}]));
    }
    all.extend([100, 101].map(|count| vec![json!({"key": "a", "operator": "Exists"}); count].into()));
    all.extend([50, 51].map(|least| json!([{"key": "a", "operator": "Exists", "minValues": least}])));
    all
}

fn labels() -> Vec<Value> {
    let keys = names().into_iter().map(|key| json!({key.as_str().unwrap(): "a"}));
    let many = [100, 101].map(|count| (0..count).map(|index| (format!("k{index}"), "a")).collect());
    keys.chain(many).collect()
}

/// Edge values for the field with this name.
pub fn edges(field: &str) -> Vec<Value> {
    let list = |values: Value| values.as_array().unwrap().clone();
    match field {
        "key" | "value" | "tier" | "type" => names(),
        "requirements" => requirements(),
        "labels" => labels(),
        "group" => words("a/v1|a b"),
        "effect" => words("NoSchedule|PreferNoSchedule|NoExecute|noschedule"),
        "consolidationPolicy" => words("WhenEmptyOrUnderutilized|Balanced|WhenUnderutilized"),
        "expireAfter" | "terminationGracePeriod" | "consolidateAfter" | "duration" | "nodeRegistrationDelay" => {
            words("Never|never|0s|0|1h30m|30m1h|1h0m0s|1h0s|1m30s|1.5h|1d|5ms|-1h|1h |Never1h")
        }
        "nodes" => words("0|007|0%|99%|100%|101%|05%|1.5%|-1|%"),
        "schedule" => words("@yearly|@midnight|@every 1h|@dailyish|0 9 * * mon-fri|* * * *|* * * * * *|a\tb c d e"),
        "reasons" => list(json!([["Drifted", "Underutilized", "Empty"], ["Empty", "Empty"], ["Expired"]])),
        "budgets" => [50, 51].map(|count| vec![json!({}); count].into()).into(),
        "weight" | "minValues" | "replicas" | "observedGeneration" => {
            list(json!([2, 3, 100, 101, 10_000, 10_001, 2_147_483_648_i64]))
        }
        "cpu" => words("1.5|.5|5.|+1|-1|1Ki|1K|1k|1ki|1mi|1Gi|1GB|1e3|1E|1 Gi|Gi"),
        "limits" | "capacity" => list(json!([
            {"nodes": 1}, {"nodes": 1, "cpu": 1}, {"cpu": 1}, {"memory": 1}, {"pods": 1}, {"ephemeral-storage": 1},
        ])),
        "price" | "priceAdjustment" => words("0|1.5|.5|1.|+1|-1|+.5|-.5|+200%|-99.9%|-100%|-100.0%|-101%|-.5%|5%|+"),
        "status" => words("False|Unknown|true"),
        "reason" => [words("a|A_b,c:d|1a|a:|a b"), vec!["a".repeat(1024).into(), "a".repeat(1025).into()]].concat(),
        "message" => [32_768, 32_769].map(|length| "a".repeat(length).into()).into(),
        "timeAdded" | "lastTransitionTime" => words("2026-01-01T00:00:00.5+02:00|2026-01-01|2026-13-01T00:00:00Z"),
        _ => Vec::new(),
    }
}
