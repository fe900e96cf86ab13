//! Names and budgets that an API server would refuse.

use super::*;

fn refusal(text: &str) -> String {
    snapshot(text).expect_err(text).to_string()
}

#[test]
fn a_name_that_no_cluster_takes_is_refused() {
    let pool = |name: &str| SAMPLE.replace("{name: default}\nspec", &format!("{{name: {}}}\nspec", json!(name)));
    for name in ["my pool", "pool\u{1b}[2J", "pool\n", "Pool", "pool-", "a/b"] {
        let message = refusal(&pool(name));
        assert!(message.starts_with("sample.yaml:4: NodePool ") && message.contains("metadata.name"), "{message}");
        assert!(!message.contains('\u{1b}'), "{message:?}");
    }
    assert!(snapshot(&pool("gpu.team-1")).is_ok());
    assert!(refusal(&SAMPLE.replace("name: db,", "name: my db,")).contains("metadata.name: has a space"));
    assert!(refusal(&SAMPLE.replace("name: db,", "name: db, namespace: a b,")).contains("metadata.namespace"));
}

#[test]
fn a_disruption_budget_takes_one_number_or_percentage() {
    let budget = |spec: Value| {
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec})
            .to_string()
    };
    for field in ["minAvailable", "maxUnavailable"] {
        for amount in [json!("n/a"), json!(""), json!(-1), json!(1.5), json!("101%"), json!("%")] {
            let message = refusal(&budget(json!({field: amount})));
            assert!(message.contains(&format!("PodDisruptionBudget default/web: spec.{field}")), "{message}");
        }
        for amount in [json!(0), json!(200), json!("2"), json!("100%"), json!(null)] {
            assert!(snapshot(&budget(json!({field: amount}))).is_ok(), "{amount}");
        }
    }
    assert!(refusal(&budget(json!({"minAvailable": 1, "maxUnavailable": 1}))).contains("remove one of the two"));
}
