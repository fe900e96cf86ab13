//! One Cluster with a whole hierarchy, and a Node below each branch of it.
//!
//! None of Cluster API's controllers runs, so nothing copies a list downwards unless a story does.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    Management,
    place::{By, Level, Role},
};
use crate::{
    cluster_api::{
        crds::{KINDS, group, plural},
        fixtures::{Builder, CLUSTER_NAME, controlled_by, provider_id},
    },
    run::name,
};

pub struct Site<'a> {
    pub management: &'a Management,
    pub builder: Builder,
    /// Each object as it was applied, and as the API server then stored it.
    objects: Vec<(Value, Value)>,
    pub nodes: Api<Node>,
}

impl<'a> Site<'a> {
    pub async fn new(management: &'a Management, cluster: &str, roles: &[Role]) -> Result<Self> {
        Self::with(management, cluster, roles, "KubeadmControlPlane", &management.kubeconfig).await
    }

    /// Every object but the Nodes.
    pub async fn with(
        management: &'a Management,
        cluster: &str,
        roles: &[Role],
        control_plane: &str,
        kubeconfig: &Value,
    ) -> Result<Self> {
        let builder = Builder::new(cluster, management.version);
        let nodes = Api::all(management.lab.client());
        let mut site = Self { management, builder: builder.clone(), objects: Vec::new(), nodes };
        let (mut class, mut cluster) = (builder.class(), builder.cluster());
        cluster["spec"]["topology"] = builder.topology();
        cluster["spec"]["controlPlaneRef"] = builder.reference(control_plane, &site.name(Role::ControlPlane));
        for pools in [&mut class["spec"]["workers"], &mut cluster["spec"]["topology"]["workers"]] {
            let mut second = pools["machinePools"][0].clone();
            second["class"] = "second".into();
            second.get_mut("name").into_iter().for_each(|name| *name = "second".into());
            pools["machinePools"] = json!([pools["machinePools"][0], second]);
        }
        management.lab.apply(&builder.secret(kubeconfig)).await?;
        site.apply(class).await?;
        let cluster = site.apply(cluster).await?;
        for &role in roles {
            site.add_branch(role, control_plane, &cluster).await?;
        }
        Ok(site)
    }

    async fn add_branch(&mut self, role: Role, control_plane: &str, cluster: &Value) -> Result<()> {
        let (builder, name) = (self.builder.clone(), self.name(role));
        let (mut owner, label) = match role {
            Role::ControlPlane => (builder.control_plane(control_plane, &name), None),
            Role::Deployment => (builder.deployment(&name), Some(("deployment-name", "main"))),
            Role::Pool => (builder.pool(&name), Some(("pool-name", "main"))),
            Role::PoolWithMachines => (builder.pool(&name), Some(("pool-name", "second"))),
        };
        owner["metadata"]["labels"]["topology.cluster.x-k8s.io/owned"] = "".into();
        if let Some((key, value)) = label {
            owner["metadata"]["labels"][format!("topology.cluster.x-k8s.io/{key}")] = value.into();
        }
        if matches!(role, Role::Pool | Role::PoolWithMachines) {
            owner["spec"]["providerIDList"] = json!([provider_id(&name)]);
        }
        let mut owner = self.apply(controlled_by(owner, cluster)).await?;
        if role == Role::Deployment {
            owner = self.apply(builder.machine_set(&name, &owner)).await?;
        }
        if role != Role::Pool {
            self.apply(builder.machine(&name, Some(&owner))).await?;
        }
        Ok(())
    }

    /// One more Machine in the MachineSet. Returns the name of its Node.
    pub async fn add_machine(&mut self, suffix: &str) -> Result<String> {
        let name = format!("{}-{suffix}", self.builder.cluster);
        self.apply(self.builder.machine(&name, Some(&self.stored(Level::Set, Role::Deployment)?))).await?;
        Ok(name)
    }

    /// The name of a role's Node, and of each object above it in its branch.
    pub fn name(&self, role: Role) -> String {
        format!("{}-{}", self.builder.cluster, role.as_str())
    }

    /// Without discovery, which would double the requests.
    pub fn api(&self, kind: &str) -> Api<DynamicObject> {
        let types = GroupVersionKind::gvk(group(kind), self.builder.version.as_str(), kind);
        let resource = ApiResource::from_gvk_with_plural(&types, &plural(kind));
        Api::namespaced_with(self.management.lab.client(), "default", &resource)
    }

    pub async fn apply(&mut self, object: Value) -> Result<Value> {
        let (api, params) = (self.api(object["kind"].as_str().unwrap_or_default()), PatchParams::apply("story"));
        let stored =
            json!(api.patch(name(&object), &params.force().validation_strict(), &Patch::Apply(&object)).await?);
        self.objects.retain(|(_, known)| known["metadata"]["uid"] != stored["metadata"]["uid"]);
        self.objects.push((object, stored.clone()));
        Ok(stored)
    }

    fn find(&self, level: Level, role: Role) -> Result<&(Value, Value)> {
        let wanted = if level < Level::Owner { self.builder.cluster.clone() } else { self.name(role) };
        let is_wanted = |(object, _): &&(Value, Value)| name(object) == wanted && Level::of(object) == level;
        self.objects.iter().find(is_wanted).with_context(|| format!("no {level:?} above {role:?}"))
    }

    pub fn stored(&self, level: Level, role: Role) -> Result<Value> {
        Ok(self.find(level, role)?.1.clone())
    }

    pub async fn edit(&mut self, level: Level, role: Role, change: impl FnOnce(&mut Value)) -> Result<()> {
        let mut object = self.find(level, role)?.0.clone();
        change(&mut object);
        self.apply(object).await.map(drop)
    }

    /// Replaces a list. No entries means no list.
    pub async fn set(&mut self, level: Level, role: Role, by: By, list: &[&str]) -> Result<()> {
        self.edit(level, role, |object| by.write(object, role, list)).await
    }

    /// Waits for a warning about one of this Cluster's objects.
    pub async fn warned(&self, reason: &str, kind: &str, part: &str) -> Result<()> {
        let is_wanted = |event: &Value| {
            let object = &event["involvedObject"];
            (event["type"] == "Warning" && event["reason"] == reason && object["kind"] == kind)
                && object["name"].as_str().is_some_and(|name| name.starts_with(&self.builder.cluster))
                && event["message"].as_str().is_some_and(|message| message.contains(part))
        };
        let found = async || {
            let events = self.management.lab.list("v1", "Event").await?;
            ensure!(events.iter().any(is_wanted), "no {reason} on a {kind} says {part:?}");
            Ok(())
        };
        self.management.eventually(found).await
    }

    /// No object of the hierarchy was made, changed or removed, except by the story.
    pub async fn is_unwritten(&self) -> Result<()> {
        let mut found = BTreeSet::new();
        let revision =
            |object: &Value| format!("{} {} {}", object["kind"], name(object), object["metadata"]["resourceVersion"]);
        let ours = ListParams::default().labels(&format!("{CLUSTER_NAME}={}", self.builder.cluster));
        for kind in KINDS {
            for object in self.api(kind).list(&ours).await? {
                found.insert(format!(
                    "{kind:?} {} {:?}",
                    object.name_any(),
                    object.resource_version().unwrap_or_default()
                ));
            }
        }
        let is_listed = |stored: &&Value| KINDS.iter().any(|kind| stored["kind"] == *kind);
        let applied: BTreeSet<_> =
            self.objects.iter().map(|(_, stored)| stored).filter(is_listed).map(revision).collect();
        ensure!(found == applied, "the hierarchy is {found:?}, but was applied as {applied:?}");
        Ok(())
    }
}
