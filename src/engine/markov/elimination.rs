//! Solves a Markov chain by eliminating its states, first those that add the fewest entries
//! (Markowitz, 1957). As in Grassmann, Taksar and Heyman (1985), the chance of leaving a state is the
//! sum of its row, and never 1 minus something. So it does not matter how slowly the chain mixes.
//!
//! By the matrix-tree theorem, each result is a ratio of sums of products that have one factor from
//! each row. A relative error `e` in one row thus changes a result by at most `2e`, and these add up
//! (O'Cinneide, "Entrywise perturbation theory and error analysis for Markov chains", 1993).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::bounds::Bounds;
use super::equations::Equations;
use super::wide::Wide;
use crate::base::limits::Limits;

const BYTES_PER_ENTRY: u64 = 56;
const BYTES_PER_ROW: u64 = 200;
/// Handling an entry takes about as long as so many branches of an iteration.
const WORK_PER_ENTRY: u64 = 6;
pub const WORK_PER_ROW: u64 = 150;

struct Row {
    entries: FxHashMap<u32, Wide>,
    exit: Wide,
    rewards: [Wide; 2],
    /// The rows that have had an entry for this one, and how many of them remain.
    predecessors: Vec<u32>,
    entering: u32,
    /// Its cost in the queue, or `None` once it is eliminated.
    cost: Option<u64>,
}

/// An eliminated state, with its probabilities of going to later ones.
struct Pivot {
    state: u32,
    entries: Box<[(u32, Wide)]>,
}

pub struct Elimination {
    rows: Vec<Row>,
    queue: BinaryHeap<Reverse<(u64, u32)>>,
    pivots: Vec<Pivot>,
    /// The first state that was left with no way out.
    closed: Option<u32>,
    entries: u64,
    /// The sum of the relative errors of all rows.
    error: f64,
}

impl Elimination {
    /// The chain in which each state takes its choice in `policy`, with two finite rewards each. In
    /// each step it is also left with the weight `leak`.
    pub fn new(
        equations: &Equations,
        policy: impl Iterator<Item = (usize, [f64; 2])>,
        leak: f64,
    ) -> Self {
        let row = |(choice, rewards): (usize, [f64; 2])| Row {
            entries: equations
                .staying(choice)
                .iter()
                .map(|branch| (branch.target, Wide::new(branch.probability)))
                .collect(),
            exit: Wide::new(equations.exit_probability(choice) + leak),
            rewards: rewards.map(Wide::new),
            predecessors: Vec::new(),
            entering: 0,
            cost: Some(u64::MAX),
        };
        let rows = Vec::from_iter(policy.map(row));
        let error = rows.len() as f64 * equations.process.rounding;
        let (queue, pivots) = Default::default();
        let mut elimination = Elimination { rows, queue, pivots, closed: None, entries: 0, error };
        let states = 0..elimination.rows.len() as u32;
        for state in states.clone() {
            let entries = std::mem::take(&mut elimination.rows[state as usize].entries);
            entries.keys().for_each(|&target| elimination.note_entry(state, target));
            elimination.rows[state as usize].entries = entries;
        }
        states.for_each(|state| elimination.requeue(state));
        elimination
    }

    pub fn fits(rows: usize, entries: u64, limits: &Limits) -> bool {
        rows as u64 * BYTES_PER_ROW + entries * BYTES_PER_ENTRY <= limits.memory / 2
    }

    fn note_entry(&mut self, from: u32, to: u32) {
        let row = &mut self.rows[to as usize];
        row.predecessors.push(from);
        row.entering += 1;
        self.entries += 1;
    }

    fn cost(&self, state: u32) -> u64 {
        let row = &self.rows[state as usize];
        u64::from(row.entering) * row.entries.len() as u64
    }

    /// A cost that has grown is noticed only when the state comes up.
    fn requeue(&mut self, state: u32) {
        let cost = self.cost(state);
        if let Some(queued) =
            self.rows[state as usize].cost.as_mut().filter(|queued| cost < **queued)
        {
            *queued = cost;
            self.queue.push(Reverse((cost, state)));
        }
    }

    /// Says whether all states are eliminated. `None` if it cannot go on within the limits.
    pub fn advance(&mut self, work: u64, limits: &Limits) -> Option<bool> {
        let (mut done, mut polled) = (0, 0);
        while done <= work {
            let Some(Reverse((queued, state))) = self.queue.pop() else { return Some(true) };
            let cost = self.cost(state);
            if self.rows[state as usize].cost != Some(queued) {
                continue;
            } else if cost > queued {
                self.rows[state as usize].cost = Some(u64::MAX);
                self.requeue(state);
                continue;
            }
            done += WORK_PER_ROW + WORK_PER_ENTRY * cost;
            if done > polled + 1_000_000 {
                polled = done;
                limits.poll().ok()?;
            }
            Elimination::fits(self.rows.len(), self.entries + cost, limits)
                .then(|| self.eliminate(state))?;
        }
        Some(self.queue.is_empty())
    }

    fn eliminate(&mut self, state: u32) {
        let row = &mut self.rows[state as usize];
        let mut entries = Box::<[_]>::from_iter(std::mem::take(&mut row.entries));
        let total = Wide::sum(&entries) + row.exit;
        row.cost = None;
        if total.is_zero() {
            self.closed.get_or_insert(state);
            return;
        }
        entries.iter_mut().for_each(|entry| entry.1 = entry.1 / total);
        row.rewards = row.rewards.map(|reward| reward / total);
        let (exit, rewards) = (row.exit / total, row.rewards);
        // This row counts too, for its error when the values are substituted back.
        let roundings = f64::from(row.entering + 2) * f64::from((entries.len() + 1).ilog2() + 5);
        self.error += roundings * f64::EPSILON / 2.0;
        for earlier in std::mem::take(&mut row.predecessors) {
            let row = &mut self.rows[earlier as usize];
            let Some(weight) = row.entries.remove(&state) else { continue };
            row.exit = row.exit + weight * exit;
            row.rewards = [0, 1].map(|kind| row.rewards[kind] + weight * rewards[kind]);
            let mut updated = std::mem::take(&mut row.entries);
            for &(target, probability) in entries.iter().filter(|entry| entry.0 != earlier) {
                let entry = updated.entry(target).or_insert_with(|| {
                    self.note_entry(earlier, target);
                    Wide::ZERO
                });
                *entry = *entry + weight * probability;
            }
            self.rows[earlier as usize].entries = updated;
            self.requeue(earlier);
        }
        for &(target, _) in &entries {
            self.rows[target as usize].entering -= 1;
            self.requeue(target);
        }
        self.pivots.push(Pivot { state, entries });
    }

    /// Allows for the errors of the elimination.
    pub fn bounds(&self, [low, high]: [f64; 2]) -> Bounds {
        let high = if high == f64::MAX { f64::INFINITY } else { high };
        Bounds { low, high }.widened((2.0 * self.error).exp_m1() + 4.0 * f64::EPSILON)
    }

    /// By state, the expected total of each reward. `None` if the chain may never be left.
    pub fn totals(&self) -> Option<Vec<[f64; 2]>> {
        let (mut totals, mut terms) = (vec![[Wide::ZERO; 2]; self.rows.len()], Vec::new());
        for Pivot { state, entries } in self.pivots.iter().rev() {
            totals[*state as usize] = [0, 1].map(|kind| {
                terms.clear();
                terms.extend(
                    entries
                        .iter()
                        .map(|&(target, chance)| (target, chance * totals[target as usize][kind])),
                );
                self.rows[*state as usize].rewards[kind] + Wide::sum(&terms)
            });
        }
        self.closed
            .is_none()
            .then(|| totals.into_iter().map(|pair| pair.map(Wide::nearest)).collect())
    }

    /// For a chain that is never left: the long-run ratio of the first reward to the second.
    pub fn ratio(&self) -> Option<f64> {
        let [first, second] = self.rows[self.closed? as usize].rewards;
        (!second.is_zero()).then(|| (first / second).nearest())
    }
}
