//! Parts of a class, in the words of the machines API.

use serde_json::{Map, Value, json};

use crate::class::{Kubelet, LinuxOsConfig, LocalDns, LocalDnsState, ZoneOverride, mebibytes};

pub fn kubelet(kubelet: &Kubelet) -> Value {
    let period = Some(&kubelet.cpu_cfs_quota_period).filter(|period| period.length().is_some_and(|it| !it.is_zero()));
    json!({
        "cpuManagerPolicy": kubelet.cpu_manager_policy,
        "cpuCfsQuota": kubelet.cpu_cfs_quota,
        "cpuCfsQuotaPeriod": period,
        "imageGcHighThreshold": kubelet.image_gc_high,
        "imageGcLowThreshold": kubelet.image_gc_low,
        "topologyManagerPolicy": kubelet.topology_manager_policy,
        "allowedUnsafeSysctls": kubelet.allowed_unsafe_sysctls.as_ref().filter(|names| !names.is_empty()),
        "containerLogMaxSizeMB": mebibytes(&kubelet.container_log_max_size),
        "containerLogMaxFiles": kubelet.container_log_max_files,
        "podMaxPids": kubelet.pod_pids_limit.map(|limit| limit.clamp(-1, i32::MAX.into())),
        "failSwapOn": kubelet.fail_swap_on,
    })
}

pub fn linux(linux: &LinuxOsConfig) -> Value {
    let respell = |(field, value): (&String, &Value)| {
        let spellings =
            [("IPv4", "Ipv4"), ("IPLocal", "IpLocal"), ("TCP", "Tcp"), ("KeepaliveIntvl", "keepaliveIntvl")];
        (spellings.iter().fold(field.clone(), |name, (ours, theirs)| name.replace(ours, theirs)), value.clone())
    };
    json!({"linuxOSConfig": {
        "swapFileSizeMB": linux.swap_file_size.as_deref().and_then(mebibytes),
        "sysctls": linux.sysctls.as_ref().map(|sysctls| sysctls.0.iter().map(respell).collect::<Map<_, _>>()),
        "transparentHugePageDefrag": linux.transparent_huge_page_defrag,
        "transparentHugePageEnabled": linux.transparent_huge_page_enabled,
    }})
}

/// The mode is never `Preferred`, or AKS might decide differently for each machine.
pub fn local_dns(dns: &LocalDns, state: LocalDnsState) -> Value {
    json!({
        "mode": if state == LocalDnsState::Enabled { "Required" } else { "Disabled" },
        "vnetDNSOverrides": dns.vnet_overrides.iter().map(zone).collect::<Map<_, _>>(),
        "kubeDNSOverrides": dns.kube_overrides.iter().map(zone).collect::<Map<_, _>>(),
    })
}

fn zone(zone: &ZoneOverride) -> (String, Value) {
    let [fresh, stale] = zone.seconds().unwrap_or_default();
    let settings = json!({
        "queryLogging": zone.query_logging,
        "protocol": zone.protocol,
        "forwardDestination": zone.forward_destination,
        "forwardPolicy": zone.forward_policy,
        "maxConcurrent": zone.max_concurrent,
        "cacheDurationInSeconds": fresh,
        "serveStaleDurationInSeconds": stale,
        "serveStale": zone.serve_stale,
    });
    (zone.zone.clone(), settings)
}
