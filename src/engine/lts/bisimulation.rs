//! The coarsest bisimulation of a listed system, by signature refinement.
//!
//! Only the signatures that a split can have changed are computed again, and the largest part of a
//! block keeps its number, as in Hopcroft's algorithm. So a long countdown takes linear time.
//!
//! Invariant: each state of a block that is not `changed` has that block's stored signature.

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::signatures::{Ability, Signature, Signer};
use super::{Letters, Lts, SILENT, Transition};
use crate::base::limits::{Limits, Result};
use crate::base::partition::Partition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bisimulation {
    Strong,
    /// Divergence-sensitive branching bisimulation (van Glabbeek and Weijland, 1996), in which the
    /// letter stays the same while silent steps catch up.
    Stuttering,
    /// The same, and states also agree on whether they can wait in one state.
    StutteringWithWaits,
}

pub struct Minimised {
    /// By state. Classes are numbered in the order of their first states.
    pub class_of: Vec<u32>,
    /// A class that can diverge has a silent loop.
    pub quotient: Lts,
    /// Whether the quotient diverges and rests just as the system does in any environment. If not,
    /// it does so only where letters are free.
    pub is_congruent: bool,
    /// Whether each state can, under each letter that its class allows, get to one that can wait.
    pub can_always_wait: bool,
}

struct Refinement<'a> {
    signer: Signer<'a>,
    kind: Bisimulation,
    partition: Partition,
    /// These two are by block.
    signatures: Vec<Signature>,
    changed: Vec<Vec<u32>>,
    is_changed: Vec<bool>,
    /// The blocks that have changed states.
    queue: VecDeque<u32>,
}

impl Refinement<'_> {
    fn mark(&mut self, state: u32) {
        if !std::mem::replace(&mut self.is_changed[state as usize], true) {
            let block = self.partition.block_of(state);
            self.queue.extend(self.changed[block as usize].is_empty().then_some(block));
            self.changed[block as usize].push(state);
        }
    }

    fn split(&mut self, block: u32) -> Result<()> {
        let mut states = std::mem::take(&mut self.changed[block as usize]);
        let stored = std::mem::take(&mut self.signatures[block as usize]);
        let signatures = match self.kind {
            Bisimulation::Strong => self.signer.strong(&states, &self.partition)?,
            kind => {
                let notes_waiting = kind == Bisimulation::StutteringWithWaits;
                self.signer.stuttering(&mut states, &self.partition, &stored, notes_waiting)?
            }
        };
        let mut parts: IndexMap<Signature, Vec<u32>, FxBuildHasher> = IndexMap::default();
        parts.insert(stored, Vec::new());
        for (&state, signature) in states.iter().zip(signatures) {
            self.is_changed[state as usize] = true;
            parts.entry(signature).or_default().push(state);
        }
        let members = self.partition.members(block);
        let unchanged = members.len() - states.len();
        let size = |at: &usize| parts[*at].len() + if *at == 0 { unchanged } else { 0 };
        let largest = (0..parts.len()).rev().max_by_key(size).unwrap_or_default();
        if largest != 0 {
            parts[0].extend(members.iter().filter(|&&state| !self.is_changed[state as usize]));
        }
        states.iter().for_each(|&state| self.is_changed[state as usize] = false);
        let first_new = self.partition.blocks() as u32;
        for (position, (signature, part)) in parts.into_iter().enumerate() {
            if position == largest {
                self.signatures[block as usize] = signature;
            } else if !part.is_empty() {
                self.partition.split_off(part);
                self.signatures.push(signature);
                self.changed.push(Vec::new());
            }
        }
        for new in first_new..self.partition.blocks() as u32 {
            for state in self.partition.members(new).to_vec() {
                // Its steps into the rest of the block are no longer inert.
                if self.kind != Bisimulation::Strong {
                    self.mark(state);
                }
                for incoming in 0..self.signer.incoming[state as usize].len() {
                    self.mark(self.signer.incoming[state as usize][incoming].target);
                }
            }
        }
        Ok(())
    }
}

fn letters_of(signature: &Signature, ability: Ability) -> Letters {
    signature.iter().find(|entry| entry.0 == ability).map_or(0, |entry| entry.1)
}

pub fn minimise(lts: &Lts, kind: Bisimulation, limits: &Limits) -> Result<Minimised> {
    let is_strong = kind == Bisimulation::Strong;
    let keys = lts.labels.iter().zip(&lts.rests);
    let partition =
        Partition::by_keys(keys.map(|(label, &rests)| (label, is_strong.then_some(rests))));
    let mut refinement = Refinement {
        signer: Signer::new(lts, limits),
        kind,
        signatures: vec![Signature::new(); partition.blocks()],
        changed: vec![Vec::new(); partition.blocks()],
        is_changed: vec![false; lts.states()],
        queue: VecDeque::new(),
        partition,
    };
    let states = 0..lts.states() as u32;
    states.clone().for_each(|state| refinement.mark(state));
    while let Some(block) = refinement.queue.pop_front() {
        refinement.split(block)?;
    }

    let Refinement { mut signer, partition, signatures, .. } = refinement;
    let classes = Partition::by_keys(states.clone().map(|state| partition.block_of(state)));
    let class_of = Vec::from_iter(states.map(|state| classes.block_of(state)));
    let signature_of = |state: u32| &signatures[partition.block_of(state) as usize];
    let diverges = |state: u32| letters_of(signature_of(state), Ability::Diverges);
    let mut is_congruent = is_strong || !signer.has_endless_path(&partition, diverges)?;
    let (mut quotient, mut can_always_wait) = (Lts::default(), true);
    for class in 0..classes.blocks() as u32 {
        let member = classes.members(class)[0];
        let (signature, allowed) = (signature_of(member), lts.allowed(member));
        let (mut leaving, mut resting) = (Vec::new(), Vec::new());
        for &(ability, letters) in signature {
            let (action, target, letters) = match ability {
                Ability::Step(action, block) => {
                    (action, class_of[partition.members(block)[0] as usize], letters)
                }
                Ability::Diverges => (SILENT, class, letters),
                Ability::DivergesSomehow if diverges(member) == 0 => (SILENT, class, allowed),
                Ability::Rests(letters) => {
                    resting.push(letters);
                    continue;
                }
                _ => continue,
            };
            leaving.push(Transition { action, target, letters });
        }
        let rests = resting.iter().fold(0, |all, some| all | some);
        is_congruent &= resting.is_empty() || resting.contains(&rests);
        can_always_wait &= letters_of(signature, Ability::Waits) == allowed;
        let rests = if is_strong { lts.rests[member as usize] } else { rests };
        quotient.push(lts.labels[member as usize].clone(), rests, leaving);
    }
    quotient.initial = lts.initial.iter().map(|&state| class_of[state as usize]).collect();
    quotient.initial.sort_unstable();
    quotient.initial.dedup();
    Ok(Minimised { class_of, quotient, is_congruent, can_always_wait })
}
