//! Each NodeOverlay's status.

use serde_json::json;
use tenon_api::{Condition, ConditionStatus};
use tenon_inventory::{Kind, OverlayProblem};

use crate::{
    context::Context,
    objects::{ObjectRef, name_of},
};

pub fn reconcile(cx: &mut Context) {
    // Whether two overlays conflict depends on the catalogs.
    if !cx.config.node_overlay || cx.shared.catalogs.is_any_awaited() {
        return;
    }
    let problems = cx.inventory.overlay_problems(&cx.shared.catalogs.by_pool(cx.inventory, cx.config));
    for overlay in cx.inventory.overlays() {
        let generation = overlay.metadata.generation;
        let validation = |status| Condition::new(Condition::VALIDATION_SUCCEEDED, status, generation, cx.now);
        let failed =
            |reason, problem: &OverlayProblem| validation(ConditionStatus::False).because(reason, &problem.to_string());
        let old = overlay.status.clone().unwrap_or_default().conditions;
        let mut conditions = old.clone();
        conditions.set(match problems.get(name_of(overlay)) {
            None => validation(ConditionStatus::True),
            Some(problem @ OverlayProblem::Invalid(_)) => failed("RuntimeValidation", problem),
            Some(problem @ OverlayProblem::Conflict { .. }) => failed("Conflict", problem),
        });
        conditions.derive_ready(&[Condition::VALIDATION_SUCCEEDED], generation, cx.now);
        if conditions != old {
            let object = ObjectRef::cluster_wide(Kind::NodeOverlay, name_of(overlay));
            cx.patch_status(object, json!({"status": {"conditions": conditions}}));
        }
    }
}
