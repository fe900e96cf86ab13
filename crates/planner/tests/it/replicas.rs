//! An owner's replicas are kept apart, unless their own rules, a limit or the price speak against it.

use std::{collections::BTreeSet, sync::Arc};

use tenon_model::{Launch, ObjectName};

use crate::support::*;

pub const GPU: &str = "example.com/gpu";

pub fn gpu_pool() -> PoolBuilder {
    pool("gpu", [shape(32, 12.0).named("g32").has(GPU, 8)])
}

fn count(pods: &[ObjectName], app: &str) -> usize {
    pods.iter().filter(|pod| pod.name.rsplit_once('-').is_some_and(|(name, _)| name == app)).count()
}

/// How many of the app's pods each node gets, most first.
fn counts(plan: &Checked, app: &str) -> Vec<usize> {
    let nodes = plan.launch.iter().map(|it| &it.pods).chain(plan.place.iter().map(|it| &it.pods));
    let mut counts: Vec<_> = nodes.map(|pods| count(pods, app)).filter(|count| *count > 0).collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    counts
}

/// The zones that the claim leaves the provider.
pub fn zones_of(launch: &Launch) -> Vec<&'static str> {
    let on_zone = || launch.claim.requirements.iter().map(|it| &it.requirement).filter(|it| it.key == ZONE);
    ["0", "a", "b", "c"].into_iter().filter(|zone| on_zone().all(|it| it.allows(Some(zone)))).collect()
}

fn named_zones(plan: &Checked, app: &str) -> BTreeSet<&'static str> {
    let zones = plan.launch.iter().filter(|launch| count(&launch.pods, app) > 0).map(zones_of);
    zones.filter(|zones| zones.len() == 1).flatten().collect()
}

/// Sold in no zone too, as on Azure.
fn with_zoneless_offerings() -> PoolBuilder {
    let mut types = sizes();
    for shape in &mut types {
        let mut offering = shape.0.offerings[0].clone();
        Arc::make_mut(&mut offering.labels).insert(ZONE.into(), "0".into());
        shape.0.offerings.push(offering);
    }
    pool("general", types)
}

#[test]
fn at_most_half_of_an_owners_replicas_share_a_node() {
    for (replicas, expected) in [(1, vec![1]), (2, vec![1, 1]), (3, vec![2, 1]), (8, vec![4, 4])] {
        let plan = full_plan(&cluster([general()]).pending(replicas, pod("web", 100).owned()));
        assert_eq!(counts(&plan, "web"), expected);
    }
    assert_eq!(counts(&full_plan(&cluster([general()]).pending(8, pod("job", 100))), "job"), [8]);
}

#[test]
fn many_owners_are_kept_apart_and_in_two_zones_at_no_cost() {
    let apps: Vec<_> =
        (0..40_usize).map(|at| (format!("app{at}"), [250, 500, 1000, 750][at % 4], 2 + at % 5)).collect();
    let with = |change: fn(PodBuilder) -> PodBuilder| {
        let add = |cluster: Cluster, (app, cpu, replicas): &(String, _, _)| {
            cluster.pending(*replicas, change(pod(app, *cpu)))
        };
        let all = apps.iter().fold(cluster([general()]), add);
        full_plan(&all)
    };
    let (apart, anyhow) = (with(PodBuilder::owned), with(|pod| pod));
    for (app, _, replicas) in &apps {
        assert!(counts(&apart, app)[0] <= replicas.div_ceil(2), "{app}: {:?}", counts(&apart, app));
    }
    // There are more nodes than zones, so some pairs of nodes share one.
    let in_one_zone = apps.iter().filter(|(app, ..)| named_zones(&apart, app).len() < 2).count();
    assert!(in_one_zone <= apps.len() / 10, "{in_one_zone}");
    assert!(apart.cost.after <= 1.01 * anyhow.cost.after, "{:?} against {:?}", apart.cost, anyhow.cost);
}

#[test]
fn replicas_of_different_sizes_are_kept_apart_too() {
    let cluster = cluster([general()]).pending(1, pod("web", 100).owned()).pending(1, pod("web", 200).owned());
    assert_eq!(counts(&full_plan(&cluster), "web"), [1, 1]);
}

#[test]
fn running_replicas_count() {
    let web = || pod("web", 500).owned();
    let cluster = cluster([general()]).node(node("n0", &general(), "c4", "a").runs(1, web()));
    let with_choice = cluster.clone().node(node("n1", &general(), "c4", "a")).pending(1, web());
    assert_eq!(full_plan(&with_choice).placed(), [("n1", 1)]);
    // kube-scheduler would bind it there before any new node is ready.
    assert_eq!(full_plan(&cluster.pending(1, web())).placed(), [("n0", 1)]);
}

#[test]
fn a_booting_nodes_room_goes_to_other_pods_if_there_are_enough() {
    let booting = node("n0", &general(), "c2", "a").stage(NodeStage::Booting);
    let cluster = cluster([general()]).node(booting).pending(2, pod("web", 1000).owned());
    assert_eq!(counts(&full_plan(&cluster), "web"), [2]);
    assert_eq!(counts(&full_plan(&cluster.pending(4, pod("job", 500))), "web"), [1, 1]);
}

#[test]
fn the_pods_own_rules_and_the_preference_policy_come_first() {
    let web = || pod("web", 100).owned();
    for web in [web().joins(near("web", HOSTNAME)), web().would_join(1, near("web", HOSTNAME))] {
        assert_eq!(counts(&full_plan(&cluster([general()]).pending(3, web)), "web"), [3]);
    }
    assert_eq!(counts(&full_plan(&cluster([general()]).pending(3, web()).ignoring_preferences()), "web"), [3]);
    let plan = full_plan(&cluster([general()]).pending(2, web().joins(near("web", ZONE))));
    assert_eq!((counts(&plan, "web"), named_zones(&plan, "web").len()), (vec![1, 1], 1));
}

#[test]
fn replicas_that_follow_other_pods_are_kept_apart_if_those_are() {
    let web = pod("web", 100).owned().joins(near("cache", HOSTNAME));
    for (caches, expected) in [(1, vec![4]), (2, vec![2, 2])] {
        let cluster = cluster([general()]).pending(caches, pod("cache", 100).owned()).pending(4, web.clone());
        assert_eq!(counts(&full_plan(&cluster), "web"), expected);
    }
}

#[test]
fn a_limit_comes_first() {
    for pool in [general().limit(NODES, 1), general().limit(CPU, 2000)] {
        assert_eq!(counts(&full_plan(&cluster([pool]).pending(4, pod("web", 100).owned())), "web"), [4]);
    }
}

#[test]
fn no_second_expensive_node_is_bought_while_other_owners_stay_apart() {
    let model = |name| pod(name, 1000).requests(GPU, 1).owned();
    for jobs in [0, 400] {
        let cluster = cluster([general(), gpu_pool()]).pending(jobs, pod("job", 1000));
        let plan = full_plan(&cluster.pending(2, model("model")).pending(2, model("other")).pending(2, web().owned()));
        assert_eq!(plan.pools().iter().filter(|pool| **pool == "gpu").count(), 1);
        assert_eq!((counts(&plan, "model"), counts(&plan, "web")), (vec![2], vec![1, 1]));
    }
    // Two such nodes are needed anyway.
    let plan =
        full_plan(&cluster([gpu_pool()]).pending(2, model("model")).pending(10, pod("job", 900).requests(GPU, 1)));
    assert_eq!((plan.launch.len(), counts(&plan, "model")), (2, vec![1, 1]));
}

#[test]
fn a_zone_is_named_only_where_it_helps_and_costs_the_same() {
    let web = || pod("web", 100).owned();
    assert_eq!(named_zones(&full_plan(&cluster([general()]).pending(2, web())), "web").len(), 2);
    assert_eq!(named_zones(&full_plan(&cluster([general()]).pending(1, web())), "web").len(), 0);

    let beside = cluster([general()]).node(node("n0", &general(), "c2", "a").runs(1, pod("web", 2000).owned()));
    assert_eq!(full_plan(&beside.pending(1, web())).allowed(ZONE, &ZONES), ["b"]);

    let mut uneven = shape(2, 0.2);
    uneven.0.offerings[0].price = 0.19;
    assert_eq!(full_plan(&cluster([pool("uneven", [uneven])]).pending(2, web())).zones(), ["a", "a"]);

    let wide = general().min_values(2, rule(ZONE, Exists, ""));
    assert_eq!(named_zones(&full_plan(&cluster([wide]).pending(2, web())), "web").len(), 0);
}

#[test]
fn owners_with_equal_pods_trade_slots_to_reach_a_second_zone() {
    let mut cluster = cluster([general()]).pending(2, big("web").owned()).pending(2, big("api").owned());
    for (name, zone) in [("n0", "a"), ("n1", "a"), ("n2", "b"), ("n3", "b")] {
        cluster = cluster.node(node(name, &general(), "c4", zone).stage(NodeStage::Booting));
    }
    let plan = full_plan(&cluster);
    let in_zone_a: usize = plan.place[..2].iter().map(|placement| count(&placement.pods, "web")).sum();
    assert_eq!((plan.place.len(), in_zone_a), (4, 1));
}

#[test]
fn no_zone_is_no_failure_domain() {
    let cluster = || cluster([with_zoneless_offerings()]);
    let spreading = web().spreads(spread("web", ZONE));
    assert_eq!(full_plan(&cluster().pending(3, spreading.clone())).pods_by_zone(), [1, 1, 1]);
    let plan = full_plan(&cluster().pending(9, spreading.clone()).pending(5, big("job")));
    assert!(plan.launch.iter().all(|launch| !zones_of(launch).contains(&"0")), "{plan:?}");
    assert_eq!(full_plan(&cluster().pending(3, web().avoids(near("web", ZONE)))).zones(), ["a", "b", "c"]);
    assert_eq!(full_plan(&cluster().pending(2, web().owned())).zones(), ["a", "b"]);

    // A region without zones has nothing else.
    let regional = with_zoneless_offerings().requires(rule(ZONE, In, "0"));
    assert_eq!(full_plan(&crate::support::cluster([regional]).pending(3, spreading)).zones(), ["0"]);
}
