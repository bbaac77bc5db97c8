//! Reduction as a member of the portfolio: it reduces the model for the open properties, and checks
//! those on the result.

use super::phases::{Reduction, reduce};
use super::preservation::preserving;
use super::signals_only::SignalsOnly;
use super::summary::{Equivalence, ReductionRequest};
use crate::base::cancellation::enforcing;
use crate::base::limits::{Result, Stop};
use crate::engine::Engine;
use crate::engine::answer::DefectKind;
use crate::engine::bdd::{BddEngine, Strategy};
use crate::engine::portfolio::{Board, Solution, solve_alone};
use crate::engine::problem::{Obligation, Obligations, Priority, Problem};
use crate::model::semantics::replay_of;
use crate::model::{Formula, Network, Verdict, signals_in};

#[derive(Clone, Copy)]
pub struct ReducingEngine<'a> {
    /// The problem's system must have been lowered from it.
    pub model: &'a Network,
    /// A result that has not this many state bits fewer is left to the other engines.
    pub least_removed_bits: usize,
}

impl ReducingEngine<'_> {
    /// `numbers` are the positions of the properties.
    fn check(
        &self,
        problem: Problem<'_>,
        board: &Board,
        numbers: &[usize],
        equivalence: Equivalence,
    ) -> Result<()> {
        let mut selected = self.model.clone();
        for (_, property) in
            selected.properties.iter_mut().enumerate().filter(|(at, _)| !numbers.contains(at))
        {
            property.formula = Formula::constant(true);
        }
        let rewritten = SignalsOnly::new(&selected, &[]);
        let request = ReductionRequest::new(signals_in(rewritten.model.formulas()), equivalence);
        let reduced = reduce(
            &rewritten,
            &ReductionRequest { uses_assumptions: false, ..request },
            &board.limits(),
        )?;
        board.end_phase("reduction");
        if reduced.summary.rows.is_empty() {
            return Ok(());
        }
        let mut reduction =
            enforcing(&board.limits(), || Reduction::new(self.model, problem.system, &reduced))?;
        reduction.system.specification.claims.retain(|claim| numbers.contains(&claim.number));
        let (kept, all) = (reduction.system.state_bits(), problem.system.state_bits());
        if kept + self.least_removed_bits > all {
            return Ok(());
        }
        let mut obligations = Obligations::from([(Obligation::WellFormed, Priority::Required)]);
        let specified = numbers.iter().map(|&number| Obligation::Property(number));
        let specified =
            specified.chain(problem.asks(Obligation::NoFault).then_some(Obligation::NoFault));
        obligations.extend(specified.map(|obligation| (obligation, Priority::Required)));
        let smaller = Problem {
            system: &reduction.system,
            obligations: &obligations,
            // The bits of a lifted run do not say which edges it takes.
            model: &*replay_of(self.model),
            transformations: &[&reduction],
            ..problem
        };
        let Solution { answers, stop, effort } =
            solve_alone(&BddEngine::new(&Strategy::first()), smaller, &board.limits());
        let name = equivalence.name();
        board.rename(format!(
            "{}, on {kept} of the {all} state bits, after reduction by {name} bisimulation",
            effort.strategy
        ));
        board.end_phase("the reduced model");
        // The other engines explain a mistake in the model's own terms.
        let has_fault = answers.get(Obligation::NoFault).and_then(|post| post.answer.verdict())
            == Some(Verdict::Fails);
        if !answers.has_fatal_defect() && !has_fault {
            board.post_provisional(Obligation::StuckMachines, DefectKind::StuckMachinesUnchecked);
            for (obligation, post) in
                answers.iter().filter(|(_, post)| post.answer.stop().is_none())
            {
                board.post_as(
                    obligation,
                    post.answer.clone(),
                    post.is_final && post.answer.has_its_evidence(),
                );
            }
        }
        stop.filter(|&stop| stop != Stop::Memory).map_or(Ok(()), Err)
    }
}

impl Engine for ReducingEngine<'_> {
    fn name(&self) -> String {
        "reduction".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        let (system, model) = (problem.system, self.model);
        let has_edge_fairness = !system.fairness.of_edges.is_empty();
        let strong = crate::model::Fairness::Strong;
        // Whether fair runs exist then depends on the edges, which a quotient does not have.
        if has_edge_fairness
            && !model.constraints.is_empty()
            && problem.fairness_in_use.contains(&strong)
        {
            return Ok(());
        }
        for equivalence in [Equivalence::Stuttering, Equivalence::Strong] {
            let mut numbers = Vec::new();
            for number in system.specification.claims.iter().map(|claim| claim.number) {
                let is_preserved = preserving(&model.properties[number], model, has_edge_fairness)
                    == Ok(equivalence);
                let obligation = Obligation::Property(number);
                numbers.extend(
                    (is_preserved && problem.requires(obligation) && board.is_open(obligation)?)
                        .then_some(number),
                );
            }
            let obligations =
                Vec::from_iter(numbers.iter().map(|&number| Obligation::Property(number)));
            board.work_on(&obligations, || self.check(problem, board, &numbers, equivalence))?;
        }
        Ok(())
    }
}
