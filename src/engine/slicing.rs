//! An engine that checks each property on its slice: the part of the system that it depends on.
//!
//! A variable that nothing reads still matters if it can fault, as a counter can by overflowing. So
//! the engine first drops the fault conditions that no state at all can meet, such as an increment
//! under a test of its bound. Once `no-fault` is known to hold it drops the others too.
//!
//! Properties with the same cone share a slice. The slices are tried smallest first, with an
//! allowance of work that grows each round, so that a hard one does not hold up the rest.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::Engine;
use super::answer::{Answer, Caveat, Decision, DefectKind, Obstacle};
use super::bdd::{
    BddEngine, SpareVariables, Strategy, SymbolicGraph, choose_order, with_symbolic_graph,
};
use super::fixpoint::static_defects;
use super::graph::{Graph, Set};
use super::portfolio::{Answers, Board, Solution, solve_alone};
use super::problem::{Obligation, Obligations, Priority, Problem, WantedEvidence};
use crate::base::limits::{Result, Stop};
use crate::model::{Operator, Verdict};
use crate::system::transform::{Cone, Preservation, Slice, Transformation, preservation};
use crate::system::{Behaviour, Claim, FaultCondition, System, Wire};

/// The work that may go into showing that one fault condition can never be met.
const FAULT_ALLOWANCE: u64 = 200_000;
const FIRST_ALLOWANCE: u64 = 1_000_000;
const ALLOWANCE_GROWTH: u64 = 4;
/// Slices that are not solved with this much work may be as hard as the whole system, so from then
/// on the engine takes a smaller share of the cores.
const WORK_AT_FULL_SPEED: u64 = FIRST_ALLOWANCE;
/// So many gates are visited, or copied, in one unit of work.
const GATES_PER_WORK: u64 = 4;
/// If a verdict from a slice lacks evidence, the other engines get this many times the work so far
/// to find some.
const WAIT_FOR_EVIDENCE: u64 = 4;
/// Without a slice that removes this many bits, the whole system is probably within reach too. Its
/// engines also count the states, so they get `WAIT_FOR_WHOLE` times the work so far first.
const MANY_BITS: usize = 12;
const WAIT_FOR_WHOLE: u64 = 6;

pub struct SlicingEngine<'a> {
    /// How each slice is checked.
    pub strategy: &'a Strategy,
    /// A slice that has not this many state bits fewer than the system is left to the other engines.
    pub least_removed_bits: usize,
}

/// The claims that have one cone. With no claim, it serves for well-formedness and faults.
struct ClaimGroup<'a> {
    cone: Cone,
    preservation: Preservation,
    claims: Vec<&'a Claim>,
}

impl ClaimGroup<'_> {
    fn obligations(&self) -> Vec<Obligation> {
        match self.claims.is_empty() {
            true => vec![Obligation::WellFormed, Obligation::NoFault],
            false => self.claims.iter().map(|claim| Obligation::Property(claim.number)).collect(),
        }
    }
}

impl Engine for SlicingEngine<'_> {
    fn name(&self) -> String {
        "slicing".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        // Faults only make a cone larger, so this shows cheaply whether there is anything to gain.
        let is_useless =
            |group: &ClaimGroup<'_>| group.claims.is_empty() && !problem.asks(Obligation::NoFault);
        if self.groups(problem, &[], board)?.iter().all(is_useless) {
            return Ok(());
        }
        let Some(mut faults) = possible_faults(problem, board)? else { return Ok(()) };
        board.end_phase("possible faults");
        if faults.is_empty() {
            board.rename("slicing, since no state at all allows a fault".to_owned());
            board.post(Obligation::NoFault, Decision::new(Verdict::Holds));
        }
        let mut groups = self.groups(problem, &faults, board)?;
        let (mut allowance, mut unexplained) = (FIRST_ALLOWANCE, Vec::new());
        let (mut unfinished, mut has_waited) = (Vec::new(), false);
        while let Some(group) = groups.pop() {
            if !faults.is_empty() && board.verdict(Obligation::NoFault)? == Some(Verdict::Holds) {
                faults.clear();
                (groups, unfinished) = (self.groups(problem, &faults, board)?, Vec::new());
                continue;
            }
            let removed_bits = problem.system.state_bits() - group.cone.state_bits(problem.system);
            if removed_bits < MANY_BITS
                && !group.claims.is_empty()
                && !std::mem::replace(&mut has_waited, true)
            {
                board.stand_by(WAIT_FOR_WHOLE)?;
            }
            let is_slowed = board.work() >= WORK_AT_FULL_SPEED;
            if is_slowed {
                board.set_slowdown(slowdown(problem.system, &group.cone));
            }
            let is_last =
                is_slowed && groups.is_empty() && unfinished.is_empty() && faults.is_empty();
            let solved = board.work_on(&group.obligations(), || {
                let allowance = if is_last { u64::MAX } else { allowance };
                self.check(problem, board, (&group, &faults), allowance, &mut unexplained)
            })?;
            unfinished.extend((solved == Some(false)).then_some(group));
            if groups.is_empty() {
                groups.extend(unfinished.drain(..).rev());
                allowance = allowance.saturating_mul(ALLOWANCE_GROWTH);
            }
        }
        if !unexplained.is_empty() {
            board.stand_by(WAIT_FOR_EVIDENCE)?;
            unexplained.into_iter().for_each(|(obligation, answer)| board.post(obligation, answer));
        }
        Ok(())
    }
}

impl SlicingEngine<'_> {
    /// The groups whose slices are small enough, the smallest last.
    fn groups<'a>(
        &self,
        problem: Problem<'a>,
        faults: &[FaultCondition],
        board: &Board,
    ) -> Result<Vec<ClaimGroup<'a>>> {
        let (system, limits) = (problem.system, board.limits());
        let claims = system.specification.claims.iter();
        let claims = claims.filter_map(|claim| Some((Some(claim), preservation(system, claim)?)));
        let (mut groups, mut positions) = (Vec::<ClaimGroup<'a>>::new(), FxHashMap::default());
        for (count, (claim, preservation)) in
            (1..).zip([(None, Preservation::Exact)].into_iter().chain(claims))
        {
            let cone = Cone::of(system, claim, faults, problem.fairness_in_use);
            limits.poll_after(count * system.circuit.size() as u64 / GATES_PER_WORK)?;
            if system.state_bits() - cone.state_bits(system) < self.least_removed_bits {
                continue;
            }
            match positions.entry((cone.clone(), preservation, claim.is_some())) {
                Entry::Occupied(position) => {
                    let position: usize = *position.get();
                    groups[position].claims.extend(claim)
                }
                Entry::Vacant(position) => {
                    position.insert(groups.len());
                    groups.push(ClaimGroup { cone, preservation, claims: Vec::from_iter(claim) });
                }
            }
        }
        groups.sort_by_cached_key(|group| group.cone.state_bits(system));
        groups.reverse();
        Ok(groups)
    }

    /// Checks a group's open claims on its slice, and posts what carries over to the whole system.
    /// Gives `false` if the allowance ran out.
    fn check(
        &self,
        problem: Problem<'_>,
        board: &Board,
        (group, faults): (&ClaimGroup<'_>, &[FaultCondition]),
        allowance: u64,
        unexplained: &mut Vec<(Obligation, Answer)>,
    ) -> Result<bool> {
        let (system, is_exact) = (problem.system, group.preservation == Preservation::Exact);
        let mut obligations = Obligations::from([
            (Obligation::WellFormed, Priority::Required),
            (Obligation::ReachableStates, Priority::Optional),
        ]);
        obligations
            .extend((!faults.is_empty()).then_some((Obligation::NoFault, Priority::Required)));
        let finds_stuck = !is_exact && problem.asks(Obligation::StuckMachines);
        obligations.extend(finds_stuck.then_some((Obligation::StuckMachines, Priority::Extra)));
        let mut claims = Vec::new();
        for &claim in &group.claims {
            if board.is_open(Obligation::Property(claim.number))? {
                obligations.insert(Obligation::Property(claim.number), Priority::Required);
                claims.push(claim);
            }
        }
        let slice = Slice::new(system, &group.cone, &claims, faults);
        board.limits().poll_after(system.circuit.size() as u64 / GATES_PER_WORK)?;
        let no_evidence =
            WantedEvidence { counterexamples: false, witnesses: false, ..problem.evidence };
        let sliced = Problem {
            system: slice.system(),
            obligations: &obligations,
            evidence: if is_exact { problem.evidence } else { no_evidence },
            transformations: &[problem.transformations, &[&slice]].concat(),
            ..problem
        };
        let (engine, limits) = (BddEngine::new(self.strategy), board.limits().allowing(allowance));
        let work_before = board.work();
        let Solution { answers, stop, effort } = solve_alone(&engine, sliced, &limits);

        let (kept, all) = (slice.system().state_bits(), system.state_bits());
        board.rename(format!("{}, on a slice of {kept} of the {all} state bits", effort.strategy));
        let first = claims.first().map_or("faults and assumptions", |claim| &claim.property.name);
        let others = if claims.len() > 1 { " and others" } else { "" };
        board.end_phase(format!("the slice for {first}{others}"));
        board.effort().bdd = effort.bdd;
        for (obligation, post) in answers.iter() {
            let answer = post.answer.clone();
            let holds = answer.verdict() == Some(Verdict::Holds);
            let claim =
                claims.iter().find(|claim| obligation == Obligation::Property(claim.number));
            let carries_over = match obligation {
                _ if answers.has_fatal_defect() => obligation == Obligation::WellFormed,
                Obligation::WellFormed => is_exact,
                Obligation::NoFault | Obligation::Property(_) => is_exact || holds,
                _ => false,
            };
            if !carries_over || answer.stop().is_some() {
                continue;
            }
            if holds && finds_stuck && claim.is_some() {
                post_stuck_machines(&answers, &slice, board);
            }
            let is_unexplained = post.is_final && lacks_evidence(&answer, claim.copied());
            unexplained.extend(is_unexplained.then(|| (obligation, answer.clone())));
            board.post_as(obligation, answer, post.is_final && !is_unexplained);
        }
        match stop {
            Some(stop @ (Stop::Time | Stop::Interrupted)) => Err(stop),
            _ => Ok(stop.is_none() || board.work() - work_before <= allowance),
        }
    }
}

/// For a slice that is free of deadlock. A machine that is stuck there is stuck in the whole system
/// too, unless it writes a removed variable.
fn post_stuck_machines(answers: &Answers, slice: &Slice<'_>, board: &Board) {
    let unchecked = || DefectKind::StuckMachinesUnchecked.at(None);
    let found = match answers.get(Obligation::StuckMachines).map(|post| &post.answer) {
        Some(Answer::Defects(defects)) => defects.clone(),
        _ => vec![unchecked()],
    };
    let (mut certain, doubtful): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|defect| match &defect.kind {
            DefectKind::StuckMachine(name) => !slice.doubtfully_stuck.contains(&name.as_str()),
            DefectKind::MoreStuckMachines(_) => slice.doubtfully_stuck.is_empty(),
            _ => false,
        });
    // Where a system can end, a removed variable may be all that goes on while a machine is stuck.
    let terminated = slice.system().specification.progress.terminated;
    let is_complete = doubtful.is_empty() && terminated.is_none_or(|wire| wire == Wire::FALSE);
    certain.extend((!is_complete).then(unchecked));
    board.post_as(Obligation::StuckMachines, Answer::Defects(certain), is_complete);
}

/// The fewer bits a slice removes, the less likely it is to be solved before the whole system.
fn slowdown(system: &System, cone: &Cone) -> u64 {
    let removed_bits = system.state_bits() - cone.state_bits(system);
    if removed_bits >= (system.state_bits() / 8).max(MANY_BITS) { 2 } else { 6 }
}

/// Whether an engine on the whole system might explain the verdict better. The removed variables
/// can keep a loop from closing, and the states of a parity game cannot be lifted.
fn lacks_evidence(answer: &Answer, claim: Option<&Claim>) -> bool {
    let Answer::Decision(decision) = answer else { return false };
    let has_fixpoint = claim.is_some_and(|claim| {
        let is_binder = |operator| matches!(operator, Operator::Least(_) | Operator::Greatest(_));
        claim.property.formula.any(&|part| part.operator().is_some_and(is_binder))
    });
    has_fixpoint && decision.tree.is_some()
        || decision.counterexamples.iter().any(|run| !run.is_complete())
        || matches!(
            decision.caveat,
            Some(Caveat::NoTrace(Obstacle::TooLong) | Caveat::NoTree(Obstacle::TooLong))
        )
}

/// The fault conditions that some state may meet, reachable or not. `None` if an expression can lack
/// a value: the definitions of the removed variables then cannot always be met, so no slice is sound.
fn possible_faults(problem: Problem<'_>, board: &Board) -> Result<Option<Vec<FaultCondition>>> {
    let mut conditions = problem.system.behaviour.faults.clone();
    conditions.retain(|fault| fault.runs != Wire::FALSE && fault.fails != Wire::FALSE);
    if conditions.is_empty() && problem.system.static_checks.undefined.is_empty() {
        return Ok(Some(conditions));
    }
    let (Strategy { arrangement, method, tuning, .. }, limits) =
        (Strategy::first(), board.limits());
    let order = choose_order(problem.system, &arrangement, &limits)?;
    let mut system = System { behaviour: Behaviour::default(), ..problem.system.clone() };
    let in_range: Vec<Wire> =
        conditions.iter().map(|fault| system.in_range(&[fault.runs, fault.fails])).collect();
    with_symbolic_graph(
        &system,
        &order,
        SpareVariables::default(),
        method,
        tuning,
        &limits,
        |graph| {
            let graph = graph?;
            if !static_defects(graph, Problem { system: &system, ..problem })?.is_empty() {
                return Ok(None);
            }
            let mut possible = Vec::new();
            for (&fault, &in_range) in conditions.iter().zip(&in_range) {
                if graph.within(FAULT_ALLOWANCE, || can_be_met(graph, fault, in_range))?
                    != Some(false)
                {
                    possible.push(fault);
                }
            }
            Ok(Some(possible))
        },
    )
}

fn can_be_met(graph: &SymbolicGraph<'_>, fault: FaultCondition, in_range: Wire) -> Result<bool> {
    let fails = graph.holding(fault.fails)?.and(&graph.holding(in_range)?)?;
    Ok(!fails.is_empty() && fails.meets(&graph.holding(fault.runs)?)?)
}
