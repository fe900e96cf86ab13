//! Gangs whose members are real pods.

use super::*;

const MEMBERS: [&str; 3] = ["train-0", "train-1", "train-2"];

fn launch(mut site: Site, min: u32) -> (Site, Vec<String>) {
    site.edit(Kind::CoschedulingPodGroup, "train", json!({"spec": {"minMember": min}}));
    for name in MEMBERS {
        site.add_member(name, json!({"labels": {"scheduling.x-k8s.io/pod-group": "train"}}));
    }
    site.wait(2);
    let claims = site.claims();
    (site, claims)
}

#[test]
fn its_nodes_open_together_and_are_ordinary_once_it_has_started() {
    let (mut site, claims) = launch(Site::new(), 3);
    site.consolidate_at_once();
    site.boot(&claims[..2]);
    site.wait(100);
    assert!(site.is_held(&claims[0]) && site.writes_to(Kind::Pod).is_empty());
    site.boot(&claims[2..]);
    site.wait(2);
    assert!(!claims.iter().any(|claim| site.is_held(claim)) && site.writes_to(Kind::Pod).len() == 3);

    // Its scheduler ignores the nominations, and takes its time.
    site.restart(true);
    for (pod, node) in MEMBERS.into_iter().zip(claims.iter().rev()) {
        site.wait(150);
        assert_eq!((site.claims(), site.last_message("RefusedByNode")), (claims.clone(), ""));
        site.bind(pod, node);
    }
    site.wait(3600);
    assert!(site.claims() == claims && site.bought() == 3 && !claims.iter().any(|claim| site.is_marked(claim)));
}

#[test]
fn a_member_is_not_refused_while_a_sibling_boots_slowly() {
    let (mut site, claims) = launch(Site::new(), 3);
    site.boot(&claims[..2]);
    site.register(&claims[2]);
    site.wait(25 * 60);
    assert!(!site.is_held(&claims[0]), "a hold ends at its own deadline");
    assert_eq!((site.claims(), site.last_message("RefusedByNode")), (claims, ""));
}

#[test]
fn members_beyond_the_minimum_keep_their_booting_nodes() {
    let (mut site, claims) = launch(Site::new(), 1);
    site.boot(&claims[..1]);
    site.bind("train-1", &claims[0]);
    site.wait(60);
    assert!(site.claims() == claims && site.bought() == 3 && !claims.iter().any(|claim| site.is_marked(claim)));
}

#[test]
fn a_sold_out_launch_gives_every_node_back_and_the_members_are_told() {
    let (mut site, _) = launch(Site::with_stock(2, 0), 3);
    site.run(20);
    assert_eq!((site.claims().len(), site.bought()), (0, 2));
    assert!(site.events.iter().any(|event| event.about.kind == Kind::Pod && event.message.contains("nodes back")));
}

#[test]
fn one_that_never_starts_buys_less_and_less_often_through_restarts() {
    let (mut site, _) = launch(Site::new(), 3);
    let mut minutes = Vec::new();
    for minute in 0..110 {
        let bought = site.bought();
        site.run(5);
        site.wait(55);
        if site.bought() > bought {
            minutes.push(minute);
        }
        if minute % 7 == 0 {
            site.restart(true);
        }
        assert!([0, 3].contains(&site.claims().len()));
    }
    // Each attempt takes ten minutes, and is followed by a wait of ten, twenty and forty.
    let gaps: Vec<_> =
        minutes.iter().scan(0, |last, minute| Some((minute - std::mem::replace(last, *minute)) / 10)).collect();
    assert_eq!(gaps, [2, 3, 5], "{minutes:?}");
}

#[test]
fn an_edit_of_the_pool_ends_the_wait() {
    let (mut site, _) = launch(Site::new(), 3);
    site.run(11 * 60);
    assert!(site.claims().is_empty());
    site.edit(Kind::NodePool, "pool", json!({"metadata": {"generation": 9}}));
    site.wait(15);
    assert_eq!(site.claims().len(), 3);
}

#[test]
fn its_nodes_outlast_a_pod_that_is_created_again_but_not_the_gang() {
    let (mut site, claims) = launch(Site::new(), 3);
    site.delete(Kind::Pod, "train-0");
    site.wait(120);
    assert_eq!(site.claims(), claims);
    site.add_member("train-3", json!({"labels": {"scheduling.x-k8s.io/pod-group": "train"}}));
    site.run(30);
    assert_eq!((site.claims(), site.bought()), (claims, 3));
    for pod in site.names(Kind::Pod) {
        site.delete(Kind::Pod, &pod);
    }
    site.wait(40);
    assert!(site.claims().is_empty());
}

/// Returns each member's node.
fn running() -> (Site, Vec<String>) {
    let (mut site, claims) = launch(Site::new(), 3);
    site.run(10);
    for (pod, node) in MEMBERS.into_iter().zip(&claims) {
        site.bind(pod, node);
    }
    site.wait(60);
    (site, claims)
}

#[test]
fn a_terminating_member_of_a_stateful_set_gets_its_replacement_and_stops_no_other_purchase() {
    let (mut site, claims) = running();
    let owners = json!([{"kind": "StatefulSet", "name": "train", "controller": true}]);
    site.edit(Kind::Pod, "train-0", json!({"metadata": {"ownerReferences": owners, "finalizers": ["kubelet"]}}));
    site.delete(Kind::Pod, "train-0");
    site.delete(Kind::NodeClaim, &claims[0]);
    site.add_member("web", json!({}));
    site.wait(5);
    assert_eq!((site.bought(), site.claims().iter().filter(|claim| site.is_marked(claim)).count()), (5, 1));
}

#[test]
fn a_replacement_waits_for_a_slow_successor_until_the_gangs_deadline() {
    let (mut site, claims) = running();
    // The member is planned ahead while its eviction is refused.
    site.cloud.borrow_mut().forbidden = Some(Kind::Pod);
    site.delete(Kind::NodeClaim, &claims[0]);
    site.run(10);
    let with_replacement = site.claims();
    assert_eq!(with_replacement.len(), 3);
    site.delete(Kind::Pod, "train-0");
    site.wait(9 * 60);
    assert_eq!(site.claims(), with_replacement);
    site.wait(2 * 60);
    assert_eq!(site.claims(), claims[1..]);
}

/// Three nodes that were bought for other pods stand idle, and the gang is planned on them.
fn on_idle_nodes() -> Site {
    let mut site = Site::new();
    site.edit(Kind::NodePool, "pool", json!({"spec": {"limits": {"cpu": 12}}}));
    let earlier = ["old-0", "old-1", "old-2"];
    earlier.iter().for_each(|pod| site.add_member(pod, json!({})));
    site.run(15);
    earlier.iter().for_each(|pod| site.delete(Kind::Pod, pod));
    site.wait(60);
    launch(site, 3).0
}

fn has_backed_off(site: &Site) -> bool {
    site.events.iter().any(|event| event.about.kind == Kind::Pod && event.message.contains("gets none before"))
}

#[test]
fn one_that_never_starts_on_running_nodes_does_not_keep_them_for_ever() {
    let mut site = on_idle_nodes();
    site.consolidate_at_once();
    site.wait(9 * 60);
    assert!(site.claims().len() == 3 && !has_backed_off(&site));
    site.wait(4 * 60);
    assert!(site.claims().is_empty() && site.bought() == 3 && has_backed_off(&site));
}

#[test]
fn one_that_has_bought_nothing_does_not_back_off_when_it_loses_its_room() {
    let mut site = on_idle_nodes();
    let node = site.claims().remove(0);
    site.add_member("web", json!({}));
    site.bind("web", &node);
    site.wait(15 * 60);
    assert!(site.last_message("FailedScheduling").contains("the limit leaves") && !has_backed_off(&site));
}

#[test]
fn a_claim_that_neither_of_two_gangs_on_the_same_nodes_needs_is_given_back() {
    let mut site = Site::new();
    for filler in ["filler-0", "filler-1"] {
        site.add_member(filler, json!({}));
    }
    site.run(20);
    let nodes = site.claims();
    let add_gang = |site: &mut Site, gang: &str| {
        site.edit(Kind::CoschedulingPodGroup, gang, json!({"spec": {"minMember": 2}}));
        for member in [0, 1].map(|at| format!("{gang}-{at}")) {
            site.add_member(&member, json!({"labels": {"scheduling.x-k8s.io/pod-group": gang}}));
            let small = json!([{"name": "main", "resources": {"requests": {"cpu": "2"}}}]);
            site.edit(Kind::Pod, &member, json!({"spec": {"containers": small}}));
        }
    };
    site.bind("filler-0", &nodes[0]);
    site.bind("filler-1", &nodes[1]);
    add_gang(&mut site, "a");
    let late = site.intercept(|output| matches!(output, Output::Request(_, Request::Write(_, Write::Create(_)))));
    let Output::Request(_, request @ Request::Write(claim, _)) = &late else { unreachable!() };
    add_gang(&mut site, "b");
    // Each gang has a member on the node that the other one counts on.
    for (at, (gang, other)) in [("a", "b"), ("b", "a")].into_iter().enumerate() {
        site.edit(Kind::Pod, &format!("filler-{at}"), json!({"status": {"phase": "Succeeded"}}));
        site.edit(Kind::Node, &nodes[at], json!({"metadata": {"labels": {"has": gang}}}));
        site.bind(&format!("{gang}-0"), &nodes[at]);
        site.edit(Kind::Pod, &format!("{gang}-1"), json!({"spec": {"nodeSelector": {"has": other}}}));
    }
    site.cloud.borrow_mut().life = Some(100);
    site.restart(true);
    site.wait(3);
    site.answer(claim, request);
    site.wait(60);
    assert_eq!((site.claims(), site.bought()), (nodes, 2));
}
