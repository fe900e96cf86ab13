//! What a Machine was made from, in the parts that cannot change in place.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    keys,
    object::{Object, digest},
    template::Template,
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fingerprint {
    version: String,
    failure_domain: String,
    data_secret_name: String,
    infrastructure: Part,
    bootstrap: Part,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    api_version: String,
    name: String,
    content: String,
}

impl Part {
    fn of(template: &Value) -> Self {
        Self {
            api_version: template.text("/apiVersion").into(),
            name: template.name().into(),
            content: digest(json!([template["kind"], template["spec"]["template"]["spec"]])),
        }
    }

    /// Another API version spells the same content differently, so an upgrade of Cluster API leaves only the name.
    fn is_like(&self, other: &Self) -> bool {
        self.content == other.content || (self.api_version != other.api_version && self.name == other.name)
    }
}

impl Fingerprint {
    pub fn of(template: &Template) -> Self {
        let spec = template.machine_spec();
        Self {
            version: spec.text("/version").trim_start_matches('v').into(),
            failure_domain: spec.text("/failureDomain").into(),
            data_secret_name: spec.text("/bootstrap/dataSecretName").into(),
            infrastructure: Part::of(&template.infrastructure),
            bootstrap: template.bootstrap.as_ref().map(Part::of).unwrap_or_default(),
        }
    }

    pub fn recorded(machine: &Value) -> Option<Self> {
        serde_json::from_str(machine.annotation(keys::FINGERPRINT)?).ok()
    }

    /// The reason for a claim's Drifted condition.
    pub fn drift(&self, current: &Self) -> Option<&'static str> {
        let is_booted_alike =
            self.bootstrap.is_like(&current.bootstrap) && self.data_secret_name == current.data_secret_name;
        let checks = [
            (self.version == current.version, "VersionDrifted"),
            (self.failure_domain == current.failure_domain, "FailureDomainDrifted"),
            (self.infrastructure.is_like(&current.infrastructure), "InfrastructureTemplateDrifted"),
            (is_booted_alike, "BootstrapTemplateDrifted"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, reason)| reason)
    }
}
