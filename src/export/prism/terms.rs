//! Expressions of the PRISM language, with constants folded.

use std::fmt;

use crate::model::code::{Op, Type, Word, real, word};

#[derive(Clone, PartialEq)]
pub struct Term {
    pub ty: Type,
    pub constant: Option<Word>,
    text: String,
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Term {
    pub fn new(ty: Type, text: impl Into<String>) -> Term {
        Term { ty, constant: None, text: text.into() }
    }

    pub fn of(ty: Type, value: Word) -> Term {
        let text = match ty {
            Type::Bool => (value != 0).to_string(),
            Type::Int => value.to_string(),
            Type::Real => format!("{:?}", real(value)),
        };
        Term {
            ty,
            constant: Some(value),
            text: if text.starts_with('-') { format!("({text})") } else { text },
        }
    }

    pub fn truth(value: bool) -> Term {
        Term::of(Type::Bool, value.into())
    }

    pub fn whole(value: Word) -> Term {
        Term::of(Type::Int, value)
    }

    pub fn real(value: f64) -> Term {
        Term::of(Type::Real, word(value))
    }

    pub fn length(&self) -> usize {
        self.text.len()
    }

    /// For a constant of any type.
    pub fn is(&self, number: f64) -> bool {
        self.constant.is_some_and(|value| {
            number == if self.ty == Type::Real { real(value) } else { value as f64 }
        })
    }

    /// PRISM does not take a truth value for a number, nor a number for a truth value.
    pub fn converted(self, ty: Type) -> Term {
        match (self.ty, ty, self.constant) {
            (from, to, _) if from == to => self,
            (_, Type::Bool, _) => {
                Term::apply(Op::Unequal, [self.clone(), Term::of(self.ty, 0)], Type::Bool)
                    .unwrap_or(self)
            }
            (Type::Bool, ..) => self.choose(Term::whole(1), Term::whole(0)).converted(ty),
            (_, Type::Real, Some(value)) => Term::real(value as f64),
            _ => Term { ty, ..self },
        }
    }

    pub fn not(self) -> Term {
        self.constant.map_or_else(
            || Term::new(Type::Bool, format!("(!{self})")),
            |value| Term::truth(value == 0),
        )
    }

    pub fn choose(self, then: Term, otherwise: Term) -> Term {
        match (self.constant, then.ty) {
            (Some(0), _) => otherwise,
            (Some(_), _) => then,
            (_, Type::Bool) if otherwise.is(0.0) => Term::all([self, then]),
            (_, Type::Bool) if then.is(1.0) => Term::any([self, otherwise]),
            (_, ty) => Term::new(ty, format!("({self} ? {then} : {otherwise})")),
        }
    }

    /// `decisive` is the value of an operand that decides the result, if there is one.
    fn joined(
        terms: impl IntoIterator<Item = Term>,
        sign: &str,
        neutral: Term,
        decisive: Option<f64>,
    ) -> Term {
        let mut terms =
            Vec::from_iter(terms.into_iter().filter(|term| !term.is(f64::from(!neutral.is(0.0)))));
        match terms.iter().position(|term| decisive.is_some_and(|value| term.is(value))) {
            Some(position) => terms.swap_remove(position),
            None if terms.len() < 2 => terms.pop().unwrap_or(neutral),
            None => Term::new(
                neutral.ty,
                format!("({})", Vec::from_iter(terms.into_iter().map(|term| term.text)).join(sign)),
            ),
        }
    }

    pub fn all(terms: impl IntoIterator<Item = Term>) -> Term {
        Term::joined(terms, " & ", Term::truth(true), Some(0.0))
    }

    pub fn any(terms: impl IntoIterator<Item = Term>) -> Term {
        Term::joined(terms, " | ", Term::truth(false), Some(1.0))
    }

    pub fn sum(terms: impl IntoIterator<Item = Term>) -> Term {
        Term::joined(terms, " + ", Term::real(0.0), None)
    }

    pub fn product(terms: impl IntoIterator<Item = Term>) -> Term {
        Term::joined(terms, " * ", Term::real(1.0), Some(0.0))
    }

    pub fn equals(&self, value: Word) -> Term {
        self.constant.map_or_else(
            || Term::new(Type::Bool, format!("({self} = {value})")),
            |own| Term::truth(own == value),
        )
    }

    /// `None` for an operation that PRISM lacks. A fault is not noticed.
    pub fn apply(op: Op, [a, b]: [Term; 2], ty: Type) -> Option<Term> {
        if let Some(Ok(value)) = a
            .constant
            .zip(b.constant)
            .map(|(left, right)| op.apply(a.ty == Type::Real, left, right))
        {
            return Some(Term::of(ty, value));
        }
        let [a, b] =
            [a, b].map(|term| if term.ty == Type::Bool { term.converted(Type::Int) } else { term });
        let text = match op {
            Op::Add => format!("({a} + {b})"),
            Op::Subtract => format!("({a} - {b})"),
            Op::Multiply => format!("({a} * {b})"),
            Op::Divide if ty == Type::Real => format!("({a} * 1.0 / {b})"),
            Op::Divide => format!("floor({a} * 1.0 / {b})"),
            Op::Remainder => format!("({a} - {b} * floor({a} * 1.0 / {b}))"),
            Op::Less => format!("({a} < {b})"),
            Op::AtMost => format!("({a} <= {b})"),
            Op::Greater => format!("({a} > {b})"),
            Op::AtLeast => format!("({a} >= {b})"),
            Op::Equal => format!("({a} = {b})"),
            Op::Unequal => format!("({a} != {b})"),
            Op::Weighs => format!("({a} > 0)"),
            Op::Min => format!("min({a}, {b})"),
            Op::Max => format!("max({a}, {b})"),
            Op::Abs => format!("max({a}, -{a})"),
            Op::Power => format!("pow({a}, {b})"),
            Op::Sqrt => format!("pow({a}, 0.5)"),
            Op::Floor => format!("floor({a})"),
            Op::Ceil => format!("ceil({a})"),
            Op::ToReal | Op::Below(_) => return Some(a.converted(ty)),
            _ => return None,
        };
        Some(Term::new(ty, text))
    }
}
