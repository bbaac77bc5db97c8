//! A private copy of the live nodes, in which two adjacent variables can be swapped in place as
//! sifting requires.
//!
//! OxiDD can swap levels too, but pays for atomic reference counts and aborts if it runs out of
//! nodes. Here each variable has a plain list of its nodes and no unique table. A swap reads two
//! lists in order, and hashes only the nodes of the variable that sinks, and only if any must change.
//!
//! Invariant: every node is reachable from a root, and its high link is not complemented.

use super::Var;

/// A node's index, doubled, plus one if it is complemented. Node 0 is true.
pub type ForestLink = u32;

#[derive(Clone, Copy, Default)]
struct ForestNode {
    links: [ForestLink; 2],
    references: u32,
}

/// A node in a variable's list. It repeats the links, so that a pass over the list stays in it.
#[derive(Clone, Copy)]
struct Listed {
    index: u32,
    links: [ForestLink; 2],
}

pub struct Forest {
    nodes: Vec<ForestNode>,
    /// By node. It is read far more often than the rest of a node.
    vars: Vec<u32>,
    free: Vec<u32>,
    /// By variable.
    lists: Vec<Vec<Listed>>,
    moved: Vec<Listed>,
    /// During a swap, a hash table of the sinking variable's nodes: each position in its list, plus one.
    slots: Vec<u32>,
    /// Nodes visited by swaps so far.
    pub work: u64,
}

impl Forest {
    pub fn new(vars: usize) -> Forest {
        Forest {
            nodes: vec![ForestNode::default()],
            vars: vec![u32::MAX],
            free: Vec::new(),
            lists: vec![Vec::new(); vars],
            moved: Vec::new(),
            slots: Vec::new(),
            work: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.nodes.len() - 1 - self.free.len()
    }

    pub fn width(&self, var: Var) -> usize {
        self.lists[var.index()].len()
    }

    pub fn index_bound(&self) -> usize {
        self.nodes.len()
    }

    /// The nodes of `var`, each with its index and links.
    pub fn nodes_of(&self, var: Var) -> impl Iterator<Item = (usize, [ForestLink; 2])> {
        self.lists[var.index()].iter().map(|node| (node.index as usize, node.links))
    }

    #[inline]
    pub fn retain(&mut self, link: ForestLink) {
        let node = &mut self.nodes[link as usize / 2];
        node.references = node.references.wrapping_add(1);
    }

    #[inline]
    fn release(&mut self, link: ForestLink) {
        let node = &mut self.nodes[link as usize / 2];
        node.references = node.references.wrapping_sub(1);
    }

    /// Adds a node that the forest does not have. The caller must retain it, or link to it.
    #[inline]
    pub fn add(&mut self, var: Var, links: [ForestLink; 2]) -> ForestLink {
        let index = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(ForestNode::default());
            self.vars.push(0);
            self.nodes.len() as u32 - 1
        });
        self.define(index, var, links);
        2 * index
    }

    #[inline]
    fn define(&mut self, index: u32, var: Var, links: [ForestLink; 2]) {
        (self.vars[index as usize], self.nodes[index as usize].links) = (var.0, links);
        self.lists[var.index()].push(Listed { index, links });
        self.retain(links[0]);
        self.retain(links[1]);
    }

    /// The slot that holds the node of `var` with these links, or the empty one where it belongs.
    #[inline]
    fn slot(&self, var: Var, links: [ForestLink; 2]) -> usize {
        let (list, mask) = (&self.lists[var.index()], self.slots.len() - 1);
        let key = u64::from(links[0]) << 32 | u64::from(links[1]);
        let mut slot =
            (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - self.slots.len().ilog2())) as usize;
        while self.slots[slot] != 0 && list[self.slots[slot] as usize - 1].links != links {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[inline]
    fn find_or_add(&mut self, var: Var, low: ForestLink, high: ForestLink) -> ForestLink {
        if low == high {
            return low;
        }
        let sign = high & 1;
        let links = [low ^ sign, high ^ sign];
        let slot = self.slot(var, links);
        if self.slots[slot] == 0 {
            self.add(var, links);
            self.slots[slot] = self.width(var) as u32;
        }
        2 * self.lists[var.index()][self.slots[slot] as usize - 1].index + sign
    }

    #[inline]
    fn branches(&self, link: ForestLink, var: Var) -> [ForestLink; 2] {
        if self.vars[link as usize / 2] != var.0 {
            return [link; 2];
        }
        let [low, high] = self.nodes[link as usize / 2].links;
        [low ^ (link & 1), high ^ (link & 1)]
    }

    /// Moves `lower`, which stands directly below `upper`, above it. Every link keeps its meaning.
    pub fn swap(&mut self, upper: Var, lower: Var) {
        let Forest { lists, vars, moved, .. } = self;
        self.work += lists[upper.index()].len() as u64 + 4;
        lists[upper.index()].retain(|node| {
            let [low, high] = node.links;
            let reads_lower =
                (vars[low as usize / 2] == lower.0) | (vars[high as usize / 2] == lower.0);
            if reads_lower {
                moved.push(*node);
            }
            !reads_lower
        });
        if moved.is_empty() {
            return;
        }
        let (staying, old_lower) = (self.width(upper), self.width(lower));
        self.work += (staying + old_lower + 4 * self.moved.len()) as u64;
        self.slots.clear();
        self.slots.resize((2 * (staying + 2 * self.moved.len())).next_power_of_two(), 0);
        for position in 0..staying {
            let slot = self.slot(upper, self.lists[upper.index()][position].links);
            self.slots[slot] = position as u32 + 1;
        }
        while let Some(Listed { index, links: [low, high] }) = self.moved.pop() {
            let (lows, highs) = (self.branches(low, lower), self.branches(high, lower));
            let links = [
                self.find_or_add(upper, lows[0], highs[0]),
                self.find_or_add(upper, lows[1], highs[1]),
            ];
            self.define(index, lower, links);
            self.release(low);
            self.release(high);
        }
        // Only nodes of `lower` can die, since the new nodes link to all that those linked to.
        let mut list = std::mem::take(&mut self.lists[lower.index()]);
        list.retain(|node| {
            let is_alive = self.nodes[node.index as usize].references > 0;
            if !is_alive {
                self.free.push(node.index);
                self.release(node.links[0]);
                self.release(node.links[1]);
            }
            is_alive
        });
        self.lists[lower.index()] = list;
        // A variable is wide at some time, and would keep that room for good.
        for var in [upper, lower] {
            let list = &mut self.lists[var.index()];
            if list.capacity() > 4 * list.len() + 256 {
                list.shrink_to(2 * list.len());
            }
        }
    }
}
