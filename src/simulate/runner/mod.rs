//! One run. A step looks only at the machines whose signals, variables or timers have changed, and
//! allocates nothing.

mod recording;

use std::sync::atomic::{AtomicU64, Ordering};

use recording::Recording;

use super::chance::Chance;
use super::gauge::{Gauge, Moment, Sample};
use super::inputs::Inputs;
use super::plan::Plan;
use super::world::World;
use super::{Experiment, Violation};
use crate::base::Span;
use crate::base::limits::{Limits, Stop};
use crate::model::code::real;
use crate::model::semantics::{Done, Fault, Trace, Write, conflict, fault};
use crate::model::{Edge, Guard, NO_DEADLOCK, NO_FAULT};

/// More moves than this at one instant, and some more for each machine, are taken to be endless.
const MOST_MOVES_AT_ONCE: usize = 1_000_000;
const ROUNDS_PER_POLL: u32 = 256;
const NOWHERE: u32 = u32::MAX;

pub enum Halt {
    Stopped(Stop),
    Violated(Box<Violation>),
}

/// What a machine can do.
#[derive(Clone, Copy, Default)]
struct Options {
    any: bool,
    /// Some way is not idle.
    are_live: bool,
}

pub struct Runner<'a> {
    plan: &'a Plan<'a>,
    experiment: &'a Experiment,
    limits: &'a Limits,
    /// Runs after this one are not needed.
    first_halted: &'a AtomicU64,
    world: World<'a>,
    inputs: Inputs,
    gauges: Vec<Gauge>,
    pub steps: u64,
    /// In continuous time: the steps after the warm-up, and the moves since the clock moved.
    counted_steps: u64,
    moves_at_once: usize,
    /// The machines that are being looked at, and the ways that one of them has.
    looking: Vec<u32>,
    enabled: Vec<u32>,
    /// Each machine that moves, its way, and its delay there.
    moves: Vec<(u32, u32, f64)>,
    writes: Vec<Write>,
    /// By slot: the machine that writes it in this step.
    writers: Vec<u32>,
    /// With interleaving: who can be picked; by machine, where it is in that list and whether it
    /// is live; and how many are.
    candidates: Vec<u32>,
    ranks: Vec<(u32, bool)>,
    live: usize,
    /// A machine that some input could move when that was last asked, if nothing has moved since.
    last_alive: (usize, bool),
    recording: Option<Recording>,
}

impl<'a> Runner<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        experiment: &'a Experiment,
        limits: &'a Limits,
        first_halted: &'a AtomicU64,
    ) -> Self {
        Runner {
            plan,
            experiment,
            limits,
            first_halted,
            world: World::new(plan),
            inputs: Inputs::default(),
            gauges: Vec::new(),
            steps: 0,
            counted_steps: 0,
            moves_at_once: 0,
            looking: Vec::new(),
            enabled: Vec::new(),
            moves: Vec::new(),
            writes: Vec::new(),
            writers: vec![NOWHERE; plan.by_slot.len()],
            candidates: Vec::new(),
            ranks: vec![(NOWHERE, false); plan.first_spot.len()],
            live: 0,
            last_alive: (0, false),
            recording: None,
        }
    }

    fn is_continuous(&self) -> bool {
        self.plan.model.extension.continuous.is_some()
    }

    fn violated(&self, property: &str, span: Span, message: String) -> Halt {
        let (property, time) = (property.to_owned(), self.world.now);
        Halt::Violated(Box::new(Violation {
            property,
            message,
            span,
            run: 0,
            time,
            last_steps: Trace::default(),
        }))
    }

    fn faulted(&self, Fault { span, message }: Fault) -> Halt {
        self.violated(NO_FAULT, span, message)
    }

    pub fn run(&mut self, run: u64) -> Result<Vec<Sample>, Halt> {
        let measures = &self.plan.model.extension.measures;
        (self.steps, self.counted_steps, self.moves_at_once, self.live, self.last_alive) =
            (0, 0, 0, 0, (0, false));
        self.inputs.clear();
        self.candidates.clear();
        self.writes.clear();
        self.writers.fill(NOWHERE);
        self.ranks.fill((NOWHERE, false));
        self.gauges.clear();
        self.gauges.resize_with(measures.len(), Gauge::default);
        self.world
            .start(Chance::new(self.experiment.seed, run))
            .map_err(|own| self.faulted(*own))?;
        for round in 0u64.. {
            if round % u64::from(ROUNDS_PER_POLL) == 0 && self.recording.is_none() {
                let is_needless = self.first_halted.load(Ordering::Relaxed) < run;
                if is_needless { Err(Stop::Cancelled) } else { self.limits.poll() }
                    .map_err(Halt::Stopped)?;
            }
            if !self.round()?
                || self.recording.as_ref().is_some_and(|own| self.steps >= own.steps.end)
            {
                break;
            }
        }
        let end = Moment { time: self.experiment.until, ..self.moment() };
        let gauges = self.gauges.iter_mut().zip(measures);
        Ok(gauges
            .map(|(gauge, measure)| gauge.finish(&measure.quantity, end, self.experiment))
            .collect())
    }

    fn moment(&self) -> Moment {
        Moment { time: self.world.now, steps: self.is_continuous().then_some(self.counted_steps) }
    }

    /// A step, or in continuous time a jump of the clock. Says whether the run goes on.
    #[inline]
    fn round(&mut self) -> Result<bool, Halt> {
        let (is_continuous, until) = (self.is_continuous(), self.experiment.until);
        self.inputs.raise(&mut self.world).map_err(|own| self.faulted(*own))?;
        if !self.world.stale[1].is_empty() {
            self.observe()?;
        }
        let is_live = self.choose().map_err(|own| self.faulted(*own))?;
        let is_quiet = !is_live && self.inputs.raised.is_empty();
        if !is_live && self.world.waiting == 0 && !self.last_alive.1 && self.has_ended()? {
            return Ok(false);
        }
        if is_continuous && is_quiet {
            let next = self.world.next_due();
            self.moves_at_once = if next > self.world.now { 0 } else { self.moves_at_once };
            self.world.now = next.min(until);
            return Ok(next < until);
        }
        self.act().map_err(|own| self.faulted(*own))?;
        if self.recording.is_some() {
            self.keep_step();
        }
        self.steps += 1;
        if is_continuous {
            self.counted_steps += u64::from(self.world.now >= self.experiment.warmup);
            self.moves_at_once += self.moves.len().max(1);
        } else if is_quiet && self.plan.coins.is_empty() {
            let kept = self.recording.as_ref().map_or(f64::INFINITY, |own| own.steps.start as f64);
            self.world.now =
                self.world.next_due().min(until.ceil()).min(kept).max(self.world.now + 1.0);
            self.steps = self.world.now as u64;
        } else {
            self.world.now += 1.0;
        }
        self.commit();
        if self.moves_at_once > self.most_moves_at_once() {
            return Err(self.endless());
        }
        Ok(is_continuous || self.world.now < until)
    }

    fn most_moves_at_once(&self) -> usize {
        MOST_MOVES_AT_ONCE + 1000 * self.ranks.len()
    }

    #[cold]
    fn endless(&self) -> Halt {
        let plan = self.plan;
        let moved = self
            .moves
            .iter()
            .map(|own| &plan.ways[own.1 as usize])
            .min_by_key(|way| way.is_idle)
            .map(|way| way.edge.span);
        let pulse = plan
            .pulses
            .iter()
            .min_by_key(|own| own.value.constant() != Some(0))
            .map(|own| own.value.site.0);
        let (span, cure) = match plan.pulses.iter().any(|own| own.value.constant() == Some(0)) {
            true => (pulse, "an input's `every` must be above 0"),
            false => (moved.or(pulse), "a node on the loop needs a `delay`"),
        };
        let message = format!("steps go on for ever and no time passes; {cure}");
        self.violated(NO_FAULT, span.unwrap_or_default(), message)
    }

    #[inline]
    fn observe(&mut self) -> Result<(), Halt> {
        let (plan, moment) = (self.plan, self.moment());
        let mut broken = None;
        while let Some(watcher) = self.world.stale[1].pop() {
            self.world.is_stale[watcher as usize] = false;
            let index = watcher as usize - self.ranks.len();
            if let Some(gauge) = self.gauges.get_mut(index) {
                let quantity = &plan.model.extension.measures[index].quantity;
                let read = gauge.read(
                    quantity,
                    &plan.measured[index],
                    &mut self.world,
                    moment,
                    self.experiment,
                );
                read.map_err(|own| self.faulted(*own))?;
            } else if let (condition, _, wanted) = plan.invariants[index - self.gauges.len()]
                && self.world.holds(condition) != wanted
            {
                broken = broken.into_iter().chain([index - self.gauges.len()]).min();
            }
        }
        let Some((_, property, _)) = broken.map(|index| plan.invariants[index]) else {
            return Ok(());
        };
        let raised: Vec<&str> =
            self.inputs.raised.iter().map(|&id| plan.model.signals[id].name.as_str()).collect();
        let inputs = if raised.is_empty() {
            String::new()
        } else {
            format!(", with the inputs {}", raised.join(" "))
        };
        Err(self.violated(
            &property.name,
            property.span.unwrap_or_default(),
            format!("`{}` is broken{inputs}", property.text),
        ))
    }

    /// Lists a machine's enabled ways in `enabled`.
    #[inline(always)]
    fn options(&mut self, machine: u32) -> Done<Options> {
        let (plan, standing) = (self.plan, self.world.machines[machine as usize]);
        let (spot, mut options) = (&plan.spots[standing.spot as usize], Options::default());
        self.enabled.clear();
        for (index, way) in spot.ways.clone().zip(&plan.ways[spot.ways.clone()]) {
            if (way.interrupts || !standing.is_waiting)
                && self
                    .world
                    .enables(way.condition)
                    .or_else(|fault| self.excuse(way.edge, fault))?
            {
                self.enabled.push(index as u32);
                options = Options { any: true, are_live: options.are_live || !way.is_idle };
            }
        }
        if spot.must_move && !options.any && !standing.is_waiting {
            let name = &plan.model.machines[machine as usize].name;
            return fault(
                spot.node.span,
                format!("`{name}` has no enabled edge at `{}`", spot.node.name),
            );
        }
        Ok(options)
    }

    /// A guard that has no value does not matter if another guard of the same edge is true.
    #[cold]
    fn excuse(&mut self, edge: &Edge, fault: Box<Fault>) -> Done<bool> {
        let is_true =
            |guard: &Guard| matches!(guard.decide(&mut |atom| self.world.atom(atom)), Ok(true));
        if edge.guards.iter().any(is_true) { Ok(false) } else { Err(fault) }
    }

    /// One of `enabled`, in proportion to its weight.
    #[inline(always)]
    fn pick_way(&mut self) -> Done<u32> {
        if let [only] = self.enabled[..] { Ok(only) } else { self.weigh_ways() }
    }

    #[inline(never)]
    fn weigh_ways(&mut self) -> Done<u32> {
        let (plan, interpreter) = (self.plan, &mut self.world.interpreter);
        let unit = interpreter.dice.unit();
        let mut weight = |way: u32| {
            plan.ways[way as usize].weight.map_or(Ok(1.0), |own| interpreter.value(own).map(real))
        };
        let mut rest = unit * self.enabled.iter().map(|&way| weight(way)).sum::<Done<f64>>()?;
        for &way in &self.enabled {
            rest -= weight(way)?;
            if rest < 0.0 {
                return Ok(way);
            }
        }
        Ok(self.enabled[self.enabled.len() - 1])
    }

    /// Fills `moves`, and says whether any machine has a way that is not idle.
    #[inline]
    fn choose(&mut self) -> Done<bool> {
        self.moves.clear();
        self.looking.clear();
        std::mem::swap(&mut self.looking, &mut self.world.stale[0]);
        let is_interleaved = self.plan.model.extension.is_interleaved;
        for position in 0..self.looking.len() {
            let machine = self.looking[position];
            self.world.is_stale[machine as usize] = false;
            let options = self.options(machine)?;
            if is_interleaved {
                self.rank(machine, options);
            } else if options.are_live {
                let way = self.pick_way()?;
                self.moves.push((machine, way, 0.0));
            }
        }
        if !is_interleaved {
            return Ok(!self.moves.is_empty());
        }
        if !self.candidates.is_empty() {
            let machine = loop {
                let drawn =
                    self.candidates[self.world.interpreter.dice.below(self.candidates.len())];
                if !self.inputs.would_hear_again(drawn, &self.world) {
                    break drawn;
                }
            };
            self.inputs.unheard.retain(|own| own.1 != machine);
            self.world.wake(machine);
            if self.options(machine)?.any {
                let way = self.pick_way()?;
                self.moves.push((machine, way, 0.0));
            }
        }
        Ok(self.live > 0)
    }

    /// Keeps `candidates` up to date.
    fn rank(&mut self, machine: u32, options: Options) {
        let is_candidate = match self.is_continuous() {
            true => options.are_live || self.inputs.unheard.iter().any(|own| own.1 == machine),
            false => options.any,
        };
        let (mut rank, was_live) = self.ranks[machine as usize];
        self.live = self.live + usize::from(options.are_live) - usize::from(was_live);
        if is_candidate && rank == NOWHERE {
            rank = self.candidates.len() as u32;
            self.candidates.push(machine);
        } else if !is_candidate && rank != NOWHERE {
            self.candidates.swap_remove(rank as usize);
            self.candidates
                .get(rank as usize)
                .into_iter()
                .for_each(|&moved| self.ranks[moved as usize].0 = rank);
            rank = NOWHERE;
        }
        self.ranks[machine as usize] = (rank, options.are_live);
    }

    /// Runs the actions, each on the state before the step, and changes nothing yet.
    #[inline]
    fn act(&mut self) -> Done<()> {
        let plan = self.plan;
        for (machine, way, delay) in &mut self.moves {
            let (way, earlier) = (&plan.ways[*way as usize], self.writes.len());
            self.world.interpreter.run(&way.edge.action)?;
            self.world.interpreter.run(&plan.spots[way.to as usize].node.entry)?;
            *delay = self.world.draw_delay(way.to)?;
            self.world.interpreter.take_back(&mut self.writes);
            for write in &self.writes[earlier..] {
                let first = std::mem::replace(&mut self.writers[write.0], *machine);
                if first != NOWHERE {
                    let names = [first.min(*machine), first.max(*machine)]
                        .map(|own| plan.model.machines[own as usize].name.as_str());
                    return conflict(&plan.model.extension, *write, names);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn commit(&mut self) {
        for &(machine, way, delay) in &self.moves {
            if delay > 0.0 && self.plan.spots[self.plan.ways[way as usize].to as usize].is_deaf {
                self.world.put_to_sleep(machine as usize);
            }
        }
        for &(slot, value, _) in &self.writes {
            self.writers[slot] = NOWHERE;
            self.world.write(slot, value);
        }
        self.writes.clear();
        for &(machine, way, delay) in &self.moves {
            self.world.enter(machine as usize, self.plan.ways[way as usize].to, delay);
            self.last_alive.1 = false;
        }
        if !self.inputs.raised.is_empty() {
            self.inputs.lower(&mut self.world);
        }
    }

    /// Whether some inputs could make a machine move, or could make it fail to.
    fn may_move(&mut self, machine: usize) -> bool {
        let (plan, world) = (self.plan, &mut self.world);
        let spot = &plan.spots[world.machines[machine].spot as usize];
        let mut is_settled = !spot.must_move;
        for way in &plan.ways[spot.ways.clone()] {
            let value = way.condition.guard.decide(&mut |atom| world.atom_given(atom, &[]));
            if value != Ok(false) && !way.is_idle && world.can_be_met(way.condition.guard) {
                return true;
            }
            is_settled |= value == Ok(true);
        }
        !is_settled
    }

    /// For a state in which no machine waits out a delay or has a live way.
    fn has_ended(&mut self) -> Result<bool, Halt> {
        let (machines, first) = (self.ranks.len(), self.last_alive.0);
        let alive = (first..machines).chain(0..first).find(|&machine| self.may_move(machine));
        self.last_alive = (alive.unwrap_or(first), true);
        if alive.is_none() && self.plan.watches_deadlock && !self.world.is_terminated() {
            let nodes =
                self.world.machines.iter().map(|own| self.plan.spots[own.spot as usize].node);
            let span =
                nodes.min_by_key(|node| node.is_final).map(|node| node.span).unwrap_or_default();
            let message = "the run has reached a dead end: no machine can move again; if that is meant, mark the node `final`, or write `<deadlock check=\"false\"/>`";
            return Err(self.violated(NO_DEADLOCK, span, message.to_owned()));
        }
        Ok(alive.is_none() && !self.plan.observes_inputs)
    }
}
