//! A plan as JSON. Scripts rely on these fields, so they are only ever added to.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use tenon_model::{Launch, ObjectName, Plan, Unschedulable};

use crate::terminal;

#[derive(Serialize)]
struct PlanJson<'a> {
    launch: Vec<LaunchJson<'a>>,
    place: Vec<PlacementJson<'a>>,
    remove: [(); 0],
    unschedulable: Vec<UnschedulableJson<'a>>,
    cost: CostJson,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LaunchJson<'a> {
    name: &'a str,
    node_pool: &'a str,
    instance_type: &'a str,
    zone: &'a str,
    capacity_type: &'a str,
    price_per_hour: f64,
    #[serde(serialize_with = "pod_names")]
    pods: &'a [ObjectName],
}

#[derive(Serialize)]
struct PlacementJson<'a> {
    node: &'a str,
    #[serde(serialize_with = "pod_names")]
    pods: &'a [ObjectName],
}

#[derive(Serialize)]
struct UnschedulableJson<'a> {
    pod: Shown<&'a ObjectName>,
    reason: &'a str,
    message: Shown<&'a tenon_model::Reason>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CostJson {
    before: f64,
    after: f64,
    lower_bound: f64,
}

/// Serializes as its text, without building that text first.
struct Shown<T>(T);

impl<T: std::fmt::Display> Serialize for Shown<T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(&self.0)
    }
}

fn pod_names<S: Serializer>(pods: &[ObjectName], output: S) -> Result<S::Ok, S::Error> {
    output.collect_seq(pods.iter().map(Shown))
}

/// Compact JSON that also escapes the control characters which JSON lets through.
struct TerminalSafe;

impl serde_json::ser::Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if !fragment.contains(terminal::is_unprintable) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|character| match terminal::is_unprintable(character) {
            true => write!(out, "\\u{:04x}", u32::from(character)),
            false => write!(out, "{character}"),
        })
    }
}

pub fn write(plan: &Plan, out: &mut dyn Write) -> io::Result<()> {
    // Sums of prices end in noise such as 0.30000000000000004, and an empty sum is -0.
    let tidy = |cost: f64| (cost * 1e12).round() / 1e12 + 0.0;
    let json = PlanJson {
        launch: plan.launch.iter().map(launch).collect(),
        place: plan.place.iter().map(|place| PlacementJson { node: &place.node, pods: &place.pods }).collect(),
        remove: [],
        unschedulable: plan.unschedulable.iter().map(unschedulable).collect(),
        cost: CostJson {
            before: tidy(plan.cost.before),
            after: tidy(plan.cost.after),
            lower_bound: tidy(plan.cost.lower_bound),
        },
    };
    json.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, TerminalSafe))?;
    writeln!(out)
}

fn launch(Launch { name, claim, pods }: &Launch) -> LaunchJson<'_> {
    LaunchJson {
        name,
        node_pool: &claim.pool,
        instance_type: &claim.instance_type,
        zone: &claim.zone,
        capacity_type: &claim.capacity_type,
        price_per_hour: claim.price,
        pods,
    }
}

fn unschedulable(Unschedulable { pod, reason }: &Unschedulable) -> UnschedulableJson<'_> {
    UnschedulableJson { pod: Shown(pod), reason: reason.code(), message: Shown(reason) }
}
