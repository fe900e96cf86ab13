//! Prices and tables, in the same form for every command.

use std::ops::Range;

use comfy_table::{CellAlignment, Table, presets};

/// The figure that the clouds' own calculators use.
pub const HOURS_PER_MONTH: f64 = 730.0;

pub fn price(hourly: f64) -> String {
    format!("${hourly:.4} an hour, ${:.2} a month", hourly * HOURS_PER_MONTH)
}

/// A table without borders. Every column outside `text_columns` holds numbers, and is aligned right.
pub fn columns(header: &[&str], text_columns: Range<usize>, rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (_, column) in table.column_iter_mut().enumerate().filter(|(index, _)| !text_columns.contains(index)) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}
