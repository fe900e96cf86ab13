//! Whether Tenon and Karpenter would keep each other from leading.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client, ResourceExt, api::ListParams};
use tenon_controller::describe;

use super::report::{Check, Report};

/// Far longer than a Lease lasts, since this machine's clock may differ from the holder's.
const ALIVE: SignedDuration = SignedDuration::from_mins(5);

/// Returns the namespace in which Tenon is taken to keep its Lease.
pub async fn check(client: &Client, name: &str, stated: Option<&str>, report: &mut Report) -> String {
    let selector = ListParams::default().fields(&format!("metadata.name={name}"));
    let fallback = stated.unwrap_or(client.default_namespace());
    let leases = match Api::<Lease>::all(client.clone()).list(&selector).await {
        Ok(list) => list.items,
        Err(error) => {
            report.warn(Check::Lease, None, format!("cannot look for it in every namespace: {}", describe(&error)));
            let own = Api::<Lease>::namespaced(client.clone(), fallback).get(name).await;
            own.into_iter().collect()
        }
    };
    let live = |lease: &Lease| {
        let spec = lease.spec.as_ref()?;
        let holder = spec.holder_identity.clone().filter(|holder| !holder.is_empty())?;
        (Timestamp::now().duration_since(spec.renew_time.as_ref()?.0) < ALIVE).then_some((lease.namespace()?, holder))
    };
    let holders: Vec<_> = leases.iter().filter_map(live).collect();
    let own = stated.or(holders.first().map(|(namespace, _)| &**namespace)).unwrap_or(fallback);
    for (namespace, holder) in holders.iter().filter(|(namespace, _)| namespace != own) {
        let message = format!(
            "{holder} holds {name} in namespace {namespace}, but Tenon's would be in {own}, where Karpenter does not \
             look; run Tenon in {namespace}, or with --leader-election-namespace={namespace}"
        );
        report.stop(Check::Lease, None, message);
    }
    match holders.first() {
        Some((_, holder)) => {
            report.otherwise(Check::Lease, format!("{holder} holds {own}/{name}, which Tenon would share"))
        }
        None => {
            let message = format!(
                "nobody holds {name}. If Karpenter runs without leader election, or under another name, stop it \
                 before Tenon starts, or both will act"
            );
            report.warn(Check::Lease, None, message);
        }
    }
    own.to_owned()
}
