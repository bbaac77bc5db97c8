//! The results of recent operations, in a direct-mapped table that grows as it is used.

use crate::base::huge_pages;

const FIRST_SIZE: usize = 1 << 10;

/// The operands, of which the first is never 0. The last also says which operation it is.
pub type Key = [u32; 3];

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Entry {
    key: Key,
    result: u32,
}

pub struct Cache {
    entries: Vec<Entry>,
    insertions: usize,
    pub most_bytes: usize,
}

impl Cache {
    pub fn new(most_bytes: usize) -> Cache {
        Cache { entries: vec![Entry::default(); FIRST_SIZE], insertions: 0, most_bytes }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.entries)
    }

    pub fn clear(&mut self) {
        *self = Cache::new(self.most_bytes);
    }

    #[inline]
    fn position(&self, [a, b, c]: Key) -> usize {
        let mixed = (u64::from(a) << 32 | u64::from(b)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = (mixed ^ mixed >> 32 ^ u64::from(c)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        (hash >> (64 - self.entries.len().trailing_zeros())) as usize
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<u32> {
        let entry = self.entries[self.position(key)];
        (entry.key == key).then_some(entry.result)
    }

    #[inline]
    pub fn insert(&mut self, key: Key, result: u32) {
        let position = self.position(key);
        self.entries[position] = Entry { key, result };
        self.insertions += 1;
        if 2 * self.insertions > self.entries.len() && 2 * self.bytes() <= self.most_bytes {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = huge_pages::filled(2 * self.entries.len());
        for entry in std::mem::replace(&mut self.entries, larger) {
            if entry.key[0] != 0 {
                let position = self.position(entry.key);
                self.entries[position] = entry;
            }
        }
    }
}
