//! A finite transition system over bits. Every format lowers to it, so no engine knows a format.

mod bits;
mod circuit;
mod integer;
pub mod labelled;
mod machines;
mod program;

use std::ops::Range;

pub use circuit::{Bit, Circuit, Gate, Wire};
pub use machines::{Anatomy, dissect, lower_machines};
use num_bigint::BigUint;
pub use program::lower_program;

use crate::base::{Diagnostic, Severity, Sources, Span};
use crate::model::program::Distance;
use crate::model::{Atom, Formula, Network, Property};
pub use crate::model::{Bits, Run};

/// A machine or variable, held as a number.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// Among the state's bits, or the inputs'; the most significant first.
    pub bits: Range<usize>,
    /// How many values it has.
    pub size: BigUint,
}

/// What a formula can ask of a state or step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Is(Wire),
    /// No step of this kind leaves the state.
    CannotNow(Wire),
    /// No step of this kind leaves any state that it can reach.
    CannotEver(Wire),
}

/// A fair run that has infinitely many `trigger` steps has infinitely many `response` steps.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub trigger: Wire,
    pub response: Wire,
    pub span: Option<Span>,
}

/// An atom of a claim, as the user knows it.
#[derive(Clone, Debug)]
pub struct Term {
    pub text: String,
    pub meaning: Formula<Label>,
}

impl Formula<Term> {
    pub fn meaning(&self) -> Formula<Label> {
        self.map(&mut |term| term.meaning.clone())
    }
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub property: Property<Label>,
    /// The same formula, for explanations.
    pub written: Formula<Term>,
    /// The text of [`Formula::premises`].
    pub premises: String,
    /// Why it cannot be checked.
    pub unsupported: Option<String>,
}

impl Claim {
    fn of(
        model: &Network,
        property: &Property<Atom>,
        mut label: impl FnMut(Atom) -> Formula<Label>,
    ) -> Claim {
        let written = property.formula.map(&mut |atom| {
            Formula::Atom(Term { text: model.atom_text(atom), meaning: label(*atom) })
        });
        let premises: Vec<String> =
            property.formula.premises().iter().take(4).map(|own| model.text(own)).collect();
        Claim {
            property: property.with_formula(written.meaning()),
            written,
            premises: premises.join(", "),
            unsupported: None,
        }
    }
}

/// What a reachable state without a successor, or without a fair run, means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// An error in the model.
    #[default]
    Machines,
    /// It is counted, and invariants hold in it, but paths do not pass through it.
    Program,
}

#[derive(Clone, Default)]
pub struct System {
    pub dialect: Dialect,
    pub circuit: Circuit,
    pub variables: Vec<Variable>,
    pub inputs: Vec<Variable>,
    /// So many of the first variables are machines.
    pub machines: usize,
    /// So many of the last input bits are not the environment's, but the machines' own choices.
    pub choice_bits: usize,
    /// What keeps the model from being a finite system, or one of a size that can be built. All else then means nothing.
    pub infinite: Option<(Span, String)>,
    /// A state is initial when all of these hold.
    pub initial: Vec<Wire>,
    /// A step is possible when all of these hold, and all assumptions.
    pub components: Vec<Wire>,
    /// It is an error if, in a reachable state, no inputs meet them.
    pub assumptions: Vec<(Wire, Span)>,
    /// The steps that are faults. The components leave them out.
    pub fault: Option<Wire>,
    /// The user's constraints, which narrow `none` and `strong` fairness.
    pub constraints: Vec<Constraint>,
    /// What `strong` fairness adds to them.
    pub fair_choice: Vec<Constraint>,
    /// A deadlock is a state that is not terminated and that no step leaves which `moves`.
    /// Without these two it is a state that has no successor.
    pub terminated: Option<Wire>,
    pub moves: Option<Wire>,
    /// The variable of each machine that has more than one node, and where the machine is stuck.
    pub stuck: Vec<(usize, Formula<Label>)>,
    pub claims: Vec<Claim>,
    pub distances: Vec<Distance<Label>>,
    /// Whether the components may leave a state without a successor.
    pub may_block: bool,
    /// It is an error if one of these can hold, reachable or not, together with all of `well_typed`.
    pub hazards: Vec<Wire>,
    pub well_typed: Vec<Wire>,
    /// Hints for the variable order: the wires that say that one variable keeps its value,
    pub frames: Vec<Wire>,
    /// and groups of variables, each as its bits, that are combined bit by bit.
    pub aligned: Vec<Vec<Vec<Bit>>>,
}

/// The error for a model that cannot be checked because it is not finite.
pub fn infinity(sources: &Sources, span: Span, why: &str) -> Diagnostic {
    let help = match why.contains("lacks a `min`") || why.contains("no bound on this delay") {
        true => {
            "`--engine explicit` needs no bounds if few values are reached, and `csmv simulate` takes every model"
        }
        false => "`csmv simulate` takes every model",
    };
    let message = format!("this model's states cannot be listed: {why}");
    Diagnostic::new(Severity::Error, message, Some(sources.locate(span)))
        .with_help(Some(help.to_owned()))
}

impl System {
    pub fn refusal(&self, sources: &Sources) -> Option<Diagnostic> {
        let (span, why) = self.infinite.as_ref()?;
        Some(match self.dialect {
            Dialect::Machines => infinity(sources, *span, why),
            Dialect::Program => Diagnostic::new(Severity::Error, why, Some(sources.locate(*span))),
        })
    }

    pub fn state_bits(&self) -> usize {
        self.variables.last().map_or(0, |last| last.bits.end)
    }

    pub fn input_bits(&self) -> usize {
        self.inputs.last().map_or(0, |last| last.bits.end)
    }

    /// The number of states, reachable or not.
    pub fn all_states(&self) -> BigUint {
        let mut sizes: Vec<BigUint> =
            self.variables.iter().map(|variable| variable.size.clone()).collect();
        while sizes.len() > 1 {
            sizes = sizes.chunks(2).map(|pair| pair.iter().product()).collect();
        }
        sizes.pop().unwrap_or_else(|| 1u8.into())
    }

    pub fn can_deadlock(&self) -> bool {
        self.dialect == Dialect::Machines || self.may_block
    }

    pub fn deadlock(&self) -> Formula<Label> {
        let terminated = Label::Is(!self.terminated.unwrap_or(Wire::FALSE));
        let is_still = Label::CannotNow(self.moves.unwrap_or(Wire::TRUE));
        Formula::Apply(
            crate::model::Operator::And,
            [terminated, is_still].map(Formula::Atom).into(),
        )
    }
}
