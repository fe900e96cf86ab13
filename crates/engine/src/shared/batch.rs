//! Gathers the changes that call for a plan, so that one plan serves them all.

use jiff::{SignedDuration, Timestamp};

use crate::{
    config::Config,
    key::{Queue, ReconcileKey},
};

#[derive(Clone, Copy)]
pub enum Batch {
    /// Nothing has asked for a plan, though the last one may have to be repeated. A trigger opens a batch.
    Idle { repeat_at: Option<Timestamp> },
    /// When the window closes, planning begins.
    Open(Window),
    /// When the planner answers, the next batch is open if anything has triggered one meanwhile.
    Planning { next: Option<Window> },
}

#[derive(Clone, Copy)]
pub enum Window {
    /// With its first and its latest trigger.
    Filling {
        first: Timestamp,
        latest: Timestamp,
    },
    Closed,
}

impl Default for Batch {
    fn default() -> Self {
        Self::Idle { repeat_at: None }
    }
}

impl Batch {
    fn window(self) -> Option<Window> {
        match self {
            Self::Idle { .. } => None,
            Self::Open(window) => Some(window),
            Self::Planning { next } => next,
        }
    }

    fn set_window(&mut self, queue: &mut Queue, window: Window) {
        *self = if self.is_planning() { Self::Planning { next: Some(window) } } else { Self::Open(window) };
        queue.enqueue(ReconcileKey::Provisioning);
    }

    pub fn trigger(&mut self, queue: &mut Queue, now: Timestamp) {
        let window = match self.window() {
            None => Window::Filling { first: now, latest: now },
            Some(Window::Filling { first, .. }) => Window::Filling { first, latest: now },
            Some(Window::Closed) => Window::Closed,
        };
        self.set_window(queue, window);
    }

    pub fn close(&mut self, queue: &mut Queue) {
        self.set_window(queue, Window::Closed);
    }

    /// For a batch that needs no plan now.
    pub fn skip(&mut self, repeat_at: Option<Timestamp>) {
        *self = Self::Idle { repeat_at };
    }

    pub fn start_planning(&mut self) {
        *self = Self::Planning { next: None };
    }

    pub fn finish_planning(&mut self, repeat_at: Timestamp) {
        *self = self.window().map_or(Self::Idle { repeat_at: Some(repeat_at) }, Self::Open);
    }

    pub fn is_idle(&self) -> bool {
        matches!(self, Self::Idle { .. })
    }

    pub fn is_planning(&self) -> bool {
        matches!(self, Self::Planning { .. })
    }

    /// A window closes `batch_idle` after its latest trigger, `batch_max` after its first, or at the `deadline`.
    pub fn next_plan_at(&self, config: &Config, deadline: Option<Timestamp>) -> Option<Timestamp> {
        match *self {
            Self::Idle { repeat_at } => repeat_at,
            Self::Open(Window::Filling { first, latest }) => {
                let closes_at = after(first, config.batch_max).min(after(latest, config.batch_idle));
                Some(deadline.map_or(closes_at, |deadline| deadline.min(closes_at)))
            }
            Self::Open(Window::Closed) => Some(Timestamp::MIN),
            Self::Planning { .. } => None,
        }
    }

    /// Triggers were still coming a moment ago.
    pub fn is_still_filling(&self, config: &Config, now: Timestamp) -> bool {
        let Self::Open(Window::Filling { first, latest }) = *self else { return false };
        first < latest && now < after(latest, config.batch_idle.min(config.batch_max / 2))
    }
}

fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
