//! Where each pending pod was planned. A plan is tight, so planning its pods afresh would buy more nodes.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use serde_json::json;
use tenon_api::NodeClaim;
use tenon_inventory::{Inventory, PodRecord};
use tenon_model::{ObjectName, Text};

use crate::step::{Step, Subject, name_of};

/// On a claim until its node opens: its pods, as in `shop/web-:0,1 shop/cache-5d9-:x7k2p`.
pub const PLANNED_PODS: &str = "internal.tenon.sh/planned-pods";
/// An eighth of what an object's annotations may hold. A pod that is left out only loses its place on a restart.
const LONGEST_ANNOTATION: usize = 32 << 10;

/// A pod's home is a claim's name, or the name of a Node that has no claim.
#[derive(Default)]
pub struct Assignments {
    homes: BTreeMap<ObjectName, Text>,
    pods: BTreeMap<Text, BTreeSet<ObjectName>>,
    /// Homes that have gained a pod since their annotation was last seen to be complete.
    grown: BTreeSet<Text>,
}

impl Assignments {
    pub fn home_of(&self, pod: &ObjectName) -> Option<&Text> {
        self.homes.get(pod)
    }

    pub fn pods_of(&self, home: &str) -> impl Iterator<Item = &ObjectName> {
        self.pods.get(home).into_iter().flatten()
    }

    /// The home's pods that are still without a node.
    pub fn waiting<'a>(&'a self, home: &str, inventory: &'a Inventory) -> impl Iterator<Item = &'a PodRecord> {
        self.pods_of(home).filter_map(|name| inventory.pod(name)).filter(|pod| pod.awaits_node())
    }

    /// Returns whether that is news.
    pub fn assign(&mut self, pod: &ObjectName, home: &Text) -> bool {
        let is_news = self.home_of(pod) != Some(home);
        if is_news {
            self.forget(pod);
            self.homes.insert(pod.clone(), home.clone());
            self.pods.entry(home.clone()).or_default().insert(pod.clone());
            self.grown.insert(home.clone());
        }
        is_news
    }

    pub fn forget(&mut self, pod: &ObjectName) {
        if let Some(home) = self.homes.remove(pod)
            && let Some(pods) = self.pods.get_mut(&home)
            && pods.remove(pod)
            && pods.is_empty()
        {
            self.pods.remove(&home);
            self.grown.remove(&home);
        }
    }

    pub fn forget_home(&mut self, home: &str) {
        self.grown.remove(home);
        for pod in self.pods.remove(home).into_iter().flatten() {
            self.homes.remove(&pod);
        }
    }
}

/// Replicas differ only after their last hyphen, so what comes before is written once.
pub fn encode<'a>(pods: impl IntoIterator<Item = &'a ObjectName>) -> String {
    let (mut text, mut previous) = (String::new(), None);
    for pod in pods {
        if text.len() > LONGEST_ANNOTATION {
            break;
        }
        let (stem, suffix) = pod.name.split_at(pod.name.rfind('-').map_or(0, |hyphen| hyphen + 1));
        match previous.replace((&pod.namespace, stem)) {
            Some(group) if group == (&pod.namespace, stem) => text.push(','),
            earlier => text.extend([earlier.map_or("", |_| " "), &pod.namespace, "/", stem, ":"]),
        }
        text.push_str(suffix);
    }
    text
}

fn decode(text: &str) -> impl Iterator<Item = ObjectName> {
    let groups = text.split(' ').filter_map(|group| {
        let (namespace, rest) = group.split_once('/')?;
        // Each suffix repeats the stem, so one beyond Kubernetes' limit on names would multiply.
        const LONGEST_NAME: usize = 253;
        Some((namespace, rest.split_once(':')?))
            .filter(|(_, (stem, _))| stem.len().max(namespace.len()) <= LONGEST_NAME)
    });
    groups.flat_map(|(namespace, (stem, suffixes))| {
        suffixes.split(',').map(move |suffix| ObjectName::new(namespace, format!("{stem}{suffix}")))
    })
}

/// What an earlier process planned. A pod that it moved is on two claims, of which the newer is the likelier.
pub fn restore(inventory: &Inventory) -> Assignments {
    let mut claims: Vec<_> = inventory
        .claims()
        .map(|claim| &**claim)
        .filter(|claim| claim.annotations().contains_key(PLANNED_PODS))
        .collect();
    claims.sort_by_key(|claim| &claim.metadata.creation_timestamp);
    let mut assignments = Assignments::default();
    for claim in claims {
        for pod in decode(&claim.annotations()[PLANNED_PODS]).filter(|pod| inventory.pod(pod).is_some()) {
            assignments.assign(&pod, &name_of(claim).into());
        }
    }
    assignments
}

/// Adds pods that later plans put on a booting claim, and drops the annotation once its node is `open`.
pub fn keep_annotation(step: &mut Step, claim: &NodeClaim, open: bool) {
    let (name, saved) = (name_of(claim), claim.annotations().get(PLANNED_PODS));
    let assignments = &mut step.memory.assignments;
    let wanted = match saved {
        Some(_) if open => None,
        _ if open || !assignments.grown.contains(name) => return,
        _ => Some(encode(assignments.pods_of(name))),
    };
    if wanted.as_ref() == saved {
        assignments.grown.remove(name);
    } else {
        step.patch(claim.target(), json!({"metadata": {"annotations": {PLANNED_PODS: wanted}}}), None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_as_written() {
        let names = [("a", "solo"), ("a", "web-0"), ("a", "web-1"), ("b", "web-2"), ("b", "web-5d9-x.y")];
        let pods = names.map(|(namespace, name)| ObjectName::new(namespace, name));
        assert_eq!(encode(&pods), "a/:solo a/web-:0,1 b/web-:2 b/web-5d9-:x.y");
        assert_eq!(decode(&encode(&pods)).collect::<Vec<_>>(), pods);
        assert_eq!(decode("edited by hand").count(), 0);
    }

    #[test]
    fn damage_to_one_group_spares_the_others() {
        let sample = "a/:solo a/web-:0,1 é/web-5d9-:x.y";
        for (at, _) in sample.char_indices() {
            for damage in [" ", "/", ":", ",", "-", "é", "\0"] {
                let pods: Vec<_> = decode(&format!("{}{damage}{}", &sample[..at], &sample[at..])).collect();
                assert!(pods.iter().any(|pod| ["solo", "web-1"].contains(&pod.name.as_str())), "{pods:?}");
            }
        }
        assert_eq!(decode(&format!("a/{}:{}", "x".repeat(100_000), ",".repeat(100_000))).count(), 0);
    }
}
