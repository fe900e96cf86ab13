//! AL2: a call to the image's bootstrap script, after the user's own scripts.

use super::{
    Joining,
    mime::{self, Part},
    pairs,
};
use crate::class::Fault;

pub fn render(joining: &Joining) -> Result<String, Fault> {
    let cluster = joining.cluster;
    let mut options = vec![
        ("apiserver-endpoint", cluster.endpoint.clone()),
        ("b64-cluster-ca", cluster.bare_ca_bundle()),
        ("use-max-pods", "false".into()),
        ("kubelet-extra-args", kubelet_flags(joining)),
    ];
    if let Some(address) = joining.kubelet.cluster_dns.first() {
        options.push(("dns-cluster-ip", address.clone()));
        options.extend(address.contains(':').then(|| ("ip-family", "ipv6".into())));
    }
    options.extend(joining.class.uses_raid0().then(|| ("local-disks", "raid0".into())));
    let options: String = options.iter().map(|(name, value)| format!(" \\\n  --{name} {}", quoted(value))).collect();
    let script = format!("#!/bin/bash\nexec /etc/eks/bootstrap.sh {}{options}\n", quoted(&cluster.name));
    mime::merge(joining.own, |_| Ok(mime::SHELL), Part::new(mime::SHELL, &script))
}

/// The script pastes these into a systemd unit unescaped. Validation has left no quote or space in any value.
fn kubelet_flags(joining: &Joining) -> String {
    let kubelet = &joining.kubelet;
    let taints: Vec<_> = joining.taints.iter().map(ToString::to_string).collect();
    let maps = [
        ("system-reserved", &kubelet.system_reserved, '='),
        ("kube-reserved", &kubelet.kube_reserved, '='),
        ("eviction-hard", &kubelet.eviction_hard, '<'),
        ("eviction-soft", &kubelet.eviction_soft, '<'),
        ("eviction-soft-grace-period", &kubelet.eviction_soft_grace_period, '='),
    ];
    let numbers = [
        ("max-pods", kubelet.max_pods),
        ("pods-per-core", kubelet.pods_per_core),
        ("eviction-max-pod-grace-period", kubelet.eviction_max_pod_grace_period),
        ("image-gc-high-threshold", kubelet.image_gc_high),
        ("image-gc-low-threshold", kubelet.image_gc_low),
    ];
    let mut flags = vec![("node-labels", pairs(&joining.labels, '=')), ("register-with-taints", taints.join(","))];
    flags.extend(numbers.into_iter().filter_map(|(name, number)| Some((name, number?.to_string()))));
    flags.extend(maps.map(|(name, entries, between)| (name, pairs(entries.iter().flatten(), between))));
    flags.extend(kubelet.cpu_cfs_quota.map(|is_on| ("cpu-cfs-quota", is_on.to_string())));
    let set = flags.iter().filter(|(_, value)| !value.is_empty());
    set.map(|(name, value)| format!("--{name}={value}")).collect::<Vec<_>>().join(" ")
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
