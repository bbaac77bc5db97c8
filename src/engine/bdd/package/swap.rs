//! A private copy of the live nodes, in which two adjacent variables can be swapped in place as
//! sifting requires.
//!
//! OxiDD can swap levels too, but pays for atomic reference counts and aborts if it runs out of
//! nodes.
//!
//! Invariant: every node is reachable from a root, and its high link is not complemented.

use super::Var;

/// A node's index, doubled, plus one if it is complemented. Node 0 is true.
pub type ForestLink = u32;

const NONE: u32 = 0;

#[derive(Clone, Copy, Default)]
struct ForestNode {
    var: u32,
    links: [ForestLink; 2],
    next_in_bucket: u32,
    references: u32,
}

#[derive(Clone, Default)]
struct UniqueTable {
    buckets: Vec<u32>,
    len: usize,
}

impl UniqueTable {
    fn bucket(&self, [low, high]: [ForestLink; 2]) -> usize {
        let hash = (u64::from(low) << 32 | u64::from(high)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (hash >> 32) as usize & (self.buckets.len() - 1)
    }
}

pub struct Forest {
    nodes: Vec<ForestNode>,
    free: Vec<u32>,
    /// By variable.
    tables: Vec<UniqueTable>,
    moved: Vec<u32>,
    /// Nodes visited by swaps so far.
    pub work: u64,
}

impl Forest {
    pub fn new(vars: usize) -> Forest {
        Forest {
            nodes: vec![ForestNode { var: u32::MAX, ..ForestNode::default() }],
            free: Vec::new(),
            tables: vec![UniqueTable { buckets: vec![NONE; 2], len: 0 }; vars],
            moved: Vec::new(),
            work: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.nodes.len() - 1 - self.free.len()
    }

    pub fn width(&self, var: Var) -> usize {
        self.tables[var.index()].len
    }

    pub fn index_bound(&self) -> usize {
        self.nodes.len()
    }

    /// The nodes of `var`, each with its index and links.
    pub fn nodes_of(&self, var: Var) -> impl Iterator<Item = (usize, [ForestLink; 2])> {
        let present = |index: u32| (index != NONE).then_some(index as usize);
        let chain = move |&first: &u32| {
            std::iter::successors(present(first), move |&i| present(self.nodes[i].next_in_bucket))
        };
        self.tables[var.index()].buckets.iter().flat_map(chain).map(|i| (i, self.nodes[i].links))
    }

    pub fn retain(&mut self, link: ForestLink) {
        let node = &mut self.nodes[link as usize / 2];
        node.references = node.references.wrapping_add(1);
    }

    /// Finds or adds a node. The caller must retain it, or link to it.
    pub fn node(&mut self, var: Var, [low, high]: [ForestLink; 2]) -> ForestLink {
        if low == high {
            return low;
        }
        let sign = high & 1;
        let links = [low ^ sign, high ^ sign];
        let table = &self.tables[var.index()];
        let mut index = table.buckets[table.bucket(links)];
        while index != NONE {
            let node = &self.nodes[index as usize];
            if node.links == links {
                return 2 * index + sign;
            }
            index = node.next_in_bucket;
        }
        let index = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(ForestNode::default());
            self.nodes.len() as u32 - 1
        });
        self.nodes[index as usize].references = 0;
        self.link_in(index, var, links);
        2 * index + sign
    }

    fn link_in(&mut self, index: u32, var: Var, links: [ForestLink; 2]) {
        let table = &mut self.tables[var.index()];
        let bucket = table.bucket(links);
        let node = &mut self.nodes[index as usize];
        (node.var, node.links) = (var.0, links);
        node.next_in_bucket = std::mem::replace(&mut table.buckets[bucket], index);
        table.len += 1;
        if table.len > table.buckets.len() {
            self.resize(var);
        }
        links.into_iter().for_each(|link| self.retain(link));
    }

    fn resize(&mut self, var: Var) {
        let table = &mut self.tables[var.index()];
        let buckets = vec![NONE; (table.len + 2).next_power_of_two()];
        for mut index in std::mem::replace(&mut table.buckets, buckets) {
            while index != NONE {
                let node = &mut self.nodes[index as usize];
                let bucket = table.bucket(node.links);
                let first = std::mem::replace(&mut table.buckets[bucket], index);
                index = std::mem::replace(&mut node.next_in_bucket, first);
            }
        }
    }

    fn release(&mut self, link: ForestLink) {
        let index = link / 2;
        let node = &mut self.nodes[index as usize];
        node.references = node.references.wrapping_sub(1);
        if node.references != 0 || index == 0 {
            return;
        }
        let ForestNode { var, links, next_in_bucket, .. } = *node;
        let table = &mut self.tables[var as usize];
        let bucket = table.bucket(links);
        table.len -= 1;
        let mut before = table.buckets[bucket];
        if before == index {
            table.buckets[bucket] = next_in_bucket;
        } else {
            while self.nodes[before as usize].next_in_bucket != index {
                before = self.nodes[before as usize].next_in_bucket;
            }
            self.nodes[before as usize].next_in_bucket = next_in_bucket;
        }
        self.free.push(index);
        links.into_iter().for_each(|link| self.release(link));
    }

    fn branches(&self, link: ForestLink, var: Var) -> [ForestLink; 2] {
        let node = &self.nodes[link as usize / 2];
        if node.var == var.0 { node.links.map(|branch| branch ^ (link & 1)) } else { [link; 2] }
    }

    /// Moves `lower`, which stands directly below `upper`, above it. Every link keeps its meaning.
    pub fn swap(&mut self, upper: Var, lower: Var) {
        let table = &mut self.tables[upper.index()];
        self.work += table.len as u64 + 4;
        for bucket in &mut table.buckets {
            let mut index = std::mem::replace(bucket, NONE);
            while index != NONE {
                let ForestNode { links, next_in_bucket, .. } = self.nodes[index as usize];
                if links.iter().any(|&link| self.nodes[link as usize / 2].var == lower.0) {
                    self.moved.push(index);
                } else {
                    self.nodes[index as usize].next_in_bucket = std::mem::replace(bucket, index);
                }
                index = next_in_bucket;
            }
        }
        table.len -= self.moved.len();
        self.work += 4 * self.moved.len() as u64;
        while let Some(index) = self.moved.pop() {
            let old = self.nodes[index as usize].links;
            let [low, high] = old.map(|link| self.branches(link, lower));
            let links = [0, 1].map(|value| self.node(upper, [low[value], high[value]]));
            self.link_in(index, lower, links);
            old.into_iter().for_each(|link| self.release(link));
        }
        for var in [upper, lower] {
            let table = &self.tables[var.index()];
            if table.buckets.len() > 4 * table.len + 8 {
                self.resize(var);
            }
        }
    }
}
