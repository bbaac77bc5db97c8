//! Looks for a self-covering run: one that reaches a marking M, and then a greater marking M'. What
//! leads from M to M' can be repeated for ever, so the net is unbounded (Karp and Miller, 1969).
//!
//! The search goes depth first, in rounds with growing bounds on depth and size. It prefers a
//! transition that uses the tokens of the one before, so that one process gets round its cycle
//! while the others stand still. It may miss a run, and so proves nothing if it finds none.

use rand::seq::{IteratorRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashSet;

use super::walk::Walk;
use crate::base::limits::{Limits, Result};
use crate::model::FiringRule;
use crate::model::code::Word;

const VISITS_PER_UNIT: u64 = 12;
const VISITS_PER_MARKING: u64 = 40;
const MARKINGS_PER_POLL: usize = 16;
/// How many transitions are tried in a marking, of those that follow the last and of all.
const CHOICES: usize = 4;
const ROUNDS_PER_DEPTH: usize = 8;
const MARKINGS_PER_DEPTH: usize = 16;
const GREATEST_DEPTH: usize = 4096;
/// Each marking is compared with so many before it, every second one with twice as many, and so on.
const NEAREST_ANCESTORS: usize = 16;

pub struct CoveringRun {
    pub transitions: Vec<usize>,
    /// The transitions from this position on can be repeated for ever.
    pub start: usize,
    /// The places to which they add.
    pub growing: Vec<usize>,
}

struct Search<'a> {
    walk: Walk<'a>,
    random: ChaCha8Rng,
    limits: &'a Limits,
    markings: usize,
}

/// Gives up after about `most_work`.
pub fn covering_run(
    rules: &[FiringRule],
    initial: &[Word],
    most_work: u64,
    limits: &Limits,
) -> Result<Option<CoveringRun>> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let walk = Walk::new(rules, initial, &mut random);
    let most_work = most_work + walk.visits / VISITS_PER_UNIT;
    let mut search = Search { walk, random, limits, markings: 0 };
    let depths = std::iter::successors(Some(1), |&depth| Some(depth + 1 + depth / 2));
    let depths = depths.take_while(|&depth| depth <= GREATEST_DEPTH);
    for depth in Vec::from_iter(depths).into_iter().cycle() {
        for _ in 0..ROUNDS_PER_DEPTH {
            let found = search.round(depth, most_work)?;
            if found.is_some() || search.work() > most_work {
                return Ok(found);
            }
        }
    }
    Ok(None)
}

impl Search<'_> {
    fn work(&self) -> u64 {
        (self.walk.visits + self.markings as u64 * VISITS_PER_MARKING) / VISITS_PER_UNIT
    }

    /// The transitions to try in the present marking, the first one last.
    fn choices(&mut self) -> Vec<usize> {
        let (enabled, random) = (&self.walk.enabled, &mut self.random);
        let mut followers = self.walk.followers().sample(random, CHOICES);
        let mut choices = match enabled.len() {
            few if few <= 2 * CHOICES => Vec::from_iter(enabled.iter().copied()),
            many => (0..CHOICES).map(|_| enabled[random.random_range(0..many)]).collect(),
        };
        choices.retain(|choice| !followers.contains(choice));
        choices.shuffle(random);
        followers.shuffle(random);
        choices.extend(followers);
        choices
    }

    /// Starts in the initial marking, and returns there unless it finds a run.
    fn round(&mut self, depth: usize, most_work: u64) -> Result<Option<CoveringRun>> {
        let mut seen = FxHashSet::from_iter([self.walk.fingerprint]);
        let mut untried = vec![self.choices()];
        self.walk.visits += VISITS_PER_MARKING;
        while let Some(choices) = untried.last_mut() {
            let choice = choices.pop().filter(|_| seen.len() <= MARKINGS_PER_DEPTH * depth);
            let Some(transition) = choice.filter(|_| self.work() <= most_work) else {
                untried.pop();
                self.walk.undo();
                continue;
            };
            if !self.walk.fire(transition) {
                continue;
            }
            self.markings += 1;
            if self.markings.is_multiple_of(MARKINGS_PER_POLL) {
                self.limits.poll_after(self.work())?;
            }
            let is_new = seen.insert(self.walk.fingerprint);
            let ancestors = NEAREST_ANCESTORS << seen.len().trailing_zeros();
            if is_new && let Some((start, growing)) = self.walk.repeatable_suffix(ancestors) {
                return Ok(Some(CoveringRun {
                    transitions: self.walk.transitions().collect(),
                    start,
                    growing,
                }));
            } else if is_new && untried.len() < depth {
                untried.push(self.choices());
            } else {
                self.walk.undo();
            }
        }
        Ok(None)
    }
}
