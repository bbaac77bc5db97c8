//! Symbolic execution of actions: compiles code to a circuit that gives the new value of each slot
//! that it writes, and the conditions under which it faults.
//!
//! Both sides of a branch are executed and their states merged with multiplexers, calls are inlined,
//! and loops are unrolled, as in Clarke, Kroening and Lerda, "A tool for checking ANSI-C programs"
//! (TACAS 2004). Invariant: whenever the path condition holds and no fault has been recorded, the
//! wires of the current [`PathState`] have the values that the interpreter would compute.
//!
//! Integers are bit-blasted. A real is a table of its possible values, each with its condition, and
//! so is an integer in an operation that has no circuit. A random draw becomes a free input.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

use crate::base::Span;
use crate::model::Extension;
use crate::model::code::{
    Action, Code, CodeKind, DataVariableId, Distribution, LValue, MOST_ROUNDS, Op, Site, Type,
    Word, real,
};
use crate::system::integer::Integer;
use crate::system::{Bit, Circuit, Variable, Wire};

const MOST_CASES: usize = 1 << 16;
const MOST_GATES: usize = 3_000_000;
const MOST_ACTIONS: usize = 4_000_000;

/// The error says what is too large.
pub type Lowered<T> = Result<T, (Span, String)>;
/// The values that an expression can have, each with the condition that it does.
type Cases = BTreeMap<Word, Wire>;

#[derive(Clone, PartialEq)]
pub enum SymbolicValue {
    Integer(Integer),
    Real(Cases),
}

/// The merged state of all paths that reach one point of the code.
#[derive(Clone, PartialEq)]
pub struct PathState {
    /// The path condition: execution reaches this point.
    condition: Wire,
    locals: BTreeMap<usize, SymbolicValue>,
    /// By slot: the condition that it has been written, and its current value.
    pub written: BTreeMap<usize, (Wire, Integer)>,
}

impl Default for PathState {
    fn default() -> PathState {
        PathState { condition: Wire::TRUE, locals: BTreeMap::new(), written: BTreeMap::new() }
    }
}

/// The paths that have jumped, and wait to be merged in at the jump's target.
#[derive(Default)]
struct Jumps {
    breaks: Vec<PathState>,
    continues: Vec<PathState>,
    returns: Vec<PathState>,
}

/// A pseudo-local that holds the value of a `?:` while its two branches are merged.
const CONDITIONAL_RESULT: usize = usize::MAX;

pub struct SymbolicExecutor<'a> {
    pub extension: &'a Extension,
    pub circuit: &'a mut Circuit,
    pub slots: &'a [Integer],
    pub typed_inputs: &'a [Integer],
    pub inputs: &'a mut Vec<Variable>,
    pub paths: PathState,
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

fn truth(wire: Wire) -> SymbolicValue {
    SymbolicValue::Integer(if wire == Wire::TRUE {
        number(1)
    } else {
        Integer::unsigned(vec![wire])
    })
}

impl SymbolicExecutor<'_> {
    fn fault_if(&mut self, wire: Wire) {
        self.faults.push(self.circuit.and(self.paths.condition, wire));
    }

    /// The same value with tighter bounds. It is arbitrary where `value` lies outside `low..=high`.
    pub fn narrowed(&mut self, value: &Integer, low: i64, high: i64) -> Integer {
        let (low, high) = (value.low.clone().max(low.into()), value.high.clone().min(high.into()));
        match (low == value.low && high == value.high, low <= high) {
            (true, _) => value.clone(),
            (_, true) => Integer {
                bits: self.circuit.offset_from(value, &low, (&high - &low).bits() as usize),
                low,
                high,
            },
            _ => Integer::constant(high),
        }
    }

    /// As [`Self::narrowed`], and a value outside the bounds is a fault.
    fn checked(&mut self, value: &Integer, low: i64, high: i64) -> Integer {
        let fits = self.circuit.integer_within(value, &low.into(), &high.into());
        self.fault_if(!fits);
        if fits == Wire::FALSE { number(low) } else { self.narrowed(value, low, high) }
    }

    fn cases(&mut self, value: SymbolicValue, site: Site) -> Lowered<Cases> {
        let value = match value {
            SymbolicValue::Real(cases) => return Ok(cases),
            SymbolicValue::Integer(value) if &value.high - &value.low < MOST_CASES.into() => value,
            SymbolicValue::Integer(_) => {
                return too_many_cases(site);
            }
        };
        let [low, high] = [&value.low, &value.high].map(|end| end.to_i64().unwrap_or_default());
        Ok((low..=high)
            .map(|case| (case, self.circuit.integers_equal(&value, &number(case))))
            .collect())
    }

    /// Builds a value from cases that may repeat. A case without a value is a fault.
    fn merge_cases(
        &mut self,
        cases: impl Iterator<Item = (Option<Word>, Wire)>,
        ty: Type,
    ) -> SymbolicValue {
        let mut by_value: BTreeMap<Word, Vec<Wire>> = BTreeMap::new();
        for (value, wire) in cases.filter(|&(_, wire)| wire != Wire::FALSE) {
            match value {
                Some(value) => by_value.entry(value).or_default().push(wire),
                None => self.fault_if(wire),
            }
        }
        let cases: Cases =
            by_value.into_iter().map(|(value, wires)| (value, self.circuit.any(wires))).collect();
        if ty == Type::Real {
            return SymbolicValue::Real(cases);
        }
        let [low, high] = [cases.first_key_value(), cases.last_key_value()]
            .map(|end| end.map_or(0, |(&value, _)| value));
        let bit = |weight: u32| {
            self.circuit.any(
                cases
                    .iter()
                    .filter(|(value, _)| value.abs_diff(low) >> weight & 1 == 1)
                    .map(|(_, &wire)| wire),
            )
        };
        let bits = (0..u64::BITS - high.abs_diff(low).leading_zeros()).map(bit).collect();
        SymbolicValue::Integer(Integer { low: low.into(), bits, high: high.into() })
    }

    pub fn integer(&mut self, code: &Code) -> Lowered<Integer> {
        match self.value(code)? {
            SymbolicValue::Integer(value) => Ok(value),
            SymbolicValue::Real(_) => {
                unreachable!("the reader puts no real where an integer is needed")
            }
        }
    }

    pub fn test(&mut self, code: &Code) -> Lowered<Wire> {
        let value = self.integer(code)?;
        Ok(!self.circuit.integers_equal(&value, &number(0)))
    }

    /// The number of steps that a machine waits after entering a node: its delay minus one, at least 0.
    pub fn wait(&mut self, code: &Code) -> Lowered<Integer> {
        let steps = match self.value(code)? {
            SymbolicValue::Integer(steps) => self.checked(&steps, 0, i64::MAX),
            SymbolicValue::Real(cases) => {
                let rounded = cases.into_iter().map(|(delay, wire)| {
                    ((real(delay) >= 0.0).then(|| real(delay).ceil() as Word), wire)
                });
                let SymbolicValue::Integer(steps) = self.merge_cases(rounded, Type::Int) else {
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

    fn slot(&self, paths: &PathState, slot: usize) -> (Wire, Integer) {
        paths.written.get(&slot).cloned().unwrap_or_else(|| (Wire::FALSE, self.slots[slot].clone()))
    }

    fn choose(&mut self, test: Wire, then: &Integer, otherwise: &Integer) -> Integer {
        match test {
            _ if test == Wire::TRUE || then == otherwise => then.clone(),
            Wire::FALSE => otherwise.clone(),
            _ => self.circuit.choose_integer(test, then, otherwise),
        }
    }

    /// The slots that an array index can select, each with the condition that it does.
    fn elements(&mut self, id: DataVariableId, index: &Code) -> Lowered<Vec<(usize, Wire)>> {
        let (index, slots) = (self.integer(index)?, self.extension.variables[id].slots());
        let index = self.checked(&index, 0, slots.len() as i64 - 1);
        let [low, high] = [&index.low, &index.high].map(|end| end.to_usize().unwrap_or_default());
        Ok((low..=high)
            .map(|at| (slots.start + at, self.circuit.integers_equal(&index, &number(at as i64))))
            .collect())
    }

    fn value(&mut self, code: &Code) -> Lowered<SymbolicValue> {
        crate::base::cancellation::checkpoint(0);
        if self.circuit.size() > MOST_GATES {
            return too_large(code.site);
        }
        crate::base::limits::deeper(|| {
            Ok(match &code.kind {
                CodeKind::Constant(value) if code.ty == Type::Real => {
                    SymbolicValue::Real([(*value, Wire::TRUE)].into())
                }
                CodeKind::Constant(value) => SymbolicValue::Integer(number(*value)),
                CodeKind::Input(input) => SymbolicValue::Integer(self.typed_inputs[*input].clone()),
                CodeKind::Read(LValue::Local(local)) => self.local(*local, code.ty),
                CodeKind::Read(LValue::Slot(_, slot)) => {
                    SymbolicValue::Integer(self.slot(&self.paths, *slot).1)
                }
                CodeKind::Read(LValue::Element(id, index)) => {
                    let elements = self.elements(*id, index)?;
                    let first = self.slot(&self.paths, elements[0].0).1;
                    SymbolicValue::Integer(elements[1..].iter().fold(
                        first,
                        |rest, &(slot, is_selected)| {
                            let element = self.slot(&self.paths, slot).1;
                            self.choose(is_selected, &element, &rest)
                        },
                    ))
                }
                CodeKind::Apply(op, operands) => {
                    let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                    self.apply(*op, a, b, code)?
                }
                CodeKind::Choose(operands) => {
                    let test = self.test(&operands[0])?;
                    self.fork(test, |executor, is_true| {
                        let value = executor.value(&operands[if is_true { 1 } else { 2 }])?;
                        executor.paths.locals.insert(CONDITIONAL_RESULT, value);
                        Ok(())
                    })?;
                    let value = self.local(CONDITIONAL_RESULT, code.ty);
                    self.paths.locals.remove(&CONDITIONAL_RESULT);
                    value
                }
                CodeKind::Call(function, arguments) => {
                    let function = &self.extension.functions[*function];
                    let arguments = arguments
                        .iter()
                        .map(|argument| self.value(argument))
                        .collect::<Lowered<Vec<_>>>()?;
                    self.paths.locals.extend(function.parameters.iter().copied().zip(arguments));
                    self.run(&function.body)?;
                    self.local(function.result, code.ty)
                }
                CodeKind::Draw(distribution, arguments) => self.draw(*distribution, arguments)?,
            })
        })
    }

    /// A local can be unset only where the path condition is false, so any value will do for it.
    fn local(&self, local: usize, ty: Type) -> SymbolicValue {
        let nothing = || {
            if ty == Type::Real {
                SymbolicValue::Real(Cases::new())
            } else {
                SymbolicValue::Integer(number(0))
            }
        };
        self.paths.locals.get(&local).cloned().unwrap_or_else(nothing)
    }

    fn draw(&mut self, distribution: Distribution, arguments: &[Code]) -> Lowered<SymbolicValue> {
        let name = format!("(draw {})", self.inputs.len());
        if distribution == Distribution::Bernoulli {
            let chance = self.value(&arguments[0])?;
            let chances = self.cases(chance, arguments[0].site)?;
            let mut when = |test: fn(f64) -> bool| {
                self.circuit.any(
                    chances
                        .iter()
                        .filter(|&(&chance, _)| test(real(chance)))
                        .map(|(_, &wire)| wire),
                )
            };
            let (is_sure, is_possible, is_wrong) =
                (when(|p| p == 1.0), when(|p| p > 0.0), when(|p| !(0.0..=1.0).contains(&p)));
            self.fault_if(is_wrong);
            let coin = free_choice(self.circuit, self.inputs, name, &2.into()).bits[0];
            return Ok(truth(self.circuit.choose(coin, is_possible, is_sure)));
        }
        let (low, high) = (self.integer(&arguments[0])?, self.integer(&arguments[1])?);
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
        Ok(SymbolicValue::Integer(self.narrowed(
            &drawn,
            i64::MIN,
            high.high.to_i64().unwrap_or(i64::MAX),
        )))
    }

    fn apply(
        &mut self,
        op: Op,
        a: SymbolicValue,
        b: SymbolicValue,
        code: &Code,
    ) -> Lowered<SymbolicValue> {
        if let (SymbolicValue::Integer(a), SymbolicValue::Integer(b)) = (&a, &b)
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
            .map(|((&a, &when_a), (&b, &when_b))| {
                (op.apply(is_real, a, b).ok(), self.circuit.and(when_a, when_b))
            })
            .collect();
        Ok(self.merge_cases(cases.into_iter(), code.ty))
    }

    fn by_circuit(&mut self, op: Op, a: &Integer, b: &Integer) -> Option<SymbolicValue> {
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
            Op::Below(_) => {
                let is_below = circuit.integer_less(a, b);
                self.fault_if(!is_below);
                self.checked(a, 0, (&b.high - 1u8).to_i64().unwrap_or_default().max(0))
            }
            _ => return None,
        };
        Some(SymbolicValue::Integer(self.checked(&result, i64::MIN, i64::MAX)))
    }

    /// Floored division. The circuit truncates, so its result is corrected where the signs differ.
    fn divide(&mut self, op: Op, a: &Integer, b: &Integer) -> Integer {
        let (circuit, zero) = (&mut *self.circuit, number(0));
        let [quotient, remainder] = circuit.integer_division(a, b);
        let [a_is_negative, b_is_negative] =
            [a, b].map(|operand| circuit.integer_less(operand, &zero));
        let (signs_differ, is_exact) =
            (circuit.xor(a_is_negative, b_is_negative), circuit.integers_equal(&remainder, &zero));
        let (needs_correction, by_zero) =
            (circuit.and(signs_differ, !is_exact), circuit.integers_equal(b, &zero));
        let (plain, correction) =
            if op == Op::Divide { (quotient, number(-1)) } else { (remainder, b.clone()) };
        let corrected = circuit.integer_sum(&[plain.clone(), correction]);
        self.fault_if(by_zero);
        let result = self.choose(needs_correction, &corrected, &plain);
        // With tight bounds, the test of a loop that keeps dividing becomes constant, which ends
        // the unrolling.
        let most = match op {
            Op::Remainder if !b.low.is_negative() => &b.high - 1,
            _ if !a.low.is_negative() && b.low.is_positive() => &a.high / &b.low,
            _ => return result,
        };
        self.narrowed(&result, 0, most.to_i64().unwrap_or(i64::MAX).max(0))
    }

    /// Merges `other` into the current state. `test` is true on its paths and false on the current ones.
    fn join(&mut self, test: Wire, other: PathState) {
        if other.condition == Wire::FALSE {
            return;
        } else if self.paths.condition == Wire::FALSE {
            self.paths = other;
            return;
        }
        let mut merged = std::mem::take(&mut self.paths);
        for slot in merged
            .written
            .keys()
            .chain(other.written.keys())
            .copied()
            .collect::<std::collections::BTreeSet<_>>()
        {
            let (theirs, ours) = (self.slot(&other, slot), self.slot(&merged, slot));
            merged.written.insert(
                slot,
                (
                    self.circuit.choose(test, theirs.0, ours.0),
                    self.choose(test, &theirs.1, &ours.1),
                ),
            );
        }
        for (local, theirs) in other.locals {
            let joined = match (theirs, merged.locals.remove(&local)) {
                (SymbolicValue::Integer(theirs), Some(SymbolicValue::Integer(ours))) => {
                    SymbolicValue::Integer(self.choose(test, &theirs, &ours))
                }
                (SymbolicValue::Real(theirs), Some(SymbolicValue::Real(ours))) => {
                    let when = |cases: &Cases, value: &Word| {
                        cases.get(value).copied().unwrap_or(Wire::FALSE)
                    };
                    let values = theirs.keys().chain(ours.keys());
                    SymbolicValue::Real(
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
            merged.locals.insert(local, joined);
        }
        self.paths =
            PathState { condition: self.circuit.or(merged.condition, other.condition), ..merged };
    }

    /// Executes `branch` for both values of `test`, and merges the results.
    fn fork(
        &mut self,
        test: Wire,
        mut branch: impl FnMut(&mut Self, bool) -> Lowered<()>,
    ) -> Lowered<()> {
        if test == Wire::TRUE || test == Wire::FALSE {
            return branch(self, test == Wire::TRUE);
        }
        let before = self.paths.clone();
        let conditions = [test, !test].map(|side| self.circuit.and(before.condition, side));
        self.paths.condition = conditions[0];
        branch(self, true)?;
        let condition_before = before.condition;
        let then =
            std::mem::replace(&mut self.paths, PathState { condition: conditions[1], ..before });
        branch(self, false)?;
        let none_jumped = [then.condition, self.paths.condition] == conditions;
        self.join(test, then);
        if none_jumped {
            self.paths.condition = condition_before;
        }
        Ok(())
    }

    fn merge_all(&mut self, jumped: Vec<PathState>) {
        jumped.into_iter().rev().for_each(|paths| self.join(paths.condition, paths));
    }

    pub fn run(&mut self, actions: &[Action]) -> Lowered<()> {
        let (mut jumps, condition) = (Jumps::default(), self.paths.condition);
        self.block(actions, &mut jumps)?;
        self.merge_all(jumps.returns);
        // Every path has come back, except those in an endless loop, which are already faults.
        self.paths.condition = condition;
        Ok(())
    }

    fn block(&mut self, actions: &[Action], jumps: &mut Jumps) -> Lowered<()> {
        for action in actions {
            match action {
                _ if self.paths.condition == Wire::FALSE => break,
                Action::Assign(place, value, _) => self.assign(place, value)?,
                Action::Evaluate(call) => _ = self.value(call)?,
                Action::If(test, then, otherwise) => {
                    let test = self.test(test)?;
                    self.fork(test, |executor, is_true| {
                        crate::base::limits::deeper(|| {
                            executor.block(if is_true { then } else { otherwise }, jumps)
                        })
                    })?;
                }
                Action::Loop { test, body, step, site } => {
                    self.unroll(test, [body, step], *site, jumps)?
                }
                Action::Break => self.jump(&mut jumps.breaks),
                Action::Continue => self.jump(&mut jumps.continues),
                Action::Return => self.jump(&mut jumps.returns),
            }
        }
        Ok(())
    }

    fn jump(&mut self, waiting: &mut Vec<PathState>) {
        waiting.push(self.paths.clone());
        self.paths.condition = Wire::FALSE;
    }

    /// Unrolls a loop until no path remains in it. A path that never leaves is a fault.
    fn unroll(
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
            let leaving = self.circuit.and(self.paths.condition, !goes_on);
            jumps.breaks.extend(
                (leaving != Wire::FALSE)
                    .then(|| PathState { condition: leaving, ..self.paths.clone() }),
            );
            self.paths.condition = self.circuit.and(self.paths.condition, goes_on);
            if self.paths.condition == Wire::FALSE || round == MOST_ROUNDS {
                break;
            }
            self.actions_run += 1 + body.len() + before.locals.len() + before.written.len();
            if self.actions_run > MOST_ACTIONS {
                return too_large(site);
            }
            self.block(body, &mut jumps)?;
            self.merge_all(std::mem::take(&mut jumps.continues));
            self.block(step, &mut jumps)?;
            // An iteration that changes nothing and draws nothing would repeat for ever.
            if draws == self.inputs.len()
                && (&before.locals, &before.written) == (&self.paths.locals, &self.paths.written)
            {
                break;
            }
        }
        self.fault_if(Wire::TRUE);
        self.paths.condition = Wire::FALSE;
        self.merge_all(jumps.breaks);
        outer.returns.extend(jumps.returns);
        Ok(())
    }

    fn assign(&mut self, place: &LValue, code: &Code) -> Lowered<()> {
        let id = match place {
            LValue::Local(local) => {
                let value = self.value(code)?;
                self.paths.locals.insert(*local, value);
                return Ok(());
            }
            LValue::Slot(id, _) | LValue::Element(id, _) => *id,
        };
        let (value, bounds) = (self.integer(code)?, self.extension.variables[id].bounds);
        let value =
            self.checked(&value, bounds[0].unwrap_or(i64::MIN), bounds[1].unwrap_or(i64::MAX));
        let targets = match place {
            LValue::Element(_, index) => self.elements(id, index)?,
            LValue::Slot(_, slot) | LValue::Local(slot) => vec![(*slot, Wire::TRUE)],
        };
        for (slot, is_selected) in targets {
            let (was_written, old) = self.slot(&self.paths, slot);
            let new =
                (self.circuit.or(was_written, is_selected), self.choose(is_selected, &value, &old));
            self.paths.written.insert(slot, new);
        }
        Ok(())
    }
}
