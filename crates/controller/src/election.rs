//! Carries out the engine's leader election. Its requests pass no queue and no rate limit.

use std::time::Duration;

use jiff::Timestamp;
use kube::{Client, api::ListParams, core::Request};
use serde_json::Value;
use tenon_engine::{Elector, Lease, Rival, Standing, Write};
use tenon_inventory::Resource;
use tenon_model::ObjectName;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::{
    Error, api,
    fence::Fence,
    list::{Failure, other},
};

const LEASES: Resource = Resource { group: "coordination.k8s.io", version: "v1", kind: "Lease", plural: "leases" };
/// A request that hangs leaves time for another before the leader must stop.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// The Leases of one name.
pub struct Leases {
    client: Client,
    own: ObjectName,
    /// Karpenter's Role allows nothing outside its namespace.
    sees_everywhere: bool,
}

impl Leases {
    /// Without a namespace, the pod's own or the kubeconfig's.
    pub fn new(client: Client, name: &str, namespace: Option<&str>) -> Self {
        let own = ObjectName::new(namespace.unwrap_or(client.default_namespace()), name);
        Self { client, own, sees_everywhere: true }
    }

    pub async fn list(&mut self) -> Result<Vec<Lease>, Failure> {
        let params = ListParams::default().fields(&format!("metadata.name={}", self.own.name));
        let request = Request::new(api::collection_path(&LEASES, "")).list(&params).map_err(other)?;
        match self.read(request).await {
            Err(Failure::Forbidden(cause)) => {
                if std::mem::take(&mut self.sees_everywhere) {
                    let advice = "cannot see a leader in another namespace; allow `list` on leases across the cluster";
                    tracing::error!(cause, "{advice}");
                }
                self.get_own().await
            }
            list => Ok(list?["items"].as_array().into_iter().flatten().cloned().map(Lease).collect()),
        }
    }

    async fn get_own(&self) -> Result<Vec<Lease>, Failure> {
        let requests = Request::new(api::collection_path(&LEASES, &self.own.namespace));
        match self.read(requests.get(&self.own.name, &Default::default()).map_err(other)?).await {
            Err(Failure::NotServed) => Ok(Vec::new()),
            lease => Ok(vec![Lease(lease?)]),
        }
    }

    async fn read(&self, request: http::Request<Vec<u8>>) -> Result<Value, Failure> {
        Ok(timeout(REQUEST_TIMEOUT, self.client.request(request)).await.map_err(other)??)
    }

    /// Returns false if someone else wrote first.
    async fn write(&self, write: Write) -> Result<bool, Failure> {
        let sending = api::send(&self.client, api::request(&LEASES, &self.own, write));
        match timeout(REQUEST_TIMEOUT, sending).await.map_err(other)? {
            Ok(_) => Ok(true),
            Err((Some(409), _)) => Ok(false),
            Err((_, message)) => Err(Failure::Other(message)),
        }
    }
}

pub struct Candidate {
    leases: Leases,
    elector: Elector,
    identity: String,
    origin: Instant,
    next_round: Instant,
}

impl Candidate {
    pub fn new(leases: Leases) -> Self {
        let identity = format!("{}_{}", hostname::get().unwrap_or_default().display(), uuid::Uuid::new_v4());
        let elector = Elector::new(&leases.own.name, &leases.own.namespace, &identity);
        Self { leases, elector, identity, origin: Instant::now(), next_round: Instant::now() }
    }

    fn standing(&self) -> Standing {
        self.elector.standing(self.origin.elapsed())
    }

    /// Returns once the Lease is won. Call [`Self::hold`] next.
    pub async fn win(&mut self) {
        let mut reported = None;
        while let Standing::Waiting(rival) = self.standing() {
            if rival != reported {
                rival.as_ref().inspect(|rival| self.report_waiting(rival));
                reported = rival;
            }
            self.round().await;
        }
        tracing::info!(lease = %self.leases.own, holder = self.identity, "became the leader");
    }

    fn report_waiting(&self, rival: &Rival) {
        let lease = &self.leases.own;
        if rival.namespace == lease.namespace {
            tracing::info!(%lease, "standing by: {rival}");
        } else {
            let namespace = &rival.namespace;
            tracing::error!(%lease, "refusing to lead: {rival}; stop it, or pass --leader-election-namespace={namespace}");
        }
    }

    /// Renews the Lease, and moves the fence with it, until the lead is lost.
    pub async fn hold(&mut self, fence: &Fence) -> Error {
        while let Standing::Leading { until } = self.standing() {
            fence.close_at(self.origin + until);
            let _late = timeout_at(self.origin + until, self.round()).await;
        }
        fence.close_at(self.origin);
        let cause = match self.standing() {
            Standing::Lost(Some(rival)) => rival.to_string(),
            _ => "it was not renewed in time, or someone cleared it".to_owned(),
        };
        tracing::error!(lease = %self.leases.own, "lost the lead: {cause}");
        Error::LeadLost { lease: self.leases.own.to_string(), cause }
    }

    async fn round(&mut self) {
        sleep_until(self.next_round).await;
        let wait = self.try_round().await.unwrap_or_else(|error| {
            tracing::error!(lease = %self.leases.own, %error, "cannot take or renew the Lease; trying again");
            None
        });
        self.next_round = Instant::now() + wait.unwrap_or(self.elector.retry_period());
    }

    async fn try_round(&mut self) -> Result<Option<Duration>, Failure> {
        let leases = self.leases.list().await?;
        let Some(write) = self.elector.observe(&leases, self.origin.elapsed(), Timestamp::now()) else {
            return Ok(None);
        };
        Ok(self.leases.write(write).await?.then(|| self.elector.written(self.origin.elapsed())))
    }

    /// Lets a successor in at once. Nothing may be sent afterwards.
    pub async fn resign(mut self) {
        // A renewal that was on its way can make the first attempt conflict.
        let attempts = async {
            while let Some(write) = self.elector.release(&self.leases.list().await?, Timestamp::now())
                && !self.leases.write(write).await?
            {}
            Ok(())
        };
        if let Err(error) = timeout(REQUEST_TIMEOUT, attempts).await.map_err(other).flatten() {
            tracing::error!(lease = %self.leases.own, %error, "cannot release the Lease; it will expire");
        }
    }
}
