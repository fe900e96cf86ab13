//! Makes the engine's calls to the provider.

use std::{sync::Arc, time::Duration};

use tenon_engine::{ProviderCall, Reply};
use tenon_provider::{Call, Error, Provider};
use tokio::{sync::Semaphore, time::timeout};

/// Bounds memory and connections. A provider that must go slower limits itself.
const CONCURRENT_CALLS: usize = 16;
/// Leaves time for another attempt within the five minutes that a launch may take.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Cloud {
    provider: Arc<dyn Provider>,
    /// Launches and deletions queue apart, so that a backlog of one never delays the other.
    launches: Semaphore,
    removals: Semaphore,
}

impl Cloud {
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        Self { provider, launches: Semaphore::new(CONCURRENT_CALLS), removals: Semaphore::new(CONCURRENT_CALLS) }
    }

    pub async fn maintain(self: Arc<Self>) {
        if let Err(error) = self.provider.maintain().await {
            tracing::error!(%error, "the provider has stopped its own work");
        }
    }

    /// Turns away the calls that wait. A launch begun now might not be recorded, and Karpenter would buy it again.
    pub fn close(&self) {
        self.launches.close();
        self.removals.close();
    }

    /// `None` if the call was turned away.
    pub async fn call(&self, call: ProviderCall) -> Option<Reply> {
        let _turn = match call {
            ProviderCall::Create(..) => Some(self.launches.acquire().await.ok()?),
            ProviderCall::Delete(_) | ProviderCall::Get(_) | ProviderCall::Find(_) => {
                Some(self.removals.acquire().await.ok()?)
            }
            // The engine makes few of the others at once, and every plan may be waiting for a catalog.
            _ => None,
        };
        let provider = &self.provider;
        Some(match call {
            ProviderCall::Catalog(class) => Reply::Catalog(bounded(provider.catalog(&class)).await),
            ProviderCall::Create(claim, class) => {
                Reply::Created(bounded(provider.create(&claim, &class)).await.map(Box::new))
            }
            ProviderCall::Delete(claim) => Reply::Deleted(bounded(provider.delete(&claim)).await),
            ProviderCall::Get(provider_id) => Reply::Found(bounded(provider.get(&provider_id)).await.map(Box::new)),
            ProviderCall::Find(claim) => Reply::Located(bounded(provider.find(&claim)).await.map(Box::new)),
            ProviderCall::Drift(claim, class) => Reply::Drift(bounded(provider.drift(&claim, &class)).await),
            ProviderCall::Update(claim, class) => Reply::Updated(bounded(provider.update(&claim, &class)).await),
            ProviderCall::Resolve(class) => {
                Reply::Resolved(bounded(provider.resolve(&class)).await.map(|answer| answer.map(Box::new)))
            }
            ProviderCall::Release(class) => Reply::Released(bounded(provider.release(&class)).await),
            ProviderCall::Interruptions => Reply::Interruptions(bounded(provider.interruptions()).await),
            ProviderCall::List => Reply::Listed(bounded(provider.list()).await),
        })
    }
}

async fn bounded<T>(call: Call<'_, T>) -> Result<T, Error> {
    timeout(CALL_TIMEOUT, call)
        .await
        .unwrap_or_else(|_| Err(Error::Other("the provider did not answer in time".into())))
}
