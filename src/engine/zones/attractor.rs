//! Finds the discrete states from which an exit can be reached whatever the clocks show, and those
//! from which it cannot be reached at all.
//!
//! The first set is an attractor, as in games on graphs. It grows by a set of states in which some
//! step always either enters the attractor or moves clocks towards their bounds.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Result;
use super::automaton::{Automaton, REACHED, START, StateId, Transition};
use super::halted::Region;
use super::layout::Clock;
use super::zone::{Interval, Rule, UNBOUNDED, Update};

#[derive(Clone, Default)]
struct Reach {
    /// Those that `highest` allows.
    transitions: Rc<[Transition]>,
    /// By clock, a bound on its values. Empty if the state is not reached.
    highest: Vec<i64>,
}

/// Every reachable discrete state, and perhaps more.
pub struct DiscreteGraph {
    /// By state.
    reach: Vec<Reach>,
    /// The last found first, since those are mostly nearer to an exit.
    pub states: Vec<StateId>,
}

/// A measure of progress that cannot rise for ever.
enum Ranking {
    /// A clock that moves in this direction, and that a guard or its range keeps within a bound.
    Bounded { clock: usize, direction: i64 },
    /// Declared clocks that all rise. They run on past their tops, so that counts only while one is
    /// still below its own.
    Declared(Vec<usize>),
}

impl Ranking {
    fn all(automaton: &Automaton<'_>) -> Vec<Ranking> {
        let clocks = &automaton.layout.clocks;
        let (declared, others): (Vec<usize>, Vec<usize>) =
            (0..clocks.len()).partition(|&clock| clocks[clock].is_declared());
        let mut rankings = Vec::new();
        for clock in others {
            rankings.push(Ranking::Bounded { clock, direction: 1 });
            // Only a slot can fall.
            let is_slot = matches!(clocks[clock], Clock::Slot(_));
            rankings.extend(is_slot.then_some(Ranking::Bounded { clock, direction: -1 }));
        }
        // Without ticks, one clock can be set in the step in which another rises.
        if declared.len() > 1 && automaton.query.model.extension.clocks.tick.is_none() {
            rankings.extend(declared.iter().map(|&clock| Ranking::Declared(vec![clock])));
        }
        rankings.extend((!declared.is_empty()).then_some(Ranking::Declared(declared)));
        rankings
    }

    /// The clock values with which a transition from `state` can be taken and makes progress.
    fn progress(&self, automaton: &Automaton<'_>, state: StateId, made: Transition) -> Region {
        let rules = automaton.rules(made);
        match *self {
            Ranking::Bounded { clock, direction } => {
                let is_bounded = matches!(automaton.layout.clocks[clock], Clock::Slot(_))
                    || rules[clock].guard.high != UNBOUNDED;
                enabling(rules, is_bounded && rules[clock].rate().signum() == direction)
            }
            Ranking::Declared(ref clocks) if clocks.iter().all(|&at| rules[at].rate() > 0) => {
                let below_top = |&clock: &usize| {
                    let mut guards = Vec::from_iter(rules.iter().map(|rule| rule.guard));
                    let running = Interval { low: 0, high: automaton.top(state, clock) - 1 };
                    guards[clock] = guards[clock].meet(running)?;
                    Some(guards)
                };
                Region(clocks.iter().filter_map(below_top).collect())
            }
            Ranking::Declared(_) => enabling(rules, false),
        }
    }
}

/// The clock values that `rules` allow, or none if their transition does not count.
fn enabling(rules: &[Rule], counts: bool) -> Region {
    Region(Vec::from_iter(counts.then(|| rules.iter().map(|rule| rule.guard).collect())))
}

/// Jumps at once to where counting on could lead.
fn highest_after(before: i64, Rule { guard, update }: Rule) -> i64 {
    match update {
        Update::Set(values) => values.high,
        Update::Mirror(sum) => sum - guard.low,
        Update::Add(..=0) => before.min(guard.high),
        Update::Add(rate) => (guard.high + rate).min(UNBOUNDED),
    }
}

impl DiscreteGraph {
    pub fn of(automaton: &mut Automaton<'_>) -> Result<DiscreteGraph> {
        let clocks = automaton.layout.clocks.len();
        let mut reach = vec![Reach { highest: vec![0; clocks + 1], ..Reach::default() }];
        let (mut states, mut pending) = (Vec::new(), std::collections::BTreeSet::from([START]));
        while let Some(state) = pending.pop_first() {
            let (all, highest) =
                (automaton.transitions(state, 0)?, reach[state as usize].highest.clone());
            automaton.meter.spend(all.len() * (1 + clocks / 4))?;
            let is_allowed = |transition: &Transition| {
                automaton
                    .rules(*transition)
                    .iter()
                    .zip(&highest)
                    .all(|(rule, &high)| rule.guard.low <= high)
            };
            let transitions: Rc<[Transition]> = all.iter().copied().filter(is_allowed).collect();
            for &transition in transitions.iter().filter(|transition| transition.target != REACHED)
            {
                let target = transition.target;
                reach.resize(reach.len().max(target as usize + 1), Reach::default());
                let known = &mut reach[target as usize].highest;
                if known.is_empty() {
                    // The spare entry marks it as reached in a model without clocks.
                    *known = vec![0; clocks + 1];
                    states.push(target);
                    pending.insert(target);
                }
                for (clock, &rule) in automaton.rules(transition).iter().enumerate() {
                    let after = highest_after(highest[clock], rule);
                    if after > known[clock] {
                        known[clock] = after;
                        pending.insert(target);
                    }
                }
            }
            reach[state as usize].transitions = transitions;
        }
        reach.resize(reach.len().max(REACHED as usize + 1), Reach::default());
        states.reverse();
        Ok(DiscreteGraph { reach, states })
    }

    pub fn transitions(&self, state: StateId) -> &[Transition] {
        &self.reach[state as usize].transitions
    }

    /// Whether every clock shows 0 in it.
    pub fn is_at_rest(&self, state: StateId) -> bool {
        self.reach[state as usize].highest.iter().all(|&high| high == 0)
    }

    /// By state whether it is an exit, and the states that are none.
    fn split(&self, exits: &FxHashSet<StateId>) -> (Vec<bool>, Vec<StateId>) {
        let is_exit = (0..self.reach.len() as StateId).map(|state| exits.contains(&state));
        (
            is_exit.collect(),
            self.states.iter().copied().filter(|state| !exits.contains(state)).collect(),
        )
    }

    /// The states from which no path leads to an exit.
    pub fn hopeless(
        &self,
        automaton: &Automaton<'_>,
        exits: &FxHashSet<StateId>,
    ) -> Result<Vec<StateId>> {
        let (mut has_hope, mut others) = self.split(exits);
        loop {
            let count = others.len();
            automaton
                .meter
                .spend(others.iter().map(|&state| self.transitions(state).len() / 8 + 1).sum())?;
            others.retain(|&state| {
                let helps = |made: &Transition| has_hope[made.target as usize];
                has_hope[state as usize] = self.transitions(state).iter().any(helps);
                !has_hope[state as usize]
            });
            if others.len() == count {
                return Ok(others);
            }
        }
    }

    /// The states outside the attractor.
    pub fn doubtful(
        &self,
        automaton: &Automaton<'_>,
        exits: &FxHashSet<StateId>,
    ) -> Result<Vec<StateId>> {
        let (mut is_sure, mut others) = self.split(exits);
        let rankings = Ranking::all(automaton);
        loop {
            let count = others.len();
            for &state in &others {
                let wins = |made: Transition| {
                    enabling(automaton.rules(made), is_sure[made.target as usize])
                };
                is_sure[state as usize] = self.always_has(automaton, state, wins)?;
            }
            others.retain(|&state| !is_sure[state as usize]);
            for ranking in &rankings {
                let (mut is_kept, mut kept) = (vec![false; is_sure.len()], others.clone());
                kept.iter().for_each(|&state| is_kept[state as usize] = true);
                loop {
                    for &state in &kept {
                        is_kept[state as usize] = self.always_has(automaton, state, |made| {
                            let target = made.target as usize;
                            match is_kept[target] {
                                true => ranking.progress(automaton, state, made),
                                false => enabling(automaton.rules(made), is_sure[target]),
                            }
                        })?;
                    }
                    if kept.extract_if(.., |state| !is_kept[*state as usize]).count() == 0 {
                        break;
                    }
                }
                kept.iter().for_each(|&state| is_sure[state as usize] = true);
                others.retain(|&state| !is_sure[state as usize]);
            }
            if others.len() == count || others.is_empty() {
                return Ok(others);
            }
        }
    }

    /// Whether each clock value of a state is among those that `suitable` gives for some transition.
    fn always_has(
        &self,
        automaton: &Automaton<'_>,
        state: StateId,
        suitable: impl Fn(Transition) -> Region,
    ) -> Result<bool> {
        let Reach { transitions, highest } = &self.reach[state as usize];
        let values = highest[..highest.len() - 1].iter().map(|&high| Interval { low: 0, high });
        let mut uncovered = Region(vec![values.collect()]);
        automaton.meter.spend(1 + transitions.len() / 16)?;
        for guards in transitions.iter().flat_map(|&transition| suitable(transition).0) {
            automaton.meter.spend(1 + uncovered.0.len() / 2)?;
            uncovered.subtract(&guards, None);
            if uncovered.0.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
