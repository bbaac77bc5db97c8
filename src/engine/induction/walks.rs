//! Random walks that gather samples. Each walk weights the edges anew, as in swarm testing (Groce
//! et al., 2012), so that some walks lose no message and others lose many.

use indexmap::{IndexMap, IndexSet};
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxBuildHasher;

use super::bounds::Bounds;
use super::cube::{Position, positions};
use super::samples::{Origin, Samples};
use super::steps::Steps;
use crate::model::{EdgeFairness, Network};

/// The weights of two edges differ by chance by up to so many powers of two.
const SPREAD: u32 = 10;
/// An edge without fairness is mostly a failure, which undoes progress. It is so many powers of two
/// less likely.
const FAILURE_PENALTY: u32 = 5;
const LENGTH: usize = 60;

pub struct Walker<'a> {
    steps: &'a Steps<'a>,
    pub bounds: Bounds<'a>,
    /// The places where edges are written, each with whether the edge is fair.
    kinds: Vec<bool>,
    /// By step.
    kind_of: Vec<usize>,
    /// By variable and position, the samples in which a step has just given it that value.
    arrivals: IndexMap<(usize, Position), Vec<usize>, FxBuildHasher>,
    rng: ChaCha8Rng,
    work: u64,
}

impl<'a> Walker<'a> {
    pub fn new(model: &Network, steps: &'a Steps<'a>) -> Self {
        let mut kinds = IndexSet::new();
        let kind_of = steps.steps.iter().map(|step| {
            let edge = steps.system.events[step.event].edge.map(|edge| edge.of(model));
            let is_fair = edge.is_none_or(|edge| edge.fairness != EdgeFairness::None);
            kinds.insert_full((edge.map(|edge| edge.span), is_fair)).0
        });
        Walker {
            steps,
            bounds: Bounds::new(&steps.system.terms),
            kind_of: kind_of.collect(),
            kinds: kinds.into_iter().map(|kind| kind.1).collect(),
            arrivals: IndexMap::default(),
            rng: ChaCha8Rng::seed_from_u64(0),
            work: 0,
        }
    }

    pub fn work(&self) -> u64 {
        self.work + self.bounds.work / 3
    }

    /// Walks from an initial state, or from a sample. Rare values are as likely there as others.
    pub fn explore(&mut self, samples: &mut Samples) {
        let start = if !self.arrivals.is_empty() && self.rng.random_ratio(2, 3) {
            let arrivals = &self.arrivals[self.rng.random_range(0..self.arrivals.len())];
            arrivals[self.rng.random_range(0..arrivals.len())]
        } else {
            let any =
                |&values: &_| positions(values).choose(&mut self.rng).unwrap_or(0) as Position;
            samples.insert(self.steps.initial_values.iter().map(any).collect(), Origin::Initial)
        };
        self.walk(samples, start, LENGTH);
    }

    pub fn walk(&mut self, samples: &mut Samples, mut from: usize, length: usize) {
        let weight = |&is_fair: &bool| {
            1u64 << (self.rng.random_range(0..=SPREAD) + FAILURE_PENALTY * u32::from(is_fair))
        };
        let (weights, mut candidates) = (Vec::from_iter(self.kinds.iter().map(weight)), Vec::new());
        for _ in 0..length {
            let (state, steps) = (samples.get(from).0, self.kind_of.iter().enumerate());
            self.work += 4 + steps.len() as u64 / 16;
            let enabled = steps.filter(|&(step, _)| self.steps.may_be_enabled(step, state));
            candidates.clear();
            candidates.extend(enabled.map(|(step, &kind)| (step, weights[kind])));
            let Some(next) = self.successor(state, &mut candidates) else { return };
            let changed = next.iter().copied().enumerate().filter(|&(at, new)| new != state[at]);
            let (changed, known) = (Vec::from_iter(changed), samples.count());
            from = samples.insert(next, Origin::Step { from });
            for change in changed.into_iter().filter(|_| from == known) {
                self.arrivals.entry(change).or_default().push(from);
            }
        }
    }

    /// By one of some weighted steps.
    fn successor(
        &mut self,
        state: &[Position],
        candidates: &mut Vec<(usize, u64)>,
    ) -> Option<Box<[Position]>> {
        let mut total: u64 = candidates.iter().map(|candidate| candidate.1).sum();
        while total > 0 {
            self.work += 1 + candidates.len() as u64 / 64;
            let (drawn, mut sum) = (self.rng.random_range(0..total), 0);
            let chosen = candidates.iter().position(|candidate| {
                sum += candidate.1;
                sum > drawn
            });
            let (step, weight) = candidates.swap_remove(chosen?);
            match self.steps.successor(step, state, &mut self.bounds) {
                Some(next) if *next != *state => return Some(next),
                _ => total -= weight,
            }
        }
        None
    }
}
