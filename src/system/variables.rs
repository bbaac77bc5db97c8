//! Which bits of a state, and of the inputs, hold which variable.

use std::ops::Range;

use num_bigint::BigUint;

use super::circuit::{Bit, Wire};

/// A machine, a variable or an input, held as a number in binary.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// Among the state's bits, or the inputs'; the most significant first.
    pub bits: Range<usize>,
    /// How many values it has.
    pub size: BigUint,
}

/// A position in [`Variables::state`] or in [`Variables::inputs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum VariableId {
    State(usize),
    Input(usize),
}

#[derive(Clone, Default)]
pub struct Variables {
    pub state: Vec<Variable>,
    pub inputs: Vec<Variable>,
    /// So many of the first state variables are machines.
    pub machines: usize,
    /// So many of the last input bits are no signals. They stand for the values of typed inputs, and
    /// for choices that the machines make.
    pub choice_bits: usize,
}

impl Variables {
    pub fn state_bits(&self) -> usize {
        self.state.last().map_or(0, |last| last.bits.end)
    }

    pub fn input_bits(&self) -> usize {
        self.inputs.last().map_or(0, |last| last.bits.end)
    }

    /// The variable that a bit belongs to.
    pub fn owner(&self, bit: Bit) -> VariableId {
        let position = |variables: &[Variable], bit: usize| {
            variables.partition_point(|variable| variable.bits.end <= bit)
        };
        match bit {
            Bit::State(bit) | Bit::Next(bit) => VariableId::State(position(&self.state, bit)),
            Bit::Input(bit) => VariableId::Input(position(&self.inputs, bit)),
        }
    }

    /// The number of states, reachable or not.
    pub fn all_states(&self) -> BigUint {
        let mut sizes: Vec<BigUint> =
            self.state.iter().map(|variable| variable.size.clone()).collect();
        while sizes.len() > 1 {
            sizes = sizes.chunks(2).map(|pair| pair.iter().product()).collect();
        }
        sizes.pop().unwrap_or_else(|| 1u8.into())
    }
}

/// What the lowering knows about a good order of the bits in a BDD. No verdict depends on it.
#[derive(Clone, Default)]
pub struct OrderHints {
    /// Frame conditions: the wires that say that one variable keeps its value.
    pub frames: Vec<Wire>,
    /// Groups of variables, each given as its bits, that are added or compared bit by bit.
    pub aligned: Vec<Vec<Vec<Bit>>>,
}
