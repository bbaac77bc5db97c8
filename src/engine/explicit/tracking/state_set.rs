//! The states that a model can be in at one step of a log.

use hashbrown::HashTable;

use super::super::packing::hash;
use super::history::EntryId;

/// Up to so many states are compared one by one.
const FEW_STATES: usize = 8;

#[derive(Default)]
pub struct StateSet {
    words: Vec<u64>,
    pub entries: Vec<EntryId>,
    /// It is empty while the states are few.
    numbers: HashTable<u32>,
}

fn state_in(words: &[u64], width: usize, number: usize) -> &[u64] {
    &words[number * width..][..width]
}

impl StateSet {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u64], EntryId)> {
        let width = self.words.len().checked_div(self.count()).unwrap_or(1);
        self.words.chunks_exact(width).zip(self.entries.iter().copied())
    }

    #[inline]
    pub fn clear(&mut self) {
        self.words.clear();
        self.entries.clear();
        self.numbers.clear();
    }

    #[inline]
    pub fn has(&self, state: &[u64]) -> bool {
        let is_it = |number: usize| state_in(&self.words, state.len(), number) == state;
        match self.count() {
            count @ ..=FEW_STATES => (0..count).any(is_it),
            _ => self.numbers.find(hash(state), |&number| is_it(number as usize)).is_some(),
        }
    }

    /// `entry` is called if the state is new.
    #[inline]
    pub fn insert(&mut self, state: &[u64], entry: impl FnOnce() -> EntryId) {
        if self.has(state) {
            return;
        }
        self.words.extend_from_slice(state);
        self.entries.push(entry());
        let hash_of = |&number: &u32| hash(state_in(&self.words, state.len(), number as usize));
        while self.entries.len() > FEW_STATES.max(self.numbers.len()) {
            let number = self.numbers.len() as u32;
            self.numbers.insert_unique(hash_of(&number), number, hash_of);
        }
    }

    pub fn add_all(&mut self, other: &StateSet) {
        other.iter().for_each(|(state, entry)| self.insert(state, || entry));
    }

    pub fn has_the_states_of(&self, other: &StateSet) -> bool {
        self.count() == other.count() && other.iter().all(|(state, _)| self.has(state))
    }
}
