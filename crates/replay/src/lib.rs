//! One run of the planner as a value, which can be saved and run again.
//!
//! The controller and `tenon plan` both call [`Input::decide`], so a replay runs the same code as the live decision.

mod file;
mod redact;

use std::{fmt, panic};

pub use file::{ReadError, Saved, is_decision, starts_like_decision};
use serde::{Deserialize, Serialize};
use tenon_model::{Disruption, DisruptionInput, EvictionPlan, Plan, Snapshot};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub input: Input,
    pub output: Output,
}

/// Everything that the planner is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Input {
    /// Which nodes should be launched for the pending pods?
    Provisioning { snapshot: Snapshot },
    /// Which nodes should go?
    Disruption { snapshot: Snapshot, disruption: DisruptionInput },
    /// In which order should the pods of these moves be evicted?
    Evictions { snapshot: Snapshot, plans: Vec<EvictionPlan> },
}

/// The answer to the [`Input`] of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Output {
    Provisioning(Plan),
    Disruption(Disruption),
    Evictions(Vec<EvictionPlan>),
    /// The planner has a bug, and panicked with this message.
    Panicked(String),
}

impl Input {
    /// Every value of [`Self::kind`].
    pub const KINDS: [&str; 3] = ["provisioning", "disruption", "evictions"];

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Provisioning { .. } => "provisioning",
            Self::Disruption { .. } => "disruption",
            Self::Evictions { .. } => "evictions",
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        let (Self::Provisioning { snapshot } | Self::Disruption { snapshot, .. } | Self::Evictions { snapshot, .. }) =
            self;
        snapshot
    }

    /// Runs the planner.
    pub fn decide(self) -> Output {
        let outcome = panic::catch_unwind(move || match self {
            Self::Provisioning { snapshot } => Output::Provisioning(tenon_planner::plan(&snapshot)),
            Self::Disruption { snapshot, disruption } => {
                let plan = if snapshot.pending.is_empty() { Plan::default() } else { tenon_planner::plan(&snapshot) };
                Output::Disruption(tenon_planner::disrupt(&snapshot, &plan, &disruption))
            }
            Self::Evictions { snapshot, plans } => Output::Evictions(tenon_planner::order_evictions(snapshot, &plans)),
        });
        outcome.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Output::Panicked(message.unwrap_or("no message").to_owned())
        })
    }
}

impl Output {
    /// It launches no node, removes none and evicts no pod.
    pub fn is_idle(&self) -> bool {
        match self {
            Self::Provisioning(plan) => plan.launch.is_empty(),
            Self::Disruption(disruption) => disruption.moves.is_empty(),
            // An order is asked for only during a move, so even an empty one has an effect.
            Self::Evictions(_) | Self::Panicked(_) => false,
        }
    }
}

/// One line, by which to tell decisions apart.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Provisioning(plan) => {
                let pods = plan.launch.iter().map(|launch| launch.pods.len()).sum();
                write!(f, "launch {} for {}", count(plan.launch.len(), "node"), count(pods, "pod"))?;
                if !plan.postponed.is_empty() {
                    write!(f, ", postpone {}", count(plan.postponed.len(), "node"))?;
                }
                if !plan.unschedulable.is_empty() {
                    write!(f, ", no node for {}", count(plan.unschedulable.len(), "pod"))?;
                }
                Ok(())
            }
            Self::Disruption(Disruption { moves, .. }) => {
                write!(f, "remove {}", nodes(moves.iter().flat_map(|each| &each.nodes)))?;
                match moves.iter().map(|each| each.launch.len() + usize::from(each.is_renewal)).sum() {
                    0 => Ok(()),
                    replacements => write!(f, ", launch {}", count(replacements, "node")),
                }
            }
            Self::Evictions(plans) => {
                let steps = count(plans.iter().map(|plan| plan.steps.len()).sum(), "step");
                write!(f, "empty {} in {steps}", nodes(plans.iter().flat_map(|plan| &plan.nodes)))
            }
            Self::Panicked(message) => write!(f, "the planner panicked: {message:?}"),
        }
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `4 nodes (a, b, c, ...)`.
fn nodes<'a>(names: impl Iterator<Item = &'a tenon_model::Text>) -> String {
    const SHOWN: usize = 3;
    let names: Vec<_> = names.map(|name| name.as_str()).collect();
    match names.len() {
        0 => "no node".into(),
        number @ ..=SHOWN => format!("{} ({})", count(number, "node"), names.join(", ")),
        number => format!("{number} nodes ({}, ...)", names[..SHOWN].join(", ")),
    }
}
