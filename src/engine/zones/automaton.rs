//! The timed automaton of a model and a goal. Its discrete states are expanded when they are needed.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::execution::Execution;
use super::expansion::Expansion;
use super::layout::{Clock, Layout, Role};
use super::meter::Meter;
use super::monitor::Monitor;
use super::moves::{Duty, Mark, Move, MoveLister};
use super::orbits::{Orbits, Twins};
use super::precision::Precision;
use super::product::Step;
use super::query::Query;
use super::zone::{Interval, Rule, UNBOUNDED, Update, Zone};
use super::{Numbered, Result};
use crate::base::limits::Stop;
use crate::model::code::Word;
use crate::model::{Network, SignalId, StepInputs};

/// The number of a discrete state.
pub type StateId = u32;

/// Its transitions lead to the initial states.
pub const START: StateId = 0;

/// A state that meets the goal has a transition to this one, which is no step of the model.
pub const REACHED: StateId = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transition {
    pub target: StateId,
    rules: u32,
    pub marks: u32,
}

/// One step that makes a transition.
pub struct Realization {
    pub inputs: StepInputs,
    /// By machine; empty if the transition is no step.
    pub moves: Vec<Move>,
}

/// What is numbered as it turns up.
#[derive(Default)]
struct Tables {
    states: Numbered<Box<[Word]>>,
    rules: Numbered<Box<[Rule]>>,
    marks: Numbered<Box<[Mark]>>,
    bytes: usize,
}

fn number<T: Clone + Eq + std::hash::Hash>(
    table: &mut Numbered<Box<[T]>>,
    bytes: &mut usize,
    entry: &[T],
) -> u32 {
    let position = table.get_index_of(entry).unwrap_or_else(|| {
        *bytes += size_of_val(entry) + 80;
        table.insert_full(entry.into()).0
    });
    position as u32
}

pub struct Automaton<'a> {
    pub query: Query<'a>,
    pub layout: &'a Layout,
    pub orbits: Option<&'a Orbits>,
    pub meter: &'a Meter,
    /// Where a search begins, with every clock at 0, and the states that it is for.
    pub start: StateId,
    pub goals: FxHashSet<StateId>,
    tables: Tables,
    transitions: FxHashMap<(StateId, Twins), Rc<[Transition]>>,
    waits: FxHashMap<StateId, Rc<[Transition]>>,
    /// By machine, whether its edges have duties.
    marks_edges: Vec<bool>,
}

impl<'a> Automaton<'a> {
    pub fn new(
        query: Query<'a>,
        layout: &'a Layout,
        orbits: Option<&'a Orbits>,
        meter: &'a Meter,
    ) -> Self {
        let mut tables = Tables::default();
        // No state has a negative node, so these stand for no state of the model.
        tables.states.extend([START, REACHED].map(|id| Box::from([-1, id.into()])));
        let marks_edges = |machine: usize| {
            query.has_fair_edges
                && query.seeks_cycles()
                && orbits.is_none_or(|orbits| orbits.keeps_edges[machine])
        };
        let marks_edges = (0..query.model.machines.len()).map(marks_edges).collect();
        Automaton {
            query,
            layout,
            orbits,
            meter,
            start: START,
            goals: FxHashSet::default(),
            tables,
            transitions: FxHashMap::default(),
            waits: FxHashMap::default(),
            marks_edges,
        }
    }

    pub fn words(&self, state: StateId) -> &[Word] {
        &self.tables.states[state as usize]
    }

    pub fn state(&mut self, words: &[Word]) -> StateId {
        number(&mut self.tables.states, &mut self.tables.bytes, words)
    }

    /// By clock.
    pub fn rules(&self, transition: Transition) -> &[Rule] {
        &self.tables.rules[transition.rules as usize]
    }

    pub fn marks(&self, transition: Transition) -> &[Mark] {
        &self.tables.marks[transition.marks as usize]
    }

    /// The number that transitions with these marks have.
    pub fn number_of_marks(&mut self, mut marks: Vec<Mark>) -> u32 {
        marks.sort_unstable();
        number(&mut self.tables.marks, &mut self.tables.bytes, &marks)
    }

    pub fn bytes(&self) -> usize {
        self.tables.bytes
    }

    /// Tells apart the uses of one clock: the nodes of a machine, or pending and not.
    pub fn location(&self, state: StateId, clock: usize) -> usize {
        let words = self.words(state);
        match self.layout.clocks[clock] {
            _ if state <= REACHED => 0,
            Clock::Delay(machine) => words[machine.index()] as usize,
            Clock::Slot(slot) => slot.keeper.map_or(0, |machine| words[machine.index()] as usize),
            Clock::Deadline(part) => {
                Monitor::is_pending(&words[self.layout.first_monitor_word..], part).into()
            }
        }
    }

    /// The value from which on all values of a clock behave alike.
    pub fn top(&self, state: StateId, clock: usize) -> i64 {
        let location = self.location(state, clock);
        match self.layout.clocks[clock] {
            Clock::Delay(machine) => self.layout.longest_waits[machine.index()][location],
            Clock::Slot(slot) => slot.top,
            Clock::Deadline(part) => {
                let deadline = self.query.goal.monitor().and_then(|monitor| monitor.deadline(part));
                deadline.filter(|_| location == 1).unwrap_or(0)
            }
        }
    }

    /// Leaves out some that are mirror images of others under a swap of `twins`.
    pub fn transitions(&mut self, state: StateId, twins: Twins) -> Result<Rc<[Transition]>> {
        if let Some(known) = self.transitions.get(&(state, twins)) {
            return Ok(known.clone());
        }
        let mut found: Numbered<Transition> = Numbered::default();
        self.expand(state, twins, &mut |transition, _| _ = found.insert(transition))?;
        let found: Rc<[Transition]> = found.into_iter().collect();
        self.tables.bytes += size_of_val(&*found) + 80;
        self.transitions.insert((state, twins), found.clone());
        Ok(found)
    }

    /// Some of the transitions that keep `state`.
    pub fn waits(&mut self, state: StateId) -> Result<Rc<[Transition]>> {
        if let Some(known) = self.waits.get(&state) {
            return Ok(known.clone());
        }
        let orbits = self.orbits.filter(|_| state > REACHED);
        let twins = orbits.map_or(0, |orbits| {
            orbits.twins(self.words(state), &Zone::point(&[]), &Precision::default())
        });
        let all = self.transitions(state, twins)?;
        let waits: Rc<[Transition]> =
            all.iter().copied().filter(|made| made.target == state).collect();
        self.waits.insert(state, waits.clone());
        Ok(waits)
    }

    pub fn realization(&mut self, state: StateId, wanted: Transition) -> Result<Realization> {
        let (model, clocks, mut found) = (self.query.model, self.layout.clocks.len(), None);
        self.expand(state, 0, &mut |transition, step| {
            if transition == wanted && found.is_none() {
                let is_raised = |signal: &SignalId| {
                    step.condition.get(clocks + signal.index()).is_some_and(|input| input.low == 1)
                };
                let machines = if wanted.target == REACHED { 0 } else { model.machines.len() };
                let moves = step.moves[step.moves.len() - machines..].iter();
                let ranges = step.condition.iter().skip(clocks + model.signals.len());
                let values = ranges
                    .zip(&model.extension.inputs)
                    .map(|(range, input)| input.ends[0] + range.low);
                let raised = model.inputs().filter(is_raised).collect();
                let inputs = StepInputs { raised, values: values.collect() };
                found =
                    Some(Realization { inputs, moves: moves.map(|&made| made.clone()).collect() });
            }
        })?;
        found.ok_or(Stop::Unsupported.into())
    }

    fn expand(
        &mut self,
        state: StateId,
        twins: Twins,
        visit: &mut dyn FnMut(Transition, &Step<'_>),
    ) -> Result<()> {
        if state == REACHED {
            return Ok(());
        }
        let Automaton { query, layout, orbits, meter, .. } = *self;
        let source =
            if state == START { first_words(query, layout) } else { self.words(state).to_vec() };
        let tops: Vec<i64> = (0..layout.clocks.len()).map(|clock| self.top(state, clock)).collect();
        let unwritten = |clock: &Clock| match (clock, state) {
            (Clock::Slot(slot), START) => Update::Set(
                slot.readings(Interval::point(query.model.extension.initial[slot.slot])),
            ),
            (Clock::Slot(_), _) => Update::Add(0),
            _ => Update::Set(Interval::point(0)),
        };
        let unwritten: Vec<Update> = layout.clocks.iter().map(unwritten).collect();
        let declared = Vec::from_iter(
            (0..unwritten.len()).filter(|&clock| layout.clocks[clock].is_declared()),
        );
        let (mut words, mut rules, mut marks) = (Vec::new(), Vec::new(), Vec::new());
        let (tables, seeks_cycles) = (&mut self.tables, query.seeks_cycles());
        let mut add = |step: &Step<'_>, is_goal: bool| {
            meter.spend(4 + (step.moves.len() + source.len()) / 4 + unwritten.len() / 2)?;
            words.clone_from(&source);
            rules.clear();
            marks.clear();
            let guarded = step.condition.iter().zip(&unwritten);
            rules.extend(guarded.map(|(&guard, &update)| Rule { guard, update }));
            if !is_goal && state != START && takes_time(query.model, layout, step) {
                declared.iter().for_each(|&clock| rules[clock].update = Update::Add(1));
            }
            // The partner in a rendezvous is listed as staying, which the edge then overrides.
            let taking =
                |is_edge| step.moves.iter().filter(move |made| made.edge.is_some() == is_edge);
            for made in taking(false).chain(taking(true)).filter(|_| !is_goal) {
                made.words.iter().for_each(|&(word, value)| words[word] = value);
                made.updates.iter().for_each(|&(clock, update)| rules[clock].update = update);
                marks.extend(made.marks.iter().filter(|_| seeks_cycles));
            }
            if seeks_cycles {
                add_progress_marks(&rules, layout, &mut marks);
            }
            let Tables { states, bytes, .. } = tables;
            let transition = Transition {
                target: if is_goal { REACHED } else { number(states, bytes, &words) },
                rules: number(&mut tables.rules, bytes, &rules),
                marks: number(&mut tables.marks, bytes, &marks),
            };
            visit(transition, step);
            meter.check_memory(*bytes)
        };
        let lister = MoveLister {
            execution: Execution::new(query.model, layout, &source),
            meter,
            is_fault_free: query.is_fault_free && state != START,
            marks_edges: &self.marks_edges,
        };
        let ordered_machines = orbits.map_or(Vec::new(), |orbits| orbits.ordered_machines(twins));
        let mut expansion = Expansion { query, layout, meter, lister, tops, ordered_machines };
        if state == START { expansion.starts(&mut add) } else { expansion.steps(&mut add) }
    }
}

fn takes_time(model: &Network, layout: &Layout, step: &Step<'_>) -> bool {
    let is_raised = |tick: SignalId| step.condition[layout.clocks.len() + tick.index()].low == 1;
    model.extension.clocks.tick.is_none_or(is_raised)
}

/// The initial words, with every machine at its first node.
fn first_words(query: Query<'_>, layout: &Layout) -> Vec<Word> {
    let mut words = vec![0; layout.first_monitor_word];
    for (role, &value) in layout.roles.iter().zip(&query.model.extension.initial) {
        if let Role::Discrete(word) = *role {
            words[word] = value;
        }
    }
    words.extend(query.goal.monitor().into_iter().flat_map(Monitor::first_words));
    words
}

/// These rule out the cycles in which a clock would have to rise or fall for ever within bounds,
/// also where the search does not follow that clock. Sorts the marks.
fn add_progress_marks(rules: &[Rule], layout: &Layout, marks: &mut Vec<Mark>) {
    for (clock, rule) in rules.iter().enumerate() {
        let (lower, raise) = (Duty::Lower(clock), Duty::Raise(clock));
        let raises = matches!(layout.clocks[clock], Clock::Slot(_)).then_some(Mark::Grants(raise));
        match rule.update {
            Update::Set(_) | Update::Mirror(_) => {
                marks.extend([Mark::Grants(lower)].into_iter().chain(raises))
            }
            Update::Add(0) => {}
            Update::Add(..0) => marks.extend([Mark::Grants(lower), Mark::Requests(raise)]),
            Update::Add(_) => {
                marks.extend(raises);
                marks.extend((rule.guard.high != UNBOUNDED).then_some(Mark::Requests(lower)));
            }
        }
    }
    marks.sort_unstable();
    marks.dedup();
}
