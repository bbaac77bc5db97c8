//! A complete depth-first search, reduced by stubborn sets and by symmetry.
//!
//! It meets every open goal that can be reached. A *proviso* keeps it from putting off an event for
//! ever: where the reduced steps would close a cycle, it takes all steps.
//!
//! For a formula without `X` it ignores the goals, and stores the steps. Its graph then has, up to stuttering and to
//! symmetry, each run of the model that *makes progress*: one that does not rest for ever in a state
//! where a fair edge is enabled. Every fair run is among those, so the graph can prove a formula.

use super::goals::{DEADLOCK, Path};
use super::meter::Result;
use super::orbits::Orbits;
use super::state_graph::{StateGraph, Step};
use super::stepper::{Inspection, Stepper};
use super::stubborn::StubbornSets;
use crate::system::events::TermId;
use crate::system::events::symmetry::Symmetry;

/// Stubborn sets are judged by their effect during this much work.
const TRIAL_WORK: u64 = 40_000;
/// Sets that leave more than this percentage of the steps cost more than they save.
const MOST_PERCENT_TAKEN: usize = 70;
const LONGEST_PAUSE: u64 = 64 * TRIAL_WORK;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unvisited,
    /// On the stack, with some of its steps left out.
    ReducedOnStack,
    /// No cycle through it puts an event off.
    Settled,
}

/// What the search must keep for formulas.
pub struct Observation {
    pub conditions: Vec<TermId>,
    /// By event: whether a fair run cannot rest for ever while it is enabled.
    pub is_urgent: Vec<bool>,
}

/// Switches stubborn sets off, for longer and longer, while they remove little.
#[derive(Default)]
struct Trial {
    /// In the search's own work.
    start: u64,
    pause: u64,
    enabled: usize,
    taken: usize,
}

impl Trial {
    fn record(&mut self, enabled: usize, taken: usize, now: u64) {
        (self.enabled, self.taken) = (self.enabled + enabled, self.taken + taken);
        if now >= self.start + TRIAL_WORK {
            let pays = 100 * self.taken <= MOST_PERCENT_TAKEN * self.enabled;
            let pause =
                if pays { 0 } else { (2 * self.pause).clamp(TRIAL_WORK / 4, LONGEST_PAUSE) };
            *self = Trial { start: now + pause, pause, enabled: 0, taken: 0 };
        }
    }
}

pub struct DepthFirstSearch<'a> {
    stepper: &'a Stepper<'a>,
    pub graph: StateGraph,
    /// So many of the graph's first states are initial.
    pub starts: u32,
    observation: Option<Observation>,
    stubborn: Option<StubbornSets<'a>>,
    needs_proviso: bool,
    orbits: Option<Orbits<'a>>,
    trial: Trial,
    work: u64,
    has_left_out_steps: bool,
    /// By state.
    marks: Vec<Mark>,
    /// The steps that have been taken, each with the length of `pending` below its successors.
    stack: Vec<(Step, usize)>,
    pending: Vec<Step>,
    found: Inspection,
    chosen: Vec<u32>,
    successors: Vec<u64>,
    steps: Vec<Step>,
}

impl<'a> DepthFirstSearch<'a> {
    /// `symmetry` must keep the `observation`, or without one all open goals.
    pub fn new(
        stepper: &'a Stepper<'a>,
        observation: Option<Observation>,
        uses_stubborn_sets: bool,
        symmetry: Option<&Symmetry>,
    ) -> Result<Self> {
        let model = stepper.model;
        // Where every event counts as a move, stubborn sets alone keep all deadlocks.
        let needs_proviso = observation.is_some()
            || model.goals.open().any(|goal| goal != DEADLOCK)
            || !model.network.extension.steps_take_edges;
        let observed = observation.as_ref().map(|it| &it.conditions[..]);
        let stubborn =
            uses_stubborn_sets.then(|| StubbornSets::new(stepper, observed, !needs_proviso));
        let mut orbits = symmetry.map(|symmetry| Orbits::new(stepper, symmetry));
        let mut starts = stepper.starts.concat();
        orbits.iter_mut().try_for_each(|orbits| orbits.make_canonical(&mut starts))?;
        let graph = StateGraph::new(stepper, &starts);
        let starts = graph.states.len() as u32;
        let (trial, work, stack, found, chosen, successors, steps) = Default::default();
        Ok(DepthFirstSearch {
            stepper,
            graph,
            starts,
            observation,
            stubborn,
            needs_proviso,
            orbits,
            trial,
            work,
            has_left_out_steps: false,
            marks: vec![Mark::Unvisited; starts as usize],
            stack,
            pending: (0..starts).map(|target| Step { event: 0, target }).collect(),
            found,
            chosen,
            successors,
            steps,
        })
    }

    pub fn bytes(&self) -> usize {
        let stacks = size_of_val(&self.stack[..]) + size_of_val(&self.pending[..]);
        let relations = self.stubborn.as_ref().map_or(0, StubbornSets::bytes);
        self.graph.bytes() + self.marks.len() + stacks + relations
    }

    /// Whether it may well end long before a search without reductions.
    pub fn is_reducing(&self) -> bool {
        self.orbits.is_some() || self.stubborn.is_some() && self.trial.pause <= TRIAL_WORK
    }

    pub fn name(&self) -> String {
        let reductions = match (self.has_left_out_steps, self.orbits.is_some()) {
            (true, true) => ", with stubborn sets and symmetry",
            (true, false) => ", with stubborn sets",
            (false, true) => ", with symmetry",
            (false, false) => "",
        };
        format!("depth-first search of {} states{reductions}", self.graph.states.len())
    }

    /// Says whether the search is complete.
    pub fn run(&mut self, until: u64) -> Result<bool> {
        let meter = self.stepper.meter;
        while !self.stepper.should_pause(until) {
            meter.poll(|| self.bytes())?;
            let base = self.stack.last().map_or(0, |top| top.1);
            if self.pending.len() > base
                && let Some(step) = self.pending.pop()
            {
                if self.marks[step.target as usize] == Mark::Unvisited {
                    let before = meter.work();
                    self.stack.push((step, self.pending.len()));
                    self.expand(step.target)?;
                    self.work += meter.work() - before;
                }
            } else if let Some((step, _)) = self.stack.pop() {
                self.marks[step.target as usize] = Mark::Settled;
            } else {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn expand(&mut self, number: u32) -> Result<()> {
        let (stepper, mut found) = (self.stepper, std::mem::take(&mut self.found));
        match self.observation {
            Some(_) => stepper.inspect(&self.graph.states[number], &mut found)?,
            None => stepper.visit(&self.graph.states[number], &mut found, || self.path())?,
        }
        let (state, enabled) = (&self.graph.states[number], &found.enabled);
        let is_urgent =
            |event: u32| self.observation.as_ref().is_none_or(|it| it.is_urgent[event as usize]);
        let can_rest = !enabled.iter().any(|&event| is_urgent(event));
        let stubborn = self.stubborn.as_mut().filter(|_| self.work >= self.trial.start);
        let is_on_trial = stubborn.is_some();
        match stubborn {
            Some(stubborn) => stubborn.choose(state, enabled, is_urgent, &mut self.chosen)?,
            None => self.chosen.clone_from(enabled),
        }
        self.marks[number as usize] = Mark::ReducedOnStack;
        self.take_chosen(number)?;
        if self.chosen.len() < enabled.len() && self.breaks_proviso() {
            self.chosen.clone_from(enabled);
            self.take_chosen(number)?;
        }
        if self.chosen.len() == enabled.len() {
            self.marks[number as usize] = Mark::Settled;
        } else {
            self.has_left_out_steps = true;
        }
        if is_on_trial {
            self.trial.record(enabled.len(), self.chosen.len(), self.work);
        }
        let is_new = |step: &&Step| self.marks[step.target as usize] == Mark::Unvisited;
        self.pending.extend(self.steps.iter().rev().filter(is_new));
        if self.observation.is_some() {
            self.steps
                .extend(can_rest.then_some(Step { event: stepper.model.stay(0), target: number }));
            self.graph.set_steps(number, &self.steps);
        }
        self.found = found;
        Ok(())
    }

    /// Fills `steps`. An event that changes nothing is left out, unless a fair run may go on by it.
    fn take_chosen(&mut self, number: u32) -> Result<()> {
        let (stepper, state) = (self.stepper, &self.graph.states[number]);
        self.steps.clear();
        self.successors.clear();
        for &event in &self.chosen {
            let start = self.successors.len();
            stepper.push_successor(state, event, &mut self.successors)?;
            if self.successors[start..].iter().zip(state).any(|(a, b)| a != b)
                || self.observation.as_ref().is_some_and(|it| it.is_urgent[event as usize])
            {
                self.steps.push(Step { event, target: number });
            } else {
                self.successors.truncate(start);
            }
        }
        self.orbits
            .iter_mut()
            .try_for_each(|orbits| orbits.make_canonical(&mut self.successors))?;
        self.graph.states.insert_all(&self.successors, stepper.meter, |position, target, _| {
            self.steps[position].target = target
        });
        self.marks.resize(self.graph.states.len(), Mark::Unvisited);
        stepper.meter.add(16 + 8 * self.steps.len());
        Ok(())
    }

    /// For goals, a state with all its steps must stay within reach (Holzmann, Godefroid and
    /// Pirottin, 1992). For formulas, each cycle must have one (Peled, 1994).
    fn breaks_proviso(&self) -> bool {
        let closes_cycle = |step: &Step| self.marks[step.target as usize] == Mark::ReducedOnStack;
        match self.observation {
            Some(_) => self.steps.iter().any(closes_cycle),
            None => self.needs_proviso && self.steps.iter().all(closes_cycle),
        }
    }

    /// A run of the model to the state on top of the stack, or to one that is symmetric to it.
    fn path(&self) -> Result<Path> {
        let start = &self.graph.states[self.stack[0].0.target];
        let steps = self.stack[1..].iter().map(|(step, _)| step.event);
        match &self.orbits {
            None => Ok(self.stepper.path(start, steps.collect())),
            Some(orbits) => orbits.path_through(start, steps),
        }
    }
}
