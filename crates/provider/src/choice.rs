//! Which offerings suit a claim.

use tenon_model::OfferingFilter;

use crate::{Catalog, Claim, InstanceType, Market, Offering, Resources, keys};

const CAPACITY_OVERLAY_APPLIED: &str = "karpenter.sh/capacity-overlay-applied";

impl Claim {
    /// The available offerings that meet the claim's requirements and have room for its requests, cheapest first.
    ///
    /// A requirement on a key that the catalog does not decide is no obstacle: it becomes a label of the node. Nor is a
    /// resource that a NodeOverlay may have added, since the claim names only types that have it.
    pub fn offerings<'a>(&self, catalog: &'a Catalog) -> Vec<(&'a InstanceType, &'a Offering)> {
        let filter = OfferingFilter::new(catalog, self.requirements.iter().map(|it| &it.requirement), &self.labels);
        let requests = self.requests_of_catalog();
        let mut suitable = Vec::new();
        for kind in catalog.types.iter().filter(|kind| requests.fits_in(&kind.allocatable)) {
            suitable.extend(filter.offerings(kind).filter(|offer| offer.available).map(|offer| (kind, offer)));
        }
        suitable.sort_by(|one, other| self.price(one.0, one.1).total_cmp(&self.price(other.0, other.1)));
        suitable
    }

    /// The price to choose by: the offering's own, unless a NodeOverlay has changed it.
    pub fn price(&self, instance_type: &InstanceType, offering: &Offering) -> f64 {
        if self.overlay_prices.is_empty() {
            return offering.price;
        }
        self.overlay_prices.get(&Market::of(instance_type, offering)).copied().unwrap_or(offering.price)
    }

    fn requests_of_catalog(&self) -> Resources {
        let is_overlaid = self.annotations.contains_key(CAPACITY_OVERLAY_APPLIED);
        let beyond_overlays = [keys::CPU, keys::MEMORY, keys::EPHEMERAL_STORAGE, keys::PODS];
        let binding = self.requests.iter().filter(|(name, _)| !is_overlaid || beyond_overlays.contains(&name.as_str()));
        binding.map(|(name, amount)| (name.clone(), amount)).collect()
    }
}

impl Market {
    pub fn of(instance_type: &InstanceType, offering: &Offering) -> Self {
        Self {
            instance_type: instance_type.name.clone(),
            zone: offering.zone().into(),
            capacity_type: offering.capacity_type().into(),
        }
    }

    /// Whether the offering is one of this market's.
    pub fn covers(&self, instance_type: &InstanceType, offering: &Offering) -> bool {
        let agrees = |own: &str, actual: &str| own.is_empty() || own == actual;
        agrees(&self.instance_type, &instance_type.name)
            && agrees(&self.zone, offering.zone())
            && agrees(&self.capacity_type, offering.capacity_type())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlay_vouches_only_for_extended_resources() {
        let offerings = vec![Offering { available: true, ..Offering::default() }];
        let kind =
            InstanceType { allocatable: [(keys::CPU, 2000)].into_iter().collect(), offerings, ..Default::default() };
        let catalog = Catalog { types: vec![kind], ..Catalog::default() };
        for (is_overlaid, millicores, suitable) in [(false, 2000, 0), (true, 2000, 1), (true, 2001, 0)] {
            let requests = [(keys::CPU, millicores), ("example.com/fuse", 1)].into_iter().collect();
            let annotations =
                is_overlaid.then(|| (CAPACITY_OVERLAY_APPLIED.into(), "true".into())).into_iter().collect();
            assert_eq!(Claim { requests, annotations, ..Claim::default() }.offerings(&catalog).len(), suitable);
        }
    }
}
