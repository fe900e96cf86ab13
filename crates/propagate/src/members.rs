//! Matches Nodes to their Machines and MachinePools.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tenon_model::{ObjectName, Text};

use crate::{
    hierarchy::{Chain, Hierarchy},
    keys,
    level::List,
    node::Node,
    object::{Kind, Object},
    resolve::{Resolved, resolve},
};

pub struct Member<'a> {
    pub node: &'a Node,
    pub owner: &'a Object,
    pub chain: Chain<'a>,
}

impl<'a> Member<'a> {
    /// An error says why the Node must stay as it is.
    pub fn resolve(&self) -> Result<Resolved<'a>, String> {
        let resolved = resolve(&self.chain, self.node.annotation(keys::COPIES).unwrap_or_default())?;
        // Without the Machine's field, there is no telling which taints Cluster API still holds.
        let upstream_holds_some = self.node.annotation(keys::UPSTREAM_TRACKED).is_some_and(|held| !held.is_empty());
        match self.owner.machine_field().filter(|_| upstream_holds_some) {
            Some(List { path, taints: Err(problem), .. }) => Err(format!("{} {path} {problem}", self.owner)),
            _ => Ok(resolved),
        }
    }
}

/// The Nodes that belong to this Cluster, by the owner whose budget they share.
pub fn groups<'a>(
    nodes: &'a BTreeMap<Text, Node>,
    hierarchy: &'a Hierarchy,
    name: &'a ObjectName,
    holds: &mut BTreeSet<String>,
) -> Result<Vec<Vec<Member<'a>>>, String> {
    let cluster = hierarchy.cluster(name)?;
    if cluster.is_paused {
        return Err(format!("{cluster} is paused"));
    }
    // Otherwise a pool's Node would seem to have no Machine.
    if !hierarchy.is_complete(&Kind::Machine) {
        return Err("Machine objects are not listed yet".into());
    }
    let claims = [Kind::Machine, Kind::MachinePool].map(|kind| Claims::of(hierarchy.members(&kind, name)));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in nodes.values() {
        let chain = match claims.iter().find_map(|claims| claims.on(node)) {
            Some(&[owner]) => hierarchy.chain(cluster, owner).map(|chain| (owner, chain)),
            Some([one, other, ..]) => Err(format!("both {one} and {other} claim Node {}", node.name)),
            _ => continue,
        };
        match chain {
            Ok((owner, chain)) => {
                groups.entry((&chain.group.kind, &chain.group.name)).or_default().push(Member { node, owner, chain });
            }
            Err(hold) => drop(holds.insert(hold)),
        }
    }
    Ok(groups.into_values().collect())
}

/// The objects of one kind, by the Nodes that they name.
#[derive(Default)]
struct Claims<'a> {
    by_provider_id: HashMap<&'a str, Vec<&'a Object>>,
    by_name: HashMap<&'a str, Vec<&'a Object>>,
}

impl<'a> Claims<'a> {
    fn of(owners: impl Iterator<Item = &'a Object>) -> Self {
        let mut claims = Self::default();
        for owner in owners {
            for (index, keys) in
                [(&mut claims.by_provider_id, &owner.provider_ids), (&mut claims.by_name, &owner.node_names)]
            {
                for key in BTreeSet::from_iter(keys) {
                    index.entry(key.as_str()).or_default().push(owner);
                }
            }
        }
        claims
    }

    fn on(&self, node: &Node) -> Option<&[&'a Object]> {
        self.by_provider_id.get(node.provider_id.as_str()).or(self.by_name.get(node.name.as_str())).map(Vec::as_slice)
    }
}
