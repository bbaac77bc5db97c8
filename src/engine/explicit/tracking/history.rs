//! How the tracked states came about. It forgets the oldest steps, so that its memory is bounded.

use super::super::rules::Rules;
use super::late_draws::drawn_at_start;
use crate::model::semantics::NetworkRun;
use crate::model::{SignalId, StepInputs};

const MOST_WORDS: usize = 1 << 19;
/// A run is shown with at most so many states.
const MOST_STATES: usize = 1000;

/// Entries are numbered from 1, in the order in which they are made.
pub type EntryId = u64;
pub const NO_ENTRY: EntryId = 0;

/// An entry has its parent, its step, its state, and the inputs that lead from the parent to it.
pub struct History<'r> {
    rules: &'r Rules<'r>,
    inputs: Vec<SignalId>,
    width: usize,
    capacity: u64,
    words: Vec<u64>,
    last: EntryId,
}

impl<'r> History<'r> {
    pub fn new(rules: &'r Rules<'r>) -> Self {
        let inputs = Vec::from_iter(rules.model.inputs());
        let width = 2
            + rules.packing.size.words
            + inputs.len().div_ceil(64)
            + rules.model.extension.inputs.len();
        let capacity = (MOST_WORDS / width).next_power_of_two().max(64) as u64;
        History { rules, inputs, width, capacity, words: Vec::new(), last: NO_ENTRY }
    }

    fn start_of(&self, entry: EntryId) -> usize {
        ((entry - 1) & (self.capacity - 1)) as usize * self.width
    }

    /// `raised` is by signal.
    #[inline]
    pub fn add(
        &mut self,
        parent: EntryId,
        step: u64,
        state: &[u64],
        (raised, typed): (&[Option<bool>], &[i64]),
    ) -> EntryId {
        self.last += 1;
        let start = self.start_of(self.last);
        self.words.resize(self.words.len().max(start + self.width), 0);
        let bits = self.inputs.chunks(64).map(|inputs| {
            inputs
                .iter()
                .rfold(0, |bits, input| bits << 1 | u64::from(raised[input.index()] == Some(true)))
        });
        let values = [parent, step]
            .into_iter()
            .chain(state.iter().copied())
            .chain(bits)
            .chain(typed.iter().map(|&value| value as u64));
        let mut position = start;
        values.for_each(|value| {
            self.words[position] = value;
            position += 1;
        });
        self.last
    }

    /// The run to `entry` as far back as it is known, with the number of its first step.
    pub fn run_to(&self, mut entry: EntryId) -> Option<(NetworkRun, u64)> {
        let (mut entries, mut run) = (Vec::new(), NetworkRun::default());
        while entry != NO_ENTRY && self.last - entry < self.capacity && entries.len() < MOST_STATES
        {
            entry = entries.push_mut(&self.words[self.start_of(entry)..][..self.width])[0];
        }
        entries.reverse();
        let state_end = 2 + self.rules.packing.size.words;
        run.states =
            entries.iter().map(|entry| self.rules.packing.unpack(&entry[2..state_end])).collect();
        for [earlier, later] in entries.array_windows() {
            let (bits, typed) = later[state_end..].split_at(self.inputs.len().div_ceil(64));
            let raised = self
                .inputs
                .iter()
                .enumerate()
                .filter(|(bit, _)| bits[bit / 64] >> (bit % 64) & 1 == 1);
            run.inputs.push(StepInputs {
                raised: raised.map(|(_, &input)| input).collect(),
                values: typed.iter().map(|&value| value as i64).collect(),
            });
            run.repeats.push(later[1] - earlier[1]);
        }
        Some((drawn_at_start(run), entries.first()?[1]))
    }
}
