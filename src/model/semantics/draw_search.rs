//! Greedy search for draws under which an edge writes given values.
//!
//! A few draws in one action can have billions of outcomes, too many for replay to enumerate. This
//! search fixes one draw at a time, each to the value that brings the most slots to their targets.
//! What it returns is always a possible outcome, but it may miss the wanted one.

use super::draws::support;
use super::interpreter::{DrawSource, Interpreter, Write};
use crate::base::cancellation::timed_checkpoint;
use crate::model::Extension;
use crate::model::code::{Action, Distribution, Word};

/// A draw with more values than this is tried only with the values in the target state.
const MOST_TRIED: u64 = 1 << 16;

/// Gives the n-th draw the n-th of `values`, clamped to its support, and later draws their least.
#[derive(Default)]
struct ScriptedDraws {
    values: Vec<Word>,
    /// Of the draws made so far.
    supports: Vec<[Word; 2]>,
}

impl DrawSource for ScriptedDraws {
    fn draw(&mut self, law: Distribution, [a, b, _]: [Word; 3]) -> Option<Word> {
        let [low, high] = support(law, a, b)?;
        let scripted = self.values.get(self.supports.len()).copied().unwrap_or(low);
        self.supports.push([low, high]);
        Some(scripted.min(high).max(low))
    }
}

/// Writes that `actions` can make from `values`, chosen to come as close to `target` as possible.
pub fn writes_towards(
    extension: &Extension,
    actions: &[&[Action]],
    values: &[Word],
    inputs: &[Word],
    target: &[Word],
) -> Option<Vec<Write>> {
    let mut interpreter =
        Interpreter::with(extension, values.to_vec(), ScriptedDraws::default()).reading(inputs);
    let mut attempt = |draws: &[Word]| {
        timed_checkpoint();
        interpreter.draws = ScriptedDraws { values: draws.to_vec(), supports: Vec::new() };
        let succeeds = actions.iter().all(|action| interpreter.run(action).is_ok());
        let mut writes = Vec::new();
        interpreter.take_back(&mut writes);
        (succeeds.then_some(writes), std::mem::take(&mut interpreter.draws.supports))
    };
    let gain = |&(slot, value, _): &Write| {
        i64::from(value == target[slot]) - i64::from(values[slot] == target[slot])
    };
    let mut draws = Vec::new();
    while let Some(&[low, high]) = attempt(&draws).1.get(draws.len()) {
        let candidates: Vec<Word> =
            if high.abs_diff(low) < MOST_TRIED { (low..=high).collect() } else { target.to_vec() };
        let score = |&candidate: &Word| {
            let (writes, _) = attempt(&[&draws[..], &[candidate]].concat());
            writes.map(|writes| writes.iter().map(gain).sum::<i64>())
        };
        let best = candidates.into_iter().max_by_key(score)?;
        draws.push(best);
    }
    attempt(&draws).0
}
