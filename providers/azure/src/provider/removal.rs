//! Deletes machines, plain VMs, and the NICs that those leave behind.

use std::time::Duration;

use tenon_provider::{Claim, Error};

use super::{
    Aks,
    lookup::{Resource, VM_PREFIX, last_segment, recorded_machine},
};
use crate::{
    api::{Machine, State, Vm, tag},
    arm::{ArmError, Operation},
    cache::locked,
    machine::{CLAIM_TAG, CLUSTER_TAG},
};

const SWEEP_INTERVAL: Duration = Duration::from_mins(5);

impl Aks {
    pub(super) async fn remove(&self, claim: &Claim) -> Result<(), Error> {
        match self.resource_of(claim).await? {
            Some(Resource::Machine(machine)) if self.may_change_machine(&machine, claim) => {
                self.remove_machine(&machine).await
            }
            Some(Resource::Vm(vm)) if self.may_change_vm(&vm, claim) => {
                self.see_to_deletion(&vm.name, vm.is_deleting(), self.api().delete_vm(&vm.name)).await
            }
            Some(Resource::Vm(vm)) if tag(&vm.tags, CLAIM_TAG).is_some() && recorded_machine(claim).is_some() => {
                Err(Error::Other(format!(
                    "the VM {} has no machine in the pool {}; correct AKS_MACHINES_POOL_NAME, or delete the VM",
                    vm.name, self.options.pool
                )))
            }
            // Someone else's is never touched, and this claim has nothing.
            Some(_) => Err(Error::NotFound),
            None => {
                let named = format!("{VM_PREFIX}{}", claim.name);
                let nic = claim.provider_id.as_deref().map_or(named.as_str(), last_segment);
                // A NIC costs nothing and the sweep will get it, so it does not hold up the claim.
                if recorded_machine(claim).is_none()
                    && let Err(error) = self.remove_nic(nic).await
                {
                    tracing::info!(nic, %error, "leaving a NIC for later");
                }
                Err(Error::NotFound)
            }
        }
    }

    /// A claim's own record stands in for tags that someone has removed.
    pub(super) fn may_change_machine(&self, machine: &Machine, claim: &Claim) -> bool {
        machine.is_ours(&self.options) || recorded_machine(claim) == Some(&machine.name)
    }

    pub(super) fn may_change_vm(&self, vm: &Vm, claim: &Claim) -> bool {
        let is_named_after_claim = vm.name.strip_prefix(VM_PREFIX) == Some(&claim.name);
        vm.is_ours(&self.options) || is_named_after_claim && tag(&vm.tags, CLUSTER_TAG).is_none()
    }

    pub(super) async fn remove_machine(&self, machine: &Machine) -> Result<(), Error> {
        let is_deleting = machine.state() == State::Deleting;
        self.see_to_deletion(&machine.name, is_deleting, self.api().delete_machine(&machine.name)).await
    }

    /// Begins a deletion unless one is under way. Only its operation tells why one has failed.
    async fn see_to_deletion(
        &self,
        name: &str,
        is_deleting: bool,
        begin: impl Future<Output = Result<Option<Operation>, ArmError>>,
    ) -> Result<(), Error> {
        if is_deleting {
            return Ok(());
        }
        let begun = locked(&self.deletions).remove(name);
        let operation = match begun {
            Some(mut operation) => (!operation.is_done(&self.clients.arm).await?).then_some(operation),
            None => begin.await?,
        };
        locked(&self.deletions).extend(operation.map(|operation| (name.to_owned(), operation)));
        Ok(())
    }

    async fn remove_nic(&self, name: &str) -> Result<(), ArmError> {
        if self.api().nic(name).await?.is_some_and(|nic| nic.is_loose(&self.options)) {
            self.api().delete_nic(name).await?;
            tracing::info!(nic = name, "deleted a NIC that had no VM");
        }
        Ok(())
    }

    pub(super) async fn keep_sweeping(&self) -> Result<(), Error> {
        loop {
            match self.api().tagged_nics().await {
                Ok(nics) => {
                    for nic in nics.iter().filter(|nic| nic.is_loose(&self.options)) {
                        // Azure holds a NIC for three minutes after its VM has failed.
                        if let Err(error) = self.collect_nic(&nic.name.to_lowercase()).await {
                            tracing::info!(nic = nic.name, %error, "leaving a NIC for later");
                        }
                    }
                }
                Err(error) => tracing::warn!(%error, "cannot look for leaked NICs"),
            }
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }

    /// The listing lags, so each fact is read again from its source.
    async fn collect_nic(&self, name: &str) -> Result<(), Error> {
        let Some(claim) = name.strip_prefix(VM_PREFIX) else { return Ok(()) };
        if self.node_claim(claim).await?.is_none() && self.api().vm(name).await?.is_none() {
            self.remove_nic(name).await?;
        }
        Ok(())
    }
}
