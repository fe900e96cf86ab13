//! How many EBS volumes pods can attach to a node, counted as the EBS CSI driver counts them.

use std::collections::BTreeMap;

use tenon_provider::Text;

use super::{EbsAttachments, Hardware};
use crate::class::Class;

const DRIVER: &str = "ebs.csi.aws.com";
/// The driver takes this for every Xen type, whatever EC2 says.
const XEN: EbsAttachments = EbsAttachments { maximum: 39, shared: false };

/// Empty if the survey lacks the figure. Interfaces that the VPC CNI adds before the driver starts lower a shared limit
/// further, which only a real Node can show.
pub fn volume_limits(hardware: &Hardware, class: &Class) -> BTreeMap<Text, u32> {
    let attachments = if hardware.hypervisor == "xen" { Some(XEN) } else { hardware.ebs_attachments };
    let Some(EbsAttachments { maximum, shared }) = attachments else { return BTreeMap::new() };
    // An image has a root volume, even if the class lists none.
    let mut reserved = class.block_devices().len().max(1);
    if shared {
        // The maximum already allows for the first interface.
        reserved += class.spec.network_interfaces.iter().flatten().skip(1).count();
    }
    // The driver never reports less than one.
    [(DRIVER.into(), maximum.saturating_sub(reserved as u32).max(1))].into()
}

/// EC2's figure for a built-in type.
pub fn built_in(family: &str, cpus: u32) -> EbsAttachments {
    let generation = family.get(1..).unwrap_or_default();
    // Each maximum holds from that many vCPUs on. Local disks and accelerators use up shared attachments.
    let (shared, maximums): (_, &[(u32, u32)]) = match (family, generation) {
        ("p4d", _) => (false, &[(0, 28)]),
        ("p5" | "p5en", _) => (false, &[(0, 32), (192, 64)]),
        ("g4dn", _) => (true, &[(0, 25), (48, 22), (64, 25)]),
        ("g5", _) => (true, &[(0, 25), (48, 22), (64, 25), (96, 22), (192, 9)]),
        ("g5g", _) => (true, &[(0, 26), (64, 25)]),
        ("inf1", _) => (true, &[(0, 26), (24, 23), (96, 11)]),
        ("inf2", _) => (true, &[(0, 26), (96, 28)]),
        ("trn1", _) => (true, &[(0, 25), (128, 28)]),
        ("c5ad", _) => (true, &[(0, 26), (16, 25)]),
        ("c5d", _) | (_, "6id") => (true, &[(0, 26), (48, 25), (96, 23)]),
        (_, "5d" | "5ad") => (true, &[(0, 26), (16, 25), (64, 23)]),
        (_, "6gd" | "7gd") => (true, &[(0, 26), (48, 25)]),
        _ if matches!(family, "g6" | "g6e") || ["7a", "7i", "8"].iter().any(|it| generation.starts_with(it)) => {
            (false, &[(0, 32), (64, 48), (96, 64), (128, 88), (192, 128)])
        }
        _ => (true, &[(0, 27)]),
    };
    let (_, maximum) = maximums.iter().rfind(|(from, _)| *from <= cpus).expect("each list starts at no vCPUs");
    EbsAttachments { maximum: *maximum, shared }
}
