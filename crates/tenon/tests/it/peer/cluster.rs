//! A lab in which one of the two controllers leads and the other stands by.

use std::{collections::BTreeSet, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, DeleteParams, Patch, PatchParams};
use serde_json::Value;
use tenon_lab::{Lab, Options, Process, free_port};

use crate::{
    run::{KARPENTER, name},
    tenon,
};

const LEASE_NAMESPACE: &str = "kube-system";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Terminate,
    Kill,
}

pub struct Cluster {
    leader: Process,
    standby: Option<Process>,
    pub tenon_leads: bool,
    /// The Lease's holder when the leader took over.
    holder: String,
    /// The UIDs of the claims and Nodes that must never be replaced.
    pub kept: BTreeSet<String>,
    pub lab: Lab,
}

fn karpenter() -> Result<Command> {
    let binary = std::env::var_os("KARPENTER_KWOK").context("set KARPENTER_KWOK to Karpenter's KWOK build")?;
    let mut command = Command::new(binary);
    command.env_clear().env("TZ", "UTC");
    Ok(command)
}

/// Both get the same environment, as they would from one chart's values.
fn spawn(lab: &Lab, name: &str, command: &mut Command) -> Result<Process> {
    command.env("LEADER_ELECTION_NAMESPACE", LEASE_NAMESPACE).env("BIND_ADDRESS", "127.0.0.1");
    command.env("METRICS_PORT", free_port()?.to_string()).env("HEALTH_PROBE_PORT", free_port()?.to_string());
    lab.spawn(name, command)
}

/// Karpenter's own, if `KARPENTER_CRDS` names their folder.
async fn install_crds(lab: &Lab) -> Result<()> {
    let Some(folder) = std::env::var_os("KARPENTER_CRDS") else { return lab.apply_all(tenon_api::crds()).await };
    for entry in std::fs::read_dir(folder).context("cannot list KARPENTER_CRDS")? {
        lab.apply(&serde_saphyr::from_str::<Value>(&std::fs::read_to_string(entry?.path())?)?).await?;
    }
    Ok(())
}

impl Cluster {
    pub async fn led_by_karpenter() -> Result<Self> {
        let mut command = karpenter()?;
        let lab = Lab::start(Options { boot_delay: Duration::from_secs(1), ..Options::default() }).await?;
        install_crds(&lab).await?;
        let leader = spawn(&lab, "karpenter", &mut command)?;
        let mut cluster =
            Self { leader, standby: None, tenon_leads: false, holder: String::new(), kept: BTreeSet::new(), lab };
        cluster.wait_for_new_holder().await?;
        Ok(cluster)
    }

    pub fn leader(&self) -> &Process {
        &self.leader
    }

    /// Also its name as a field manager.
    fn standby_name(&self) -> &'static str {
        if self.tenon_leads { "karpenter" } else { "tenon" }
    }

    pub fn start_standby(&mut self) -> Result<()> {
        let mut command = if self.tenon_leads { karpenter()? } else { tenon() };
        if !self.tenon_leads {
            command.args(["run", "--provider=kwok"]);
        }
        self.standby = Some(spawn(&self.lab, self.standby_name(), &mut command)?);
        Ok(())
    }

    /// First checks that the standby has kept off the Lease, and off the pools and claims of this round.
    pub async fn stop_leader(&self, round: &str, stop: Stop) -> Result<()> {
        self.standby.as_ref().context("no standby")?.ensure_running()?;
        assert_eq!(self.holder().await?, self.holder);
        for kind in ["NodePool", "NodeClaim"] {
            for object in self.lab.list(KARPENTER, kind).await?.iter().filter(|each| name(each).starts_with(round)) {
                let mut writers = object["metadata"]["managedFields"].as_array().context("no writers")?.iter();
                ensure!(writers.all(|writer| writer["manager"] != self.standby_name()), "the standby wrote {object}");
            }
        }
        println!("{round}: {stop:?}, so that {} leads", self.standby_name());
        match stop {
            Stop::Terminate => {
                // Karpenter's KWOK build has no handler, so the signal kills it.
                let is_clean = self.leader.terminate().await?.success();
                ensure!(is_clean || !self.tenon_leads, "{}", self.leader.log_tail());
            }
            Stop::Kill => self.leader.kill()?,
        }
        if stop == Stop::Kill && self.tenon_leads {
            let release = self.lab.spawn("release", tenon().arg("release"))?;
            ensure!(release.exited().await?.success(), "{}", release.log_tail());
        }
        Ok(())
    }

    pub async fn promote_standby(&mut self) -> Result<()> {
        self.leader = self.standby.take().context("no standby")?;
        self.tenon_leads = !self.tenon_leads;
        self.wait_for_new_holder().await
    }

    async fn wait_for_new_holder(&mut self) -> Result<()> {
        let changed = async || Ok(Some(self.holder().await?).filter(|new| !new.is_empty() && *new != self.holder));
        self.holder = self.leader.wait_for("the Lease to change hands", changed).await?;
        Ok(())
    }

    async fn holder(&self) -> Result<String> {
        let leases = Api::<Lease>::namespaced(self.lab.client(), LEASE_NAMESPACE);
        let lease = leases.get("karpenter-leader-election").await?;
        Ok(lease.spec.and_then(|spec| spec.holder_identity).unwrap_or_default())
    }

    pub async fn patch(&self, api_version: &str, kind: &str, name: &str, patch: Value) -> Result<()> {
        self.lab.api(api_version, kind).await?.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    pub async fn delete(&self, api_version: &str, kind: &str, name: &str) -> Result<()> {
        self.lab.api(api_version, kind).await?.delete(name, &DeleteParams::background()).await?;
        Ok(())
    }
}
