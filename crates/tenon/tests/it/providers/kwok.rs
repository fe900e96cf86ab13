//! The conformance kit, on simulated nodes in a real API server.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use serde_json::json;
use tenon::provider::{
    Call, Claim, Cluster, Error, NodeClass, Plugin, Provider, Settings, Text,
    conformance::{Bench, check},
};
use tenon_kwok::KwokPlugin;
use tenon_lab::{Lab, Options};

const NODES: &str = "/api/v1/nodes";

struct Nodes {
    cluster: Arc<dyn Cluster>,
    instance_types: PathBuf,
}

impl Bench for Nodes {
    fn connect(&self) -> Call<'_, Arc<dyn Provider>> {
        let path = self.instance_types.exists().then(|| self.instance_types.display().to_string());
        let settings = Settings::from_iter(path.map(|path| ("instance-types-file-path", path)));
        Box::pin(async move { KwokPlugin.connect(&settings, self.cluster.clone()).await })
    }

    fn class(&self) -> Call<'_, NodeClass> {
        Box::pin(async { Ok(NodeClass { name: "default".into(), ..NodeClass::default() }) })
    }

    fn count(&self) -> Call<'_, usize> {
        // The server says how many follow the first.
        Box::pin(async {
            let page = self.cluster.get(&format!("{NODES}?limit=1")).await?;
            let rest = page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0);
            Ok(page["items"].as_array().map_or(0, Vec::len) + rest as usize)
        })
    }

    fn more_than_a_page(&self) -> usize {
        101
    }

    fn plant_foreign(&self) -> Call<'_, Vec<Text>> {
        Box::pin(async {
            let ids = [("by-hand", "kwok://by-hand"), ("real", "aws:///us-east-1a/i-0")];
            for (name, id) in ids {
                self.cluster.create(NODES, &json!({"metadata": {"name": name}, "spec": {"providerID": id}})).await?;
            }
            Ok(ids.map(|(_, id)| id.into()).into())
        })
    }

    /// From the next start on, the type that claims ask for is no longer offered.
    fn sell_out(&self) -> Call<'_, ()> {
        std::fs::write(&self.instance_types, crate::plan::CATALOG).unwrap();
        Box::pin(async { Ok(()) })
    }

    fn pause(&self) -> Call<'_, ()> {
        Box::pin(async { Ok(()) })
    }
}

#[tokio::test]
async fn it_conforms() -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    let cluster = tenon_controller::cluster(lab.client(), &kube::Config::new("https://127.0.0.1".parse()?));
    let nodes = Nodes { cluster, instance_types: lab.directory().join("types.json") };
    check(&nodes).await?;

    // A claim with an ID that KWOK never gave must still be able to go, and take no one's Node with it.
    let (provider, before) = (nodes.connect().await?, nodes.count().await?);
    for id in ["aws:///us-east-1a/i-0", "real", "kwok://../nodes/real"] {
        assert_eq!(provider.get(id).await.err(), Some(Error::NotFound));
        let claim = Claim { provider_id: Some(id.into()), ..Claim::default() };
        assert_eq!(provider.delete(&claim).await, Err(Error::NotFound));
    }
    assert_eq!(nodes.count().await?, before);
    Ok(())
}
