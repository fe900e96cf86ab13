//! The conformance kit, on a stand-in for the API server.

use std::{
    collections::BTreeMap,
    future::ready,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value, json};
use tenon::provider::{
    Call, Claim, Cluster, Error, NodeClass, Plugin, Provider, Requirement, Settings, Text,
    conformance::{self, Bench},
    keys,
};
use tenon_acme::Acme;

#[derive(Clone, Default)]
struct Racks {
    /// By path.
    nodes: Arc<Mutex<BTreeMap<String, Value>>>,
    are_full: Arc<AtomicBool>,
}

impl Cluster for Racks {
    fn get<'a>(&'a self, path: &'a str) -> Call<'a, Value> {
        let nodes = self.nodes.lock().unwrap();
        let labelled =
            |key: &str| nodes.values().filter(|it| it["metadata"]["labels"][key].is_string()).collect::<Vec<_>>();
        Box::pin(ready(match path.split_once("?labelSelector=") {
            Some((_, key)) => Ok(json!({"items": labelled(key)})),
            None => nodes.get(path).cloned().ok_or(Error::NotFound),
        }))
    }

    fn create<'a>(&'a self, collection: &'a str, object: &'a Value) -> Call<'a, ()> {
        let path = format!("{collection}/{}", object["metadata"]["name"].as_str().unwrap());
        self.nodes.lock().unwrap().entry(path).or_insert(object.clone());
        Box::pin(ready(Ok(())))
    }

    fn patch<'a>(&'a self, path: &'a str, _: &'a Value) -> Call<'a, ()> {
        panic!("Acme has no reason to patch {path}")
    }

    fn delete<'a>(&'a self, path: &'a str) -> Call<'a, ()> {
        Box::pin(ready(self.nodes.lock().unwrap().remove(path).map(drop).ok_or(Error::NotFound)))
    }

    fn certificate_authority(&self) -> Option<String> {
        None
    }
}

impl Bench for Racks {
    fn connect(&self) -> Call<'_, Arc<dyn Provider>> {
        Box::pin(async { Acme.connect(&Settings::default(), Arc::new(self.clone())).await })
    }

    fn class(&self) -> Call<'_, NodeClass> {
        Box::pin(ready(Ok(NodeClass { name: "default".into(), ..NodeClass::default() })))
    }

    /// Acme's racks never fill up, so a shortage is a claim for a rack that it lacks.
    fn adapt(&self, mut claim: Claim) -> Call<'_, Claim> {
        let rack = if self.are_full.load(Ordering::Relaxed) { "east" } else { "north" };
        claim.requirements.push(Requirement::equals(keys::ZONE, rack).into());
        Box::pin(ready(Ok(claim)))
    }

    fn count(&self) -> Call<'_, usize> {
        Box::pin(ready(Ok(self.nodes.lock().unwrap().len())))
    }

    fn more_than_a_page(&self) -> usize {
        2
    }

    fn plant_foreign(&self) -> Call<'_, Vec<Text>> {
        Box::pin(async {
            let node = json!({"metadata": {"name": "other"}, "spec": {"providerID": "acme:///other"}});
            self.create("/api/v1/nodes", &node).await.map(|()| vec!["acme:///other".into()])
        })
    }

    fn sell_out(&self) -> Call<'_, ()> {
        self.are_full.store(true, Ordering::Relaxed);
        Box::pin(ready(Ok(())))
    }

    fn pause(&self) -> Call<'_, ()> {
        Box::pin(ready(Ok(())))
    }
}

#[tokio::test]
async fn acme_conforms() {
    assert_eq!(conformance::check(&Racks::default()).await, Ok(()));
}
