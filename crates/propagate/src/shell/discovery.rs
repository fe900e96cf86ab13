//! Finds the version in which to read a kind.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, ResourceExt, api::ApiResource, core::GroupVersion, discovery};

use super::{Failure, call};
use crate::{keys, object::Kind};

/// Newest first. These name both the core kinds' versions and the providers' contracts.
const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];

/// `None` if the API server does not serve the kind.
pub async fn find(client: &Client, kind: &Kind) -> Result<Option<ApiResource>, Failure> {
    let groups = call(client.list_api_groups()).await?.groups;
    let mut served = Vec::new();
    for version in groups.iter().filter(|group| group.name == kind.group()).flat_map(|group| &group.versions) {
        let group = call(discovery::pinned_group(client, &GroupVersion::gv(kind.group(), &version.version))).await?;
        let resources = group.versioned_resources(&version.version).into_iter().map(|(resource, _)| resource);
        served.extend(resources.filter(|resource| resource.kind == kind.to_string()));
    }
    let Some(preferred) = served.first() else { return Ok(None) };
    let in_version = |version: &str| served.iter().find(|resource| resource.version == version);
    if !matches!(kind, Kind::ControlPlane { .. }) {
        return Ok(VERSIONS.into_iter().find_map(in_version).cloned());
    }
    let crds = Api::<CustomResourceDefinition>::all(client.clone());
    let crd = call(crds.get_metadata(&format!("{}.{}", preferred.plural, preferred.group))).await?;
    // A contract's label lists the provider's versions that follow it, oldest first.
    let labels = VERSIONS.iter().filter_map(|contract| crd.labels().get(&format!("{}/{contract}", keys::GROUP)));
    Ok(Some(labels.flat_map(|versions| versions.rsplit('_')).find_map(in_version).unwrap_or(preferred).clone()))
}
