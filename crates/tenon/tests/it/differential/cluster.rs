//! A lab with only kube-scheduler in it, which holds one scenario at a time.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod as PodObject;
use kube::{
    Api,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PostParams},
    runtime::wait::await_condition,
};
use serde_json::{Value, json};
use tenon_checker::build;
use tenon_inventory::{Inventory, Kind, Source};
use tenon_lab::{Lab, Options};
use tenon_model::{Effect, Labels, Node, ObjectName, Resources, Taint, keys};
use tokio::{task::JoinSet, time::timeout};

use super::objects;

/// A verdict takes milliseconds; this allows for a scheduler that is still starting on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(180);

const NAMESPACES: [&str; 2] = ["default", "other"];

/// What a scenario is made of, pods first so that they are removed before their nodes.
const KINDS: [(&str, &str); 6] = [
    ("v1", "Pod"),
    ("v1", "Node"),
    ("v1", "PersistentVolume"),
    ("v1", "PersistentVolumeClaim"),
    ("apps/v1", "DaemonSet"),
    ("storage.k8s.io/v1", "CSINode"),
];

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    BoundTo(String),
    /// With kube-scheduler's message.
    Refused(String),
}

pub struct Cluster {
    lab: Lab,
    probes: u64,
}

impl Cluster {
    pub async fn start() -> Result<Self> {
        let lab = Lab::start(Options::scheduler_only()).await?;
        lab.apply_all(objects::PRIORITIES.map(objects::priority_class)).await?;
        lab.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACES[1]}})).await?;
        // Admission reads the classes from a cache.
        let [.., last] = objects::PRIORITIES;
        let pod = objects::gated_pod(&build::pod("first", 0).priority(last).0);
        lab.wait_for("pods to be admitted", async || lab.apply(&pod).await.map(Some)).await?;
        Ok(Self { lab, probes: 0 })
    }

    pub async fn create(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        let mut requests = JoinSet::new();
        for object in objects {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
            let kind = (text("/apiVersion").unwrap_or_default(), text("/kind").unwrap_or_default());
            let api = self.api(kind, text("/metadata/namespace"));
            requests.spawn(async move {
                let created = api.create(&PostParams::default(), &serde_json::from_value(object.clone())?).await;
                created.map(drop).with_context(|| format!("cannot create {object}"))
            });
        }
        requests.join_all().await.into_iter().collect()
    }

    /// With no kubelet to finish it, the pod stays terminating.
    pub async fn terminate(&self, pod: &ObjectName) -> Result<()> {
        self.pods(pod).delete(&pod.name, &DeleteParams::default()).await?;
        Ok(())
    }

    /// What Tenon makes of the stored objects, as if no pod were gated.
    pub async fn read(&self) -> Result<Inventory> {
        let mut inventory = Inventory::new(Source::Files);
        for kind in KINDS {
            for mut object in self.api(kind, None).list(&Default::default()).await? {
                if object.data["spec"].as_object_mut().and_then(|spec| spec.remove("schedulingGates")).is_some() {
                    object.data["status"] = json!({});
                }
                inventory.apply(known(kind).parse_json(&serde_json::to_string(&object)?)?)?;
            }
        }
        Ok(inventory)
    }

    /// Waits until kube-scheduler has seen every change so far.
    ///
    /// It watches each kind in order, so it is up to date once it binds a new pod with a new volume to a new node.
    /// That node has a taint and no topology label, so no other pod can use or count it.
    pub async fn catch_up(&mut self) -> Result<()> {
        self.probes += 1;
        let name = format!("probe-{}", self.probes);
        let pod = build::pod(&name, 0).selects("probe", &name).tolerates("probe").shared_volume(&name).0;
        let node = Node {
            name: name.as_str().into(),
            labels: Labels::from([("probe".into(), name.as_str().into())]).into(),
            taints: vec![Taint { key: "probe".into(), value: "".into(), effect: Effect::NoSchedule }],
            allocatable: Resources::from_iter([(keys::PODS, 1)]),
            ..Node::default()
        };
        self.create(objects::node(&node).into_iter().chain(objects::volumes([&pod]))).await?;
        self.create([objects::free_pod(&pod)]).await?;
        self.await_verdict(&pod.name, |verdict| matches!(verdict, Verdict::BoundTo(_))).await.map(drop)
    }

    /// Lets kube-scheduler try a gated pod, with the hint that the controller gives it.
    pub async fn release(&self, pod: &ObjectName, nominated: Option<&str>) -> Result<Verdict> {
        let (api, params) = (self.pods(pod), Default::default());
        if let Some(node) = nominated {
            api.patch_status(&pod.name, &params, &Patch::Merge(json!({"status": {"nominatedNodeName": node}}))).await?;
        }
        api.patch(&pod.name, &params, &Patch::Merge(json!({"spec": {"schedulingGates": null}}))).await?;
        self.await_verdict(pod, |_| true).await
    }

    pub async fn clear(&self) -> Result<()> {
        for kind in KINDS {
            let namespaces = if known(kind).is_namespaced() { NAMESPACES.map(Some).to_vec() } else { vec![None] };
            for namespace in namespaces {
                let at_once = DeleteParams::default().grace_period(0);
                self.api(kind, namespace).delete_collection(&at_once, &Default::default()).await?;
            }
        }
        Ok(())
    }

    async fn await_verdict(&self, pod: &ObjectName, is_final: fn(&Verdict) -> bool) -> Result<Verdict> {
        let decided = |object: Option<&PodObject>| object.and_then(verdict).as_ref().is_some_and(is_final);
        let outcome = timeout(TIMEOUT, await_condition(self.pods(pod), &pod.name, decided)).await;
        self.lab.ensure_running()?;
        ensure!(outcome.is_ok(), "kube-scheduler left {pod} at {:?}", self.pods(pod).get(&pod.name).await?.status);
        outcome??.as_ref().and_then(verdict).with_context(|| format!("{pod} is gone"))
    }

    fn pods(&self, pod: &ObjectName) -> Api<PodObject> {
        Api::namespaced(self.lab.client(), &pod.namespace)
    }

    /// Unlike the lab's own, this asks discovery nothing.
    fn api(&self, (api_version, kind): (&str, &str), namespace: Option<&str>) -> Api<DynamicObject> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(self.lab.client(), namespace, &resource),
            None => Api::all_with(self.lab.client(), &resource),
        }
    }
}

fn known((api_version, kind): (&str, &str)) -> Kind {
    Kind::of(api_version, kind).expect("the inventory reads this kind")
}

fn verdict(pod: &PodObject) -> Option<Verdict> {
    if let Some(node) = &pod.spec.as_ref()?.node_name {
        return Some(Verdict::BoundTo(node.clone()));
    }
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    let refusal = conditions.iter().find(|condition| condition.reason.as_deref() == Some("Unschedulable"))?;
    Some(Verdict::Refused(refusal.message.clone().unwrap_or_default()))
}
