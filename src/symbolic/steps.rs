//! The transition relation in two forms: with its inputs, and with as many removed as is cheap.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::encoding::Encoding;
use crate::bdd::{Bdd, Manager, Relation, Var};
use crate::limits::Result;
use crate::system::Bit;

/// The work that may go into joining the parts that share an input, beyond their size.
const JOIN_ALLOWANCE: u64 = 20_000;

pub struct Steps {
    with_inputs: Relation,
    without_inputs: OnceCell<Relation>,
}

impl Steps {
    pub fn new(manager: &Manager, parts: Vec<Bdd>) -> Steps {
        Steps { with_inputs: Relation::new(manager, parts), without_inputs: OnceCell::new() }
    }

    pub fn parts(&self) -> &[Bdd] {
        self.with_inputs.parts()
    }

    /// The cheapest form that can be conjoined with `through`.
    pub fn relation(&self, encoding: &Encoding<'_>, through: &Bdd) -> Result<&Relation> {
        if encoding.system.inputs.is_empty() || through.reads_inputs()? {
            return Ok(&self.with_inputs);
        }
        if let Some(relation) = self.without_inputs.get() {
            return Ok(relation);
        }
        let parts = encoding.manager.unhurried(|| remove_inputs(encoding, self.parts()))?;
        Ok(self.without_inputs.get_or_init(|| Relation::new(&encoding.manager, parts)))
    }
}

/// Quantifies each input out of the conjunction of the parts that read it, where that stays small.
fn remove_inputs(encoding: &Encoding<'_>, parts: &[Bdd]) -> Result<Vec<Bdd>> {
    let manager = &encoding.manager;
    let mut readers: BTreeMap<Var, Vec<usize>> = BTreeMap::new();
    for (index, part) in parts.iter().enumerate() {
        let is_input = |var: &Var| matches!(encoding.numbering.bit(*var), Some(Bit::Input(_)));
        for var in part.support().into_iter().filter(is_input) {
            readers.entry(var).or_default().push(index);
        }
    }
    let mut inputs_by_readers: BTreeMap<(usize, Vec<usize>), Vec<Var>> = BTreeMap::new();
    for (input, readers) in readers {
        inputs_by_readers.entry((readers.len(), readers)).or_default().push(input);
    }

    let mut parts = parts.to_vec();
    let mut joined_into: Vec<usize> = (0..parts.len()).collect();
    for ((_, mut readers), inputs) in inputs_by_readers {
        for reader in &mut readers {
            while joined_into[*reader] != *reader {
                joined_into[*reader] = joined_into[joined_into[*reader]];
                *reader = joined_into[*reader];
            }
        }
        readers.sort_unstable();
        readers.dedup();
        let size: usize = readers.iter().map(|&reader| parts[reader].size()).sum();
        if readers.len() > 1 && size as u64 > JOIN_ALLOWANCE {
            continue;
        }
        let cube = manager.cube(inputs.into_iter().map(|input| (input, true)))?;
        let join = || {
            manager
                .all(readers.iter().map(|&reader| parts[reader].clone()).collect())?
                .exists(&cube)
        };
        let joined = manager.within(JOIN_ALLOWANCE + 10 * size as u64, join)?;
        if let Some(joined) = joined.filter(|joined| joined.size() <= 3 * size) {
            for &reader in &readers {
                (parts[reader], joined_into[reader]) = (manager.constant(true), readers[0]);
            }
            parts[readers[0]] = joined;
        }
    }
    Ok(parts)
}
