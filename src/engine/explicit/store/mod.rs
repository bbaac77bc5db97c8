//! State stores: the ways to remember which states a search has seen.
//!
//! A store receives batches of successors and appends the new ones to the log. The order in
//! which it appends them does not depend on the number of threads, because each shard is filled by
//! one task and the shards' results are joined in a fixed order.

mod comback;
mod disk;
mod lossy;
mod sweep;
mod table;

use table::Table;

use super::Result;
use super::packing::{StateSize, hash};
use super::rules::Rules;
use super::state_log::{NO_PARENT, StateLog};
use super::targets::Targets;
use super::work::Meter;

/// A store is split by hash, so that its parts fill in parallel and grow one at a time.
const SHARDS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Whole states
    #[default]
    Exact,
    /// A 61-bit hash of each state; it may miss some
    Compact,
    /// Three bits for each state; it may miss many
    Bitstate,
    /// A hash and a back edge, from which a state is rebuilt; exact
    Comback,
    /// Whole states in temporary files, within --memory; exact
    Disk,
}

pub trait Store {
    /// Adds the candidates that it has not seen to the log, now or when the level ends.
    fn admit(&mut self, batch: &[&Candidates], log: &mut StateLog, meter: &Meter) -> Result<()>;

    fn bytes(&self) -> u64;

    /// `is_idle` says that no state is waiting to be expanded.
    fn end_level(&mut self, _log: &mut StateLog, _is_idle: bool, _meter: &Meter) -> Result<()> {
        Ok(())
    }

    /// For a store that can take a new state for an old one: the chance that it has done so.
    fn risk(&self, _states: u64) -> Option<f64> {
        None
    }

    /// Whether it may have admitted a state twice.
    fn repeats(&self) -> bool {
        false
    }
}

/// Successors. Each is the words of its state, and one more for the step that led to it.
pub struct Candidates {
    stride: usize,
    /// By shard, or all in the first.
    buckets: Vec<Vec<u64>>,
    is_sharded: bool,
    pub len: usize,
}

fn shard_of(hash: u64) -> usize {
    (hash >> (64 - SHARDS.ilog2())) as usize
}

/// A candidate's state, its parent's position, and the number of the step among the parent's.
fn split_record(record: &[u64]) -> (&[u64], u64, u64) {
    let (state, origin) = (&record[..record.len() - 1], record[record.len() - 1]);
    (state, origin & NO_PARENT, origin >> NO_PARENT.count_ones())
}

impl Candidates {
    pub const MOST_STEPS: u64 = 1 << NO_PARENT.count_zeros();

    pub fn new(size: StateSize) -> Candidates {
        Candidates {
            stride: size.words + 1,
            buckets: vec![Vec::new(); SHARDS],
            is_sharded: false,
            len: 0,
        }
    }

    pub fn clear(&mut self, is_sharded: bool) {
        self.buckets[..if self.is_sharded { SHARDS } else { 1 }].iter_mut().for_each(Vec::clear);
        (self.is_sharded, self.len) = (is_sharded, 0);
    }

    #[inline]
    pub fn push(&mut self, state: &[u64], parent: u64, step: u64) {
        let bucket = &mut self.buckets[if self.is_sharded { shard_of(hash(state)) } else { 0 }];
        state.iter().for_each(|&word| bucket.push(word));
        bucket.push(parent | step << NO_PARENT.count_ones());
        self.len += 1;
    }

    fn records(&self) -> impl Iterator<Item = &[u64]> {
        self.buckets.iter().flat_map(|bucket| bucket.chunks_exact(self.stride))
    }
}

/// Hands each shard its candidates, several records at a time. Returns the records that `select`
/// copies out. Each candidate counts as one unit of work.
fn by_shard<S: Send>(
    shards: &mut [S],
    batch: &[&Candidates],
    meter: &Meter,
    select: impl Fn(&mut S, &[u64], &mut Vec<u64>) + Sync,
) -> Result<Vec<Vec<u64>>> {
    let stride = batch[0].stride;
    if !batch[0].is_sharded {
        let mut kept = Vec::new();
        for record in meter.counting(1, batch[0].buckets[0].chunks_exact(stride)) {
            select(&mut shards[shard_of(hash(split_record(record).0))], record, &mut kept);
        }
        meter.spend(1)?;
        return Ok(vec![kept]);
    }
    let runner = &meter.runner;
    runner.map(shards, |(number, shard)| {
        let (mut kept, mut words) = (Vec::new(), 0);
        for candidates in batch {
            select(shard, &candidates.buckets[number], &mut kept);
            words += candidates.buckets[number].len();
        }
        runner.report((words / stride) as u64)?;
        Ok(kept)
    })
}

fn record_all(kept: &[Vec<u64>], size: StateSize, log: &mut StateLog, meter: &Meter) -> Result<()> {
    let records =
        kept.iter().flat_map(|records| records.chunks_exact(size.words + 1)).map(split_record);
    Ok(meter.counting(4, records).try_for_each(|(state, parent, _)| log.push(state, parent))?)
}

struct Exact(StateSize, Vec<Table>);

impl Store for Exact {
    fn admit(&mut self, batch: &[&Candidates], log: &mut StateLog, meter: &Meter) -> Result<()> {
        let stride = self.0.words + 1;
        let kept = by_shard(&mut self.1, batch, meter, |table, records, kept| {
            for group in records.chunks(table::LOOKAHEAD * stride) {
                table.prefetch(
                    group.chunks_exact(stride).map(|record| hash(split_record(record).0)),
                );
                group
                    .chunks_exact(stride)
                    .filter(|record| table.insert(split_record(record).0))
                    .for_each(|record| kept.extend_from_slice(record));
            }
        })?;
        record_all(&kept, self.0, log, meter)
    }

    fn bytes(&self) -> u64 {
        self.1.iter().map(Table::bytes).sum()
    }
}

/// Only `bitstate` and `disk` size themselves by `memory`. A model with a progress measure always
/// gets the sweep-line store.
pub fn store<'r>(
    kind: Kind,
    rules: &'r Rules<'r>,
    targets: &'r Targets,
    memory: u64,
) -> Box<dyn Store + 'r> {
    let size = rules.packing.size;
    match kind {
        _ if let Some(progress) = &rules.model.extension.progress => {
            Box::new(sweep::Sweep::new(rules, progress))
        }
        Kind::Exact => Box::new(Exact(size, vec![Table::new(size); SHARDS])),
        Kind::Compact => Box::new(lossy::Compact::new(size)),
        Kind::Bitstate => Box::new(lossy::Bitstate::new(size, memory / 4 * 3)),
        Kind::Comback => Box::new(comback::Comback::new(rules, &targets.step_tests)),
        Kind::Disk => Box::new(disk::Disk::new(size, memory)),
    }
}
