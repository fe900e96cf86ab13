//! A shadow and a preflight, with every right, leave the account and the cluster as they are.

use std::{process::Command, sync::Arc};

use anyhow::Result;
use tenon_lab::{Lab, Options};

use super::{Aws, class, take_over::Inheritance};
use crate::{
    cloud::{Cloud, Site, own_crds},
    switching::{Shadow, fleet, preflight},
};

#[tokio::test]
async fn a_shadow_and_a_preflight_only_read() -> Result<()> {
    let (lab, mut aws) = (Lab::start(Options::default()).await?, Aws::start()?);
    lab.apply_all(own_crds::<Aws>()?).await?;
    Inheritance::leave(&lab, &mut aws).await?;
    let site = Site::start(&lab, Arc::new(aws))?;
    site.ready_pools().await?;
    site.tenon.terminate().await?;
    let (aws, account) = (&site.cloud, || site.cloud.mock.account());
    let configure = |command: &mut Command| aws.configure(command.arg("--provider=aws"));

    // A leader would make a profile and a template for the first, and a fleet for the second.
    lab.apply(&class("new", "bottlerocket@latest")).await?;
    site.deploy("monitoring", 2).await?;
    let before = fleet(&lab, Aws::CLASS).await?;
    account().calls.clear();
    let shadow = Shadow::start(&lab, configure)?;
    shadow.shows("launch_nodes{", 1.0).await?;
    shadow.stop().await?;
    assert!(account().calls.iter().all(|call| call.parameters["DryRun"].is_null()));

    preflight(&lab, configure).await?.assert(&[
        ("classes ok", "2 EC2NodeClass"),
        ("cloud warn", "will make an instance profile"),
        ("cloud warn", "no NodeClaim"),
        ("hashes ok", ""),
        ("drift ok", "1 NodeClaim"),
    ]);
    account().faults.deny("RunInstances");
    account().faults.deny("GetQueueUrl");
    let with_other_authority = |command: &mut Command| {
        configure(command);
        command.env("CLUSTER_CA_BUNDLE", "b3RoZXI=");
    };
    preflight(&lab, with_other_authority).await?.assert(&[
        ("classes stop", "ec2:RunInstances"),
        ("classes stop", "GetQueueUrl"),
        ("hashes stop", "EC2NodeClass monitoring"),
        ("drift stop", "NodeClassDrift"),
    ]);

    assert_eq!(fleet(&lab, Aws::CLASS).await?, before);
    let account = account();
    for call in &account.calls {
        let reads = ["Describe", "Get", "List"].iter().any(|verb| call.action.starts_with(verb));
        assert!(reads || call.parameters["DryRun"] == true, "{}", call.action);
    }
    assert_eq!(account.malformed, [""; 0]);
    Ok(())
}
