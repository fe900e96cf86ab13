//! Where a list of taints can stand.

use serde_json::{Value, json};

/// A kind of Node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    ControlPlane,
    Deployment,
    Pool,
    PoolWithMachines,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Class,
    Topology,
    /// The control plane, the MachineDeployment or the MachinePool.
    Owner,
    Set,
    Machine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Field,
    Annotation,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::ControlPlane, Self::Deployment, Self::Pool, Self::PoolWithMachines];

    pub fn as_str(self) -> &'static str {
        ["control", "deployment", "pool", "machines"][self as usize]
    }

    pub fn has(self, level: Level) -> bool {
        match level {
            Level::Set => self == Self::Deployment,
            Level::Machine => self != Self::Pool,
            _ => true,
        }
    }
}

impl Level {
    pub const ALL: [Self; 5] = [Self::Class, Self::Topology, Self::Owner, Self::Set, Self::Machine];

    pub fn of(object: &Value) -> Self {
        match object["kind"].as_str() {
            Some("ClusterClass") => Self::Class,
            Some("Cluster") => Self::Topology,
            Some("MachineSet") => Self::Set,
            Some("Machine") => Self::Machine,
            _ => Self::Owner,
        }
    }
}

impl By {
    pub const ALL: [Self; 2] = [Self::Field, Self::Annotation];

    /// Entries are as [`entry`] reads them. No entries means no list.
    pub fn write(self, object: &mut Value, role: Role, entries: &[&str]) {
        let list: Value = entries.iter().map(|text| entry(text)).collect();
        let list = if self == Self::Field { list } else { list.to_string().into() };
        self.write_raw(object, role, (!entries.is_empty()).then_some(list));
    }

    pub fn write_raw(self, object: &mut Value, role: Role, list: Option<Value>) {
        put(object, &self.path(object, role).split_whitespace().collect::<Vec<_>>(), list);
    }

    fn path(self, object: &Value, role: Role) -> String {
        let is_old = object["apiVersion"].as_str().is_some_and(|version| version.ends_with("v1beta1"));
        let slot = ["controlPlane", "workers machineDeployments 0", "workers machinePools 0", "workers machinePools 1"];
        let (slot, is_worker) = (slot[role as usize], role != Role::ControlPlane);
        let (part, above_field, above_metadata) = match Level::of(object) {
            Level::Class => (format!("spec {slot}"), "", if is_old && is_worker { "template" } else { "" }),
            Level::Topology => (format!("spec topology {slot}"), "", ""),
            Level::Owner if !is_worker => ("spec machineTemplate".into(), if is_old { "" } else { "spec" }, ""),
            Level::Owner | Level::Set => ("spec template".into(), "spec", ""),
            Level::Machine => (String::new(), "spec", ""),
        };
        match self {
            Self::Field => format!("{part} {above_field} taints"),
            Self::Annotation => format!("{part} {above_metadata} metadata annotations tenon.sh/taints"),
        }
    }
}

/// The real schemas refuse empty objects, so a removal takes them along.
fn put(parent: &mut Value, path: &[&str], value: Option<Value>) {
    let [key, rest @ ..] = path else { return *parent = value.unwrap_or_default() };
    let child = match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[key],
    };
    put(child, rest, value);
    if child.is_null() || *child == json!({}) {
        parent.as_object_mut().unwrap().remove(*key);
    }
}

/// From `key:Effect` or `key=value:Effect`.
pub fn taint(text: &str) -> Value {
    let (rest, effect) = text.rsplit_once(':').unwrap();
    match rest.split_once('=') {
        Some((key, value)) => json!({"key": key, "value": value, "effect": effect}),
        None => json!({"key": rest, "effect": effect}),
    }
}

/// From a [`taint`], which is `Always` unless ` once` follows it.
pub fn entry(text: &str) -> Value {
    let mut entry = taint(text.trim_end_matches(" once"));
    entry["propagation"] = if text.ends_with(" once") { "OnInitialization" } else { "Always" }.into();
    entry
}
