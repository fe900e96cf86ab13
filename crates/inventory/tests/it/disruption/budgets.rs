use tenon_inventory::disruption_problems;
use tenon_model::{BudgetRemaining, Policy};

use super::*;

fn budgeted(budgets: Value) -> Object {
    ready_pool(json!({"spec": {"disruption": {"budgets": budgets}}}))
}

fn fleet(size: usize) -> impl Iterator<Item = Object> {
    (0..size).flat_map(|index| plain(&format!("n{index}")))
}

/// For Empty, Drifted and Underutilized.
fn allowed(input: &DisruptionInput) -> [u32; 3] {
    input.pools["default"].budgets.each_ref().map(|remaining| remaining.nodes)
}

fn freeze(schedule: &str, duration: &str) -> Object {
    budgeted(json!([{"nodes": "0", "schedule": schedule, "duration": duration}]))
}

/// `None` outside the window.
fn frozen_until(pool: &Object, now: &str) -> Option<String> {
    let BudgetRemaining { nodes, until, .. } =
        disruption_input([pool.clone()], now).pools["default"].budgets[0].clone();
    (nodes == 0).then(|| until.map_or("ever".into(), |until| until.to_string()))
}

#[test]
fn the_strictest_budget_for_each_reason_counts() {
    let budgets = json!([{"nodes": "21%", "reasons": ["Empty", "Drifted"]}, {"nodes": "1", "reasons": ["Drifted"]}]);
    let input = disruption_input(fleet(10).chain([budgeted(budgets)]), START);
    assert_eq!(allowed(&input), [3, 1, u32::MAX]);
    assert_eq!(input.pools["default"].budgets[1].source.to_string(), r#"spec.disruption.budgets[1] (nodes: "1")"#);
}

#[test]
fn nodes_that_are_leaving_or_not_ready_use_up_allowance() {
    let deleted = json!({"metadata": {"deletionTimestamp": START}});
    let taint = json!({"spec": {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}});
    for (node, claim, left) in [
        (json!({}), json!({}), 5),
        (taint, json!({}), 4),
        (json!({}), deleted.clone(), 4),
        (json!({}), conditions(&["Initialized", "DisruptionReason"]), 4),
        (conditions(&[]), json!({}), 4),
        // These two are not in the base either.
        (deleted, conditions(&["Initialized", "InstanceTerminating"]), 4),
        (conditions(&[]), conditions(&["Launched"]), 4),
    ] {
        let objects = fleet(4).chain(member("odd", node, claim)).chain([budgeted(json!([{"nodes": "100%"}]))]);
        assert_eq!(allowed(&disruption_input(objects, START)), [left; 3]);
    }
}

#[test]
fn a_window_runs_from_each_firing_until_those_that_adjoin_it_end() {
    for (schedule, duration, now, until) in [
        ("0 9 * * mon-fri", "8h", "2026-01-02T08:59:59Z", None),
        ("0 9 * * mon-fri", "8h", "2026-01-02T09:00:00Z", Some("2026-01-02T17:00:00Z")),
        ("0 9 * * mon-fri", "8h", "2026-01-02T17:00:00Z", None),
        ("0 9 * * mon-fri", "8h", "2026-01-03T10:00:00Z", None),
        ("0 0 * * sat-sun", "24h", "2026-01-03T10:00:00Z", Some("2026-01-05T00:00:00Z")),
        ("30 10 * * 1-7", "1h", "2026-01-04T11:00:00Z", Some("2026-01-04T11:30:00Z")),
        ("5/20 * ? JAN *", "1m", "2026-01-04T11:45:30Z", Some("2026-01-04T11:46:00Z")),
        // A day and a weekday are alternatives, unless one is a plain wildcard.
        ("0 0 15 * fri", "1h", "2026-01-02T00:00:00Z", Some("2026-01-02T01:00:00Z")),
        ("0 0 */2 * fri", "1h", "2026-01-03T00:00:00Z", Some("2026-01-03T01:00:00Z")),
        ("0 0 29 2 *", "20000h", "2026-01-01T00:00:00Z", Some("2026-06-11T08:00:00Z")),
        ("@daily", "24h", "2026-01-01T00:00:00Z", Some("ever")),
    ] {
        assert_eq!(frozen_until(&freeze(schedule, duration), now).as_deref(), until, "{schedule} at {now}");
    }
}

#[test]
fn a_schedule_follows_its_time_zone_through_clock_changes() {
    for (schedule, now, until) in [
        ("0 9 * * *", "2026-03-28T08:00:00Z", Some("2026-03-28T09:00:00Z")),
        ("0 9 * * *", "2026-03-29T07:00:00Z", Some("2026-03-29T08:00:00Z")),
        ("0 9 * * *", "2026-03-29T08:00:00Z", None),
        // 02:30 is skipped in March, and comes twice in October.
        ("30 2 * * *", "2026-03-29T01:29:00Z", None),
        ("30 2 * * *", "2026-03-29T01:30:00Z", Some("2026-03-29T02:30:00Z")),
        ("30 2 * * *", "2026-10-25T01:10:00Z", Some("2026-10-25T01:30:00Z")),
        ("30 2 * * *", "2026-10-25T01:40:00Z", None),
    ] {
        let pool = with(freeze(schedule, "1h"), annotated("tenon.sh/budget-time-zone", "Europe/Berlin"));
        assert_eq!(frozen_until(&pool, now).as_deref(), until, "{schedule} at {now}");
    }
}

#[test]
fn a_setting_that_cannot_be_understood_allows_nothing_and_is_named() {
    let schedules = ["0 24 * * *", "0 0 30 2 *", "*/0 * * * *", "0 5-3 * * *", ", * * * *", "TZ=CET 0 9 * * *"];
    let bad_schedule = |schedule| {
        let budget = json!({"nodes": "5", "reasons": ["Empty"], "schedule": schedule, "duration": "1h"});
        (budgeted(json!([budget])), "spec.disruption.budgets[0].schedule".to_owned())
    };
    let bad_annotation = |name| {
        let key = format!("tenon.sh/{name}");
        (ready_pool(annotated(&key, "Mars/Olympus")), format!("metadata.annotations[{key}]"))
    };
    let annotations = [
        "budget-time-zone",
        "expire-early",
        "pause-disruption",
        "replace-for-daemon-sets",
        "disrupt-local-volumes",
        "disrupt-bare-pods",
    ];
    for (pool, field) in schedules.map(bad_schedule).into_iter().chain(annotations.map(bad_annotation)) {
        let inventory = inventory(Source::Cluster, fleet(1).chain([pool]));
        assert_eq!(allowed(&input_of(&inventory, &at(START))), [0; 3]);
        let problem = disruption_problems(inventory.pool("default").unwrap()).remove(0).to_string();
        assert!(
            problem.starts_with(&format!("NodePool default: {field}: ")) && problem.contains("; write "),
            "{problem}"
        );
    }
}

#[test]
fn a_pool_that_is_paused_deleted_invalid_or_unserved_allows_nothing() {
    let allowed_with = |changes, inputs| {
        let mut inventory = inventory(Source::Cluster, fleet(1));
        inventory.apply(parse(Kind::NodePool, &ready_pool(changes).1)).ok();
        allowed(&input_of(&inventory, &inputs))
    };
    assert_eq!(allowed_with(annotated("tenon.sh/pause-disruption", "false"), at(START)), [1; 3]);
    assert_eq!(allowed_with(annotated("tenon.sh/pause-disruption", "true"), at(START)), [0; 3]);
    assert_eq!(allowed_with(json!({"metadata": {"deletionTimestamp": START}}), at(START)), [0; 3]);
    assert_eq!(allowed_with(json!({"spec": {"weight": 1000}}), at(START)), [0; 3]);
    assert_eq!(allowed_with(json!({}), Inputs::default()), [0; 3]);
}

#[test]
fn a_static_pool_drifts_only_where_replacements_have_room() {
    let drifting = |changes, inputs| {
        let pool = with(with(budgeted(json!([{"nodes": "3"}])), json!({"spec": {"replicas": 4}})), changes);
        let input = input_of(&inventory(Source::Cluster, fleet(4).chain([pool])), &inputs);
        assert_eq!(input.pools["default"].policy, Policy::Static);
        allowed(&input)[1]
    };
    assert_eq!(drifting(json!({}), at(START)), 3);
    assert_eq!(drifting(json!({"spec": {"limits": {"nodes": "6"}}}), at(START)), 2);
    assert_eq!(drifting(json!({"spec": {"replicas": 3}}), at(START)), 0);
    assert_eq!(drifting(conditions(&[]), at(START)), 0);
    assert_eq!(drifting(json!({}), inputs()), 0);
}
