//! Volumes and their drivers.

use tenon_model::Text;

use super::{Amounts, LabelSelector, Metadata, NodeSelector, ResourceRequirements, wire::wire};

wire! {
    struct PersistentVolumeClaim {
        metadata: Metadata,
        spec: ClaimSpec,
        status: ClaimStatus,
    }

    struct ClaimSpec {
        /// Unset asks for the default class; empty asks for none.
        storage_class_name: Option<Text>,
        volume_name: Text,
        access_modes: Vec<Text>,
        volume_mode: Text,
        resources: ResourceRequirements,
        selector: LabelSelector,
    }

    struct ClaimStatus {
        phase: Text,
    }

    struct PersistentVolume {
        metadata: Metadata,
        spec: VolumeSpec,
        status: VolumeStatus,
    }

    struct VolumeStatus {
        phase: Text,
    }

    struct VolumeSpec {
        storage_class_name: Text,
        capacity: Amounts,
        access_modes: Vec<Text>,
        volume_mode: Text,
        claim_ref: Option<Present>,
        node_affinity: VolumeAffinity,
        csi: Option<CsiSource>,
        local: Option<Present>,
        host_path: Option<Present>,
        aws_elastic_block_store: Option<Present>,
        azure_disk: Option<Present>,
        azure_file: Option<Present>,
        cinder: Option<Present>,
        gce_persistent_disk: Option<Present>,
        portworx_volume: Option<Present>,
        vsphere_volume: Option<Present>,
    }

    /// A field whose contents do not matter.
    struct Present {}

    struct CsiSource {
        driver: Text,
    }

    struct VolumeAffinity {
        required: NodeSelector,
    }

    struct StorageClass {
        metadata: Metadata,
        provisioner: Text,
        volume_binding_mode: Text,
        allowed_topologies: Vec<TopologyTerm>,
    }

    struct TopologyTerm {
        match_label_expressions: Vec<TopologyValues>,
    }

    struct TopologyValues {
        key: Text,
        values: Vec<Text>,
    }

    struct VolumeAttachment {
        metadata: Metadata,
        spec: AttachmentSpec,
    }

    struct AttachmentSpec {
        node_name: Text,
        source: AttachmentSource,
    }

    struct AttachmentSource {
        persistent_volume_name: Text,
    }

    struct CsiNode {
        metadata: Metadata,
        spec: CsiNodeSpec,
    }

    struct CsiNodeSpec {
        drivers: Vec<CsiDriver>,
    }

    struct CsiDriver {
        name: Text,
        allocatable: CsiAllocatable,
    }

    struct CsiAllocatable {
        count: Option<u32>,
    }
}
