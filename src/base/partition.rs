//! A partition of the numbers below some bound, for algorithms that refine one.

pub struct Partition {
    block_of: Vec<u32>,
    /// By element, where it stands among the members of its block.
    positions: Vec<u32>,
    members: Vec<Vec<u32>>,
}

impl Partition {
    /// Puts the elements with equal keys into one block. Blocks are numbered as they first occur.
    pub fn by_keys<K: std::hash::Hash + Eq>(keys: impl IntoIterator<Item = K>) -> Partition {
        let mut blocks = rustc_hash::FxHashMap::default();
        let mut partition =
            Partition { block_of: Vec::new(), positions: Vec::new(), members: Vec::new() };
        for (element, key) in (0..).zip(keys) {
            let block = *blocks.entry(key).or_insert(partition.members.len());
            partition.members.resize_with(blocks.len(), Vec::new);
            partition.block_of.push(block as u32);
            partition.positions.push(partition.members[block].len() as u32);
            partition.members[block].push(element);
        }
        partition
    }

    pub fn blocks(&self) -> usize {
        self.members.len()
    }

    pub fn block_of(&self, element: u32) -> u32 {
        self.block_of[element as usize]
    }

    pub fn members(&self, block: u32) -> &[u32] {
        &self.members[block as usize]
    }

    /// Moves `elements` into a new block and gives its number, in time linear in their count.
    pub fn split_off(&mut self, elements: Vec<u32>) -> u32 {
        let block = self.members.len() as u32;
        for (position, &element) in (0..).zip(&elements) {
            let earlier = &mut self.members[self.block_of[element as usize] as usize];
            let gap = self.positions[element as usize];
            earlier.swap_remove(gap as usize);
            if let Some(&moved) = earlier.get(gap as usize) {
                self.positions[moved as usize] = gap;
            }
            (self.block_of[element as usize], self.positions[element as usize]) = (block, position);
        }
        self.members.push(elements);
        block
    }
}
