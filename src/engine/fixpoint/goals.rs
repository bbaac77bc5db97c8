//! Compiles each claim of a system to the nodes of the formula graph that decide it.

use super::formula_dag::{FormulaDag, FormulaId, Uncheckable};
use super::formula_tree::FormulaTree;
use crate::engine::problem::{Obligation, Problem};
use crate::model::{Fairness, Formula, Operator};
use crate::system::{Claim, Label, System};

/// A claim, compiled.
pub struct Goal<'a> {
    pub claim: &'a Claim,
    /// The states in which it is false.
    pub violation: FormulaId,
    /// If it is an invariant, the states or steps that must not be reached.
    pub forbidden: Option<FormulaId>,
    /// The states in which it is false without edge fairness, where that is a different formula.
    pub unfair_violation: Option<FormulaId>,
    /// If this is never true, the claim is vacuous.
    pub premise: Option<FormulaId>,
    /// Its subformulas, if evidence may need them.
    pub tree: Option<FormulaTree<'a>>,
}

impl Goal<'_> {
    /// Whether it speaks of all reachable states, and not only of those that start a fair run.
    pub fn ignores_fairness(&self) -> bool {
        matches!(self.claim.property.formula, Formula::Apply(Operator::Invariant, _))
    }

    /// Whether it is an LTL formula, which stays true when runs are removed.
    pub fn is_linear(&self) -> bool {
        let branches = |part: &Formula<Label>| matches!(part.operator(), Some(operator) if !operator.is_boolean() && !operator.is_temporal());
        matches!(&self.claim.property.formula, Formula::Apply(Operator::AllPaths, path) if !path[0].any(&branches))
    }

    pub fn obligation(&self) -> Obligation {
        Obligation::Property(self.claim.number)
    }
}

pub struct Goals<'a> {
    pub dag: FormulaDag<'a>,
    pub goals: Vec<Goal<'a>>,
    pub everywhere: FormulaId,
    pub deadlock: FormulaId,
    pub standstill: FormulaId,
    /// The two ends of each of the system's distances.
    pub distances: Vec<[FormulaId; 2]>,
    /// A machine's variable, and where it is stuck. Empty unless the problem asks for stuck machines.
    pub stuck: Vec<(usize, FormulaId)>,
}

/// The claims of `system` that no fixpoint engine can check, each with the reason.
pub fn uncheckable_claims(system: &System) -> Vec<(&Claim, Uncheckable)> {
    let mut dag = FormulaDag::new(&system.circuit);
    let claims = system.specification.claims.iter();
    claims.filter_map(|claim| Some((claim, goal(&mut dag, system, claim).err()?))).collect()
}

impl<'a> Goals<'a> {
    /// Compiles the claims that `problem` asks about. It must have no [`uncheckable_claims`].
    pub fn new(problem: Problem<'a>) -> Goals<'a> {
        let (system, specification) = (problem.system, &problem.system.specification);
        let (mut dag, mut goals) = (FormulaDag::new(&system.circuit), Vec::new());
        for claim in &specification.claims {
            let is_asked = problem.asks(Obligation::Property(claim.number));
            let Some(Ok(mut goal)) = is_asked.then(|| goal(&mut dag, system, claim)) else {
                continue;
            };
            let counts_subformulas = problem.asks(Obligation::Subformulas(claim.number));
            if counts_subformulas || problem.evidence.counterexamples && goal.forbidden.is_none() {
                let fairness = claim.property.fairness;
                goal.tree =
                    Some(FormulaTree::new(&claim.written, &mut dag, fairness, counts_subformulas));
            }
            goals.push(goal);
        }
        let everywhere = dag.constant(true);
        let mut compile =
            |formula: &Formula<Label>| dag.formula(formula, Fairness::None).unwrap_or(everywhere);
        let deadlock = compile(&specification.progress.deadlock());
        let standstill = compile(&specification.progress.standstill());
        let distances = specification.distances.iter();
        let distances =
            distances.map(|distance| distance.ends.each_ref().map(&mut compile)).collect();
        let machines = specification.progress.stuck.iter();
        let machines = machines.filter(|_| problem.asks(Obligation::StuckMachines));
        let stuck = machines.map(|(variable, formula)| (*variable, compile(formula))).collect();
        Goals { dag, goals, everywhere, deadlock, standstill, distances, stuck }
    }
}

fn goal<'a>(
    dag: &mut FormulaDag<'_>,
    system: &System,
    claim: &'a Claim,
) -> Result<Goal<'a>, Uncheckable> {
    let (formula, fairness) = (&claim.property.formula, claim.property.fairness);
    let premises = formula.premises().into_iter().map(|premise| dag.formula(premise, fairness));
    let premises: Vec<FormulaId> = premises.collect::<Result<_, _>>()?;
    let premise = (!premises.is_empty()).then(|| dag.or(premises));
    let mut negated = |formula: &Formula<Label>, fairness: Fairness| {
        dag.formula(formula, fairness).map(|id| dag.not(id))
    };

    if let Formula::Apply(Operator::Invariant, body) = formula {
        let violation = negated(&body[0], fairness)?;
        return Ok(Goal {
            claim,
            violation,
            forbidden: Some(violation),
            unfair_violation: None,
            premise,
            tree: None,
        });
    }
    let violation = negated(formula, fairness)?;
    let has_fair_choice = fairness == Fairness::Strong && !system.fairness.of_edges.is_empty();
    let unfair_violation = has_fair_choice
        .then(|| negated(formula, Fairness::None))
        .transpose()?
        .filter(|&id| id != violation);
    let forbidden =
        dag.as_eventually(violation).filter(|&goal| !dag.attributes(goal).needs_all_successors);
    Ok(Goal { claim, violation, forbidden, unfair_violation, premise, tree: None })
}
