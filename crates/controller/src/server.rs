//! The health probes and the metrics endpoint.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use axum::{Router, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus_client::encoding::prometheus_text;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use crate::{Error, Input, Options, metrics::Metrics};

/// Starts both listeners. They stop when `tasks` is dropped.
pub async fn start(
    options: &Options,
    metrics: &Arc<Metrics>,
    inputs: &mpsc::Sender<Input>,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    // The first address that can be bound is used, and IPv6's wildcard takes IPv4 connections too.
    let everywhere = vec![Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let hosts = options.bind_address.map_or(everywhere, |host| vec![host]);
    for (flag, port, routes) in [
        ("--health-probe-port", options.health_probe_port, probes(metrics.clone())),
        ("--metrics-port", options.metrics_port, scrapes(inputs.clone())),
    ] {
        let addresses: Vec<_> = hosts.iter().map(|host| SocketAddr::new(*host, port)).collect();
        let listener = TcpListener::bind(&*addresses).await.map_err(|source| Error::Listen { port, flag, source })?;
        tasks.spawn(async move {
            if let Err(error) = axum::serve(listener, routes).await {
                tracing::error!(port, %error, "stopped serving");
            }
        });
    }
    Ok(())
}

fn probes(metrics: Arc<Metrics>) -> Router {
    let ready = async move || match metrics.is_synced() {
        true => (StatusCode::OK, "ok"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "still listing the cluster's objects; the log says what is missing"),
    };
    Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(ready))
}

/// Gauges are read from the engine on each scrape, so they cost nothing in between.
fn scrapes(inputs: mpsc::Sender<Input>) -> Router {
    let scrape = async move || {
        let (reply, text) = oneshot::channel();
        inputs.send(Input::Scrape(reply)).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        let text = text.await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        Ok::<_, StatusCode>(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
    };
    Router::new().route("/metrics", get(scrape))
}
