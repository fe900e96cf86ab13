//! The instances that claims account for.

use std::collections::BTreeSet;

use tenon_inventory::Inventory;
use tenon_model::Text;
use tenon_provider::Instance;

use crate::{
    message::ClaimIdentity,
    objects::{ApiObject, claim::provider_id},
};

#[derive(Default)]
pub struct Owners {
    provider_ids: BTreeSet<Text>,
    /// A claim that has recorded one instance does not own a second.
    unlaunched_uids: BTreeSet<Text>,
}

impl Owners {
    pub fn among(claims: impl IntoIterator<Item = ClaimIdentity>) -> Self {
        let mut owners = Self::default();
        for ClaimIdentity { uid, provider_id } in claims {
            match provider_id.filter(|id| !id.is_empty()) {
                Some(id) => owners.provider_ids.insert(id),
                None => owners.unlaunched_uids.insert(uid),
            };
        }
        owners
    }

    pub fn in_cache(inventory: &Inventory) -> Self {
        let claims = inventory.claims();
        Self::among(claims.map(|it| ClaimIdentity { uid: it.uid_text(), provider_id: provider_id(it).map(Text::from) }))
    }

    pub fn own(&self, Instance { provider_id, claim_uid, .. }: &Instance) -> bool {
        self.provider_ids.contains(provider_id)
            || claim_uid.as_ref().is_some_and(|uid| self.unlaunched_uids.contains(uid))
    }

    pub fn unclaimed(&self, mut instances: Vec<Instance>) -> Vec<Instance> {
        instances.retain(|instance| !instance.provider_id.is_empty() && !self.own(instance));
        instances
    }
}
