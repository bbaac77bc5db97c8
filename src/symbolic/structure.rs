//! Who hears whom: the graph over a system's variables from which an order is chosen.

use crate::limits::{Limits, Result};
use crate::system::{Bit, System, Wire};

/// The state variables come first, then the inputs.
pub type Vertex = usize;

pub struct Structure {
    /// The vertices that each one's next value depends on.
    pub hears: Vec<Vec<Vertex>>,
    /// Those that it hears, is heard by, or shares a constraint with.
    pub neighbours: Vec<Vec<Vertex>>,
    pub first_input: Vertex,
}

impl Structure {
    pub fn of(system: &System, limits: &Limits) -> Result<Structure> {
        let first_input = system.variables.len();
        let vertices = first_input + system.inputs.len();
        let mut structure = Structure {
            hears: vec![Vec::new(); vertices],
            neighbours: vec![Vec::new(); vertices],
            first_input,
        };
        for &wire in system
            .components
            .iter()
            .chain(system.assumptions.iter().map(|assumption| &assumption.0))
        {
            limits.poll()?;
            structure.connect(system, wire);
        }
        for list in structure.hears.iter_mut().chain(&mut structure.neighbours) {
            list.sort_unstable();
            list.dedup();
        }
        Ok(structure)
    }

    fn connect(&mut self, system: &System, wire: Wire) {
        let (mut written, mut read) = (Vec::new(), Vec::new());
        for bit in system.circuit.support(wire) {
            let owner = |variables: &[crate::system::Variable], bit: usize| {
                variables.partition_point(|v| v.bits.end <= bit)
            };
            match bit {
                Bit::Next(bit) => written.push(owner(&system.variables, bit)),
                Bit::State(bit) => read.push(owner(&system.variables, bit)),
                Bit::Input(bit) => read.push(self.first_input + owner(&system.inputs, bit)),
            }
        }
        written.dedup();
        read.dedup();
        if let [writer] = written[..] {
            for speaker in read.into_iter().filter(|&speaker| speaker != writer) {
                self.hears[writer].push(speaker);
                self.join(writer, speaker);
            }
        } else {
            for pair in [written, read].iter().flat_map(|list| list.windows(2)) {
                self.join(pair[0], pair[1]);
            }
        }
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
