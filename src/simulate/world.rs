//! The state of a run, and who has yet to look at what changed in it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::chance::Chance;
use super::plan::{Condition, Plan};
use crate::model::code::Word;
use crate::model::compiled_guard::{Truth, Valuation};
use crate::model::semantics::{Done, Interpreter, State};
use crate::model::{Atom, Guard, NodeId, SignalId};

/// Times this close, as a share, are one instant: 0.1 + 0.2 must meet 0.3.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
const MOST_GUESSES: usize = 200;

/// Whose timer, and which of its timers: a machine, or after the machines an input with pulses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    /// The bits of a time, which are in the order of the times.
    due: u64,
    owner: u32,
    serial: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub spot: u32,
    pub is_waiting: bool,
    is_asleep: bool,
    serial: u32,
    due: f64,
}

pub struct World<'a> {
    pub plan: &'a Plan<'a>,
    pub now: f64,
    pub interpreter: Interpreter<'a, Chance>,
    pub machines: Vec<Standing>,
    /// By signal: how many emit or raise it.
    present: Vec<u32>,
    timers: BinaryHeap<Reverse<Timer>>,
    pub waiting: usize,
    /// The machines, and the measures and invariants, that must look again.
    pub stale: [Vec<u32>; 2],
    pub is_stale: Vec<bool>,
}

impl<'a> World<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let (model, extension) = (plan.model, &plan.model.extension);
        World {
            plan,
            now: 0.0,
            interpreter: Interpreter::with(extension, extension.initial.clone(), Chance::new(0, 0)),
            machines: vec![Standing::default(); model.machines.len()],
            present: vec![0; model.signals.len()],
            timers: BinaryHeap::new(),
            waiting: 0,
            stale: Default::default(),
            is_stale: vec![
                false;
                model.machines.len() + plan.measured.len() + plan.invariants.len()
            ],
        }
    }

    pub fn start(&mut self, chance: Chance) -> Done<()> {
        let plan = self.plan;
        self.interpreter.take_back(&mut Vec::new());
        self.interpreter.values.copy_from_slice(&plan.model.extension.initial);
        (self.interpreter.dice, self.now, self.waiting) = (chance, 0.0, 0);
        self.present.fill(0);
        self.timers.clear();
        self.stale.iter_mut().for_each(Vec::clear);
        self.is_stale.fill(false);
        (0..self.is_stale.len() as u32).for_each(|watcher| self.wake(watcher));
        for (index, machine) in plan.model.machines.iter().enumerate() {
            let node = machine.initial[self.interpreter.dice.below(machine.initial.len())];
            self.machines[index] = Standing {
                spot: plan.first_spot[index] + node.index() as u32,
                ..Standing::default()
            };
            machine.nodes[node].emits.iter().for_each(|&signal| self.raise(signal));
        }
        for index in 0..self.machines.len() {
            let delay = self.draw_delay(self.machines[index].spot)?;
            self.start_waiting(index, delay);
        }
        (0..plan.pulses.len()).try_for_each(|pulse| self.schedule_pulse(pulse))
    }

    #[inline]
    pub fn wake(&mut self, watcher: u32) {
        if !std::mem::replace(&mut self.is_stale[watcher as usize], true) {
            self.stale[usize::from(watcher as usize >= self.machines.len())].push(watcher);
        }
    }

    /// Until its delay is over, it counts as stale without being listed, so nothing wakes it.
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
            self.wake_all(&self.plan.by_signal[signal.index()]);
        }
    }

    #[inline]
    pub fn lower(&mut self, signal: SignalId) {
        self.present[signal.index()] -= 1;
        if self.present[signal.index()] == 0 {
            self.wake_all(&self.plan.by_signal[signal.index()]);
        }
    }

    #[inline]
    pub fn write(&mut self, slot: usize, value: Word) {
        let plan = self.plan;
        if std::mem::replace(&mut self.interpreter.values[slot], value) != value {
            self.wake_all(&plan.by_slot[slot]);
            self.wake_all(&plan.by_array[plan.array_of[slot] as usize]);
        }
    }

    /// How long after its arrival a machine is ready at `spot`.
    #[inline]
    pub fn draw_delay(&mut self, spot: u32) -> Done<f64> {
        let Some(delay) = &self.plan.spots[spot as usize].node.delay else { return Ok(0.0) };
        let arriving_step = f64::from(self.plan.model.extension.continuous.is_none());
        Ok(self.interpreter.duration(&delay.drawn)? - arriving_step)
    }

    #[inline]
    pub fn enter(&mut self, machine: usize, spot: u32, delay: f64) {
        let (plan, old) = (self.plan, std::mem::replace(&mut self.machines[machine].spot, spot));
        if old != spot {
            plan.spots[spot as usize].node.emits.iter().for_each(|&signal| self.raise(signal));
            plan.spots[old as usize].node.emits.iter().for_each(|&signal| self.lower(signal));
            self.wake_all(&plan.by_machine[machine]);
        }
        self.wake(machine as u32);
        self.start_waiting(machine, delay);
    }

    /// A time that is a decimal but for rounding becomes that decimal, so errors do not add up.
    #[inline]
    fn after(&self, delay: f64) -> f64 {
        let due = self.now + delay;
        let decimal = if self.plan.has_inexact_times { (due * 1e9).round() / 1e9 } else { due };
        if (decimal - due).abs() <= ROUNDING * due { decimal.max(self.now) } else { due }
    }

    #[inline]
    fn start_waiting(&mut self, machine: usize, delay: f64) {
        let due = self.after(delay);
        let own = &mut self.machines[machine];
        self.waiting -= usize::from(own.is_waiting);
        (own.is_waiting, own.serial, own.due) = (delay > 0.0, own.serial.wrapping_add(1), due);
        if own.is_waiting {
            self.waiting += 1;
            self.timers.push(Reverse(Timer {
                due: own.due.to_bits(),
                owner: machine as u32,
                serial: own.serial,
            }));
            // Interrupted timers would pile up.
            if self.timers.len() > 2 * (self.machines.len() + self.plan.pulses.len()) + 16 {
                self.timers.retain(|Reverse(timer)| is_current(&self.machines, timer));
            }
        }
    }

    #[inline]
    pub fn schedule_pulse(&mut self, pulse: usize) -> Done<()> {
        let gap = self.interpreter.duration(&self.plan.pulses[pulse].value)?;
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
            if self.plan.has_inexact_times { self.now * (1.0 + ROUNDING) } else { self.now };
        while self.next_due() <= instant
            && let Some(Reverse(timer)) = self.timers.pop()
        {
            match (timer.owner as usize).checked_sub(self.machines.len()) {
                Some(pulse) => pulses.push(pulse),
                None if is_current(&self.machines, &timer) => {
                    let own = &mut self.machines[timer.owner as usize];
                    own.is_waiting = false;
                    self.is_stale[timer.owner as usize] &= !std::mem::take(&mut own.is_asleep);
                    self.waiting -= 1;
                    self.wake(timer.owner);
                }
                None => {}
            }
        }
    }

    pub fn node(&self, machine: usize) -> NodeId {
        NodeId::from_index((self.machines[machine].spot - self.plan.first_spot[machine]) as usize)
    }

    pub fn is_terminated(&self) -> bool {
        let machines = self.plan.model.machines.iter().enumerate();
        let mut ending =
            machines.filter(|own| own.1.nodes.iter().any(|node| node.is_final)).peekable();
        ending.peek().is_some()
            && ending.all(|(index, machine)| machine.nodes[self.node(index)].is_final)
    }

    pub fn atom(&mut self, atom: &Atom) -> Done<bool> {
        let model = self.plan.model;
        Ok(match *atom {
            Atom::Signal(signal) => self.present[signal.index()] > 0,
            Atom::At(machine, node) => self.node(machine.index()) == node,
            Atom::Emits(machine, signal) => {
                model.machines[machine].nodes[self.node(machine.index())].emits.contains(&signal)
            }
            Atom::Data(predicate) => {
                self.interpreter.value(&model.extension.predicates[predicate].0)? != 0
            }
            _ => self.is_terminated(),
        })
    }

    /// With only the inputs in `given` known. The error is an open input, or `None` for a fault.
    pub fn atom_given(
        &mut self,
        atom: &Atom,
        given: &[(SignalId, bool)],
    ) -> Result<bool, Option<SignalId>> {
        match *atom {
            Atom::Signal(signal) if self.plan.model.signals[signal].is_input => {
                given.iter().find(|own| own.0 == signal).map(|own| own.1).ok_or(Some(signal))
            }
            _ => self.atom(atom).map_err(|_| None),
        }
    }

    /// False if the assumptions are found to forbid all inputs that would make `guard` true.
    pub fn can_be_met(&mut self, guard: &Guard) -> bool {
        let (assumptions, mut given) = (&self.plan.model.assumptions, Vec::new());
        if assumptions.is_empty() {
            return true;
        }
        for _ in 0..MOST_GUESSES {
            let all = [guard].into_iter().chain(assumptions.iter().map(|own| &own.guard));
            let values: Vec<_> =
                all.map(|own| own.decide(&mut |atom| self.atom_given(atom, &given))).collect();
            if values.contains(&Ok(false)) {
                let Some(last) = given.iter().rposition(|own| !own.1) else { return false };
                given.truncate(last + 1);
                given[last].1 = true;
            } else if let Some(open) = values.iter().find_map(|own| own.err().flatten()) {
                given.push((open, false));
            } else {
                break;
            }
        }
        true
    }

    #[inline(never)]
    fn decide(&mut self, guard: &Guard) -> Done<bool> {
        guard.decide(&mut |atom| self.atom(atom))
    }

    /// `None` if it meets a predicate that has no value.
    #[inline(always)]
    fn follow(&mut self, condition: Condition<'_>) -> Option<bool> {
        let plan = self.plan;
        plan.guards.evaluate(condition.start, self)
    }

    /// For the guard of an edge, where a predicate that matters and has no value is a fault.
    #[inline(always)]
    pub fn enables(&mut self, condition: Condition<'_>) -> Done<bool> {
        self.follow(condition).map_or_else(|| self.decide(condition.guard), Ok)
    }

    /// Anywhere else, such a predicate is false.
    #[inline]
    pub fn holds(&mut self, condition: Condition<'_>) -> bool {
        let leniently = |own: &mut Self| {
            condition.guard.decide(&mut |atom| Ok::<_, ()>(own.atom(atom).unwrap_or(false)))
                == Ok(true)
        };
        self.follow(condition).unwrap_or_else(|| leniently(self))
    }

    pub fn snapshot(&self) -> State {
        let is_timed = self.plan.model.extension.continuous.is_none();
        let wait = |own: &Standing| {
            if own.is_waiting && is_timed { (own.due - self.now) as i64 } else { 0 }
        };
        State {
            nodes: (0..self.machines.len()).map(|machine| self.node(machine)).collect(),
            values: self.interpreter.values.clone(),
            waits: self.machines.iter().map(wait).collect(),
        }
    }
}

impl Valuation for World<'_> {
    #[inline]
    fn node(&self, machine: usize) -> usize {
        World::node(self, machine).index()
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> Word {
        self.interpreter.values[slot]
    }

    #[inline(always)]
    fn signal(&mut self, signal: usize) -> Truth {
        Truth::Is(self.present[signal] > 0)
    }

    #[inline(always)]
    fn predicate(&mut self, predicate: usize) -> Truth {
        let code = &self.plan.model.extension.predicates[predicate].0;
        self.interpreter.value(code).map_or(Truth::Undefined, |value| Truth::Is(value != 0))
    }

    fn is_deadlock(&self) -> bool {
        unreachable!("readers keep `deadlock` out of guards and measures")
    }

    fn is_terminated(&self) -> bool {
        World::is_terminated(self)
    }
}

fn is_current(machines: &[Standing], timer: &Timer) -> bool {
    machines.get(timer.owner as usize).is_none_or(|machine| machine.serial == timer.serial)
}
