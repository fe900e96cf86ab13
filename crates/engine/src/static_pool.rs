//! Keeps a pool with `replicas` at that many claims.

mod order;
mod scaling;

use tenon_api::{NodeClaim, NodePool, keys};
use tenon_model::{PoolRequirement, Requirement, ValueSet};

pub use self::scaling::{StaticPools, step};
use crate::{provision::claim_from_template, step::name_of};

/// A claim with the template's requirements and no requests, so the provider chooses freely among them.
pub fn claim_for(pool: &NodePool, name: &str) -> NodeClaim {
    let mut labels = pool.node_labels();
    let stated = pool.spec.template.spec.model_requirements();
    let custom = stated.iter().map(|each| &each.requirement).filter(|each| is_custom(&each.key));
    let open = ValueSet::by_key(custom.filter(|each| !labels.contains_key(&each.key)));
    labels.extend(open.into_iter().filter_map(|(key, values)| Some((key, values.example()?))));
    let mut claim = claim_from_template(pool, name, &labels);
    let own = Requirement::equals(keys::NODE_POOL, name_of(pool));
    claim.spec.node.requirements.push((&PoolRequirement::from(own)).into());
    claim
}

/// No provider or kubelet sets this label, so the claim must.
fn is_custom(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    ["node-restriction.kubernetes.io", "node-role.kubernetes.io", "kops.k8s.io"]
        .iter()
        .any(|free| domain.ends_with(free))
        || !domain.split('.').any(|part| matches!(part, "karpenter" | "kubernetes" | "k8s"))
}
