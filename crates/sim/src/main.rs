//! Runs many seeds. Prints the first failure's trace, and one line for each failure.

use std::process::ExitCode;

use tenon_sim::Totals;

fn main() -> ExitCode {
    let (mut totals, mut failed) = (Totals::default(), 0);
    for seed in tenon_checker::seeds(10_000) {
        if let Err(failure) = totals.run(seed) {
            if failed == 0 {
                println!("{}", failure.trace.join("\n"));
            }
            eprintln!("{failure}");
            failed += 1;
        }
        if seed % 500 == 499 {
            eprintln!("{} passed so far", totals.passed);
        }
    }
    eprintln!(
        "{} passed, {failed} failed\nfaults: {:?}\nremovals: {:?}",
        totals.passed, totals.faults, totals.removals
    );
    ExitCode::from(u8::from(failed > 0))
}
