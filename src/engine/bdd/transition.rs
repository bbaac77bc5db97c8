//! The transition relation as a conjunction of small BDDs, which is never built as one BDD.
//!
//! This is conjunctive partitioning (Burch, Clarke and Long, "Symbolic model checking with
//! partitioned transition relations", 1991), with neighbouring conjuncts clustered up to a size.
//!
//! Two forms are built, each on first use. One is the exact conjunction. In the other, inputs are
//! quantified away in advance where that keeps the BDDs small. Both give the same image as long as
//! the steps are not restricted by a condition on the inputs.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::encoding::Encoding;
use crate::base::limits::Result;
use crate::engine::bdd::package::{Bdd, Manager, Relation, Tuning, Var};
use crate::system::Bit;

/// The base budget for conjoining the parts that share an input. It grows with their size.
const WORK_PER_CONJUNCTION: u64 = 20_000;

pub struct TransitionRelation {
    parts: Vec<Bdd>,
    /// The form with inputs quantified away, and the exact form.
    relations: [OnceCell<Relation>; 2],
}

impl TransitionRelation {
    pub fn new(parts: Vec<Bdd>) -> TransitionRelation {
        TransitionRelation { parts, relations: Default::default() }
    }

    pub fn parts(&self) -> &[Bdd] {
        &self.parts
    }

    /// The cheaper form that is valid for steps restricted to `through`.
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

struct Cluster {
    function: Bdd,
    size: usize,
    /// Conjoining it with the next cluster has been ruled out.
    is_closed: bool,
}

/// Conjoins parts that are neighbours in the variable order, in rounds, while the results stay small.
fn clusters(manager: &Manager, mut parts: Vec<Bdd>) -> Result<Vec<Bdd>> {
    let Tuning { cluster_nodes: most_nodes, cluster_growth_percent, .. } = manager.tuning();
    parts.retain(|part| !part.is_true());
    parts.sort_by_cached_key(Bdd::bottom_level);
    let mut clusters: Vec<Cluster> = parts
        .into_iter()
        .map(|part| Cluster { size: part.size(), function: part, is_closed: false })
        .collect();
    loop {
        let (before, mut rest) =
            (clusters.len(), std::mem::take(&mut clusters).into_iter().peekable());
        while let Some(first) = rest.next() {
            let joined = match rest
                .peek()
                .filter(|next| !first.is_closed && first.size + next.size <= most_nodes)
            {
                Some(next) => {
                    let both = manager
                        .within(2 * most_nodes as u64, || first.function.and(&next.function))?;
                    let grown = (first.size + next.size) * cluster_growth_percent / 100;
                    let largest = most_nodes.min(grown + 100);
                    both.map(|both| (both.size(), both)).filter(|&(size, _)| size <= largest)
                }
                None => None,
            };
            clusters.push(match joined {
                Some((size, function)) => Cluster {
                    function,
                    size,
                    is_closed: rest.next().is_some_and(|next| next.is_closed),
                },
                None => Cluster { is_closed: true, ..first },
            });
        }
        if clusters.len() == before {
            return Ok(clusters.into_iter().map(|cluster| cluster.function).collect());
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
        if readers.len() > 1 && size as u64 > WORK_PER_CONJUNCTION {
            continue;
        }
        let cube = manager.cube(inputs.into_iter().map(|input| (input, true)))?;
        let join = || {
            manager
                .all(readers.iter().map(|&reader| parts[reader].clone()).collect())?
                .exists(&cube)
        };
        let joined = manager.within(WORK_PER_CONJUNCTION + 10 * size as u64, join)?;
        if let Some(joined) = joined.filter(|joined| joined.size() <= 3 * size) {
            for &reader in &readers {
                (parts[reader], joined_into[reader]) = (manager.constant(true), readers[0]);
            }
            parts[readers[0]] = joined;
        }
    }
    Ok(parts)
}
