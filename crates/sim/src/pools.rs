//! Pools, their rules for disruption, and users' edits to them.

use serde_json::{Value, json};
use tenon_api::PoolNotes;
use tenon_engine::{ObjectRef, Request, Write};
use tenon_inventory::Kind;

use crate::{
    scenario::{NODE_CLASS, STARTUP_TAINT},
    server::text,
    world::World,
};

/// A template label that users change. The pool's nodes drift, or follow in place.
pub const IMAGE: &str = "example.com/image";
/// A template taint that has the same value as [`IMAGE`], in the pools that change nodes in place.
pub const EDITION_TAINT: &str = "example.com/edition";
pub const IN_PLACE: &str = "tenon.sh/in-place";
pub const STATIC_POOL: &str = "fixed";
/// A static pool never has fewer replicas.
pub const LEAST_REPLICAS: usize = 1;

impl World {
    pub fn node_spec(&mut self) -> Value {
        let class = json!({"group": NODE_CLASS.group, "kind": NODE_CLASS.kind, "name": "class"});
        let expire_after = if self.script.chance(0.15) { "3m" } else { "Never" };
        let mut spec = json!({"nodeClassRef": class, "requirements": [], "expireAfter": expire_after});
        if self.script.chance(0.4) {
            spec["startupTaints"] = json!([{"key": STARTUP_TAINT, "effect": "NoSchedule"}]);
        }
        if self.script.chance(0.4) {
            spec["terminationGracePeriod"] = self.script.one_of(["20s", "90s"]).into();
        }
        spec
    }

    /// A pool that comes back has the budgets that it had, so a stale view of them is no excuse.
    pub fn create_pool(&mut self, name: &str) {
        let drawn = self.draw_budgets();
        let budgets = self.audit.budgets.entry(name.to_owned()).or_insert(drawn).clone();
        let policy =
            self.script.one_of(["WhenEmpty", "Balanced", "WhenEmptyOrUnderutilized", "WhenEmptyOrUnderutilized"]);
        let after = self.script.one_of(["0s", "0s", "30s", "Never"]);
        let mut spec = json!({
            "template": {"metadata": {"labels": {IMAGE: "first"}}, "spec": self.node_spec()},
            "disruption": {"consolidationPolicy": policy, "consolidateAfter": after, "budgets": budgets},
        });
        match name {
            STATIC_POOL => spec["replicas"] = self.draw_replicas().into(),
            "preferred" => spec["weight"] = 10.into(),
            _ => spec["weight"] = 1.into(),
        }
        // These pools keep their nodes long enough to see several edits.
        let annotations = json!({IN_PLACE: (after == "Never").to_string()});
        let pool = json!({"metadata": {"annotations": annotations}, "spec": spec});
        self.server.create(Kind::NodePool, name, &pool, self.now);
    }

    fn draw_budgets(&mut self) -> Vec<Value> {
        let mut budgets = vec![json!({"nodes": self.script.one_of(["1", "10%", "2", "100%"])})];
        if self.script.chance(0.25) {
            budgets.push(json!({"nodes": "0", "reasons": [self.script.one_of(["Empty", "Drifted", "Underutilized"])]}));
        }
        budgets
    }

    fn draw_replicas(&mut self) -> usize {
        self.script.number(LEAST_REPLICAS..LEAST_REPLICAS + 2)
    }

    pub fn edit_templates(&mut self) {
        let edition = self.serial.to_string();
        for pool in self.server.list(Kind::NodePool) {
            let mut template = json!({"metadata": {"labels": {IMAGE: edition}}});
            if pool.metadata("annotations")[IN_PLACE] == "true" {
                let taint = json!({"key": EDITION_TAINT, "value": edition, "effect": "PreferNoSchedule"});
                template["spec"] = json!({"taints": Vec::from_iter((!self.serial.is_multiple_of(3)).then_some(taint))});
            }
            if self.script.chance(0.8) {
                self.server.edit(Kind::NodePool, pool.name(), &json!({"spec": {"template": template}}));
            }
        }
    }

    pub fn resize_static_pool(&mut self) {
        let patch = json!({"spec": {"replicas": self.draw_replicas()}});
        self.server.edit(Kind::NodePool, STATIC_POOL, &patch);
    }

    /// A pool's notes expire up to hours after the last fault. Each such write shortens them, so it cannot recur.
    pub fn expires_a_note(&self, request: &Request) -> bool {
        let Request::Write(target @ ObjectRef { kind: Kind::NodePool, .. }, Write::Patch(patch)) = request else {
            return false;
        };
        let Some(pool) = self.server.get(Kind::NodePool, &target.name.name) else { return false };
        let stored = text(&pool.metadata("annotations")[PoolNotes::ANNOTATION]);
        let wanted = patch["metadata"]["annotations"].get(PoolNotes::ANNOTATION);
        wanted.is_some_and(|wanted| text(wanted).len() < stored.len())
    }

    /// Lifts the budgets that allow nothing, and the expiry that would never let the fleet rest.
    pub fn calm_pools(&mut self) {
        for (name, budgets) in &mut self.audit.budgets {
            budgets.truncate(1);
            let spec = json!({"disruption": {"budgets": budgets}, "template": {"spec": {"expireAfter": "Never"}}});
            self.server.edit(Kind::NodePool, name, &json!({"spec": spec}));
        }
    }
}
