//! Which parts of a model belong to which of its interchangeable instances.

use crate::model::MachineId;
use crate::model::code::Word;

pub struct Symmetry {
    /// At least two.
    pub instances: Vec<Instance>,
    pub references: Vec<Reference>,
}

/// What belongs to one instance. The lists of all instances correspond position by position.
#[derive(Clone, Default)]
pub struct Instance {
    pub machines: Vec<MachineId>,
    pub slots: Vec<usize>,
    pub(super) signals: Vec<usize>,
}

/// A part of the state that can name an instance, such as the owner of a lock.
#[derive(Clone)]
pub struct Reference {
    pub place: Place,
    /// By instance, the value that names it.
    pub values: Vec<Word>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Node(MachineId),
    Slot(usize),
}

impl Symmetry {
    /// The slot of each instance that corresponds to `slot`, if that belongs to one.
    pub fn slots_like(&self, slot: usize) -> Vec<usize> {
        let position =
            self.instances.iter().find_map(|own| own.slots.iter().position(|&other| other == slot));
        position
            .iter()
            .flat_map(|&position| self.instances.iter().map(move |own| own.slots[position]))
            .collect()
    }

    pub(super) fn restricted_to(&self, kept: &[usize]) -> Symmetry {
        let restricted = |Reference { place, values }: &Reference| Reference {
            place: *place,
            values: kept.iter().map(|&instance| values[instance]).collect(),
        };
        Symmetry {
            instances: kept.iter().map(|&instance| self.instances[instance].clone()).collect(),
            references: self.references.iter().map(restricted).collect(),
        }
    }
}
