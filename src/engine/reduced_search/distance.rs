//! Estimates how many steps a state is from satisfying a condition. The estimate is itself a term.
//!
//! It follows the condition's structure (Edelkamp, Leue and Lluch-Lafuente, "Directed explicit-state
//! model checking in the validation of communication protocols", 2004). A false test of a variable
//! is one step farther away than the nearest state in which some event makes it true.

use rustc_hash::FxHashMap;

use super::program::VariableTest;
use crate::base::limits::deeper;
use crate::model::code::{Op, Word};
use crate::system::events::{EventSystem, Interval, Term, TermId, Terms};

/// How many events deep the estimate looks.
const LEVELS: usize = 2;
const MOST_WRITERS: usize = 64;
/// Each state that is found pays for every part, so an estimate with more looks no deeper.
const MOST_PARTS: usize = 200;
const FARTHEST: Word = 1000;

pub struct Estimator<'a> {
    terms: &'a mut Terms,
    /// So many of the first variables are nodes, whose numbers say nothing of distances.
    machines: usize,
    /// By variable: the guard of each event that writes it, and the new value.
    writers: Vec<Vec<[TermId; 2]>>,
    known: FxHashMap<(TermId, usize), TermId>,
}

impl<'a> Estimator<'a> {
    pub fn new(system: &'a mut EventSystem, machines: usize) -> Self {
        let mut writers = vec![Vec::new(); system.initial.len()];
        for command in system.events.iter().map(|event| &event.command) {
            for &(variable, value) in &command.updates {
                writers[variable].push([command.guard, value]);
            }
        }
        Estimator { terms: &mut system.terms, machines, writers, known: FxHashMap::default() }
    }

    pub fn estimate(&mut self, condition: TermId) -> TermId {
        self.known.clear();
        self.distance(condition, LEVELS)
    }

    fn distance(&mut self, condition: TermId, levels: usize) -> TermId {
        if let Some(&known) = self.known.get(&(condition, levels)) {
            return known;
        }
        let distance = deeper(|| self.by_structure(condition, levels));
        self.known.insert((condition, levels), distance);
        distance
    }

    fn by_structure(&mut self, condition: TermId, levels: usize) -> TermId {
        let test = VariableTest::of(self.terms, condition).filter(|test| test.is_inside);
        if let Some(distance) = test.and_then(|test| self.by_writers(condition, test, levels)) {
            return distance;
        }
        match self.terms[condition].clone() {
            Term::All(all) => {
                let parts = Vec::from_iter(all.iter().map(|&it| (self.distance(it, levels), 1)));
                self.terms.sum(0, &parts)
            }
            Term::Not(none) if let Term::All(all) = self.terms[none].clone() => {
                let options = Vec::from_iter(all.iter().map(|&it| self.terms.not(it)));
                self.nearest(&options, levels)
            }
            Term::Within(id, ends) if test.is_none_or(|test| test.variable >= self.machines) => {
                self.gap(id, ends)
            }
            _ => self.terms.not(condition),
        }
    }

    fn nearest(&mut self, conditions: &[TermId], levels: usize) -> TermId {
        conditions.iter().fold(self.terms.constant(FARTHEST), |least, &condition| {
            let distance = self.distance(condition, levels);
            self.terms.apply(Op::Min, least, distance)
        })
    }

    fn gap(&mut self, id: TermId, [low, high]: Interval) -> TermId {
        let (below, above) = (self.terms.sum(low, &[(id, -1)]), self.terms.sum(-high, &[(id, 1)]));
        let outside = self.terms.apply(Op::Max, below, above);
        self.terms.apply(Op::Max, outside, TermId::FALSE)
    }

    fn by_writers(
        &mut self,
        condition: TermId,
        test: VariableTest,
        levels: usize,
    ) -> Option<TermId> {
        let (levels, writers) = (levels.checked_sub(1)?, &self.writers[test.variable]);
        (writers.len() <= MOST_WRITERS && self.known.len() < MOST_PARTS).then_some(())?;
        let fails = self.terms.not(condition);
        let mut options = Vec::new();
        for &[guard, value] in writers {
            let arrives = self.terms.within(value, test.ends);
            let option = self.terms.all(&[guard, arrives]);
            let is_useful = self.terms.all(&[option, fails]) != TermId::FALSE;
            options.extend(is_useful.then_some(option));
        }
        let nearest = self.nearest(&options, levels);
        let after_it = self.terms.sum(1, &[(nearest, 1)]);
        Some(self.terms.choose(condition, TermId::FALSE, after_it))
    }
}
