//! What consolidation would save if its restraints were lifted, one after another.

use tenon_model::{Blocker, BudgetRemaining, DisruptionInput, Plan, Policy, Snapshot};

use super::{candidates::Candidates, find_moves, search::WORK, trial::is_spot};

/// For each search. All of them together improve their moves for about half as long as one review does.
const WORK_PER_SEARCH: u64 = WORK / 16;

/// What keeps a saving from being made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SavingBlocker {
    /// The moves are allowed now.
    None,
    Paused,
    /// `WhenEmpty`, or `consolidateAfter: Never`.
    Policy,
    Budget,
    ConsolidateAfter,
    PodBudget,
    DoNotDisrupt,
    SpotToSpot,
    /// The saving that evictions call for, by the flag or by the `Balanced` policy.
    Threshold,
}

impl SavingBlocker {
    /// In the order of lifting: what stops a whole fleet comes before what guards one workload.
    pub const ALL: [Self; 9] = [
        Self::None,
        Self::Paused,
        Self::Policy,
        Self::Budget,
        Self::ConsolidateAfter,
        Self::PodBudget,
        Self::DoNotDisrupt,
        Self::SpotToSpot,
        Self::Threshold,
    ];

    fn lift(self, snapshot: &Snapshot, review: &mut DisruptionInput) {
        let (settings, pools, nodes) = (&mut review.settings, review.pools.values_mut(), review.nodes.values_mut());
        match self {
            Self::None => {}
            Self::Paused => settings.paused = false,
            Self::Policy => pools
                .filter(|rules| matches!(rules.policy, Policy::Never | Policy::WhenEmpty))
                .for_each(|rules| rules.policy = Policy::WhenEmptyOrUnderutilized),
            Self::Budget => pools
                .flat_map(|rules| &mut rules.budgets)
                .filter(|allowance| (allowance.nodes as usize) < snapshot.nodes.len())
                .for_each(|allowance| *allowance = BudgetRemaining::default()),
            Self::ConsolidateAfter => nodes.for_each(|standing| standing.consolidatable_at = None),
            Self::PodBudget | Self::DoNotDisrupt => {
                nodes.for_each(|standing| drop(standing.blocker.take_if(|blocker| Self::of(blocker) == Some(self))));
            }
            Self::SpotToSpot => settings.spot_to_spot |= snapshot.nodes.iter().any(is_spot),
            Self::Threshold => {
                settings.threshold = 0.0;
                pools
                    .filter(|rules| rules.policy == Policy::Balanced)
                    .for_each(|rules| rules.policy = Policy::WhenEmptyOrUnderutilized);
            }
        }
    }

    fn of(blocker: &Blocker) -> Option<Self> {
        match blocker {
            Blocker::PodBudgets { .. } => Some(Self::PodBudget),
            Blocker::NodeProtected | Blocker::PodProtected { .. } => Some(Self::DoNotDisrupt),
            Blocker::Nominated { .. }
            | Blocker::Deferred { .. }
            | Blocker::Unplannable { .. }
            | Blocker::CannotSurge { .. }
            | Blocker::LocalVolume { .. }
            | Blocker::BarePod { .. }
            | Blocker::SharedVolume { .. } => None,
        }
    }
}

/// For each restraint, what one round of moves saves per hour once it is lifted, beyond what lifting all those
/// before it saves. So the figures add up to a saving that some set of moves really makes.
pub fn savings(
    snapshot: &Snapshot,
    plan: &Plan,
    mut review: DisruptionInput,
) -> [(SavingBlocker, f64); SavingBlocker::ALL.len()] {
    review.proposed = None;
    // Drift replaces a node whatever that costs, and would hide what consolidating it saves.
    review.nodes.values_mut().for_each(|standing| standing.drift = None);
    let (mut searched, mut best) = (None, 0.0);
    SavingBlocker::ALL.map(|restraint| {
        restraint.lift(snapshot, &mut review);
        if searched.as_ref() == Some(&review) {
            return (restraint, 0.0);
        }
        searched = Some(review.clone());
        let moves = find_moves(WORK_PER_SEARCH, snapshot, plan, Candidates::new(snapshot, plan, &review)).moves;
        let found: f64 = moves.iter().map(|each| each.saving).sum();
        // A freer search may find less, or the same but for rounding.
        let gain = if found > best * (1.0 + 1e-9) { found - best } else { 0.0 };
        best += gain;
        (restraint, gain)
    })
}
