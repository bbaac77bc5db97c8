//! Runs code on wires: every path at once, each under the condition that it is taken.
//!
//! A real is the list of values that it can have. So is an integer, in an operation that has no
//! circuit. A draw is a free choice.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

use crate::base::Span;
use crate::model::Extension;
use crate::model::code::{
    Action, Code, Distribution, Kind, MOST_ROUNDS, Op, Place, Site, Type, VariableId, Word, real,
};
use crate::system::integer::Integer;
use crate::system::{Bit, Circuit, Variable, Wire};

const MOST_CASES: usize = 1 << 16;
const MOST_GATES: usize = 3_000_000;
const MOST_ACTIONS: usize = 4_000_000;

/// The error says what is too large.
pub type Lowered<T> = Result<T, (Span, String)>;
type Cases = BTreeMap<Word, Wire>;

#[derive(Clone, PartialEq)]
pub enum Value {
    Whole(Integer),
    Real(Cases),
}

/// The paths that have come to one point of the code.
#[derive(Clone, PartialEq)]
pub struct Paths {
    alive: Wire,
    locals: BTreeMap<usize, Value>,
    /// By slot: where it has been written, and its value.
    pub written: BTreeMap<usize, (Wire, Integer)>,
}

impl Default for Paths {
    fn default() -> Paths {
        Paths { alive: Wire::TRUE, locals: BTreeMap::new(), written: BTreeMap::new() }
    }
}

/// The paths that have left by `break`, `continue` and `return`.
type Jumps = [Vec<Paths>; 3];

/// The local that carries the value of a `?:` through the joining of its paths.
const CARRIER: usize = usize::MAX;

pub struct Executor<'a> {
    pub extension: &'a Extension,
    pub circuit: &'a mut Circuit,
    pub slots: &'a [Integer],
    pub inputs: &'a mut Vec<Variable>,
    pub paths: Paths,
    pub faults: Vec<Wire>,
    pub actions_run: usize,
}

/// A new input with at least `options` values, as its bits, the least significant first.
pub fn free_choice(
    circuit: &mut Circuit,
    inputs: &mut Vec<Variable>,
    name: String,
    options: &BigInt,
) -> Integer {
    let (start, width) =
        (inputs.last().map_or(0, |last| last.bits.end), (options - 1u8).bits() as usize);
    inputs.extend((width > 0).then(|| Variable {
        name,
        bits: start..start + width,
        size: num_bigint::BigUint::from(1u8) << width,
    }));
    Integer::unsigned(
        (start..start + width).rev().map(|bit| circuit.bit(Bit::Input(bit))).collect(),
    )
}

pub fn number(value: i64) -> Integer {
    Integer::constant(value.into())
}

fn too_many_cases<T>(site: Site) -> Lowered<T> {
    Err((site.0, format!("this operation is tried value by value, and has over {MOST_CASES}")))
}

fn too_large<T>(site: Site) -> Lowered<T> {
    Err((site.0, "with its loops unrolled this code is too large".to_owned()))
}

fn truth(wire: Wire) -> Value {
    Value::Whole(if wire == Wire::TRUE { number(1) } else { Integer::unsigned(vec![wire]) })
}

impl Executor<'_> {
    fn fault_if(&mut self, wire: Wire) {
        self.faults.push(self.circuit.and(self.paths.alive, wire));
    }

    /// Exact where the value lies between the bounds.
    pub fn narrowed(&mut self, value: &Integer, low: i64, high: i64) -> Integer {
        let (low, high) = (value.low.clone().max(low.into()), value.high.clone().min(high.into()));
        match (low == value.low && high == value.high, low <= high) {
            (true, _) => value.clone(),
            (_, true) => Integer {
                bits: self.circuit.above(value, &low, (&high - &low).bits() as usize),
                low,
                high,
            },
            _ => Integer::constant(high),
        }
    }

    fn checked(&mut self, value: &Integer, low: i64, high: i64) -> Integer {
        let fits = self.circuit.integer_within(value, &low.into(), &high.into());
        self.fault_if(!fits);
        if fits == Wire::FALSE { number(low) } else { self.narrowed(value, low, high) }
    }

    fn cases(&mut self, value: Value, site: Site) -> Lowered<Cases> {
        let value = match value {
            Value::Real(cases) => return Ok(cases),
            Value::Whole(value) if &value.high - &value.low < MOST_CASES.into() => value,
            Value::Whole(_) => {
                return too_many_cases(site);
            }
        };
        let [low, high] = [&value.low, &value.high].map(|end| end.to_i64().unwrap_or_default());
        Ok((low..=high)
            .map(|own| (own, self.circuit.integers_equal(&value, &number(own))))
            .collect())
    }

    /// The value with these cases, in which `None` is a fault.
    fn mapped(&mut self, cases: impl Iterator<Item = (Option<Word>, Wire)>, ty: Type) -> Value {
        let mut by_value: BTreeMap<Word, Vec<Wire>> = BTreeMap::new();
        for (value, wire) in cases.filter(|case| case.1 != Wire::FALSE) {
            match value {
                Some(value) => by_value.entry(value).or_default().push(wire),
                None => self.fault_if(wire),
            }
        }
        let cases: Cases =
            by_value.into_iter().map(|(value, wires)| (value, self.circuit.any(wires))).collect();
        if ty == Type::Real {
            return Value::Real(cases);
        }
        let [low, high] = [cases.first_key_value(), cases.last_key_value()]
            .map(|end| end.map_or(0, |own| *own.0));
        let bit = |weight: u32| {
            self.circuit.any(
                cases.iter().filter(|own| own.0.abs_diff(low) >> weight & 1 == 1).map(|own| *own.1),
            )
        };
        let bits = (0..u64::BITS - high.abs_diff(low).leading_zeros()).map(bit).collect();
        Value::Whole(Integer { low: low.into(), bits, high: high.into() })
    }

    pub fn whole(&mut self, code: &Code) -> Lowered<Integer> {
        match self.value(code)? {
            Value::Whole(value) => Ok(value),
            Value::Real(_) => unreachable!("the reader puts no real where an integer is needed"),
        }
    }

    pub fn test(&mut self, code: &Code) -> Lowered<Wire> {
        let value = self.whole(code)?;
        Ok(!self.circuit.integers_equal(&value, &number(0)))
    }

    /// The steps that a delay lasts, less one.
    pub fn wait(&mut self, code: &Code) -> Lowered<Integer> {
        let steps = match self.value(code)? {
            Value::Whole(steps) => self.checked(&steps, 0, i64::MAX),
            Value::Real(cases) => {
                let rounded = cases.into_iter().map(|(own, wire)| {
                    ((real(own) >= 0.0).then(|| real(own).ceil() as Word), wire)
                });
                let Value::Whole(steps) = self.mapped(rounded, Type::Int) else {
                    return Ok(number(0));
                };
                steps
            }
        };
        let (is_zero, less) = (
            self.circuit.integer_less(&steps, &number(1)),
            self.circuit.integer_sum(&[steps, number(-1)]),
        );
        Ok(self.circuit.choose_integer(is_zero, &number(0), &less))
    }

    fn slot(&self, paths: &Paths, slot: usize) -> (Wire, Integer) {
        paths.written.get(&slot).cloned().unwrap_or_else(|| (Wire::FALSE, self.slots[slot].clone()))
    }

    fn choose(&mut self, test: Wire, then: &Integer, otherwise: &Integer) -> Integer {
        match test {
            _ if test == Wire::TRUE || then == otherwise => then.clone(),
            Wire::FALSE => otherwise.clone(),
            _ => self.circuit.choose_integer(test, then, otherwise),
        }
    }

    /// The slots that an index can mean, each with when it does.
    fn elements(&mut self, id: VariableId, index: &Code) -> Lowered<Vec<(usize, Wire)>> {
        let (index, slots) = (self.whole(index)?, self.extension.variables[id].slots());
        let index = self.checked(&index, 0, slots.len() as i64 - 1);
        let [low, high] = [&index.low, &index.high].map(|end| end.to_usize().unwrap_or_default());
        Ok((low..=high)
            .map(|at| (slots.start + at, self.circuit.integers_equal(&index, &number(at as i64))))
            .collect())
    }

    fn value(&mut self, code: &Code) -> Lowered<Value> {
        if self.circuit.size() > MOST_GATES {
            return too_large(code.site);
        }
        crate::base::limits::deeper(|| {
            Ok(match &code.kind {
                Kind::Constant(value) if code.ty == Type::Real => {
                    Value::Real([(*value, Wire::TRUE)].into())
                }
                Kind::Constant(value) => Value::Whole(number(*value)),
                Kind::Read(Place::Local(local)) => self.local(*local, code.ty),
                Kind::Read(Place::Slot(_, slot)) => Value::Whole(self.slot(&self.paths, *slot).1),
                Kind::Read(Place::Element(id, index)) => {
                    let elements = self.elements(*id, index)?;
                    let first = self.slot(&self.paths, elements[0].0).1;
                    Value::Whole(elements[1..].iter().fold(first, |rest, &(slot, is_meant)| {
                        let own = self.slot(&self.paths, slot).1;
                        self.choose(is_meant, &own, &rest)
                    }))
                }
                Kind::Apply(op, operands) => {
                    let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                    self.apply(*op, a, b, code)?
                }
                Kind::Choose(operands) => {
                    let test = self.test(&operands[0])?;
                    self.fork(test, |own, is_true| {
                        let value = own.value(&operands[if is_true { 1 } else { 2 }])?;
                        own.paths.locals.insert(CARRIER, value);
                        Ok(())
                    })?;
                    let value = self.local(CARRIER, code.ty);
                    self.paths.locals.remove(&CARRIER);
                    value
                }
                Kind::Call(function, arguments) => {
                    let function = &self.extension.functions[*function];
                    let arguments =
                        arguments.iter().map(|own| self.value(own)).collect::<Lowered<Vec<_>>>()?;
                    self.paths.locals.extend(function.parameters.iter().copied().zip(arguments));
                    self.run(&function.body)?;
                    self.local(function.result, code.ty)
                }
                Kind::Draw(law, arguments) => self.draw(*law, arguments)?,
            })
        })
    }

    /// A local has no value only where no path is left.
    fn local(&self, local: usize, ty: Type) -> Value {
        let nothing =
            || if ty == Type::Real { Value::Real(Cases::new()) } else { Value::Whole(number(0)) };
        self.paths.locals.get(&local).cloned().unwrap_or_else(nothing)
    }

    fn draw(&mut self, law: Distribution, arguments: &[Code]) -> Lowered<Value> {
        let name = format!("(draw {})", self.inputs.len());
        if law == Distribution::Bernoulli {
            let chance = self.value(&arguments[0])?;
            let chances = self.cases(chance, arguments[0].site)?;
            let mut when = |test: fn(f64) -> bool| {
                self.circuit.any(chances.iter().filter(|own| test(real(*own.0))).map(|own| *own.1))
            };
            let (is_sure, is_possible, is_wrong) =
                (when(|p| p == 1.0), when(|p| p > 0.0), when(|p| !(0.0..=1.0).contains(&p)));
            self.fault_if(is_wrong);
            let coin = free_choice(self.circuit, self.inputs, name, &2.into()).bits[0];
            return Ok(truth(self.circuit.choose(coin, is_possible, is_sure)));
        }
        let (low, high) = (self.whole(&arguments[0])?, self.whole(&arguments[1])?);
        let is_empty = self.circuit.integer_less(&high, &low);
        self.fault_if(is_empty);
        let offset = free_choice(
            self.circuit,
            self.inputs,
            name,
            &((&high.high - &low.low).max(BigInt::ZERO) + 1u8),
        );
        let drawn = self.circuit.integer_sum(&[low.clone(), offset]);
        let is_over = self.circuit.integer_less(&high, &drawn);
        let drawn = self.choose(is_over, &low, &drawn);
        Ok(Value::Whole(self.narrowed(&drawn, i64::MIN, high.high.to_i64().unwrap_or(i64::MAX))))
    }

    fn apply(&mut self, op: Op, a: Value, b: Value, code: &Code) -> Lowered<Value> {
        if let (Value::Whole(a), Value::Whole(b)) = (&a, &b)
            && !(a.bits.is_empty() && b.bits.is_empty())
            && let Some(result) = self.by_circuit(op, a, b)
        {
            return Ok(result);
        }
        let is_real = code.operands()[0].ty == Type::Real;
        let (a, b) = (self.cases(a, code.site)?, self.cases(b, code.site)?);
        if a.len() * b.len() > MOST_CASES {
            return too_many_cases(code.site);
        }
        let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
        let cases: Vec<_> = pairs
            .map(|(a, b)| (op.apply(is_real, *a.0, *b.0).ok(), self.circuit.and(*a.1, *b.1)))
            .collect();
        Ok(self.mapped(cases.into_iter(), code.ty))
    }

    fn by_circuit(&mut self, op: Op, a: &Integer, b: &Integer) -> Option<Value> {
        let circuit = &mut *self.circuit;
        let result = match op {
            Op::Less => return Some(truth(circuit.integer_less(a, b))),
            Op::Greater => return Some(truth(circuit.integer_less(b, a))),
            Op::AtMost => return Some(truth(!circuit.integer_less(b, a))),
            Op::AtLeast => return Some(truth(!circuit.integer_less(a, b))),
            Op::Equal => return Some(truth(circuit.integers_equal(a, b))),
            Op::Unequal => return Some(truth(!circuit.integers_equal(a, b))),
            Op::Add => circuit.integer_sum(&[a.clone(), b.clone()]),
            Op::Subtract => circuit.integer_sum(&[a.clone(), b.negated()]),
            Op::Multiply => circuit.integer_product(a, b),
            Op::Min | Op::Max | Op::Abs => {
                let b = if op == Op::Abs { a.negated() } else { b.clone() };
                let is_less = circuit.integer_less(a, &b);
                self.choose(is_less.negated_if(op != Op::Min), a, &b)
            }
            Op::Divide | Op::Remainder => self.divide(op, a, b),
            _ => return None,
        };
        Some(Value::Whole(self.checked(&result, i64::MIN, i64::MAX)))
    }

    /// The circuit rounds towards zero, and this rounds down.
    fn divide(&mut self, op: Op, a: &Integer, b: &Integer) -> Integer {
        let (circuit, zero) = (&mut *self.circuit, number(0));
        let [quotient, remainder] = circuit.integer_division(a, b);
        let [a_is_negative, b_is_negative] = [a, b].map(|own| circuit.integer_less(own, &zero));
        let (signs_differ, is_exact) =
            (circuit.xor(a_is_negative, b_is_negative), circuit.integers_equal(&remainder, &zero));
        let (is_off, by_zero) =
            (circuit.and(signs_differ, !is_exact), circuit.integers_equal(b, &zero));
        let (plain, correction) =
            if op == Op::Divide { (quotient, number(-1)) } else { (remainder, b.clone()) };
        let corrected = circuit.integer_sum(&[plain.clone(), correction]);
        self.fault_if(by_zero);
        let result = self.choose(is_off, &corrected, &plain);
        // Tight bounds end the unrolling of loops.
        let most = match op {
            Op::Remainder if !b.low.is_negative() => &b.high - 1,
            _ if !a.low.is_negative() && b.low.is_positive() => &a.high / &b.low,
            _ => return result,
        };
        self.narrowed(&result, 0, most.to_i64().unwrap_or(i64::MAX).max(0))
    }

    /// Joins `other` to the present paths; `test` tells the two apart.
    fn join(&mut self, test: Wire, other: Paths) {
        if other.alive == Wire::FALSE {
            return;
        } else if self.paths.alive == Wire::FALSE {
            self.paths = other;
            return;
        }
        let mut own = std::mem::take(&mut self.paths);
        for slot in own
            .written
            .keys()
            .chain(other.written.keys())
            .copied()
            .collect::<std::collections::BTreeSet<_>>()
        {
            let (theirs, ours) = (self.slot(&other, slot), self.slot(&own, slot));
            own.written.insert(
                slot,
                (
                    self.circuit.choose(test, theirs.0, ours.0),
                    self.choose(test, &theirs.1, &ours.1),
                ),
            );
        }
        for (local, theirs) in other.locals {
            let joined = match (theirs, own.locals.remove(&local)) {
                (Value::Whole(theirs), Some(Value::Whole(ours))) => {
                    Value::Whole(self.choose(test, &theirs, &ours))
                }
                (Value::Real(theirs), Some(Value::Real(ours))) => {
                    let when = |cases: &Cases, value: &Word| {
                        cases.get(value).copied().unwrap_or(Wire::FALSE)
                    };
                    let values = theirs.keys().chain(ours.keys());
                    Value::Real(
                        values
                            .map(|value| {
                                (
                                    *value,
                                    self.circuit.choose(
                                        test,
                                        when(&theirs, value),
                                        when(&ours, value),
                                    ),
                                )
                            })
                            .collect(),
                    )
                }
                (theirs, _) => theirs,
            };
            own.locals.insert(local, joined);
        }
        self.paths = Paths { alive: self.circuit.or(own.alive, other.alive), ..own };
    }

    fn fork(
        &mut self,
        test: Wire,
        mut branch: impl FnMut(&mut Self, bool) -> Lowered<()>,
    ) -> Lowered<()> {
        if test == Wire::TRUE || test == Wire::FALSE {
            return branch(self, test == Wire::TRUE);
        }
        let before = self.paths.clone();
        let alives = [test, !test].map(|side| self.circuit.and(before.alive, side));
        self.paths.alive = alives[0];
        branch(self, true)?;
        let whole = before.alive;
        let then = std::mem::replace(&mut self.paths, Paths { alive: alives[1], ..before });
        branch(self, false)?;
        let none_left = [then.alive, self.paths.alive] == alives;
        self.join(test, then);
        if none_left {
            self.paths.alive = whole;
        }
        Ok(())
    }

    fn gather(&mut self, jumped: Vec<Paths>) {
        jumped.into_iter().rev().for_each(|paths| self.join(paths.alive, paths));
    }

    pub fn run(&mut self, actions: &[Action]) -> Lowered<()> {
        let (mut jumps, alive) = (Jumps::default(), self.paths.alive);
        self.block(actions, &mut jumps)?;
        self.gather(std::mem::take(&mut jumps[2]));
        // The paths that are missing are in an endless loop, which is a fault.
        self.paths.alive = alive;
        Ok(())
    }

    fn block(&mut self, actions: &[Action], jumps: &mut Jumps) -> Lowered<()> {
        for action in actions {
            match action {
                _ if self.paths.alive == Wire::FALSE => break,
                Action::Assign(place, value, _) => self.assign(place, value)?,
                Action::Evaluate(call) => _ = self.value(call)?,
                Action::If(test, then, otherwise) => {
                    let test = self.test(test)?;
                    self.fork(test, |own, is_true| {
                        crate::base::limits::deeper(|| {
                            own.block(if is_true { then } else { otherwise }, jumps)
                        })
                    })?;
                }
                Action::Loop { test, body, step, site } => {
                    self.repeat(test, [body, step], *site, jumps)?
                }
                Action::Break | Action::Continue | Action::Return => {
                    jumps[usize::from(*action == Action::Continue)
                        + 2 * usize::from(*action == Action::Return)]
                    .push(self.paths.clone());
                    self.paths.alive = Wire::FALSE;
                }
            }
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        test: &Code,
        [body, step]: [&[Action]; 2],
        site: Site,
        outer: &mut Jumps,
    ) -> Lowered<()> {
        let mut jumps = Jumps::default();
        for round in 0..=MOST_ROUNDS {
            let (before, draws) = (self.paths.clone(), self.inputs.len());
            let goes_on = self.test(test)?;
            let leaving = self.circuit.and(self.paths.alive, !goes_on);
            jumps[0].extend(
                (leaving != Wire::FALSE).then(|| Paths { alive: leaving, ..self.paths.clone() }),
            );
            self.paths.alive = self.circuit.and(self.paths.alive, goes_on);
            if self.paths.alive == Wire::FALSE || round == MOST_ROUNDS {
                break;
            }
            self.actions_run += 1 + body.len() + before.locals.len() + before.written.len();
            if self.actions_run > MOST_ACTIONS {
                return too_large(site);
            }
            self.block(body, &mut jumps)?;
            self.gather(std::mem::take(&mut jumps[1]));
            self.block(step, &mut jumps)?;
            // A round that changes nothing comes again for ever.
            if draws == self.inputs.len()
                && (&before.locals, &before.written) == (&self.paths.locals, &self.paths.written)
            {
                break;
            }
        }
        self.fault_if(Wire::TRUE);
        self.paths.alive = Wire::FALSE;
        let [left, _, returned] = jumps;
        self.gather(left);
        outer[2].extend(returned);
        Ok(())
    }

    fn assign(&mut self, place: &Place, code: &Code) -> Lowered<()> {
        let id = match place {
            Place::Local(local) => {
                let value = self.value(code)?;
                self.paths.locals.insert(*local, value);
                return Ok(());
            }
            Place::Slot(id, _) | Place::Element(id, _) => *id,
        };
        let (value, bounds) = (self.whole(code)?, self.extension.variables[id].bounds);
        let value =
            self.checked(&value, bounds[0].unwrap_or(i64::MIN), bounds[1].unwrap_or(i64::MAX));
        let targets = match place {
            Place::Element(_, index) => self.elements(id, index)?,
            Place::Slot(_, slot) | Place::Local(slot) => vec![(*slot, Wire::TRUE)],
        };
        for (slot, is_meant) in targets {
            let (was_written, old) = self.slot(&self.paths, slot);
            let new = (self.circuit.or(was_written, is_meant), self.choose(is_meant, &value, &old));
            self.paths.written.insert(slot, new);
        }
        Ok(())
    }
}
