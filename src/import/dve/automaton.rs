//! The LTL formula of the runs that a Büchi automaton accepts.

use super::expressions::joined;
use crate::model::{Atom, Formula, Guard, Operator};

/// Each state in a nested formula takes two temporal operators, and the work of a check doubles with
/// each of those.
const MOST_NESTED_STATES: usize = 3;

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
        let always_stays = (state, Guard::constant(true));
        if self.is_accepting[state] && self.transitions[state].contains(&always_stays) {
            return Some(Path::constant(true));
        }
        *states_left = states_left.checked_sub(1)?;
        let (mut stays, mut exits) = (None, Vec::new());
        for (target, guard) in &self.transitions[state] {
            if *target == state {
                stays = Some(guard.clone());
                continue;
            }
            exits.push(match self.accepts_from(*target, states_left)? {
                rest if rest == Path::constant(true) => guard.clone(),
                rest => joined(true, [guard.clone(), rest.under(Operator::Next)]),
            });
        }
        let leaves = joined(false, exits);
        let Some(stays) = stays else { return Some(leaves) };
        Some(match (self.is_accepting[state], stays == Path::constant(true)) {
            (true, _) if leaves == Path::constant(false) => stays.under(Operator::Globally(None)),
            (true, _) => Formula::Apply(Operator::WeakUntil, vec![stays, leaves]),
            (false, true) => leaves.under(Operator::Finally(None)),
            (false, false) => Formula::Apply(Operator::Until(None), vec![stays, leaves]),
        })
    }

    /// The formula that the states guessed along a run make an accepting run of the automaton.
    /// `is_at` has, by state, the condition that it is the one guessed.
    pub fn as_guessed_formula(&self, is_at: &[Guard]) -> Path {
        let any_of = |is_member: &dyn Fn(usize) -> bool| {
            joined(false, (0..is_at.len()).filter(|&it| is_member(it)).map(|it| is_at[it].clone()))
        };
        // A state is the only one that has all bits of its code, so one `X` for each bit is enough.
        let codes = sperner_codes(is_at.len());
        let comes_next = |state: usize| {
            let bits = (0..u32::BITS).filter(|bit| codes[state] >> bit & 1 == 1);
            let has_bit = |bit: u32| any_of(&|other| codes[other] >> bit & 1 == 1);
            joined(true, bits.map(|bit| has_bit(bit).under(Operator::Next)))
        };
        let steps = self.transitions.iter().zip(is_at).map(|(transitions, is_here)| {
            let arrives = |(target, guard): &(usize, Guard)| {
                joined(true, [guard.clone(), comes_next(*target)])
            };
            joined(true, [is_here.clone(), joined(false, transitions.iter().map(arrives))])
        });
        let accepts = any_of(&|state| self.is_accepting[state]).under(Operator::Finally(None));
        let always = [joined(false, steps), accepts].map(|it| it.under(Operator::Globally(None)));
        joined(true, [is_at[self.initial].clone()].into_iter().chain(always))
    }
}

/// So many sets of bits, none of which contains another, with the fewest bits in all. By Sperner's
/// theorem each has half of them.
fn sperner_codes(count: usize) -> Vec<u32> {
    let of_width =
        |width: u32| (0..1u32 << width).filter(move |code| code.count_ones() == width / 2);
    let width = (0..).find(|&width| of_width(width).count() >= count).unwrap_or_default();
    of_width(width).collect()
}
