//! Which scenarios a test tries.

use std::ops::Range;

/// The first `count` seeds, unless `TENON_SEED` names one to replay or `TENON_SEEDS` sets another count.
pub fn seeds(count: u64) -> Range<u64> {
    setting("TENON_SEED").map_or(0..setting("TENON_SEEDS").unwrap_or(count), |seed| seed..seed + 1)
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}
