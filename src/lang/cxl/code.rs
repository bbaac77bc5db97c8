//! Compiles C-like expressions: resolves names, checks types and effects, and folds constants.

use rustc_hash::{FxHashMap, FxHashSet};

use super::folding::{all, any, to_common_type};
pub use super::folding::{apply, constant, to_real, to_truth, unary};
use super::functions::Functions;
use super::scope::{ConstantEvaluator, Scope};
use super::value::{Place, Value};
use crate::base::nearest;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Identifier, Number};
use crate::lang::syntax::{Range, binary_op};
use crate::lang::xml::Text;
use crate::model::code::{Code, CodeKind, DataVariableId, Distribution, Op, Site, Type, word};
use crate::model::data_type::DataType;
use crate::model::{Extension, MachineId, Notation};

pub const MATHS: [(&str, Op); 13] = [
    ("min", Op::Min),
    ("max", Op::Max),
    ("abs", Op::Abs),
    ("pow", Op::Power),
    ("sqrt", Op::Sqrt),
    ("exp", Op::Exp),
    ("log", Op::Log),
    ("sin", Op::Sin),
    ("cos", Op::Cos),
    ("tan", Op::Tan),
    ("floor", Op::Floor),
    ("ceil", Op::Ceil),
    ("round", Op::Round),
];

/// The variables and functions that code can name, and the compiled code so far.
#[derive(Default)]
pub struct CodeTables {
    pub extension: Extension,
    /// Each with the variable of its first leaf.
    pub variables: FxHashMap<String, (DataVariableId, DataType)>,
    /// The typed inputs, each as the reads of its scalars.
    pub inputs: FxHashMap<String, Value>,
    /// Those whose type has an error.
    pub invalid_variables: FxHashSet<String>,
    pub notation: Notation,
    pub functions: Functions,
}

/// What code does besides computing a value. Each effect includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Constant,
    Read,
    Draw,
    Write,
}

pub struct Compiler<'a> {
    pub data: &'a mut CodeTables,
    pub evaluator: &'a mut ConstantEvaluator,
    pub text: &'a Text,
    pub scope: &'a Scope,
    pub allowed: Effect,
    /// The greatest effect of the code that has been compiled so far.
    pub needs: Effect,
    pub machine: Option<MachineId>,
    /// Whether `/` between integers gives a real.
    pub divides_exactly: bool,
    /// The locals in scope, innermost last.
    pub locals: Vec<(String, Place)>,
    /// The signals in a condition, by their places in the text, each with the value that it is given.
    pub assumed: &'a [(Range, bool)],
}

impl<'a> Compiler<'a> {
    pub fn new(
        data: &'a mut CodeTables,
        evaluator: &'a mut ConstantEvaluator,
        text: &'a Text,
        scope: &'a Scope,
        allowed: Effect,
    ) -> Self {
        Compiler {
            data,
            evaluator,
            text,
            scope,
            allowed,
            needs: Effect::Constant,
            machine: None,
            divides_exactly: false,
            locals: Vec::new(),
            assumed: &[],
        }
    }

    pub fn site(&self, range: &Range) -> Site {
        Site(self.text.span_of(range))
    }

    pub fn fail<T>(&mut self, range: &Range, message: impl Into<String>) -> Option<T> {
        self.evaluator.diagnostics.error(self.text.span_of(range), message);
        None
    }

    pub fn need(&mut self, effect: Effect, range: &Range) -> Option<()> {
        self.needs = self.needs.max(effect);
        match (effect <= self.allowed, self.allowed, effect) {
            (true, ..) => Some(()),
            (_, Effect::Constant, _) => self.fail(range, "this must be a constant"),
            (_, _, Effect::Draw) => self.fail(
                range,
                "a draw belongs in an action, a delay or `every`; for a chance here use `weight`",
            ),
            _ => self.fail(range, "this changes a variable, which only an action may do"),
        }
    }

    /// Runs `attempt` without reporting its errors.
    pub fn quietly<T>(&mut self, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let was_muted = std::mem::replace(&mut self.evaluator.diagnostics.is_muted, true);
        let result = attempt(self);
        self.evaluator.diagnostics.is_muted = was_muted;
        result
    }

    /// What `compile` gives, and the greatest effect of that code alone.
    pub fn effect_of<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> (T, Effect) {
        let outer = std::mem::replace(&mut self.needs, Effect::Constant);
        let (compiled, effect) = (compile(self), self.needs);
        self.needs = effect.max(outer);
        (compiled, effect)
    }

    /// What `compile` gives, and whether that draws or writes.
    pub fn with_effect<T>(
        &mut self,
        compile: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<(T, bool)> {
        let (compiled, effect) = self.effect_of(compile);
        Some((compiled?, effect > Effect::Read))
    }

    /// For code that will be evaluated several times, or only in part.
    pub fn pure<T>(
        &mut self,
        compile: impl FnOnce(&mut Self) -> Option<T>,
        site: Site,
    ) -> Option<T> {
        let (compiled, has_effect) = self.with_effect(compile)?;
        self.refuse_effect(has_effect, site).map(|()| compiled)
    }

    pub fn refuse_effect(&mut self, has_effect: bool, site: Site) -> Option<()> {
        if has_effect {
            let message = "nothing may be drawn or written here; keep that result in a local first";
            self.evaluator.diagnostics.error(site.0, message);
        }
        (!has_effect).then_some(())
    }

    /// Charges `copies` of `code` to the project's budget of terms.
    pub fn afford(&mut self, copies: usize, code: &Code) -> Option<()> {
        self.evaluator.charge(copies.saturating_mul(code.parts().count()) as u64, 0, || code.site.0)
    }

    /// Compiles a complete expression. If it reads no variable it is evaluated, and a fault is an error.
    pub fn whole(&mut self, term: &CodeTerm) -> Option<Code> {
        let code = self.term(term)?;
        self.evaluated(code)
    }

    pub fn evaluated(&mut self, code: Code) -> Option<Code> {
        if self.needs == Effect::Constant && code.constant().is_none() {
            let mut interpreter = crate::model::semantics::Interpreter::new(&self.data.extension);
            return match interpreter.value(&code) {
                Ok(value) => Some(constant(value, code.ty, code.site)),
                Err(fault) => {
                    self.evaluator.diagnostics.error(fault.span, fault.message);
                    None
                }
            };
        }
        Some(code)
    }

    pub fn converted(&mut self, code: Code, ty: Type) -> Option<Code> {
        match (code.ty, ty) {
            (_, Type::Real) => Some(to_real(code)),
            (Type::Real, _) => {
                let help = || Some("`floor`, `ceil` and `round` make an int of a real".to_owned());
                self.evaluator.diagnostics.error_with_help(
                    code.site.0,
                    "this is a real, where an int or a bool is needed",
                    help,
                );
                None
            }
            (_, Type::Bool) => Some(to_truth(code)),
            _ => Some(Code { ty, ..code }),
        }
    }

    /// Compiles `term` to the type `ty`, with `divides_exactly` set for this operand alone.
    pub fn operand(&mut self, term: &CodeTerm, ty: Type, divides_exactly: bool) -> Option<Code> {
        let outer = std::mem::replace(&mut self.divides_exactly, divides_exactly);
        let code = self.term(term);
        self.divides_exactly = outer;
        self.converted(code?, ty)
    }

    pub fn term(&mut self, term: &CodeTerm) -> Option<Code> {
        let site = self.site(&term.range);
        crate::base::limits::deeper(|| match &term.form {
            CodeForm::Number(Number::Int(value)) => Some(constant(*value, Type::Int, site)),
            CodeForm::Number(Number::Real(value)) => Some(constant(word(*value), Type::Real, site)),
            CodeForm::Operator(sign, operands)
                if let Some(op) = binary_op(sign).filter(|op| op.is_comparison()) =>
            {
                self.comparison(op, operands, &term.range)
            }
            CodeForm::Operator(sign, operands) if sign != "?" => {
                let is_logical = matches!(sign.as_str(), "!" | "&&" | "||");
                let codes: Vec<Option<Code>> = operands
                    .iter()
                    .map(
                        |operand| {
                            if is_logical { self.condition(operand) } else { self.term(operand) }
                        },
                    )
                    .collect();
                let codes: Vec<Code> = codes.into_iter().collect::<Option<_>>()?;
                if sign == "/" && !self.divides_exactly {
                    self.note_rounding(operands, &codes, site);
                }
                self.operator(sign, codes, site)
            }
            _ => {
                let value = self.value(term, None)?;
                self.scalar(value, &term.range)
            }
        })
    }

    /// As [`Compiler::term`], where a truth is needed. A value of an enum is none.
    pub fn condition(&mut self, term: &CodeTerm) -> Option<Code> {
        let value = self.value(term, None)?;
        if let DataType::Enum(_) = &value.ty {
            let message = format!("expected a condition, found a value of the enum `{}`", value.ty);
            let help = || Some("compare it with `==`".to_owned());
            self.evaluator.diagnostics.error_with_help(
                self.text.span_of(&term.range),
                message,
                help,
            );
            return None;
        }
        self.scalar(value, &term.range)
    }

    /// The one scalar of a number, a bool or an enum's value.
    pub fn scalar(&mut self, mut value: Value, range: &Range) -> Option<Code> {
        let written = &self.text.value[range.clone()];
        match &value.ty {
            DataType::Scalar(..) | DataType::Enum(_) => value.leaves[0].pop(),
            DataType::Array(..) => {
                self.fail(range, format!("`{written}` is an array, and needs an index"))
            }
            ty => self
                .fail(range, format!("expected a number or a bool, found a value of type `{ty}`")),
        }
    }

    /// Warns of a division that is written as a fraction and rounds down, such as `3/2` or `1/N`.
    /// One such as `N/2` is usually meant to, so it is only recorded.
    fn note_rounding(&mut self, written: &[CodeTerm], codes: &[Code], site: Site) {
        let whole = |code: &Code| code.constant().filter(|_| code.ty != Type::Real);
        let [Some(a), Some(b)] = codes.iter().map(whole).collect::<Vec<_>>()[..] else { return };
        let [Ok(quotient), Ok(..=-1 | 1..)] =
            [Op::Divide, Op::Remainder].map(|op| op.apply(false, a, b))
        else {
            return;
        };
        let is_literal = |at: usize| matches!(written[at].form, CodeForm::Number(_));
        if is_literal(0) && (is_literal(1) || quotient == 0) {
            let message = format!(
                "{a}/{b} is rounded down to {quotient}, since both are whole numbers; for the fraction, write `{a}.0` in place of `{a}`"
            );
            self.evaluator.diagnostics.warning(site.0, message);
        } else {
            self.evaluator.has_rounded = true;
        }
    }

    /// Warns if a parameter that was rounded down stands where `/` would give a real.
    pub fn note_parameter(&mut self, name: &str, value: i64, site: Site) {
        let rounded = &self.evaluator.rounded_parameters;
        if rounded.is_empty() || !rounded.contains(&(name.to_owned(), value)) {
            return;
        }
        self.evaluator.has_rounded = true;
        if self.divides_exactly {
            let message = format!(
                "`{name}` is {value}, since its `param` divides whole numbers and rounds down; for the fraction, write an operand there as a real, as in `N / 4.0`"
            );
            self.evaluator.diagnostics.warning(site.0, message);
        }
    }

    pub fn operator(&mut self, sign: &str, mut operands: Vec<Code>, site: Site) -> Option<Code> {
        match sign {
            "&&" => return Some(all(operands, site)),
            "||" => return Some(any(operands, site)),
            _ => {}
        }
        let whole = |value: i64| constant(value, Type::Int, site);
        let (b, a) = (operands.pop()?, operands.pop());
        let (a, op) = match (sign, a) {
            ("!", _) => (whole(0), Op::Equal),
            ("~", _) => (whole(-1), Op::BitXor),
            (_, a) => (a.unwrap_or(whole(0)), binary_op(sign)?),
        };
        let (a, b, ty) = match op {
            Op::Divide if self.divides_exactly => to_common_type(to_real(a), b),
            Op::BitAnd | Op::BitOr | Op::BitXor | Op::ShiftLeft | Op::ShiftRight => {
                (self.converted(a, Type::Int)?, self.converted(b, Type::Int)?, Type::Int)
            }
            _ => to_common_type(a, b),
        };
        Some(apply(op, a, b, if op.is_comparison() { Type::Bool } else { ty }, site))
    }

    /// `call` is `name(arguments)`.
    pub fn call(
        &mut self,
        call: &CodeTerm,
        name: &Identifier,
        arguments: &[CodeTerm],
    ) -> Option<Value> {
        if let Some(function) = self.data.functions.find(&name.text, self.scope) {
            self.note_function(name);
            return self.call_function(function, arguments, &call.range, true);
        } else if let Some(method) = self.as_method_call(call) {
            let container =
                Place { site: self.site(&call.range), ..self.place(&method.container, None)? };
            return self.query(&container, method.name, method.arguments).map(Value::of);
        } else if let ([operand], Some(ty)) =
            (arguments, self.evaluator.named_type(&name.text, self.scope))
        {
            self.note_type(name);
            return self.cast(operand, ty?, &call.range);
        }
        self.note_built_in(name);
        self.built_in(&name.text, arguments, &call.range).map(Value::of)
    }

    fn built_in(&mut self, name: &str, arguments: &[CodeTerm], range: &Range) -> Option<Code> {
        let site = self.site(range);
        if name == "assert" {
            return self.fail(range, "`assert` is a statement, and has no value");
        }
        let distribution = Distribution::ALL
            .iter()
            .find(|(_, signature, _)| signature.split('(').next() == Some(name));
        if let Some(&(distribution, signature, _)) = distribution {
            if arguments.len() != signature.split(',').count() {
                return self.fail(range, format!("this is called as `{signature}`"));
            }
            self.need(Effect::Draw, range)?;
            let ty = if distribution == Distribution::Randint { Type::Int } else { Type::Real };
            let arguments = arguments
                .iter()
                .map(|argument| self.operand(argument, ty, ty == Type::Real))
                .collect::<Option<_>>()?;
            let ty = match distribution {
                Distribution::Bernoulli => Type::Bool,
                Distribution::Randint | Distribution::Poisson | Distribution::Geometric => {
                    Type::Int
                }
                _ => Type::Real,
            };
            return Some(Code { kind: CodeKind::Draw(distribution, arguments), ty, site });
        }
        let Some(&(_, op)) = MATHS.iter().find(|(spelling, _)| *spelling == name) else {
            let distributions = Distribution::ALL
                .iter()
                .filter_map(|(_, signature, _)| signature.split('(').next());
            let help = || {
                nearest(
                    name,
                    MATHS
                        .iter()
                        .map(|&(spelling, _)| spelling)
                        .chain(distributions)
                        .chain(self.data.functions.names()),
                )
            };
            self.evaluator.diagnostics.error_with_help(
                site.0,
                format!("unknown function `{name}`"),
                help,
            );
            return None;
        };
        let mut operands = arguments
            .iter()
            .map(|argument| self.term(argument))
            .collect::<Option<Vec<Code>>>()?
            .into_iter();
        match (op, arguments.len()) {
            (Op::Min | Op::Max, 1..=1000) => operands.reduce(|a, b| {
                let (a, b, ty) = to_common_type(a, b);
                apply(op, a, b, ty, site)
            }),
            (Op::Power, 2) => Some(apply(
                op,
                to_real(operands.next()?),
                to_real(operands.next()?),
                Type::Real,
                site,
            )),
            (Op::Min | Op::Max | Op::Power, _) | (_, 0 | 2..) => {
                self.fail(range, format!("`{name}` does not take this many arguments"))
            }
            _ => operands.next().map(|operand| match (op, operand.ty) {
                (Op::Abs, Type::Bool | Type::Int) => unary(op, Code { site, ..operand }, Type::Int),
                (Op::Floor | Op::Ceil | Op::Round, Type::Real) => {
                    unary(op, Code { site, ..operand }, Type::Int)
                }
                (Op::Floor | Op::Ceil | Op::Round, _) => operand,
                _ => unary(op, Code { site, ..to_real(operand) }, Type::Real),
            }),
        }
    }
}
