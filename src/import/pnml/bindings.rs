//! Finds the bindings of a transition whose input tokens may be there, as a database joins tables.
//!
//! A *pattern* is a tuple with variables that the transition needs from a place. Each colour that a
//! place may hold is matched with each pattern on that place, and joined with the colours that have
//! been added before it. That is the semi-naive evaluation of Datalog. A conjunct of the guard is
//! tested whenever one of its variables gets a value.

use std::cmp::Ordering;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::budget::Budget;
use super::coloured::{ColouredNet, ColouredTransition};
use super::document::Result;
use super::labels::ArcKind;
use super::terms::{Binding, Component, Condition, Tuple};
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;

/// Further patterns would cost more to plan than they prune.
const MOST_PATTERNS: usize = 32;

/// Gets each binding that is found, with the number of its transition.
pub type Found<'f> = dyn FnMut(usize, &Binding, &mut Budget) -> Result<()> + 'f;

/// Where the values of some variables come from.
enum Source<'n> {
    /// The colour that has just been added.
    Added(Tuple),
    /// The colours in one of [`Bindings::indices`] that agree with the pattern.
    Index(usize, Tuple),
    /// The guard says that the first component equals the second, which has a value.
    Equation(&'n Component, &'n Component),
    /// All values of a class of this size.
    Class(u32),
}

struct Stage<'n> {
    source: Source<'n>,
    /// The positions that it binds.
    binds: Vec<usize>,
    tests: Vec<&'n Condition>,
}

struct Plan<'n> {
    transition: usize,
    stages: Vec<Stage<'n>>,
}

/// The colours of a place, by some of their components.
struct Index {
    /// By component, the size of its class, and whether it is part of the key.
    components: Vec<(u32, bool)>,
    colours: FxHashMap<u64, Vec<u64>>,
}

pub struct Bindings<'n> {
    net: &'n ColouredNet<'n>,
    /// By place, the plans that start with a pattern on it.
    plans: Vec<Vec<Plan<'n>>>,
    /// Those of the transitions that have no pattern.
    unconditional: Vec<Plan<'n>>,
    indices: Vec<Index>,
    /// By place.
    indices_of: Vec<Vec<usize>>,
}

/// The components of `colour`, from the last to the first.
fn digits(
    mut colour: u64,
    sizes: impl DoubleEndedIterator<Item = u32>,
) -> impl Iterator<Item = u32> {
    sizes.rev().map(move |size| {
        let digit = colour % u64::from(size);
        colour /= u64::from(size);
        digit as u32
    })
}

impl Index {
    /// `values` go from the last component to the first.
    fn key(&self, values: impl Iterator<Item = u32>) -> u64 {
        let known = self.components.iter().rev().zip(values).filter(|(component, _)| component.1);
        known.fold(0, |key, (component, value)| key * u64::from(component.0) + u64::from(value))
    }
}

impl<'n> Bindings<'n> {
    pub fn of(net: &'n ColouredNet<'n>, budget: &mut Budget) -> Result<Bindings<'n>> {
        let mut bindings = Bindings {
            net,
            plans: net.sorts.iter().map(|_| Vec::new()).collect(),
            unconditional: Vec::new(),
            indices: Vec::new(),
            indices_of: vec![Vec::new(); net.sorts.len()],
        };
        let mut unbound = vec![None; net.declarations.sizes.len()];
        for (number, transition) in net.transitions.iter().enumerate() {
            budget.blamed = transition.element.span();
            if transition
                .conjuncts
                .iter()
                .any(|conjunct| conjunct.value(&unbound, &mut 0) == Some(false))
            {
                continue;
            }
            let patterns = patterns_of(net, transition);
            for first in 0..patterns.len().max(1) {
                let stages =
                    bindings.stages(transition, patterns.clone(), first, &mut unbound, budget)?;
                let plans = match patterns.get(first) {
                    Some(&(place, _)) => &mut bindings.plans[place],
                    None => &mut bindings.unconditional,
                };
                plans.push(Plan { transition: number, stages });
            }
        }
        Ok(bindings)
    }

    /// Starts with the pattern `first`, and goes on greedily with the source that has the fewest
    /// values. `bound` has no values before and after; in between it marks what is bound.
    fn stages(
        &mut self,
        transition: &'n ColouredTransition<'n>,
        mut patterns: Vec<(usize, Tuple)>,
        first: usize,
        bound: &mut Binding,
        budget: &mut Budget,
    ) -> Result<Vec<Stage<'n>>> {
        let declarations = &self.net.declarations;
        let variables =
            transition.variables.iter().map(|&variable| &declarations.variables[variable]);
        let positions = Vec::from_iter(variables.flat_map(|variable| variable.positions.clone()));
        let read_by = Vec::from_iter(transition.conjuncts.iter().map(|conjunct| {
            let mut read = Vec::new();
            conjunct.add_positions(&mut read);
            read
        }));
        let size = positions.len() + read_by.iter().map(Vec::len).sum::<usize>() + patterns.len();
        let mut stages = Vec::new();
        loop {
            budget.spend(size as u64)?;
            let choices = |tuple: &Tuple| {
                let sizes = unbound_in(tuple, bound).into_iter().map(|at| declarations.sizes[at]);
                sizes.map(u64::from).product::<u64>()
            };
            let (source, binds) = if stages.is_empty() && !patterns.is_empty() {
                let (_, tuple) = patterns.remove(first);
                let binds = unbound_in(&tuple, bound);
                (Source::Added(tuple), binds)
            } else if let Some((unknown, known)) = equation(&transition.conjuncts, bound) {
                (Source::Equation(unknown, known), Vec::from_iter(unknown.position()))
            } else if let Some(best) =
                (0..patterns.len()).min_by_key(|&at| choices(&patterns[at].1))
            {
                let (place, tuple) = patterns.remove(best);
                let binds = unbound_in(&tuple, bound);
                (Source::Index(self.index(place, &tuple, bound), tuple), binds)
            } else if let Some(&free) = positions.iter().find(|&&at| bound[at].is_none()) {
                (Source::Class(declarations.sizes[free]), vec![free])
            } else {
                positions.iter().for_each(|&at| bound[at] = None);
                return Ok(stages);
            };
            binds.iter().for_each(|&at| bound[at] = Some(0));
            let tests = transition.conjuncts.iter().zip(&read_by);
            let tests = tests.filter(|(_, read)| read.iter().any(|at| binds.contains(at)));
            let tests = Vec::from_iter(tests.map(|(conjunct, _)| conjunct));
            checkpoint(size_of::<Stage>() + size_of_val(&tests[..]));
            stages.push(Stage { source, binds, tests });
        }
    }

    /// The index of `place` by the components of `tuple` that have values.
    fn index(&mut self, place: usize, tuple: &Tuple, bound: &Binding) -> usize {
        let is_known =
            |(component, size): &(Component, u32)| (*size, component.value(bound).is_some());
        let components = Vec::from_iter(tuple.iter().map(is_known));
        let mut known = self.indices_of[place].iter().copied();
        known.find(|&index| self.indices[index].components == components).unwrap_or_else(|| {
            self.indices_of[place].push(self.indices.len());
            self.indices.push(Index { components, colours: FxHashMap::default() });
            self.indices.len() - 1
        })
    }

    /// Finds the bindings that no pattern restricts. `binding` has no values before and after.
    pub fn start(
        &self,
        binding: &mut Binding,
        budget: &mut Budget,
        found: &mut Found<'_>,
    ) -> Result<()> {
        self.run(&self.unconditional, 0, binding, budget, found)
    }

    /// Notes that `place` may hold `colour`, and finds the bindings that this makes possible. Some
    /// may be found twice.
    pub fn add(
        &mut self,
        (place, colour): (usize, u64),
        binding: &mut Binding,
        budget: &mut Budget,
        found: &mut Found<'_>,
    ) -> Result<()> {
        for &index in &self.indices_of[place] {
            checkpoint(size_of::<(u64, Vec<u64>)>());
            let index = &mut self.indices[index];
            let key =
                index.key(digits(colour, index.components.iter().map(|component| component.0)));
            index.colours.entry(key).or_default().push(colour);
        }
        self.run(&self.plans[place], colour, binding, budget, found)
    }

    fn run(
        &self,
        plans: &[Plan<'n>],
        added: u64,
        binding: &mut Binding,
        budget: &mut Budget,
        found: &mut Found<'_>,
    ) -> Result<()> {
        plans.iter().try_for_each(|Plan { transition, stages }| {
            budget.blamed = self.net.transitions[*transition].element.span();
            let mut found =
                |binding: &Binding, budget: &mut Budget| found(*transition, binding, budget);
            self.extend(stages, added, binding, budget, &mut found)
        })
    }

    fn extend(
        &self,
        stages: &[Stage<'n>],
        added: u64,
        binding: &mut Binding,
        budget: &mut Budget,
        found: &mut impl FnMut(&Binding, &mut Budget) -> Result<()>,
    ) -> Result<()> {
        let Some((stage, later)) = stages.split_first() else { return found(binding, budget) };
        let mut go_on = |fits: bool, binding: &mut Binding| {
            let mut steps = 1;
            if fits && stage.tests.iter().all(|test| test.value(binding, &mut steps) != Some(false))
            {
                deeper(|| self.extend(later, added, binding, budget, found))?;
            }
            stage.binds.iter().for_each(|&at| binding[at] = None);
            budget.spend(steps)
        };
        match &stage.source {
            Source::Added(tuple) => go_on(unify(tuple, added, binding), binding),
            Source::Index(index, tuple) => {
                let index = &self.indices[*index];
                let values = tuple.iter().rev().map(|part| part.0.value(binding).unwrap_or(0));
                let mut colours = index.colours.get(&index.key(values)).into_iter().flatten();
                colours.try_for_each(|&colour| go_on(unify(tuple, colour, binding), binding))
            }
            Source::Equation(unknown, known) => go_on(
                known.value(binding).is_some_and(|value| unknown.unify(value, binding)),
                binding,
            ),
            Source::Class(size) => (0..*size).try_for_each(|value| {
                binding[stage.binds[0]] = Some(value);
                go_on(true, binding)
            }),
        }
    }
}

fn unify(tuple: &Tuple, colour: u64, binding: &mut Binding) -> bool {
    let values = digits(colour, tuple.iter().map(|part| part.1));
    tuple.iter().rev().zip(values).all(|((component, _), value)| component.unify(value, binding))
}

/// The positions that matching `tuple` would bind.
fn unbound_in(tuple: &Tuple, bound: &Binding) -> Vec<usize> {
    let mut positions = Vec::from_iter(tuple.iter().filter_map(|part| match part.0 {
        Component::Variable { position, .. } if bound[position].is_none() => Some(position),
        _ => None,
    }));
    positions.sort_unstable();
    positions.dedup();
    positions
}

/// A variable without a value, and a component with one that a conjunct says it equals.
fn equation<'n>(
    conjuncts: &'n [Condition],
    bound: &Binding,
) -> Option<(&'n Component, &'n Component)> {
    conjuncts.iter().find_map(|conjunct| {
        let Condition::Compare(Ordering::Equal, a, b) = conjunct else { return None };
        [(a, b), (b, a)].into_iter().find(|(unknown, known)| {
            matches!(unknown, Component::Variable { .. })
                && unknown.value(bound).is_none()
                && known.value(bound).is_some()
        })
    })
}

/// Each with its place.
fn patterns_of(net: &ColouredNet<'_>, transition: &ColouredTransition<'_>) -> Vec<(usize, Tuple)> {
    let needed =
        transition.arcs.iter().filter(|(arc, _)| arc.is_input || arc.kind == ArcKind::Read);
    let patterns = needed.flat_map(|(arc, term)| {
        let sizes = Vec::from_iter(net.sorts[arc.place].iter().map(|class| class.size));
        term.patterns(&sizes).into_iter().map(|tuple| (arc.place, tuple))
    });
    let has_variable =
        |tuple: &Tuple| tuple.iter().any(|part| matches!(part.0, Component::Variable { .. }));
    let distinct: IndexSet<_, FxBuildHasher> =
        patterns.filter(|(_, tuple)| has_variable(tuple)).collect();
    distinct.into_iter().take(MOST_PATTERNS).collect()
}
