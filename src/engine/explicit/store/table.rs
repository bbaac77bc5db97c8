//! A hash set with open addressing and linear probing, which holds nothing but its keys' bytes.
//!
//! Invariant: a slot of zeros is free. The key that is all zeros is recorded in a flag instead.

use crate::engine::explicit::packing::{StateSize, hash};

/// The number of keys whose slots are prefetched together.
pub const LOOKAHEAD: usize = 16;

/// A table grows by a quarter, so a large one is never less than two thirds full.
pub fn next_capacity(len: usize, capacity: usize) -> Option<usize> {
    (100 * len >= 84 * capacity)
        .then(|| if capacity < 1 << 14 { (2 * capacity).max(8) } else { capacity + capacity / 4 })
}

/// The upper bits of a hash have picked the shard.
#[inline]
pub fn home(hash: u64, capacity: usize) -> usize {
    ((u128::from(hash << 16) * capacity as u128) >> 64) as usize
}

#[derive(Clone)]
pub struct Table {
    size: StateSize,
    /// A slot of zeros is free.
    slots: Vec<u8>,
    capacity: usize,
    zeros: Vec<u64>,
    has_zeros: bool,
    pub len: usize,
}

impl Table {
    pub fn new(size: StateSize) -> Table {
        Table {
            size,
            slots: Vec::new(),
            capacity: 0,
            zeros: vec![0; size.words],
            has_zeros: false,
            len: 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.slots.len() as u64
    }

    /// Touches the slots that will be needed, so that their cache misses overlap.
    #[inline]
    pub fn prefetch(&self, hashes: impl Iterator<Item = u64>) {
        let first = |hash: u64| {
            self.slots.get(home(hash, self.capacity) * self.size.bytes).copied().unwrap_or_default()
        };
        std::hint::black_box(hashes.map(first).fold(0, u8::wrapping_add));
    }

    /// The error is the offset of the free slot in which it belongs.
    #[inline]
    fn find(&self, key: &[u64]) -> Result<(), usize> {
        let (width, mut slot) = (self.size.bytes, home(hash(key), self.capacity));
        loop {
            let bytes = &self.slots[slot * width..];
            let first = crate::engine::explicit::packing::word_at(bytes, width);
            if first == key[0] && (width <= 8 || self.size.is_at(bytes, key)) {
                return Ok(());
            } else if first == 0 && (width <= 8 || self.size.is_at(bytes, &self.zeros)) {
                return Err(slot * width);
            }
            slot = if slot + 1 == self.capacity { 0 } else { slot + 1 };
        }
    }

    pub fn contains(&self, key: &[u64]) -> bool {
        if key.iter().all(|&word| word == 0) {
            self.has_zeros
        } else {
            self.capacity > 0 && self.find(key).is_ok()
        }
    }

    /// Says whether it is new.
    #[inline]
    pub fn insert(&mut self, key: &[u64]) -> bool {
        if key.iter().all(|&word| word == 0) {
            return !std::mem::replace(&mut self.has_zeros, true);
        } else if let Some(capacity) = next_capacity(self.len, self.capacity) {
            self.grow(capacity);
        }
        let Err(offset) = self.find(key) else { return false };
        self.put(offset, key);
        self.len += 1;
        true
    }

    /// The slot is all zeros, and so is the key beyond its last byte, so whole words can be merged
    /// in.
    #[inline]
    fn put(&mut self, offset: usize, key: &[u64]) {
        for (bytes, word) in self.slots[offset..].as_chunks_mut::<8>().0.iter_mut().zip(key) {
            *bytes = (u64::from_le_bytes(*bytes) | word).to_le_bytes();
        }
    }

    #[cold]
    fn grow(&mut self, capacity: usize) {
        let mut larger = Table {
            slots: vec![0; capacity * self.size.bytes + 8],
            capacity,
            zeros: self.zeros.clone(),
            ..*self
        };
        self.for_each(|key| larger.find(key).unwrap_or_else(|offset| larger.put(offset, key)));
        *self = larger;
    }

    pub fn for_each(&self, mut visit: impl FnMut(&[u64])) {
        let mut key = self.zeros.clone();
        if self.has_zeros {
            visit(&key);
        }
        for slot in 0..self.capacity {
            self.size.read(&self.slots[slot * self.size.bytes..], &mut key);
            if key.iter().any(|&word| word != 0) {
                visit(&key);
            }
        }
    }
}
