//! The kernel parameters that AKS lets a node set.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::Values::{Between, Ports, Switch};
use super::rules;

pub const PORT_RANGE: &str = "netIPv4IPLocalPortRange";
pub const PORTS_PATTERN: &str = r"^\d+ \d+$";

#[derive(Clone, Copy)]
pub enum Values {
    Between(i32, i32),
    Ports,
    Switch,
}

/// Field, kernel parameter and values. The order is part of the hash.
pub const SYSCTLS: [(&str, &str, Values); 28] = [
    ("fsAioMaxNr", "fs.aio-max-nr", Between(65_536, 6_553_500)),
    ("fsFileMax", "fs.file-max", Between(8192, 12_000_500)),
    ("fsInotifyMaxUserWatches", "fs.inotify.max_user_watches", Between(781_250, 2_097_152)),
    ("fsNrOpen", "fs.nr_open", Between(8192, 20_000_500)),
    ("kernelThreadsMax", "kernel.threads-max", Between(20, 513_785)),
    ("netCoreNetdevMaxBacklog", "net.core.netdev_max_backlog", Between(1000, 3_240_000)),
    ("netCoreOptmemMax", "net.core.optmem_max", Between(20_480, 4_194_304)),
    ("netCoreRmemDefault", "net.core.rmem_default", Between(212_992, 134_217_728)),
    ("netCoreRmemMax", "net.core.rmem_max", Between(212_992, 134_217_728)),
    ("netCoreSomaxconn", "net.core.somaxconn", Between(4096, 3_240_000)),
    ("netCoreWmemDefault", "net.core.wmem_default", Between(212_992, 134_217_728)),
    ("netCoreWmemMax", "net.core.wmem_max", Between(212_992, 134_217_728)),
    (PORT_RANGE, "net.ipv4.ip_local_port_range", Ports),
    ("netIPv4NeighDefaultGcThresh1", "net.ipv4.neigh.default.gc_thresh1", Between(128, 80_000)),
    ("netIPv4NeighDefaultGcThresh2", "net.ipv4.neigh.default.gc_thresh2", Between(512, 90_000)),
    ("netIPv4NeighDefaultGcThresh3", "net.ipv4.neigh.default.gc_thresh3", Between(1024, 100_000)),
    ("netIPv4TCPFinTimeout", "net.ipv4.tcp_fin_timeout", Between(5, 120)),
    ("netIPv4TCPKeepaliveProbes", "net.ipv4.tcp_keepalive_probes", Between(1, 15)),
    ("netIPv4TCPKeepaliveTime", "net.ipv4.tcp_keepalive_time", Between(30, 432_000)),
    ("netIPv4TCPMaxSynBacklog", "net.ipv4.tcp_max_syn_backlog", Between(128, 3_240_000)),
    ("netIPv4TCPMaxTwBuckets", "net.ipv4.tcp_max_tw_buckets", Between(8000, 1_440_000)),
    ("netIPv4TCPTwReuse", "net.ipv4.tcp_tw_reuse", Switch),
    ("netIPv4TCPKeepaliveIntvl", "net.ipv4.tcp_keepalive_intvl", Between(10, 90)),
    ("netNetfilterNfConntrackBuckets", "net.netfilter.nf_conntrack_buckets", Between(65_536, 524_288)),
    ("netNetfilterNfConntrackMax", "net.netfilter.nf_conntrack_max", Between(131_072, 2_097_152)),
    ("vmMaxMapCount", "vm.max_map_count", Between(65_530, 262_144)),
    ("vmSwappiness", "vm.swappiness", Between(0, 100)),
    ("vmVfsCachePressure", "vm.vfs_cache_pressure", Between(0, 100)),
];

/// By field. The schema has checked the names and the values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sysctls(pub BTreeMap<String, Value>);

impl JsonSchema for Sysctls {
    fn schema_name() -> Cow<'static, str> {
        "Sysctls".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let property = |(field, parameter, values): (&str, &str, Values)| {
            let mut schema = match values {
                Between(min, max) => json!({"type": "integer", "format": "int32", "minimum": min, "maximum": max}),
                Ports => json!({"type": "string", "pattern": PORTS_PATTERN}),
                Switch => json!({"type": "boolean"}),
            };
            schema["description"] = format!("Sets {parameter}.").into();
            (field.to_owned(), schema)
        };
        json_schema!({
            "type": "object",
            "description": "Kernel parameters.",
            "properties": Map::from_iter(SYSCTLS.map(property)),
            "x-kubernetes-validations": rules::of_sysctls(),
        })
    }
}
