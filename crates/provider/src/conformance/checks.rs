//! One function for each promise. Each removes what it launched.

use std::collections::BTreeSet;

use super::trial::{Outcome, Trial, ensure, failed};
use crate::{Claim, Error, Instance, keys};

pub async fn launch(trial: &Trial<'_>) -> Outcome {
    let (provider, before) = (trial.restart().await?, trial.count().await?);
    let claim = trial.claim(&*provider, 1).await?;
    let (launched, first) = trial.launch(&*provider, &claim).await?;
    described_fully(trial, &first)?;
    let restarted = trial.restart().await?;
    for (provider, when) in [(&provider, "when repeated"), (&restarted, "after a restart")] {
        let (_, again) = trial.launch(&**provider, &claim).await?;
        let (id, other) = (&first.provider_id, &again.provider_id);
        ensure(id == other, || format!("`create` gave {id}, and {other} {when}"))?;
    }
    let bought = trial.count().await?.saturating_sub(before);
    ensure(bought == 1, || format!("the cloud has {bought} instances for one claim"))?;
    let found = trial.eventually(async || restarted.find(&claim).await.map_err(failed("find"))).await?;
    let got = trial.eventually(async || restarted.get(&first.provider_id).await.map_err(failed("get"))).await?;
    let are_same = [found, got].iter().all(|instance| instance.provider_id == first.provider_id);
    ensure(are_same, || "`find` or `get` gave another instance than `create`".into())?;
    trial.delete(&*provider, &launched, before).await
}

fn described_fully(trial: &Trial<'_>, instance: &Instance) -> Outcome {
    ensure(!instance.provider_id.is_empty(), || "the instance has no provider ID".into())?;
    let (wanted, actual) = (&trial.instance_type, instance.labels.get(keys::INSTANCE_TYPE));
    ensure(actual == Some(wanted), || format!("the claim allows only {wanted}, and the instance is {actual:?}"))?;
    ensure(instance.labels.contains_key(keys::CAPACITY_TYPE), || "the instance has no capacity type".into())?;
    let is_sized = !instance.allocatable.is_empty() && instance.allocatable.fits_in(&instance.capacity);
    ensure(is_sized, || "the instance's allocatable resources are missing, or exceed its capacity".into())
}

/// Tenon deletes by a whole claim, by one whose launch went unrecorded, and by what a listing says of an orphan.
pub async fn deletion(trial: &Trial<'_>) -> Outcome {
    let (provider, before) = (trial.restart().await?, trial.count().await?);
    trial.delete(&*provider, &trial.claim(&*provider, 2).await?, before).await?;
    for number in 3..6 {
        let unrecorded = trial.claim(&*provider, number).await?;
        let (recorded, Instance { provider_id, .. }) = trial.launch(&*provider, &unrecorded).await?;
        let restarted = trial.restart().await?;
        trial.expect_listed(&*restarted, |id| *id == provider_id, &[provider_id.clone()].into()).await?;
        let orphan = Claim { uid: recorded.uid.clone(), provider_id: Some(provider_id.clone()), ..Claim::default() };
        let claim = [recorded, unrecorded, orphan][number - 3].clone();
        trial.delete(&*restarted, &claim, before).await?;
        trial.delete(&*restarted, &claim, before).await?;
        let is_gone = async || match restarted.get(&provider_id).await {
            Err(Error::NotFound) => Ok(()),
            answer => Err(format!("`get` answers {answer:?} for a deleted instance")),
        };
        trial.eventually(is_gone).await?;
        trial.expect_listed(&*restarted, |id| *id == provider_id, &BTreeSet::new()).await?;
    }
    Ok(())
}

pub async fn paging(trial: &Trial<'_>) -> Outcome {
    let (provider, before) = (trial.restart().await?, trial.count().await?);
    let mut claims = Vec::new();
    for number in 0..trial.bench.more_than_a_page() {
        claims.push(trial.launch(&*provider, &trial.claim(&*provider, 100 + number).await?).await?.0);
    }
    let ids: BTreeSet<_> = claims.iter().filter_map(|claim| claim.provider_id.clone()).collect();
    ensure(ids.len() == claims.len(), || "two claims got the same instance".into())?;
    trial.expect_listed(&*trial.restart().await?, |id| ids.contains(id), &ids).await?;
    while let Some(claim) = claims.pop() {
        trial.delete(&*provider, &claim, before + claims.len()).await?;
    }
    Ok(())
}

pub async fn ownership(trial: &Trial<'_>) -> Outcome {
    let foreign = trial.bench.plant_foreign().await.map_err(failed("plant_foreign"))?;
    ensure(!foreign.is_empty(), || "`plant_foreign` planted nothing".into())?;
    let (provider, before) = (trial.restart().await?, trial.count().await?);
    // A listing that shows a later instance is not merely too old to show the foreign ones.
    let (claim, own) = trial.launch(&*provider, &trial.claim(&*provider, 6).await?).await?;
    let concerns = |id: &_| *id == own.provider_id || foreign.contains(id);
    trial.expect_listed(&*trial.restart().await?, concerns, &[own.provider_id.clone()].into()).await?;
    trial.delete(&*provider, &claim, before).await
}

pub async fn shortage(trial: &Trial<'_>) -> Outcome {
    trial.bench.sell_out().await.map_err(failed("sell_out"))?;
    let (provider, before) = (trial.restart().await?, trial.count().await?);
    let claim = trial.claim(&*provider, 7).await?;
    match trial.create(&*provider, &claim).await? {
        Err(Error::InsufficientCapacity { .. }) => trial.delete(&*provider, &claim, before).await,
        answer => Err(format!("`create` answered {answer:?}")),
    }
}
