//! The pod that each DaemonSet would put on a new node.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_model::{DaemonSet, Effect, ObjectName, Text, Toleration, TolerationOperator};

use super::pods::Resolver;
use crate::{Inventory, PodRecord, object, pod::shape_of};

/// What the DaemonSet controller adds to every pod.
const TOLERATED: [(&str, Effect); 6] = [
    ("node.kubernetes.io/not-ready", Effect::NoExecute),
    ("node.kubernetes.io/unreachable", Effect::NoExecute),
    ("node.kubernetes.io/disk-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/memory-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/pid-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/unschedulable", Effect::NoSchedule),
];
const TOLERATED_ON_HOST_NETWORK: (&str, Effect) = ("node.kubernetes.io/network-unavailable", Effect::NoSchedule);

/// Each DaemonSet's newest pod, which shows what admission adds to the template.
#[derive(Default)]
pub(super) struct NewestDaemons<'a>(FxHashMap<(&'a Text, &'a Text), &'a PodRecord>);

impl<'a> NewestDaemons<'a> {
    pub fn consider(&mut self, pod: &'a PodRecord) {
        if let Some(daemon_set) = &pod.spec().daemon_set
            && pod.is_active()
        {
            let newest = self.0.entry((&pod.name.namespace, daemon_set)).or_insert(pod);
            if pod.creation_timestamp > newest.creation_timestamp {
                *newest = pod;
            }
        }
    }
}

impl Inventory {
    pub(super) fn model_daemon_sets(&self, newest: &NewestDaemons<'_>, resolver: &Resolver<'_>) -> Vec<DaemonSet> {
        let staying = self.daemon_sets.iter().filter(|(_, object)| object.metadata.deletion_timestamp.is_none());
        let model = |(name, object): (&ObjectName, &object::DaemonSet)| {
            let live = newest.0.get(&(&name.namespace, &name.name)).copied();
            self.model_daemon_set(name, &object.spec.template, live, resolver)
        };
        staying.map(|(name, object)| (name, &**object)).filter_map(model).collect()
    }

    fn model_daemon_set(
        &self,
        name: &ObjectName,
        template: &object::PodTemplate,
        live: Option<&PodRecord>,
        resolver: &Resolver<'_>,
    ) -> Option<DaemonSet> {
        let mut pod = template.spec.clone();
        self.admission.admit(&name.namespace, &mut pod);
        let shape = shape_of(&name.namespace, &template.metadata.labels, &pod, &Default::default()).ok()?;
        if shape.uses_devices {
            return None;
        }
        let mut spec = resolver.with_namespaces(live.map_or(&shape, |live| &live.shape));
        spec.required_node_terms = shape.spec.required_node_terms.clone();
        spec.daemon_set = Some(name.name.clone());
        for (key, effect) in TOLERATED.into_iter().chain(pod.host_network.then_some(TOLERATED_ON_HOST_NETWORK)) {
            let (key, operator) = (Text::new_static(key), TolerationOperator::Exists);
            let toleration = Toleration { key, operator, value: Text::default(), effect: Some(effect) };
            if !spec.tolerations.contains(&toleration) {
                spec.tolerations.push(toleration);
            }
        }
        let labels = live.map_or_else(|| Arc::new(template.metadata.labels.clone()), |live| live.labels.clone());
        Some(DaemonSet { name: name.clone(), labels, spec: Arc::new(spec) })
    }
}
