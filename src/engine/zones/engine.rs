//! The zone engine as a member of a portfolio: which searches answer which obligation.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use super::meter::Meter;
use super::monitor::Monitor;
use super::query::{Goal, Query, Scope};
use super::refinement::{ZoneTuning, find};
use super::run::FoundRun;
use crate::base::cancellation::enforcing;
use crate::base::limits::{Result, Stop};
use crate::engine::Engine;
use crate::engine::answer::{
    Answer, Caveat, Decision, Defect, DefectKind, MOST_STUCK_WARNINGS, Unchecked,
};
use crate::engine::evidence::{Counterexample, Shows};
use crate::engine::linear::Linear;
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};
use crate::model::semantics::{Ending, NetworkRun, replay_states};
use crate::model::{Atom, Fairness, Formula, MachineId, Network, Verdict};
use crate::system::Claim;

/// A property that needs more work than this waits for the others, and then gets a multiple.
const FIRST_ALLOWANCE: u64 = 2_000_000;
const ALLOWANCE_GROWTH: u64 = 16;
const STUCK_ALLOWANCE: u64 = 1_500_000;
/// The other engines get this much work for what zones do only in part, unless the times are long.
const WAIT_FOR_OTHERS: u64 = 8_000_000;

#[derive(Clone, Copy)]
pub struct ZoneEngine<'a> {
    /// It must be finite-state.
    pub model: &'a Network,
    pub tuning: ZoneTuning,
    /// It gets this many times the share of the cores that its schedule says, for a while.
    pub boost: u64,
}

impl Engine for ZoneEngine<'_> {
    fn name(&self) -> String {
        "zones".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        let ZoneEngine { model, tuning, boost } = *self;
        if model.extension.steps_take_edges {
            return Ok(());
        }
        let is_fault_free = problem.system.behaviour.fault.is_none();
        let meter = Meter::new(board.limits(), boost);
        let mut check = ZoneCheck {
            model,
            tuning,
            problem,
            board,
            meter,
            is_fault_free,
            patience: WAIT_FOR_OTHERS / boost,
            listed_timers: RefCell::default(),
            is_free_of_time_locks: Cell::new(false),
        };
        match check.run() {
            Err(Stop::Inexact | Stop::Unsupported) => Ok(()),
            result => result,
        }
    }
}

/// One run of the engine on a problem.
pub struct ZoneCheck<'a> {
    pub model: &'a Network,
    tuning: ZoneTuning,
    pub problem: Problem<'a>,
    pub board: &'a Board,
    pub meter: Meter,
    pub is_fault_free: bool,
    /// Until when the other engines may give a fuller answer.
    patience: u64,
    listed_timers: RefCell<BTreeSet<&'a str>>,
    /// That has been shown, of a model with ticks.
    is_free_of_time_locks: Cell<bool>,
}

impl ZoneCheck<'_> {
    fn run(&mut self) -> Result<()> {
        if !self.is_fault_free {
            self.is_fault_free = self.check_faults()?;
        }
        if !self.check_well_formed()? {
            return Ok(());
        }
        if self.is_fault_free {
            self.check_stuck_machines()?;
        }
        let mut waiting: Vec<&Claim> = self.problem.system.specification.claims.iter().collect();
        let (mut allowance, mut without_tree) = (FIRST_ALLOWANCE, Vec::new());
        while !waiting.is_empty() {
            let (claims, mut position) = (std::mem::take(&mut waiting), 0);
            for claim in &claims {
                position += 1;
                let holds_up_nothing = position == claims.len() && waiting.is_empty();
                self.meter.allow(if holds_up_nothing { u64::MAX } else { allowance });
                let obligation = Obligation::Property(claim.number);
                match self.board.work_on(&[obligation], || self.decide(claim)) {
                    Ok(Some(decision)) if self.lacks_tree(&decision) => {
                        self.board.post_provisional(obligation, decision.clone());
                        without_tree.push((obligation, decision));
                    }
                    Ok(Some(decision)) => self.board.post(obligation, decision),
                    Ok(None) | Err(Stop::Inexact | Stop::Unsupported) => {}
                    Err(Stop::Effort) => waiting.push(claim),
                    Err(Stop::Memory) => {
                        self.board.post_provisional(obligation, Answer::GaveUp(Stop::Memory))
                    }
                    Err(stop) => return Err(stop),
                }
                self.board.end_phase(&claim.property.name);
            }
            allowance = allowance.saturating_mul(ALLOWANCE_GROWTH);
        }
        self.measure_distances()?;
        if !without_tree.is_empty() {
            self.board.stand_by_until(self.patience)?;
        }
        without_tree
            .into_iter()
            .for_each(|(obligation, decision)| self.board.post(obligation, decision));
        self.settle_fair_runs()
    }

    fn measure_distances(&self) -> Result<()> {
        self.meter.allow(u64::MAX);
        for (position, asked) in self.problem.system.specification.distances.iter().enumerate() {
            let Some(distance) = self.model.distance_named(&asked.name) else { continue };
            let obligation = Obligation::Distance(position);
            self.problem.say(|| format!("computing {}", distance.name));
            match self.board.work_on(&[obligation], || self.measure(distance)) {
                Ok(Some(measured)) => {
                    self.board.post(obligation, Answer::Distance(Box::new(measured)))
                }
                Ok(None) | Err(Stop::Inexact | Stop::Unsupported | Stop::Effort | Stop::Memory) => {
                }
                Err(stop) => return Err(stop),
            }
            self.board.end_phase(&distance.name);
        }
        Ok(())
    }

    /// Whether it is a failure that no single run shows.
    fn lacks_tree(&self, decision: &Decision) -> bool {
        self.problem.evidence.counterexamples
            && decision.verdict == Verdict::Fails
            && decision.counterexamples.iter().all(|run| run.shows == Shows::StateAtFault)
    }

    /// A run that meets `goal` and that the reference semantics has replayed, if there is any.
    pub fn find(
        &self,
        goal: Goal<'_>,
        fairness: Fairness,
        shows: Shows,
    ) -> Result<Option<Counterexample>> {
        let (model, is_fault_free) = (self.model, self.is_fault_free);
        let query =
            Query { model, goal, is_fault_free, has_fair_edges: fairness == Fairness::Strong };
        let replay = |FoundRun { run, open_loop }: FoundRun| {
            let replay = || replay_states(model, run, shows.ending(fairness));
            let trace =
                enforcing(&self.board.limits().for_replay(), replay)?.map_err(|_| Stop::Inexact)?;
            Ok(Counterexample { trace, shows: open_loop.map_or(shows, Shows::OpenLoop) })
        };
        find(query, self.tuning, &self.meter, &|timer| self.post_listed_timer(timer), &replay)
    }

    /// Whether `variant`, which has no more steps than the model, meets `goal`.
    pub fn is_met_in(&self, variant: &Network, goal: Goal<'_>) -> Result<bool> {
        let is_fault_free = self.is_fault_free;
        let query = Query { model: variant, goal, is_fault_free, has_fair_edges: false };
        Ok(find(query, self.tuning, &self.meter, &|_| {}, &|_| Ok(()))?.is_some())
    }

    fn post_listed_timer(&self, variable: usize) {
        let mut listed = self.listed_timers.borrow_mut();
        if listed.insert(&self.model.extension.variables[variable].name) {
            let names = listed.iter().map(|&name| name.to_owned()).collect();
            self.board.post_provisional(Obligation::ListedTimers, Answer::Variables(names));
        }
    }

    pub fn refuted_by(&self, run: Counterexample) -> Decision {
        let counterexamples = Vec::from_iter(self.problem.evidence.counterexamples.then_some(run));
        Decision { counterexamples, ..Decision::new(Verdict::Fails) }
    }

    /// The decision where no run refutes a property.
    pub fn unrefuted(&self) -> Decision {
        match self.is_fault_free {
            true => Decision::new(Verdict::Holds),
            false => Decision::unknown(Caveat::CutShortByFaults),
        }
    }

    fn check_stuck_machines(&self) -> Result<()> {
        self.meter.allow(STUCK_ALLOWANCE);
        match self.board.work_on(&[Obligation::StuckMachines], || self.stuck_machines()) {
            Ok(Some(defects)) => {
                self.board.post(Obligation::StuckMachines, Answer::Defects(defects))
            }
            Ok(_) | Err(Stop::Inexact | Stop::Unsupported | Stop::Effort | Stop::Memory) => self
                .board
                .post_provisional(Obligation::StuckMachines, DefectKind::StuckMachinesUnchecked),
            Err(stop) => return Err(stop),
        }
        self.board.end_phase("stuck machines");
        Ok(())
    }

    fn stuck_machines(&self) -> Result<Vec<Defect>> {
        let (model, candidates) = (self.model, &self.problem.system.specification.progress.stuck);
        let all =
            Vec::from_iter(candidates.iter().map(|&(machine, _)| MachineId::from_index(machine)));
        let find = |goal: Goal<'_>| self.find(goal, Fairness::None, Shows::Violation);
        if find(Goal::Stuck(&all))?.is_none() {
            return Ok(Vec::new());
        }
        // A stuck machine counts only while others go on, as they do where nothing can end.
        let can_end =
            model.machines.iter().flat_map(|machine| &machine.nodes).any(|node| node.is_final);
        if can_end || find(Goal::Deadlock)?.is_some() {
            return Err(Stop::Unsupported);
        }
        let mut defects = Vec::new();
        for id in all {
            let Some(found) = find(Goal::Stuck(&[id]))? else { continue };
            let run = NetworkRun::from_trace(model, &found.trace);
            let trace = run
                .and_then(|run| replay_states(model, run, Ending::Stuck(id.index())))
                .map_err(|_| Stop::Inexact)?;
            let kind = DefectKind::StuckMachine(model.machines[id].name.clone());
            defects.push(Defect {
                kind,
                span: None,
                trace: self.problem.evidence.runs_to_warnings.then_some(trace),
            });
        }
        let more = defects.drain(MOST_STUCK_WARNINGS.min(defects.len())..).count();
        defects.extend((more > 0).then(|| DefectKind::MoreStuckMachines(more).at(None)));
        Ok(defects)
    }

    /// Says whether the model is free of faults.
    fn check_faults(&self) -> Result<bool> {
        self.problem.say(|| "looking for faults".to_owned());
        let found = self.board.work_on(&[Obligation::NoFault], || {
            self.find(Goal::Fault, Fairness::None, Shows::Fault)
        })?;
        self.board.end_phase("faults");
        let Some(found) = found else {
            return Ok(self.board.verdict(Obligation::NoFault)? == Some(Verdict::Holds));
        };
        let is_fault_free = found.is_none();
        let decision = found.map_or(Decision::new(Verdict::Holds), |run| self.refuted_by(run));
        self.board.post(Obligation::NoFault, decision);
        Ok(is_fault_free)
    }

    /// Says whether the model may be well formed.
    fn check_well_formed(&self) -> Result<bool> {
        let model = self.model;
        let checked = self.board.work_on(&[Obligation::WellFormed], || {
            let clocks = &model.extension.clocks;
            for (position, assumption) in model.assumptions.iter().enumerate() {
                // Any step that is no tick meets this one.
                if clocks.tick.is_some() && clocks.is_of_invariants(assumption) {
                    continue;
                }
                let goal = Goal::UnmetAssumption(position);
                if let Some(run) = self.find(goal, Fairness::None, Shows::Violation)? {
                    let kind = DefectKind::UnmetAssumption(position);
                    return Ok(Some(vec![Defect {
                        kind,
                        span: Some(assumption.span),
                        trace: Some(run.trace),
                    }]));
                }
            }
            if clocks.tick.is_some() {
                return self.defects_of_time();
            }
            if self.can_inputs_meet_constraints()? { Ok(Some(Vec::new())) } else { Ok(None) }
        })?;
        let Some(Some(defects)) = checked else { return Ok(true) };
        let is_well_formed = defects.is_empty();
        self.board.post(Obligation::WellFormed, Answer::Defects(defects));
        Ok(is_well_formed)
    }

    /// For a model with ticks. `None` if that does not settle whether it is well formed.
    fn defects_of_time(&self) -> Result<Option<Vec<Defect>>> {
        // Faults end runs, and no engine then asks how those go on.
        if !self.is_fault_free {
            return Ok(Some(Vec::new()));
        }
        let span = Some(self.model.extension.clocks.span);
        match self.find_time_lock() {
            Ok(None) => self.is_free_of_time_locks.set(true),
            Ok(trace) => return Ok(Some(vec![Defect { kind: DefectKind::TimeLock, span, trace }])),
            Err(Stop::Inexact | Stop::Unsupported) => return Ok(None),
            Err(stop) => return Err(stop),
        }
        Ok((self.model.constraints.len() == 1).then(Vec::new))
    }

    /// The other engines get some time to check that every state starts a fair run. After that, a
    /// warning says that only one such run is known.
    fn settle_fair_runs(&self) -> Result<()> {
        let is_used = |fairness: Fairness| self.problem.fairness_in_use.contains(&fairness);
        let may_lock =
            self.model.extension.clocks.tick.is_some() && !self.is_free_of_time_locks.get();
        if !self.is_fault_free || may_lock || is_used(Fairness::Global) {
            return Ok(());
        }
        let fairness = if is_used(Fairness::Strong) { Fairness::Strong } else { Fairness::None };
        self.board.work_on(&[Obligation::WellFormed], || {
            if let Some(defects) = self.unfair_states()? {
                self.board.post(Obligation::WellFormed, Answer::Defects(defects));
            } else if self.find_run(&Linear::for_ever(), fairness, Shows::Witness)?.is_some() {
                self.board.stand_by_until(self.patience)?;
                self.board.post(
                    Obligation::WellFormed,
                    DefectKind::FairRunsUnchecked(Unchecked::LongTimes),
                );
            }
            Ok(())
        })?;
        Ok(())
    }

    /// No defect if every state can lead to a step that meets each `<fair>` guard. `None` if in doubt.
    fn unfair_states(&self) -> Result<Option<Vec<Defect>>> {
        let everywhere = Formula::constant(true);
        // The first constraint of a model with ticks can be met, since it has no time-lock.
        for fair in self.model.constraints.iter().skip(self.is_free_of_time_locks.get().into()) {
            let monitor = Monitor::new(&Linear::eventually(fair.guard.clone()));
            self.meter.allow(ALLOWANCE_GROWTH * FIRST_ALLOWANCE);
            let trap = self.find(
                Goal::NoWayTo(&monitor, Scope::Where(&everywhere)),
                Fairness::None,
                Shows::Violation,
            );
            self.meter.allow(u64::MAX);
            match trap {
                Ok(None) => {}
                Ok(Some(run)) if fair.condition == everywhere => {
                    let defect = Defect {
                        kind: DefectKind::UnfairState,
                        span: Some(fair.span),
                        trace: Some(run.trace),
                    };
                    return Ok(Some(vec![defect]));
                }
                Ok(_) | Err(Stop::Inexact | Stop::Unsupported | Stop::Effort | Stop::Memory) => {
                    return Ok(None);
                }
                Err(stop) => return Err(stop),
            }
        }
        Ok(Some(Vec::new()))
    }

    /// Whether every run can be continued to a fair one. A run that picks its steps at random is
    /// fair to the edges, and to a `<fair>` element that the inputs can meet in every state.
    fn can_inputs_meet_constraints(&self) -> Result<bool> {
        let model = self.model;
        if model.constraints.is_empty() {
            return Ok(true);
        } else if !self.is_fault_free || self.problem.fairness_in_use.contains(&Fairness::Global) {
            return Ok(false);
        }
        let emitters = model.emitters();
        let is_input =
            |atom: &Atom| matches!(*atom, Atom::Signal(id) if emitters[id.index()].is_empty());
        let assumptions = || model.assumptions.iter().map(|assumption| &assumption.guard);
        let guards = model.constraints.iter().map(|fair| &fair.guard);
        if !guards.clone().chain(assumptions()).flat_map(Formula::atoms).all(is_input) {
            return Ok(false);
        }
        for guard in guards {
            if self.find_run(&Linear::Now(guard.clone()), Fairness::None, Shows::Witness)?.is_none()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn find_run(
        &self,
        formula: &Linear,
        fairness: Fairness,
        shows: Shows,
    ) -> Result<Option<Counterexample>> {
        self.find(Goal::Run(&Monitor::new(formula)), fairness, shows)
    }
}
