//! Checks what can be wrong with a model whatever its properties say: expressions with no value,
//! assumptions that cannot be met, faults, and states that start no fair run.

use std::collections::BTreeMap;

use super::checker::Checker;
use super::evaluator::Evaluator;
use super::fair_hull::{are_always_answerable, fair_hull};
use super::shortest_path::{shortest_run, step_forward};
use crate::base::Span;
use crate::base::limits::{Result, Stop};
use crate::engine::answer::{Answer, Decision, Defect, DefectKind, Obstacle};
use crate::engine::evidence::Shows;
use crate::engine::graph::{Graph, Set};
use crate::engine::problem::{Obligation, Problem};
use crate::model::semantics::Ending;
use crate::model::{Fairness, Verdict};
use crate::system::Dialect;

const PLAIN_RUN: Ending = Ending::Plain(Fairness::None);

/// The evaluators for a well-formed model.
pub struct Evaluators<'a, G: Graph> {
    pub everywhere: Evaluator<'a, G>,
    /// Present only if some reachable state of an SMV program starts no fair run.
    on_fair_runs: Option<Evaluator<'a, G>>,
}

impl<'a, G: Graph> Evaluators<'a, G> {
    pub fn select(&mut self, ignores_fairness: bool) -> &mut Evaluator<'a, G> {
        self.on_fair_runs.as_mut().filter(|_| !ignores_fairness).unwrap_or(&mut self.everywhere)
    }
}

/// The defects that need no search: no initial state, or a step in which an expression has no
/// value. All are fatal.
pub fn static_defects<G: Graph>(graph: &G, problem: Problem<'_>) -> Result<Vec<Defect>> {
    let checks = &problem.system.static_checks;
    let mut messages: BTreeMap<Option<Span>, DefectKind> = BTreeMap::new();
    if !checks.undefined.is_empty() {
        let well_typed = checks.well_typed.iter().map(|&wire| graph.holding(wire));
        let well_typed = graph.all(well_typed.collect::<Result<_>>()?)?;
        for &wire in &checks.undefined {
            let steps = graph.holding(wire)?;
            if steps.meets(&well_typed)? {
                let step = graph.pick_step(&steps.and(&well_typed)?);
                let mismatch = || "an expression lacks a value only for the engine".to_owned();
                match step.and_then(|step| problem.model.hazard(&step)) {
                    Some((span, message)) => {
                        messages.entry(Some(span)).or_insert(DefectKind::Undefined(message))
                    }
                    None => messages.entry(None).or_insert(DefectKind::BrokenEvidence(mismatch())),
                };
            }
        }
    }
    // An expression with no value would explain a missing initial state too.
    if messages.is_empty()
        && problem.system.dialect == Dialect::Program
        && graph.initial().is_empty()
    {
        messages.insert(None, DefectKind::NoInitialState);
    }
    Ok(messages.into_iter().map(|(span, kind)| kind.at(span)).collect())
}

impl<'a, G: Graph> Checker<'a, G> {
    /// Posts the answers to `WellFormed` and `NoFault`. Gives `None` after a fatal defect.
    pub(super) fn check_well_formed(
        &self,
        mut everywhere: Evaluator<'a, G>,
    ) -> Result<Option<Evaluators<'a, G>>> {
        let (mut defects, mut fair_states) = (Vec::new(), None);
        if self.problem.system.dialect == Dialect::Program {
            fair_states = self.find_fair_states(&mut everywhere, &mut defects)?;
        } else if let Some(unmet) = self.find_unmet_assumption(&everywhere.universe)? {
            defects.push(unmet);
        } else {
            everywhere.has_dead_ends = match self.board.verdict(Obligation::NoFault)? {
                Some(verdict) => verdict == Verdict::Fails,
                None => self.find_fault(&everywhere.universe)?,
            };
            if !everywhere.has_dead_ends {
                self.board.post(Obligation::NoFault, Decision::new(Verdict::Holds));
                self.check_fair_runs(&mut everywhere, &mut defects)?;
            }
        }
        let answer = Answer::Defects(defects);
        let is_fatal = answer.is_fatal();
        self.board.post(Obligation::WellFormed, answer);
        self.board.end_phase("assumptions and fairness");
        let on_fair_runs = fair_states.map(|states| self.evaluator(states));
        Ok((!is_fatal).then_some(Evaluators { everywhere, on_fair_runs }))
    }

    /// Gives `defect` a shortest run into `states`.
    pub(super) fn traced(&self, defect: Defect, states: &G::Set, ending: Ending) -> Result<Defect> {
        if !self.problem.evidence.runs_to_warnings && !defect.kind.is_fatal() {
            return Ok(defect);
        }
        let graph = self.graph;
        match self
            .replayed(shortest_run(graph, &graph.initial(), &graph.everything(), states), ending)
        {
            Err(Obstacle::Stopped(Stop::Cancelled)) => Err(Stop::Cancelled),
            trace => Ok(Defect { trace: trace.ok(), ..defect }),
        }
    }

    /// The states of an SMV program that start a fair run, if some do not.
    fn find_fair_states(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        defects: &mut Vec<Defect>,
    ) -> Result<Option<G::Set>> {
        let (graph, system) = (self.graph, self.problem.system);
        let constraints = &system.fairness.declared;
        let dead_ends = if system.behaviour.may_block {
            evaluator.exact(self.goals.deadlock)?
        } else {
            graph.nothing()
        };
        if !dead_ends.is_empty() {
            defects.push(self.traced(DefectKind::DeadEnd.at(None), &dead_ends, PLAIN_RUN)?);
        }
        if !self.problem.needs_fair_runs || dead_ends.is_empty() && constraints.is_empty() {
            return Ok(None);
        }
        let fair = evaluator.fair_states(self.goals.everywhere, Fairness::None)?;
        let (has_constraints, span) =
            (!constraints.is_empty(), constraints.first().and_then(|first| first.span));
        let ignored = graph.initial().minus(&fair)?;
        if !fair.meets(&graph.initial())? {
            defects.push(DefectKind::NoFairRun { has_constraints }.at(span));
        } else if !ignored.is_empty() {
            // With several constraints, the first need not be the one that cannot be met.
            let span = span.filter(|_| constraints.len() == 1);
            let defect = DefectKind::IgnoredInitialState { has_constraints }.at(span);
            defects.push(self.traced(defect, &ignored, PLAIN_RUN)?);
        }
        Ok((fair != evaluator.universe).then_some(fair))
    }

    fn find_unmet_assumption(&self, reachable: &G::Set) -> Result<Option<Defect>> {
        let assumptions = &self.problem.system.behaviour.assumptions;
        let blocked_by = |count: usize| {
            let environment = self.environment(count)?;
            reachable.minus(&environment.predecessors(&self.graph.everything(), reachable)?)
        };
        if assumptions.is_empty() || blocked_by(assumptions.len())?.is_empty() {
            return Ok(None);
        }
        // Blame the first assumption that, with those before it, rules out all inputs.
        let (mut met, mut unmet) = (0, assumptions.len());
        while unmet - met > 1 {
            let middle = met.midpoint(unmet);
            *(if blocked_by(middle)?.is_empty() { &mut met } else { &mut unmet }) = middle;
        }
        let defect = DefectKind::UnmetAssumption(met).at(Some(assumptions[met].1));
        self.traced(defect, &blocked_by(unmet)?, PLAIN_RUN).map(Some)
    }

    /// Whether a step from one of the reachable `states` is a fault. If so, it refutes `NoFault`.
    pub(super) fn find_fault(&self, states: &G::Set) -> Result<bool> {
        let (graph, behaviour) = (self.graph, &self.problem.system.behaviour);
        let Some(fault) = behaviour.fault else { return Ok(false) };
        let (environment, faults) =
            (self.environment(behaviour.assumptions.len())?, graph.holding(fault)?);
        if environment.predecessors(&graph.everything(), &faults.and(states)?)?.is_empty() {
            return Ok(false);
        }
        let mut decision = Decision::new(Verdict::Fails);
        if self.problem.evidence.counterexamples && self.board.is_open(Obligation::NoFault)? {
            let find = || {
                // A nearer fault may lie outside `states`.
                let sources = environment.predecessors(&graph.everything(), &faults)?;
                let mut run = shortest_run(graph, &graph.initial(), &graph.everything(), &sources)?;
                let same_state = graph.singleton(run.last())?;
                step_forward(&environment, &mut run, &faults, &same_state).map(|()| run)
            };
            self.attach(&mut decision, find(), Shows::Fault, Fairness::None);
        }
        self.post_decision(Obligation::NoFault, decision).map(|()| true)
    }

    /// A state from which no run has another tick.
    fn find_time_lock(&self, reachable: &G::Set) -> Result<Option<Defect>> {
        let (graph, ticking) = (self.graph, self.problem.system.fairness.declared[0]);
        let can_tick = graph.predecessors(reachable, &graph.holding(ticking.response)?)?;
        let locked = reachable.minus(&graph.ancestors(can_tick.and(reachable)?, reachable)?)?;
        if locked.is_empty() {
            return Ok(None);
        }
        self.traced(DefectKind::TimeLock.at(ticking.span), &locked, PLAIN_RUN).map(Some)
    }

    /// In a network of machines, every reachable state must start a fair run.
    fn check_fair_runs(
        &self,
        evaluator: &mut Evaluator<'a, G>,
        defects: &mut Vec<Defect>,
    ) -> Result<()> {
        let system = self.problem.system;
        let constraints = &system.fairness.declared;
        let has_ticks = system.behaviour.time.is_some_and(|time| time.has_ticks);
        if has_ticks && let Some(time_lock) = self.find_time_lock(&evaluator.universe)? {
            defects.push(time_lock);
            return Ok(());
        }
        // Where a tick can always follow, a run that picks its steps at random has endless ticks.
        let Some(first) = constraints.get(usize::from(has_ticks)) else { return Ok(()) };
        let is_used = |fairness: Fairness| self.problem.fairness_in_use.contains(&fairness);
        if is_used(Fairness::Global) {
            defects.push(DefectKind::IgnoredConstraints.at(first.span));
            if !is_used(Fairness::Strong) && !is_used(Fairness::None) {
                return Ok(());
            }
        }
        // A run that is fair under `strong` is fair under `none` too.
        let fairness = if is_used(Fairness::Strong) { Fairness::Strong } else { Fairness::None };
        let (graph, reachable) = (self.graph, evaluator.universe.clone());
        // A bottom component is fair to every edge, so only the declared constraints are in doubt.
        if are_always_answerable(graph, &reachable, &evaluator.pairs(Fairness::None)?)? {
            return Ok(());
        }
        let unfair = reachable.minus(&evaluator.fair_states(self.goals.everywhere, fairness)?)?;
        if unfair.is_empty() {
            return Ok(());
        }
        // Blame the first constraint that, with edge fairness and those before it, leaves no run.
        let pairs = evaluator.pairs(fairness)?;
        let (declared, of_edges) = pairs.split_at(constraints.len());
        let (mut blamed, mut blamed_states) = (constraints.len() - 1, unfair.clone());
        for count in 1..constraints.len() {
            let hull =
                fair_hull(graph, &unfair, &unfair, &[&declared[..count], of_edges].concat())?;
            let still_unfair = unfair.minus(&graph.ancestors(hull.states, &unfair)?)?;
            if !still_unfair.is_empty() {
                (blamed, blamed_states) = (count - 1, still_unfair);
                break;
            }
        }
        let defect = DefectKind::UnfairState.at(constraints[blamed].span);
        defects.push(self.traced(defect, &blamed_states, PLAIN_RUN)?);
        Ok(())
    }
}
