//! Cost by pool, and the tables that the terminal shows too.

use std::ops::Range;

use maud::{Markup, html};
use tenon_model::EvictionStep;

use super::{
    Section,
    fleet::{Fleet, Row},
    numbers::{NOISE, hourly, monthly, thousands, width},
    obstacles::list,
};
use crate::plan::{Outlook, moves, table};

const MOVES_PER_CAUSE: usize = 20;

const LAUNCH_HEADER: [&str; 10] =
    ["Nodes", "Pool", "Type", "Capacity", "Zone", "Pods", "CPU", "Memory", "$/hour", "$/month"];
const MOVE_HEADER: [&str; 6] = ["Reason", "Remove", "Launch", "Evictions", "Saves $/hour", "Saves $/month"];

pub fn pools(fleet: &Fleet) -> Option<Section> {
    let highest_price =
        fleet.pools.iter().map(|pool| pool.total.before.price.max(pool.total.after.price)).fold(0.0, f64::max);
    let cells = |Row { name, before, after, .. }: &Row, has_bars: bool| {
        let change = after.price - before.price;
        html! {
            th scope="row" { (name) }
            td.chart {
                @if has_bars {
                    i.before title="Before" style=(width(before.price, highest_price)) {}
                    i.after title="After" style=(width(after.price, highest_price)) {}
                }
            }
            td.number { (monthly(before.price)) }
            td.number { (monthly(after.price)) }
            td.number.saves[change < -NOISE] {
                @if change.abs() > NOISE { (if change < 0.0 { "−" } else { "+" }) (monthly(change.abs())) } @else { "none" }
            }
            td.number { (hourly(after.price)) }
        }
    };
    let content = html! {
        div.scroll tabindex="0" {
            table {
                thead { tr {
                    th { "Pool" }
                    th.chart { span.key { i.before {} "Before" } span.key { i.after {} "After" } }
                    @for title in ["Before, a month", "After, a month", "Change", "After, an hour"] { th.number { (title) } }
                } }
                tbody { @for pool in &fleet.pools { tr { (cells(&pool.total, true)) } } }
                @if fleet.pools.len() > 1 { tfoot { tr { (cells(&fleet.total, false)) } } }
            }
        }
    };
    (highest_price > 0.0).then_some(Section { id: "pools", title: "Cost by pool", content })
}

pub fn launches(outlook: &Outlook) -> Option<Section> {
    let rows = table::launch_rows(&outlook.plan.launch);
    let content = grid(&LAUNCH_HEADER, table::TEXT_COLUMNS, &rows);
    (!rows.is_empty()).then_some(Section { id: "launches", title: "Nodes for pending pods", content })
}

pub fn moves(outlook: &Outlook) -> Option<Section> {
    let rows = moves::rows(outlook, MOVES_PER_CAUSE);
    let steps = outlook.disruption.moves.iter().flat_map(|each| &each.steps);
    let evictions = steps.filter_map(|step| match step {
        EvictionStep::Evict { pod, node } => Some((pod, node)),
        EvictionStep::Open(_) => None,
    });
    let evictions: Vec<_> = evictions.collect();
    let content = html! {
        (grid(&MOVE_HEADER, moves::TEXT_COLUMNS, &rows))
        @if !evictions.is_empty() {
            details {
                summary { "Where the evicted pods are expected to go" }
                (list(evictions.iter().map(|(pod, node)| html! { b { (pod) } " → " (node) })))
            }
        }
    };
    (!rows.is_empty()).then_some(Section { id: "moves", title: "Moves", content })
}

/// The last of several rows is their sum.
fn grid(header: &[&str], text_columns: Range<usize>, rows: &[Vec<String>]) -> Markup {
    let (body, sum) = rows.split_at(rows.len() - usize::from(rows.len() > 1));
    let cells = |row: &[String]| {
        html! {
            @for (at, cell) in row.iter().enumerate() {
                @if text_columns.contains(&at) {
                    td { @for line in cell.lines() { div { (line) } } }
                } @else {
                    td.number { (thousands(cell)) }
                }
            }
        }
    };
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr {
                    @for (at, title) in header.iter().enumerate() { th.number[!text_columns.contains(&at)] { (title) } }
                } }
                tbody { @for row in body { tr { (cells(row)) } } }
                @for row in sum { tfoot { tr { (cells(row)) } } }
            }
        }
    }
}
