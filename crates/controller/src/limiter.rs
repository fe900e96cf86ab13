//! Keeps requests to the API server within a rate and a number of connections.

use std::{sync::Mutex, time::Duration};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

/// Each request in flight needs its own TLS connection. This many sustain the default rate at 80 ms a request.
const CONNECTIONS: usize = 16;

pub struct Limiter {
    interval: Duration,
    /// How far ahead of the steady rate requests may run.
    burst: Duration,
    /// When the requests admitted so far would have finished at the steady rate.
    due: Mutex<Instant>,
    connections: Semaphore,
}

impl Limiter {
    pub fn new(per_second: u32, burst: u32) -> Self {
        let interval = Duration::from_secs(1) / per_second.max(1);
        let (due, connections) = (Mutex::new(Instant::now()), Semaphore::new(CONNECTIONS));
        Self { interval, burst: interval * burst.saturating_sub(1), due, connections }
    }

    /// Waits for a turn, in order of arrival. Keep the permit until the reply has been read.
    pub async fn admit(&self) -> SemaphorePermit<'_> {
        let permit = self.connections.acquire().await.expect("the semaphore is never closed");
        let now = Instant::now();
        let wait = self.reserve(now);
        if !wait.is_zero() {
            sleep_until(now + wait).await;
        }
        permit
    }

    fn reserve(&self, now: Instant) -> Duration {
        let mut due = self.due.lock().expect("nothing panics under this lock");
        let start = now.max(*due);
        *due = start + self.interval;
        (start - now).saturating_sub(self.burst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_at_once_and_the_rest_at_the_rate() {
        let limiter = Limiter::new(10, 3);
        let now = Instant::now();
        let waits = |now| [(); 5].map(|()| limiter.reserve(now).as_millis());
        assert_eq!(waits(now), [0, 0, 0, 100, 200]);
        assert_eq!(waits(now + Duration::from_secs(60)), [0, 0, 0, 100, 200]);
    }
}
