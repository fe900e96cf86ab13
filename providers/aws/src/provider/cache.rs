//! Answers that are worth keeping for a while.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// How soon a failed renewal is tried again, while the old value serves.
const RETRY: Duration = Duration::from_mins(1);
/// How long a value that nobody asks for is kept.
const IDLE: Duration = Duration::from_hours(1);

type Slot<V> = Arc<tokio::sync::Mutex<Option<(V, Instant)>>>;

/// Callers that miss the same key share one fetch.
pub struct Cache<K, V>(Mutex<BTreeMap<K, (Slot<V>, Instant)>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Cache<K, V> {
    /// A value no older than `lifetime`.
    pub async fn get<E>(&self, key: K, lifetime: Duration, fetch: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        let slot = self.slot(key);
        let mut held = slot.lock().await;
        if let Some((value, _)) = held.as_ref().filter(|(_, fetched)| fetched.elapsed() < lifetime) {
            return Ok(value.clone());
        }
        let value = fetch.await?;
        *held = Some((value.clone(), Instant::now()));
        Ok(value)
    }

    /// The same, but an older value serves while AWS gives no new one.
    pub async fn get_or_last<E: Display>(
        &self,
        key: K,
        lifetime: Duration,
        fetch: impl Future<Output = Result<V, E>>,
    ) -> Result<V, E> {
        let slot = self.slot(key);
        let mut held = slot.lock().await;
        if let Some((value, _)) = held.as_ref().filter(|(_, fetched)| fetched.elapsed() < lifetime) {
            return Ok(value.clone());
        }
        let (value, age) = match (fetch.await, held.take()) {
            (Ok(value), _) => (value, Duration::ZERO),
            (Err(error), None) => return Err(error),
            (Err(error), Some((last, _))) => {
                tracing::warn!(%error, "going on with the last answer");
                (last, lifetime.saturating_sub(RETRY))
            }
        };
        *held = Some((value.clone(), Instant::now() - age));
        Ok(value)
    }

    pub fn forget(&self, key: &K) {
        lock(&self.0).remove(key);
    }

    fn slot(&self, key: K) -> Slot<V> {
        let mut slots = lock(&self.0);
        if !slots.contains_key(&key) {
            slots.retain(|_, (_, asked)| asked.elapsed() < IDLE);
        }
        let (slot, asked) = slots.entry(key).or_insert_with(|| (Slot::default(), Instant::now()));
        *asked = Instant::now();
        slot.clone()
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
