//! An API server that holds the samples and judges changes to them.

use std::collections::BTreeMap;

use anyhow::Result;
use kube::api::{Api, DynamicObject, PostParams};
use serde::Serialize;
use serde_json::{Value, json};
use tenon_lab::{Lab, Options};

use crate::{
    corpus::{Case, Write},
    samples,
};

pub struct Server {
    _lab: Lab,
    /// By a sample's name: its API and its resource version.
    stored: BTreeMap<String, (Api<DynamicObject>, Option<String>)>,
}

impl Server {
    pub async fn with(definitions: Vec<impl Serialize>) -> Result<Self> {
        let lab = Lab::start(Options::api_server_only()).await?;
        lab.apply_all(definitions).await?;
        let mut stored = BTreeMap::new();
        for sample in samples::all() {
            let api = lab.api(sample["apiVersion"].as_str().unwrap(), sample["kind"].as_str().unwrap()).await?;
            let created = api.create(&PostParams::default(), &serde_json::from_value(sample)?).await?.metadata;
            stored.insert(created.name.unwrap(), (api, created.resource_version));
        }
        Ok(Self { _lab: lab, stored })
    }

    /// What the server would store, or why it refuses. Nothing is changed.
    pub async fn judge(&self, case: &Case) -> Result<Result<Value, String>> {
        let mut object: DynamicObject = serde_json::from_value(case.object.clone())?;
        let name = object.metadata.name.clone().unwrap();
        let (api, version) = &self.stored[&name];
        match case.write {
            Write::Create => object.metadata.name = Some("new".to_owned()),
            Write::Update | Write::Status => object.metadata.resource_version = version.clone(),
        }
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let reply = match case.write {
            Write::Create => api.create(&params, &object).await,
            Write::Update => api.replace(&name, &params, &object).await,
            Write::Status => api.replace_status(&name, &params, &object).await,
        };
        match reply {
            Ok(mut stored) => {
                stored.data["metadata"] = json!({"name": name});
                Ok(Ok(stored.data))
            }
            Err(kube::Error::Api(status)) if [400, 422].contains(&status.code) => Ok(Err(status.message)),
            Err(error) => Err(anyhow::Error::new(error).context(case.title())),
        }
    }
}
