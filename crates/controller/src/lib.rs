//! Connects the engine to an API server and a provider.
//!
//! Nothing here decides anything: watches feed the engine, and what it asks for is carried out.

mod api;
mod cloud;
mod cluster;
mod controller;
mod courier;
mod election;
mod events;
mod fence;
mod lead;
mod limiter;
mod list;
mod log;
mod metrics;
mod planning;
mod read;
mod read_only;
mod release;
mod server;
mod shadow;
mod shell;
mod watch;
mod wire;

use std::{io, net::IpAddr};

pub use cluster::cluster;
pub use controller::Controller;
use http::{HeaderValue, header::USER_AGENT};
pub use lead::lead;
pub use list::{Failure as ListFailure, Pages};
pub use metrics::{COMMIT, Options as MetricsOptions};
pub use read_only::{Observer, read_only};
pub use release::{live_leader, release};
pub use shadow::shadow;
use tenon_engine::{Observation, Reply, Target};
use tenon_model::{Course, Disruption, Plan};
use tokio::sync::oneshot;
pub use wire::describe;

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` is every interface.
    pub bind_address: Option<IpAddr>,
    pub metrics_port: u16,
    pub health_probe_port: u16,
    /// Writes and consistent reads per second, once `burst` of them have gone out.
    pub writes_per_second: u32,
    pub burst: u32,
    pub disable_leader_election: bool,
    pub lease_name: String,
    /// `None` is the pod's own, or the kubeconfig's.
    pub lease_namespace: Option<String>,
    pub metrics: MetricsOptions,
}

impl Options {
    fn limiter(&self) -> limiter::Limiter {
        limiter::Limiter::new(self.writes_per_second, self.burst)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find a cluster; set KUBECONFIG, or run in a pod that has a service account")]
    NoCluster(#[source] Box<kube::config::InferConfigError>),
    #[error("cannot set up a client for the cluster")]
    Client(#[source] Box<kube::Error>),
    #[error("cannot listen on port {port}; change {flag} or --bind-address")]
    Listen { port: u16, flag: &'static str, source: io::Error },
    #[error("cannot listen for signals")]
    Signals(#[source] io::Error),
    #[error("stopped before every hold and nomination was cleared; `tenon release` or the next leader clears the rest")]
    Unreleased,
    #[error("lost the Lease {lease}: {cause}")]
    LeadLost { lease: String, cause: String },
}

/// Everything that reaches the task that owns the engine.
enum Input {
    Observed(Observation),
    Replied(Target, Reply),
    /// A request was still waiting for its turn when the controller began to stop.
    Withdrawn(Target),
    /// `None` if the planner panicked.
    Planned(Option<Plan>),
    Reviewed(Option<Disruption>),
    Conducted(Option<Vec<Course>>),
    Scrape(oneshot::Sender<String>),
    ScrapeObjects(metrics::Cursor, oneshot::Sender<(String, Option<metrics::Cursor>)>),
}

/// A client for the cluster that `KUBECONFIG` names, or else the one that this process runs in.
pub async fn connect() -> Result<kube::Client, Error> {
    client(configuration().await?)
}

/// The settings with which [`connect`] reaches that cluster.
pub async fn configuration() -> Result<kube::Config, Error> {
    kube::Config::infer().await.map_err(|error| Error::NoCluster(error.into()))
}

/// A client that names Tenon as its user agent, and retries nothing.
pub fn client(mut config: kube::Config) -> Result<kube::Client, Error> {
    // The engine decides what to retry: a hidden retry would, for one, repeat an eviction that a budget refused.
    config.default_retry = false;
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("tenon/", env!("CARGO_PKG_VERSION")))));
    kube::Client::try_from(config).map_err(|error| Error::Client(error.into()))
}
