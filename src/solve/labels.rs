//! What a step looks like to the measures. Steps that look alike share a label.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// The bits of a duration, those of a number of steps, and then a word for each measure. That is the
/// bits of a number, or a bit for each of its conditions. An empty label is on a branch that is no step.
pub type Label = Box<[u64]>;

pub const FIRST_MEASURE: usize = 2;
/// The number of the empty label.
pub const UNSEEN: u32 = 0;

pub struct Labels {
    known: IndexSet<Label, FxBuildHasher>,
    last: u32,
}

impl Default for Labels {
    fn default() -> Labels {
        Labels { known: IndexSet::from_iter([Label::default()]), last: UNSEEN }
    }
}

impl Labels {
    #[inline]
    pub fn number(&mut self, label: &[u64]) -> u32 {
        if *self.known[self.last as usize] != *label {
            self.last = self
                .known
                .get_index_of(label)
                .unwrap_or_else(|| self.known.insert_full(label.into()).0)
                as u32;
        }
        self.last
    }

    pub fn from(&self, first: usize) -> impl Iterator<Item = &[u64]> {
        self.known[first..].iter().map(|label| &label[..])
    }

    /// By label, its word at `position`, unless it is empty.
    pub fn words(&self, position: usize) -> impl Iterator<Item = Option<u64>> {
        self.known.iter().map(move |label| label.get(position).copied())
    }

    pub fn numbers(&self, position: usize) -> Vec<f64> {
        self.words(position).map(|word| word.map_or(0.0, f64::from_bits)).collect()
    }

    pub fn durations(&self) -> Vec<f64> {
        self.numbers(0)
    }

    pub fn steps(&self) -> Vec<f64> {
        self.numbers(1)
    }

    pub fn bytes(&self) -> usize {
        self.known.len() * (48 + self.known.last().map_or(0, |label| size_of_val(&label[..])))
    }
}
