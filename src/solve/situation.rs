//! An unpacked state with the inputs of its step, on which guards are evaluated. An input is picked
//! only when a guard first asks for it, so those that do not matter cost nothing.

use super::layout::Layout;
use super::outcomes::Outcomes;
use super::timers::Timer;
use crate::model::code::Word;
use crate::model::compiled_guard::{GuardValue, Valuation};
use crate::model::semantics::{Interpreter, OrFault};
use crate::model::{Atom, Guard};
use crate::simulate::{CompiledModel, GuardEntry, as_probability};

#[derive(Clone, Copy)]
enum Presence {
    Is(bool),
    /// An input that is yet to be picked.
    Open,
}

pub struct Situation<'a> {
    compiled: &'a CompiledModel<'a>,
    pub interpreter: Interpreter<'a, Outcomes>,
    /// By machine, its node in the compiled model.
    pub nodes: Vec<u32>,
    pub timers: Vec<Timer>,
    /// The watched edges of the step, each as its machine and its name.
    pub taken: Vec<(usize, usize)>,
    /// By signal.
    presence: Vec<Presence>,
    unraised: Vec<Presence>,
    /// By signal, that of an input in this state.
    probabilities: Vec<f64>,
    are_inputs_free: bool,
    /// The inputs that have been picked or raised in this run of the step, with what they were before.
    settled: Vec<(usize, Presence)>,
}

impl<'a> Situation<'a> {
    pub fn new(compiled: &'a CompiledModel<'a>, layout: &Layout, are_inputs_free: bool) -> Self {
        let (model, extension) = (compiled.model, &compiled.model.extension);
        let mut unraised = vec![Presence::Is(false); model.signals.len()];
        compiled
            .bernoulli_inputs
            .iter()
            .for_each(|(input, _)| unraised[input.index()] = Presence::Open);
        compiled
            .pulses
            .iter()
            .filter(|_| are_inputs_free)
            .for_each(|pulse| unraised[pulse.input.index()] = Presence::Open);
        Situation {
            compiled,
            interpreter: Interpreter::with(extension, layout.resting.clone(), Outcomes::default()),
            nodes: compiled.first_node.clone(),
            timers: vec![Timer::default(); layout.timer_count()],
            taken: Vec::new(),
            presence: unraised.clone(),
            unraised,
            probabilities: vec![0.5; model.signals.len()],
            are_inputs_free,
            settled: Vec::new(),
        }
    }

    pub fn load(&mut self, layout: &Layout, state: &[u64]) {
        let compiled = self.compiled;
        self.presence.copy_from_slice(&self.unraised);
        self.settled.clear();
        for (machine, slot) in layout.nodes.iter().enumerate() {
            let node = compiled.first_node[machine] as usize + slot.get(state) as usize;
            (self.nodes[machine], self.timers[machine]) =
                (node as u32, layout.timer(state, machine, node));
            compiled.nodes[node]
                .written
                .emits
                .iter()
                .for_each(|signal| self.presence[signal.index()] = Presence::Is(true));
        }
        for pulse in 0..compiled.pulses.len() {
            let timer = self.nodes.len() + pulse;
            self.timers[timer] = layout.timer(state, timer, compiled.nodes.len() + pulse);
        }
        for (value, slot) in self.interpreter.values.iter_mut().zip(&layout.values) {
            *value = slot.map_or(*value, |slot| slot.get(state));
        }
    }

    pub fn forget_inputs(&mut self) {
        self.settled.drain(..).rev().for_each(|(signal, before)| self.presence[signal] = before);
    }

    pub fn raise(&mut self, signal: usize) {
        self.settled
            .push((signal, std::mem::replace(&mut self.presence[signal], Presence::Is(true))));
    }

    /// The inputs that have been picked, with their values.
    pub fn picked(&self) -> impl Iterator<Item = (usize, bool)> {
        let picked = self.settled.iter().filter(|(_, before)| matches!(before, Presence::Open));
        picked.map(|&(signal, _)| (signal, matches!(self.presence[signal], Presence::Is(true))))
    }

    /// One that is out of range is a fault even if no guard asks for its input.
    pub fn evaluate_probabilities(&mut self) -> OrFault<()> {
        for &(input, law) in self.compiled.bernoulli_inputs.iter().filter(|_| !self.are_inputs_free)
        {
            if let Some(law) = law {
                self.probabilities[input.index()] =
                    as_probability(law, self.interpreter.value(law)?)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn pick(&mut self, signal: usize) -> bool {
        let is_raised = match self.are_inputs_free {
            true => self.interpreter.draws.one_of(2, true) == 1,
            false => {
                let p = self.probabilities[signal];
                self.interpreter.draws.coin([1.0 - p, p])
            }
        };
        self.settled
            .push((signal, std::mem::replace(&mut self.presence[signal], Presence::Is(is_raised))));
        is_raised
    }

    #[inline(always)]
    pub fn is_present(&mut self, signal: usize) -> bool {
        match self.presence[signal] {
            Presence::Is(value) => value,
            Presence::Open => self.pick(signal),
        }
    }

    pub fn atom(&mut self, atom: &Atom) -> OrFault<bool> {
        let model = self.compiled.model;
        Ok(match *atom {
            Atom::Signal(signal) => self.is_present(signal.index()),
            Atom::At(machine, node) => self.node(machine.index()) == node.index(),
            Atom::Emits(machine, signal) => self.compiled.nodes
                [self.nodes[machine.index()] as usize]
                .written
                .emits
                .contains(&signal),
            Atom::Ready(machine) => self.is_ready(machine.index()),
            Atom::Data(predicate) => {
                self.interpreter.value(&model.extension.predicates[predicate].0)? != 0
            }
            Atom::Takes(machine, name) => self.takes(machine.index(), name),
            _ => self.is_terminated(),
        })
    }

    /// For the guard of an edge, where a predicate that matters and has no value is a fault.
    #[inline(always)]
    pub fn enables(&mut self, condition: GuardEntry<'_>, others: &[Guard]) -> OrFault<bool> {
        let compiled = self.compiled;
        compiled
            .guards
            .evaluate(condition.start, self)
            .map_or_else(|| self.decide(condition.guard, others), Ok)
    }

    #[cold]
    fn decide(&mut self, guard: &Guard, others: &[Guard]) -> OrFault<bool> {
        guard.decide(&mut |atom| self.atom(atom)).or_else(|fault| {
            let is_true =
                |other: &Guard| matches!(other.decide(&mut |atom| self.atom(atom)), Ok(true));
            if others.iter().any(is_true) { Ok(false) } else { Err(fault) }
        })
    }

    /// For any other guard, where a predicate without a value is false.
    #[inline]
    pub fn holds(&mut self, condition: GuardEntry<'_>) -> bool {
        let compiled = self.compiled;
        let value = compiled.guards.evaluate(condition.start, self);
        value.unwrap_or_else(|| {
            condition.guard.decide(&mut |atom| Ok::<_, ()>(self.atom(atom).unwrap_or(false)))
                == Ok(true)
        })
    }
}

impl Valuation for Situation<'_> {
    #[inline(always)]
    fn node(&self, machine: usize) -> usize {
        (self.nodes[machine] - self.compiled.first_node[machine]) as usize
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> Word {
        self.interpreter.values[slot]
    }

    #[inline(always)]
    fn signal(&mut self, signal: usize) -> GuardValue {
        GuardValue::Is(self.is_present(signal))
    }

    #[inline(always)]
    fn predicate(&mut self, predicate: usize) -> GuardValue {
        let value = self.interpreter.value(&self.compiled.model.extension.predicates[predicate].0);
        value.map_or(GuardValue::Undefined, |value| GuardValue::Is(value != 0))
    }

    fn takes(&self, machine: usize, name: usize) -> bool {
        self.taken.contains(&(machine, name))
    }

    fn is_ready(&self, machine: usize) -> bool {
        self.timers[machine].remaining == 0
    }

    fn is_deadlock(&self) -> bool {
        unreachable!("readers keep `deadlock` out of guards and measures")
    }

    fn is_terminated(&self) -> bool {
        self.compiled.is_terminated(|machine| self.nodes[machine])
    }
}
