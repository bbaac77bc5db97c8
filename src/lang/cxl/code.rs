//! Compiles C-like expressions: resolves names, checks types and effects, and folds constants.
//!
//! Folding uses the reference semantics, [`Op::apply`] and the interpreter, so it cannot change a value.

use rustc_hash::FxHashMap;

use super::functions::Functions;
use super::scope::{Binding, ConstantEvaluator, ExpandedName, Scope};
use crate::base::{near_miss, nearest};
use crate::lang::syntax::code::{CodeForm, CodeTerm, Number, Selector};
use crate::lang::syntax::{Name, Range, binary_op};
use crate::lang::xml::Text;
use crate::model::code::{
    Code, CodeKind, DataVariableId, Distribution, LValue, Op, Site, Type, Word, word,
};
use crate::model::{Extension, MachineId};

const ONLY_VARIABLES: &str =
    "code reads only variables and parameters; a signal is tested in a guard, outside the braces";

const MATHS: [(&str, Op); 13] = [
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
    pub variables: FxHashMap<String, DataVariableId>,
    pub functions: Functions,
}

/// What code does besides computing a value. Each effect includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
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
    /// The name, number and type of each local in scope, innermost last.
    pub locals: Vec<(String, usize, Type)>,
}

pub fn constant(value: Word, ty: Type, site: Site) -> Code {
    Code { kind: CodeKind::Constant(value), ty, site }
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

pub fn to_real(code: Code) -> Code {
    if code.ty == Type::Real { code } else { unary(Op::ToReal, code, Type::Real) }
}

pub fn to_truth(code: Code) -> Code {
    if code.ty == Type::Bool { code } else { unary(Op::Unequal, code, Type::Bool) }
}

fn to_common_type(a: Code, b: Code) -> (Code, Code, Type) {
    if a.ty == Type::Real || b.ty == Type::Real {
        (to_real(a), to_real(b), Type::Real)
    } else {
        (a, b, Type::Int)
    }
}

fn choose(test: Code, then: Code, otherwise: Code, site: Site) -> Code {
    let are_truths = then.ty == Type::Bool && otherwise.ty == Type::Bool;
    let (then, otherwise, ty) = to_common_type(then, otherwise);
    let kind = match to_truth(test) {
        Code { kind: CodeKind::Constant(0), .. } => otherwise.kind,
        Code { kind: CodeKind::Constant(_), .. } => then.kind,
        test => CodeKind::Choose(Box::new([test, then, otherwise])),
    };
    Code { kind, ty: if are_truths { Type::Bool } else { ty }, site }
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
        if effect > self.needs {
            self.needs = effect;
        }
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

    /// Compiles a complete expression. If it reads no variable it is evaluated, and a fault is an error.
    pub fn whole(&mut self, term: &CodeTerm) -> Option<Code> {
        let code = self.term(term)?;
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
            CodeForm::Name(head, selectors) => self.name(head, selectors, &term.range),
            CodeForm::Call(name, arguments) => self.call(name, arguments, &term.range),
            CodeForm::Operator(sign, operands) => {
                let codes: Vec<Option<Code>> =
                    operands.iter().map(|operand| self.term(operand)).collect();
                let codes: Vec<Code> = codes.into_iter().collect::<Option<_>>()?;
                if sign == "/" && !self.divides_exactly {
                    self.note_rounding(operands, &codes, site);
                }
                self.operator(sign, codes, site)
            }
        })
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
    fn note_parameter(&mut self, name: &str, value: i64, site: Site) {
        let rounded = &self.evaluator.rounded_parameters;
        if rounded.is_empty() || !rounded.contains(&(name.to_owned(), value)) {
            return;
        }
        self.evaluator.has_rounded = true;
        if self.divides_exactly {
            let message = format!(
                "`{name}` is {value}, since its `<param>` divides whole numbers and rounds down; for the fraction, write an operand there as a real, as in `N / 4.0`"
            );
            self.evaluator.diagnostics.warning(site.0, message);
        }
    }

    pub fn operator(&mut self, sign: &str, mut operands: Vec<Code>, site: Site) -> Option<Code> {
        let [whole, truth] =
            [Type::Int, Type::Bool].map(|ty| move |value: Word| constant(value, ty, site));
        let (b, a) = (operands.pop()?, operands.pop());
        let (a, op) = match (sign, a) {
            ("?", Some(then)) => return Some(choose(operands.pop()?, then, b, site)),
            ("&&", Some(a)) => return Some(choose(a, to_truth(b), truth(0), site)),
            ("||", Some(a)) => return Some(choose(a, truth(1), to_truth(b), site)),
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
        let compares = matches!(
            op,
            Op::Less | Op::AtMost | Op::Greater | Op::AtLeast | Op::Equal | Op::Unequal
        );
        Some(apply(op, a, b, if compares { Type::Bool } else { ty }, site))
    }

    fn call(&mut self, name: &str, arguments: &[CodeTerm], range: &Range) -> Option<Code> {
        let site = self.site(range);
        if let Some(function) = self.data.functions.find(name, self.scope) {
            return self.call_function(function, arguments, range, true);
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

    fn name(&mut self, head: &str, selectors: &[Selector], range: &Range) -> Option<Code> {
        let (site, scope) = (self.site(range), self.scope);
        let local = self.locals.iter().rfind(|local| local.0 == head);
        let number = match (selectors.is_empty(), local, scope.find(head)) {
            (true, Some(&(_, local, ty)), _) => {
                return Some(Code { kind: CodeKind::Read(LValue::Local(local)), ty, site });
            }
            (true, _, Some(Binding::Number(value))) => value.map(Number::Int),
            (true, _, Some(Binding::Real(value))) => Some(Number::Real(*value)),
            (true, _, Some(Binding::Argument(argument))) => {
                self.evaluator.admit_argument(argument)?;
                self.evaluator.charge(1, 0, || site.0)?;
                let Ok(term) = &argument.value.tree.code else {
                    return self.fail(
                        range,
                        format!("`{head}` is bound to a guard, which code cannot read"),
                    );
                };
                let mut inner = Compiler::new(
                    self.data,
                    self.evaluator,
                    &argument.value.text,
                    &argument.scope,
                    self.allowed,
                );
                inner.divides_exactly = self.divides_exactly;
                let (code, needs) = (inner.term(term), inner.needs);
                return self.need(needs, range).and(code);
            }
            (true, ..) if matches!(head, "true" | "false") => {
                return Some(constant((head == "true").into(), Type::Bool, site));
            }
            _ => {
                match (self.variable(head, selectors, range)?, self.evaluator.parameters.get(head))
                {
                    (Ok(code), _) => return Some(code),
                    (Err(_), Some(value)) if selectors.is_empty() => *value,
                    (Err(name), _) => return self.unknown(&name, range),
                }
            }
        };
        if let Some(Number::Int(value)) = number {
            self.note_parameter(head, value, site);
        }
        self.term(&CodeTerm { range: range.clone(), form: CodeForm::Number(number?) })
    }

    fn unknown(&mut self, name: &ExpandedName, range: &Range) -> Option<Code> {
        let variables = self.data.variables.keys().map(|full_name| name.shorten(full_name));
        let unqualified = self
            .locals
            .iter()
            .map(|local| &local.0)
            .chain(self.evaluator.parameters.keys())
            .map(String::as_str);
        let known = variables.chain(unqualified).chain(self.scope.words());
        let what =
            if self.allowed == Effect::Constant { "parameter" } else { "variable or parameter" };
        self.evaluator.diagnostics.error_with_help(
            self.text.span_of(range),
            format!("unknown {what} `{}`", name.text),
            || match self.allowed {
                Effect::Constant => nearest(&name.text, known),
                _ => near_miss(&name.text, known).or_else(|| Some(ONLY_VARIABLES.to_owned())),
            },
        );
        None
    }

    /// Compiles a read of a variable. If there is no such variable, the inner error holds the name.
    fn variable(
        &mut self,
        head: &str,
        selectors: &[Selector],
        range: &Range,
    ) -> Option<Result<Code, ExpandedName>> {
        let bare = Name {
            range: range.clone(),
            head: head.to_owned(),
            is_quoted: false,
            rest: Vec::new(),
        };
        let mut name = self.evaluator.expand_name(&bare, self.text, self.scope)?;
        let owner = self.scope.machine().map(|machine| format!("{machine}."));
        let site = self.site(range);
        for position in 0..=selectors.len() {
            let in_machine = owner.iter().map(|owner| format!("{owner}{}", name.text));
            let found = in_machine
                .chain(name.candidates())
                .find_map(|full| self.data.variables.get(&full).copied());
            let variable = found.map(|id| (id, self.data.extension.variables[id].clone()));
            let place = match (&variable, &selectors[position..]) {
                (Some((id, variable)), []) if variable.size.is_none() => {
                    LValue::Slot(*id, variable.first_slot)
                }
                (Some((id, variable)), [Selector::Index(index)]) if variable.size.is_some() => {
                    let index = self.operand(index, Type::Int, false)?;
                    let offset = index
                        .constant()
                        .and_then(|at| usize::try_from(at).ok())
                        .filter(|&at| Some(at) < variable.size);
                    offset.map_or_else(
                        || LValue::Element(*id, Box::new(index)),
                        |at| LValue::Slot(*id, variable.first_slot + at),
                    )
                }
                (Some(_), []) => {
                    return self
                        .fail(range, format!("`{}` is an array, and needs an index", name.text));
                }
                (_, [Selector::Member(member), ..]) => {
                    name.text += &format!(".{member}");
                    continue;
                }
                (_, [Selector::Index(index), ..]) => {
                    let Some(at) = self.operand(index, Type::Int, false)?.constant() else {
                        return self.fail(
                            &index.range,
                            format!("`{}` is no array, so its index must be a constant", name.text),
                        );
                    };
                    name.text += &format!("[{at}]");
                    continue;
                }
                (None, []) => break,
            };
            self.need(Effect::Read, range)?;
            return Some(Ok(Code { kind: CodeKind::Read(place), ty: variable?.1.ty, site }));
        }
        Some(Err(name))
    }
}
