//! The labels and taints that a machine's Node starts with.

use std::collections::BTreeSet;

use tenon_api::keys::UNREGISTERED_TAINT;
use tenon_provider::{Claim, Effect, InstanceType, Labels, Offering, Operator, Taint};

use crate::catalog::DISK_ZONE_LABEL;

/// AKS sets these itself, as it does all under `kubernetes.azure.com`, and refuses a machine that names one.
const RESERVED: [&str; 4] = ["agentpool", "storageprofile", "storagetier", "accelerator"];

/// Tenon adds the claim's other labels when the Node registers.
pub fn node_labels(claim: &Claim, instance_type: &InstanceType, offering: &Offering) -> Labels {
    let stated = claim.requirements.iter().map(|it| &it.requirement);
    let decided = stated.filter_map(|it| match (it.operator, &it.values[..]) {
        (Operator::In, [value]) => Some((&it.key, value)),
        _ => None,
    });
    let mut labels = Labels::new();
    let all = decided.chain(&claim.labels).chain(&instance_type.labels).chain(&*offering.labels);
    labels.extend(all.filter(|(key, _)| can_be_sent(key)).map(|(key, value)| (key.clone(), value.clone())));
    labels
}

fn can_be_sent(key: &str) -> bool {
    let Some((prefix, name)) = key.split_once('/') else { return !RESERVED.contains(&key) };
    let is_under =
        |domain| prefix.strip_suffix(domain).is_some_and(|rest: &str| rest.is_empty() || rest.ends_with('.'));
    if is_under("kubernetes.io") || is_under("k8s.io") {
        // A kubelet may set only these, and sets the instance type unasked.
        let is_instance_type = (prefix, name) == ("node.kubernetes.io", "instance-type");
        return (is_under("kubelet.kubernetes.io") || is_under("node.kubernetes.io")) && !is_instance_type;
    }
    prefix != "kubernetes.azure.com" && key != DISK_ZONE_LABEL
}

/// All are sent as initialization taints, because AKS would put back any other kind that is removed.
pub fn taints(claim: &Claim) -> Vec<String> {
    let unregistered = Taint { key: UNREGISTERED_TAINT.into(), value: "".into(), effect: Effect::NoExecute };
    let mut seen = BTreeSet::new();
    let all = claim.taints.iter().chain(&claim.startup_taints).chain([&unregistered]);
    all.filter(|taint| seen.insert((&taint.key, taint.effect))).map(Taint::to_string).collect()
}
