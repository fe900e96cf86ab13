//! Network bandwidth, as AWS's documentation gives it. Karpenter labels nodes with that figure, not with the API's.

use super::Hardware;

/// Below 8xlarge, these are documented only with words such as "moderate".
const UNRATED: [&str; 12] = ["c1", "c3", "c4", "d2", "i2", "m1", "m2", "m3", "m4", "r3", "t1", "t2"];

/// Families, sizes and Mbit/s, where the documented figure is not the sum over the network cards. As of 2026-08.
const DOCUMENTED: &[(&str, &str, u32)] = &[
    ("c3 h1 i3 r3 r4", "8xlarge", 10_000),
    ("c6in m6idn m6in r6idn r6in hpc6id", "32xlarge metal", 200_000),
    ("c8gb m8gb r8gb", "4xlarge", 33_330),
    ("c8gb m8gb r8gb", "8xlarge", 66_660),
    ("c8gb m8gb r8gb", "16xlarge", 133_330),
    ("c8ib m8ib m8idb r8ib r8idb", "8xlarge", 33_330),
    ("c8ib m8ib m8idb r8ib r8idb", "16xlarge", 66_660),
    ("c8ib m8ib m8idb r8ib r8idb", "32xlarge", 133_330),
    ("g6e", "24xlarge", 200_000),
    ("g6e", "48xlarge", 400_000),
    ("hpc8a", "96xlarge", 300_000),
    ("i4i i7i i8g", "12xlarge", 28_120),
    ("i7ie", "6xlarge", 12_500),
    ("i7ie", "12xlarge", 25_000),
    ("i7ie", "18xlarge", 37_500),
    ("i7ie", "24xlarge metal-24xl", 50_000),
    ("i7ie", "48xlarge metal-48xl", 100_000),
    ("i8g", "metal-48xl", 90_000),
    ("i8ge", "48xlarge metal-48xl", 180_000),
    ("p6-b200", "48xlarge", 3_200_000),
    ("p6-b300", "48xlarge", 6_400_000),
    ("trn2", "3xlarge", 200_000),
    ("vt1", "3xlarge", 3120),
];

pub fn baseline_mbps(hardware: &Hardware) -> Option<u32> {
    let (family, size) = (hardware.family(), hardware.size());
    if UNRATED.contains(&family) && !["8xlarge", "10xlarge", "16xlarge"].contains(&size) {
        return None;
    }
    let lists = |words: &str, word| words.split(' ').any(|listed| listed == word);
    if let Some((.., mbps)) =
        DOCUMENTED.iter().find(|(families, sizes, _)| lists(families, family) && lists(sizes, size))
    {
        return Some(*mbps);
    }
    let gbps = hardware.network_cards.iter().filter_map(|card| card.baseline_gbps).reduce(|sum, card| sum + card)?;
    Some((gbps * 1000.0).round() as u32)
}
