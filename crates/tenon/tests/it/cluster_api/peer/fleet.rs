//! The lists of taints that a fleet goes through, and the objects that hold them.

use serde_json::{Value, json};

use crate::cluster_api::{
    crds::Version,
    fixtures::KUBERNETES_VERSION,
    infrastructure::{
        objects::items,
        templates::{CLUSTER, Form, builder},
    },
};

pub const FOREIGN: &str = "foreign:NoSchedule";

/// A name, the list that is written, and the taints that a Node then has.
pub type Step = (&'static str, &'static [&'static str], &'static [&'static str]);

pub const BIRTH: Step = (
    "birth",
    &["team=a:NoSchedule:Always", "boot:NoExecute:OnInitialization"],
    &["boot:NoExecute", "team=a:NoSchedule"],
);

/// These follow once an agent has swapped `boot` for a taint of its own.
pub const EDITS: [Step; 4] = [
    (
        "add",
        &[
            "team=a:NoSchedule:Always",
            "boot:NoExecute:OnInitialization",
            "gpu:NoExecute:Always",
            "late:NoSchedule:OnInitialization",
        ],
        &[FOREIGN, "gpu:NoExecute", "team=a:NoSchedule"],
    ),
    (
        "change",
        &[
            "team=b:NoSchedule:Always",
            "boot=new:NoExecute:OnInitialization",
            "gpu:PreferNoSchedule:Always",
            "late:NoSchedule:OnInitialization",
        ],
        &[FOREIGN, "gpu:PreferNoSchedule", "team=b:NoSchedule"],
    ),
    (
        "mode switch",
        &["team=c:NoSchedule:OnInitialization", "gpu:PreferNoSchedule:Always", "late:NoSchedule:Always"],
        &[FOREIGN, "gpu:PreferNoSchedule", "late:NoSchedule", "team=b:NoSchedule"],
    ),
    ("removal", &[], &[FOREIGN, "team=b:NoSchedule"]),
];

/// A MachineDeployment outside the topology, with one Machine.
pub fn standalone(name: &str, forms: &[Form], list: &[&str]) -> Value {
    let mut deployment = builder().deployment(name);
    let machine = &mut deployment["spec"]["template"]["spec"];
    machine["infrastructureRef"]["name"] = "workers".into();
    machine["bootstrap"]["configRef"]["name"] = "workers".into();
    deployment["spec"]["replicas"] = 1.into();
    forms.iter().for_each(|form| form.write(&mut deployment["spec"]["template"], list));
    deployment
}

/// Each worker is a name, a form, and whether it is a pool. It gets one Node with the list in its class, and one with
/// the list in the topology.
pub fn class_and_cluster(workers: &[(&str, Form, bool)], list: &[&str]) -> [Value; 2] {
    let part =
        |kind: &str| json!({"templateRef": {"apiVersion": Version::V1Beta2.of(kind), "kind": kind, "name": "workers"}});
    let mut class =
        json!({"infrastructure": part("LabClusterTemplate"), "controlPlane": part("LabControlPlaneTemplate")});
    let mut topology = json!({"classRef": {"name": CLUSTER}, "version": KUBERNETES_VERSION});
    for (&(worker, form, is_pool), level) in workers.iter().flat_map(|each| [(each, "class"), (each, "topology")]) {
        let (section, kind) = if is_pool {
            ("machinePools", "LabMachinePoolTemplate")
        } else {
            ("machineDeployments", "LabMachineTemplate")
        };
        let name = format!("{worker}-{level}");
        let mut in_class =
            json!({"class": name, "bootstrap": part("KubeadmConfigTemplate"), "infrastructure": part(kind)});
        let mut in_topology = json!({"class": name, "name": name, "replicas": 1});
        form.write(if level == "class" { &mut in_class } else { &mut in_topology }, list);
        for (parent, entry) in [(&mut class, in_class), (&mut topology, in_topology)] {
            parent["workers"][section] = items(&parent["workers"][section]).cloned().chain([entry]).collect();
        }
    }
    [
        builder().object("ClusterClass", CLUSTER, class),
        builder().object("Cluster", CLUSTER, json!({"topology": topology})),
    ]
}
