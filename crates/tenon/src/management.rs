//! How the Cluster API provider reaches its management cluster. The flags are those of Karpenter's provider.

use anyhow::Result;
use clap::ArgAction;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;
use tenon_cluster_api::{ClusterApi, ClusterName};

use crate::failure::bad_input;

/// An empty value counts as none, since charts set variables that way.
#[derive(clap::Args)]
pub struct ManagementArgs {
    /// This cluster's Cluster object [default: the only one with member MachineDeployments]
    #[arg(long, env, value_name = "NAMESPACE/NAME", help_heading = HEADING)]
    cluster_api_cluster: Option<String>,
    /// A kubeconfig for the management cluster [default: this cluster manages itself]
    #[arg(long, env, value_name = "FILE", help_heading = HEADING)]
    cluster_api_kubeconfig: Option<String>,
    /// The management cluster's API server, if there is no kubeconfig
    #[arg(long, env, value_name = "URL", help_heading = HEADING)]
    cluster_api_url: Option<String>,
    /// The bearer token for that URL
    #[arg(long, env, value_name = "TOKEN", hide_env_values = true, help_heading = HEADING)]
    cluster_api_token: Option<String>,
    /// The certificate authority for that URL, as PEM or as PEM in base64
    #[arg(long, env, value_name = "PEM", allow_hyphen_values = true, hide_env_values = true, help_heading = HEADING)]
    cluster_api_certificate_authority_data: Option<String>,
    /// Accept any certificate from that URL
    #[arg(long, env, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, value_parser = strict_bool, help_heading = HEADING)]
    cluster_api_skip_tls_verify: bool,
}

const HEADING: &str = "Cluster API";

/// A slip must not turn the check off.
fn strict_bool(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" | "" => Ok(false),
        _ => Err("write true or false"),
    }
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl ManagementArgs {
    pub async fn provider(&self, workload: Client) -> Result<ClusterApi> {
        let cluster = given(&self.cluster_api_cluster).map(str::parse::<ClusterName>).transpose();
        let cluster = cluster.map_err(|advice| bad_input(format!("--cluster-api-cluster: {advice}")))?;
        let management = match (given(&self.cluster_api_kubeconfig), given(&self.cluster_api_url)) {
            (Some(path), _) => from_file(path).await.map_err(|error| {
                bad_input(format!("--cluster-api-kubeconfig {path}: {error}; name the management cluster's kubeconfig"))
            })?,
            (None, Some(url)) => self.at_url(url).await.map_err(|error| {
                bad_input(format!("--cluster-api-url {url}: {error}; check it and the flags that go with it"))
            })?,
            (None, None) => workload.clone(),
        };
        Ok(ClusterApi::new(workload, management, cluster))
    }

    async fn at_url(&self, url: &str) -> Result<Client> {
        let authority = given(&self.cluster_api_certificate_authority_data);
        let pem = authority.filter(|text| text.contains("-----BEGIN"));
        let cluster = json!({
            "server": if url.contains("://") { url.to_owned() } else { format!("https://{url}") },
            "certificate-authority-data": authority.filter(|_| pem.is_none()),
            "insecure-skip-tls-verify": self.cluster_api_skip_tls_verify,
        });
        let kubeconfig = serde_json::from_value(json!({
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": given(&self.cluster_api_token)}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }))?;
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        if let Some(pem) = pem {
            let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).map(|der| der.map(|der| der.to_vec()));
            config.root_cert = Some(certificates.collect::<Result<_, _>>()?);
        }
        Ok(tenon_controller::client(config)?)
    }
}

async fn from_file(path: &str) -> Result<Client> {
    let config = Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await?;
    Ok(tenon_controller::client(config)?)
}
