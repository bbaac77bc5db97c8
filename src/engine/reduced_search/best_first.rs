//! A search that heads for one goal: best-first width search (Lipovetzky and Geffner, 2017).
//!
//! It prefers *novel* states, in which a variable has a value, or two variables have a pair of
//! values, that no earlier state at the same estimated distance had. That carries it across the
//! plateaus of the estimate. Among equally novel states it takes the nearest to the goal.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::goals::DEADLOCK;
use super::meter::{CACHE_MISS, Result};
use super::program::Program;
use super::state_table::SearchTree;
use super::stepper::{Inspection, Stepper};
use crate::engine::explicit::packing::hash;
use crate::model::code::Word;
use crate::system::events::TermId;

/// Bounds on the bits of an index into the table of the values and pairs that have been seen. A
/// collision only costs a preference.
const INDEX_BITS: [u32; 2] = [10, 22];
const MOST_PARTNERS: usize = 64;

struct Novelty<'a> {
    stepper: &'a Stepper<'a>,
    seen: Vec<u64>,
    index_bits: u32,
    /// For the values of the state being expanded that are not the initial ones. Only they are
    /// paired with a new value, which keeps a wide model cheap.
    partners: Vec<(usize, u64)>,
}

fn value_hash(variable: usize, value: Word) -> u64 {
    hash(&[(variable as u64) << 32 ^ value as u64])
}

impl Novelty<'_> {
    fn set_parent(&mut self, state: &[u64]) {
        let (fields, start) = (&self.stepper.layout.fields, &self.stepper.model.starts[0]);
        let values = fields.iter().map(|field| field.slot.get(state)).enumerate();
        let changed = values.filter(|&(variable, value)| value != start[variable]);
        self.partners.clear();
        self.partners.extend(changed.map(|(at, value)| (at, value_hash(at, value))));
        self.partners.truncate(MOST_PARTNERS);
        self.stepper.meter.add(fields.len());
    }

    fn insert(&mut self, key: u64) -> bool {
        let bit = key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - self.index_bits);
        let (word, mask) = (&mut self.seen[bit as usize / 64], 1 << (bit % 64));
        std::mem::replace(word, *word | mask) & mask == 0
    }

    /// 0 for a new value, 1 for a new pair, and else 2.
    fn rank(&mut self, [parent, state]: [&[u64]; 2], event: u32, distance: Word) -> u8 {
        let (stepper, mut rank) = (self.stepper, 2);
        let has_changed = |variable: usize| {
            let slot = stepper.layout.fields[variable].slot;
            slot.get(parent) != slot.get(state)
        };
        let updates = &stepper.model.system.events[event as usize].command.updates;
        for &(variable, _) in updates.iter().filter(|update| has_changed(update.0)) {
            let value = stepper.layout.fields[variable].slot.get(state);
            let key = hash(&[value_hash(variable, value) ^ distance as u64]);
            if self.insert(key) {
                rank = 0;
            }
            for position in 0..self.partners.len() {
                let (partner, its_key) = self.partners[position];
                if !has_changed(partner) && self.insert(key ^ its_key) {
                    rank = rank.min(1);
                }
            }
            stepper.meter.add(4 + 2 * self.partners.len());
        }
        rank
    }
}

/// `estimate` gives the distance to the goal. For a deadlock the number of enabled events does.
pub fn search_best_first(
    stepper: &Stepper<'_>,
    (goal, estimate): (usize, TermId),
    rng: &mut Xoshiro256PlusPlus,
    until: u64,
) -> Result<()> {
    let (meter, layout) = (stepper.meter, &stepper.layout);
    let program = Program::new(&stepper.model.system.terms, layout, &[estimate]);
    let distance_of = |state: &[u64]| {
        if goal == DEADLOCK {
            let mut enabled = 0;
            stepper.index.for_each_true(state, meter, |_| enabled += 1);
            return enabled;
        }
        program.run(state, meter);
        program.result(0)
    };
    let mut tree = SearchTree::new(layout.words, &stepper.starts.concat(), meter);
    let roots = (0..tree.states.len() as u32).map(|root| Reverse((0, 0, 0, root)));
    let mut queue: BinaryHeap<Reverse<(u8, Word, u32, u32)>> = roots.collect();
    let allowance = until.saturating_sub(meter.work()).max(1);
    let index_bits = (allowance.ilog2() + 4).clamp(INDEX_BITS[0], INDEX_BITS[1]);
    let seen = vec![0; 1 << (index_bits - 6)];
    let mut novelty = Novelty { stepper, seen, index_bits, partners: Vec::new() };
    meter.add(novelty.seen.len() / 8);
    let (mut found, mut successors) = (Inspection::default(), Vec::new());
    while meter.work() < until
        && stepper.model.goals.is_open(goal)
        && let Some(Reverse((.., parent))) = queue.pop()
    {
        meter.poll(|| tree.bytes() + size_of_val(queue.as_slice()))?;
        meter.add(2 * CACHE_MISS);
        let path = || {
            let (start, steps) = tree.steps_to(parent);
            Ok(stepper.path(start, steps))
        };
        stepper.visit(&tree.states[parent], &mut found, path)?;
        stepper.successors(&tree.states[parent], &found.enabled, &mut successors)?;
        let known = tree.states.len() as u32;
        tree.grow(parent, &found.enabled, &successors, meter);
        novelty.set_parent(&tree.states[parent]);
        for state in known..tree.states.len() as u32 {
            let (distance, event) = (distance_of(&tree.states[state]), tree.last_step(state));
            let rank = novelty.rank([&tree.states[parent], &tree.states[state]], event, distance);
            queue.push(Reverse((rank, distance, rng.random(), state)));
        }
    }
    Ok(())
}
