//! The parts of a spec that describe an instance's disks, interfaces and processor.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenon_provider::Quantity;

use super::rules;

/// The same sizes as Karpenter's schema, gaps included, so that a class is valid under both.
const VOLUME_SIZE: &str = "^(([1-9][0-9]{0,3}|[1-4][0-9]{4}|5[0-8][0-9]{3}|59000)Gi\
    |([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-3][0-9]{3}|64000)G|([1-9]|[1-5][0-7]|58)?Ti|([1-5]?[1-9]|[1-6]0|6[1-4])?T)$";

/// One EBS volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockDeviceMapping {
    /// Such as /dev/xvda.
    pub device_name: Option<String>,
    /// The volume's settings.
    #[schemars(extend("x-kubernetes-validations" = rules::cel(rules::VOLUME)))]
    pub ebs: Option<Volume>,
    /// Whether the kubelet keeps its data here, so that its size is the node's ephemeral storage.
    #[serde(default)]
    #[schemars(skip_serializing_if = "std::ops::Not::not")]
    pub root_volume: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// Whether it is deleted with its instance.
    pub delete_on_termination: Option<bool>,
    /// Whether it is encrypted.
    pub encrypted: Option<bool>,
    /// Operations per second, for gp3, io1 and io2.
    pub iops: Option<i64>,
    /// The KMS key to encrypt it with.
    #[serde(rename = "kmsKeyID")]
    pub kms_key_id: Option<String>,
    /// The snapshot to fill it from.
    #[serde(rename = "snapshotID")]
    pub snapshot_id: Option<String>,
    /// MiB per second, for gp3.
    pub throughput: Option<i64>,
    /// MiB per second at which the snapshot is copied in.
    #[schemars(range(min = 100, max = 300))]
    pub volume_initialization_rate: Option<i32>,
    /// A whole number with Gi, G, Ti or T, such as 100Gi.
    #[schemars(pattern(VOLUME_SIZE))]
    pub volume_size: Option<String>,
    /// The EBS volume type.
    #[schemars(extend("enum" = ["standard", "io1", "io2", "gp2", "sc1", "st1", "gp3"]))]
    pub volume_type: Option<String>,
}

impl Volume {
    pub fn bytes(&self) -> Option<i64> {
        Some(self.volume_size.as_ref()?.parse::<Quantity>().ok()?.units())
    }

    /// The size to ask EC2 for: whole GiB, rounded up.
    pub fn gib(&self) -> Option<u64> {
        Some(self.bytes()?.unsigned_abs().div_ceil(1 << 30))
    }
}

/// One network interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkInterface {
    /// The network card to attach it to.
    #[schemars(range(min = 0))]
    pub network_card_index: i32,
    /// Its place on that card.
    #[schemars(range(min = 0))]
    pub device_index: i32,
    /// An efa-only interface has no IP address.
    #[schemars(extend("enum" = ["interface", "efa-only"]))]
    pub interface_type: String,
}

impl NetworkInterface {
    pub fn is_efa_only(&self) -> bool {
        self.interface_type == "efa-only"
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MetadataOptions {
    /// Whether the service answers at all.
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub http_endpoint: String,
    /// Whether it answers over IPv6.
    #[serde(rename = "httpProtocolIPv6")]
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub http_protocol_ipv6: String,
    /// How many hops a token may travel. With 1, only pods on the host's network get one.
    #[schemars(range(min = 1, max = 64))]
    pub http_put_response_hop_limit: i64,
    /// Whether requests need a session token (IMDSv2).
    #[schemars(extend("enum" = ["required", "optional"]))]
    pub http_tokens: String,
}

impl Default for MetadataOptions {
    fn default() -> Self {
        Self {
            http_endpoint: "enabled".into(),
            http_protocol_ipv6: "disabled".into(),
            http_put_response_hop_limit: 1,
            http_tokens: "required".into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionTracking {
    /// Seconds, for established TCP connections.
    #[schemars(range(min = 60, max = 432_000))]
    pub tcp_established_timeout: Option<i32>,
    /// Seconds, for UDP flows with more than one exchange.
    #[schemars(range(min = 60, max = 180))]
    pub udp_stream_timeout: Option<i32>,
    /// Seconds, for other UDP flows.
    #[schemars(range(min = 30, max = 60))]
    pub udp_timeout: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CpuOptions {
    /// If enabled, only instance types that can run virtual machines are used.
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub nested_virtualization: Option<String>,
}
