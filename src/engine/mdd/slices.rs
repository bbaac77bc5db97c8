//! Saturation without the variables that neither a guard nor the property depends on, such as the
//! payload of a protocol's messages.
//!
//! All events keep their guards, so a slice is bisimilar to the whole model, fairness and faults
//! included. It may stand still where the model goes on, so it can only prove `no-deadlock`. Only
//! what holds is posted, since the other engines have the runs of the whole model.

use std::collections::BTreeMap;

use super::engine::MddEngine;
use crate::base::cancellation::{checkpoint, enforcing};
use crate::base::limits::{Result, Stop};
use crate::engine::Engine;
use crate::engine::answer::{Answer, DefectKind};
use crate::engine::portfolio::{Board, Solution, solve_alone};
use crate::engine::problem::{Obligation, Obligations, Priority, Problem, WantedEvidence};
use crate::model::{Atom, Formula, Network, Verdict};
use crate::system::events::{EventLowering, EventSystem, TermId};

/// Unless a slice leaves out one variable in so many, the whole model is hardly harder.
const VARIABLES_PER_REMOVED_VARIABLE: usize = 8;

/// The field says how each slice is checked.
pub struct MddSlices<'a>(pub MddEngine<'a>);

/// The variables that are written, and on which neither a guard nor one of `conditions` depends.
fn irrelevant(model: &Network, system: &EventSystem, conditions: Vec<TermId>) -> Vec<usize> {
    let commands = || system.events.iter().map(|event| &event.command);
    let mut values: Vec<Vec<TermId>> = vec![Vec::new(); system.initial.len()];
    for &(variable, value) in commands().flat_map(|command| &command.updates) {
        checkpoint(0);
        values[variable].push(value);
    }
    let assumptions = system.environments.iter().map(|environment| environment.is_possible);
    let mut read = Vec::from_iter(commands().map(|command| command.guard).chain(assumptions));
    read.extend(conditions.iter().chain(&system.guard_faults));
    read.extend(values[..model.machines.len()].iter_mut().flat_map(std::mem::take));
    while !read.is_empty() {
        let variables = system.terms.variables_in(read);
        read = variables.into_iter().flat_map(|at| std::mem::take(&mut values[at])).collect();
    }
    (0..values.len()).filter(|&variable| !values[variable].is_empty()).collect()
}

/// The conditions on data in `formulas`. `None` if one speaks of all variables.
fn conditions_in<'f>(
    lowering: &mut EventLowering<'_>,
    formulas: impl Iterator<Item = &'f Formula<Atom>>,
) -> Option<Vec<TermId>> {
    let mut conditions = Vec::new();
    for &atom in formulas.flat_map(Formula::atoms) {
        match atom {
            Atom::Deadlock | Atom::Stuck(_) | Atom::Initial => return None,
            Atom::Data(_) => {
                for environment in 0..lowering.system.environments.len() {
                    conditions.push(lowering.holds(&Formula::Atom(atom), environment)?);
                }
            }
            _ => {}
        }
    }
    Some(conditions)
}

/// The variables to leave out, with the obligations that can do without them. The most come first.
fn slices(model: &Network, problem: Problem<'_>) -> Option<Vec<(Vec<usize>, Vec<Obligation>)>> {
    let mut lowering = EventLowering::new(model)?;
    // The guards of the edges are there for fairness, which asks whether an edge is enabled.
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let guards = nodes.flat_map(|node| node.guards()).chain(model.conditions());
    let of_control = conditions_in(&mut lowering, guards)?;
    let control = irrelevant(model, &lowering.system, of_control.clone());
    let is_useful = !control.is_empty();
    let mut groups = BTreeMap::from([(control, vec![Obligation::WellFormed, Obligation::NoFault])]);
    for claim in problem.system.specification.claims.iter().filter(|_| is_useful) {
        let formula =
            Some(&model.properties[claim.number].formula).filter(|_| !claim.is_no_deadlock());
        if let Some(own) = conditions_in(&mut lowering, formula.into_iter()) {
            let removed = irrelevant(model, &lowering.system, [&own[..], &of_control].concat());
            groups.entry(removed).or_default().push(Obligation::Property(claim.number));
        }
    }
    let is_much_smaller = |group: &(Vec<usize>, _)| {
        group.0.len() * VARIABLES_PER_REMOVED_VARIABLE >= lowering.system.initial.len()
    };
    let mut groups = Vec::from_iter(groups.into_iter().filter(is_much_smaller));
    groups.sort_by_key(|group| std::cmp::Reverse(group.0.len()));
    Some(groups)
}

impl Engine for MddSlices<'_> {
    fn name(&self) -> String {
        format!("{}, on slices", self.0.name())
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        if problem.evidence.witnesses {
            return Ok(());
        }
        let slices = enforcing(&board.limits(), || slices(self.0.model, problem))?;
        for (removed, obligations) in slices.into_iter().flatten() {
            board.work_on(&obligations, || self.check(problem, board, &removed, &obligations))?;
        }
        Ok(())
    }
}

impl MddSlices<'_> {
    fn check(
        &self,
        problem: Problem<'_>,
        board: &Board,
        removed: &[usize],
        wanted: &[Obligation],
    ) -> Result<()> {
        let mut obligations = Obligations::new();
        for &obligation in [wanted, &[Obligation::StuckMachines]].concat().iter() {
            obligations
                .extend(board.is_open(obligation)?.then_some((obligation, Priority::Required)));
        }
        let no_deadlock = problem.system.specification.no_deadlock().map(Obligation::Property);
        if no_deadlock.is_none_or(|obligation| !obligations.contains_key(&obligation)) {
            obligations.remove(&Obligation::StuckMachines);
        }
        obligations.insert(Obligation::WellFormed, Priority::Required);
        let evidence =
            WantedEvidence { counterexamples: false, witnesses: false, runs_to_warnings: false };
        let sliced = Problem { obligations: &obligations, evidence, ..problem };
        let Solution { answers, stop, effort } =
            solve_alone(&MddEngine { removed, ..self.0 }, sliced, &board.limits());
        let all = self.0.model.machines.len() + self.0.model.extension.initial.len();
        board.rename(format!(
            "{}, on a slice of {} of the {all} variables",
            effort.strategy,
            all - removed.len()
        ));
        board.end_phase("a slice");

        let final_answer = |obligation| {
            answers.get(obligation).filter(|post| post.is_final).map(|post| &post.answer)
        };
        let has_no_defect = |obligation| matches!(final_answer(obligation), Some(Answer::Defects(defects)) if defects.is_empty());
        let holds = |obligation| {
            final_answer(obligation).filter(|answer| answer.verdict() == Some(Verdict::Holds))
        };
        if has_no_defect(Obligation::WellFormed) {
            if no_deadlock.and_then(holds).is_some() {
                // Where a system can end, a removed variable may be all that goes on beside a stuck machine.
                let mut nodes = self.0.model.machines.iter().flat_map(|machine| &machine.nodes);
                match has_no_defect(Obligation::StuckMachines) && nodes.all(|node| !node.is_final) {
                    true => board.post(Obligation::StuckMachines, Answer::Defects(Vec::new())),
                    false => board.post_provisional(
                        Obligation::StuckMachines,
                        DefectKind::StuckMachinesUnchecked,
                    ),
                }
            }
            board.post(Obligation::WellFormed, Answer::Defects(Vec::new()));
            for (obligation, answer) in
                wanted.iter().filter_map(|&asked| Some((asked, holds(asked)?)))
            {
                board.post(obligation, answer.clone());
            }
        }
        stop.filter(|stop| matches!(stop, Stop::Time | Stop::Interrupted)).map_or(Ok(()), Err)
    }
}
