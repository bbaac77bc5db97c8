//! Most states of a model have one successor: a delay counts down, or a machine takes its one edge.
//! A linear system is solved without those.

use super::linear::LinearSystem;
use super::process::{Branch, NONE};

pub struct Contraction<'a> {
    whole: &'a LinearSystem,
    pub system: LinearSystem,
    /// Each skipped state with its successor, after that one.
    skipped: Vec<(u32, u32)>,
    /// Each state of `system`, with its chance of not coming straight back.
    kept: Vec<(u32, f64)>,
    /// By state, the position in `kept` of the first one that it gets to.
    ends: Vec<u32>,
}

impl<'a> Contraction<'a> {
    pub fn new(whole: &'a LinearSystem) -> Self {
        let successor = |state: u32| {
            let mut row = whole.row(state as usize);
            (row.len() == 1 && whole.exits[state as usize] == 0.0)
                .then(|| row.next())?
                .map(|entry| entry.0 as u32)
        };
        let (states, mut ends) = (0..whole.size() as u32, vec![NONE; whole.size()]);
        let mut kept = Vec::from_iter(
            states.clone().filter(|&state| successor(state).is_none()).map(|state| (state, 1.0)),
        );
        (0..).zip(&kept).for_each(|(position, &(state, _))| ends[state as usize] = position);
        let mut skipped = Vec::new();
        for mut state in states {
            let first = skipped.len();
            // The chain is surely left, so this comes to an end.
            while let Some(next) = successor(state).filter(|_| ends[state as usize] == NONE) {
                skipped.push((state, next));
                state = next;
            }
            skipped[first..].reverse();
            skipped[first..]
                .iter()
                .for_each(|&(earlier, _)| ends[earlier as usize] = ends[state as usize]);
        }
        let (mut system, mut row) = (LinearSystem::empty(0.0), Vec::new());
        for (position, (state, leaving)) in (0..).zip(&mut kept) {
            let onward = whole.row(*state as usize).map(|(target, probability)| Branch {
                target: ends[target],
                label: 0,
                probability,
            });
            row.clear();
            row.extend(onward.filter(|branch| branch.target != position));
            Branch::merge(&mut row);
            let exit = whole.exits[*state as usize];
            *leaving = row.iter().fold(exit, |sum, branch| sum + branch.probability);
            system.add_row(
                row.iter().map(|branch| (branch.target, branch.probability / *leaving)),
                exit / *leaving,
            );
        }
        Contraction { whole, system, skipped, kept, ends }
    }

    /// The solution of the whole system, from that which `solve` gives for the contracted one.
    pub fn solution(
        &self,
        rewards: &[f64],
        solve: &mut dyn FnMut(&[f64]) -> Option<Vec<f64>>,
    ) -> Option<Vec<f64>> {
        let mut values = vec![0.0; rewards.len()];
        for &(state, next) in &self.skipped {
            values[state as usize] = rewards[state as usize] + values[next as usize];
        }
        let gathered = self.kept.iter().map(|&(state, leaving)| {
            let on_the_way = self
                .whole
                .row(state as usize)
                .map(|(target, probability)| probability * values[target]);
            (rewards[state as usize] + on_the_way.sum::<f64>()) / leaving
        });
        let solved = solve(&Vec::from_iter(gathered))?;
        values.iter_mut().zip(&self.ends).for_each(|(value, &end)| *value += solved[end as usize]);
        Some(values)
    }
}
