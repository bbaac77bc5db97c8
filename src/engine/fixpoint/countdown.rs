//! A binary number in the memory of a tableau, and the sets of steps that compare it.

use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};

pub struct Countdown<'g, G: Graph> {
    pub graph: &'g G,
    /// Each before and after a step; the highest bit first.
    pub bits: Vec<[G::Set; 2]>,
}

impl<G: Graph> Countdown<'_, G> {
    pub fn equals(&self, number: u64, is_after: bool) -> Result<G::Set> {
        let literal = |(place, bit): (usize, &[G::Set; 2])| {
            let bit = &bit[usize::from(is_after)];
            if number >> place & 1 == 1 { bit.clone() } else { bit.not() }
        };
        self.graph.all(self.bits.iter().rev().enumerate().map(literal).collect())
    }

    pub fn will_be_at_most(&self, number: u64) -> Result<G::Set> {
        let mut places = self.bits.iter().rev().enumerate();
        places.try_fold(self.graph.everything(), |lower, (place, [_, after])| {
            if number >> place & 1 == 1 { after.not().or(&lower) } else { lower.minus(after) }
        })
    }

    pub fn falls(&self) -> Result<G::Set> {
        self.bits.iter().try_rfold(self.graph.nothing(), |lower, [before, after]| {
            before.minus(after)?.or(&lower.minus(&before.xor(after)?)?)
        })
    }

    pub fn falls_by_one(&self) -> Result<G::Set> {
        let (mut is_done, mut borrows) = (self.graph.nothing(), self.graph.everything());
        for [before, after] in self.bits.iter().rev() {
            is_done =
                is_done.minus(&before.xor(after)?)?.or(&borrows.and(&before.minus(after)?)?)?;
            borrows = borrows.and(&after.minus(before)?)?;
        }
        Ok(is_done)
    }
}
