//! A switch while the leader has every kind of work half done. Each kind has a scene of its own.

use anyhow::{Context, Result, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tenon_api::keys;
use tenon_inventory::NOMINATED;

use super::{
    cluster::{Cluster, Stop},
    fleet::{KWOK, Scene, is_of, is_open, taints, uid},
};
use crate::run::{KARPENTER, annotation, condition, is_ready, name};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const STARTUP_TAINT: &str = "example.com/starting";

pub async fn switch(cluster: &mut Cluster, name: &str, stop: Stop) -> Result<()> {
    cluster.start_standby()?;
    let round = Round { cluster, name };
    round.refuse_updates_to_unlaunched_claims().await?;
    let (draining, disruption) = tokio::try_join!(round.begin_drain(), round.begin_disruption())?;
    let (booting, lost, starting) =
        tokio::try_join!(round.begin_launch("booting"), round.begin_launch("lost"), round.begin_startup())?;
    // Last, because Karpenter plans nothing while a claim is unlaunched.
    let (unlaunched, ()) = tokio::try_join!(round.begin_claim(), round.begin_nomination())?;
    round.speed_up("lost").await?;
    round.speed_up("unlaunched").await?;

    cluster.stop_leader(name, stop).await?;
    round.check_nothing_is_steered().await?;
    round.boot(&booting).await?;
    cluster.promote_standby().await?;

    let round = Round { cluster, name };
    cluster.delete(ADMISSION, "ValidatingAdmissionPolicyBinding", name).await?;
    round.give_up(&lost).await?;
    round.finish_startup().await?;
    round.finish_drain(&draining).await?;
    if let Some((_, replacement)) = &disruption {
        round.give_up(replacement).await?;
    }
    let spared = disruption.map(|(original, _)| original);
    cluster.kept.extend([booting, starting, unlaunched].iter().chain(&spared).map(uid));
    cluster.settle().await
}

struct Round<'a> {
    cluster: &'a Cluster,
    name: &'a str,
}

fn has_taint(node: &Value, key: &str) -> bool {
    taints(node).any(|taint| taint["key"] == key)
}

fn is_launched(claim: &Value) -> bool {
    condition(claim, "Launched")["status"] == "True"
}

impl Round<'_> {
    fn scene(&self, scene: &str) -> String {
        format!("{}-{scene}", self.name)
    }

    /// Waits for one of the scene's objects to satisfy `holds`.
    async fn find(&self, scene: &str, kind: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let (scene, api_version) = (self.scene(scene), if kind == "NodeClaim" { KARPENTER } else { "v1" });
        let belongs = |object: &Value| is_of(object, &scene) || object["metadata"]["labels"]["app"] == *scene;
        let probe = async || {
            let mut objects = self.cluster.lab.list(api_version, kind).await?;
            objects.retain(belongs);
            objects.iter().find(|object| holds(object)).cloned().map(Some).with_context(|| json!(objects))
        };
        self.cluster.leader().wait_for(&format!("a {kind} of {scene}"), probe).await
    }

    async fn run(&self, scene: &str) -> Result<(Value, Value)> {
        self.cluster.lab.apply_all(Scene::new(&self.scene(scene)).objects()).await?;
        Ok((self.find(scene, "NodeClaim", is_ready).await?, self.find(scene, "Pod", is_ready).await?))
    }

    /// Returns the pod, which a budget keeps on the node.
    async fn begin_drain(&self) -> Result<Value> {
        let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": self.scene("drain")}}});
        let metadata = json!({"name": self.name});
        let budget =
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec});
        self.cluster.lab.apply(&budget).await?;
        let (claim, pod) = self.run("drain").await?;
        self.cluster.delete(KARPENTER, "NodeClaim", name(&claim)).await?;
        self.find("drain", "NodeClaim", |claim| condition(claim, "Drained")["reason"] == "Draining").await?;
        Ok(pod)
    }

    async fn finish_drain(&self, pod: &Value) -> Result<()> {
        // The new leader has been at work for a while by then.
        self.find("booting", "Pod", is_ready).await?;
        let survivor = self.find("drain", "Pod", is_ready).await?;
        ensure!(uid(&survivor) == uid(pod), "evicted despite its budget: {pod}");
        self.cluster.delete("policy/v1", "PodDisruptionBudget", self.name).await
    }

    /// Has Karpenter taint a node and wait for its replacement, then takes the cause away. Returns both claims.
    async fn begin_disruption(&self) -> Result<Option<(Value, Value)>> {
        if self.cluster.tenon_leads {
            return Ok(None);
        }
        let (pool, slow_class) = (self.scene("disrupted"), self.scene("slow"));
        let use_class = async |class: &str| {
            let patch = json!({"spec": {"template": {"spec": {"nodeClassRef": {"name": class}}}}});
            self.cluster.patch(KARPENTER, "NodePool", &pool, patch).await
        };
        self.cluster.lab.apply(&Scene::new(&slow_class).slow().class).await?;
        let (original, _) = self.run("disrupted").await?;
        let is_original = |claim: &Value| uid(claim) == uid(&original);
        use_class(&slow_class).await?;
        let replacement =
            self.find("disrupted", "NodeClaim", |claim| !is_original(claim) && is_launched(claim)).await?;
        use_class(&pool).await?;
        let is_chosen =
            |claim: &Value| condition(claim, "Drifted").is_null() && condition(claim, "DisruptionReason").is_object();
        self.find("disrupted", "NodeClaim", |claim| is_original(claim) && is_chosen(claim)).await?;
        self.find("disrupted", "Node", |node| has_taint(node, keys::DISRUPTED_TAINT)).await?;
        Ok(Some((original, replacement)))
    }

    /// Returns a claim with no Node. KWOK keeps its machine in memory, so the leader takes it along.
    async fn begin_launch(&self, scene: &str) -> Result<Value> {
        self.cluster.lab.apply_all(Scene::new(&self.scene(scene)).slow().objects()).await?;
        self.find(scene, "NodeClaim", is_launched).await
    }

    async fn speed_up(&self, scene: &str) -> Result<()> {
        let patch = json!({"spec": {"nodeRegistrationDelay": null}});
        self.cluster.patch(KWOK, "KWOKNodeClass", &self.scene(scene), patch).await
    }

    /// Registers the claim's Node, as a real machine does whoever leads.
    async fn boot(&self, claim: &Value) -> Result<()> {
        let status = &claim["status"];
        let node_name = status["providerID"].as_str().and_then(|id| id.strip_prefix("kwok://"));
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": node_name, "labels": claim["metadata"]["labels"]},
            "spec": {"providerID": status["providerID"], "taints": [{"key": keys::UNREGISTERED_TAINT, "effect": "NoExecute"}]},
            "status": {"capacity": status["capacity"], "allocatable": status["allocatable"]},
        });
        self.cluster.lab.api("v1", "Node").await?.create(&Default::default(), &serde_json::from_value(node)?).await?;
        Ok(())
    }

    /// Does now what the registration timeout would do after 15 minutes.
    async fn give_up(&self, claim: &Value) -> Result<()> {
        self.cluster.delete(KARPENTER, "NodeClaim", name(claim)).await
    }

    /// Returns a claim whose Node has registered and keeps a startup taint. Tenon holds such a Node.
    async fn begin_startup(&self) -> Result<Value> {
        let mut scene = Scene::new(&self.scene("starting"));
        scene.pool["spec"]["template"]["spec"]["startupTaints"] =
            json!([{"key": STARTUP_TAINT, "effect": "NoSchedule"}]);
        self.cluster.lab.apply_all(scene.objects()).await?;
        let waits = |node: &Value| has_taint(node, STARTUP_TAINT) && is_open(node) != self.cluster.tenon_leads;
        self.find("starting", "Node", waits).await?;
        self.find("starting", "NodeClaim", is_launched).await
    }

    async fn finish_startup(&self) -> Result<()> {
        let remove_taint = async || {
            let node = self.find("starting", "Node", is_ready).await?;
            let others: Vec<_> = taints(&node).filter(|taint| taint["key"] != STARTUP_TAINT).collect();
            let metadata = json!({"resourceVersion": node["metadata"]["resourceVersion"]});
            let patch = json!({"metadata": metadata, "spec": {"taints": others}});
            self.cluster.patch("v1", "Node", name(&node), patch).await.map(Some)
        };
        self.cluster.leader().wait_for("the startup taint to be removed", remove_taint).await
    }

    async fn refuse_updates_to_unlaunched_claims(&self) -> Result<()> {
        let rule = json!({
            "apiGroups": ["karpenter.sh"], "apiVersions": ["v1"], "operations": ["UPDATE"],
            "resources": ["nodeclaims", "nodeclaims/status"],
        });
        let scene = json!({"matchLabels": {keys::NODE_POOL: self.scene("unlaunched")}});
        let constraints = json!({"resourceRules": [rule], "objectSelector": scene});
        let policy = json!({"matchConstraints": constraints, "validations": [{"expression": "false"}]});
        let binding = json!({"policyName": self.name, "validationActions": ["Deny"]});
        let object =
            |kind, spec| json!({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": self.name}, "spec": spec});
        let objects =
            [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)];
        self.cluster.lab.apply_all(objects).await
    }

    /// Returns a claim that stays as it was created, for the next leader to launch.
    async fn begin_claim(&self) -> Result<Value> {
        self.cluster.lab.apply_all(Scene::new(&self.scene("unlaunched")).slow().objects()).await?;
        self.find("unlaunched", "NodeClaim", |claim| !is_launched(claim)).await
    }

    /// Has Tenon nominate a pod that no scheduler will bind or clear.
    async fn begin_nomination(&self) -> Result<()> {
        if !self.cluster.tenon_leads {
            return Ok(());
        }
        let mut scene = Scene::new(&self.scene("nominated"));
        scene.deployment["spec"]["template"]["spec"]["schedulerName"] = "absent".into();
        self.cluster.lab.apply_all(scene.objects()).await?;
        let pod = self.find("nominated", "Pod", |_| true).await?;
        let conditions = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
        let patch = Patch::Merge(json!({"status": {"conditions": conditions}}));
        self.cluster.lab.api("v1", "Pod").await?.patch_status(name(&pod), &PatchParams::default(), &patch).await?;
        self.find("nominated", "Pod", |pod| pod["status"]["nominatedNodeName"].is_string()).await.map(drop)
    }

    /// Then removes the scene whose pod can never run.
    async fn check_nothing_is_steered(&self) -> Result<()> {
        let lab = &self.cluster.lab;
        for node in lab.list("v1", "Node").await? {
            ensure!(is_open(&node), "still held: {node}");
        }
        for pod in lab.list("v1", "Pod").await?.iter().filter(|pod| pod["spec"]["nodeName"].is_null()) {
            let is_clear = annotation(pod, NOMINATED).is_null() && pod["status"]["nominatedNodeName"].is_null();
            ensure!(is_clear, "still nominated: {pod}");
        }
        if self.cluster.tenon_leads {
            self.cluster.delete("apps/v1", "Deployment", &self.scene("nominated")).await?;
            self.cluster.delete(KARPENTER, "NodePool", &self.scene("nominated")).await?;
        }
        Ok(())
    }
}
