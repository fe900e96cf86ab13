//! `deploy/taints-policy.yaml`.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    Management,
    place::{By, Level, Role, entry},
    site::Site,
};

const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/taints-policy.yaml");
const ROLE: Role = Role::Deployment;
const RESERVED: &[&str] = &["node.kubernetes.io/unreachable:NoExecute"];
const CONTROL_PLANE: &[&str] = &["node-role.kubernetes.io/control-plane:NoSchedule"];

pub async fn check(management: &Management) -> Result<()> {
    let mut old = Site::new(management, "old", &[ROLE]).await?;
    for by in By::ALL {
        old.set(Level::Owner, ROLE, by, RESERVED).await?;
        old.set(Level::Topology, ROLE, by, RESERVED).await?;
    }
    let installed = management.lab.kubectl().args(["apply", "-f", POLICY]).output()?;
    ensure!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
    let mut site = Site::new(management, "policy", &Role::ALL).await?;
    let in_force = async || {
        site.set(Level::Owner, ROLE, By::Field, &[]).await?;
        refused(site.set(Level::Owner, ROLE, By::Field, RESERVED).await, "reserved")
    };
    management.eventually(in_force).await?;
    every_place_is_judged(&mut site).await?;
    every_rule_holds(&mut site).await?;
    what_is_stored_blocks_nothing(&mut old).await
}

fn refused(outcome: Result<()>, cause: &str) -> Result<()> {
    let Err(error) = outcome else { bail!("a list was let in, though the policy should say {cause:?}") };
    let message = format!("{error:#}");
    ensure!(message.contains("'taints.tenon.sh'") && message.contains(cause), "no {cause:?} in: {message}");
    Ok(())
}

async fn every_place_is_judged(site: &mut Site<'_>) -> Result<()> {
    for (level, role) in Level::ALL.into_iter().flat_map(|level| Role::ALL.map(|role| (level, role))) {
        for by in By::ALL.into_iter().filter(|_| role.has(level)) {
            let outcome = site.set(level, role, by, CONTROL_PLANE).await;
            if role == Role::ControlPlane {
                outcome?;
                refused(site.set(level, role, by, RESERVED).await, "is reserved")?;
            } else {
                refused(outcome, "only for control planes")?;
            }
        }
    }
    Ok(())
}

/// By annotation, since the real schemas refuse most of these in the field before the policy sees them.
async fn every_rule_holds(site: &mut Site<'_>) -> Result<()> {
    let mut write = async |text: String| {
        site.edit(Level::Owner, ROLE, |object| By::Annotation.write_raw(object, ROLE, Some(text.into()))).await
    };
    let list = |entries: &[&str]| entries.iter().map(|text| entry(text)).collect::<Value>().to_string();
    let many =
        |count| (0..count).map(|index| entry(&format!("example.com/key-{index}=value:NoSchedule"))).collect::<Value>();
    let (name, prefix) = ("n".repeat(63), "p".repeat(253));
    for good in [
        list(&["a=b:NoSchedule", "a:NoExecute once", "node.kubernetes.io/out-of-service:NoExecute"]),
        list(&[&format!("{prefix}/{name}={name}:PreferNoSchedule")]),
        format!("{:#}\n", many(64)),
        r#"[{"value":null,"key":"value","propagation":"Always","effect":"NoSchedule"}]"#.into(),
        list(&["example.com/a:NoSchedule"]).replace('/', "\\/"),
    ] {
        write(good).await?;
    }
    for (bad, cause) in [
        ("a=b:NoSchedule".into(), "write a JSON list"),
        ("[]".into(), "write a JSON list"),
        (list(&["a=:NoSchedule"]), "no empty text"),
        (list(&["a:NoSchedule"]).replace("key", "name"), "no other fields"),
        (format!("{:#}", many(65)), "65 taints"),
        (list(&["a b:NoSchedule"]), "\"a b\" is no valid key"),
        (list(&[&format!("{name}n:NoSchedule")]), "no valid key"),
        (list(&[&format!("{prefix}p/a:NoSchedule")]), "no valid key"),
        (list(&["a=-b:NoSchedule"]), "no valid value"),
        (list(&["a:Never"]), "needs an effect"),
        (json!([{"key": "a", "effect": "NoSchedule"}]).to_string(), "needs a propagation"),
        (list(&["a=1:NoSchedule", "a=2:NoSchedule once"]), "duplicate"),
        (list(&["tenon.sh/uninitialized:NoSchedule"]), "reserved"),
        (list(&["node.cluster.x-k8s.io/uninitialized:NoSchedule"]), "reserved"),
        (list(&["node.cluster.x-k8s.io/outdated-revision:NoSchedule"]), "reserved"),
        (list(&["node-role.kubernetes.io/master:NoSchedule"]), "reserved"),
        (list(&["node.cloudprovider.kubernetes.io/shutdown:NoSchedule"]), "reserved"),
    ] {
        refused(write(bad).await, cause)?;
    }
    // The longest list is within CEL's budget: past it, this would be let in.
    let mut longest = many(64);
    longest[63] = longest[0].clone();
    refused(write(format!("{longest:#}")).await, "duplicate")
}

async fn what_is_stored_blocks_nothing(site: &mut Site<'_>) -> Result<()> {
    site.edit(Level::Owner, ROLE, |deployment| deployment["spec"]["replicas"] = 3.into()).await?;
    site.set(Level::Topology, Role::Pool, By::Annotation, &["a:NoSchedule"]).await?;
    refused(site.set(Level::Topology, Role::Pool, By::Annotation, RESERVED).await, "machinePools[main]")?;

    let lab = &site.management.lab;
    let apply_as = |user: &str, object: &Value| {
        let file = lab.directory().join("object.json");
        std::fs::write(&file, object.to_string())?;
        let flags = ["apply", "--server-side", "--as-group=system:masters", "--as", user, "-f"];
        let output = lab.kubectl().args(flags).arg(file).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    let copy = site.builder.machine_set("old-copy", &site.stored(Level::Owner, ROLE)?);
    refused(apply_as("someone", &copy), "reserved")?;
    apply_as("system:serviceaccount:capi-system:capi-manager", &copy)?;
    let mut original = site.builder.deployment("old-original");
    By::Annotation.write(&mut original, ROLE, RESERVED);
    refused(apply_as("system:serviceaccount:gitops:deployer", &original), "reserved")?;
    original["metadata"]["labels"]["topology.cluster.x-k8s.io/owned"] = "".into();
    apply_as("system:serviceaccount:capi-system:capi-manager", &original)?;
    site.set(Level::Owner, ROLE, By::Annotation, &[]).await
}
