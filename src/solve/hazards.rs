//! Random times in steps that an adversary must not foresee. The state holds only how long such a time
//! can still last, and each step ends it with the chance that it has, given that it has lasted so far.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::outcomes::{MOST_OUTCOMES, NO_PATH, Outcomes};
use super::timers::{self, Evaluator, NoTimer, Timer, is_memoryless_draw};
use crate::base::cancellation::checkpoint;
use crate::engine::markov::{AccurateSum, accurate_sum};
use crate::model::Extension;
use crate::model::code::{Code, CodeKind, Distribution, Word};

/// A step in which a time can end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Hazard {
    /// The most steps that remain before it.
    remaining: Word,
    /// The bits of the chances that the time goes on and that it ends.
    chances: [u64; 2],
}

pub struct Hazards {
    /// The distributions that have occurred, numbered from 1. Each has its last hazard first.
    tables: RwLock<IndexSet<Box<[Hazard]>, FxBuildHasher>>,
    /// By position of a law that reads nothing, its timer.
    constant: Vec<OnceLock<Timer>>,
    /// The most forks that drawing one of these times has taken, plus 2 for the sums. It is 0 before the first.
    pub deepest: AtomicUsize,
}

fn draws<'a>(extension: &'a Extension, law: &'a Code) -> impl Iterator<Item = &'a Code> {
    extension.reach([law]).into_iter().filter(|part| matches!(part.kind, CodeKind::Draw(..)))
}

/// Whether the times of `law` are random, and can be kept from an adversary by their hazards.
pub fn can_be_hidden(extension: &Extension, law: &Code) -> bool {
    extension.continuous.is_none()
        && draws(extension, law).next().is_some()
        && !draws(extension, law).any(is_memoryless_draw)
}

/// A draw in `law` whose outcome a state shows before the time is over.
pub fn foreseeable_draw<'a>(extension: &'a Extension, law: &'a Code) -> Option<&'a Code> {
    let has_memory = |draw: &&Code| {
        !is_memoryless_draw(draw) || matches!(draw.kind, CodeKind::Draw(Distribution::Erlang, _))
    };
    draws(extension, law).find(has_memory).filter(|_| !can_be_hidden(extension, law))
}

/// Each time that `law` can give, with its probability.
fn distribution(law: &Code, interpreter: &mut Evaluator<'_>) -> Result<Vec<(Word, f64)>, NoTimer> {
    let mut times = Vec::new();
    while times.len() < MOST_OUTCOMES {
        interpreter.draws.rewind(NO_PATH);
        let time = timers::start(law, interpreter, false)?.remaining;
        times.push((time, interpreter.draws.cursor.probability));
        checkpoint(0);
        if interpreter.draws.advance().is_none() {
            return Ok(times);
        }
    }
    Err(NoTimer::Unsolvable)
}

impl Timer {
    /// After `steps` steps, of which only the last can end it.
    #[inline]
    pub fn after(self, steps: Word, hazards: &Hazards, outcomes: &mut Outcomes) -> Timer {
        match hazards.next_end(self) {
            (first, chances) if first <= steps && outcomes.coin(chances) => Timer::default(),
            _ => self.outlasting(steps),
        }
    }
}

impl Hazards {
    pub fn new(laws: usize) -> Hazards {
        Hazards {
            tables: RwLock::default(),
            constant: vec![OnceLock::new(); laws],
            deepest: AtomicUsize::new(0),
        }
    }

    /// As [`timers::start`], for a law that [`can_be_hidden`], with its position in the layout.
    pub fn start(
        &self,
        law: &Code,
        position: usize,
        interpreter: &mut Evaluator<'_>,
    ) -> Result<Timer, NoTimer> {
        if let Some(&timer) = self.constant[position].get() {
            return Ok(timer);
        }
        let of_step = std::mem::take(&mut interpreter.draws);
        let times = distribution(law, interpreter);
        let of_law = std::mem::replace(&mut interpreter.draws, of_step);
        self.deepest.fetch_max(of_law.deepest + 2, Ordering::Relaxed);
        let mut times = times?;
        times.sort_by_key(|&(time, _)| -time);
        let (longest, mut later, mut hazards) = (times[0].0, AccurateSum::default(), Vec::new());
        for equal in times.chunk_by(|a, b| a.0 == b.0) {
            let (goes_on, ends) = (later.value, accurate_sum(equal.iter().map(|time| time.1)));
            later.add(ends);
            hazards.push(Hazard {
                remaining: longest - equal[0].0 + 1,
                chances: [goes_on, ends].map(|chance| (chance / later.value).to_bits()),
            });
        }
        let number = self
            .tables
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert_full(hazards.into())
            .0;
        let timer = Timer { remaining: longest, rate: 0.0, hazards: number as u32 + 1 };
        let reads = |part: &Code| {
            matches!(part.kind, CodeKind::Read(_) | CodeKind::Input(_) | CodeKind::Call(..))
        };
        Ok(if law.parts().any(reads) {
            timer
        } else {
            *self.constant[position].get_or_init(|| timer)
        })
    }

    /// In how many steps a running timer can first end, with the chances that it then goes on and ends.
    #[inline]
    pub fn next_end(&self, timer: Timer) -> (Word, [f64; 2]) {
        if timer.rate > 0.0 {
            return (1, [(-timer.rate).exp(), -(-timer.rate).exp_m1()]);
        } else if timer.hazards == 0 {
            return (timer.remaining, [0.0, 1.0]);
        }
        let hazards =
            &self.tables.read().unwrap_or_else(PoisonError::into_inner)[timer.hazards as usize - 1];
        let next =
            hazards[hazards.partition_point(|hazard| hazard.remaining <= timer.remaining) - 1];
        (timer.remaining - next.remaining + 1, next.chances.map(f64::from_bits))
    }
}
