//! Watches whose connection goes silent, and what the controller does about them.

use jiff::SignedDuration;
use tenon_engine::Observation;
use tenon_inventory::Kind;

use crate::{
    Rule, Sabotage, Violation,
    clock::seconds,
    invariants::require,
    process::Id,
    world::{Event, World},
};

/// The controller's limit for a watch without an event or a bookmark.
const IDLE_LIMIT: SignedDuration = seconds(75);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Connection {
    #[default]
    Working,
    Silent,
    /// The controller has noticed, and has no new connection yet.
    Broken,
    /// The new connection has not yet delivered what was missed.
    CatchingUp,
}

impl World {
    /// Silences this kind's watch, or all of the process's, as the death of a server does.
    pub fn silence(&mut self, id: Id, kind: Kind) {
        let silences_all = self.dice.chance(0.3);
        let Some(process) = self.processes.get(&id) else { return };
        let kinds = if silences_all { process.engine.watched_kinds() } else { vec![kind] };
        for kind in kinds {
            if let Some(watch) = self.watch(id, kind).filter(|watch| watch.connection == Connection::Working) {
                watch.connection = Connection::Silent;
                self.note(|| format!("#{id}'s watch of {kind:?} goes silent"));
                self.after(IDLE_LIMIT, Event::NoticeSilence(id, kind));
            }
        }
    }

    pub fn notice_silence(&mut self, id: Id, kind: Kind) {
        let Some(watch) = self.watch(id, kind) else { return };
        watch.connection = Connection::Broken;
        self.note(|| format!("#{id} notices that its watch of {kind:?} is silent"));
        if self.options.sabotage != Some(Sabotage::HideSilence) {
            let now = self.now;
            self.with_engine(id, |engine| engine.observe(Observation::WatchInterrupted(kind), now));
        }
        let outage = self.dice.seconds(0..60);
        self.after(outage, Event::Reopen(id, kind));
    }

    pub fn reopen(&mut self, id: Id, kind: Kind) {
        let Some(watch) = self.watch(id, kind) else { return };
        watch.reopen();
        self.note(|| format!("#{id} watches {kind:?} again"));
        self.schedule_delivery(id, kind);
    }

    pub fn check_move_start(&self, id: Id) -> Result<(), Violation> {
        for (kind, watch) in &self.processes[&id].watches {
            require(matches!(watch.connection, Connection::Working | Connection::Silent), Rule::FreshCache, || {
                format!("a move started while the watch of {kind:?} was known to be silent")
            })?;
        }
        Ok(())
    }
}
