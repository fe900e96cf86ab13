//! A scheduler that knows taints, CPU requests and nominations.

use serde_json::json;
use tenon_inventory::Kind;

use super::DAEMON;
use crate::server::{Record, Server, text};

pub fn run(server: &mut Server) {
    for pod in server.list(Kind::Pod).iter().filter(|pod| pod.node().is_empty()) {
        let nominated = server.get(Kind::Node, text(pod.status("nominatedNodeName")));
        let node = nominated.into_iter().chain(server.all(Kind::Node)).find(|node| fits(server, pod, node));
        if let Some(node) = node {
            let binding = json!({"spec": {"nodeName": node.name()}, "status": {"conditions": null}});
            server.edit(Kind::Pod, pod.name(), &binding);
        } else if pod.condition("PodScheduled").is_empty() {
            let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
            server.edit(Kind::Pod, pod.name(), &json!({"status": {"conditions": [condition]}}));
        }
    }
}

fn fits(server: &Server, pod: &Record, node: &Record) -> bool {
    if node.spec("unschedulable") == true || node.taints().iter().any(|taint| taint["effect"] != "PreferNoSchedule") {
        return false;
    }
    let neighbours = server.all(Kind::Pod).filter(|other| other.node() == node.name() && other.app() != DAEMON);
    let cpus = |amount| text(amount).parse::<i64>().expect("CPUs are whole");
    let requested = neighbours.map(|other| &**other).chain([pod]);
    let requested: i64 = requested.map(|pod| cpus(&pod.spec("containers")[0]["resources"]["requests"]["cpu"])).sum();
    requested <= cpus(&node.status("allocatable")["cpu"])
}
