//! Lists the reachable states breadth first, as a Markov decision process.
//!
//! Threads expand parts of a batch, and look up the targets that are known already. The new ones are
//! then numbered in order, so the process is the same for any number of threads.

use std::sync::atomic::Ordering;

use hashbrown::HashTable;
use rayon::prelude::*;

use super::enabling::Rules;
use super::labels::Labels;
use super::request::Refusal;
use super::stepper::{Stepper, Steps};
use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Stop, with_stack};
use crate::engine::explicit::packing::hash;
use crate::engine::markov::{Branch, Process};

const PARTS: usize = 8;
const STATES_PER_PART: usize = 512;
/// A smaller batch is not worth waking a thread.
const FEW_STATES: usize = 64;
/// Solving takes about so many times the memory of the process.
const COPIES: usize = 5;
const STATES_PER_MESSAGE: usize = 1 << 16;
const UNKNOWN: u32 = u32::MAX;

pub struct Explored {
    pub process: Process,
    pub labels: Labels,
    /// The packed states, one after the other.
    pub states: Vec<u64>,
}

struct StateTable {
    words: usize,
    states: Vec<u64>,
    numbers: HashTable<u32>,
}

fn state_at(states: &[u64], words: usize, number: u32) -> &[u64] {
    &states[number as usize * words..][..words]
}

impl StateTable {
    #[inline]
    fn find(&self, state: &[u64]) -> u32 {
        let is_it = |&number: &u32| {
            state_at(&self.states, self.words, number).iter().zip(state).all(|(a, b)| a == b)
        };
        self.numbers.find(hash(state), is_it).copied().unwrap_or(UNKNOWN)
    }

    fn number(&mut self, state: &[u64]) -> u32 {
        let mut number = self.find(state);
        if number == UNKNOWN {
            number = self.numbers.len() as u32;
            self.states.extend_from_slice(state);
            self.numbers.insert_unique(hash(state), number, |&number| {
                hash(state_at(&self.states, self.words, number))
            });
        }
        number
    }
}

struct Part<'a> {
    stepper: Stepper<'a>,
    steps: Steps,
    /// By branch, the number of its target if that is known.
    numbers: Vec<u32>,
    /// By label of the stepper, its number in the process.
    labels: Vec<u32>,
}

impl Part<'_> {
    fn expand(
        &mut self,
        table: &StateTable,
        states: &[u64],
        limits: &Limits,
    ) -> Result<(), Refusal> {
        self.steps.clear();
        let expand_all = || {
            states
                .chunks(table.words)
                .try_for_each(|state| self.stepper.expand(state, &mut self.steps, &mut |_| {}))
        };
        let limits = &limits.with_share_of_memory(1.0 / PARTS as f64);
        with_stack(4 << 20, || enforcing(limits, expand_all))??;
        self.numbers.clear();
        self.numbers
            .extend(self.steps.targets.chunks(table.words).map(|target| table.find(target)));
        Ok(())
    }

    fn add_to(&mut self, table: &mut StateTable, process: &mut Process, labels: &mut Labels) {
        self.labels
            .extend(self.stepper.labels.from(self.labels.len()).map(|label| labels.number(label)));
        let (mut state_ends, mut first, mut branches) =
            (self.steps.state_ends.iter().peekable(), 0, Vec::new());
        for (choice, &end) in self.steps.choice_ends.iter().enumerate() {
            branches.clear();
            for position in std::mem::replace(&mut first, end)..end {
                let (label, probability) = self.steps.branches[position];
                let target = match self.numbers[position] {
                    UNKNOWN => {
                        table.number(state_at(&self.steps.targets, table.words, position as u32))
                    }
                    known => known,
                };
                branches.push(Branch { target, label: self.labels[label as usize], probability });
            }
            Branch::merge(&mut branches);
            process.add_choice(&branches);
            state_ends
                .next_if(|&&end| end == choice + 1)
                .into_iter()
                .for_each(|_| process.end_state());
        }
    }
}

/// State 0 comes before the initial states.
pub fn explore(
    rules: &Rules<'_>,
    limits: &Limits,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Explored, Refusal> {
    let words = rules.layout.words;
    let mut table = StateTable { words, states: Vec::new(), numbers: HashTable::new() };
    let (mut process, mut labels) = (Process::new(0.0), Labels::default());
    let new_part = |_| Part {
        stepper: Stepper::new(rules),
        steps: Steps::default(),
        numbers: Vec::new(),
        labels: Vec::new(),
    };
    let mut parts = Vec::from_iter((0..PARTS).map(new_part));
    table.number(&vec![0; words]);
    while let open @ 1.. =
        (table.numbers.len() - process.state_count()).min(PARTS * STATES_PER_PART)
    {
        limits.poll()?;
        let bytes = COPIES * process.bytes()
            + 2 * size_of_val(&table.states[..])
            + 200 * table.numbers.len()
            + PARTS * labels.bytes();
        if bytes as u64 > limits.memory || process.choice_count().max(table.numbers.len()) > 1 << 30
        {
            return Err(Stop::Memory.into());
        }
        let batch = &table.states[process.state_count() * words..][..open * words];
        let share = if open < FEW_STATES { open } else { open.div_ceil(PARTS) };
        let busy = &mut parts[..open.div_ceil(share)];
        if let [only] = busy {
            only.expand(&table, batch, limits)?;
        } else {
            let ends: Vec<_> = busy
                .par_iter_mut()
                .zip(batch.par_chunks(share * words))
                .map(|(part, states)| part.expand(&table, states, limits))
                .collect();
            ends.into_iter().collect::<Result<(), _>>()?;
        }
        let before = process.state_count();
        busy.iter_mut().for_each(|part| part.add_to(&mut table, &mut process, &mut labels));
        if before / STATES_PER_MESSAGE < process.state_count() / STATES_PER_MESSAGE {
            progress(&format!("listing the states, {} so far", process.state_count()));
        }
    }
    // Each fork rounds a few times, and so do the sums and a rate's exponential. A hazard is a ratio of
    // two probabilities that have forks of their own.
    let deepest = parts
        .iter()
        .map(|part| part.stepper.situation.interpreter.draws.deepest)
        .fold(0, usize::max);
    let in_hazard = rules.hazards.deepest.load(Ordering::Relaxed);
    process.rounding = (4 * deepest * (1 + 2 * in_hazard) + 24) as f64 * f64::EPSILON;
    process.durations = labels.durations();
    Ok(Explored { process, labels, states: table.states })
}
