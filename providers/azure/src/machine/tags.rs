//! The Azure tags of an instance.

use std::collections::BTreeMap;

use serde_json::{Map, json};
use tenon_provider::{Claim, Text, keys};

use crate::{class::Class, settings::Options};

pub const CLUSTER_TAG: &str = "karpenter.azure.com_cluster";
pub const POOL_TAG: &str = "karpenter.sh_nodepool";
/// The claim's name. Only machines and their VMs have it.
pub const CLAIM_TAG: &str = "karpenter.azure.com_aksmachine_nodeclaim";
/// Only what Tenon launched has it.
pub const CLAIM_UID_TAG: &str = "tenon.sh_nodeclaim-uid";

pub type Tags = BTreeMap<String, String>;

/// Of a plain VM. Tenon's own tags win over the class's, and those over the settings'.
pub fn tags(claim: &Claim, class: &Class, options: &Options) -> Tags {
    merge(claim, class, options, [])
}

pub fn machine_tags(claim: &Claim, class: &Class, options: &Options) -> Tags {
    merge(claim, class, options, [(CLAIM_TAG, claim.name.as_str()), (CLAIM_UID_TAG, claim.uid.as_str())])
}

fn merge<const N: usize>(claim: &Claim, class: &Class, options: &Options, more: [(&str, &str); N]) -> Tags {
    let users = options.additional_tags.iter().chain(class.spec.tags.iter().flatten());
    let users = users.map(|(key, value)| (key.replace('/', "_"), value.as_str()));
    // A user's tag must not make an instance pass for another claim's.
    let users = users.filter(|(key, _)| ![CLAIM_TAG, CLAIM_UID_TAG].iter().any(|own| own.eq_ignore_ascii_case(key)));
    let pool = claim.labels.get(keys::NODE_POOL).map(|pool| (POOL_TAG, pool.as_str()));
    let own = [(CLUSTER_TAG, options.cluster_name.as_str()), ("compute.aks.billing", "linux")];
    let own = own.into_iter().chain(pool).chain(more).map(|(key, value)| (key.to_owned(), value));
    // Azure ignores the case of a key.
    let mut folded = BTreeMap::new();
    folded.extend(users.chain(own).map(|(key, value)| (key.to_lowercase(), (key, value.to_owned()))));
    folded.into_values().collect()
}

/// Karpenter's digest of what can change in place: 32-bit FNV-1a of JSON as Go writes it.
pub fn in_place_hash(claim: &Claim, class: &Class, options: &Options, is_machine: bool) -> Text {
    let mut identities = if is_machine { Vec::new() } else { options.node_identities.clone() };
    identities.sort();
    let tags = json!(tags(claim, class, options));
    let mut text = match Map::from_iter(identities.into_iter().map(|id| (id, json!({})))) {
        none if none.is_empty() => format!(r#"{{"tags":{tags}}}"#),
        identities => format!(r#"{{"identities":{},"tags":{tags}}}"#, json!(identities)),
    };
    for escaped in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        text = text.replace(escaped, &format!("\\u{:04x}", u32::from(escaped)));
    }
    let hash = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    hash.to_string().into()
}
