//! A finite transition system over bits. Every format lowers to it, so no engine knows a format.
//!
//! A *step* is a state, the values of the inputs, and the next state. Everything that a system says
//! is a Boolean function of a step, held as a [`Wire`] of one [`Circuit`].

mod behaviour;
mod bits;
mod circuit;
mod integer;
pub mod labelled;
mod machines;
mod program;
mod specification;
mod variables;

pub use behaviour::{
    Behaviour, Conjunct, Constraint, FairnessConstraints, FaultCondition, Role, StaticChecks,
};
pub use circuit::{Bit, Circuit, Gate, Wire};
pub use machines::{NetworkWires, lower_machines, lower_with_wires};
pub use program::lower_program;
pub use specification::{Claim, Label, Specification, Term};
pub use variables::{OrderHints, Variable, VariableId, Variables};

use crate::base::{Diagnostic, Severity, Sources, Span};
pub use crate::model::{Bits, Run};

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
    pub variables: Variables,
    pub behaviour: Behaviour,
    pub fairness: FairnessConstraints,
    pub specification: Specification,
    pub static_checks: StaticChecks,
    pub order_hints: OrderHints,
    /// What keeps the model from being a finite system, or one of a size that can be built. All else then means nothing.
    pub infinite: Option<(Span, String)>,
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
        self.variables.state_bits()
    }

    pub fn input_bits(&self) -> usize {
        self.variables.input_bits()
    }

    pub fn can_deadlock(&self) -> bool {
        self.dialect == Dialect::Machines || self.behaviour.may_block
    }
}
