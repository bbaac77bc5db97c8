//! Bit-packed states: a few 64-bit words while a state is worked on, and the fewest bytes when
//! stored.

use crate::model::semantics::State;
use crate::model::{Field, Network, NodeId};

/// The position of one number in a packed state. No slot straddles two words.
#[derive(Clone, Copy)]
pub struct Slot {
    pub word: usize,
    pub shift: u32,
    pub mask: u64,
    pub low: i64,
}

impl Slot {
    #[inline]
    pub fn get(self, state: &[u64]) -> i64 {
        self.low.wrapping_add((state[self.word] >> self.shift & self.mask) as i64)
    }

    #[inline]
    pub fn set(self, state: &mut [u64], value: i64) {
        let word = &mut state[self.word];
        *word = *word & !(self.mask << self.shift)
            | (value.wrapping_sub(self.low) as u64) << self.shift;
    }
}

#[derive(Clone, Copy)]
pub struct StateSize {
    pub words: usize,
    pub bytes: usize,
}

pub struct Packing {
    pub nodes: Vec<Slot>,
    pub values: Vec<Slot>,
    pub waits: Vec<Slot>,
    pub size: StateSize,
}

/// Lays out numbers, each given as its count of bits and its least value.
pub fn slots_for(widths: impl Iterator<Item = (usize, i64)>) -> (Vec<Slot>, StateSize) {
    let (mut word, mut used) = (0, 0);
    let place = |(bits, low): (usize, i64)| {
        if used + bits > 64 {
            (word, used) = (word + 1, 0);
        }
        used += bits;
        Slot { word, shift: (used - bits) as u32 % 64, mask: ((1u128 << bits) - 1) as u64, low }
    };
    let slots = widths.map(place).collect();
    (slots, StateSize { words: word + 1, bytes: 8 * word + used.div_ceil(8).max(1) })
}

impl Packing {
    /// `fields` are the model's variables and delays, in the order of a state.
    pub fn new(model: &Network, fields: &[Field]) -> Packing {
        let widths = model
            .machines
            .iter()
            .map(|machine| (machine.bits(), 0))
            .chain(fields.iter().map(|field| (field.bits(), field.low)));
        let (mut nodes, size) = slots_for(widths);
        let mut values = nodes.split_off(model.machines.len());
        let waits = values.split_off(model.extension.initial.len());
        Packing { nodes, values, waits, size }
    }

    pub fn pack(&self, state: &State) -> Vec<u64> {
        let (mut words, nodes) =
            (vec![0; self.size.words], state.nodes.iter().map(|node| node.index() as i64));
        let numbers = nodes.chain(state.values.iter().chain(&state.waits).copied());
        self.nodes
            .iter()
            .chain(&self.values)
            .chain(&self.waits)
            .zip(numbers)
            .for_each(|(slot, number)| slot.set(&mut words, number));
        words
    }

    pub fn unpack(&self, state: &[u64]) -> State {
        let numbers = |slots: &[Slot]| slots.iter().map(|slot| slot.get(state)).collect();
        State {
            nodes: self
                .nodes
                .iter()
                .map(|slot| NodeId::from_index(slot.get(state) as usize))
                .collect(),
            values: numbers(&self.values),
            waits: numbers(&self.waits),
        }
    }
}

/// The word in the first `count` bytes, of which there may be more than eight.
#[inline]
pub fn word_at(bytes: &[u8], count: usize) -> u64 {
    match bytes.first_chunk() {
        Some(&whole) => u64::from_le_bytes(whole) & u64::MAX >> (64 - 8 * count.min(8)),
        None => bytes[..count].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

impl StateSize {
    #[inline]
    pub fn append(self, state: &[u64], bytes: &mut Vec<u8>) {
        let end = bytes.len() + self.bytes;
        state[..self.words].iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
        bytes.truncate(end);
    }

    /// `bytes` may go on beyond the state, as in the next method.
    #[inline]
    pub fn read(self, bytes: &[u8], state: &mut [u64]) {
        state[..self.words]
            .iter_mut()
            .enumerate()
            .for_each(|(at, word)| *word = word_at(&bytes[8 * at..], self.bytes - 8 * at));
    }

    #[inline]
    pub fn is_at(self, bytes: &[u8], state: &[u64]) -> bool {
        (0..self.words).all(|at| state[at] == word_at(&bytes[8 * at..], self.bytes - 8 * at))
    }
}

/// Every bit of the hash depends on every bit of the state. The constants are SplitMix64's.
#[inline]
pub fn hash(state: &[u64]) -> u64 {
    state.iter().fold(0x9E37_79B9_7F4A_7C15, |sum: u64, word| {
        let mixed = sum ^ word;
        let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    })
}
