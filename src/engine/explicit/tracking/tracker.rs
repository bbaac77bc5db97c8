//! Follows a log with the set of states that the model can be in, which is the subset construction
//! made on the fly. While the same is observed, a state that only counts jumps to its next event, and
//! a set that comes round again skips whole periods.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::expander::StateExpander;
use super::super::packing::Slot;
use super::super::rules::Rules;
use super::super::{Halt, Result};
use super::history::{EntryId, History, NO_ENTRY};
use super::late_draws::LateDraws;
use super::state_set::StateSet;
use crate::base::limits::{Limits, Stop, deeper};
use crate::model::code::Word;
use crate::model::log::{Cell, Observable};
use crate::model::semantics::Semantics;
use crate::model::{MachineId, NodeId};

/// A shorter wait is cheaper step by step.
const SHORTEST_JUMP: u64 = 8;
/// After a jump that was too short, at most so many chances of one are passed over.
const LONGEST_PAUSE: u32 = 64;
const STEPS_PER_POLL: u32 = 4096;
/// With its entry and its share of the table, for lists that double as they grow.
const BYTES_PER_STATE: usize = 48;

pub struct Tracker<'r> {
    pub rules: &'r Rules<'r>,
    /// By position in a row's cells.
    pub observables: Vec<Observable>,
    pub history: History<'r>,
    /// Whether a step that is a fault counts, as one that changes nothing.
    pub allows_faults: bool,
    pub has_met_a_fault: bool,
    /// With any, the rules are those of the model with the longest delays.
    pub late_draws: &'r LateDraws,
    /// A fault has held up a delay that may be over, which late draws cannot express.
    pub needs_early_draws: bool,
    pub most_states: usize,
    expander: StateExpander<'r>,
    emitters: Vec<Vec<(MachineId, NodeId)>>,
    limits: &'r Limits,
    /// The cells that speak of the state.
    tests: Vec<(Observable, Word)>,
    has_valid_inputs: bool,
    sees_typed_inputs: bool,
    next: StateSet,
    /// By step, the states that have jumped there, and how many those are.
    jumped: BTreeMap<u64, StateSet>,
    jumped_states: usize,
    pause: u32,
    paused: u32,
    steps: u32,
}

impl<'r> Tracker<'r> {
    pub fn new(rules: &'r Rules<'r>, late_draws: &'r LateDraws, limits: &'r Limits) -> Self {
        let (observables, tests, next, jumped) = Default::default();
        Tracker {
            rules,
            observables,
            history: History::new(rules),
            allows_faults: true,
            has_met_a_fault: false,
            late_draws,
            needs_early_draws: false,
            most_states: 1,
            expander: StateExpander::new(rules, &[]),
            emitters: rules.model.emitters(),
            limits,
            tests,
            has_valid_inputs: true,
            sees_typed_inputs: false,
            next,
            jumped,
            jumped_states: 0,
            pause: 0,
            paused: 0,
            steps: 0,
        }
    }

    /// How many states fit in the memory, in each of the few sets that there are at a time.
    pub fn room(&self) -> usize {
        (self.limits.memory as usize / 4 / (BYTES_PER_STATE + 16 * self.rules.packing.size.words))
            .min(1 << 30)
    }

    pub fn initial_states(&mut self) -> Result<StateSet> {
        let (model, packing, room) = (self.rules.model, &self.rules.packing, self.room());
        let starts = Vec::from_iter(
            model
                .machine_ids()
                .map(|machine| Semantics::new(model).initial().starts(machine, room)),
        );
        if let Some(fault) = starts.iter().flatten().find_map(|start| start.fault.clone()) {
            return Err(Halt::Invalid(Box::new(fault)));
        }
        let count = starts.iter().try_fold(1usize, |count, starts| count.checked_mul(starts.len()));
        let (mut states, mut state) = (StateSet::default(), vec![0; packing.size.words]);
        packing
            .values
            .iter()
            .zip(&model.extension.initial)
            .for_each(|(slot, &value)| slot.set(&mut state, value));
        for mut number in 0..count.filter(|&count| count < room).ok_or(Stop::Memory)? {
            for (machine, starts) in starts.iter().enumerate() {
                let start = &starts[number % starts.len()];
                packing.nodes[machine].set(&mut state, start.node.index() as i64);
                packing.waits[machine].set(&mut state, start.wait.unwrap_or_default());
                number /= starts.len();
            }
            states.insert(&state, || {
                self.history.add(NO_ENTRY, 0, &state, self.expander.assigned_inputs())
            });
        }
        Ok(states)
    }

    /// `None` if the state leaves it to the environment.
    #[inline]
    pub fn value(&self, observable: Observable, state: &[u64]) -> Cell {
        let packing = &self.rules.packing;
        let is_at = |&(machine, node): &(MachineId, NodeId)| {
            packing.nodes[machine.index()].get(state) == node.index() as i64
        };
        match observable {
            Observable::Input(signal) => {
                self.emitters[signal.index()].iter().any(is_at).then_some(1)
            }
            Observable::TypedInput(_) => None,
            Observable::Signal(signal) => {
                Some(self.emitters[signal.index()].iter().any(is_at).into())
            }
            Observable::Node(machine) => Some(packing.nodes[machine.index()].get(state)),
            Observable::Slot(slot) => Some(packing.values[slot].get(state)),
            Observable::Delay(machine) => Some(packing.waits[machine.index()].get(state)),
        }
    }

    #[inline]
    pub fn agrees(&self, observable: Observable, logged: Word, state: &[u64]) -> bool {
        self.value(observable, state).is_none_or(|value| value == logged)
    }

    fn observe(&mut self, cells: &[Cell]) {
        let (typed_inputs, mut seen) = (&self.rules.model.extension.inputs, 0);
        self.tests.clear();
        self.has_valid_inputs = true;
        for (position, &observable) in self.observables.iter().enumerate() {
            let cell = cells.get(position).copied().flatten();
            match observable {
                Observable::Input(signal) => {
                    self.has_valid_inputs &= cell.is_none_or(|value| value == 0 || value == 1);
                    self.expander.assign_input(signal, cell.map(|value| value != 0));
                    self.tests.extend(
                        cell.filter(|_| !self.emitters[signal.index()].is_empty())
                            .map(|value| (observable, value)),
                    );
                }
                Observable::TypedInput(input) => {
                    self.has_valid_inputs &=
                        cell.is_none_or(|value| typed_inputs[input].admits(value));
                    self.expander.assign_range(
                        input,
                        cell.map_or(typed_inputs[input].ends, |value| [value; 2]),
                    );
                    seen += usize::from(cell.is_some());
                }
                _ => self.tests.extend(cell.map(|value| (observable, value))),
            }
        }
        self.sees_typed_inputs = seen == typed_inputs.len();
    }

    /// Each machine whose delay has a slack and is running, with the steps until it may be over.
    fn open_delays(&self, state: &[u64]) -> impl Iterator<Item = (usize, i64)> {
        let packing = &self.rules.packing;
        self.late_draws.slacks.iter().filter_map(move |&(machine, ref slacks)| {
            let (wait, slack) = (
                packing.waits[machine].get(state),
                slacks[packing.nodes[machine].get(state) as usize],
            );
            (wait > 0 && slack > 0).then_some((machine, (wait - slack).max(0)))
        })
    }

    /// Lets the expander's state jump if all its steps are the same wait, and says whether it has.
    fn jump(&mut self, entry: EntryId, step: u64, end: u64) -> Result<bool> {
        let open = Vec::from_iter(self.open_delays(&self.expander.state));
        let Tracker { expander, tests, history, jumped, .. } = self;
        let (packing, sees_typed_inputs) = (&self.rules.packing, self.sees_typed_inputs);
        let (mut steps, mut first) = (
            open.iter().fold(end - step, |steps, delay| steps.min(delay.1 as u64)),
            None::<Vec<u64>>,
        );
        expander.expand(&mut |expander: &mut StateExpander<'r>, is_fault: bool| {
            let changes = |slot: Slot| slot.get(&expander.state) != slot.get(&expander.next);
            let is_seen = |&(observable, _): &(Observable, Word)| match observable {
                Observable::Slot(slot) => changes(packing.values[slot]),
                Observable::Delay(machine) => changes(packing.waits[machine.index()]),
                _ => false,
            };
            let is_plain = steps > 1
                && !is_fault
                && expander.bundle().is_none()
                && *first.get_or_insert_with(|| expander.next.clone()) == expander.next
                && !tests.iter().any(is_seen)
&& open.iter().all(|&(machine, _)| changes(packing.waits[machine]))
                // A range of an input's values is alike only for the present values of the variables.
                && (sees_typed_inputs || !packing.values.iter().copied().any(changes));
            steps = if is_plain { steps.min(expander.equal_steps()) } else { 1 };
            Ok(())
        })?;
        if first.is_none() || steps < SHORTEST_JUMP {
            self.pause = (2 * self.pause + 1).min(LONGEST_PAUSE);
            self.paused = self.pause;
            return Ok(false);
        }
        expander.expand(&mut |expander: &mut StateExpander<'r>, _| {
            let target = expander.after_equal_steps(steps);
            jumped.entry(step + steps).or_default().insert(&target, || {
                self.jumped_states += 1;
                history.add(entry, step + steps, &target, expander.assigned_inputs())
            });
            Ok(())
        })?;
        self.pause = 0;
        Ok(true)
    }

    /// Expands `state` with each subset of the delays ended that may be over, among the machines from `first` on.
    fn end_delays(
        &mut self,
        state: &[u64],
        entry: EntryId,
        first: usize,
        steps: Range<u64>,
        next: &mut StateSet,
    ) -> Result<()> {
        let Some((machine, _)) =
            self.open_delays(state).find(|&(machine, left)| machine >= first && left == 0)
        else {
            return self.expand(state, entry, steps, next);
        };
        let mut ended = state.to_vec();
        self.rules.packing.waits[machine].set(&mut ended, 0);
        let of_ended =
            self.history.add(entry, steps.start, &ended, self.expander.assigned_inputs());
        deeper(|| self.end_delays(state, entry, machine + 1, steps.clone(), next))?;
        deeper(|| self.end_delays(&ended, of_ended, machine + 1, steps, next))
    }

    /// Adds the successors of `state` to `next`, unless it can jump within `steps`.
    fn expand(
        &mut self,
        state: &[u64],
        entry: EntryId,
        Range { start: step, end }: Range<u64>,
        next: &mut StateSet,
    ) -> Result<()> {
        let room = self.room().saturating_sub(self.jumped_states);
        self.expander.state.copy_from_slice(state);
        let may_jump = end - step >= SHORTEST_JUMP && self.paused == 0;
        self.paused = self.paused.saturating_sub(1);
        if may_jump && self.jump(entry, step, end)? {
            return Ok(());
        }
        let may_be_over = self.open_delays(state).any(|(_, left)| left == 0);
        let Tracker {
            expander,
            history,
            steps,
            limits,
            allows_faults,
            has_met_a_fault,
            needs_early_draws,
            ..
        } = self;
        let mut add = |expander: &mut StateExpander<'r>, is_fault: bool| {
            *has_met_a_fault |= is_fault;
            if is_fault && !*allows_faults {
                return Ok(());
            }
            *needs_early_draws |= is_fault && may_be_over;
            next.insert(&expander.next, || {
                history.add(entry, step + 1, &expander.next, expander.assigned_inputs())
            });
            *steps = steps.wrapping_add(1);
            if steps.is_multiple_of(STEPS_PER_POLL) {
                limits.poll()?;
            }
            if next.count() > room { Err(Stop::Memory.into()) } else { Ok(()) }
        };
        expander.expand(&mut |expander: &mut StateExpander<'r>, is_fault: bool| match expander
            .bundle()
        {
            Some(bundle) => expander.visit_members(&bundle, &mut add),
            None => add(expander, is_fault),
        })
    }

    /// Adds to `next` what follows the `states` that agree with the observation, which lasts until `end`.
    fn advance(
        &mut self,
        states: &StateSet,
        step: u64,
        end: u64,
        next: &mut StateSet,
    ) -> Result<()> {
        for (state, entry) in states.iter() {
            if self.has_valid_inputs
                && self
                    .tests
                    .iter()
                    .all(|&(observable, logged)| self.agrees(observable, logged, state))
            {
                self.end_delays(state, entry, 0, step..end, next)?;
            }
        }
        self.most_states = self.most_states.max(next.count() + self.jumped_states);
        Ok(())
    }

    /// Adds to `next` what follows those of `states` that agree with `cells`.
    pub fn step(
        &mut self,
        states: &StateSet,
        cells: &[Cell],
        step: u64,
        next: &mut StateSet,
    ) -> Result<()> {
        self.observe(cells);
        self.advance(states, step, step + 1, next)
    }

    /// Takes `states` through the `steps`, in all of which `cells` are observed. If there is one that no
    /// run explains, it gives that, and `states` are those before it.
    pub fn hold(
        &mut self,
        states: &mut StateSet,
        cells: &[Cell],
        steps: Range<u64>,
    ) -> Result<Option<u64>> {
        self.observe(cells);
        let (mut step, end, mut next) = (steps.start, steps.end, std::mem::take(&mut self.next));
        // Brent's cycle detection, on the sets at which no state is in a jump.
        let (mut saved, mut saved_step, mut sets) = (StateSet::default(), step, 0u64);
        while step < end {
            next.clear();
            self.advance(states, step, end, &mut next)?;
            let arrival = self
                .jumped
                .first_entry()
                .filter(|first| next.is_empty() || *first.key() == step + 1);
            step = match arrival.map(|first| first.remove_entry()) {
                Some((arrival, arriving)) => {
                    self.jumped_states -= arriving.count();
                    self.limits.poll()?;
                    next.add_all(&arriving);
                    arrival
                }
                None if next.is_empty() => return Ok(Some(step)),
                None => step + 1,
            };
            std::mem::swap(states, &mut next);
            if end - step < SHORTEST_JUMP || !self.jumped.is_empty() {
                continue;
            }
            sets += 1;
            // The last two periods are taken, so that a run through them can be shown.
            if saved.has_the_states_of(states)
                && let periods @ 3.. = (end - step) / (step - saved_step)
            {
                step += (periods - 2) * (step - saved_step);
                next.clear();
                for (state, _) in states.iter() {
                    next.insert(state, || {
                        self.history.add(NO_ENTRY, step, state, self.expander.assigned_inputs())
                    });
                }
                std::mem::swap(states, &mut next);
                saved.clear();
            } else if sets.is_power_of_two() && sets >= SHORTEST_JUMP {
                saved.clear();
                saved.add_all(states);
                saved_step = step;
            }
        }
        self.next = next;
        Ok(None)
    }
}
