//! The obligations that come down to whether some states can be reached, with those states as terms.

use crate::engine::evidence::Shows;
use crate::engine::problem::{Obligation, Problem};
use crate::model::{Atom, Fairness, Formula, Guard, Network, Operator};
use crate::system::Claim;
use crate::system::events::{EventLowering, EventSystem, TermId, can_meet_assumptions};

/// What it means if the states are reached.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// The obligation fails, and a run shows this.
    Refutes(Shows),
    /// The obligation is `EF` of them.
    Witnesses,
    /// The obligation is not vacuous.
    Premise,
    /// No inputs meet the assumptions.
    Blocks,
}

pub struct Question {
    pub obligation: Obligation,
    pub meaning: Meaning,
    pub fairness: Fairness,
    /// The states that satisfy one of these.
    pub conditions: Vec<TermId>,
}

/// The `p` of `AG p` or `EF p`, if the state alone decides it.
fn condition_of<'m>(model: &'m Network, claim: &Claim) -> Option<&'m Guard> {
    let formula = &model.properties[claim.number].formula;
    let body = formula.as_invariant().or(formula.as_possibility())?;
    (body.is_condition() && !model.tests_a_step(body) && claim.unsupported.is_none())
        .then_some(body)
}

/// How many of the claims are of a kind that makes a question.
pub fn fitting_claims(model: &Network, claims: &[Claim]) -> usize {
    claims.iter().filter(|claim| condition_of(model, claim).is_some()).count()
}

/// Where no inputs meet the assumptions.
fn blocked(system: &mut EventSystem) -> TermId {
    let is_possible = can_meet_assumptions(&mut system.terms, &system.environments);
    system.terms.not(is_possible)
}

fn deadlock(model: &Network, lowering: &mut EventLowering<'_>) -> Option<TermId> {
    let mut ways_on = vec![lowering.holds(&Formula::Atom(Atom::Terminated), 0)?];
    let system = &mut lowering.system;
    ways_on.extend(&system.guard_faults);
    // Such a state is a defect of the model, and no deadlock.
    ways_on.push(blocked(system));
    for event in 0..system.events.len() {
        let always_counts = system.events[event].is_fault || model.extension.steps_take_edges;
        let changes = if always_counts { TermId::TRUE } else { system.changes(event) };
        ways_on.push(system.terms.all(&[system.events[event].command.guard, changes]));
    }
    let goes_on = system.terms.any(&ways_on);
    Some(system.terms.not(goes_on))
}

fn of_claim(
    model: &Network,
    lowering: &mut EventLowering<'_>,
    claim: &Claim,
) -> Option<Vec<Question>> {
    let (body, formula) = (condition_of(model, claim)?, &model.properties[claim.number].formula);
    let question = |meaning, condition| Question {
        obligation: Obligation::Property(claim.number),
        meaning,
        fairness: claim.property.fairness,
        conditions: vec![condition],
    };
    if claim.is_no_deadlock() {
        return Some(vec![question(Meaning::Refutes(Shows::Deadlock), deadlock(model, lowering)?)]);
    } else if formula.as_invariant().is_none() {
        return Some(vec![question(Meaning::Witnesses, lowering.holds(body, 0)?)]);
    }
    let violation = lowering.holds(&body.clone().under(Operator::Not), 0)?;
    let mut questions = vec![question(Meaning::Refutes(Shows::Violation), violation)];
    let premises = Vec::from_iter(formula.premises().into_iter().cloned());
    if !premises.is_empty() {
        let premise = lowering.holds(&Formula::Apply(Operator::Or, premises), 0)?;
        questions.push(question(Meaning::Premise, premise));
    }
    Some(questions)
}

/// `None` if their terms may overflow.
pub fn questions(
    model: &Network,
    problem: Problem<'_>,
    lowering: &mut EventLowering<'_>,
) -> Option<Vec<Question>> {
    let (system, fairness, mut questions) = (&mut lowering.system, Fairness::None, Vec::new());
    if problem.asks(Obligation::NoFault) {
        let events = system.events.iter().filter(|event| event.is_fault);
        let mut conditions = Vec::from_iter(events.map(|event| event.command.guard));
        conditions.extend(&system.guard_faults);
        conditions.sort_unstable();
        conditions.dedup();
        let (obligation, meaning) = (Obligation::NoFault, Meaning::Refutes(Shows::Fault));
        questions.push(Question { obligation, meaning, fairness, conditions });
    }
    if model.constraints.is_empty() && !problem.system.behaviour.can_have_time_lock() {
        let (obligation, conditions) = (Obligation::WellFormed, vec![blocked(system)]);
        questions.push(Question { obligation, meaning: Meaning::Blocks, fairness, conditions });
    }
    for claim in &problem.system.specification.claims {
        if problem.asks(Obligation::Property(claim.number)) {
            questions.extend(of_claim(model, lowering, claim).into_iter().flatten());
        }
    }
    (!lowering.system.terms.may_overflow).then_some(questions)
}
