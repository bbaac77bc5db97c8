//! Expressions. An operation that could fault calls a helper; one that cannot is plain C.

use super::statement::Coder;
use super::symbols::type_name;
use super::{block, indented};
use crate::model::code::{Code, Distribution, Kind, Op, Place, Type, Word, real};

/// From the tightest. An operand is bracketed unless it is tighter, which also keeps gcc quiet.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Atom,
    Product,
    Sum,
    Comparison,
    Logic,
    Loose,
}

#[derive(Clone)]
pub struct Text {
    pub text: String,
    pub level: Level,
    /// Its C type; a small constant has none of the three.
    ty: Option<Type>,
    pub may_fault: bool,
}

impl Text {
    pub fn truth(text: String, level: Level) -> Text {
        Text { text, level, ty: Some(Type::Bool), may_fault: false }
    }

    pub fn under(&self, level: Level) -> String {
        if self.level < level || self.level == Level::Atom {
            self.text.clone()
        } else {
            format!("({})", self.text)
        }
    }
}

pub fn literal(value: Word, ty: Type) -> String {
    match ty {
        Type::Bool => (value != 0).to_string(),
        Type::Real => format!("{:?}", real(value)),
        Type::Int if value == i64::MIN => "INT64_MIN".to_owned(),
        Type::Int if value == i64::MAX => "INT64_MAX".to_owned(),
        Type::Int => value.to_string(),
    }
}

fn sign(op: Op) -> Option<(&'static str, Level)> {
    Some(match op {
        Op::Add => ("+", Level::Sum),
        Op::Subtract => ("-", Level::Sum),
        Op::Multiply => ("*", Level::Product),
        Op::Divide => ("/", Level::Product),
        Op::Remainder => ("%", Level::Product),
        Op::Less => ("<", Level::Comparison),
        Op::AtMost => ("<=", Level::Comparison),
        Op::Greater => (">", Level::Comparison),
        Op::AtLeast => (">=", Level::Comparison),
        Op::Equal => ("==", Level::Comparison),
        Op::Unequal => ("!=", Level::Comparison),
        Op::BitAnd => ("&", Level::Loose),
        Op::BitOr => ("|", Level::Loose),
        Op::BitXor => ("^", Level::Loose),
        _ => return None,
    })
}

/// With `@1` and `@2` for the operands. What can fault takes `s`.
fn helper(op: Op, is_real: bool) -> &'static str {
    match (op, is_real) {
        (Op::Add, false) => "plus(s, @1, @2)",
        (Op::Subtract, false) => "minus(s, @1, @2)",
        (Op::Multiply, false) => "product(s, @1, @2)",
        (Op::Divide, false) => "quotient(s, @1, @2)",
        (Op::Remainder, false) => "modulo(s, @1, @2)",
        (Op::Min, false) => "least(@1, @2)",
        (Op::Max, false) => "greatest(@1, @2)",
        (Op::Abs, false) => "magnitude(s, @1)",
        (Op::Divide, _) => "real_quotient(s, @1, @2)",
        (Op::Remainder, _) => "real_modulo(s, @1, @2)",
        (Op::Min, _) => "real_least(@1, @2)",
        (Op::Max, _) => "real_greatest(@1, @2)",
        (Op::Abs, _) => "fabs(@1)",
        (Op::ShiftLeft, _) => "shifted_left(s, @1, @2)",
        (Op::ShiftRight, _) => "shifted_right(s, @1, @2)",
        (Op::Power, _) => "checked(s, pow(@1, @2))",
        (Op::Sqrt, _) => "checked(s, sqrt(@1))",
        (Op::Exp, _) => "checked(s, exp(@1))",
        (Op::Log, _) => "checked(s, log(@1))",
        (Op::Sin, _) => "sin(@1)",
        (Op::Cos, _) => "cos(@1)",
        (Op::Tan, _) => "checked(s, tan(@1))",
        (Op::Floor, _) => "rounded_down(s, @1)",
        (Op::Ceil, _) => "rounded_up(s, @1)",
        (Op::Round, _) => "rounded(s, @1)",
        _ => "has_weight(s, @1)",
    }
}

/// When the arguments of a distribution are valid.
fn requirement(law: Distribution, [a, b, c]: [&str; 3]) -> String {
    match law {
        Distribution::Uniform => format!("{a} <= {b}"),
        Distribution::Normal | Distribution::Lognormal => format!("{b} >= 0"),
        Distribution::Erlang => format!("{a} > 0 && {a} == (double)truncated(s, {a}) && {b} > 0"),
        Distribution::Gamma | Distribution::Weibull => format!("{a} > 0 && {b} > 0"),
        Distribution::Triangular => format!("{a} <= {b} && {b} <= {c}"),
        Distribution::Poisson => format!("{a} >= 0 && {a} <= 1e15"),
        Distribution::Geometric => format!("{a} > 0 && {a} <= 1"),
        _ => format!("{a} > 0"),
    }
}

fn sorted(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.sort_unstable();
    bytes
}

impl Coder<'_> {
    fn temporary(&mut self, own: Text, ty: Type) -> Text {
        let name = self.names.fresh("value");
        self.lines.push(format!("const {} {name} = {};", type_name(ty), own.text));
        Text { text: name, level: Level::Atom, ty: Some(ty), ..own }
    }

    /// C leaves the order of operands open, so where it matters they are worked out beforehand.
    fn operands(&mut self, operands: &[Code], is_each_used_twice: bool) -> Vec<Text> {
        let varying = operands.iter().filter(|own| own.constant().is_none()).count();
        let is_ordered = (varying > 1 || is_each_used_twice) && self.has_effects(operands);
        let operand = |own: &Code| match self.value(own) {
            text if is_ordered && own.constant().is_none() => self.temporary(text, own.ty),
            text => text,
        };
        operands.iter().map(operand).collect()
    }

    pub fn is_within(&self, code: &Code, text: &Text, [low, high]: [f64; 2]) -> bool {
        // The ranges are worked out in reals, which are exact only so far.
        let [least, most] =
            if text.may_fault { return false } else { self.model.extension.range(code) };
        least >= low.max(-1e15) && most <= high.min(1e15)
    }

    /// The part of a place that follows the state it is in.
    pub fn member(&mut self, place: &Place) -> (String, bool) {
        let (Place::Slot(id, _) | Place::Element(id, _)) = place else { return Default::default() };
        let (variable, name) =
            (&self.model.extension.variables[*id], &self.symbols.variables[id.index()]);
        match (place, variable.size) {
            (Place::Slot(_, slot), Some(_)) => {
                (format!("{name}[{}]", slot - variable.first_slot), false)
            }
            (Place::Element(_, index), Some(size)) => match self.value(index) {
                own if self.is_within(index, &own, [0.0, size as f64 - 1.0]) => {
                    (format!("{name}[{}]", own.text), false)
                }
                own => (format!("{name}[in_array(s, {}, {size})]", own.text), true),
            },
            _ => (name.clone(), false),
        }
    }

    pub fn value(&mut self, code: &Code) -> Text {
        let atom = |text: String, may_fault: bool| Text {
            text,
            level: Level::Atom,
            ty: Some(code.ty),
            may_fault,
        };
        crate::base::limits::deeper(|| match &code.kind {
            Kind::Constant(value) => Text {
                ty: Some(code.ty).filter(|&ty| ty != Type::Int),
                ..atom(literal(*value, code.ty), false)
            },
            Kind::Read(Place::Local(local)) => Text {
                ty: Some(self.model.extension.locals[*local].1),
                ..atom(self.locals[local].clone(), false)
            },
            Kind::Read(place @ (Place::Slot(id, _) | Place::Element(id, _))) => {
                let (member, may_fault) = self.member(place);
                Text {
                    ty: Some(self.model.extension.variables[*id].ty),
                    ..atom(format!("{}{member}", self.state), may_fault)
                }
            }
            Kind::Apply(op, operands) => self.operation(code, *op, operands),
            Kind::Choose(operands) => self.conditional(code, operands),
            Kind::Call(function, arguments) => {
                let arguments: String = self
                    .operands(arguments, false)
                    .iter()
                    .map(|own| format!(", {}", own.text))
                    .collect();
                Text {
                    ty: self.model.extension.functions[*function].returns,
                    ..atom(format!("{}(s{arguments})", self.symbols.functions[*function]), true)
                }
            }
            Kind::Draw(law, arguments) => {
                let name = Distribution::ALL[*law as usize].1.split('(').next().unwrap_or_default();
                let mut arguments: Vec<String> = self
                    .operands(arguments, !law.is_bounded())
                    .iter()
                    .map(|own| own.under(Level::Comparison))
                    .collect();
                if law.is_bounded() {
                    let ty = if *law == Distribution::Bernoulli { Type::Bool } else { Type::Int };
                    return Text {
                        ty: Some(ty),
                        ..atom(format!("{name}(s, {})", arguments.join(", ")), true)
                    };
                }
                arguments.resize(3, "0".to_owned());
                let drawn = format!(
                    "drawn(s, \"{name}\", {}, {})",
                    requirement(*law, [0, 1, 2].map(|at| arguments[at].as_str())),
                    arguments.join(", ")
                );
                atom(
                    if code.ty == Type::Real { drawn } else { format!("truncated(s, {drawn})") },
                    true,
                )
            }
        })
    }

    fn operation(&mut self, code: &Code, op: Op, operands: &[Code; 2]) -> Text {
        let (texts, is_real) = (self.operands(operands, false), operands[0].ty == Type::Real);
        let (a, b, may_fault) = (&texts[0], &texts[1], texts.iter().any(|own| own.may_fault));
        let own =
            |text: String, level: Level, ty: Type| Text { text, level, ty: Some(ty), may_fault };
        let fits = || {
            let is_natural = || {
                self.is_within(&operands[0], a, [0.0, f64::MAX])
                    && self.is_within(&operands[1], b, [1.0, f64::MAX])
            };
            texts.iter().any(|own| own.ty == Some(Type::Int))
                && operands
                    .iter()
                    .chain([code])
                    .all(|own| !may_fault && self.is_within(own, a, [f64::MIN, f64::MAX]))
                && (!matches!(op, Op::Divide | Op::Remainder) || is_natural())
        };
        match (op, sign(op)) {
            (Op::ToReal, _) if a.ty == Some(Type::Bool) => {
                own(format!("(double)number({})", a.text), Level::Atom, Type::Real)
            }
            (Op::ToReal, _) => {
                own(format!("(double){}", a.under(Level::Atom)), Level::Atom, Type::Real)
            }
            (Op::Equal, _) if a.text == "0" && b.ty == Some(Type::Bool) => {
                own(format!("!{}", b.under(Level::Atom)), Level::Atom, Type::Bool)
            }
            (_, Some((sign, level @ (Level::Comparison | Level::Loose)))) => {
                // gcc objects to a comparison whose result it can see.
                let is_obvious = |text: &Text| {
                    !is_real
                        && (text.ty == Some(Type::Bool)
                            || text.level == Level::Loose
                            || sorted(&a.text) == sorted(&b.text))
                };
                let [a, b] = [a, b].map(|text| match level {
                    _ if is_obvious(text) => format!("number({})", text.text),
                    // The brackets keep a real from `without_clashing_tests`, which would round it.
                    _ if is_real
                        && matches!(op, Op::Equal | Op::Unequal)
                        && text.text.starts_with("s->n") =>
                    {
                        format!("({})", text.text)
                    }
                    Level::Loose => text.under(Level::Atom),
                    _ => text.under(level),
                });
                own(
                    format!("{a} {sign} {b}"),
                    level,
                    if level == Level::Loose { Type::Int } else { Type::Bool },
                )
            }
            (Op::Add | Op::Subtract | Op::Multiply, Some((sign, level))) if is_real => Text {
                may_fault: true,
                ..own(
                    format!("checked(s, {} {sign} {})", a.under(level), b.under(level)),
                    Level::Atom,
                    Type::Real,
                )
            },
            (_, Some((sign, level))) if !is_real && fits() => {
                own(format!("{} {sign} {}", a.under(level), b.under(level)), level, Type::Int)
            }
            _ => {
                let template = helper(op, is_real);
                let text = template.replace("@1", &a.text).replace("@2", &b.text);
                Text {
                    may_fault: may_fault || template.contains("(s, "),
                    ..own(text, Level::Atom, code.ty)
                }
            }
        }
    }

    /// `own` where C wants a truth value.
    pub fn test(&mut self, code: &Code) -> Text {
        match self.value(code) {
            own if own.ty == Some(Type::Bool) => own,
            own => Text {
                may_fault: own.may_fault,
                ..Text::truth(format!("number({}) != 0", own.text), Level::Comparison)
            },
        }
    }

    fn conditional(&mut self, code: &Code, [test, then, otherwise]: &[Code; 3]) -> Text {
        let test = self.test(test);
        let [(a, before_a), (b, before_b)] = [then, otherwise].map(|own| {
            self.apart(
                |coder| if code.ty == Type::Bool { coder.test(own) } else { coder.value(own) },
            )
        });
        let may_fault = test.may_fault || a.may_fault || b.may_fault;
        if !before_a.is_empty() || !before_b.is_empty() {
            let name = self.names.fresh("value");
            let [first, second] = [(before_a, a), (before_b, b)]
                .map(|(before, own)| [before, vec![format!("{name} = {};", own.text)]].concat());
            let head =
                vec![format!("{} {name};", type_name(code.ty)), format!("if ({}) {{", test.text)];
            self.lines.extend([head, indented(&first), block("} else", &second)].concat());
            return Text { text: name, level: Level::Atom, ty: Some(code.ty), may_fault };
        }
        let ty = if a.ty == b.ty {
            a.ty
        } else {
            [a.ty, b.ty].into_iter().flatten().find(|&own| own != Type::Bool)
        };
        let [test, a, b] = [test, a, b].map(|own| own.under(Level::Logic));
        let (text, level) = match (a.as_str(), b.as_str()) {
            (_, "false") if code.ty == Type::Bool => (format!("{test} && {a}"), Level::Logic),
            ("true", _) if code.ty == Type::Bool => (format!("{test} || {b}"), Level::Logic),
            _ => (format!("{test} ? {a} : {b}"), Level::Loose),
        };
        Text { text, level, ty, may_fault }
    }
}
