//! One look at a workload cluster: every write that is due, within the budgets.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tenon_api::NodeTaint;
use tenon_model::{ObjectName, Text};

use crate::{
    decide::Case,
    hierarchy::Hierarchy,
    members::{Member, groups},
    node::Node,
    object::Kind,
    pacing::{Budget, recent_evictors},
};

/// With its gate on, Cluster API answers a change to a Node within a second or two.
const UPSTREAM_GRACE: SignedDuration = SignedDuration::from_secs(20);

/// A workload cluster's Nodes, and what earlier rounds found. Losing the latter costs only time.
#[derive(Default)]
pub struct Fleet {
    pub nodes: BTreeMap<Text, Node>,
    /// By Node UID, the taints whose pods are known to be gone.
    pub emptied: HashMap<Text, Vec<NodeTaint>>,
    /// By Node UID, since when Cluster API has failed to restore a taint.
    lagging: HashMap<Text, Timestamp>,
}

pub struct Write {
    pub node: Text,
    pub patch: Value,
    /// The name and version of a Machine that must not have changed.
    pub machine: Option<(Text, Text)>,
}

/// A Node that keeps others waiting until its intolerant pods are gone.
pub struct Evicting {
    pub node: Text,
    pub uid: Text,
    pub taints: Vec<NodeTaint>,
}

#[derive(Default)]
pub struct Round {
    pub writes: Vec<Write>,
    pub evicting: Vec<Evicting>,
    /// How many Nodes wait for their budget.
    pub waiting: usize,
    /// Why some Nodes are left as they are.
    pub holds: BTreeSet<String>,
    /// The next round may differ even if no object changes.
    pub depends_on_time: bool,
}

impl Fleet {
    pub fn replace(&mut self, nodes: impl Iterator<Item = Node>) {
        let succeed = |node: Node| {
            let earlier = self.nodes.get(&node.name);
            (node.name.clone(), node.succeeding(earlier))
        };
        self.nodes = nodes.map(succeed).collect();
    }

    /// Returns whether more than its version changed. A state that is older than the known one is ignored.
    pub fn apply(&mut self, node: Node) -> bool {
        let earlier = self.nodes.get(&node.name);
        if earlier.is_some_and(|earlier| node.is_older_than(earlier)) {
            return false;
        }
        let node = node.succeeding(earlier);
        let earlier = self.nodes.insert(node.name.clone(), node.clone());
        earlier.is_none_or(|mut earlier| {
            earlier.version = node.version.clone();
            earlier != node
        })
    }

    pub fn round(&mut self, hierarchy: &Hierarchy, cluster: &ObjectName, budget: Budget, now: Timestamp) -> Round {
        let mut round = Round::default();
        let groups = groups(&self.nodes, hierarchy, cluster, &mut round.holds).unwrap_or_else(|hold| {
            round.holds.insert(hold);
            Vec::new()
        });
        let (mut was_emptied, was_lagging) = (std::mem::take(&mut self.emptied), std::mem::take(&mut self.lagging));
        for members in groups {
            let mut evicting = Vec::new();
            for Member { node, .. } in &members {
                let taints = recent_evictors(node, now);
                if was_emptied.remove(&node.uid).is_some_and(|emptied| emptied == taints) {
                    self.emptied.insert(node.uid.clone(), taints);
                } else if !taints.is_empty() {
                    evicting.push(Evicting { node: node.name.clone(), uid: node.uid.clone(), taints });
                }
            }
            let busy: BTreeSet<_> = evicting.iter().map(|entry| entry.node.clone()).collect();
            let allowed = budget.of(members.len());
            let (mut free, waiting_before) = (allowed.saturating_sub(busy.len()), round.waiting);
            for member @ Member { node, owner, chain } in &members {
                let resolved = match member.resolve() {
                    Ok(resolved) => resolved,
                    Err(hold) => {
                        round.holds.insert(hold);
                        continue;
                    }
                };
                let lagging_since = was_lagging.get(&node.uid).copied().unwrap_or(now);
                let upstream_is_overdue = now.duration_since(lagging_since) >= UPSTREAM_GRACE;
                let is_in_pool = chain.group.kind == Kind::MachinePool;
                let is_busy = busy.contains(&node.name);
                let may_evict = free > 0 || (is_busy && allowed > 0);
                let decision =
                    Case { node, owner, is_in_pool, resolved: &resolved, upstream_is_overdue, now }.decide(may_evict);
                free -= usize::from(decision.evicts && may_evict && !is_busy);
                round.waiting += usize::from(decision.evicts && !may_evict);
                self.lagging.extend(decision.upstream_lags.then(|| (node.uid.clone(), lagging_since)));
                let needs_machine = decision.takes_over && owner.kind == Kind::Machine;
                let machine = needs_machine.then(|| (owner.name.name.clone(), owner.version.clone()));
                round.writes.extend(decision.patch.map(|patch| Write { node: node.name.clone(), patch, machine }));
            }
            if round.waiting > waiting_before {
                round.evicting.append(&mut evicting);
            }
        }
        round.depends_on_time = !round.evicting.is_empty() || !self.lagging.is_empty();
        round
    }
}
