//! Finds out that two networks differ only in hidden names and in the order of their declarations.
//!
//! Each becomes a labelled graph. Colour refinement with individualisation (McKay, "Practical graph
//! isomorphism", 1981) proposes a bijection, which is then checked arc by arc. There is no
//! backtracking, so an isomorphism may be missed, but none is claimed wrongly.

mod syntax_graph;

use std::collections::BTreeMap;

pub use syntax_graph::Observable;
use syntax_graph::SyntaxGraph;

use super::Network;
use crate::base::cancellation::checkpoint;
use crate::base::partition::Partition;

/// Each model comes with what is observed of it, in the same order for both. With `sees_inputs`,
/// inputs must keep their names.
pub fn are_isomorphic(models: [(&Network, &[Observable]); 2], sees_inputs: bool) -> bool {
    let [first, second] = models.map(|(model, kept)| SyntaxGraph::of(model, kept, sees_inputs));
    if (first.labels.len(), first.arcs.len()) != (second.labels.len(), second.arcs.len()) {
        return false;
    }
    let Some(image) = Colouring::new(&first, &second).bijection() else { return false };
    let mapped =
        |&(from, role, to): &(u32, u32, u32)| (image[from as usize], role, image[to as usize]);
    let (mut arcs, mut expected) = (Vec::from_iter(first.arcs.iter().map(mapped)), second.arcs);
    arcs.sort_unstable();
    expected.sort_unstable();
    let mut labelled = first.labels.iter().zip(&image);
    arcs == expected && labelled.all(|(label, &twin)| *label == second.labels[twin as usize])
}

/// A colouring of the disjoint union of two graphs.
struct Colouring {
    /// The vertices of the first graph are those below it.
    size: u32,
    /// By vertex: each neighbour, with the role and the direction of the arc as one number.
    neighbours: Vec<Vec<(u32, u32)>>,
    colours: Partition,
    /// The colours by which others are still to be split.
    splitters: Vec<u32>,
    is_splitter: Vec<bool>,
}

impl Colouring {
    fn new(first: &SyntaxGraph, second: &SyntaxGraph) -> Colouring {
        let size = first.labels.len() as u32;
        let mut neighbours = vec![Vec::new(); 2 * size as usize];
        for (graph, offset) in [(first, 0), (second, size)] {
            for &(from, role, to) in &graph.arcs {
                neighbours[(offset + from) as usize].push((offset + to, 2 * role));
                neighbours[(offset + to) as usize].push((offset + from, 2 * role + 1));
            }
        }
        let colours = Partition::by_keys(first.labels.iter().chain(&second.labels));
        let (splitters, is_splitter) =
            ((0..colours.blocks() as u32).collect(), vec![true; colours.blocks()]);
        Colouring { size, neighbours, colours, splitters, is_splitter }
    }

    fn add_splitter(&mut self, colour: u32) {
        self.is_splitter.resize(self.colours.blocks(), false);
        if !std::mem::replace(&mut self.is_splitter[colour as usize], true) {
            self.splitters.push(colour);
        }
    }

    fn is_balanced(&self, vertices: &[u32]) -> bool {
        2 * vertices.iter().filter(|&&vertex| vertex < self.size).count() == vertices.len()
    }

    /// Refines until the colouring is equitable. `None` once the graphs are seen to differ.
    fn refine(&mut self) -> Option<()> {
        while let Some(splitter) = self.splitters.pop() {
            checkpoint(0);
            self.is_splitter[splitter as usize] = false;
            let members = self.colours.members(splitter).iter();
            let mut arcs = Vec::from_iter(
                members.flat_map(|&vertex| &self.neighbours[vertex as usize]).copied(),
            );
            arcs.sort_unstable();
            let mut pieces: BTreeMap<u32, BTreeMap<Vec<u32>, Vec<u32>>> = BTreeMap::new();
            for of_vertex in arcs.chunk_by(|a, b| a.0 == b.0) {
                let (vertex, roles) = (of_vertex[0].0, of_vertex.iter().map(|arc| arc.1).collect());
                let of_colour = pieces.entry(self.colours.block_of(vertex)).or_default();
                of_colour.entry(roles).or_default().push(vertex);
            }
            for (colour, pieces) in pieces {
                pieces.values().all(|piece| self.is_balanced(piece)).then_some(())?;
                self.split(colour, pieces.into_values().collect());
            }
        }
        Some(())
    }

    /// As in Hopcroft's algorithm, the largest part need not become a splitter.
    fn split(&mut self, colour: u32, mut pieces: Vec<Vec<u32>>) {
        if pieces.iter().map(Vec::len).sum::<usize>() == self.colours.members(colour).len() {
            pieces.pop();
        }
        let mut parts = vec![colour];
        parts.extend(pieces.into_iter().map(|piece| self.colours.split_off(piece)));
        self.is_splitter.resize(self.colours.blocks(), false);
        if !self.is_splitter[colour as usize] {
            parts.sort_by_key(|&part| self.colours.members(part).len());
            parts.pop();
        }
        parts.into_iter().for_each(|part| self.add_splitter(part));
    }

    /// By vertex of the first graph, the one of the second that ends up with its colour.
    fn bijection(mut self) -> Option<Vec<u32>> {
        let mut image = Vec::with_capacity(self.size as usize);
        for vertex in 0..self.size {
            self.refine()?;
            let colour = self.colours.block_of(vertex);
            let members = self.colours.members(colour);
            let twin = *members.iter().find(|&&member| member >= self.size)?;
            self.split(colour, vec![vec![vertex, twin]]);
            image.push(twin - self.size);
        }
        Some(image)
    }
}
