//! What can be seen of a system from outside, by name: its inputs, and the parts of its state.

use std::collections::BTreeSet;
use std::ops::Range;

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::integer::Integer;
use super::{Bit, Circuit, Wire};
use crate::model::isomorphism::Observable;
use crate::model::semantics::Value;

#[derive(Clone, Default)]
pub struct Interface {
    pub outputs: Vec<Output>,
    pub inputs: Vec<NamedInput>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    /// In an SMV program, a Boolean variable or define.
    Signal,
    SharedVariable,
    /// A node, or a variable of one machine.
    Internal,
}

#[derive(Clone)]
pub struct Output {
    pub name: String,
    pub kind: OutputKind,
    pub value: OutputValue,
    /// What it is in a network.
    pub observable: Option<Observable>,
}

#[derive(Clone)]
pub enum OutputValue {
    Truth(Wire),
    Number(Integer),
    /// Each name, with the condition that it is the value.
    Symbol(Vec<(String, Wire)>),
}

#[derive(Clone)]
pub struct NamedInput {
    pub name: String,
    /// Among the system's input bits, the most significant first. They hold a value's position.
    pub bits: Range<usize>,
    pub values: InputValues,
}

#[derive(Clone, PartialEq)]
pub enum InputValues {
    Truth,
    /// Both ends are included.
    Range(BigInt, BigInt),
    Listed(Vec<String>),
}

impl InputValues {
    /// The position of the last value.
    pub fn last_code(&self) -> BigInt {
        match self {
            InputValues::Truth => 1.into(),
            InputValues::Range(low, high) => high - low,
            InputValues::Listed(names) => (names.len() - 1).into(),
        }
    }
}

impl std::fmt::Display for InputValues {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            InputValues::Truth => f.write_str("true or false"),
            InputValues::Range(low, high) => write!(f, "{low}..{high}"),
            InputValues::Listed(names) => write!(f, "{{{}}}", names.join(", ")),
        }
    }
}

fn number_in(bits: impl Iterator<Item = bool>) -> BigInt {
    bits.fold(BigInt::ZERO, |number, bit| 2 * number + u8::from(bit))
}

impl NamedInput {
    /// As a trace lists it, given its own bits. A signal that is not raised is not listed.
    pub fn text(&self, bits: &[bool]) -> Option<String> {
        let (name, code) = (&self.name, number_in(bits.iter().copied()));
        match &self.values {
            InputValues::Truth => bits[0].then(|| name.clone()),
            InputValues::Range(low, _) => Some(format!("{name}={}", low + code)),
            InputValues::Listed(names) => Some(format!("{name}={}", names.get(code.to_usize()?)?)),
        }
    }
}

impl OutputValue {
    /// The value whose position among `names` is in `bits`, the least significant first.
    pub(super) fn listed(circuit: &mut Circuit, names: &[String], bits: &[Wire]) -> OutputValue {
        let bits = Vec::from_iter(bits.iter().rev().copied());
        let case = |(code, name): (usize, &String)| {
            (name.clone(), circuit.select(&bits, &[(code, Wire::TRUE)]))
        };
        OutputValue::Symbol(names.iter().enumerate().map(case).collect())
    }

    fn as_number(&self) -> Option<Integer> {
        match self {
            OutputValue::Truth(wire) => Some(Integer::unsigned(vec![*wire])),
            OutputValue::Number(number) => Some(number.clone()),
            OutputValue::Symbol(_) => None,
        }
    }

    fn wires(&self) -> Vec<Wire> {
        match self {
            OutputValue::Truth(wire) => vec![*wire],
            OutputValue::Number(number) => number.bits.clone(),
            OutputValue::Symbol(cases) => cases.iter().map(|case| case.1).collect(),
        }
    }

    pub fn in_state<'a>(
        outputs: impl Iterator<Item = &'a OutputValue> + Clone,
        circuit: &Circuit,
        state: &[bool],
    ) -> Vec<Value> {
        let cone = circuit.cone(&Vec::from_iter(outputs.clone().flat_map(OutputValue::wires)));
        let mut values = vec![false; circuit.size()];
        circuit.evaluate(&cone, &mut values, |bit| matches!(bit, Bit::State(bit) if state[bit]));
        outputs.map(|output| output.given(&values)).collect()
    }

    /// `values` are those of the gates.
    fn given(&self, values: &[bool]) -> Value {
        let wires = self.wires();
        let mut truths = wires.iter().map(|wire| wire.value_in(values));
        match self {
            OutputValue::Truth(_) => Value::Truth(truths.all(|truth| truth)),
            OutputValue::Number(Integer { low, .. }) => {
                let number = low + number_in(truths.rev());
                number
                    .to_i64()
                    .map_or_else(|| Value::Name(number.to_string().into()), Value::Number)
            }
            OutputValue::Symbol(cases) => {
                let name = cases.iter().zip(truths).find(|case| case.1).map(|case| &case.0.0[..]);
                Value::Name(name.unwrap_or_default().into())
            }
        }
    }

    /// Wires for this value that equal those for `other`, one by one, exactly if the values are
    /// equal. `None` if only one of them is a number or a truth value.
    pub fn aligned_with(&self, other: &OutputValue, circuit: &mut Circuit) -> Option<Vec<Wire>> {
        match (self, other) {
            (OutputValue::Truth(wire), OutputValue::Truth(_)) => Some(vec![*wire]),
            (OutputValue::Symbol(own), OutputValue::Symbol(others)) => {
                let names = BTreeSet::from_iter(own.iter().chain(others).map(|case| &case.0));
                let case =
                    |name: &String| own.iter().find(|case| case.0 == *name).map(|case| case.1);
                Some(names.into_iter().map(|name| case(name).unwrap_or(Wire::FALSE)).collect())
            }
            _ => {
                let (own, others) = (self.as_number()?, other.as_number()?);
                let base = (&own.low).min(&others.low);
                let width = ((&own.high).max(&others.high) - base).bits() as usize;
                Some(circuit.offset_from(&own, base, width))
            }
        }
    }
}
