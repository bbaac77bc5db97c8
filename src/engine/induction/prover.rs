//! The search for a sample in a goal, or for lemmas that rule the goal out.
//!
//! A goal is *covered* if it lies within the lemmas, and a lemma if its predecessors under each
//! step do. What is not covered either has a sample, or is generalised to a new lemma. A sample among
//! a lemma's predecessors refutes the lemma, and its successor is a sample nearer to the goal.

use std::collections::VecDeque;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cube::{Position, Renaming};
use super::lemmas::{Lemmas, Status};
use super::samples::{Origin, Samples};
use super::solver::{Cover, Coverage};
use super::steps::{Region, Steps};
use super::walks::Walker;
use crate::base::cancellation::checkpoint;
use crate::base::limits::{Limits, Result, Stop};
use crate::model::Network;
use crate::system::events::TermId;
use crate::system::events::symmetry::{Permutation, Symmetry};

/// Of a larger group, samples are only renamed by some random elements.
const MOST_RENAMINGS: usize = 720;
const RANDOM_RENAMINGS: usize = 240;
/// With more samples, no further walks are made.
const MOST_SAMPLES: usize = 300_000;
/// The first walks end early when so many in a row have found nothing new.
const MOST_FRUITLESS_WALKS: usize = 30;
/// From a sample that has refuted a lemma.
const SHORT_WALKS: [usize; 4] = [8, 12, 12, 24];

/// A disjunction of conditions.
pub struct Goal {
    /// Each with its region, unless that is plainly empty, and with its cover if one is known.
    pub parts: Vec<(TermId, Option<Region>, Option<Cover>)>,
    /// No sample before this one is in it.
    scanned: usize,
}

pub enum Finding {
    /// This sample is in the goal.
    Reached(usize),
    /// With the lemmas that this rests on, beyond those that are proved.
    Unreachable(Vec<usize>),
}

/// Why covering has ended early.
enum Interruption {
    Sample(usize),
    Stopped(Stop),
}

pub struct Prover<'a> {
    pub steps: &'a Steps<'a>,
    pub samples: Samples,
    pub lemmas: Lemmas<'a>,
    walker: Walker<'a>,
    limits: Limits,
    /// The work at which the present pursuit is to pause.
    pause: u64,
    work: u64,
}

/// The identity is the first.
fn some_elements(symmetry: &Symmetry, variables: usize) -> Vec<Permutation> {
    let is_small = symmetry.order() <= MOST_RENAMINGS as u64;
    is_small.then(|| symmetry.elements(MOST_RENAMINGS)).flatten().unwrap_or_else(|| {
        let (mut rng, mut pool) = (ChaCha8Rng::seed_from_u64(0), symmetry.generators());
        pool.extend([pool.clone(), pool.clone()].concat());
        // The product replacement algorithm (Celler et al., 1995).
        let products = (0..RANDOM_RENAMINGS).map(|_| {
            let changed = rng.random_range(0..pool.len());
            let other = (changed + rng.random_range(1..pool.len())) % pool.len();
            pool[changed] = pool[changed].then(&pool[other]);
            pool[changed].clone()
        });
        std::iter::once(Permutation::identity(variables)).chain(products).collect()
    })
}

impl<'a> Prover<'a> {
    /// `symmetry` must keep the initial states. It calls [`checkpoint`].
    pub fn new(model: &Network, steps: &'a Steps<'a>, symmetry: &Symmetry, limits: Limits) -> Self {
        let domains = steps.system.terms.domains();
        let renaming = |permutation: &Permutation| {
            domains.iter().for_each(|_| checkpoint(3 * size_of::<usize>()));
            Renaming::new(permutation, domains)
        };
        let [elements, generators] =
            [some_elements(symmetry, domains.len()), symmetry.generators()]
                .map(|permutations| Vec::from_iter(permutations.iter().map(renaming)));
        let (samples, lemmas) = (Samples::new(steps, elements), Lemmas::new(steps, generators));
        let walker = Walker::new(model, steps);
        Prover { steps, samples, lemmas, walker, limits, pause: 0, work: 0 }
    }

    pub fn work(&self) -> u64 {
        self.work + self.samples.work + self.walker.work() + self.lemmas.work()
    }

    pub fn poll(&self) -> Result<()> {
        let bytes = self.samples.bytes() + self.lemmas.bytes();
        if bytes as u64 > self.limits.memory {
            return Err(Stop::Memory);
        }
        self.limits.poll_after(self.work())
    }

    /// Spends about so much work on random walks.
    pub fn gather_samples(&mut self, work: u64) -> Result<()> {
        let (end, mut fruitless) = (self.work() + work, 0);
        while self.work() < end && fruitless < MOST_FRUITLESS_WALKS {
            let known = self.samples.count();
            self.walker.explore(&mut self.samples);
            fruitless = if self.samples.count() == known { fruitless + 1 } else { 0 };
            self.poll()?;
        }
        Ok(())
    }

    /// It calls [`checkpoint`].
    pub fn goal(&mut self, conditions: &[TermId]) -> Goal {
        let (terms, bounds) = (&self.steps.system.terms, &mut self.walker.bounds);
        let part = |&condition: &TermId| (condition, Region::of(terms, condition, bounds), None);
        Goal { parts: conditions.iter().map(part).collect(), scanned: 0 }
    }

    pub fn is_in(&mut self, goal: &Goal, state: &[Position]) -> bool {
        self.work += 1 + goal.parts.len() as u64 / 8;
        let mut regions = goal.parts.iter().filter_map(|part| part.1.as_ref());
        regions.any(|region| region.contains(state, &mut self.walker.bounds))
    }

    pub fn has_sample(&mut self, goal: &Goal, sample: usize) -> bool {
        let state = self.samples.get(sample).0.to_vec();
        self.is_in(goal, &state)
    }

    pub fn successor(&mut self, step: usize, state: &[Position]) -> Option<Box<[Position]>> {
        self.work += 1;
        self.steps.successor(step, state, &mut self.walker.bounds)
    }

    /// `None` if about `allowance` of work is not enough; a later call goes on from there. It gives
    /// [`Stop::Unsupported`] if one question is too hard for the solver.
    pub fn pursue(&mut self, goal: &mut Goal, allowance: u64) -> Result<Option<Finding>> {
        self.pause = self.work() + allowance;
        while self.work() < self.pause {
            while goal.scanned < self.samples.count() {
                if self.has_sample(goal, goal.scanned) {
                    return Ok(Some(Finding::Reached(goal.scanned)));
                }
                goal.scanned += 1;
                if goal.scanned.is_multiple_of(64) {
                    self.poll()?;
                }
            }
            self.lemmas.test(&self.samples);
            let mut needed = VecDeque::new();
            for (_, region, cover) in &mut goal.parts {
                let Some(region) = region else { continue };
                match self.cover(region, cover) {
                    Ok(()) => needed.extend(cover.iter().flat_map(|it| self.lemmas.in_cover(it))),
                    Err(Interruption::Sample(sample)) => return Ok(Some(Finding::Reached(sample))),
                    Err(Interruption::Stopped(stop)) => return Err(stop),
                }
            }
            if let Some(lemmas) = self.cover_lemmas(needed)? {
                return Ok(Some(Finding::Unreachable(lemmas)));
            }
        }
        Ok(None)
    }

    /// Covers some lemmas, and breadth first all that they rest on. `None` if one is withdrawn, or
    /// if it is time to pause.
    fn cover_lemmas(&mut self, mut needed: VecDeque<usize>) -> Result<Option<Vec<usize>>> {
        let (mut covered, mut is_seen) = (Vec::new(), Vec::new());
        while let Some(number) = needed.pop_front() {
            let lemma = &self.lemmas.all[number];
            is_seen.resize(self.lemmas.all.len(), false);
            if lemma.status == Status::Proved || std::mem::replace(&mut is_seen[number], true) {
                continue;
            }
            let premises = lemma.premises.iter().copied();
            self.work += 1 + premises.len() as u64 / 12;
            let is_covered = premises.len() > 0 && self.lemmas.none_is_withdrawn(premises);
            if !is_covered && (self.work() > self.pause || !self.cover_lemma(number)?) {
                return Ok(None);
            }
            covered.push(number);
            needed.extend(&self.lemmas.all[number].premises);
        }
        Ok(Some(covered))
    }

    /// Says whether the lemma still stands.
    fn cover_lemma(&mut self, number: usize) -> Result<bool> {
        let (cube, mut premises) = (self.lemmas.all[number].cube.clone(), vec![number]);
        self.lemmas.all[number].premises.clear();
        for at in 0..self.lemmas.all[number].covers.len() {
            let (step, ref mut known) = self.lemmas.all[number].covers[at];
            let mut cover = known.take();
            let region = self.steps.predecessors(step, &cube).expect("it was found before");
            match self.cover(&region, &mut cover) {
                Ok(()) => premises.extend(cover.iter().flat_map(|it| self.lemmas.in_cover(it))),
                Err(Interruption::Stopped(stop)) => return Err(stop),
                Err(Interruption::Sample(from)) => {
                    self.lemmas.withdraw(number);
                    return self.step_on(from, step).map(|()| false);
                }
            }
            self.lemmas.all[number].covers[at].1 = cover;
        }
        premises.sort_unstable();
        premises.dedup();
        self.lemmas.all[number].premises = premises;
        Ok(true)
    }

    /// The walks have missed such states, so there may be more of them nearby.
    fn step_on(&mut self, from: usize, step: usize) -> Result<()> {
        let next = self.steps.successor(step, self.samples.get(from).0, &mut self.walker.bounds);
        let sample = self.samples.insert(next.ok_or(Stop::Unsupported)?, Origin::Step { from });
        if self.samples.count() < MOST_SAMPLES {
            for length in SHORT_WALKS {
                self.walker.walk(&mut self.samples, sample, length);
            }
            self.walker.explore(&mut self.samples);
        }
        Ok(())
    }

    /// Makes `cover` one of `region` by lemmas that stand, with as many new ones as that takes.
    fn cover(&mut self, region: &Region, cover: &mut Option<Cover>) -> Result<(), Interruption> {
        self.work += 2;
        cover.take_if(|cover| !self.lemmas.none_is_withdrawn(self.lemmas.in_cover(cover)));
        while cover.is_none() {
            self.poll().map_err(Interruption::Stopped)?;
            match self.lemmas.solver.solve(region) {
                Coverage::Covered(found) => *cover = Some(found),
                Coverage::TooHard => return Err(Interruption::Stopped(Stop::Unsupported)),
                Coverage::Uncovered(cube) => {
                    if let Some(sample) = self.samples.within(&cube) {
                        return Err(Interruption::Sample(sample));
                    }
                    let guess = self.samples.generalized(cube, &self.steps.all_values);
                    self.lemmas.add(guess, &self.samples);
                }
            }
        }
        Ok(())
    }
}
