//! Requests that are about no single API object.
//!
//! A NodeClaim has no namespace, so each of these takes a made-up one and can never be mistaken for a claim.

use jiff::Timestamp;
use tenon_inventory::Kind;
use tenon_model::ObjectName;

use crate::{
    ObjectRef, Reply, collection, definition,
    disruption::{deletion, surge::mailbox},
    interruption,
    lifecycle::{updates, verdicts},
    resolution, roll_call,
    step::Memory,
};

pub fn target(topic: &str, name: &str) -> ObjectRef {
    ObjectRef { kind: Kind::NodeClaim, name: ObjectName::new(topic, name) }
}

pub fn is_one(target: &ObjectRef) -> bool {
    target.kind == Kind::NodeClaim && !target.name.namespace.is_empty()
}

/// What a failed request is reported about.
pub fn subject(target: &ObjectRef) -> ObjectRef {
    if resolution::is_asking(target) {
        ObjectRef::cluster_wide(Kind::NodeClass, &target.name.name)
    } else {
        target.clone()
    }
}

/// Returns the problem to report, if any.
pub fn record(memory: &mut Memory, target: &ObjectRef, reply: Reply, now: Timestamp) -> Result<(), String> {
    if *target == definition::target() {
        definition::record(memory, reply)
    } else if *target == roll_call::target() {
        roll_call::record(memory, reply)
    } else if *target == verdicts::target() {
        verdicts::record(memory, reply)
    } else if *target == updates::target() {
        updates::record(memory, reply)
    } else if *target == interruption::target() {
        interruption::record(memory, reply, now)
    } else if resolution::is_asking(target) {
        resolution::record(memory, &target.name.name, reply, now)
    } else if deletion::is_asking(target) {
        deletion::record(memory, &target.name.name, reply, now)
    } else if mailbox::is_asking(target) {
        mailbox::record(memory, target, reply);
        Ok(())
    } else {
        collection::record(memory, target, reply)
    }
}
