//! Label selectors and node selectors as requirements.

use tenon_model::{Labels, NodeTerm, Operator, Requirement, keys};

use crate::{
    error::{FieldError, each},
    object::{Expression, LabelSelector, NodeSelector, NodeSelectorTerm},
};

fn requirement(key: &str, expression: &Expression) -> Result<Requirement, FieldError> {
    let values = &expression.values;
    let is_one_number = || matches!(values.as_slice(), [value] if value.parse::<i64>().is_ok());
    let operator = match expression.operator.as_str() {
        "In" | "NotIn" if values.is_empty() => return Err(FieldError::new("values", "list at least one value")),
        "Gt" | "Lt" if !is_one_number() => return Err(FieldError::new("values", "write exactly one whole number")),
        "In" => Operator::In,
        "NotIn" => Operator::NotIn,
        "Exists" => Operator::Exists,
        "DoesNotExist" => Operator::DoesNotExist,
        "Gt" => Operator::Gt,
        "Lt" => Operator::Lt,
        other => return Err(FieldError::not_one_of("operator", other, "In, NotIn, Exists, DoesNotExist, Gt or Lt")),
    };
    Ok(Requirement::new(key, operator, values.iter().cloned()))
}

pub(crate) fn equalities(labels: &Labels) -> Vec<Requirement> {
    labels.iter().map(|(key, value)| Requirement::equals(key.clone(), value.clone())).collect()
}

pub(crate) fn label_requirements(selector: &LabelSelector) -> Result<Vec<Requirement>, FieldError> {
    let mut requirements = equalities(&selector.match_labels);
    requirements.extend(each("matchExpressions", &selector.match_expressions, |item| requirement(&item.key, item))?);
    Ok(requirements)
}

pub(crate) fn node_equalities(labels: &Labels) -> NodeTerm {
    labels.iter().map(|(key, value)| Requirement::equals(keys::stable_label(key), value.clone())).collect()
}

pub(crate) fn node_term(term: &NodeSelectorTerm) -> Result<NodeTerm, FieldError> {
    let mut requirements =
        each("matchExpressions", &term.match_expressions, |item| requirement(keys::stable_label(&item.key), item))?;
    // The only field that can be matched is the node's name.
    requirements.extend(each("matchFields", &term.match_fields, |item| requirement(keys::NODE_NAME, item))?);
    Ok(requirements)
}

/// An empty term matches no node, and so does a selector without terms.
pub(crate) fn node_terms(selector: &NodeSelector) -> Result<Vec<NodeTerm>, FieldError> {
    let mut terms = each("nodeSelectorTerms", &selector.node_selector_terms, node_term)?;
    terms.retain(|term| !term.is_empty());
    if terms.is_empty() {
        terms.push(vec![Requirement { key: keys::HOSTNAME.into(), operator: Operator::In, values: Vec::new() }]);
    }
    Ok(terms)
}
