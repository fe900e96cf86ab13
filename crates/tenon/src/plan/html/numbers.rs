//! The table's figures, with commas between thousands.

use std::fmt::Display;

use crate::figures::HOURS_PER_MONTH;

/// Less than this is the noise of summing prices.
pub const NOISE: f64 = 1e-9;

pub fn thousands(number: impl Display) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    let mut at = text.find(['.', '%']).unwrap_or(text.len());
    while at > first_digit + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

pub fn hourly(price: f64) -> String {
    format!("${}", thousands(format_args!("{price:.4}")))
}

pub fn monthly(hourly: f64) -> String {
    format!("${}", thousands(format_args!("{:.2}", hourly * HOURS_PER_MONTH)))
}

/// A CSS width.
pub fn width(part: f64, whole: f64) -> String {
    format!("width:{:.2}%", if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 })
}
