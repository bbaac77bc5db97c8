//! The syntax tree of the functions that are generated. It covers only the part of C that they use.

use super::runtime::Helper;
use crate::model::code::{Type, Word, real};

/// From the tightest to the loosest. It is coarser than C's, because gcc asks for brackets wherever
/// `&&` meets `||` or a bitwise operator meets any other.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precedence {
    Atom,
    Product,
    Sum,
    Comparison,
    Logic,
    /// The bitwise operators and `?:`.
    Loose,
    Assignment,
}

/// The struct `work`, which holds all that a step keeps while it runs, or a struct inside it.
#[derive(Clone, Copy, PartialEq)]
pub enum Record {
    Work,
    Now,
    Next,
    Signals,
    /// This and the next two hold buffered variables; see `buffering`.
    Wrote,
    Held,
    IsHeld,
    /// No part of `work`: the name is the whole path.
    Named,
}

#[derive(Clone)]
pub enum Callee {
    Runtime(Helper),
    /// A function of `math.h`.
    Maths(&'static str),
    /// One of the model's functions, by its index and its name in C.
    Model(usize, String),
    /// A function that has been generated already.
    Generated(String),
}

#[derive(Clone)]
pub enum CExprKind {
    /// A literal, or a name that is not reached through `s`.
    Leaf(String),
    /// `s`, the pointer to the struct `work`.
    Work,
    /// The operands are indices. They go where the name has `[]`, or else after it.
    Field(Record, String),
    Call(Callee),
    /// A unary operator.
    Prefix(&'static str),
    Postfix(&'static str),
    /// With the name of the type.
    Cast(String),
    Infix(&'static str, Precedence),
    Conditional,
}

#[derive(Clone)]
pub struct CExpr {
    pub kind: CExprKind,
    pub operands: Vec<CExpr>,
    /// Its type in C, if that is `bool`, `int64_t` or `double`. An integer literal may be narrower.
    pub ty: Option<Type>,
    /// Whether computing its value may record a fault.
    pub may_fault: bool,
}

impl CExpr {
    pub fn new(kind: CExprKind, operands: impl IntoIterator<Item = CExpr>) -> CExpr {
        let operands: Vec<CExpr> = operands.into_iter().collect();
        let may_fault = operands.iter().any(|operand| operand.may_fault);
        CExpr { kind, operands, ty: None, may_fault }
    }

    pub fn typed(self, ty: Type) -> CExpr {
        CExpr { ty: Some(ty), ..self }
    }

    pub fn leaf(text: impl ToString) -> CExpr {
        CExpr::new(CExprKind::Leaf(text.to_string()), [])
    }

    pub fn literal(value: Word, ty: Type) -> CExpr {
        match ty {
            Type::Bool => CExpr::leaf(value != 0).typed(ty),
            Type::Real => CExpr::leaf(format!("{:?}", real(value))).typed(ty),
            Type::Int if value == i64::MIN => CExpr::leaf("INT64_MIN"),
            Type::Int if value == i64::MAX => CExpr::leaf("INT64_MAX"),
            Type::Int => CExpr::leaf(value),
        }
    }

    pub fn field(record: Record, name: &str) -> CExpr {
        CExpr::new(CExprKind::Field(record, name.to_owned()), [])
    }

    pub fn call(callee: Callee, arguments: impl IntoIterator<Item = CExpr>) -> CExpr {
        CExpr::new(CExprKind::Call(callee), arguments)
    }

    /// Passes `s` before the other arguments, so the callee may record a fault.
    pub fn call_with_work(callee: Callee, arguments: impl IntoIterator<Item = CExpr>) -> CExpr {
        let work = CExpr::new(CExprKind::Work, []);
        CExpr { may_fault: true, ..CExpr::call(callee, [work].into_iter().chain(arguments)) }
    }

    pub fn helper(helper: Helper, arguments: impl IntoIterator<Item = CExpr>) -> CExpr {
        if helper.can_fault() {
            CExpr::call_with_work(Callee::Runtime(helper), arguments)
        } else {
            CExpr::call(Callee::Runtime(helper), arguments)
        }
    }

    pub fn infix(
        sign: &'static str,
        precedence: Precedence,
        operands: impl IntoIterator<Item = CExpr>,
    ) -> CExpr {
        CExpr::new(CExprKind::Infix(sign, precedence), operands)
    }

    pub fn all(tests: impl IntoIterator<Item = CExpr>) -> CExpr {
        CExpr::junction("&&", true, tests.into_iter().collect())
    }

    pub fn any(tests: impl IntoIterator<Item = CExpr>) -> CExpr {
        CExpr::junction("||", false, tests.into_iter().collect())
    }

    fn junction(sign: &'static str, if_empty: bool, mut tests: Vec<CExpr>) -> CExpr {
        match tests.len() {
            0 => CExpr::leaf(if_empty),
            1 => tests.remove(0),
            _ => CExpr::infix(sign, Precedence::Logic, tests),
        }
        .typed(Type::Bool)
    }

    pub fn compare(self, sign: &'static str, other: CExpr) -> CExpr {
        CExpr::infix(sign, Precedence::Comparison, [self, other]).typed(Type::Bool)
    }

    pub fn prefixed(self, sign: &'static str) -> CExpr {
        CExpr::new(CExprKind::Prefix(sign), [self])
    }

    pub fn postfixed(self, sign: &'static str) -> CExpr {
        CExpr::new(CExprKind::Postfix(sign), [self])
    }

    pub fn negated(self) -> CExpr {
        self.prefixed("!").typed(Type::Bool)
    }

    /// The same value as an `int64_t`, passed through a function so that gcc does not inspect it.
    pub fn opaque(self) -> CExpr {
        CExpr::helper(Helper::Number, [self])
    }

    /// The inverse of [`CExpr::opaque`].
    pub fn revealed(mut self) -> CExpr {
        match self.kind {
            CExprKind::Call(Callee::Runtime(Helper::Number)) => self.operands.remove(0),
            _ => self,
        }
    }

    pub fn is_leaf(&self, text: &str) -> bool {
        matches!(&self.kind, CExprKind::Leaf(leaf) if leaf == text)
    }

    pub fn precedence(&self) -> Precedence {
        match self.kind {
            CExprKind::Infix(_, precedence) => precedence,
            CExprKind::Conditional => Precedence::Loose,
            _ => Precedence::Atom,
        }
    }

    /// This expression and all inside it, from left to right.
    pub fn parts(&self) -> impl Iterator<Item = &CExpr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            pending.extend(part.operands.iter().rev());
            Some(part)
        })
    }
}

#[derive(Clone)]
pub enum CStatement {
    /// A type and a name, such as `const bool value`, and the initial value.
    Declare(String, Option<CExpr>),
    DeclareArray(String, Vec<CExpr>),
    Evaluate(CExpr),
    If(CExpr, Vec<CStatement>, Vec<CStatement>),
    /// `counter` is an `int32_t` that starts at 0.
    For {
        counter: String,
        test: Option<CExpr>,
        step: Option<CExpr>,
        body: Vec<CStatement>,
    },
    While(CExpr, Vec<CStatement>),
    /// `if`, `else if` and so on, and then `else`.
    Chain(Vec<(CExpr, Vec<CStatement>)>, Vec<CStatement>),
    /// Each case has a label, which may be `default`, and none falls through.
    Switch(CExpr, Vec<(String, Vec<CStatement>)>),
    Break,
    Continue,
    Return(Option<CExpr>),
    Comment(String),
}

impl CStatement {
    pub fn assign(place: CExpr, value: CExpr) -> CStatement {
        CStatement::Evaluate(CExpr::infix("=", Precedence::Assignment, [place, value]))
    }

    pub fn when(test: CExpr, then: impl Into<Vec<CStatement>>) -> CStatement {
        CStatement::If(test, then.into(), Vec::new())
    }

    /// The cases are labelled 0, 1, and so on.
    pub fn switch_on_position(subject: CExpr, cases: Vec<Vec<CStatement>>) -> CStatement {
        CStatement::Switch(
            subject,
            (0..).map(|label: usize| label.to_string()).zip(cases).collect(),
        )
    }

    /// A loop over the indices of an array.
    pub fn for_each_index(size: usize, body: impl FnOnce(CExpr) -> CStatement) -> CStatement {
        let index = CExpr::leaf("i");
        CStatement::For {
            counter: "i".to_owned(),
            test: Some(index.clone().compare("<", CExpr::leaf(size))),
            step: Some(index.clone().postfixed("++")),
            body: vec![body(index)],
        }
    }

    /// Tells the compiler that a variable is unused on purpose.
    pub fn ignore(name: &str) -> CStatement {
        CStatement::Evaluate(CExpr::leaf(name).prefixed("(void)"))
    }
}

impl CStatement {
    /// Its own expressions, and the blocks that it controls.
    pub fn parts_mut(&mut self) -> (Vec<&mut CExpr>, Vec<&mut Vec<CStatement>>) {
        match self {
            CStatement::Declare(_, value) | CStatement::Return(value) => {
                (value.iter_mut().collect(), Vec::new())
            }
            CStatement::DeclareArray(_, elements) => (elements.iter_mut().collect(), Vec::new()),
            CStatement::Evaluate(expression) => (vec![expression], Vec::new()),
            CStatement::If(test, then, otherwise) => (vec![test], vec![then, otherwise]),
            CStatement::For { test, step, body, .. } => {
                (test.iter_mut().chain(step).collect(), vec![body])
            }
            CStatement::While(test, body) => (vec![test], vec![body]),
            CStatement::Chain(arms, otherwise) => {
                let (tests, mut blocks): (Vec<_>, Vec<_>) =
                    arms.iter_mut().map(|(test, block)| (test, block)).unzip();
                blocks.push(otherwise);
                (tests, blocks)
            }
            CStatement::Switch(subject, cases) => {
                (vec![subject], cases.iter_mut().map(|case| &mut case.1).collect())
            }
            CStatement::Break | CStatement::Continue | CStatement::Comment(_) => Default::default(),
        }
    }
}

/// Calls `visit` with each outermost expression of `statements`, nested statements included.
pub fn for_each_expression(statements: &mut [CStatement], visit: &mut impl FnMut(&mut CExpr)) {
    for statement in statements {
        let (expressions, blocks) = statement.parts_mut();
        expressions.into_iter().for_each(&mut *visit);
        crate::base::limits::deeper(|| {
            blocks.into_iter().for_each(|block| for_each_expression(block, visit))
        });
    }
}
