//! CRDs and pools: Tenon's own, and upstream's from ../shared.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Cloud;
use crate::{run, tenon};

/// What `tenon crds` prints for this cloud.
pub fn own_crds<C: Cloud>() -> Result<Vec<Value>> {
    let output = tenon().args(["crds", "--provider", C::PROVIDER]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_saphyr::from_multiple(str::from_utf8(&output.stdout)?)?)
}

pub fn upstream_crds<C: Cloud>() -> Result<Vec<Value>> {
    let files = [shared_documents("crds/karpenter")?, shared_documents(&format!("crds/{}", C::PROVIDER))?];
    Ok(files.into_iter().flatten().flat_map(|(_, documents)| documents).collect())
}

/// Each file of a folder in ../shared/data: its name without the extension, and its objects.
pub fn shared_documents(folder: &str) -> Result<Vec<(String, Vec<Value>)>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(folder);
    let mut files = Vec::new();
    for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        let mut documents: Vec<Value> = serde_saphyr::from_multiple(&fs::read_to_string(&path)?)?;
        documents.retain(Value::is_object);
        files.push((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), documents));
    }
    files.sort_by(|(left, _), (right, _)| left.cmp(right));
    Ok(files)
}

/// A pool that removes empty and drifted nodes at once, and consolidates nothing else.
pub fn pool<C: Cloud>(name: &str, class: &str, capacity_type: &str) -> Value {
    let class = json!({"group": C::CLASS.0.split('/').next(), "kind": C::CLASS.1, "name": class});
    let requirements = json!([
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": [capacity_type]},
    ]);
    let mut pool = run::pool(name);
    pool["spec"] = json!({
        "template": {"spec": {"nodeClassRef": class, "requirements": requirements}},
        "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1s", "budgets": [{"nodes": "100%"}]},
    });
    pool
}

/// A Deployment named for the pool. Each replica needs a node of its own there.
pub fn deployment(pool: &Value, replicas: usize) -> Value {
    let taints = pool["spec"]["template"]["spec"]["taints"].as_array().into_iter().flatten();
    let mut deployment = run::workload("Deployment", run::name(pool), "500m");
    deployment["spec"]["replicas"] = replicas.into();
    let pod = &mut deployment["spec"]["template"]["spec"];
    pod["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    pod["nodeSelector"] = json!({"karpenter.sh/nodepool": run::name(pool)});
    pod["tolerations"] = taints.map(|taint| json!({"key": taint["key"], "operator": "Exists"})).collect();
    deployment
}
