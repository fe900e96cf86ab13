//! One reading of the Cluster and its templates, shared by every call that can use it.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::ClusterApi;
use crate::{
    catalog::{self, Member, Offer},
    cluster,
    failure::Failure,
    keys,
    object::{Object, group_of},
    template::{BOOTSTRAP_REF, INFRASTRUCTURE_REF, Problem, Template},
};

/// The leader's background loop surveys more often than this.
const RECENT: Duration = Duration::from_secs(10);

pub struct Survey {
    pub cluster: Value,
    /// Why nothing may be launched.
    pub hold: Option<Failure>,
    pub members: Vec<Member>,
    pub machines: Vec<Arc<Value>>,
}

impl Survey {
    pub fn offer_for(&self, machine: &Value) -> Option<&Offer> {
        let name = machine.label(keys::TEMPLATE)?;
        self.members.iter().find(|member| member.deployment.name() == name)?.usable()
    }
}

type Outcome = Result<Arc<Survey>, Failure>;

/// The latest, and when it began.
#[derive(Default)]
pub struct Surveys(tokio::sync::Mutex<Option<(Instant, Outcome)>>);

/// A namespace's templates, by API version or group, and kind. One list serves many MachineDeployments.
type Listed = BTreeMap<(String, String), Result<Vec<Value>, Failure>>;

impl ClusterApi {
    pub(super) async fn recent_survey(&self) -> Outcome {
        self.survey_unless(|began| began.elapsed() < RECENT).await
    }

    pub(super) async fn fresh_survey(&self) -> Outcome {
        let asked = Instant::now();
        self.survey_unless(|began| began >= asked).await
    }

    async fn survey_unless(&self, will_do: impl Fn(Instant) -> bool) -> Outcome {
        let mut latest = self.surveys.0.lock().await;
        if let Some((_, outcome)) = latest.as_ref().filter(|(began, _)| will_do(*began)) {
            return outcome.clone();
        }
        let (began, outcome) = (Instant::now(), self.survey().await.map(Arc::new));
        latest.insert((began, outcome)).1.clone()
    }

    async fn survey(&self) -> Result<Survey, Failure> {
        let name = &self.identity().await?.cluster;
        let deployments = self.objects("MachineDeployment").await?.list(keys::MEMBER).await?;
        let (mut listed, mut templates) = (Listed::new(), Vec::new());
        for deployment in deployments {
            if deployment.text("/spec/clusterName") == name.name && !deployment.is_deleting() {
                let template = self.resolve(&deployment, &mut listed).await;
                templates.push((deployment, template));
            }
        }
        let machines = match self.watched.all() {
            Some(machines) => machines,
            None => self.machines().await?.into_iter().map(Arc::new).collect(),
        };
        let cluster = self.active_cluster().await?;
        let hold = match self.control_plane(&cluster).await {
            Ok(control_plane) => cluster::hold(&cluster, control_plane.as_ref()),
            Err(failure) => Some(failure),
        };
        Ok(Survey { hold, members: catalog::members(templates, &machines), machines, cluster })
    }

    async fn control_plane(&self, cluster: &Value) -> Result<Option<Value>, Failure> {
        let reference = &cluster["spec"]["controlPlaneRef"];
        let Some(name) = reference["name"].as_str() else { return Ok(None) };
        let found = self.management.referred(reference, cluster.text("/metadata/namespace")).await?.get(name).await?;
        let message = || format!("Cluster {}: spec.controlPlaneRef: {name} does not exist", cluster.name());
        found.map(Some).ok_or_else(|| Failure::certain("ControlPlaneNotFound", message()))
    }

    async fn resolve(&self, deployment: &Value, listed: &mut Listed) -> Result<Template, Problem> {
        let infrastructure = self.part(deployment, INFRASTRUCTURE_REF, listed).await?;
        Ok(Template {
            deployment: deployment.clone(),
            infrastructure: infrastructure.ok_or("spec.template.spec.infrastructureRef: name a template")?,
            bootstrap: self.part(deployment, BOOTSTRAP_REF, listed).await?,
        })
    }

    async fn part(&self, deployment: &Value, place: &str, listed: &mut Listed) -> Result<Option<Value>, Problem> {
        let Some(reference) = deployment["spec"]["template"]["spec"].pointer(place) else { return Ok(None) };
        let (kind, name) = (reference.text("/kind"), reference.text("/name"));
        let key = (reference["apiVersion"].as_str().unwrap_or(group_of(reference)).to_owned(), kind.to_owned());
        if !listed.contains_key(&key) {
            let namespace = deployment.text("/metadata/namespace");
            let list = async { self.management.referred(reference, namespace).await?.list("").await };
            listed.insert(key.clone(), list.await);
        }
        let field = format!("spec.template.spec{}", place.replace('/', "."));
        let templates = listed[&key].as_ref().map_err(|failure| format!("{field}: {}", failure.message))?;
        let found = templates.iter().find(|template| template.name() == name).cloned();
        found.map(Some).ok_or_else(|| format!("{field}: {kind} {name} does not exist; create it, or name another"))
    }
}
