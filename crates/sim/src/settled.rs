//! What must hold long after the last fault.

use jiff::SignedDuration;
use serde_json::Value;
use tenon_api::keys;
use tenon_inventory::{HELD, HELD_UNTIL, HOLD_TAINT, Kind, OUTGOING};

use crate::{
    Rule, Violation,
    cloud::{Machine, Origin},
    cluster::gangs::{GANG_POOL, is_member},
    invariants::require,
    pools::{EDITION_TAINT, IMAGE},
    scenario::CALM,
    server::{Record, items, text},
    world::World,
};

/// Longer than any retry, batch or collection takes to come round.
pub const QUIET: SignedDuration = SignedDuration::from_mins(10);

fn expect(holds: bool, object: &Record, otherwise: &str) -> Result<(), Violation> {
    require(holds, Rule::Settles, || format!("{} {otherwise}", object.target))
}

impl World {
    pub fn check_settled(&self) -> Result<(), Violation> {
        self.check_gangs_run()?;
        for object in [Kind::NodeClaim, Kind::Node, Kind::Pod].into_iter().flat_map(|kind| self.server.all(kind)) {
            expect(!object.is_deleting(), object, "is still being deleted")?;
            // The scheduler would have bound a daemon if its node had room, and no gang that fits is waiting.
            let has_no_room = (object.is_daemon() || is_member(object)) && object.node().is_empty();
            expect(object.is_ready() || has_no_room, object, "is not Ready")?;
        }
        for claim in self.server.all(Kind::NodeClaim) {
            let machine = self.cloud.machine(text(claim.status("providerID")));
            expect(machine.is_some_and(|machine| machine.stopped.is_none()), claim, "has no instance")?;
            expect(self.server.get(Kind::Node, text(claim.status("nodeName"))).is_some(), claim, "has no Node")?;
            expect(claim.condition("DisruptionReason").is_empty(), claim, "still has a DisruptionReason")?;
        }
        // Every pod runs, so none can have a nomination that still counts.
        for node in self.server.all(Kind::Node) {
            let is_held = [HELD, HELD_UNTIL].iter().any(|key| !node.metadata("annotations")[key].is_null())
                || node.taints().iter().any(|taint| taint["key"] == HOLD_TAINT)
                || node.spec("unschedulable") == true;
            expect(!is_held, node, "is still held")?;
            let is_mark = |taint: &Value| taint["key"] == keys::DISRUPTED_TAINT || taint["key"] == OUTGOING;
            expect(!node.taints().iter().any(is_mark), node, "is still tainted")?;
        }
        self.check_leaks()?;
        self.server.all(Kind::NodePool).try_for_each(|pool| self.check_converged(pool))?;
        let Some((time, target)) = &self.last_write else { return Ok(()) };
        require(*time + QUIET <= self.now, Rule::Settles, || format!("the engine still writes to {target}"))
    }

    /// Only the scenario's own orphans may stay, and only if they are so many that collection must stop and alert.
    fn check_leaks(&self) -> Result<(), Violation> {
        let existing = self.cloud.machines.iter().filter(|machine| machine.exists_at(self.now));
        let tagged: Vec<_> = existing.filter(|machine| machine.origin != Origin::Foreign).collect();
        let orphans = tagged.iter().filter(|machine| machine.origin == Origin::Orphan).count();
        let alerts = self.processes.values().any(|process| process.engine.view().gauges().is_collection_blocked);
        // To a process that has never seen an instance with a claim, these could be another cluster's.
        let was_listed = |machine: &Machine| {
            let is_claimed = matches!(machine.origin, Origin::Claim(_));
            is_claimed && machine.exists_at(machine.launched.max(self.last_takeover).max(CALM) + QUIET)
        };
        let may_be_foreign = orphans > 1 && orphans == tagged.len() && !self.cloud.machines.iter().any(was_listed);
        let must_stop = (orphans > 3 && orphans * 5 > tagged.len()) || (may_be_foreign && alerts);
        for machine in tagged {
            let may_stay = self.claim_of(machine).is_some() || (must_stop && machine.origin == Origin::Orphan);
            require(may_stay, Rule::Settles, || format!("the instance {} has leaked", machine.name))?;
        }
        require(alerts == must_stop, Rule::Settles, || format!("with {orphans} orphans, the alert is {alerts}"))
    }

    fn check_converged(&self, pool: &Record) -> Result<(), Violation> {
        let (replicas, count) = (pool.spec("replicas").as_u64(), self.claims_of(pool.name()).count() as u64);
        require(replicas.is_none_or(|it| it == count), Rule::Converges, || {
            format!("{} has {count} claims", pool.target)
        })?;
        let consolidates = replicas.is_none() && pool.spec("disruption")["consolidateAfter"] != "Never";
        for claim in self.claims_of(pool.name()) {
            let node = self.server.get(Kind::Node, text(claim.status("nodeName")));
            let is_edition = |taint: &&Value| taint["key"] == EDITION_TAINT;
            let edition = node.and_then(|node| node.taints().iter().find(is_edition));
            let wanted_edition = items(&pool.spec("template")["spec"]["taints"]).iter().find(is_edition);
            let is_drifted = claim.metadata("labels")[IMAGE] != pool.spec("template")["metadata"]["labels"][IMAGE];
            let is_empty = self.is_empty(text(claim.status("nodeName")));
            let may_stay = pool.name() == GANG_POOL && !is_empty && self.may_gangs_stay();
            let has_image = node.is_some_and(|node| node.metadata("labels")[IMAGE] == claim.metadata("labels")[IMAGE]);
            let flaws = [
                (!has_image || edition != wanted_edition, "unlike its pool's template"),
                (is_drifted && !may_stay, "drifted"),
                (claim.expiry().is_some_and(|expiry| expiry <= self.now), "expired"),
                (consolidates && is_empty, "empty"),
            ];
            for (applies, flaw) in flaws {
                require(!applies, Rule::Converges, || format!("{} is still {flaw}", claim.target))?;
            }
        }
        Ok(())
    }
}
