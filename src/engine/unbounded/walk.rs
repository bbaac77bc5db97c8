//! A run of a net that can be extended and taken back step by step. It keeps only its last marking,
//! and updates what is enabled there.

use indexmap::IndexSet;
use rand::RngExt;
use rustc_hash::FxBuildHasher;

use crate::model::FiringRule;
use crate::model::code::Word;

/// A transition's test of a place.
struct Test {
    transition: usize,
    tokens: Word,
    /// The place must have fewer than `tokens`, and not at least so many.
    inhibits: bool,
}

struct Step {
    transition: usize,
    /// Where its changes start in the log.
    first_change: usize,
}

pub struct Walk<'a> {
    rules: &'a [FiringRule],
    marking: Vec<Word>,
    /// By place.
    tests: Vec<Vec<Test>>,
    /// By transition, how many of its tests fail.
    unmet: Vec<usize>,
    pub enabled: IndexSet<usize, FxBuildHasher>,
    /// The sum of the tokens, each weighted with the key of its place.
    pub fingerprint: u64,
    keys: Vec<u64>,
    steps: Vec<Step>,
    log: Vec<(usize, Word)>,
    /// All 0 between two calls of [`Walk::repeatable_suffix`].
    gains: Vec<Word>,
    /// How many arcs have been looked at.
    pub visits: u64,
}

impl<'a> Walk<'a> {
    pub fn new(rules: &'a [FiringRule], initial: &[Word], random: &mut impl RngExt) -> Walk<'a> {
        let (mut tests, mut unmet) =
            (Vec::from_iter(initial.iter().map(|_| Vec::new())), Vec::new());
        for (transition, rule) in rules.iter().enumerate() {
            let needs = rule.needs.iter().map(|need| (need, false));
            unmet.push(0);
            for (&(place, tokens), inhibits) in
                needs.chain(rule.inhibitors.iter().map(|arc| (arc, true)))
            {
                unmet[transition] += usize::from((initial[place] >= tokens) == inhibits);
                tests[place].push(Test { transition, tokens, inhibits });
            }
        }
        Walk {
            rules,
            marking: initial.to_vec(),
            visits: tests.iter().map(|tests| 4 * tests.len() as u64).sum(),
            tests,
            enabled: (0..rules.len()).filter(|&transition| unmet[transition] == 0).collect(),
            unmet,
            fingerprint: 0,
            keys: initial.iter().map(|_| random.random()).collect(),
            steps: Vec::new(),
            log: Vec::new(),
            gains: vec![0; initial.len()],
        }
    }

    pub fn transitions(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().map(|step| step.transition)
    }

    fn add(&mut self, place: usize, change: Word) {
        let (before, after) = (self.marking[place], self.marking[place] + change);
        self.marking[place] = after;
        self.fingerprint =
            self.fingerprint.wrapping_add(self.keys[place].wrapping_mul(change as u64));
        self.visits += 2 + self.tests[place].len() as u64;
        for test in self.tests[place]
            .iter()
            .filter(|test| (before >= test.tokens) != (after >= test.tokens))
        {
            let unmet = &mut self.unmet[test.transition];
            if (after >= test.tokens) == test.inhibits {
                *unmet += 1;
                _ = *unmet == 1 && self.enabled.swap_remove(&test.transition);
            } else {
                *unmet -= 1;
                _ = *unmet == 0 && self.enabled.insert(test.transition);
            }
        }
    }

    /// Fires an enabled transition, unless a number of tokens would overflow.
    pub fn fire(&mut self, transition: usize) -> bool {
        let (rule, first_change) = (&self.rules[transition], self.log.len());
        if rule
            .changes
            .iter()
            .any(|&(place, change)| self.marking[place].checked_add(change).is_none())
        {
            return false;
        }
        self.log.extend(&rule.changes);
        self.log.extend(
            rule.resets.iter().map(|&(place, tokens)| (place, tokens - self.marking[place])),
        );
        self.steps.push(Step { transition, first_change });
        (first_change..self.log.len()).for_each(|at| self.add(self.log[at].0, self.log[at].1));
        true
    }

    pub fn undo(&mut self) {
        let Some(step) = self.steps.pop() else { return };
        (step.first_change..self.log.len())
            .for_each(|at| self.add(self.log[at].0, -self.log[at].1));
        self.log.truncate(step.first_change);
    }

    /// The enabled transitions that test a place to which the last step has added.
    pub fn followers(&self) -> impl Iterator<Item = usize> {
        let changes = &self.log[self.steps.last().map_or(0, |step| step.first_change)..];
        let tests =
            changes.iter().filter(|change| change.1 > 0).flat_map(|change| &self.tests[change.0]);
        tests.map(|test| test.transition).filter(|&transition| self.unmet[transition] == 0)
    }

    /// The shortest suffix, of at most `longest` steps, that can be repeated for ever and adds tokens
    /// each time: the step at which it starts, and the places that grow.
    pub fn repeatable_suffix(&mut self, longest: usize) -> Option<(usize, Vec<usize>)> {
        let (mut losers, mut winners, mut end, mut found) = (0usize, 0usize, self.log.len(), None);
        for start in (0..self.steps.len()).rev().take(longest) {
            let first_change = self.steps[start].first_change;
            for &(place, change) in &self.log[first_change..end] {
                let (before, after) = (self.gains[place], self.gains[place] + change);
                self.gains[place] = after;
                losers = losers + usize::from(after < 0) - usize::from(before < 0);
                winners = winners + usize::from(after > 0) - usize::from(before > 0);
            }
            end = first_change;
            if losers == 0 && winners > 0 && self.is_monotone_from(start) {
                let changed = self.log[end..].iter().map(|change| change.0);
                let mut growing = Vec::from_iter(changed.filter(|&place| self.gains[place] > 0));
                growing.sort_unstable();
                growing.dedup();
                found = Some((start, growing));
                break;
            }
        }
        self.visits += (self.log.len() - end) as u64;
        self.log[end..].iter().for_each(|change| self.gains[change.0] = 0);
        found
    }

    /// Whether the gains cannot keep the steps from `start` on from doing the same again, as they
    /// could through an inhibitor arc or a reset arc.
    fn is_monotone_from(&mut self, start: usize) -> bool {
        self.visits += (self.steps.len() - start) as u64;
        let rules = self.steps[start..].iter().map(|step| &self.rules[step.transition]);
        let mut arcs = rules.flat_map(|rule| rule.inhibitors.iter().chain(&rule.resets));
        arcs.all(|arc| self.gains[arc.0] == 0)
    }
}
