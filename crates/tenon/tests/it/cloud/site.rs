//! A lab, a mock cloud, and Tenon between them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tenon_lab::{Lab, Process, free_port};

use super::{Cloud, deployment, nodes::Nodes};
use crate::{
    run::{KARPENTER, is_ready, name},
    tenon,
};

pub struct Site<'a, C> {
    pub lab: &'a Lab,
    pub cloud: Arc<C>,
    pub tenon: Process,
    /// The instances that were there before Tenon, which need no claim.
    planted: BTreeSet<String>,
    flags: &'static [&'static str],
    _nodes: Nodes,
}

pub fn provider_id(claim: &Value) -> &str {
    claim["status"]["providerID"].as_str().unwrap_or_default()
}

pub fn label<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["labels"][key].as_str().unwrap_or_default()
}

fn spawn<C: Cloud>(lab: &Lab, cloud: &C, flags: &[&str]) -> Result<Process> {
    let mut command = tenon();
    command.args(["run", "--provider", C::PROVIDER, "--disable-leader-election", "--batch-idle-duration=200ms"]);
    command.args(flags);
    command.env("METRICS_PORT", free_port()?.to_string()).env("HEALTH_PROBE_PORT", free_port()?.to_string());
    // The wordiest log is the likeliest to show a secret.
    cloud.configure(command.env("BIND_ADDRESS", "127.0.0.1").env("LOG_LEVEL", "debug"));
    crate::chart::spawn(lab, "tenon", &["controller", C::PROVIDER], &mut command)
}

impl<'a, C: Cloud> Site<'a, C> {
    /// The lab must have the CRDs.
    pub fn start(lab: &'a Lab, cloud: Arc<C>) -> Result<Self> {
        Self::start_with(lab, cloud, &[])
    }

    /// With further flags for `tenon run`.
    pub fn start_with(lab: &'a Lab, cloud: Arc<C>, flags: &'static [&'static str]) -> Result<Self> {
        let (planted, _nodes) = (cloud.instances(), Nodes::start(lab.client(), Arc::clone(&cloud)));
        Ok(Self { lab, tenon: spawn(lab, &*cloud, flags)?, cloud, planted, flags, _nodes })
    }

    /// Retries until `check` passes.
    pub async fn eventually<T>(&self, what: &str, check: impl AsyncFn() -> Result<T>) -> Result<T> {
        let probe = async || {
            // A check lists several kinds, which would load the API server.
            tokio::time::sleep(Duration::from_millis(400)).await;
            check().await.map(Some)
        };
        self.tenon.wait_for(what, probe).await
    }

    /// Creates or scales the pool's [`deployment`].
    pub async fn deploy(&self, pool: &str, replicas: usize) -> Result<()> {
        let pool = self.lab.api(KARPENTER, "NodePool").await?.get(pool).await?;
        self.lab.apply(&deployment(&json!(pool), replicas)).await.map(drop)
    }

    /// Kills Tenon, unless it has ended, and starts it again.
    pub fn restart(&mut self) -> Result<()> {
        self.tenon.kill()?;
        self.tenon = spawn(self.lab, &*self.cloud, self.flags)?;
        Ok(())
    }

    pub async fn patch_class(&self, class: &str, patch: Value) -> Result<()> {
        let classes = self.lab.api(C::CLASS.0, C::CLASS.1).await?;
        classes.patch(class, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    pub async fn claims(&self, pool: &str) -> Result<Vec<Value>> {
        let mut claims = self.lab.list(KARPENTER, "NodeClaim").await?;
        claims.retain(|claim| label(claim, "karpenter.sh/nodepool") == pool);
        Ok(claims)
    }

    /// Waits until each replica runs, with one ready claim, one Node and one instance, and there are no others.
    /// None of the claims may be among `gone`.
    pub async fn settled(&self, gone: &[Value]) -> Result<Vec<Value>> {
        let check = async || {
            let deployments = self.lab.list("apps/v1", "Deployment").await?;
            let replicas = deployments.iter().filter_map(|it| it["spec"]["replicas"].as_u64()).sum::<u64>() as usize;
            let stays = |object: &Value| is_ready(object) && object["metadata"]["deletionTimestamp"].is_null();
            let claims = self.lab.list(KARPENTER, "NodeClaim").await?;
            for claim in &claims {
                ensure!(stays(claim), "the claim {} has {}", name(claim), claim["status"]);
                ensure!(gone.iter().all(|old| name(old) != name(claim)), "{} is still there", name(claim));
            }
            let names: Vec<_> = claims.iter().map(name).collect();
            ensure!(claims.len() == replicas, "{replicas} replicas have the claims {names:?}");
            let pods = self.lab.list("v1", "Pod").await?;
            ensure!(pods.len() == replicas && pods.iter().all(stays), "not every pod runs");

            let claimed: BTreeSet<_> = claims.iter().map(|claim| provider_id(claim).to_owned()).collect();
            ensure!(claimed.len() == replicas, "claims share an instance: {claimed:?}");
            let nodes = self.lab.list("v1", "Node").await?;
            let joined = nodes.iter().filter_map(|node| node["spec"]["providerID"].as_str()).map(Into::into).collect();
            for (kind, mut found) in [("instances", self.cloud.instances()), ("Nodes", joined)] {
                found.retain(|id| claimed.contains(id) || !self.planted.contains(id));
                ensure!(found == claimed, "the {kind} are {found:?}, but the claims have {claimed:?}");
            }
            Ok(claims)
        };
        self.eventually("one claim, one Node and one instance for each replica", check).await
    }
}
