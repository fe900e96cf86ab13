//! Removes a Machine that upstream's provider got by raising a MachineDeployment's replicas.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{failure::Failure, keys, object::Object};

/// Upstream's provider marks a Machine with another value, and lowers the replicas itself.
const MARK: &str = "tenon";

#[derive(Debug, PartialEq)]
pub enum Step {
    /// So that its MachineSet picks this Machine and no other.
    PatchMachine(Value),
    /// One write lowers the replicas and records for which Machine, so it cannot happen twice.
    PatchDeployment(Value),
    DeleteMachine,
}

/// For a Machine that is not yet being deleted. `machines` is a consistent list of the Cluster's.
pub fn next_step(machine: &Value, deployment: Option<&Value>, machines: &[Value]) -> Result<Step, Failure> {
    let Some(deployment) = deployment else { return Ok(Step::DeleteMachine) };
    let mut released: BTreeSet<_> = deployment.annotation(keys::RELEASED).unwrap_or_default().split(',').collect();
    let replicas = deployment["spec"]["replicas"].as_u64().unwrap_or_default();
    let mark = machine.annotation(keys::DELETE_MACHINE);
    if released.contains(machine.name()) || replicas == 0 || mark.is_some_and(|mark| mark != MARK) {
        return Ok(Step::DeleteMachine);
    }
    let siblings = machines.iter().filter(|it| it.label(keys::DEPLOYMENT_NAME) == Some(deployment.name()));
    let sets: BTreeSet<_> =
        siblings.clone().filter(|it| !it.is_deleting()).map(|it| it.label(keys::SET_NAME)).collect();
    // During a rollout, another MachineSet might be the one to shrink.
    if sets.len() > 1 || deployment.is_marked_paused() {
        let (deployment, machine) = (deployment.name(), machine.name());
        let message = format!("Machine {machine} stays while MachineDeployment {deployment} is paused or rolling out");
        return Err(Failure::passing(message));
    }
    if mark.is_none() {
        return Ok(Step::PatchMachine(json!({"metadata": {"annotations": {keys::DELETE_MACHINE: MARK}}})));
    }
    released.retain(|name| siblings.clone().any(|sibling| sibling.name() == *name));
    released.insert(machine.name());
    Ok(Step::PatchDeployment(json!({
        "metadata": {
            "resourceVersion": deployment["metadata"]["resourceVersion"],
            "annotations": {keys::RELEASED: Vec::from_iter(released).join(",")},
        },
        "spec": {"replicas": replicas - 1},
    })))
}
