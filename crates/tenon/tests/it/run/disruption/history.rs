//! Every state that a story's objects pass through, which polling would miss.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use anyhow::{Result, bail};
use futures::TryStreamExt;
use kube::api::{WatchEvent, WatchParams};
use serde_json::Value;
use tokio::task::JoinHandle;

use super::{KARPENTER, Story, name};
use crate::run::condition;

pub struct History<'a> {
    story: Story<'a>,
    kind: &'a str,
    moments: Arc<Mutex<Vec<Vec<Value>>>>,
    watch: JoinHandle<Result<()>>,
}

impl<'a> Story<'a> {
    /// Of Pods, Nodes or NodeClaims, from now on.
    pub async fn watch(self, kind: &'a str) -> Result<History<'a>> {
        let api = self.cluster.lab.api(if kind == "NodeClaim" { KARPENTER } else { "v1" }, kind).await?;
        let list = api.list(&self.selection()).await?;
        let mut objects = list.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
        let moments = Arc::new(Mutex::new(vec![objects.clone()]));
        let params = WatchParams { label_selector: self.selection().label_selector, ..WatchParams::default() };
        let events = api.watch(&params, &list.metadata.resource_version.unwrap_or_default()).await?;
        let record = Arc::clone(&moments);
        let watch = tokio::spawn(async move {
            let mut events = std::pin::pin!(events);
            while let Some(event) = events.try_next().await? {
                let (object, exists) = match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => (serde_json::to_value(object)?, true),
                    WatchEvent::Deleted(object) => (serde_json::to_value(object)?, false),
                    WatchEvent::Bookmark(_) => continue,
                    WatchEvent::Error(error) => bail!("{error:?}"),
                };
                objects.retain(|known| name(known) != name(&object));
                objects.extend(exists.then_some(object));
                record.lock().unwrap().push(objects.clone());
            }
            Ok(())
        });
        Ok(History { story: self, kind, moments, watch })
    }
}

impl History<'_> {
    pub fn moments(&self) -> Vec<Vec<Value>> {
        assert!(!self.watch.is_finished(), "the watch of {}s has ended", self.kind);
        self.moments.lock().unwrap().clone()
    }

    /// Waits for a moment at which `holds`, forgets those before it, and returns it.
    pub async fn skip_to(&self, what: &str, holds: impl Fn(&[Value]) -> bool) -> Result<Vec<Value>> {
        let probe = async || {
            let mut moments = self.moments.lock().unwrap();
            let Some(first) = moments.iter().position(|moment| holds(moment)) else { return Ok(None) };
            moments.drain(..first);
            Ok(moments.first().cloned())
        };
        self.story.cluster.controller.wait_for(&format!("{what} in {}", self.story.name), probe).await
    }

    /// Waits until `holds` of the present, and returns that.
    pub async fn until(&self, what: &str, holds: impl Fn(&[Value]) -> bool) -> Result<Vec<Value>> {
        let probe = async || Ok(self.moments.lock().unwrap().last().filter(|moment| holds(moment)).cloned());
        self.story.cluster.controller.wait_for(&format!("{what} in {}", self.story.name), probe).await
    }

    /// The objects of which `holds` was ever true.
    pub fn ever(&self, holds: impl Fn(&Value) -> bool) -> BTreeSet<String> {
        self.moments().iter().flatten().filter(|object| holds(object)).map(|object| name(object).to_owned()).collect()
    }

    pub fn count(&self) -> usize {
        self.ever(|_| true).len()
    }

    pub fn assert_none_was_unschedulable(&self) {
        let stranded = self.ever(|pod| condition(pod, "PodScheduled")["reason"] == "Unschedulable");
        assert!(stranded.is_empty(), "{stranded:?} in {} found no node", self.story.name);
    }
}
