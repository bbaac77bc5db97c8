//! The syntax tree of a guard or formula, with its names unresolved.

use super::code_tree::{CodeForm, CodeTerm, Selector};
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
    /// `term`, if it could name a signal or a node.
    pub fn of(term: &CodeTerm) -> Option<Name> {
        let CodeForm::Name(head, selectors) = &term.form else { return None };
        let mut rest = Vec::new();
        for selector in selectors {
            match selector {
                Selector::Index(index) => rest.push(Piece::Index(Constant::of(index).ok()?)),
                Selector::Member(member) => {
                    rest.extend([Piece::Dot, Piece::Text(member.text.clone())]);
                }
                Selector::Method(..) => return None,
            }
        }
        let range = term.range.clone();
        Some(Name { range, head: head.text.clone(), is_quoted: head.is_quoted(), rest })
    }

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
    /// An expression in braces. Where a variable and a signal have one name, it means the variable.
    Data(CodeTerm),
    /// An expression of `.csm` without braces. Such a name means the signal, if it is an operand of
    /// a connective or stands alone.
    Expression(CodeTerm),
    Name(Name),
    Apply(Operator, Vec<FormulaAst>),
    /// A path quantifier and a temporal operator in one word or bracket, whose operands are states.
    Ctl(Operator, Box<FormulaAst>),
    Bounded {
        always: bool,
        bounds: [Constant; 2],
        body: Box<FormulaAst>,
    },
    /// `H p` if `always`, else `O p`.
    Past {
        always: bool,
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

impl FormulaAst {
    pub(super) fn new(range: Range, kind: FormulaKind) -> FormulaAst {
        FormulaAst { range, is_parenthesised: false, kind }
    }

    /// The name that is all of it.
    pub fn as_name(&self) -> Option<Name> {
        match &self.kind {
            FormulaKind::Name(name) => Some(name.clone()),
            FormulaKind::Expression(term) => Name::of(term),
            _ => None,
        }
    }
}

/// What follows the word of a temporal prefix.
pub(super) enum Temporal {
    Plain,
    Bounded([Constant; 2]),
    NextChange(Name),
}

impl Temporal {
    pub(super) fn infix(word: &str) -> Operator {
        match word {
            "U" => Operator::Until(None),
            "W" => Operator::WeakUntil,
            "S" => Operator::Since,
            _ => Operator::Release,
        }
    }

    /// The prefix `word`, which stands at `start`, with its operand.
    pub(super) fn applied(self, start: usize, word: &str, body: FormulaAst) -> FormulaAst {
        let range = start..body.range.end;
        let quantifier = match word.bytes().next() {
            Some(b'A') => Some(Operator::AllPaths),
            Some(b'E') => Some(Operator::SomePath),
            _ => None,
        };
        let kind = match (self, quantifier, word.as_bytes()[word.len() - 1]) {
            (_, Some(quantifier), b'A' | b'E') => {
                return FormulaAst::new(range, FormulaKind::Apply(quantifier, vec![body]));
            }
            (Temporal::NextChange(machine), ..) => {
                FormulaKind::NextChange { machine, body: Box::new(body) }
            }
            (Temporal::Bounded(bounds), _, letter) => {
                FormulaKind::Bounded { always: letter == b'G', bounds, body: Box::new(body) }
            }
            (_, _, letter @ (b'O' | b'H')) => {
                FormulaKind::Past { always: letter == b'H', body: Box::new(body) }
            }
            (_, _, b'Y') => FormulaKind::Apply(Operator::Previous, vec![body]),
            (_, _, b'X') => FormulaKind::Apply(Operator::Next, vec![body]),
            (_, _, b'F') => FormulaKind::Apply(Operator::Finally(None), vec![body]),
            _ => FormulaKind::Apply(Operator::Globally(None), vec![body]),
        };
        let temporal = FormulaAst::new(range.clone(), kind);
        match quantifier {
            Some(quantifier) => {
                FormulaAst::new(range, FormulaKind::Ctl(quantifier, Box::new(temporal)))
            }
            None => temporal,
        }
    }
}
