//! A guard or formula as it was written, before its names mean anything.

use super::constant::Constant;
use crate::model::Operator;

/// A range of bytes in the text that was parsed.
pub type Range = std::ops::Range<usize>;

/// What is wrong with a part of that text.
#[derive(Clone, Debug)]
pub struct Mistake {
    pub range: Range,
    pub message: String,
    pub help: Option<String>,
}

impl Mistake {
    pub fn new(range: &Range, message: impl Into<String>) -> Mistake {
        Mistake { range: range.clone(), message: message.into(), help: None }
    }
}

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

#[derive(Clone, Debug)]
pub struct Expr {
    pub range: Range,
    pub is_parenthesised: bool,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// `0` or `1`.
    Truth(Constant),
    /// An expression in braces.
    Data(super::code::Term),
    Name(Name),
    Apply(Operator, Vec<Expr>),
    /// A path quantifier and a temporal operator in one word or bracket, whose operands are states.
    Ctl(Operator, Box<Expr>),
    Bounded {
        always: bool,
        bounds: [Constant; 2],
        body: Box<Expr>,
    },
    NextChange {
        machine: Name,
        body: Box<Expr>,
    },
    Stuck(Name),
    OverIndices {
        all: bool,
        var: String,
        bounds: [Constant; 2],
        body: Box<Expr>,
    },
    OverNodes {
        all: bool,
        var: String,
        machine: Name,
        body: Box<Expr>,
    },
    OverStates {
        all: bool,
        var: String,
        filter: Box<Expr>,
        body: Box<Expr>,
    },
    InState(String),
    AtState(String, Box<Expr>),
    Fixpoint {
        least: bool,
        var: String,
        body: Box<Expr>,
    },
}
