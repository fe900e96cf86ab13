//! Lists one kind in pages, then follows its changes, for ever.

use std::{pin::pin, time::Duration};

use futures::{AsyncBufReadExt, TryFutureExt};
use http::{HeaderValue, header::CONNECTION};
use kube::{Client, api::WatchParams, core::Request};
use tenon_engine::{Observation, Version};
use tenon_inventory::{Kind, Object, ObjectError, Resource};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use crate::{
    Input,
    api::collection_path,
    list::{Failure, Pages, other},
    wire::{self, Change},
};

/// The server ends each watch after this long. One that outlives it by [`GRACE`] has lost its connection.
const WATCH_SECONDS: u32 = 290;
const GRACE: Duration = Duration::from_secs(15);
/// Waking for a change costs several times more than reading it. So once a watch has had to wait for one, it lets
/// more gather first.
const CAUGHT_UP: Duration = Duration::from_millis(5);
const GATHERING: Duration = Duration::from_millis(60);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(15);
/// How soon an optional CRD is noticed once it is installed.
const ABSENT_RETRY: Duration = Duration::from_secs(60);
/// Karpenter's roles lack these kinds. Only the pods of files need them, and every refusal is audited.
const DISPENSABLE: [Kind; 3] = [Kind::LimitRange, Kind::PriorityClass, Kind::RuntimeClass];
const FORBIDDEN_RETRY: Duration = Duration::from_mins(10);

pub struct Watcher {
    pub client: Client,
    pub kind: Kind,
    pub resource: Resource,
    pub inputs: mpsc::Sender<Input>,
}

impl Watcher {
    pub async fn run(self) {
        let (mut position, mut delay, mut was_forbidden) = (None, FIRST_RETRY, false);
        loop {
            let started = Instant::now();
            let outcome = match &mut position {
                None => self.list().await.map(|version| position = Some(version)),
                Some(version) => self.follow(version).await,
            };
            if started.elapsed() > LAST_RETRY {
                delay = FIRST_RETRY;
            }
            match outcome {
                Ok(()) => continue,
                Err(Failure::Expired) => position = None,
                Err(Failure::NotServed) if matches!(self.kind, Kind::NodeOverlay | Kind::CapacityBuffer) => {
                    position = None;
                    self.report_none().await;
                    sleep(ABSENT_RETRY).await;
                }
                Err(Failure::Forbidden(error)) if DISPENSABLE.contains(&self.kind) => {
                    if !std::mem::replace(&mut was_forbidden, true) {
                        tracing::warn!(
                            kind = self.resource.kind,
                            error,
                            "may not watch this kind; going on without it"
                        );
                    }
                    if position.take().is_none() {
                        self.report_none().await;
                    }
                    sleep(FORBIDDEN_RETRY).await;
                }
                Err(error) => tracing::error!(kind = self.resource.kind, %error, "cannot watch; trying again"),
            }
            sleep(delay).await;
            delay = LAST_RETRY.min(delay * 2);
        }
    }

    fn requests(&self) -> Request {
        Request::new(collection_path(&self.resource, ""))
    }

    async fn report(&self, observation: Observation) {
        // The receiver goes only when the controller stops, and this task with it.
        let _stopping = self.inputs.send(Input::Observed(observation)).await;
    }

    async fn report_none(&self) {
        self.report(Observation::ListStarted(self.kind, 0)).await;
        self.report(Observation::ListFinished(self.kind)).await;
    }

    async fn report_unreadable(&self, error: &ObjectError, placeholder: Option<Object>) {
        tracing::error!(%error, "an object cannot be read");
        if let Some(placeholder) = placeholder {
            self.report(Observation::Applied(placeholder)).await;
        }
    }

    async fn list(&self) -> Result<Version, Failure> {
        let (mut pages, mut started) = (Pages::new(self.client.clone(), self.kind, self.resource), None);
        while let Some((version, objects)) = pages.next_page().await? {
            if started.replace(version).is_none() {
                self.report(Observation::ListStarted(self.kind, version)).await;
            }
            for object in objects {
                match object {
                    Ok(object) => self.report(Observation::Applied(object)).await,
                    Err(error) => self.report_unreadable(&error, None).await,
                }
            }
        }
        self.report(Observation::ListFinished(self.kind)).await;
        Ok(started.unwrap_or_default())
    }

    /// Reports changes after `position`, and moves it, until the server ends the watch.
    async fn follow(&self, position: &mut Version) -> Result<(), Failure> {
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let mut request = self.requests().watch(&params, &position.to_string()).map_err(other)?;
        // A connection keeps its largest read buffer, so passing them between watches would grow them all in time.
        request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        let started = Instant::now();
        let read = async {
            let mut stream = pin!(self.client.request_stream(request).await?);
            let mut line = String::new();
            let mut asked = Instant::now();
            while stream.read_line(&mut line).map_err(other).await? > 0 {
                if asked.elapsed() > CAUGHT_UP {
                    sleep(GATHERING).await;
                }
                self.handle(&line, position).await?;
                line.clear();
                asked = Instant::now();
            }
            Ok::<_, Failure>(())
        };
        timeout(Duration::from_secs(WATCH_SECONDS.into()) + GRACE, read).await.map_err(other)??;
        // A server that is shutting down ends each new watch at once.
        sleep(FIRST_RETRY.saturating_sub(started.elapsed())).await;
        Ok(())
    }

    async fn handle(&self, line: &str, position: &mut Version) -> Result<(), Failure> {
        let (change, version) = wire::read_change(self.kind, line).map_err(other)?;
        match change {
            Change::Observed(observation) => self.report(observation).await,
            Change::Bookmark => {}
            Change::Unreadable(error, placeholder) => self.report_unreadable(&error, placeholder).await,
            Change::Error(message) => {
                tracing::debug!(kind = self.resource.kind, cause = message, "listing again");
                return Err(Failure::Expired);
            }
        }
        *position = version.max(*position);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;

    use super::*;

    #[tokio::test]
    async fn a_forbidden_kind_that_tenon_can_do_without_counts_as_empty() {
        let server = tower::service_fn(async |_: http::Request<Body>| {
            let status = br#"{"kind":"Status","status":"Failure","code":403,"reason":"Forbidden","message":"no"}"#;
            Ok::<_, Infallible>(http::Response::builder().status(403).body(Body::from(status.to_vec())).unwrap())
        });
        for kind in DISPENSABLE {
            let ((inputs, mut seen), client) = (mpsc::channel(4), Client::new(server, "default"));
            let watch = tokio::spawn(Watcher { client, kind, resource: kind.resource().unwrap(), inputs }.run());
            let mut next = async || timeout(Duration::from_secs(60), seen.recv()).await.unwrap().unwrap();
            assert!(matches!(next().await, Input::Observed(Observation::ListStarted(..))));
            assert!(matches!(next().await, Input::Observed(Observation::ListFinished(listed)) if listed == kind));
            watch.abort();
        }
    }
}
