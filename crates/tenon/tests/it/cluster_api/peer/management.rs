//! A Cluster with a topology, run by the real controllers.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenon_lab::{Lab, Options, Process, free_port};

use super::{
    fleet::{BIRTH, EDITS, Step, class_and_cluster},
    manager::{self, Gate},
};
use crate::{
    cluster_api::{
        fixtures::kubeconfig,
        infrastructure::{
            Core, Infrastructure,
            objects::{Objects, items, taints},
            templates::{builder, machine_templates, template},
        },
    },
    run::name,
    tenon,
};

pub struct Management {
    pub manager: Process,
    _infrastructure: Infrastructure,
    pub objects: Objects,
    pub lab: Lab,
}

impl Management {
    pub async fn start(gate: Gate) -> Result<Self> {
        let lab = Lab::start(Options::default()).await?;
        manager::install_crds(&lab).await?;
        let manager = manager::start(&lab, gate).await?;
        lab.apply(&builder().secret(&kubeconfig(&lab)?)).await?;
        lab.apply_all(machine_templates("workers")).await?;
        for kind in ["LabClusterTemplate", "LabControlPlaneTemplate", "LabMachinePoolTemplate"] {
            lab.apply(&template(kind, "workers")).await?;
        }
        let _infrastructure = Infrastructure::start(&lab, Core::Real);
        let management = Self { manager, _infrastructure, objects: Objects(lab.client()), lab };
        management.apply(&class_and_cluster(&[], &[])).await?;
        Ok(management)
    }

    pub fn start_tenon(&self) -> Result<Process> {
        let mut command = tenon();
        command.args(["propagate", "--disable-leader-election"]).env("BIND_ADDRESS", "127.0.0.1");
        command.env("METRICS_PORT", free_port()?.to_string()).env("HEALTH_PROBE_PORT", free_port()?.to_string());
        self.lab.spawn("tenon", &mut command)
    }

    /// The webhooks refuse a Cluster until their cache has its class.
    pub async fn apply(&self, objects: &[Value]) -> Result<()> {
        self.manager.wait_for("the webhooks to agree", async || self.lab.apply_all(objects).await.map(Some)).await
    }

    /// Waits until `count` Nodes have `part` in their names, each with exactly these taints.
    pub async fn expect(
        &self,
        actor: &Process,
        part: &str,
        count: usize,
        (step, _, wanted): Step,
    ) -> Result<Vec<Value>> {
        let probe = async || {
            let mut nodes = self.objects.list("Node").await?;
            nodes.retain(|node| name(node).contains(part));
            let found: Vec<_> = nodes.iter().map(|node| (name(node), taints(node))).collect();
            ensure!(found.len() == count && found.iter().all(|(_, taints)| taints == wanted), "found {found:?}");
            Ok(Some(nodes))
        };
        actor.wait_for(&format!("{count} Nodes to have {wanted:?} after the {step}"), probe).await
    }

    pub async fn act_as_agent(&self, node: &str) -> Result<()> {
        let swap = async || {
            let found = self.objects.get("Node", node).await?;
            let foreign = json!({"key": "foreign", "effect": "NoSchedule"});
            let kept = items(&found["spec"]["taints"]).filter(|taint| taint["key"] != "boot");
            let spec = json!({"taints": kept.chain([&foreign]).collect::<Vec<_>>()});
            let metadata = json!({"resourceVersion": found["metadata"]["resourceVersion"]});
            self.objects.patch("Node", node, json!({"metadata": metadata, "spec": spec})).await.map(Some)
        };
        self.lab.wait_for("the agent's write", swap).await
    }

    pub async fn uids(&self) -> Result<BTreeSet<String>> {
        let mut uids = BTreeSet::new();
        for kind in ["MachineSet", "Machine", "LabMachinePool", "KubeadmConfig", "Node"] {
            let objects = self.objects.list(kind).await?;
            uids.extend(objects.iter().map(|each| format!("{kind} {} {}", name(each), each["metadata"]["uid"])));
        }
        Ok(uids)
    }

    /// Takes the Nodes of `fleet`, which have `part` in their names, through every step.
    pub async fn walk(
        &self,
        actor: &Process,
        part: &str,
        count: usize,
        fleet: impl Fn(&[&str]) -> Vec<Value>,
    ) -> Result<()> {
        self.apply(&fleet(BIRTH.1)).await?;
        for node in self.expect(actor, part, count, BIRTH).await? {
            self.act_as_agent(name(&node)).await?;
        }
        manager::settle(&self.lab).await?;
        let born = self.uids().await?;
        for step in EDITS {
            self.apply(&fleet(step.1)).await?;
            self.expect(actor, part, count, step).await?;
            if matches!(step.0, "add" | "removal") {
                manager::assert_no_more_writes(&self.lab).await?;
            } else {
                // Upstream would miss a mode switch that the next edit overtook.
                manager::settle(&self.lab).await?;
            }
            self.expect(actor, part, count, step).await?;
        }
        assert_eq!(self.uids().await?, born);
        actor.ensure_running()?;
        self.manager.ensure_running()
    }
}
