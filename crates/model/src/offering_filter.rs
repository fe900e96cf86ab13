//! Which offerings a claim's or a pool's requirements allow.

use std::collections::BTreeSet;

use crate::{Catalog, InstanceType, Labels, Offering, Operator, Requirement, keys};

/// Requirements, prepared for the offerings of one catalog.
///
/// A requirement is judged by the offering's own label. Where the offering has none:
/// - a key in [`Catalog::provider_keys`] is absent, since only the provider may set it;
/// - a key that other offerings carry has the claim's value, if there is one;
/// - any other key is no obstacle, since it becomes a label of the node.
pub struct OfferingFilter<'a> {
    /// Apart from the other requirements, because it can list hundreds of names.
    type_names: Option<BTreeSet<&'a str>>,
    rules: Vec<Rule<'a>>,
}

struct Rule<'a> {
    key: &'a str,
    requirement: &'a Requirement,
    passes_without_label: bool,
}

impl<'a> OfferingFilter<'a> {
    /// `labels` are those that the claim gives its node.
    pub fn new(catalog: &Catalog, requirements: impl IntoIterator<Item = &'a Requirement>, labels: &Labels) -> Self {
        let mut filter = Self { type_names: None, rules: Vec::new() };
        for requirement in requirements {
            let key = keys::stable_label(&requirement.key);
            if key == keys::INSTANCE_TYPE && requirement.operator == Operator::In && filter.type_names.is_none() {
                filter.type_names = Some(requirement.values.iter().map(|name| name.as_str()).collect());
                continue;
            }
            let passes_without_label = if catalog.provider_keys.contains(key) {
                requirement.allows(None)
            } else {
                requirement.allows(labels.get(key).map(|value| value.as_str())) || !is_carried(catalog, key)
            };
            filter.rules.push(Rule { key, requirement, passes_without_label });
        }
        filter
    }

    /// The type's offerings that meet every requirement, available or not.
    pub fn offerings<'t>(&self, instance_type: &'t InstanceType) -> impl Iterator<Item = &'t Offering> {
        let offerings = if self.lists(instance_type) { instance_type.offerings.as_slice() } else { &[] };
        offerings.iter().filter(move |offering| self.meets_rules(instance_type, offering))
    }

    pub fn allows(&self, instance_type: &InstanceType, offering: &Offering) -> bool {
        self.lists(instance_type) && self.meets_rules(instance_type, offering)
    }

    fn lists(&self, instance_type: &InstanceType) -> bool {
        self.type_names.as_ref().is_none_or(|names| names.contains(instance_type.name.as_str()))
    }

    fn meets_rules(&self, instance_type: &InstanceType, offering: &Offering) -> bool {
        self.rules.iter().all(|rule| match instance_type.label(offering, rule.key) {
            Some(value) => rule.requirement.allows(Some(value)),
            None => rule.passes_without_label,
        })
    }
}

fn is_carried(catalog: &Catalog, key: &str) -> bool {
    catalog.types.iter().any(|instance_type| {
        instance_type.labels.contains_key(key)
            || instance_type.offerings.iter().any(|offering| offering.labels.contains_key(key))
    })
}

#[cfg(test)]
mod tests {
    use super::{Operator::*, *};

    fn labels(pairs: &[(&str, &str)]) -> Labels {
        pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
    }

    #[test]
    fn a_missing_label_is_judged_by_who_may_set_it() {
        let instance_type = |name: &str, own| InstanceType {
            name: name.into(),
            labels: labels(own),
            offerings: vec![Offering { labels: labels(&[(keys::ZONE, "a")]).into(), ..Offering::default() }],
            ..InstanceType::default()
        };
        let catalog = Catalog {
            types: vec![
                instance_type("plain", &[("family", "m")]),
                instance_type("gpu", &[("family", "p"), ("gpu", "x")]),
            ],
            provider_keys: ["family".into(), "fips".into()].into(),
            ..Catalog::default()
        };
        let cases: [(_, _, _, &[_], &[&str]); 11] = [
            ("family", In, "p", &[], &["gpu"]),
            ("family", In, "unknown", &[], &[]),
            ("fips", In, "true", &[("fips", "true")], &[]),
            ("fips", NotIn, "true", &[], &["plain", "gpu"]),
            ("gpu", In, "x", &[], &["gpu"]),
            ("gpu", NotIn, "x", &[], &["plain"]),
            ("gpu", In, "y", &[("gpu", "y")], &["plain"]),
            ("team", In, "shop", &[], &["plain", "gpu"]),
            ("beta.kubernetes.io/instance-type", In, "gpu", &[], &["gpu"]),
            ("failure-domain.beta.kubernetes.io/zone", In, "b", &[], &[]),
            (keys::ZONE, In, "a", &[], &["plain", "gpu"]),
        ];
        for (key, operator, value, claims_labels, expected) in cases {
            let requirement = Requirement::new(key, operator, [value]);
            let filter = OfferingFilter::new(&catalog, [&requirement], &labels(claims_labels));
            let allowed = catalog.types.iter().filter(|it| filter.offerings(it).next().is_some());
            assert_eq!(allowed.map(|it| it.name.as_str()).collect::<Vec<_>>(), expected, "{requirement}");
        }
    }
}
