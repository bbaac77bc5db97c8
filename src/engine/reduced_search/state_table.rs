//! Numbers packed states in the order of their insertion, by open addressing with linear probing.

use super::meter::{CACHE_MISS, Meter};
use crate::engine::explicit::packing::hash;

const TAG: u64 = u64::MAX << 32;
/// Half of what the numbers can tell apart.
const MOST_STATES: usize = 1 << 31;

pub struct StateTable {
    words: usize,
    states: Vec<u64>,
    /// The upper half of a state's hash above its number plus 1, or 0. The length is a power of two.
    slots: Vec<u64>,
    hashes: Vec<u64>,
    len: usize,
}

impl std::ops::Index<u32> for StateTable {
    type Output = [u64];
    #[inline]
    fn index(&self, number: u32) -> &[u64] {
        &self.states[number as usize * self.words..][..self.words]
    }
}

impl StateTable {
    pub fn new(words: usize) -> StateTable {
        StateTable { words, states: Vec::new(), slots: vec![0; 64], hashes: Vec::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// More than any limit allows, once the numbers are running out.
    pub fn bytes(&self) -> usize {
        let bytes = size_of_val(&self.states[..]) + size_of_val(&self.slots[..]);
        if self.len < MOST_STATES { bytes } else { usize::MAX / 4 }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((hash & TAG) >> (64 - self.slots.len().ilog2())) as usize
    }

    /// The error is the free slot in which it belongs.
    #[inline]
    fn probe(&self, state: &[u64], hash: u64) -> Result<u32, usize> {
        let mut position = self.home(hash);
        loop {
            let slot = self.slots[position];
            if slot == 0 {
                return Err(position);
            } else if (slot ^ hash) & TAG == 0
                && self[slot as u32 - 1].iter().zip(state).all(|(a, b)| a == b)
            {
                return Ok(slot as u32 - 1);
            }
            position = (position + 1) & (self.slots.len() - 1);
        }
    }

    pub fn find(&self, state: &[u64], meter: &Meter) -> Option<u32> {
        meter.add(CACHE_MISS + 2 * self.words);
        self.probe(state, hash(state)).ok()
    }

    /// Inserts `states`, which lie one after the other. `numbered` gets each one's position there,
    /// its number, and whether it is new.
    #[inline]
    pub fn insert_all(
        &mut self,
        states: &[u64],
        meter: &Meter,
        mut numbered: impl FnMut(usize, u32, bool),
    ) {
        self.hashes.clear();
        self.hashes.extend(states.chunks_exact(self.words).map(hash));
        meter.add(self.hashes.len() * CACHE_MISS + 2 * states.len());
        while 4 * (self.len + self.hashes.len()) > 3 * self.slots.len() {
            self.grow();
        }
        // Touching all the slots first lets their cache misses overlap.
        let slots = self.hashes.iter().map(|&hash| self.slots[self.home(hash)]);
        std::hint::black_box(slots.fold(0, u64::wrapping_add));
        for (position, state) in states.chunks_exact(self.words).enumerate() {
            let hash = self.hashes[position];
            match self.probe(state, hash) {
                Ok(number) => numbered(position, number, false),
                Err(free) => {
                    self.states.extend_from_slice(state);
                    self.len += 1;
                    self.slots[free] = hash & TAG | self.len as u64;
                    numbered(position, self.len as u32 - 1, true);
                }
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![0; 2 * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&it| it != 0) {
            let mut position = self.home(slot);
            while self.slots[position] != 0 {
                position = (position + 1) & (self.slots.len() - 1);
            }
            self.slots[position] = slot;
        }
    }
}

/// The states that a search has found, each with the step by which it was found first.
pub struct SearchTree {
    pub states: StateTable,
    /// By state, its predecessor and the step from there. A root has none.
    parents: Vec<Option<[u32; 2]>>,
}

impl SearchTree {
    pub fn new(words: usize, roots: &[u64], meter: &Meter) -> SearchTree {
        let mut states = StateTable::new(words);
        states.insert_all(roots, meter, |_, _, _| {});
        SearchTree { parents: vec![None; states.len()], states }
    }

    pub fn bytes(&self) -> usize {
        self.states.bytes() + size_of_val(&self.parents[..])
    }

    /// `successors` has a state for each of `steps`.
    pub fn grow(&mut self, parent: u32, steps: &[u32], successors: &[u64], meter: &Meter) {
        self.states.insert_all(successors, meter, |position, _, is_new| {
            self.parents.extend(is_new.then(|| Some([parent, steps[position]])))
        });
    }

    /// For a state that is no root.
    pub fn last_step(&self, state: u32) -> u32 {
        self.parents[state as usize].expect("a state with a parent")[1]
    }

    /// A state's root, and the steps from there.
    pub fn steps_to(&self, mut state: u32) -> (&[u64], Vec<u32>) {
        let mut steps = Vec::new();
        while let Some([parent, step]) = self.parents[state as usize] {
            steps.push(step);
            state = parent;
        }
        steps.reverse();
        (&self.states[state], steps)
    }
}
