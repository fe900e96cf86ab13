//! What would be lost with a node: the data on its disks, and pods that nothing would create again.

use tenon_api::{NodePool, keys};
use tenon_model::{Blocker, ObjectName};

use super::options;
use crate::{Inventory, NodeRecord, PodRecord, error::FieldError};

type Switch = fn(&NodePool) -> Result<bool, FieldError>;

impl Inventory {
    /// Each [`Blocker::LocalVolume`] and [`Blocker::BarePod`] of a node, unless its pool has opted out.
    pub fn losses<'a>(&'a self, node: &'a NodeRecord) -> impl Iterator<Item = Blocker> {
        let bare = self.pods_on(node.name()).filter(|pod| self.keeps_as_bare(pod));
        self.local_volume(node).into_iter().chain(bare.map(|pod| Blocker::BarePod { pod: pod.name.clone() }))
    }

    /// What removing the node would lose, in words.
    pub fn describe_loss(&self, node: &NodeRecord) -> Option<String> {
        self.losses(node).next().map(|loss| loss.to_string())
    }

    /// Why the node is not cleaned up, although it has no claim or does not work.
    pub fn why_kept(&self, node: &NodeRecord) -> Option<String> {
        if node.is_unreadable() {
            return Some("it cannot be read".into());
        }
        if node.metadata.annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true") {
            return Some(format!("it has {}", keys::DO_NOT_DISRUPT));
        }
        self.describe_loss(node)
    }

    /// A [`Blocker::LocalVolume`] for one of the claims whose data is on the node, unless its pool has opted out.
    fn local_volume(&self, node: &NodeRecord) -> Option<Blocker> {
        if self.has_opted_out(node.name(), options::disrupts_local_volumes) {
            return None;
        }
        for (volume, _) in self.volumes_on(node) {
            if let Some((claim, _)) = self.storage.claims_of(volume).find(|(_, claim)| !claim.is_ephemeral) {
                return Some(Blocker::LocalVolume { claim: claim.clone(), volume: volume.clone() });
            }
        }
        // A path without an affinity to one node is wherever its pod runs.
        self.pods_on(node.name()).find_map(|pod| self.local_volume_of(pod))
    }

    /// The pod is bound, and no successor could run on another node.
    pub(crate) fn is_irreplaceable(&self, pod: &PodRecord) -> bool {
        let Some(node) = &pod.node else { return false };
        self.keeps_as_bare(pod)
            || (self.local_volume_of(pod).is_some() && !self.has_opted_out(node, options::disrupts_local_volumes))
    }

    fn keeps_as_bare(&self, pod: &PodRecord) -> bool {
        pod.is_bare()
            && pod.is_active()
            && pod.node.as_ref().is_some_and(|node| !self.has_opted_out(node, options::disrupts_bare_pods))
    }

    /// A DaemonSet that mounts one `hostPath` volume on every node keeps none of them.
    fn local_volume_of(&self, pod: &PodRecord) -> Option<Blocker> {
        if !pod.is_reschedulable() {
            return None;
        }
        pod.volume_claims().find_map(|name| {
            let name = ObjectName::new(pod.name.namespace.clone(), name.clone());
            let claim = self.storage.claims.get(&name).filter(|claim| !claim.is_ephemeral)?;
            let volume = self.storage.volumes.get(&claim.volume)?;
            let is_local = volume.is_path || self.node_named_by(volume).is_some();
            is_local.then(|| Blocker::LocalVolume { claim: name, volume: claim.volume.clone() })
        })
    }

    fn has_opted_out(&self, node: &str, switch: Switch) -> bool {
        let pool = self.node(node).and_then(|node| self.pool(node.label(keys::NODE_POOL)?));
        pool.is_some_and(|pool| switch(pool) == Ok(true))
    }
}
