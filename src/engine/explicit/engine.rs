//! The explicit engine as a member of a portfolio.
//!
//! Its search decides invariants and faults as it goes. Everything else is decided on the graph
//! that the search has found, by the same fixpoint algorithms that the BDD engine uses.

use super::graph::{ExplicitGraph, MOST_MEMORY_BITS};
use super::rules::Rules;
use super::search::{Findings, Search, SearchTuning};
use super::store::{Kind, Store, store};
use super::stored_graph::{StoredGraph, StoredGraphReplay};
use super::targets::Targets;
use super::{Halt, Result};
use crate::base::cancellation::enforcing;
use crate::base::limits::{self, Limits, Stop};
use crate::engine::Engine;
use crate::engine::answer::{
    Answer, Caveat, Decision, Defect, DefectKind, MOST_TRACE_STEPS, Obstacle, Unchecked,
};
use crate::engine::evidence::{Counterexample, Shows, Steps};
use crate::engine::fixpoint::{Checker, FormulaDag, Goals, Reachability};
use crate::engine::graph::Graph;
use crate::engine::portfolio::Board;
use crate::engine::problem::{Obligation, Problem};
use crate::model::compiled_guard::GuardCompiler;
use crate::model::semantics::{Ending, NetworkRun, Trace, replay_states};
use crate::model::{
    Atom, Fairness, Field, Formula, Guard, Network, NotFinite, Operator, Property, TypedInput,
    Verdict, signals_in,
};
use crate::system::System;
use crate::system::explicit::{
    Facts, labelled_like, labelled_system, may_fault, needs_edge_fairness,
};

/// The work that may go into the graph of a small model whose verdicts are known without it.
const SPLITS_FOR_EXTRAS: u64 = 200_000;

#[derive(Clone, Copy, Default)]
pub struct ExplicitSettings {
    pub store: Kind,
    /// The memory that a store which sizes itself is to take.
    pub room: u64,
    pub tuning: SearchTuning,
}

/// A model with the system that this engine checks. That system has no transition relation: its
/// bits are facts with which the engine labels the states and steps that it finds.
pub struct LabelledModel {
    fields: Vec<Field>,
    pub system: System,
    facts: Facts,
}

impl LabelledModel {
    /// For all properties and distances of `model`.
    pub fn new(model: &Network) -> std::result::Result<Self, NotFinite> {
        let (fields, numbers) =
            (model.unbounded_fields()?, Vec::from_iter(0..model.properties.len()));
        let distances = Vec::from_iter(&model.distances);
        let (system, facts) =
            labelled_system(model, &fields, &numbers, &distances, may_fault(model));
        Ok(LabelledModel { fields, system, facts })
    }

    /// For what `system` asks.
    fn like(model: &Network, system: &System) -> Option<Self> {
        let fields = model.unbounded_fields().ok()?;
        let (system, facts) = labelled_like(model, &fields, system);
        Some(LabelledModel { fields, system, facts })
    }
}

/// Whether the explicit engine decides all properties, and at little cost for each edge.
pub fn suits_the_explicit_engine(model: &Network) -> bool {
    const MOST_INPUTS: usize = 32;
    let is_affordable = |formula: &Formula<Atom>| {
        let has_state_quantifier = formula.any(&|part| {
            matches!(part.operator(), Some(Operator::AllStates(_) | Operator::SomeState(_)))
        });
        !has_state_quantifier
            && signals_in([formula]).iter().filter(|&&id| model.signals[id].is_input).count() <= 4
    };
    if needs_edge_fairness(model, &model.properties)
        || model.extension.inputs.iter().map(TypedInput::bits).sum::<usize>() > MOST_INPUTS
        || model.inputs().count() > MOST_INPUTS
        || !model.properties.iter().all(|property| is_affordable(&property.formula))
    {
        return false;
    }
    let (system, _) =
        labelled_system(model, &[], &Vec::from_iter(0..model.properties.len()), &[], true);
    let mut dag = FormulaDag::new(&system.circuit);
    let mut properties = system.specification.claims.iter().map(|claim| &claim.property);
    properties.all(|property| dag.formula(&property.formula, property.fairness).is_ok())
        && dag.memory_bits < MOST_MEMORY_BITS - 2
}

/// For `AG p`, two targets: what refutes it, and what keeps it from being vacuous.
fn targets_of(model: &Network, property: &Property<Atom>) -> Option<[Guard; 2]> {
    let formula = &property.formula;
    let body = formula.as_invariant().filter(|body| GuardCompiler::can_compile(body))?;
    // Whether a state is a deadlock is known only after its steps.
    let tests_inputs = model.tests_a_step(body);
    let premises: Vec<Guard> = formula.premises().into_iter().cloned().collect();
    let premise = match premises.is_empty() {
        true => Formula::constant(true),
        false => Formula::Apply(Operator::Or, premises),
    };
    (!tests_inputs || !body.atoms().any(|atom| *atom == Atom::Deadlock))
        .then(|| [body.clone().under(Operator::Not), premise])
}

pub struct ExplicitEngine<'a> {
    pub model: &'a Network,
    /// If the caller has it already.
    pub labelled: Option<&'a LabelledModel>,
    pub settings: ExplicitSettings,
}

/// An obligation that the search can discharge by itself.
#[derive(Clone, Copy)]
struct Invariant {
    obligation: Obligation,
    /// The target that refutes it; the next one is its premise. `None` stands for a fault.
    target: Option<usize>,
    shows: Shows,
    fairness: Fairness,
}

impl Invariant {
    /// The position of the first state that refutes it.
    fn violation(&self, findings: &Findings) -> Option<u64> {
        self.target.map_or(findings.fault, |target| findings.hits[target])
    }
}

/// One run of the engine on a problem.
struct ExplicitCheck<'a> {
    model: &'a Network,
    problem: Problem<'a>,
    board: &'a Board,
    limits: Limits,
    search: Search<'a>,
    /// Those that have not been refuted yet.
    invariants: Vec<Invariant>,
    /// The properties and distances that only the graph can decide.
    others: Vec<Obligation>,
    needs_graph: bool,
}

impl Engine for ExplicitEngine<'_> {
    fn name(&self) -> String {
        "explicit search".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> limits::Result<()> {
        let built =
            self.labelled.is_none().then(|| LabelledModel::like(self.model, problem.system));
        let Some(labelled) = self.labelled.or(built.as_ref().and_then(Option::as_ref)) else {
            return Ok(());
        };
        let defect =
            match self.check(labelled, Problem { system: &labelled.system, ..problem }, board) {
                Ok(()) => return Ok(()),
                Err(Halt::Stopped(stop)) => return Err(stop),
                Err(Halt::Invalid(fault)) => {
                    DefectKind::Undefined(fault.message).at(Some(fault.span))
                }
                Err(Halt::Disk(error)) => DefectKind::Disk(error.to_string()).at(None),
            };
        // The other engines need no disk, and may yet succeed.
        if board.is_alone() || self.settings.store != Kind::default() {
            board.post(Obligation::WellFormed, Answer::Defects(vec![defect]));
        }
        Ok(())
    }
}

impl ExplicitEngine<'_> {
    fn check(&self, labelled: &LabelledModel, problem: Problem<'_>, board: &Board) -> Result<()> {
        let (model, ExplicitSettings { store: kind, room, tuning }) = (self.model, self.settings);
        let (mut guards, mut invariants, mut others) = (Vec::new(), Vec::new(), Vec::new());
        invariants.extend(problem.system.behaviour.fault.map(|_| Invariant {
            obligation: Obligation::NoFault,
            target: None,
            shows: Shows::Fault,
            fairness: Fairness::None,
        }));
        for claim in &problem.system.specification.claims {
            let obligation = Obligation::Property(claim.number);
            let Some(pair) = targets_of(model, &model.properties[claim.number]) else {
                others.push(obligation);
                continue;
            };
            let shows = if claim.is_no_deadlock() { Shows::Deadlock } else { Shows::Violation };
            let fairness = claim.property.fairness;
            invariants.push(Invariant { obligation, target: Some(guards.len()), shows, fairness });
            guards.extend(pair);
        }
        others.extend((0..problem.system.specification.distances.len()).map(Obligation::Distance));
        let counts_subformulas =
            problem.obligations.keys().any(|asked| matches!(asked, Obligation::Subformulas(_)));
        let has_only_invariants = others.is_empty() && !counts_subformulas;
        let needs_graph = !has_only_invariants || !model.constraints.is_empty();
        let rules = Rules::new(model, &labelled.fields, tuning.least_bundle);
        let targets = Targets::new(&rules, &guards);
        let search = Search::new(&rules, &targets, tuning);
        // Beside other engines it has one core, and its work must be counted in a fixed order.
        let search = if board.is_alone() { search } else { search.on_calling_thread() };
        let limits = board.limits();
        let mut check = ExplicitCheck {
            model,
            problem,
            board,
            limits,
            search,
            invariants,
            others,
            needs_graph,
        };

        if problem.may_end_early() {
            board.post(Obligation::WellFormed, Answer::Defects(Vec::new()));
        }
        let mut store = store(kind, &rules, &targets, room);
        let searched = check.search_to_the_end(&mut *store);
        let states = check.search.log.len();
        let (bytes, packed) =
            (store.bytes() as f64 / states.max(1) as f64, rules.packing.size.bytes);
        board.rename(format!(
            "explicit search of {states} states, {packed} bytes packed and {bytes:.1} in the store"
        ));
        board.end_phase("search");
        let (risk, repeats) = (store.risk(states), store.repeats());
        drop(store);
        if let Some(position) = check.search.findings.blocked {
            return check.post_unmet_assumption(position);
        } else if searched.is_err() {
            return check.post_refutations(true).and(searched);
        }

        let keeps_graph = risk.is_none() && model.extension.progress.is_none();
        let Findings { hits, fault, .. } = &check.search.findings;
        let all_hold =
            has_only_invariants && fault.is_none() && hits.iter().step_by(2).all(Option::is_none);
        // What holds on all runs holds on the fair ones, and the graph costs several times the search.
        let may_skip = all_hold && keeps_graph && model.extension.clocks.tick.is_none();
        let skips_fair_runs = needs_graph && may_skip && states > tuning.small;
        let needs_graph = needs_graph && !skips_fair_runs;
        // The graph gives a small model further deadlocks, failing starts and stuck machines.
        let uses_graph = keeps_graph && (needs_graph || board.is_alone() && states <= tuning.small);
        check.post_counts(risk.is_none() && !repeats);
        check.post_search_results(risk, !(uses_graph && board.is_alone()))?;
        if !keeps_graph {
            check.post_lack_of_graph();
        } else if skips_fair_runs {
            board.post(
                Obligation::WellFormed,
                DefectKind::FairRunsUnchecked(Unchecked::OnlyInvariants),
            );
        }
        if uses_graph { check.decide_on_graph(&rules, &labelled.facts) } else { Ok(()) }
    }
}

impl ExplicitCheck<'_> {
    /// Pauses to post each refutation, which may be all that the portfolio waits for.
    fn search_to_the_end(&mut self, store: &mut dyn Store) -> Result<()> {
        let problem = self.problem;
        let progress = |states: u64, levels: u64| {
            problem.say(|| format!("exploring: {states} states so far, {levels} levels"))
        };
        loop {
            let has_refuted = |findings: &Findings| {
                self.invariants.iter().any(|invariant| invariant.violation(findings).is_some())
            };
            self.search.run(store, &self.limits, &has_refuted, &progress)?;
            if self.search.is_complete || self.search.findings.blocked.is_some() {
                return Ok(());
            }
            self.post_refutations(!(self.needs_graph && self.board.is_alone()))?;
            self.board.synchronise()?;
        }
    }

    fn post_refutations(&mut self, is_final: bool) -> Result<()> {
        let (search, board) = (&self.search, self.board);
        if search.findings.fault.is_some() && self.problem.system.behaviour.fault.is_none() {
            board.post_broken_evidence("a model that cannot fault has a fault");
        }
        for invariant in std::mem::take(&mut self.invariants) {
            let Some(position) = invariant.violation(&search.findings) else {
                self.invariants.push(invariant);
                continue;
            };
            let mut decision = Decision::new(Verdict::Fails);
            if self.problem.evidence.counterexamples {
                let run = match invariant.target {
                    Some(target) => search.run_to_target(target, position, MOST_TRACE_STEPS)?,
                    None => search.run_to_fault(position, MOST_TRACE_STEPS)?,
                };
                self.attach(&mut decision, run, invariant);
            }
            board.post_as(invariant.obligation, decision.into(), is_final);
        }
        Ok(())
    }

    fn replay(
        &self,
        run: NetworkRun,
        ending: Ending,
    ) -> limits::Result<limits::Result<Trace, String>> {
        enforcing(&self.board.limits().for_replay(), || replay_states(self.model, run, ending))
    }

    fn attach(&self, decision: &mut Decision, run: Option<NetworkRun>, invariant: Invariant) {
        let Invariant { shows, fairness, .. } = invariant;
        match run.map(|run| self.replay(run, shows.ending(fairness))) {
            Some(Err(stop)) => decision.caveat = Some(Caveat::NoTrace(Obstacle::Stopped(stop))),
            Some(Ok(Ok(trace))) => decision.counterexamples.push(Counterexample { trace, shows }),
            Some(Ok(Err(mismatch))) => self.board.post_broken_evidence(&mismatch),
            None => decision.caveat = Some(Caveat::NoTrace(Obstacle::TooLong)),
        }
    }

    fn post_unmet_assumption(&self, position: u64) -> Result<()> {
        let blamed = self.search.unmet_assumption(position)?;
        let run = self.search.run_to_state(position, MOST_TRACE_STEPS)?;
        let ending = Ending::Plain(Fairness::None);
        let defect = Defect {
            kind: DefectKind::UnmetAssumption(blamed),
            span: self.model.assumptions.get(blamed).map(|assumption| assumption.span),
            trace: run.and_then(|run| self.replay(run, ending).ok()?.ok()),
        };
        self.board.post(Obligation::WellFormed, Answer::Defects(vec![defect]));
        Ok(())
    }

    fn post_counts(&self, is_exact: bool) {
        let (search, board) = (&self.search, self.board);
        if !is_exact {
            return board.post_provisional(Obligation::Deadlocks, Answer::GaveUp(Stop::Inexact));
        }
        // A sweep does not visit the states level by level.
        if self.model.extension.progress.is_none() {
            board.post(Obligation::Depth, Answer::Depth(search.levels - 1));
        }
        board.post(Obligation::ReachableStates, Answer::Count(search.log.len().into()));
        board.post(Obligation::Deadlocks, Answer::Count(search.findings.deadlocks.into()));
    }

    /// Posts what a complete search shows. `risk` is the chance that its store missed a state.
    fn post_search_results(&mut self, risk: Option<f64>, is_final: bool) -> Result<()> {
        let (board, has_fault) = (self.board, self.search.findings.fault.is_some());
        if !board.is_alone() && !has_fault {
            board.post_provisional(Obligation::StuckMachines, DefectKind::StuckMachinesUnchecked);
        }
        self.post_refutations(is_final)?;
        for Invariant { obligation, target, .. } in std::mem::take(&mut self.invariants) {
            let is_vacuous =
                target.is_some_and(|target| self.search.findings.hits[target + 1].is_none());
            let decision = match risk {
                Some(risk) => Decision::unknown(Caveat::LossyStore(risk)),
                None if has_fault => Decision::unknown(Caveat::CutShortByFaults),
                None => Decision { is_vacuous, ..Decision::new(Verdict::Holds) },
            };
            board.post_as(obligation, decision.into(), is_final);
        }
        let may_miss_time_lock =
            risk.is_some() && self.problem.system.behaviour.can_have_time_lock();
        if self.model.constraints.is_empty() && !may_miss_time_lock {
            board.post(Obligation::WellFormed, Answer::Defects(Vec::new()));
        }
        Ok(())
    }

    fn post_lack_of_graph(&self) {
        for &obligation in &self.others {
            let answer = match obligation {
                Obligation::Distance(_) => Answer::Distance(Box::new(Steps::NeedsGraph.into())),
                _ => Decision::unknown(Caveat::NeedsGraph).into(),
            };
            self.board.post_provisional(obligation, answer);
        }
        self.board.post_provisional(
            Obligation::WellFormed,
            DefectKind::FairRunsUnchecked(Unchecked::NoGraph),
        );
    }

    fn decide_on_graph(&self, rules: &Rules<'_>, facts: &Facts) -> Result<()> {
        let (problem, board, limits) = (self.problem, self.board, &self.limits);
        board.synchronise()?;
        problem.say(|| "storing the steps".to_owned());
        let stored = match self.needs_graph {
            true => Some(StoredGraph::new(rules, facts, &self.search, limits)?),
            false => {
                StoredGraph::within_splits(rules, facts, &self.search, limits, SPLITS_FOR_EXTRAS)?
            }
        };
        let Some(stored) = stored else { return Ok(()) };
        let System { circuit, behaviour, .. } = problem.system;
        let graph = ExplicitGraph::new(&stored, circuit, behaviour.fault, limits)?;
        board.end_phase("the graph");
        let problem = Problem { model: &StoredGraphReplay(&stored), ..problem };
        let checker = Checker { graph: &graph, problem, goals: &Goals::new(problem), board };
        checker.decide_on_reachable(&mut Reachability::completed(&graph, graph.everything()))?;
        Ok(())
    }
}
