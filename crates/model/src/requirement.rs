//! Conditions on labels.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{Text, keys};

pub type Labels = BTreeMap<Text, Text>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    Gte,
    Lte,
}

/// One condition on one label, with the meaning that Kubernetes' selectors give it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub key: Text,
    pub operator: Operator,
    pub values: Vec<Text>,
}

impl Requirement {
    pub fn new<V: Into<Text>>(key: impl Into<Text>, operator: Operator, values: impl IntoIterator<Item = V>) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    pub fn equals(key: impl Into<Text>, value: impl Into<Text>) -> Self {
        Self::new(key, Operator::In, [value])
    }

    /// Whether a label with this value, or no such label, passes.
    pub fn allows(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.bound()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
            Operator::Gte => order().is_some_and(|order| order.is_ge()),
            Operator::Lte => order().is_some_and(|order| order.is_le()),
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.allows(labels.get(&self.key).map(Text::as_str))
    }

    /// Like [`Self::matches`], for a Node, which can also be selected by its name.
    pub fn matches_node(&self, name: &str, labels: &Labels) -> bool {
        if self.key == keys::NODE_NAME { self.allows(Some(name)) } else { self.matches(labels) }
    }

    /// It lists nodes by name or host name, so no new node can meet it.
    pub fn names_nodes(&self) -> bool {
        self.operator == Operator::In && (self.key == keys::HOSTNAME || self.key == keys::NODE_NAME)
    }

    fn bound(&self) -> Option<i64> {
        self.values.first()?.parse().ok()
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.operator, self.values.as_slice()) {
            (Operator::In, [value]) => write!(f, "{}={value}", self.key),
            (operator, []) => write!(f, "{} {operator:?}", self.key),
            (operator, values) => write!(f, "{} {operator:?} [{}]", self.key, values.join(", ")),
        }
    }
}

/// What several requirements on one key leave possible.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueSet {
    only: Option<BTreeSet<Text>>,
    except: BTreeSet<Text>,
    at_least: Option<i64>,
    at_most: Option<i64>,
    may_be_absent: bool,
}

impl Default for ValueSet {
    fn default() -> Self {
        Self { only: None, except: BTreeSet::new(), at_least: None, at_most: None, may_be_absent: true }
    }
}

impl ValueSet {
    /// Merges requirements key by key.
    pub fn by_key<'a>(requirements: impl IntoIterator<Item = &'a Requirement>) -> BTreeMap<Text, Self> {
        let mut sets = BTreeMap::<Text, Self>::new();
        for requirement in requirements {
            sets.entry(requirement.key.clone()).or_default().narrow(requirement);
        }
        sets
    }

    pub fn narrow(&mut self, requirement: &Requirement) {
        self.may_be_absent &= requirement.allows(None);
        let values = requirement.values.iter().cloned();
        match (requirement.operator, requirement.bound()) {
            (Operator::In, _) if self.only.is_none() => self.only = Some(values.collect()),
            (Operator::In | Operator::Exists, _) => {}
            (Operator::NotIn, _) => self.except.extend(values),
            (Operator::DoesNotExist, _) | (_, None) => self.only = Some(BTreeSet::new()),
            (Operator::Gt, Some(bound)) => self.at_least = self.at_least.max(Some(bound.saturating_add(1))),
            (Operator::Gte, Some(bound)) => self.at_least = self.at_least.max(Some(bound)),
            (Operator::Lt | Operator::Lte, Some(bound)) => {
                let bound = bound.saturating_sub((requirement.operator == Operator::Lt).into());
                self.at_most = Some(self.at_most.map_or(bound, |known| known.min(bound)));
            }
        }
        if let Some(mut only) = self.only.take() {
            only.retain(|value| requirement.allows(Some(value)) && self.contains(value));
            self.only = Some(only);
        }
    }

    pub fn contains(&self, value: &str) -> bool {
        let unbounded = self.at_least.is_none() && self.at_most.is_none();
        let range = self.at_least.unwrap_or(i64::MIN)..=self.at_most.unwrap_or(i64::MAX);
        self.only.as_ref().is_none_or(|only| only.contains(value))
            && !self.except.contains(value)
            && (unbounded || value.parse().is_ok_and(|number: i64| range.contains(&number)))
    }

    /// Every possible value, if the requirements list them.
    pub fn listed(&self) -> Option<&BTreeSet<Text>> {
        self.only.as_ref()
    }

    /// The first listed value, or else the smallest whole number that passes.
    pub fn example(&self) -> Option<Text> {
        if let Some(only) = &self.only {
            return only.first().cloned();
        }
        let numbers = self.at_least.unwrap_or(0).max(0)..=self.at_most.unwrap_or(i64::MAX);
        numbers.map(|number| Text::from(number.to_string())).find(|value| !self.except.contains(value))
    }

    /// The fewest requirements with the same meaning, in the operators that a NodeClaim uses.
    pub fn to_requirements(&self, key: &Text) -> Vec<Requirement> {
        let requirement = |operator, values: Vec<Text>| Requirement { key: key.clone(), operator, values };
        match &self.only {
            Some(only) if only.is_empty() => return vec![requirement(Operator::DoesNotExist, Vec::new())],
            Some(only) => return vec![requirement(Operator::In, only.iter().cloned().collect())],
            None => {}
        }
        let mut requirements: Vec<_> = [(Operator::Gte, self.at_least), (Operator::Lte, self.at_most)]
            .into_iter()
            .filter_map(|(operator, bound)| Some(requirement(operator, vec![bound?.max(0).to_string().into()])))
            .collect();
        if requirements.is_empty() && !self.may_be_absent {
            requirements.push(requirement(Operator::Exists, Vec::new()));
        }
        if !self.except.is_empty() {
            requirements.push(requirement(Operator::NotIn, self.except.iter().cloned().collect()));
        }
        requirements
    }
}

#[cfg(test)]
mod tests {
    use super::{Operator::*, *};

    #[test]
    fn a_merged_set_means_the_same_as_its_parts() {
        let parts = [
            (In, vec!["1", "2", "x"]),
            (In, vec!["2", "3"]),
            (NotIn, vec!["2"]),
            (Exists, vec![]),
            (DoesNotExist, vec![]),
            (Gt, vec!["1"]),
            (Lt, vec!["3"]),
            (Gte, vec!["3"]),
            (Lte, vec!["1"]),
        ]
        .map(|(operator, values)| Requirement::new("k", operator, values));
        for pair in parts.iter().flat_map(|first| parts.iter().map(move |second| [first, second])) {
            let set = &ValueSet::by_key(pair)["k"];
            let written = set.to_requirements(&"k".into());
            for value in ["0", "1", "2", "3", "4", "x"] {
                let expected = pair.iter().all(|part| part.allows(Some(value)));
                assert_eq!(set.contains(value), expected, "{pair:?} on {value}");
                assert_eq!(written.iter().all(|part| part.allows(Some(value))), expected, "{written:?} on {value}");
            }
            assert!(set.example().is_none_or(|value| set.contains(&value)));
        }
    }

    #[test]
    fn only_negative_operators_accept_a_missing_label() {
        for operator in [In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte, Lte] {
            assert_eq!(Requirement::new("k", operator, ["1"]).allows(None), matches!(operator, NotIn | DoesNotExist));
        }
    }
}
