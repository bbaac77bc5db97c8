//! The signature of a state: what it can do, in terms of the blocks of a partition (Blom and Orzan,
//! "Distributed branching bisimulation reduction of state spaces", 2003).
//!
//! Under stuttering a state can also do all that a state can which *inert* steps lead to: silent
//! steps within its block, all under the same letter.

use super::{Letters, Lts, SILENT, Transition};
use crate::base::limits::{Limits, Result, Stop};
use crate::base::partition::Partition;

const WORK_BETWEEN_POLLS: u64 = 1 << 14;
const NOT_LISTED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Ability {
    /// A step that is not inert, with its action and the block of its target.
    Step(u32, u32),
    /// To take inert steps for ever.
    Diverges,
    /// The same, under letters that may change from step to step. It has all letters.
    DivergesSomehow,
    /// To take a silent step that leaves the state as it is.
    Waits,
    /// To rest under exactly these letters.
    Rests(Letters),
}

/// Each ability once and in order, with the letters under which the state has it.
pub type Signature = Vec<(Ability, Letters)>;

/// Adds an ability, and gives those of `letters` that are new.
fn add(signature: &mut Signature, ability: Ability, letters: Letters) -> Letters {
    match signature.binary_search_by_key(&ability, |entry| entry.0) {
        Ok(at) => {
            let new = letters & !signature[at].1;
            signature[at].1 |= new;
            new
        }
        Err(at) if letters != 0 => {
            signature.insert(at, (ability, letters));
            letters
        }
        Err(_) => 0,
    }
}

fn passed_on(ability: Ability, letters: Letters, step: Letters) -> Letters {
    if ability == Ability::DivergesSomehow { letters } else { letters & step }
}

pub struct Signer<'a> {
    lts: &'a Lts,
    /// By state, its incoming transitions, each with its source as the `target`.
    pub incoming: Vec<Vec<Transition>>,
    /// By state, its position among those that are being signed.
    positions: Vec<u32>,
    limits: &'a Limits,
    work: u64,
}

impl<'a> Signer<'a> {
    pub fn new(lts: &'a Lts, limits: &'a Limits) -> Self {
        let mut incoming = vec![Vec::new(); lts.states()];
        for source in 0..lts.states() as u32 {
            for transition in lts.leaving(source) {
                incoming[transition.target as usize]
                    .push(Transition { target: source, ..*transition });
            }
        }
        Signer { lts, incoming, positions: vec![NOT_LISTED; lts.states()], limits, work: 0 }
    }

    fn charge(&mut self, work: usize) -> Result<()> {
        let before = self.work;
        self.work += work as u64;
        if before / WORK_BETWEEN_POLLS == self.work / WORK_BETWEEN_POLLS {
            return Ok(());
        }
        self.limits.poll_after(self.work)
    }

    /// The signatures of `states` where no step is inert.
    pub fn strong(&mut self, states: &[u32], partition: &Partition) -> Result<Vec<Signature>> {
        let signature = |&state: &u32| {
            let mut signature = Signature::new();
            for &Transition { action, target, letters } in self.lts.leaving(state) {
                add(&mut signature, Ability::Step(action, partition.block_of(target)), letters);
            }
            self.charge(1 + self.lts.leaving(state).len()).map(|()| signature)
        };
        states.iter().map(signature).collect()
    }

    /// The inert ones among the incoming or the leaving `transitions` of a state.
    fn inert<'t>(
        transitions: &'t [Transition],
        state: u32,
        partition: &'t Partition,
    ) -> impl Iterator<Item = &'t Transition> {
        transitions.iter().filter(move |transition| {
            transition.action == SILENT
                && partition.block_of(transition.target) == partition.block_of(state)
        })
    }

    /// Adds to `states` all that have an inert path to one of them, and notes their positions.
    fn list_with_ancestors(&mut self, states: &mut Vec<u32>, partition: &Partition) {
        (0..).zip(&*states).for_each(|(at, &state)| self.positions[state as usize] = at);
        let mut next = 0;
        while let Some(&state) = states.get(next) {
            for transition in Self::inert(&self.incoming[state as usize], state, partition) {
                let position = &mut self.positions[transition.target as usize];
                if *position == NOT_LISTED {
                    *position = states.len() as u32;
                    states.push(transition.target);
                }
            }
            next += 1;
        }
    }

    /// For each of the listed `states`, the letters under which it has an endless inert path among
    /// them. `usable` gives the letters that a step of a state counts for.
    fn endless(
        &mut self,
        states: &[u32],
        partition: &Partition,
        usable: impl Fn(u32, Letters) -> Letters,
    ) -> Result<Vec<Letters>> {
        let (mut endless, mut pending) = (vec![Letters::MAX; states.len()], states.to_vec());
        while let Some(state) = pending.pop() {
            let onward = |transition: &Transition| {
                let position = self.positions[transition.target as usize] as usize;
                endless.get(position).map_or(0, |later| later & usable(state, transition.letters))
            };
            let leaving = Self::inert(self.lts.leaving_by(state, SILENT), state, partition);
            let letters = leaving.map(onward).fold(0, |all, some| all | some);
            if std::mem::replace(&mut endless[self.positions[state as usize] as usize], letters)
                != letters
            {
                let earlier = Self::inert(&self.incoming[state as usize], state, partition);
                pending.extend(earlier.map(|transition| transition.target));
            }
            self.charge(1)?;
        }
        Ok(endless)
    }

    /// Whether an endless inert path can keep away from the letters that `excused` gives its states.
    pub fn has_endless_path(
        &mut self,
        partition: &Partition,
        excused: impl Fn(u32) -> Letters,
    ) -> Result<bool> {
        let mut states = Vec::from_iter(0..self.lts.states() as u32);
        self.list_with_ancestors(&mut states, partition);
        let usable = |state: u32, letters: Letters| Letters::from(letters & !excused(state) != 0);
        Ok(self.endless(&states, partition, usable)?.iter().any(|&letters| letters != 0))
    }

    /// The signatures under stuttering of `states`, which lie in one block and grow by those that
    /// depend on them. All other states of the block have the signature `unchanged`.
    pub fn stuttering(
        &mut self,
        states: &mut Vec<u32>,
        partition: &Partition,
        unchanged: &Signature,
        notes_waiting: bool,
    ) -> Result<Vec<Signature>> {
        self.list_with_ancestors(states, partition);
        let diverges = self.endless(states, partition, |_, letters| letters)?;
        let diverges_somehow = self.endless(states, partition, |_, _| Letters::MAX)?;
        let mut pending: Vec<(u32, Ability, Letters)> = Vec::new();
        let (mut signatures, mut entries) = (vec![Signature::new(); states.len()], 0);
        for (position, &state) in states.iter().enumerate() {
            let rests = self.lts.rests[state as usize];
            let mut own =
                |ability: Ability, letters: Letters| pending.push((state, ability, letters));
            own(Ability::Diverges, diverges[position]);
            own(Ability::DivergesSomehow, diverges_somehow[position]);
            own(Ability::Rests(rests), rests);
            for &Transition { action, target, letters } in self.lts.leaving(state) {
                let block = partition.block_of(target);
                if action != SILENT || block != partition.block_of(state) {
                    own(Ability::Step(action, block), letters);
                } else if self.positions[target as usize] == NOT_LISTED {
                    unchanged
                        .iter()
                        .for_each(|&(ability, had)| own(ability, passed_on(ability, had, letters)));
                } else if notes_waiting && target == state {
                    own(Ability::Waits, letters);
                }
            }
            while let Some((state, ability, letters)) = pending.pop() {
                let new =
                    add(&mut signatures[self.positions[state as usize] as usize], ability, letters);
                if new != 0 {
                    let earlier = Self::inert(&self.incoming[state as usize], state, partition);
                    pending.extend(
                        earlier.map(|step| {
                            (step.target, ability, passed_on(ability, new, step.letters))
                        }),
                    );
                    entries += 1;
                }
                self.charge(1)?;
            }
            if entries * 2 * size_of::<(Ability, Letters)>() as u64 > self.limits.memory {
                return Err(Stop::Memory);
            }
        }
        states.iter().for_each(|&state| self.positions[state as usize] = NOT_LISTED);
        Ok(signatures)
    }
}
