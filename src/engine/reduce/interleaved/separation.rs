//! Splits a guarded command into cases, each of which is a product of commands on single *leaves*,
//! the sets of variables that make up the smallest components.
//!
//! It is Shannon expansion. Where a condition or an assignment spans several leaves, there is a case
//! for each value of a subterm that lies in one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::system::events::{Command, Term, TermId, Terms};

const MOST_CASES: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Constant,
    Leaf(usize),
    Several,
}

/// By leaf, its share of a command.
pub type Case = BTreeMap<usize, Command>;

pub struct Separator<'a> {
    pub terms: &'a mut Terms,
    /// By variable.
    leaf_of: Vec<usize>,
    extents: FxHashMap<TermId, Extent>,
}

impl<'a> Separator<'a> {
    pub fn new(terms: &'a mut Terms, leaf_of: Vec<usize>) -> Self {
        Separator { terms, leaf_of, extents: FxHashMap::default() }
    }

    fn extent(&mut self, id: TermId) -> Extent {
        if let Some(&known) = self.extents.get(&id) {
            return known;
        }
        let mut extent = match self.terms[id] {
            Term::Variable(variable) => Extent::Leaf(self.leaf_of[variable]),
            _ => Extent::Constant,
        };
        for operand in Vec::from_iter(self.terms[id].operands()) {
            extent = match (extent, deeper(|| self.extent(operand))) {
                (Extent::Constant, other) | (other, Extent::Constant) => other,
                (first, second) if first == second => first,
                _ => Extent::Several,
            };
        }
        self.extents.insert(id, extent);
        extent
    }

    /// Of the largest subterms of `id` that lie in one leaf, but not in `home`, the one with the fewest values.
    fn pivot(&mut self, id: TermId, home: Option<usize>) -> Option<(u64, TermId)> {
        let (mut pending, mut seen, mut best) = (vec![id], rustc_hash::FxHashSet::default(), None);
        while let Some(id) = pending.pop() {
            match self.extent(id) {
                Extent::Several if seen.insert(id) => pending.extend(self.terms[id].operands()),
                Extent::Leaf(leaf) if Some(leaf) != home => {
                    let [low, high] = self.terms.range(id);
                    best = best.into_iter().chain([(high.abs_diff(low), id)]).min();
                }
                _ => {}
            }
        }
        best
    }

    /// `id` with `value` in the place of `pivot`, where that is a largest subterm in one leaf.
    fn replaced(
        &mut self,
        id: TermId,
        [pivot, value]: [TermId; 2],
        done: &mut FxHashMap<TermId, TermId>,
    ) -> TermId {
        if id == pivot || self.extent(id) != Extent::Several {
            return if id == pivot { value } else { id };
        } else if let Some(&known) = done.get(&id) {
            return known;
        }
        let term = self.terms[id].clone();
        let operands: FxHashMap<TermId, TermId> = term
            .operands()
            .map(|operand| (operand, deeper(|| self.replaced(operand, [pivot, value], done))))
            .collect();
        let rebuilt = self.terms.rebuild(&term, |_, operand| operands[&operand]);
        done.insert(id, rebuilt);
        rebuilt
    }

    /// The cases are disjoint. `None` if there are too many.
    pub fn cases(&mut self, command: &Command) -> Option<Vec<Case>> {
        let (mut cases, mut pending, mut tried) = (Vec::new(), vec![command.clone()], 0u64);
        while let Some(command) = pending.pop() {
            checkpoint(0);
            if command.guard == TermId::FALSE {
                continue;
            }
            let mut conjuncts = self.terms.conjuncts(&command.guard).to_vec();
            let spanning = Vec::from_iter(
                conjuncts.extract_if(.., |conjunct| self.extent(*conjunct) == Extent::Several),
            );
            let of_guard = spanning.first().and_then(|&conjunct| self.pivot(conjunct, None));
            let mut updates = command.updates.iter();
            let pivot = of_guard.or_else(|| {
                updates
                    .find_map(|&(variable, value)| self.pivot(value, Some(self.leaf_of[variable])))
            });
            let Some((spread, pivot)) = pivot else {
                cases.push(self.by_leaf(&conjuncts, &command));
                (cases.len() <= MOST_CASES).then_some(())?;
                continue;
            };
            tried = tried.saturating_add(spread);
            (tried <= 4 * MOST_CASES as u64).then_some(())?;
            let [low, high] = self.terms.range(pivot);
            for value in (low..=high).rev() {
                let (change, done) =
                    ([pivot, self.terms.constant(value)], &mut FxHashMap::default());
                let mut guard = Vec::from_iter(
                    spanning.iter().map(|&conjunct| self.replaced(conjunct, change, done)),
                );
                guard.extend(conjuncts.iter().copied().chain([self.terms.equals(pivot, value)]));
                let updates = command
                    .updates
                    .iter()
                    .map(|&(variable, term)| (variable, self.replaced(term, change, done)));
                let updates = updates.collect();
                pending.push(Command { guard: self.terms.all(&guard), updates });
            }
        }
        Some(cases)
    }

    fn by_leaf(&mut self, conjuncts: &[TermId], command: &Command) -> Case {
        let mut shares: BTreeMap<usize, (Vec<TermId>, Vec<_>)> = BTreeMap::new();
        for &conjunct in conjuncts {
            if let Extent::Leaf(leaf) = self.extent(conjunct) {
                shares.entry(leaf).or_default().0.push(conjunct);
            }
        }
        for &update in &command.updates {
            shares.entry(self.leaf_of[update.0]).or_default().1.push(update);
        }
        let share = |(leaf, (guard, updates)): (usize, (Vec<TermId>, Vec<_>))| {
            (leaf, Command { guard: self.terms.all(&guard), updates: updates.into() })
        };
        shares.into_iter().map(share).collect()
    }
}
