//! The management cluster's objects, and the way from each one up to its ClusterClass.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{ObjectName, Text};

use crate::{
    level::Level,
    object::{Kind, Object, Slot},
    parent::Parent,
};

/// Namespace, Cluster and name, so that a Cluster's objects lie together.
type Key = (Text, Text, Text);

fn key(object: &Object) -> Key {
    (object.name.namespace.clone(), object.cluster.clone(), object.name.name.clone())
}

#[derive(Default)]
pub struct Hierarchy {
    objects: BTreeMap<Kind, BTreeMap<Key, Object>>,
    /// The kinds whose objects are all here, and are being watched.
    complete: BTreeSet<Kind>,
}

/// The levels that can speak for a Node, in order of precedence.
pub struct Chain<'a> {
    pub levels: Vec<(&'a Object, &'a Level)>,
    /// The highest owner below the Cluster, or else the Cluster. Its Nodes share a budget.
    pub group: &'a Object,
}

impl Hierarchy {
    pub fn replace(&mut self, kind: &Kind, objects: Vec<Object>) {
        self.objects.insert(kind.clone(), objects.into_iter().map(|object| (key(&object), object)).collect());
        self.complete.insert(kind.clone());
    }

    /// Until the next [`Self::replace`], nothing is decided from this kind.
    pub fn distrust(&mut self, kind: &Kind) {
        self.complete.remove(kind);
    }

    /// Returns whether more than its version changed.
    pub fn apply(&mut self, object: &Object) -> bool {
        let old = self.objects.entry(object.kind.clone()).or_default().insert(key(object), object.clone());
        old.is_none_or(|old| Object { version: object.version.clone(), ..old } != *object)
    }

    pub fn delete(&mut self, object: &Object) {
        self.objects.entry(object.kind.clone()).or_default().remove(&key(object));
    }

    pub fn is_complete(&self, kind: &Kind) -> bool {
        self.complete.contains(kind)
    }

    /// As last seen, even if the kind is not being watched now.
    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &Object> + use<'_> {
        self.objects.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    fn trusted(&self, kind: &Kind) -> Option<&BTreeMap<Key, Object>> {
        self.objects.get(kind).filter(|_| self.is_complete(kind))
    }

    pub fn members<'a>(&'a self, kind: &Kind, cluster: &'a ObjectName) -> impl Iterator<Item = &'a Object> + use<'a> {
        let first = (cluster.namespace.clone(), cluster.name.clone(), Text::default());
        let onwards = self.trusted(kind).map(|objects| objects.range(first..)).into_iter().flatten();
        onwards.take_while(|(key, _)| key.0 == cluster.namespace && key.1 == cluster.name).map(|(_, object)| object)
    }

    fn get(&self, kind: &Kind, namespace: &Text, cluster: &str, name: &Text) -> Result<&Object, String> {
        let objects = self.trusted(kind).ok_or_else(|| format!("{kind} objects are not listed yet"))?;
        let object = objects.get(&(namespace.clone(), cluster.into(), name.clone()));
        object.ok_or_else(|| format!("{kind} {namespace}/{name} is missing"))
    }

    pub fn cluster(&self, name: &ObjectName) -> Result<&Object, String> {
        self.get(&Kind::Cluster, &name.namespace, &name.name, &name.name)
    }

    /// An error names the missing link.
    pub fn chain<'a>(&'a self, cluster: &'a Object, start: &'a Object) -> Result<Chain<'a>, String> {
        let namespace = &cluster.name.namespace;
        let (mut levels, mut top) = (Vec::new(), start);
        loop {
            levels.push(level(top, &Slot::Own)?);
            top = match &top.parent {
                Some(Parent::Object(kind, name)) => self.get(kind, namespace, &cluster.cluster, name)?,
                Some(Parent::ControlPlane) => {
                    let named = cluster.control_plane.as_ref();
                    let (kind, name) = named.ok_or_else(|| format!("{cluster} names no control plane"))?;
                    self.get(kind, namespace, "", name)?
                }
                Some(Parent::Topology(Slot::ControlPlane)) if cluster.class.is_none() => break,
                Some(Parent::Topology(slot)) => {
                    levels.extend(self.topology(cluster, slot)?);
                    break;
                }
                None => break,
            };
        }
        levels.reverse();
        Ok(Chain { levels, group: if top.kind == Kind::Machine { cluster } else { top } })
    }

    /// The class's level, then the Cluster's.
    fn topology<'a>(&'a self, cluster: &'a Object, slot: &Slot) -> Result<[(&'a Object, &'a Level); 2], String> {
        let name = cluster.class.as_ref().ok_or_else(|| format!("{cluster} has no topology"))?;
        let class = self.get(&Kind::ClusterClass, &name.namespace, "", &name.name)?;
        let (_, entry) = level(cluster, slot)?;
        let class_slot = match slot {
            Slot::Deployment(_) => Slot::Deployment(entry.class.clone()),
            Slot::Pool(_) => Slot::Pool(entry.class.clone()),
            slot => slot.clone(),
        };
        Ok([level(class, &class_slot)?, (cluster, entry)])
    }
}

fn level<'a>(object: &'a Object, slot: &Slot) -> Result<(&'a Object, &'a Level), String> {
    object.levels.get(slot).map(|level| (object, level)).ok_or_else(|| match slot {
        Slot::Deployment(name) => format!("{object} has no entry {name:?} in its machineDeployments"),
        Slot::Pool(name) => format!("{object} has no entry {name:?} in its machinePools"),
        Slot::Own | Slot::ControlPlane => format!("{object} has no template"),
    })
}
