//! Inputs that have a value: the environment picks one in each step, and code reads it.

use std::sync::Arc;

use super::code::{Code, Type, Word};
use super::data_type::{DataType, Enumeration};
use super::{Network, SignalId};

pub const MOST_INPUT_SCALARS: usize = 4096;

#[derive(Clone, Debug)]
pub struct TypedInput {
    pub name: String,
    pub ty: Type,
    /// Its least and its greatest value.
    pub ends: [Word; 2],
    /// What its values are called, from 0 up; empty for an integer.
    pub value_names: Vec<String>,
    pub enumeration: Option<Arc<Enumeration>>,
    /// How a simulation draws it, unless all values are equally likely.
    pub distribution: Option<Code>,
}

#[derive(Clone, Debug)]
pub struct InputVariable {
    pub name: String,
    pub ty: DataType,
    /// The typed inputs that are its scalars, leaf by leaf.
    pub inputs: std::ops::Range<usize>,
}

/// What the environment does in one step.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepInputs {
    pub raised: Vec<SignalId>,
    /// By typed input. If this is empty, each has its least value.
    pub values: Vec<Word>,
}

impl From<Vec<SignalId>> for StepInputs {
    fn from(raised: Vec<SignalId>) -> StepInputs {
        StepInputs { raised, values: Vec::new() }
    }
}

impl StepInputs {
    /// From the input bits of the model's system: the signals, and then the typed inputs.
    pub fn from_bits(model: &Network, bits: &[bool]) -> StepInputs {
        let mut bits = bits.iter();
        let raised = model.inputs().filter(|_| bits.next() == Some(&true)).collect();
        let value = |input: &TypedInput| {
            let own = bits.by_ref().take(input.bits());
            input.decode(own.fold(0, |code, &bit| code << 1 | u64::from(bit)))
        };
        StepInputs { raised, values: model.extension.inputs.iter().map(value).collect() }
    }

    /// The inverse of [`StepInputs::from_bits`].
    pub fn bits(&self, model: &Network) -> Vec<bool> {
        let typed = model.extension.inputs.iter().enumerate().flat_map(|(position, input)| {
            let code = self.values.get(position).map_or(0, |value| value.abs_diff(input.ends[0]));
            (0..input.bits()).rev().map(move |weight| code >> weight & 1 == 1)
        });
        model.inputs().map(|signal| self.raised.contains(&signal)).chain(typed).collect()
    }
}

impl TypedInput {
    /// `ty` is a range, an enum or a bool.
    pub fn of_type(name: String, ty: &DataType) -> TypedInput {
        let (scalar, enumeration) =
            (ty.scalar().map_or(Type::Int, |(scalar, _)| scalar), ty.enumeration());
        let value_names = match &enumeration {
            Some(enumeration) => enumeration.values.clone(),
            None if scalar == Type::Bool => vec!["false".to_owned(), "true".to_owned()],
            None => Vec::new(),
        };
        TypedInput {
            name,
            ty: scalar,
            ends: ty.ends().unwrap_or_default(),
            value_names,
            enumeration,
            distribution: None,
        }
    }

    /// The distance between its ends.
    pub fn spread(&self) -> u64 {
        self.ends[1].abs_diff(self.ends[0])
    }

    pub fn bits(&self) -> usize {
        (u64::BITS - self.spread().leading_zeros()) as usize
    }

    /// The value that its bits stand for. Every code has one, so that no step has a value outside the
    /// type.
    pub fn decode(&self, code: u64) -> Word {
        self.ends[0].wrapping_add_unsigned(code.min(self.spread()))
    }

    pub fn admits(&self, value: Word) -> bool {
        (self.ends[0]..=self.ends[1]).contains(&value)
    }

    /// As a trace shows it: `level=17`.
    pub fn text(&self, value: Word) -> String {
        match self.value_names.get(value as usize) {
            Some(name) => format!("{}={name}", self.name),
            None => format!("{}={value}", self.name),
        }
    }

    /// The inverse of [`TypedInput::text`], for what follows the `=`.
    pub fn parse(&self, text: &str) -> Option<Word> {
        match self.value_names.is_empty() {
            true => text.parse().ok().filter(|&value| self.admits(value)),
            false => self.value_names.iter().position(|name| name == text).map(|at| at as Word),
        }
    }
}
