//! Pods, and planning for them.

use tenon_engine::View;
use tenon_inventory::Phase;
use tenon_model::keys;

use super::{Cursor, DURATIONS, declare};

declare! { "Pods and planning";
    /// Always 1, for each pod. Per object
    STATE: Beta Gauge "karpenter_pods_state" [
        "name", "namespace", "owner", "node", "scheduled", "phase", "ready", "managed",
        "nodepool", "zone", "arch", "capacity_type", "instance_type",
    ];
    /// From the creation of a pod that was seen Pending until it was first Ready
    STARTUP: Stable Summary "karpenter_pods_startup_duration_seconds" [];
    /// Time that the planner took
    PLANNING: Stable Histogram(DURATIONS) "karpenter_scheduler_scheduling_duration_seconds" ["controller"];
    /// Pods in the plan that is being made
    QUEUED: Beta Gauge "karpenter_scheduler_queue_depth" ["controller"];
    /// Pods that the last plan found no node for
    UNSCHEDULABLE: Alpha Gauge "karpenter_scheduler_unschedulable_pods_count" ["controller"];
    /// Pending pods for which buying backs off, because the nodes planned for them refused them
    BACKED_OFF: Beta Gauge "tenon_backed_off_pods" [];
}

pub fn write(cursor: &mut Cursor, View { inventory, .. }: View<'_>) -> bool {
    let pods = inventory.pods_from(&cursor.after).map(|pod| ((&*pod.name.namespace, &*pod.name.name), pod));
    cursor.fill(pods, |page, (namespace, name), pod| {
        let host = pod.node.as_deref().unwrap_or_default();
        let node = inventory.node(host);
        let [pool, zone, arch, capacity_type, instance_type] =
            [keys::NODE_POOL, keys::ZONE, keys::ARCH, keys::CAPACITY_TYPE, keys::INSTANCE_TYPE]
                .map(|key| node.and_then(|node| node.label(key)).unwrap_or_default());
        let owner = pod.owner().map_or_else(String::new, |it| {
            format!("/apis/{}/namespaces/{namespace}/{}s/{}", it.api_version, it.kind.to_lowercase(), it.name)
        });
        let [scheduled, ready, managed] = [!host.is_empty(), pod.ready == Some(true), !pool.is_empty()].map(word);
        let phase = phase(pod.phase);
        let labels = [
            name,
            namespace,
            &owner,
            host,
            scheduled,
            phase,
            ready,
            managed,
            pool,
            zone,
            arch,
            capacity_type,
            instance_type,
        ];
        page.write(&STATE, labels, 1.0);
    })
}

pub fn word(holds: bool) -> &'static str {
    if holds { "true" } else { "false" }
}

fn phase(phase: Phase) -> &'static str {
    match phase {
        Phase::Pending => "Pending",
        Phase::Running => "Running",
        Phase::Succeeded => "Succeeded",
        Phase::Failed => "Failed",
        Phase::Unknown => "Unknown",
    }
}
