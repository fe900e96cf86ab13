//! `tenon crds`.

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};
use tenon_api::schema::rule;
use tenon_provider::Plugin;

use crate::{providers::Providers, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Also print this provider's NodeClass, and let pools and claims use only the labels that it has
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
}

pub fn run(args: Args, providers: &Providers) -> Result<()> {
    let definitions = match args.provider {
        None => tenon_api::core_crds(),
        Some(name) => of(providers.choose(&name)?)?,
    };
    let documents = definitions.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
    Ok(terminal::print(|out| documents.iter().try_for_each(|document| write!(out, "---\n{document}")))?)
}

/// The provider's variants of the core definitions, and then its NodeClass.
pub fn of(plugin: &dyn Plugin) -> Result<Vec<CustomResourceDefinition>> {
    let mut definitions: Vec<_> = tenon_api::core_crds().iter().map(|definition| json!(definition)).collect();
    let restrictions = restrictions(plugin);
    for definition in &mut definitions {
        let Some(spec) = definition.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec") else {
            continue;
        };
        for Restriction { refuses, message } in &restrictions {
            let (key, keys) = (format!("!({})", refuses("self")), format!("!self.exists(key, {})", refuses("key")));
            for (path, expression) in [(REQUIREMENT_KEY, &key), (TEMPLATE_KEY, &key), (TEMPLATE_LABELS, &keys)] {
                let rules = spec.pointer_mut(path).and_then(|field| field["x-kubernetes-validations"].as_array_mut());
                rules.into_iter().for_each(|rules| rules.push(rule(expression, message)));
            }
        }
    }
    definitions.push(plugin.node_class_definition());
    let broken = || format!("the provider {} gives no valid definition of its NodeClass", plugin.name());
    serde_json::from_value(Value::Array(definitions)).with_context(broken)
}

const REQUIREMENT_KEY: &str = "/properties/requirements/items/properties/key";
const TEMPLATE_KEY: &str = "/properties/template/properties/spec/properties/requirements/items/properties/key";
const TEMPLATE_LABELS: &str = "/properties/template/properties/metadata/properties/labels";

struct Restriction {
    /// The CEL condition under which the key in a variable is refused.
    refuses: Box<dyn Fn(&str) -> String>,
    message: String,
}

fn restrictions(plugin: &dyn Plugin) -> Vec<Restriction> {
    let (class, mut keys) = (plugin.node_class_kind(), plugin.label_keys());
    let own_domain = (!keys.is_empty()).then_some(class.group);
    // Every claim has it.
    let class_key = format!("{}/{}", class.group, class.kind.to_lowercase());
    keys.push(&class_key);
    keys.sort_unstable();
    keys.dedup();
    let restriction = |reserved: &'static str| {
        if !reserved.contains('.') {
            let message = format!("the provider sets the label {reserved} itself; use another");
            return Restriction { refuses: Box::new(move |key| format!("{key} == {}", json!(reserved))), message };
        }
        let is_under = |key: &&&str| key.split('/').next().is_some_and(|prefix| prefix.ends_with(reserved));
        // A JSON string or list is also a CEL literal.
        let allowed = json!(keys.iter().filter(is_under).collect::<Vec<_>>());
        let pattern = json!(format!("^[^/]*{}(/|$)", reserved.replace('.', "[.]")));
        Restriction {
            refuses: Box::new(move |key| format!("{key}.matches({pattern}) && !({key} in {allowed})")),
            message: format!("the provider has no such label under {reserved}; correct it or use a prefix of your own"),
        }
    };
    own_domain.into_iter().chain(plugin.reserved_labels()).map(restriction).collect()
}
