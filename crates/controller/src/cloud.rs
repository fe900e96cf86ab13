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
    others: Semaphore,
}

impl Cloud {
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        Self { provider, launches: Semaphore::new(CONCURRENT_CALLS), others: Semaphore::new(CONCURRENT_CALLS) }
    }

    pub async fn call(&self, call: ProviderCall) -> Reply {
        let queue = if matches!(call, ProviderCall::Create(..)) { &self.launches } else { &self.others };
        let _turn = queue.acquire().await;
        let provider = &self.provider;
        match call {
            ProviderCall::Catalog(class) => Reply::Catalog(bounded(provider.catalog(&class)).await),
            ProviderCall::Create(claim, class) => {
                Reply::Created(bounded(provider.create(&claim, &class)).await.map(Box::new))
            }
            ProviderCall::Delete(claim) => Reply::Deleted(bounded(provider.delete(&claim)).await),
            ProviderCall::Get(provider_id) => Reply::Found(bounded(provider.get(&provider_id)).await.map(Box::new)),
            ProviderCall::List => Reply::Listed(bounded(provider.list()).await),
        }
    }
}

async fn bounded<T>(call: Call<'_, T>) -> Result<T, Error> {
    timeout(CALL_TIMEOUT, call)
        .await
        .unwrap_or_else(|_| Err(Error::Other("the provider did not answer in time".into())))
}
