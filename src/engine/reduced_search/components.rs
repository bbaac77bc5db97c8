//! Finds the fair cycles of a product, by its strongly connected components (Gabow, "Path-based
//! depth-first search for strong and biconnected components", 2000).
//!
//! If a component triggers a Streett pair and does not answer it, the triggering steps are *banned*,
//! and what is left is split again (Latvala and Heljanko, "Coping with strong fairness", 2000).

use std::collections::VecDeque;

use super::fairness::Tally;
use super::meter::Result;
use super::product::{Node, Product};
use crate::base::limits::deeper;

const UNVISITED: u32 = 0;
const CLOSED: u32 = u32::MAX;

/// Nodes through which one cycle is accepted and fair, or one node in a final phase.
pub struct FairPart {
    pub nodes: Vec<Node>,
    /// The steps that trigger these pairs are no part of it.
    pub banned: Vec<usize>,
}

/// By phase and state: unvisited, closed, or 1 plus the position among the open nodes.
struct Marks(Vec<Vec<u32>>);

impl Marks {
    #[inline]
    fn get(&self, node: Node) -> u32 {
        self.0[node.phase as usize].get(node.state as usize).copied().unwrap_or(UNVISITED)
    }

    #[inline]
    fn set(&mut self, node: Node, mark: u32) {
        let (marks, state) = (&mut self.0[node.phase as usize], node.state as usize);
        if state >= marks.len() {
            marks.resize(state + 1, UNVISITED);
        }
        marks[state] = mark;
    }
}

/// One depth-first search.
#[derive(Default)]
struct Stacks {
    /// The visited nodes whose components are not complete.
    open: Vec<Node>,
    /// Where each of those components starts in `open`.
    roots: Vec<u32>,
    /// Each node on the path, by its position in `open`, with the length of `pending` below it.
    path: Vec<(u32, usize)>,
    pending: Vec<Node>,
}

impl Stacks {
    /// For an arc to a node with this mark. If that is open, it closes a cycle.
    #[inline]
    fn merge_up_to(&mut self, mark: u32) {
        while self.roots.pop_if(|root| *root >= mark).is_some() {}
    }

    fn bytes(&self) -> usize {
        let nodes = size_of::<Node>() * (self.open.len() + self.pending.len());
        nodes + size_of_val(&self.roots[..]) + size_of_val(&self.path[..])
    }
}

/// A search that can pause. It must go on with the same product, whose graph may have grown.
pub struct ComponentSearch {
    marks: Marks,
    stacks: Stacks,
    /// Nodes on no accepted cycle, which are only passed through. They are marked as closed.
    transient: VecDeque<Node>,
    tally: Tally,
    wanted: usize,
    pub found: Vec<FairPart>,
}

/// Up to `wanted` fair parts, among the nodes that can be reached from `starts`.
pub fn fair_parts(
    starts: Vec<Node>,
    product: &mut Product<'_, '_>,
    wanted: usize,
) -> Result<Vec<FairPart>> {
    let mut search = ComponentSearch::new(starts, product, wanted);
    search.run(product, u64::MAX).map(|_| search.found)
}

impl ComponentSearch {
    pub fn new(starts: Vec<Node>, product: &Product<'_, '_>, wanted: usize) -> Self {
        ComponentSearch {
            marks: Marks(vec![Vec::new(); product.query.automaton.phases.len()]),
            stacks: Stacks { pending: starts, ..Stacks::default() },
            transient: VecDeque::new(),
            tally: product.query.fairness.tally(),
            wanted,
            found: Vec::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        let marks = self.marks.0.iter().map(|marks| size_of_val(&marks[..])).sum::<usize>();
        marks + self.stacks.bytes() + size_of::<Node>() * self.transient.len()
    }

    fn poll(&self, product: &Product<'_, '_>, stacks: impl Fn() -> usize) -> Result<()> {
        product.query.stepper.meter.poll(|| product.graph.bytes() + self.bytes() + stacks())
    }

    /// Says whether it has ended.
    pub fn run(&mut self, product: &mut Product<'_, '_>, until: u64) -> Result<bool> {
        let (meter, mut stacks) = (product.query.stepper.meter, std::mem::take(&mut self.stacks));
        loop {
            self.split(product, &mut stacks, &[], until)?;
            let is_idle = stacks.open.is_empty() && stacks.pending.is_empty();
            if self.found.len() == self.wanted || is_idle && self.transient.is_empty() {
                return Ok(true);
            } else if meter.work() >= until {
                self.stacks = stacks;
                return Ok(false);
            } else if let Some(node) = self.transient.pop_front() {
                self.poll(product, || 0)?;
                product.expand(node)?;
                self.visit_arcs(product, node, &[], &mut stacks);
            }
        }
    }

    /// `visit` gets each component that no arc leaves, and whether it has a fair part. Every phase
    /// must be one that may accept.
    pub fn for_each_bottom(
        mut self,
        product: &mut Product<'_, '_>,
        mut visit: impl FnMut(&Product<'_, '_>, &[Node], bool),
    ) -> Result<()> {
        let mut stacks = std::mem::take(&mut self.stacks);
        while let Some(start) = self.next_component(product, &mut stacks, &[], u64::MAX)? {
            let nodes = &stacks.open[start..];
            let stays_inside = |&node: &Node| {
                let mut leaves = false;
                product.for_each_arc(node, &[], |arc| leaves |= self.marks.get(arc.to) == CLOSED);
                !leaves
            };
            if nodes.iter().all(stays_inside) {
                self.refine(product, nodes, &[])?;
                visit(product, nodes, self.found.pop().is_some());
            }
            stacks.open.drain(start..).for_each(|node| self.marks.set(node, CLOSED));
        }
        Ok(())
    }

    fn split(
        &mut self,
        product: &mut Product<'_, '_>,
        stacks: &mut Stacks,
        banned: &[usize],
        until: u64,
    ) -> Result<()> {
        while self.found.len() < self.wanted
            && let Some(start) = self.next_component(product, stacks, banned, until)?
        {
            self.refine(product, &stacks.open[start..], banned)?;
            stacks.open.drain(start..).for_each(|node| self.marks.set(node, CLOSED));
        }
        Ok(())
    }

    /// Arcs to visited nodes are dealt with at once, which keeps `pending` short.
    #[inline]
    fn visit_arcs(
        &mut self,
        product: &Product<'_, '_>,
        node: Node,
        banned: &[usize],
        stacks: &mut Stacks,
    ) {
        product.query.stepper.meter.add(16 + 4 * product.graph.steps(node.state).len());
        product.for_each_arc(node, banned, |arc| match self.marks.get(arc.to) {
            UNVISITED if product.phase(arc.to).may_accept => stacks.pending.push(arc.to),
            UNVISITED => {
                self.marks.set(arc.to, CLOSED);
                self.transient.push_back(arc.to);
            }
            mark => stacks.merge_up_to(mark),
        });
    }

    /// Where it starts among the open nodes, which the caller must close. `None` at the end, and
    /// when the work has reached `until`.
    fn next_component(
        &mut self,
        product: &mut Product<'_, '_>,
        stacks: &mut Stacks,
        banned: &[usize],
        until: u64,
    ) -> Result<Option<usize>> {
        while product.query.stepper.meter.work() < until {
            let base = stacks.path.last().map_or(0, |top| top.1);
            let Some(node) = (stacks.pending.len() > base).then(|| stacks.pending.pop()).flatten()
            else {
                let Some((position, _)) = stacks.path.pop() else { break };
                if stacks.roots.pop_if(|root| *root == position).is_some() {
                    return Ok(Some(position as usize));
                }
                continue;
            };
            match self.marks.get(node) {
                UNVISITED => {
                    self.poll(product, || stacks.bytes())?;
                    let position = stacks.open.len() as u32;
                    self.marks.set(node, position + 1);
                    stacks.open.push(node);
                    stacks.roots.push(position);
                    stacks.path.push((position, stacks.pending.len()));
                    product.expand(node)?;
                    self.visit_arcs(product, node, banned, stacks);
                }
                mark => stacks.merge_up_to(mark),
            }
        }
        Ok(None)
    }

    /// Records the fair parts of a component whose nodes are open, while all their other successors
    /// are closed.
    fn refine(
        &mut self,
        product: &mut Product<'_, '_>,
        nodes: &[Node],
        banned: &[usize],
    ) -> Result<()> {
        let fairness = &product.query.fairness;
        self.tally.clear();
        for &node in nodes {
            self.poll(product, || size_of_val(nodes))?;
            product.for_each_arc(node, banned, |arc| {
                if self.marks.get(arc.to) != CLOSED {
                    self.tally.add(fairness, product.graph, [node.state, arc.event], arc.postponed);
                }
            });
        }
        if self.tally.postponed != 0 && !product.phase(nodes[0]).is_final {
            return Ok(());
        } else if self.tally.unanswered(fairness).next().is_none() {
            self.found.push(FairPart { nodes: nodes.to_vec(), banned: banned.to_vec() });
            return Ok(());
        } else if self.tally.is_hopeless(fairness) {
            return Ok(());
        }
        let banned = [banned, &Vec::from_iter(self.tally.unanswered(fairness))].concat();
        nodes.iter().for_each(|&node| self.marks.set(node, UNVISITED));
        let mut stacks = Stacks { pending: nodes.to_vec(), ..Stacks::default() };
        deeper(|| self.split(product, &mut stacks, &banned, u64::MAX))
    }
}
