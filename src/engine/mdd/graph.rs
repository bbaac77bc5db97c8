//! A [`Space`] behind the [`Graph`] trait, alone or in its product with a tableau.
//!
//! The product keeps one diagram for each value of the tableau's memory. A closure saturates each
//! under the steps that keep that value, and takes images for the steps that change it.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::forest::{Diagram, Forest};
use super::labels::Labels;
use super::runs::{PickedStates, inputs_of, kind_of, memory_of};
use super::space::{Space, Steps};
use super::step_set::{StepSet, Tree};
use crate::base::limits::{Result, Stop};
use crate::engine::graph::{Direction, Graph, Set};
use crate::system::{Bits, Circuit, Gate, Run, Wire};

/// Each further bit makes four times as many pairs of memory values to consider.
const MOST_MEMORY_BITS: usize = 7;

#[derive(Clone)]
pub struct MddGraph<'a> {
    space: &'a Space<'a>,
    labels: &'a Labels,
    picked: &'a PickedStates<'a>,
    circuit: &'a Circuit,
    relation: Tree,
    memory_bits: usize,
    /// The work that went into the reachable states, which allowances are not measured by.
    work_before: u64,
}

impl<'a> MddGraph<'a> {
    /// Steps that are faults are left out of the graph.
    pub fn new(
        space: &'a Space<'a>,
        labels: &'a Labels,
        picked: &'a PickedStates<'a>,
        circuit: &'a Circuit,
    ) -> Self {
        let events = space.events().iter().map(|event| event.is_fault);
        let are_faults = events.chain(std::iter::repeat(false)).take(space.kinds());
        let sources = |is_fault| if is_fault { &space.nothing } else { &space.reachable }.clone();
        let relation = Tree::Leaf(Steps::by_kind(are_faults.map(sources).collect()));
        let work_before = space.forest.borrow().work();
        MddGraph { space, labels, picked, circuit, relation, memory_bits: 0, work_before }
    }

    fn set(&self, tree: Tree) -> StepSet<'a> {
        StepSet { space: self.space, tree }
    }

    fn leaving(&self, states: &Diagram) -> Tree {
        Tree::Leaf(Steps::From(states.clone()))
    }

    fn memories(&self) -> std::ops::Range<usize> {
        0..1 << self.memory_bits
    }

    /// By value of the memory, the states that `set` has, or that one of its steps leaves.
    fn states(&self, set: &StepSet<'a>) -> Result<Vec<Diagram>> {
        let states = |memory: usize| match set.tree.at([memory, 0]) {
            Steps::From(states) => Ok(states.clone()),
            steps => self.space.image(Direction::Backward, &self.space.reachable, steps),
        };
        self.memories().map(states).collect()
    }

    fn with_states(&self, by_memory: &[Diagram]) -> StepSet<'a> {
        self.set(Tree::by_memory(&Vec::from_iter(by_memory.iter().cloned().map(Steps::From))))
    }

    fn allowed(&self, through: &StepSet<'a>) -> Result<Tree> {
        Ok(through.and(&self.set(self.relation.clone()))?.tree)
    }

    /// Adds to the states of one memory value the image of `states`, which have another.
    fn add_image(
        &self,
        direction: Direction,
        allowed: &Tree,
        (states, memory): (&Diagram, usize),
        (target, other): (&mut Diagram, usize),
    ) -> Result<bool> {
        let ends = if direction == Direction::Forward { [memory, other] } else { [other, memory] };
        let image = self.space.image(direction, states, allowed.at(ends))?;
        let larger = self.space.apply(Forest::union, target, &image)?;
        Ok(std::mem::replace(target, larger.clone()) != larger)
    }

    /// The steps before which, or after which, the memory has this value.
    fn with_memory_value(&self, memory: usize, is_after: bool) -> StepSet<'a> {
        let narrow = |tree: Tree, bit: usize| {
            let mut sides = [self.leaving(&self.space.nothing), tree];
            sides.rotate_left(usize::from(memory >> bit & 1 == 0));
            Tree::split(2 * bit + usize::from(is_after), sides)
        };
        self.set((0..self.memory_bits).rev().fold(self.everything().tree, narrow))
    }

    fn on_levels(&self, state: &[bool]) -> Vec<i32> {
        self.space.encoding.levels_of(&self.picked.values(state))
    }
}

impl<'a> Graph for MddGraph<'a> {
    type Set = StepSet<'a>;

    const FAVOURS_BACKWARD_STEPS: bool = true;

    fn everything(&self) -> StepSet<'a> {
        self.set(self.leaving(&self.space.reachable))
    }

    fn nothing(&self) -> StepSet<'a> {
        self.set(self.leaving(&self.space.nothing))
    }

    fn holding(&self, wire: Wire) -> Result<StepSet<'a>> {
        let set = match self.circuit.gate(wire) {
            Gate::Bit(bit) => self.set(Tree::Leaf(self.labels.steps(self.space, *bit)?)),
            Gate::And(operands) => self.all(
                operands.iter().map(|&operand| self.holding(operand)).collect::<Result<_>>()?,
            )?,
            _ => return Err(Stop::Unsupported),
        };
        if wire.is_negated() { self.everything().minus(&set) } else { Ok(set) }
    }

    fn all(&self, sets: Vec<StepSet<'a>>) -> Result<StepSet<'a>> {
        sets.iter().try_fold(self.everything(), |all, set| all.and(set))
    }

    fn any(&self, sets: Vec<StepSet<'a>>) -> Result<StepSet<'a>> {
        sets.iter().try_fold(self.nothing(), |any, set| any.or(set))
    }

    fn initial(&self) -> StepSet<'a> {
        self.set(self.leaving(&self.space.encoding.initial))
    }

    fn image(
        &self,
        direction: Direction,
        set: &StepSet<'a>,
        through: &StepSet<'a>,
    ) -> Result<StepSet<'a>> {
        let allowed = self.allowed(through)?;
        let mut images = vec![self.space.nothing.clone(); self.memories().len()];
        for source in self.states(set)?.iter().zip(0..).filter(|source| !source.0.is_empty()) {
            for target in images.iter_mut().zip(0..) {
                self.add_image(direction, &allowed, source, target)?;
            }
        }
        Ok(self.with_states(&images))
    }

    fn close(
        &self,
        direction: Direction,
        set: &mut StepSet<'a>,
        through: &StepSet<'a>,
    ) -> Result<()> {
        let (allowed, mut states) = (self.allowed(through)?, self.states(set)?);
        let mut is_pending = Vec::from_iter(states.iter().map(|states| !states.is_empty()));
        while let Some(memory) = is_pending.iter().position(|&is_pending| is_pending) {
            let closed = self.space.closure(direction, &states[memory], allowed.at([memory; 2]))?;
            for other in self.memories().filter(|&other| other != memory) {
                let target = (&mut states[other], other);
                is_pending[other] |=
                    self.add_image(direction, &allowed, (&closed, memory), target)?;
            }
            (states[memory], is_pending[memory]) = (closed, false);
            *set = self.with_states(&states);
        }
        Ok(())
    }

    fn exists_globally(&self, states: &StepSet<'a>, through: &StepSet<'a>) -> Result<StepSet<'a>> {
        let mut kept = states.clone();
        loop {
            let fewer = self.predecessors(&kept, &through.and(&kept)?)?;
            if fewer == kept {
                return Ok(kept);
            }
            kept = fewer;
        }
    }

    fn count(&self, states: &StepSet<'a>) -> Result<BigUint> {
        let states = self.states(states)?;
        states.iter().map(|states| self.space.forest.borrow_mut().count(states.node())).sum()
    }

    fn pick(&self, states: &StepSet<'a>, near: &[bool]) -> Option<Bits> {
        let encoding = self.space.encoding;
        let wanted = if near.is_empty() { encoding.start() } else { self.on_levels(near) };
        let states = self.space.unlimited(|| self.states(states));
        let memories = self.memories().filter(|&memory| !states[memory].is_empty());
        let memory = memories.min_by_key(|memory| (memory ^ memory_of(near)).count_ones())?;
        let state = self.space.forest.borrow().pick(states[memory].node(), &wanted)?;
        Some(self.picked.bits(encoding.values(&state), memory, self.memory_bits))
    }

    fn pick_inputs(&self, from: &Bits, to: &Bits, through: &StepSet<'a>) -> Result<Option<Bits>> {
        let (space, ends) = (self.space, [memory_of(from), memory_of(to)]);
        let (source, target) = (self.picked.values(from), self.picked.values(to));
        let (terms, state, done) =
            (&space.encoding.system.terms, self.on_levels(from), &mut FxHashMap::default());
        let has_source = |states: &Diagram| space.forest.borrow().contains(states.node(), &state);
        let changes = source.iter().zip(&target).filter(|(old, new)| old != new).count();
        space.forest.borrow_mut().charge(space.kinds())?;
        for kind in 0..space.kinds() {
            let is_step = match space.events().get(kind) {
                Some(event) => {
                    let updates = &event.command.updates;
                    let changed = updates.iter().filter(|set| source[set.0] != target[set.0]);
                    changed.count() == changes
                        && terms.evaluate(event.command.guard, &source, done) == 1
                        && updates.iter().all(|&(variable, value)| {
                            terms.evaluate(value, &source, done) == target[variable]
                        })
                }
                None => changes == 0 && has_source(space.staying(space.environment_of(kind))?),
            };
            let allows = |tree: &Tree| has_source(tree.at(ends).of_kind(kind));
            if is_step && allows(&through.tree) && allows(&self.relation) {
                return Ok(Some(inputs_of(kind)));
            }
        }
        Ok(None)
    }

    /// Only a program has steps to check that are not steps of its graph.
    fn pick_step(&self, _: &StepSet<'a>) -> Option<Run> {
        None
    }

    fn singleton(&self, state: &Bits) -> Result<StepSet<'a>> {
        let values = self.on_levels(state);
        let only = self.space.compute(|forest| Ok(forest.product(values.chunks(1))))?;
        self.set(self.leaving(&only)).and(&self.with_memory_value(memory_of(state), false))
    }

    fn single_step(&self, from: &Bits, inputs: &Bits, to: &Bits) -> Result<StepSet<'a>> {
        let mut of_kind = vec![self.space.nothing.clone(); self.space.kinds()];
        of_kind[kind_of(inputs)] = self.space.reachable.clone();
        let of_kind = self.set(Tree::Leaf(Steps::by_kind(of_kind)));
        self.all(vec![self.singleton(from)?, of_kind, self.with_memory_value(memory_of(to), true)])
    }

    fn contains(&self, set: &StepSet<'a>, from: &Bits, inputs: &Bits, to: &Bits) -> bool {
        let sources = set.tree.at([memory_of(from), memory_of(to)]).of_kind(kind_of(inputs));
        self.space.forest.borrow().contains(sources.node(), &self.on_levels(from))
    }

    fn with_other_steps(&self, parts: Vec<StepSet<'a>>) -> Self {
        let relation = self.space.unlimited(|| self.all(parts));
        MddGraph { relation: relation.tree, ..self.clone() }
    }

    fn with_memory(&self, memory_bits: usize, mut parts: Vec<StepSet<'a>>) -> Self {
        parts.push(self.set(self.relation.clone()));
        MddGraph { memory_bits, ..self.with_other_steps(parts) }
    }

    fn memory_bit(&self, bit: usize) -> Result<[StepSet<'a>; 2]> {
        let is_set = |variable: usize| {
            self.set(Tree::split(variable, [self.nothing().tree, self.everything().tree]))
        };
        if bit < MOST_MEMORY_BITS {
            Ok([2 * bit, 2 * bit + 1].map(is_set))
        } else {
            Err(Stop::Unsupported)
        }
    }

    fn forget_memory(&self, states: &StepSet<'a>) -> Result<StepSet<'a>> {
        self.any(self.states(states)?.iter().map(|states| self.set(self.leaving(states))).collect())
    }

    fn same_as_copy(&self, _: usize) -> Result<StepSet<'a>> {
        Err(Stop::Unsupported)
    }

    fn forget_copy(&self, _: usize, _: &StepSet<'a>) -> Result<StepSet<'a>> {
        Err(Stop::Unsupported)
    }

    fn share_a_state(&self, _: &StepSet<'a>, _: &StepSet<'a>) -> Result<StepSet<'a>> {
        Err(Stop::Unsupported)
    }

    fn work(&self) -> u64 {
        self.space.forest.borrow().work() - self.work_before
    }

    fn within<T>(&self, allowance: u64, job: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let forest = &self.space.forest;
        let (outer, own) =
            (forest.borrow().most_work, forest.borrow().work().saturating_add(allowance));
        forest.borrow_mut().most_work = own.min(outer);
        let result = job();
        forest.borrow_mut().most_work = outer;
        match result {
            Err(Stop::Effort) if own < outer => Ok(None),
            result => result.map(Some),
        }
    }

    fn footprint(&self) -> usize {
        self.space.forest.borrow().node_count()
    }
}
