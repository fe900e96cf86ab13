//! Virtual time.

use jiff::{SignedDuration, Timestamp};

/// 2030-01-01T00:00:00Z.
pub const START_SECOND: i64 = 1_893_456_000;
pub const START: Timestamp = Timestamp::constant(START_SECOND, 0);

pub const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// As the API server writes times: in whole seconds.
pub fn stamp(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// As the trace shows times.
pub fn since_start(time: Timestamp) -> String {
    format!("{:.3}", time.duration_since(START).as_secs_f64())
}

/// Collects the earliest time that something still waits for.
pub struct Timer {
    pub now: Timestamp,
    pub next: Option<Timestamp>,
}

impl Timer {
    pub fn has_come(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.next = Some(self.next.map_or(time, |next| next.min(time)));
        }
        time <= self.now
    }
}
