//! Boolean functions of a step, as a shared graph of gates. A gate comes after its operands.

use std::ops::Not;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::cancellation::checkpoint;

/// A gate is kept in a list and in a table, and both have room to grow.
const BYTES_PER_GATE: usize = 200;

/// A gate's output, perhaps negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wire(u32);

impl Wire {
    pub const TRUE: Wire = Wire(0);
    pub const FALSE: Wire = Wire(1);

    pub fn constant(value: bool) -> Wire {
        Wire(u32::from(!value))
    }

    pub fn gate(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    /// `values` are by gate, as [`Circuit::evaluate`] leaves them.
    pub fn value_in(self, values: &[bool]) -> bool {
        values[self.gate()] != self.is_negated()
    }

    pub fn plain(self) -> Wire {
        Wire(self.0 & !1)
    }

    pub fn negated_if(self, negate: bool) -> Wire {
        Wire(self.0 ^ u32::from(negate))
    }
}

impl Not for Wire {
    type Output = Wire;
    fn not(self) -> Wire {
        Wire(self.0 ^ 1)
    }
}

/// A bit of a step, by its position among the state's or the inputs' bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bit {
    State(usize),
    Input(usize),
    Next(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    Bit(Bit),
    /// True of no operands.
    And(Box<[Wire]>),
    Xor([Wire; 2]),
    /// If, else, then: walks meet the lower numbers of a [`Circuit::select`] first.
    Choose([Wire; 3]),
}

impl Gate {
    pub fn operands(&self) -> &[Wire] {
        match self {
            Gate::Bit(_) => &[],
            Gate::And(operands) => operands,
            Gate::Xor(operands) => operands,
            Gate::Choose(operands) => operands,
        }
    }
}

#[derive(Clone)]
pub struct Circuit {
    /// Each with whether it reads an input or the next state.
    gates: Vec<(Gate, bool)>,
    known: FxHashMap<Gate, Wire>,
}

impl Default for Circuit {
    fn default() -> Self {
        Circuit { gates: vec![(Gate::And(Box::new([])), false)], known: FxHashMap::default() }
    }
}

/// Freeing millions of gates takes seconds, which a job that has reached its time limit does not have.
impl Drop for Circuit {
    fn drop(&mut self) {
        if self.gates.len() > 500_000 {
            let contents = (std::mem::take(&mut self.gates), std::mem::take(&mut self.known));
            _ = std::thread::Builder::new().spawn(move || drop(contents));
        }
    }
}

impl Circuit {
    pub fn gate(&self, wire: Wire) -> &Gate {
        &self.gates[wire.gate()].0
    }

    /// Whether the state alone does not decide it.
    pub fn is_of_a_step(&self, wire: Wire) -> bool {
        self.gates[wire.gate()].1
    }

    fn add(&mut self, gate: Gate) -> Wire {
        let (size, operands) = (self.gates.len(), gate.operands().len());
        let wire = *self.known.entry(gate).or_insert_with_key(|gate| {
            let is_of_a_step = matches!(gate, Gate::Bit(Bit::Input(_) | Bit::Next(_)))
                || gate.operands().len() == 1
                || gate.operands().iter().any(|operand| self.gates[operand.gate()].1);
            self.gates.push((gate.clone(), is_of_a_step));
            Wire(2 * (self.gates.len() as u32 - 1))
        });
        checkpoint((self.gates.len() - size) * (BYTES_PER_GATE + 2 * size_of::<Wire>() * operands));
        wire
    }

    pub fn bit(&mut self, bit: Bit) -> Wire {
        self.add(Gate::Bit(bit))
    }

    /// `wire`, as a statement about a step even if the state decides it. Only this gate has one operand.
    pub fn as_step(&mut self, wire: Wire) -> Wire {
        if wire == Wire::FALSE { wire } else { self.add(Gate::And(Box::new([wire]))) }
    }

    pub fn all(&mut self, operands: impl IntoIterator<Item = Wire>) -> Wire {
        let mut operands: Vec<Wire> =
            operands.into_iter().filter(|&wire| wire != Wire::TRUE).collect();
        operands.sort_unstable();
        operands.dedup();
        match operands[..] {
            [] => Wire::TRUE,
            [only] | [only @ Wire::FALSE, ..] => only,
            _ if operands.windows(2).any(|pair| pair[0] == !pair[1]) => Wire::FALSE,
            _ => self.add(Gate::And(operands.into())),
        }
    }

    pub fn any(&mut self, operands: impl IntoIterator<Item = Wire>) -> Wire {
        !self.all(operands.into_iter().map(Wire::not))
    }

    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        self.all([a, b])
    }

    pub fn or(&mut self, a: Wire, b: Wire) -> Wire {
        self.any([a, b])
    }

    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        let (low, high) = (a.plain().min(b.plain()), a.plain().max(b.plain()));
        let plain = match low {
            _ if low == high => Wire::FALSE,
            Wire::TRUE => !high,
            _ => self.add(Gate::Xor([low, high])),
        };
        plain.negated_if(a.is_negated() != b.is_negated())
    }

    pub fn choose(&mut self, test: Wire, then: Wire, otherwise: Wire) -> Wire {
        match (test, then, otherwise) {
            _ if test.is_negated() => self.choose(!test, otherwise, then),
            _ if test == Wire::TRUE || then == otherwise => then,
            (_, Wire::TRUE, _) => self.or(test, otherwise),
            (_, Wire::FALSE, _) => self.and(!test, otherwise),
            (_, _, Wire::TRUE) => self.or(!test, then),
            (_, _, Wire::FALSE) => self.and(test, then),
            _ => self.add(Gate::Choose([test, otherwise, then])),
        }
    }

    /// The condition that a step changes one of these bits of the state.
    pub fn changes(&mut self, bits: impl IntoIterator<Item = usize>) -> Wire {
        let differs = |bit: usize| {
            let [now, next] = [Bit::State(bit), Bit::Next(bit)].map(|bit| self.bit(bit));
            self.xor(now, next)
        };
        let differences: Vec<Wire> = bits.into_iter().map(differs).collect();
        self.any(differences)
    }

    /// Whether at least one, and whether at least two, of `wires` are true.
    pub fn one_and_two(&mut self, wires: &[Wire]) -> (Wire, Wire) {
        if wires.len() <= 1 {
            return (wires.first().copied().unwrap_or(Wire::FALSE), Wire::FALSE);
        }
        let (left, right) = wires.split_at(wires.len() / 2);
        let (left, right) = (self.one_and_two(left), self.one_and_two(right));
        let both = self.and(left.0, right.0);
        (self.or(left.0, right.0), self.any([left.1, right.1, both]))
    }

    /// The wire that `cases` gives for the number in `bits`, or false. `cases` is sorted by number,
    /// and `bits` has the most significant first.
    pub fn select(&mut self, bits: &[Wire], cases: &[(usize, Wire)]) -> Wire {
        match (bits.split_first(), cases) {
            (_, []) => Wire::FALSE,
            (None, [(_, only), ..]) => *only,
            (Some((&top, rest)), _) => {
                let (low, high) =
                    cases.split_at(cases.partition_point(|case| case.0 >> rest.len() & 1 == 0));
                let (low, high) = (self.select(rest, low), self.select(rest, high));
                self.choose(top, high, low)
            }
        }
    }

    /// The gates that `roots` depend on, operands first.
    pub fn cone(&self, roots: &[Wire]) -> Vec<Wire> {
        let (mut cone, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<(Wire, bool)> =
            roots.iter().rev().map(|root| (root.plain(), false)).collect();
        while let Some((wire, is_expanded)) = pending.pop() {
            if is_expanded {
                checkpoint(0);
                cone.push(wire);
            } else if seen.insert(wire) {
                pending.push((wire, true));
                pending.extend(
                    self.gate(wire).operands().iter().rev().map(|operand| (operand.plain(), false)),
                );
            }
        }
        cone
    }

    /// Sets the `values` of the gates of a [`Circuit::cone`].
    pub fn evaluate(&self, cone: &[Wire], values: &mut [bool], bit: impl Fn(Bit) -> bool) {
        for &wire in cone {
            let value = |operand: &Wire| operand.value_in(values);
            values[wire.gate()] = match self.gate(wire) {
                Gate::Bit(read) => bit(*read),
                Gate::And(operands) => operands.iter().all(value),
                Gate::Xor([a, b]) => value(a) != value(b),
                Gate::Choose([test, otherwise, then]) => {
                    value(if value(test) { then } else { otherwise })
                }
            };
        }
    }

    pub fn size(&self) -> usize {
        self.gates.len()
    }

    pub fn gates(&self) -> impl Iterator<Item = &Gate> {
        self.gates.iter().map(|gate| &gate.0)
    }
}
