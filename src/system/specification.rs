//! What is asked of a system, with each atom lowered to a wire.

use super::circuit::Wire;
use crate::model::{Atom, Distance, Formula, NO_DEADLOCK, Network, Operator, Property};

/// What a formula can ask of a state or step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Is(Wire),
    /// No step of this kind leaves the state.
    CannotNow(Wire),
    /// No step of this kind leaves any state that it can reach.
    CannotEver(Wire),
    /// No inputs that meet the assumptions make a step from the state one of these faults.
    CannotFault(Wire),
}

/// An atom of a claim, as the user knows it.
#[derive(Clone, Debug)]
pub struct Term {
    pub text: String,
    pub meaning: Formula<Label>,
}

impl Formula<Term> {
    /// Whether SMV's syntax fits it. Atoms in braces and fixpoints belong to csmv's syntax.
    pub fn fits_smv(&self) -> bool {
        use Operator::*;
        !self.any(&|part| match part {
            Formula::Atom(term) => term.text.starts_with('{'),
            Formula::Apply(operator, _) => {
                !(operator.is_boolean()
                    || operator.is_temporal()
                    || matches!(operator, AllPaths | SomePath | Invariant))
            }
        })
    }

    fn labelled(&self) -> Formula<Label> {
        self.map(&mut |term| term.meaning.clone())
    }

    /// Why its past operators cannot be checked, if they cannot.
    pub fn obstacle_in_the_past(&self) -> Option<String> {
        let carried = self.looks_back().then(|| self.labelled().with_past_carried())?;
        carried.err().map(|error| error.to_string())
    }

    /// What the engines check. A formula with an obstacle in its past never gets to them.
    pub fn meaning(&self) -> Formula<Label> {
        self.labelled().with_past_carried().unwrap_or_else(|_| self.labelled())
    }
}

/// A property of the model, over the system's wires.
#[derive(Clone, Debug)]
pub struct Claim {
    /// Its position among all of the model's properties, which selecting some does not change.
    pub number: usize,
    pub property: Property<Label>,
    /// The same formula, for explanations.
    pub written: Formula<Term>,
    /// The text of [`Formula::premises`].
    pub premises: String,
    /// Why it cannot be checked.
    pub unsupported: Option<String>,
}

impl Claim {
    pub(super) fn of(
        model: &Network,
        number: usize,
        mut label: impl FnMut(Atom) -> Formula<Label>,
    ) -> Claim {
        let property: &Property<Atom> = &model.properties[number];
        let written = property.formula.map(&mut |atom| {
            Formula::Atom(Term { text: model.atom_text(atom), meaning: label(*atom) })
        });
        let premises: Vec<String> =
            property.formula.premises().iter().take(4).map(|premise| model.text(premise)).collect();
        Claim {
            number,
            property: property.with_formula(written.meaning()),
            unsupported: written.obstacle_in_the_past(),
            written,
            premises: premises.join(", "),
        }
    }

    /// Whether it is the built-in property, and not one that the user gave that name.
    pub fn is_no_deadlock(&self) -> bool {
        self.property.span.is_none() && self.property.name == NO_DEADLOCK
    }
}

/// What it means for a system, or for one machine, to make no progress.
#[derive(Clone, Default)]
pub struct Progress {
    /// The states in which the system has come to a proper end.
    pub terminated: Option<Wire>,
    /// The steps in which something happens, which include all that change the state. With `None`,
    /// every step counts.
    pub moves: Option<Wire>,
    /// The steps that are faults. A state that has one is no deadlock.
    pub fault: Option<Wire>,
    /// The variable of each machine that has more than one node, and where the machine is stuck.
    pub stuck: Vec<(usize, Formula<Label>)>,
}

impl Progress {
    /// A deadlock is a standstill in which no step is a fault.
    pub fn deadlock(&self) -> Formula<Label> {
        let Some(fault) = self.fault else { return self.standstill() };
        let cannot_fault = Formula::Atom(Label::CannotFault(fault));
        Formula::Apply(Operator::And, vec![self.standstill(), cannot_fault])
    }

    /// A state that is not terminated, and that no step leaves which `moves`.
    pub fn standstill(&self) -> Formula<Label> {
        let is_unfinished = Label::Is(!self.terminated.unwrap_or(Wire::FALSE));
        let cannot_move = Label::CannotNow(self.moves.unwrap_or(Wire::TRUE));
        Formula::Apply(Operator::And, [is_unfinished, cannot_move].map(Formula::Atom).into())
    }
}

#[derive(Clone, Default)]
pub struct Specification {
    pub claims: Vec<Claim>,
    pub distances: Vec<Distance<Label>>,
    pub progress: Progress,
}

impl Specification {
    /// The number of the built-in claim, if that is checked.
    pub fn no_deadlock(&self) -> Option<usize> {
        self.claims.iter().find(|claim| claim.is_no_deadlock()).map(|claim| claim.number)
    }

    /// Whether it asks for more than SMV's invariants, which speak of all reachable states.
    pub fn needs_fair_runs(&self) -> bool {
        let needs_them = |claim: &Claim| {
            claim.unsupported.is_none()
                && claim.property.formula.operator() != Some(Operator::Invariant)
        };
        !self.distances.is_empty() || self.claims.iter().any(needs_them)
    }
}
