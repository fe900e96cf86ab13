//! One provider's offline catalogs, each made and held once.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Value, json};
use tenon_provider::{Catalog, Error, NodeClass, Plugin, Settings};

pub struct Offline {
    pub plugin: &'static dyn Plugin,
    settings: Settings,
    survey: Option<Value>,
    by_content: HashMap<Option<String>, Arc<Catalog>>,
    /// Classes that differ, say in their tags, often have the same catalog.
    distinct: Vec<Arc<Catalog>>,
}

impl Offline {
    pub fn new(plugin: &'static dyn Plugin, settings: Settings, survey: Option<Value>) -> Self {
        Self { plugin, settings, survey, by_content: HashMap::new(), distinct: Vec::new() }
    }

    pub fn caveat(&self) -> Option<&'static str> {
        self.plugin.offline_caveat().filter(|_| self.survey.is_none())
    }

    pub fn catalog(&mut self, class: Option<&NodeClass>) -> Result<Arc<Catalog>, Error> {
        let content = class.map(|class| json!([class.spec, class.status, class.annotations]).to_string());
        if let Some(known) = self.by_content.get(&content) {
            return Ok(known.clone());
        }
        let made = self.plugin.offline_catalog(&self.settings, class, self.survey.as_ref())?;
        let catalog = self.distinct.iter().find(|known| ***known == made).cloned().unwrap_or_else(|| {
            let catalog = Arc::new(made);
            self.distinct.push(catalog.clone());
            catalog
        });
        self.by_content.insert(content, catalog.clone());
        Ok(catalog)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers::tests::Fake;

    #[test]
    fn classes_with_equal_catalogs_share_one_allocation() {
        let mut offline = Offline::new(Box::leak(Box::new(Fake("fake", Vec::new()))), Settings::default(), None);
        let specs = [json!({"size": 1}), json!({"size": 1}), json!({"size": 1, "tag": "a"}), json!({"size": 2})];
        let [first, others @ ..] =
            specs.map(|spec| offline.catalog(Some(&NodeClass { spec, ..NodeClass::default() })).unwrap());
        assert_eq!(others.map(|other| Arc::ptr_eq(&first, &other)), [true, true, false]);
    }
}
