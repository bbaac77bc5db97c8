//! An SMV file as it was written.

use crate::base::Span;
use crate::base::index::index_type;
use crate::model::Bounds;
use crate::model::program::Lifetime;
use crate::model::value::Value;

index_type!(TermId for Term);

/// Terms live in one list, so that a long chain of operators needs no recursion to drop.
#[derive(Debug)]
pub struct Term {
    pub form: Form,
    pub operands: Vec<TermId>,
    pub span: Span,
    pub is_temporal: bool,
}

#[derive(Debug)]
pub enum Form {
    Constant(Value),
    Name(String),
    Member(String),
    /// An index, or the two ends of a slice, after the thing that it applies to.
    Subscript,
    /// An operator or built-in function, by its spelling. `neg` is the prefix minus.
    Operator(&'static str),
    /// Conditions and results in turn.
    Case,
    Set,
    Array,
    /// By its spelling; `A[p U q]` is `AU`.
    Temporal(&'static str, Option<Bounds>),
}

#[derive(Debug)]
pub enum TypeSpec {
    Boolean,
    Word { is_signed: bool, width: TermId },
    Range(TermId),
    Listed(Vec<TermId>),
    Array(TermId, Box<TypeSpec>),
    Instance { module: String, arguments: Vec<TermId>, is_process: bool, span: Span },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Always,
    Init,
    Next,
}

#[derive(Debug)]
pub enum Question {
    /// In csmv's own syntax.
    Mixed(crate::model::Formula<TermId>),
    /// By its keyword.
    Formula(&'static str, TermId),
    Distance {
        is_longest: bool,
        ends: [TermId; 2],
    },
    Psl,
}

#[derive(Debug)]
pub struct Query {
    pub name: Option<Span>,
    pub question: Question,
    /// `IN instance`
    pub context: Option<TermId>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Item {
    Variable(TermId, Lifetime, TypeSpec),
    Define(TermId, TermId),
    Constant(TermId),
    Assign(Moment, TermId, TermId),
    /// By its keyword.
    Constraint(&'static str, TermId),
    Compassion([TermId; 2]),
    Query(Query),
    Isa(String, Span),
}

#[derive(Debug)]
pub struct Module {
    pub name: String,
    pub span: Span,
    pub parameters: Vec<(String, Span)>,
    pub items: Vec<Item>,
}

#[derive(Debug, Default)]
pub struct Ast {
    pub terms: Vec<Term>,
    pub modules: Vec<Module>,
}
