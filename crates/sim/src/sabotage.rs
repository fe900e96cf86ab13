//! Guards broken on purpose, to show that the checks can fail.

use serde_json::Value;
use tenon_engine::{ProviderCall, Request, Target, Write};
use tenon_inventory::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// A deletion names the wrong instance, so the provider says that it is gone.
    MissInstance,
    /// The provider lists instances that lack the cluster's tags.
    ListForeignInstances,
    ChangeIdempotencyKey,
    DeleteInsteadOfEvict,
    StripNodeVersions,
    /// A Node's finalizer is never removed.
    KeepNodeFinalizers,
}

impl Sabotage {
    /// `serial` differs for every request.
    pub(crate) fn tamper(self, target: &Target, request: &mut Request, serial: u64) {
        let is_node = target.kind == Kind::Node;
        match (self, &mut *request) {
            (Self::MissInstance, Request::Provider(ProviderCall::Delete(claim))) => {
                claim.provider_id = Some("sim://nothing".into());
            }
            (Self::ChangeIdempotencyKey, Request::Provider(ProviderCall::Create(claim, _))) => {
                claim.uid = format!("{}-{serial}", claim.uid).into();
            }
            (Self::DeleteInsteadOfEvict, Request::Api(Write::Evict { uid })) => {
                *request = Request::Api(Write::Delete { uid: uid.clone(), grace_seconds: None });
            }
            (Self::StripNodeVersions, Request::Api(Write::Patch(patch))) if is_node => {
                remove_metadata(patch, "resourceVersion");
            }
            (Self::KeepNodeFinalizers, Request::Api(Write::Patch(patch)))
                if is_node && patch["metadata"]["finalizers"][0].is_null() =>
            {
                remove_metadata(patch, "finalizers");
            }
            _ => {}
        }
    }
}

fn remove_metadata(patch: &mut Value, field: &str) {
    patch["metadata"].as_object_mut().map(|metadata| metadata.remove(field));
}
