use super::*;
use crate::legacy::{Step, next_step};

fn replica(name: &str, set: &str) -> Value {
    json!({"metadata": {"name": name, "labels": {keys::DEPLOYMENT_NAME: "small", keys::SET_NAME: set}}})
}

#[test]
fn replicas_drop_once_for_each_machine_however_often_it_is_asked() {
    let mut deployment = template(json!({"spec": {"replicas": 3}})).deployment;
    let mut machines = ["a", "b", "c"].map(|name| replica(name, "one"));
    let mut deletions = 0;
    for index in [0, 1].repeat(5) {
        match next_step(&machines[index], Some(&deployment), &machines).unwrap() {
            Step::PatchMachine(patch) => machines[index] = merged(machines[index].clone(), &patch),
            Step::PatchDeployment(patch) => deployment = merged(deployment, &patch),
            Step::DeleteMachine => deletions += 1,
        }
    }
    assert_eq!((deployment["spec"]["replicas"].as_u64(), deletions), (Some(1), 6));
}

#[test]
fn replicas_stay_during_a_rollout_and_after_upstream_has_lowered_them() {
    let deployment = template(json!({"spec": {"replicas": 2}})).deployment;
    let rolling = [replica("a", "old"), replica("b", "new")];
    assert!(next_step(&rolling[0], Some(&deployment), &rolling).is_err());
    let marked = [merged(replica("a", "one"), &annotated(keys::DELETE_MACHINE, "2026-01-01"))];
    assert_eq!(next_step(&marked[0], Some(&deployment), &marked), Ok(Step::DeleteMachine));
}
