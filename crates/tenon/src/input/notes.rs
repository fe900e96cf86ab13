//! Notes on the parts of the input that a plan leaves out.

use std::sync::Arc;

use tenon_api::NodePool;
use tenon_inventory::{Inputs, Inventory, PodRecord, Unresolved};
use tenon_manifest::Manifests;
use tenon_model::Snapshot;

use super::pool_name;
use crate::terminal::{count, say};

/// More notes of one sort would push the plan off the screen.
const NOTES_SHOWN: usize = 5;

pub fn on_files(Manifests { skipped, repeated, empty_files, .. }: &Manifests) {
    if !skipped.is_empty() {
        let kinds: Vec<_> = skipped.iter().map(|(kind, number)| format!("{number} {kind}")).collect();
        say(
            "note",
            format!("skipped {} of other kinds: {}", count(skipped.values().sum(), "object"), kinds.join(", ")),
        );
    }
    say_some(empty_files.iter().map(|file| format!("{file} holds no objects")));
    say_some(repeated.iter().map(|(object, file)| format!("{object} is given again in {file}; the later one counts")));
}

pub fn say_some(notes: impl ExactSizeIterator<Item = String>) {
    let hidden = notes.len().saturating_sub(NOTES_SHOWN);
    notes.take(NOTES_SHOWN).for_each(|note| say("note", note));
    if hidden > 0 {
        say("note", format!("and {hidden} more like that"));
    }
}

pub fn on_snapshot(inventory: &Inventory, inputs: &Inputs, snapshot: &Snapshot) {
    let is_used = |pool: &&Arc<NodePool>| snapshot.pools.iter().any(|used| used.name == pool_name(pool));
    // A pool without a catalog has had its note.
    for pool in inventory.pools().filter(|pool| !is_used(pool) && inputs.catalogs.contains_key(pool_name(pool))) {
        let why = if pool.spec.replicas.is_some() { "is static" } else { "is not Ready, or is being deleted" };
        say("note", format!("NodePool {} {why}, so no node is planned in it", pool_name(pool)));
    }
    for pool in inventory.pools().filter(is_used) {
        if inputs.catalogs.get(pool_name(pool)).is_some_and(|catalog| pool.validate_provider_keys(catalog).is_err()) {
            let (name, domain) = (pool_name(pool), &pool.spec.template.spec.node_class_ref.group);
            say("note", format!("NodePool {name} uses {domain} labels that the catalog lacks; they rule out no type"));
        }
    }
    let problems: Vec<_> = inventory.pools().flat_map(|pool| tenon_inventory::disruption_problems(pool)).collect();
    say_some(problems.iter().map(|problem| format!("no node is disrupted in {problem}")));
    let is_elsewhere = |pod: &&PodRecord| pod.node.as_ref().is_some_and(|node| inventory.node(node).is_none());
    let elsewhere = inventory.pods().filter(|pod| pod.is_active()).filter(is_elsewhere).count();
    if elsewhere > 0 {
        say("note", format!("left out {} already on Nodes that the input lacks", count(elsewhere, "pod")));
    }
    if inputs.capacity_buffer {
        let note = |(name, fault): (_, Unresolved)| format!("CapacityBuffer {name} is left out: {}", fault.message);
        let faults = inventory.buffers().filter_map(|(name, _, units)| Some((name, units.err()?)));
        say_some(faults.map(note).collect::<Vec<_>>().into_iter());
    } else if inventory.buffers().next().is_some() {
        say("note", "CapacityBuffers are left out; pass --feature-gates CapacityBuffer=true to plan them");
    }
    if inputs.node_overlay {
        for (name, problem) in inventory.overlay_problems(&inputs.catalogs) {
            say("note", format!("NodeOverlay {name} is left out: {problem}"));
        }
    } else if inventory.overlays().next().is_some() {
        say("note", "NodeOverlays are left out; pass --feature-gates NodeOverlay=true to apply them");
    }
}
