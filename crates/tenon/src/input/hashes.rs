//! Keeps a cluster's nodes from looking drifted because their pool was cut down.
//!
//! A template's annotations count for its hash, but other people's never leave the cluster.

use std::collections::BTreeMap;

use kube::ResourceExt;
use tenon_api::{NodeClaim, NodePool, keys};
use tenon_inventory::{Inventory, Object, ObjectError};

use super::pool_name;

/// Gives the claims that match a pool's whole template the hash of what is left of it.
pub fn follow_redaction(inventory: &mut Inventory, is_stored: impl Fn(&str) -> bool) -> Result<(), ObjectError> {
    let change = |pool: &NodePool| {
        pool.spec.template.metadata.annotations.as_ref().filter(|_| is_stored(pool_name(pool)))?;
        let (whole, left) = (pool.annotations().get(keys::NODE_POOL_HASH)?, pool.hash());
        (*whole != left).then(|| (pool.name_any(), (whole.clone(), left)))
    };
    let changes: BTreeMap<_, _> = inventory.pools().filter_map(|pool| change(pool)).collect();
    let restamped = |claim: &NodeClaim| {
        let (whole, left) = changes.get(claim.labels().get(keys::NODE_POOL)?)?;
        let hash = claim.annotations().get(keys::NODE_POOL_HASH)?;
        // A claim from before the annotations were added has the second hash, and has drifted.
        let (_, other) = [(whole, left), (left, whole)].into_iter().find(|(own, _)| *own == hash)?;
        let mut claim = claim.clone();
        claim.annotations_mut().insert(keys::NODE_POOL_HASH.into(), other.clone());
        Some(claim)
    };
    let claims: Vec<_> = inventory.claims().filter_map(|claim| restamped(claim)).collect();
    claims.into_iter().try_for_each(|claim| inventory.apply(Object::NodeClaim(claim.into())))
}
