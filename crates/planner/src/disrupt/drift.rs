//! Replaces drifted nodes in batches, whatever that costs. No pod is planned onto another drifted node.

use tenon_model::{DisruptionReason, Node, Policy};

use super::{
    candidates::{Candidates, pool_of},
    stage::Stage,
};
use crate::{OrderedMap, place::fleet::HostId};

/// Nodes of a batch that get a trial of their own if the batch yields no move.
const MOST_TRIED_ALONE: usize = 8;

/// Nodes without pods first, then those that have drifted longest.
pub fn sort(candidates: &Candidates, nodes: &mut [&Node]) {
    let since = |node: &Node| Some(candidates.standing(node)?.0.drift.as_ref()?.since);
    nodes.sort_by_cached_key(|node| (!node.is_empty(), since(node)));
}

/// Takes nodes in the order of [`sort`]. Returns the drifted hosts, if any is being replaced.
pub fn replace(stage: &mut Stage, nodes: &[&Node]) -> Vec<HostId> {
    let drifted = nodes.iter().filter(|node| stage.candidates.is_drifted(node));
    let drifted: Vec<_> = drifted.map(|node| stage.hosts[node.name.as_str()]).collect();
    drifted.iter().for_each(|host| stage.fleet.set_shut(*host, true));
    let mut by_pool = OrderedMap::<_, Vec<_>>::default();
    for &host in drifted.iter().filter(|host| stage.candidates.policy(stage.node(**host)) != Policy::Static) {
        by_pool
            .entry(pool_of(stage.node(host)))
            .or_default()
            .extend(stage.may_go(host, DisruptionReason::Drifted).then_some(host));
    }
    let moves_before = stage.moves.all.len();
    for (pool, hosts) in by_pool {
        let (mut rest, allowed) = (hosts.as_slice(), stage.candidates.allowance(pool, DisruptionReason::Drifted));
        while !rest.is_empty() && stage.candidates.allowance(pool, DisruptionReason::Drifted) > 0 {
            let size =
                stage.move_size(rest.iter().copied()).min(stage.candidates.allowance(pool, DisruptionReason::Drifted));
            let batch;
            (batch, rest) = rest.split_at(size);
            let mut search =
                stage.search(DisruptionReason::Drifted, stage.work * size as u64 / drifted.len().min(allowed) as u64);
            search.start_from(batch, stage.cast.problem.snapshot.seed);
            // A search narrows down to its first node. If that one cannot go, it must not hold up the others.
            for &host in batch.iter().skip(1).take(MOST_TRIED_ALONE) {
                if search.best.is_none() {
                    search.start_from(&[host], stage.cast.problem.snapshot.seed);
                }
            }
            if let Some(found) = search.best {
                stage.commit(DisruptionReason::Drifted, found);
            }
        }
    }
    if stage.moves.all.len() > moves_before {
        return drifted;
    }
    drifted.into_iter().for_each(|host| stage.reopen(host));
    Vec::new()
}
