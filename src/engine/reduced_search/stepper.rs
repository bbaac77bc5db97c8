//! The events of a model, compiled for packed states.

use super::goals::{BLOCKED, DEADLOCK, FAULT, GUARD_FAULT, Goals, Path};
use super::guard_index::GuardIndex;
use super::layout::{Field, Layout};
use super::meter::{Meter, Result};
use super::program::{Program, Test};
use crate::base::cancellation::checkpoint;
use crate::engine::explicit::packing::Slot;
use crate::model::code::Word;
use crate::model::semantics::NetworkRun;
use crate::model::{MachineId, Network};
use crate::system::events::{Event, EventSystem, Term, TermId, Terms, state_with};

/// A model's events, without faults, and what is looked for among their states.
pub struct EventModel<'a> {
    pub network: &'a Network,
    pub system: EventSystem,
    pub goals: Goals,
    pub terminated: TermId,
    /// By variable.
    pub is_bounded: Vec<bool>,
    /// Each by variable.
    pub starts: Vec<Vec<Word>>,
}

impl EventModel<'_> {
    /// `None` for a step in which a machine stays.
    #[inline]
    pub fn event(&self, step: u32) -> Option<&Event> {
        self.system.events.get(step as usize)
    }

    #[inline]
    pub fn environment(&self, step: u32) -> usize {
        let of_a_stay = || step as usize - self.system.events.len();
        self.event(step).map_or_else(of_a_stay, |event| event.environment)
    }

    pub fn stay(&self, environment: usize) -> u32 {
        (self.system.events.len() + environment) as u32
    }

    /// The machines that take an edge in an event.
    pub fn movers(&self, event: &Event) -> impl Iterator<Item = MachineId> + use<> {
        event.edges(self.network).map(|edge| edge.machine)
    }
}

/// The variable and the constant whose sum a term is.
pub fn as_offset(terms: &Terms, id: TermId) -> Option<(usize, Word)> {
    match terms[id] {
        Term::Variable(variable) => Some((variable, 0)),
        Term::Sum(offset, ref addends) => match addends[..] {
            [(only, 1)] => as_offset(terms, only).map(|(variable, _)| (variable, offset)),
            _ => None,
        },
        _ => None,
    }
}

enum NewValue {
    Constant(Word),
    Offset(Slot, Word),
    /// A root of the effect's program.
    Computed(usize),
}

struct Effect {
    updates: Box<[(Field, NewValue)]>,
    program: Option<Box<Program>>,
}

impl Effect {
    fn new(terms: &Terms, layout: &Layout, event: &Event) -> Effect {
        let mut roots = Vec::new();
        let update = |&(variable, id): &(usize, TermId)| {
            let value = match (terms.value(id), as_offset(terms, id)) {
                (Some(value), _) => NewValue::Constant(value),
                (_, Some((from, offset))) => NewValue::Offset(layout.fields[from].slot, offset),
                _ => {
                    roots.push(id);
                    NewValue::Computed(roots.len() - 1)
                }
            };
            (layout.fields[variable], value)
        };
        let updates: Box<[_]> = event.command.updates.iter().map(update).collect();
        checkpoint(size_of_val(&*updates));
        let program = (!roots.is_empty()).then(|| Box::new(Program::new(terms, layout, &roots)));
        Effect { updates, program }
    }
}

/// What [`Stepper::inspect`] finds in a state.
#[derive(Default)]
pub struct Inspection {
    /// None if the events do not show the state's steps.
    pub enabled: Vec<u32>,
    /// The goals that it meets, whether they are open or not. One may be there twice.
    pub goals: Vec<usize>,
    /// It has a fault, or no inputs meet the assumptions.
    pub is_faulty: bool,
    successor: Vec<u64>,
}

pub struct Stepper<'a> {
    pub model: &'a EventModel<'a>,
    pub meter: &'a Meter,
    pub layout: Layout,
    /// The guards of the events, and after them the disjuncts of the goals.
    pub index: GuardIndex,
    effects: Vec<Effect>,
    terminated: Test,
    pub starts: Vec<Vec<u64>>,
}

impl<'a> Stepper<'a> {
    pub fn new(model: &'a EventModel<'a>, meter: &'a Meter, layout: Layout) -> Result<Self> {
        let EventSystem { terms, events, .. } = &model.system;
        let guards = events.iter().map(|event| event.command.guard);
        let guards = Vec::from_iter(guards.chain(model.goals.disjuncts.iter().map(|it| it.1)));
        Ok(Stepper {
            model,
            meter,
            index: GuardIndex::new(terms, &layout, &guards),
            effects: events.iter().map(|event| Effect::new(terms, &layout, event)).collect(),
            terminated: Test::new(terms, &layout, model.terminated),
            starts: model.starts.iter().map(|start| layout.pack(start)).collect::<Result<_>>()?,
            layout,
        })
    }

    pub fn test(&self, condition: TermId) -> Test {
        Test::new(&self.model.system.terms, &self.layout, condition)
    }

    /// The goal that a guard of the index belongs to, unless it is an event's.
    #[inline]
    pub fn goal_of(&self, guard: u32) -> Option<usize> {
        let disjunct = (guard as usize).checked_sub(self.effects.len())?;
        Some(self.model.goals.disjuncts[disjunct].0)
    }

    /// Appends the state after a step, which must be possible, to `states`.
    #[inline]
    pub fn push_successor(&self, state: &[u64], step: u32, states: &mut Vec<u64>) -> Result<()> {
        let start = states.len();
        states.extend_from_slice(state);
        let Some(Effect { updates, program }) = self.effects.get(step as usize) else {
            return Ok(());
        };
        self.meter.add(4 + 2 * updates.len() + state.len() / 4);
        program.iter().for_each(|program| program.run(state, self.meter));
        let successor = &mut states[start..];
        updates.iter().try_for_each(|(field, value)| {
            let value = match *value {
                NewValue::Constant(value) => value,
                NewValue::Offset(slot, offset) => slot.get(state) + offset,
                NewValue::Computed(root) => program.as_ref().map_or(0, |it| it.result(root)),
            };
            field.set(successor, value)
        })
    }

    /// Fills `states` with the state after each of `steps`.
    #[inline]
    pub fn successors(&self, state: &[u64], steps: &[u32], states: &mut Vec<u64>) -> Result<()> {
        states.clear();
        steps.iter().try_for_each(|&step| self.push_successor(state, step, states))
    }

    /// Takes a step, and says whether it changes the state. `spare` gets the state before it.
    pub fn advance(&self, state: &mut Vec<u64>, step: u32, spare: &mut Vec<u64>) -> Result<bool> {
        let changes = self.changes(state, step, spare)?;
        std::mem::swap(state, spare);
        Ok(changes)
    }

    /// `successor` gets the state after the step.
    pub fn changes(&self, state: &[u64], step: u32, successor: &mut Vec<u64>) -> Result<bool> {
        successor.clear();
        self.push_successor(state, step, successor)?;
        Ok(successor != state)
    }

    pub fn inspect(&self, state: &[u64], found: &mut Inspection) -> Result<()> {
        let Inspection { enabled, goals, is_faulty, successor } = found;
        enabled.clear();
        goals.clear();
        self.index.for_each_true(state, self.meter, |guard| match self.goal_of(guard) {
            Some(goal) => goals.push(goal),
            None => enabled.push(guard),
        });
        *is_faulty = goals.iter().any(|goal| [FAULT, GUARD_FAULT, BLOCKED].contains(goal));
        if *is_faulty {
            enabled.retain(|_| !goals.contains(&GUARD_FAULT));
            return Ok(());
        }
        for &event in enabled.iter() {
            let always_moves = self.model.network.extension.steps_take_edges;
            if always_moves || self.changes(state, event, successor)? {
                return Ok(());
            }
        }
        goals.extend((!self.terminated.holds(state, self.meter)).then_some(DEADLOCK));
        Ok(())
    }

    /// Inspects a reachable state, and gives `path` to each open goal that it meets.
    #[inline]
    pub fn visit(
        &self,
        state: &[u64],
        found: &mut Inspection,
        path: impl Fn() -> Result<Path>,
    ) -> Result<()> {
        self.inspect(state, found)?;
        for &goal in &found.goals {
            if self.model.goals.is_open(goal) {
                self.model.goals.reach(goal, path()?);
            }
        }
        Ok(())
    }

    /// Whether a search should pause, because its work is done or there is something to report.
    #[inline]
    pub fn should_pause(&self, until: u64) -> bool {
        self.meter.work() >= until || self.model.goals.has_news.get()
    }

    pub fn path(&self, start: &[u64], steps: Vec<u32>) -> Path {
        Path { start: self.layout.unpack(start), steps, loop_to: None }
    }

    /// The start of a path and the state after each step, one after the other.
    pub fn states_on(&self, path: &Path) -> Result<Vec<u64>> {
        let (mut state, mut spare) = (self.layout.pack(&path.start)?, Vec::new());
        let mut states = state.clone();
        for &step in &path.steps {
            self.advance(&mut state, step, &mut spare)?;
            states.extend_from_slice(&state);
            self.meter.poll(|| size_of_val(&states[..]))?;
        }
        Ok(states)
    }

    pub fn run_along(&self, path: &Path) -> Result<NetworkRun> {
        let (model, states) = (self.model, self.states_on(path)?);
        let states = states.chunks(self.layout.words);
        let states = states.take(path.steps.len() + usize::from(path.loop_to.is_none()));
        let inputs =
            |&step: &u32| model.system.environments[model.environment(step)].inputs.clone();
        let named_edges = |&step: &u32| {
            model.event(step).map(|it| it.taken_edges(model.network)).unwrap_or_default()
        };
        Ok(NetworkRun {
            states: states.map(|it| state_with(model.network, &self.layout.unpack(it))).collect(),
            inputs: path.steps.iter().map(inputs).collect(),
            edges: path.steps.iter().map(named_edges).collect(),
            loop_to: path.loop_to,
            repeats: Vec::new(),
        })
    }
}
