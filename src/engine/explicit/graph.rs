//! A [`StoredGraph`] behind the [`Graph`] trait, alone or in its product with a tableau.
//!
//! The product is never built. A vertex is a state together with a value of the tableau's memory
//! bits, and its neighbours are computed from the stored steps when they are needed. Images,
//! closures and `EG` are worklist algorithms that visit each vertex and step a bounded number of
//! times, as in Clarke, Emerson and Sistla, "Automatic verification of finite-state concurrent
//! systems using temporal logic specifications", 1986. `EG` counts successors instead of finding
//! strongly connected components.
//!
//! A bundle is a vertex too, but no set holds it: a step passes through it to the members, with the
//! memory unchanged. Each operation passes through a bundle only once.

use std::rc::Rc;

use num_bigint::BigUint;
use roaring::RoaringBitmap;

use super::stored_graph::{NUMBER_BITS, StoredGraph, bits, number};
use super::subset::{Leaf, MemoryTree, Subset};
use super::work::Meter;
use crate::base::limits::{Limits, Result, Stop};
use crate::engine::graph::{Direction, Graph, Set};
use crate::system::{Bit, Bits, Circuit, Gate, Run, Wire};

/// Each further bit makes four times as many pairs of memory values to consider.
pub const MOST_MEMORY_BITS: usize = 9;

/// A state or a bundle, and the tableau's memory there.
type ProductVertex = (u32, usize);
type MemoryMoves = Vec<(usize, Leaf)>;

#[derive(Clone)]
pub struct ExplicitGraph<'a> {
    stored: &'a StoredGraph<'a>,
    circuit: &'a Circuit,
    meter: Rc<Meter>,
    relation: Subset<'a>,
    memory_bits: usize,
    /// For each direction and memory value: the values at the other end of a step, with those
    /// steps.
    memory_moves: Rc<[Vec<MemoryMoves>; 2]>,
}

/// A set of vertices that is quick to add to.
struct VertexMarks(Vec<Vec<u8>>, usize);

impl VertexMarks {
    /// Says whether it is new.
    #[inline]
    fn insert(&mut self, (state, memory): ProductVertex) -> bool {
        if self.0[memory].is_empty() {
            self.0[memory] = vec![0; self.1];
        }
        let (byte, bit) = (&mut self.0[memory][state as usize / 8], 1 << (state % 8));
        std::mem::replace(byte, *byte | bit) & bit == 0
    }
}

fn vertex_of(state: &[bool]) -> ProductVertex {
    (number(state), number(state.get(NUMBER_BITS..).unwrap_or_default()) as usize)
}

impl<'a> ExplicitGraph<'a> {
    /// Steps that are faults are left out of the graph.
    pub fn new(
        stored: &'a StoredGraph<'a>,
        circuit: &'a Circuit,
        fault: Option<Wire>,
        limits: &Limits,
    ) -> Result<Self> {
        let meter = Rc::new(stored.runner.under(limits).meter());
        let relation =
            Subset { stored, meter: meter.clone(), tree: MemoryTree::Leaf(Leaf::constant(true)) };
        let whole = ExplicitGraph {
            stored,
            circuit,
            meter,
            relation,
            memory_bits: 0,
            memory_moves: Rc::default(),
        };
        Ok(whole.with(0, whole.holding(!fault.unwrap_or(Wire::FALSE))?))
    }

    fn with(&self, memory_bits: usize, relation: Subset<'a>) -> Self {
        let (memories, mut memory_moves) =
            (1 << memory_bits, [(); 2].map(|()| vec![Vec::new(); 1 << memory_bits]));
        for (before, after) in
            (0..memories).flat_map(|before| (0..memories).map(move |after| (before, after)))
        {
            self.meter.charge(1);
            let steps = relation.tree.at([before, after]);
            if steps.value() != Some(false) {
                memory_moves[0][before].push((after, steps.clone()));
                memory_moves[1][after].push((before, steps.clone()));
            }
        }
        ExplicitGraph {
            relation,
            memory_bits,
            memory_moves: Rc::new(memory_moves),
            meter: self.meter.clone(),
            ..*self
        }
    }

    fn set(&self, tree: MemoryTree) -> Subset<'a> {
        self.relation.with_tree(tree)
    }

    fn leaf(&self, is_of_steps: bool, members: RoaringBitmap) -> Subset<'a> {
        self.set(MemoryTree::Leaf(Leaf::new(self.stored, is_of_steps, false, members)))
    }

    fn conjunction(&self, sets: impl IntoIterator<Item = Subset<'a>>) -> Subset<'a> {
        sets.into_iter().fold(self.everything(), |all, set| all.combined(&set, false))
    }

    fn vertices(&self, set: &Subset<'a>) -> impl Iterator<Item = ProductVertex> {
        (0..1 << self.memory_bits).flat_map(move |memory| {
            Rc::unwrap_or_clone(set.tree.at([memory, 0]).states(self.stored, &self.meter))
                .into_iter()
                .map(move |state| (state, memory))
        })
    }

    fn marks(&self) -> VertexMarks {
        VertexMarks(
            vec![Vec::new(); 1 << self.memory_bits],
            self.stored.states().div_ceil(8) as usize,
        )
    }

    fn bundle_marks(&self) -> VertexMarks {
        VertexMarks(vec![Vec::new(); 1 << self.memory_bits], self.stored.targets().div_ceil(8))
    }

    fn marked(&self, marks: &VertexMarks) -> Subset<'a> {
        fn tree(
            graph: &ExplicitGraph<'_>,
            marks: &VertexMarks,
            bit: usize,
            memory: usize,
        ) -> MemoryTree {
            match bit == graph.memory_bits {
                true => MemoryTree::Leaf(Leaf::new(
                    graph.stored,
                    false,
                    false,
                    RoaringBitmap::from_lsb0_bytes(0, &marks.0[memory]),
                )),
                false => MemoryTree::split(
                    2 * bit,
                    [0, 1].map(|value| tree(graph, marks, bit + 1, memory | value << bit)),
                ),
            }
        }
        self.meter.charge(marks.0.iter().map(|bytes| 1 + bytes.len() as u64 / 128).sum());
        self.set(tree(self, marks, 0, 0))
    }

    /// Visits the other end of each step of `through` at a vertex, with the step. Forward, that
    /// may be a bundle.
    #[inline]
    fn neighbours(
        &self,
        direction: Direction,
        (state, memory): ProductVertex,
        through: &Subset<'a>,
        mut visit_neighbour: impl FnMut(ProductVertex, u32),
    ) {
        let is_forward = direction == Direction::Forward;
        let mut visited = 0;
        for (other, steps) in &self.memory_moves[usize::from(!is_forward)][memory] {
            let allowed =
                through.tree.at(if is_forward { [memory, *other] } else { [*other, memory] });
            let mut visit = |step: u32| {
                visited += 1;
                let [from, to] = self.stored.ends[step as usize];
                if allowed.has(from, step) && steps.has(from, step) {
                    visit_neighbour((if is_forward { to } else { from }, *other), step);
                }
            };
            match allowed.value() {
                Some(false) => {}
                _ if is_forward => self.stored.leaving(state).for_each(visit),
                _ => self.stored.entering(state).iter().for_each(|&step| visit(step)),
            }
        }
        self.meter.charge(1 + visited / 4);
    }

    /// Visits the states one step from a state, except by way of the bundles in `passed`. The
    /// bundles on its way are added to those.
    #[inline]
    fn adjacent_states(
        &self,
        direction: Direction,
        vertex: ProductVertex,
        through: &Subset<'a>,
        passed: &mut VertexMarks,
        mut visit: impl FnMut(ProductVertex),
    ) {
        self.neighbours(direction, vertex, through, |other, _| {
            match self.stored.members(other.0) {
                None => visit(other),
                Some(members) if passed.insert(other) => self
                    .meter
                    .counting(8, members.iter())
                    .for_each(|&state| visit((state, other.1))),
                Some(_) => {}
            }
        });
        if direction == Direction::Backward {
            for &bundle in self.stored.bundles_with(vertex.0) {
                if passed.insert((bundle, vertex.1)) {
                    self.neighbours(direction, (bundle, vertex.1), through, |other, _| {
                        visit(other)
                    });
                }
            }
        }
    }

    fn bits(&self, (state, memory): ProductVertex) -> Bits {
        [bits(state), bits(memory as u32)[..self.memory_bits].to_vec()].concat()
    }

    /// The steps before which, or after which, the memory has this value.
    fn with_memory_value(&self, memory: usize, is_after: bool) -> Subset<'a> {
        let literal = |bit: usize| {
            let sides =
                [0, 1].map(|value| MemoryTree::Leaf(Leaf::constant(memory >> bit & 1 == value)));
            self.set(MemoryTree::split(2 * bit + usize::from(is_after), sides))
        };
        self.conjunction((0..self.memory_bits).map(literal))
    }
}

impl<'a> Graph for ExplicitGraph<'a> {
    type Set = Subset<'a>;

    fn everything(&self) -> Subset<'a> {
        self.set(MemoryTree::Leaf(Leaf::constant(true)))
    }

    fn holding(&self, wire: Wire) -> Result<Subset<'a>> {
        let gate = self.circuit.gate(wire);
        let operands = gate
            .operands()
            .iter()
            .map(|&operand| self.holding(operand))
            .collect::<Result<Vec<_>>>()?;
        let set = match *gate {
            Gate::Bit(Bit::State(fact)) => self.leaf(false, self.stored.of_states[fact].clone()),
            Gate::Bit(Bit::Input(fact)) => self.leaf(true, self.stored.of_steps[fact].clone()),
            Gate::And(_) => self.conjunction(operands),
            _ => return Err(Stop::Unsupported),
        };
        Ok(if wire.is_negated() { set.not() } else { set })
    }

    fn all(&self, sets: Vec<Subset<'a>>) -> Result<Subset<'a>> {
        self.conjunction(sets).unless_stopped()
    }

    fn initial(&self) -> Subset<'a> {
        self.leaf(false, (0..self.stored.initial).collect())
    }

    fn image(
        &self,
        direction: Direction,
        set: &Subset<'a>,
        through: &Subset<'a>,
    ) -> Result<Subset<'a>> {
        self.meter.report()?;
        let (mut marks, mut passed) = (self.marks(), self.bundle_marks());
        for vertex in self.vertices(set) {
            self.adjacent_states(direction, vertex, through, &mut passed, |other| {
                marks.insert(other);
            });
            self.meter.check()?;
        }
        Ok(self.marked(&marks))
    }

    fn close(
        &self,
        direction: Direction,
        set: &mut Subset<'a>,
        through: &Subset<'a>,
    ) -> Result<()> {
        self.meter.report()?;
        let (mut marks, mut passed, mut pending) = (self.marks(), self.bundle_marks(), Vec::new());
        self.meter.counting(8, self.vertices(set)).for_each(|vertex| _ = marks.insert(vertex));
        for start in self.vertices(set) {
            pending.push(start);
            while let Some(vertex) = pending.pop() {
                self.adjacent_states(direction, vertex, through, &mut passed, |other| {
                    pending.extend(marks.insert(other).then_some(other))
                });
                self.meter.check()?;
            }
        }
        *set = self.marked(&marks);
        Ok(())
    }

    /// `EG`: counts each vertex's steps that stay inside, and drops the vertices left with none.
    /// A bundle counts its members that are inside.
    fn exists_globally(&self, states: &Subset<'a>, through: &Subset<'a>) -> Result<Subset<'a>> {
        self.meter.report()?;
        let (mut counts, mut dead, mut pending) =
            (vec![Vec::new(); 1 << self.memory_bits], self.marks(), Vec::new());
        let mut counted = self.bundle_marks();
        for vertex in self.vertices(states) {
            let mut count = 0u32;
            self.neighbours(Direction::Forward, vertex, through, |(target, memory), _| {
                let is_inside = |state: u32| states.tree.at([memory, 0]).has(state, 0);
                let Some(members) = self.stored.members(target) else {
                    count += u32::from(is_inside(target));
                    return;
                };
                if counted.insert((target, memory)) {
                    let inside =
                        self.meter.counting(4, members.iter()).filter(|&&state| is_inside(state));
                    counts[memory].resize(self.stored.targets(), 0);
                    counts[memory][target as usize] = inside.count() as u32;
                }
                count += u32::from(counts[memory][target as usize] > 0);
            });
            counts[vertex.1].resize(self.stored.targets(), 0);
            counts[vertex.1][vertex.0 as usize] = count;
            pending.extend((count == 0).then_some(vertex));
            self.meter.check()?;
        }
        while let Some(vertex) = pending.pop() {
            self.meter.check()?;
            if vertex.0 < self.stored.states() {
                dead.insert(vertex);
            }
            let mut count_down = |other: ProductVertex| {
                if let Some(count @ 1..) = counts[other.1].get_mut(other.0 as usize) {
                    *count -= 1;
                    pending.extend((*count == 0).then_some(other));
                }
            };
            self.neighbours(Direction::Backward, vertex, through, |other, _| count_down(other));
            for &bundle in self.stored.bundles_with(vertex.0) {
                count_down((bundle, vertex.1));
            }
        }
        states.minus(&self.marked(&dead))
    }

    fn count(&self, states: &Subset<'a>) -> Result<BigUint> {
        Ok((0..1 << self.memory_bits)
            .map(|memory| states.tree.at([memory, 0]).states(self.stored, &self.meter).len())
            .sum::<u64>()
            .into())
    }

    fn pick(&self, states: &Subset<'a>, near: &[bool]) -> Option<Bits> {
        let (state, memory) = vertex_of(near);
        let is_a_member = !near.is_empty()
            && states.tree.at([memory, 0]).has(state, self.stored.leaving(state).start);
        is_a_member
            .then_some((state, memory))
            .or_else(|| self.vertices(states).next())
            .map(|vertex| self.bits(vertex))
    }

    fn pick_inputs(&self, from: &Bits, to: &Bits, through: &Subset<'a>) -> Result<Option<Bits>> {
        let ((state, memory), mut found) = (vertex_of(to), None);
        let has_state =
            |target| target == state || self.stored.bundles_with(state).contains(&target);
        self.neighbours(Direction::Forward, vertex_of(from), through, |other, step| {
            found = found.or((other.1 == memory && has_state(other.0)).then_some(step))
        });
        Ok(found.map(bits))
    }

    fn pick_step(&self, steps: &Subset<'a>) -> Option<Run> {
        let (step, &[from, to]) = self
            .meter
            .counting(4, (0..).zip(&self.stored.ends))
            .find(|(step, ends)| steps.tree.at([0, 0]).has(ends[0], *step))?;
        let to = self.stored.members(to).map_or(to, |members| members[0]);
        Some(Run {
            states: vec![self.bits((from, 0)), self.bits((to, 0))],
            inputs: vec![bits(step)],
            loop_to: None,
        })
    }

    fn singleton(&self, state: &Bits) -> Result<Subset<'a>> {
        let (state, memory) = vertex_of(state);
        self.leaf(false, [state].into()).and(&self.with_memory_value(memory, false))
    }

    fn single_step(&self, from: &Bits, inputs: &Bits, to: &Bits) -> Result<Subset<'a>> {
        self.all(vec![
            self.leaf(true, [number(inputs)].into()),
            self.with_memory_value(vertex_of(from).1, false),
            self.with_memory_value(vertex_of(to).1, true),
        ])
    }

    fn contains(&self, set: &Subset<'a>, from: &Bits, inputs: &Bits, to: &Bits) -> bool {
        let (state, memory) = vertex_of(from);
        set.tree.at([memory, vertex_of(to).1]).has(
            state,
            if inputs.is_empty() { self.stored.leaving(state).start } else { number(inputs) },
        )
    }

    fn with_other_steps(&self, parts: Vec<Subset<'a>>) -> Self {
        self.with(self.memory_bits, self.conjunction(parts))
    }

    fn with_memory(&self, bits: usize, parts: Vec<Subset<'a>>) -> Self {
        self.with(bits, self.conjunction(parts.into_iter().chain([self.relation.clone()])))
    }

    fn memory_bit(&self, bit: usize) -> Result<[Subset<'a>; 2]> {
        let variable = |number: usize| {
            self.set(MemoryTree::split(
                number,
                [false, true].map(|value| MemoryTree::Leaf(Leaf::constant(value))),
            ))
        };
        if bit < MOST_MEMORY_BITS {
            Ok([2 * bit, 2 * bit + 1].map(variable))
        } else {
            Err(Stop::Unsupported)
        }
    }

    fn forget_memory(&self, states: &Subset<'a>) -> Result<Subset<'a>> {
        self.any(
            (0..1 << self.memory_bits)
                .map(|memory| self.set(MemoryTree::Leaf(states.tree.at([memory, 0]).clone())))
                .collect(),
        )
    }

    // A set for each value of a copy would take the square of the states.
    fn same_as_copy(&self, _: usize) -> Result<Subset<'a>> {
        Err(Stop::Unsupported)
    }

    fn forget_copy(&self, _: usize, _: &Subset<'a>) -> Result<Subset<'a>> {
        Err(Stop::Unsupported)
    }

    fn share_a_state(&self, _: &Subset<'a>, _: &Subset<'a>) -> Result<Subset<'a>> {
        Err(Stop::Unsupported)
    }

    /// Each operation is linear in the graph and its few memory bits, so none needs an allowance.
    fn work(&self) -> u64 {
        0
    }

    fn within<T>(&self, _: u64, job: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        job().map(Some)
    }

    fn footprint(&self) -> usize {
        self.stored.states() as usize
    }
}
