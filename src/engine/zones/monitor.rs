//! An automaton that accepts the runs which satisfy a linear formula: the tableau of Gerth, Peled,
//! Vardi and Wolper (1995), built on the fly, with one clock for each bounded operator.
//!
//! One clock is enough even if the operator is required again while it is pending. The oldest
//! `until` implies the later ones, and the newest `release` implies the earlier ones.

use super::execution::{Executed, Execution, Unknown};
use super::layout::Clock;
use super::moves::{Duty, Mark, Move};
use super::zone::{Interval, Update};
use crate::base::limits::deeper;
use crate::engine::linear::Linear;
use crate::model::code::Word;
use crate::model::{Formula, Guard};

/// A subformula. Its operands are positions after its own.
enum Part {
    Now(Guard),
    And(Vec<usize>),
    Or(Vec<usize>),
    After(i64, usize),
    Until([usize; 2], Option<i64>),
    Release([usize; 2], Option<i64>),
}

/// Its state is the set of parts that are pending from earlier steps, as bits in some words. After
/// them comes a bit for each past operator.
pub struct Monitor {
    parts: Vec<Part>,
    /// `Y p` remembers `p` of the step before, and `p S q` its own value there.
    history: Vec<Guard>,
}

const WORD_BITS: usize = Word::BITS as usize;

impl Monitor {
    /// The first part stands for the whole formula in the step after the start.
    pub fn new(formula: &Linear) -> Monitor {
        let mut monitor = Monitor { parts: vec![Part::After(1, 1)], history: Vec::new() };
        monitor.add(formula);
        let mut history = Vec::new();
        monitor.guards().for_each(|guard| guard.add_past_parts(&mut history));
        monitor.history = history.into_iter().cloned().collect();
        monitor
    }

    fn add(&mut self, formula: &Linear) -> usize {
        let position = self.parts.len();
        self.parts.push(Part::And(Vec::new()));
        self.parts[position] = match formula {
            Linear::Now(guard) => Part::Now(guard.clone()),
            Linear::And(all) => Part::And(all.iter().map(|part| self.add(part)).collect()),
            Linear::Or(any) => Part::Or(any.iter().map(|part| self.add(part)).collect()),
            Linear::After(steps, then) => Part::After(*steps, self.add(then)),
            Linear::Until(both, within) => {
                Part::Until(both.each_ref().map(|part| self.add(part)), *within)
            }
            Linear::Release(both, within) => {
                Part::Release(both.each_ref().map(|part| self.add(part)), *within)
            }
        };
        position
    }

    /// Whether some run is accepted though none of its prefixes is.
    pub fn needs_cycles(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Release(_, None)))
    }

    /// What it tests in a step. None has a past operator.
    pub fn conditions(&self) -> impl Iterator<Item = &Guard> {
        let mut pending = Vec::from_iter(self.guards());
        pending.reverse();
        std::iter::from_fn(move || {
            while let Some(outer) = pending.pop_if(|guard| guard.looks_back()) {
                pending.extend(outer.operands());
            }
            pending.pop()
        })
    }

    fn guards(&self) -> impl Iterator<Item = &Guard> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Now(guard) = part { Some(guard) } else { None })
    }

    /// The greatest age that matters for a part, if it needs a clock.
    pub fn deadline(&self, position: usize) -> Option<i64> {
        match self.parts[position] {
            Part::After(steps @ 2.., _) => Some(steps),
            Part::Until(_, within) | Part::Release(_, within) => within,
            _ => None,
        }
    }

    pub fn deadlines(&self) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(|&position| self.deadline(position).is_some())
    }

    pub fn first_words(&self) -> Vec<Word> {
        let bits = self.parts.len() + self.history.len();
        (0..bits.div_ceil(WORD_BITS)).map(|word| Word::from(word == 0)).collect()
    }

    pub fn is_pending(words: &[Word], position: usize) -> bool {
        words[position / WORD_BITS] >> (position % WORD_BITS) & 1 == 1
    }

    fn holds(&self, guard: &Guard, execution: &mut Execution<'_>) -> Executed<bool> {
        let Some(operator) = guard.operator().filter(|_| guard.looks_back()) else {
            return execution.holds(guard);
        };
        let words = &execution.words[execution.layout.first_monitor_word..];
        let position = self.history.iter().position(|past| past == guard);
        let remembered = position.map(|at| Monitor::is_pending(words, self.parts.len() + at));
        let mut holds = |operand: &Guard| deeper(|| self.holds(operand, execution));
        match (remembered, guard.operands()) {
            (Some(before), [held, goal]) => Ok(holds(goal)? || before && holds(held)?),
            (Some(before), _) => Ok(before),
            (None, operands) => {
                let values = operands.iter().map(|operand| holds(operand).map(Formula::Atom));
                let values = values.collect::<Executed<_>>()?;
                Ok(Formula::Apply(operator, values).evaluate(&|&value| value))
            }
        }
    }

    /// Fills in one way to meet the pending parts in this step. False if the choices allow none.
    pub fn step(&self, execution: &mut Execution<'_>, made: &mut Move) -> Executed<bool> {
        let (layout, first_word) = (execution.layout, execution.layout.first_monitor_word);
        let pending = &execution.words[first_word..];
        let (mut is_due, mut next) = (vec![false; self.parts.len()], vec![0; pending.len()]);
        for (position, part) in self.parts.iter().enumerate() {
            let (is_new, is_old) = (is_due[position], Monitor::is_pending(pending, position));
            if !is_new && !is_old {
                continue;
            }
            let is_its_clock =
                |clock: &Clock| matches!(*clock, Clock::Deadline(part) if part == position);
            let clock = layout.clocks.iter().position(is_its_clock);
            let starts_anew = if matches!(part, Part::Release(..)) { is_new } else { !is_old };
            let has_expired = |execution: &mut Execution<'_>, steps: i64| match clock {
                Some(clock) if !starts_anew => {
                    Ok(!execution.is_unknown_at_most(Unknown::Clock(clock), steps - 1)?)
                }
                _ => Ok(steps <= i64::from(!starts_anew)),
            };
            let goes_on = match *part {
                Part::Now(ref guard) if !self.holds(guard, execution)? => return Ok(false),
                Part::Now(_) => false,
                Part::And(ref all) => {
                    all.iter().for_each(|&operand| is_due[operand] = true);
                    false
                }
                Part::Or(ref any) => {
                    is_due[any[execution.choose_among(any.len())?]] = true;
                    false
                }
                Part::After(steps, then) => {
                    is_due[then] = has_expired(execution, steps)?;
                    is_new || !is_due[then]
                }
                Part::Until([hold, goal], within) => {
                    let goes_on = execution.choose_among(2)? == 1;
                    is_due[if goes_on { hold } else { goal }] = true;
                    if goes_on && within.map_or(Ok(false), |steps| has_expired(execution, steps))? {
                        return Ok(false);
                    }
                    goes_on
                }
                // It may go on past its bound. That only asks more, and spares an upper bound.
                Part::Release([release, hold], within) => {
                    let option = execution.choose_among(2 + usize::from(within.is_some()))?;
                    (is_due[hold], is_due[release]) = (true, option == 0);
                    if option == 2
                        && !within.map_or(Ok(false), |steps| has_expired(execution, steps))?
                    {
                        return Ok(false);
                    }
                    option == 1
                }
            };
            if goes_on {
                next[position / WORD_BITS] |= 1 << (position % WORD_BITS);
                let update =
                    if starts_anew { Update::Set(Interval::point(1)) } else { Update::Add(1) };
                made.updates.extend(clock.map(|clock| (clock, update)));
                if matches!(part, Part::Until(..)) {
                    made.marks.push(Mark::Postpones(Duty::Eventuality(position)));
                }
            }
        }
        // With nothing pending the run is accepted, and needs no history.
        let is_open = next.iter().any(|&word| word != 0);
        for (past, position) in self.history.iter().zip(self.parts.len()..).filter(|_| is_open) {
            let remembered = if let [operand] = past.operands() { operand } else { past };
            next[position / WORD_BITS] |=
                Word::from(self.holds(remembered, execution)?) << (position % WORD_BITS);
        }
        made.words.extend((first_word..).zip(next));
        Ok(true)
    }
}
