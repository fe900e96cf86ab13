//! From settings to clients.

use std::{fs, path::Path, time::Duration};

use reqwest::{Certificate, Url, redirect};
use tenon_provider::{Error, Setting, Settings};

use super::{
    Client,
    token::{Identity, Tokens},
};
use crate::settings::{Account, Cloud, Endpoints};

const CREDENTIAL: Setting = Setting::new(
    "azure-credential",
    "AZURE_CREDENTIAL",
    "How to sign in: workload-identity, managed-identity or azure-cli",
);
const CA_FILE: Setting =
    Setting::new("azure-ca-file", "AZURE_CA_FILE", "A PEM file of certificates to trust besides the system's");
pub const SETTINGS: [Setting; 2] = [CREDENTIAL, CA_FILE];

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(80);

/// What to do if no credential is named and there is no workload identity.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignIn {
    Refuse,
    AsUser,
}

pub struct Clients {
    pub arm: Client,
    /// Anonymous. Only the public cloud has a price list.
    pub prices: Option<Client>,
}

impl Clients {
    pub fn new(settings: &Settings, account: &Account, fallback: SignIn) -> Result<Self, Error> {
        let from_file;
        let endpoints = match &account.cloud {
            Cloud::Known(endpoints) => endpoints,
            Cloud::File(path) => {
                from_file = read_endpoints(path)?;
                &from_file
            }
        };
        let arm = https("AZURE_ENVIRONMENT_FILEPATH's resourceManagerEndpoint", &endpoints.resource_manager_endpoint)?;
        let authority = match &account.authority_host {
            Some(host) => https("AZURE_AUTHORITY_HOST", host)?,
            None => {
                https("AZURE_ENVIRONMENT_FILEPATH's activeDirectoryEndpoint", &endpoints.active_directory_endpoint)?
            }
        };
        let prices = account.prices_url.as_ref().map(|url| https("--azure-prices-url", url)).transpose()?;
        let (identity, http) = (identity(settings, account, fallback)?, http(settings)?);
        let tokens = Tokens::new(identity, authority.as_str(), &endpoints.token_audience, http.clone());
        Ok(Self {
            prices: prices.map(|url| Client::new(http.clone(), url, None)),
            arm: Client::new(http, arm, Some(tokens)),
        })
    }
}

fn read_endpoints(path: &Path) -> Result<Endpoints, Error> {
    let invalid = |problem: &dyn std::fmt::Display| {
        Error::Invalid(format!(
            "AZURE_ENVIRONMENT_FILEPATH: {}: {problem}. Name a JSON file that has resourceManagerEndpoint, \
             activeDirectoryEndpoint and tokenAudience",
            path.display()
        ))
    };
    let text = fs::read_to_string(path).map_err(|error| invalid(&error))?;
    // A type error would quote the file, which may be a secret named by mistake.
    let object: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| invalid(&error))?;
    let object = Some(object).filter(serde_json::Value::is_object).ok_or_else(|| invalid(&"it holds no object"))?;
    serde_path_to_error::deserialize(object).map_err(|error| invalid(&error))
}

fn https(source: &str, text: &str) -> Result<Url, Error> {
    let is_plain = |url: &Url| url.scheme() == "https" && url.username().is_empty() && url.password().is_none();
    let url = Url::parse(text).ok().filter(is_plain);
    url.ok_or_else(|| Error::Invalid(format!("{source}: write an https:// URL, without a user name or password")))
}

fn identity(settings: &Settings, account: &Account, fallback: SignIn) -> Result<Identity, Error> {
    let cli = || Identity::Cli { tenant: account.tenant.clone() };
    let need = |value: &Option<String>, variable: &str| {
        value.clone().ok_or_else(|| {
            Error::Invalid(format!(
                "{variable} is not set, and workload identity needs it. Label the pod azure.workload.identity/use=true \
                 and annotate its service account with azure.workload.identity/client-id, or set --azure-credential"
            ))
        })
    };
    match settings.get(&CREDENTIAL) {
        None if account.token_file.is_none() && fallback == SignIn::AsUser => Ok(cli()),
        None | Some("workload-identity") => Ok(Identity::Workload {
            token_file: need(&account.token_file, "AZURE_FEDERATED_TOKEN_FILE")?.into(),
            tenant: need(&account.tenant, "AZURE_TENANT_ID")?,
            client: need(&account.client_id, "AZURE_CLIENT_ID")?,
        }),
        Some("managed-identity") => Ok(Identity::Managed { client: account.client_id.clone() }),
        Some("azure-cli") => Ok(cli()),
        Some(_) => Err(CREDENTIAL.invalid("write workload-identity, managed-identity or azure-cli")),
    }
}

pub(super) fn http(settings: &Settings) -> Result<reqwest::Client, Error> {
    // It fails only if there is one already.
    #[expect(deprecated, reason = "the alternative is a C library that nothing else here needs")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("tenon-azure/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .timeout(TIMEOUT);
    if let Some(path) = settings.get(&CA_FILE) {
        let pem = fs::read(path).map_err(|error| CA_FILE.invalid(format_args!("cannot read {path}: {error}")))?;
        let found = Certificate::from_pem_bundle(&pem).ok().filter(|certificates| !certificates.is_empty());
        let no_certificate = || CA_FILE.invalid(format_args!("{path} holds no certificate in PEM format"));
        builder = builder.tls_certs_merge(found.ok_or_else(no_certificate)?);
    }
    builder.build().map_err(|error| {
        let cause = super::error::chain(&error).last().map(ToString::to_string).unwrap_or_default();
        Error::Invalid(format!("cannot set up TLS: {cause}. Check the system's certificates and --azure-ca-file"))
    })
}
