//! Watches the pool for machines that fail after their launch was recorded, or lose their VM.
//!
//! All of it is read from Azure and the API server each time, so a restart misses nothing.

use std::{sync::Mutex, time::Duration};

use tenon_provider::{Error, Interruption, Response, keys};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{Aks, lookup::last_segment};
use crate::{
    api::{Machine, State},
    cache::locked,
    machine::{CLAIM_TAG, MACHINE_ID_ANNOTATION},
};

pub const SPOT_INTERRUPTED: &str = "SpotInterrupted";
const QUIET_PACE: Duration = Duration::from_secs(30);
/// While a machine is being made. A large pool takes many pages, so each hundred machines add a second.
const BUSY_PACE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Watch {
    next_look: Mutex<Option<Instant>>,
    hurry: Notify,
}

impl Watch {
    pub fn expect_notices(&self) {
        self.look_within(BUSY_PACE);
        self.hurry.notify_one();
    }

    fn look_within(&self, wait: Duration) {
        if let Some(time) = locked(&self.next_look).as_mut() {
            *time = (Instant::now() + wait).min(*time);
        }
    }

    async fn wait(&self) {
        loop {
            let Some(time) = *locked(&self.next_look) else { break };
            if timeout_at(time, self.hurry.notified()).await.is_err() {
                break;
            }
        }
        *locked(&self.next_look) = Some(Instant::now() + QUIET_PACE);
    }
}

impl Aks {
    pub(super) async fn notices(&self) -> Result<Vec<Interruption>, Error> {
        self.watch.wait().await;
        let pool = self.pool(Duration::ZERO).await?;
        let busy_pace = BUSY_PACE + Duration::from_secs(pool.len() as u64 / 100);
        let mut notices = Vec::new();
        for machine in pool.values().filter(|machine| machine.is_ours(&self.options)) {
            match machine.state() {
                State::Changing => self.watch.look_within(busy_pace),
                State::Failed | State::Vacant => match self.loss_of(machine, busy_pace).await {
                    Ok(loss) => notices.extend(loss),
                    Err(error) => tracing::warn!(machine = machine.name, %error, "cannot tell if a machine is lost"),
                },
                State::Running | State::Deleting => {}
            }
        }
        Ok(notices)
    }

    /// A machine without a claim is left to garbage collection.
    async fn loss_of(&self, machine: &Machine, busy_pace: Duration) -> Result<Option<Interruption>, Error> {
        let Some(claim) = self.node_claim(machine.tag(CLAIM_TAG).unwrap_or_default()).await? else { return Ok(None) };
        let Some(provider_id) = claim["status"]["providerID"].as_str().filter(|id| !id.is_empty()) else {
            // The launch may be about to be recorded.
            self.watch.look_within(busy_pace);
            return Ok(None);
        };
        let recorded = claim["metadata"]["annotations"][MACHINE_ID_ANNOTATION].as_str();
        if !recorded.is_some_and(|id| id.eq_ignore_ascii_case(&machine.id)) {
            return Ok(None);
        }
        let (market, name) = (self.market_of(machine), &machine.name);
        let has_node = claim["status"]["nodeName"].as_str().is_some_and(|node| !node.is_empty());
        let (reason, message, sold_out) = if machine.state() == State::Failed && !has_node {
            let fault = machine.fault();
            let sold_out = self.note_shortage(&fault, &market).await?.unwrap_or_default();
            ("LaunchFailed", format!("AKS could not make the machine {name}: {}", fault.cause()), sold_out)
        } else if self.api().vm(last_segment(provider_id)).await?.is_some() {
            // A failed update of its tags, say, is no reason to lose a working node.
            return Ok(None);
        } else if market.capacity_type == keys::SPOT {
            (SPOT_INTERRUPTED, format!("Azure has evicted the spot VM of the machine {name}"), vec![market])
        } else {
            ("InstanceTerminated", format!("the VM of the machine {name} has been deleted"), Vec::new())
        };
        Ok(Some(Interruption {
            instance: provider_id.into(),
            reason,
            message,
            response: Response::Terminate,
            sold_out,
        }))
    }
}
