//! Requests that are about no single API object.
//!
//! A NodeClaim has no namespace, so each of these takes a made-up one and can never be mistaken for a claim.

use tenon_inventory::Kind;
use tenon_model::ObjectName;

use crate::{Reply, Target, collection, definition, step::Memory};

pub fn target(topic: &str, name: &str) -> Target {
    Target { kind: Kind::NodeClaim, name: ObjectName::new(topic, name) }
}

pub fn is_one(target: &Target) -> bool {
    target.kind == Kind::NodeClaim && !target.name.namespace.is_empty()
}

/// Returns the problem to report, if any.
pub fn record(memory: &mut Memory, target: &Target, reply: Reply) -> Result<(), String> {
    match *target == definition::target() {
        true => definition::record(memory, reply),
        false => collection::record(memory, reply),
    }
}
