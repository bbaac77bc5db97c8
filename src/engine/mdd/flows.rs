//! Flows: the weighted sums of variables that no event changes, a net's place invariants.
//!
//! A diagram must remember the partial sum of every flow that has variables on both sides of a level,
//! so their number predicts its width (Amparore, Ciardo, Donatelli and Miner, 2019). Only the
//! variables of each flow matter here, so the weights are computed modulo a prime.

use crate::base::cancellation::checkpoint;
use crate::system::events::{EventSystem, Term};

const PRIME: u64 = (1 << 31) - 1;
/// Past this many entries visited, flows cost more than they are likely to save.
const MOST_ENTRIES: usize = 8_000_000;

/// Variables with their weights, which are not 0, in rising order.
type Row = Vec<(usize, u64)>;

/// `a` minus the multiple of `b` that cancels a quantity of which they have `of_a` and `of_b`.
fn cancelled(a: &Row, of_a: u64, b: &Row, of_b: u64) -> Row {
    let scaled = |row: &Row, factor: u64| {
        Vec::from_iter(row.iter().map(|&(variable, weight)| (variable, weight * factor % PRIME)))
    };
    let mut both = [scaled(a, of_b), scaled(b, PRIME - of_a)].concat();
    both.sort_by_key(|entry| entry.0);
    (0..=both.len() / 16).for_each(|_| checkpoint(0));
    let sums = both.chunk_by(|x, y| x.0 == y.0);
    let sums = sums.map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum::<u64>() % PRIME));
    sums.filter(|entry| entry.1 != 0).collect()
}

/// A basis of the flows.
#[derive(Clone, Default)]
pub struct Flows(Vec<Row>);

impl Flows {
    /// Over the positions in `variables`, by sparse Gaussian elimination. A variable to which some
    /// event does more than add a constant is in no flow.
    pub fn of(system: &EventSystem, variables: &[usize]) -> Flows {
        let mut rows = Vec::from_iter((0..variables.len()).map(|vertex| vec![(vertex, 1)]));
        let mut effects: Vec<Row> = Vec::new();
        for event in &system.events {
            let effect = effects.push_mut(Row::new());
            for &(variable, value) in &event.command.updates {
                let vertex = variables.partition_point(|&other| other < variable);
                match system.terms[value] {
                    Term::Sum(gain, ref addends)
                        if let [(read, 1)] = **addends
                            && system.terms[read] == Term::Variable(variable) =>
                    {
                        effect.push((vertex, gain.rem_euclid(PRIME as i64) as u64))
                    }
                    _ => rows[vertex].clear(),
                }
            }
        }
        effects.sort_by_key(Vec::len);
        // By vertex, the rows that have had it.
        let mut holders = Vec::from_iter((0..variables.len()).map(|vertex| vec![vertex]));
        let mut entries = 0;
        for effect in effects {
            let mut changes = Vec::new();
            for &(vertex, gain) in &effect {
                holders[vertex].sort_unstable();
                holders[vertex].dedup();
                entries += holders[vertex].len();
                holders[vertex].retain(|&row| {
                    let found = rows[row].binary_search_by_key(&vertex, |entry| entry.0);
                    changes.extend(found.map(|at| (row, rows[row][at].1 * gain % PRIME)));
                    found.is_ok()
                });
            }
            checkpoint(0);
            changes.sort_unstable();
            let total = |same: &[(usize, u64)]| same.iter().map(|one| one.1).sum::<u64>() % PRIME;
            let changed = changes.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, total(same)));
            let mut changed = Vec::from_iter(changed.filter(|change| change.1 != 0));
            changed.sort_by_key(|change| rows[change.0].len());
            let Some((&(shortest, of_pivot), others)) = changed.split_first() else { continue };
            let pivot = std::mem::take(&mut rows[shortest]);
            for &(row, change) in others {
                entries += rows[row].len() + pivot.len();
                rows[row] = cancelled(&rows[row], change, &pivot, of_pivot);
                pivot.iter().for_each(|entry| holders[entry.0].push(row));
            }
            if entries > MOST_ENTRIES {
                return Flows::default();
            }
        }
        rows.retain(|row| row.len() > 1);
        Flows(rows)
    }

    pub fn supports(&self) -> impl Iterator<Item = Vec<usize>> {
        self.0.iter().map(|row| row.iter().map(|entry| entry.0).collect())
    }

    /// The basis in which no two flows begin, or end, at the same one of `positions`. It has the
    /// fewest flows across every level (Kschischang and Sorokine, 1995).
    pub fn shortest(&self, positions: &[usize]) -> Flows {
        let (mut rows, mut entries) = (self.0.clone(), 0);
        for is_top in [true, false] {
            let ends = |row: &Row| {
                let by_position = row.iter().map(|&(vertex, weight)| (positions[vertex], weight));
                let [top, bottom] = [by_position.clone().min(), by_position.max()];
                let [top, bottom] = [top, bottom].map(Option::unwrap_or_default);
                (if is_top { top } else { bottom }, bottom.0 - top.0)
            };
            let mut owners: Vec<Option<Row>> = vec![None; positions.len()];
            for mut row in std::mem::take(&mut rows) {
                while let Some(owner) = &mut owners[ends(&row).0.0] {
                    if ends(&row).1 < ends(owner).1 {
                        std::mem::swap(&mut row, owner);
                    }
                    entries += row.len() + owner.len();
                    row = cancelled(&row, ends(&row).0.1, owner, ends(owner).0.1);
                    if entries > MOST_ENTRIES || row.is_empty() {
                        return self.clone();
                    }
                }
                let end = ends(&row).0.0;
                owners[end] = Some(row);
            }
            rows = owners.into_iter().flatten().collect();
        }
        Flows(rows)
    }
}
