//! Who hears whom: the graph over a system's variables from which an order is chosen.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Unit;
use crate::base::limits::{Limits, Result, deeper};
use crate::system::{Bit, Circuit, Gate, System, Wire};

/// A variable, or a group of aligned ones. Those of the state come first, then the inputs.
pub type Vertex = usize;

/// Past this many, the conditions around an assignment no longer tell where it belongs.
const MOST_CONDITIONS: usize = 64;

pub struct Structure {
    /// The vertices that each one's next value depends on, in the order of its own values.
    pub hears: Vec<Vec<Vertex>>,
    /// Those that it hears, is heard by, or shares a constraint with.
    pub neighbours: Vec<Vec<Vertex>>,
    /// Its bits, in the blocks that reordering keeps together.
    pub blocks: Vec<Vec<Vec<Unit>>>,
    pub first_input: Vertex,
}

/// Whose next values a gate reads.
#[derive(Clone, Copy, PartialEq)]
enum Writers {
    None,
    One(Vertex),
    Several,
}

struct Survey<'a> {
    circuit: &'a Circuit,
    structure: Structure,
    /// By bit of the state, and of the inputs.
    owners: [Vec<Vertex>; 2],
    /// By gate.
    writers: Vec<Writers>,
    /// Frames, which connect nothing, and what has been surveyed.
    skipped: FxHashSet<Wire>,
}

fn drop_repeats(list: &mut Vec<Vertex>) {
    let mut seen = FxHashSet::default();
    list.retain(|&vertex| seen.insert(vertex));
}

fn unit(bit: Bit) -> Unit {
    match bit {
        Bit::State(bit) | Bit::Next(bit) => Unit::State(bit),
        Bit::Input(bit) => Unit::Input(bit),
    }
}

/// The blocks of each vertex, by its first unit. An aligned group has a block for each weight.
fn vertices(system: &System) -> BTreeMap<Unit, Vec<Vec<Unit>>> {
    let states = system
        .variables
        .state
        .iter()
        .map(|variable| variable.bits.clone().map(Unit::State).collect::<Vec<_>>());
    let inputs =
        system.variables.inputs.iter().map(|input| input.bits.clone().map(Unit::Input).collect());
    let mut vertices: BTreeMap<Unit, Vec<Vec<Unit>>> =
        states.chain(inputs).filter_map(|units| Some((*units.first()?, vec![units]))).collect();
    for group in &system.order_hints.aligned {
        let width = group.iter().map(Vec::len).max().unwrap_or_default();
        let slice = |weight: usize| {
            let mut units: Vec<Unit> = group
                .iter()
                .filter_map(|bits| bits.iter().rev().nth(weight))
                .map(|&bit| unit(bit))
                .collect();
            units.sort_by_key(|unit| matches!(unit, Unit::State(_)));
            units
        };
        let firsts: Vec<Unit> = group.iter().map(|bits| unit(bits[0])).collect();
        firsts.iter().for_each(|first| _ = vertices.remove(first));
        vertices.extend(
            firsts.into_iter().min().map(|first| (first, (0..width).rev().map(slice).collect())),
        );
    }
    vertices
}

impl Structure {
    pub fn of(system: &System, limits: &Limits) -> Result<Structure> {
        let vertices = vertices(system);
        let first_input = vertices.keys().filter(|first| matches!(first, Unit::State(_))).count();
        let blocks: Vec<Vec<Vec<Unit>>> = vertices.into_values().collect();
        let mut owners = [vec![0; system.state_bits()], vec![0; system.input_bits()]];
        for (vertex, own) in blocks.iter().enumerate() {
            for &unit in own.iter().flatten() {
                match unit {
                    Unit::State(bit) => owners[0][bit] = vertex,
                    Unit::Input(bit) => owners[1][bit] = vertex,
                }
            }
        }
        let structure = Structure {
            hears: vec![Vec::new(); blocks.len()],
            neighbours: vec![Vec::new(); blocks.len()],
            blocks,
            first_input,
        };
        let skipped = system.order_hints.frames.iter().map(|frame| frame.plain()).collect();
        let mut survey =
            Survey { circuit: &system.circuit, structure, owners, writers: Vec::new(), skipped };
        survey.find_writers();
        for wire in
            [system.behaviour.transition_wires(), system.behaviour.assumption_wires()].concat()
        {
            limits.poll()?;
            survey.connect(wire, &[]);
        }
        let mut structure = survey.structure;
        structure.hears.iter_mut().chain(&mut structure.neighbours).for_each(drop_repeats);
        Ok(structure)
    }

    fn join(&mut self, a: Vertex, b: Vertex) {
        if a != b {
            self.neighbours[a].push(b);
            self.neighbours[b].push(a);
        }
    }

    pub fn len(&self) -> usize {
        self.hears.len()
    }
}

impl Survey<'_> {
    fn find_writers(&mut self) {
        for gate in self.circuit.gates() {
            let own = if let Gate::Bit(Bit::Next(bit)) = *gate {
                Writers::One(self.owners[0][bit])
            } else {
                Writers::None
            };
            let all = gate.operands().iter().fold(own, |all, operand| {
                match (all, self.writers[operand.gate()]) {
                    (Writers::None, other) | (other, Writers::None) => other,
                    (a, b) => {
                        if a == b {
                            a
                        } else {
                            Writers::Several
                        }
                    }
                }
            });
            self.writers.push(all);
        }
    }

    fn vertices_in(&self, wires: &[Wire]) -> Vec<Vertex> {
        let owner = |wire: Wire| match *self.circuit.gate(wire) {
            Gate::Bit(Bit::State(bit) | Bit::Next(bit)) => Some(self.owners[0][bit]),
            Gate::Bit(Bit::Input(bit)) => Some(self.owners[1][bit]),
            _ => None,
        };
        let mut vertices: Vec<Vertex> =
            self.circuit.cone(wires).into_iter().filter_map(owner).collect();
        drop_repeats(&mut vertices);
        vertices
    }

    /// Takes a constraint on several next values apart, down to those on one, each of which hears
    /// the `conditions` that it stands under.
    fn connect(&mut self, wire: Wire, conditions: &[Vertex]) {
        if self.skipped.contains(&wire.plain()) {
            return;
        }
        let operands = self.circuit.gate(wire).operands();
        let is_small = |survey: &Self| {
            operands.iter().all(|operand| survey.writers[operand.gate()] != Writers::Several)
                && operands.len() <= 2
        };
        match self.writers[wire.gate()] {
            Writers::One(writer) => {
                for &speaker in self
                    .vertices_in(&[wire])
                    .iter()
                    .chain(conditions)
                    .filter(|&&speaker| speaker != writer)
                {
                    self.structure.hears[writer].push(speaker);
                    self.structure.join(writer, speaker);
                }
            }
            Writers::Several if !is_small(self) => {
                self.skipped.insert(wire.plain());
                let (tests, effects): (Vec<Wire>, Vec<Wire>) = operands
                    .iter()
                    .partition(|operand| self.writers[operand.gate()] == Writers::None);
                let inner: Vec<Vertex> = self
                    .vertices_in(&tests)
                    .into_iter()
                    .chain(conditions.iter().copied())
                    .take(MOST_CONDITIONS)
                    .collect();
                effects.into_iter().for_each(|effect| deeper(|| self.connect(effect, &inner)));
            }
            _ => self
                .vertices_in(&[wire])
                .windows(2)
                .for_each(|pair| self.structure.join(pair[0], pair[1])),
        }
    }
}
