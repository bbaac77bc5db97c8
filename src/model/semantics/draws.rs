//! Random draws read as nondeterministic choices: runs code once for each outcome of its draws.

use super::interpreter::{DrawSource, Interpreter, OrFault, Write};
use crate::base::cancellation::timed_checkpoint;
use crate::model::Extension;
use crate::model::code::{Distribution, Word, real};

/// Enumerates the outcomes of the bounded draws in some code, depth first. Run the code, call
/// [`EveryDraw::advance`], and repeat while that returns true. Which draws are made may depend on
/// the values of earlier ones.
#[derive(Default)]
pub struct EveryDraw {
    /// For each draw in the order of execution, its current and its greatest value.
    choices: Vec<(Word, Word)>,
    /// How many of `choices` the current execution has used.
    used: usize,
    met_unbounded_draw: bool,
}

impl EveryDraw {
    /// Moves on to the next outcome. After the last one it returns false, and starts again.
    pub fn advance(&mut self) -> bool {
        while self.choices.pop_if(|(current, greatest)| current == greatest).is_some() {}
        self.used = 0;
        self.choices.last_mut().map(|(current, _)| *current += 1).is_some()
    }
}

impl DrawSource for EveryDraw {
    fn draw(&mut self, law: Distribution, [a, b, _]: [Word; 3]) -> Option<Word> {
        self.met_unbounded_draw |= !law.is_bounded();
        if self.used == self.choices.len() {
            self.choices.push(support(law, a, b)?.into());
        }
        self.used += 1;
        Some(self.choices[self.used - 1].0)
    }
}

/// The least and the greatest value of a bounded draw with the arguments `a` and `b`.
pub fn support(law: Distribution, a: Word, b: Word) -> Option<[Word; 2]> {
    match law {
        Distribution::Randint => Some([a, b]),
        Distribution::Bernoulli => Some([(real(a) == 1.0).into(), (real(a) > 0.0).into()]),
        _ => None,
    }
}

/// The result and the writes of `execute` for each outcome of its draws, starting from `values`.
/// The result is `None` where it met an unbounded draw.
pub fn under_every_draw<'a, T, F>(
    extension: &'a Extension,
    values: Vec<Word>,
    inputs: &[Word],
    execute: F,
) -> impl Iterator<Item = (Option<OrFault<T>>, Vec<Write>)> + use<'a, T, F>
where
    F: Fn(&mut Interpreter<'_, EveryDraw>) -> OrFault<T>,
{
    let mut interpreter =
        Interpreter::with(extension, values, EveryDraw::default()).reading(inputs);
    let mut has_more = true;
    std::iter::from_fn(move || {
        timed_checkpoint();
        let (result, mut writes) = (has_more.then(|| execute(&mut interpreter))?, Vec::new());
        interpreter.take_back(&mut writes);
        let is_known = !std::mem::take(&mut interpreter.draws.met_unbounded_draw);
        has_more = interpreter.draws.advance();
        Some((is_known.then_some(result), writes))
    })
}
