//! Taints that come with an instance type, as a MachineDeployment's do.

use tenon_model::{Effect::NoSchedule, Plan, keys::INSTANCE_TYPE};

use crate::support::*;

fn with_a_cheap_tainted_type() -> PoolBuilder {
    pool("default", [shape(8, 0.1).taint("gpu", "yes", NoSchedule), shape(4, 0.2)])
}

fn allowed_types(plan: &Plan) -> Vec<&str> {
    let requirements = plan.launch.iter().flat_map(|launch| &launch.claim.requirements).map(|it| &it.requirement);
    let mut types: Vec<_> =
        requirements.filter(|it| it.key == INSTANCE_TYPE).flat_map(|it| &it.values).map(|it| it.as_str()).collect();
    types.sort_unstable();
    types
}

#[test]
fn a_claim_lists_only_the_types_whose_taints_its_pods_tolerate() {
    let planned = |pod| plan(&cluster([with_a_cheap_tainted_type()]).pending(1, pod));
    assert_eq!(allowed_types(&planned(pod("web", 1000))), ["c4"]);
    assert_eq!(allowed_types(&planned(pod("job", 1000).tolerates("gpu"))), ["c4", "c8"]);
}

#[test]
fn a_pod_that_only_a_tainted_type_holds_is_told_of_the_taint() {
    let plan = plan(&cluster([with_a_cheap_tainted_type()]).pending(1, pod("web", 6000)));
    assert!(plan.unschedulable[0].reason.to_string().contains("gpu=yes:NoSchedule"), "{:?}", plan.unschedulable);
}

#[test]
fn a_daemon_takes_no_room_on_a_type_that_it_does_not_tolerate() {
    let cluster = cluster([with_a_cheap_tainted_type()]).daemon(pod("agent", 1000));
    assert_eq!(allowed_types(&plan(&cluster.pending(1, pod("job", 8000).tolerates("gpu")))), ["c8"]);
}
