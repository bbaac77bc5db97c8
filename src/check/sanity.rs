//! What can be wrong with a model whatever its properties say: faults, assumptions that cannot be
//! met, states without a fair run, and machines that get stuck.

use std::collections::BTreeMap;

use super::evaluate::Evaluator;
use super::plan::NodeId;
use super::session::Session;
use super::walk::{shortest_run, step_forward};
use super::{Notice, Shows};
use crate::base::limits::Result;
use crate::base::{Diagnostic, Severity, Span};
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::Ending;
use crate::model::{Fairness, Verdict};
use crate::system::{Dialect, System, Wire};

/// The work that looking for stuck machines may take on a small model.
const STUCK_ALLOWANCE: u64 = 200_000;
const MOST_STUCK_WARNINGS: usize = 5;

/// `position` is that of the assumption among all.
pub fn unmet_assumption(position: usize) -> String {
    let others = if position > 0 { ", together with those before it" } else { "" };
    format!(
        "in a reachable state no inputs meet this assumption{others}, so the system cannot take a step"
    )
}

pub fn cut_short_by_faults() -> String {
    format!("`{}` fails, and no run without a fault refutes this property", crate::model::NO_FAULT)
}

impl<'a, G: Graph> Session<'a, G> {
    /// Adds an error for each kind of step in which an expression has no value.
    pub fn check_hazards(&mut self) -> Result<()> {
        let (graph, system) = (self.graph, self.subject.system);
        if system.dialect == Dialect::Program && graph.initial().is_empty() {
            self.outcome.notices.push(
                Diagnostic::error(
                    "the model has no initial state, so every property would be true of nothing",
                )
                .into(),
            );
        }
        if system.static_checks.undefined.is_empty() {
            return Ok(());
        }
        let well_typed = graph.all(
            system
                .static_checks
                .well_typed
                .iter()
                .map(|&wire| graph.holding(wire))
                .collect::<Result<_>>()?,
        )?;
        let mut errors = BTreeMap::new();
        for &hazard in &system.static_checks.undefined {
            let steps = graph.holding(hazard)?;
            if steps.meets(&well_typed)? {
                let found = graph
                    .pick_step(&steps.and(&well_typed)?)
                    .and_then(|step| self.subject.model.hazard(&step));
                let (span, message) = found.map_or(
                    (None, "internal error: a step is wrong only for the engine".to_owned()),
                    |(span, message)| (Some(span), message),
                );
                errors.entry(span).or_insert(message);
            }
        }
        let error = |(span, message): (Option<Span>, String)| {
            Diagnostic::new(
                Severity::Error,
                message,
                span.map(|span| self.subject.sources.locate(span)),
            )
        };
        if !errors.is_empty() {
            // These would also explain a missing initial state.
            self.outcome.notices = errors.into_iter().map(error).map(Notice::from).collect();
        }
        Ok(())
    }

    /// Adds an error if the model is not fit to have its properties checked. Returns the states
    /// that start a fair run, where some do not and that is allowed.
    pub fn check_sanity(&mut self, evaluator: &mut Evaluator<'a, G>) -> Result<Option<G::Set>> {
        if self.subject.system.dialect == Dialect::Program {
            return self.find_fair_states(evaluator);
        }
        self.check_assumptions(&evaluator.universe)?;
        if self.outcome.has_errors() {
            return Ok(None);
        }
        self.look_for_faults(evaluator)?;
        if let Some(no_fault) = &mut self.no_fault {
            evaluator.has_dead_ends = no_fault.verdict == Verdict::Fails;
            if evaluator.has_dead_ends {
                return Ok(None);
            }
            no_fault.verdict = Verdict::Holds;
        }
        self.check_fair_runs(evaluator).map(|()| None)
    }

    fn find_fair_states(&mut self, evaluator: &mut Evaluator<'a, G>) -> Result<Option<G::Set>> {
        let (graph, system) = (self.graph, self.subject.system);
        let dead_ends = if system.behaviour.may_block {
            evaluator.exact(self.goals.deadlock)?
        } else {
            graph.nothing()
        };
        if !dead_ends.is_empty() {
            let message =
                "a reachable state has no successor; CTL and LTL ignore every path that ends there"
                    .to_owned();
            self.report(
                Severity::Warning,
                message,
                None,
                &dead_ends,
                Ending::Plain(Fairness::None),
            );
        } else if system.fairness.declared.is_empty() {
            return Ok(None);
        }
        let fair = evaluator.fair_states(self.goals.everywhere, Fairness::None)?;
        if !fair.meets(&graph.initial())? {
            let kind = if system.fairness.declared.is_empty() { "an endless" } else { "a fair" };
            let place = system
                .fairness
                .declared
                .first()
                .and_then(|first| first.span)
                .map(|span| self.subject.sources.locate(span));
            let message = format!(
                "no initial state starts {kind} run, so every CTL and LTL property would be true of nothing"
            );
            self.outcome.notices.push(Diagnostic::new(Severity::Error, message, place).into());
        }
        Ok((fair != evaluator.universe).then_some(fair))
    }

    pub fn report(
        &mut self,
        severity: Severity,
        message: String,
        span: Option<Span>,
        states: &G::Set,
        ending: Ending,
    ) {
        let place = span.map(|span| self.subject.sources.locate(span));
        let graph = self.graph;
        let wants_trace = self.options.traces || severity == Severity::Error;
        let run =
            wants_trace.then(|| shortest_run(graph, &graph.initial(), &graph.everything(), states));
        let trace = run.and_then(|run| self.replayed(run, ending).ok());
        self.outcome
            .notices
            .push(Notice { diagnostic: Diagnostic::new(severity, message, place), trace });
    }

    /// The steps that the first `count` assumptions allow, whatever the machines do.
    pub fn environment(&self, count: usize) -> Result<G> {
        let assumptions = self.subject.system.behaviour.assumptions[..count]
            .iter()
            .map(|&(wire, _)| self.graph.holding(wire));
        Ok(self.graph.with_other_steps(assumptions.collect::<Result<_>>()?))
    }

    fn check_assumptions(&mut self, reachable: &G::Set) -> Result<()> {
        let assumptions = &self.subject.system.behaviour.assumptions;
        let blocked_by = |count: usize| {
            reachable
                .minus(&self.environment(count)?.predecessors(&self.graph.everything(), reachable)?)
        };
        if assumptions.is_empty() {
            return Ok(());
        }
        let blocked = blocked_by(assumptions.len())?;
        if blocked.is_empty() {
            return Ok(());
        }
        // Blame the first assumption that, with those before it, rules out all inputs.
        let (mut met, mut unmet) = (0, assumptions.len());
        while unmet - met > 1 {
            let middle = met.midpoint(unmet);
            *(if blocked_by(middle)?.is_empty() { &mut met } else { &mut unmet }) = middle;
        }
        let (blocked, message) = (blocked_by(unmet)?, unmet_assumption(met));
        self.report(
            Severity::Error,
            message,
            Some(assumptions[met].1),
            &blocked,
            Ending::Plain(Fairness::None),
        );
        Ok(())
    }

    pub fn look_for_faults(&mut self, evaluator: &mut Evaluator<'a, G>) -> Result<()> {
        let (graph, system) = (self.graph, self.subject.system);
        let is_open =
            self.no_fault.as_ref().is_some_and(|answer| answer.verdict == Verdict::Unknown);
        let Some(fault) = system.behaviour.fault.filter(|_| is_open) else { return Ok(()) };
        let (environment, faults) =
            (self.environment(system.behaviour.assumptions.len())?, graph.holding(fault)?);
        let sources =
            environment.predecessors(&graph.everything(), &faults.and(&evaluator.universe)?)?;
        let Some(mut answer) = self.no_fault.take_if(|_| !sources.is_empty()) else {
            return Ok(());
        };
        answer.verdict = Verdict::Fails;
        if self.options.traces {
            let find = || {
                // A nearer fault may lie outside what has been explored so far.
                let sources = environment.predecessors(&graph.everything(), &faults)?;
                let mut run = shortest_run(graph, &graph.initial(), &graph.everything(), &sources)?;
                let same_state = graph.singleton(run.last())?;
                step_forward(&environment, &mut run, &faults, &same_state).map(|()| run)
            };
            self.attach(&mut answer, find(), Shows::Fault);
        }
        self.no_fault = Some(answer);
        Ok(())
    }

    fn check_fair_runs(&mut self, evaluator: &mut Evaluator<'a, G>) -> Result<()> {
        let constraints = &self.subject.system.fairness.declared;
        let Some(first) = constraints.first() else { return Ok(()) };
        let is_used = |fairness: Fairness| {
            self.goals.goals.iter().any(|goal| goal.claim.property.fairness == fairness)
        };
        let (uses_strong, uses_global) = (is_used(Fairness::Strong), is_used(Fairness::Global));
        let uses_only_global = uses_global && !uses_strong && !is_used(Fairness::None);
        if uses_global {
            let place = first.span.map(|span| self.subject.sources.locate(span));
            self.outcome.notices.push(
                Diagnostic::new(
                    Severity::Warning,
                    "`global` fairness ignores every `<fair>`",
                    place,
                )
                .into(),
            );
        }
        if uses_only_global {
            return Ok(());
        }
        // A run that is fair under `strong` is fair under `none` too.
        let fairness = if uses_strong { Fairness::Strong } else { Fairness::None };
        let (graph, reachable) = (self.graph, evaluator.universe.clone());
        let unfair = reachable.minus(&evaluator.fair_states(self.goals.everywhere, fairness)?)?;
        if unfair.is_empty() {
            return Ok(());
        }
        // Blame the first constraint that, with fair choice and those before it, leaves no run.
        let pairs = evaluator.pairs(fairness)?;
        let (own, choice) = pairs.split_at(constraints.len());
        let mut blamed = (constraints.len() - 1, unfair.clone());
        for count in 1..constraints.len() {
            let core =
                super::fair::fair_core(graph, &unfair, &unfair, &[&own[..count], choice].concat())?;
            let still_unfair = unfair.minus(&graph.ancestors(core.states, &unfair)?)?;
            if !still_unfair.is_empty() {
                blamed = (count - 1, still_unfair);
                break;
            }
        }
        let message = "from a reachable state no run is fair and meets this constraint, which would hide that state".to_owned();
        self.report(
            Severity::Error,
            message,
            constraints[blamed.0].span,
            &blamed.1,
            Ending::Plain(Fairness::None),
        );
        Ok(())
    }

    /// Spends on it no more than the verdicts took, and says so if that is not enough.
    pub fn warn_of_stuck_machines(
        &mut self,
        evaluator: &mut Evaluator<'a, G>,
        work_on_verdicts: u64,
    ) {
        let (graph, goals, system) = (self.graph, self.goals, self.subject.system);
        if goals.stuck.is_empty() || evaluator.has_dead_ends {
            return;
        }
        let (mut found, is_all_reachable) = (Vec::new(), evaluator.is_all_reachable);
        let search = || {
            let going_on = evaluator.going_on(system, goals.deadlock)?;
            for &(variable, stuck) in goals.stuck.iter().take_while(|_| !going_on.is_empty()) {
                let states = evaluator.set(stuck)?.and(&going_on)?;
                found.extend((!states.is_empty()).then_some((variable, states)));
            }
            Ok(())
        };
        let is_complete = is_all_reachable
            && matches!(
                graph.within(STUCK_ALLOWANCE.max(work_on_verdicts / 2), search),
                Ok(Some(()))
            );
        for (variable, states) in found.iter().take(MOST_STUCK_WARNINGS) {
            let message = format!(
                "the machine `{}` can be stuck for ever while others go on",
                system.variables.state[*variable].name
            );
            self.report(Severity::Warning, message, None, states, Ending::Stuck(*variable));
        }
        let mut warn = |message: String| {
            self.outcome.notices.push(Diagnostic::new(Severity::Warning, message, None).into())
        };
        if found.len() > MOST_STUCK_WARNINGS {
            warn(format!("{} more machines can be stuck", found.len() - MOST_STUCK_WARNINGS));
        }
        if !is_complete {
            warn("this model is large, so not every machine was tried for being stuck; `csmv analyze` tries them all".to_owned());
        }
    }
}

impl<G: Graph> Evaluator<'_, G> {
    /// The states from which the system can come to a halt, as a deadlock or a proper end.
    pub fn can_halt(&mut self, system: &System, deadlock: NodeId) -> Result<G::Set> {
        let terminated =
            self.graph.holding(system.specification.progress.terminated.unwrap_or(Wire::FALSE))?;
        let halts = self.set(deadlock)?.or(&terminated)?.and(&self.universe)?;
        self.graph.ancestors(halts, &self.universe)
    }

    /// The states from which something can go on moving for ever, short of a proper end.
    pub fn going_on(&mut self, system: &System, deadlock: NodeId) -> Result<G::Set> {
        if self.can_halt(system, deadlock)?.is_empty() {
            return Ok(self.universe.clone());
        }
        let terminated =
            self.graph.holding(system.specification.progress.terminated.unwrap_or(Wire::FALSE))?;
        let moves =
            self.graph.holding(system.specification.progress.moves.unwrap_or(Wire::TRUE))?;
        self.graph.exists_globally(&self.universe.minus(&terminated)?, &moves)
    }
}
