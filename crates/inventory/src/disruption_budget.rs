//! PodDisruptionBudgets, as the eviction API applies them.

use jiff::Timestamp;
use tenon_model::Requirement;

use crate::{
    Inventory, PodRecord,
    error::{FieldError, Within},
    inventory::in_namespace,
    object::{Amount, PodDisruptionBudget},
    selector::label_requirements,
};

#[derive(Debug)]
pub(crate) struct BudgetRecord {
    /// `None` selects no pod, and an empty list every pod of the namespace.
    selector: Option<Vec<Requirement>>,
    allows_now: bool,
    never_allows: bool,
    always_evicts_unhealthy: bool,
}

impl BudgetRecord {
    pub fn new(PodDisruptionBudget { spec, status, .. }: &PodDisruptionBudget) -> Result<Self, FieldError> {
        let is = |amount: &Option<Amount>, text: &str| amount.as_ref().is_some_and(|amount| amount.0 == text);
        Ok(Self {
            selector: spec.selector.as_ref().map(label_requirements).transpose().within("spec.selector")?,
            allows_now: status.disruptions_allowed > 0,
            never_allows: is(&spec.max_unavailable, "0")
                || is(&spec.max_unavailable, "0%")
                || is(&spec.min_available, "100%"),
            always_evicts_unhealthy: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        })
    }

    fn selects(&self, pod: &PodRecord) -> bool {
        self.selector.as_ref().is_some_and(|all| all.iter().all(|requirement| requirement.matches(&pod.labels)))
    }
}

impl Inventory {
    /// An eviction of the pod would be refused now.
    pub fn is_held_by_budget(&self, pod: &PodRecord, now: Timestamp) -> bool {
        self.budget_refuses(pod, now, |budget| !budget.allows_now)
    }

    /// An eviction of the pod would be refused however many other pods were ready.
    pub(crate) fn is_pinned_by_budget(&self, pod: &PodRecord, now: Timestamp) -> bool {
        self.budget_refuses(pod, now, |budget| budget.never_allows)
    }

    fn budget_refuses(&self, pod: &PodRecord, now: Timestamp, refuses: impl Fn(&BudgetRecord) -> bool) -> bool {
        let mut budgets = in_namespace(&self.budgets, &pod.name.namespace).filter(|budget| budget.selects(pod));
        let Some(budget) = budgets.next().filter(|_| pod.is_evictable(now)) else { return false };
        let is_exempt = budget.always_evicts_unhealthy && pod.ready == Some(false);
        // The API server evicts no pod that has several budgets.
        budgets.next().is_some() || (!is_exempt && refuses(budget))
    }
}
