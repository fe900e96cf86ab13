//! Controllers that make pods from a template.

mod missing;
mod revision;

pub use missing::{Workloads, add_missing_pods};
use serde::Deserialize;
use serde_json::Value;
use tenon_inventory::{
    Replicas,
    object::{Condition, LabelSelector, Metadata, OwnerReference, PersistentVolumeClaim, PodTemplate},
};
use tenon_model::{ObjectName, Text};

use crate::{error::Fault, limits};

/// A StatefulSet comes first because its pods' names are fixed; the others take whichever names are free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    StatefulSet,
    Deployment,
    ReplicaSet,
    ReplicationController,
    CronJob,
    Job,
}

impl WorkloadKind {
    /// With the `apiVersion` and `kind` of each.
    pub const ALL: [(Self, &str, &str); 6] = [
        (Self::StatefulSet, "apps/v1", "StatefulSet"),
        (Self::Deployment, "apps/v1", "Deployment"),
        (Self::ReplicaSet, "apps/v1", "ReplicaSet"),
        (Self::ReplicationController, "v1", "ReplicationController"),
        (Self::CronJob, "batch/v1", "CronJob"),
        (Self::Job, "batch/v1", "Job"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(.., known)| *known == name).map(|(kind, ..)| *kind)
    }

    pub fn as_str(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    fn template_path(self) -> &'static str {
        if self == Self::CronJob { "spec.jobTemplate.spec.template" } else { "spec.template" }
    }
}

pub struct Workload {
    /// The pods that it runs at once, as if none existed yet.
    pub replicas: Replicas,
    pub owner: Option<(WorkloadKind, Text)>,
    /// It came from a cluster.
    pub stored: bool,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    status: Option<Status>,
}

/// The fields of all the kinds: no two give one name different meanings.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    template: Option<PodTemplate>,
    replicas: Option<u32>,
    selector: Option<LabelSelector>,
    ordinals: Option<Ordinals>,
    volume_claim_templates: Option<Vec<PersistentVolumeClaim>>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: Option<bool>,
    job_template: Option<Box<JobTemplate>>,
}

#[derive(Deserialize)]
struct Ordinals {
    start: Option<u32>,
}

#[derive(Deserialize)]
struct JobTemplate {
    spec: Spec,
}

#[derive(Default, Deserialize)]
struct Status {
    succeeded: Option<u32>,
    conditions: Option<Vec<Condition>>,
}

impl Workload {
    pub fn read(kind: WorkloadKind, name: &ObjectName, object: &Value) -> Result<Self, Fault> {
        // Tracking the path slows every field down, so only a failure is read again with it.
        let Wire { metadata, mut spec, status } =
            Wire::deserialize(object).or_else(|_| serde_path_to_error::deserialize(object))?;
        let stopped = spec.suspend == Some(true) || metadata.deletion_timestamp.is_some();
        if kind == WorkloadKind::CronJob {
            spec = spec.job_template.ok_or_else(|| Fault::at("spec.jobTemplate", "is missing; add it"))?.spec;
        }
        let (field, wanted) = match kind {
            WorkloadKind::Job => ("spec.parallelism", job_pods(&spec, &status.unwrap_or_default())),
            WorkloadKind::CronJob => ("spec.jobTemplate.spec.parallelism", job_pods(&spec, &Status::default())),
            _ => ("spec.replicas", spec.replicas.unwrap_or(1)),
        };
        if u64::from(wanted) > limits::REPLICAS {
            return Err(Fault::at(field, format!("{wanted} is too many; a plan takes at most {}", limits::REPLICAS)));
        }
        let mut template = spec.template.ok_or_else(|| Fault::at(kind.template_path(), "is missing; add it"))?;
        if template.spec.containers.is_empty() {
            let field = format!("{}.spec.containers", kind.template_path());
            return Err(Fault::at(&field, "is missing; add it, or render patches first, as with `kubectl kustomize`"));
        }
        if kind == WorkloadKind::Job {
            let labels = ["job-name", "batch.kubernetes.io/job-name"].map(|key| (key.into(), name.name.clone()));
            template.metadata.labels.extend(labels);
        }
        let first = spec.ordinals.and_then(|ordinals| ordinals.start).unwrap_or(0);
        let mut replicas = Replicas {
            kind: kind.as_str().into(),
            name: name.clone(),
            ordinals: first..first.saturating_add(if stopped { 0 } else { wanted }),
            selector: selector(kind, spec.selector, &template),
            template,
            claim_templates: spec.volume_claim_templates.unwrap_or_default(),
            ..Replicas::default()
        };
        revision::stamp(kind, &mut replicas, &name.name);
        let owner = |owner: &OwnerReference| Some((WorkloadKind::named(&owner.kind)?, owner.name.clone()));
        Ok(Self { replicas, owner: metadata.owner_references.iter().find_map(owner), stored: !metadata.uid.is_empty() })
    }
}

/// What default spread constraints count. A ReplicationController's selector defaults to its pods' labels.
fn selector(kind: WorkloadKind, stated: Option<LabelSelector>, template: &PodTemplate) -> LabelSelector {
    match kind {
        WorkloadKind::Job | WorkloadKind::CronJob => LabelSelector::default(),
        WorkloadKind::ReplicationController => {
            LabelSelector { match_labels: template.metadata.labels.clone(), ..LabelSelector::default() }
        }
        _ => stated.unwrap_or_default(),
    }
}

fn job_pods(spec: &Spec, status: &Status) -> u32 {
    let ends = |condition: &Condition| {
        condition.status == "True"
            && matches!(condition.r#type.as_str(), "Complete" | "Failed" | "FailureTarget" | "SuccessCriteriaMet")
    };
    if spec.suspend == Some(true) || status.conditions.iter().flatten().any(ends) {
        return 0;
    }
    let (parallelism, succeeded) = (spec.parallelism.unwrap_or(1), status.succeeded.unwrap_or(0));
    match spec.completions {
        Some(completions) => parallelism.min(completions.saturating_sub(succeeded)),
        // Without a count of completions, the first success means that the work is handed out.
        None if succeeded > 0 => 0,
        None => parallelism,
    }
}
