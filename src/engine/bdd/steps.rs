//! The transition relation in two forms: with its inputs, and with as many removed as is cheap.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::encoding::Encoding;
use crate::base::limits::Result;
use crate::engine::bdd::package::{Bdd, Manager, Relation, Var};
use crate::system::Bit;

/// The work that may go into joining the parts that share an input, beyond their size.
const JOIN_ALLOWANCE: u64 = 20_000;

pub struct Steps {
    parts: Vec<Bdd>,
    /// Without the inputs, and with them.
    relations: [OnceCell<Relation>; 2],
}

impl Steps {
    pub fn new(parts: Vec<Bdd>) -> Steps {
        Steps { parts, relations: Default::default() }
    }

    pub fn parts(&self) -> &[Bdd] {
        &self.parts
    }

    /// The cheapest form that can be conjoined with `through`.
    pub fn relation(&self, encoding: &Encoding<'_>, through: &Bdd) -> Result<&Relation> {
        let keeps_inputs = encoding.system.variables.inputs.is_empty() || through.reads_inputs()?;
        let slot = &self.relations[usize::from(keeps_inputs)];
        if let Some(relation) = slot.get() {
            return Ok(relation);
        }
        let manager = &encoding.manager;
        let parts = manager.unbudgeted(|| match keeps_inputs {
            true => clusters(manager, self.parts.clone()),
            false => {
                remove_inputs(encoding, &clusters(manager, remove_inputs(encoding, &self.parts)?)?)
            }
        })?;
        Ok(slot.get_or_init(|| Relation::new(manager, parts, encoding.method)))
    }
}

/// Conjoins neighbours in the order, round by round, while the results stay small.
fn clusters(manager: &Manager, mut parts: Vec<Bdd>) -> Result<Vec<Bdd>> {
    let most = manager.tuning().cluster_nodes;
    parts.retain(|part| !part.is_true());
    parts.sort_by_cached_key(Bdd::bottom_level);
    // Each with its size, and whether it is known not to go with the next.
    let mut clusters: Vec<(Bdd, usize, bool)> = parts
        .into_iter()
        .map(|part| {
            let size = part.size();
            (part, size, false)
        })
        .collect();
    loop {
        let (before, mut rest) =
            (clusters.len(), std::mem::take(&mut clusters).into_iter().peekable());
        while let Some((first, size, is_closed)) = rest.next() {
            let joined = match rest.peek().filter(|next| !is_closed && size + next.1 <= most) {
                Some((next, next_size, _)) => {
                    let both = manager.within(2 * most as u64, || first.and(next))?;
                    both.map(|both| (both.size(), both))
                        .filter(|both| both.0 <= most.min((size + next_size) * 5 / 2 + 100))
                }
                None => None,
            };
            clusters.push(match joined {
                Some((size, both)) => (both, size, rest.next().is_some_and(|next| next.2)),
                None => (first, size, true),
            });
        }
        if clusters.len() == before {
            return Ok(clusters.into_iter().map(|cluster| cluster.0).collect());
        }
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
