//! Translates the operations of the model. The ranges of their operands decide their width and their checks.

use super::definition::Access;
use super::interval::Interval;
use super::layout::CType;
use super::logic::not;
use super::translator::{Operand, Translator};
use crate::export::c::integer::Integer;
use crate::export::c::syntax::{CExpr, CExprKind, CStatement, Callee, Precedence};
use crate::model::code::{Check, Code, Op, Word};

const INT64: CType = CType::Integer(Integer::INT64);

fn infix(sign: &'static str, left: CExpr, right: CExpr) -> CExpr {
    CExpr::infix(sign, Precedence::Loose, [left, right])
}

fn sign_of(op: Op) -> &'static str {
    crate::export::c::expression::c_operator(op).map_or("", |(sign, _)| sign)
}

/// Such as `least32`.
pub fn in_width(helper: &str, ty: CType) -> String {
    format!("{helper}{}", if ty == INT64 { 64 } else { 32 })
}

impl Translator<'_> {
    /// `value`, which is a fault unless `0 <= value < limit`. Then it is 0.
    pub fn below(&mut self, [value, limit]: [CExpr; 2], ty: CType, fault: &str) -> CExpr {
        self.checked(
            &in_width("below", ty),
            vec![value, limit, self.layout.symbols.fault(fault)],
            ty,
        )
    }

    /// Operands of one type are compared in it, and others as wide integers.
    pub fn comparison(&mut self, op: Op, codes: &[Code; 2], [left, right]: [Operand; 2]) -> CExpr {
        let is_equality = matches!(op, Op::Equal | Op::Unequal);
        let holds = |ty: CType, value: Word| match ty {
            CType::Integer(integer) => integer.holds(value),
            CType::Enum(position) => {
                (value as usize) < self.layout.symbols.types.enums[position].constants.len()
            }
            CType::Bool | CType::Real => false,
        };
        let ty = match (&left, &right) {
            (Operand::Typed(flag, CType::Bool), &Operand::Known(value @ 0..=1))
            | (&Operand::Known(value @ 0..=1), Operand::Typed(flag, CType::Bool))
                if is_equality =>
            {
                return if (op == Op::Equal) == (value == 1) {
                    flag.clone()
                } else {
                    not(flag.clone())
                };
            }
            (&Operand::Typed(_, own), &Operand::Typed(_, other))
                if own == other && (own != CType::Bool || is_equality) =>
            {
                own
            }
            (&Operand::Typed(_, own), &Operand::Known(value))
            | (&Operand::Known(value), &Operand::Typed(_, own))
                if holds(own, value) =>
            {
                own
            }
            _ => CType::computing(
                self.ranges.of_code(&codes[0]).hull(self.ranges.of_code(&codes[1])),
            ),
        };
        let [left, right] = [left, right].map(|operand| self.converted(operand, ty));
        left.compare(sign_of(op), right)
    }

    pub fn integer_operation(
        &mut self,
        code: &Code,
        op: Op,
        codes: &[Code; 2],
        operands: [Operand; 2],
    ) -> Operand {
        let ([lefts, rights], may_fault) =
            (codes.each_ref().map(|code| self.ranges.of_code(code)), self.ranges.may_fault(code));
        match op {
            Op::Below(_) if !may_fault => return operands[0].clone(),
            Op::Abs if lefts.low >= 0 => return operands[0].clone(),
            Op::Add | Op::Subtract if rights == Interval::of(0) => return operands[0].clone(),
            Op::Add if lefts == Interval::of(0) => return operands[1].clone(),
            Op::Below(Check::Assertion) => {
                let holds = self.converted(operands[1].clone(), CType::Bool);
                self.push(CStatement::when(not(holds), [self.fail("FALSE_ASSERTION")]));
                return Operand::Known(0);
            }
            _ => {}
        }
        let is_shift = matches!(op, Op::ShiftLeft | Op::ShiftRight);
        let may_overflow = may_fault
            && Interval::apply(
                op,
                lefts,
                if is_shift { rights.checked(Interval::SHIFTS).0 } else { rights },
            )
            .1;
        let is_wide = is_shift && rights.high > 31
            || may_overflow && !matches!(op, Op::Divide | Op::Remainder | Op::Below(_));
        let ty = if is_wide {
            INT64
        } else {
            CType::computing(lefts.hull(rights).hull(self.ranges.of_code(code)))
        };
        let [mut left, mut right] = operands.map(|operand| self.converted(operand, ty));
        // A conditional of literals is an `int`, whatever type they were meant to have.
        for operand in [&mut left, &mut right]
            .into_iter()
            .filter(|operand| matches!(operand.kind, CExprKind::Conditional))
        {
            *operand = self.temporary(operand.clone(), ty);
        }
        if is_shift && !Interval::SHIFTS.includes(rights) {
            right = self.below([right, CExpr::leaf(64)], ty, "OUT_OF_RANGE");
        } else if matches!(op, Op::Divide | Op::Remainder) && rights.has(0) {
            right = self.checked(&in_width("nonzero", ty), vec![right], ty);
        }
        let helper = |name: &str, left: CExpr, right: CExpr| {
            Access::None.call(&in_width(name, ty), vec![left, right])
        };
        let value = match op {
            Op::Add if may_overflow => self.checked("checked_sum", vec![left, right], ty),
            Op::Subtract if may_overflow => {
                self.checked("checked_difference", vec![left, right], ty)
            }
            Op::Multiply if may_overflow => self.checked("checked_product", vec![left, right], ty),
            Op::ShiftLeft if may_overflow => self.checked("checked_shift", vec![left, right], ty),
            Op::Divide if lefts.has(Word::MIN) && rights.has(-1) => {
                self.checked("checked_quotient", vec![left, right], ty)
            }
            Op::Abs if may_overflow => helper(
                "greatest",
                left.clone(),
                self.checked("checked_difference", vec![CExpr::leaf(0), left], ty),
            ),
            Op::Abs => helper("greatest", left.clone(), infix("-", CExpr::leaf(0), left)),
            Op::Divide if lefts.low < 0 || rights.low < 0 => helper("quotient", left, right),
            Op::Remainder if lefts.low < 0 || rights.low < 0 => helper("modulo", left, right),
            Op::Min => helper("least", left, right),
            Op::Max => helper("greatest", left, right),
            Op::BitAnd => helper("bit_and", left, right),
            Op::BitOr => helper("bit_or", left, right),
            Op::BitXor => helper("bit_xor", left, right),
            Op::ShiftLeft => helper("shifted_left", left, right),
            Op::ShiftRight => helper("shifted_right", left, right),
            Op::Below(Check::ArrayIndex | Check::QueueIndex) => {
                self.below([left, right], ty, "BAD_INDEX")
            }
            Op::Below(_) => self.below([left, right], ty, "OUT_OF_RANGE"),
            _ => infix(sign_of(op), left, right),
        };
        Operand::Typed(value, ty)
    }

    /// `value`, which is a fault if it is negative.
    pub fn not_negative(&mut self, value: CExpr) -> CExpr {
        self.checked(
            "real_in_range",
            vec![value, CExpr::leaf("0.0"), CExpr::leaf("DBL_MAX")],
            CType::Real,
        )
    }

    pub fn real_operation(&mut self, op: Op, operands: [Operand; 2]) -> Operand {
        let [left, mut right] = operands.map(|operand| self.converted(operand, CType::Real));
        if matches!(op, Op::Divide | Op::Remainder) {
            right = self.checked("real_nonzero", vec![right], CType::Real);
        }
        let maths =
            |name: &'static str, argument: CExpr| CExpr::call(Callee::Maths(name), [argument]);
        let mut whole = |helper: &str, value: CExpr| {
            Operand::Typed(self.checked(helper, vec![value], INT64), INT64)
        };
        let finite = |helper: &str, left: CExpr, right: CExpr| {
            Operand::Typed(Access::None.call(helper, vec![left, right]), CType::Real)
        };
        let value = match op {
            Op::Floor => return whole("rounded_down", left),
            Op::Ceil => return whole("rounded_up", left),
            Op::Round => return whole("rounded", left),
            Op::Truncate => return whole("truncated", left),
            Op::Weighs => {
                return Operand::Typed(
                    self.not_negative(left).compare(">", CExpr::leaf("0.0")),
                    CType::Bool,
                );
            }
            Op::Min => return finite("real_least", left, right),
            Op::Max => return finite("real_greatest", left, right),
            Op::Abs => {
                return finite("real_greatest", left.clone(), infix("-", CExpr::leaf("0.0"), left));
            }
            Op::Remainder => infix(
                "-",
                left.clone(),
                infix("*", right.clone(), maths("floor", infix("/", left, right))),
            ),
            Op::Power => CExpr::call(Callee::Maths("pow"), [left, right]),
            Op::Sqrt => maths("sqrt", left),
            Op::Exp => maths("exp", left),
            Op::Log => maths("log", left),
            Op::Sin => maths("sin", left),
            Op::Cos => maths("cos", left),
            Op::Tan => maths("tan", left),
            _ => infix(sign_of(op), left, right),
        };
        Operand::Typed(self.checked("real_finite", vec![value], CType::Real), CType::Real)
    }
}
