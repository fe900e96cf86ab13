//! What a pod's volumes ask of its node.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use tenon_model::{NodeTerm, ObjectName, Operator, Reason, Requirement, Text, Volume, Volumes, keys};

use crate::{
    Inventory, PodRecord, Source,
    error::{FieldError, Within},
    object,
    pod::{ClaimUse, ignored},
    selector::node_terms,
};

#[derive(Debug, Default)]
pub(crate) struct Storage {
    pub claims: BTreeMap<ObjectName, ClaimRecord>,
    pub volumes: BTreeMap<Text, VolumeRecord>,
    pub classes: BTreeMap<Text, ClassRecord>,
    pub attachments: BTreeMap<Text, object::AttachmentSpec>,
    /// By node, then by driver.
    pub limits: BTreeMap<Text, BTreeMap<Text, u32>>,
}

#[derive(Debug, Default)]
pub(crate) struct ClaimRecord {
    class: Option<Text>,
    volume: Text,
    bind_completed: bool,
    lost: bool,
    /// Pods on several nodes can use it at once.
    pub is_shared: bool,
    deleting: bool,
}

#[derive(Debug, Default)]
struct Placement {
    driver: Option<Text>,
    topology: Vec<NodeTerm>,
}

#[derive(Debug)]
pub(crate) struct VolumeRecord {
    placement: Placement,
    deleting: bool,
}

#[derive(Debug)]
pub(crate) struct ClassRecord {
    placement: Placement,
    waits_for_pod: bool,
    is_default: bool,
    created: Option<Timestamp>,
}

impl object::PersistentVolumeClaim {
    pub(crate) fn storage_class(&self) -> Option<Text> {
        self.metadata.annotations.storage_class.clone().or_else(|| self.spec.storage_class_name.clone())
    }
}

impl ClaimRecord {
    pub fn new(claim: &object::PersistentVolumeClaim, source: Source) -> Self {
        Self {
            class: claim.storage_class(),
            volume: claim.spec.volume_name.clone(),
            bind_completed: claim.metadata.annotations.bind_completed.is_some()
                || (source == Source::Files && claim.status.phase != "Pending"),
            lost: claim.status.phase == "Lost",
            is_shared: claim.spec.access_modes.iter().any(|mode| mode.ends_with("Many")),
            deleting: claim.metadata.deletion_timestamp.is_some(),
        }
    }
}

impl VolumeRecord {
    pub fn new(volume: &object::PersistentVolume) -> Result<Self, FieldError> {
        let spec = &volume.spec;
        let mut topology = Vec::new();
        if !spec.node_affinity.required.node_selector_terms.is_empty() {
            topology = node_terms(&spec.node_affinity.required).within("spec.nodeAffinity.required")?;
        }
        if spec.local.is_some() || spec.host_path.is_some() {
            topology.iter_mut().for_each(|term| term.retain(|requirement| requirement.key != keys::HOSTNAME));
        }
        if topology.iter().any(Vec::is_empty) {
            topology.clear();
        }
        let in_tree = [
            (&spec.aws_elastic_block_store, "kubernetes.io/aws-ebs"),
            (&spec.azure_disk, "kubernetes.io/azure-disk"),
            (&spec.azure_file, "kubernetes.io/azure-file"),
            (&spec.cinder, "kubernetes.io/cinder"),
            (&spec.gce_persistent_disk, "kubernetes.io/gce-pd"),
            (&spec.portworx_volume, "kubernetes.io/portworx-volume"),
            (&spec.vsphere_volume, "kubernetes.io/vsphere-volume"),
        ];
        let in_tree = in_tree.iter().find(|(source, _)| source.is_some()).map(|(_, plugin)| csi_driver(plugin));
        let driver = spec.csi.as_ref().map(|csi| csi.driver.clone()).or(in_tree);
        Ok(Self { placement: Placement { driver, topology }, deleting: volume.metadata.deletion_timestamp.is_some() })
    }
}

impl ClassRecord {
    pub fn new(class: &object::StorageClass) -> Self {
        let requirement = |allowed: &object::TopologyValues| {
            Requirement::new(keys::stable_label(&allowed.key), Operator::In, allowed.values.iter().cloned())
        };
        let terms = class.allowed_topologies.iter().filter(|term| !term.match_label_expressions.is_empty());
        let topology = terms.map(|term| term.match_label_expressions.iter().map(requirement).collect()).collect();
        Self {
            placement: Placement { driver: Some(csi_driver(&class.provisioner)), topology },
            waits_for_pod: class.volume_binding_mode == "WaitForFirstConsumer",
            is_default: class.metadata.annotations.is_default_class.as_deref() == Some("true"),
            created: class.metadata.creation_timestamp,
        }
    }
}

/// The CSI driver that has taken over an in-tree plugin.
fn csi_driver(provisioner: &str) -> Text {
    Text::new(match provisioner {
        "kubernetes.io/aws-ebs" => "ebs.csi.aws.com",
        "kubernetes.io/azure-disk" => "disk.csi.azure.com",
        "kubernetes.io/azure-file" => "file.csi.azure.com",
        "kubernetes.io/cinder" => "cinder.csi.openstack.org",
        "kubernetes.io/gce-pd" => "pd.csi.storage.gke.io",
        "kubernetes.io/portworx-volume" => "pxd.portworx.com",
        "kubernetes.io/vsphere-volume" => "csi.vsphere.vmware.com",
        other => other,
    })
}

impl Inventory {
    /// The PersistentVolumes attached to a node, except those of pods that a drain leaves in place.
    pub fn volumes_to_detach<'a>(&'a self, node: &'a str, now: Timestamp) -> impl Iterator<Item = &'a Text> {
        let volumes_of = |pod: &'a PodRecord| {
            let name = |claim: &Text| ObjectName::new(pod.name.namespace.clone(), claim.clone());
            pod.volume_claims().filter_map(move |claim| Some(&self.storage.claims.get(&name(claim))?.volume))
        };
        let staying: Vec<_> = self.pods_on(node).filter(|pod| !pod.is_drainable(now)).flat_map(volumes_of).collect();
        let attached = self.storage.attachments.values().filter(move |attachment| attachment.node_name == node);
        attached
            .map(|attachment| &attachment.source.persistent_volume_name)
            .filter(move |volume| !volume.is_empty() && !staying.contains(volume))
    }
}

/// What is wrong with a claim, and the fix.
type Fault = (String, &'static str);

impl Storage {
    /// The volumes that can be resolved, and why the first of the others cannot.
    pub fn resolve(&self, namespace: &Text, uses: &[ClaimUse], source: Source) -> (Volumes, Option<Arc<Reason>>) {
        let (mut volumes, mut reason) = (Volumes::default(), None);
        for used in uses {
            let claim = ObjectName::new(namespace.clone(), used.name.clone());
            match self.placement(&claim, used, source) {
                Ok(Placement { driver, topology }) => {
                    volumes.topology.extend((!topology.is_empty()).then(|| topology.clone()));
                    volumes.attachments.extend(driver.clone().map(|driver| Volume { driver, claim }));
                }
                Err((problem, fix)) => {
                    let problem = format!("uses PersistentVolumeClaim {claim}, which {problem}");
                    reason.get_or_insert_with(|| ignored("VolumeClaim", problem, fix));
                }
            }
        }
        volumes.topology.sort();
        volumes.topology.dedup();
        volumes.attachments.sort();
        volumes.attachments.dedup();
        (volumes, reason)
    }

    fn placement(&self, name: &ObjectName, used: &ClaimUse, source: Source) -> Result<&Placement, Fault> {
        let claim = match (self.claims.get(name), &used.template) {
            (Some(claim), _) => claim,
            (None, Some(class)) if source == Source::Files => return self.provisioned(class.as_ref(), source),
            (None, _) => return Err(("does not exist".into(), "create the claim")),
        };
        if claim.deleting {
            return Err(("is being deleted".into(), "delete the pod, and create the claim again"));
        }
        if claim.lost {
            return Err(("has lost its volume".into(), "restore the volume, or create the claim again"));
        }
        let volume = &claim.volume;
        if volume.is_empty() {
            return self.provisioned(claim.class.as_ref(), source);
        }
        let fault = |state, fix| Err((format!("names PersistentVolume {volume}, and {state}"), fix));
        match self.volumes.get(volume) {
            None => fault("that does not exist", "create the volume"),
            Some(record) if record.deleting => fault("that is being deleted", "use another volume"),
            Some(_) if !claim.bind_completed => fault("is not yet bound to it", "wait, or see the claim's events"),
            Some(record) => Ok(&record.placement),
        }
    }

    /// Where a volume that does not exist yet can be made.
    fn provisioned(&self, class: Option<&Text>, source: Source) -> Result<&Placement, Fault> {
        static ANYWHERE: Placement = Placement { driver: None, topology: Vec::new() };
        // Manifests without any StorageClass say nothing about the cluster's, and the usual one follows the pod.
        if source == Source::Files && self.classes.is_empty() {
            return Ok(&ANYWHERE);
        }
        let class = class.or_else(|| self.default_class().filter(|_| source == Source::Files));
        let Some(name) = class.filter(|name| !name.is_empty()) else {
            return Err(("is unbound and has no storage class".into(), "set its storageClassName, or bind a volume"));
        };
        match self.classes.get(name) {
            None => Err((format!("names StorageClass {name}, and that does not exist"), "create the class")),
            Some(class) if class.waits_for_pod || source == Source::Files => Ok(&class.placement),
            Some(_) => Err((
                format!("is unbound although StorageClass {name} binds immediately"),
                "see the claim's events, or use a class with volumeBindingMode WaitForFirstConsumer",
            )),
        }
    }

    /// Of several defaults, the API server takes the newest.
    fn default_class(&self) -> Option<&Text> {
        let defaults = self.classes.iter().rev().filter(|(_, class)| class.is_default);
        defaults.max_by_key(|(_, class)| class.created).map(|(name, _)| name)
    }
}
