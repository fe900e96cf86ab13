//! What every provider gets from the command line: flags, CRDs, catalogs and the lab.

mod catalog;
mod classes;
mod crds;
mod flags;
mod kwok;

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{run::workload, tenon};

/// Standard output and standard error of a command that must end with this code.
#[track_caller]
fn exits(code: i32, folder: &Path, args: &str) -> (String, String) {
    let mut command = tenon();
    command.current_dir(folder).env("KUBECONFIG", folder.join("kubeconfig")).args(args.split(' '));
    let output = command.output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{args}: {errors}");
    (out, errors)
}

#[track_caller]
fn json_of(folder: &Path, args: &str) -> Value {
    serde_json::from_str(&exits(0, folder, &format!("{args} -o json")).0).unwrap()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

fn write(folder: &Path, name: &str, contents: impl ToString) {
    fs::write(folder.join(name), contents.to_string()).unwrap();
}

pub fn ec2_class(max_pods: u32) -> Value {
    let terms = json!([{"tags": {"karpenter.sh/discovery": "shop"}}]);
    json!({
        "apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"},
        "spec": {
            "role": "nodes", "amiSelectorTerms": [{"alias": "al2023@latest"}], "subnetSelectorTerms": terms,
            "securityGroupSelectorTerms": terms, "kubelet": {"maxPods": max_pods},
        },
    })
}

fn aks_class(max_pods: u32) -> Value {
    json!({
        "apiVersion": "karpenter.azure.com/v1beta1", "kind": "AKSNodeClass", "metadata": {"name": "default"},
        "spec": {"maxPods": max_pods},
    })
}

/// A pool of this class, named for its kind.
pub fn pool_of(class: &Value) -> Value {
    let (group, _) = class["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let reference = json!({"group": group, "kind": class["kind"], "name": class["metadata"]["name"]});
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool",
        "metadata": {"name": class["kind"].as_str().unwrap().to_lowercase()},
        "spec": {"template": {"spec": {"nodeClassRef": reference, "requirements": []}}},
    })
}

/// Pods so small that only `maxPods` limits them.
pub fn tiny_pods(replicas: u32) -> Value {
    let mut deployment = workload("Deployment", "tiny", "1m");
    deployment["spec"]["replicas"] = replicas.into();
    deployment
}
