//! Gives nodes their new NoExecute taints, as fast as their pools' budgets for drift allow.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use tenon_api::{NodeClaim, keys};
use tenon_inventory::{Kind, NodeRecord};
use tenon_model::{DisruptionInput, Taint, Text};

use super::{outfit, write_node};
use crate::{
    ObjectRef, Version,
    agenda::Job,
    mirror::stored_version,
    provision,
    step::{Step, Subject, label_of, name_of},
};

/// Nodes that become due within this time share one count of the budgets.
const GATHER: SignedDuration = SignedDuration::from_secs(1);
/// Budgets open, and protection ends, for many reasons.
const POLL: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub struct Rollout {
    /// By claim, the taints that its Node waits for.
    waiting: BTreeMap<Text, Vec<Taint>>,
    /// By Node, its pool and the version that was patched. The patch may land for as long as the Node has that version.
    sent: BTreeMap<Text, (Text, Option<Version>)>,
}

impl Rollout {
    pub fn forget(&mut self, claim: &str) {
        self.waiting.remove(claim);
    }
}

pub(super) fn enqueue(step: &mut Step, claim: &NodeClaim, taints: Vec<Taint>) {
    step.memory.rollout.waiting.insert(name_of(claim).into(), taints);
    hurry(step);
}

pub(super) fn hurry(step: &mut Step) {
    step.memory.agenda.wake_at(Job::Rollout, step.now + GATHER);
}

/// The Nodes, with their pools, that may be evicting although they do not show it yet.
fn unseen<'a>(step: &'a Step) -> impl Iterator<Item = (&'a Text, &'a (Text, Option<Version>))> {
    let is_unchanged = |node: &Text, version: Option<Version>| {
        stored_version(step.inventory, &ObjectRef::cluster_wide(Kind::Node, node)) == version
            && step.inventory.node(node).is_some_and(|node| !node.is_evicting())
    };
    step.memory.rollout.sent.iter().filter(move |(node, (_, version))| is_unchanged(node, *version))
}

/// Keeps moves from spending what a patch under way has spent.
pub fn charge(step: &Step, review: &mut DisruptionInput) {
    for (_, (pool, _)) in unseen(step) {
        let budgets = review.pools.get_mut(pool).into_iter().flat_map(|rules| &mut rules.budgets);
        budgets.for_each(|allowance| allowance.nodes = allowance.nodes.saturating_sub(1));
    }
}

pub fn step(step: &mut Step) {
    let inventory = step.inventory;
    step.memory.rollout.sent = unseen(step).map(|(node, patch)| (node.clone(), patch.clone())).collect();
    let live = |name: &Text| inventory.claim(name).filter(|claim| claim.metadata.deletion_timestamp.is_none());
    step.memory.rollout.waiting.retain(|name, _| live(name).is_some());
    if step.memory.rollout.waiting.is_empty() {
        return;
    }
    step.has_come(step.now + POLL);
    // The budgets do not yet show a move that is marking its nodes.
    if step.config.disruption.paused || step.memory.disruption.is_marking() {
        return;
    }
    let budgets = provision::with_inputs(step, |inputs| inventory.taint_budgets(inputs));
    let mut spent = BTreeMap::<Text, u32>::new();
    step.memory.rollout.sent.values().for_each(|(pool, _)| *spent.entry(pool.clone()).or_default() += 1);
    let due = step.memory.rollout.waiting.iter().filter_map(|(name, taints)| {
        let claim = live(name)?;
        let (pool, node) = (label_of(claim, keys::NODE_POOL), inventory.node_of(claim)?);
        let allowance = *budgets.get(&pool).filter(|nodes| **nodes > 0 && !node.is_leaving())?;
        Some((inventory.pods_evicted_by(node, taints, step.now).next().is_some(), pool, allowance, claim, node))
    });
    let mut due: Vec<_> = due.collect();
    // Nodes that lose no pod use up nothing, so they go first.
    due.sort_by_key(|(evicts, ..)| *evicts);
    for (_, pool, allowance, claim, node) in due {
        let is_repeat = step.memory.rollout.sent.contains_key(node.name());
        let spent = spent.entry(pool.clone()).or_default();
        if *spent - u32::from(is_repeat) < allowance && taint(step, claim, node) {
            *spent += u32::from(!is_repeat);
            step.memory.rollout.sent.insert(node.name().clone(), (pool, stored_version(inventory, &node.target())));
        }
    }
}

/// Returns whether it sent a patch that evicts pods.
fn taint(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) -> bool {
    let Some(wanted) = outfit(step, claim, &[]).filter(|_| !node.is_unreadable()) else { return false };
    let (inventory, taints) = (step.inventory, wanted.evictors(claim, node));
    let list = || taints.iter().map(Taint::to_string).collect::<Vec<_>>().join(", ");
    if taints.is_empty() || !step.can_send(&node.target()) {
        return false;
    }
    if inventory.is_protected_from(node, &taints, step.now) {
        let message = || format!("The taint {} waits while the Node or a pod has {}", list(), keys::DO_NOT_DISRUPT);
        step.inform(node, "TaintPostponed", message);
        return false;
    }
    let pods = inventory.pods_evicted_by(node, &taints, step.now).count();
    if pods > 0 {
        step.inform(node, "TaintEvicting", || format!("Setting the taint {}; pods that it evicts: {pods}", list()));
    }
    let evicting = taints.iter().cloned().chain(node.evicting_taints()).map(|taint| (taint.key, taint.effect));
    write_node(step, claim, node, &wanted, &[], (pods > 0).then(|| evicting.collect())) && pods > 0
}
