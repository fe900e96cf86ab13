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
    /// Every Node has less CPU than the catalog says.
    SmallNodes,
    /// A Node takes minutes to join or to become Ready.
    SlowBoot,
    /// A Node joins, but is never Ready or keeps its startup taint.
    NodeNeverInitializes,
    /// A DaemonSet selects a label that Nodes get as they join.
    LateDaemon,
    /// Pods take up to a minute to become Ready.
    SlowPods,
    /// One replica is unready for 5 seconds in every 30.
    FlappingPod,
    /// The scheduler refuses a workload's pods, for a cause that no object shows.
    RefusedPods,
    LocalVolume,
    OwnerlessPod,
    /// A watch's connection delivers nothing more, until the controller notices and opens another.
    SilentWatch,
}

impl Fault {
    /// Each fault, and its chance at each opportunity: a request, a watch event, a listing, a launch or the set-up.
    pub const RATES: [(Self, f64); 26] = [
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
        (Self::SmallNodes, 1.0),
        (Self::SlowBoot, 0.4),
        (Self::NodeNeverInitializes, 0.15),
        (Self::LateDaemon, 1.0),
        (Self::SlowPods, 1.0),
        (Self::FlappingPod, 1.0),
        (Self::RefusedPods, 1.0),
        (Self::LocalVolume, 1.0),
        (Self::OwnerlessPod, 1.0),
        (Self::SilentWatch, 0.01),
    ];

    /// The share of seeds that have it. Those that hold up moves for minutes are rarer, or few moves would be made.
    fn share(self) -> f64 {
        match self {
            Self::SmallNodes | Self::LateDaemon | Self::NodeNeverInitializes | Self::RefusedPods => 0.15,
            Self::LocalVolume | Self::OwnerlessPod | Self::SlowBoot | Self::FlappingPod | Self::SilentWatch => 0.2,
            Self::SlowPods => 0.3,
            _ => 0.6,
        }
    }
}

/// A seed leaves some faults out, since one fault can hide what another would have shown.
pub fn choose(dice: &mut Dice) -> BTreeSet<Fault> {
    Fault::RATES.iter().map(|(fault, _)| *fault).filter(|fault| dice.chance(fault.share())).collect()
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
