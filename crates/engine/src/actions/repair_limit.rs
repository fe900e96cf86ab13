//! When more than one node in five is broken, the cause is rarely the nodes, so none is replaced. Karpenter's rule.

use tenon_api::{NodeClaim, keys};
use tenon_inventory::NodeRecord;

use crate::{context::Context, event::EventReason, objects::claim::pool_name};

const ONE_IN: usize = 5;

/// Returns whether this node may be replaced. If not, tells users.
pub fn check(cx: &mut Context, claim: &NodeClaim, node: &NodeRecord, is_broken: impl Fn(&NodeRecord) -> bool) -> bool {
    let pool = pool_name(claim);
    let is_peer = |other: &&NodeRecord| pool.is_empty() || other.label(keys::NODE_POOL) == Some(&pool);
    let peers = || cx.inventory.nodes().filter(is_peer);
    let all = peers().count();
    let broken = peers().filter(|peer| is_broken(peer)).count();
    let is_allowed = broken <= all.div_ceil(ONE_IN);
    if !is_allowed {
        cx.event(node, EventReason::NodeRepairBlocked, || {
            format!("{broken} of {all} nodes are unhealthy, which is over 20%; look for a cause that they share")
        });
    }
    is_allowed
}
