//! Cubes that are guessed to be unreachable, each with its images under the symmetry.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::bounds::Bounds;
use super::cube::{Cube, Literal, Renaming};
use super::samples::Samples;
use super::solver::{Cover, CubeId, Solver};
use super::steps::Steps;

/// All images are true if the lemma is. Leaving some out only makes it likely to be found again.
const MOST_IMAGES: usize = 6000;
const BYTES_PER_IMAGE: usize = 250;
/// Lemmas are tested on new samples once there are so many.
const LEAST_UNTESTED_SAMPLES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Guessed,
    /// A sample is in it.
    Withdrawn,
    Proved,
}

pub struct Lemma {
    pub cube: Cube,
    pub status: Status,
    images: Range<CubeId>,
    /// Each step that may lead into the cube, and the lemmas that rule that out, if they are known.
    pub covers: Vec<(usize, Option<Cover>)>,
    /// Once all covers are known, the lemma itself and those in the covers.
    pub premises: Vec<usize>,
}

pub struct Lemmas<'a> {
    steps: &'a Steps<'a>,
    generators: Vec<Renaming>,
    pub all: Vec<Lemma>,
    /// It has the images of those that are not withdrawn.
    pub solver: Solver<'a>,
    /// By cube of the solver.
    lemma_of: Vec<usize>,
    tested_samples: usize,
    work: u64,
}

impl<'a> Lemmas<'a> {
    pub fn new(steps: &'a Steps<'a>, generators: Vec<Renaming>) -> Self {
        let bounds = Bounds::new(&steps.system.terms);
        let solver = Solver::new(bounds, &steps.all_values, steps.initial_values.clone());
        let (all, lemma_of) = Default::default();
        Lemmas { steps, generators, all, solver, lemma_of, tested_samples: 0, work: 0 }
    }

    pub fn work(&self) -> u64 {
        self.work + self.solver.work()
    }

    pub fn bytes(&self) -> usize {
        self.lemma_of.len() * BYTES_PER_IMAGE
    }

    pub fn in_cover(&self, cover: &Cover) -> impl Iterator<Item = usize> {
        cover.cubes.iter().map(|&cube| self.lemma_of[cube])
    }

    pub fn none_is_withdrawn(&self, mut lemmas: impl Iterator<Item = usize>) -> bool {
        lemmas.all(|lemma| self.all[lemma].status != Status::Withdrawn)
    }

    pub fn add(&mut self, cube: Cube, samples: &Samples) {
        if self.all.is_empty() {
            self.tested_samples = samples.count();
        }
        let (mut images, mut expanded) =
            (IndexSet::<_, FxBuildHasher>::from_iter([cube.clone()]), 0);
        while expanded < images.len() && images.len() < MOST_IMAGES {
            for generator in &self.generators {
                images.insert(generator.cube(&images[expanded]));
            }
            expanded += 1;
        }
        self.work += (images.len() * (1 + self.generators.len()) * (4 + cube.len()) / 3) as u64;
        let first = self.lemma_of.len();
        for mut image in images {
            // Watches on rare literals are seldom woken.
            image.sort_by_key(|&literal| samples.frequency(literal));
            self.solver.add(image);
            self.lemma_of.push(self.all.len());
        }
        let mut steps = self.steps.writing(&cube);
        self.work += steps.len() as u64;
        steps.retain(|&step| self.steps.predecessors(step, &cube).is_some());
        let covers = steps.into_iter().map(|step| (step, None)).collect();
        let (status, images) = (Status::Guessed, first..self.lemma_of.len());
        self.all.push(Lemma { cube, status, images, covers, premises: Vec::new() });
    }

    pub fn withdraw(&mut self, number: usize) {
        let lemma = &mut self.all[number];
        (lemma.status, lemma.covers, lemma.premises) = (Status::Withdrawn, Vec::new(), Vec::new());
        lemma.images.clone().for_each(|image| self.solver.remove(image));
    }

    /// Withdraws those that new samples refute.
    pub fn test(&mut self, samples: &Samples) {
        if self.tested_samples + LEAST_UNTESTED_SAMPLES > samples.count() {
            return;
        }
        let words = self.tested_samples / 64..samples.count().div_ceil(64);
        self.tested_samples = samples.count();
        for number in 0..self.all.len() {
            let Lemma { status: Status::Guessed, images, .. } = &self.all[number] else { continue };
            self.work += (images.len() * words.len()) as u64 / 4;
            let has_sample = |image: CubeId, word: usize| {
                let narrowed = |common: u64, &literal: &Literal| {
                    Some(common & samples.word(literal, word)).filter(|&common| common != 0)
                };
                self.solver.cube(image).iter().try_fold(u64::MAX, narrowed).is_some()
            };
            if images.clone().any(|image| words.clone().any(|word| has_sample(image, word))) {
                self.withdraw(number);
            }
        }
    }
}
