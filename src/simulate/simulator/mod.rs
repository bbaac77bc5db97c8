//! One stochastic run, as a discrete-event simulation.
//!
//! This is a fast path: each step that it takes is a step of the reference semantics in `model`,
//! which the tests check by replaying recorded runs. A step evaluates only the machines whose
//! signals, variables or timers have changed, and allocates nothing. When nothing can move, the
//! clock jumps to the next timer.

mod clocks;
mod deadlock;
mod recording;

use std::sync::atomic::{AtomicU64, Ordering};

use deadlock::Standstill;
use recording::StepRecorder;

use super::accumulator::{Accumulator, Timestamp};
use super::compiled_model::CompiledModel;
use super::inputs::Inputs;
use super::random_stream::RandomStream;
use super::run_state::RunState;
use super::sample::Sample;
use super::{Experiment, Violation};
use crate::base::Span;
use crate::base::cancellation::timed_checkpoint;
use crate::base::limits::{Limits, Stop};
use crate::model::code::real;
use crate::model::semantics::{Fault, OrFault, Trace, Write, write_conflict};
use crate::model::{Atom, Edge, Guard, NO_FAULT, Quantity, edges_in};

/// A run with more moves than this at one instant, plus 1000 for each machine, counts as Zeno: it
/// would take infinitely many steps while no time passes.
const MOST_MOVES_AT_ONCE: usize = 1_000_000;
const ROUNDS_PER_POLL: u32 = 256;
/// One round can be slow, if its actions have loops.
const STATEMENTS_PER_POLL: u64 = 100_000;
const NOWHERE: u32 = u32::MAX;

pub enum RunAborted {
    Stopped(Stop),
    Violated(Box<Violation>),
}

/// What kinds of enabled edge a machine has.
#[derive(Clone, Copy, Default)]
struct EnabledSummary {
    any: bool,
    /// Some enabled edge is *live*: it is not an idle self-loop.
    has_live_edge: bool,
}

pub struct Simulator<'a> {
    compiled: &'a CompiledModel<'a>,
    experiment: &'a Experiment,
    limits: &'a Limits,
    /// Runs after this one are not needed.
    first_aborted: &'a AtomicU64,
    state: RunState<'a>,
    inputs: Inputs,
    accumulators: Vec<Accumulator>,
    pub steps: u64,
    /// In continuous time: the steps after the warm-up, and the moves since the clock moved.
    counted_steps: u64,
    moves_at_once: usize,
    /// The stale machines that this step evaluates.
    evaluating: Vec<u32>,
    /// The enabled edges of the machine that was evaluated last.
    enabled: Vec<u32>,
    /// Each machine that moves, its edge, and its delay there.
    moves: Vec<(u32, u32, f64)>,
    writes: Vec<Write>,
    /// By slot: the machine that writes it in this step.
    writers: Vec<u32>,
    /// Under interleaving: the machines that the scheduler can pick.
    candidates: Vec<u32>,
    /// By machine: its position in `candidates`, and whether it has a live edge.
    positions: Vec<(u32, bool)>,
    /// How many machines have a live edge, under interleaving.
    live: usize,
    /// The last machine that was found to be movable by some input, and whether that finding is
    /// still valid because nothing has moved since.
    last_alive: (usize, bool),
    standstill: Option<Standstill>,
    recording: Option<StepRecorder>,
}

impl<'a> Simulator<'a> {
    pub fn new(
        compiled: &'a CompiledModel<'a>,
        experiment: &'a Experiment,
        limits: &'a Limits,
        first_aborted: &'a AtomicU64,
    ) -> Self {
        Simulator {
            compiled,
            experiment,
            limits,
            first_aborted,
            state: RunState::new(compiled),
            inputs: Inputs::default(),
            accumulators: Vec::new(),
            steps: 0,
            counted_steps: 0,
            moves_at_once: 0,
            evaluating: Vec::new(),
            enabled: Vec::new(),
            moves: Vec::new(),
            writes: Vec::new(),
            writers: vec![NOWHERE; compiled.by_slot.len()],
            candidates: Vec::new(),
            positions: vec![(NOWHERE, false); compiled.first_node.len()],
            live: 0,
            last_alive: (0, false),
            standstill: None,
            recording: None,
        }
    }

    fn is_continuous(&self) -> bool {
        self.compiled.model.extension.continuous.is_some()
    }

    fn violated(&self, property: &str, span: Span, message: String) -> RunAborted {
        RunAborted::Violated(self.violation(property, span, message))
    }

    fn violation(&self, property: &str, span: Span, message: String) -> Box<Violation> {
        let (property, time) = (property.to_owned(), self.state.now);
        Box::new(Violation { property, message, span, run: 0, time, last_steps: Trace::default() })
    }

    fn faulted(&self, Fault { span, message }: Fault) -> RunAborted {
        self.violated(NO_FAULT, span, message)
    }

    /// It keeps to the limits only inside `enforcing`.
    pub fn run(&mut self, run: u64) -> Result<Vec<Sample>, RunAborted> {
        let measures = &self.compiled.model.extension.measures;
        (self.steps, self.counted_steps, self.moves_at_once, self.live, self.last_alive) =
            (0, 0, 0, 0, (0, false));
        self.standstill = None;
        self.inputs.clear();
        self.candidates.clear();
        self.writes.clear();
        self.writers.fill(NOWHERE);
        self.positions.fill((NOWHERE, false));
        self.accumulators.clear();
        self.accumulators.resize_with(measures.len(), Accumulator::default);
        self.state
            .start(RandomStream::new(self.experiment.seed, run))
            .map_err(|fault| self.faulted(*fault))?;
        for round in 0u64.. {
            let is_due = round % u64::from(ROUNDS_PER_POLL) == 0
                || self.state.interpreter.statements_run > STATEMENTS_PER_POLL;
            if is_due {
                self.state.interpreter.statements_run = 0;
                timed_checkpoint();
                if self.recording.is_none() && self.first_aborted.load(Ordering::Relaxed) < run {
                    return Err(RunAborted::Stopped(Stop::Cancelled));
                }
            }
            if !self.round()? {
                self.observe_last_state()?;
                break;
            } else if self
                .recording
                .as_ref()
                .is_some_and(|recording| self.steps >= recording.steps.end)
            {
                break;
            }
        }
        let end = Timestamp { time: self.experiment.until, ..self.timestamp() };
        let is_exact = !self.state.interpreter.draws.has_drawn();
        let accumulators = self.accumulators.iter_mut().zip(measures);
        Ok(accumulators
            .map(|(accumulator, measure)| Sample {
                is_exact,
                ..accumulator.finish(&measure.quantity, end, self.experiment)
            })
            .collect())
    }

    /// Why predicates have counted as false in the last run.
    pub fn take_valueless(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.state.valueless)
    }

    /// The state after the last step lasts no time, but it may be a deadlock, and a growth includes
    /// that step.
    fn observe_last_state(&mut self) -> Result<(), RunAborted> {
        self.check_deadlock()?;
        let (compiled, timestamp) = (self.compiled, self.timestamp());
        for (index, measure) in compiled.model.extension.measures.iter().enumerate() {
            if let quantity @ Quantity::Growth(_) = &measure.quantity {
                let accumulator = &mut self.accumulators[index];
                let read =
                    accumulator.read(quantity, &[], &mut self.state, timestamp, self.experiment);
                read.map_err(|fault| self.faulted(*fault))?;
            }
        }
        Ok(())
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp {
            time: self.state.now,
            steps: (self.is_continuous() || self.has_ticks()).then_some(self.counted_steps),
        }
    }

    /// A step, or in continuous time a jump of the clock. Says whether the run goes on.
    #[inline]
    fn round(&mut self) -> Result<bool, RunAborted> {
        let (is_continuous, until) = (self.is_continuous(), self.experiment.until);
        self.check_long_standstill()?;
        let time_can_pass = self.check_invariants()?;
        self.inputs.raise(&mut self.state).map_err(|fault| self.faulted(*fault))?;
        // An edge can be observed only once the step is chosen.
        let watches_edges = !self.compiled.by_edge.is_empty();
        if !watches_edges && !self.state.stale[1].is_empty() {
            self.observe()?;
        }
        let is_live = self.choose(time_can_pass).map_err(|fault| self.faulted(*fault))?;
        if watches_edges {
            self.state.take_edges(self.moves.iter().map(|&(machine, edge, _)| (machine, edge)));
            self.observe()?;
        }
        if !time_can_pass {
            self.check_time_lock(is_live)?;
        }
        let is_live = is_live || self.has_running_clock();
        let is_quiet = !is_live && self.inputs.raised.is_empty();
        if !is_live && self.state.waiting == 0 && !self.last_alive.1 && self.has_ended()? {
            return Ok(false);
        }
        if is_continuous && is_quiet {
            self.note_progress();
            let next = self.state.next_due();
            self.moves_at_once = if next > self.state.now { 0 } else { self.moves_at_once };
            self.state.now = next.min(until);
            return Ok(next < until);
        }
        self.act().map_err(|fault| self.faulted(*fault))?;
        self.advance_clocks();
        self.note_progress();
        if self.recording.is_some() {
            self.keep_step();
        }
        self.steps += 1;
        if is_continuous {
            self.counted_steps += u64::from(self.state.now >= self.experiment.warmup);
            self.moves_at_once += self.moves.len().max(1);
        } else if self.has_ticks() {
            self.count_move_or_tick();
        } else if is_quiet && !self.compiled.draws_inputs() {
            let kept = self
                .recording
                .as_ref()
                .map_or(f64::INFINITY, |recording| recording.steps.start as f64);
            self.state.now =
                self.state.next_due().min(until.ceil()).min(kept).max(self.state.now + 1.0);
            self.steps = self.state.now as u64;
        } else {
            self.state.now += 1.0;
        }
        self.commit();
        if self.moves_at_once > self.most_moves_at_once() && is_continuous {
            return Err(self.zeno_violation());
        }
        Ok(is_continuous || self.state.now < until)
    }

    fn most_moves_at_once(&self) -> usize {
        MOST_MOVES_AT_ONCE + 1000 * self.positions.len()
    }

    #[cold]
    fn zeno_violation(&self) -> RunAborted {
        let compiled = self.compiled;
        let moved = self
            .moves
            .iter()
            .map(|&(_, edge, _)| &compiled.edges[edge as usize])
            .min_by_key(|edge| edge.is_idle)
            .map(|edge| edge.written.span);
        let pulse = compiled
            .pulses
            .iter()
            .min_by_key(|pulse| pulse.value.constant() != Some(0))
            .map(|pulse| pulse.value.site.0);
        let (span, advice) =
            match compiled.pulses.iter().any(|pulse| pulse.value.constant() == Some(0)) {
                true => (pulse, "an input's `every` must be above 0"),
                false => (moved.or(pulse), "a node on the loop needs a `delay`"),
            };
        let message = format!("steps go on for ever and no time passes; {advice}");
        self.violated(NO_FAULT, span.unwrap_or_default(), message)
    }

    #[inline]
    fn observe(&mut self) -> Result<(), RunAborted> {
        let (compiled, timestamp) = (self.compiled, self.timestamp());
        let mut broken = None;
        while let Some(watcher) = self.state.stale[1].pop() {
            self.state.is_stale[watcher as usize] = false;
            let index = watcher as usize - self.positions.len();
            if let Some(accumulator) = self.accumulators.get_mut(index) {
                let quantity = &compiled.model.extension.measures[index].quantity;
                let read = accumulator.read(
                    quantity,
                    &compiled.measured[index],
                    &mut self.state,
                    timestamp,
                    self.experiment,
                );
                read.map_err(|fault| self.faulted(*fault))?;
            } else if let (condition, _, wanted) =
                compiled.invariants[index - self.accumulators.len()]
                && self.state.holds(condition) != wanted
            {
                broken = broken.into_iter().chain([index - self.accumulators.len()]).min();
            }
        }
        let Some((_, property, _)) = broken.map(|index| compiled.invariants[index]) else {
            return Ok(());
        };
        let raised = self.inputs.raised.iter().map(|&id| compiled.model.signals[id].name.clone());
        let typed = compiled.model.extension.inputs.iter().zip(&self.state.interpreter.inputs);
        let raised = Vec::from_iter(raised.chain(typed.map(|(input, &value)| input.text(value))));
        let inputs = if raised.is_empty() {
            String::new()
        } else {
            format!(", with the inputs {}", raised.join(" "))
        };
        let taken = edges_in([&property.formula])
            .find(|&(machine, name)| self.state.taken.contains(&(machine.index(), name)))
            .map(|(machine, name)| compiled.model.atom_text(&Atom::Takes(machine, name)));
        let edge = taken.map(|edge| format!(" as `{edge}` is taken")).unwrap_or_default();
        Err(self.violated(
            &property.name,
            property.span.unwrap_or_default(),
            format!("`{}` is broken{edge}{inputs}", property.text),
        ))
    }

    /// Lists a machine's enabled edges in `enabled`.
    #[inline(always)]
    fn find_enabled(&mut self, machine: u32) -> OrFault<EnabledSummary> {
        let (compiled, status) = (self.compiled, self.state.machines[machine as usize]);
        let (node, mut summary) =
            (&compiled.nodes[status.node as usize], EnabledSummary::default());
        self.enabled.clear();
        for (index, edge) in node.edges.clone().zip(&compiled.edges[node.edges.clone()]) {
            if (edge.interrupts || !status.is_waiting)
                && self
                    .state
                    .enables(edge.condition)
                    .or_else(|fault| self.check_other_guards(edge.written, fault))?
            {
                self.enabled.push(index as u32);
                summary = EnabledSummary {
                    any: true,
                    has_live_edge: summary.has_live_edge || !edge.is_idle,
                };
            }
        }
        if node.must_move && !summary.any && !status.is_waiting {
            return node.has_no_edge(&compiled.model.machines[machine as usize]);
        }
        Ok(summary)
    }

    /// A guard that has no value does not matter if another guard of the same edge is true.
    #[cold]
    fn check_other_guards(&mut self, edge: &Edge, fault: Box<Fault>) -> OrFault<bool> {
        let is_true =
            |guard: &Guard| matches!(guard.decide(&mut |atom| self.state.atom(atom)), Ok(true));
        if edge.guards.iter().any(is_true) { Ok(false) } else { Err(fault) }
    }

    /// One of `enabled`, in proportion to its weight.
    #[inline(always)]
    fn pick_edge(&mut self) -> OrFault<u32> {
        if let [only] = self.enabled[..] { Ok(only) } else { self.pick_by_weight() }
    }

    #[inline(never)]
    fn pick_by_weight(&mut self) -> OrFault<u32> {
        let (compiled, interpreter) = (self.compiled, &mut self.state.interpreter);
        let unit = interpreter.draws.unit();
        let mut weight = |edge: u32| {
            compiled.edges[edge as usize]
                .weight
                .map_or(Ok(1.0), |code| interpreter.value(code).map(real))
        };
        let mut rest =
            unit * self.enabled.iter().map(|&edge| weight(edge)).sum::<OrFault<f64>>()?;
        for &edge in &self.enabled {
            rest -= weight(edge)?;
            if rest < 0.0 {
                return Ok(edge);
            }
        }
        Ok(self.enabled[self.enabled.len() - 1])
    }

    /// Fills `moves`, and says whether any machine has a live edge.
    #[inline]
    fn choose(&mut self, time_can_pass: bool) -> OrFault<bool> {
        self.moves.clear();
        self.evaluating.clear();
        std::mem::swap(&mut self.evaluating, &mut self.state.stale[0]);
        let is_interleaved = self.compiled.model.extension.is_interleaved;
        for position in 0..self.evaluating.len() {
            let machine = self.evaluating[position];
            self.state.is_stale[machine as usize] = false;
            let summary = self.find_enabled(machine)?;
            if is_interleaved {
                self.update_candidate(machine, summary);
            } else if summary.has_live_edge {
                let edge = self.pick_edge()?;
                self.moves.push((machine, edge, 0.0));
            }
        }
        if !is_interleaved {
            return Ok(!self.moves.is_empty());
        }
        let is_tick = time_can_pass && self.draw_tick();
        if !is_tick && !self.candidates.is_empty() {
            let machine = loop {
                let drawn =
                    self.candidates[self.state.interpreter.draws.below(self.candidates.len())];
                if !self.inputs.would_hear_again(drawn, &self.state) {
                    break drawn;
                }
            };
            self.inputs.unheard.retain(|&(_, listener)| listener != machine);
            self.state.wake(machine);
            if self.find_enabled(machine)?.any {
                let edge = self.pick_edge()?;
                self.moves.push((machine, edge, 0.0));
                self.add_partner(edge);
            }
        }
        Ok(self.live > 0)
    }

    /// If `edge` is a rendezvous, lets the other machine move too, and puts the sender first.
    #[inline]
    fn add_partner(&mut self, edge: u32) {
        let Some((partner, twin)) = self.compiled.twin_of(edge) else { return };
        self.inputs.unheard.retain(|&(_, listener)| listener != partner);
        let rendezvous = &self.compiled.edges[edge as usize].written.rendezvous;
        let sends = rendezvous.as_ref().is_some_and(|own| own.sends);
        self.moves.insert(usize::from(sends), (partner, twin, 0.0));
    }

    /// Keeps `candidates` up to date.
    fn update_candidate(&mut self, machine: u32, summary: EnabledSummary) {
        let is_candidate = match self.is_continuous() {
            true => {
                summary.has_live_edge
                    || self.inputs.unheard.iter().any(|&(_, listener)| listener == machine)
            }
            false => summary.any,
        };
        let (mut position, was_live) = self.positions[machine as usize];
        self.live = self.live + usize::from(summary.has_live_edge) - usize::from(was_live);
        if is_candidate && position == NOWHERE {
            position = self.candidates.len() as u32;
            self.candidates.push(machine);
        } else if !is_candidate && position != NOWHERE {
            self.candidates.swap_remove(position as usize);
            self.candidates
                .get(position as usize)
                .into_iter()
                .for_each(|&moved| self.positions[moved as usize].0 = position);
            position = NOWHERE;
        }
        self.positions[machine as usize] = (position, summary.has_live_edge);
    }

    /// Runs the actions, each on the state before the step, and changes nothing yet.
    #[inline]
    fn act(&mut self) -> OrFault<()> {
        let compiled = self.compiled;
        if self.moves.len() == 2 && compiled.model.extension.is_interleaved {
            return self.act_in_rendezvous();
        }
        for (machine, edge, delay) in &mut self.moves {
            let (edge, earlier) = (&compiled.edges[*edge as usize], self.writes.len());
            self.state.interpreter.run(&edge.written.action)?;
            self.state.interpreter.run(&compiled.nodes[edge.to as usize].written.entry)?;
            *delay = self.state.draw_delay(edge.to)?;
            self.state.interpreter.take_back(&mut self.writes);
            for write in &self.writes[earlier..] {
                let first = std::mem::replace(&mut self.writers[write.0], *machine);
                if first != NOWHERE {
                    let names = [first.min(*machine), first.max(*machine)]
                        .map(|writer| compiled.model.machines[writer as usize].name.as_str());
                    return write_conflict(&compiled.model.extension, *write, names);
                }
            }
        }
        Ok(())
    }

    /// The receiver reads what the sender has written.
    fn act_in_rendezvous(&mut self) -> OrFault<()> {
        let compiled = self.compiled;
        for &(_, edge, _) in &self.moves {
            let edge = &compiled.edges[edge as usize];
            self.state.interpreter.run(&edge.written.action)?;
            self.state.interpreter.run(&compiled.nodes[edge.to as usize].written.entry)?;
        }
        for (_, edge, delay) in &mut self.moves {
            *delay = self.state.draw_delay(compiled.edges[*edge as usize].to)?;
        }
        self.state.interpreter.take_back(&mut self.writes);
        Ok(())
    }

    #[inline]
    fn commit(&mut self) {
        for &(machine, edge, delay) in &self.moves {
            if delay > 0.0
                && self.compiled.nodes[self.compiled.edges[edge as usize].to as usize]
                    .sleeps_during_delay
            {
                self.state.put_to_sleep(machine as usize);
            }
        }
        for &(slot, value, _) in &self.writes {
            self.writers[slot] = NOWHERE;
            self.state.write(slot, value);
        }
        self.writes.clear();
        for &(machine, edge, delay) in &self.moves {
            self.state.enter(machine as usize, self.compiled.edges[edge as usize].to, delay);
            self.last_alive.1 = false;
        }
        if !self.inputs.raised.is_empty() {
            self.inputs.lower(&mut self.state);
        }
    }

    /// Whether some inputs could make a machine move, or could make it fail to.
    fn may_move(&mut self, machine: usize) -> bool {
        let (compiled, state) = (self.compiled, &mut self.state);
        let node = &compiled.nodes[state.machines[machine].node as usize];
        let mut is_settled = !node.must_move;
        for edge in &compiled.edges[node.edges.clone()] {
            let guard = edge.condition.guard;
            let value = guard.decide(&mut |atom| state.atom_given(atom, &[]));
            if value != Ok(false)
                && if edge.is_idle {
                    state.has_undefined_atom(guard)
                } else {
                    state.can_be_met(guard)
                }
            {
                return true;
            }
            is_settled |= value == Ok(true);
        }
        !is_settled
    }

    /// Whether the run can end early. For a state in which no machine waits out a delay or has a live edge.
    fn has_ended(&mut self) -> Result<bool, RunAborted> {
        let (machines, first) = (self.positions.len(), self.last_alive.0);
        // Other values may move a machine. A deadlock is then found once the state has lasted.
        if !self.state.interpreter.inputs.is_empty() {
            self.last_alive.1 = true;
            return Ok(false);
        }
        let alive = (first..machines).chain(0..first).find(|&machine| self.may_move(machine));
        self.last_alive = (alive.unwrap_or(first), true);
        if alive.is_none() {
            self.check_deadlock()?;
        }
        Ok(alive.is_none() && !self.compiled.measures_change_at_rest)
    }
}
