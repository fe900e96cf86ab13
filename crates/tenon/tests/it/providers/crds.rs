//! Each cloud's variants of the CRDs, on a real API server.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use kube::api::PostParams;
use serde_json::{Value, json};
use tenon_lab::{Lab, Options};

use super::{aks_class, ec2_class, exits, pool_of};

pub async fn install(lab: &Lab, provider: &str) -> Result<()> {
    let (yaml, _) = exits(0, lab.directory(), &format!("crds --provider {provider}"));
    lab.apply_all(serde_saphyr::from_multiple::<Value>(&yaml)?).await
}

/// The server's reason, if it would refuse the object.
async fn refusal(lab: &Lab, object: &Value) -> Result<Option<String>> {
    let api = lab.api(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).await?;
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    Ok(api.create(&dry_run, &serde_json::from_value(object.clone())?).await.err().map(|error| error.to_string()))
}

/// Every place that takes a label's key.
fn uses_of(key: &str, class: &Value) -> [Value; 4] {
    let requirements = json!([{"key": key, "operator": "Exists"}]);
    let [mut requiring, mut labelled] = [pool_of(class), pool_of(class)];
    requiring["spec"]["template"]["spec"]["requirements"] = requirements.clone();
    labelled["spec"]["template"]["metadata"] = json!({"labels": {key: "x"}});
    let object = |version: &str, kind: &str, spec: &Value| json!({"apiVersion": format!("karpenter.sh/{version}"), "kind": kind, "metadata": {"name": "it"}, "spec": spec});
    let claim = object("v1", "NodeClaim", &requiring["spec"]["template"]["spec"]);
    [
        requiring,
        labelled,
        claim,
        object("v1alpha1", "NodeOverlay", &json!({"requirements": requirements, "price": "1"})),
    ]
}

async fn allows_only(provider: &str, class: Value, allowed: &[&str], refused: &[&str]) -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    install(&lab, provider).await?;
    assert_eq!(refusal(&lab, &class).await?, None);
    for key in allowed.iter().chain(refused) {
        for object in uses_of(key, &class) {
            match refusal(&lab, &object).await? {
                Some(reason) => {
                    assert!(refused.contains(key) && reason.contains("the provider "), "{object}: {reason}")
                }
                None => assert!(allowed.contains(key), "{object}"),
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn aws_allows_only_its_own_labels() -> Result<()> {
    let allowed =
        ["karpenter.k8s.aws/instance-cpu", "karpenter.k8s.aws/ec2nodeclass", "topology.k8s.aws/zone-id", "agentpool"];
    allows_only("aws", ec2_class(20), &allowed, &["karpenter.k8s.aws/instance-cpus", "my.karpenter.k8s.aws/team"]).await
}

#[tokio::test]
async fn azure_allows_only_its_own_labels() -> Result<()> {
    let allowed = ["karpenter.azure.com/sku-cpu", "kubernetes.azure.com/mode", "example.com/agentpool"];
    let refused = ["karpenter.azure.com/sku-cpus", "kubernetes.azure.com/agentpool", "agentpool"];
    allows_only("azure", aks_class(20), &allowed, &refused).await
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_shared_examples_of_each_cloud_apply() -> Result<()> {
    let manifests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/manifests");
    for provider in ["aws", "azure"] {
        let (lab, mut applied) = (Lab::start(Options::api_server_only()).await?, 0);
        install(&lab, provider).await?;
        for entry in fs::read_dir(manifests.join(format!("{provider}-examples/v1")))? {
            let path = entry?.path();
            if path.extension().is_none_or(|extension| extension != "yaml") {
                continue;
            }
            let objects: Vec<Value> = serde_saphyr::from_multiple(&fs::read_to_string(&path)?)?;
            for object in
                objects.iter().filter(|it| it["apiVersion"].as_str().is_some_and(|it| it.starts_with("karpenter.")))
            {
                let reason = refusal(&lab, object).await?;
                // Karpenter's CRD refuses this pool too: its class's group has a version.
                let is_faulty = path.ends_with("windows-custom-userdata.yaml") && object["kind"] == "NodePool";
                ensure!(reason.is_some() == is_faulty, "{}: {reason:?}", path.display());
                applied += 1;
            }
        }
        ensure!(applied >= 6, "only {applied} objects for {provider}");
    }
    Ok(())
}
