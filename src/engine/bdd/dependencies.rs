//! The dependency graph of a system's variables, from which a variable order is chosen.
//!
//! A variable reads another if a constraint on its next value alone mentions the other. The graph
//! is taken from the circuit's syntax, so it may have edges that do not matter semantically.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::subscripts::subscripts;
use crate::base::limits::{Limits, Result, deeper};
use crate::system::{Bit, Circuit, Dialect, Gate, System, Variable, Wire};

/// What an order places: a state bit together with its next value and its copies, or an input bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OrderedBit {
    State(usize),
    Input(usize),
}

impl From<OrderedBit> for Bit {
    fn from(unit: OrderedBit) -> Bit {
        match unit {
            OrderedBit::State(bit) => Bit::State(bit),
            OrderedBit::Input(bit) => Bit::Input(bit),
        }
    }
}

/// A variable, or a group of variables with interleaved bits. State variables come before inputs.
pub type VertexIndex = usize;

/// An assignment depends on at most this many variables of the conditions that enclose it. More
/// would say little about where it belongs.
const MOST_CONDITIONS: usize = 64;

pub struct DependencyGraph {
    /// By vertex: those that its next value depends on, in the order in which the circuit reads them.
    pub reads: Vec<Vec<VertexIndex>>,
    /// By vertex: those that it reads, is read by, or shares a constraint with.
    pub neighbours: Vec<Vec<VertexIndex>>,
    /// By vertex: its bits, in the blocks that dynamic reordering keeps together.
    pub blocks: Vec<Vec<Vec<OrderedBit>>>,
    /// By vertex: the bits of its widest variable.
    pub widths: Vec<usize>,
    /// The vertices of each constraint that defines no single variable.
    pub ties: Vec<Vec<VertexIndex>>,
    /// Those that select an element of an SMV array.
    pub subscripts: Vec<VertexIndex>,
    pub first_input: VertexIndex,
}

/// The variables whose next values occur below a gate.
#[derive(Clone, Copy, PartialEq)]
enum NextValues {
    None,
    One(VertexIndex),
    Several,
}

struct DependencyScan<'a> {
    circuit: &'a Circuit,
    graph: DependencyGraph,
    /// The vertex of each state bit, and of each input bit.
    owners: [Vec<VertexIndex>; 2],
    /// By gate.
    next_values: Vec<NextValues>,
    /// The frame conditions, which add no edges, and the gates that have been scanned.
    skipped: FxHashSet<Wire>,
}

fn remove_duplicates(list: &mut Vec<VertexIndex>) {
    let mut seen = FxHashSet::default();
    list.retain(|&vertex| seen.insert(vertex));
}

fn unit(bit: Bit) -> OrderedBit {
    match bit {
        Bit::State(bit) | Bit::Next(bit) => OrderedBit::State(bit),
        Bit::Input(bit) => OrderedBit::Input(bit),
    }
}

/// The blocks of each vertex, by its first unit. An aligned group has a block for each weight.
fn vertices(
    system: &System,
    aligned: &[Vec<Vec<Bit>>],
) -> BTreeMap<OrderedBit, Vec<Vec<OrderedBit>>> {
    let states = system
        .variables
        .state
        .iter()
        .map(|variable| variable.bits.clone().map(OrderedBit::State).collect::<Vec<_>>());
    let inputs = system
        .variables
        .inputs
        .iter()
        .map(|input| input.bits.clone().map(OrderedBit::Input).collect());
    let mut vertices: BTreeMap<OrderedBit, Vec<Vec<OrderedBit>>> =
        states.chain(inputs).filter_map(|units| Some((*units.first()?, vec![units]))).collect();
    for group in aligned {
        let width = group.iter().map(Vec::len).max().unwrap_or_default();
        let slice = |weight: usize| {
            let mut units: Vec<OrderedBit> = group
                .iter()
                .filter_map(|bits| bits.iter().rev().nth(weight))
                .map(|&bit| unit(bit))
                .collect();
            units.sort_by_key(|unit| matches!(unit, OrderedBit::State(_)));
            units
        };
        let firsts: Vec<OrderedBit> = group.iter().map(|bits| unit(bits[0])).collect();
        firsts.iter().for_each(|first| _ = vertices.remove(first));
        vertices.extend(
            firsts.into_iter().min().map(|first| (first, (0..width).rev().map(slice).collect())),
        );
    }
    vertices
}

impl DependencyGraph {
    /// Each of the `aligned` groups of variables becomes one vertex.
    pub fn of(system: &System, aligned: &[Vec<Vec<Bit>>], limits: &Limits) -> Result<Self> {
        let vertices = vertices(system, aligned);
        let first_input =
            vertices.keys().filter(|first| matches!(first, OrderedBit::State(_))).count();
        let blocks: Vec<Vec<Vec<OrderedBit>>> = vertices.into_values().collect();
        let mut owners = [vec![0; system.state_bits()], vec![0; system.input_bits()]];
        for (vertex, vertex_blocks) in blocks.iter().enumerate() {
            for &unit in vertex_blocks.iter().flatten() {
                match unit {
                    OrderedBit::State(bit) => owners[0][bit] = vertex,
                    OrderedBit::Input(bit) => owners[1][bit] = vertex,
                }
            }
        }
        let mut widths = vec![0; blocks.len()];
        for (variables, owners) in
            [&system.variables.state, &system.variables.inputs].into_iter().zip(&owners)
        {
            for Variable { bits, .. } in
                variables.iter().filter(|variable| !variable.bits.is_empty())
            {
                widths[owners[bits.start]] = bits.len().max(widths[owners[bits.start]]);
            }
        }
        let subscripts = match system.dialect {
            Dialect::Program => subscripts(system),
            Dialect::Machines(_) => Vec::new(),
        };
        let vertex_of = |bit: Bit| match unit(bit) {
            OrderedBit::State(bit) => owners[0][bit],
            OrderedBit::Input(bit) => owners[1][bit],
        };
        let mut subscripts: Vec<VertexIndex> = subscripts.into_iter().map(vertex_of).collect();
        remove_duplicates(&mut subscripts);
        let graph = DependencyGraph {
            subscripts,
            widths,
            ties: Vec::new(),
            reads: vec![Vec::new(); blocks.len()],
            neighbours: vec![Vec::new(); blocks.len()],
            blocks,
            first_input,
        };
        let skipped = system.order_hints.frames.iter().map(|frame| frame.plain()).collect();
        let mut scan = DependencyScan {
            circuit: &system.circuit,
            graph,
            owners,
            next_values: Vec::new(),
            skipped,
        };
        scan.find_next_values();
        for wire in
            [system.behaviour.transition_wires(), system.behaviour.assumption_wires()].concat()
        {
            limits.poll()?;
            scan.connect(wire, &[]);
        }
        let mut graph = scan.graph;
        graph.reads.iter_mut().chain(&mut graph.neighbours).for_each(remove_duplicates);
        Ok(graph)
    }

    fn join(&mut self, a: VertexIndex, b: VertexIndex) {
        if a != b {
            self.neighbours[a].push(b);
            self.neighbours[b].push(a);
        }
    }

    pub fn len(&self) -> usize {
        self.reads.len()
    }
}

impl DependencyScan<'_> {
    fn find_next_values(&mut self) {
        for gate in self.circuit.gates() {
            let of_gate = if let Gate::Bit(Bit::Next(bit)) = *gate {
                NextValues::One(self.owners[0][bit])
            } else {
                NextValues::None
            };
            let all = gate.operands().iter().fold(of_gate, |all, operand| {
                match (all, self.next_values[operand.gate()]) {
                    (NextValues::None, other) | (other, NextValues::None) => other,
                    (a, b) => {
                        if a == b {
                            a
                        } else {
                            NextValues::Several
                        }
                    }
                }
            });
            self.next_values.push(all);
        }
    }

    fn vertices_in(&self, wires: &[Wire]) -> Vec<VertexIndex> {
        let owner = |wire: Wire| match *self.circuit.gate(wire) {
            Gate::Bit(Bit::State(bit) | Bit::Next(bit)) => Some(self.owners[0][bit]),
            Gate::Bit(Bit::Input(bit)) => Some(self.owners[1][bit]),
            _ => None,
        };
        let mut vertices: Vec<VertexIndex> =
            self.circuit.cone(wires).into_iter().filter_map(owner).collect();
        remove_duplicates(&mut vertices);
        vertices
    }

    /// Adds the edges of a constraint. One that mentions several next values is split recursively into
    /// constraints on one, each of which also reads the `conditions` that enclose it.
    fn connect(&mut self, wire: Wire, conditions: &[VertexIndex]) {
        if self.skipped.contains(&wire.plain()) {
            return;
        }
        let operands = self.circuit.gate(wire).operands();
        let is_small = |scan: &Self| {
            operands.iter().all(|operand| scan.next_values[operand.gate()] != NextValues::Several)
                && operands.len() <= 2
        };
        match self.next_values[wire.gate()] {
            NextValues::One(writer) => {
                for &dependency in self
                    .vertices_in(&[wire])
                    .iter()
                    .chain(conditions)
                    .filter(|&&dependency| dependency != writer)
                {
                    self.graph.reads[writer].push(dependency);
                    self.graph.join(writer, dependency);
                }
            }
            NextValues::Several if !is_small(self) => {
                self.skipped.insert(wire.plain());
                let (tests, effects): (Vec<Wire>, Vec<Wire>) = operands
                    .iter()
                    .partition(|operand| self.next_values[operand.gate()] == NextValues::None);
                let inner: Vec<VertexIndex> = self
                    .vertices_in(&tests)
                    .into_iter()
                    .chain(conditions.iter().copied())
                    .take(MOST_CONDITIONS)
                    .collect();
                effects.into_iter().for_each(|effect| deeper(|| self.connect(effect, &inner)));
            }
            _ => {
                let tied = self.vertices_in(&[wire]);
                tied.windows(2).for_each(|pair| self.graph.join(pair[0], pair[1]));
                self.graph.ties.extend((tied.len() > 1).then_some(tied));
            }
        }
    }
}
