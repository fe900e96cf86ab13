//! The pods that new NoExecute taints would evict, for people to read.

use std::io::{self, Write};

use tenon_api::keys;
use tenon_inventory::TaintEviction;

use crate::terminal::{count, printable, some_of};

const NODES_SHOWN: usize = 25;

pub fn write(evictions: &[TaintEviction], out: &mut dyn Write) -> io::Result<()> {
    if evictions.is_empty() {
        return Ok(());
    }
    let pods = count(evictions.iter().map(|each| each.pods.len()).sum(), "pod");
    let nodes = count(evictions.len(), "node");
    writeln!(out, "\nNew NoExecute taints evict {pods} from {nodes}, whatever their PodDisruptionBudgets say:\n")?;
    for TaintEviction { node, taints, pods, is_protected } in evictions.iter().take(NODES_SHOWN) {
        let wait = if *is_protected { format!(", once {} is lifted", keys::DO_NOT_DISRUPT) } else { String::new() };
        writeln!(out, "  {} ({}{wait}): {}", printable(node), some_of(taints.iter()), some_of(pods.iter()))?;
    }
    writeln!(out, "\nThe pools' budgets set the pace. `-o json` lists every pod.")
}
