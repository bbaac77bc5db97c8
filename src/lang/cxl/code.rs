//! Resolves the names in C-like expressions, checks their types and folds their constants.

use rustc_hash::FxHashMap;

use super::functions::Functions;
use super::scope::{Binding, Evaluator, Scope, Spelled};
use crate::base::{near_miss, nearest};
use crate::lang::syntax::code::{Form, Number, Selector, Term};
use crate::lang::syntax::{Name, Range};
use crate::lang::xml::Text;
use crate::model::code::{Code, Distribution, Kind, Op, Place, Site, Type, VariableId, Word, word};
use crate::model::{Extension, MachineId};

const ONLY_VARIABLES: &str =
    "code reads only variables and parameters; a signal is tested in a guard, outside the braces";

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

/// All that code can name, and all that it has been compiled to.
#[derive(Default)]
pub struct Data {
    pub extension: Extension,
    pub variables: FxHashMap<String, VariableId>,
    pub functions: Functions,
}

/// What code may do, by where it stands.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Power {
    Constant,
    Read,
    Draw,
    Write,
}

pub struct Compiler<'a> {
    pub data: &'a mut Data,
    pub evaluator: &'a mut Evaluator,
    pub text: &'a Text,
    pub scope: &'a Scope,
    pub power: Power,
    /// The most that the code so far has needed.
    pub needs: Power,
    pub machine: Option<MachineId>,
    /// Whether `/` between integers gives a real.
    pub divides_exactly: bool,
    /// The innermost last.
    pub locals: Vec<(String, usize, Type)>,
}

pub fn constant(value: Word, ty: Type, site: Site) -> Code {
    Code { kind: Kind::Constant(value), ty, site }
}

/// What would be a fault is left for the run to meet.
pub fn apply(op: Op, a: Code, b: Code, ty: Type, site: Site) -> Code {
    let folded =
        a.constant().zip(b.constant()).and_then(|(x, y)| op.apply(a.ty == Type::Real, x, y).ok());
    Code {
        kind: folded.map_or_else(|| Kind::Apply(op, Box::new([a, b])), Kind::Constant),
        ty,
        site,
    }
}

pub fn unary(op: Op, own: Code, ty: Type) -> Code {
    let (zero, site) = (constant(0, own.ty, own.site), own.site);
    apply(op, own, zero, ty, site)
}

pub fn to_real(own: Code) -> Code {
    if own.ty == Type::Real { own } else { unary(Op::ToReal, own, Type::Real) }
}

pub fn to_truth(own: Code) -> Code {
    if own.ty == Type::Bool { own } else { unary(Op::Unequal, own, Type::Bool) }
}

fn alike(a: Code, b: Code) -> (Code, Code, Type) {
    if a.ty == Type::Real || b.ty == Type::Real {
        (to_real(a), to_real(b), Type::Real)
    } else {
        (a, b, Type::Int)
    }
}

fn choose(test: Code, then: Code, otherwise: Code, site: Site) -> Code {
    let are_truths = then.ty == Type::Bool && otherwise.ty == Type::Bool;
    let (then, otherwise, ty) = alike(then, otherwise);
    let kind = match to_truth(test) {
        Code { kind: Kind::Constant(0), .. } => otherwise.kind,
        Code { kind: Kind::Constant(_), .. } => then.kind,
        test => Kind::Choose(Box::new([test, then, otherwise])),
    };
    Code { kind, ty: if are_truths { Type::Bool } else { ty }, site }
}

impl<'a> Compiler<'a> {
    pub fn new(
        data: &'a mut Data,
        evaluator: &'a mut Evaluator,
        text: &'a Text,
        scope: &'a Scope,
        power: Power,
    ) -> Self {
        Compiler {
            data,
            evaluator,
            text,
            scope,
            power,
            needs: Power::Constant,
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

    pub fn need(&mut self, power: Power, range: &Range) -> Option<()> {
        if power > self.needs {
            self.needs = power;
        }
        match (power <= self.power, self.power, power) {
            (true, ..) => Some(()),
            (_, Power::Constant, _) => self.fail(range, "this must be a constant"),
            (_, _, Power::Draw) => self.fail(
                range,
                "a draw belongs in an action, a delay or `every`; for a chance here use `weight`",
            ),
            _ => self.fail(range, "this changes a variable, which only an action may do"),
        }
    }

    /// A whole expression. One that reads nothing must have a value.
    pub fn whole(&mut self, term: &Term) -> Option<Code> {
        let code = self.term(term)?;
        if self.needs == Power::Constant && code.constant().is_none() {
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

    /// An operand with its own rule of division.
    pub fn operand(&mut self, term: &Term, ty: Type, divides_exactly: bool) -> Option<Code> {
        let outer = std::mem::replace(&mut self.divides_exactly, divides_exactly);
        let code = self.term(term);
        self.divides_exactly = outer;
        self.converted(code?, ty)
    }

    pub fn term(&mut self, term: &Term) -> Option<Code> {
        let site = self.site(&term.range);
        crate::base::limits::deeper(|| match &term.form {
            Form::Number(Number::Int(value)) => Some(constant(*value, Type::Int, site)),
            Form::Number(Number::Real(value)) => Some(constant(word(*value), Type::Real, site)),
            Form::Name(head, selectors) => self.name(head, selectors, &term.range),
            Form::Call(name, arguments) => self.call(name, arguments, &term.range),
            Form::Operator(sign, operands) => {
                let operands: Vec<Option<Code>> =
                    operands.iter().map(|own| self.term(own)).collect();
                self.operator(sign, operands.into_iter().collect::<Option<_>>()?, site)
            }
        })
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
            (_, a) => (a.unwrap_or(whole(0)), OPERATORS.iter().find(|own| own.0 == sign)?.1),
        };
        let (a, b, ty) = match op {
            Op::Divide if self.divides_exactly => alike(to_real(a), b),
            Op::BitAnd | Op::BitOr | Op::BitXor | Op::ShiftLeft | Op::ShiftRight => {
                (self.converted(a, Type::Int)?, self.converted(b, Type::Int)?, Type::Int)
            }
            _ => alike(a, b),
        };
        let compares = matches!(
            op,
            Op::Less | Op::AtMost | Op::Greater | Op::AtLeast | Op::Equal | Op::Unequal
        );
        Some(apply(op, a, b, if compares { Type::Bool } else { ty }, site))
    }

    fn call(&mut self, name: &str, arguments: &[Term], range: &Range) -> Option<Code> {
        let site = self.site(range);
        if let Some(function) = self.data.functions.find(name, self.scope) {
            return self.call_function(function, arguments, range, true);
        }
        let law = Distribution::ALL.iter().find(|own| own.1.split('(').next() == Some(name));
        if let Some(&(law, signature, _)) = law {
            if arguments.len() != signature.split(',').count() {
                return self.fail(range, format!("this is called as `{signature}`"));
            }
            self.need(Power::Draw, range)?;
            let ty = if law == Distribution::Randint { Type::Int } else { Type::Real };
            let arguments = arguments
                .iter()
                .map(|own| self.operand(own, ty, ty == Type::Real))
                .collect::<Option<_>>()?;
            let ty = match law {
                Distribution::Bernoulli => Type::Bool,
                Distribution::Randint | Distribution::Poisson | Distribution::Geometric => {
                    Type::Int
                }
                _ => Type::Real,
            };
            return Some(Code { kind: Kind::Draw(law, arguments), ty, site });
        }
        let Some(&(_, op)) = MATHS.iter().find(|own| own.0 == name) else {
            let laws = Distribution::ALL.iter().filter_map(|own| own.1.split('(').next());
            let help = || {
                nearest(
                    name,
                    MATHS.iter().map(|own| own.0).chain(laws).chain(self.data.functions.names()),
                )
            };
            self.evaluator.diagnostics.error_with_help(
                site.0,
                format!("unknown function `{name}`"),
                help,
            );
            return None;
        };
        let mut operands =
            arguments.iter().map(|own| self.term(own)).collect::<Option<Vec<Code>>>()?.into_iter();
        match (op, arguments.len()) {
            (Op::Min | Op::Max, 1..=1000) => operands.reduce(|a, b| {
                let (a, b, ty) = alike(a, b);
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
            _ => operands.next().map(|own| match (op, own.ty) {
                (Op::Abs, Type::Bool | Type::Int) => unary(op, Code { site, ..own }, Type::Int),
                (Op::Floor | Op::Ceil | Op::Round, Type::Real) => {
                    unary(op, Code { site, ..own }, Type::Int)
                }
                (Op::Floor | Op::Ceil | Op::Round, _) => own,
                _ => unary(op, Code { site, ..to_real(own) }, Type::Real),
            }),
        }
    }

    fn name(&mut self, head: &str, selectors: &[Selector], range: &Range) -> Option<Code> {
        let (site, scope) = (self.site(range), self.scope);
        let local = self.locals.iter().rfind(|local| local.0 == head);
        let number = match (selectors.is_empty(), local, scope.find(head)) {
            (true, Some(&(_, local, ty)), _) => {
                return Some(Code { kind: Kind::Read(Place::Local(local)), ty, site });
            }
            (true, _, Some(Binding::Number(value))) => value.map(Number::Int),
            (true, _, Some(Binding::Real(value))) => Some(Number::Real(*value)),
            (true, _, Some(Binding::Argument(argument))) => {
                self.evaluator.expand(argument)?;
                self.evaluator.afford(1, 0, || site.0)?;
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
                    self.power,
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
        self.term(&Term { range: range.clone(), form: Form::Number(number?) })
    }

    fn unknown(&mut self, name: &Spelled, range: &Range) -> Option<Code> {
        let variables = self.data.variables.keys().map(|own| name.shorten(own));
        let own = self
            .locals
            .iter()
            .map(|local| &local.0)
            .chain(self.evaluator.parameters.keys())
            .map(String::as_str);
        let known = variables.chain(own).chain(self.scope.words());
        let what =
            if self.power == Power::Constant { "parameter" } else { "variable or parameter" };
        self.evaluator.diagnostics.error_with_help(
            self.text.span_of(range),
            format!("unknown {what} `{}`", name.text),
            || match self.power {
                Power::Constant => nearest(&name.text, known),
                _ => near_miss(&name.text, known).or_else(|| Some(ONLY_VARIABLES.to_owned())),
            },
        );
        None
    }

    /// The inner error is the name, if no variable has it.
    fn variable(
        &mut self,
        head: &str,
        selectors: &[Selector],
        range: &Range,
    ) -> Option<Result<Code, Spelled>> {
        let bare = Name {
            range: range.clone(),
            head: head.to_owned(),
            is_quoted: false,
            rest: Vec::new(),
        };
        let mut name = self.evaluator.spell(&bare, self.text, self.scope)?;
        let owner = self.scope.machine().map(|machine| format!("{machine}."));
        let site = self.site(range);
        for position in 0..=selectors.len() {
            let own = owner.iter().map(|owner| format!("{owner}{}", name.text));
            let found = own
                .chain(name.candidates())
                .find_map(|full| self.data.variables.get(&full).copied());
            let variable = found.map(|id| (id, self.data.extension.variables[id].clone()));
            let place = match (&variable, &selectors[position..]) {
                (Some((id, own)), []) if own.size.is_none() => Place::Slot(*id, own.first_slot),
                (Some((id, own)), [Selector::Index(index)]) if own.size.is_some() => {
                    let index = self.operand(index, Type::Int, false)?;
                    let offset = index
                        .constant()
                        .and_then(|at| usize::try_from(at).ok())
                        .filter(|&at| Some(at) < own.size);
                    offset.map_or_else(
                        || Place::Element(*id, Box::new(index)),
                        |at| Place::Slot(*id, own.first_slot + at),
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
            self.need(Power::Read, range)?;
            return Some(Ok(Code { kind: Kind::Read(place), ty: variable?.1.ty, site }));
        }
        Some(Err(name))
    }
}
