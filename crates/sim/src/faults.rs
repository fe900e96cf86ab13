//! What can go wrong, and how often.

use std::collections::BTreeSet;

use crate::{dice::Dice, scenario::CALM, world::World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The process dies between two requests.
    Death,
    /// It gets SIGTERM.
    Shutdown,
    /// The leader cannot renew its Lease, while its other requests still arrive.
    LostLease,
    /// A standby takes over. Other faults cause this one.
    LeaderChange,
    LostRequest,
    LostReply,
    /// A request arrives up to half a minute late, perhaps after its sender has given up or died.
    DelayedRequest,
    /// Someone else writes to the object first.
    Conflict,
    Throttling,
    /// A watch delivers nothing for a while.
    StaleWatch,
    /// A watch loses events, and its kind is listed again.
    MissedEvents,
    LaggingListing,
    PartialListing,
    FailedListing,
    SoldOut,
    NodeNeverJoins,
}

impl Fault {
    /// Each fault, and its chance at each opportunity: a request, a watch event, a listing or a launch.
    pub const RATES: [(Self, f64); 16] = [
        (Self::Death, 0.03),
        (Self::Shutdown, 0.01),
        (Self::LostLease, 0.02),
        (Self::LeaderChange, 0.0),
        (Self::LostRequest, 0.04),
        (Self::LostReply, 0.1),
        (Self::DelayedRequest, 0.06),
        (Self::Conflict, 0.15),
        (Self::Throttling, 0.08),
        (Self::StaleWatch, 0.03),
        (Self::MissedEvents, 0.02),
        (Self::LaggingListing, 0.7),
        (Self::PartialListing, 0.5),
        (Self::FailedListing, 0.3),
        (Self::SoldOut, 0.2),
        (Self::NodeNeverJoins, 0.1),
    ];
}

/// A seed leaves some faults out, since one fault can hide what another would have shown.
pub fn choose(dice: &mut Dice) -> BTreeSet<Fault> {
    Fault::RATES.iter().map(|(fault, _)| *fault).filter(|_| dice.chance(0.6)).collect()
}

impl World {
    /// Whether the fault is to happen now. Call [`Self::count`] once it has had an effect.
    pub fn rolls(&mut self, fault: Fault) -> bool {
        let rate = || Fault::RATES.iter().find(|(known, _)| *known == fault).map_or(0.0, |(_, rate)| *rate);
        self.now < CALM && self.faults.contains(&fault) && self.dice.chance(rate())
    }

    pub fn count(&mut self, fault: Fault) {
        *self.report.faults.entry(fault).or_default() += 1;
        self.note(|| format!("FAULT {fault:?}"));
    }

    /// For a fault that always has an effect.
    pub fn strikes(&mut self, fault: Fault) -> bool {
        let strikes = self.rolls(fault);
        if strikes {
            self.count(fault);
        }
        strikes
    }
}
