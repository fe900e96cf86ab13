//! How the provider reaches its management cluster. The flags are those of Karpenter's provider.

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;
use tenon_provider::{Error, Setting, Settings};

use crate::{cluster::ClusterName, provider::ClusterApi};

const CLUSTER: Setting = Setting::new(
    "cluster-api-cluster",
    "CLUSTER_API_CLUSTER",
    "This cluster's Cluster object, as NAMESPACE/NAME [default: the only one with member MachineDeployments]",
);
const KUBECONFIG: Setting = Setting::new(
    "cluster-api-kubeconfig",
    "CLUSTER_API_KUBECONFIG",
    "A kubeconfig file for the management cluster [default: this cluster manages itself]",
);
const URL: Setting = Setting::new(
    "cluster-api-url",
    "CLUSTER_API_URL",
    "The management cluster's API server, if there is no kubeconfig",
);
const TOKEN: Setting = Setting::new("cluster-api-token", "CLUSTER_API_TOKEN", "The bearer token for that URL");
const AUTHORITY: Setting = Setting::new(
    "cluster-api-certificate-authority-data",
    "CLUSTER_API_CERTIFICATE_AUTHORITY_DATA",
    "The certificate authority for that URL, as PEM or as PEM in base64",
);
const SKIP_TLS_VERIFY: Setting =
    Setting::new("cluster-api-skip-tls-verify", "CLUSTER_API_SKIP_TLS_VERIFY", "Accept any certificate from that URL")
        .switch();

pub const SETTINGS: [Setting; 6] = [CLUSTER, KUBECONFIG, URL, TOKEN, AUTHORITY, SKIP_TLS_VERIFY];

type Attempt = Result<Client, Box<dyn std::error::Error + Send + Sync>>;

fn given<'a>(settings: &'a Settings, setting: &Setting) -> Option<&'a str> {
    settings.get(setting).map(str::trim).filter(|text| !text.is_empty())
}

impl ClusterApi {
    /// The provider for the cluster that `workload` reaches. It sends no request.
    pub async fn connect(settings: &Settings, workload: Client) -> Result<Self, Error> {
        Self::reach(settings, workload, std::convert::identity).await
    }

    /// The same, but it can write to neither cluster.
    pub async fn observe(settings: &Settings, workload: Client) -> Result<Self, Error> {
        Self::reach(settings, workload, tenon_controller::read_only).await
    }

    async fn reach(settings: &Settings, workload: Client, guard: fn(Client) -> Client) -> Result<Self, Error> {
        let cluster = given(settings, &CLUSTER).map(str::parse::<ClusterName>).transpose();
        let cluster = cluster.map_err(|advice| Error::Invalid(format!("--{}: {advice}", CLUSTER.flag)))?;
        let skips_verification = settings.is_on(&SKIP_TLS_VERIFY)?;
        let management = match (given(settings, &KUBECONFIG), given(settings, &URL)) {
            (Some(path), _) => from_file(path).await.map_err(|error| {
                Error::Invalid(format!(
                    "--{} {path}: {error}; name the management cluster's kubeconfig",
                    KUBECONFIG.flag
                ))
            })?,
            (None, Some(url)) => at_url(settings, url, skips_verification).await.map_err(|error| {
                Error::Invalid(format!("--{} {url}: {error}; check it and the flags that go with it", URL.flag))
            })?,
            (None, None) => workload.clone(),
        };
        Ok(Self::new(guard(workload), guard(management), cluster))
    }
}

async fn at_url(settings: &Settings, url: &str, skips_verification: bool) -> Attempt {
    let authority = given(settings, &AUTHORITY);
    let pem = authority.filter(|text| text.contains("-----BEGIN"));
    let cluster = json!({
        "server": if url.contains("://") { url.to_owned() } else { format!("https://{url}") },
        "certificate-authority-data": authority.filter(|_| pem.is_none()),
        "insecure-skip-tls-verify": skips_verification,
    });
    let kubeconfig = serde_json::from_value(json!({
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": {"token": given(settings, &TOKEN)}}],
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

async fn from_file(path: &str) -> Attempt {
    let kubeconfig = Kubeconfig::read_from(path)?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    Ok(tenon_controller::client(config)?)
}
