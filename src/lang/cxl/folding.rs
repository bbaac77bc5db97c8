//! Builds compiled expressions, and folds their constants.
//!
//! Folding uses the reference semantics, [`Op::apply`], so it cannot change a value.

use crate::model::code::{Code, CodeKind, LValue, Op, Site, Type, Word};

pub fn constant(value: Word, ty: Type, site: Site) -> Code {
    Code { kind: CodeKind::Constant(value), ty, site }
}

pub fn integer(value: Word, site: Site) -> Code {
    constant(value, Type::Int, site)
}

pub fn read_local(local: usize, ty: Type, site: Site) -> Code {
    Code { kind: CodeKind::Read(LValue::Local(local)), ty, site }
}

/// Folds constant operands. An operation that would fault is kept, since a run may never reach it.
pub fn apply(op: Op, a: Code, b: Code, ty: Type, site: Site) -> Code {
    let folded =
        a.constant().zip(b.constant()).and_then(|(x, y)| op.apply(a.ty == Type::Real, x, y).ok());
    Code {
        kind: folded.map_or_else(|| CodeKind::Apply(op, Box::new([a, b])), CodeKind::Constant),
        ty,
        site,
    }
}

pub fn unary(op: Op, operand: Code, ty: Type) -> Code {
    let (zero, site) = (constant(0, operand.ty, operand.site), operand.site);
    apply(op, operand, zero, ty, site)
}

/// Adds, subtracts or multiplies by a number, unless that changes nothing.
pub fn by_number(op: Op, operand: Code, number: Word) -> Code {
    let site = operand.site;
    match number == Word::from(op == Op::Multiply) {
        true => operand,
        false => apply(op, operand, integer(number, site), Type::Int, site),
    }
}

pub fn compare(op: Op, a: Code, b: Code, site: Site) -> Code {
    let (a, b, _) = to_common_type(a, b);
    apply(op, a, b, Type::Bool, site)
}

pub fn to_real(code: Code) -> Code {
    if code.ty == Type::Real { code } else { unary(Op::ToReal, code, Type::Real) }
}

pub fn to_truth(code: Code) -> Code {
    if code.ty == Type::Bool { code } else { unary(Op::Unequal, code, Type::Bool) }
}

pub fn negated(code: Code) -> Code {
    unary(Op::Equal, code, Type::Bool)
}

pub fn to_common_type(a: Code, b: Code) -> (Code, Code, Type) {
    if a.ty == Type::Real || b.ty == Type::Real {
        (to_real(a), to_real(b), Type::Real)
    } else {
        (a, b, Type::Int)
    }
}

pub fn choose(test: Code, then: Code, otherwise: Code, site: Site) -> Code {
    let are_truths = then.ty == Type::Bool && otherwise.ty == Type::Bool;
    let (then, otherwise, ty) = to_common_type(then, otherwise);
    let kind = match to_truth(test) {
        Code { kind: CodeKind::Constant(0), .. } => otherwise.kind,
        Code { kind: CodeKind::Constant(_), .. } => then.kind,
        test => CodeKind::Choose(Box::new([test, then, otherwise])),
    };
    Code { kind, ty: if are_truths { Type::Bool } else { ty }, site }
}

/// Combines operands by an associative operation, as a balanced tree so that its depth stays small.
fn balanced(mut operands: Vec<Code>, combine: &impl Fn(Code, Code) -> Code) -> Option<Code> {
    if operands.len() <= 1 {
        return operands.pop();
    }
    let right = operands.split_off(operands.len().div_ceil(2));
    Some(combine(balanced(operands, combine)?, balanced(right, combine)?))
}

/// `a && b && …`
pub fn all(operands: Vec<Code>, site: Site) -> Code {
    let and = |a: Code, b: Code| choose(a, to_truth(b), constant(0, Type::Bool, site), site);
    balanced(operands, &and).map_or(constant(1, Type::Bool, site), to_truth)
}

/// `a || b || …`
pub fn any(operands: Vec<Code>, site: Site) -> Code {
    let or = |a: Code, b: Code| choose(a, constant(1, Type::Bool, site), to_truth(b), site);
    balanced(operands, &or).map_or(constant(0, Type::Bool, site), to_truth)
}

pub fn sum(operands: Vec<Code>, site: Site) -> Code {
    let total = balanced(operands, &|a, b| apply(Op::Add, a, b, Type::Int, site));
    total.map_or(integer(0, site), |total| Code { ty: Type::Int, ..total })
}

/// The one of `options` that `position` gives, by binary search. It is evaluated at least once.
pub fn selected(position: &Code, options: &[Code], site: Site) -> Code {
    fn search(position: &Code, first: usize, options: &[Code], site: Site) -> Code {
        let (low, high) = options.split_at(options.len() / 2);
        if low.is_empty() {
            return high[0].clone();
        }
        let middle = first + low.len();
        let is_low = compare(Op::Less, position.clone(), integer(middle as Word, site), site);
        choose(
            is_low,
            search(position, first, low, site),
            search(position, middle, high, site),
            site,
        )
    }
    match (position.constant().and_then(|at| options.get(at as usize)), options) {
        (Some(known), _) => Code { site, ..known.clone() },
        (None, [only]) => choose(position.clone(), only.clone(), only.clone(), site),
        _ => search(position, 0, options, site),
    }
}
