//! The nodes of quasi-reduced multi-valued decision diagrams (Kam and others, 1998).
//!
//! A node stands for a set of values of the variables from its level down. It lists only the values
//! that have a non-empty child, and each child lies exactly one level lower. So a variable needs no
//! known bound. Invariant: no two nodes are equal, so equal sets have equal numbers.

use crate::base::huge_pages;

/// The position of a node's header among the branches.
pub type Node = u32;

pub const EMPTY: Node = 0;
/// The node below the last level. As a bound on an operation's result it also stands for no bound.
pub const FULL: Node = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub value: i32,
    pub child: Node,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    hash: u32,
    node: Node,
}

pub struct Nodes {
    /// Each node is a header, which holds its number of branches and its level, and then its
    /// branches in rising order.
    branches: Vec<Branch>,
    /// The unique table, with linear probing.
    buckets: Vec<Bucket>,
    count: usize,
}

fn hash_of(branches: &[Branch]) -> u32 {
    let mix = |hash: u64, branch: &Branch| {
        let word = u64::from(branch.child) << 32 | u64::from(branch.value as u32);
        (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let hash = branches.iter().fold(0, mix);
    ((hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// Like a binary search. A counter mostly has all values from its least, so that place is tried first.
#[inline]
pub fn position_of(value: i32, branches: &[Branch]) -> Result<usize, usize> {
    let guess = branches.first().map_or(0, |first| value.wrapping_sub(first.value) as usize);
    match branches.get(guess) {
        Some(branch) if branch.value == value => Ok(guess),
        _ => branches.binary_search_by_key(&value, |branch| branch.value),
    }
}

impl Nodes {
    pub fn new(levels: usize) -> Nodes {
        let terminal = Branch { value: 0, child: levels as u32 };
        Nodes { branches: vec![terminal; 2], buckets: vec![Bucket::default(); 1 << 8], count: 0 }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.branches) + size_of_val(&*self.buckets)
    }

    #[inline]
    pub fn level(&self, node: Node) -> usize {
        self.branches[node as usize].child as usize
    }

    /// Where a node's branches are, for [`Nodes::at`]. They stay there while nodes are added.
    #[inline]
    pub fn positions(&self, node: Node) -> std::ops::Range<usize> {
        let first = node as usize + 1;
        first..first + self.branches[node as usize].value as usize
    }

    #[inline]
    pub fn at(&self, position: usize) -> Branch {
        self.branches[position]
    }

    #[inline]
    pub fn branches(&self, node: Node) -> &[Branch] {
        &self.branches[self.positions(node)]
    }

    #[inline]
    pub fn child(&self, node: Node, value: i32) -> Node {
        if node <= FULL {
            return node;
        }
        let branches = self.branches(node);
        position_of(value, branches).map_or(EMPTY, |position| branches[position].child)
    }

    /// The node with these branches, which are sorted and lead to no empty set.
    pub fn intern(&mut self, branches: &[Branch]) -> Node {
        let Some(first) = branches.first() else { return EMPTY };
        let (hash, mask) = (hash_of(branches), self.buckets.len() - 1);
        let mut position = hash as usize & mask;
        while self.buckets[position].node != EMPTY {
            let bucket = self.buckets[position];
            if bucket.hash == hash && self.branches(bucket.node) == branches {
                return bucket.node;
            }
            position = (position + 1) & mask;
        }
        let (node, level) = (self.branches.len() as Node, self.level(first.child) - 1);
        if self.branches.capacity() - self.branches.len() <= branches.len() {
            let mut larger = huge_pages::with_capacity(2 * (self.branches.len() + branches.len()));
            larger.extend_from_slice(&self.branches);
            self.branches = larger;
        }
        self.branches.push(Branch { value: branches.len() as i32, child: level as u32 });
        self.branches.extend_from_slice(branches);
        self.buckets[position] = Bucket { hash, node };
        self.count += 1;
        if 3 * self.count > 2 * self.buckets.len() {
            self.grow_table();
        }
        node
    }

    #[cold]
    fn grow_table(&mut self) {
        let mut larger = huge_pages::filled::<Bucket>(2 * self.buckets.len());
        let mask = larger.len() - 1;
        for &bucket in self.buckets.iter().filter(|bucket| bucket.node != EMPTY) {
            let mut position = bucket.hash as usize & mask;
            while larger[position].node != EMPTY {
                position = (position + 1) & mask;
            }
            larger[position] = bucket;
        }
        self.buckets = larger;
    }

    /// A copying collection (Cheney, 1970): keeps what `roots` lead to, and renumbers them.
    pub fn keep_only<'a>(&mut self, roots: impl Iterator<Item = &'a mut Node>) {
        let mut old = std::mem::replace(self, Nodes::new(self.level(FULL))).branches;
        roots.for_each(|root| *root = self.moved(&mut old, *root));
    }

    /// A node that has been copied has no branches, and its header holds its new number.
    fn moved(&mut self, old: &mut [Branch], node: Node) -> Node {
        let (header, first) = (old[node as usize], node as usize + 1);
        if node <= FULL {
            return node;
        } else if header.value == 0 {
            return header.child;
        }
        let positions = first..first + header.value as usize;
        for position in positions.clone() {
            old[position].child = self.moved(old, old[position].child);
        }
        let copy = self.intern(&old[positions]);
        old[node as usize] = Branch { value: 0, child: copy };
        copy
    }
}
