//! Makes a client from a kubeconfig Secret.
//!
//! Whoever can write such a Secret must not gain this process's files, or run commands as it.

use std::time::Duration;

use k8s_openapi::ByteString;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::Deserialize;
use serde_json::Value;
use tenon_controller::describe;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Empty if the Secret has no kubeconfig.
pub fn from_secret(secret: &Value) -> Vec<u8> {
    ByteString::deserialize(&secret["data"]["value"]).unwrap_or_default().0
}

pub async fn connect(kubeconfig: &[u8]) -> Result<Client, String> {
    let config = Config::from_custom_kubeconfig(parse(kubeconfig)?, &KubeConfigOptions::default()).await;
    let mut config = config.map_err(|error| describe(&error))?;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    tenon_controller::client(config).map_err(|error| describe(&error))
}

fn parse(kubeconfig: &[u8]) -> Result<Kubeconfig, String> {
    // A parser's message may quote the credentials.
    let parsed = str::from_utf8(kubeconfig).ok().and_then(|text| Kubeconfig::from_yaml(text).ok());
    let parsed = parsed.filter(|parsed| !parsed.clusters.is_empty()).ok_or("put a kubeconfig under its key `value`")?;
    let clusters = parsed.clusters.iter().filter_map(|entry| entry.cluster.as_ref());
    let users = parsed.auth_infos.iter().filter_map(|entry| entry.auth_info.as_ref());
    let outside = users
        .flat_map(|user| {
            [
                ("exec", user.exec.is_some()),
                ("auth-provider", user.auth_provider.is_some()),
                ("tokenFile", user.token_file.is_some()),
                ("client-certificate", user.client_certificate.is_some()),
                ("client-key", user.client_key.is_some()),
            ]
        })
        .chain(clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some())))
        .find(|(_, is_used)| *is_used);
    match outside {
        Some((field, _)) => Err(format!(
            "its kubeconfig uses `{field}`, which runs a command or reads a local file; use `token` and the `-data` fields"
        )),
        None => Ok(parsed),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_with(cluster: Value, user: Value) -> Result<Kubeconfig, String> {
        let config = json!({"clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}]});
        parse(config.to_string().as_bytes())
    }

    #[test]
    fn a_kubeconfig_must_be_self_contained() {
        assert!(parse_with(json!({"certificate-authority-data": "eA=="}), json!({"token": "dummy"})).is_ok());
        let error = parse_with(json!({"certificate-authority": "ca.crt"}), json!({})).unwrap_err();
        assert!(error.contains("`certificate-authority`"), "{error}");
        for (field, value) in [
            ("exec", json!({"command": "get-token"})),
            ("auth-provider", json!({"name": "gcp", "config": {}})),
            ("tokenFile", json!("token")),
            ("client-certificate", json!("admin.crt")),
            ("client-key", json!("admin.key")),
        ] {
            let error = parse_with(json!({}), json!({field: value})).unwrap_err();
            assert!(error.contains(&format!("`{field}`")), "{error}");
        }
    }

    #[test]
    fn a_damaged_kubeconfig_is_not_quoted() {
        for text in [&b"users: [token: dummy"[..], b"", b"\xff"] {
            assert_eq!(parse(text).unwrap_err(), "put a kubeconfig under its key `value`");
        }
    }
}
