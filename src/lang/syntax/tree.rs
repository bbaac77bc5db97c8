//! The syntax tree of a guard or formula, with its names unresolved.

use super::code::CodeTerm;
use super::constant::Constant;
use super::error::Range;
use crate::model::Operator;

#[derive(Clone, Debug)]
pub enum Piece {
    Dot,
    Text(String),
    Index(Constant),
    /// `[*]`
    EveryIndex,
}

/// Such as `Phil[i + 1].Eat`: the head `Phil`, an index, a dot and a text.
#[derive(Clone, Debug)]
pub struct Name {
    pub range: Range,
    pub head: String,
    pub is_quoted: bool,
    pub rest: Vec<Piece>,
}

impl Name {
    /// The name, if it is one bare word.
    pub fn word(&self) -> Option<&str> {
        (self.rest.is_empty() && !self.is_quoted).then_some(&self.head)
    }
}

/// `signal from Machine`, or without a machine each one that emits the signal.
#[derive(Clone, Debug)]
pub struct SignalSource {
    pub signal: Name,
    pub machine: Option<Name>,
}

#[derive(Clone, Debug)]
pub struct FormulaAst {
    pub range: Range,
    pub is_parenthesised: bool,
    pub kind: FormulaKind,
}

#[derive(Clone, Debug)]
pub enum FormulaKind {
    /// `0` or `1`.
    Truth(Constant),
    /// An expression in braces.
    Data(CodeTerm),
    Name(Name),
    Apply(Operator, Vec<FormulaAst>),
    /// A path quantifier and a temporal operator in one word or bracket, whose operands are states.
    Ctl(Operator, Box<FormulaAst>),
    Bounded {
        always: bool,
        bounds: [Constant; 2],
        body: Box<FormulaAst>,
    },
    NextChange {
        machine: Name,
        body: Box<FormulaAst>,
    },
    Stuck(Name),
    Emits(Box<SignalSource>),
    Exclusive(Vec<SignalSource>),
    OverIndices {
        all: bool,
        var: String,
        bounds: [Constant; 2],
        body: Box<FormulaAst>,
    },
    OverNodes {
        all: bool,
        var: String,
        machine: Name,
        body: Box<FormulaAst>,
    },
    OverStates {
        all: bool,
        var: String,
        filter: Box<FormulaAst>,
        body: Box<FormulaAst>,
    },
    InState(String),
    AtState(String, Box<FormulaAst>),
    Fixpoint {
        least: bool,
        var: String,
        body: Box<FormulaAst>,
    },
}
