//! Lets one request out at a time for each key, and spaces its retries.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::wait::BackOff;

/// How long a watch gets to show a write, or the change that made it conflict, before it is tried again.
const WATCH_LAG: BackOff = BackOff { first: SignedDuration::from_secs(1), longest: SignedDuration::from_secs(30) };

/// `T` is what the sender wants to know again when the reply comes.
pub struct Requests<K, T>(BTreeMap<K, Entry<T>>);

struct Entry<T> {
    state: RequestState<T>,
    failures: u32,
    refusal: Option<String>,
}

enum RequestState<T> {
    InFlight(T),
    /// The cache does not show the object's new state yet. A change to the object ends the wait.
    AwaitingCache {
        retry_at: Timestamp,
    },
    Failed {
        retry_at: Timestamp,
    },
}

pub enum Outcome {
    /// There is something new to act on.
    Done,
    /// The object has changed, and the cache does not show it yet.
    CacheIsBehind,
    Failed(BackOff),
}

pub enum Availability {
    Free,
    InFlight,
    BackingOff { until: Timestamp },
}

impl<K, T> Default for Requests<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, T> Requests<K, T> {
    fn state(&self, key: &K) -> Option<&RequestState<T>> {
        self.0.get(key).map(|entry| &entry.state)
    }

    pub fn availability(&self, key: &K, now: Timestamp) -> Availability {
        match self.state(key) {
            Some(RequestState::InFlight(_)) => Availability::InFlight,
            Some(RequestState::AwaitingCache { retry_at } | RequestState::Failed { retry_at }) if *retry_at > now => {
                Availability::BackingOff { until: *retry_at }
            }
            _ => Availability::Free,
        }
    }

    pub fn in_flight(&self, key: &K) -> Option<&T> {
        match self.state(key)? {
            RequestState::InFlight(sent) => Some(sent),
            RequestState::AwaitingCache { .. } | RequestState::Failed { .. } => None,
        }
    }

    pub fn keys_in_flight(&self) -> impl Iterator<Item = &K> {
        self.0.iter().filter(|(_, entry)| matches!(entry.state, RequestState::InFlight(_))).map(|(key, _)| key)
    }

    /// The last request was refused or went unanswered.
    pub fn has_failed(&self, key: &K) -> bool {
        matches!(self.state(key), Some(RequestState::Failed { .. }))
    }

    /// What the server said when it refused a request, until one succeeds.
    pub fn refusal(&self, key: &K) -> Option<&str> {
        self.0.get(key)?.refusal.as_deref()
    }

    pub fn record_refusal(&mut self, key: &K, message: &str) {
        if let Some(entry) = self.0.get_mut(key) {
            entry.refusal = Some(message.to_owned());
        }
    }

    pub fn start(&mut self, key: K, sent: T) {
        let (failures, refusal) = self.0.remove(&key).map_or((0, None), |earlier| (earlier.failures, earlier.refusal));
        self.0.insert(key, Entry { state: RequestState::InFlight(sent), failures, refusal });
    }

    pub fn finish(&mut self, key: &K, outcome: Outcome, now: Timestamp) {
        let Some(entry) = self.0.get_mut(key) else { return };
        entry.failures += 1;
        match outcome {
            Outcome::Done => {
                self.0.remove(key);
            }
            Outcome::CacheIsBehind => {
                entry.state = RequestState::AwaitingCache { retry_at: now + WATCH_LAG.after(entry.failures) };
            }
            Outcome::Failed(back_off) => {
                entry.state = RequestState::Failed { retry_at: now + back_off.after(entry.failures) };
            }
        }
    }

    pub fn cache_has_changed(&mut self, key: &K) {
        if matches!(self.state(key), Some(RequestState::AwaitingCache { .. })) {
            self.0.remove(key);
        }
    }

    /// Forgets the failures that nothing has retried for so long that their subject must be gone.
    pub fn forget_abandoned(&mut self, now: Timestamp) {
        const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);
        self.0.retain(|_, entry| match entry.state {
            RequestState::InFlight(_) => true,
            RequestState::AwaitingCache { retry_at } | RequestState::Failed { retry_at } => {
                now < retry_at + ABANDONED_AFTER
            }
        });
    }

    /// Ends any back-off. A request in flight stays.
    pub fn forget(&mut self, key: &K) {
        if self.in_flight(key).is_none() {
            self.0.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_that_nothing_retries_is_forgotten_and_a_slow_request_is_not() {
        let (mut requests, start) = (Requests::default(), Timestamp::UNIX_EPOCH);
        requests.start("failed", ());
        requests.start("slow", ());
        requests.finish(&"failed", Outcome::Failed(WATCH_LAG), start);
        requests.forget_abandoned(start + SignedDuration::from_mins(30));
        assert!(requests.has_failed(&"failed"));
        requests.forget_abandoned(start + SignedDuration::from_hours(2));
        assert_eq!(requests.0.keys().collect::<Vec<_>>(), [&"slow"]);
    }
}
