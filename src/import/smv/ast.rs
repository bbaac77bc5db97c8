//! The syntax tree of an SMV file, with its names unresolved.

use crate::base::Span;
use crate::base::cancellation::checkpoint;
use crate::base::index::index_type;
use crate::model::Bounds;
use crate::model::program::Lifetime;
use crate::model::value::ProgramValue;

index_type!(TermId for SmvTerm);

/// Terms live in one list, so that a long chain of operators needs no recursion to drop.
#[derive(Debug)]
pub struct SmvTerm {
    pub form: SmvForm,
    pub operands: Vec<TermId>,
    pub span: Span,
    /// `span` with the parentheses around it, which the span of a larger term must cover.
    pub outer_span: Span,
    pub is_temporal: bool,
}

#[derive(Debug)]
pub enum SmvForm {
    Constant(ProgramValue),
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
pub enum AssignmentTime {
    Always,
    Init,
    Next,
}

#[derive(Debug)]
pub enum QueryKind {
    /// In csmv's own syntax.
    Mixed(crate::model::Formula<TermId>),
    /// With the keyword that introduces it.
    Formula(&'static str, TermId),
    Distance {
        is_longest: bool,
        ends: [TermId; 2],
    },
    /// The error says why it cannot be checked.
    Psl(Result<PslProperty, String>),
}

#[derive(Debug)]
pub struct PslProperty {
    pub formula: TermId,
    /// It has the operators of CTL, and none of LTL.
    pub is_branching: bool,
    /// `IN instance`
    pub context: Option<TermId>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Query {
    pub name: Option<Span>,
    pub kind: QueryKind,
    /// `IN instance`
    pub context: Option<TermId>,
    pub span: Span,
}

#[derive(Debug)]
pub enum ModuleItem {
    Variable(TermId, Lifetime, TypeSpec),
    Define(TermId, TermId),
    Constant(TermId),
    Assign(AssignmentTime, TermId, TermId),
    /// With the keyword that introduces it.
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
    pub items: Vec<ModuleItem>,
}

#[derive(Debug, Default)]
pub struct Ast {
    pub terms: Vec<SmvTerm>,
    pub modules: Vec<Module>,
}

impl Ast {
    /// The new term's span covers `token_span` and its operands.
    pub fn add(&mut self, form: SmvForm, operands: Vec<TermId>, token_span: Span) -> TermId {
        checkpoint(size_of::<SmvTerm>());
        let terms = &mut self.terms;
        let is_temporal = matches!(form, SmvForm::Temporal(..))
            || operands.iter().any(|&operand| terms[operand].is_temporal);
        let spans = operands.iter().map(|&operand| terms[operand].outer_span);
        let span = spans.fold(token_span, |all, span| Span {
            start: all.start.min(span.start),
            end: all.end.max(span.end),
            ..all
        });
        terms.push(SmvTerm { form, operands, span, outer_span: span, is_temporal });
        TermId::from_index(terms.len() - 1)
    }
}
