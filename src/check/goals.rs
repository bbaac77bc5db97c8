//! Turns a system's claims into the planned nodes that decide them.

use super::Options;
use super::outline::Part;
use super::plan::{NodeId, Plan, Unfit};
use crate::model::{Fairness, Formula, NO_DEADLOCK, Operator};
use crate::system::{Claim, Label, System};

pub struct Goal<'a> {
    pub claim: &'a Claim,
    /// The states in which it is false.
    pub violation: NodeId,
    /// If it only says that a set of states or steps is never reached, that set.
    pub forbidden: Option<NodeId>,
    /// Its violation if no edge were fair, where that is another question.
    pub unfair_violation: Option<NodeId>,
    pub premise: Option<NodeId>,
    /// If it may have to be explained.
    pub outline: Option<Part<'a>>,
}

impl Goal<'_> {
    /// Whether it speaks of all reachable states, and not only of those that start a fair run.
    pub fn ignores_fairness(&self) -> bool {
        matches!(self.claim.property.formula, Formula::Apply(Operator::Invariant, _))
    }

    /// Whether it says one thing of each run by itself, so that fewer runs cannot break it.
    pub fn is_linear(&self) -> bool {
        let branches = |part: &Formula<Label>| matches!(part.operator(), Some(own) if !own.is_boolean() && !own.is_temporal());
        matches!(&self.claim.property.formula, Formula::Apply(Operator::AllPaths, path) if !path[0].any(&branches))
    }

    pub fn is_no_deadlock(&self) -> bool {
        self.claim.property.span.is_none() && self.claim.property.name == NO_DEADLOCK
    }
}

pub struct Goals<'a> {
    pub plan: Plan<'a>,
    pub goals: Vec<Goal<'a>>,
    pub everywhere: NodeId,
    pub deadlock: NodeId,
    /// The two ends of each of the system's distances.
    pub distances: Vec<[NodeId; 2]>,
    /// A machine's variable, and where it is stuck. Planned only beside `no-deadlock`.
    pub stuck: Vec<(usize, NodeId)>,
}

impl<'a> Goals<'a> {
    /// The error lists each claim that cannot be checked.
    pub fn new(
        system: &'a System,
        options: &Options<'_>,
    ) -> Result<Goals<'a>, Vec<(&'a Claim, Unfit)>> {
        let mut plan = Plan::new(&system.circuit);
        let (mut goals, mut unfit) = (Vec::new(), Vec::new());
        for claim in &system.specification.claims {
            match goal(&mut plan, system, claim) {
                Ok(mut goal) => {
                    let needs_outline =
                        options.explain || options.traces && goal.forbidden.is_none();
                    let outline = || {
                        Part::new(
                            &claim.written,
                            &mut plan,
                            claim.property.fairness,
                            options.explain,
                        )
                    };
                    goal.outline = needs_outline.then(outline);
                    goals.push(goal);
                }
                Err(why) => unfit.push((claim, why)),
            }
        }
        if !unfit.is_empty() {
            return Err(unfit);
        }
        let everywhere = plan.constant(true);
        let mut labelled =
            |formula: &Formula<Label>| plan.formula(formula, Fairness::None).unwrap_or(everywhere);
        let deadlock = labelled(&system.specification.progress.deadlock());
        let distances = system
            .specification
            .distances
            .iter()
            .map(|distance| distance.ends.each_ref().map(&mut labelled))
            .collect();
        let machines = system
            .specification
            .progress
            .stuck
            .iter()
            .filter(|_| goals.first().is_some_and(Goal::is_no_deadlock));
        let stuck = machines.map(|(variable, formula)| (*variable, labelled(formula))).collect();
        Ok(Goals { plan, goals, everywhere, deadlock, distances, stuck })
    }
}

fn goal<'a>(plan: &mut Plan<'_>, system: &System, claim: &'a Claim) -> Result<Goal<'a>, Unfit> {
    let (formula, fairness) = (&claim.property.formula, claim.property.fairness);
    let premises = formula.premises().into_iter().map(|premise| plan.formula(premise, fairness));
    let premises: Vec<NodeId> = premises.collect::<Result<_, _>>()?;
    let premise = (!premises.is_empty()).then(|| plan.or(premises));
    let mut negated = |formula: &Formula<Label>, fairness: Fairness| {
        plan.formula(formula, fairness).map(|id| plan.not(id))
    };

    if let Formula::Apply(Operator::Invariant, body) = formula {
        let violation = negated(&body[0], fairness)?;
        return Ok(Goal {
            claim,
            violation,
            forbidden: Some(violation),
            unfair_violation: None,
            premise,
            outline: None,
        });
    }
    let violation = negated(formula, fairness)?;
    let has_fair_choice = fairness == Fairness::Strong && !system.fairness.of_edges.is_empty();
    let unfair_violation = has_fair_choice
        .then(|| negated(formula, Fairness::None))
        .transpose()?
        .filter(|&id| id != violation);
    let forbidden = plan.as_eventually(violation).filter(|&goal| !plan.traits(goal).looks_far);
    Ok(Goal { claim, violation, forbidden, unfair_violation, premise, outline: None })
}
