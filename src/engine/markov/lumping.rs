//! Merges the states that an [`Until`] cannot tell apart, by signature refinement (Derisavi, "Signature-based
//! symbolic algorithm for optimal Markov chain lumping", 2007). Interchangeable machines give many such.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::process::{Branch, Process};
use super::reachability::Until;
use crate::base::limits::Limits;

/// Probabilities and durations count as equal if only these last bits differ, as they do when the same
/// terms are added in another order.
const DROPPED_BITS: u32 = 7;
/// It gives up once the blocks are more than this share of the states.
const LARGEST_SHARE: f64 = 0.8;

fn coarse(number: f64) -> u64 {
    (number.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS
}

/// The coarsest quotient, if that is clearly smaller and takes at most `most_rounds` to find.
pub fn lumped(
    process: &Process,
    until: &Until,
    most_rounds: usize,
    limits: &Limits,
) -> Option<Process> {
    let mut firsts = FxHashMap::default();
    let look =
        |label: usize| (until.holds[label], until.is_goal[label], coarse(process.durations[label]));
    let labels = Vec::from_iter(
        (0..until.holds.len()).map(|label| *firsts.entry(look(label)).or_insert(label as u32)),
    );
    let merged = |choice: usize, block_of: &[u32], branches: &mut Vec<Branch>| {
        branches.clear();
        branches.extend(process.branches(choice).iter().map(|branch| Branch {
            target: block_of[branch.target as usize],
            label: labels[branch.label as usize],
            ..*branch
        }));
        Branch::merge(branches);
    };
    let (mut block_of, mut blocks) = (vec![0; process.state_count()], 1);
    let (mut branches, mut signature) = (Vec::new(), Vec::new());
    for _ in 0..most_rounds {
        limits.poll().ok()?;
        let (mut signatures, mut refined) =
            (IndexSet::<Box<[u64]>, FxBuildHasher>::default(), Vec::new());
        for state in process.states() {
            signature.clear();
            signature.push(block_of[state as usize].into());
            for choice in process.choices(state) {
                merged(choice, &block_of, &mut branches);
                signature.push(branches.len() as u64);
                let words = |branch: &Branch| {
                    [
                        u64::from(branch.target) << 32 | u64::from(branch.label),
                        coarse(branch.probability),
                    ]
                };
                signature.extend(branches.iter().flat_map(words));
            }
            let block = signatures
                .get_index_of(&signature[..])
                .unwrap_or_else(|| signatures.insert_full(signature[..].into()).0);
            refined.push(block as u32);
        }
        (signatures.len() as f64 <= LARGEST_SHARE * block_of.len() as f64)
            .then(|| block_of = refined)?;
        if std::mem::replace(&mut blocks, signatures.len()) == blocks {
            let mut quotient =
                Process::new(process.rounding + f64::from(2 << DROPPED_BITS) * f64::EPSILON);
            quotient.durations.clone_from(&process.durations);
            // Blocks are numbered as they first occur.
            for state in process.states() {
                if block_of[state as usize] as usize == quotient.state_count() {
                    for choice in process.choices(state) {
                        merged(choice, &block_of, &mut branches);
                        quotient.add_choice(&branches);
                    }
                    quotient.end_state();
                }
            }
            return Some(quotient);
        }
    }
    None
}
