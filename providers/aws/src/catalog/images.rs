//! Where an alias's images are published, and which instance types each one suits.

use tenon_provider::{Operator, keys};

use super::labels::{ACCELERATOR_COUNT, GPU_COUNT};
use crate::class::{Alias, AmiRequirement, Family, Fault};

/// The devices that an image has drivers for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Standard,
    Nvidia,
    Neuron,
}

/// An SSM parameter that holds an image's ID. Not every one exists for every version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AliasParameter {
    pub path: String,
    /// The status lists the image once for each.
    pub variants: &'static [Variant],
}

/// Kubernetes' name for one of EC2's architectures.
pub fn architecture(of_ec2: &str) -> Option<&'static str> {
    match of_ec2 {
        "x86_64" => Some("amd64"),
        "arm64" => Some("arm64"),
        _ => None,
    }
}

/// What the status says of an image. One that no alias chose has no variant. `None` if no node can boot it.
pub fn requirements(ec2_architecture: &str, variant: Option<Variant>) -> Option<Vec<AmiRequirement>> {
    let values = vec![architecture(ec2_architecture)?.to_owned()];
    let devices: &[_] = match variant {
        None => &[],
        Some(Variant::Standard) => &[(GPU_COUNT, Operator::DoesNotExist), (ACCELERATOR_COUNT, Operator::DoesNotExist)],
        Some(Variant::Nvidia) => &[(GPU_COUNT, Operator::Exists)],
        Some(Variant::Neuron) => &[(ACCELERATOR_COUNT, Operator::Exists)],
    };
    let devices = devices.iter().map(|&(key, operator)| AmiRequirement { key: key.into(), operator, values: vec![] });
    Some(
        [AmiRequirement { key: keys::ARCH.into(), operator: Operator::In, values }]
            .into_iter()
            .chain(devices)
            .collect(),
    )
}

/// The parameters behind an alias, for a Kubernetes version such as `1.34`.
pub fn alias_parameters(alias: Alias, kubernetes: &str) -> Result<Vec<AliasParameter>, Fault> {
    use Variant::{Neuron, Nvidia, Standard};
    let version = alias.version;
    let eks = |folder: &str, image: &str, variants| {
        let release =
            if version == "latest" { "recommended".into() } else { format!("{image}-{kubernetes}-{version}") };
        AliasParameter {
            path: format!("/aws/service/eks/optimized-ami/{kubernetes}/{folder}/{release}/image_id"),
            variants,
        }
    };
    let al2023 = |arch: &str, flavor: &str, variants| {
        eks(&format!("amazon-linux-2023/{arch}/{flavor}"), &format!("amazon-eks-node-al2023-{arch}-{flavor}"), variants)
    };
    let bottlerocket = |flavor: &str, arch: &str, variants| {
        let release = version.trim_start_matches('v');
        let path = format!("/aws/service/bottlerocket/aws-k8s-{kubernetes}{flavor}/{arch}/{release}/image_id");
        AliasParameter { path, variants }
    };
    let minor = kubernetes.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    let unsupported = |why| Fault::new("UnsupportedAlias", format!("spec.amiSelectorTerms[0].alias: {why}"));
    match alias.family {
        Family::AL2023 => Ok(vec![
            al2023("x86_64", "standard", &[Standard]),
            al2023("x86_64", "nvidia", &[Nvidia]),
            al2023("x86_64", "neuron", &[Neuron]),
            al2023("arm64", "standard", &[Standard]),
            al2023("arm64", "nvidia", &[Nvidia]),
        ]),
        Family::AL2 if minor >= Some(33) => Err(unsupported("EKS has no AL2 images after Kubernetes 1.32; use al2023")),
        Family::AL2 => Ok(vec![
            eks("amazon-linux-2", "amazon-eks-node", &[Standard]),
            eks("amazon-linux-2-arm64", "amazon-eks-arm64-node", &[Standard]),
            eks("amazon-linux-2-gpu", "amazon-eks-gpu-node", &[Neuron, Nvidia]),
        ]),
        Family::Bottlerocket => Ok(vec![
            bottlerocket("", "x86_64", &[Standard, Neuron]),
            bottlerocket("", "arm64", &[Standard]),
            bottlerocket("-nvidia", "x86_64", &[Nvidia]),
            bottlerocket("-nvidia", "arm64", &[Nvidia]),
        ]),
        _ => Err(unsupported("Tenon launches no Windows nodes; use al2023 or bottlerocket")),
    }
}
