//! Checks that a provider keeps the promises on which Tenon's invariants depend.
//!
//! Implement [`Bench`] over a stand-in for your cloud, and await [`check`] in a test. It needs no particular runtime.

mod checks;
mod trial;

use std::sync::Arc;

use self::trial::Trial;
use crate::{Call, Claim, NodeClass, Provider, Text};

/// A cloud that the checks can look into and tamper with.
pub trait Bench: Send + Sync {
    /// A new provider on the same cloud, which remembers nothing, as after a restart.
    fn connect(&self) -> Call<'_, Arc<dyn Provider>>;

    /// A NodeClass that can launch, with its status.
    fn class(&self) -> Call<'_, NodeClass>;

    /// Adds what your provider needs to a claim, which has a name, a UID, a pool's labels and one instance type.
    fn adapt(&self, claim: Claim) -> Call<'_, Claim> {
        Box::pin(async { Ok(claim) })
    }

    /// How many instances exist, foreign ones included, by the cloud's own count and not the provider's.
    fn count(&self) -> Call<'_, usize>;

    /// More instances than fit on one page of the cloud's listing.
    fn more_than_a_page(&self) -> usize;

    /// Adds instances that resemble this cluster's but are not: another cluster's, and untagged ones. Returns their
    /// provider IDs.
    fn plant_foreign(&self) -> Call<'_, Vec<Text>>;

    /// Makes every launch fail for lack of capacity from now on.
    fn sell_out(&self) -> Call<'_, ()>;

    /// Gives the cloud a moment to get on with launches and deletions. Anything may take 300 of these.
    fn pause(&self) -> Call<'_, ()>;
}

/// The first promise that was broken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{promise}: {problem}")]
#[non_exhaustive]
pub struct Breach {
    pub promise: &'static str,
    pub problem: String,
}

/// Runs every check. It leaves the foreign instances behind, and the cloud sold out.
pub async fn check(bench: &dyn Bench) -> Result<(), Breach> {
    let of = |promise| move |problem| Breach { promise, problem };
    let trial = Trial::new(bench).await.map_err(of("the catalog offers something"))?;
    checks::launch(&trial).await.map_err(of("a claim buys one instance"))?;
    checks::deletion(&trial).await.map_err(of("deleting ends in NotFound"))?;
    checks::paging(&trial).await.map_err(of("lists are complete"))?;
    checks::ownership(&trial).await.map_err(of("nothing foreign is listed"))?;
    checks::shortage(&trial).await.map_err(of("a shortage is a capacity error"))
}
