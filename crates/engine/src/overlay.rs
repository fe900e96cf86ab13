//! Each NodeOverlay's status, and the prices that providers must know of.

use std::collections::BTreeMap;

use serde_json::json;
use tenon_api::{Condition, ConditionStatus, NodeClaim};
use tenon_inventory::{Kind, OverlayProblem};
use tenon_provider::Market;

use crate::{
    ObjectRef, node_class,
    step::{Step, name_of},
};

pub fn step(step: &mut Step) {
    // Whether two overlays conflict depends on the catalogs.
    if !step.config.node_overlay || step.memory.catalogs.values().any(|state| state.awaited) {
        return;
    }
    let problems = step.inventory.overlay_problems(&node_class::catalogs(step));
    for overlay in step.inventory.overlays() {
        let (name, generation) = (name_of(overlay), overlay.metadata.generation);
        let validation = |status| Condition::new(Condition::VALIDATION_SUCCEEDED, status, generation, step.now);
        let failed =
            |reason, problem: &OverlayProblem| validation(ConditionStatus::False).because(reason, &problem.to_string());
        let old = overlay.status.clone().unwrap_or_default().conditions;
        let mut conditions = old.clone();
        conditions.set(match problems.get(name) {
            None => validation(ConditionStatus::True),
            Some(problem @ OverlayProblem::Invalid(_)) => failed("RuntimeValidation", problem),
            Some(problem @ OverlayProblem::Conflict { .. }) => failed("Conflict", problem),
        });
        conditions.derive_ready(&[Condition::VALIDATION_SUCCEEDED], generation, step.now);
        if conditions != old {
            let target = ObjectRef::cluster_wide(Kind::NodeOverlay, name);
            step.patch_status(target, json!({"status": {"conditions": conditions}}), None);
        }
    }
}

/// The prices that overlays change for this claim.
pub fn prices(step: &Step, claim: &NodeClaim) -> BTreeMap<Market, f64> {
    let catalogs = step.config.node_overlay.then(|| step.inventory.overlaid(&node_class::catalogs(step)));
    let types = catalogs.iter().filter_map(|catalogs| catalogs.of_claim(claim)).flat_map(|catalog| &catalog.types);
    let offers = types.flat_map(|kind| kind.offerings.iter().map(move |offering| (kind, offering)));
    offers.filter(|(_, it)| it.price_overlaid).map(|(kind, it)| (Market::of(kind, it), it.price)).collect()
}
