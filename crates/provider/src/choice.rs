//! Which offerings suit a claim.

use crate::{Catalog, Claim, InstanceType, Market, Offering, keys};

impl Claim {
    /// The available offerings that meet the claim's requirements and have room for its requests, cheapest first.
    ///
    /// A requirement on a key that the catalog does not decide is no obstacle: it becomes a label of the node.
    pub fn offerings<'a>(&self, catalog: &'a Catalog) -> Vec<(&'a InstanceType, &'a Offering)> {
        let offers = || catalog.types.iter().flat_map(|kind| kind.offerings.iter().map(move |offer| (kind, offer)));
        let stated = self.requirements.iter().map(|it| (keys::stable_label(&it.requirement.key), &it.requirement));
        let is_decided = |key: &str| {
            catalog.provider_keys.contains(key) || offers().any(|(kind, offer)| kind.label(offer, key).is_some())
        };
        let binding: Vec<_> = stated.filter(|(key, _)| is_decided(key)).collect();
        let suits = |(kind, offer): &(&InstanceType, &Offering)| {
            offer.available
                && self.requests.fits_in(&kind.allocatable)
                && binding.iter().all(|(key, rule)| rule.allows(kind.label(offer, key).map(|value| value.as_str())))
        };
        let mut suitable: Vec<_> = offers().filter(suits).collect();
        suitable.sort_by(|(_, one), (_, other)| one.price.total_cmp(&other.price));
        suitable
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

    pub fn covers(&self, instance_type: &InstanceType, offering: &Offering) -> bool {
        let agrees = |own: &str, actual: &str| own.is_empty() || own == actual;
        agrees(&self.instance_type, &instance_type.name)
            && agrees(&self.zone, offering.zone())
            && agrees(&self.capacity_type, offering.capacity_type())
    }
}
