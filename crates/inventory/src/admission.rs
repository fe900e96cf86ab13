//! What an API server would fill in on a pod that has never passed one.

use std::collections::BTreeMap;

use tenon_model::{ObjectName, Text};

use crate::{
    inventory::in_namespace,
    object::{Container, LimitRangeItem, PodSpec, PriorityClass, RuntimeClass},
};

#[derive(Debug, Default)]
pub(crate) struct Admission {
    pub limit_ranges: BTreeMap<ObjectName, Vec<LimitRangeItem>>,
    pub priority_classes: BTreeMap<Text, PriorityClass>,
    pub runtime_classes: BTreeMap<Text, RuntimeClass>,
}

impl Admission {
    /// A class that is not known changes nothing: manifests often leave out the cluster's own objects.
    pub fn admit(&self, namespace: &Text, pod: &mut PodSpec) {
        let items = in_namespace(&self.limit_ranges, namespace).flatten();
        for item in items.filter(|item| item.r#type == "Container") {
            pod.containers.iter_mut().chain(&mut pod.init_containers).for_each(|container| fill(container, item));
        }
        pod.priority = pod.priority.or_else(|| self.priority(&pod.priority_class_name));
        if let Some(class) = self.runtime_classes.get(&pod.runtime_class_name) {
            pod.overhead = class.overhead.pod_fixed.clone();
            pod.node_selector.extend(class.scheduling.node_selector.clone());
            pod.tolerations.extend(class.scheduling.tolerations.iter().cloned());
        }
    }

    fn priority(&self, class: &str) -> Option<i32> {
        match class {
            "system-cluster-critical" => Some(2_000_000_000),
            "system-node-critical" => Some(2_000_001_000),
            "" => self.priority_classes.values().filter(|class| class.global_default).map(|class| class.value).min(),
            _ => self.priority_classes.get(class).map(|class| class.value),
        }
    }
}

/// A container's own limit comes first as its request; a LimitRange's defaults fall back in this order.
fn fill(container: &mut Container, item: &LimitRangeItem) {
    for (name, amount) in [&item.default_request, &item.default, &item.max, &item.min].into_iter().flatten() {
        if !container.resources.limits.contains_key(name) {
            container.resources.requests.entry(name.clone()).or_insert_with(|| amount.clone());
        }
    }
}
