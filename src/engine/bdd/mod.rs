//! The BDD engine. It holds sets of states and the transition relation as binary decision diagrams
//! (Bryant, 1986), and never enumerates the states.
//!
//! This file implements [`Graph`] on BDDs. `order` chooses the variable order, `transition`
//! partitions the relation, and `engine` runs the fixpoint algorithms on the result.

mod classifier;
mod cover;
mod data_flow;
mod dependencies;
mod encoding;
mod engine;
mod invariant;
mod letter_formulas;
mod listing;
mod net_length;
mod order;
pub mod package;
mod projection;
mod quotient;
mod strategy;
mod subscripts;
mod transition;

use std::rc::Rc;

pub use classifier::Classifier;
pub use dependencies::OrderedBit;
pub use encoding::{Encoding, VarNumbering};
pub use engine::{BddEngine, FollowUp};
use invariant::StateInvariant;
pub use letter_formulas::LetterFormulas;
pub use listing::{Listing, ListingRequest, NoListing, list};
use num_bigint::BigUint;
pub use order::{Arrangement, Order, choose_order};
pub use quotient::{Class, ClassRule, Quotient, QuotientError, QuotientRequest, quotient};
pub use strategy::Strategy;
pub use transition::TransitionRelation;

use crate::base::limits::{Limits, Result};
use crate::engine::bdd::package::{Bdd, Manager, Method, Snapshot, Statistics, Tuning, Var};
use crate::engine::graph::{Direction, Graph, Set};
use crate::system::{Bit, Bits, Run, System, Wire};

/// The variables that checking needs beyond the system's own.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpareVariables {
    /// For the tableau of a path formula.
    pub memory_bits: usize,
    /// Copies of the state, for state quantifiers.
    pub copies: usize,
    /// At the bottom of the order.
    pub extra: usize,
}

pub struct SymbolicGraph<'a> {
    encoding: Rc<Encoding<'a>>,
    initial: Bdd,
    steps: TransitionRelation,
    invariant: StateInvariant,
    memory_bits: usize,
}

/// Builds the graph of `system` and runs `job` on it. Building fails only at a limit.
pub fn with_symbolic_graph<T>(
    system: &System,
    order: &Order,
    spare: SpareVariables,
    method: Method,
    tuning: Tuning,
    limits: &Limits,
    job: impl FnOnce(Result<&SymbolicGraph<'_>>) -> T,
) -> T {
    let numbering = VarNumbering::new(system, spare);
    Manager::scope(numbering.layout(order), tuning, limits, |manager| {
        let graph =
            SymbolicGraph::new(Encoding { system, numbering, method, manager: manager.clone() });
        job(graph.as_ref().map_err(|stop| *stop))
    })
}

impl<'a> SymbolicGraph<'a> {
    fn new(encoding: Encoding<'a>) -> Result<SymbolicGraph<'a>> {
        let (system, manager) = (encoding.system, &encoding.manager);
        let wires =
            [system.behaviour.transition_wires(), system.behaviour.assumption_wires()].concat();
        let mut parts = encoding.functions(&wires)?;
        let initial = manager.all(encoding.functions(&system.behaviour.initial_wires())?)?;
        let invariant = StateInvariant::extract(&encoding, &initial, &mut parts)?;
        let steps = TransitionRelation::new(parts);
        Ok(SymbolicGraph { encoding: Rc::new(encoding), initial, steps, invariant, memory_bits: 0 })
    }

    pub fn statistics(&self) -> Statistics {
        self.encoding.manager.statistics()
    }

    /// The order as it now stands, after any reordering.
    pub fn order(&self) -> Order {
        self.encoding.order()
    }

    pub fn restore(&self, snapshot: &Snapshot) -> Result<Bdd> {
        self.encoding.manager.restore(snapshot)
    }

    fn state_vars(&self) -> Vec<Var> {
        let bits = self.encoding.system.state_bits() + self.memory_bits;
        (0..bits).map(|bit| self.encoding.numbering.var(Bit::State(bit))).collect()
    }

    fn sibling(&self, parts: Vec<Bdd>, invariant: StateInvariant, memory_bits: usize) -> Self {
        let steps = TransitionRelation::new(parts);
        SymbolicGraph {
            encoding: self.encoding.clone(),
            initial: self.initial.clone(),
            steps,
            invariant,
            memory_bits,
        }
    }

    fn forget(&self, set: &Bdd, vars: impl Iterator<Item = Var>) -> Result<Bdd> {
        set.exists(&self.encoding.manager.cube(vars.map(|var| (var, true)))?)
    }

    fn literals<'b>(
        &'b self,
        kind: fn(usize) -> Bit,
        values: &'b [bool],
    ) -> impl Iterator<Item = (Var, bool)> {
        values
            .iter()
            .enumerate()
            .map(move |(bit, &value)| (self.encoding.numbering.var(kind(bit)), value))
    }
}

fn is_set(bits: &[bool], bit: usize) -> bool {
    bits.get(bit).is_some_and(|&value| value)
}

impl Set for Bdd {
    fn and(&self, other: &Bdd) -> Result<Bdd> {
        Bdd::and(self, other)
    }

    fn or(&self, other: &Bdd) -> Result<Bdd> {
        Bdd::or(self, other)
    }

    fn xor(&self, other: &Bdd) -> Result<Bdd> {
        Bdd::xor(self, other)
    }

    fn not(&self) -> Bdd {
        Bdd::not(self)
    }

    fn is_empty(&self) -> bool {
        self.is_false()
    }

    fn meets(&self, other: &Bdd) -> Result<bool> {
        Bdd::meets(self, other)
    }

    fn position(&self) -> u32 {
        self.top_level()
    }
}

impl Graph for SymbolicGraph<'_> {
    type Set = Bdd;

    fn everything(&self) -> Bdd {
        self.encoding.manager.constant(true)
    }

    fn holding(&self, wire: Wire) -> Result<Bdd> {
        Ok(self.encoding.functions(&[wire])?.remove(0))
    }

    fn all(&self, sets: Vec<Bdd>) -> Result<Bdd> {
        self.encoding.manager.all(sets)
    }

    fn initial(&self) -> Bdd {
        self.initial.clone()
    }

    fn image(&self, direction: Direction, set: &Bdd, through: &Bdd) -> Result<Bdd> {
        self.invariant.image(self.steps.relation(&self.encoding, through)?, direction, set, through)
    }

    fn close(&self, direction: Direction, set: &mut Bdd, through: &Bdd) -> Result<()> {
        self.invariant.close(self.steps.relation(&self.encoding, through)?, direction, set, through)
    }

    fn exists_globally(&self, states: &Bdd, through: &Bdd) -> Result<Bdd> {
        // Every state on an infinite path has a step, and so meets the invariant.
        self.steps.relation(&self.encoding, through)?.exists_globally(states, through)
    }

    fn count(&self, states: &Bdd) -> Result<BigUint> {
        states.count(&self.state_vars())
    }

    fn pick(&self, states: &Bdd, near: &[bool]) -> Option<Bits> {
        let numbering = &self.encoding.numbering;
        let mut state = near.to_vec();
        state.resize(self.encoding.system.state_bits() + self.memory_bits, false);
        let wanted =
            |var: Var| matches!(numbering.bit(var), Some(Bit::State(bit)) if is_set(near, bit));
        for var in states.differences(wanted)? {
            if let Some(Bit::State(bit)) = numbering.bit(var) {
                state[bit] ^= true;
            }
        }
        Some(state)
    }

    fn pick_inputs(&self, from: &Bits, to: &Bits, through: &Bdd) -> Result<Option<Bits>> {
        let numbering = &self.encoding.numbering;
        let known = |var: Var| match numbering.bit(var)? {
            Bit::State(bit) => Some(is_set(from, bit)),
            Bit::Next(bit) => Some(is_set(to, bit)),
            Bit::Input(_) => None,
        };
        let demands = self.steps.parts().iter().chain([through]).map(|part| part.cofactor(known));
        let allowed = self.all(demands.collect::<Result<_>>()?)?;
        Ok(self.pick_step(&allowed).map(|mut step| step.inputs.remove(0)))
    }

    fn pick_step(&self, steps: &Bdd) -> Option<Run> {
        let Encoding { system, numbering, .. } = &*self.encoding;
        let clear = vec![false; system.state_bits() + self.memory_bits];
        let mut step = Run::at(clear.clone());
        step.push(vec![false; system.input_bits()], clear);
        for bit in steps.differences(|_| false)?.into_iter().filter_map(|var| numbering.bit(var)) {
            match bit {
                Bit::State(bit) => step.states[0][bit] = true,
                Bit::Input(bit) => step.inputs[0][bit] = true,
                Bit::Next(bit) => step.states[1][bit] = true,
            }
        }
        Some(step)
    }

    fn singleton(&self, state: &Bits) -> Result<Bdd> {
        self.encoding.manager.cube(self.literals(Bit::State, state))
    }

    fn single_step(&self, from: &Bits, inputs: &Bits, to: &Bits) -> Result<Bdd> {
        let ends = self.literals(Bit::State, from).chain(self.literals(Bit::Next, to));
        self.encoding.manager.cube(ends.chain(self.literals(Bit::Input, inputs)))
    }

    fn contains(&self, set: &Bdd, from: &Bits, inputs: &Bits, to: &Bits) -> bool {
        set.evaluate(|var| match self.encoding.numbering.bit(var) {
            Some(Bit::State(bit)) => is_set(from, bit),
            Some(Bit::Input(bit)) => is_set(inputs, bit),
            Some(Bit::Next(bit)) => is_set(to, bit),
            None => false,
        })
    }

    fn with_other_steps(&self, parts: Vec<Bdd>) -> Self {
        self.sibling(parts, StateInvariant::NONE, self.memory_bits)
    }

    fn with_memory(&self, bits: usize, parts: Vec<Bdd>) -> Self {
        self.sibling([self.steps.parts(), &parts].concat(), self.invariant.clone(), bits)
    }

    fn memory_bit(&self, bit: usize) -> Result<[Bdd; 2]> {
        let Encoding { system, numbering, manager, .. } = &*self.encoding;
        let bit = system.state_bits() + bit;
        Ok([
            manager.variable(numbering.var(Bit::State(bit)))?,
            manager.variable(numbering.var(Bit::Next(bit)))?,
        ])
    }

    fn forget_memory(&self, states: &Bdd) -> Result<Bdd> {
        self.forget(states, self.state_vars().into_iter().skip(self.encoding.system.state_bits()))
    }

    fn same_as_copy(&self, copy: usize) -> Result<Bdd> {
        let Encoding { system, numbering, manager, .. } = &*self.encoding;
        let agrees = |bit: usize| {
            let current = manager.variable(numbering.var(Bit::State(bit)))?;
            Ok(current.xor(&manager.variable(numbering.copy(copy, bit))?)?.not())
        };
        self.all((0..system.state_bits()).map(agrees).collect::<Result<_>>()?)
    }

    fn forget_copy(&self, copy: usize, set: &Bdd) -> Result<Bdd> {
        let Encoding { system, numbering, .. } = &*self.encoding;
        self.forget(set, (0..system.state_bits()).map(|bit| numbering.copy(copy, bit)))
    }

    fn share_a_state(&self, a: &Bdd, b: &Bdd) -> Result<Bdd> {
        a.and_exists(
            b,
            &self.encoding.manager.cube(self.state_vars().into_iter().map(|var| (var, true)))?,
        )
    }

    fn work(&self) -> u64 {
        self.encoding.manager.work()
    }

    fn within<T>(&self, allowance: u64, job: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.encoding.manager.within(allowance, job)
    }

    fn footprint(&self) -> usize {
        self.encoding.manager.nodes()
    }
}
