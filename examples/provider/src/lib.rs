//! Acme rents out servers in racks. It is made up: a server is only a Node object.

mod class;
mod notices;
mod servers;

use std::sync::Arc;

use serde_json::Value;
use tenon::provider::{Call, Catalog, Cluster, Error, NodeClass, NodeClassKind, Plugin, Provider, Setting, Settings};

use crate::{class::Spec, notices::Notices, servers::Servers};

const PRICE: Setting = Setting::new("acme-price", "ACME_PRICE", "What one CPU costs for an hour").or("0.02");
const NOTICES: Setting =
    Setting::new("acme-notices", "ACME_NOTICES", "A folder in which a file named after a server recalls it");

pub struct Acme;

fn price(settings: &Settings) -> Result<f64, Error> {
    let price = Some(settings.parse::<f64>(&PRICE)?).filter(|price| price.is_finite() && *price >= 0.0);
    price.ok_or_else(|| PRICE.invalid("write a number that is 0 or more"))
}

impl Plugin for Acme {
    fn name(&self) -> &'static str {
        "acme"
    }

    fn about(&self) -> &'static str {
        "Made-up servers in racks"
    }

    fn node_class_kind(&self) -> NodeClassKind {
        class::KIND
    }

    fn node_class_definition(&self) -> Value {
        class::definition()
    }

    fn label_keys(&self) -> Vec<&'static str> {
        vec![class::CPUS_LABEL]
    }

    fn settings(&self) -> Vec<Setting> {
        vec![PRICE, NOTICES]
    }

    fn connect<'a>(&'a self, settings: &'a Settings, cluster: Arc<dyn Cluster>) -> Call<'a, Arc<dyn Provider>> {
        Box::pin(async move {
            let notices = settings.get(&NOTICES).map(Notices::new);
            Ok(Arc::new(Servers::new(cluster, price(settings)?, notices)) as Arc<dyn Provider>)
        })
    }

    fn offline_catalog(
        &self,
        settings: &Settings,
        class: Option<&NodeClass>,
        _saved: Option<&Value>,
    ) -> Result<Catalog, Error> {
        let spec = class.map_or_else(|| Ok(Spec::default()), Spec::of)?;
        match spec.resolve().conditions.into_iter().find_map(|condition| condition.failure) {
            Some((_, message)) => Err(Error::NodeClassNotReady(message)),
            None => Ok(spec.catalog(price(settings)?)),
        }
    }

    fn is_simulated(&self) -> bool {
        true
    }
}
