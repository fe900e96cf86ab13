//! Goes through the launched claims of each NodeClass, one at a time, when it changes and every five minutes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tenon_api::NodeClaim;
use tenon_inventory::Kind;
use tenon_model::Text;

use super::{Calls, provider_id};
use crate::{
    ObjectRef, Version,
    mirror::stored_version,
    resolution,
    step::{Memory, Step, name_of},
};

/// Karpenter's figure.
const ROUND: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Rounds {
    /// When each NodeClass's last round began, and its version then.
    begun: BTreeMap<Text, (Timestamp, Option<Version>)>,
    pub waiting: BTreeSet<Text>,
    /// The name and UID of the claim whose turn came last. The next is the one after it, so that none starves.
    last: (Text, Text),
    next_turn: Option<Timestamp>,
}

/// One kind of question. It is not addressed to the claim, so a slow answer holds up none of the claim's writes.
pub struct Lane {
    pub target: ObjectRef,
    pub pause: SignedDuration,
    pub rounds: fn(&mut Memory) -> &mut Rounds,
    pub concerns: fn(&NodeClaim) -> bool,
}

impl Rounds {
    pub fn last(&self) -> &Text {
        &self.last.0
    }

    /// `None` if that claim has gone since.
    pub fn calls_of_last<'a>(&self, calls: &'a mut BTreeMap<Text, Calls>) -> Option<&'a mut Calls> {
        calls.get_mut(&self.last.0).filter(|calls| calls.uid == self.last.1)
    }

    fn take_next(&mut self) -> Option<Text> {
        let later = self.waiting.range::<Text, _>(&self.last.0..).find(|name| **name != self.last.0);
        let next = later.or(self.waiting.first())?.clone();
        self.waiting.take(&next)
    }
}

impl Lane {
    /// The claim whose turn it is now, with its class.
    pub fn next<'a>(&self, step: &mut Step<'a>) -> Option<(&'a NodeClaim, &'a Value)> {
        self.begin_rounds(step);
        let (inventory, rounds) = (step.inventory, (self.rounds)(step.memory));
        let (is_idle, next_turn) = (rounds.waiting.is_empty(), rounds.next_turn);
        if is_idle || next_turn.is_some_and(|time| !step.has_come(time)) || !step.can_send(&self.target) {
            return None;
        }
        while let Some(name) = (self.rounds)(step.memory).take_next() {
            let claim = inventory.claim(&name).filter(|claim| claim.metadata.deletion_timestamp.is_none());
            let Some(claim) = claim else { continue };
            let class_name = &claim.spec.node.node_class_ref.name;
            let class = inventory.class(class_name).filter(|class| resolution::is_current(step, class_name, class));
            let Some(class) = class else { continue };
            let (last, next_turn) = ((name, step.calls(claim).uid.clone()), step.now + self.pause);
            let rounds = (self.rounds)(step.memory);
            (rounds.last, rounds.next_turn) = (last, Some(next_turn));
            return Some((claim, class));
        }
        None
    }

    /// A class that is not current has no rounds, and begins one as soon as it is.
    fn begin_rounds(&self, step: &mut Step) {
        let (inventory, now) = (step.inventory, step.now);
        let before = std::mem::take(&mut (self.rounds)(step.memory).begun);
        for class in inventory.classes() {
            let name = class["metadata"]["name"].as_str().unwrap_or_default();
            if !resolution::is_current(step, name, class) {
                continue;
            }
            let version = stored_version(inventory, &ObjectRef::cluster_wide(Kind::NodeClass, name));
            let running = before.get(name).filter(|(began, about)| *about == version && now < *began + ROUND);
            let config = step.config;
            let is_due = |claim: &&NodeClaim| {
                let class = &claim.spec.node.node_class_ref;
                class.name == name && config.serves(class) && provider_id(claim).is_some() && (self.concerns)(claim)
            };
            let (rounds, began) = ((self.rounds)(step.memory), running.map_or(now, |(began, _)| *began));
            if running.is_none() {
                let claims = inventory.claims().map(|claim| &**claim).filter(is_due);
                rounds.waiting.extend(claims.map(|claim| name_of(claim).into()));
            }
            rounds.begun.insert(name.into(), (began, version));
            step.has_come(began + ROUND);
        }
    }
}
