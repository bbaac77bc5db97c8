//! What a reduction is asked to keep, and what it reports of its phases.

use std::collections::BTreeSet;
use std::time::Duration;

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::engine::lts::Bisimulation;
use crate::model::SignalId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Equivalence {
    #[default]
    Strong,
    /// Steps that change nothing that is kept are merged.
    Stuttering,
}

impl Equivalence {
    pub fn name(self) -> &'static str {
        match self {
            Equivalence::Strong => "strong",
            Equivalence::Stuttering => "stuttering",
        }
    }
}

impl From<Equivalence> for Bisimulation {
    fn from(equivalence: Equivalence) -> Bisimulation {
        match equivalence {
            Equivalence::Strong => Bisimulation::Strong,
            Equivalence::Stuttering => Bisimulation::Stuttering,
        }
    }
}

/// What a phase has taken for granted about the machines outside its group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Context {
    /// They may do anything.
    #[default]
    Free,
    /// They meet the assumption of the user's phase.
    Assumption,
    /// They do only what the group's neighbours can.
    Neighbours,
    /// They do only what they really do.
    Model,
}

#[derive(Clone)]
pub struct ReductionRequest {
    /// These, and the signals in assumptions and fairness constraints, are never hidden.
    pub kept: BTreeSet<SignalId>,
    /// Those of `kept` that no node emits, each with the predicate that it stands for.
    pub predicates: Vec<(SignalId, usize)>,
    pub equivalence: Equivalence,
    /// The result is to run beside other machines. So it has to keep under which inputs it can move.
    pub is_part: bool,
    /// Whether the assumptions of the user's phases are used. The caller then has to prove them.
    pub uses_assumptions: bool,
    /// Whether small graphs are listed. Tests switch that off, to force the refinement on BDDs.
    pub lists: bool,
}

impl ReductionRequest {
    pub fn new(kept: BTreeSet<SignalId>, equivalence: Equivalence) -> ReductionRequest {
        ReductionRequest {
            kept,
            predicates: Vec::new(),
            equivalence,
            is_part: false,
            uses_assumptions: true,
            lists: true,
        }
    }
}

/// The figures of one phase.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhaseReport {
    pub name: String,
    /// The names of the machines and earlier phases that it composed.
    pub machines: Vec<String>,
    /// The reachable states of the group.
    pub before: BigUint,
    /// Their bisimulation classes.
    pub after: usize,
    pub time: Duration,
    #[serde(default)]
    pub equivalence: Equivalence,
    #[serde(default)]
    pub context: Context,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReductionSummary {
    pub rows: Vec<PhaseReport>,
    /// The number of classes of the whole system, if the last phase finished.
    pub classes: Option<usize>,
    /// Of that number.
    #[serde(default)]
    pub equivalence: Equivalence,
}

/// What a phase is called that the user has not named.
pub fn phase_name(earlier: &[PhaseReport]) -> String {
    format!("phase-{}", earlier.len() + 1)
}
