//! What a refused launch says about other launches.

use std::time::Duration;

use tenon_provider::{Market, Text, keys};

use super::{REGIONAL, Size, Survey, zone_label};

const TEN_MINUTES: Duration = Duration::from_mins(10);
const AN_HOUR: Duration = Duration::from_hours(1);
const MOST_OF_A_DAY: Duration = Duration::from_hours(23);

/// Offerings that are not worth trying for a while. Unlike a [`Market`], it can name part of a family of sizes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// One word in upper camel case.
    pub reason: &'static str,
    pub lifetime: Duration,
    sizes: Sizes,
    zones: Zones,
    /// `None` stands for both.
    capacity_type: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Sizes {
    None,
    /// The size, and those of its quota family with at least as many vCPUs.
    From {
        name: String,
        family: String,
        cpus: i64,
    },
    All,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Zones {
    One(Text),
    /// All but [`REGIONAL`].
    Zonal,
    All,
}

impl Shortage {
    /// `None` if the error is not about capacity or quota.
    pub fn diagnose(code: &str, message: &str, size: &Size, tried: &Market) -> Option<Self> {
        const QUOTA: &str = "SubscriptionQuotaReached";
        let says = |words| message.contains(words);
        let from = Sizes::From { name: size.name.clone(), family: size.family.clone(), cpus: size.cpus };
        let zone = Zones::One(tried.zone.clone());
        let scope = if tried.zone == REGIONAL { zone.clone() } else { Zones::Zonal };
        let (same, both) = (Some(tried.capacity_type.clone()), None);
        let (reason, lifetime, sizes, zones, capacity_type) = match code {
            "OperationNotAllowed" if says("LowPriorityCores") => {
                (QUOTA, AN_HOUR, Sizes::All, Zones::All, Some(keys::SPOT.into()))
            }
            "OperationNotAllowed" if says("Family Cores quota") => {
                (QUOTA, if says("Current Limit: 0") { AN_HOUR } else { TEN_MINUTES }, from, Zones::All, same)
            }
            // Another size would do no better, and any deletion may end it.
            "OperationNotAllowed" if says("Total Regional Cores") => {
                (QUOTA, Duration::ZERO, Sizes::None, Zones::All, same)
            }
            "SkuNotAvailable" => {
                let lifetime = if tried.capacity_type == keys::SPOT { AN_HOUR } else { MOST_OF_A_DAY };
                ("SKUNotAvailable", lifetime, from, scope, same)
            }
            "ZonalAllocationFailed" => ("ZonalAllocationFailure", AN_HOUR, from, zone, both),
            "AllocationFailed" => ("AllocationFailure", AN_HOUR, from, scope, both),
            "OverconstrainedZonalAllocationRequest" => {
                ("OverconstrainedZonalAllocationFailure", AN_HOUR, from, zone, same)
            }
            "OverconstrainedAllocationRequest" => ("OverconstrainedAllocationFailure", AN_HOUR, from, scope, same),
            _ if code == "VMSizeNotSupported" || code == "BadRequest" && says("is not supported for subscription") => {
                ("SKUNotAvailable", MOST_OF_A_DAY, from, Zones::All, both)
            }
            _ => return None,
        };
        Some(Self { reason, lifetime, sizes, zones, capacity_type })
    }

    /// Empty if it is about no offering in particular.
    pub fn sold_out(&self, survey: &Survey) -> Vec<Market> {
        if self.sizes == Sizes::All {
            return vec![Market { capacity_type: self.capacity_type.clone().unwrap_or_default(), ..Market::default() }];
        }
        survey.sizes.iter().flat_map(|size| self.markets_of(size, &survey.location)).collect()
    }

    /// Those of one size's offerings that are sold out.
    pub(super) fn markets_of(&self, size: &Size, location: &str) -> Vec<Market> {
        if !self.concerns(size) {
            return Vec::new();
        }
        let zones = match &self.zones {
            Zones::One(zone) => vec![zone.clone()],
            Zones::Zonal => size.zones.iter().map(|zone| zone_label(location, Some(zone)).into()).collect(),
            Zones::All => vec![Text::default()],
        };
        let capacity_type = self.capacity_type.clone().unwrap_or_default();
        let market = |zone| Market { instance_type: (&size.name).into(), zone, capacity_type: capacity_type.clone() };
        zones.into_iter().map(market).collect()
    }

    fn concerns(&self, size: &Size) -> bool {
        match &self.sizes {
            Sizes::None => false,
            Sizes::From { name, family, cpus } => {
                *name == size.name
                    || !family.is_empty() && family.eq_ignore_ascii_case(&size.family) && size.cpus >= *cpus
            }
            Sizes::All => true,
        }
    }
}
