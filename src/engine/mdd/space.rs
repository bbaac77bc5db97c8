//! The reachable states of an event system, with sets of their steps and the images of those.
//!
//! A step is a state together with a *kind*: one of the events, or the stay of some machine under
//! one value of the inputs. A set may hold pairs whose kind is not possible in their state. No
//! image follows those.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::encoding::Encoding;
use super::forest::{Diagram, Forest};
use super::nodes::{EMPTY, FULL, Node};
use super::relations::{CommandId, Relation};
use crate::base::limits::{Result, deeper};
use crate::engine::graph::Direction;
use crate::model::Network;
use crate::system::events::{Command, Event, Term, TermId};

/// Invariant: the diagrams of `ByKind` are not all the same, so equal sets compare equal.
#[derive(Clone, PartialEq)]
pub enum Steps {
    /// All steps that leave these states.
    From(Diagram),
    ByKind(Rc<[Diagram]>),
}

pub type SetOperation = fn(&mut Forest, Node, Node) -> Result<Node>;

impl Steps {
    pub fn by_kind(diagrams: Vec<Diagram>) -> Steps {
        match diagrams.iter().all(|diagram| *diagram == diagrams[0]) {
            true => Steps::From(diagrams[0].clone()),
            false => Steps::ByKind(diagrams.into()),
        }
    }

    pub fn of_kind(&self, kind: usize) -> &Diagram {
        match self {
            Steps::From(states) => states,
            Steps::ByKind(diagrams) => &diagrams[kind],
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Steps::From(states) if states.is_empty())
    }
}

pub struct Space<'a> {
    pub model: &'a Network,
    pub encoding: &'a Encoding<'a>,
    pub forest: RefCell<Forest>,
    pub reachable: Diagram,
    pub nothing: Diagram,
    /// By event, its guard as a command that changes nothing.
    guards: Vec<CommandId>,
    /// The unions of all events, and of all their guards.
    whole: [Relation; 2],
    /// By environment, the states in which a machine can have the turn and stay.
    stays: Vec<OnceCell<Diagram>>,
}

/// The states of `node` that satisfy a condition over the levels.
pub fn satisfying(forest: &mut Forest, node: Node, condition: TermId) -> Result<Node> {
    let terms = &forest.relations.terms;
    let is_disjunction = |id: &TermId| matches!(terms[*id], Term::Not(inner) if matches!(terms[inner], Term::All(_)));
    // As one command, a long disjunction would leave a different remainder for each subset of it.
    let alternatives = match terms[condition] {
        Term::Not(inner) if is_disjunction(&condition) => {
            let conjuncts = terms.conjuncts(&inner).to_vec();
            Vec::from_iter(conjuncts.into_iter().map(|id| forest.relations.terms.not(id)))
        }
        Term::All(ref conjuncts) if conjuncts.iter().any(is_disjunction) => {
            let conjuncts = conjuncts.clone();
            return conjuncts
                .iter()
                .try_fold(node, |node, &id| deeper(|| satisfying(forest, node, id)));
        }
        _ => vec![condition],
    };
    let tests = alternatives.into_iter().map(|guard| Command { guard, updates: [].into() });
    let tests = Vec::from_iter(tests.map(|test| forest.relations.command(test)));
    let relation = forest.relations.union(tests);
    forest.image(Direction::Forward, node, relation, FULL)
}

impl<'a> Space<'a> {
    pub fn new(
        model: &'a Network,
        encoding: &'a Encoding<'a>,
        mut forest: Forest,
        reachable: Diagram,
    ) -> Space<'a> {
        let relations = &mut forest.relations;
        let guard_of = |&id: &CommandId| {
            let guard = relations.command_at(id).guard;
            relations.command(Command { guard, updates: [].into() })
        };
        let guards = Vec::from_iter(encoding.commands.iter().map(guard_of));
        let whole = [&encoding.commands, &guards].map(|ids| relations.union(ids.iter().copied()));
        Space {
            model,
            encoding,
            reachable,
            nothing: forest.keep(EMPTY),
            guards,
            whole,
            stays: vec![OnceCell::new(); encoding.system.environments.len()],
            forest: RefCell::new(forest),
        }
    }

    pub fn events(&self) -> &'a [Event] {
        &self.encoding.system.events
    }

    pub fn kinds(&self) -> usize {
        self.events().len() + self.stays.len()
    }

    pub fn environment_of(&self, kind: usize) -> usize {
        let event = self.events().get(kind);
        event.map_or_else(|| kind - self.events().len(), |event| event.environment)
    }

    pub fn compute(&self, job: impl FnOnce(&mut Forest) -> Result<Node>) -> Result<Diagram> {
        self.forest.borrow_mut().compute(job)
    }

    /// For a caller that cannot pass on a stop. The job must be a small number of operations on sets
    /// that have been computed, so that nothing but a limit could stop it.
    pub fn unlimited<T>(&self, job: impl FnOnce() -> Result<T>) -> T {
        let was_unlimited = std::mem::replace(&mut self.forest.borrow_mut().is_unlimited, true);
        let result = job();
        self.forest.borrow_mut().is_unlimited = was_unlimited;
        result.expect("only a limit stops an operation on sets")
    }

    pub fn apply(&self, operation: SetOperation, a: &Diagram, b: &Diagram) -> Result<Diagram> {
        self.compute(|forest| operation(forest, a.node(), b.node()))
    }

    pub fn combine(&self, operation: SetOperation, a: &Steps, b: &Steps) -> Result<Steps> {
        if let (Steps::From(a), Steps::From(b)) = (a, b) {
            return self.apply(operation, a, b).map(Steps::From);
        }
        let mut results: Vec<Diagram> = Vec::with_capacity(self.kinds());
        for kind in 0..self.kinds() {
            let operands = |kind: usize| (a.of_kind(kind), b.of_kind(kind));
            let (x, y) = operands(kind);
            results.push(match results.last() {
                Some(last) if operands(kind - 1) == (x, y) => last.clone(),
                _ => self.apply(operation, x, y)?,
            });
        }
        self.forest.borrow_mut().charge(self.kinds() / 8)?;
        Ok(Steps::by_kind(results))
    }

    /// The reachable states that satisfy a condition of the event system.
    pub fn holding(&self, condition: TermId) -> Result<Diagram> {
        self.compute(|forest| {
            let condition = self.encoding.on_levels(forest, condition)?;
            satisfying(forest, self.reachable.node(), condition)
        })
    }

    /// The states in which one of the events with these numbers is enabled.
    fn enabling(&self, events: impl Iterator<Item = usize>) -> Result<Diagram> {
        self.compute(|forest| {
            let guards = forest.relations.union(events.map(|event| self.guards[event]));
            forest.image(Direction::Forward, self.reachable.node(), guards, FULL)
        })
    }

    /// The states in which a machine can have the turn and stay.
    pub fn staying(&self, environment: usize) -> Result<&Diagram> {
        if let Some(known) = self.stays[environment].get() {
            return Ok(known);
        }
        let (extension, own) =
            (&self.model.extension, &self.encoding.system.environments[environment]);
        let mut turns = vec![
            Vec::new();
            if extension.steps_take_edges { 1 } else { self.model.machines.len() }
        ];
        for (number, event) in self.events().iter().enumerate() {
            if let Some(edge) = event.edge.filter(|_| event.environment == environment) {
                let turn = edge.machine.index().min(turns.len() - 1);
                turns[turn].push(number);
            }
        }
        let mut all_move = self.reachable.clone();
        for events in turns.into_iter().filter(|_| !extension.clocks.is_tick(&own.inputs.raised)) {
            if !all_move.is_empty() {
                let enabling = self.enabling(events.into_iter())?;
                all_move = self.apply(Forest::intersection, &all_move, &enabling)?;
            }
        }
        let staying = self.apply(Forest::difference, &self.holding(own.is_possible)?, &all_move)?;
        Ok(self.stays[environment].get_or_init(|| staying))
    }

    /// The events of `steps`, in groups that have the same sources.
    fn groups(&self, steps: &Steps) -> Vec<(Diagram, Vec<usize>)> {
        let (mut groups, mut numbers) = (Vec::new(), FxHashMap::default());
        for event in (0..self.events().len()).filter(|&event| !steps.of_kind(event).is_empty()) {
            let sources = steps.of_kind(event);
            let number = *numbers.entry(sources.node()).or_insert_with(|| {
                groups.push((sources.clone(), Vec::new()));
                groups.len() - 1
            });
            groups[number].1.push(event);
        }
        groups
    }

    /// The states one step of `through` after, or before, `states`.
    pub fn image(
        &self,
        direction: Direction,
        states: &Diagram,
        through: &Steps,
    ) -> Result<Diagram> {
        if states.is_empty() || through.is_empty() {
            return Ok(self.nothing.clone());
        }
        let needs_only_guards = direction == Direction::Backward && *states == self.reachable;
        let commands = if needs_only_guards { &self.guards } else { &self.encoding.commands };
        let relations = match through {
            Steps::From(sources) => {
                vec![(sources.clone(), self.whole[usize::from(needs_only_guards)])]
            }
            Steps::ByKind(_) => {
                Vec::from_iter(self.groups(through).into_iter().map(|(sources, events)| {
                    let ids = events.into_iter().map(|event| commands[event]);
                    (sources, self.forest.borrow_mut().relations.union(ids))
                }))
            }
        };
        let mut image = self.nothing.clone();
        for (sources, relation) in relations {
            image = self.compute(|forest| {
                let (states, sources) = (states.node(), sources.node());
                let more = if direction == Direction::Backward && !needs_only_guards {
                    forest.image(direction, states, relation, sources)?
                } else {
                    let start = forest.intersection(states, sources)?;
                    forest.image(Direction::Forward, start, relation, FULL)?
                };
                forest.union(image.node(), more)
            })?;
        }
        for environment in 0..self.stays.len() {
            let allowed = through.of_kind(self.events().len() + environment);
            let candidates = self.apply(Forest::intersection, states, allowed)?;
            if !candidates.is_empty() {
                let staying =
                    self.apply(Forest::intersection, &candidates, self.staying(environment)?)?;
                image = self.apply(Forest::union, &image, &staying)?;
            }
        }
        Ok(image)
    }

    /// `states` with those any number of steps of `through` after, or before.
    pub fn closure(
        &self,
        direction: Direction,
        states: &Diagram,
        through: &Steps,
    ) -> Result<Diagram> {
        // Twins and equal steps under other inputs are one command, with the union of their sources.
        let mut sources_of: BTreeMap<CommandId, Diagram> = BTreeMap::new();
        for (sources, events) in self.groups(through) {
            for event in
                events.into_iter().filter(|&at| !self.events()[at].command.updates.is_empty())
            {
                let known =
                    sources_of.entry(self.encoding.commands[event]).or_insert(sources.clone());
                if *known != sources {
                    *known = self.apply(Forest::union, known, &sources)?;
                }
            }
        }
        let mut by_sources = Vec::from_iter(sources_of);
        by_sources.sort_by_key(|(_, sources)| sources.node());
        let groups = Vec::from_iter(by_sources.chunk_by(|a, b| a.1 == b.1));
        let (mut closed, mut unchanged) = (states.clone(), 0);
        for group in groups.iter().cycle() {
            if unchanged == groups.len() {
                break;
            }
            let commands = Vec::from_iter(group.iter().map(|member| member.0));
            let larger = self.closure_under(direction, &closed, commands, &group[0].1)?;
            unchanged = if larger == closed { unchanged + 1 } else { 1 };
            closed = larger;
        }
        Ok(closed)
    }

    /// The closure under those steps of `commands` that leave `sources`.
    fn closure_under(
        &self,
        direction: Direction,
        states: &Diagram,
        commands: Vec<CommandId>,
        sources: &Diagram,
    ) -> Result<Diagram> {
        let forest = &mut *self.forest.borrow_mut();
        let relation = forest.relations.union(commands.iter().copied());
        forest.set_events(commands);
        let is_forward = direction == Direction::Forward;
        let start = forest.compute(|forest| {
            let inside = forest.intersection(states.node(), sources.node())?;
            let outside =
                if is_forward { EMPTY } else { forest.difference(states.node(), inside)? };
            let entering = forest.image(direction, outside, relation, sources.node())?;
            forest.union(inside, entering)
        })?;
        let is_unbounded = is_forward && *sources == self.reachable;
        let inside = forest.closure(direction, &start, Some(sources).filter(|_| !is_unbounded))?;
        forest.compute(|forest| {
            let last = if is_forward && !is_unbounded { inside.node() } else { EMPTY };
            let leaving = forest.image(Direction::Forward, last, relation, FULL)?;
            let added = forest.union(inside.node(), leaving)?;
            forest.union(states.node(), added)
        })
    }
}
