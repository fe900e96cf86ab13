//! `tenon crds`.

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Deserializer;
use tenon_lab::{Lab, Options};

use crate::tenon;

#[tokio::test]
async fn kubectl_reads_the_definitions_exactly_and_installs_them() -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    let file = lab.directory().join("crds.yaml");
    std::fs::write(&file, tenon().args(["crds", "--provider", "kwok"]).output()?.stdout)?;

    let echo = lab.kubectl().args(["create", "--dry-run=client", "-o", "json", "-f"]).arg(&file).output()?;
    let read: Vec<CustomResourceDefinition> =
        Deserializer::from_slice(&echo.stdout).into_iter().collect::<Result<_, _>>()?;
    assert_eq!(read, tenon_api::crds(), "{}", String::from_utf8_lossy(&echo.stderr));

    let applied = lab.kubectl().args(["apply", "-f"]).arg(&file).output()?;
    assert_eq!(String::from_utf8_lossy(&applied.stderr), "");
    assert!(applied.status.success());
    Ok(())
}

#[test]
fn a_node_class_is_printed_only_for_a_known_provider() -> Result<()> {
    let core = String::from_utf8(tenon().arg("crds").output()?.stdout)?;
    assert!(core.contains("name: nodepools.karpenter.sh") && !core.contains("kwoknodeclasses"));
    let unknown = tenon().args(["crds", "--provider", "nimbus"]).output()?;
    assert_eq!(unknown.status.code(), Some(2));
    assert!(String::from_utf8(unknown.stderr)?.contains("possible values: kwok"));
    Ok(())
}
