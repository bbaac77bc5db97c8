//! Evaluates guards and operators in one discrete state, with the inputs and the clocks unknown.
//!
//! This is symbolic execution. Where the code asks something of an unknown, one answer is chosen
//! and the unknown's interval is narrowed. The code is run again for each sequence of choices, so
//! the intervals of all runs together cover every input and every clock value.

use super::Halt;
use super::layout::Layout;
use super::zone::Interval;
use crate::base::limits::Stop;
use crate::engine::linear::LARGEST_NUMBER;
use crate::model::code::{Code, Distribution, Op, Word};
use crate::model::semantics::{DrawSource, EveryDraw};
use crate::model::{Atom, Guard, MachineId, Network, NodeId, SignalId};

/// An unknown with at most this many values is tried value by value where it is no mere summand.
const MOST_CASES: i64 = 8;
/// The same for a typed input, for which there is no finer treatment to ask for.
const MOST_INPUT_CASES: i64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    Input(SignalId),
    /// Its value before the step. Further slots stand for the typed inputs, less their least values.
    Slot(usize),
    /// A delay or a deadline.
    Clock(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Known(Word),
    /// `sign` times the slot's value before the step, plus `offset`.
    Offset {
        slot: usize,
        sign: i64,
        offset: i64,
    },
    /// A draw that nothing has looked at yet: each value of the interval is possible.
    Drawn(Interval),
    /// Some value of the interval.
    Within(Interval),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abort {
    Fault,
    /// A choice is needed and not allowed, or [`Execution::halt`] has been set.
    Undecided,
}

pub type Executed<T> = Result<T, Abort>;

pub struct Execution<'a> {
    pub model: &'a Network,
    pub layout: &'a Layout,
    pub words: &'a [Word],
    /// By signal.
    is_emitted: Vec<bool>,
    choices: EveryDraw,
    may_choose: bool,
    pub narrowed: Vec<(Unknown, Interval)>,
    /// By first write.
    pub written: Vec<(usize, Value)>,
    pub locals: Vec<Value>,
    /// A slot on which the present statement depends in a way that a transition cannot express.
    /// Such a statement may write only ignored slots.
    pub taint: Option<usize>,
    /// The taint has reached a local or the flow of control, and so outlasts its statement.
    pub keeps_taint: bool,
    pub statements: usize,
    pub halt: Option<Halt>,
}

impl<'a> Execution<'a> {
    pub fn new(model: &'a Network, layout: &'a Layout, words: &'a [Word]) -> Self {
        let mut is_emitted = vec![false; model.signals.len()];
        for (machine, &node) in model.machines.iter().zip(words) {
            let emits = &machine.nodes[NodeId::from_index(node as usize)].emits;
            emits.iter().for_each(|signal| is_emitted[signal.index()] = true);
        }
        Execution {
            model,
            layout,
            words,
            is_emitted,
            choices: EveryDraw::default(),
            may_choose: true,
            narrowed: Vec::new(),
            written: Vec::new(),
            locals: vec![Value::Known(0); model.extension.locals.len()],
            taint: None,
            keeps_taint: false,
            statements: 0,
            halt: None,
        }
    }

    /// Prepares the run with the next sequence of choices. After the last it returns false.
    pub fn advance(&mut self) -> bool {
        self.narrowed.clear();
        self.written.clear();
        (self.taint, self.keeps_taint, self.statements) = (None, false, 0);
        self.choices.advance()
    }

    pub fn node(&self, machine: MachineId) -> NodeId {
        NodeId::from_index(self.words[machine.index()] as usize)
    }

    pub fn is_terminated(&self) -> bool {
        let machines = self.model.machine_ids().zip(&self.model.machines);
        let mut ending = machines
            .filter(|(_, machine)| machine.nodes.iter().any(|node| node.is_final))
            .peekable();
        ending.peek().is_some() && ending.all(|(id, machine)| machine.nodes[self.node(id)].is_final)
    }

    /// Asks for a finer treatment of `slot`, or gives up if no slot is to blame.
    pub fn refuse<T>(&mut self, slot: Option<usize>) -> Executed<T> {
        self.halt.get_or_insert(slot.map_or(Halt::Stopped(Stop::Unsupported), Halt::Promote));
        Err(Abort::Undecided)
    }

    pub fn require_no_taint(&mut self) -> Executed<()> {
        if self.taint.is_some() { self.refuse(self.taint) } else { Ok(()) }
    }

    pub fn choose(&mut self, Interval { low, high }: Interval) -> Executed<i64> {
        if low == high {
            return Ok(low);
        }
        let chosen =
            self.may_choose.then(|| self.choices.draw(Distribution::Randint, [low, high, 0]));
        chosen.flatten().ok_or(Abort::Undecided)
    }

    pub fn choose_among(&mut self, count: usize) -> Executed<usize> {
        Ok(self.choose(Interval { low: 0, high: count as i64 - 1 })? as usize)
    }

    /// Runs `job` with no choice allowed.
    pub fn without_choice<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> T {
        let may_choose = std::mem::replace(&mut self.may_choose, false);
        let result = job(self);
        self.may_choose = may_choose;
        result
    }

    fn interval(&self, unknown: Unknown) -> Interval {
        let narrowed = self.narrowed.iter().find(|entry| entry.0 == unknown);
        narrowed.map(|entry| entry.1).unwrap_or(match unknown {
            Unknown::Input(_) => Interval { low: 0, high: 1 },
            Unknown::Slot(slot) => self.layout.ranges[slot],
            Unknown::Clock(_) => Interval::ANY,
        })
    }

    pub fn is_unknown_at_most(&mut self, unknown: Unknown, limit: i64) -> Executed<bool> {
        let Interval { low, high } = self.interval(unknown);
        if high <= limit || low > limit {
            return Ok(high <= limit);
        }
        let side = self.choose_among(2)?;
        let rest = [Interval { low, high: limit }, Interval { low: limit + 1, high }][side];
        self.narrowed.retain(|entry| entry.0 != unknown);
        self.narrowed.push((unknown, rest));
        Ok(side == 0)
    }

    /// The clock of a machine's delay and its value when the delay is over, if the node has a delay.
    pub fn running_delay(&self, id: MachineId) -> Option<(usize, i64)> {
        let longest = self.layout.longest_waits[id.index()][self.node(id).index()];
        self.layout.delay_clocks[id.index()].filter(|_| longest > 0).map(|clock| (clock, longest))
    }

    pub fn is_ready(&mut self, id: MachineId) -> Executed<bool> {
        let Some((clock, longest)) = self.running_delay(id) else { return Ok(true) };
        Ok(!self.is_unknown_at_most(Unknown::Clock(clock), longest - 1)?)
    }

    fn atom(&mut self, atom: &Atom) -> Executed<bool> {
        let model = self.model;
        Ok(match *atom {
            Atom::Signal(signal) => {
                self.is_emitted[signal.index()]
                    || model.signals[signal].is_input
                        && !self.is_unknown_at_most(Unknown::Input(signal), 0)?
            }
            Atom::At(machine, node) => self.node(machine) == node,
            Atom::Emits(machine, signal) => {
                model.machines[machine].nodes[self.node(machine)].emits.contains(&signal)
            }
            Atom::Ready(machine) => self.is_ready(machine)?,
            Atom::Terminated => self.is_terminated(),
            // The monitor guesses it like a further input, and the step must bear the guess out.
            Atom::Takes(_, name) => {
                let inputs = model.signals.len() + model.extension.inputs.len();
                let guess = SignalId::from_index(inputs + name);
                !self.is_unknown_at_most(Unknown::Input(guess), 0)?
            }
            Atom::Data(predicate) => {
                let truth = self.truth(&model.extension.predicates[predicate].0);
                self.require_no_taint()?;
                truth?
            }
            _ => self.refuse(None)?,
        })
    }

    /// What is known without a choice goes first, since it may spare the choices.
    fn decide(
        &mut self,
        guard: &Guard,
        atom: impl Fn(&mut Self, &Atom) -> Executed<bool>,
    ) -> Executed<bool> {
        let decide = |execution: &mut Self| guard.decide(&mut |leaf| atom(execution, leaf));
        self.without_choice(decide).or_else(|_| decide(self))
    }

    /// For the guard of an edge, where a predicate without a value may be a fault.
    pub fn enables(&mut self, guard: &Guard) -> Executed<bool> {
        self.decide(guard, Self::atom)
    }

    /// For any other guard, where a predicate without a value counts as false.
    pub fn holds(&mut self, guard: &Guard) -> Executed<bool> {
        self.decide(guard, |execution, atom| match execution.atom(atom) {
            Err(Abort::Fault) => Ok(false),
            truth => truth,
        })
    }

    pub fn range(&self, value: Value) -> Interval {
        match value {
            Value::Known(known) => Interval::point(known),
            Value::Drawn(range) | Value::Within(range) => range,
            Value::Offset { slot, sign, offset } => {
                let Interval { low, high } = self.interval(Unknown::Slot(slot));
                let [a, b] = [low, high].map(|end| sign * end + offset);
                Interval { low: a.min(b), high: a.max(b) }
            }
        }
    }

    pub fn is_at_most(&mut self, value: Value, limit: i64) -> Executed<bool> {
        let range = self.range(value);
        match value {
            _ if range.high <= limit || range.low > limit => Ok(range.high <= limit),
            Value::Offset { slot, sign: 1, offset } => {
                self.is_unknown_at_most(Unknown::Slot(slot), limit - offset)
            }
            Value::Offset { slot, offset, .. } => {
                Ok(!self.is_unknown_at_most(Unknown::Slot(slot), offset - limit - 1)?)
            }
            _ => Ok(self.choose_among(2)? == 0),
        }
    }

    fn is_zero(&mut self, value: Value) -> Executed<bool> {
        Ok(!self.is_at_most(value, -1)? && self.is_at_most(value, 0)?)
    }

    pub fn truth(&mut self, code: &Code) -> Executed<bool> {
        let value = self.value(code)?;
        let value = self.drawn(value)?;
        Ok(!self.is_zero(value)?)
    }

    /// Makes the draw, if `value` is one.
    pub fn drawn(&mut self, value: Value) -> Executed<Value> {
        if let Value::Drawn(range) = value {
            self.choose(range).map(Value::Known)
        } else {
            Ok(value)
        }
    }

    /// The value as a known one, if that takes few cases.
    fn by_cases(&mut self, value: Value) -> Executed<Value> {
        let Interval { low, high } = self.range(value);
        match value {
            Value::Offset { slot, .. } if self.layout.typed_input(slot).is_some() => {
                if high - low >= MOST_INPUT_CASES {
                    return self.refuse(self.taint);
                }
            }
            Value::Offset { .. } if high - low < MOST_CASES => {}
            _ => return self.drawn(value),
        }
        let mut case = low;
        while !self.is_at_most(value, case)? {
            case += 1;
        }
        Ok(Value::Known(case))
    }

    /// The slot to blame where these values cannot be handled: a counter rather than a timer.
    fn culprit(&self, values: &[Value]) -> Option<usize> {
        let slots = values.iter().filter_map(|value| match *value {
            Value::Offset { slot, .. } => Some(slot),
            _ => None,
        });
        let clocks = slots.filter_map(|slot| Some(self.layout.slot_clock(slot)?.1));
        let clock = clocks.min_by_key(|clock| (clock.is_declared, !clock.is_counter, clock.top));
        self.taint.or(clock.map(|clock| clock.slot))
    }

    pub fn known(&mut self, value: Value) -> Executed<Word> {
        match self.by_cases(value)? {
            Value::Known(known) => Ok(known),
            value => self.refuse(self.culprit(&[value])),
        }
    }

    /// Interval arithmetic, for results that only ignored slots may receive.
    fn estimate(&mut self, op: Op, a: Value, b: Value) -> Executed<Value> {
        self.taint = self.culprit(&[a, b]);
        let (a, b) = (self.range(a), self.range(b));
        let is_monotone = matches!(op, Op::Add | Op::Subtract | Op::Multiply | Op::Min | Op::Max)
            || op == Op::Divide && b.low > 0;
        let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
        let results: Option<Vec<Word>> = match op {
            Op::Remainder if b.low > 0 => Some(vec![0, b.high - 1]),
            _ if is_monotone => corners.iter().map(|&(a, b)| op.apply(false, a, b).ok()).collect(),
            _ => None,
        };
        let ends = results.and_then(|all| Some((*all.iter().min()?, *all.iter().max()?)));
        match ends.filter(|&(low, high)| is_modest(low) && is_modest(high)) {
            Some((low, high)) => Ok(Value::Within(Interval { low, high })),
            None => self.refuse(self.taint),
        }
    }

    /// `a + factor * b` for a factor of 1 or -1, if that is exact.
    fn exact_sum(a: Value, factor: i64, b: Value) -> Option<Value> {
        let moved = |range: Interval, amount: i64| {
            let (low, high) = (range.low + amount, range.high + amount);
            (is_modest(low) && is_modest(high)).then_some(Value::Drawn(Interval { low, high }))
        };
        let offset_by = |slot: usize, sign: i64, offset: i64| {
            is_modest(offset).then_some(Value::Offset { slot, sign, offset })
        };
        match (a, b) {
            (Value::Known(known), _) | (_, Value::Known(known)) if !is_modest(known) => None,
            (Value::Offset { slot, sign, offset }, Value::Known(b)) => {
                offset_by(slot, sign, offset + factor * b)
            }
            (Value::Known(a), Value::Offset { slot, sign, offset }) => {
                offset_by(slot, factor * sign, a + factor * offset)
            }
            (Value::Drawn(range), Value::Known(b)) => moved(range, factor * b),
            (Value::Known(a), Value::Drawn(range)) if factor == 1 => moved(range, a),
            _ => None,
        }
    }

    pub fn apply(&mut self, op: Op, is_real: bool, a: Value, b: Value) -> Executed<Value> {
        if let (Value::Known(a), Value::Known(b)) = (a, b) {
            return op.apply(is_real, a, b).map(Value::Known).map_err(|_| Abort::Fault);
        }
        if let Op::Add | Op::Subtract = op
            && let Some(sum) = Self::exact_sum(a, if op == Op::Add { 1 } else { -1 }, b)
        {
            return Ok(sum);
        }
        let operands = (self.drawn(a)?, self.drawn(b)?);
        if operands != (a, b) {
            return self.apply(op, is_real, operands.0, operands.1);
        }
        if let Some(result) = self.apply_piecewise(op, a, b)? {
            return Ok(result);
        }
        let operands = (self.by_cases(a)?, self.by_cases(b)?);
        if operands != (a, b) {
            return self.apply(op, is_real, operands.0, operands.1);
        }
        if !op.is_comparison() {
            return self.estimate(op, a, b);
        }
        let difference = self.estimate(Op::Subtract, a, b)?;
        self.compare(op, difference)
    }

    fn compare(&mut self, op: Op, difference: Value) -> Executed<Value> {
        let truth = match op {
            Op::Less => self.is_at_most(difference, -1)?,
            Op::AtMost => self.is_at_most(difference, 0)?,
            Op::Greater => !self.is_at_most(difference, 0)?,
            Op::AtLeast => !self.is_at_most(difference, -1)?,
            _ => self.is_zero(difference)? == (op == Op::Equal),
        };
        Ok(Value::Known(truth.into()))
    }

    /// The operations that are sums or constants on each of a few intervals of one slot.
    fn apply_piecewise(&mut self, op: Op, a: Value, b: Value) -> Executed<Option<Value>> {
        let Some(difference) = Self::exact_sum(a, -1, b) else { return Ok(None) };
        Ok(match (op, b) {
            _ if op.is_comparison() => Some(self.compare(op, difference)?),
            (Op::Min | Op::Max, _) => {
                Some(if self.is_at_most(difference, -1)? == (op == Op::Min) { a } else { b })
            }
            (Op::Divide | Op::Remainder, Value::Known(divisor @ 1..)) => {
                let Interval { low, high } = self.range(a);
                let mut quotient = low.div_euclid(divisor);
                if high.div_euclid(divisor) - quotient >= MOST_CASES {
                    return Ok(None);
                }
                while !self.is_at_most(a, (quotient + 1) * divisor - 1)? {
                    quotient += 1;
                }
                match op {
                    Op::Divide => Some(Value::Known(quotient)),
                    _ => Self::exact_sum(a, -1, Value::Known(quotient * divisor)),
                }
            }
            _ => None,
        })
    }
}

pub fn is_modest(number: i64) -> bool {
    (-LARGEST_NUMBER..=LARGEST_NUMBER).contains(&number)
}
