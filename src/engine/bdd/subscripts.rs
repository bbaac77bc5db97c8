//! Finds, in a system's circuit, the variables that select an element of an array.
//!
//! The BDD of `a[i]` is linear in the array's length if `i` lies above the elements, and exponential
//! if it lies below them. The dependency graph cannot tell which is which, since all read each other.

use std::collections::BTreeSet;

use crate::system::{Bit, Gate, System, VariableId};

const FEWEST_ELEMENTS: usize = 4;

/// What a gate is, as far as a subscript is concerned.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Bit(VariableId),
    /// Any other function of one variable.
    Test(VariableId),
    /// A tree of multiplexers that one variable steers, with so many bits as its leaves.
    Selection(VariableId, usize),
    Other,
}

impl Shape {
    fn sole_variable(self) -> Option<VariableId> {
        match self {
            Shape::Bit(variable) | Shape::Test(variable) => Some(variable),
            Shape::Selection(..) | Shape::Other => None,
        }
    }

    fn leaves_under(self, subscript: VariableId) -> Option<usize> {
        match self {
            Shape::Bit(_) => Some(1),
            Shape::Selection(steering, leaves) if steering == subscript => Some(leaves),
            _ => None,
        }
    }
}

/// One bit of each such variable.
pub fn subscripts(system: &System) -> Vec<Bit> {
    let (mut shapes, mut found) = (Vec::<Shape>::new(), BTreeSet::new());
    for gate in system.circuit.gates() {
        let mut variables = gate.operands().iter().map(|wire| shapes[wire.gate()].sole_variable());
        let shape = match (gate, variables.next().flatten()) {
            (&Gate::Bit(bit), _) => Shape::Bit(system.variables.owner(bit)),
            (_, Some(first)) if variables.all(|other| other == Some(first)) => Shape::Test(first),
            (Gate::Choose([_, cases @ ..]), Some(subscript)) => cases
                .iter()
                .map(|case| shapes[case.gate()].leaves_under(subscript))
                .try_fold(0usize, |sum, leaves| Some(sum.saturating_add(leaves?)))
                .map_or(Shape::Other, |leaves| Shape::Selection(subscript, leaves)),
            _ => Shape::Other,
        };
        if let Shape::Selection(subscript, FEWEST_ELEMENTS..) = shape {
            found.insert(subscript);
        }
        shapes.push(shape);
    }
    let first_bit = |variable: VariableId| match variable {
        VariableId::State(index) => Bit::State(system.variables.state[index].bits.start),
        VariableId::Input(index) => Bit::Input(system.variables.inputs[index].bits.start),
    };
    found.into_iter().map(first_bit).collect()
}
