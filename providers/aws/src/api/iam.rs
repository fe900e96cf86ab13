//! Instance profiles.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{Api, ApiError, Kind, Service, all_pages, query::items, tag_list, unless};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Profile {
    #[serde(rename = "InstanceProfileName")]
    pub name: String,
    pub path: String,
    pub create_date: Option<Timestamp>,
    #[serde(deserialize_with = "items")]
    pub roles: Vec<Role>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Role {
    #[serde(rename = "RoleName")]
    pub name: String,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "GetInstanceProfileResult", alias = "ListInstanceProfilesResult")]
    found: Found,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Found {
    instance_profile: Option<Profile>,
    #[serde(deserialize_with = "items")]
    instance_profiles: Vec<Profile>,
    is_truncated: bool,
    marker: Option<String>,
}

impl Api {
    async fn iam(&self, action: &'static str, input: Value) -> Result<(), ApiError> {
        self.query::<IgnoredAny>(Service::Iam, action, &input).await.map(drop)
    }

    pub async fn profile(&self, name: &str) -> Result<Option<Profile>, ApiError> {
        let input = json!({"InstanceProfileName": name});
        let reply = unless(Kind::NotFound, self.query::<Reply>(Service::Iam, "GetInstanceProfile", &input).await)?;
        Ok(reply.and_then(|reply| reply.found.instance_profile))
    }

    pub async fn profiles_under(&self, path: &str) -> Result<Vec<Profile>, ApiError> {
        let mut profiles = all_pages("ListInstanceProfiles", |marker| async move {
            let input = json!({"PathPrefix": path, "Marker": marker});
            let found = self.query::<Reply>(Service::Iam, "ListInstanceProfiles", &input).await?.found;
            Ok((found.instance_profiles, found.marker.filter(|_| found.is_truncated)))
        })
        .await?;
        profiles.retain(|profile| profile.path.starts_with(path));
        Ok(profiles)
    }

    pub async fn create_profile(
        &self,
        name: &str,
        path: &str,
        tags: &BTreeMap<String, String>,
    ) -> Result<(), ApiError> {
        let input = json!({"InstanceProfileName": name, "Path": path, "Tags": {"member": tag_list(tags)}});
        unless(Kind::AlreadyExists, self.iam("CreateInstanceProfile", input).await).map(drop)
    }

    pub async fn add_role(&self, profile: &str, role: &str) -> Result<(), ApiError> {
        self.iam("AddRoleToInstanceProfile", json!({"InstanceProfileName": profile, "RoleName": role})).await
    }

    pub async fn delete_profile(&self, profile: &Profile) -> Result<(), ApiError> {
        for role in &profile.roles {
            let input = json!({"InstanceProfileName": profile.name, "RoleName": role.name});
            unless(Kind::NotFound, self.iam("RemoveRoleFromInstanceProfile", input).await)?;
        }
        let input = json!({"InstanceProfileName": profile.name});
        unless(Kind::NotFound, self.iam("DeleteInstanceProfile", input).await).map(drop)
    }
}
