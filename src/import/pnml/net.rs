//! What the transitions of a Petri net do. A place is given by its slot.

use crate::model::code::Word;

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
