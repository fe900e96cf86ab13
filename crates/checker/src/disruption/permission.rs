//! Whether each node may go, for its move's cause and within its pool's budgets.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Blocker, Cause, Move, Node, NodeStage, Policy, PoolRules, Role, Standing};

use super::Case;
use crate::{Rule, Violation};

impl<'a> Case<'a> {
    pub(super) fn standing(&self, node: &Node) -> Result<(&'a Standing, &'a PoolRules), Violation> {
        let standing = self.review.nodes.get(&node.name).filter(|_| node.stage == NodeStage::Running);
        let rules = node.pool.as_ref().and_then(|pool| self.review.pools.get(pool));
        standing.zip(rules).ok_or_else(|| Rule::Standing.broken(format!("{} has no standing", node.name)))
    }

    pub(super) fn check_permissions(&self) -> Result<(), Violation> {
        let (moves, outgoing) = (&self.disruption.moves, &self.disruption.outgoing);
        let mut seen = BTreeSet::new();
        for name in moves.iter().flat_map(|each| &each.nodes).chain(outgoing) {
            Rule::EachNodeOnce.demands(seen.insert(name), || format!("{name} goes twice"))?;
            self.standing(self.node(name)?)?;
            Rule::Paused.demands(!self.review.settings.paused, || format!("{name} goes during a pause"))?;
        }
        let mut taken = BTreeMap::new();
        for each in moves {
            Rule::EachNodeOnce.demands(!each.nodes.is_empty(), || "a move removes nothing".to_owned())?;
            for name in &each.nodes {
                let node = self.node(name)?;
                self.check_cause(each, node)?;
                self.check_unblocked(each.cause, node)?;
                let count = taken.entry(&node.pool).or_insert(0);
                *count += 1;
                let allowed = self.standing(node)?.1.allowances[each.cause as usize].nodes;
                Rule::Allowance.demands(*count <= allowed, || {
                    format!("{name} is number {count} of its pool, and {:?} allows {allowed}", each.cause)
                })?;
            }
        }
        Ok(())
    }

    fn check_cause(&self, each: &Move, node: &Node) -> Result<(), Violation> {
        let ((standing, rules), name, cause) = (self.standing(node)?, &node.name, each.cause);
        let (applies, is_allowed) = match cause {
            Cause::Drifted => (standing.drift.is_some(), true),
            Cause::Empty => (
                node.pods
                    .iter()
                    .all(|pod| pod.terminating || pod.spec.daemon_set.is_some() || pod.role == Role::Static),
                !matches!(rules.policy, Policy::Never | Policy::Static),
            ),
            Cause::Underutilized => (true, matches!(rules.policy, Policy::WhenEmptyOrUnderutilized | Policy::Balanced)),
        };
        Rule::Cause.demands(applies, || format!("{name} is not {cause:?}"))?;
        let is_renewed_right =
            each.is_renewal == (rules.policy == Policy::Static) && (!each.is_renewal || each.nodes.len() == 1);
        Rule::Policy
            .demands(is_allowed && is_renewed_right, || format!("{name} goes as {cause:?} under {:?}", rules.policy))?;
        if cause == Cause::Drifted {
            return Ok(());
        }
        Rule::Restless.demands(standing.restless_until.is_none(), || format!("{name} is within consolidateAfter"))?;
        let names_it = |earlier: &Move| earlier.cause == cause && earlier.nodes.contains(name);
        let was_proposed = self.review.proposed.as_ref().is_none_or(|proposed| proposed.iter().any(names_it));
        Rule::Proposed.demands(was_proposed, || format!("{name} was not proposed as {cause:?}"))
    }

    fn check_unblocked(&self, cause: Cause, node: &Node) -> Result<(), Violation> {
        let (standing, name) = (self.standing(node)?.0, &node.name);
        let is_free = match &standing.blocker {
            None => true,
            Some(
                Blocker::PodProtected { .. }
                | Blocker::PodBudgets { .. }
                | Blocker::LocalVolume { .. }
                | Blocker::BarePod { .. },
            ) => cause == Cause::Drifted && standing.has_deadline,
            Some(_) => false,
        };
        Rule::Blocked.demands(is_free, || format!("{name} goes despite {:?}", standing.blocker))?;
        let placed: Vec<_> = self.plan.place.iter().filter(|it| it.node == *name).flat_map(|it| &it.pods).collect();
        for pod in self.snapshot.pending.iter().filter(|pod| placed.contains(&&pod.name)) {
            let yields = pod.role == Role::Buffer && cause == Cause::Drifted;
            Rule::Blocked.demands(yields, || format!("{name} goes, and the plan puts {} there", pod.name))?;
        }
        Ok(())
    }
}
