//! A model of variables and expressions, as SMV describes one, with its modules flattened.

use std::fmt;
use std::sync::Arc;

use num_bigint::{BigInt, BigUint};
use num_traits::ToPrimitive;

use super::value::{Primitive, ProgramValue, WordType};
use crate::base::Span;
use crate::base::index::index_type;
use crate::model::{Distance, Property};

/// The input that says which `process` runs.
pub const PROCESS_SELECTOR: &str = "_process_selector_";

index_type!(ProgramVariableId for ProgramVariable);
index_type!(
    /// An expression's operands have smaller numbers than it has.
    ExprId for Expr
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExprType {
    Boolean,
    Integer,
    Symbolic,
    /// Integers and symbols.
    Mixed,
    Word(WordType),
}

impl fmt::Display for ExprType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ExprType::Boolean => f.write_str("boolean"),
            ExprType::Integer => f.write_str("integer"),
            ExprType::Symbolic => f.write_str("symbolic"),
            ExprType::Mixed => f.write_str("integer or symbolic"),
            ExprType::Word(word) => {
                write!(f, "{}signed word[{}]", if word.is_signed { "" } else { "un" }, word.width)
            }
        }
    }
}

/// The values of a variable, each with a number from 0 up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Boolean,
    Range(BigInt, BigInt),
    Listed(Arc<[ProgramValue]>),
    Word(WordType),
}

impl Domain {
    pub fn size(&self) -> BigUint {
        match self {
            Domain::Boolean => 2u8.into(),
            Domain::Range(low, high) => (high - low).magnitude() + 1u8,
            Domain::Listed(values) => values.len().into(),
            Domain::Word(word) => BigUint::from(1u8) << word.width,
        }
    }

    pub fn bits(&self) -> usize {
        (self.size() - 1u8).bits() as usize
    }

    pub fn value(&self, number: BigInt) -> Option<ProgramValue> {
        match self {
            Domain::Boolean => Some(ProgramValue::Truth(number.bit(0))),
            Domain::Range(low, high) => {
                Some(low + number).filter(|value| value <= high).map(ProgramValue::Integer)
            }
            Domain::Listed(values) => values.get(number.to_usize()?).cloned(),
            Domain::Word(word) => Some(word.wrap(&number)),
        }
    }

    pub fn contains(&self, value: &ProgramValue) -> bool {
        match (self, value) {
            (Domain::Boolean, ProgramValue::Truth(_)) => true,
            (Domain::Range(low, high), ProgramValue::Integer(number)) => {
                (low..=high).contains(&number)
            }
            (Domain::Listed(values), _) => values.contains(value),
            (Domain::Word(word), ProgramValue::Word(other, number)) => {
                word == other && word.wrap(number) == *value
            }
            _ => false,
        }
    }

    /// Whether it has every integer from `low` to `high`.
    pub fn covers(&self, low: &BigInt, high: &BigInt) -> bool {
        match self {
            Domain::Listed(values) => {
                let inside = values.iter().filter(
                    |value| matches!(value, ProgramValue::Integer(n) if (low..=high).contains(&n)),
                );
                high - low < inside.count().into()
            }
            _ => [low, high]
                .into_iter()
                .all(|end| self.contains(&ProgramValue::Integer(end.clone()))),
        }
    }

    pub fn ty(&self) -> ExprType {
        match self {
            Domain::Boolean => ExprType::Boolean,
            Domain::Range(..) => ExprType::Integer,
            Domain::Word(word) => ExprType::Word(*word),
            Domain::Listed(values) => {
                match values.iter().filter(|value| value.is_symbol()).count() {
                    0 => ExprType::Integer,
                    symbols if symbols == values.len() => ExprType::Symbolic,
                    _ => ExprType::Mixed,
                }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    State,
    Frozen,
    Input,
}

#[derive(Clone, Debug)]
pub struct ProgramVariable {
    pub name: String,
    pub domain: Domain,
    pub lifetime: Lifetime,
    /// `x := …`, which holds in every state.
    pub always: Option<Assignment>,
    pub init: Option<Assignment>,
    /// Each with the condition that its process runs. When none of them does, the value is kept.
    pub next: Vec<(ExprId, Assignment)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    pub value: ExprId,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprOp {
    Constant(ProgramValue),
    Variable(ProgramVariableId),
    /// Its operand in the next state.
    Next,
    /// A Boolean `And` or `Or` has a value if one operand decides it, even where another has none.
    Apply(Primitive),
    /// The operands are conditions and results in turn. If no condition holds there is no value,
    /// and the text is the error message.
    Case(&'static str),
    Union,
    Range(BigInt, BigInt),
    /// Every value of the first operand is one of the second.
    In,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub op: ExprOp,
    pub operands: Vec<ExprId>,
    pub ty: ExprType,
    pub is_set: bool,
    pub reads_next: bool,
    pub reads_input: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub property: Property<ExprId>,
    pub premises: String,
    /// The text of each atom, as an operand.
    pub atoms: rustc_hash::FxHashMap<ExprId, String>,
    /// Why it cannot be checked.
    pub unsupported: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: String,
    pub variables: Vec<ProgramVariable>,
    pub exprs: Vec<Expr>,
    pub init: Vec<ExprId>,
    pub invar: Vec<ExprId>,
    pub trans: Vec<ExprId>,
    /// If the first is true infinitely often, so is the second.
    pub fairness: Vec<[ExprId; 2]>,
    pub specs: Vec<Spec>,
    pub distances: Vec<Distance<ExprId>>,
    /// The expressions in properties, each of which must have a value everywhere.
    pub observed: Vec<ExprId>,
    /// The Boolean defines that speak of the state alone.
    pub conditions_by_name: Vec<(String, ExprId)>,
}

impl Program {
    pub fn variable_ids(&self) -> impl Iterator<Item = ProgramVariableId> + use<> {
        (0..self.variables.len()).map(ProgramVariableId::from_index)
    }

    /// The `e` of `x := e`, if `e` is not a set. Such a variable needs no state bits.
    pub fn definition(&self, id: ProgramVariableId) -> Option<ExprId> {
        self.variables[id]
            .always
            .map(|assignment| assignment.value)
            .filter(|&value| !self.exprs[value].is_set)
    }

    pub fn stored_bits(&self, id: ProgramVariableId) -> usize {
        if self.definition(id).is_some() { 0 } else { self.variables[id].domain.bits() }
    }

    /// The expressions that must have a value in every step, apart from those in assignments.
    pub fn conditions(&self) -> impl Iterator<Item = ExprId> {
        [&self.init[..], &self.invar, &self.trans, self.fairness.as_flattened(), &self.observed]
            .into_iter()
            .flatten()
            .copied()
    }
}

impl ProgramVariable {
    pub fn assignments(&self) -> impl Iterator<Item = Assignment> {
        self.always.into_iter().chain(self.init).chain(self.next.iter().map(|next| next.1))
    }
}
