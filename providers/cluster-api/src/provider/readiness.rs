//! A ClusterAPINodeClass's Ready condition.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus};
use tenon_inventory::NodeClassRecord;

use super::survey::Survey;
use crate::{
    catalog::{self, Member},
    failure::Failure,
    fingerprint::Fingerprint,
    keys,
    object::{Object, digest},
};

/// A patch of the status, if that is out of date.
pub fn patch(class: &NodeClassRecord, survey: Result<&Survey, &Failure>, now: Timestamp) -> Option<Value> {
    let ready = |status| Condition::new(Condition::READY, status, class.metadata.generation, now);
    let condition = match survey.map_err(Failure::clone).and_then(|survey| judge(class, survey)) {
        Ok(message) => ready(ConditionStatus::True).because(Condition::READY, &message),
        Err(Failure { reason: Some(reason), message }) => ready(ConditionStatus::False).because(reason, &message),
        Err(Failure { message, .. }) => ready(ConditionStatus::Unknown).because("RequestFailed", &message),
    };
    let mut conditions = class.conditions.clone();
    let version = &class.metadata.resource_version;
    conditions
        .set(condition)
        .then(|| json!({"metadata": {"resourceVersion": version}, "status": {"conditions": conditions}}))
}

/// The message holds a revision, since the engine asks for the catalog and about drift when a NodeClass changes.
fn judge(class: &NodeClassRecord, survey: &Survey) -> Result<String, Failure> {
    let members = catalog::selected(&survey.members, &class.spec)?;
    let offers: Vec<_> = members.iter().filter_map(|member| member.usable()).collect();
    let contents =
        offers.iter().map(|it| json!([Fingerprint::of(&it.template), it.template.deployment["spec"]["paused"]]));
    let revision = digest(json!([format!("{:?}", catalog::catalog(&members)), contents.collect::<Vec<_>>()]));
    let left_out = |member: &&Member| {
        let why = member.offer.as_ref().err().map_or("it is paused", String::as_str);
        member.usable().is_none().then(|| format!(". Left out MachineDeployment {}: {why}", member.deployment.name()))
    };
    let left_out: String = members.iter().filter_map(left_out).take(5).collect();
    if let Some(hold) = &survey.hold {
        return Err(Failure { message: format!("{} (revision {revision})", hold.message), ..hold.clone() });
    }
    if offers.is_empty() {
        let (cluster, label) = (survey.cluster.name(), keys::MEMBER);
        let message =
            format!("it selects no usable MachineDeployment of Cluster {cluster} with the label {label}{left_out}");
        return Err(Failure::certain("NoMachineDeployments", message));
    }
    Ok(format!("instance types: {} (revision {revision}){left_out}", offers.len()))
}
