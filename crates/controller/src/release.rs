//! Clears the holds and nominations that a controller left behind.

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::{Client, core::Request};
use tenon_engine::{ApiError, Lease, ObjectRef, Rival};
use tenon_inventory::{Inventory, Kind, Object, Resource};
use tokio::time::{sleep, timeout};

use crate::{
    api,
    election::Leases,
    list::{Failure, LIST_TIMEOUT, Pages, other},
};

/// A leader renews every two seconds, so one that is alive does so at least once in this time.
const RENEWAL_WAIT: Duration = Duration::from_secs(5);
/// Few enough to need no rate limit.
const CONCURRENT_WRITES: usize = 8;
/// Each attempt starts from a fresh read, so only an object that changes many times a second uses them up.
const ATTEMPTS: usize = 10;

/// A Tenon, in any namespace, that is seen to renew a Lease of this name.
pub async fn live_leader(client: &Client, lease_name: &str) -> Result<Option<Rival>, Failure> {
    let leases = Leases::new(client.clone(), lease_name, None);
    let before = leases.list().await?;
    if !before.iter().any(Lease::is_held_by_tenon) {
        return Ok(None);
    }
    sleep(RENEWAL_WAIT).await;
    let is_renewed = |lease: &Lease| lease.is_held_by_tenon() && before.iter().all(|old| old.spec() != lease.spec());
    Ok(leases.list().await?.into_iter().find(is_renewed).and_then(|lease| lease.rival()))
}

/// An inventory of the NodeClaims that can be read. There are none without their CRD.
pub async fn list_claims(client: &Client) -> Result<Inventory, Failure> {
    let mut inventory = Inventory::default();
    let Some(resource) = Kind::NodeClaim.resource() else { return Ok(inventory) };
    let mut pages = Pages::new(client.clone(), Kind::NodeClaim, resource);
    loop {
        let objects = match pages.next_page().await {
            Ok(Some((_, objects))) => objects,
            Ok(None) | Err(Failure::NotServed) => return Ok(inventory),
            Err(failure) => return Err(failure),
        };
        for object in objects.into_iter().flatten() {
            // Its faults are for a controller to report.
            let _faults = inventory.apply(object);
        }
    }
}

/// Reports each object of this kind that was released, or could not be.
pub async fn release(
    client: &Client,
    kind: Kind,
    mut report: impl FnMut(Result<ObjectRef, String>),
) -> Result<(), Failure> {
    let Some(resource) = kind.resource() else { return Ok(()) };
    let mut pages = Pages::new(client.clone(), kind, resource);
    while let Some((_, objects)) = pages.next_page().await? {
        let releases = objects.into_iter().map(async |object| {
            let object = object.map_err(|error| error.to_string())?;
            let target = ObjectRef { kind, name: object.name() };
            match release_one(client, &resource, &target, object).await {
                Ok(released) => Ok(released.then_some(target)),
                Err(failure) => Err(format!("{target}: {failure}")),
            }
        });
        let mut outcomes = stream::iter(releases).buffered(CONCURRENT_WRITES);
        while let Some(outcome) = outcomes.next().await {
            outcome.transpose().into_iter().for_each(&mut report);
        }
    }
    Ok(())
}

/// Returns whether there was anything to clear.
async fn release_one(
    client: &Client,
    resource: &Resource,
    target: &ObjectRef,
    mut object: Object,
) -> Result<bool, Failure> {
    for _ in 0..ATTEMPTS {
        let Some(write) = tenon_engine::release(object) else { return Ok(false) };
        match api::send(client, api::request(resource, &target.name, write)).await {
            Ok(_) => return Ok(true),
            Err(ApiError { status: Some(404 | 409), .. }) => {}
            Err(ApiError { message, .. }) => return Err(Failure::Other(message)),
        }
        let requests = Request::new(api::collection_path(resource, &target.name.namespace));
        let request = requests.get(&target.name.name, &Default::default()).map_err(other)?;
        object = match timeout(LIST_TIMEOUT, client.request_text(request)).await.map_err(other)? {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(false),
            text => target.kind.parse_json(&text?).map_err(other)?,
        };
    }
    Err(Failure::Other("it keeps changing".into()))
}
