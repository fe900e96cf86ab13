//! Pods that must share a node are moved together, or not at all.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tenon_checker::{apply_moves, seeds};
use tenon_model::{Objection, Verdict};

use super::{verdicts::objection, *};
use crate::together::group;

fn follower() -> PodBuilder {
    pod("side", 1000).joins(near("web", HOSTNAME))
}

fn peers() -> PodBuilder {
    web().joins(near("web", HOSTNAME))
}

/// A node with room for one pod of 1 CPU.
fn nearly_full() -> NodeBuilder {
    node("n1", &general(), "c4", "a").runs(1, big("filler"))
}

fn pinned(cluster: &Cluster) -> ReviewBuilder {
    review(cluster).blocked("n1", Blocker::NodeProtected)
}

#[test]
fn room_for_only_some_of_a_group_is_left_alone() {
    let source = || node("n0", &general(), "c8", "a");
    for source in [source().runs(1, web()).runs(1, follower()), source().runs(2, peers())] {
        let cluster = cluster([general()]).node(source).node(nearly_full());
        for review in [pinned(&cluster), pinned(&cluster).drifted("n0")] {
            let found = disrupt(&cluster, &review).moves;
            assert_eq!(found.iter().flat_map(|each| &each.launch).map(|it| it.pods.len()).collect::<Vec<_>>(), [2]);
        }
    }
}

#[test]
fn replicas_that_must_share_a_zone_stay_in_it_but_a_single_one_is_free() {
    for (zone, other) in [("a", "b"), ("b", "a")] {
        for (replicas, launches) in [(3, vec![zone]), (1, vec![])] {
            let source = node("n0", &general(), "c16", zone).runs(replicas, web().joins(near("web", ZONE)));
            let cluster = cluster([general()]).node(source).node(node("n1", &general(), "c16", other));
            let [only] = &disrupt(&cluster, &pinned(&cluster)).moves[..] else { panic!("one move is expected") };
            let mut zones: Vec<_> = only.launch.iter().map(|it| it.claim.zone.as_str()).collect();
            zones.dedup();
            assert_eq!((zones, only.place.is_empty()), (launches, replicas > 1));
        }
    }
}

#[test]
fn a_group_takes_room_that_holds_it_before_other_pods_do() {
    let source = node("n0", &general(), "c8", "a").runs(1, web()).runs(1, follower()).runs(1, pod("job", 900));
    let cluster = cluster([general()]).node(source).node(node("n1", &general(), "c2", "a"));
    assert_eq!(moves(&cluster, &pinned(&cluster).drifted("n0")), ["n0 -> c2"]);
}

#[test]
fn no_move_starts_if_the_scheduler_would_part_the_group() {
    // The large empty node scores best for the first pod, and only the first pod tolerates its taint.
    let other = general().taint("dedicated", "", NoSchedule);
    let source = node("n0", &general(), "c8", "a").runs(1, web().tolerates("dedicated")).runs(1, follower());
    let cluster = cluster([general()]).node(source).node(node("n1", &other, "c16", "a"));
    let pod = cluster.nodes[0].pods[1].name.clone();
    assert_eq!(objection(&cluster, &pinned(&cluster).drifted("n0")), Objection::StrandsPod { pod });
}

#[test]
fn no_move_starts_if_a_budget_forbids_a_group_to_leave_together() {
    let with = |allowed| cluster([general()]).node(node("n0", &general(), "c16", "a").runs(3, peers().budget(allowed)));
    let (strict, loose) = (with(2), with(3));
    for review in [review(&strict), review(&strict).drifted("n0")] {
        let refusal = objection(&strict, &review);
        assert!(
            matches!(&refusal, Objection::MustLeaveTogether { pods: 3, budget, .. } if budget.name == "web"),
            "{refusal:?}"
        );
    }
    assert_eq!(moves(&loose, &review(&loose)), ["n0 -> c4"]);
    let with_deadline = review(&strict).drifted("n0").with("n0", |eligibility| eligibility.has_deadline = true);
    assert_eq!(moves(&strict, &with_deadline), ["n0 -> c4"]);

    // With a fellow on another node, they can go there one at a time.
    let joined = strict.node(node("n1", &general(), "c4", "a").runs(1, peers().budget(2)));
    assert_eq!(moves(&joined, &pinned(&joined)), ["n0"]);
}

#[test]
fn a_drifted_node_of_groups_is_replaced_unless_the_scheduler_would_part_them() {
    let mut kept = 0;
    for seed in seeds(100) {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut cluster = cluster([general()]);
        for at in 0..random.random_range(1..=3_u8) {
            let node = node(&format!("old{at}"), &general(), "c16", "a");
            let members = group(&format!("g{at}"), random).into_iter();
            cluster = cluster.node(members.fold(node, |node, (replicas, pod)| node.runs(replicas, pod)));
        }
        let filler = pod("filler", 16_000 - 100 * random.random_range(0..20_i64));
        let mut snapshot = cluster.node(node("n1", &general(), "c16", "a").runs(1, filler)).0;
        let drifted = |snapshot: &Snapshot| {
            let old = snapshot.nodes.iter().map(|node| node.name.as_str()).filter(|name| name.starts_with("old"));
            review(snapshot).policy(Policy::Never).drifted(&old.collect::<Vec<_>>().join(" "))
        };
        for _ in 0..3 {
            snapshot = apply_moves(&snapshot, &disrupt(&snapshot, &drifted(&snapshot)).moves);
        }
        for node in snapshot.nodes.iter().filter(|node| node.name.starts_with("old")) {
            let review = drifted(&snapshot);
            let verdict =
                tenon_planner::verdict(&snapshot, &plan(&snapshot), &review, &disrupt(&snapshot, &review), node);
            let is_stranding = matches!(verdict, Verdict::Declined { objection: Objection::StrandsPod { .. }, .. });
            assert!(is_stranding, "TENON_SEED={seed}: {verdict:?}");
            kept += 1;
        }
    }
    assert!(kept <= 5, "{kept} nodes stay");
}
