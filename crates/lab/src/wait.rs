//! Polling, with errors that say what was awaited.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{Lab, Process};

/// Far above what any step needs on an idle machine, because a build or other labs may share two cores.
const TIMEOUT: Duration = Duration::from_secs(180);

/// Short enough not to slow a test, long enough not to load the API server.
const INTERVAL: Duration = Duration::from_millis(100);

impl Lab {
    /// Polls until `probe` returns a value. Its errors count as "not yet", and the last is reported on a timeout.
    /// `what` completes the sentence "waited for ...".
    pub async fn wait_for<T>(&self, what: &str, probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
        poll(what, || self.ensure_running(), probe).await
    }

    /// Like [`Lab::wait_for`], for a condition.
    pub async fn wait_until(&self, what: &str, mut condition: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
        self.wait_for(what, async || Ok(condition().await?.then_some(()))).await
    }
}

impl Process {
    /// Like [`Lab::wait_for`], for something that this process should bring about: it fails as soon as the process
    /// exits, and every error has the end of its log.
    pub async fn wait_for<T>(&self, what: &str, probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
        poll(what, || self.ensure_running(), probe).await.map_err(|error| match self.ensure_running() {
            Ok(()) => anyhow!("{error:#}. {}", self.log_tail()),
            Err(_) => error,
        })
    }

    /// Like [`Process::wait_for`], for a condition.
    pub async fn wait_until(&self, what: &str, mut condition: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
        self.wait_for(what, async || Ok(condition().await?.then_some(()))).await
    }
}

/// Polls `probe`, and gives up at once when `still_possible` fails.
pub(crate) async fn poll<T>(
    what: &str,
    still_possible: impl Fn() -> Result<()>,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let deadline = Instant::now() + TIMEOUT;
    let mut last_error = None;
    while Instant::now() < deadline {
        match timeout_at(deadline, probe()).await {
            Ok(Ok(Some(value))) => return Ok(value),
            Ok(Ok(None)) => last_error = None,
            Ok(Err(error)) => last_error = Some(error),
            Err(_) => break,
        }
        still_possible().map_err(|error| error.context(format!("gave up waiting for {what}")))?;
        sleep(INTERVAL).await;
    }
    let message = format!("waited {} s for {what}", TIMEOUT.as_secs());
    Err(match last_error {
        Some(error) => error.context(message),
        None => anyhow!(message),
    })
}
