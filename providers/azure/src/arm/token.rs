//! Access tokens for Azure Resource Manager.

use std::{path::PathBuf, sync::Arc, time::Duration};

use azure_core::{
    cloud::CustomConfiguration,
    credentials::{AccessToken, Secret, TokenCredential},
    error::ErrorKind,
    http::{ClientOptions, ExponentialRetryOptions, RetryOptions, Transport},
};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientAssertionCredentialOptions, ManagedIdentityCredential,
    ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use jiff::Timestamp;
use tokio::{sync::Mutex, time::timeout};

use super::error::{ArmError, chain};

const TIMEOUT: Duration = Duration::from_secs(30);
/// A token that lasts a day would hide a changed role assignment for as long.
const LONGEST_USE_SECONDS: i64 = 3600;
const RETRY_SECONDS: i64 = 30;

pub enum Identity {
    Workload { tenant: String, client: String, token_file: PathBuf },
    Managed { client: Option<String> },
    Cli { tenant: Option<String> },
}

pub struct Tokens {
    identity: Identity,
    authority: String,
    scope: String,
    http: reqwest::Client,
    held: Mutex<Option<Held>>,
}

/// The times are in seconds since 1970.
struct Held {
    token: Secret,
    renew_at: i64,
    expires_at: i64,
}

impl Tokens {
    pub fn new(identity: Identity, authority: &str, audience: &str, http: reqwest::Client) -> Self {
        let scope = format!("{audience}/.default");
        Self { identity, authority: authority.to_owned(), scope, http, held: Mutex::default() }
    }

    pub async fn current(&self) -> Result<Secret, ArmError> {
        let mut held = self.held.lock().await;
        let now = Timestamp::now().as_second();
        if let Some(held) = held.as_ref().filter(|held| now < held.renew_at) {
            return Ok(held.token.clone());
        }
        match (self.fetch().await, held.as_mut()) {
            (Ok(AccessToken { token, expires_on }), _) => {
                let expires_at = expires_on.unix_timestamp();
                let renew_at = now + ((expires_at - now) / 2).min(LONGEST_USE_SECONDS);
                *held = Some(Held { token: token.clone(), renew_at, expires_at });
                Ok(token)
            }
            (Err(error), Some(held)) if now < held.expires_at => {
                tracing::warn!(%error, "cannot renew the Azure token, which is still valid");
                held.renew_at = held.expires_at.min(Timestamp::now().as_second() + RETRY_SECONDS);
                Ok(held.token.clone())
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Calls that were refused together cause one renewal.
    pub async fn discard(&self, refused: &Secret) {
        self.held.lock().await.take_if(|held| held.token.secret() == refused.secret());
    }

    async fn fetch(&self) -> Result<AccessToken, ArmError> {
        let failure = |error: azure_core::Error, is_lasting| {
            let causes: Vec<_> = chain(&error).map(ToString::to_string).collect();
            let root = causes.last().filter(|root| !causes[0].contains(*root));
            let cause = root.map_or_else(|| causes[0].clone(), |root| format!("{} ({root})", causes[0]));
            ArmError::SignIn { cause: cause.split_whitespace().collect::<Vec<_>>().join(" "), is_lasting }
        };
        let credential = self.credential().map_err(|error| failure(error, true))?;
        let answer = timeout(TIMEOUT, credential.get_token(&[&self.scope], None)).await;
        let answer = answer.map_err(|_| ArmError::SignIn { cause: "no answer in time".into(), is_lasting: false })?;
        answer.map_err(|error| {
            let is_lasting = matches!(self.identity, Identity::Cli { .. }) || is_refusal(&error);
            failure(error, is_lasting)
        })
    }

    /// A new one each time: an old one would answer with its cached token, and with its copy of a rotated file.
    fn credential(&self) -> azure_core::Result<Arc<dyn TokenCredential>> {
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host.clone_from(&self.authority);
        let client_options = ClientOptions {
            cloud: Some(Arc::new(cloud.into())),
            transport: Some(Transport::new(Arc::new(self.http.clone()))),
            retry: RetryOptions::exponential(ExponentialRetryOptions { max_retries: 2, ..Default::default() }),
            ..ClientOptions::default()
        };
        Ok(match &self.identity {
            Identity::Workload { tenant, client, token_file } => {
                WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                    credential_options: ClientAssertionCredentialOptions { client_options },
                    client_id: Some(client.clone()),
                    tenant_id: Some(tenant.clone()),
                    token_file_path: Some(token_file.clone()),
                }))?
            }
            Identity::Managed { client } => ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id: client.clone().map(UserAssignedId::ClientId),
                client_options,
            }))?,
            Identity::Cli { tenant } => AzureCliCredential::new(Some(AzureCliCredentialOptions {
                tenant_id: tenant.clone(),
                ..Default::default()
            }))?,
        })
    }
}

fn is_refusal(error: &azure_core::Error) -> bool {
    let mut kinds = chain(error).filter_map(|it| it.downcast_ref()).map(azure_core::Error::kind);
    kinds.any(|kind| matches!(kind, ErrorKind::HttpResponse { status, .. } if matches!(u16::from(*status), 400 | 401)))
}
