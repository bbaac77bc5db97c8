//! Enumerates the steps that leave a packed state. This is the explicit engine's fast path for the
//! reference semantics in `model`, against which the tests compare it.
//!
//! Inputs are enumerated lazily. Guards are evaluated in three-valued logic, and the expander
//! splits cases on an input only when a guard, an assumption or an observed test depends on it.
//! A step therefore stands for all values of the inputs that were left unassigned. A typed input
//! has a range of values, which is split where a predicate changes its value. Only an action that
//! reads the input makes each value a case of its own.
//!
//! A wide delay range is not enumerated either. The step that draws it leads to a [`Bundle`].
//!
//! Invariant: the steps of a state always come in the same order, so the ComBack store can
//! identify a step by its number. Each member of a bundle has a number of its own.

use std::cell::Cell;
use std::ops::Range;

use super::Result;
use super::bundle::Bundle;
use super::rules::Rules;
use super::work::{TaskRunner, UNITS_PER_REPORT};
use crate::base::limits::Stop;
use crate::model::code::{CodeKind, Distribution, Word};
use crate::model::compiled_guard::{CompiledGuard, GuardValue, Valuation};
use crate::model::semantics::{EveryDraw, Interpreter, OrFault, TakenEdges, Write, values_alike};
use crate::model::{Edge, MachineId, Node, SignalId, StepInputs};

const SPLITS_PER_BUDGET_CHECK: u64 = 4096;

/// A delay is rounded as a real number, which leaves the integers up to here as they are.
const LONGEST_EXACT_DELAY: i64 = 1 << f64::MANTISSA_DIGITS;

/// The expander counts in ticks, a finer unit of work. Testing one atom of a guard is one tick.
const TICKS_PER_UNIT: u64 = 12;
const TICKS_PER_SPLIT: u64 = 6;
const TICKS_PER_PREDICATE: u64 = 3;
const TICKS_PER_RANGE: u64 = 24;
const TICKS_PER_STATEMENT: u64 = 3;
const TICKS_PER_MOVE: u64 = 8;
const TICKS_PER_STEP: u64 = 4;

/// The outcome of evaluating the assumptions and guards under the inputs assigned so far.
enum Enabling {
    /// A signal, or the number of signals plus that of a typed input.
    Needs(usize),
    AssumedAway,
    Fault,
    Ready,
}

/// One outcome of one edge of one machine. An action that draws has several.
struct LocalMove {
    edge: usize,
    node: i64,
    /// The least and the greatest wait. They differ only for a wide range.
    waits: [i64; 2],
    writes: Range<usize>,
    is_fault: bool,
    partner: Option<PartnerMove>,
}

/// Where the other machine of a rendezvous goes. Its delay is never drawn as a bundle.
#[derive(Clone, Copy)]
struct PartnerMove {
    machine: u32,
    node: u32,
    wait: i64,
}

#[derive(Clone, Default)]
struct Choices {
    /// One machine's ranges in the expander's `enabled` and `moves`.
    enabled: Range<usize>,
    moves: Range<usize>,
    picked: Option<usize>,
}

/// Called for each step, with whether it is a fault. During the call the expander describes the
/// step.
pub trait StepVisitor<'r>: FnMut(&mut StateExpander<'r>, bool) -> Result<()> {}
impl<'r, F: FnMut(&mut StateExpander<'r>, bool) -> Result<()>> StepVisitor<'r> for F {}

pub struct StateExpander<'r> {
    pub rules: &'r Rules<'r>,
    /// Tests whose inputs tell steps apart, beside the guards.
    pub observed: &'r [CompiledGuard],
    /// The assumptions to apply, normally all of the model's.
    pub assumptions: &'r [CompiledGuard],
    /// Under interleaving, a step need not assign the inputs of the machines that do not move.
    pub may_ignore_others: bool,
    pub state: Vec<u64>,
    /// For a step to a bundle, its lowest member.
    pub next: Vec<u64>,
    is_bundled: bool,
    /// Set by the caller after it has seen all steps of the state.
    pub is_deadlock: bool,
    /// After more case splits on inputs than this, an expansion ends with [`Stop::Effort`].
    pub split_budget: u64,
    runner: Option<&'r TaskRunner>,
    /// Work that has not been reported yet.
    ticks: Cell<u64>,
    splits: u64,
    /// The state after every machine has stayed.
    idle: Vec<u64>,
    nodes: Vec<usize>,
    interpreter: Interpreter<'r, EveryDraw>,
    inputs: Vec<Option<bool>>,
    /// By typed input: the greatest of the values that the step stands for. The interpreter has the
    /// least.
    greatest: Vec<Word>,
    /// Where the range of a typed input is to be split, once it is needed: the end of its first part.
    cuts: Vec<Word>,
    choices: Vec<Choices>,
    enabled: Vec<usize>,
    moves: Vec<LocalMove>,
    writes: Vec<Write>,
    /// By slot: the last step that wrote it.
    written_in: Vec<u64>,
    steps: u64,
}

/// The expander's present state and the inputs that it has assigned so far, as a guard reads them.
struct StepValuation<'a, 'r> {
    expander: &'a mut StateExpander<'r>,
    /// Outside the guard of an edge, a predicate that has no value is false.
    in_edge_guard: bool,
}

impl Valuation for StepValuation<'_, '_> {
    #[inline]
    fn node(&self, machine: usize) -> usize {
        self.expander.add_ticks(1);
        self.expander.nodes[machine]
    }

    #[inline]
    fn slot(&self, slot: usize) -> Word {
        self.expander.add_ticks(1);
        self.expander.interpreter.values[slot]
    }

    #[inline]
    fn input(&mut self, input: usize) -> GuardValue {
        self.expander.add_ticks(1);
        self.expander.inputs[input].map_or(GuardValue::Needs(input), GuardValue::Is)
    }

    fn signal(&mut self, signal: usize) -> GuardValue {
        let rules = self.expander.rules;
        rules.compiler.signals[signal].evaluate(self)
    }

    #[inline]
    fn predicate(&mut self, predicate: usize) -> GuardValue {
        self.expander.add_ticks(TICKS_PER_PREDICATE);
        let code = &self.expander.rules.model.extension.predicates[predicate].0;
        if !self.expander.greatest.is_empty()
            && let Some(input) = self.expander.input_that_matters(predicate)
        {
            return GuardValue::Needs(input);
        }
        match self.expander.interpreter.value(code) {
            Ok(value) => GuardValue::Is(value != 0),
            Err(_) if self.in_edge_guard => GuardValue::Undefined,
            Err(_) => GuardValue::Is(false),
        }
    }

    fn is_ready(&self, machine: usize) -> bool {
        self.expander.add_ticks(1);
        self.expander.rules.packing.waits[machine].get(&self.expander.state) == 0
    }

    fn is_deadlock(&self) -> bool {
        self.expander.is_deadlock
    }

    fn is_terminated(&self) -> bool {
        self.expander.is_terminated()
    }
}

impl<'r> StateExpander<'r> {
    pub fn new(rules: &'r Rules<'r>, observed: &'r [CompiledGuard]) -> Self {
        let (model, blank) = (rules.model, vec![0; rules.packing.size.words]);
        StateExpander {
            rules,
            observed,
            assumptions: &rules.assumptions,
            may_ignore_others: false,
            state: blank.clone(),
            next: blank.clone(),
            is_bundled: false,
            is_deadlock: false,
            split_budget: u64::MAX,
            runner: None,
            ticks: Cell::new(0),
            splits: 0,
            idle: blank,
            nodes: vec![0; model.machines.len()],
            interpreter: Interpreter::with(
                &model.extension,
                model.extension.initial.clone(),
                EveryDraw::default(),
            ),
            inputs: vec![None; model.signals.len()],
            greatest: model.extension.inputs.iter().map(|input| input.ends[1]).collect(),
            cuts: model.extension.least_inputs(),
            choices: vec![Choices::default(); model.machines.len()],
            enabled: Vec::new(),
            moves: Vec::new(),
            writes: Vec::new(),
            written_in: vec![0; model.extension.initial.len()],
            steps: 0,
        }
    }

    /// An expander that lists fewer steps where it can, but still reaches every successor.
    pub fn for_search(rules: &'r Rules<'r>, observed: &'r [CompiledGuard]) -> Self {
        let model = rules.model;
        let has_inputs = model.inputs().next().is_some() || !model.extension.inputs.is_empty();
        let may_ignore_others =
            model.extension.is_interleaved && has_inputs && !model.extension.steps_take_edges;
        StateExpander { may_ignore_others, ..StateExpander::new(rules, observed) }
    }

    pub fn metered(self, runner: &'r TaskRunner) -> Self {
        StateExpander { runner: Some(runner), ..self }
    }

    /// Keeps to the steps in which `input` has a value, or with `None` allows both again.
    #[inline]
    pub fn assign_input(&mut self, input: SignalId, value: Option<bool>) {
        self.inputs[input.index()] = value;
    }

    /// Keeps to the steps in which a typed input lies between two ends.
    #[inline]
    pub fn assign_range(&mut self, input: usize, [least, greatest]: [Word; 2]) {
        (self.interpreter.inputs[input], self.greatest[input]) = (least, greatest);
    }

    /// As [`step_inputs`](Self::step_inputs), by signal and by typed input.
    #[inline]
    pub fn assigned_inputs(&self) -> (&[Option<bool>], &[Word]) {
        (&self.inputs, &self.interpreter.inputs)
    }

    /// The units of work since the last report, which the caller must now account for.
    pub fn take_work(&mut self) -> u64 {
        let ticks = self.ticks.get();
        self.ticks.set(ticks % TICKS_PER_UNIT);
        ticks / TICKS_PER_UNIT
    }

    #[inline]
    fn add_ticks(&self, ticks: u64) {
        self.ticks.set(self.ticks.get() + ticks);
    }

    /// Counts work that a visitor has done. The next step or report passes it on.
    pub fn charge(&mut self, units: u64) {
        self.add_ticks(units * TICKS_PER_UNIT);
    }

    #[cold]
    pub fn report_work(&mut self) -> Result<()> {
        let Some(runner) = self.runner else { return Ok(()) };
        Ok(runner.report(self.take_work())?)
    }

    #[inline]
    fn tick(&mut self, ticks: u64) -> Result<()> {
        let statements = std::mem::take(&mut self.interpreter.statements_run);
        self.add_ticks(ticks + statements * TICKS_PER_STATEMENT);
        if self.ticks.get() < UNITS_PER_REPORT * TICKS_PER_UNIT {
            Ok(())
        } else {
            self.report_work()
        }
    }

    fn unpack(&mut self) {
        let (packing, state) = (&self.rules.packing, &self.state);
        self.add_ticks((packing.nodes.len() + packing.values.len()) as u64 / 2);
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
        let (model, terminating) = (self.rules.model, &self.rules.terminating);
        !terminating.is_empty()
            && terminating
                .iter()
                .all(|&machine| model.machines[machine].nodes[self.nodes[machine]].is_final)
    }

    #[inline]
    fn value(&mut self, test: &CompiledGuard, in_edge_guard: bool) -> GuardValue {
        test.evaluate(&mut StepValuation { expander: self, in_edge_guard })
    }

    /// Evaluates an observed test on the present step, or any other test on the state.
    pub fn holds(&mut self, test: &CompiledGuard) -> bool {
        self.value(test, false) == GuardValue::Is(true)
    }

    fn is_open(&self, input: usize) -> bool {
        self.interpreter.inputs[input] < self.greatest[input]
    }

    /// Asks for the range of a typed input to be split after its first `values`.
    fn cut(&mut self, input: usize, values: u64) -> usize {
        self.cuts[input] = self.interpreter.inputs[input].wrapping_add_unsigned(values - 1);
        self.inputs.len() + input
    }

    /// A typed input within whose present range the predicate may change its value.
    fn input_that_matters(&mut self, predicate: usize) -> Option<usize> {
        let (rules, Interpreter { values, inputs, .. }) = (self.rules, &self.interpreter);
        let mut open = rules.predicate_inputs[predicate].iter().filter(|&&at| self.is_open(at));
        let (input, extension) = (*open.next()?, &rules.model.extension);
        self.add_ticks(TICKS_PER_RANGE);
        let alike = match open.next() {
            Some(_) => 1,
            None => {
                values_alike(extension, &extension.predicates[predicate].0, values, inputs, input)
            }
        };
        (alike <= self.greatest[input].abs_diff(inputs[input])).then(|| self.cut(input, alike))
    }

    /// A typed input that an enabled edge's action reads, and that has several values still.
    fn input_of_actions(&mut self, mut machines: Range<usize>) -> Option<usize> {
        let input = machines.find_map(|machine| {
            let compiled = &self.rules.machines[machine];
            let by_edge = &compiled.action_inputs[compiled.first_edge[self.nodes[machine]]..];
            let enabled = self.enabled[self.choices[machine].enabled.clone()].iter();
            enabled.flat_map(|&edge| &by_edge[edge]).copied().find(|&input| self.is_open(input))
        })?;
        Some(self.cut(input, 1))
    }

    fn enable(&mut self, machines: Range<usize>) -> Enabling {
        let rules = self.rules;
        let tick = rules.model.extension.clocks.tick.map(|tick| tick.index());
        let mut needed = tick.filter(|&tick| self.inputs[tick].is_none());
        for assumption in self.assumptions {
            match self.value(assumption, false) {
                GuardValue::Is(false) => return Enabling::AssumedAway,
                GuardValue::Needs(input) => needed = needed.or(Some(input)),
                _ => {}
            }
        }
        if let Some(input) = needed {
            return Enabling::Needs(input);
        }
        self.enabled.clear();
        for machine in machines.clone() {
            let (compiled, node, first) =
                (&rules.machines[machine], self.node(machine), self.enabled.len());
            let is_ready =
                node.delay.is_none() || rules.packing.waits[machine].get(&self.state) == 0;
            self.add_ticks(2);
            let guards = &compiled.guards[compiled.first_edge[self.nodes[machine]]..];
            for (position, (edge, guard)) in node.edges.iter().zip(guards).enumerate() {
                match if is_ready || edge.interrupts { self.value(guard, true) } else { continue } {
                    GuardValue::Is(true) => self.enabled.push(position),
                    GuardValue::Is(false) => {}
                    GuardValue::Undefined => return Enabling::Fault,
                    GuardValue::Needs(input) => return Enabling::Needs(input),
                }
            }
            if self.enabled.len() == first {
                self.enabled.extend((0..node.edges.len()).filter(|&edge| node.edges[edge].is_else));
            }
            if self.enabled.len() == first && is_ready && rules.model.machines[machine].must_move {
                return Enabling::Fault;
            }
            self.choices[machine].enabled = first..self.enabled.len();
        }
        let observed = self.observed.iter().find_map(|test| {
            if let GuardValue::Needs(input) = self.value(test, false) { Some(input) } else { None }
        });
        let needed = match observed {
            None if !self.greatest.is_empty() => self.input_of_actions(machines),
            _ => observed,
        };
        needed.map_or(Enabling::Ready, Enabling::Needs)
    }

    /// Calls `visit` for every class of inputs that `machines` tell apart, with whether it is a
    /// fault.
    fn split(&mut self, machines: Range<usize>, visit: &mut impl StepVisitor<'r>) -> Result<()> {
        let enabling = self.enable(machines.clone());
        self.go_on(enabling, machines, visit)
    }

    fn count_split(&mut self) -> Result<()> {
        self.splits += 1;
        if self.splits.is_multiple_of(SPLITS_PER_BUDGET_CHECK) && self.splits > self.split_budget {
            return Err(Stop::Effort.into());
        }
        Ok(())
    }

    /// Takes the parts of a typed input's range one after another, since they may be too many to
    /// recurse over.
    fn split_range(
        &mut self,
        input: usize,
        machines: Range<usize>,
        visit: &mut impl StepVisitor<'r>,
    ) -> Result<()> {
        let greatest = self.greatest[input];
        loop {
            let cut = self.cuts[input];
            self.greatest[input] = cut;
            self.split(machines.clone(), visit)?;
            (self.interpreter.inputs[input], self.greatest[input]) = (cut + 1, greatest);
            match self.enable(machines.clone()) {
                Enabling::Needs(needed) if needed == self.inputs.len() + input => {
                    self.count_split()?
                }
                other => return self.go_on(other, machines, visit),
            }
        }
    }

    fn go_on(
        &mut self,
        enabling: Enabling,
        machines: Range<usize>,
        visit: &mut impl StepVisitor<'r>,
    ) -> Result<()> {
        self.tick(TICKS_PER_SPLIT)?;
        let input = match enabling {
            Enabling::Needs(input) => input,
            Enabling::AssumedAway => return Ok(()),
            Enabling::Fault => return visit(self, true),
            Enabling::Ready => return visit(self, false),
        };
        self.count_split()?;
        if let Some(typed) = input.checked_sub(self.inputs.len()) {
            let range = (self.interpreter.inputs[typed], self.greatest[typed]);
            let result = crate::base::limits::deeper(|| self.split_range(typed, machines, visit));
            (self.interpreter.inputs[typed], self.greatest[typed]) = range;
            return result;
        }
        let result = [false, true].into_iter().try_for_each(|value| {
            self.inputs[input] = Some(value);
            crate::base::limits::deeper(|| self.split(machines.clone(), visit))
        });
        self.inputs[input] = None;
        result
    }

    fn node(&self, machine: usize) -> &'r Node {
        &self.rules.model.machines[machine].nodes[self.nodes[machine]]
    }

    /// Returns the least and the greatest wait of the machine, and the move of its partner.
    #[inline]
    fn act(&mut self, machine: usize, edge: &Edge) -> OrFault<([i64; 2], Option<PartnerMove>)> {
        let model = self.rules.model;
        let target = &model.machines[machine].nodes[edge.to];
        let Some(other) = model.partner_side(edge) else {
            self.interpreter.run(&edge.action)?;
            self.interpreter.run(&target.entry)?;
            return Ok((self.waits_at(target)?, None));
        };
        let mut actions = model.actions_of(MachineId::from_index(machine), edge);
        actions.try_for_each(|action| self.interpreter.run(action))?;
        let wait = match &other.target.delay {
            Some(delay) => self.interpreter.duration(&delay.possible)? as i64 - 1,
            None => 0,
        };
        let (machine, node) = (other.machine.index() as u32, other.edge.to.index() as u32);
        Ok((self.waits_at(target)?, Some(PartnerMove { machine, node, wait })))
    }

    /// The least and the greatest wait at `target`.
    #[inline]
    fn waits_at(&mut self, target: &Node) -> OrFault<[i64; 2]> {
        let Some(delay) = &target.delay else { return Ok([0; 2]) };
        if let CodeKind::Draw(Distribution::Randint, ends) = &delay.possible.kind {
            let [low, high] =
                [self.interpreter.value(&ends[0])?, self.interpreter.value(&ends[1])?];
            // Any other range is left to the interpreter, which knows its faults.
            if 0 <= low && low <= high && high <= LONGEST_EXACT_DELAY {
                return Ok([low, high].map(|steps| steps.max(1) - 1));
            }
        }
        Ok([self.interpreter.duration(&delay.possible)? as i64 - 1; 2])
    }

    /// The draws of one action can have more outcomes than fit in the memory.
    fn has_too_many_moves(&self) -> bool {
        const MOST_BYTES: u64 = 512 << 20;
        let bytes = size_of_val(&self.moves[..]) + size_of_val(&self.writes[..]);
        // The lists double as they grow, and each thread has its own.
        bytes as u64 > self.runner.map_or(MOST_BYTES, |runner| MOST_BYTES.min(runner.memory() / 4))
    }

    fn list_moves(&mut self, machine: usize) -> Result<()> {
        let (node, first) = (self.node(machine), self.moves.len());
        for at in self.choices[machine].enabled.clone() {
            let edge = &node.edges[self.enabled[at]];
            loop {
                let (acted, start) = (self.act(machine, edge), self.writes.len());
                self.interpreter.take_back(&mut self.writes);
                let (is_fault, ([mut low, high], partner)) =
                    (acted.is_err(), acted.unwrap_or_default());
                let is_wide = high.abs_diff(low) + 1 >= self.rules.least_bundle;
                while low <= high {
                    let last = if is_wide { high } else { low };
                    self.moves.push(LocalMove {
                        edge: self.enabled[at],
                        node: edge.to.index() as i64,
                        waits: [low, last],
                        writes: start..self.writes.len(),
                        is_fault,
                        partner,
                    });
                    low = last + 1;
                }
                let ticked = self.tick(TICKS_PER_MOVE);
                let has_more = self.interpreter.draws.advance();
                if ticked.is_err() || has_more && self.has_too_many_moves() {
                    self.interpreter.draws = EveryDraw::default();
                    return ticked.and(Err(Stop::Memory.into()));
                } else if !has_more {
                    break;
                }
            }
        }
        self.choices[machine].moves = first..self.moves.len();
        Ok(())
    }

    /// Takes the picked moves of `machines`, while all others stay.
    #[inline]
    fn take(&mut self, machines: Range<usize>, visit: &mut impl StepVisitor<'r>) -> Result<()> {
        self.tick(TICKS_PER_STEP + machines.len() as u64)?;
        let (packing, mut is_fault) = (&self.rules.packing, false);
        self.next.iter_mut().zip(&self.idle).for_each(|(next, idle)| *next = *idle);
        self.steps += 1;
        self.is_bundled = false;
        for machine in machines {
            let Some(picked) = self.choices[machine].picked.map(|at| &self.moves[at]) else {
                continue;
            };
            is_fault |= picked.is_fault;
            packing.nodes[machine].set(&mut self.next, picked.node);
            packing.waits[machine].set(&mut self.next, picked.waits[0]);
            if let Some(PartnerMove { machine, node, wait }) = picked.partner {
                packing.nodes[machine as usize].set(&mut self.next, node.into());
                packing.waits[machine as usize].set(&mut self.next, wait);
            }
            self.is_bundled |= picked.waits[0] != picked.waits[1];
            for &(slot, value, _) in &self.writes[picked.writes.clone()] {
                is_fault |= std::mem::replace(&mut self.written_in[slot], self.steps) == self.steps;
                packing.values[slot].set(&mut self.next, value);
            }
        }
        if !self.rules.clocks.is_empty() && self.is_tick() != Some(false) {
            self.advance_clocks();
        }
        if is_fault { self.fault(visit) } else { visit(self, false) }
    }

    /// `None` in a model without ticks.
    fn is_tick(&self) -> Option<bool> {
        self.inputs[self.rules.model.extension.clocks.tick?.index()]
    }

    fn advance_clocks(&mut self) {
        let Rules { packing, clocks, .. } = self.rules;
        for &(slot, top) in clocks.iter().filter(|clock| self.written_in[clock.0] != self.steps) {
            packing.values[slot].set(&mut self.next, top.min(self.interpreter.values[slot] + 1));
        }
    }

    fn fault(&mut self, visit: &mut impl StepVisitor<'r>) -> Result<()> {
        self.next.copy_from_slice(&self.state);
        self.is_bundled = false;
        visit(self, true)
    }

    fn combine(&mut self, machines: Range<usize>, visit: &mut impl StepVisitor<'r>) -> Result<()> {
        self.moves.clear();
        self.writes.clear();
        if self.is_tick() == Some(true) {
            // Where the machines are expanded one by one, the first brings the tick.
            return if machines.start == 0 { self.take(0..0, visit) } else { Ok(()) };
        }
        machines.clone().try_for_each(|machine| self.list_moves(machine))?;
        if self.rules.model.extension.is_interleaved {
            for machine in machines.clone() {
                for at in self.choices[machine].moves.clone() {
                    self.choices[machine].picked = Some(at);
                    let taken = self.take(machine..machine + 1, visit);
                    self.choices[machine].picked = None;
                    taken?;
                }
            }
            let has_a_stay = match self.rules.model.extension.steps_take_edges {
                true => self.moves.is_empty(),
                false => self.choices[machines].iter().any(|choices| choices.moves.is_empty()),
            };
            return if has_a_stay { self.take(0..0, visit) } else { Ok(()) };
        }
        self.choices.iter_mut().for_each(|choices| choices.picked = choices.moves.clone().next());
        // Like an odometer: a machine that has had its last move starts again, and turns the next.
        let turn = |choices: &mut Choices| {
            let next = choices.picked.map(|at| at + 1).filter(|&at| at < choices.moves.end);
            choices.picked = next.or(choices.moves.clone().next());
            next.is_some()
        };
        loop {
            self.take(machines.clone(), visit)?;
            if !self.choices.iter_mut().any(turn) {
                return Ok(());
            }
        }
    }

    /// Visits the steps that leave `self.state`, always in the same order.
    pub fn expand(&mut self, visit: &mut impl StepVisitor<'r>) -> Result<()> {
        self.unpack();
        let all = 0..self.nodes.len();
        if self.may_ignore_others {
            // A guard that faults makes the step a fault, whichever machine would have moved.
            let mut can_fault = false;
            for machine in all.clone() {
                self.split(machine..machine + 1, &mut |_: &mut Self, is_fault| {
                    can_fault |= is_fault;
                    Ok(())
                })?;
            }
            if !can_fault {
                return all.into_iter().try_for_each(|machine| {
                    self.split(machine..machine + 1, &mut |expander: &mut Self, _| {
                        expander.combine(machine..machine + 1, visit)
                    })
                });
            }
        }
        self.split(all.clone(), &mut |expander: &mut Self, is_fault| {
            if is_fault { expander.fault(visit) } else { expander.combine(all.clone(), visit) }
        })
    }

    /// The bundle that the present step leads to, if it has more than one successor.
    #[inline]
    pub fn bundle(&self) -> Option<Bundle> {
        self.is_bundled.then(|| self.picked_bundle())
    }

    #[cold]
    fn picked_bundle(&self) -> Bundle {
        let mut highest = self.next.clone();
        for &machine in &self.rules.timed {
            if let Some(at) = self.choices[machine].picked {
                self.rules.packing.waits[machine].set(&mut highest, self.moves[at].waits[1]);
            }
        }
        Bundle::new(&self.next, &highest)
    }

    /// Narrows the present step to each member of its `bundle` in turn.
    pub fn visit_members(
        &mut self,
        bundle: &Bundle,
        visit: &mut impl StepVisitor<'r>,
    ) -> Result<()> {
        self.is_bundled = false;
        (0..bundle.size(self.rules)).try_for_each(|index| {
            self.tick(TICKS_PER_STEP + self.rules.timed.len() as u64)?;
            bundle.member(self.rules, index, &mut self.next);
            visit(self, false)
        })
    }

    /// Whether the present step can end in `state`.
    pub fn leads_to(&self, state: &[u64]) -> bool {
        self.bundle().map_or(self.next == state, |bundle| bundle.contains(self.rules, state))
    }

    /// Whether the present step can change the state, or counts as a move all the same.
    #[inline]
    pub fn can_move(&self) -> bool {
        self.is_bundled
            || self.next != self.state
            || self.rules.model.extension.steps_take_edges && !self.moves.is_empty()
    }

    /// The fewest signals and the least values that the present step stands for.
    pub fn step_inputs(&self) -> StepInputs {
        let raised = self.rules.model.inputs().filter(|id| self.inputs[id.index()] == Some(true));
        StepInputs { raised: raised.collect(), values: self.interpreter.inputs.clone() }
    }

    /// A machine's node, its enabled edges there, and the one that it takes.
    pub fn choice(&self, machine: usize) -> (usize, &[usize], Option<usize>) {
        let choices = &self.choices[machine];
        (
            self.nodes[machine],
            &self.enabled[choices.enabled.clone()],
            choices.picked.map(|at| self.moves[at].edge),
        )
    }

    /// The edge that a machine takes in the present step, with its position.
    pub fn taken(&self, machine: MachineId) -> Option<(usize, &'r Edge)> {
        let as_partner = || {
            let picked = self.choices.iter().position(|choices| choices.picked.is_some())?;
            let twin = self.node(picked).edges[self.choice(picked).2?].partner()?;
            (twin.machine == machine).then_some(twin.edge)
        };
        let position = self.choice(machine.index()).2.or_else(as_partner)?;
        Some((position, &self.node(machine.index()).edges[position]))
    }

    pub fn named_edges(&self) -> TakenEdges {
        let named = |machine: MachineId| {
            let (position, edge) = self.taken(machine)?;
            edge.has_label().then_some((machine, position))
        };
        self.rules.model.machine_ids().filter_map(named).collect()
    }

    /// Whether, in this step, the machine's remaining delay can change or its action changes a
    /// variable.
    pub fn is_busy(&self, machine: usize) -> bool {
        let (packing, picked) = (&self.rules.packing, self.choices[machine].picked);
        let mut writes = picked.iter().flat_map(|&at| &self.writes[self.moves[at].writes.clone()]);
        packing.waits[machine].get(&self.state) != packing.waits[machine].get(&self.next)
            || self.is_bundled
                && picked.is_some_and(|at| self.moves[at].waits[0] != self.moves[at].waits[1])
            || writes.any(|write| write.1 != self.interpreter.values[write.0])
    }
}
