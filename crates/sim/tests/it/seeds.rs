//! The engine survives every fault, and the simulator would notice if it did not.

use tenon_model::DisruptionReason;
use tenon_sim::{Fault, Options, Rule, Sabotage, Totals, Workloads, simulate};

const DEFAULT_SEEDS: u64 = 60;

pub fn passes(seeds: impl IntoIterator<Item = u64>, options: &Options) -> Totals {
    let mut totals = Totals::default();
    for seed in seeds {
        totals.run(seed, options).unwrap_or_else(|failure| panic!("{}\n{failure}", failure.trace.join("\n")));
    }
    totals
}

#[test]
fn the_invariants_hold_under_every_fault() {
    let totals = passes(tenon_checker::seeds(DEFAULT_SEEDS), &Options::default());
    for (fault, _) in Fault::RATES {
        assert!(totals.passed < DEFAULT_SEEDS || totals.faults.contains_key(&fault), "{fault:?} never occurred");
    }
    assert!(
        totals.passed < DEFAULT_SEEDS || totals.removals.len() == DisruptionReason::ALL.len(),
        "{:?}",
        totals.removals
    );
}

/// About one seed in a thousand reaches each of these.
#[test]
fn the_invariants_hold_in_rare_situations() {
    let seeds = [
        907,  // A gang's back-off outlasts the usual time to settle.
        1645, // A booking loses a node.
        1749, // A repeated creation brings a deleted claim back.
        2014, // One refused pod takes the node that was bought for another.
        2223, // Some replicas are on unlisted nodes.
        4174, // A claim that is deleted never gets to record its instance.
        4224, // A move takes all the replicas that must share a zone.
        4619, // Edits of a pool end a gang's back-off again and again.
        6205, // One gang's member takes a node that is booked for another.
        7017, // A move leaves all of a workload's replicas to the drain.
    ];
    passes(seeds, &Options::default());
}

#[test]
fn a_seed_always_gives_the_same_trace() {
    let run = |seed| simulate(seed, Options { trace: true, ..Options::default() });
    let reports: Vec<_> = (0..4).map(run).collect();
    for (seed, report) in (0..).zip(&reports) {
        assert!(run(seed) == *report, "seed {seed} gave two traces");
        assert_eq!(simulate(seed, Options::default()).faults, report.faults, "tracing changed seed {seed}");
    }
    assert!(reports.windows(2).all(|pair| pair[0].trace != pair[1].trace));
}

fn is_caught(sabotage: Sabotage, rule: Rule, first_seed: u64) {
    is_caught_under(&[], sabotage, rule, first_seed);
}

fn is_caught_under(faults: &[Fault], sabotage: Sabotage, rule: Rule, first_seed: u64) {
    let faults = faults.iter().copied().collect();
    is_caught_with(
        Options { workloads: Workloads::Ordinary, faults, ..Options::default() },
        sabotage,
        rule,
        first_seed,
    );
}

/// `first_seed` only saves time: it is the one that this last printed, with `--nocapture`.
pub fn is_caught_with(options: Options, sabotage: Sabotage, rule: Rule, first_seed: u64) {
    let options = Options { sabotage: Some(sabotage), ..options };
    let breaks_rule = |seed: &u64| simulate(*seed, options.clone()).violation.is_some_and(|it| it.rule == rule);
    // It stops at the first catch. The margin is for the rarer cases, whose seeds move with any change of scenario.
    let seed = (first_seed..first_seed + 5 * DEFAULT_SEEDS).find(breaks_rule);
    println!("{sabotage:?} breaks the rule {rule:?} in seed {}", seed.expect("it should break that rule"));
}

#[test]
fn notices_a_claim_that_goes_before_its_instance() {
    is_caught(Sabotage::MissInstance, Rule::ClaimOutlives, 0);
}

#[test]
fn notices_a_foreign_instance_being_terminated() {
    is_caught(Sabotage::ListForeignInstances, Rule::Ownership, 1);
}

#[test]
fn notices_a_changing_idempotency_key() {
    is_caught(Sabotage::ChangeIdempotencyKey, Rule::OneInstance, 0);
}

#[test]
fn notices_deletions_in_place_of_evictions() {
    is_caught(Sabotage::DeleteInsteadOfEvict, Rule::Disruption, 6);
}

#[test]
fn notices_taints_written_without_a_version() {
    is_caught(Sabotage::StripNodeVersions, Rule::GuardedWrites, 0);
}

#[test]
fn notices_a_stuck_finalizer() {
    is_caught(Sabotage::KeepNodeFinalizers, Rule::Settles, 1);
}

#[test]
fn notices_a_protected_node_being_disrupted() {
    is_caught(Sabotage::HideProtection, Rule::Blockers, 60);
}

#[test]
fn notices_an_exceeded_budget() {
    is_caught(Sabotage::InflateBudgets, Rule::Budgets, 8);
}

#[test]
fn notices_a_drain_before_its_replacements() {
    is_caught(Sabotage::DropReplacements, Rule::ReplaceFirst, 5);
}

#[test]
fn notices_an_invalid_move() {
    is_caught(Sabotage::HideConsolidateAfter, Rule::ValidMoves, 10);
}

#[test]
fn notices_drift_that_is_left() {
    is_caught(Sabotage::HideDrift, Rule::Converges, 5);
}

#[test]
fn notices_a_taint_that_is_left() {
    is_caught(Sabotage::HideDisruptedTaint, Rule::Settles, 1);
}

#[test]
fn notices_a_lost_local_volume() {
    is_caught_under(&[Fault::LocalVolume], Sabotage::HideLocalVolume, Rule::NothingLost, 5);
}

#[test]
fn notices_a_lost_ownerless_pod() {
    is_caught_under(&[Fault::OwnerlessPod], Sabotage::InventOwners, Rule::NothingLost, 6);
}

#[test]
fn notices_the_eviction_of_the_last_ready_pod() {
    is_caught_under(&[Fault::SlowPods], Sabotage::HideUnreadiness, Rule::StaysReady, 5);
}

#[test]
fn notices_a_move_that_starts_on_a_silent_watch() {
    is_caught_under(&[Fault::SilentWatch], Sabotage::HideSilence, Rule::FreshCache, 42);
}
