//! What a launch template holds.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenon_provider::{Claim, keys};

use super::{
    shortlist::{Offer, label},
    tags,
};
use crate::{
    bootstrap::{self, ClusterDetails},
    catalog::{EFA, NITRO_SANDBOX, labels},
    class::{BlockDeviceMapping, Class, Fault, Tags},
};

pub const NAME_PREFIX: &str = "karpenter.k8s.aws/";

/// It is not `Debug`: user data holds secrets.
pub struct Template {
    /// A digest of the rest, so a template is never changed and claims that are alike share one.
    pub name: String,
    pub data: Value,
    pub tags: Tags,
}

/// What all of a launch's templates are made from.
pub struct Order<'a> {
    pub class: &'a Class,
    pub claim: &'a Claim,
    pub cluster: &'a ClusterDetails,
    pub tags: Tags,
}

/// How many EFA interfaces an instance of this offer gets for its claim's sake. A class's own list wins.
pub fn requested_efas(class: &Class, claim: &Claim, (kind, _): &Offer) -> i64 {
    if claim.requests.get(EFA) > 0 && class.spec.network_interfaces.is_none() { kind.capacity.get(EFA) } else { 0 }
}

impl Order<'_> {
    pub fn image(&self, (kind, _): &Offer) -> Result<&str, Fault> {
        let missing = || Fault::new("AMINotFound", format!("spec.amiSelectorTerms: no image suits {}", kind.name));
        self.class.status.ami_for(&kind.labels).map(|ami| &*ami.id).ok_or_else(missing)
    }

    pub fn template(&self, offer: &Offer) -> Result<Template, Fault> {
        let (Self { class, claim, cluster, .. }, (kind, offering)) = (self, offer);
        let (spec, metadata) = (&class.spec, &class.spec.metadata_options);
        let user_data =
            bootstrap::user_data(class, cluster, claim, offering.capacity_type(), kind.capacity.get(keys::PODS))?;
        let given = |key| Some(label(offer, key)).filter(|value| !value.is_empty());
        let spot_request = (offering.capacity_type() == keys::SPOT).then_some("spot-instances-request");
        let tagged = ["network-interface"].into_iter().chain(spot_request);
        let reservation = given(labels::RESERVATION_ID);
        let data = json!({
            "ImageId": self.image(offer)?,
            "UserData": Some(BASE64_STANDARD.encode(user_data)).filter(|text| !text.is_empty()),
            "IamInstanceProfile": {"Name": class.status.instance_profile},
            "BlockDeviceMapping": class.block_devices().iter().map(volume).collect::<Value>(),
            "NetworkInterface": self.interfaces(offer),
            "MetadataOptions": {
                "HttpEndpoint": metadata.http_endpoint,
                "HttpProtocolIpv6": metadata.http_protocol_ipv6,
                "HttpPutResponseHopLimit": metadata.http_put_response_hop_limit,
                "HttpTokens": metadata.http_tokens,
                // An account may turn this on by default, and EC2 would then refuse tag keys with a slash.
                "InstanceMetadataTags": "disabled",
            },
            "Monitoring": {"Enabled": spec.detailed_monitoring.unwrap_or_default()},
            "CpuOptions": {"NestedVirtualization": spec.cpu_options.as_ref().map(|it| &it.nested_virtualization)},
            "EnclaveOptions": {"Enabled": claim.requests.get(NITRO_SANDBOX) > 0},
            "Placement": {
                "Tenancy": given(labels::TENANCY),
                "GroupId": given(labels::PLACEMENT_GROUP),
                "PartitionNumber": given(labels::PARTITION),
            },
            // Otherwise an on-demand instance could take a place that the plan counts on.
            "CapacityReservationSpecification": {
                "CapacityReservationPreference": reservation.map_or("none", |_| "capacity-reservations-only"),
                "CapacityReservationTarget": {"CapacityReservationId": reservation},
            },
            "InstanceMarketOptions": {"MarketType": special_market(offer)},
            "TagSpecification": tagged.map(|resource| tags::specification(resource, &self.tags)).collect::<Value>(),
        });
        let digest = Sha256::digest(json!([data, self.tags]).to_string());
        let digest: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Template { name: format!("{NAME_PREFIX}{digest}"), data, tags: self.tags.clone() })
    }

    fn interfaces(&self, offer: &Offer) -> Vec<Value> {
        let listed = self.class.spec.network_interfaces.as_deref().unwrap_or_default();
        let efas = requested_efas(self.class, self.claim, offer);
        if !listed.is_empty() {
            let own =
                listed.iter().map(|it| (it.network_card_index.into(), it.device_index.into(), &*it.interface_type));
            own.map(|(card, device, kind)| self.interface(Some(card), device, Some(kind))).collect()
        } else if efas > 0 {
            // One to a card. Only the primary interface may have index 0.
            (0..efas).map(|card| self.interface(Some(card), card.min(1), Some("efa"))).collect()
        } else {
            vec![self.interface(None, 0, None)]
        }
    }

    fn interface(&self, card: Option<i64>, device: i64, kind: Option<&str>) -> Value {
        let spec = &self.class.spec;
        let groups: Vec<_> = self.class.status.security_groups.iter().map(|group| &group.id).collect();
        let mut interface =
            json!({"NetworkCardIndex": card, "DeviceIndex": device, "InterfaceType": kind, "SecurityGroupId": groups});
        if kind == Some("efa-only") {
            return interface;
        }
        interface["AssociatePublicIpAddress"] = json!(spec.associate_public_ip_address);
        interface["ConnectionTrackingSpecification"] = json!(spec.connection_tracking.as_ref().map(|it| json!({
            "TcpEstablishedTimeout": it.tcp_established_timeout,
            "UdpStreamTimeout": it.udp_stream_timeout,
            "UdpTimeout": it.udp_timeout,
        })));
        if self.cluster.is_ipv6() {
            interface["Ipv6PrefixCount"] = json!(spec.ip_prefix_count);
            (interface["PrimaryIpv6"], interface["Ipv6AddressCount"]) = (json!(true), json!(1));
        } else {
            interface["Ipv4PrefixCount"] = json!(spec.ip_prefix_count);
        }
        interface
    }
}

/// The market of a reservation that is not bought as on-demand.
pub fn special_market(offer: &Offer) -> Option<&'static str> {
    match (label(offer, labels::RESERVATION_TYPE), label(offer, labels::RESERVATION_INTERRUPTIBLE)) {
        ("capacity-block", _) => Some("capacity-block"),
        (_, "true") => Some("interruptible-capacity-reservation"),
        _ => None,
    }
}

fn volume(mapping: &BlockDeviceMapping) -> Value {
    let ebs = mapping.ebs.as_ref().map(|ebs| {
        json!({
            "DeleteOnTermination": ebs.delete_on_termination,
            "Encrypted": ebs.encrypted,
            "Iops": ebs.iops,
            "KmsKeyId": ebs.kms_key_id,
            "SnapshotId": ebs.snapshot_id,
            "Throughput": ebs.throughput,
            "VolumeInitializationRate": ebs.volume_initialization_rate,
            "VolumeSize": ebs.gib(),
            "VolumeType": ebs.volume_type,
        })
    });
    json!({"DeviceName": mapping.device_name, "Ebs": ebs})
}

#[cfg(test)]
mod tests {
    use tenon_provider::{InstanceType, Offering, Resources};

    use super::*;
    use crate::class::{Ami, tests::class};

    #[test]
    fn a_claims_requests_and_an_ipv6_cluster_shape_the_interfaces() {
        let cluster = ClusterDetails { service_cidr: Some("fd00::/108".into()), ..ClusterDetails::default() };
        let claim = Claim { requests: Resources::from_iter([(EFA, 1), (NITRO_SANDBOX, 1)]), ..Claim::default() };
        let kind = InstanceType { capacity: Resources::from_iter([(EFA, 2)]), ..InstanceType::default() };
        let data = |fields| {
            let mut class = class(&fields);
            class.status.amis.push(Ami::default());
            let order = Order { class: &class, claim: &claim, cluster: &cluster, tags: Tags::new() };
            order.template(&(&kind, &Offering::default())).unwrap().data
        };
        let outline = |data: &Value| {
            let fields = ["NetworkCardIndex", "DeviceIndex", "InterfaceType", "Ipv4PrefixCount", "Ipv6PrefixCount"];
            data["NetworkInterface"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| json!(fields.map(|key| &it[key])))
                .collect::<Value>()
        };
        let requested = data(json!({"ipPrefixCount": 3}));
        assert_eq!(requested["EnclaveOptions"]["Enabled"], true);
        assert_eq!(outline(&requested), json!([[0, 0, "efa", null, 3], [1, 1, "efa", null, 3]]));
        let card = |device, kind| json!({"networkCardIndex": 0, "deviceIndex": device, "interfaceType": kind});
        let listed =
            data(json!({"ipPrefixCount": 3, "networkInterfaces": [card(0, "interface"), card(1, "efa-only")]}));
        assert_eq!(outline(&listed), json!([[0, 0, "interface", null, 3], [0, 1, "efa-only", null, null]]));
    }
}
