//! The variables, expressions and actions of an extended model, with names resolved and types
//! checked.

use std::sync::Arc;

use super::MachineId;
use super::data_type::{Enumeration, TypedVariable};
pub use super::scalar::{Type, Word, real, word};
use crate::base::Span;
use crate::base::index::index_type;

index_type!(DataVariableId for DataVariable);

/// A loop that runs more iterations than this is a fault.
pub const MOST_ROUNDS: usize = 100_000;

/// A scalar or an array. The values of all variables lie in one vector, whose positions are called
/// *slots*.
#[derive(Clone, Debug)]
pub struct DataVariable {
    pub name: String,
    pub ty: Type,
    pub owner: Option<MachineId>,
    pub first_slot: usize,
    /// `None` for a scalar.
    pub size: Option<usize>,
    /// Its least and greatest value, where it has them.
    pub bounds: [Option<Word>; 2],
    pub span: Span,
    /// The variable that the user declared, and which leaf of its type this is. `None` for a bool
    /// or a number, and for an array of those with one index from 0.
    pub leaf_of: Option<(Arc<TypedVariable>, usize)>,
}

impl DataVariable {
    pub fn slots(&self) -> std::ops::Range<usize> {
        self.first_slot..self.first_slot + self.size.unwrap_or(1)
    }

    /// The type of its scalars, if that is an enum.
    pub fn enumeration(&self) -> Option<Arc<Enumeration>> {
        let (whole, leaf) = self.leaf_of.as_ref()?;
        whole.ty.leaves()[*leaf].ty.enumeration()
    }

    pub fn slot_name(&self, slot: usize) -> String {
        if let Some((whole, leaf)) = &self.leaf_of {
            return whole.name.clone() + &whole.ty.scalar_path(*leaf, slot - self.first_slot);
        }
        self.size.map_or_else(
            || self.name.clone(),
            |_| format!("{}[{}]", self.name, slot - self.first_slot),
        )
    }

    #[inline]
    pub fn admits(&self, value: Word) -> bool {
        let is_ordered =
            |a: Word, b: Word| if self.ty == Type::Real { real(a) <= real(b) } else { a <= b };
        self.bounds[0].is_none_or(|low| is_ordered(low, value))
            && self.bounds[1].is_none_or(|high| is_ordered(value, high))
    }
}

/// Where code is written. All sites compare equal, so that equal code in two places is equal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site(pub Span);

impl PartialEq for Site {
    fn eq(&self, _: &Site) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    pub kind: CodeKind,
    pub ty: Type,
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CodeKind {
    Constant(Word),
    Read(LValue),
    /// The value that one of [`Extension::inputs`](super::Extension::inputs) has in the step.
    Input(usize),
    /// Both operands have one type; a unary operation ignores the second.
    Apply(Op, Box<[Code; 2]>),
    /// Only the branch that is chosen is evaluated.
    Choose(Box<[Code; 3]>),
    Call(usize, Vec<Code>),
    /// The arguments are reals, except those of `randint`.
    Draw(Distribution, Vec<Code>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum LValue {
    /// Functions do not recurse, so locals need no stack and are numbered through the whole model.
    Local(usize),
    /// A scalar, or an element with a constant index, by its slot.
    Slot(DataVariableId, usize),
    Element(DataVariableId, Box<Code>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Assign(LValue, Code, Site),
    Evaluate(Code),
    If(Code, Vec<Action>, Vec<Action>),
    Loop {
        test: Code,
        body: Vec<Action>,
        step: Vec<Action>,
        site: Site,
    },
    Break,
    Continue,
    /// The result has been put in its local.
    Return,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub returns: Option<Type>,
    pub parameters: Vec<usize>,
    pub result: usize,
    pub body: Vec<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    Min,
    Max,
    Abs,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    ToReal,
    Power,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tan,
    Floor,
    Ceil,
    Round,
    /// Rounds towards 0, as a cast in C does.
    Truncate,
    /// Whether a weight is above 0.
    Weighs,
    /// The first operand. It is a fault unless `0 <= first < second`.
    Below(Check),
}

/// What an [`Op::Below`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    Assertion,
    ArrayIndex,
    QueueIndex,
    QueueHasRoom,
    QueueHasElement,
    Range,
}

impl Check {
    pub fn fault(self) -> &'static str {
        match self {
            Check::Assertion => "the assertion is false",
            Check::ArrayIndex => "the index is outside the array",
            Check::QueueIndex => "the queue has no element at this position",
            Check::QueueHasRoom => "the queue is full",
            Check::QueueHasElement => "the queue is empty",
            Check::Range => "the value is outside the range of its type",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Uniform,
    Randint,
    Bernoulli,
    Exponential,
    Normal,
    Lognormal,
    Erlang,
    Gamma,
    Weibull,
    Triangular,
    Poisson,
    Geometric,
}

impl Distribution {
    /// Each with its parameters, and what they must satisfy.
    pub const ALL: [(Distribution, &str, &str); 12] = [
        (Distribution::Uniform, "uniform(a, b)", "a <= b"),
        (Distribution::Randint, "randint(a, b)", "a <= b"),
        (Distribution::Bernoulli, "bernoulli(p)", "0 <= p <= 1"),
        (Distribution::Exponential, "exponential(rate)", "rate > 0"),
        (Distribution::Normal, "normal(m, s)", "s >= 0"),
        (Distribution::Lognormal, "lognormal(m, s)", "s >= 0"),
        (Distribution::Erlang, "erlang(k, rate)", "a whole k > 0 and rate > 0"),
        (Distribution::Gamma, "gamma(shape, scale)", "shape > 0 and scale > 0"),
        (Distribution::Weibull, "weibull(shape, scale)", "shape > 0 and scale > 0"),
        (Distribution::Triangular, "triangular(a, mode, b)", "a <= mode <= b"),
        (Distribution::Poisson, "poisson(m)", "0 <= m <= 1e15"),
        (Distribution::Geometric, "geometric(p)", "0 < p <= 1"),
    ];

    pub fn accepts(self, arguments: [Word; 3]) -> bool {
        let [a, b, c] = arguments.map(real);
        match self {
            Distribution::Randint => arguments[0] <= arguments[1],
            Distribution::Uniform => a <= b,
            Distribution::Bernoulli => (0.0..=1.0).contains(&a),
            Distribution::Exponential => a > 0.0,
            Distribution::Normal | Distribution::Lognormal => b >= 0.0,
            Distribution::Erlang => a > 0.0 && a.fract() == 0.0 && b > 0.0,
            Distribution::Gamma | Distribution::Weibull => a > 0.0 && b > 0.0,
            Distribution::Triangular => a <= b && b <= c,
            Distribution::Poisson => (0.0..=1e15).contains(&a),
            Distribution::Geometric => a > 0.0 && a <= 1.0,
        }
    }

    pub fn is_bounded(self) -> bool {
        matches!(self, Distribution::Randint | Distribution::Bernoulli)
    }
}

const OVERFLOW: &str = "the result does not fit in 64 bits";
const BY_ZERO: &str = "division by zero";

impl Op {
    pub fn is_comparison(self) -> bool {
        matches!(self, Op::Less | Op::AtMost | Op::Greater | Op::AtLeast | Op::Equal | Op::Unequal)
    }

    /// The error is a fault.
    #[inline(always)]
    pub fn apply(self, is_real: bool, a: Word, b: Word) -> Result<Word, &'static str> {
        if is_real { self.on_reals(real(a), real(b)) } else { self.on_integers(a, b) }
    }

    #[inline(always)]
    fn on_integers(self, a: i64, b: i64) -> Result<Word, &'static str> {
        // The remainder takes the sign of the divisor, so that the quotient rounds down.
        let is_off = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
        let places = || {
            u32::try_from(b)
                .ok()
                .filter(|&places| places < 64)
                .ok_or("a shift must be by 0 to 63 places")
        };
        Ok(match self {
            Op::Add => a.checked_add(b).ok_or(OVERFLOW)?,
            Op::Subtract => a.checked_sub(b).ok_or(OVERFLOW)?,
            Op::Multiply => a.checked_mul(b).ok_or(OVERFLOW)?,
            Op::Divide | Op::Remainder if b == 0 => return Err(BY_ZERO),
            Op::Divide => a.checked_div(b).ok_or(OVERFLOW)? - i64::from(is_off()),
            Op::Remainder => a.wrapping_rem(b) + if is_off() { b } else { 0 },
            Op::Min => a.min(b),
            Op::Max => a.max(b),
            Op::Abs => a.checked_abs().ok_or(OVERFLOW)?,
            Op::BitAnd => a & b,
            Op::BitOr => a | b,
            Op::BitXor => a ^ b,
            Op::ShiftLeft => (i128::from(a) << places()?).try_into().map_err(|_| OVERFLOW)?,
            Op::ShiftRight => a >> places()?,
            Op::ToReal => word(a as f64),
            Op::Below(check) => (0..b).contains(&a).then_some(a).ok_or(check.fault())?,
            _ => self.compares(a, b).into(),
        })
    }

    #[inline(always)]
    fn compares<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Op::Less => a < b,
            Op::AtMost => a <= b,
            Op::Greater => a > b,
            Op::AtLeast => a >= b,
            Op::Equal => a == b,
            _ => a != b,
        }
    }

    fn on_reals(self, a: f64, b: f64) -> Result<Word, &'static str> {
        let whole = |rounded: f64| {
            if rounded.abs() < 2f64.powi(63) { Ok(rounded as i64) } else { Err(OVERFLOW) }
        };
        let value = match self {
            Op::Add => a + b,
            Op::Subtract => a - b,
            Op::Multiply => a * b,
            Op::Divide | Op::Remainder if b == 0.0 => return Err(BY_ZERO),
            Op::Divide => a / b,
            Op::Remainder => a - b * (a / b).floor(),
            Op::Min => a.min(b),
            Op::Max => a.max(b),
            Op::Abs => a.abs(),
            Op::Power => a.powf(b),
            Op::Sqrt => a.sqrt(),
            Op::Exp => a.exp(),
            Op::Log => a.ln(),
            Op::Sin => a.sin(),
            Op::Cos => a.cos(),
            Op::Tan => a.tan(),
            Op::Floor => return whole(a.floor()),
            Op::Ceil => return whole(a.ceil()),
            Op::Round => return whole(a.round()),
            Op::Truncate => return whole(a.trunc()),
            Op::Weighs if a < 0.0 => return Err("the weight is negative"),
            Op::Weighs => return Ok((a > 0.0).into()),
            _ => return Ok(self.compares(a, b).into()),
        };
        if value.is_finite() { Ok(word(value)) } else { Err("the result is not a finite number") }
    }
}

impl Code {
    pub fn constant(&self) -> Option<Word> {
        if let CodeKind::Constant(value) = self.kind { Some(value) } else { None }
    }

    pub fn number(&self, value: Word) -> f64 {
        if self.ty == Type::Real { real(value) } else { value as f64 }
    }

    pub fn operands(&self) -> &[Code] {
        match &self.kind {
            CodeKind::Read(LValue::Element(_, index)) => std::slice::from_ref(index),
            CodeKind::Constant(_) | CodeKind::Read(_) | CodeKind::Input(_) => &[],
            CodeKind::Apply(_, operands) => &operands[..],
            CodeKind::Choose(operands) => &operands[..],
            CodeKind::Call(_, operands) | CodeKind::Draw(_, operands) => operands,
        }
    }

    /// This expression and all its subexpressions, without the bodies of the functions that it calls.
    pub fn parts(&self) -> impl Iterator<Item = &Code> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|part| pending.extend(part.operands())))
    }
}

/// `actions` and all that are nested in them.
pub fn nested(actions: &[Action]) -> impl Iterator<Item = &Action> {
    let mut pending: Vec<&Action> = actions.iter().collect();
    std::iter::from_fn(move || {
        pending.pop().inspect(|action| {
            if let Action::If(_, first, second) | Action::Loop { body: first, step: second, .. } =
                action
            {
                pending.extend(first.iter().chain(second));
            }
        })
    })
}

/// The expressions that stand directly in `actions`, at any depth.
pub fn expressions(actions: &[Action]) -> impl Iterator<Item = &Code> {
    nested(actions).flat_map(|action| match action {
        Action::Assign(LValue::Element(_, index), value, _) => vec![&**index, value],
        Action::Assign(_, code, _)
        | Action::Evaluate(code)
        | Action::If(code, ..)
        | Action::Loop { test: code, .. } => vec![code],
        Action::Break | Action::Continue | Action::Return => Vec::new(),
    })
}
