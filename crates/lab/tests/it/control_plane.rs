use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::Result;
use serde_json::json;
use tenon_lab::{Lab, Options};

#[tokio::test]
async fn the_api_server_alone_serves_crds_and_pods_and_survives_a_restart() -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    lab.apply_all([
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "mice.example.com"},
            "spec": {
                "group": "example.com", "scope": "Cluster", "names": {"kind": "Mouse", "plural": "mice"},
                "versions": [version],
            },
        }),
        json!({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": "field"}}),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}),
        json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"},
            "spec": {"containers": [{"name": "web", "image": "web"}]},
        }),
    ])
    .await?;

    let misspelt = json!({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": "house"}, "tale": 1});
    let error = format!("{:#}", lab.apply(&misspelt).await.unwrap_err());
    assert!(error.contains("Mouse house") && error.contains("tale"), "{error}");

    lab.restart_api_server().await?;
    let output = lab.kubectl().args(["get", "pods", "--all-namespaces", "--output=name"]).output()?;
    assert_eq!(String::from_utf8(output.stdout)?, "pod/web\n", "{}", String::from_utf8(output.stderr)?);

    let mode = |path| std::fs::metadata(path).map(|metadata| metadata.permissions().mode() & 0o777);
    assert_eq!((mode(lab.directory().to_owned())?, mode(lab.kubeconfig())?), (0o700, 0o600));
    Ok(())
}

#[tokio::test]
async fn spawned_processes_are_logged_and_can_be_signalled() -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    let sleeper = || lab.spawn("sleeper", Command::new("sleep").arg("600"));
    assert_eq!(sleeper()?.terminate().await?.signal(), Some(15));
    let killed = sleeper()?;
    killed.kill()?;
    assert_eq!(killed.exited().await?.signal(), Some(9));

    let failing = lab.spawn("failing", Command::new("sh").args(["-c", "echo \"no luck in $KUBECONFIG\"; exit 3"]))?;
    let error = format!("{:#}", failing.wait_until("a miracle", async || Ok(false)).await.unwrap_err());
    assert!(error.contains("a miracle"), "{error}");
    assert!(error.contains(&format!("no luck in {}", lab.kubeconfig().display())), "{error}");

    let (survivor, directory) = (sleeper()?, lab.directory().to_owned());
    drop(lab);
    assert_eq!(survivor.exited().await?.signal(), Some(9));
    assert!(!directory.exists());
    Ok(())
}
