//! The steps that leave a packed state. An input is tried both ways only once a test needs it, so a
//! step stands for all values of the others.

use std::ops::Range;

use super::Result;
use super::rules::{Rules, Test};
use super::work::{Executor, UNITS_PER_REPORT};
use crate::base::limits::Stop;
use crate::model::semantics::{Done, EveryDraw, Interpreter, Write};
use crate::model::{Edge, Node, Operator, SignalId};

const SPLITS_PER_BUDGET_CHECK: u64 = 4096;

/// The expander counts in ticks, a finer unit of work. Testing one operand of a guard is one tick.
const TICKS_PER_UNIT: u64 = 12;
const TICKS_PER_SPLIT: u64 = 6;
const TICKS_PER_PREDICATE: u64 = 3;
const TICKS_PER_MOVE: u64 = 8;
const TICKS_PER_STEP: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Is(bool),
    /// A predicate that matters has no value.
    Lacking,
    /// It depends on this input.
    Needs(usize),
}

/// What the inputs that are settled so far come to.
enum Enabling {
    Needs(usize),
    Refused,
    Fault,
    Ready,
}

struct Move {
    edge: usize,
    node: i64,
    wait: i64,
    writes: Range<usize>,
    is_fault: bool,
}

#[derive(Clone, Default)]
struct Options {
    /// Among the expander's `enabled` and `moves`.
    enabled: Range<usize>,
    moves: Range<usize>,
    picked: Option<usize>,
}

/// Hears of each step, with whether it is a fault. The expander then describes the step.
pub trait Visit<'r>: FnMut(&mut Expander<'r>, bool) -> Result<()> {}
impl<'r, F: FnMut(&mut Expander<'r>, bool) -> Result<()>> Visit<'r> for F {}

pub struct Expander<'r> {
    pub rules: &'r Rules<'r>,
    /// Tests whose inputs tell steps apart, beside the guards.
    pub observed: &'r [Test],
    /// The assumptions that count.
    pub assumptions: &'r [Test],
    /// Where machines take turns, a step may leave open the inputs of those that stay.
    pub may_ignore_others: bool,
    pub state: Vec<u64>,
    pub next: Vec<u64>,
    /// Set by the caller, once it knows.
    pub is_deadlock: bool,
    /// After more case splits on inputs than this, an expansion ends with [`Stop::Effort`].
    pub split_budget: u64,
    executor: Option<&'r Executor>,
    /// Work that has not been reported yet.
    ticks: u64,
    splits: u64,
    /// The state after every machine has stayed.
    idle: Vec<u64>,
    nodes: Vec<usize>,
    interpreter: Interpreter<'r, EveryDraw>,
    inputs: Vec<Option<bool>>,
    options: Vec<Options>,
    enabled: Vec<usize>,
    moves: Vec<Move>,
    writes: Vec<Write>,
    /// By slot: the last step that wrote it.
    written_in: Vec<u64>,
    steps: u64,
}

impl<'r> Expander<'r> {
    pub fn new(rules: &'r Rules<'r>, observed: &'r [Test]) -> Self {
        let (model, blank) = (rules.model, vec![0; rules.packing.size.words]);
        Expander {
            rules,
            observed,
            assumptions: &rules.assumptions,
            may_ignore_others: false,
            state: blank.clone(),
            next: blank.clone(),
            is_deadlock: false,
            split_budget: u64::MAX,
            executor: None,
            ticks: 0,
            splits: 0,
            idle: blank,
            nodes: vec![0; model.machines.len()],
            interpreter: Interpreter::with(
                &model.extension,
                model.extension.initial.clone(),
                EveryDraw::default(),
            ),
            inputs: vec![None; model.signals.len()],
            options: vec![Options::default(); model.machines.len()],
            enabled: Vec::new(),
            moves: Vec::new(),
            writes: Vec::new(),
            written_in: vec![0; model.extension.initial.len()],
            steps: 0,
        }
    }

    /// An expander that lists fewer steps where it can, but still reaches every successor.
    pub fn for_search(rules: &'r Rules<'r>, observed: &'r [Test]) -> Self {
        let may_ignore_others =
            rules.model.extension.is_interleaved && rules.model.inputs().next().is_some();
        Expander { may_ignore_others, ..Expander::new(rules, observed) }
    }

    pub fn metered(self, executor: &'r Executor) -> Self {
        Expander { executor: Some(executor), ..self }
    }

    /// The units of work since the last report, which the caller must now account for.
    pub fn take_work(&mut self) -> u64 {
        let units = self.ticks / TICKS_PER_UNIT;
        self.ticks %= TICKS_PER_UNIT;
        units
    }

    /// Counts work that a visitor has done. The next step or report passes it on.
    pub fn charge(&mut self, units: u64) {
        self.ticks += units * TICKS_PER_UNIT;
    }

    #[cold]
    pub fn report_work(&mut self) -> Result<()> {
        let Some(executor) = self.executor else { return Ok(()) };
        Ok(executor.report(self.take_work())?)
    }

    #[inline]
    fn tick(&mut self, ticks: u64) -> Result<()> {
        self.ticks += ticks;
        if self.ticks < UNITS_PER_REPORT * TICKS_PER_UNIT { Ok(()) } else { self.report_work() }
    }

    fn unpack(&mut self) {
        let (packing, state) = (&self.rules.packing, &self.state);
        self.ticks += (packing.nodes.len() + packing.values.len()) as u64 / 2;
        self.nodes
            .iter_mut()
            .zip(&packing.nodes)
            .for_each(|(node, slot)| *node = slot.get(state) as usize);
        self.interpreter
            .values
            .iter_mut()
            .zip(&packing.values)
            .for_each(|(value, slot)| *value = slot.get(state));
        self.idle.copy_from_slice(state);
        for slot in self.rules.timed.iter().map(|&machine| packing.waits[machine]) {
            slot.set(&mut self.idle, (slot.get(state) - 1).max(0));
        }
    }

    pub fn is_terminated(&self) -> bool {
        let (model, ending) = (self.rules.model, &self.rules.ending);
        !ending.is_empty()
            && ending.iter().all(|&own| model.machines[own].nodes[self.nodes[own]].is_final)
    }

    /// Outside the guard of an edge, a predicate that has no value is false.
    #[inline]
    fn value(&mut self, test: &Test, is_of_an_edge: bool) -> Value {
        Value::Is(match *test {
            Test::Constant(value) => value,
            Test::AtFew(machine, mask) => {
                self.nodes[machine] < 64 && mask >> self.nodes[machine] & 1 == 1
            }
            Test::Input(input) => return self.inputs[input].map_or(Value::Needs(input), Value::Is),
            Test::Data(predicate) => {
                self.ticks += TICKS_PER_PREDICATE;
                match self.interpreter.value(&self.rules.model.extension.predicates[predicate].0) {
                    Ok(value) => value != 0,
                    Err(_) if is_of_an_edge => return Value::Lacking,
                    Err(_) => false,
                }
            }
            _ => return self.compound(test, is_of_an_edge),
        })
    }

    fn compound(&mut self, test: &Test, is_of_an_edge: bool) -> Value {
        let (operands, decisive) = match test {
            Test::At(machine, nodes) => {
                return Value::Is(nodes.binary_search(&(self.nodes[*machine] as u32)).is_ok());
            }
            Test::Signal(signal) => return self.value(&self.rules.signals[*signal], is_of_an_edge),
            Test::Deadlock => return Value::Is(self.is_deadlock),
            Test::Terminated => return Value::Is(self.is_terminated()),
            Test::Not(inner) => {
                let own = self.value(inner, is_of_an_edge);
                return if let Value::Is(value) = own { Value::Is(!value) } else { own };
            }
            Test::Junction(operands, decisive) => (operands, Some(*decisive)),
            Test::Count(_, operands) => (operands, None),
            _ => return self.value(test, is_of_an_edge),
        };
        let (mut open, mut trues) = (None, 0);
        for operand in operands {
            self.ticks += 1;
            match self.value(operand, is_of_an_edge) {
                Value::Is(value) if Some(value) == decisive => return Value::Is(value),
                Value::Is(value) => trues += usize::from(value),
                // An input may yet make a missing value unimportant.
                own => open = open.filter(|&first| first != Value::Lacking).or(Some(own)),
            }
        }
        open.unwrap_or(Value::Is(match test {
            Test::Count(Operator::Xor, _) => trues % 2 == 1,
            Test::Count(Operator::Iff, _) => trues != 1,
            Test::Count(..) => trues <= 1,
            _ => decisive == Some(false),
        }))
    }

    /// Of the present step, if the test is observed; else of the state.
    pub fn holds(&mut self, test: &Test) -> bool {
        self.value(test, false) == Value::Is(true)
    }

    fn enable(&mut self, machines: Range<usize>) -> Enabling {
        let (rules, mut needed) = (self.rules, None);
        for assumption in self.assumptions {
            match self.value(assumption, false) {
                Value::Is(false) => return Enabling::Refused,
                Value::Needs(input) => needed = needed.or(Some(input)),
                _ => {}
            }
        }
        if let Some(input) = needed {
            return Enabling::Needs(input);
        }
        self.enabled.clear();
        for machine in machines {
            let (own, node, first) =
                (&rules.machines[machine], self.node(machine), self.enabled.len());
            let is_ready =
                node.delay.is_none() || rules.packing.waits[machine].get(&self.state) == 0;
            self.ticks += 2 + node.edges.len() as u64;
            let guards = &own.guards[own.first_edge[self.nodes[machine]]..];
            for (position, (edge, guard)) in node.edges.iter().zip(guards).enumerate() {
                match if is_ready || edge.interrupts { self.value(guard, true) } else { continue } {
                    Value::Is(true) => self.enabled.push(position),
                    Value::Is(false) => {}
                    Value::Lacking => return Enabling::Fault,
                    Value::Needs(input) => return Enabling::Needs(input),
                }
            }
            if self.enabled.len() == first {
                self.enabled.extend((0..node.edges.len()).filter(|&own| node.edges[own].is_else));
            }
            if self.enabled.len() == first && is_ready && rules.model.machines[machine].must_move {
                return Enabling::Fault;
            }
            self.options[machine].enabled = first..self.enabled.len();
        }
        let observed = self.observed.iter().find_map(|own| {
            if let Value::Needs(input) = self.value(own, false) { Some(input) } else { None }
        });
        observed.map_or(Enabling::Ready, Enabling::Needs)
    }

    /// Calls `each` for every class of inputs that `machines` tell apart, with whether it is a fault.
    fn split(&mut self, machines: Range<usize>, each: &mut impl Visit<'r>) -> Result<()> {
        self.tick(TICKS_PER_SPLIT)?;
        let input = match self.enable(machines.clone()) {
            Enabling::Needs(input) => input,
            Enabling::Refused => return Ok(()),
            Enabling::Fault => return each(self, true),
            Enabling::Ready => return each(self, false),
        };
        self.splits += 1;
        if self.splits.is_multiple_of(SPLITS_PER_BUDGET_CHECK) && self.splits > self.split_budget {
            return Err(Stop::Effort.into());
        }
        let result = [false, true].into_iter().try_for_each(|value| {
            self.inputs[input] = Some(value);
            crate::base::limits::deeper(|| self.split(machines.clone(), each))
        });
        self.inputs[input] = None;
        result
    }

    fn node(&self, machine: usize) -> &'r Node {
        &self.rules.model.machines[machine].nodes[self.nodes[machine]]
    }

    #[inline]
    fn act(&mut self, edge: &Edge, target: &Node) -> Done<i64> {
        self.interpreter.run(&edge.action)?;
        self.interpreter.run(&target.entry)?;
        target
            .delay
            .as_ref()
            .map_or(Ok(0), |delay| Ok(self.interpreter.duration(&delay.possible)? as i64 - 1))
    }

    fn list_moves(&mut self, machine: usize) -> Result<()> {
        /// A draw with more values than this would fill the memory before any limit is looked at.
        const MOST_MOVES: usize = 1 << 22;
        let (node, first) = (self.node(machine), self.moves.len());
        for at in self.options[machine].enabled.clone() {
            let edge = &node.edges[self.enabled[at]];
            loop {
                let (wait, start) = (
                    self.act(edge, &self.rules.model.machines[machine].nodes[edge.to]),
                    self.writes.len(),
                );
                self.interpreter.take_back(&mut self.writes);
                let (is_fault, writes) = (wait.is_err(), start..self.writes.len());
                self.moves.push(Move {
                    edge: self.enabled[at],
                    node: edge.to.index() as i64,
                    wait: wait.unwrap_or(0),
                    writes,
                    is_fault,
                });
                let ticked = self.tick(TICKS_PER_MOVE + 3 * (self.writes.len() - start) as u64);
                let has_more = self.interpreter.dice.advance();
                if ticked.is_err() || has_more && self.moves.len() > MOST_MOVES {
                    self.interpreter.dice = EveryDraw::default();
                    return ticked.and(Err(Stop::Memory.into()));
                } else if !has_more {
                    break;
                }
            }
        }
        self.options[machine].moves = first..self.moves.len();
        Ok(())
    }

    /// Takes the picked moves of `machines`, while all others stay.
    #[inline]
    fn take(&mut self, machines: Range<usize>, visit: &mut impl Visit<'r>) -> Result<()> {
        self.tick(TICKS_PER_STEP + machines.len() as u64)?;
        let (packing, mut is_fault) = (&self.rules.packing, false);
        self.next.iter_mut().zip(&self.idle).for_each(|(next, idle)| *next = *idle);
        self.steps += 1;
        for machine in machines {
            let Some(own) = self.options[machine].picked.map(|own| &self.moves[own]) else {
                continue;
            };
            is_fault |= own.is_fault;
            packing.nodes[machine].set(&mut self.next, own.node);
            packing.waits[machine].set(&mut self.next, own.wait);
            for &(slot, value, _) in &self.writes[own.writes.clone()] {
                is_fault |= std::mem::replace(&mut self.written_in[slot], self.steps) == self.steps;
                packing.values[slot].set(&mut self.next, value);
            }
        }
        if is_fault { self.fault(visit) } else { visit(self, false) }
    }

    fn fault(&mut self, visit: &mut impl Visit<'r>) -> Result<()> {
        self.next.copy_from_slice(&self.state);
        visit(self, true)
    }

    fn combine(&mut self, machines: Range<usize>, visit: &mut impl Visit<'r>) -> Result<()> {
        self.moves.clear();
        self.writes.clear();
        machines.clone().try_for_each(|machine| self.list_moves(machine))?;
        if self.rules.model.extension.is_interleaved {
            for machine in machines.clone() {
                for own in self.options[machine].moves.clone() {
                    self.options[machine].picked = Some(own);
                    let taken = self.take(machine..machine + 1, visit);
                    self.options[machine].picked = None;
                    taken?;
                }
            }
            let has_a_stay = self.options[machines].iter().any(|own| own.moves.is_empty());
            return if has_a_stay { self.take(0..0, visit) } else { Ok(()) };
        }
        self.options.iter_mut().for_each(|own| own.picked = own.moves.clone().next());
        // Like an odometer: a machine that has had its last move starts again, and turns the next.
        let turn = |own: &mut Options| {
            let next = own.picked.map(|at| at + 1).filter(|&at| at < own.moves.end);
            own.picked = next.or(own.moves.clone().next());
            next.is_some()
        };
        loop {
            self.take(machines.clone(), visit)?;
            if !self.options.iter_mut().any(turn) {
                return Ok(());
            }
        }
    }

    /// Visits the steps that leave `self.state`, always in the same order.
    pub fn expand(&mut self, visit: &mut impl Visit<'r>) -> Result<()> {
        self.unpack();
        let all = 0..self.nodes.len();
        if self.may_ignore_others {
            // A guard that faults spoils the other machines' turns too.
            let mut can_fault = false;
            for machine in all.clone() {
                self.split(machine..machine + 1, &mut |_: &mut Self, is_fault| {
                    can_fault |= is_fault;
                    Ok(())
                })?;
            }
            if !can_fault {
                return all.into_iter().try_for_each(|machine| {
                    self.split(machine..machine + 1, &mut |own: &mut Self, _| {
                        own.combine(machine..machine + 1, visit)
                    })
                });
            }
        }
        self.split(all.clone(), &mut |own: &mut Self, is_fault| {
            if is_fault { own.fault(visit) } else { own.combine(all.clone(), visit) }
        })
    }

    pub fn raised(&self) -> Vec<SignalId> {
        self.rules.model.inputs().filter(|own| self.inputs[own.index()] == Some(true)).collect()
    }

    /// A machine's node, its enabled edges there, and the one that it takes.
    pub fn choice(&self, machine: usize) -> (usize, &[usize], Option<usize>) {
        let own = &self.options[machine];
        (
            self.nodes[machine],
            &self.enabled[own.enabled.clone()],
            own.picked.map(|at| self.moves[at].edge),
        )
    }

    /// Whether the step changes a machine's delay, or a variable by it.
    pub fn is_busy(&self, machine: usize) -> bool {
        let (packing, picked) = (&self.rules.packing, self.options[machine].picked);
        let mut writes =
            picked.iter().flat_map(|&own| &self.writes[self.moves[own].writes.clone()]);
        packing.waits[machine].get(&self.state) != packing.waits[machine].get(&self.next)
            || writes.any(|own| own.1 != self.interpreter.values[own.0])
    }
}
