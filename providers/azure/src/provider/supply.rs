//! Keeps each NodeClass's catalog up to date, and remembers what is sold out.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tenon_provider::{Catalog, Error, Market, NodeClass, Text};
use tokio::time::Instant;

use super::Aks;
use crate::{
    api::Prices,
    arm::Fault,
    cache::{Cache, locked},
    catalog::{self, Quota, Shortage, Size, Supply, Survey},
    class::Class,
};

const SURVEY_AGE: Duration = Duration::from_hours(12);
const QUOTA_AGE: Duration = Duration::from_mins(10);
/// An older quota might withhold what has long been free.
const OLDEST_QUOTA: Duration = Duration::from_mins(30);

#[derive(Default)]
pub struct Stock {
    sizes: Cache<Vec<Size>>,
    prices: Cache<Prices>,
    quota: Cache<Quota>,
    /// Each with the time at which it is forgotten.
    shortages: Mutex<Vec<(Shortage, Instant)>>,
    /// By the NodeClass's name.
    catalogs: Mutex<BTreeMap<Text, (Sources, Arc<Catalog>)>>,
}

/// All that a catalog depends on.
struct Sources {
    class: NodeClass,
    sizes: Arc<Vec<Size>>,
    prices: Option<Arc<Prices>>,
    quota: Option<Arc<Quota>>,
    shortages: Vec<Shortage>,
}

impl PartialEq for Sources {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.sizes, &other.sizes)
            && self.prices.as_ref().map(Arc::as_ptr) == other.prices.as_ref().map(Arc::as_ptr)
            && (&self.class, &self.quota, &self.shortages) == (&other.class, &other.quota, &other.shortages)
    }
}

impl Stock {
    pub fn forget(&self, class: &NodeClass) {
        locked(&self.catalogs).remove(&class.name);
    }

    fn shortages(&self) -> Vec<Shortage> {
        let mut shortages = locked(&self.shortages);
        shortages.retain(|(_, until)| Instant::now() < *until);
        shortages.iter().map(|(shortage, _)| shortage.clone()).collect()
    }
}

impl Aks {
    pub(super) async fn current_catalog(&self, class: &NodeClass) -> Result<Arc<Catalog>, Error> {
        let (stock, region) = (&self.stock, self.region());
        let (sizes, (), ()) = tokio::join!(
            stock.sizes.latest(SURVEY_AGE, region.sizes()),
            stock.prices.renew(SURVEY_AGE, region.prices()),
            stock.quota.renew(QUOTA_AGE, region.quota()),
        );
        self.catalog_from(class, sizes?)
    }

    /// A launch does not wait for prices or quota to be renewed.
    pub(super) async fn known_catalog(&self, class: &NodeClass) -> Result<Arc<Catalog>, Error> {
        let is_known = locked(&self.stock.catalogs).contains_key(&class.name);
        if is_known { self.catalog_from(class, self.sizes().await?) } else { self.current_catalog(class).await }
    }

    pub(super) async fn sizes(&self) -> Result<Arc<Vec<Size>>, Error> {
        Ok(self.stock.sizes.fresh(Duration::MAX, self.region().sizes()).await?)
    }

    /// If the fault means that capacity is short, remembers that, and returns what is sold out.
    pub(super) async fn note_shortage(&self, fault: &Fault, tried: &Market) -> Result<Option<Vec<Market>>, Error> {
        let survey = self.survey(&self.sizes().await?, None);
        let Some(size) = survey.size(&tried.instance_type) else { return Ok(None) };
        let diagnose = |fault: &Fault| Shortage::diagnose(fault.code(), fault.message(), size, tried);
        let Some(shortage) = diagnose(fault.cause()).or_else(|| diagnose(fault)) else { return Ok(None) };
        let sold_out = shortage.sold_out(&survey);
        // One failed machine is seen many times.
        if !self.stock.shortages().contains(&shortage) {
            let minutes = shortage.lifetime.as_secs() / 60;
            tracing::info!(reason = shortage.reason, size = size.name, zone = %tried.zone, minutes, "capacity is short");
            let until = Instant::now() + shortage.lifetime;
            locked(&self.stock.shortages).push((shortage, until));
        }
        Ok(Some(sold_out))
    }

    fn survey(&self, sizes: &[Size], prices: Option<&Prices>) -> Survey {
        Survey::new(&self.options.account.location, sizes.to_vec(), prices.cloned().unwrap_or_default())
    }

    fn catalog_from(&self, class: &NodeClass, sizes: Arc<Vec<Size>>) -> Result<Arc<Catalog>, Error> {
        let stock = &self.stock;
        let (prices, quota) = (stock.prices.peek(Duration::MAX), stock.quota.peek(OLDEST_QUOTA));
        let sources = Sources { class: class.clone(), sizes, prices, quota, shortages: stock.shortages() };
        let mut catalogs = locked(&stock.catalogs);
        let earlier = match catalogs.get(&class.name) {
            Some((known, catalog)) if *known == sources => return Ok(catalog.clone()),
            earlier => earlier.map(|(_, catalog)| catalog.clone()),
        };
        let survey = self.survey(&sources.sizes, sources.prices.as_deref());
        let supply = Supply { quota: sources.quota.as_deref(), shortages: &sources.shortages };
        let built = catalog::build(&survey, &Class::parse(class)?, &self.options.nodes, &supply);
        let catalog = earlier.filter(|earlier| **earlier == built).unwrap_or_else(|| Arc::new(built));
        catalogs.insert(class.name.clone(), (sources, catalog.clone()));
        Ok(catalog)
    }
}
