//! The computed table, which remembers the results of recursive operations. It is direct-mapped, so
//! a new result overwrites an older one, and it can grow while an operation runs.

use super::store::{BddEdge, prefetch};
use crate::base::huge_pages::prefer_huge_pages;

#[derive(Clone, Copy)]
pub enum CachedOp {
    And = 1,
    Xor,
    Ite,
    AndExists,
    Disjoint,
    Reads,
    Shift,
    // From here on the second operand is the first cell of a conjunction, not an edge.
    Successors = 16,
    Predecessors,
    Descendants,
    Ancestors,
    ExistsGlobally,
}

const OP_BITS: u32 = 7 << 28;
const INDEX_BITS: u32 = (1 << 28) - 1;

/// Three operands, with the operation in the spare bits of the first two. Never all zero.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key([u32; 3]);

impl Key {
    #[inline(always)]
    pub fn new(op: CachedOp, first: BddEdge, second: u32, third: BddEdge) -> Key {
        let op = op as u32;
        Key([first.0 | (op & 7) << 28, second | (op >> 3) << 28, third.0])
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        let [a, b, c] = self.0.map(u64::from);
        (a << 32 | b)
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            .rotate_left(29)
            .wrapping_add(c)
            .wrapping_mul(0xD6E8_FEB8_6659_FD93)
    }

    fn names_a_cell(self) -> bool {
        (self.0[1] & OP_BITS) >> 28 >= CachedOp::Successors as u32 >> 3
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct CacheEntry {
    key: Key,
    result: u32,
}

pub struct ComputedTable {
    entries: Vec<CacheEntry>,
    shift: u32,
}

impl ComputedTable {
    pub const ENTRY_BYTES: usize = size_of::<CacheEntry>();

    pub fn new(entries: usize) -> ComputedTable {
        debug_assert!(entries.is_power_of_two());
        ComputedTable { entries: vec![CacheEntry::default(); entries], shift: 64 - entries.ilog2() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline(always)]
    fn slot(&self, key: Key) -> usize {
        (key.hash() >> self.shift) as usize
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<BddEdge> {
        let entry = &self.entries[self.slot(key)];
        (entry.key == key).then_some(BddEdge(entry.result))
    }

    /// For a look-up that will soon follow.
    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        prefetch(&self.entries[self.slot(key)]);
    }

    #[inline(always)]
    pub fn put(&mut self, key: Key, result: BddEdge) {
        let slot = self.slot(key);
        self.entries[slot] = CacheEntry { key, result: result.0 };
    }

    /// A slot is the top bits of a hash, so the entries move in order and none is lost.
    pub fn double(&mut self) {
        let old_len = self.len();
        let mut entries = Vec::with_capacity(2 * old_len);
        prefer_huge_pages(&entries);
        entries.resize(2 * old_len, CacheEntry::default());
        let old = std::mem::replace(&mut self.entries, entries);
        self.shift -= 1;
        for entry in old.into_iter().filter(|entry| entry.key != Key::default()) {
            self.put(entry.key, BddEdge(entry.result));
        }
    }

    pub fn clear(&mut self) {
        self.entries.fill(CacheEntry::default());
    }

    /// Forgets the results that mention a freed node, or any cell if those were dropped.
    pub fn sweep(&mut self, alive: &[bool], cells_kept: bool) {
        let lives = |word: u32| alive[(word & INDEX_BITS) as usize];
        for entry in &mut self.entries {
            let [first, second, third] = entry.key.0;
            let second_lives = if entry.key.names_a_cell() { cells_kept } else { lives(second) };
            if !(second_lives && lives(first) && lives(third) && lives(entry.result)) {
                *entry = CacheEntry::default();
            }
        }
    }
}
