//! The binary operators of code and of constant expressions: their spellings and precedence.

use crate::model::code::Op;

/// Loosest first.
pub const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// The position of a binary operator in [`PRECEDENCE`].
pub fn precedence(spelling: &str) -> usize {
    PRECEDENCE.iter().position(|level| level.contains(&spelling)).unwrap_or_default()
}

const OPERATORS: [(&str, Op); 16] = [
    ("+", Op::Add),
    ("-", Op::Subtract),
    ("*", Op::Multiply),
    ("/", Op::Divide),
    ("%", Op::Remainder),
    ("<", Op::Less),
    ("<=", Op::AtMost),
    (">", Op::Greater),
    (">=", Op::AtLeast),
    ("==", Op::Equal),
    ("!=", Op::Unequal),
    ("&", Op::BitAnd),
    ("|", Op::BitOr),
    ("^", Op::BitXor),
    ("<<", Op::ShiftLeft),
    (">>", Op::ShiftRight),
];

/// `None` for `&&` and `||`, which do not always evaluate their right side.
pub fn binary_op(spelling: &str) -> Option<Op> {
    OPERATORS.iter().find(|&&(known, _)| known == spelling).map(|&(_, op)| op)
}

/// `None` for an operation that is written as a call.
pub fn spelling_of(op: Op) -> Option<&'static str> {
    OPERATORS.iter().find(|&&(_, known)| known == op).map(|&(spelling, _)| spelling)
}
