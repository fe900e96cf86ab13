//! The health probes and the metrics endpoint.

use std::{
    future::ready,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use axum::{BoxError, Router, body::Body, routing::get};
use futures::{FutureExt, StreamExt, stream};
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus_client::encoding::prometheus_text;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use crate::{
    Error, Input, Options,
    metrics::{Cursor, Metrics},
};

/// Starts both listeners. They stop when `tasks` is dropped.
pub async fn start(
    options: &Options,
    metrics: &Arc<Metrics>,
    inputs: &mpsc::Sender<Input>,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let (metrics, inputs) = (metrics.clone(), inputs.clone());
    listen(options, move || metrics.is_synced(), move || ask_engine(inputs.clone()), tasks).await
}

/// Gauges are read from the engine on each scrape, so they cost nothing in between.
async fn ask_engine(inputs: mpsc::Sender<Input>) -> Option<Body> {
    let first = ask(&inputs, Input::Scrape).await?;
    let rest = stream::try_unfold((inputs, Some(Cursor::default())), async |(inputs, cursor)| {
        let Some(cursor) = cursor else { return Ok(None) };
        // An error breaks the connection, so that half a page does not pass for a whole one.
        let (chunk, cursor) = ask(&inputs, |reply| Input::ScrapeObjects(cursor, reply)).await.ok_or("stopping")?;
        Ok::<_, BoxError>(Some((chunk, (inputs, cursor))))
    });
    Some(Body::from_stream(stream::iter([Ok(first)]).chain(rest)))
}

async fn ask<T>(inputs: &mpsc::Sender<Input>, question: impl FnOnce(oneshot::Sender<T>) -> Input) -> Option<T> {
    let (reply, answer) = oneshot::channel();
    inputs.send(question(reply)).await.ok()?;
    answer.await.ok()
}

pub async fn listen<B: Into<Body> + 'static, F: Future<Output = Option<B>> + Send + 'static>(
    options: &Options,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
    metrics: impl Fn() -> F + Clone + Send + Sync + 'static,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    // The first address that can be bound is used, and IPv6's wildcard takes IPv4 connections too.
    let everywhere = vec![Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let hosts = options.bind_address.map_or(everywhere, |host| vec![host]);
    for (flag, port, routes) in [
        ("--health-probe-port", options.health_probe_port, probes(is_ready)),
        ("--metrics-port", options.metrics_port, scrapes(metrics)),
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

fn probes(is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static) -> Router {
    let readiness = move || {
        ready(match is_ready() {
            true => (StatusCode::OK, "ok"),
            false => {
                (StatusCode::SERVICE_UNAVAILABLE, "still listing the cluster's objects; the log says what is missing")
            }
        })
    };
    Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(readiness))
}

fn scrapes<B: Into<Body> + 'static, F: Future<Output = Option<B>> + Send + 'static>(
    metrics: impl Fn() -> F + Clone + Send + Sync + 'static,
) -> Router {
    let reply = |text: Option<B>| {
        text.map(|text| ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], Into::<Body>::into(text)))
            .ok_or(StatusCode::SERVICE_UNAVAILABLE)
    };
    let scrape = move || metrics().map(reply);
    Router::new().route("/metrics", get(scrape))
}
