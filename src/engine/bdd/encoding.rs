//! Assigns a BDD variable to each bit of a system, and builds the BDDs of its wires.

use rustc_hash::FxHashMap;

use super::{Order, OrderedBit, SpareVariables};
use crate::base::cancellation::{checkpoint, enforcing};
use crate::base::limits::Result;
use crate::engine::bdd::package::{Bdd, Layout, Manager, Method, Var, VarRole};
use crate::system::{Bit, Gate, System, Wire};

/// The indices of the BDD variables, which do not depend on the order. First come the state bits
/// and then the memory bits, each as a pair of current and next value. The inputs, the copies of
/// the state and the extra variables follow.
#[derive(Clone, Copy)]
pub struct VarNumbering {
    state_bits: usize,
    input_bits: usize,
    spare: SpareVariables,
}

impl VarNumbering {
    pub fn new(system: &System, spare: SpareVariables) -> VarNumbering {
        VarNumbering { state_bits: system.state_bits(), input_bits: system.input_bits(), spare }
    }

    fn first_input(&self) -> usize {
        2 * (self.state_bits + self.spare.memory_bits)
    }

    pub fn var(&self, bit: Bit) -> Var {
        Var::from_index(match bit {
            Bit::State(bit) => 2 * bit,
            Bit::Next(bit) => 2 * bit + 1,
            Bit::Input(bit) => self.first_input() + bit,
        })
    }

    pub fn copy(&self, copy: usize, bit: usize) -> Var {
        Var::from_index(self.first_input() + self.input_bits + copy * self.state_bits + bit)
    }

    pub fn extra(&self, index: usize) -> Var {
        self.copy(self.spare.copies, index)
    }

    /// `None` for a variable of a copy of the state, and for an extra one.
    pub fn bit(&self, var: Var) -> Option<Bit> {
        match var.index().checked_sub(self.first_input()) {
            None if var.index().is_multiple_of(2) => Some(Bit::State(var.index() / 2)),
            None => Some(Bit::Next(var.index() / 2)),
            Some(bit) => (bit < self.input_bits).then_some(Bit::Input(bit)),
        }
    }

    /// The levels of all variables. Memory bits go on top, so that each value of the memory selects a
    /// set of the system's states.
    pub fn layout(&self, order: &Order) -> Layout {
        let vars_of = |unit: OrderedBit| match unit {
            OrderedBit::Input(bit) => vec![self.var(Bit::Input(bit))],
            OrderedBit::State(bit) => {
                let copies = (0..self.spare.copies)
                    .filter(|_| bit < self.state_bits)
                    .map(|copy| self.copy(copy, bit));
                [Bit::State(bit), Bit::Next(bit)]
                    .map(|bit| self.var(bit))
                    .into_iter()
                    .chain(copies)
                    .collect()
            }
        };
        let memory = (0..self.spare.memory_bits)
            .map(|bit| vars_of(OrderedBit::State(self.state_bits + bit)));
        let system_blocks =
            order.blocks.iter().map(|block| block.iter().flat_map(|&unit| vars_of(unit)).collect());
        let role = |index: usize| match self.bit(Var::from_index(index)) {
            Some(Bit::State(_)) => VarRole::Current,
            Some(Bit::Next(_)) => VarRole::Next,
            Some(Bit::Input(_)) => VarRole::Input,
            None => VarRole::Fixed,
        };
        Layout {
            roles: (0..self.extra(self.spare.extra).index()).map(role).collect(),
            blocks: memory
                .chain(system_blocks)
                .chain((0..self.spare.extra).map(|index| vec![self.extra(index)]))
                .collect(),
        }
    }
}

pub struct Encoding<'a> {
    pub system: &'a System,
    pub numbering: VarNumbering,
    pub method: Method,
    pub manager: Manager,
}

impl Encoding<'_> {
    pub fn order(&self) -> Order {
        let unit = |var: Var| match self.numbering.bit(var)? {
            Bit::State(bit) if bit < self.numbering.state_bits => {
                Some(vec![OrderedBit::State(bit)])
            }
            Bit::Input(bit) => Some(vec![OrderedBit::Input(bit)]),
            _ => None,
        };
        Order { blocks: self.manager.order().into_iter().filter_map(unit).collect() }
    }

    /// The BDD of each wire. A gate's BDD is dropped as soon as its last reader has been built.
    pub fn functions(&self, wires: &[Wire]) -> Result<Vec<Bdd>> {
        self.functions_over(wires, |bit| self.numbering.var(bit))
    }

    /// As [`Self::functions`], with `var` as the variable of each bit.
    pub fn functions_over(&self, wires: &[Wire], var: impl Fn(Bit) -> Var) -> Result<Vec<Bdd>> {
        let circuit = &self.system.circuit;
        let mut built: FxHashMap<usize, (usize, Option<Bdd>)> = FxHashMap::default();
        let cone = enforcing(&self.manager.limits().unpaced(), || {
            let cone = circuit.cone(wires);
            for wire in cone.iter().flat_map(|&wire| circuit.gate(wire).operands()).chain(wires) {
                checkpoint(0);
                built.entry(wire.gate()).or_default().0 += 1;
            }
            cone
        })?;
        let read = |built: &mut FxHashMap<usize, (usize, Option<Bdd>)>, wire: Wire| {
            let (readers, function) = built.entry(wire.gate()).or_default();
            *readers -= 1;
            let function = if *readers == 0 { function.take() } else { function.clone() };
            let function = function.expect("the cone lists a gate after its operands");
            if wire.is_negated() { function.not() } else { function }
        };
        for wire in cone {
            let gate = circuit.gate(wire);
            let operands: Vec<Bdd> =
                gate.operands().iter().map(|&operand| read(&mut built, operand)).collect();
            let function = match gate {
                Gate::Bit(bit) => self.manager.variable(var(*bit))?,
                Gate::And(_) => self.manager.all(operands)?,
                Gate::Xor(_) => operands[0].xor(&operands[1])?,
                Gate::Choose(_) => operands[0].ite(&operands[2], &operands[1])?,
            };
            built.entry(wire.gate()).or_default().1 = Some(function);
        }
        Ok(wires.iter().map(|&wire| read(&mut built, wire)).collect())
    }
}
