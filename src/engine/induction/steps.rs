//! The events in a form that is quick to run forwards on a state and backwards on a cube.

use rustc_hash::FxHashSet;

use super::bounds::{Bounds, Constraint};
use super::cube::{Cube, Literal, Position, Values, contains, restrict, values_within};
use crate::base::cancellation::checkpoint;
use crate::model::code::Word;
use crate::system::events::{Command, EventSystem, TermId, Terms};

/// The states of a cube that meet some constraints.
#[derive(Clone, Default)]
pub struct Region {
    pub cube: Cube,
    pub constraints: Vec<Constraint>,
}

enum Update {
    Constant(Word),
    /// By position of one variable's value.
    Table(usize, Box<[Word]>),
    Term(TermId),
}

pub struct Step {
    /// Its position in the system's events.
    pub event: usize,
    guard: Region,
    updates: Box<[(usize, Update)]>,
}

/// The events that are no faults and can change the state, one for each distinct command.
pub struct Steps<'a> {
    pub system: &'a EventSystem,
    /// By variable.
    pub all_values: Vec<Values>,
    pub initial_values: Vec<Values>,
    pub steps: Vec<Step>,
    /// By variable, the steps that write it.
    writers: Vec<Vec<usize>>,
}

/// If a term reads one variable: that variable, and the term's value for each of its values.
fn table(terms: &Terms, term: TermId, bounds: &mut Bounds<'_>) -> Option<(usize, Box<[Word]>)> {
    let [variable] = terms.variables_in([term])[..] else { return None };
    let ([low, high], mut state) = (terms.domains()[variable], vec![0; variable + 1]);
    let value = |position: Word| {
        state[variable] = position as Position;
        checkpoint(0);
        bounds.forget();
        bounds.of(term, &state[..])[0]
    };
    Some((variable, (0..=high - low).map(value).collect()))
}

fn those(table: &[Word], is_wanted: impl Fn(Word) -> bool) -> Values {
    table.iter().rev().fold(0, |values, &value| values << 1 | Values::from(is_wanted(value)))
}

impl Region {
    /// `None` if it is plainly empty.
    pub fn of(terms: &Terms, condition: TermId, bounds: &mut Bounds<'_>) -> Option<Region> {
        let mut region = Region::default();
        for &conjunct in terms.conjuncts(&condition) {
            match table(terms, conjunct, bounds) {
                Some((variable, table)) => {
                    let values = those(&table, |value| value == 1);
                    restrict(&mut region.cube, Literal { variable, values }).then_some(())?
                }
                None => region.constraints.push(Constraint::that(conjunct)),
            }
        }
        Some(region)
    }

    /// For a region that [`Region::of`] gave.
    pub fn contains(&self, state: &[Position], bounds: &mut Bounds<'_>) -> bool {
        contains(&self.cube, state) && {
            bounds.forget();
            self.constraints.iter().all(|constraint| bounds.of(constraint.term, state)[0] == 1)
        }
    }
}

impl<'a> Steps<'a> {
    /// Each domain must fit in [`Values`].
    pub fn new(system: &'a EventSystem, bounds: &mut Bounds<'_>) -> Self {
        let (terms, mut seen) = (&system.terms, FxHashSet::default());
        let (mut steps, mut writers) = (Vec::new(), vec![Vec::new(); terms.domains().len()]);
        for (event, written) in system.events.iter().enumerate() {
            let Command { guard, updates } = &written.command;
            if updates.is_empty() || !seen.insert(&written.command) {
                continue;
            }
            checkpoint(size_of::<Step>() + size_of::<Update>() * updates.len());
            let Some(guard) = Region::of(terms, *guard, bounds) else { continue };
            let update = |&(variable, term): &(usize, TermId)| {
                writers[variable].push(steps.len());
                let tabled =
                    table(terms, term, bounds).map(|(read, table)| Update::Table(read, table));
                let simple = terms.value(term).map(Update::Constant).or(tabled);
                (variable, simple.unwrap_or(Update::Term(term)))
            };
            let updates = updates.iter().map(update).collect();
            steps.push(Step { event, guard, updates });
        }
        let all_values = terms.domains().iter().map(|&domain| values_within(domain, domain[0]));
        let initial = system.initial.iter().zip(terms.domains()).map(|(values, domain)| {
            values.iter().fold(0, |all, &value| all | values_within([value; 2], domain[0]))
        });
        let (all_values, initial_values) = (all_values.collect(), initial.collect());
        Steps { system, all_values, initial_values, steps, writers }
    }

    fn least(&self, variable: usize) -> Word {
        self.system.terms.domains()[variable][0]
    }

    fn position(&self, variable: usize, value: Word) -> Position {
        (value - self.least(variable)) as Position
    }

    pub fn values_of(&self, state: &[Position]) -> Vec<Word> {
        state.iter().zip(0..).map(|(&position, at)| self.least(at) + Word::from(position)).collect()
    }

    pub fn may_be_enabled(&self, step: usize, state: &[Position]) -> bool {
        contains(&self.steps[step].guard.cube, state)
    }

    /// `None` if the step is not enabled.
    pub fn successor(
        &self,
        step: usize,
        state: &[Position],
        bounds: &mut Bounds<'_>,
    ) -> Option<Box<[Position]>> {
        let Step { guard, updates, .. } = &self.steps[step];
        guard.contains(state, bounds).then_some(())?;
        let mut next = Box::<[Position]>::from(state);
        for (variable, update) in updates {
            let value = match update {
                Update::Constant(value) => *value,
                Update::Table(read, table) => table[usize::from(state[*read])],
                Update::Term(term) => bounds.of(*term, state)[0],
            };
            next[*variable] = self.position(*variable, value);
        }
        Some(next)
    }

    /// The steps that write a variable of the cube.
    pub fn writing(&self, cube: &[Literal]) -> Vec<usize> {
        let writers = cube.iter().flat_map(|literal| &self.writers[literal.variable]);
        let mut writers = Vec::from_iter(writers.copied());
        writers.sort_unstable();
        writers.dedup();
        writers
    }

    /// The states from which a step leads into `cube`. `None` if there plainly are none.
    pub fn predecessors(&self, step: usize, cube: &[Literal]) -> Option<Region> {
        let Step { guard, updates, .. } = &self.steps[step];
        let mut region = guard.clone();
        for &Literal { variable, values } in cube {
            let least = self.least(variable);
            let is_wanted = |value: Word| values_within([value; 2], least) & values != 0;
            let update = updates.binary_search_by_key(&variable, |update| update.0);
            let literal = match update.map(|at| &updates[at].1) {
                Err(_) => Literal { variable, values },
                Ok(&Update::Constant(value)) if is_wanted(value) => continue,
                Ok(Update::Constant(_)) => return None,
                Ok(Update::Table(read, table)) => {
                    Literal { variable: *read, values: those(table, is_wanted) }
                }
                Ok(&Update::Term(term)) => {
                    region.constraints.push(Constraint { term, least, values });
                    continue;
                }
            };
            restrict(&mut region.cube, literal).then_some(())?;
        }
        Some(region)
    }
}
