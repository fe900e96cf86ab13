//! Keeps requests to the API server within a rate and a number of connections.

use std::{sync::Mutex, time::Duration};

use tokio::{
    sync::{Semaphore, SemaphorePermit, watch},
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
    closed: watch::Sender<bool>,
}

impl Limiter {
    pub fn new(per_second: u32, burst: u32) -> Self {
        let interval = Duration::from_secs(1) / per_second.max(1);
        let (due, connections) = (Mutex::new(Instant::now()), Semaphore::new(CONNECTIONS));
        Self {
            interval,
            burst: interval * burst.saturating_sub(1),
            due,
            connections,
            closed: watch::Sender::new(false),
        }
    }

    /// Waits for a turn, in order of arrival. Keep the permit until the reply has been read.
    /// `None` once the limiter is closed.
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        let mut closed = self.closed.subscribe();
        tokio::select! {
            biased;
            _ = closed.wait_for(|closed| *closed) => None,
            permit = self.turn() => Some(permit),
        }
    }

    /// Makes the request in its turn, unless the limiter closes first.
    pub async fn in_turn<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        let _turn = self.admit().await?;
        Some(request.await)
    }

    /// Turns away everything that waits, and returns when the requests in flight have been answered.
    pub async fn close(&self) {
        self.closed.send_replace(true);
        let _all = self.connections.acquire_many(CONNECTIONS as u32).await;
    }

    async fn turn(&self) -> SemaphorePermit<'_> {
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

    #[tokio::test]
    async fn closing_turns_away_what_waits() {
        let limiter = Limiter::new(1, 1);
        assert!(limiter.admit().await.is_some());
        let (waiting, ()) = tokio::join!(limiter.admit(), limiter.close());
        assert!(waiting.is_none());
    }

    #[test]
    fn a_burst_passes_at_once_and_the_rest_at_the_rate() {
        let limiter = Limiter::new(10, 3);
        let now = Instant::now();
        let waits = |now| [(); 5].map(|()| limiter.reserve(now).as_millis());
        assert_eq!(waits(now), [0, 0, 0, 100, 200]);
        assert_eq!(waits(now + Duration::from_secs(60)), [0, 0, 0, 100, 200]);
    }
}
