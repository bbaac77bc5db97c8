//! All steps from a state, with the probabilities that a simulation gives them.
//!
//! This follows `simulate::simulator` round by round. Where that jumps to the next timer, this has one
//! branch for the whole wait, or in continuous time one for each timer that can run out first.

use std::borrow::Cow;

use super::enabling::{Enabling, Rules};
use super::labels::{FIRST_MEASURE, Labels, UNSEEN};
use super::outcomes::{MOST_OUTCOMES, NO_PATH, Outcomes};
use super::request::Refusal;
use super::situation::Situation;
use super::timers::{self, NoTimer, Timer};
use crate::base::cancellation::checkpoint;
use crate::engine::markov::{LEAST_PROBABILITY, accurate_sum};
use crate::model::Quantity;
use crate::model::code::{Code, Type, Word, real};
use crate::model::semantics::{Fault, Write, write_conflict};

const BYTES_PER_BRANCH: usize = 24;

/// The steps from some states, one after the other.
#[derive(Default)]
pub struct Steps {
    /// The packed target of each branch.
    pub targets: Vec<u64>,
    /// The label and the probability of each branch.
    pub branches: Vec<(u32, f64)>,
    /// Where the branches of each choice end, and where the choices of each state do.
    pub choice_ends: Vec<usize>,
    pub state_ends: Vec<usize>,
}

impl Steps {
    pub fn clear(&mut self) {
        self.targets.clear();
        self.branches.clear();
        self.choice_ends.clear();
        self.state_ends.clear();
    }
}

pub struct Stepper<'a> {
    rules: &'a Rules<'a>,
    pub situation: Situation<'a>,
    pub enabling: Enabling,
    pub labels: Labels,
    /// Each machine that takes an edge of the compiled model, with that edge.
    pub moves: Vec<(u32, u32)>,
    /// Under interleaving, the machine that has the turn. It is `None` for a tick.
    pub turn: Option<u32>,
    /// Each machine for which the step has drawn whether its delay is over, with the answer.
    ends: Vec<(u32, bool)>,
    writes: Vec<Write>,
    /// By write, its machine.
    writers: Vec<u32>,
    label: Vec<u64>,
    target: Vec<u64>,
}

impl From<Box<Fault>> for Refusal {
    fn from(fault: Box<Fault>) -> Refusal {
        Refusal::fault(*fault)
    }
}

impl<'a> Stepper<'a> {
    pub fn new(rules: &'a Rules<'a>) -> Self {
        let (enabling, labels, moves, writes, writers) = Default::default();
        Stepper {
            rules,
            situation: Situation::new(rules.compiled, &rules.layout, rules.freedom.inputs),
            enabling,
            labels,
            moves,
            turn: None,
            ends: Vec::new(),
            writes,
            writers,
            label: vec![0; FIRST_MEASURE + rules.compiled.measured.len()],
            target: vec![0; rules.layout.words],
        }
    }

    fn outcomes(&mut self) -> &mut Outcomes {
        &mut self.situation.interpreter.draws
    }

    /// Adds the steps from `state`. `on_choice` is called in the first run of each choice.
    pub fn expand(
        &mut self,
        state: &[u64],
        steps: &mut Steps,
        on_choice: &mut dyn FnMut(&Stepper<'a>),
    ) -> Result<(), Refusal> {
        self.situation.load(&self.rules.layout, state);
        self.enabling.begin(self.rules, &self.situation, state);
        if self.rules.layout.path.get(state) != 0 {
            self.situation.evaluate_probabilities()?;
        }
        let first_choice = steps.choice_ends.len();
        loop {
            let broken =
                self.add_choices(state, steps, on_choice).map_err(|refusal| match refusal {
                    Refusal::Error { span: Some(span), .. }
                        if self.situation.interpreter.draws.has_met_endless_draw =>
                    {
                        Refusal::unsolvable(span, "this draw has infinitely many values")
                    }
                    other => other,
                })?;
            match broken.filter(|_| steps.choice_ends.len() == first_choice) {
                None => break,
                Some(broken) if self.enabling.drop_a_pulse(self.rules, broken) => {}
                Some(broken) => {
                    let span = self.rules.compiled.model.assumptions[broken].span;
                    return Err(Refusal::fault(Fault {
                        span,
                        message: "no inputs that can be drawn meet this assumption".to_owned(),
                    }));
                }
            }
        }
        steps.state_ends.push(steps.choice_ends.len());
        Ok(())
    }

    /// Gives an assumption that some inputs have broken. The others' probabilities are scaled up.
    fn add_choices(
        &mut self,
        state: &[u64],
        steps: &mut Steps,
        on_choice: &mut dyn FnMut(&Stepper<'a>),
    ) -> Result<Option<usize>, Refusal> {
        let (rules, path) = (self.rules, self.rules.layout.path.get(state) as u64);
        let (mut first_branch, mut broken, mut after_inputs) = (steps.branches.len(), None, None);
        self.outcomes().begin();
        for _ in 0..MOST_OUTCOMES {
            if let Some(cursor) = after_inputs {
                self.outcomes().cursor = cursor;
            } else {
                self.outcomes().rewind(path);
                let rejected = if path == 0 { None } else { self.prepare(state)? };
                (broken, after_inputs) =
                    (rejected.or(broken), rejected.is_none().then(|| self.outcomes().cursor));
            }
            if after_inputs.is_some() {
                self.target.copy_from_slice(state);
                rules.layout.path.set(&mut self.target, NO_PATH as i64);
                let label = if path == 0 { self.start()? } else { self.step(state)? };
                if steps.branches.len() == first_branch {
                    on_choice(self);
                }
                steps.targets.extend_from_slice(&self.target);
                steps.branches.push((label, self.outcomes().cursor.probability));
            }
            checkpoint(size_of_val(&self.target[..]) + BYTES_PER_BRANCH);
            let changed = self.outcomes().advance();
            if changed.is_none_or(|(_, is_free)| is_free) && steps.branches.len() > first_branch {
                let branches = &mut steps.branches[first_branch..];
                if broken.is_some() {
                    let total = accurate_sum(branches.iter().map(|branch| branch.1));
                    branches.iter_mut().for_each(|branch| branch.1 /= total);
                }
                if !branches.iter().all(|branch| branch.1 >= LEAST_PROBABILITY) {
                    return Err(self.unsolvable_here(format!(
                        "a step from here has a probability below {LEAST_PROBABILITY:e}"
                    )));
                }
                first_branch = *steps.choice_ends.push_mut(steps.branches.len());
            }
            let Some((fork, _)) = changed else { return Ok(broken) };
            after_inputs = after_inputs.filter(|cursor| fork >= cursor.forks);
        }
        Err(self.unsolvable_here(format!("a step from here can go more than {MOST_OUTCOMES} ways")))
    }

    fn unsolvable_here(&self, why: String) -> Refusal {
        let compiled = self.rules.compiled;
        let moving =
            self.moves.first().map(|&(_, edge)| compiled.edges[edge as usize].written.span);
        Refusal::unsolvable(
            moving.unwrap_or(compiled.nodes[self.situation.nodes[0] as usize].written.span),
            why,
        )
    }

    /// Gives the assumption that the inputs break, if they do.
    fn prepare(&mut self, state: &[u64]) -> Result<Option<usize>, Refusal> {
        let (rules, extension) = (self.rules, &self.rules.compiled.model.extension);
        let broken = self.enabling.pick_inputs(rules, &mut self.situation)?;
        if broken.is_none() {
            self.enabling.find_edges(rules, &mut self.situation, state)?;
            if !self.enabling.time_can_pass && extension.clocks.tick.is_none() {
                let message =
                    "a machine cannot leave a node before its invariant breaks".to_owned();
                return Err(Refusal::fault(Fault { span: extension.clocks.span, message }));
            } else if rules.compiled.by_edge.is_empty() {
                self.observe()?;
            }
        }
        Ok(broken)
    }

    /// For a growth, it notes the value before the step.
    fn observe(&mut self) -> Result<(), Refusal> {
        let compiled = self.rules.compiled;
        let measures = compiled.model.extension.measures.iter().zip(&compiled.measured);
        for (word, (measure, conditions)) in self.label[FIRST_MEASURE..].iter_mut().zip(measures) {
            *word = match &measure.quantity {
                Quantity::Average(code) => {
                    code.number(self.situation.interpreter.value(code)?).to_bits()
                }
                _ => (0..)
                    .zip(conditions)
                    .map(|(bit, &condition)| u64::from(self.situation.holds(condition)) << bit)
                    .sum(),
            };
        }
        Ok(())
    }

    /// Notes how much each counted expression grows by the step's writes.
    fn observe_growth(&mut self) -> Result<(), Refusal> {
        let measures = &self.rules.compiled.model.extension.measures;
        for (word, measure) in self.label[FIRST_MEASURE..].iter_mut().zip(measures) {
            let (Quantity::Growth(code), interpreter) =
                (&measure.quantity, &mut self.situation.interpreter)
            else {
                continue;
            };
            let before = interpreter.value(code)?;
            self.writes
                .iter_mut()
                .for_each(|write| std::mem::swap(&mut interpreter.values[write.0], &mut write.1));
            let after = interpreter.value(code);
            self.writes
                .iter_mut()
                .rev()
                .for_each(|write| std::mem::swap(&mut interpreter.values[write.0], &mut write.1));
            let growth = match (code.ty, after?) {
                (Type::Real, after) => real(after) - real(before),
                (_, after) => (i128::from(after) - i128::from(before)) as f64,
            };
            *word = growth.to_bits();
        }
        Ok(())
    }

    /// `position` is that of the law in the layout.
    fn start_timer(&mut self, law: &Code, position: usize) -> Result<Timer, Refusal> {
        let (is_continuous, interpreter) =
            (self.rules.is_continuous(), &mut self.situation.interpreter);
        let started = match self.rules.layout.is_hidden[position] {
            true => self.rules.hazards.start(law, position, interpreter),
            false => timers::start(law, interpreter, is_continuous),
        };
        started.map_err(|failure| match failure {
            NoTimer::Fault(fault) => fault.into(),
            NoTimer::Unsolvable => {
                self.outcomes().has_met_endless_draw = false;
                let laws = if is_continuous {
                    "exponential or Erlang"
                } else {
                    "bounded, geometric or exponential"
                };
                Refusal::unsolvable(law.site.0, format!("this time is not {laws}"))
            }
        })
    }

    /// Puts `machine` at `node` in the target, and draws its delay there.
    fn enter(&mut self, machine: usize, node: u32) -> Result<(), Refusal> {
        let Rules { compiled, layout, hazards, .. } = self.rules;
        let timer = match &compiled.nodes[node as usize].written.delay {
            None => Timer::default(),
            Some(delay) => match self.start_timer(&delay.drawn, node as usize)? {
                timer if self.rules.is_continuous() || self.rules.ends_late(timer) => timer,
                timer => timer.after(1, hazards, self.outcomes()),
            },
        };
        layout.nodes[machine].set(&mut self.target, (node - compiled.first_node[machine]).into());
        layout.set_timer(&mut self.target, machine, timer);
        Ok(())
    }

    /// Picks an initial state.
    fn start(&mut self) -> Result<u32, Refusal> {
        let Rules { compiled, layout, freedom, .. } = self.rules;
        let model = compiled.model;
        for (position, (slot, &value)) in
            layout.values.iter().zip(&model.extension.initial).enumerate()
        {
            if let Some(slot) = slot {
                slot.set(&mut self.target, value);
                self.situation.interpreter.values[position] = value;
            }
        }
        for (number, machine) in model.machines.iter().enumerate() {
            let node = machine.initial
                [self.outcomes().one_of(machine.initial.len() as u64, false) as usize];
            self.enter(number, compiled.first_node[number] + node.index() as u32)?;
        }
        for (number, pulse) in compiled.pulses.iter().enumerate().filter(|_| !freedom.inputs) {
            let timer = self.start_timer(&pulse.value, compiled.nodes.len() + number)?;
            layout.set_timer(&mut self.target, model.machines.len() + number, timer);
        }
        Ok(UNSEEN)
    }

    /// Draws, unless that is known, whether the delay of a machine with an enabled edge is over.
    fn draw_end(&mut self, machine: u32) {
        if let Some(chances) = self.rules.chances_of_end(self.situation.timers[machine as usize]) {
            self.ends.push((machine, self.situation.interpreter.draws.coin(chances)));
        }
    }

    /// Those that are enabled once a delay is over, or only the interrupts if the step has drawn that it is not.
    fn enabled_edges(&self, machine: u32) -> Cow<'_, [(u32, f64)]> {
        let edges = &self.enabling.edges[self.enabling.machines[machine as usize].0.clone()];
        if !self.ends.contains(&(machine, false)) {
            return Cow::Borrowed(edges);
        }
        let interrupts =
            || edges.iter().filter(|edge| self.rules.compiled.edges[edge.0 as usize].interrupts);
        let total = accurate_sum(interrupts().map(|edge| edge.1));
        interrupts().map(|&(edge, weight)| (edge, weight / total)).collect()
    }

    fn pick_edge(&mut self, machine: u32) {
        let mut draws = std::mem::take(self.outcomes());
        let (edges, is_free) = (
            self.enabled_edges(machine),
            self.rules.freedom.nodes[self.situation.nodes[machine as usize] as usize],
        );
        let chances = (!is_free).then_some(|option| edges[option as usize].1);
        let picked =
            (!edges.is_empty()).then(|| edges[draws.fork(edges.len() as u64, chances) as usize].0);
        self.moves.extend(picked.map(|edge| (machine, edge)));
        *self.outcomes() = draws;
    }

    /// Fills in `moves`, and says whether time passes in the step.
    fn choose(&mut self) -> bool {
        let Rules { compiled, freedom, .. } = self.rules;
        let extension = &compiled.model.extension;
        if !extension.is_interleaved {
            // The adversary must not see what chance does in the same step.
            for is_free in [true, false] {
                for machine in 0..self.enabling.machines.len() {
                    if self.enabling.machines[machine].1
                        && freedom.nodes[self.situation.nodes[machine] as usize] == is_free
                    {
                        self.draw_end(machine as u32);
                        self.pick_edge(machine as u32);
                    }
                }
            }
            return !self.rules.is_continuous();
        }
        let can_tick = extension.clocks.tick.is_some() && self.enabling.time_can_pass;
        (0..self.enabling.candidates.len())
            .for_each(|position| self.draw_end(self.enabling.candidates[position]));
        let can_move = |stepper: &Self, machine: u32| {
            stepper.ends.is_empty() || !stepper.enabled_edges(machine).is_empty()
        };
        let options =
            self.enabling.candidates.iter().filter(|&&machine| can_move(self, machine)).count()
                as u64
                + u64::from(can_tick);
        let picked = self.outcomes().one_of(options.max(1), freedom.schedule);
        self.turn = self
            .enabling
            .candidates
            .iter()
            .copied()
            .filter(|&machine| can_move(self, machine))
            .nth(picked as usize);
        self.turn.into_iter().for_each(|machine| self.pick_edge(machine));
        if let Some(&(_, edge)) = self.moves.first()
            && let Some(partner) = compiled.twin_of(edge)
        {
            let sends = compiled.edges[edge as usize]
                .written
                .rendezvous
                .as_ref()
                .is_some_and(|own| own.sends);
            self.moves.insert(usize::from(sends), partner);
        }
        if extension.clocks.tick.is_some() {
            can_tick && self.turn.is_none()
        } else {
            !self.rules.is_continuous()
        }
    }

    /// Runs the actions. In lock step each reads the state before the step, and in a rendezvous the
    /// receiver reads what the sender has written.
    fn act(&mut self) -> Result<(), Refusal> {
        let compiled = self.rules.compiled;
        let (extension, count) = (&compiled.model.extension, self.moves.len());
        let group = if extension.is_interleaved { count.max(1) } else { 1 };
        for first in (0..count).step_by(group) {
            for &(_, edge) in &self.moves[first..first + group] {
                let edge = &compiled.edges[edge as usize];
                self.situation.interpreter.run(&edge.written.action)?;
                self.situation.interpreter.run(&compiled.nodes[edge.to as usize].written.entry)?;
            }
            for position in first..first + group {
                let (machine, edge) = self.moves[position];
                self.enter(machine as usize, compiled.edges[edge as usize].to)?;
            }
            let (earlier, writer) = (self.writes.len(), self.moves[first].0);
            self.situation.interpreter.take_back(&mut self.writes);
            self.writers.resize(self.writes.len(), writer);
            for write in &self.writes[earlier..] {
                if let Some(other) =
                    self.writes[..earlier].iter().position(|other| other.0 == write.0)
                {
                    let mut names = [self.writers[other], writer];
                    names.sort_unstable();
                    write_conflict::<()>(
                        extension,
                        *write,
                        names
                            .map(|machine| compiled.model.machines[machine as usize].name.as_str()),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Lets `steps` pass for the timers and clocks that the step has not started anew.
    fn pass_time(&mut self, steps: Word) {
        let Rules { compiled, layout, .. } = self.rules;
        for (number, timer) in
            self.situation.timers.iter().enumerate().filter(|(_, timer)| timer.remaining > 0)
        {
            if self.moves.iter().all(|&(machine, _)| machine as usize != number) {
                let later = match self.ends.iter().find(|end| end.0 as usize == number) {
                    Some((_, true)) => Timer::default(),
                    Some((_, false)) => timer.outlasting(1),
                    None => timer.after(
                        steps,
                        &self.rules.hazards,
                        &mut self.situation.interpreter.draws,
                    ),
                };
                layout.set_timer(&mut self.target, number, later);
            }
        }
        for &(slot, top) in &compiled.clocks {
            let advanced = top.min(self.situation.interpreter.values[slot] + 1);
            layout.values[slot].into_iter().for_each(|slot| slot.set(&mut self.target, advanced));
        }
    }

    /// In continuous time: the next phase of some timer ends. Gives the mean time until then.
    fn sojourn(&mut self) -> f64 {
        let Situation { timers, interpreter, .. } = &mut self.situation;
        let running = || timers.iter().enumerate().filter(|(_, timer)| timer.remaining > 0);
        let (count, total) =
            (running().count() as u64, accurate_sum(running().map(|(_, timer)| timer.rate)));
        let chances = |option: u64| {
            running().nth(option as usize).map_or(0.0, |(_, timer)| timer.rate / total)
        };
        let Some((number, timer)) =
            running().nth(interpreter.draws.fork(count.max(1), Some(chances)) as usize)
        else {
            return 1.0;
        };
        self.rules.layout.set_timer(
            &mut self.target,
            number,
            Timer { remaining: timer.remaining - 1, ..*timer },
        );
        total.recip()
    }

    /// How many steps in a row only count down timers, from a state in which no machine moves.
    fn length_of_wait(&self) -> Word {
        let Situation { timers, interpreter, .. } = &self.situation;
        let is_steady = self.situation.picked().next().is_none()
            && self.enabling.typed.is_empty()
            && self
                .rules
                .compiled
                .clocks
                .iter()
                .all(|&(slot, top)| interpreter.values[slot] == top);
        let until_it_can_end = |(number, &timer): (usize, &Timer)| {
            let is_late = number < self.situation.nodes.len() && self.rules.ends_late(timer);
            (self.rules.hazards.next_end(timer).0 - Word::from(is_late)).max(1)
        };
        let running = timers.iter().enumerate().filter(|(_, timer)| timer.remaining > 0);
        running.map(until_it_can_end).min().filter(|_| is_steady).unwrap_or(1)
    }

    /// Keeps the raised input for the machines that have yet to hear it.
    fn hold_input(&mut self) {
        let (layout, mut is_held) = (&self.rules.layout, false);
        for &machine in &self.enabling.unheard {
            let is_unheard =
                self.turn != Some(machine) && self.moves.iter().all(|moved| moved.0 != machine);
            layout.unheard[machine as usize].set(&mut self.target, is_unheard.into());
            is_held |= is_unheard;
        }
        if layout.held.mask != 0 {
            layout.held.set(
                &mut self.target,
                if is_held { self.enabling.raised[0] as i64 + 1 } else { 0 },
            );
        }
    }

    /// The second half of a step. It changes `target`, and gives the label.
    fn step(&mut self, state: &[u64]) -> Result<u32, Refusal> {
        let rules @ Rules { compiled, layout, .. } = self.rules;
        let (is_quiet, has_ticks) = (
            !self.enabling.is_live && self.enabling.raised.is_empty(),
            compiled.model.extension.clocks.tick.is_some(),
        );
        let is_waiting = is_quiet && self.enabling.due.is_empty() && !has_ticks;
        self.moves.clear();
        self.ends.clear();
        self.writes.clear();
        self.writers.clear();
        self.turn = None;
        let passes_time =
            if is_quiet && !has_ticks { !rules.is_continuous() } else { self.choose() };
        if let Some(path) = self.outcomes().cursor.cut {
            if path >> 63 != 0 {
                return Err(self.unsolvable_here(
                    "too much is left to chance in this step before the adversary chooses"
                        .to_owned(),
                ));
            }
            self.target.copy_from_slice(state);
            layout.path.set(&mut self.target, path as i64);
            return Ok(UNSEEN);
        } else if !compiled.by_edge.is_empty() {
            let watched = self.moves.iter().filter_map(|&(machine, edge)| {
                Some((machine as usize, compiled.edges[edge as usize].watched_name?))
            });
            self.situation.taken = watched.collect();
            self.observe()?;
        }
        self.act()?;
        self.observe_growth()?;
        let wait =
            if is_waiting && passes_time { self.length_of_wait() } else { passes_time.into() };
        for position in 0..self.enabling.due.len() {
            let pulse = self.enabling.due[position];
            let timer =
                self.start_timer(&compiled.pulses[pulse].value, compiled.nodes.len() + pulse)?;
            let timer =
                if passes_time { timer.after(1, &rules.hazards, self.outcomes()) } else { timer };
            layout.set_timer(&mut self.target, self.situation.nodes.len() + pulse, timer);
        }
        if passes_time {
            self.pass_time(wait);
        }
        for &(slot, value, _) in &self.writes {
            layout.values[slot].into_iter().for_each(|slot| slot.set(&mut self.target, value));
        }
        self.hold_input();
        let (duration, steps) = match rules.is_continuous() {
            true if is_waiting => (self.sojourn(), 0.0),
            true => (0.0, f64::from(!is_quiet)),
            false => (wait as f64, wait.max(1) as f64),
        };
        (self.label[0], self.label[1]) = (duration.to_bits(), steps.to_bits());
        Ok(self.labels.number(&self.label))
    }
}
