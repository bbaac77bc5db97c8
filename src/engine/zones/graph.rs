//! The pairs of a discrete state and a zone that a search has found.

use super::Numbered;
use super::automaton::{StateId, Transition};
use super::orbits::{Order, Twins};
use super::zone::Zone;

/// A transition between two vertices.
#[derive(Clone, Copy)]
pub struct Link {
    pub source: u32,
    pub target: u32,
    pub transition: Transition,
    /// The number of the order into which the instances were then put.
    pub order: u32,
    pub is_repeated: bool,
}

pub struct Vertex {
    pub state: StateId,
    /// In a guided search, how far along the guide it is.
    pub position: u32,
    pub zone: Zone,
    /// By which it was found.
    pub link: Option<Link>,
    /// A later vertex whose zone includes this one's.
    pub covered_by: Option<u32>,
    pub is_expanded: bool,
    /// Known once it is expanded.
    pub twins: Twins,
}

#[derive(Default)]
pub struct ZoneGraph {
    pub vertices: Vec<Vertex>,
    /// All links, if the search is for cycles. None of their ends is covered.
    pub links: Vec<Link>,
    pub orders: Numbered<Order>,
    /// The vertex at which the search ended early.
    pub goal: Option<u32>,
    /// The fair cycle with which it ended.
    pub cycle: Option<Vec<Link>>,
    /// It ended because it had too many vertices.
    pub is_cut_short: bool,
}

impl ZoneGraph {
    pub fn path_to(&self, vertex: u32) -> Vec<Link> {
        let link_to = |vertex: u32| self.vertices[vertex as usize].link;
        let backward = std::iter::successors(link_to(vertex), |link| link_to(link.source));
        let mut path: Vec<Link> = backward.collect();
        path.reverse();
        path
    }

    /// Leaves out the links from covered vertices, and redirects those to them.
    pub fn skip_covered(&mut self) {
        let mut heirs: Vec<u32> = (0..self.vertices.len() as u32).collect();
        for (position, vertex) in self.vertices.iter().enumerate().rev() {
            heirs[position] =
                vertex.covered_by.map_or(heirs[position], |later| heirs[later as usize]);
        }
        self.links.retain(|link| heirs[link.source as usize] == link.source);
        self.links.iter_mut().for_each(|link| link.target = heirs[link.target as usize]);
    }
}
