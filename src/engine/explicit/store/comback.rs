//! ComBack, after Westergaard, Kristensen, Brodal and Arge, 2007: a short hash and a back edge for
//! each state. Where hashes agree, the old state is rebuilt along its back edges and compared, so
//! the store is exact.
//!
//! Invariant: the back edges from any state lead to a landmark, which is a state that is kept
//! whole. All initial states are landmarks.

use rustc_hash::FxHashSet;

use super::table::{home, next_capacity};
use super::{Candidates, SHARDS, Store, by_shard, record_all, shard_of, split_record};
use crate::base::limits::Stop;
use crate::engine::explicit::Result;
use crate::engine::explicit::expander::StateExpander;
use crate::engine::explicit::packing::{StateSize, hash};
use crate::engine::explicit::rules::Rules;
use crate::engine::explicit::state_log::{NO_PARENT, StateLog};
use crate::engine::explicit::work::Meter;
use crate::model::compiled_guard::CompiledGuard;

/// Whole states, from which rebuilding starts, may take this many bytes for each state there is.
const LANDMARK_BYTES: usize = 3;
const BLOCK: usize = 1 << 14;

/// A list that grows without ever being copied.
#[derive(Default)]
struct Blocks<T>(Vec<Vec<T>>);

impl<T: Copy> Blocks<T> {
    fn len(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * BLOCK + last.len())
    }

    fn push(&mut self, element: T) {
        match self.0.last_mut().filter(|last| last.len() < BLOCK) {
            Some(last) => last.push(element),
            None => self.0.push(vec![element]),
        }
    }

    fn get(&self, at: usize) -> T {
        self.0[at / BLOCK][at % BLOCK]
    }
}

/// What all shards read.
struct Ancestry {
    size: StateSize,
    /// By position: the parent's position, and the number of its step. A landmark has its
    /// index in place of the parent, and [`LANDMARK`] for the step.
    back_edges: Blocks<(u32, u32)>,
    landmarks: Blocks<u64>,
}

const LANDMARK: u32 = u32::MAX;

struct CombackShard<'r> {
    /// Each a part of a hash, and a position counted from 1.
    slots: Vec<(u32, u32)>,
    len: usize,
    expander: StateExpander<'r>,
    in_this_batch: FxHashSet<Vec<u64>>,
    steps: Vec<u32>,
}

pub struct Comback<'r> {
    ancestry: Ancestry,
    shards: Vec<CombackShard<'r>>,
    level: usize,
}

/// The bits that `home` reads.
fn fingerprint(state: &[u64]) -> u32 {
    (hash(state) >> 16) as u32
}

impl CombackShard<'_> {
    fn probe(&self, fingerprint: u32) -> impl Iterator<Item = usize> + use<> {
        let (capacity, home) =
            (self.slots.len(), home(u64::from(fingerprint) << 16, self.slots.len()));
        (home..capacity).chain(0..home)
    }

    fn insert(&mut self, contents: (u32, u32)) {
        if let Some(capacity) = next_capacity(self.len, self.slots.len()) {
            self.len = 0;
            std::mem::replace(&mut self.slots, vec![(0, 0); capacity])
                .into_iter()
                .filter(|occupied| occupied.1 > 0)
                .for_each(|occupied| self.insert(occupied));
        }
        self.probe(contents.0)
            .find(|&slot| self.slots[slot].1 == 0)
            .into_iter()
            .for_each(|slot| self.slots[slot] = contents);
        self.len += 1;
    }

    /// Leaves the state in the expander.
    fn rebuild(&mut self, ancestry: &Ancestry, position: u32) {
        let (mut edge, words) = (ancestry.back_edges.get(position as usize), ancestry.size.words);
        while edge.1 != LANDMARK {
            self.steps.push(edge.1);
            edge = ancestry.back_edges.get(edge.0 as usize);
        }
        (0..words).for_each(|word| {
            self.expander.state[word] = ancestry.landmarks.get(edge.0 as usize * words + word)
        });
        while let Some(mut skipped) = self.steps.pop() {
            // The visit ends the expansion at the step that is wanted.
            _ = self.expander.expand(&mut |expander: &mut StateExpander<'_>, _| {
                let (rules, bundle) = (expander.rules, expander.bundle());
                let size = bundle.as_ref().map_or(1, |bundle| bundle.size(rules));
                if let Some(rest) = u64::from(skipped).checked_sub(size) {
                    skipped = rest as u32;
                    return Ok(());
                } else if let Some(bundle) = bundle {
                    bundle.member(rules, skipped.into(), &mut expander.next);
                }
                Err(Stop::Cancelled.into())
            });
            std::mem::swap(&mut self.expander.state, &mut self.expander.next);
        }
    }

    fn is_new(&mut self, ancestry: &Ancestry, state: &[u64]) -> bool {
        let wanted = fingerprint(state);
        for slot in self.probe(wanted) {
            let (other, position) = self.slots[slot];
            if position == 0 {
                break;
            } else if other == wanted {
                self.rebuild(ancestry, position - 1);
                if self.expander.state == state {
                    return false;
                }
            }
        }
        self.in_this_batch.insert(state.to_vec())
    }
}

impl<'r> Comback<'r> {
    /// `observed` must be the search's, so that steps have the same numbers.
    pub fn new(rules: &'r Rules<'r>, observed: &'r [CompiledGuard]) -> Self {
        let shard = |_| CombackShard {
            slots: Vec::new(),
            len: 0,
            expander: StateExpander::for_search(rules, observed),
            in_this_batch: FxHashSet::default(),
            steps: Vec::new(),
        };
        let ancestry = Ancestry {
            size: rules.packing.size,
            back_edges: Blocks::default(),
            landmarks: Blocks::default(),
        };
        Comback { ancestry, shards: (0..SHARDS).map(shard).collect(), level: 0 }
    }
}

impl Store for Comback<'_> {
    fn admit(&mut self, batch: &[&Candidates], log: &mut StateLog, meter: &Meter) -> Result<()> {
        let (ancestry, size) = (&self.ancestry, self.ancestry.size);
        let kept = by_shard(&mut self.shards, batch, meter, |shard, records, kept| {
            records
                .chunks_exact(size.words + 1)
                .filter(|record| shard.is_new(ancestry, split_record(record).0))
                .for_each(|record| kept.extend_from_slice(record));
        })?;
        meter.spend(self.shards.iter_mut().map(|shard| shard.expander.take_work()).sum())?;
        let Ancestry { back_edges, landmarks, .. } = &mut self.ancestry;
        let is_a_level_of_landmarks =
            self.level.is_multiple_of((8 * size.words).div_ceil(LANDMARK_BYTES));
        for (state, parent, step) in
            kept.iter().flat_map(|records| records.chunks_exact(size.words + 1)).map(split_record)
        {
            meter.charge(1);
            if parent == NO_PARENT
                || is_a_level_of_landmarks
                    && 8 * landmarks.len() <= LANDMARK_BYTES * back_edges.len()
            {
                back_edges.push(((landmarks.len() / size.words) as u32, LANDMARK));
                state.iter().for_each(|&word| landmarks.push(word));
            } else {
                back_edges.push((parent as u32, step as u32));
            }
            let shard = &mut self.shards[shard_of(hash(state))];
            shard.insert((
                fingerprint(state),
                u32::try_from(back_edges.len()).map_err(|_| Stop::Memory)?,
            ));
            shard.in_this_batch.clear();
        }
        record_all(&kept, size, log, meter)
    }

    fn bytes(&self) -> u64 {
        8 * (self.shards.iter().map(|shard| shard.slots.len()).sum::<usize>()
            + self.ancestry.back_edges.len()
            + self.ancestry.landmarks.len()) as u64
    }

    fn end_level(&mut self, _: &mut StateLog, _: bool, _: &Meter) -> Result<()> {
        self.level += 1;
        Ok(())
    }
}
