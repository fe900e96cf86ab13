//! Changes tags in place.

use std::time::Duration;

use tenon_provider::{Claim, Error, Labels, NodeClass};

use super::{
    Aks,
    lookup::{Resource, recorded_machine},
};
use crate::{
    api::State,
    class::Class,
    machine::{self, CLAIM_UID_TAG, IN_PLACE_HASH_ANNOTATION},
};

/// The next call sees the end of a slower change.
const TIMEOUT: Duration = Duration::from_secs(45);

impl Aks {
    pub(super) async fn retag(&self, claim: &Claim, class: &NodeClass) -> Result<Labels, Error> {
        // Its conditions say what is wrong with it.
        let Ok(class) = Class::parse(class) else { return Ok(Labels::new()) };
        let hash = machine::in_place_hash(claim, &class, &self.options, recorded_machine(claim).is_some());
        let is_due = claim.annotations.get(IN_PLACE_HASH_ANNOTATION) != Some(&hash);
        let is_done = is_due && self.apply_tags(claim, &class).await?;
        Ok(is_done.then(|| (IN_PLACE_HASH_ANNOTATION.into(), hash)).into_iter().collect())
    }

    /// Returns whether the instance now has the tags.
    async fn apply_tags(&self, claim: &Claim, class: &Class) -> Result<bool, Error> {
        let operation = match self.resource_of(claim).await? {
            Some(Resource::Machine(found)) if self.may_change_machine(&found, claim) => {
                let mut tags = machine::machine_tags(claim, class, &self.options);
                if found.tag(CLAIM_UID_TAG).is_none() {
                    tags.remove(CLAIM_UID_TAG);
                }
                match found.state() {
                    State::Running if found.properties.tags.as_ref() == Some(&tags) => return Ok(true),
                    State::Running | State::Failed => self.api().retag_machine(&found.name, &tags).await?,
                    State::Changing | State::Vacant | State::Deleting => return Ok(false),
                }
            }
            Some(Resource::Vm(vm)) if self.may_change_vm(&vm, claim) && !vm.is_deleting() => {
                let tags = machine::tags(claim, class, &self.options);
                if vm.tags.as_ref() == Some(&tags) {
                    return Ok(true);
                }
                // The VM's tags decide whether anything is left to do, so they come last.
                self.api().retag_nic(&vm.name, &tags).await?;
                self.api().retag_vm(&vm, &tags).await?
            }
            _ => return Ok(false),
        };
        match operation {
            Some(operation) => Ok(operation.ends_within(&self.clients.arm, TIMEOUT).await?),
            None => Ok(true),
        }
    }
}
