//! Writing to a terminal or a pipe. `println!` panics when the reader has gone, so commands use these instead.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
};

/// Writes a command's data to standard output, buffered.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)?;
    out.flush()
}

/// Writes one line, such as a `note` or an `error`, to standard error.
pub fn say(label: &str, message: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{label}: {}", printable(message));
}

/// Escapes the characters with which users' text could move the cursor, start a line or reorder the display.
pub fn printable(text: impl Display) -> String {
    let mut safe = String::new();
    for character in text.to_string().chars() {
        if is_unprintable(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first few of a list, such as `a, b, c and 9 more`.
pub fn some_of(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    /// Enough to recognize a workload by, within one line.
    const SHOWN: usize = 3;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).map(printable).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}

/// Such as `1 pod` or `3 pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
