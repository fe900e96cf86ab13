//! The steps of a story. Each ends with the cluster settled.

use std::fs;

use anyhow::{Context, Result, ensure};
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::{Cloud, Site, label, provider_id};
use crate::run::{KARPENTER, is_ready, name};

const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

impl<C: Cloud> Site<'_, C> {
    /// Waits until every pool is ready, and returns their names.
    pub async fn ready_pools(&self) -> Result<Vec<String>> {
        let check = async || {
            let mut objects = self.lab.list(C::CLASS.0, C::CLASS.1).await?;
            let pools = self.lab.list(KARPENTER, "NodePool").await?;
            objects.extend(pools.iter().cloned());
            if let Some(object) = objects.iter().find(|object| !is_ready(object)) {
                anyhow::bail!("{} has {}", name(object), object["status"]);
            }
            Ok(pools.iter().map(|pool| name(pool).to_owned()).collect())
        };
        self.eventually("every class and every pool to be ready", check).await
    }

    /// Gives each of these pools its first node. The claim must have foretold the Node's type, zone and architecture.
    pub async fn scale_out(&self, pools: &[impl AsRef<str>]) -> Result<()> {
        let before = self.cloud.launches();
        for pool in pools {
            self.deploy(pool.as_ref(), 1).await?;
        }
        let (claims, nodes) = (self.settled(&[]).await?, self.cloud.nodes());
        assert_eq!(self.cloud.launches() - before, pools.len());
        for claim in &claims {
            let node = nodes.iter().find(|node| node["spec"]["providerID"] == provider_id(claim)).context("no Node")?;
            for key in [INSTANCE_TYPE, "topology.kubernetes.io/zone", "kubernetes.io/arch"] {
                assert_eq!(label(claim, key), label(node, key), "{key} of {}", name(claim));
            }
        }
        Ok(())
    }

    /// Kills Tenon when the cloud has launched two instances for this empty pool, and has not yet said so.
    pub async fn kill_in_mid_launch(&mut self, pool: &str) -> Result<()> {
        let launches = self.cloud.launches() + 2;
        self.cloud.hold_replies(true);
        self.deploy(pool, 2).await?;
        self.tenon.wait_until("two launches", async || Ok(self.cloud.launches() >= launches)).await?;
        self.tenon.kill()?;
        self.cloud.hold_replies(false);
        let before = self.claims(pool).await?;
        assert!(before.iter().all(|claim| provider_id(claim).is_empty()), "{}", json!(before));

        self.restart()?;
        self.settled(&[]).await?;
        let after = self.claims(pool).await?;
        assert_eq!(after.iter().map(name).collect::<Vec<_>>(), before.iter().map(name).collect::<Vec<_>>());
        assert_eq!(self.cloud.launches(), launches);
        Ok(())
    }

    /// Sells out the type that this pool has been buying, and asks for one more node. Returns the type.
    pub async fn sold_out_offering(&self, pool: &str) -> Result<String> {
        let before = self.claims(pool).await?;
        let favourite = label(before.first().context("the pool has no node")?, INSTANCE_TYPE);
        self.cloud.sell_out(favourite);
        self.deploy(pool, before.len() + 1).await?;
        self.settled(&[]).await?;
        let mut new = self.claims(pool).await?;
        new.retain(|claim| before.iter().all(|old| name(old) != name(claim)));
        assert!(new.len() == 1 && label(&new[0], INSTANCE_TYPE) != favourite, "{}", json!(new));
        Ok(favourite.into())
    }

    /// The notice alone must bring a replacement, and end the instance.
    pub async fn spot_interruption(&self, pool: &str) -> Result<()> {
        let (claims, launches) = (self.claims(pool).await?, self.cloud.launches());
        let claim = claims.first().context("the pool has no node")?;
        assert_eq!(label(claim, "karpenter.sh/capacity-type"), "spot");
        self.cloud.interrupt(provider_id(claim));
        self.settled(&claims[..1]).await?;
        assert_eq!(self.cloud.launches(), launches + 1);
        let events = self.lab.list("v1", "Event").await?;
        let tells =
            |event: &Value| event["reason"] == "SpotInterrupted" && event["involvedObject"]["name"] == name(claim);
        assert!(events.iter().any(tells), "no event tells of the interruption");
        Ok(())
    }

    /// Patches the spec of a class. Every node of that class must be replaced, and no other.
    pub async fn class_drift(&self, class: &str, spec: Value) -> Result<()> {
        let claims = self.lab.list(KARPENTER, "NodeClaim").await?;
        let (drifted, others): (Vec<_>, Vec<_>) =
            claims.into_iter().partition(|claim| claim["spec"]["nodeClassRef"]["name"] == class);
        assert!(!drifted.is_empty(), "{class} has no node");
        self.patch_class(class, json!({"spec": spec})).await?;
        let after = self.settled(&drifted).await?;
        for claim in &others {
            assert!(after.iter().any(|kept| name(kept) == name(claim)), "{} was replaced too", name(claim));
        }
        Ok(())
    }

    pub async fn scale_to_zero(&self) -> Result<()> {
        let deployments = self.lab.api("apps/v1", "Deployment").await?;
        deployments.delete_collection(&DeleteParams::background(), &Default::default()).await?;
        self.settled(&[]).await.map(drop)
    }

    /// Waits until, of all the instances and Nodes, only these are left.
    pub async fn garbage_collection(&self, foreign: &[String]) -> Result<()> {
        let check = async || {
            let (instances, nodes) = (self.cloud.instances(), self.lab.list("v1", "Node").await?);
            ensure!(instances == foreign.iter().cloned().collect(), "the instances are {instances:?}");
            let is_foreign = |node: &Value| foreign.iter().any(|id| node["spec"]["providerID"] == **id);
            ensure!(nodes.iter().all(is_foreign), "the Nodes are {:?}", nodes.iter().map(name).collect::<Vec<_>>());
            Ok(())
        };
        self.eventually("the orphans to go", check).await
    }

    /// Deletes every class. Each has a finalizer, which Tenon must lift.
    pub async fn class_deletion(&self) -> Result<()> {
        let (version, kind) = C::CLASS;
        for class in self.lab.list(version, kind).await? {
            assert!(class["metadata"]["finalizers"][0].is_string(), "{class}");
        }
        self.lab.api(version, kind).await?.delete_collection(&DeleteParams::default(), &Default::default()).await?;
        self.tenon.wait_until("the classes to go", async || Ok(self.lab.list(version, kind).await?.is_empty())).await
    }

    /// Searches the log of every run of Tenon, and the objects that it writes.
    pub async fn no_secret_shows(&self) -> Result<()> {
        let mut places = vec![("the log", fs::read_to_string(self.tenon.log_path())?)];
        for (version, kind) in [("v1", "Event"), ("v1", "Node"), (KARPENTER, "NodeClaim"), (KARPENTER, "NodePool")] {
            places.push((kind, json!(self.lab.list(version, kind).await?).to_string()));
        }
        for secret in self.cloud.secrets() {
            for (place, text) in &places {
                assert!(!text.contains(&secret), "{place} shows {secret}");
            }
        }
        Ok(())
    }
}
