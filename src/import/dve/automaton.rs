//! The LTL formula of the runs that a Büchi automaton accepts.

use super::expressions::joined;
use crate::base::limits::deeper;
use crate::lang::syntax::MOST_NESTING;
use crate::model::{Atom, Formula, Guard, Operator};

/// A nested formula repeats each state for each path to it, so it can be exponentially large.
const MOST_NESTED_STATES: usize = MOST_NESTING / 4;

type Path = Formula<Atom>;

/// Each transition reads one state of a run.
pub struct Automaton {
    pub initial: usize,
    pub is_accepting: Vec<bool>,
    /// By state: its successors, each once, with the guard for going there.
    pub transitions: Vec<Vec<(usize, Guard)>>,
}

impl Automaton {
    /// The formula of a *very weak* automaton, whose only cycles are self-loops (Gastin and Oddoux,
    /// "Fast LTL to Büchi automata translation"). `None` for any other, and for a large one.
    pub fn as_nested_formula(&self) -> Option<Path> {
        self.accepts_from(self.initial, &mut { MOST_NESTED_STATES })
    }

    /// A longer cycle ends the recursion by using up `states_left`.
    fn accepts_from(&self, state: usize, states_left: &mut usize) -> Option<Path> {
        *states_left = states_left.checked_sub(1)?;
        let (mut stays, mut exits) = (None, Vec::new());
        for (target, guard) in &self.transitions[state] {
            if *target == state {
                stays = Some(guard.clone());
                continue;
            }
            exits.push(match deeper(|| self.accepts_from(*target, states_left))? {
                rest if rest == Path::constant(true) => guard.clone(),
                rest => joined(true, [guard.clone(), rest.under(Operator::Next)]),
            });
        }
        let leaves = joined(false, exits);
        let Some(stays) = stays else { return Some(leaves) };
        Some(match (self.is_accepting[state], stays == Path::constant(true)) {
            (true, true) => stays,
            (true, false) if leaves == Path::constant(false) => {
                stays.under(Operator::Globally(None))
            }
            (true, false) => Formula::Apply(Operator::WeakUntil, vec![stays, leaves]),
            (false, true) => leaves.under(Operator::Finally(None)),
            (false, false) => Formula::Apply(Operator::Until(None), vec![stays, leaves]),
        })
    }

    /// The formula that the states guessed along a run make an accepting run of the automaton.
    /// `is_at` has, by state, the condition that it is the one guessed.
    pub fn as_guessed_formula(&self, is_at: &[Guard]) -> Path {
        let steps = self.transitions.iter().zip(is_at).map(|(transitions, is_here)| {
            let arrives = |(target, guard): &(usize, Guard)| {
                joined(true, [guard.clone(), is_at[*target].clone().under(Operator::Next)])
            };
            joined(true, [is_here.clone(), joined(false, transitions.iter().map(arrives))])
        });
        let accepting = is_at.iter().zip(&self.is_accepting).filter(|state| *state.1);
        let accepts = joined(false, accepting.map(|state| state.0.clone()));
        let always = joined(true, [joined(false, steps), accepts.under(Operator::Finally(None))]);
        joined(true, [is_at[self.initial].clone(), always.under(Operator::Globally(None))])
    }
}
