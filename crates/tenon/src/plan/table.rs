//! A plan for people to read.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use tenon_model::{Cost, Launch, ObjectName, Plan, Reason, keys};

use super::{Outlook, moves};
use crate::{
    figures::{HOURS_PER_MONTH, columns, price},
    terminal::{count, printable, some_of},
};

/// With these, the largest plan still fits on about one screen.
const ROWS_SHOWN: usize = 25;
const REASONS_SHOWN: usize = 10;

const HEADER: [&str; 10] = ["NODES", "POOL", "TYPE", "CAPACITY", "ZONE", "PODS", "CPU", "MEMORY", "$/HOUR", "$/MONTH"];
const TEXT_COLUMNS: std::ops::Range<usize> = 1..5;

pub fn write(outlook: &Outlook, out: &mut dyn Write) -> io::Result<()> {
    let plan = &outlook.plan;
    let placed: usize = plan.place.iter().map(|place| place.pods.len()).sum();
    if plan.launch.is_empty() {
        let line = match (placed + plan.unschedulable.len(), outlook.disruption.moves.len()) {
            (0, 0) => "No nodes to launch: no pod needs a node.",
            (_, 0) => "No nodes to launch.",
            (0, _) => "No pod is pending.",
            _ => "No nodes to launch for pending pods.",
        };
        writeln!(out, "{line}")?;
    } else {
        write_launches(&plan.launch, out)?;
    }
    if placed > 0 {
        writeln!(out, "Place {} on {}.", count(placed, "pod"), count(plan.place.len(), "existing node"))?;
    }
    moves::write(outlook, out)?;
    write_cost(outlook.cost(), out)?;
    moves::write_backlog(outlook, out)?;
    write_unschedulable(plan, out)
}

/// Sums over some launches.
#[derive(Default)]
struct Totals {
    nodes: usize,
    pods: usize,
    price: f64,
    /// Requested and allocatable.
    cpu: (f64, f64),
    memory: (f64, f64),
}

impl Totals {
    fn of(Launch { claim, pods, .. }: &Launch) -> Self {
        let usage = |resource| (claim.requests.get(resource) as f64, claim.allocatable.get(resource) as f64);
        Self { nodes: 1, pods: pods.len(), price: claim.price, cpu: usage(keys::CPU), memory: usage(keys::MEMORY) }
    }

    fn add(&mut self, other: &Self) {
        self.nodes += other.nodes;
        self.pods += other.pods;
        self.price += other.price;
        self.cpu = (self.cpu.0 + other.cpu.0, self.cpu.1 + other.cpu.1);
        self.memory = (self.memory.0 + other.memory.0, self.memory.1 + other.memory.1);
    }

    fn row(&self, names: [&str; 4]) -> Vec<String> {
        let percent =
            |(requested, allocatable): (f64, f64)| format!("{:.0}%", 100.0 * requested / allocatable.max(1.0));
        let mut row = vec![self.nodes.to_string()];
        row.extend(names.map(printable));
        row.extend([self.pods.to_string(), percent(self.cpu), percent(self.memory)]);
        row.extend([format!("{:.4}", self.price), format!("{:.2}", self.price * HOURS_PER_MONTH)]);
        row
    }
}

fn write_launches(launches: &[Launch], out: &mut dyn Write) -> io::Result<()> {
    let mut total = Totals::default();
    let mut groups = BTreeMap::<[&str; 4], Totals>::new();
    for launch @ Launch { claim, .. } in launches {
        let node = Totals::of(launch);
        total.add(&node);
        groups.entry([&claim.pool, &claim.instance_type, &claim.capacity_type, &claim.zone]).or_default().add(&node);
    }
    let mut dearest_first: Vec<_> = groups.iter().collect();
    dearest_first.sort_by(|(_, first), (_, second)| second.price.total_cmp(&first.price));
    let mut rows: Vec<_> = dearest_first.iter().take(ROWS_SHOWN).map(|(names, group)| group.row(**names)).collect();
    if groups.len() > ROWS_SHOWN {
        let mut rest = Totals::default();
        dearest_first[ROWS_SHOWN..].iter().for_each(|(_, group)| rest.add(group));
        rows.push(rest.row(["", &count(groups.len() - ROWS_SHOWN, "more row"), "", ""]));
    }
    if groups.len() > 1 {
        rows.push(total.row(["in all", "", "", ""]));
    }
    writeln!(out, "Launch {} for {}:\n", count(total.nodes, "node"), count(total.pods, "pod"))?;
    writeln!(out, "{}\n", columns(&HEADER, TEXT_COLUMNS, rows))
}

fn write_cost(cost: Cost, out: &mut dyn Write) -> io::Result<()> {
    if cost.before > 0.0 {
        writeln!(out, "Cost before: {}.", price(cost.before))?;
    }
    if cost.before > 0.0 || cost.after > 0.0 {
        writeln!(out, "Cost{}: {}.", if cost.before > 0.0 { " after" } else { "" }, price(cost.after))?;
    }
    if cost.lower_bound > 0.0 {
        let (bound, distance) = (cost.lower_bound, (100.0 * (cost.after / cost.lower_bound - 1.0)).max(0.0));
        writeln!(
            out,
            "That is {distance:.1}% above the lower bound: no fleet runs these pods for under ${bound:.4} an hour."
        )?;
    }
    Ok(())
}

fn write_unschedulable(plan: &Plan, out: &mut dyn Write) -> io::Result<()> {
    let mut by_reason = BTreeMap::<&Reason, Vec<&ObjectName>>::new();
    for unschedulable in &plan.unschedulable {
        by_reason.entry(&unschedulable.reason).or_default().push(&unschedulable.pod);
    }
    if by_reason.is_empty() {
        return Ok(());
    }
    let mut commonest_first: Vec<_> = by_reason.into_iter().collect();
    commonest_first.sort_by_key(|(_, pods)| std::cmp::Reverse(pods.len()));
    writeln!(out, "\nNo node for {}:", count(plan.unschedulable.len(), "pod"))?;
    for (reason, pods) in commonest_first.iter().take(REASONS_SHOWN) {
        writeln!(out, "\n  {}", some_of(pods.iter()))?;
        writeln!(out, "    Why: {}\n    Fix: {}", printable(reason), printable(reason.fix()))?;
    }
    if commonest_first.len() > REASONS_SHOWN {
        writeln!(out, "\n  `-o json` lists {}.", count(commonest_first.len() - REASONS_SHOWN, "more reason"))?;
    }
    Ok(())
}
