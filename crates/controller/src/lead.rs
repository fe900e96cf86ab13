//! The life of a process that has no engine: the same probes, election and signals around other work.

use std::future::ready;

use kube::Client;
use tokio::task::JoinSet;

use crate::{Error, Options, controller::Signals, election::Candidate, fence::Fence, server};

/// Polls `work` only while this process leads, so it must spawn nothing that writes. A signal drops it.
pub async fn lead(
    client: Client,
    options: &Options,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
    metrics: impl Fn() -> String + Clone + Send + Sync + 'static,
    work: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (mut signals, mut listeners) = (Signals::listen().map_err(Error::Signals)?, JoinSet::new());
    server::listen(options, is_ready, move || ready(Some(metrics())), &mut listeners).await?;
    let mut candidate = (!options.disable_leader_election).then(|| Candidate::new(client, options));
    let leading = async {
        let Some(candidate) = &mut candidate else {
            work.await;
            return Ok(());
        };
        candidate.win().await;
        let fence = Fence::default();
        tokio::select! {
            // The fence has its deadline before the work's first step.
            biased;
            lost = candidate.hold(&fence) => Err(lost),
            () = fence.guard(work) => Ok(()),
        }
    };
    tokio::select! {
        outcome = leading => outcome?,
        () = signals.received() => tracing::info!("stopping"),
    }
    if let Some(candidate) = candidate {
        candidate.resign().await;
    }
    Ok(())
}
