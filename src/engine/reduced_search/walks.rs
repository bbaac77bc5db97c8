//! Random walks, which look for goals and keep no states.
//!
//! A uniform walk seldom gets far into a protocol, because losses and crashes undo its progress. So
//! each walk draws new weights for the edges, and all but leaves some out (Groce and others, "Swarm
//! testing", 2012).

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::meter::Result;
use super::stepper::{Inspection, Stepper};
use crate::engine::explicit::packing::hash;
use crate::system::events::Event;

const SHORTEST_WALK: usize = 32;
const MOST_DOUBLINGS: u32 = 12;
const WEIGHTS: [u64; 4] = [1, 32, 1024, 1024];

/// The events that share a weight: all, or those of one machine, of one edge, or of all the edges
/// that were written as one.
fn classes(stepper: &Stepper<'_>, event: &Event) -> [u64; 4] {
    let Some(id) = event.edge else { return [0; 4] };
    let edge = [id.machine.index(), id.node.index(), id.position].map(|part| part as u64);
    let written = id.of(stepper.model.network).span.start.into();
    [0, edge[0], hash(&edge), written]
}

/// Makes the choices of one walk after another.
pub struct Walker<'a> {
    stepper: &'a Stepper<'a>,
    pub rng: Xoshiro256PlusPlus,
    /// By event.
    classes: Vec<[u64; 4]>,
    /// Which of the classes this walk goes by, and what gives each its weight.
    kind: usize,
    seed: u64,
    sums: Vec<u64>,
}

impl<'a> Walker<'a> {
    pub fn new(stepper: &'a Stepper<'a>) -> Self {
        let events = stepper.model.system.events.iter();
        let classes = events.map(|event| classes(stepper, event)).collect();
        let rng = Xoshiro256PlusPlus::seed_from_u64(0);
        Walker { stepper, rng, classes, kind: 0, seed: 0, sums: Vec::new() }
    }

    /// Gives the new walk's initial state, by its position, and its length. Each length gets about
    /// the same share of the steps.
    pub fn start(&mut self) -> (usize, usize) {
        (self.kind, self.seed) = (self.rng.random_range(0..4), self.rng.random());
        let length = SHORTEST_WALK << self.seed.trailing_zeros().min(MOST_DOUBLINGS);
        // A walk is not paused, so it must not outlast all the work so far.
        let length = length.min(SHORTEST_WALK + self.stepper.meter.work() as usize / 8);
        (self.rng.random_range(0..self.stepper.starts.len()), length)
    }

    /// The position of one of `steps`.
    #[inline]
    pub fn choose(&mut self, steps: impl Iterator<Item = u32>) -> Option<usize> {
        let of_class = |classes: &[u64; 4]| hash(&[self.seed ^ classes[self.kind]]) as usize;
        self.sums.clear();
        self.sums.extend(steps.scan(0, |sum, step| {
            *sum += WEIGHTS[self.classes.get(step as usize).map_or(0, of_class) % WEIGHTS.len()];
            Some(*sum)
        }));
        self.stepper.meter.add(12 + 3 * self.sums.len());
        let drawn = self.rng.random_range(0..*self.sums.last()?);
        Some(self.sums.partition_point(|&sum| sum <= drawn))
    }

    pub fn look_for_goals(&mut self, until: u64) -> Result<()> {
        let (stepper, mut found, mut spare) = (self.stepper, Inspection::default(), Vec::new());
        while !stepper.should_pause(until) {
            let (start, length) = self.start();
            let (start, mut steps) = (&stepper.starts[start], Vec::new());
            let mut state = start.clone();
            for _ in 0..length {
                stepper.meter.poll(|| 0)?;
                stepper.visit(&state, &mut found, || Ok(stepper.path(start, steps.clone())))?;
                let Some(chosen) = self.choose(found.enabled.iter().copied()) else { break };
                if stepper.advance(&mut state, found.enabled[chosen], &mut spare)? {
                    steps.push(found.enabled[chosen]);
                }
            }
        }
        Ok(())
    }
}
