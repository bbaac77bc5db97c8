//! Folds the equal steps of a trace into one entry, and writes them out again.

use std::borrow::Cow;
use std::ops::Range;

use super::columns::TypedColumns;
use super::shown_value::Value;
use super::stretch::increment;
use super::trace::Trace;

/// JSON and the library list each step of a run up to this length.
pub const MOST_LISTED_STEPS: u64 = 200_000;
/// A reader is shown fewer equal steps than this one by one.
const SHORTEST_WAIT: u64 = 10;

/// An entry of a refolded trace: `repeats` steps, from `offset` steps into the old `entry` on.
struct Piece {
    entry: usize,
    offset: u64,
    repeats: u64,
}

impl Trace {
    /// How many steps an entry of `inputs` stands for.
    pub fn repeats_of(&self, entry: usize) -> u64 {
        self.repeats.get(entry).copied().unwrap_or(1)
    }

    fn steps_in(&self, entries: Range<usize>) -> u64 {
        entries.map(|entry| self.repeats_of(entry)).sum()
    }

    pub fn steps(&self) -> u64 {
        self.steps_in(0..self.inputs.len())
    }

    /// The number of the step that leaves an entry of `states`.
    pub fn step_number(&self, entry: usize) -> u64 {
        self.first_step + self.steps_in(0..entry)
    }

    /// [`Trace::step_number`] for each entry.
    pub fn step_numbers(&self) -> Vec<u64> {
        let mut next = self.first_step;
        let number = |entry: usize| {
            let number = next;
            next += self.repeats_of(entry);
            number
        };
        (0..self.states.len()).map(number).collect()
    }

    /// A last step that closes no loop, such as a fault, leaves the state as it is.
    pub fn state_after(&self, entry: usize) -> &[Value] {
        self.states.get(entry + 1).unwrap_or(&self.states[self.loop_to.unwrap_or(entry)])
    }

    /// The state after `steps` steps from an entry on, if they are all like its first.
    pub fn state_within(&self, entry: usize, steps: u64) -> Vec<Value> {
        let advanced = |(value, amount): (&Value, Option<i64>)| match (value, amount) {
            // The sum lies between two states, so it is exact even if the product wraps.
            (Value::Number(number), Some(amount)) => {
                Value::Number(number.wrapping_add(amount.wrapping_mul(steps as i64)))
            }
            _ => value.clone(),
        };
        self.states[entry].iter().zip(self.increments(entry)).map(advanced).collect()
    }

    /// By column, what each step of an entry adds. `None` where it makes any other change.
    pub fn increments(&self, entry: usize) -> impl Iterator<Item = Option<i64>> {
        let repeats = self.repeats_of(entry);
        self.states[entry].iter().zip(self.state_after(entry)).map(move |pair| match pair {
            (&Value::Number(from), &Value::Number(to)) => increment(from, to, repeats),
            (from, to) => (from == to).then_some(0),
        })
    }

    /// For a trace from outside. The other methods rely on what this checks.
    pub fn check_repeats(&self) -> Result<(), String> {
        let (counts, entries) = (self.repeats.len(), self.inputs.len());
        if counts != 0 && counts != entries {
            return Err(format!("`repeats` has {counts} entries, and `inputs` has {entries}"));
        } else if counts != 0 && !self.times.is_empty() {
            return Err("a trace with `times` cannot have `repeats`".to_owned());
        }
        let mut step = self.first_step;
        for entry in 0..self.states.len() {
            let repeats = self.repeats_of(entry);
            if repeats == 0 {
                return Err(format!("step {step} is repeated 0 times"));
            } else if repeats > 1
                && let Some(column) = (self.increments(entry).zip(&self.states[entry]))
                    // Replay checks the numbers inside a compound value.
                    .position(|(amount, from)| {
                        amount.is_none() && !matches!(from, Value::Compound(_))
                    })
            {
                let (from, to) = (&self.states[entry][column], &self.state_after(entry)[column]);
                return Err(format!(
                    "{repeats} equal steps from step {step} on cannot take `{}` from {from} to {to}",
                    self.names[column]
                ));
            }
            step = step.checked_add(repeats).ok_or("its steps cannot be counted in 64 bits")?;
        }
        Ok(())
    }

    /// The run as a reader is shown it. A long run has even its short waits folded, since there may
    /// be millions of steps in them.
    pub fn with_waits_folded(&self) -> Cow<'_, Trace> {
        self.folded(if self.steps() > MOST_LISTED_STEPS { 2 } else { SHORTEST_WAIT })
    }

    /// The run with an entry for each step.
    pub fn unfolded(&self) -> Cow<'_, Trace> {
        if self.repeats.is_empty() { Cow::Borrowed(self) } else { self.folded(u64::MAX) }
    }

    /// The same run, in which each series of at least `shortest` equal steps is one entry, and every
    /// other step has its own. The start of the loop and the last state have entries. The result does
    /// not depend on how the run was folded before.
    pub fn folded(&self, shortest: u64) -> Cow<'_, Trace> {
        // In continuous time each step has its own time.
        if !self.times.is_empty() {
            return Cow::Borrowed(self);
        }
        let pieces = self.pieces(shortest);
        let repeats = || pieces.iter().map(|piece| piece.repeats);
        let has_repeats = repeats().any(|repeats| repeats > 1);
        if has_repeats && repeats().eq(self.repeats.iter().copied())
            || !has_repeats && self.repeats.is_empty()
        {
            return Cow::Borrowed(self);
        }
        let (entries, last) = (|| pieces.iter().map(|piece| piece.entry), self.inputs.len());
        let states = pieces.iter().map(|piece| self.state_within(piece.entry, piece.offset));
        let signals = entries().chain([last]).filter_map(|entry| self.signals.get(entry));
        Cow::Owned(Trace {
            names: self.names.clone(),
            types: self.types.clone(),
            is_of_a_net: self.is_of_a_net,
            states: states.chain(self.states.get(last).cloned()).collect(),
            inputs: entries().map(|entry| self.inputs[entry].clone()).collect(),
            edges: entries().filter_map(|entry| self.edges.get(entry)).cloned().collect(),
            messages: entries().filter_map(|entry| self.messages.get(entry)).cloned().collect(),
            typed_inputs: self.typed_inputs.clone(),
            signals: signals.cloned().collect(),
            loop_to: entries().position(|entry| Some(entry) == self.loop_to),
            waiting: self.waiting.clone(),
            fault: self.fault.clone(),
            times: Vec::new(),
            first_step: self.first_step,
            repeats: repeats().filter(|_| has_repeats).collect(),
        })
    }

    fn pieces(&self, shortest: u64) -> Vec<Piece> {
        let (mut pieces, mut entry, entries) = (Vec::new(), 0, self.inputs.len());
        let uncounted = Vec::from_iter(self.types.iter().flat_map(TypedColumns::uncounted));
        let only_counts = |entry: usize| {
            uncounted.iter().all(|&at| self.states[entry][at] == self.state_after(entry)[at])
        };
        while entry < entries {
            let end = (entry + 1..entries).find(|&next| !self.goes_on(next)).unwrap_or(entries);
            let steps = self.steps_in(entry..end);
            // The step that closes a loop stays apart, so that its source is the last state.
            let foldable = steps - u64::from(end == self.states.len());
            let folded = if foldable >= shortest && only_counts(entry) { foldable } else { 0 };
            pieces.extend((folded > 0).then_some(Piece { entry, offset: 0, repeats: folded }));
            pieces.extend((folded..steps).map(|offset| Piece { entry, offset, repeats: 1 }));
            entry = end;
        }
        pieces
    }

    /// Whether the steps of an entry are like those of the one before, and may be folded with them.
    fn goes_on(&self, entry: usize) -> bool {
        let mut amounts = self.increments(entry - 1).zip(self.increments(entry));
        self.loop_to != Some(entry)
            && self.inputs[entry] == self.inputs[entry - 1]
            && self.edges_of(entry) == self.edges_of(entry - 1)
            && self.message_of(entry) == self.message_of(entry - 1)
            && amounts.all(|(before, now)| now.is_some() && now == before)
    }
}
