//! Stores that keep less than a whole state, and so may mistake a new state for a known one.
//!
//! Every state that they admit is reachable, so a counterexample is real. A search that finds none
//! proves nothing, and [`Store::risk`] estimates the chance that it missed a state.

use super::table::{LOOKAHEAD, Table};
use super::{Candidates, SHARDS, Store, by_shard, record_all, split_record};
use crate::engine::explicit::Result;
use crate::engine::explicit::packing::{StateSize, hash};
use crate::engine::explicit::state_log::StateLog;
use crate::engine::explicit::work::Meter;

const FINGERPRINT: StateSize = StateSize { words: 1, bytes: 7 };
const BITS_PER_STATE: u32 = 3;

/// Hash compaction, after Wolper and Leroy, 1993.
pub struct Compact(StateSize, Vec<Table>);

impl Compact {
    pub fn new(size: StateSize) -> Compact {
        Compact(size, vec![Table::new(FINGERPRINT); SHARDS])
    }
}

impl Store for Compact {
    fn admit(&mut self, batch: &[&Candidates], log: &mut StateLog, meter: &Meter) -> Result<()> {
        let (stride, key) =
            (self.0.words + 1, |record: &[u64]| [hash(split_record(record).0) << 8 >> 8]);
        let kept = by_shard(&mut self.1, batch, meter, |table, records, kept| {
            for group in records.chunks(LOOKAHEAD * stride) {
                table.prefetch(group.chunks_exact(stride).map(|record| hash(&key(record))));
                group
                    .chunks_exact(stride)
                    .filter(|record| table.insert(&key(record)))
                    .for_each(|record| kept.extend_from_slice(record));
            }
        })?;
        record_all(&kept, self.0, log, meter)
    }

    fn bytes(&self) -> u64 {
        self.1.iter().map(Table::bytes).sum()
    }

    fn risk(&self, states: u64) -> Option<f64> {
        let fingerprints = SHARDS as f64 * (8.0 * FINGERPRINT.bytes as f64).exp2();
        Some(-(-(states as f64).powi(2) / 2.0 / fingerprints).exp_m1())
    }
}

/// Bit-state hashing, after Holzmann, 1988.
pub struct Bitstate(StateSize, Vec<Vec<u8>>);

impl Bitstate {
    pub fn new(size: StateSize, bytes: u64) -> Bitstate {
        Bitstate(size, (0..SHARDS).map(|_| vec![0; (bytes as usize / SHARDS).max(1)]).collect())
    }
}

impl Store for Bitstate {
    fn admit(&mut self, batch: &[&Candidates], log: &mut StateLog, meter: &Meter) -> Result<()> {
        let stride = self.0.words + 1;
        let kept = by_shard(&mut self.1, batch, meter, |bytes, records, kept| {
            for record in records.chunks_exact(stride) {
                let (mut rehashed, mut is_new) = (hash(split_record(record).0), false);
                for _ in 0..BITS_PER_STATE {
                    rehashed = hash(&[rehashed]);
                    let bit = ((u128::from(rehashed) * 8 * bytes.len() as u128) >> 64) as usize;
                    is_new |= bytes[bit / 8] >> (bit % 8) & 1 == 0;
                    bytes[bit / 8] |= 1 << (bit % 8);
                }
                kept.extend_from_slice(if is_new { record } else { &[] });
            }
        })?;
        record_all(&kept, self.0, log, meter)
    }

    fn bytes(&self) -> u64 {
        (SHARDS * self.1[0].len()) as u64
    }

    /// Adds up, over the search, the chance that all bits of a new state were set already.
    fn risk(&self, states: u64) -> Option<f64> {
        const SLICES: u32 = 1000;
        let (bits, slice) = (8.0 * self.bytes() as f64, states as f64 / f64::from(SLICES));
        let filled =
            |at: u32| -(-f64::from(BITS_PER_STATE) * (f64::from(at) + 0.5) * slice / bits).exp_m1();
        let missed: f64 =
            (0..SLICES).map(|at| slice * filled(at).powi(BITS_PER_STATE as i32)).sum();
        Some(-(-missed).exp_m1())
    }
}
