//! `tenon propagate`. Each story has a Cluster of its own, and they all run at once in one lab.

mod levels;
mod nodes;
mod place;
mod policy;
mod restraint;
mod site;
mod site_nodes;

use std::pin::Pin;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use serde_json::Value;
use tenon_lab::{Lab, Options, Process, free_port};

use self::place::{By, Level};
use super::{
    crds::{Crds, Version},
    fixtures::kubeconfig,
};
use crate::tenon;

type Story<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

struct Management {
    lab: Lab,
    version: Version,
    kubeconfig: Value,
}

impl Management {
    /// Without kube-controller-manager, no `NoExecute` taint evicts and no Node gets a taint that a story did not ask for.
    async fn start(crds: Crds, version: Version) -> Result<Self> {
        Self::start_with(Options::scheduler_only(), crds, version).await
    }

    async fn start_with(options: Options, crds: Crds, version: Version) -> Result<Self> {
        let lab = Lab::start(options).await?;
        crds.install(&lab, version).await?;
        Ok(Self { kubeconfig: kubeconfig(&lab)?, lab, version })
    }

    fn spawn(&self, name: &str, flags: &[&str]) -> Result<Process> {
        let mut command = tenon();
        command.args(["propagate", "--disable-leader-election"]).args(flags).env("BIND_ADDRESS", "127.0.0.1");
        command.env("METRICS_PORT", free_port()?.to_string()).env("HEALTH_PROBE_PORT", free_port()?.to_string());
        let syncs = flags.iter().any(|flag| flag.starts_with("--sync-autoscaler-taints"));
        let parts: &[_] = if syncs { &["propagate", "autoscaler-taints"] } else { &["propagate"] };
        crate::chart::spawn(&self.lab, name, parts, &mut command)
    }

    async fn eventually<T>(&self, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        self.lab.wait_for("a check to pass", async || check().await.map(Some)).await
    }

    /// Reports every story that fails, not just the first.
    async fn tell(&self, stories: Vec<Story<'_>>) -> Result<()> {
        let controller = self.spawn("tenon", &[])?;
        let failures = join_all(stories).await.into_iter().filter_map(Result::err);
        let failures: Vec<_> = failures.map(|error| format!("{error:#}")).collect();
        ensure!(failures.is_empty(), "{}\n{}", failures.join("\n"), controller.log_tail());
        ensure!(controller.terminate().await?.success(), "{}", controller.log_tail());
        Ok(())
    }

    /// The stories that depend on where a version keeps its fields.
    fn stories_of_levels(&self) -> Vec<Story<'_>> {
        let mut stories: Vec<Story> = vec![
            Box::pin(levels::any_control_plane_will_do(self)),
            Box::pin(levels::a_pool_class_with_the_field_is_warned_about(self)),
        ];
        for by in By::ALL {
            stories.extend(Level::ALL.map(|level| Box::pin(levels::life(self, level, by)) as Story));
            stories.push(Box::pin(levels::the_topology_replaces_the_class(self, by)));
        }
        stories
    }
}

async fn in_v1beta2(crds: Crds) -> Result<()> {
    let management = &Management::start(crds, Version::V1Beta2).await?;
    // First and alone, since every Cluster's watch would carry its storm of writes.
    management.tell(vec![Box::pin(nodes::a_concurrent_writer_loses_nothing(management))]).await?;
    let mut stories = management.stories_of_levels();
    stories.extend::<[Story; _]>([
        Box::pin(levels::the_field_wins_a_clash(management)),
        Box::pin(levels::an_edit_reaches_old_machine_sets(management, By::Field)),
        Box::pin(levels::an_edit_reaches_old_machine_sets(management, By::Annotation)),
        Box::pin(nodes::a_startup_taint_is_set_once_and_only_on_a_new_node(management)),
        Box::pin(nodes::no_pod_lands_behind_the_registration_taint(management)),
        Box::pin(nodes::evictions_are_paced(management)),
        Box::pin(restraint::a_bad_list_changes_nothing(management)),
        Box::pin(restraint::an_unreachable_cluster_delays_no_other(management)),
    ]);
    stories.extend(Level::ALL[1..].iter().map(|&level| Box::pin(restraint::a_pause_holds(management, level)) as Story));
    management.tell(stories).await?;
    restraint::the_gate_and_the_autoscaler_flag(management).await?;
    policy::check(management).await.context("the admission policy")
}

async fn in_v1beta1(crds: Crds) -> Result<()> {
    let management = &Management::start(crds, Version::V1Beta1).await?;
    management.tell(management.stories_of_levels()).await?;
    policy::check(management).await.context("the admission policy")
}

#[tokio::test]
async fn taints_follow_the_hierarchy_in_v1beta2() -> Result<()> {
    in_v1beta2(Crds::Small).await
}

#[tokio::test]
async fn taints_follow_the_hierarchy_in_v1beta1() -> Result<()> {
    in_v1beta1(Crds::Small).await
}

#[tokio::test]
async fn propagate_reports_silent_watches_and_catches_up() -> Result<()> {
    let options = Options { relayed: true, ..Options::scheduler_only() };
    restraint::silent_watches_are_replaced(&Management::start_with(options, Crds::Small, Version::V1Beta2).await?).await
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn taints_follow_the_shared_definitions_in_v1beta2() -> Result<()> {
    in_v1beta2(Crds::Real).await
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn taints_follow_the_shared_definitions_in_v1beta1() -> Result<()> {
    in_v1beta1(Crds::Real).await
}
