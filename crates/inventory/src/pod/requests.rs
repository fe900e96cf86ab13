//! A pod's effective requests, as kube-scheduler computes them.

use std::collections::BTreeMap;

use tenon_model::{Quantity, Resources, Text, keys};

use crate::{
    error::{FieldError, Within, each},
    object::{Amounts, Container, ContainerStatus, PodSpec, PodStatus, ResourceRequirements},
};

/// Exact, because kube-scheduler rounds only a pod's total.
type Quantities = BTreeMap<Text, Quantity>;

fn quantities(field: &str, amounts: &Amounts) -> Result<Quantities, FieldError> {
    let mut quantities = Quantities::new();
    for (name, amount) in amounts {
        let fault = |problem: String| FieldError::new(format!("{field}.{name}"), problem);
        let quantity = amount.0.parse::<Quantity>().map_err(|error| fault(error.to_string()))?;
        if quantity.is_negative() {
            return Err(fault(format!("{} is negative; write zero or more", amount.0)));
        }
        quantities.insert(name.clone(), quantity);
    }
    Ok(quantities)
}

pub(crate) fn resources(field: &str, amounts: &Amounts) -> Result<Resources, FieldError> {
    quantities(field, amounts).map(Resources::from_quantities)
}

fn merge(total: &mut Quantities, other: &Quantities, combine: impl Fn(Quantity, Quantity) -> Quantity) {
    for (name, quantity) in other {
        let known = total.entry(name.clone()).or_default();
        *known = combine(*known, *quantity);
    }
}

fn add(total: &mut Quantities, other: &Quantities) {
    merge(total, other, |first, second| first + second);
}

fn raise(total: &mut Quantities, other: &Quantities) {
    merge(total, other, Quantity::max);
}

impl Container {
    pub(crate) fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

/// During a resize the larger size is taken, unless the new one will never be granted.
fn resized(
    wanted: Quantities,
    actual: &ResourceRequirements,
    allocated: &Amounts,
    is_infeasible: bool,
) -> Result<Quantities, FieldError> {
    let mut requests = if is_infeasible { Quantities::new() } else { wanted };
    raise(&mut requests, &quantities("status.resources.requests", &actual.requests)?);
    raise(&mut requests, &quantities("status.allocatedResources", allocated)?);
    Ok(requests)
}

fn container_requests(
    container: &Container,
    statuses: &[ContainerStatus],
    resize_is_infeasible: bool,
) -> Result<Quantities, FieldError> {
    let mut requests = quantities("resources.limits", &container.resources.limits)?;
    requests.extend(quantities("resources.requests", &container.resources.requests)?);
    if let Some(status) = statuses.iter().find(|status| status.name == container.name)
        && let Some(actual) = &status.resources
    {
        requests = resized(requests, actual, &status.allocated_resources, resize_is_infeasible)?;
    }
    Ok(requests)
}

fn apply_pod_level(
    total: &mut Quantities,
    resources: &ResourceRequirements,
    status: &PodStatus,
    resize_is_infeasible: bool,
) -> Result<(), FieldError> {
    let is_huge_pages = |name: &str| name.starts_with("hugepages-");
    // A pod-level limit stands in for a missing request only if no container asks; huge pages always equal their limit.
    let mut requests = quantities("limits", &resources.limits)?;
    requests.retain(|name, _| is_huge_pages(name) || !total.contains_key(name));
    requests.extend(quantities("requests", &resources.requests)?);
    requests.retain(|name, _| name == keys::CPU || name == keys::MEMORY || is_huge_pages(name));
    if let Some(actual) = status.resources.as_ref().filter(|_| !requests.is_empty()) {
        let held = resized(requests.clone(), actual, &status.allocated_resources, resize_is_infeasible)?;
        requests.iter_mut().for_each(|(name, quantity)| *quantity = held.get(name).copied().unwrap_or(*quantity));
    }
    total.extend(requests);
    Ok(())
}

pub(super) fn effective_requests(spec: &PodSpec, status: &PodStatus) -> Result<Resources, FieldError> {
    let infeasible = |condition: &crate::object::PodCondition| {
        condition.r#type == "PodResizePending" && condition.reason == "Infeasible"
    };
    let infeasible = status.conditions.iter().any(infeasible);
    let (mut total, mut init_peak) = (Quantities::new(), Quantities::new());
    each("initContainers", &spec.init_containers, |container| {
        if container.is_sidecar() {
            add(&mut total, &container_requests(container, &status.init_container_statuses, infeasible)?);
        } else {
            // It runs beside the sidecars that started before it.
            let mut running = container_requests(container, &[], false)?;
            add(&mut running, &total);
            raise(&mut init_peak, &running);
        }
        Ok(())
    })?;
    each("containers", &spec.containers, |container| {
        add(&mut total, &container_requests(container, &status.container_statuses, infeasible)?);
        Ok(())
    })?;
    raise(&mut total, &init_peak);
    apply_pod_level(&mut total, &spec.resources, status, infeasible).within("resources")?;
    add(&mut total, &quantities("overhead", &spec.overhead)?);
    total.retain(|name, quantity| *quantity != Quantity::default() && name != keys::PODS);
    Ok(Resources::from_quantities(total))
}

/// A container without a limit adds nothing, and neither does one whose limits cannot be read.
pub(super) fn effective_limits(spec: &PodSpec) -> Resources {
    let limits = |resources: &ResourceRequirements| quantities("", &resources.limits).unwrap_or_default();
    let (mut total, mut init_peak) = (Quantities::new(), Quantities::new());
    for container in &spec.init_containers {
        let mut running = limits(&container.resources);
        add(&mut running, &total);
        if container.is_sidecar() {
            total = running;
        } else {
            raise(&mut init_peak, &running);
        }
    }
    spec.containers.iter().for_each(|container| add(&mut total, &limits(&container.resources)));
    raise(&mut total, &init_peak);
    total.extend(limits(&spec.resources));
    let mut overhead = quantities("", &spec.overhead).unwrap_or_default();
    overhead.retain(|name, _| total.contains_key(name));
    add(&mut total, &overhead);
    Resources::from_quantities(total)
}
