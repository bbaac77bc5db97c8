//! What a network keeps of the Petri net that it stands for. A place is given by its slot.

use serde::{Deserialize, Serialize};

use super::code::Word;

/// To overflow a place in steps of this size would take a run of over 2^42 steps.
const GREATEST_HARMLESS_CHANGE: Word = 1 << 20;

/// Its network has a variable for each place, and one machine with one node.
#[derive(Debug)]
pub struct Net {
    /// By edge of that node. They say what the edge's guard and action say.
    pub rules: Vec<FiringRule>,
    pub size: NetSize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NetSize {
    pub places: usize,
    pub transitions: usize,
    /// The places and transitions of the coloured net, if it has been unfolded from one.
    pub coloured: Option<[usize; 2]>,
}

impl Net {
    /// Whether a search could reach more tokens than 64 bits hold, which is a net's only fault.
    pub fn may_overflow(&self) -> bool {
        self.rules
            .iter()
            .flat_map(|rule| &rule.changes)
            .any(|change| change.1 > GREATEST_HARMLESS_CHANGE)
    }
}

/// Each list is sorted by place, and has a place at most once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FiringRule {
    /// The transition is enabled if each of these places has at least so many tokens,
    pub needs: Vec<(usize, Word)>,
    /// and each of these has fewer than so many.
    pub inhibitors: Vec<(usize, Word)>,
    /// What firing adds to a place, which is never 0.
    pub changes: Vec<(usize, Word)>,
    /// The places that firing empties, with what it then puts there. They are not in `changes`.
    pub resets: Vec<(usize, Word)>,
}

impl FiringRule {
    /// The transition must be enabled, and no place may overflow.
    pub fn fire(&self, marking: &mut [Word]) {
        self.changes.iter().for_each(|&(place, change)| marking[place] += change);
        self.resets.iter().for_each(|&(place, tokens)| marking[place] = tokens);
    }
}
