//! Enumerates the ways in which a step can go, by running it once for each of them.
//!
//! A step meets *forks*, at which chance or the adversary picks an option. The adversary's forks come
//! first, and make up a choice. One that comes after chance has to see what chance has done. So the
//! step is cut there, and goes on from an *inner state*, whose `path` has the options up to that fork.

use crate::model::code::{Distribution, Word, real};
use crate::model::semantics::DrawSource;

/// The path of a state in which no step has begun. A path is a number in mixed radix, below a leading 1.
pub const NO_PATH: u64 = 1;

/// The most ways in which one step can go.
pub const MOST_OUTCOMES: usize = 1 << 24;

#[derive(Clone, Copy)]
struct Fork {
    taken: u64,
    options: u64,
    is_free: bool,
}

/// How far a run of the step has come.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub forks: usize,
    pub probability: f64,
    /// What remains of the path that the run has to follow.
    path: u64,
    /// The options so far, and the weight of the next digit.
    digits: u64,
    weight: u64,
    has_drawn: bool,
    /// The path at which the step is cut. It is `u64::MAX` if that has too many digits.
    pub cut: Option<u64>,
}

#[derive(Default)]
pub struct Outcomes {
    forks: Vec<Fork>,
    pub cursor: Cursor,
    /// The most forks that a run has had.
    pub deepest: usize,
    /// Code has asked for a draw that has infinitely many values.
    pub has_met_endless_draw: bool,
}

impl Outcomes {
    pub fn begin(&mut self) {
        self.forks.clear();
    }

    pub fn rewind(&mut self, path: u64) {
        self.cursor = Cursor { probability: 1.0, path, weight: 1, ..Cursor::default() };
    }

    /// Moves on to the next run. Gives the position of the first fork at which that differs, and
    /// whether it is the adversary's.
    pub fn advance(&mut self) -> Option<(usize, bool)> {
        self.deepest = self.deepest.max(self.forks.len());
        while self.forks.pop_if(|fork| fork.taken + 1 == fork.options).is_some() {}
        let fork = self.forks.last_mut()?;
        fork.taken += 1;
        Some((self.forks.len() - 1, self.forks[self.forks.len() - 1].is_free))
    }

    /// `chances` gives the probability of each option. Without it the adversary picks.
    #[inline]
    pub fn fork(&mut self, options: u64, chances: Option<impl Fn(u64) -> f64>) -> u64 {
        let cursor = &mut self.cursor;
        let taken = if options == 1 || cursor.cut.is_some() {
            return 0;
        } else if cursor.path > NO_PATH {
            let path = cursor.path;
            cursor.path /= options;
            path % options
        } else if chances.is_none() && cursor.has_drawn {
            cursor.cut = Some(cursor.digits.saturating_add(cursor.weight));
            return 0;
        } else {
            if cursor.forks == self.forks.len() {
                self.forks.push(Fork { taken: 0, options, is_free: chances.is_none() });
            }
            let taken = self.forks[cursor.forks].taken;
            cursor.forks += 1;
            if let Some(chances) = chances {
                (cursor.probability, cursor.has_drawn) =
                    (cursor.probability * chances(taken), true);
            }
            taken
        };
        cursor.digits = cursor.digits.saturating_add(taken.saturating_mul(cursor.weight));
        cursor.weight = cursor.weight.saturating_mul(options);
        taken
    }

    #[inline]
    pub fn one_of(&mut self, options: u64, is_free: bool) -> u64 {
        self.fork(options, (!is_free).then_some(|_| 1.0 / options as f64))
    }

    /// The chances are those of false and of true.
    #[inline]
    pub fn coin(&mut self, chances: [f64; 2]) -> bool {
        match chances {
            [_, 0.0] => false,
            [0.0, _] => true,
            _ => self.fork(2, Some(|side| chances[side as usize])) == 1,
        }
    }
}

impl DrawSource for Outcomes {
    fn draw(&mut self, law: Distribution, [a, b, _]: [Word; 3]) -> Option<Word> {
        match law {
            Distribution::Randint => {
                Some(a.wrapping_add_unsigned(self.one_of(b.abs_diff(a).saturating_add(1), false)))
            }
            Distribution::Bernoulli => Some(self.coin([1.0 - real(a), real(a)]).into()),
            _ => {
                self.has_met_endless_draw = true;
                None
            }
        }
    }
}
