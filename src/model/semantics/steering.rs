//! Looks for draws under which an edge writes given values, one draw at a time.

use super::extended::span_of_draw;
use super::interpreter::{Dice, Interpreter, Write};
use crate::model::Extension;
use crate::model::code::{Action, Distribution, Word};

/// A draw with more values is tried only with those that are wanted somewhere.
const MOST_TRIED: u64 = 1 << 16;

/// Gives the n-th draw the n-th of `values`, or the nearest that it can have.
#[derive(Default)]
struct Steered {
    values: Vec<Word>,
    /// Of the draws so far.
    ranges: Vec<[Word; 2]>,
}

impl Dice for Steered {
    fn draw(&mut self, law: Distribution, [a, b, _]: [Word; 3]) -> Option<Word> {
        let [low, high] = span_of_draw(law, a, b)?;
        let wished = self.values.get(self.ranges.len()).copied().unwrap_or(low);
        self.ranges.push([low, high]);
        Some(wished.min(high).max(low))
    }
}

/// Writes that `actions` can make from `values`, with as few as were found differing from `wanted`.
pub fn writes_towards(
    extension: &Extension,
    actions: [&[Action]; 2],
    values: &[Word],
    wanted: &[Word],
) -> Option<Vec<Write>> {
    let mut interpreter = Interpreter::with(extension, values.to_vec(), Steered::default());
    let mut attempt = |draws: &[Word]| {
        interpreter.dice = Steered { values: draws.to_vec(), ranges: Vec::new() };
        let (is_sound, mut writes) =
            (actions.iter().all(|own| interpreter.run(own).is_ok()), Vec::new());
        interpreter.take_back(&mut writes);
        (is_sound.then_some(writes), std::mem::take(&mut interpreter.dice.ranges))
    };
    let gain = |write: &Write| {
        i64::from(write.1 == wanted[write.0]) - i64::from(values[write.0] == wanted[write.0])
    };
    let mut draws = Vec::new();
    while let Some(&[low, high]) = attempt(&draws).1.get(draws.len()) {
        let candidates: Vec<Word> =
            if high.abs_diff(low) < MOST_TRIED { (low..=high).collect() } else { wanted.to_vec() };
        let merit = |&own: &Word| {
            attempt(&[&draws[..], &[own]].concat())
                .0
                .map(|writes| writes.iter().map(gain).sum::<i64>())
        };
        let best = candidates.into_iter().max_by_key(merit)?;
        draws.push(best);
    }
    attempt(&draws).0
}
