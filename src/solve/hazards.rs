//! Random times in steps that an adversary must not foresee. The state holds only how long such a time
//! can still last, and each step ends it with the chance that it has, given that it has lasted so far.

use std::sync::{PoisonError, RwLock};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::cones::assigned_variables;
use super::outcomes::{MOST_OUTCOMES, NO_PATH};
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

/// The distributions that have occurred, numbered from 1. Each has its last hazard first.
#[derive(Default)]
pub struct Hazards(RwLock<IndexSet<Box<[Hazard]>, FxBuildHasher>>);

fn draws<'a>(extension: &'a Extension, law: &'a Code) -> impl Iterator<Item = &'a Code> {
    extension.reach([law]).into_iter().filter(|part| matches!(part.kind, CodeKind::Draw(..)))
}

/// Whether the times of `law` are random, and can be kept from an adversary by their hazards.
pub fn can_be_hidden(extension: &Extension, law: &Code) -> bool {
    extension.continuous.is_none()
        && draws(extension, law).next().is_some()
        && !draws(extension, law).any(is_memoryless_draw)
        && assigned_variables(extension, std::iter::empty(), vec![law]).is_empty()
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

impl Hazards {
    /// As [`timers::start`], for a law that [`can_be_hidden`].
    pub fn start(&self, law: &Code, interpreter: &mut Evaluator<'_>) -> Result<Timer, NoTimer> {
        let of_step = std::mem::take(&mut interpreter.draws);
        let times = distribution(law, interpreter);
        let of_law = std::mem::replace(&mut interpreter.draws, of_step);
        interpreter.draws.deepest_hazard = interpreter.draws.deepest_hazard.max(of_law.deepest + 2);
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
        let number =
            self.0.write().unwrap_or_else(PoisonError::into_inner).insert_full(hazards.into()).0;
        Ok(Timer { remaining: longest, rate: 0.0, hazards: number as u32 + 1 })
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
            &self.0.read().unwrap_or_else(PoisonError::into_inner)[timer.hazards as usize - 1];
        let next =
            hazards[hazards.partition_point(|hazard| hazard.remaining <= timer.remaining) - 1];
        (timer.remaining - next.remaining + 1, next.chances.map(f64::from_bits))
    }
}
