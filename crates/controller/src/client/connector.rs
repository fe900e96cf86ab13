//! Opens connections to the API server: TCP with keep-alive, any proxy, TLS and credentials.

use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                Connection, HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Intercept,
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use tower::{BoxError, Service, ServiceBuilder};

/// The kernel drops a connection whose peer has been gone for 45 s, as client-go does by its pings.
const KEEP_ALIVE_AFTER: Duration = Duration::from_secs(30);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(5);
const KEEP_ALIVE_PROBES: u32 = 3;

/// Each call gives a client with the same credentials, and connections of its own.
pub type Connector = Box<dyn Fn() -> Client + Send + Sync>;

/// Blocks while it reads the credentials, which may run an exec plugin.
pub fn load(config: &Config, proxy: Option<&Intercept>) -> kube::Result<Connector> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_keepalive(Some(KEEP_ALIVE_AFTER));
    tcp.set_keepalive_interval(Some(KEEP_ALIVE_INTERVAL));
    tcp.set_keepalive_retries(Some(KEEP_ALIVE_PROBES));
    let Some(proxy) = proxy else { return over(tcp, config) };
    match proxy.uri().scheme_str() {
        Some("http") => over(tunnel(proxy, tcp), config),
        Some("https") => over(tunnel(proxy, config.rustls_https_connector_with_connector(tcp)?), config),
        _ => {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            over(socks, config)
        }
    }
}

fn tunnel<C>(proxy: &Intercept, to_proxy: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
    match proxy.basic_auth() {
        Some(header) => tunnel.with_auth(header.clone()),
        None => tunnel,
    }
}

fn over<C>(transport: C, config: &Config) -> kube::Result<Connector>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: std::error::Error + Send + Sync + 'static,
{
    let layers = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from);
    let mut tls = TimeoutConnector::new(config.rustls_https_connector_with_connector(transport)?);
    tls.set_connect_timeout(config.connect_timeout);
    let namespace = config.default_namespace.clone();
    Ok(Box::new(move || {
        let http =
            legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build::<_, Body>(tls.clone());
        Client::new(layers.service(http), &namespace)
    }))
}
