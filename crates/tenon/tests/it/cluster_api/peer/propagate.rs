//! `tenon propagate` beside the real Machine, MachineSet, MachineDeployment, MachinePool and topology controllers.

use anyhow::Result;

use super::{
    fleet::{BIRTH, EDITS, FOREIGN, Step, class_and_cluster, standalone},
    management::Management,
    manager::{self, Gate},
};
use crate::{
    cluster_api::infrastructure::templates::Form,
    run::{annotation, name},
};

#[tokio::test]
#[ignore = "needs Cluster API's manager"]
async fn with_the_peers_gate_on_both_give_the_same_taints_and_neither_fights() -> Result<()> {
    let management = Management::start(Gate::On).await?;
    // Upstream alone shows that the steps expect what it does.
    management.walk(&management.manager, "alone", 1, |list| vec![standalone("alone", &[Form::Field], list)]).await?;

    let workers = [
        ("with-field", Form::Field, false),
        ("with-note", Form::Annotation, false),
        ("with-pool", Form::Annotation, true),
    ];
    let fleet = |list: &[&str]| {
        let mut fleet = class_and_cluster(&workers, list).to_vec();
        fleet.push(standalone("with-field", &[Form::Field], list));
        fleet.push(standalone("with-note", &[Form::Annotation], list));
        fleet.push(standalone("with-both", &[Form::Field, Form::Annotation], list));
        fleet
    };
    management.walk(&management.start_tenon()?, "with-", 9, fleet).await
}

#[tokio::test]
#[ignore = "needs Cluster API's manager"]
async fn with_the_peers_gate_off_the_annotation_does_the_same() -> Result<()> {
    let management = Management::start(Gate::Off).await?;
    let workers = [("with-note", Form::Annotation, false), ("with-pool", Form::Annotation, true)];
    let fleet = |list: &[&str]| {
        let mut fleet = class_and_cluster(&workers, list).to_vec();
        fleet.push(standalone("with-note", &[Form::Annotation], list));
        fleet
    };
    management.walk(&management.start_tenon()?, "with-", 5, fleet).await?;

    let refusal = management.lab.apply(&standalone("refused", &[Form::Field], BIRTH.1)).await.unwrap_err();
    assert!(format!("{refusal:#}").contains("MachineTaintPropagation"), "{refusal:#}");
    for node in management.objects.list("Node").await? {
        assert!(annotation(&node, "cluster.x-k8s.io/taints-from-machine").is_null(), "{node}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs Cluster API's manager"]
async fn taints_pass_from_the_peer_to_tenon_when_its_gate_is_switched_off() -> Result<()> {
    let mut management = Management::start(Gate::On).await?;
    let tenon = management.start_tenon()?;
    management.apply(&[standalone("moved", &[Form::Field], BIRTH.1)]).await?;
    management.act_as_agent(name(&management.expect(&tenon, "moved", 1, BIRTH).await?[0])).await?;
    manager::settle(&management.lab).await?;
    let born = management.uids().await?;

    // Upstream demands that the field is cleared first.
    let unchanged: Step = ("move to the annotation", BIRTH.1, &[FOREIGN, "team=a:NoSchedule"]);
    management.apply(&[standalone("moved", &[Form::Annotation], BIRTH.1)]).await?;
    manager::settle(&management.lab).await?;
    management.expect(&tenon, "moved", 1, unchanged).await?;
    management.manager.kill()?;
    management.manager = manager::start(&management.lab, Gate::Off).await?;

    for step in [EDITS[0], ("removal", &[], &[FOREIGN])] {
        management.apply(&[standalone("moved", &[Form::Annotation], step.1)]).await?;
        management.expect(&tenon, "moved", 1, step).await?;
    }
    manager::assert_no_more_writes(&management.lab).await?;
    assert_eq!(management.uids().await?, born);
    Ok(())
}
