use super::{Propagation::*, *};

/// From `key=value` for NoSchedule, or `key=value!` for NoExecute.
fn taint(text: &str) -> Taint {
    let (key, value) = text.trim_end_matches('!').split_once('=').unwrap();
    let effect = if text.ends_with('!') { Effect::NoExecute } else { Effect::NoSchedule };
    Taint { key: key.into(), value: value.into(), effect }
}

fn taints(text: &str) -> Vec<Taint> {
    text.split_whitespace().map(taint).collect()
}

fn wanted(always: &str, once: &str) -> Vec<Wanted> {
    let of = |text, propagation| taints(text).into_iter().map(move |taint| Wanted { taint, propagation });
    of(always, Always).chain(of(once, OnInitialization)).collect()
}

#[test]
fn each_transition_has_its_outcome() {
    const A: &str = "a:NoSchedule";
    for (event, always, once, current, tracked, next, tracked_after) in [
        ("not initialized", "a=1", "b=1", "b=0 x=1", None, "b=1 x=1 a=1", A),
        ("added", "a=1", "", "", Some(""), "a=1", A),
        ("removed by someone", "a=1", "", "", Some(A), "a=1", A),
        ("adopted", "a=1", "", "a=0", Some(""), "a=1", A),
        ("value changed", "a=2", "", "a=1", Some(A), "a=2", A),
        ("effect changed", "a=1!", "", "a=1", Some(A), "a=1!", "a:NoExecute"),
        ("dropped", "", "", "a=1 a=1!", Some(A), "a=1!", ""),
        ("to OnInitialization", "", "a=2", "a=1", Some(A), "a=1", ""),
        ("to Always", "a=1", "", "", Some(""), "a=1", A),
        ("added or edited late", "", "a=2 b=1", "a=1", Some(""), "a=1", ""),
        ("dropped late, or someone else's", "", "", "a=1", Some(""), "a=1", ""),
        ("cleared", "", "a=1!", "", Some(""), "", ""),
        ("registered again", "", "b=1", "a=1", None, "a=1 b=1", ""),
        ("listed twice", "a=1 a=2", "a=3", "", None, "a=1", A),
    ] {
        let (found, owned) = propagate(&wanted(always, once), &taints(current), tracked.map(Tracked::parse).as_ref());
        assert_eq!((found, owned.to_string()), (taints(next), tracked_after.to_owned()), "{event}");
    }
}

/// Every list in which each of three taints is absent, or present in one of these ways.
fn lists<T: Clone>(ways: impl Fn(&str) -> Vec<T>) -> Vec<Vec<T>> {
    ["a=#", "a=#!", "b=#"].into_iter().fold(vec![Vec::new()], |lists, pattern| {
        let ways = ways(pattern);
        let longer =
            lists.iter().flat_map(|list| ways.iter().map(|way| [&list[..], std::slice::from_ref(way)].concat()));
        longer.chain(lists.iter().cloned()).collect()
    })
}

#[test]
fn the_properties_hold_in_every_state_of_three_taints() {
    let values = |pattern: &str| ["1", "2"].map(|value| taint(&pattern.replace('#', value))).to_vec();
    let modes =
        |taint: Taint| [Always, OnInitialization].map(|propagation| Wanted { taint: taint.clone(), propagation });
    let trackings = lists(|pattern| vec![identity(&taint(pattern))]).into_iter().map(Tracked::from_iter);
    let trackings: Vec<_> = trackings.map(Some).chain([None]).collect();
    for wanted in lists(|pattern| values(pattern).into_iter().flat_map(modes).collect()) {
        for (current, tracked) in lists(values).iter().flat_map(|list| trackings.iter().map(move |it| (list, it))) {
            let (next, owned) = propagate(&wanted, current, tracked.as_ref());
            assert_eq!(propagate(&wanted, &next, Some(&owned)), (next.clone(), owned.clone()), "it settles at once");
            assert_eq!(Tracked::parse(&owned.to_string()), owned);
            assert_eq!(next.iter().map(identity).collect::<BTreeSet<_>>().len(), next.len());
            let on = |list: &[Taint], taint| list.iter().find(|each| is_same(each, taint)).cloned();
            for Wanted { taint, propagation } in &wanted {
                let is_set = *propagation == Always || tracked.is_none();
                assert_eq!(on(&next, taint), if is_set { Some(taint.clone()) } else { on(current, taint) });
                assert_eq!(owned.contains(taint), *propagation == Always);
            }
            let is_unwanted = |taint: &&Taint| wanted.iter().all(|each| !is_same(&each.taint, taint));
            let is_foreign = |taint: &&Taint| tracked.as_ref().is_none_or(|it| !it.contains(taint));
            assert!(next.iter().filter(is_unwanted).eq(current.iter().filter(is_unwanted).filter(is_foreign)));
        }
    }
}

#[test]
fn a_damaged_entry_spares_the_others() {
    assert_eq!(Tracked::parse("a:b:NoExecute,,c, d:NoExecute,e:Often").to_string(), "d:NoExecute");
}

#[test]
fn a_new_value_evicts_like_a_new_taint() {
    let (current, next) = (taints("a=1! b=1!"), taints("a=1! b=2! c=1! d=1"));
    assert!(new_evictors(&current, &next).eq(&taints("b=2! c=1!")));
}
