//! Completes a partial assignment of a circuit's bits so that some wires are true: unit propagation
//! on gates, with chronological backtracking (Davis, Logemann and Loveland, 1962).
//!
//! It is meant for definitions, where propagation finds nearly every bit, and not for hard instances.
//!
//! Invariant: between calls, every gate's value is consistent with its operands' values, and no
//! single gate implies a value that is still unassigned.

use rustc_hash::FxHashMap;

use crate::system::{Bit, Circuit, Gate, Wire};

/// After this many conflicts within one variable the search gives up.
const MOST_CONFLICTS: u32 = 100_000;

/// A gate's position among those of the solver, and whether its output is negated.
#[derive(Clone, Copy)]
pub struct Literal {
    gate: usize,
    is_negated: bool,
}

impl Literal {
    fn with_value(self, value: bool) -> Literal {
        Literal { is_negated: self.is_negated == value, ..self }
    }
}

pub struct GaveUp;

pub struct Solver<'a> {
    /// The cone of the wires that it was built for, operands first.
    gates: Vec<(&'a Gate, Vec<Literal>)>,
    readers: Vec<Vec<usize>>,
    positions: FxHashMap<usize, usize>,
    bits: FxHashMap<Bit, usize>,
    values: Vec<Option<bool>>,
    /// The gates that have been assigned since the last reset, in order.
    trail: Vec<usize>,
    /// The gates evaluated so far.
    pub work: u64,
}

impl<'a> Solver<'a> {
    pub fn new(circuit: &'a Circuit, wires: &[Wire]) -> Solver<'a> {
        let cone = circuit.cone(wires);
        let mut solver = Solver {
            gates: Vec::new(),
            readers: vec![Vec::new(); cone.len()],
            positions: cone.iter().map(|wire| wire.gate()).zip(0..).collect(),
            bits: FxHashMap::default(),
            values: vec![None; cone.len()],
            trail: Vec::new(),
            work: 0,
        };
        for (position, &wire) in cone.iter().enumerate() {
            let gate = circuit.gate(wire);
            let operands: Vec<Literal> =
                gate.operands().iter().map(|&operand| solver.literal(operand)).collect();
            operands.iter().for_each(|operand| solver.readers[operand.gate].push(position));
            if let Gate::Bit(bit) = gate {
                solver.bits.insert(*bit, position);
            }
            solver.gates.push((gate, operands));
        }
        solver
    }

    /// `wire` must be in the cone that the solver was built for.
    pub fn literal(&self, wire: Wire) -> Literal {
        Literal { gate: self.positions[&wire.gate()], is_negated: wire.is_negated() }
    }

    /// `None` if no wire of the solver reads the bit.
    pub fn bit(&self, bit: Bit) -> Option<Literal> {
        self.bits.get(&bit).map(|&gate| Literal { gate, is_negated: false })
    }

    pub fn value(&self, literal: Literal) -> Option<bool> {
        self.values[literal.gate].map(|value| value != literal.is_negated)
    }

    /// Starts afresh from the bits that `known` gives.
    pub fn reset(&mut self, known: impl Fn(Bit) -> Option<bool>) {
        self.trail.clear();
        self.work += self.gates.len() as u64;
        for position in 0..self.gates.len() {
            self.values[position] = match self.gates[position].0 {
                Gate::Bit(bit) => known(*bit),
                _ => self.output(position),
            };
        }
    }

    /// A gate's value in three-valued logic.
    fn output(&self, position: usize) -> Option<bool> {
        let (gate, operands) = &self.gates[position];
        let value = |index: usize| self.value(operands[index]);
        match gate {
            Gate::Bit(_) => None,
            Gate::And(_) => {
                let mut output = Some(true);
                for &operand in operands {
                    match self.value(operand) {
                        Some(false) => return Some(false),
                        Some(true) => {}
                        None => output = None,
                    }
                }
                output
            }
            Gate::Xor(_) => Some(value(0)? != value(1)?),
            Gate::Choose(_) => match value(0) {
                Some(test) => value(1 + usize::from(test)),
                None => value(1).filter(|_| value(1) == value(2)),
            },
        }
    }

    /// Adds the literals that a gate's value and its operands' values imply.
    fn add_implied(&self, position: usize, implied: &mut Vec<Literal>) {
        if let Some(output) = self.output(position) {
            return implied.push(Literal { gate: position, is_negated: !output });
        }
        let ((gate, operands), Some(output)) = (&self.gates[position], self.values[position])
        else {
            return;
        };
        let mut unknown = operands.iter().copied().filter(|&operand| self.value(operand).is_none());
        let value = |index: usize| self.value(operands[index]);
        match gate {
            Gate::Bit(_) => {}
            Gate::And(_) if output => implied.extend(unknown),
            Gate::And(_) => {
                let only = unknown.next().filter(|_| unknown.next().is_none());
                implied.extend(only.map(|operand| operand.with_value(false)));
            }
            Gate::Xor(_) => {
                let known = value(0).or(value(1)).zip(unknown.next());
                implied.extend(known.map(|(known, other)| other.with_value(known != output)));
            }
            Gate::Choose(_) => match value(0) {
                Some(test) => implied.push(operands[1 + usize::from(test)].with_value(output)),
                None if value(1) == Some(!output) => implied.push(operands[0]),
                None if value(2) == Some(!output) => implied.push(operands[0].with_value(false)),
                None => {}
            },
        }
    }

    /// Makes `literal` true and propagates. On a conflict it changes nothing, and gives `false`.
    pub fn assume(&mut self, literal: Literal) -> bool {
        let (level, mut implied) = (self.level(), vec![literal]);
        while let Some(literal) = implied.pop() {
            match self.value(literal) {
                Some(true) => continue,
                Some(false) => {
                    self.backtrack(level);
                    return false;
                }
                None => self.values[literal.gate] = Some(!literal.is_negated),
            }
            self.trail.push(literal.gate);
            self.work += 1 + self.readers[literal.gate].len() as u64;
            for &gate in self.readers[literal.gate].iter().chain([&literal.gate]) {
                self.add_implied(gate, &mut implied);
            }
        }
        true
    }

    pub fn level(&self) -> usize {
        self.trail.len()
    }

    pub fn backtrack(&mut self, level: usize) {
        self.trail.drain(level..).for_each(|gate| self.values[gate] = None);
    }

    /// Assigns each of `bits`, with its preferred value where that is possible. If there is no way
    /// to, it changes nothing, and gives `false`.
    pub fn assign(&mut self, bits: &[(Literal, bool)]) -> Result<bool, GaveUp> {
        // The decisions whose other value has not been tried: the bit, and the level before it.
        let (mut decisions, mut conflicts) = (Vec::<(usize, usize)>::new(), 0);
        let (first_level, mut next) = (self.level(), 0);
        while let Some(&(bit, preferred)) = bits.get(next) {
            if self.value(bit).is_none() {
                decisions.push((next, self.level()));
                let mut is_consistent = self.assume(bit.with_value(preferred));
                while !is_consistent {
                    let Some((decided, level)) = decisions.pop() else {
                        self.backtrack(first_level);
                        return Ok(false);
                    };
                    conflicts += 1;
                    if conflicts > MOST_CONFLICTS {
                        return Err(GaveUp);
                    }
                    self.backtrack(level);
                    next = decided;
                    is_consistent = self.assume(bits[next].0.with_value(!bits[next].1));
                }
            }
            next += 1;
        }
        Ok(true)
    }
}
