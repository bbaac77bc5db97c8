//! Where each state variable lies in a packed state.
//!
//! A variable with very many values, such as a place of a net, gets room only for a *window* around
//! its initial value. The searches start again with wider windows when a value does not fit.

use super::meter::{Halt, Result};
use crate::engine::explicit::packing::{Slot, slots_for};
use crate::model::code::Word;
use crate::system::events::{EventSystem, Interval};

const MOST_VALUES_WITHOUT_WINDOW: Word = 1 << 16;
/// How far a window reaches from the initial value. The last holds every domain.
pub const WINDOW_RADII: [Word; 5] = [1, 15, 255, 65_535, 1 << 32];

/// A variable's bits, and the values that they have room for.
#[derive(Clone, Copy)]
pub struct Field {
    pub slot: Slot,
    pub window: Interval,
}

impl Field {
    #[inline]
    pub fn set(&self, state: &mut [u64], value: Word) -> Result<()> {
        if value < self.window[0] || value > self.window[1] {
            return Err(Halt::Overflow);
        }
        self.slot.set(state, value);
        Ok(())
    }
}

pub struct Layout {
    /// By variable.
    pub fields: Vec<Field>,
    pub words: usize,
}

impl Layout {
    pub fn new(system: &EventSystem, radius: Word) -> Layout {
        let window = |(&[low, high], starts): (&Interval, &Vec<Word>)| match starts[..] {
            [start] if high - low > MOST_VALUES_WITHOUT_WINDOW => {
                [low.max(start - radius), high.min(start + radius)]
            }
            _ => [low, high],
        };
        let windows =
            Vec::from_iter(system.terms.domains().iter().zip(&system.initial).map(window));
        let width = |&[low, high]: &Interval| (Word::BITS - (high - low).leading_zeros(), low);
        let (slots, size) = slots_for(windows.iter().map(width).map(|(b, low)| (b as usize, low)));
        let fields = slots.into_iter().zip(windows).map(|(slot, window)| Field { slot, window });
        Layout { fields: fields.collect(), words: size.words }
    }

    pub fn pack(&self, values: &[Word]) -> Result<Vec<u64>> {
        let mut state = vec![0; self.words];
        let mut fields = self.fields.iter().zip(values);
        fields.try_for_each(|(field, &value)| field.set(&mut state, value)).map(|()| state)
    }

    pub fn unpack(&self, state: &[u64]) -> Vec<Word> {
        self.fields.iter().map(|field| field.slot.get(state)).collect()
    }
}
