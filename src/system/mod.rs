//! A finite transition system over bits. Every format lowers to it, so no engine knows a format.
//!
//! A *step* is a state, the values of the inputs, and the next state. Everything that a system says
//! is a Boolean function of a step, held as a [`Wire`] of one [`Circuit`].

mod alignment;
mod behaviour;
mod bits;
mod circuit;
pub mod events;
pub mod explicit;
mod integer;
pub mod interface;
mod machines;
mod named_edges;
mod program;
mod specification;
pub mod transform;
mod variables;

use std::collections::BTreeSet;

pub use behaviour::{
    Behaviour, Conjunct, Constraint, FairnessConstraints, FaultCondition, Role, StaticChecks,
};
pub use circuit::{Bit, Circuit, Gate, Wire};
pub use machines::{NetworkWires, lower_machines, lower_with_wires};
pub use named_edges::{NamedEdge, ReplayByEdges};
pub use program::{lower_program, lower_program_with_interface};
pub use specification::{Claim, Label, Progress, Specification, Term};
pub use variables::{OrderHints, Variable, VariableId, Variables};

use crate::base::{Diagnostic, Severity, Sources, Span};
pub use crate::model::{Bits, Run};
use crate::model::{NetSize, NotFinite, Notation};

/// What a reachable state without a successor, or without a fair run, means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// An error in the model. Formulas are shown in the notation.
    Machines(Notation),
    /// It is counted, and invariants hold in it, but paths do not pass through it.
    Program,
}

impl Default for Dialect {
    fn default() -> Dialect {
        Dialect::Machines(Notation::Cxl)
    }
}

#[derive(Clone, Default)]
pub struct System {
    pub dialect: Dialect,
    /// Of the Petri net that it comes from.
    pub net: Option<NetSize>,
    pub circuit: Circuit,
    pub variables: Variables,
    pub behaviour: Behaviour,
    pub fairness: FairnessConstraints,
    pub specification: Specification,
    pub static_checks: StaticChecks,
    /// A transformation drops them, since its runs are lifted before they are replayed.
    pub named_edges: Vec<NamedEdge>,
    pub order_hints: OrderHints,
    /// If there is one, the other fields mean nothing.
    pub lowering_error: Option<LoweringError>,
}

/// Why a model has no transition system.
#[derive(Clone, Debug)]
pub enum LoweringError {
    NotFinite(NotFinite),
    /// The model may be finite, but its circuit would be too large, or its start is a fault.
    Unsupported(Span, String),
}

impl From<(Span, String)> for LoweringError {
    fn from((span, reason): (Span, String)) -> Self {
        LoweringError::Unsupported(span, reason)
    }
}

impl LoweringError {
    pub fn into_span_and_reason(self) -> (Span, String) {
        match self {
            LoweringError::NotFinite(error) => (error.span, error.cause.to_string()),
            LoweringError::Unsupported(span, reason) => (span, reason),
        }
    }
}

const SIMULATE_INSTEAD: &str = "`csmv simulate` takes every model";

/// The error for a model that cannot be checked because it is not finite-state.
pub fn not_finite_error(sources: &Sources, error: &NotFinite) -> Diagnostic {
    let help = if error.cause.is_missing_bound() {
        format!(
            "`--engine explicit` needs no bounds if few values are reached, and {SIMULATE_INSTEAD}"
        )
    } else {
        SIMULATE_INSTEAD.to_owned()
    };
    Diagnostic::new(Severity::Error, error.to_string(), Some(sources.locate(error.span)))
        .with_help(Some(help))
}

impl System {
    pub fn lowering_diagnostic(&self, sources: &Sources) -> Option<Diagnostic> {
        let (place, reason) = match self.lowering_error.as_ref()? {
            LoweringError::NotFinite(error) => return Some(not_finite_error(sources, error)),
            LoweringError::Unsupported(span, reason) => (Some(sources.locate(*span)), reason),
        };
        Some(match self.dialect {
            Dialect::Machines(_) => {
                let message = format!("this model cannot be checked: {reason}");
                Diagnostic::new(Severity::Error, message, place)
                    .with_help(Some(SIMULATE_INSTEAD.to_owned()))
            }
            Dialect::Program => Diagnostic::new(Severity::Error, reason, place),
        })
    }

    pub fn state_bits(&self) -> usize {
        self.variables.state_bits()
    }

    pub fn input_bits(&self) -> usize {
        self.variables.input_bits()
    }

    /// A wire that says that each state variable which `wires` read has a value of its type. It is
    /// true in every reachable state.
    pub fn in_range(&mut self, wires: &[Wire]) -> Wire {
        let cone = self.circuit.cone(wires);
        let read = cone.iter().filter_map(|&wire| match self.circuit.gate(wire) {
            Gate::Bit(bit @ Bit::State(_)) => Some(self.variables.owner(*bit)),
            _ => None,
        });
        let mut bounds = Vec::new();
        for variable in read.collect::<BTreeSet<VariableId>>() {
            let VariableId::State(index) = variable else { continue };
            let Variable { bits, size, .. } = &self.variables.state[index];
            let value: Vec<Wire> =
                bits.clone().rev().map(|bit| self.circuit.bit(Bit::State(bit))).collect();
            let last_code = bits::constant(&(size - 1u8).into(), value.len());
            bounds.push(!self.circuit.is_below(&last_code, &value));
        }
        self.circuit.all(bounds)
    }

    /// Makes each fault a step that changes nothing, as the reference semantics has it. All parts of
    /// the transition relation become one.
    pub fn stay_on_faults(&mut self) {
        let Some(fault) = self.behaviour.fault.take() else { return };
        let circuit = &mut self.circuit;
        let is_unchanged = !circuit.changes(0..self.variables.state_bits());
        let (stays, moves) =
            (circuit.and(fault, is_unchanged), circuit.all(self.behaviour.transition_wires()));
        self.behaviour.transition = vec![Conjunct::constraining(circuit.or(stays, moves))];
        self.behaviour.faults.clear();
        let progress = &mut self.specification.progress;
        (progress.moves, progress.fault) =
            (progress.moves.map(|moves| circuit.or(moves, fault)), None);
    }

    pub fn can_deadlock(&self) -> bool {
        self.dialect != Dialect::Program || self.behaviour.may_block
    }
}
