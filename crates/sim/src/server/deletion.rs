//! Deletions, grace periods and evictions.

use std::rc::Rc;

use jiff::Timestamp;
use serde_json::json;
use tenon_inventory::Kind;

use super::{CONFLICT, Record, Server, TOO_MANY_REQUESTS, next_generation};
use crate::clock::{seconds, stamp};

impl Server {
    pub(crate) fn delete(&mut self, old: &Rc<Record>, grace_seconds: Option<i64>, now: Timestamp) {
        let (grace, end) = match (old.deletion(), old.metadata("deletionGracePeriodSeconds").as_i64()) {
            (Some(end), Some(current)) => {
                let Some(shorter) = grace_seconds.filter(|wanted| *wanted < current) else { return };
                let end = end - seconds(current - shorter);
                if end < now { (shorter.min(1), now) } else { (shorter, end) }
            }
            _ if old.target.kind == Kind::Pod && !old.node().is_empty() => {
                let grace = grace_seconds.unwrap_or(old.grace_seconds());
                (grace, now + seconds(grace))
            }
            _ => (0, now),
        };
        let mut object = old.json.clone();
        object["metadata"]["deletionTimestamp"] = stamp(end).into();
        object["metadata"]["deletionGracePeriodSeconds"] = grace.into();
        if !old.is_deleting() {
            next_generation(&mut object);
        }
        self.replace(old, object);
    }

    /// Budgets select pods by the label `app`.
    pub(crate) fn budget_of(&self, pod: &Record) -> Option<&Rc<Record>> {
        self.all(Kind::PodDisruptionBudget).find(|budget| budget.spec("selector")["matchLabels"]["app"] == pod.app())
    }

    /// The budget is charged before the UID is compared.
    pub(super) fn evict(&mut self, pod: &Rc<Record>, uid: &str, now: Timestamp) -> Result<(), u16> {
        let counts = !pod.is_deleting() && pod.status("phase") == "Running";
        if let Some(budget) = self.budget_of(pod).filter(|_| counts).cloned() {
            let number = |field| budget.status(field).as_i64().unwrap_or(0);
            let is_met = number("desiredHealthy") > 0 && number("currentHealthy") >= number("desiredHealthy");
            if pod.is_ready() || !is_met {
                let is_stale = budget.status("observedGeneration") != budget.metadata("generation");
                if is_stale || number("disruptionsAllowed") == 0 {
                    return Err(TOO_MANY_REQUESTS);
                }
                let status = json!({"status": {"disruptionsAllowed": number("disruptionsAllowed") - 1}});
                self.edit(Kind::PodDisruptionBudget, budget.name(), &status);
            }
        }
        if pod.uid() != uid {
            return Err(CONFLICT);
        }
        self.delete(pod, None, now);
        Ok(())
    }
}
