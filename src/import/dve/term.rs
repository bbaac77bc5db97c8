//! An expression whose names are resolved, with bounds on its value by interval arithmetic. The
//! bounds say where C's arithmetic, which DVE has, needs more than csmv's own operation.

use crate::base::Span;
use crate::lang::cxl::folding::{
    all, any, apply, by_number, choose, compare, integer, negated, unary,
};
use crate::model::code::{Check, Code, CodeKind, DataVariableId, LValue, Op, Site, Type, Word};
use crate::model::{Atom, Extension, Network, quote_if_needed};

/// DiVinE computes in 32 bits.
const MACHINE_RANGE: [Word; 2] = [i32::MIN as Word, i32::MAX as Word];

/// The operators as C writes them, by C's precedence from the loosest to the tightest.
pub const OPERATORS: [&[(&str, Op)]; 8] = [
    &[("|", Op::BitOr)],
    &[("^", Op::BitXor)],
    &[("&", Op::BitAnd)],
    &[("==", Op::Equal), ("!=", Op::Unequal)],
    &[("<", Op::Less), ("<=", Op::AtMost), (">", Op::Greater), (">=", Op::AtLeast)],
    &[("<<", Op::ShiftLeft), (">>", Op::ShiftRight)],
    &[("+", Op::Add), ("-", Op::Subtract)],
    &[("*", Op::Multiply), ("/", Op::Divide), ("%", Op::Remainder)],
];

#[derive(Clone)]
pub struct Term {
    pub kind: TermKind,
    pub span: Span,
    /// Its least and greatest value, where it has one.
    pub range: [Word; 2],
    pub can_fault: bool,
    /// The first test of a process's state in it.
    pub state_test: Option<Atom>,
    pub depth: usize,
    /// About how many parts its code has.
    pub size: usize,
}

#[derive(Clone)]
pub enum TermKind {
    Number(Word),
    Read(DataVariableId, Option<Box<Term>>),
    At(Atom),
    Not(Box<Term>),
    Binary(Op, Box<[Term; 2]>),
    /// `&&` if the flag is set, and otherwise `||`. Evaluation stops when the result is known.
    Junction(bool, Vec<Term>),
}

fn is_within([low, high]: [Word; 2], [least, greatest]: [Word; 2]) -> bool {
    least <= low && high <= greatest
}

/// Bounds on the result, which may exceed 32 bits.
fn range_of(op: Op, a: [Word; 2], b: [Word; 2]) -> [Word; 2] {
    let corners = |b: [Word; 2], f: fn(Word, Word) -> Word| {
        let mut values = [f(a[0], b[0]), f(a[0], b[1]), f(a[1], b[0]), f(a[1], b[1])];
        values.sort_unstable();
        [values[0], values[3]]
    };
    let magnitude = |[low, high]: [Word; 2]| high.max(-low);
    let (are_equal, are_apart) = (a[0] == b[1] && a[1] == b[0], a[1] < b[0] || b[1] < a[0]);
    let places = b.map(|end| end.clamp(0, 32));
    match op {
        Op::Add => corners(b, |x, y| x + y),
        Op::Subtract => corners(b, |x, y| x - y),
        Op::Multiply => corners(b, |x, y| x * y),
        Op::Divide if b[0] > 0 || b[1] < 0 => corners(b, |x, y| x / y),
        Op::Divide => [if a[0] >= 0 && b[0] >= 0 { 0 } else { -magnitude(a) }, magnitude(a)],
        Op::Remainder if a[0] == a[1] && b[0] == b[1] && b[0] != 0 => [a[0] % b[0]; 2],
        Op::Remainder => {
            let most = (magnitude(b) - 1).max(0);
            [a[0].clamp(-most, 0), a[1].clamp(0, most)]
        }
        Op::ShiftLeft => corners(places, |x, y| x << y),
        Op::ShiftRight => corners(places, |x, y| x >> y),
        Op::Equal => [are_equal, !are_apart].map(Word::from),
        Op::Unequal => [are_apart, !are_equal].map(Word::from),
        Op::Less => corners(b, |x, y| (x < y).into()),
        Op::AtMost => corners(b, |x, y| (x <= y).into()),
        Op::Greater => corners(b, |x, y| (x > y).into()),
        Op::AtLeast => corners(b, |x, y| (x >= y).into()),
        _ if a[0] == a[1] && b[0] == b[1] => [op.apply(false, a[0], b[0]).unwrap_or_default(); 2],
        Op::BitAnd if b[0] >= 0 => [0, b[1]],
        _ => {
            let widest = [a[1], b[1], !a[0], !b[0], 0].into_iter().max().unwrap_or_default();
            let top = (widest as u64 + 1).next_power_of_two() as Word - 1;
            [if a[0] >= 0 && b[0] >= 0 { 0 } else { !top }, top]
        }
    }
}

/// C rounds a quotient towards 0 and csmv rounds it down, which is the same for these operands.
fn divides_alike([a, b]: &[Term; 2]) -> bool {
    a.range[0] >= 0 && b.range[0] >= 0
}

impl TermKind {
    fn operands(&self) -> &[Term] {
        match self {
            TermKind::Number(_) | TermKind::At(_) | TermKind::Read(_, None) => &[],
            TermKind::Read(_, Some(only)) | TermKind::Not(only) => std::slice::from_ref(only),
            TermKind::Binary(_, operands) => &operands[..],
            TermKind::Junction(_, operands) => operands,
        }
    }
}

impl Term {
    /// A term that has a single value, and no fault, becomes that number.
    fn new(kind: TermKind, range: [Word; 2], can_fault: bool, span: Span) -> Term {
        let operands = kind.operands();
        let can_fault = can_fault || operands.iter().any(|operand| operand.can_fault);
        if range[0] == range[1] && !can_fault && !matches!(kind, TermKind::Number(_)) {
            return Term::number(range[0], span);
        }
        let copies = match &kind {
            TermKind::Binary(Op::Divide | Op::Remainder, both) if !divides_alike(both) => 3,
            _ => 1,
        };
        let sizes = operands.iter().map(|operand| operand.size.saturating_mul(copies));
        Term {
            state_test: match kind {
                TermKind::At(atom) => Some(atom),
                _ => operands.iter().find_map(|operand| operand.state_test),
            },
            depth: 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0),
            size: sizes.fold(1, usize::saturating_add),
            kind,
            span,
            range,
            can_fault,
        }
    }

    pub fn number(value: Word, span: Span) -> Term {
        Term::new(TermKind::Number(value), [value; 2], false, span)
    }

    pub fn at(atom: Atom, span: Span) -> Term {
        Term::new(TermKind::At(atom), [0, 1], false, span)
    }

    pub fn read(data: &Extension, id: DataVariableId, index: Option<Term>, span: Span) -> Term {
        let variable = &data.variables[id];
        let indices = [0, variable.slots().len() as Word - 1];
        let can_fault = index.as_ref().is_some_and(|index| !is_within(index.range, indices));
        let range = variable.bounds.map(Option::unwrap_or_default);
        Term::new(TermKind::Read(id, index.map(Box::new)), range, can_fault, span)
    }

    pub fn negation(self, span: Span) -> Term {
        let range = self.truth().map_or([0, 1], |is_true| [Word::from(!is_true); 2]);
        Term::new(TermKind::Not(Box::new(self)), range, false, span)
    }

    pub fn binary(op: Op, a: Term, b: Term, span: Span) -> Term {
        let exact = range_of(op, a.range, b.range);
        let can_fault = !is_within(exact, MACHINE_RANGE)
            || match op {
                Op::Divide | Op::Remainder => is_within([0, 0], b.range),
                Op::ShiftLeft | Op::ShiftRight => !is_within(b.range, [0, 31]),
                _ => false,
            };
        let range = exact.map(|end| end.clamp(MACHINE_RANGE[0], MACHINE_RANGE[1]));
        Term::new(TermKind::Binary(op, Box::new([a, b])), range, can_fault, span)
    }

    pub fn junction(is_and: bool, mut operands: Vec<Term>, span: Span) -> Term {
        operands.retain(|operand| operand.can_fault || operand.truth() != Some(is_and));
        let deciding = operands.iter().position(|operand| operand.truth() == Some(!is_and));
        let range = match deciding {
            Some(_) => [Word::from(!is_and); 2],
            None if operands.is_empty() => [Word::from(is_and); 2],
            None => [0, 1],
        };
        operands.truncate(deciding.map_or(usize::MAX, |last| last + 1));
        // A lone operand is written without an operator, and predicates are shared by their text.
        if let [only] = &operands[..]
            && !is_within(only.range, [0, 1])
        {
            return Term::binary(Op::Unequal, only.clone(), Term::number(0, span), span);
        }
        Term::new(TermKind::Junction(is_and, operands), range, false, span)
    }

    pub fn constant(&self) -> Option<Word> {
        if let TermKind::Number(value) = self.kind { Some(value) } else { None }
    }

    /// Whether it is true, if its range tells.
    fn truth(&self) -> Option<bool> {
        (self.range == [0, 0] || !is_within([0, 0], self.range)).then_some(self.range != [0, 0])
    }

    /// The term in the states in which `atom` has this value.
    pub fn assuming(&self, data: &Extension, atom: Atom, is_true: bool) -> Term {
        let (inner, span) = (|term: &Term| term.assuming(data, atom, is_true), self.span);
        match &self.kind {
            _ if self.state_test.is_none() => self.clone(),
            TermKind::At(own) if *own == atom => Term::number(is_true.into(), span),
            TermKind::At(own) if is_true && own.machine() == atom.machine() => {
                Term::number(0, span)
            }
            TermKind::At(_) | TermKind::Number(_) => self.clone(),
            TermKind::Read(id, index) => Term::read(data, *id, index.as_deref().map(inner), span),
            TermKind::Not(only) => inner(only).negation(span),
            TermKind::Binary(op, both) => Term::binary(*op, inner(&both[0]), inner(&both[1]), span),
            TermKind::Junction(is_and, operands) => {
                Term::junction(*is_and, operands.iter().map(inner).collect(), span)
            }
        }
    }

    /// The variables that it reads.
    pub fn reads(&self) -> impl Iterator<Item = DataVariableId> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|it| pending.extend(it.kind.operands())))
            .filter_map(|it| if let TermKind::Read(id, _) = it.kind { Some(id) } else { None })
    }

    /// For a term that tests no state.
    pub fn code(&self, data: &Extension) -> Code {
        let site = Site(self.span);
        match &self.kind {
            TermKind::Number(value) => integer(*value, site),
            TermKind::Read(id, index) => {
                let place = place(data, *id, index.as_ref().map(|index| index.code(data)));
                Code { kind: CodeKind::Read(place), ty: Type::Int, site }
            }
            TermKind::At(_) => unreachable!("only guards test states, and they take them out"),
            TermKind::Not(only) => negated(only.code(data)),
            TermKind::Binary(op, both) => binary_code(data, *op, both, site),
            TermKind::Junction(is_and, operands) => {
                let operands = operands.iter().map(|operand| operand.code(data)).collect();
                if *is_and { all(operands, site) } else { any(operands, site) }
            }
        }
    }

    pub fn integer_code(&self, data: &Extension) -> Code {
        Code { ty: Type::Int, ..self.code(data) }
    }

    /// The code of a cast to the type with this range, which wraps around.
    pub fn cast_code(&self, data: &Extension, [low, high]: [Word; 2]) -> Code {
        let code = self.integer_code(data);
        if is_within(self.range, [low, high]) {
            return code;
        }
        let offset = by_number(Op::Remainder, by_number(Op::Add, code, -low), high - low + 1);
        by_number(Op::Add, offset, low)
    }

    /// As `.csm` writes it.
    pub fn text(&self, model: &Network) -> String {
        self.text_above(model, 0)
    }

    /// In parentheses if it binds less tightly than `least`.
    fn text_above(&self, model: &Network, least: usize) -> String {
        const TIGHTEST: usize = OPERATORS.len() + 2;
        let (text, binding) = match &self.kind {
            TermKind::Number(value) => (value.to_string(), TIGHTEST),
            TermKind::At(atom) => (model.atom_text(atom), TIGHTEST),
            TermKind::Read(id, index) => {
                let index = index.as_ref().map(|index| format!("[{}]", index.text(model)));
                let name = quote_if_needed(&model.extension.variables[*id].name);
                (format!("{name}{}", index.unwrap_or_default()), TIGHTEST)
            }
            TermKind::Not(only) => (format!("!{}", only.text_above(model, TIGHTEST)), TIGHTEST),
            TermKind::Binary(op, both) => {
                let spelled = |(level, operators): (usize, &[(&'static str, Op)])| {
                    Some((level, operators.iter().find(|known| known.1 == *op)?.0))
                };
                let (level, sign) = (2..).zip(OPERATORS).find_map(spelled).unwrap_or_default();
                let [a, b] = [0, 1].map(|side| both[side].text_above(model, level + side));
                (format!("{a} {sign} {b}"), level)
            }
            TermKind::Junction(is_and, operands) => {
                let level = usize::from(*is_and);
                let texts = operands.iter().map(|operand| operand.text_above(model, level));
                (Vec::from_iter(texts).join([" || ", " && "][level]), level)
            }
        };
        if binding < least { format!("({text})") } else { text }
    }
}

/// A scalar, or an element of an array.
pub fn place(data: &Extension, id: DataVariableId, index: Option<Code>) -> LValue {
    let mut slots = data.variables[id].slots();
    let Some(index) = index else { return LValue::Slot(id, slots.start) };
    match index.constant().and_then(|at| slots.nth(at.try_into().ok()?)) {
        Some(slot) => LValue::Slot(id, slot),
        None => LValue::Element(id, Box::new(Code { ty: Type::Int, ..index })),
    }
}

fn binary_code(data: &Extension, op: Op, both: &[Term; 2], site: Site) -> Code {
    let [a, b] = both.each_ref().map(|operand| operand.integer_code(data));
    let code = match op {
        _ if op.is_comparison() => return compare(op, a, b, site),
        Op::Divide | Op::Remainder if !divides_alike(both) => {
            let is_negative = |code: &Code| compare(Op::Less, code.clone(), integer(0, site), site);
            let minus = |code: Code| apply(Op::Subtract, integer(0, site), code, Type::Int, site);
            let by = |a: Code, b: &Code| apply(op, a, b.clone(), Type::Int, site);
            let (differs, b) = match (both[1].range[0] >= 0, op) {
                (true, _) => (is_negative(&a), b),
                (false, Op::Remainder) => (is_negative(&a), unary(Op::Abs, b, Type::Int)),
                (false, _) => (compare(Op::Unequal, is_negative(&a), is_negative(&b), site), b),
            };
            choose(differs, minus(by(minus(a.clone()), &b)), by(a, &b), site)
        }
        Op::ShiftLeft | Op::ShiftRight if !is_within(both[1].range, [0, 31]) => {
            let places = apply(Op::Below(Check::Range), b, integer(32, site), Type::Int, site);
            apply(op, a, places, Type::Int, site)
        }
        _ => apply(op, a, b, Type::Int, site),
    };
    let exact = range_of(op, both[0].range, both[1].range);
    if is_within(exact, MACHINE_RANGE) {
        return code;
    }
    let low = if exact[0] < 0 { MACHINE_RANGE[0] } else { 0 };
    let values = integer(MACHINE_RANGE[1] - low + 1, site);
    let offset = by_number(Op::Add, code, -low);
    by_number(Op::Add, apply(Op::Below(Check::Range), offset, values, Type::Int, site), low)
}
