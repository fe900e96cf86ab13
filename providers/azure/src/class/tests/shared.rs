use std::fs;

use super::*;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data");

#[test]
#[ignore = "needs ../shared"]
fn every_example_class_is_valid() {
    let mut classes = 0;
    for entry in walkdir::WalkDir::new(format!("{DATA}/manifests")) {
        let path = entry.unwrap().into_path();
        let is_yaml = path.extension().is_some_and(|it| it == "yaml");
        let text = if is_yaml { fs::read_to_string(&path).unwrap() } else { continue };
        for document in text.split("\n---").filter(|it| it.lines().any(|line| line == "kind: AKSNodeClass")) {
            let object: Value = serde_saphyr::from_str(document).unwrap();
            read(object["spec"].clone()).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            classes += 1;
        }
    }
    assert!(classes >= 6, "{classes}");
}

/// Each constraint after its path, without what is worded differently on purpose.
fn constraints(path: &str, value: &Value, found: &mut Vec<String>) {
    const PROSE: [&str; 3] = ["description", "deprecationWarning", "x-kubernetes-validations"];
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| !PROSE.contains(&name.as_str())) {
                constraints(&format!("{path}.{name}"), field, found);
            }
        }
        Value::Array(items) => {
            for item in items {
                constraints(&format!("{path}[{}]", item["name"].as_str().unwrap_or_default()), item, found);
            }
        }
        // Conditions' patterns are the core's, which spells them otherwise. The server fills in `listKind`.
        _ if path.contains(".conditions.") && path.ends_with(".pattern") || path.ends_with("listKind") => {}
        Value::Number(number) => found.push(format!("{path}={}", number.as_f64().unwrap())),
        other => found.push(format!("{path}={other}")),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_definition_agrees_with_karpenters() {
    let text = fs::read_to_string(format!("{DATA}/crds/azure/karpenter.azure.com_aksnodeclasses.yaml")).unwrap();
    let [ours, theirs] = [definition(), serde_saphyr::from_str(&text).unwrap()].map(|definition| {
        let mut found = Vec::new();
        constraints("spec", &definition["spec"], &mut found);
        std::collections::BTreeSet::from_iter(found)
    });
    assert!(theirs.len() > 500);
    let (extra, lacking): (Vec<_>, Vec<_>) = (ours.difference(&theirs).collect(), theirs.difference(&ours).collect());
    assert!(extra.is_empty() && lacking.is_empty(), "only ours: {extra:#?}\nonly theirs: {lacking:#?}");
}
