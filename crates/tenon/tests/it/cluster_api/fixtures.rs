//! Cluster API's objects, valid under the real schemas and labelled as its controllers would label them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenon_lab::Lab;

use super::crds::{Version, group};
use crate::run::name;

pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub const KUBERNETES_VERSION: &str = "v1.34.3";

/// Builds the objects of one Cluster, in the namespace `default`. Names are taken as given.
#[derive(Clone)]
pub struct Builder {
    pub cluster: String,
    pub version: Version,
}

impl Builder {
    pub fn new(cluster: &str, version: Version) -> Self {
        Self { cluster: cluster.into(), version }
    }

    pub fn object(&self, kind: &str, name: &str, spec: Value) -> Value {
        let metadata = json!({"name": name, "namespace": "default", "labels": {CLUSTER_NAME: self.cluster}});
        json!({"apiVersion": self.version.of(kind), "kind": kind, "metadata": metadata, "spec": spec})
    }

    pub fn reference(&self, kind: &str, name: &str) -> Value {
        match self.version {
            Version::V1Beta1 => json!({"apiVersion": self.version.of(kind), "kind": kind, "name": name}),
            Version::V1Beta2 => json!({"apiGroup": group(kind), "kind": kind, "name": name}),
        }
    }

    /// Without a control plane or a topology.
    pub fn cluster(&self) -> Value {
        self.object("Cluster", &self.cluster, json!({"paused": false}))
    }

    /// A topology for [`Self::class`], with one MachineDeployment and one MachinePool, each named `main`.
    pub fn topology(&self) -> Value {
        let main = json!([{"class": "worker", "name": "main"}]);
        let workers = json!({"machineDeployments": main, "machinePools": main});
        let mut topology = json!({"version": KUBERNETES_VERSION, "controlPlane": {"replicas": 1}, "workers": workers});
        match self.version {
            Version::V1Beta1 => topology["class"] = json!(self.cluster),
            Version::V1Beta2 => topology["classRef"] = json!({"name": self.cluster}),
        }
        topology
    }

    /// Named as the Cluster is, with one MachineDeployment class and one MachinePool class, each named `worker`.
    pub fn class(&self) -> Value {
        let is_old = self.version == Version::V1Beta1;
        let template = |kind: &str| {
            let reference = json!({"apiVersion": self.version.of(kind), "kind": kind, "name": self.cluster});
            json!({if is_old { "ref" } else { "templateRef" }: reference})
        };
        let worker = |kind| {
            let templates = json!({"bootstrap": template("KubeadmConfigTemplate"), "infrastructure": template(kind)});
            let mut worker = if is_old { json!({"template": templates}) } else { templates };
            worker["class"] = "worker".into();
            [worker]
        };
        let spec = json!({
            "infrastructure": template("LabClusterTemplate"), "controlPlane": template("KubeadmControlPlaneTemplate"),
            "workers": {"machineDeployments": worker("LabMachineTemplate"), "machinePools": worker("LabMachinePoolTemplate")},
        });
        self.object("ClusterClass", &self.cluster, spec)
    }

    /// `kind` is KubeadmControlPlane, or another that follows the contract.
    pub fn control_plane(&self, kind: &str, name: &str) -> Value {
        let machine = json!({"infrastructureRef": self.reference("LabMachineTemplate", name)});
        let template = if self.version == Version::V1Beta1 { machine } else { json!({"spec": machine}) };
        let config = kubeadm_spec();
        self.object(
            kind,
            name,
            json!({"version": KUBERNETES_VERSION, "kubeadmConfigSpec": config, "machineTemplate": template}),
        )
    }

    /// It refers to a KubeadmConfigTemplate and a LabMachineTemplate of its own name.
    pub fn deployment(&self, name: &str) -> Value {
        let labels = json!({CLUSTER_NAME: self.cluster, "cluster.x-k8s.io/deployment-name": name});
        let spec = self.machine_spec(name, "KubeadmConfigTemplate", "LabMachineTemplate");
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let spec = json!({"clusterName": self.cluster, "selector": {"matchLabels": labels}, "template": template});
        self.object("MachineDeployment", name, spec)
    }

    /// `deployment` is as the API server stores it.
    pub fn machine_set(&self, name: &str, deployment: &Value) -> Value {
        let mut set = self.object("MachineSet", name, deployment["spec"].clone());
        set["spec"]["template"]["metadata"]["labels"]["cluster.x-k8s.io/set-name"] = name.into();
        set["spec"]["selector"]["matchLabels"]["cluster.x-k8s.io/set-name"] = name.into();
        set["metadata"]["labels"] = deployment["spec"]["template"]["metadata"]["labels"].clone();
        controlled_by(set, deployment)
    }

    /// It refers to a KubeadmConfig of its own name.
    pub fn pool(&self, name: &str) -> Value {
        let template = json!({"spec": self.machine_spec(name, "KubeadmConfig", "LabMachinePool")});
        self.object("MachinePool", name, json!({"clusterName": self.cluster, "template": template}))
    }

    /// The Machine of the [`node`] with this name. It refers to a KubeadmConfig of that name too.
    /// `owner` is a stored MachineSet, MachinePool or control plane.
    pub fn machine(&self, machine: &str, owner: Option<&Value>) -> Value {
        let mut object = self.object("Machine", machine, self.machine_spec(machine, "KubeadmConfig", "LabMachine"));
        object["spec"]["providerID"] = provider_id(machine).into();
        let Some(owner) = owner else { return object };
        let labels = &mut object["metadata"]["labels"];
        match owner["kind"].as_str() {
            Some("MachineSet") => *labels = owner["spec"]["template"]["metadata"]["labels"].clone(),
            Some("MachinePool") => labels["cluster.x-k8s.io/pool-name"] = name(owner).into(),
            _ => {
                labels["cluster.x-k8s.io/control-plane"] = "".into();
                labels["cluster.x-k8s.io/control-plane-name"] = name(owner).into();
            }
        }
        controlled_by(object, owner)
    }

    pub fn kubeadm_config(&self, name: &str) -> Value {
        self.object("KubeadmConfig", name, kubeadm_spec())
    }

    pub fn kubeadm_config_template(&self, name: &str) -> Value {
        self.object("KubeadmConfigTemplate", name, json!({"template": {"spec": kubeadm_spec()}}))
    }

    /// The Secret through which this Cluster is reached.
    pub fn secret(&self, kubeconfig: &Value) -> Value {
        let mut secret = self.object("Secret", &format!("{}-kubeconfig", self.cluster), Value::Null);
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": secret["metadata"].take(),
            "type": "cluster.x-k8s.io/secret", "stringData": {"value": kubeconfig.to_string()},
        })
    }

    fn machine_spec(&self, name: &str, bootstrap: &str, infrastructure: &str) -> Value {
        json!({
            "clusterName": self.cluster, "version": KUBERNETES_VERSION,
            "bootstrap": {"configRef": self.reference(bootstrap, name)},
            "infrastructureRef": self.reference(infrastructure, name),
        })
    }
}

fn kubeadm_spec() -> Value {
    json!({"joinConfiguration": {"nodeRegistration": {"name": "{{ local_hostname }}"}}})
}

/// `owner` is as the API server stores it.
pub fn controlled_by(mut object: Value, owner: &Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner),
        "uid": owner["metadata"]["uid"], "controller": true,
    }]);
    object
}

pub fn provider_id(node: &str) -> String {
    format!("lab://{node}")
}

pub fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "spec": {"providerID": provider_id(name)},
    })
}

/// The lab's kubeconfig with its certificates inside, as Cluster API writes one.
pub fn kubeconfig(lab: &Lab) -> Result<Value> {
    let output = lab.kubectl().args(["config", "view", "--flatten", "--raw", "-o", "json"]).output()?;
    ensure!(output.status.success(), "kubectl failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}
