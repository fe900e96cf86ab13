//! The metrics. Each file declares its own with [`declare`], and is listed in `reference`.

mod declaration;
mod karpenter;
mod page;
#[cfg(test)]
mod reference;
mod tally;

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

pub(crate) use declaration::declare;
pub use declaration::{DURATIONS, Metric};
pub use page::Page;
use tenon_engine::{Engine, Fact, Gauges};

use self::tally::Tally;

pub struct Metrics {
    lease_name: String,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    leading: bool,
    unsynced_since: Option<Instant>,
    tally: Tally,
}

impl Metrics {
    pub fn new(lease_name: &str) -> Self {
        let started = Instant::now();
        let state = Mutex::new(State { unsynced_since: Some(started), ..State::default() });
        Self { lease_name: lease_name.to_owned(), started, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    /// Raises a counter. A series with the label `nodepool` goes with its pool.
    pub fn add<const N: usize>(&self, metric: &Metric<N>, labels: [&str; N], amount: f64) {
        self.state().tally.series(metric.0, &labels).value += amount;
    }

    /// Sets a gauge that cannot be read from the engine at a scrape.
    pub fn set<const N: usize>(&self, metric: &Metric<N>, labels: [&str; N], value: f64) {
        self.state().tally.series(metric.0, &labels).value = value;
    }

    /// Adds to a histogram or a summary.
    pub fn observe<const N: usize>(&self, metric: &Metric<N>, labels: [&str; N], value: f64) {
        self.state().tally.series(metric.0, &labels).observe(metric.0.kind, value, self.uptime());
    }

    fn uptime(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn is_leading(&self) -> bool {
        self.state().leading
    }

    pub fn set_leading(&self) {
        self.state().leading = true;
    }

    pub fn is_synced(&self) -> bool {
        self.state().unsynced_since.is_none()
    }

    pub fn set_synced(&self, synced: bool) {
        let since = &mut self.state().unsynced_since;
        *since = (!synced).then(|| since.unwrap_or_else(Instant::now));
    }

    pub fn planned_in(&self, time: Duration) {
        self.observe(&karpenter::PLANNING, ["provisioner"], time.as_secs_f64());
    }

    pub fn reviewed_in(&self, time: Duration) {
        self.observe(&karpenter::REVIEWING, ["all", "all"], time.as_secs_f64());
    }

    pub fn count(&self, fact: &Fact) {
        karpenter::count(self, fact);
    }

    pub fn render(&self, engine: &Engine) -> String {
        let page = &mut Page::default();
        let unsynced_since = self.state().unsynced_since;
        self.set(&karpenter::LEADING, [&self.lease_name], u8::from(self.is_leading()).into());
        page.write(&karpenter::SYNCED, [], u8::from(unsynced_since.is_none()).into());
        page.write(&karpenter::UNSYNCED, [], unsynced_since.map_or(0.0, |since| since.elapsed().as_secs_f64()));
        // Sums over all replicas would count the fleet twice if a standby reported it too.
        let gauges = if self.is_leading() { engine.gauges() } else { Gauges::default() };
        karpenter::write(page, &gauges);
        // Other files' series that are written at each scrape go here.
        self.state().tally.retain("nodepool", |_| true);
        self.state().tally.write(page, self.uptime());
        page.take()
    }
}
