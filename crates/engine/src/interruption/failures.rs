//! Failed health checks are a reason to repair, so repair's limit holds: a zone's fault must not delete its nodes.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_api::{NodeClaim, keys};
use tenon_inventory::NodeRecord;
use tenon_model::Text;
use tenon_provider::{Interruption, Response};

use super::names_of;
use crate::{lifecycle, step::Step};

/// A provider repeats a failure for as long as it lasts.
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_mins(3);

/// When each instance was last said to have failed.
#[derive(Default)]
pub struct Failures(BTreeMap<Text, Timestamp>);

/// The instance still exists, unlike with other news that ends a drain, and may recover.
pub fn is_failure(reason: &str, response: Response) -> bool {
    reason == "InstanceUnhealthy" && response == Response::Terminate
}

impl Failures {
    /// Takes a whole answer before any of it is acted on.
    pub fn record(&mut self, answer: &[Interruption], now: Timestamp) {
        self.0.retain(|_, heard| now < *heard + REMEMBERED_FOR);
        let failures = answer.iter().filter(|news| is_failure(news.reason, news.response));
        self.0.extend(failures.map(|news| (news.instance.clone(), now)));
    }
}

/// Whether this news must not be acted on now.
pub fn is_held(step: &mut Step, claim: &NodeClaim, news: &Interruption) -> bool {
    if !is_failure(news.reason, news.response) {
        return false;
    }
    let Some(node) = step.inventory.node_of(claim) else { return false };
    let failures = std::mem::take(&mut step.memory.interruptions.failures);
    // Nodes stop being Ready minutes before their cloud reports them, which it does a few at a time.
    let is_broken = |peer: &NodeRecord| {
        names_of(&peer.spec.provider_id).iter().any(|name| failures.0.contains_key(*name))
            || (!peer.is_ready() && peer.label(keys::INITIALIZED) == Some("true"))
    };
    let is_held = lifecycle::is_repair_held(step, claim, node, is_broken);
    step.memory.interruptions.failures = failures;
    is_held
}
