//! The state of a run: nodes, values, signals, the clock and the event queue of timers.
//!
//! Invariant: every watcher whose value may have changed since it was last evaluated is in
//! [`RunState::stale`], unless it is a machine that sleeps until its delay ends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::compiled_model::{CompiledModel, GuardEntry};
use super::random_stream::RandomStream;
use crate::model::code::Word;
use crate::model::compiled_guard::{GuardValue, Valuation};
use crate::model::semantics::{Fault, Interpreter, OrFault, State};
use crate::model::{Atom, Guard, NodeId, SignalId};

/// Times within this relative distance are one instant, so that 0.1 + 0.2 coincides with 0.3.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// The search for inputs that meet the assumptions gives up after this many partial assignments.
const MOST_GUESSES: usize = 200;

/// The end of a machine's delay, or the next pulse of a periodic input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    /// The bits of a time. For times that are not negative, they compare as the times do.
    due: u64,
    /// A machine, or the number of machines plus the position of a periodic input.
    owner: u32,
    /// A timer is cancelled if this is not the serial number of its machine.
    serial: u32,
}

#[derive(Clone, Copy, Default)]
pub struct MachineStatus {
    /// In [`CompiledModel::nodes`].
    pub node: u32,
    pub is_waiting: bool,
    is_asleep: bool,
    serial: u32,
    due: f64,
}

/// The value that a search for inputs is to give a guard.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    True,
    False,
    Undefined,
}

pub struct RunState<'a> {
    pub compiled: &'a CompiledModel<'a>,
    pub now: f64,
    pub interpreter: Interpreter<'a, RandomStream>,
    pub machines: Vec<MachineStatus>,
    /// The watched edges of the step that has been chosen, each as its machine and its name.
    pub taken: Vec<(usize, usize)>,
    /// By signal: how many emit or raise it.
    present: Vec<u32>,
    timers: BinaryHeap<Reverse<Timer>>,
    pub waiting: usize,
    /// The watchers to evaluate again: the machines, and the measures and invariants.
    pub stale: [Vec<u32>; 2],
    pub is_stale: Vec<bool>,
    /// Why predicates have counted as false in this run, once for each place.
    pub valueless: Vec<Fault>,
}

impl<'a> RunState<'a> {
    pub fn new(compiled: &'a CompiledModel<'a>) -> Self {
        let (model, extension) = (compiled.model, &compiled.model.extension);
        RunState {
            compiled,
            now: 0.0,
            interpreter: Interpreter::with(
                extension,
                extension.initial.clone(),
                RandomStream::new(0, 0),
            ),
            machines: vec![MachineStatus::default(); model.machines.len()],
            taken: Vec::new(),
            present: vec![0; model.signals.len()],
            timers: BinaryHeap::new(),
            waiting: 0,
            stale: Default::default(),
            valueless: Vec::new(),
            is_stale: vec![
                false;
                model.machines.len()
                    + compiled.measured.len()
                    + compiled.invariants.len()
            ],
        }
    }

    pub fn start(&mut self, stream: RandomStream) -> OrFault<()> {
        let compiled = self.compiled;
        self.interpreter.take_back(&mut Vec::new());
        self.interpreter.values.copy_from_slice(&compiled.model.extension.initial);
        (self.interpreter.draws, self.now, self.waiting) = (stream, 0.0, 0);
        self.present.fill(0);
        self.taken.clear();
        self.valueless.clear();
        self.timers.clear();
        self.stale.iter_mut().for_each(Vec::clear);
        self.is_stale.fill(false);
        (0..self.is_stale.len() as u32).for_each(|watcher| self.wake(watcher));
        for (index, machine) in compiled.model.machines.iter().enumerate() {
            let node = machine.initial[self.interpreter.draws.below(machine.initial.len())];
            self.machines[index] = MachineStatus {
                node: compiled.first_node[index] + node.index() as u32,
                ..MachineStatus::default()
            };
            machine.nodes[node].emits.iter().for_each(|&signal| self.raise(signal));
        }
        for index in 0..self.machines.len() {
            let delay = self.draw_delay(self.machines[index].node)?;
            self.start_waiting(index, delay);
        }
        (0..compiled.pulses.len()).try_for_each(|pulse| self.schedule_pulse(pulse))
    }

    #[inline]
    pub fn wake(&mut self, watcher: u32) {
        if !std::mem::replace(&mut self.is_stale[watcher as usize], true) {
            self.stale[usize::from(watcher as usize >= self.machines.len())].push(watcher);
        }
    }

    /// Marks the machine as stale without listing it, so that `wake` skips it until its delay ends.
    #[inline]
    pub fn put_to_sleep(&mut self, machine: usize) {
        self.machines[machine].is_asleep = true;
        self.is_stale[machine] = true;
    }

    #[inline]
    fn wake_all(&mut self, watchers: &[u32]) {
        watchers.iter().for_each(|&watcher| self.wake(watcher));
    }

    #[inline]
    pub fn raise(&mut self, signal: SignalId) {
        self.present[signal.index()] += 1;
        if self.present[signal.index()] == 1 {
            self.wake_all(&self.compiled.by_signal[signal.index()]);
        }
    }

    #[inline]
    pub fn lower(&mut self, signal: SignalId) {
        self.present[signal.index()] -= 1;
        if self.present[signal.index()] == 0 {
            self.wake_all(&self.compiled.by_signal[signal.index()]);
        }
    }

    #[inline]
    pub fn write(&mut self, slot: usize, value: Word) {
        let compiled = self.compiled;
        if std::mem::replace(&mut self.interpreter.values[slot], value) != value {
            self.wake_all(&compiled.by_slot[slot]);
            self.wake_all(&compiled.by_array[compiled.array_of[slot] as usize]);
        }
    }

    /// Notes the watched edges among the `moves` of a step, in place of those of the step before.
    pub fn take_edges(&mut self, moves: impl Iterator<Item = (u32, u32)>) {
        let (compiled, before) = (self.compiled, self.taken.len());
        self.taken.extend(moves.filter_map(|(machine, edge)| {
            Some((machine as usize, compiled.edges[edge as usize].watched_name?))
        }));
        for position in 0..self.taken.len() {
            self.wake_all(&compiled.by_edge[self.taken[position].0]);
        }
        self.taken.drain(..before);
    }

    pub fn set_input(&mut self, input: usize, value: Word) {
        if std::mem::replace(&mut self.interpreter.inputs[input], value) != value {
            self.wake_all(&self.compiled.by_typed_input[input]);
        }
    }

    /// How long after its arrival a machine is ready at `node`.
    #[inline]
    pub fn draw_delay(&mut self, node: u32) -> OrFault<f64> {
        let Some(delay) = &self.compiled.nodes[node as usize].written.delay else { return Ok(0.0) };
        let arriving_step = f64::from(self.compiled.model.extension.continuous.is_none());
        Ok(self.interpreter.duration(&delay.drawn)? - arriving_step)
    }

    #[inline]
    pub fn enter(&mut self, machine: usize, node: u32, delay: f64) {
        let (compiled, old) =
            (self.compiled, std::mem::replace(&mut self.machines[machine].node, node));
        if old != node {
            compiled.nodes[node as usize]
                .written
                .emits
                .iter()
                .for_each(|&signal| self.raise(signal));
            compiled.nodes[old as usize]
                .written
                .emits
                .iter()
                .for_each(|&signal| self.lower(signal));
            self.wake_all(&compiled.by_machine[machine]);
        }
        self.wake(machine as u32);
        self.wake_all(&compiled.by_delay[machine]);
        self.start_waiting(machine, delay);
    }

    /// The time `delay` from now. If that is within rounding error of a multiple of 1e-9, it is
    /// snapped to that multiple, so that errors do not add up.
    #[inline]
    fn after(&self, delay: f64) -> f64 {
        let due = self.now + delay;
        let decimal = if self.compiled.has_inexact_times { (due * 1e9).round() / 1e9 } else { due };
        if (decimal - due).abs() <= ROUNDING * due { decimal.max(self.now) } else { due }
    }

    #[inline]
    fn start_waiting(&mut self, machine: usize, delay: f64) {
        let due = self.after(delay);
        let status = &mut self.machines[machine];
        self.waiting -= usize::from(status.is_waiting);
        (status.is_waiting, status.serial, status.due) =
            (delay > 0.0, status.serial.wrapping_add(1), due);
        if status.is_waiting {
            self.waiting += 1;
            self.timers.push(Reverse(Timer {
                due: status.due.to_bits(),
                owner: machine as u32,
                serial: status.serial,
            }));
            // Interrupted timers would pile up.
            if self.timers.len() > 2 * (self.machines.len() + self.compiled.pulses.len()) + 16 {
                self.timers.retain(|Reverse(timer)| is_current(&self.machines, timer));
            }
        }
    }

    #[inline]
    pub fn schedule_pulse(&mut self, pulse: usize) -> OrFault<()> {
        let gap = self.interpreter.duration(&self.compiled.pulses[pulse].value)?;
        let due = self.after(gap);
        self.timers.push(Reverse(Timer {
            due: due.to_bits(),
            owner: (self.machines.len() + pulse) as u32,
            serial: 0,
        }));
        Ok(())
    }

    #[inline]
    pub fn next_due(&self) -> f64 {
        self.timers.peek().map_or(f64::INFINITY, |Reverse(timer)| f64::from_bits(timer.due))
    }

    /// Ends the delays that are due, and lists the pulses that are.
    #[inline]
    pub fn release(&mut self, pulses: &mut Vec<usize>) {
        let instant =
            if self.compiled.has_inexact_times { self.now * (1.0 + ROUNDING) } else { self.now };
        while self.next_due() <= instant
            && let Some(Reverse(timer)) = self.timers.pop()
        {
            match (timer.owner as usize).checked_sub(self.machines.len()) {
                Some(pulse) => pulses.push(pulse),
                None if is_current(&self.machines, &timer) => {
                    let status = &mut self.machines[timer.owner as usize];
                    status.is_waiting = false;
                    self.is_stale[timer.owner as usize] &= !std::mem::take(&mut status.is_asleep);
                    self.waiting -= 1;
                    self.wake(timer.owner);
                    self.wake_all(&self.compiled.by_delay[timer.owner as usize]);
                }
                None => {}
            }
        }
    }

    pub fn node(&self, machine: usize) -> NodeId {
        NodeId::from_index(
            (self.machines[machine].node - self.compiled.first_node[machine]) as usize,
        )
    }

    pub fn is_terminated(&self) -> bool {
        self.compiled.is_terminated(|machine| self.machines[machine].node)
    }

    pub fn atom(&mut self, atom: &Atom) -> OrFault<bool> {
        let model = self.compiled.model;
        Ok(match *atom {
            Atom::Signal(signal) => self.present[signal.index()] > 0,
            Atom::At(machine, node) => self.node(machine.index()) == node,
            Atom::Emits(machine, signal) => {
                model.machines[machine].nodes[self.node(machine.index())].emits.contains(&signal)
            }
            Atom::Ready(machine) => self.is_ready(machine.index()),
            Atom::Data(predicate) => {
                self.interpreter.value(&model.extension.predicates[predicate].0)? != 0
            }
            Atom::Takes(machine, name) => self.takes(machine.index(), name),
            _ => self.is_terminated(),
        })
    }

    /// An atom under a partial assignment of the inputs. The error is an input that is not
    /// assigned, or `None` for a predicate without a value.
    pub fn atom_given(
        &mut self,
        atom: &Atom,
        given: &[(SignalId, bool)],
    ) -> Result<bool, Option<SignalId>> {
        match *atom {
            Atom::Signal(signal) if self.compiled.model.signals[signal].is_input => {
                let mut emitters = self.compiled.emitters[signal.index()].iter();
                if emitters.any(|&(machine, node)| self.node(machine.index()) == node) {
                    return Ok(true);
                }
                let assigned = given.iter().find(|&&(input, _)| input == signal);
                assigned.map(|&(_, value)| value).ok_or(Some(signal))
            }
            _ => self.atom(atom).map_err(|_| None),
        }
    }

    pub fn has_undefined_atom(&mut self, guard: &Guard) -> bool {
        let mut is_found = false;
        // No atom gets a value, so that each of them is visited.
        _ = guard.decide(&mut |atom| {
            is_found |= matches!(atom, Atom::Data(_)) && self.atom(atom).is_err();
            Err::<bool, ()>(())
        });
        is_found
    }

    /// False if a short search finds that the assumptions forbid all inputs that make `guard` true.
    pub fn can_be_met(&mut self, guard: &Guard) -> bool {
        self.compiled.model.assumptions.is_empty()
            || self.can_occur(&[(guard, Wanted::True)], MOST_GUESSES)
    }

    /// False if no inputs meet the assumptions and give each guard the value that is wanted. This is
    /// a backtracking search, which answers true after `most_guesses` partial assignments.
    pub fn can_occur(&mut self, conditions: &[(&Guard, Wanted)], most_guesses: usize) -> bool {
        let (assumptions, mut given) = (&self.compiled.model.assumptions, Vec::new());
        for _ in 0..most_guesses {
            let assumed = assumptions.iter().map(|assumption| (&assumption.guard, Wanted::True));
            let values: Vec<_> = conditions
                .iter()
                .copied()
                .chain(assumed)
                .map(|(guard, wanted)| {
                    let value = guard.decide(&mut |atom| self.atom_given(atom, &given));
                    value.map(|value| wanted == if value { Wanted::True } else { Wanted::False })
                })
                .collect();
            if values.contains(&Ok(false)) {
                let Some(last) = given.iter().rposition(|&(_, value)| !value) else { return false };
                given.truncate(last + 1);
                given[last].1 = true;
            } else if let Some(open) = values.iter().find_map(|value| value.err().flatten()) {
                given.push((open, false));
            } else {
                break;
            }
        }
        true
    }

    #[inline(never)]
    fn decide(&mut self, guard: &Guard) -> OrFault<bool> {
        guard.decide(&mut |atom| self.atom(atom))
    }

    /// `None` if it meets a predicate that has no value.
    #[inline(always)]
    fn evaluate_compiled(&mut self, condition: GuardEntry<'_>) -> Option<bool> {
        let compiled = self.compiled;
        compiled.guards.evaluate(condition.start, self)
    }

    /// For the guard of an edge, where a predicate that matters and has no value is a fault.
    #[inline(always)]
    pub fn enables(&mut self, condition: GuardEntry<'_>) -> OrFault<bool> {
        self.evaluate_compiled(condition).map_or_else(|| self.decide(condition.guard), Ok)
    }

    /// For any other guard, where a predicate without a value is false.
    #[inline]
    pub fn holds(&mut self, condition: GuardEntry<'_>) -> bool {
        self.evaluate_compiled(condition).unwrap_or_else(|| self.decide_leniently(condition.guard))
    }

    #[cold]
    fn decide_leniently(&mut self, guard: &Guard) -> bool {
        self.decide(guard).unwrap_or_else(|fault| {
            if self.valueless.iter().all(|known| known.span != fault.span) {
                self.valueless.push(*fault);
            }
            guard.decide(&mut |atom| Ok::<_, ()>(self.atom(atom).unwrap_or(false))) == Ok(true)
        })
    }

    /// What remains of a machine's delay. In continuous time it is no part of the state, and is 0.
    #[inline]
    pub fn steps_to_wait(&self, status: &MachineStatus) -> i64 {
        let is_timed = self.compiled.model.extension.continuous.is_none();
        if status.is_waiting && is_timed { (status.due - self.now) as i64 } else { 0 }
    }

    pub fn snapshot(&self) -> State {
        State {
            nodes: (0..self.machines.len()).map(|machine| self.node(machine)).collect(),
            values: self.interpreter.values.clone(),
            waits: self.machines.iter().map(|status| self.steps_to_wait(status)).collect(),
        }
    }
}

impl Valuation for RunState<'_> {
    #[inline]
    fn node(&self, machine: usize) -> usize {
        RunState::node(self, machine).index()
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> Word {
        self.interpreter.values[slot]
    }

    #[inline(always)]
    fn signal(&mut self, signal: usize) -> GuardValue {
        GuardValue::Is(self.present[signal] > 0)
    }

    #[inline(always)]
    fn predicate(&mut self, predicate: usize) -> GuardValue {
        let code = &self.compiled.model.extension.predicates[predicate].0;
        self.interpreter
            .value(code)
            .map_or(GuardValue::Undefined, |value| GuardValue::Is(value != 0))
    }

    fn takes(&self, machine: usize, name: usize) -> bool {
        self.taken.contains(&(machine, name))
    }

    fn is_ready(&self, machine: usize) -> bool {
        !self.machines[machine].is_waiting
    }

    fn is_deadlock(&self) -> bool {
        unreachable!("readers keep `deadlock` out of guards and measures")
    }

    fn is_terminated(&self) -> bool {
        RunState::is_terminated(self)
    }
}

fn is_current(machines: &[MachineStatus], timer: &Timer) -> bool {
    machines.get(timer.owner as usize).is_none_or(|machine| machine.serial == timer.serial)
}
