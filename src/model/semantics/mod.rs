//! The plain steppers, which run a model as it was written. They are the reference for every
//! engine, and no trace is shown before one of them has followed it.

mod activity;
mod evaluator;
mod extended;
mod extended_replay;
mod fairness;
mod interpreter;
mod program_replay;
mod replay;
mod steering;
mod stepper;
mod trace;

pub use activity::{Activity, activities};
#[cfg(test)]
pub use evaluator::StepEvaluator;
pub use extended::{EveryDraw, ExtendedStepper, Move, State, first_waits};
pub use extended_replay::{ExtendedReplay, ExtendedRun};
pub use interpreter::{Dice, Done, Fault, Interpreter, Write, conflict, fault};
pub use program_replay::ProgramReplay;
pub use replay::MachineReplay;
pub use stepper::Stepper;
pub use trace::{NamedState, Trace, Value, Waiting};

use crate::base::Span;
use crate::model::{Fairness, Run};

/// What a run is meant to show, beyond being a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// If it has a loop, the loop is fair in this sense.
    Plain(Fairness),
    Deadlock,
    /// Its last step is a fault.
    Fault,
    /// The component with this number cannot move in its last state.
    Stuck(usize),
}

pub struct Followed {
    /// The part that the model follows.
    pub trace: Trace,
    /// Why it goes no further.
    pub divergence: Option<String>,
    /// Why its loop is not fair under `strong` fairness.
    pub unfairness: Option<String>,
}

pub trait Replay {
    /// The engine's run in this model's own bits, where the engine ran on a smaller one. `None` if
    /// it would be too long.
    fn widen(&self, run: Run, _ending: Ending) -> Result<Option<Run>, String> {
        Ok(Some(run))
    }

    /// Whether the engine's states are this model's, and not classes of them.
    fn has_its_own_states(&self) -> bool {
        true
    }

    /// Follows an engine's run and names what is in it, or says where the model disagrees.
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String>;

    /// Follows a saved trace, which may come from another version of the model, as far as it can.
    fn follow(&self, saved: &Trace) -> Followed;

    /// One state by its names, unchecked.
    fn describe(&self, state: &[bool]) -> Vec<(String, Value)>;

    /// What is wrong in a step, reachable or not, in which one of the system's hazards holds.
    fn hazard(&self, _step: &Run) -> Option<(Span, String)> {
        None
    }
}

pub fn replay_of(model: &crate::model::Network) -> Box<dyn Replay + Sync + '_> {
    match model.is_extended() {
        true => Box::new(extended_replay::ExtendedReplay { model }),
        false => Box::new(MachineReplay { model }),
    }
}

/// Like [`Replay::replay`], for a run that is already in the model's states.
pub fn replay_states(
    model: &crate::model::Network,
    run: ExtendedRun,
    ending: Ending,
) -> Result<Trace, String> {
    if model.is_extended() {
        return ExtendedReplay { model }.judge(&run, ending);
    }
    let states = run.states.into_iter().map(|own| own.nodes).collect();
    MachineReplay { model }
        .judge(&replay::MachineRun { states, inputs: run.inputs, loop_to: run.loop_to }, ending)
}
