//! An event system with its variables put on the levels of a diagram.

use rustc_hash::FxHashMap;

use super::forest::{Diagram, Forest};
use super::relations::{CommandId, Relations};
use crate::base::limits::{Limits, Result, Stop};
use crate::engine::graph::Direction;
use crate::model::code::Word;
use crate::system::events::{Command, EventSystem, TermId, Terms};

/// The operations recurse from level to level.
pub fn stack_bytes(levels: usize) -> usize {
    (1 << 20) + levels * if cfg!(debug_assertions) { 4096 } else { 1024 }
}

pub struct Encoding<'a> {
    pub system: &'a EventSystem,
    /// By level. The other variables are constants.
    variables: &'a [usize],
    /// By variable.
    levels: Vec<Option<usize>>,
    /// By event.
    pub commands: Vec<CommandId>,
    pub initial: Diagram,
}

fn level_term(
    system: &EventSystem,
    levels: &[Option<usize>],
    terms: &mut Terms,
    at: usize,
) -> TermId {
    match levels[at] {
        Some(level) => terms.variable(level),
        None => terms.constant(system.initial[at][0]),
    }
}

impl<'a> Encoding<'a> {
    /// `order` has every variable that an event writes or that has several initial values.
    pub fn new(
        system: &'a EventSystem,
        order: &'a [usize],
        limits: &Limits,
    ) -> Result<(Encoding<'a>, Forest)> {
        let mut levels = vec![None; system.initial.len()];
        order.iter().zip(0..).for_each(|(&variable, level)| levels[variable] = Some(level));
        let domains = order.iter().map(|&variable| system.terms.domains()[variable]).collect();
        let mut forest = Forest::new(Relations::new(Terms::new(domains)), limits);
        let (mut commands, mut done) = (Vec::new(), FxHashMap::default());
        let replace = |terms: &mut Terms, at: usize| level_term(system, &levels, terms, at);
        for event in &system.events {
            let mut translate = |id: TermId| {
                forest.relations.terms.translate(&system.terms, id, &replace, &mut done)
            };
            let guard = translate(event.command.guard);
            let updates = event.command.updates.iter();
            let updates = updates.filter_map(|&(at, value)| Some((levels[at]?, translate(value))));
            let mut updates: Box<[_]> = updates.collect();
            updates.sort_unstable();
            forest.charge(4 + 4 * updates.len())?;
            commands.push(forest.relations.command(Command { guard, updates }));
        }
        if forest.relations.terms.may_overflow {
            return Err(Stop::Unsupported);
        }
        forest.set_events(commands.iter().copied());
        let narrow = |&at: &usize| system.initial[at].iter().map(|&value| value as i32).collect();
        let starts: Vec<Vec<i32>> = order.iter().map(narrow).collect();
        let initial =
            forest.compute(|forest| Ok(forest.product(starts.iter().map(Vec::as_slice))))?;
        Ok((Encoding { system, variables: order, levels, commands, initial }, forest))
    }

    pub fn reachable(&self, forest: &mut Forest) -> Result<Diagram> {
        forest.closure(Direction::Forward, &self.initial, None)
    }

    /// A term of the system, over the levels.
    pub fn on_levels(&self, forest: &mut Forest, term: TermId) -> Result<TermId> {
        let replace =
            |terms: &mut Terms, at: usize| level_term(self.system, &self.levels, terms, at);
        let done = &mut FxHashMap::default();
        let translated = forest.relations.terms.translate(&self.system.terms, term, &replace, done);
        forest.charge(done.len())?;
        if forest.relations.terms.may_overflow { Err(Stop::Unsupported) } else { Ok(translated) }
    }

    /// By level, the first initial value.
    pub fn start(&self) -> Vec<i32> {
        self.variables.iter().map(|&at| self.system.initial[at][0] as i32).collect()
    }

    pub fn levels_of(&self, values: &[Word]) -> Vec<i32> {
        self.variables.iter().map(|&variable| values[variable] as i32).collect()
    }

    /// The values of all variables, given those of the levels.
    pub fn values(&self, state: &[i32]) -> Vec<Word> {
        let value = |(level, starts): (&Option<usize>, &Vec<Word>)| {
            level.map_or(starts[0], |level| state[level].into())
        };
        self.levels.iter().zip(&self.system.initial).map(value).collect()
    }
}
