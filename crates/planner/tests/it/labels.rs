//! Node selectors, required node affinity, custom labels and taints.

use tenon_model::{Requirement, Toleration, TolerationOperator};

use crate::support::*;

fn needing(pool: PoolBuilder, requirement: Requirement) -> Checked {
    plan(&cluster([pool]).pending(1, web().requires([requirement])))
}

#[test]
fn every_operator_narrows_the_types_from_the_pod_or_the_pool() {
    let tagged = || pool("p", [shape(2, 0.2).label("old", "yes"), shape(4, 0.4), shape(8, 0.8).label("fast", "yes")]);
    for (requirement, expected) in [
        (rule("cpus", In, "4 8"), vec!["c4", "c8"]),
        (rule("cpus", NotIn, "4"), vec!["c2", "c8"]),
        (rule("fast", Exists, ""), vec!["c8"]),
        (rule("fast", NotIn, "yes"), vec!["c2", "c4"]),
        (rule("old", DoesNotExist, ""), vec!["c4", "c8"]),
        (rule("cpus", Gt, "4"), vec!["c8"]),
        (rule("cpus", Gte, "4"), vec!["c4", "c8"]),
        (rule("cpus", Lt, "4"), vec!["c2"]),
        (rule("cpus", Lte, "4"), vec!["c2", "c4"]),
    ] {
        let of_pool = plan(&cluster([tagged().requires(requirement.clone())]).pending(1, web()));
        for plan in [needing(tagged(), requirement.clone()), of_pool] {
            assert_eq!(plan.allowed(INSTANCE_TYPE, &["c2", "c4", "c8"]), expected, "{requirement}");
        }
    }
}

#[test]
fn a_key_that_the_pool_does_not_define_matches_only_negative_operators() {
    for (operator, launches) in [(In, 0), (Exists, 0), (Gt, 0), (Lt, 0), (NotIn, 1), (DoesNotExist, 1)] {
        assert_eq!(needing(general(), rule("team", operator, "1")).launch.len(), launches, "{operator:?}");
    }
}

#[test]
fn a_template_label_picks_the_pool() {
    let pools = [general(), pool("red", [shape(4, 9.0)]).label("team", "red")];
    assert_eq!(full_plan(&cluster(pools).pending(1, web().selects("team", "red"))).pools(), ["red"]);
}

#[test]
fn a_template_label_on_a_provider_key_narrows_the_offerings() {
    assert_eq!(full_plan(&cluster([general().label(ZONE, "c")]).pending(1, web())).zones(), ["c"]);
}

#[test]
fn a_custom_key_takes_a_value_that_both_sides_allow() {
    for (of_pool, of_pod, expected) in [
        (rule("rack", In, "1 2 3"), rule("rack", In, "2 7"), "2"),
        (rule("rack", In, "1 2"), rule("rack", NotIn, "1"), "2"),
        (rule("rack", In, "1 2 3"), rule("rack", Gt, "2"), "3"),
        (rule("rack", Exists, ""), rule("rack", In, "east"), "east"),
        (rule("rack", Gt, "5"), rule("rack", In, "4 9"), "9"),
        (rule("rack", Gt, "5"), rule("rack", Lt, "7"), "6"),
        (rule("rack", NotIn, "1"), rule("rack", In, "1 2"), "2"),
    ] {
        assert_eq!(needing(general().requires(of_pool), of_pod).claim().labels["rack"], expected);
    }
}

#[test]
fn a_custom_key_is_set_even_if_no_pod_asks() {
    for requirement in [rule("rack", In, "1 2"), rule("rack", Exists, ""), rule("rack", Gt, "5")] {
        let plan = full_plan(&cluster([general().requires(requirement.clone())]).pending(1, web()));
        assert!(requirement.matches(&plan.claim().labels), "{requirement}");
    }
}

#[test]
fn a_custom_key_outside_the_pools_range_is_refused() {
    for (of_pool, of_pod) in [(Gt, In), (Gt, Lt), (Exists, DoesNotExist), (DoesNotExist, Exists)] {
        let plan = needing(general().requires(rule("rack", of_pool, "5")), rule("rack", of_pod, "5"));
        assert_eq!(plan.reason().code(), "NoMatchingLabel", "{of_pool:?} and {of_pod:?}");
    }
}

#[test]
fn pods_that_want_different_custom_values_get_different_nodes() {
    let snapshot = cluster([general().requires(rule("team", Exists, ""))])
        .pending(1, pod("red", 100).selects("team", "red"))
        .pending(1, pod("blue", 100).selects("team", "blue"));
    assert_eq!(full_plan(&snapshot).launch.len(), 2);
}

#[test]
fn required_terms_are_tried_in_order_not_by_price() {
    let terms = |first| web().requires([rule("cpus", In, first)]).requires([rule("cpus", In, "2")]);
    assert_eq!(full_plan(&cluster([general()]).pending(1, terms("8"))).types(), ["c8"]);
    assert_eq!(full_plan(&cluster([general()]).pending(1, terms("64"))).types(), ["c2"]);
}

#[test]
fn the_selector_holds_under_every_term() {
    let pod = web().selects(ZONE, "b").requires([rule(ZONE, In, "a")]).requires([rule(ZONE, In, "b c")]);
    assert_eq!(full_plan(&cluster([general()]).pending(1, pod)).allowed(ZONE, &ZONES), ["b"]);
}

#[test]
fn every_taint_must_be_tolerated() {
    let tainted = pool("tainted", [shape(2, 0.01)]).taint("x", "", NoSchedule).taint("y", "", NoExecute);
    for (pod, expected) in [
        (web().tolerates("x"), "general"),
        (web().tolerates("x").tolerates("y"), "tainted"),
        (web().tolerates(""), "tainted"),
    ] {
        assert_eq!(full_plan(&cluster([general(), tainted.clone()]).pending(1, pod)).pools(), [expected]);
    }
}

#[test]
fn numeric_tolerations_compare_the_taints_value() {
    for (operator, launches) in [(TolerationOperator::Gt, 1), (TolerationOperator::Lt, 0)] {
        let toleration = Toleration { key: "level".into(), operator, value: "900".into(), effect: None };
        let pod = web().with(|spec| spec.tolerations.push(toleration));
        assert_eq!(
            plan(&cluster([general().taint("level", "950", NoSchedule)]).pending(1, pod)).launch.len(),
            launches
        );
    }
}

#[test]
fn prefer_no_schedule_is_a_last_resort() {
    let reluctant = pool("reluctant", [shape(2, 0.01)]).taint("x", "", PreferNoSchedule).weight(10);
    assert_eq!(full_plan(&cluster([general(), reluctant.clone()]).pending(1, web())).pools(), ["general"]);
    assert_eq!(full_plan(&cluster([reluctant]).pending(1, web())).pools(), ["reluctant"]);
}
