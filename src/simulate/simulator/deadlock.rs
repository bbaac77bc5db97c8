//! Finds the deadlock that a run is in, by the definition that `check` uses: no inputs and no draws
//! change the state or make a step a fault.
//!
//! That takes a search. So it is decided only for a state that has lasted for some steps, and for the
//! last state of a run. Where a search is too large, the state counts as no deadlock.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{RunAborted, Simulator};
use crate::base::cancellation::timed_checkpoint;
use crate::model::code::{Code, Word};
use crate::model::semantics::{Move, Semantics, values_alike};
use crate::model::{Atom, Edge, Formula, Guard, MachineId, NO_DEADLOCK, Operator, StepInputs};
use crate::simulate::run_state::Wanted;

const STEPS_BEFORE_SEARCH: u64 = 64;
/// The partial assignments of the inputs that are tried for one question.
const MOST_GUESSES: usize = 20_000;
/// The combinations of values of the typed inputs that are tried.
const MOST_VALUES: usize = 1 << 13;
/// The outcomes of an edge's draws that are tried: first a few, and then many.
const MOST_OUTCOMES: [usize; 2] = [4, 4096];
const MESSAGE: &str = "the run has reached a dead end: no step can change its state; if that is meant, mark the node `final`, or write `<deadlock check=\"false\"/>`";
const NO_EDGE_MESSAGE: &str = "the run has reached a dead end: no transition is enabled";

/// The first of the steps in a row that have left the state as it was.
#[derive(Clone, Copy)]
pub struct Standstill {
    step: u64,
    time: f64,
    is_searched: bool,
}

/// A self-loop that runs code or draws a delay, and that some inputs enable.
struct ActiveLoop<'a> {
    machine: MachineId,
    position: usize,
    edge: &'a Edge,
}

impl<'a> Simulator<'a> {
    /// For a step that has been chosen, and is yet to be committed.
    #[inline]
    pub(super) fn note_progress(&mut self) {
        if self.step_changes_state() {
            self.standstill = None;
        } else if self.standstill.is_none() {
            let (step, time) = (self.steps, self.state.now);
            self.standstill = Some(Standstill { step, time, is_searched: false });
        }
    }

    #[inline]
    fn step_changes_state(&self) -> bool {
        let (state, mut restarted_delays) = (&self.state, 0);
        for &(machine, edge, delay) in &self.moves {
            let status = &state.machines[machine as usize];
            if self.compiled.edges[edge as usize].to != status.node
                || delay != state.steps_to_wait(status) as f64
            {
                return true;
            }
            restarted_delays += usize::from(status.is_waiting && delay > 0.0);
        }
        state.waiting > restarted_delays
            || self.writes.iter().any(|&(slot, value, _)| state.interpreter.values[slot] != value)
    }

    #[inline]
    pub(super) fn check_long_standstill(&mut self) -> Result<(), RunAborted> {
        match self.standstill {
            Some(Standstill { step, is_searched: false, .. })
                if self.steps - step >= STEPS_BEFORE_SEARCH =>
            {
                self.check_deadlock()
            }
            _ => Ok(()),
        }
    }

    /// A deadlock is dated to the step at which the run entered it.
    #[cold]
    pub(super) fn check_deadlock(&mut self) -> Result<(), RunAborted> {
        let (step, time) = (self.steps, self.state.now);
        let standstill = self.standstill.unwrap_or(Standstill { step, time, is_searched: false });
        self.standstill = Some(Standstill { is_searched: true, ..standstill });
        if standstill.is_searched || !self.compiled.watches_deadlock || !self.is_deadlock() {
            return Ok(());
        }
        let nodes = self.state.machines.iter();
        let nodes = nodes.map(|status| self.compiled.nodes[status.node as usize].written);
        let span = nodes.min_by_key(|node| node.is_final).map(|node| node.span).unwrap_or_default();
        self.steps = standstill.step;
        let takes_edges = self.compiled.model.extension.steps_take_edges;
        let message = if takes_edges { NO_EDGE_MESSAGE } else { MESSAGE };
        let mut violation = self.violation(NO_DEADLOCK, span, message.to_owned());
        violation.time = standstill.time;
        Err(RunAborted::Violated(violation))
    }

    fn is_deadlock(&mut self) -> bool {
        let drawn = self.state.interpreter.inputs.clone();
        let is_deadlock = self.values_to_try().is_some_and(|values| {
            let combinations: usize = values.iter().map(Vec::len).product();
            (0..combinations).all(|mut number| {
                for (input, values) in self.state.interpreter.inputs.iter_mut().zip(&values) {
                    *input = values[number % values.len()];
                    number /= values.len();
                }
                self.is_deadlock_with_these_values()
            })
        });
        self.state.interpreter.inputs = drawn;
        is_deadlock
    }

    /// By typed input, one value from each range that the present nodes' code cannot tell apart.
    /// `None` if their combinations are too many.
    fn values_to_try(&self) -> Option<Vec<Vec<Word>>> {
        let (model, state) = (self.compiled.model, &self.state);
        let extension = &model.extension;
        if extension.inputs.is_empty() {
            return Some(Vec::new());
        }
        let (mut guards, mut listed) = (Vec::new(), BTreeSet::new());
        for id in model.machine_ids() {
            let here = state.node(id.index());
            for edge in &model.machines[id].nodes[here].edges {
                guards.extend(&edge.guards);
                let actions = model.actions_of(id, edge).filter(|_| edge.to == here);
                listed.extend(extension.inputs_in_actions(actions));
            }
        }
        guards.extend(model.assumptions.iter().map(|assumption| &assumption.guard));
        let mut tests = vec![Vec::new(); extension.inputs.len()];
        for atom in guards.into_iter().flat_map(Guard::atoms) {
            let Atom::Data(predicate) = *atom else { continue };
            let code = &extension.predicates[predicate].0;
            match extension.inputs_in([code])[..] {
                [only] => tests[only].push(code),
                ref several => listed.extend(several),
            }
        }
        let (mut inputs, mut room) = (extension.least_inputs(), MOST_VALUES);
        let values_of = |(input, tests): (usize, &Vec<&Code>)| {
            let (mut values, [low, high]) = (Vec::new(), extension.inputs[input].ends);
            let mut next = Some(low);
            while let Some(value) = next.filter(|&value| value <= high) {
                (values.len() < room).then(|| inputs[input] = *values.push_mut(value))?;
                let alike = |test: &&Code| {
                    values_alike(extension, test, &state.interpreter.values, &inputs, input)
                };
                next = match listed.contains(&input) {
                    true => value.checked_add(1),
                    false => {
                        tests.iter().map(alike).min().and_then(|n| value.checked_add_unsigned(n))
                    }
                };
            }
            room /= values.len();
            Some(values)
        };
        tests.iter().enumerate().map(values_of).collect()
    }

    fn is_deadlock_with_these_values(&mut self) -> bool {
        let mut loops = Vec::new();
        !self.state.is_terminated()
            && !self.has_running_clock()
            && self.compiled.model.machine_ids().all(|id| self.stays_at_node(id, &mut loops))
            && (loops.is_empty() || self.change_nothing(&loops))
    }

    fn can_occur(&mut self, conditions: &[(&Guard, Wanted)]) -> bool {
        timed_checkpoint();
        self.state.can_occur(conditions, MOST_GUESSES)
    }

    /// Whether nothing but the self-loops that it adds to `loops` can change the machine or fault.
    fn stays_at_node(&mut self, machine: MachineId, loops: &mut Vec<ActiveLoop<'a>>) -> bool {
        let (model, here) = (self.compiled.model, self.state.node(machine.index()));
        let node = &model.machines[machine].nodes[here];
        let is_waiting = self.state.machines[machine.index()].is_waiting;
        let may_lose_turn = model.extension.is_interleaved && model.machines.len() > 1;
        if is_waiting && (self.is_continuous() || may_lose_turn) {
            return false;
        }
        let is_open = |edge: &&Edge| edge.interrupts || !is_waiting;
        for (position, edge) in node.edges.iter().enumerate().filter(|(_, edge)| is_open(edge)) {
            if edge.guards.iter().any(|guard| self.can_be_undefined(guard)) {
                return false;
            }
            let is_move = edge.to != here || model.extension.steps_take_edges;
            let is_idle =
                !is_move && edge.action.is_empty() && node.entry.is_empty() && node.delay.is_none();
            if is_idle || !edge.guards.iter().any(|guard| self.can_occur(&[(guard, Wanted::True)]))
            {
                continue;
            } else if is_move || self.is_continuous() && node.delay.is_some() {
                return false;
            }
            loops.push(ActiveLoop { machine, position, edge });
        }
        // With no enabled edge a delay runs on, and a machine that must move has a fault.
        if !is_waiting && !model.machines[machine].must_move {
            return true;
        }
        let guards = node.edges.iter().filter(is_open).flat_map(|edge| &edge.guards);
        !self.can_occur(&guards.map(|guard| (guard, Wanted::False)).collect::<Vec<_>>())
    }

    fn can_be_undefined(&mut self, guard: &Guard) -> bool {
        self.state.has_undefined_atom(guard) && self.can_occur(&[(guard, Wanted::Undefined)])
    }

    /// Whether every outcome of the loops leaves the state as it is, with no fault.
    fn change_nothing(&mut self, loops: &[ActiveLoop<'a>]) -> bool {
        let (model, state) = (self.compiled.model, self.state.snapshot());
        let inputs =
            StepInputs { raised: Vec::new(), values: self.state.interpreter.inputs.clone() };
        let configuration = Semantics::new(model).configuration(&state, &inputs);
        let mut writers: FxHashMap<usize, Vec<&ActiveLoop<'_>>> = FxHashMap::default();
        for active in loops {
            let is_stay = |outcome: &Move| {
                outcome.fault.is_none()
                    && outcome.wait == Some(state.waits[active.machine.index()])
                    && outcome.writes.as_ref().is_some_and(|writes| {
                        writes.iter().all(|&(slot, value, _)| state.values[slot] == value)
                    })
            };
            let mut outcomes = Vec::new();
            for most in MOST_OUTCOMES {
                outcomes = configuration.moves_by_edge(active.machine, active.position, most + 1);
                if !outcomes.iter().all(is_stay) {
                    return false;
                } else if outcomes.len() <= most {
                    break;
                }
            }
            if outcomes.len() > MOST_OUTCOMES[1] {
                return false;
            }
            let writes = outcomes.iter().flat_map(|outcome| outcome.writes.iter().flatten());
            let slots: BTreeSet<usize> = writes.map(|write| write.0).collect();
            slots.into_iter().for_each(|slot| writers.entry(slot).or_default().push(active));
        }
        model.extension.is_interleaved || !writers.values().any(|loops| self.can_conflict(loops))
    }

    /// Whether two machines can take their loops in one step.
    fn can_conflict(&mut self, loops: &[&ActiveLoop<'_>]) -> bool {
        let enabled =
            |active: &ActiveLoop<'_>| Formula::Apply(Operator::Or, active.edge.guards.clone());
        loops.iter().enumerate().any(|(position, first)| {
            loops[..position].iter().filter(|second| second.machine != first.machine).any(
                |second| {
                    self.can_occur(&[
                        (&enabled(first), Wanted::True),
                        (&enabled(second), Wanted::True),
                    ])
                },
            )
        })
    }
}
