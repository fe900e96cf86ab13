//! How many pods can have a network interface of their own, for security groups. No API gives this.
//!
//! The figures are the limits of AWS's VPC resource controller, as of 2026-08.

use super::Hardware;

/// Zero for a family that has no trunk interface, or is newer than the table.
pub fn count(hardware: &Hardware) -> u32 {
    let is_listed = |(families, _): &&(&str, Counts)| families.split(' ').any(|family| family == hardware.family());
    let Some((_, own)) = FAMILIES.iter().find(is_listed) else { return 0 };
    own.iter().chain(USUAL).find(|(size, _)| *size == hardware.size()).map_or(0, |(_, count)| *count)
}

/// By size.
type Counts = &'static [(&'static str, u32)];

#[rustfmt::skip]
const USUAL: Counts = &[
    ("medium", 4), ("large", 9), ("xlarge", 18), ("2xlarge", 38), ("3xlarge", 38), ("4xlarge", 54), ("6xlarge", 54),
    ("8xlarge", 54), ("9xlarge", 54), ("12xlarge", 54), ("16xlarge", 107), ("18xlarge", 107), ("24xlarge", 107),
    ("32xlarge", 107), ("48xlarge", 98), ("56xlarge", 6), ("64xlarge", 98), ("96xlarge", 98), ("112xlarge", 107),
    ("224xlarge", 106), ("metal", 107), ("metal-12xl", 106), ("metal-16xl", 107), ("metal-24xl", 107),
    ("metal-32xl", 107), ("metal-48xl", 98), ("metal-96xl", 98),
];

/// Families, and the sizes in which they differ from the usual.
#[rustfmt::skip]
const FAMILIES: &[(&str, Counts)] = &[
    ("a1", &[("medium", 10), ("metal", 54)]),
    ("c5 c5d c5n", &[]),
    ("c5a c5ad c6g c6gd c6gn c7g c7gd c7gn c8g c8gd g5g i4g i8g im4gn is4gen m5a m5ad m5d m5dn m5n m6g m6gd m7g \
      m7gd m8g m8gd r5a r5ad r5b r5d r5dn r5n r6g r6gd r7g r7gd r8g r8gd x8g", &[
        ("48xlarge", 107), ("metal-48xl", 107),
    ]),
    ("c6a c6i c6id c7a c7i dl2q g6 inf2 m6a m6i m6id m7a m7i p3dn r6a r6i r6id r7a r7i x2idn", &[
        ("8xlarge", 84), ("12xlarge", 114), ("48xlarge", 107), ("metal-48xl", 107),
    ]),
    ("c6in m6idn m6in r6idn r6in", &[("8xlarge", 84), ("12xlarge", 114), ("32xlarge", 106), ("metal", 106)]),
    ("c7g-flex c8g-flex m7g-flex m8g-flex", &[
        ("medium", 1), ("large", 3), ("xlarge", 8), ("2xlarge", 18), ("4xlarge", 34), ("16xlarge", 47),
    ]),
    ("c7i-flex m7i-flex", &[("large", 3), ("xlarge", 8), ("2xlarge", 18), ("4xlarge", 34), ("12xlarge", 114)]),
    ("c8a m8a r8a", &[("8xlarge", 82), ("12xlarge", 110), ("16xlarge", 106), ("24xlarge", 106), ("metal-24xl", 106)]),
    ("c8gb c8gn c9g c9gd m8gb m8gn m9g m9gd r8gb r8gn", &[
        ("8xlarge", 52), ("12xlarge", 50), ("16xlarge", 106), ("24xlarge", 98), ("metal-24xl", 98),
    ]),
    ("c8i c8id gr6f m8i m8id r8i r8id u-3tb1 u7i-6tb u7i-8tb u7in-16tb u7in-24tb u7in-32tb x8i", &[
        ("8xlarge", 82), ("12xlarge", 110), ("16xlarge", 106), ("24xlarge", 106), ("32xlarge", 98),
    ]),
    ("c8i-flex m8i-flex r8i-flex", &[
        ("large", 3), ("xlarge", 8), ("2xlarge", 18), ("4xlarge", 34), ("8xlarge", 52), ("12xlarge", 110),
        ("16xlarge", 106),
    ]),
    ("c8ib c8in c8ine gr6 m8ib m8idb m8idn m8in m8ine r8ib r8idb r8idn r8in", &[
        ("large", 8), ("8xlarge", 84), ("12xlarge", 110), ("16xlarge", 106), ("24xlarge", 106), ("32xlarge", 106),
    ]),
    ("d3", &[("xlarge", 42), ("2xlarge", 92), ("4xlarge", 118), ("8xlarge", 119)]),
    ("d3en", &[
        ("xlarge", 24), ("2xlarge", 58), ("4xlarge", 118), ("6xlarge", 118), ("8xlarge", 118), ("12xlarge", 119),
    ]),
    ("dl1 p4d p4de", &[("24xlarge", 62)]),
    ("f2", &[("6xlarge", 84), ("12xlarge", 114), ("48xlarge", 107)]),
    ("g4ad", &[("xlarge", 12), ("2xlarge", 12), ("4xlarge", 11), ("8xlarge", 10), ("16xlarge", 6)]),
    ("g4dn", &[("xlarge", 39), ("2xlarge", 39), ("4xlarge", 59), ("8xlarge", 58), ("16xlarge", 118)]),
    ("g5", &[
        ("xlarge", 4), ("2xlarge", 17), ("4xlarge", 34), ("8xlarge", 84), ("12xlarge", 107), ("16xlarge", 114),
        ("48xlarge", 115),
    ]),
    ("g6e", &[("8xlarge", 84), ("12xlarge", 112), ("24xlarge", 102), ("48xlarge", 82)]),
    ("g6f", &[("large", 10)]),
    ("g7", &[("8xlarge", 82), ("12xlarge", 110), ("24xlarge", 98)]),
    ("g7e p5e p5en p6-b200 p6-b300", &[
        ("2xlarge", 120), ("4xlarge", 120), ("8xlarge", 120), ("12xlarge", 120), ("24xlarge", 120), ("48xlarge", 120),
    ]),
    ("hpc7g", &[("4xlarge", 118), ("8xlarge", 118), ("16xlarge", 118)]),
    ("i3", &[
        ("large", 0), ("xlarge", 0), ("2xlarge", 0), ("4xlarge", 0), ("8xlarge", 0), ("16xlarge", 0), ("metal", 120),
    ]),
    ("i3en vt1", &[("large", 5), ("xlarge", 12), ("2xlarge", 28)]),
    ("i4i trn1n", &[
        ("xlarge", 6), ("2xlarge", 26), ("4xlarge", 52), ("8xlarge", 112), ("12xlarge", 112), ("16xlarge", 120),
        ("24xlarge", 105), ("32xlarge", 120), ("metal", 120),
    ]),
    ("i7i", &[("8xlarge", 84), ("12xlarge", 84), ("48xlarge", 107), ("metal-48xl", 107)]),
    ("i7ie", &[
        ("large", 19), ("xlarge", 27), ("2xlarge", 27), ("3xlarge", 27), ("48xlarge", 107), ("metal-48xl", 107),
    ]),
    ("i8ge", &[
        ("large", 19), ("xlarge", 27), ("2xlarge", 27), ("3xlarge", 25), ("6xlarge", 52), ("12xlarge", 50),
        ("18xlarge", 106), ("24xlarge", 106), ("metal-24xl", 106),
    ]),
    ("inf1", &[("xlarge", 38), ("24xlarge", 111)]),
    ("m5 r5", &[("metal", 120)]),
    ("m5zn", &[("large", 13), ("xlarge", 29), ("2xlarge", 62), ("3xlarge", 92), ("6xlarge", 114), ("12xlarge", 107)]),
    ("m8azn x8aedz", &[
        ("medium", 3), ("large", 8), ("3xlarge", 34), ("12xlarge", 106), ("24xlarge", 106), ("metal-24xl", 106),
    ]),
    ("p5", &[("4xlarge", 58), ("48xlarge", 120)]),
    ("r7iz", &[("8xlarge", 84), ("12xlarge", 114)]),
    ("trn1", &[("2xlarge", 17), ("32xlarge", 82)]),
    ("u7i-12tb", &[("224xlarge", 107)]),
    ("x2gd", &[("medium", 10)]),
    ("x2iedn", &[("xlarge", 11), ("2xlarge", 27), ("8xlarge", 114)]),
    ("x2iezn", &[("2xlarge", 62), ("4xlarge", 114), ("6xlarge", 114), ("8xlarge", 114), ("12xlarge", 107)]),
    ("z1d", &[("large", 13), ("xlarge", 28), ("2xlarge", 58), ("3xlarge", 54), ("12xlarge", 107)]),
];
