//! Which proxy leads to the API server, by kubectl's rules.
//!
//! kube's own rules differ: its `NO_PROXY` overrules `proxy-url`, refuses an empty entry and matches no subdomains.

use std::net::IpAddr;

use http::{Uri, uri::Authority};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;
use kube::Config;

use crate::Error;

/// `environment` looks a variable up.
pub fn choose(config: &Config, environment: impl Fn(&str) -> Option<String>) -> Result<Option<Intercept>, Error> {
    let variable =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&environment).find(|it| !it.is_empty());
    let server = &config.cluster_url;
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    // kube puts HTTPS_PROXY in this field when the kubeconfig has no `proxy-url`.
    let inherited = variable("HTTPS_PROXY").and_then(|url| url.parse::<Uri>().ok());
    let is_in_cluster = config.root_cert_file.is_some();
    let (setting, url) = match (&config.proxy_url, variable(name)) {
        (Some(url), _) if config.proxy_url != inherited => ("the kubeconfig's proxy-url", url.to_string()),
        (_, Some(url)) if !is_in_cluster && !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => {
            (name, url)
        }
        _ => return Ok(None),
    };
    match Matcher::builder().all(url).build().intercept(server) {
        Some(proxy) if !matches!(proxy.uri().scheme_str(), Some("socks4" | "socks4a")) => Ok(Some(proxy)),
        // The URL may hold a password, so the error leaves it out.
        _ => Err(Error::Proxy { setting }),
    }
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().to_lowercase();
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let is_loopback = host == "localhost" || address(&host).is_some_and(|address| address.is_loopback());
    is_loopback || no_proxy.to_lowercase().split(',').any(|entry| covers(entry.trim(), &host, port))
}

fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let Ok(entry) = entry.parse::<Authority>() else { return false };
    if entry.port_u16().is_some_and(|only| only != port) {
        return false;
    }
    if let Some(server) = address(host) {
        return address(entry.host()) == Some(server);
    }
    let domain = entry.host();
    match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROXY: &str = "http://proxy.test:3128/";

    /// The configuration as kube loads it.
    fn config(server: &str, proxy_url: &str) -> Config {
        let mut config = Config::new(server.parse().unwrap());
        config.proxy_url = proxy_url.parse().ok();
        config
    }

    fn chosen(config: &Config, variables: &[(&str, &str)]) -> Result<Option<String>, Error> {
        let environment = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        Ok(choose(config, environment)?.map(|proxy| proxy.uri().to_string()))
    }

    #[test]
    fn no_proxy_takes_networks_addresses_domains_and_ports() {
        for (server, exempting, others) in [
            (
                "https://10.2.3.4:6443",
                "*|10.0.0.0/8|10.2.3.4|10.2.3.4:6443|a b,, 10.2.0.0/16 ,",
                "|10.3.0.0/16|10.2.3.4:443|.3.4",
            ),
            ("https://[fd00::1]", "fd00::/8|fd00:0::1|[fd00::1]:443", "fe00::/8|[fd00::1]:80|10.0.0.0/8"),
            (
                "https://API.corp.test",
                "api.corp.test|CORP.test|.corp.test|*.corp.test:443",
                "orp.test|.api.corp.test|corp.test:80",
            ),
        ] {
            for (lists, expected) in [(exempting, None), (others, Some(PROXY))] {
                for list in lists.split('|') {
                    let proxy = chosen(&config(server, PROXY), &[("HTTPS_PROXY", PROXY), ("no_proxy", list)]).unwrap();
                    assert_eq!(proxy.as_deref(), expected, "{server} with {list:?}");
                }
            }
        }
    }

    #[test]
    fn the_variables_do_not_apply_to_loopback_a_pods_own_cluster_or_another_scheme() {
        let mut in_cluster = config("https://10.96.0.1", "");
        in_cluster.root_cert_file = Some("ca.crt".into());
        let servers = ["https://localhost:1", "https://127.0.0.2", "https://[::1]", "http://api.test"];
        for config in servers.map(|server| config(server, PROXY)).into_iter().chain([in_cluster]) {
            assert_eq!(chosen(&config, &[("HTTPS_PROXY", PROXY)]).unwrap(), None, "{}", config.cluster_url);
        }
        let plain = chosen(&config("http://api.test", ""), &[("http_proxy", "proxy.test:3128")]);
        assert_eq!(plain.unwrap().as_deref(), Some(PROXY));
    }

    #[test]
    fn the_kubeconfigs_proxy_overrules_every_variable() {
        let config = config("https://127.0.0.1", "socks5://bastion.test:1080");
        let proxy = chosen(&config, &[("HTTPS_PROXY", PROXY), ("NO_PROXY", "*")]).unwrap();
        assert_eq!(proxy.as_deref(), Some("socks5://bastion.test:1080/"));
    }

    #[test]
    fn an_unusable_proxy_is_refused_without_its_password() {
        let url = "ftp://me:secret@proxy.test";
        let error = chosen(&config("https://api.test", url), &[("HTTPS_PROXY", url)]).unwrap_err().to_string();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("secret"), "{error}");
    }
}
