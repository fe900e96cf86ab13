//! A paged list and then a watch, which says when it can no longer be trusted.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Api,
    api::DynamicObject,
    runtime::watcher::{self, Event, watcher},
};
use serde_json::Value;
use tenon_controller::{WATCH_SECONDS, describe};
use tokio::time::{Instant, sleep, timeout};

/// The API server gives up on a list after a minute.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);

pub enum Update<T> {
    Listed(Vec<T>),
    Applied(T),
    Deleted(T),
}

pub fn json(object: DynamicObject) -> Value {
    let mut json = object.data;
    json["metadata"] = serde_json::json!(object.metadata);
    json
}

/// Reports until changes may have been missed. That is no error if the server's history merely expired.
pub async fn follow<T>(
    api: Api<DynamicObject>,
    config: watcher::Config,
    read: impl Fn(&Value) -> T,
    mut report: impl FnMut(Update<T>),
) -> Result<(), String> {
    let mut events = pin!(watcher(api, config.timeout(WATCH_SECONDS)));
    let mut listing = None;
    loop {
        let event = match listing {
            Some(_) => timeout(PAGE_TIMEOUT, events.next()).await.map_err(|_| "no answer to a list")?,
            None => events.next().await,
        };
        match event {
            Some(Ok(Event::Init)) => listing = Some(Vec::new()),
            Some(Ok(Event::InitApply(object))) => listing.get_or_insert_default().push(read(&json(object))),
            Some(Ok(Event::InitDone)) => report(Update::Listed(listing.take().unwrap_or_default())),
            Some(Ok(Event::Apply(object))) => report(Update::Applied(read(&json(object)))),
            Some(Ok(Event::Delete(object))) => report(Update::Deleted(read(&json(object)))),
            Some(Err(watcher::Error::WatchError(status))) if status.code == 410 => return Ok(()),
            Some(Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                | watcher::Error::WatchError(status),
            )) => return Err(status.message),
            Some(Err(error)) => return Err(describe(&error)),
            None => return Ok(()),
        }
    }
}

/// Waits that double while attempts keep failing soon.
pub struct Backoff {
    delay: Duration,
    last_attempt: Instant,
}

impl Backoff {
    pub fn new() -> Self {
        Self { delay: FIRST_RETRY, last_attempt: Instant::now() }
    }

    pub async fn wait(&mut self) {
        if self.last_attempt.elapsed() > LAST_RETRY {
            self.delay = FIRST_RETRY;
        }
        sleep(self.delay).await;
        *self = Self { delay: LAST_RETRY.min(self.delay * 2), last_attempt: Instant::now() };
    }
}
