//! What the phases for either schedule give: a smaller model, and the way back for its runs.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::summary::PhaseReport;
use crate::base::Span;
use crate::base::limits::Limits;
use crate::engine::answer::MOST_TRACE_STEPS;
use crate::model::semantics::State;
use crate::model::{Network, Phase, StepInputs};
use crate::system::transform::LiftError;

/// A phase of the user's that was not run as it is written.
pub struct GivenUp {
    pub name: String,
    pub span: Span,
    /// A clause that follows the phase's name.
    pub why: String,
}

impl GivenUp {
    pub fn new(phase: &Phase, why: impl Into<String>) -> GivenUp {
        GivenUp { name: phase.name.clone(), span: phase.span, why: why.into() }
    }
}

pub const GROWS: &str = "grows, so its machines are left as they are";

#[derive(Default)]
pub struct EarlyPhases {
    /// `None` if the model stays as it is.
    pub reduced: Option<(Network, Box<dyn Unfold>)>,
    pub rows: Vec<PhaseReport>,
    pub given_up: Vec<GivenUp>,
}

pub trait Unfold: Sync {
    /// A run of the original model for one of the reduced model.
    fn unfold(&self, run: StateRun, limits: &Limits) -> Result<StateRun, LiftError>;
}

#[derive(Clone)]
pub struct StateRun {
    pub states: Vec<State>,
    pub inputs: Vec<StepInputs>,
    pub loop_to: Option<usize>,
    /// Its last step is a fault, and changes nothing.
    pub ends_in_fault: bool,
    /// It ends in a deadlock, which hidden steps under these inputs may still have to reach.
    pub comes_to_rest_under: Option<StepInputs>,
}

impl StateRun {
    pub fn last(&self) -> &State {
        &self.states[self.states.len() - 1]
    }

    pub fn push(&mut self, inputs: &StepInputs, state: State) -> Result<(), LiftError> {
        self.inputs.push(inputs.clone());
        self.states.push(state);
        if self.inputs.len() > MOST_TRACE_STEPS { Err(LiftError::TooLong) } else { Ok(()) }
    }

    /// Builds a run from `start` along this one. `follow` adds the steps for the step from one of
    /// its states to another, by their positions, and gives all that its further steps depend on.
    /// The loop is repeated until that recurs.
    pub fn followed<K: Hash + Eq>(
        &self,
        (start, mut key): (State, K),
        limits: &Limits,
        mut follow: impl FnMut(&mut StateRun, usize, usize) -> Result<K, LiftError>,
    ) -> Result<StateRun, LiftError> {
        let mut run = StateRun {
            states: vec![start],
            inputs: Vec::new(),
            loop_to: None,
            ends_in_fault: self.ends_in_fault,
            comes_to_rest_under: self.comes_to_rest_under.clone(),
        };
        let (mut step, mut loop_entries) = (0, FxHashMap::default());
        while step < self.inputs.len() {
            limits.poll()?;
            if Some(step) == self.loop_to {
                run.loop_to = loop_entries.insert(key, run.inputs.len());
                if run.loop_to.is_some() {
                    run.states.pop();
                    break;
                }
            }
            if self.ends_in_fault && step + 1 == self.inputs.len() {
                run.push(&self.inputs[step], run.last().clone())?;
                break;
            }
            let next = self.loop_to.filter(|_| step + 1 == self.states.len()).unwrap_or(step + 1);
            (key, step) = (follow(&mut run, step, next)?, next);
        }
        Ok(run)
    }
}
