//! Single states and steps as the bits that the fixpoint algorithms pass around, and their replay.
//!
//! A state's bits are its number among the states that have been picked, and then a tableau's
//! memory. The inputs of a step are its kind.

use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::model::code::Word;
use crate::model::semantics::{
    Ending, Followed, NamedState, NetworkRun, Replay, State, Trace, replay_of, replay_states,
};
use crate::model::{Network, Run};
use crate::system::Bits;
use crate::system::events::{EventSystem, state_with};

const NUMBER_BITS: usize = 32;

fn binary(number: usize, width: usize) -> impl Iterator<Item = bool> {
    (0..width).map(move |bit| number >> bit & 1 == 1)
}

fn number(bits: &[bool]) -> usize {
    bits.iter().rev().fold(0, |number, &bit| number << 1 | usize::from(bit))
}

pub fn inputs_of(kind: usize) -> Bits {
    binary(kind, NUMBER_BITS).collect()
}

pub fn kind_of(inputs: &[bool]) -> usize {
    number(inputs)
}

pub fn memory_of(state: &[bool]) -> usize {
    number(state.get(NUMBER_BITS..).unwrap_or_default())
}

pub struct PickedStates<'a> {
    model: &'a Network,
    system: &'a EventSystem,
    /// Each has the values of all variables.
    states: Mutex<IndexSet<Vec<Word>, FxBuildHasher>>,
}

impl<'a> PickedStates<'a> {
    pub fn new(model: &'a Network, system: &'a EventSystem) -> Self {
        PickedStates { model, system, states: Mutex::default() }
    }

    fn states(&self) -> MutexGuard<'_, IndexSet<Vec<Word>, FxBuildHasher>> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bits(&self, values: Vec<Word>, memory: usize, memory_bits: usize) -> Bits {
        let number = self.states().insert_full(values).0;
        binary(number, NUMBER_BITS).chain(binary(memory, memory_bits)).collect()
    }

    pub fn values(&self, state: &[bool]) -> Vec<Word> {
        self.states()[number(&state[..NUMBER_BITS])].clone()
    }

    fn state(&self, bits: &[bool]) -> State {
        state_with(self.model, &self.values(bits))
    }
}

impl Replay for PickedStates<'_> {
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String> {
        let EventSystem { events, environments, .. } = self.system;
        let step = |inputs: &Bits| match events.get(kind_of(inputs)) {
            Some(event) => {
                (environments[event.environment].inputs.clone(), event.taken_edges(self.model))
            }
            None => (environments[kind_of(inputs) - events.len()].inputs.clone(), Vec::new()),
        };
        let (inputs, edges) = run.inputs.iter().map(step).unzip();
        let states = run.states.iter().map(|bits| self.state(bits)).collect();
        let run = NetworkRun { states, inputs, loop_to: run.loop_to, repeats: Vec::new(), edges };
        replay_states(self.model, run, ending)
    }

    fn follow(&self, saved: &Trace) -> Followed {
        replay_of(self.model).follow(saved)
    }

    fn describe(&self, state: &[bool]) -> NamedState {
        State::columns(self.model).named(&self.state(state).shown(self.model))
    }
}
