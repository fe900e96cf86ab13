use std::sync::Arc;

use clap::CommandFactory;
use serde_json::Value;
use tenon_provider::{Call, Catalog, Cluster, Error, NodeClass, NodeClassKind, Provider, Text};

use super::*;
use crate::Cli;

/// Its catalog records `spec.size`, and nothing else of a class.
pub struct Fake(pub &'static str, pub Vec<Setting>);

impl Plugin for Fake {
    fn name(&self) -> &'static str {
        self.0
    }

    fn about(&self) -> &'static str {
        "Nothing"
    }

    fn node_class_kind(&self) -> NodeClassKind {
        NodeClassKind { group: "example.com", version: "v1", kind: "FakeNodeClass", plural: "fakenodeclasses" }
    }

    fn node_class_definition(&self) -> Value {
        Value::Null
    }

    fn settings(&self) -> Vec<Setting> {
        self.1.clone()
    }

    fn connect<'a>(&'a self, _: &'a Settings, _: Arc<dyn Cluster>) -> Call<'a, Arc<dyn Provider>> {
        unreachable!("these tests start no controller")
    }

    fn offline_catalog(&self, _: &Settings, class: Option<&NodeClass>, _: Option<&Value>) -> Result<Catalog, Error> {
        let size = class.map(|class| Text::from(class.spec["size"].to_string()));
        Ok(Catalog { provider_keys: size.into_iter().collect(), ..Catalog::default() })
    }
}

fn parse(fakes: [Fake; 2], args: &str) -> Result<Providers> {
    let plugins = Vec::from(fakes.map(|fake| Box::new(fake) as Box<dyn Plugin>)).leak();
    let matches = flags::add(Cli::command(), plugins)?.try_get_matches_from(format!("tenon {args}").split(' '))?;
    Ok(Providers::new(plugins, &matches))
}

fn setting(flag: &'static str) -> Setting {
    Setting::new(flag, "TENON_TEST_UNSET", "Some setting")
}

#[test]
fn a_shared_flag_has_each_providers_own_default_and_variable() -> Result<()> {
    let path = env::var("PATH")?;
    let (one, other) = (setting("region").or("north"), Setting::new("region", "PATH", "Where").or("south"));
    for (args, expected) in [("plan", ["north", path.as_str()]), ("plan --region -east", ["-east", "-east"])] {
        let providers = parse([Fake("one", vec![one]), Fake("other", vec![other])], args)?;
        for ((name, setting), expected) in [("one", one), ("other", other)].into_iter().zip(expected) {
            assert_eq!(providers.settings(providers.choose(name)?)?.get(&setting), Some(expected));
        }
    }
    Ok(())
}

#[test]
fn a_mistake_in_a_plugin_is_an_error() {
    for (name, flag, problem) in [
        ("other", "steering", "the provider other has a flag --steering, and so has `tenon run`"),
        ("other", "context", "so has `tenon preflight`"),
        ("other", "help", "has a flag --help"),
        ("other", "--region", "start it with a letter"),
        ("one", "region", "two providers are named one"),
    ] {
        let error = parse([Fake("one", Vec::new()), Fake(name, vec![setting(flag)])], "crds").err().unwrap();
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
fn a_flag_does_not_swallow_the_next() {
    let fakes = [Fake("one", vec![setting("region")]), Fake("other", Vec::new())];
    let error = parse(fakes, "plan --region --pause-disruption").err().unwrap();
    assert!(error.to_string().contains("give this one a value"), "{error}");
}
