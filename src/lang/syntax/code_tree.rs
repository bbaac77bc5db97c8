//! The syntax trees of types, expressions, statements and functions, with their names unresolved.

use serde::{Deserialize, Serialize};

use super::error::Range;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Int(i64),
    Real(f64),
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Number::Int(value) => value.fmt(f),
            Number::Real(value) => value.fmt(f),
        }
    }
}

/// Values of parameters.
pub type Setting = Vec<(String, Number)>;

pub fn setting_text(setting: &Setting) -> String {
    setting.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Debug)]
pub struct Identifier {
    /// Without its quotes.
    pub text: String,
    /// With its quotes.
    pub range: Range,
}

impl Identifier {
    pub fn is_quoted(&self) -> bool {
        self.range.len() > self.text.len()
    }
}

#[derive(Clone, Debug)]
pub struct CodeTerm {
    /// With the parentheses around it.
    pub range: Range,
    pub form: CodeForm,
}

#[derive(Clone, Debug)]
pub enum CodeForm {
    Number(Number),
    Name(Identifier, Vec<Selector>),
    Call(Identifier, Vec<CodeTerm>),
    /// A part of what a call or a record gives.
    Select(Box<CodeTerm>, Vec<Selector>),
    /// With one or two operands. `?` has three, and `&&` and `||` have two or more.
    Operator(String, Vec<CodeTerm>),
    Cast(Identifier, Box<CodeTerm>),
    /// Its type may be left to the context.
    Record(Option<Identifier>, Vec<(Identifier, CodeTerm)>),
    /// The elements of an array, a queue or a set, or the fields of a record in their order.
    List(Vec<CodeTerm>),
}

#[derive(Clone, Debug)]
pub enum Selector {
    Member(Identifier),
    Index(CodeTerm),
    Method(Identifier, Vec<CodeTerm>),
}

impl Selector {
    pub fn operands(&self) -> &[CodeTerm] {
        match self {
            Selector::Member(_) => &[],
            Selector::Index(index) => std::slice::from_ref(index),
            Selector::Method(_, arguments) => arguments,
        }
    }
}

impl CodeTerm {
    /// The terms that stand directly in it, from left to right.
    pub fn operands(&self) -> Vec<&CodeTerm> {
        match &self.form {
            CodeForm::Number(_) => Vec::new(),
            CodeForm::Name(_, selectors) => selectors.iter().flat_map(Selector::operands).collect(),
            CodeForm::Select(whole, selectors) => [&**whole]
                .into_iter()
                .chain(selectors.iter().flat_map(Selector::operands))
                .collect(),
            CodeForm::Call(_, terms) | CodeForm::Operator(_, terms) | CodeForm::List(terms) => {
                terms.iter().collect()
            }
            CodeForm::Cast(_, operand) => vec![operand],
            CodeForm::Record(_, fields) => fields.iter().map(|field| &field.1).collect(),
        }
    }

    /// This term and all that are nested in it.
    pub fn parts(&self) -> impl Iterator<Item = &CodeTerm> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|part| pending.extend(part.operands().into_iter().rev()))
        })
    }

    /// The sign and the operands of `!`, `&&`, `||` or `^`, which a guard applies to signals too.
    pub fn as_connective(&self) -> Option<(&str, &[CodeTerm])> {
        let CodeForm::Operator(sign, operands) = &self.form else { return None };
        ["!", "&&", "||", "^"].contains(&sign.as_str()).then_some((sign, operands))
    }
}

#[derive(Clone, Debug)]
pub struct TypeAst {
    pub range: Range,
    pub form: TypeForm,
}

#[derive(Clone, Debug)]
pub enum TypeForm {
    /// A basic type such as `int`, or a declared one.
    Named(Identifier),
    Range(Box<[CodeTerm; 2]>),
    Array(Dimension, Box<TypeAst>),
    Queue(Dimension, Box<TypeAst>),
    Set(Box<TypeAst>),
}

/// What stands in the brackets of a type: a size, the name of a type, or the two ends of a range.
pub type Dimension = Vec<CodeTerm>;

impl TypeAst {
    pub fn word(&self) -> Option<&str> {
        if let TypeForm::Named(name) = &self.form { Some(&name.text) } else { None }
    }
}

/// What follows `send` or `receive`: `c[i](a, b)`.
#[derive(Clone, Debug)]
pub struct PortAst {
    pub head: Identifier,
    pub selectors: Vec<Selector>,
    /// Of the head and the selectors.
    pub name_range: Range,
    pub arguments: Vec<CodeTerm>,
}

/// `k in T`
pub type Selection = (Identifier, TypeAst);

#[derive(Clone, Debug)]
pub enum Statement {
    Local {
        ty: TypeAst,
        name: Identifier,
        value: Option<CodeTerm>,
    },
    /// With the operator of a compound assignment.
    Assign {
        target: CodeTerm,
        operator: Option<String>,
        value: CodeTerm,
    },
    /// Of a function or a method.
    Call(CodeTerm),
    /// The scope of the locals that it declares.
    Block(Vec<Statement>),
    If(CodeTerm, Vec<Statement>, Vec<Statement>),
    Loop {
        range: Range,
        test: Option<CodeTerm>,
        body: Vec<Statement>,
        step: Vec<Statement>,
    },
    Switch(CodeTerm, Vec<Case>),
    Break(Range),
    Continue(Range),
    Return(Range, Option<CodeTerm>),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub labels: Vec<CodeTerm>,
    /// Where it says `default:`.
    pub default: Option<Range>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub is_external: bool,
    pub name: Identifier,
    /// `None` is `void`.
    pub returns: Option<TypeAst>,
    /// A parameter without a type is an `int`.
    pub parameters: Vec<(Identifier, Option<TypeAst>)>,
    pub body: Vec<Statement>,
}
