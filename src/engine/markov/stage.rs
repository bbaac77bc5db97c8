//! The part of a stage of backward induction that takes most of the time: the states whose branches
//! all take time, as a sparse matrix over the later values.

use rayon::prelude::*;

use super::bounds::Bounds;
use super::instants::Instants;
use super::process::{Branch, Optimum};

const STATES_PER_TASK: usize = 1 << 12;

/// Positions of later values, each with its share in the value of a branch.
type Terms = [(u32, f64); 2];

pub struct TimedRows {
    /// By state, where its rows start. It has one for each choice, and none if a branch takes no time.
    first_rows: Vec<u32>,
    first_entries: Vec<usize>,
    sources: Vec<u32>,
    weights: Vec<f64>,
    error: f64,
}

impl TimedRows {
    /// `terms` gives those of a state's branch, with a relative error of `error`.
    pub fn new(
        instants: &Instants<'_>,
        error: f64,
        terms: &mut dyn FnMut(u32, &Branch) -> Terms,
    ) -> TimedRows {
        let (process, mut row, mut widest) = (instants.process, Vec::new(), 0);
        let (mut first_rows, mut first_entries, mut entries) =
            (vec![0], vec![0], (Vec::new(), Vec::new()));
        for state in process.states() {
            for choice in process.choices(state).filter(|_| !instants.has(state)) {
                row.clear();
                for branch in process.branches(choice) {
                    let shares = terms(state, branch).into_iter().filter(|term| term.1 > 0.0);
                    row.extend(shares.map(|(target, share)| Branch {
                        target,
                        label: 0,
                        probability: share * branch.probability,
                    }));
                }
                Branch::merge(&mut row);
                widest = widest.max(row.len());
                entries.extend(row.iter().map(|entry| (entry.target, entry.probability)));
                first_entries.push(entries.0.len());
            }
            first_rows.push(first_entries.len() as u32 - 1);
        }
        let (sources, weights) = entries;
        TimedRows {
            first_rows,
            first_entries,
            sources,
            weights,
            error: error + process.error_of_sum(widest + 4),
        }
    }

    /// The other states get any value.
    pub fn fill(&self, now: &mut [Bounds], later: &[Bounds], optimum: Optimum) {
        let value = |row: u32| {
            let range = self.first_entries[row as usize]..self.first_entries[row as usize + 1];
            let terms = self.sources[range.clone()].iter().zip(&self.weights[range]);
            terms
                .fold(Bounds::ZERO, |sum, (&source, &weight)| sum + later[source as usize] * weight)
        };
        let fill = |(task, values): (usize, &mut [Bounds])| {
            for (slot, &[first, end]) in
                values.iter_mut().zip(self.first_rows[task * STATES_PER_TASK..].array_windows())
            {
                if first < end {
                    *slot = (first + 1..end)
                        .fold(value(first), |best, row| optimum.better(best, value(row)))
                        .widened(self.error);
                }
            }
        };
        match now.len() > 2 * STATES_PER_TASK {
            true => now.par_chunks_mut(STATES_PER_TASK).enumerate().for_each(fill),
            false => fill((0, now)),
        }
    }
}
