//! Translates the model's expressions. An operation that could fault becomes a call of a runtime
//! helper. Where the ranges of the operands show that it cannot, it is plain C.

use super::body::BodyBuilder;
use super::print::{string, type_name};
use super::runtime::Helper;
use super::syntax::{CExpr, CExprKind, CStatement, Callee, Precedence, Record};
use crate::model::code::{Action, Check, Code, CodeKind, Distribution, LValue, Op, Type, nested};

pub fn c_operator(op: Op) -> Option<(&'static str, Precedence)> {
    Some(match op {
        Op::Add => ("+", Precedence::Sum),
        Op::Subtract => ("-", Precedence::Sum),
        Op::Multiply => ("*", Precedence::Product),
        Op::Divide => ("/", Precedence::Product),
        Op::Remainder => ("%", Precedence::Product),
        Op::Less => ("<", Precedence::Comparison),
        Op::AtMost => ("<=", Precedence::Comparison),
        Op::Greater => (">", Precedence::Comparison),
        Op::AtLeast => (">=", Precedence::Comparison),
        Op::Equal => ("==", Precedence::Comparison),
        Op::Unequal => ("!=", Precedence::Comparison),
        Op::BitAnd => ("&", Precedence::Loose),
        Op::BitOr => ("|", Precedence::Loose),
        Op::BitXor => ("^", Precedence::Loose),
        _ => return None,
    })
}

/// A real result, which is a fault unless it is finite.
fn checked(value: CExpr) -> CExpr {
    CExpr::helper(Helper::Checked, [value])
}

/// An operation as a call. A unary one ignores `b`.
fn as_call(op: Op, is_real: bool, a: CExpr, b: CExpr) -> CExpr {
    let maths = |name, argument| CExpr::call(Callee::Maths(name), [argument]);
    match (op, is_real) {
        (Op::Add, false) => CExpr::helper(Helper::Plus, [a, b]),
        (Op::Subtract, false) => CExpr::helper(Helper::Minus, [a, b]),
        (Op::Multiply, false) => CExpr::helper(Helper::Product, [a, b]),
        (Op::Divide, false) => CExpr::helper(Helper::Quotient, [a, b]),
        (Op::Remainder, false) => CExpr::helper(Helper::Modulo, [a, b]),
        (Op::Min, false) => CExpr::helper(Helper::Least, [a, b]),
        (Op::Max, false) => CExpr::helper(Helper::Greatest, [a, b]),
        (Op::Abs, false) => CExpr::helper(Helper::Magnitude, [a]),
        (Op::Divide, _) => CExpr::helper(Helper::RealQuotient, [a, b]),
        (Op::Remainder, _) => CExpr::helper(Helper::RealModulo, [a, b]),
        (Op::Min, _) => CExpr::helper(Helper::RealLeast, [a, b]),
        (Op::Max, _) => CExpr::helper(Helper::RealGreatest, [a, b]),
        (Op::Abs, _) => maths("fabs", a),
        (Op::ShiftLeft, _) => CExpr::helper(Helper::ShiftedLeft, [a, b]),
        (Op::ShiftRight, _) => CExpr::helper(Helper::ShiftedRight, [a, b]),
        (Op::Power, _) => checked(CExpr::call(Callee::Maths("pow"), [a, b])),
        (Op::Sqrt, _) => checked(maths("sqrt", a)),
        (Op::Exp, _) => checked(maths("exp", a)),
        (Op::Log, _) => checked(maths("log", a)),
        (Op::Sin, _) => maths("sin", a),
        (Op::Cos, _) => maths("cos", a),
        (Op::Tan, _) => checked(maths("tan", a)),
        (Op::Floor, _) => CExpr::helper(Helper::RoundedDown, [a]),
        (Op::Ceil, _) => CExpr::helper(Helper::RoundedUp, [a]),
        (Op::Round, _) => CExpr::helper(Helper::Rounded, [a]),
        (Op::Truncate, _) => CExpr::helper(Helper::Truncated, [a]),
        (Op::Below(Check::ArrayIndex | Check::QueueIndex), _) => {
            CExpr::helper(Helper::InArray, [a, b])
        }
        (Op::Below(Check::Assertion), _) => CExpr::helper(Helper::Asserted, [b]),
        (Op::Below(_), _) => CExpr::helper(Helper::Below, [a, b]),
        _ => CExpr::helper(Helper::HasWeight, [a]),
    }
}

/// The test that the arguments of a distribution are valid.
fn precondition(law: Distribution, [a, b, c]: [&CExpr; 3]) -> CExpr {
    let at_most = |low: &CExpr, high: &CExpr| low.clone().compare("<=", high.clone());
    let positive = |value: &CExpr| value.clone().compare(">", CExpr::leaf(0));
    let not_negative = |value: &CExpr| value.clone().compare(">=", CExpr::leaf(0));
    match law {
        Distribution::Uniform => at_most(a, b),
        Distribution::Normal | Distribution::Lognormal => not_negative(b),
        Distribution::Erlang => {
            let whole = CExpr::helper(Helper::Truncated, [a.clone()]).prefixed("(double)");
            CExpr::all([positive(a), a.clone().compare("==", whole), positive(b)])
        }
        Distribution::Gamma | Distribution::Weibull => CExpr::all([positive(a), positive(b)]),
        Distribution::Triangular => CExpr::all([at_most(a, b), at_most(b, c)]),
        Distribution::Poisson => CExpr::all([not_negative(a), at_most(a, &CExpr::leaf("1e15"))]),
        Distribution::Geometric => CExpr::all([positive(a), at_most(a, &CExpr::leaf(1))]),
        _ => positive(a),
    }
}

/// The names and literals in an expression, whatever their order.
fn leaves(expression: &CExpr) -> Vec<&str> {
    let mut leaves: Vec<&str> = (expression.parts())
        .filter_map(|part| match &part.kind {
            CExprKind::Leaf(text) | CExprKind::Field(_, text) => Some(text.as_str()),
            _ => None,
        })
        .collect();
    leaves.sort_unstable();
    leaves
}

/// gcc warns of a comparison whose result it can see, as in `a + b == b + a`, `(a < b) == 2` or
/// `(a & 2) == 1`. This hides the integer operands that could lead to that.
fn hide_obvious_result(operands: [CExpr; 2]) -> [CExpr; 2] {
    let are_alike = leaves(&operands[0]) == leaves(&operands[1]);
    operands.map(|operand| {
        let is_narrow = operand.ty == Some(Type::Bool) || operand.precedence() == Precedence::Loose;
        if are_alike || is_narrow { operand.opaque() } else { operand }
    })
}

impl BodyBuilder<'_> {
    pub fn has_effects(&self, operands: &[Code]) -> bool {
        let extension = &self.model.extension;
        let writes = |action: &Action| {
            matches!(action, Action::Assign(LValue::Slot(..) | LValue::Element(..), ..))
        };
        extension.reach(operands).iter().any(|part| match part.kind {
            CodeKind::Call(function, _) => nested(&extension.functions[function].body).any(writes),
            _ => matches!(part.kind, CodeKind::Draw(..)),
        })
    }

    pub fn temporary(&mut self, value: CExpr, ty: Type) -> CExpr {
        let (name, may_fault) = (self.names.fresh("value"), value.may_fault);
        let variable = format!("const {} {name}", type_name(ty));
        self.statements.push(CStatement::Declare(variable, Some(value)));
        CExpr { may_fault, ..CExpr::leaf(name).typed(ty) }
    }

    /// C leaves the order of evaluation open, so where it matters the operands go to temporaries.
    fn operands(&mut self, operands: &[Code], is_each_used_twice: bool) -> Vec<CExpr> {
        let varying = operands.iter().filter(|operand| operand.constant().is_none()).count();
        let is_ordered = (varying > 1 || is_each_used_twice) && self.has_effects(operands);
        let translate = |operand: &Code| match self.value(operand) {
            value if is_ordered && operand.constant().is_none() => {
                self.temporary(value, operand.ty)
            }
            value => value,
        };
        operands.iter().map(translate).collect()
    }

    /// Whether interval analysis shows that `code`, translated as `value`, stays within the bounds.
    pub fn is_within(&self, code: &Code, value: &CExpr, [low, high]: [f64; 2]) -> bool {
        // The analysis computes with doubles, which hold integers exactly only up to about this.
        const EXACT: f64 = 1e15;
        !value.may_fault && {
            let [least, most] = self.model.extension.range(code);
            least >= low.max(-EXACT) && most <= high.min(EXACT)
        }
    }

    pub fn value(&mut self, code: &Code) -> CExpr {
        let extension = &self.model.extension;
        crate::base::limits::deeper(|| match &code.kind {
            CodeKind::Constant(value) => CExpr::literal(*value, code.ty),
            CodeKind::Input(input) => CExpr::field(Record::Signals, &self.symbols.inputs[*input])
                .typed(extension.inputs[*input].ty),
            CodeKind::Read(LValue::Local(local)) => {
                let place =
                    self.message(*local).unwrap_or_else(|| CExpr::leaf(&self.locals[local]));
                place.typed(extension.locals[*local].1)
            }
            CodeKind::Read(place @ (LValue::Slot(id, _) | LValue::Element(id, _))) => {
                let indices = self.indices(*id, place);
                let read = self.symbols.element(self.reads_from, *id, indices);
                // An enum of C may be unsigned.
                let read = if self.enum_read_by(code).is_some() { read.opaque() } else { read };
                read.typed(extension.variables[*id].ty)
            }
            CodeKind::Apply(op, operands) => self.operation(code, *op, operands),
            CodeKind::Choose(operands) => self.conditional(code, operands),
            CodeKind::Call(function, arguments) => {
                let callee = Callee::Model(*function, self.symbols.functions[*function].clone());
                let call = CExpr::call_with_work(callee, self.operands(arguments, false));
                CExpr { ty: extension.functions[*function].returns, ..call }
            }
            CodeKind::Draw(law, arguments) => self.draw(*law, arguments, code.ty),
        })
    }

    fn draw(&mut self, law: Distribution, arguments: &[Code], ty: Type) -> CExpr {
        let mut arguments = self.operands(arguments, !law.is_bounded());
        if law == Distribution::Bernoulli {
            return CExpr::helper(Helper::Bernoulli, arguments).typed(Type::Bool);
        } else if law.is_bounded() {
            return CExpr::helper(Helper::Randint, arguments).typed(Type::Int);
        }
        arguments.resize(3, CExpr::leaf(0));
        let name = Distribution::ALL[law as usize].1.split('(').next().unwrap_or_default();
        let is_valid = precondition(law, [0, 1, 2].map(|position| &arguments[position]));
        let arguments = [CExpr::leaf(string(name)), is_valid].into_iter().chain(arguments);
        let drawn = CExpr::helper(Helper::Drawn, arguments);
        if ty == Type::Real { drawn } else { CExpr::helper(Helper::Truncated, [drawn]) }.typed(ty)
    }

    /// Whether C's own operator computes an integer operation in 64 bits, without overflow, and
    /// with the model's rounding.
    fn is_plain(&self, code: &Code, op: Op, operands: &[Code; 2], [a, b]: [&CExpr; 2]) -> bool {
        const ANY: [f64; 2] = [f64::MIN, f64::MAX];
        let is_division = matches!(op, Op::Divide | Op::Remainder);
        let [first, second] =
            if is_division { [[0.0, f64::MAX], [1.0, f64::MAX]] } else { [ANY; 2] };
        [a.ty, b.ty].contains(&Some(Type::Int))
            && self.is_within(&operands[0], a, first)
            && self.is_within(&operands[1], b, second)
            && self.is_within(code, a, ANY)
    }

    fn operation(&mut self, code: &Code, op: Op, operands: &[Code; 2]) -> CExpr {
        let is_real = operands[0].ty == Type::Real;
        let mut values = self.operands(operands, false);
        let (b, a) = (values.remove(1), values.remove(0));
        match (op, c_operator(op)) {
            (Op::ToReal, _) => {
                let integer = if a.ty == Some(Type::Bool) { a.opaque() } else { a };
                integer.prefixed("(double)").typed(Type::Real)
            }
            (Op::Equal, _) if a.is_leaf("0") && b.ty == Some(Type::Bool) => b.negated(),
            (Op::Equal | Op::Unequal, Some((sign, _)))
                if let Some(constants) = self.enum_read_by(&operands[0])
                    && let Some(number) = operands[1].constant()
                    && let Some(name) = constants.get(number as usize) =>
            {
                a.revealed().compare(sign, CExpr::leaf(name))
            }
            (_, Some((sign, precedence @ (Precedence::Comparison | Precedence::Loose)))) => {
                let values = if is_real { [a, b] } else { hide_obvious_result([a, b]) };
                let ty = if precedence == Precedence::Loose { Type::Int } else { Type::Bool };
                CExpr::infix(sign, precedence, values).typed(ty)
            }
            (Op::Add | Op::Subtract | Op::Multiply, Some((sign, precedence))) if is_real => {
                checked(CExpr::infix(sign, precedence, [a, b])).typed(Type::Real)
            }
            (_, Some((sign, precedence)))
                if !is_real && self.is_plain(code, op, operands, [&a, &b]) =>
            {
                CExpr::infix(sign, precedence, [a, b]).typed(Type::Int)
            }
            _ => as_call(op, is_real, a, b).typed(code.ty),
        }
    }

    /// `code` as a truth value.
    pub fn test(&mut self, code: &Code) -> CExpr {
        match self.value(code) {
            value if value.ty == Some(Type::Bool) => value,
            value => value.opaque().compare("!=", CExpr::leaf(0)),
        }
    }

    fn conditional(&mut self, code: &Code, [test, then, otherwise]: &[Code; 3]) -> CExpr {
        let (test, is_boolean) = (self.test(test), code.ty == Type::Bool);
        let [(a, before_a), (b, before_b)] = [then, otherwise].map(|branch| {
            self.capture(|body| if is_boolean { body.test(branch) } else { body.value(branch) })
        });
        // The temporaries of a branch must be computed only if that branch is taken.
        if !before_a.is_empty() || !before_b.is_empty() {
            let (name, may_fault) =
                (self.names.fresh("value"), test.may_fault || a.may_fault || b.may_fault);
            let [then, otherwise] = [(before_a, a), (before_b, b)].map(|(mut branch, value)| {
                branch.push(CStatement::assign(CExpr::leaf(&name), value));
                branch
            });
            self.statements.extend([
                CStatement::Declare(format!("{} {name}", type_name(code.ty)), None),
                CStatement::If(test, then, otherwise),
            ]);
            return CExpr { may_fault, ..CExpr::leaf(name).typed(code.ty) };
        }
        if is_boolean && b.is_leaf("false") {
            CExpr::all([test, a])
        } else if is_boolean && a.is_leaf("true") {
            CExpr::any([test, b])
        } else {
            let ty = if a.ty == b.ty {
                a.ty
            } else {
                [a.ty, b.ty].into_iter().flatten().find(|&ty| ty != Type::Bool)
            };
            CExpr { ty, ..CExpr::new(CExprKind::Conditional, [test, a, b]) }
        }
    }
}
