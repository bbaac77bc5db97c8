//! States in temporary files, with delayed duplicate detection (Stern and Dill, 1998).
//!
//! The newest states are in memory. Older ones are in files sorted by hash, which are merged so
//! that there are few. Candidates wait until the level ends or memory is short. They are then
//! looked up together in hash order, so that each block of a file is read once.
//!
//! Invariant: each admitted state is in its shard's table or in exactly one of its files.

use std::fs::File;
use std::io::{BufWriter, Write};

use super::table::Table;
use super::{Candidates, SHARDS, Store, by_shard, record_all, split_record};
use crate::engine::explicit::Result;
use crate::engine::explicit::packing::{StateSize, hash};
use crate::engine::explicit::state_log::{StateLog, read_at};
use crate::engine::explicit::work::Meter;

const BLOCK_BYTES: usize = 8192;

struct SortedRun {
    file: File,
    states: usize,
    /// The first hash of each block.
    index: Vec<u64>,
}

fn states_in_a_block(size: StateSize) -> usize {
    BLOCK_BYTES.div_ceil(size.bytes)
}

/// Reads the states of a run, and keeps the last block that it read.
struct Cursor<'a> {
    run: &'a SortedRun,
    size: StateSize,
    /// The block that is in `bytes`.
    block: Option<usize>,
    bytes: Vec<u8>,
    state: Vec<u64>,
}

impl<'a> Cursor<'a> {
    fn new(run: &'a SortedRun, size: StateSize) -> Self {
        Cursor { run, size, block: None, bytes: Vec::new(), state: vec![0; size.words] }
    }

    /// Loads the state at `position`, and returns its hash.
    fn load(&mut self, position: usize) -> std::io::Result<u64> {
        let (length, width) = (states_in_a_block(self.size), self.size.bytes);
        let block = position / length;
        if self.block.replace(block) != Some(block) {
            self.bytes.resize(length.min(self.run.states - block * length) * width, 0);
            read_at(&self.run.file, (block * length * width) as u64, &mut self.bytes)?;
        }
        self.size.read(&self.bytes[position % length * width..], &mut self.state);
        Ok(hash(&self.state))
    }

    fn contains(&mut self, state: &[u64], wanted: u64) -> std::io::Result<bool> {
        let (length, block) = (
            states_in_a_block(self.size),
            self.run.index.partition_point(|&first_hash| first_hash < wanted).saturating_sub(1),
        );
        let (mut low, mut high) = (block * length, self.run.states.min((block + 1) * length));
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.load(middle)? < wanted { (middle + 1, high) } else { (low, middle) };
        }
        while low < self.run.states && self.load(low)? == wanted {
            if self.state == state {
                return Ok(true);
            }
            low += 1;
        }
        Ok(false)
    }
}

struct RunWriter {
    file: BufWriter<File>,
    size: StateSize,
    states: usize,
    index: Vec<u64>,
    bytes: Vec<u8>,
}

impl RunWriter {
    fn new(size: StateSize) -> std::io::Result<RunWriter> {
        Ok(RunWriter {
            file: BufWriter::with_capacity(1 << 16, tempfile::tempfile()?),
            size,
            states: 0,
            index: Vec::new(),
            bytes: Vec::new(),
        })
    }

    fn push(&mut self, state: &[u64]) -> std::io::Result<()> {
        self.index
            .extend(self.states.is_multiple_of(states_in_a_block(self.size)).then(|| hash(state)));
        self.states += 1;
        self.bytes.clear();
        self.size.append(state, &mut self.bytes);
        self.file.write_all(&self.bytes)
    }

    fn finish(self) -> std::io::Result<SortedRun> {
        Ok(SortedRun {
            file: self.file.into_inner().map_err(|error| error.into_error())?,
            states: self.states,
            index: self.index,
        })
    }
}

fn merged(runs: [&SortedRun; 2], size: StateSize) -> std::io::Result<SortedRun> {
    let (mut writer, mut cursors, mut done) =
        (RunWriter::new(size)?, runs.map(|run| Cursor::new(run, size)), [0, 0]);
    let mut heads = [Some(cursors[0].load(0)?), Some(cursors[1].load(0)?)];
    while let Some(side) =
        (0..2).filter(|&side| heads[side].is_some()).min_by_key(|&side| heads[side])
    {
        writer.push(&cursors[side].state)?;
        done[side] += 1;
        heads[side] =
            (done[side] < runs[side].states).then(|| cursors[side].load(done[side])).transpose()?;
    }
    writer.finish()
}

/// The hash and number of each record, in the order of the hashes.
fn by_hash(records: &[u64], stride: usize, size: StateSize) -> Vec<(u64, usize)> {
    let mut order: Vec<(u64, usize)> =
        records.chunks_exact(stride).map(|record| hash(&record[..size.words])).zip(0..).collect();
    order.sort_unstable();
    order
}

struct DiskShard {
    recent: Table,
    runs: Vec<SortedRun>,
    waiting: Vec<u64>,
}

impl DiskShard {
    /// Returns the waiting candidates that are new.
    fn resolve(&mut self, size: StateSize, budget: u64) -> std::io::Result<Vec<u64>> {
        let (waiting, stride, mut kept) =
            (std::mem::take(&mut self.waiting), size.words + 1, Vec::new());
        let mut cursors: Vec<Cursor<'_>> =
            self.runs.iter().rev().map(|run| Cursor::new(run, size)).collect();
        let mut previous: &[u64] = &[];
        'records: for (state_hash, at) in by_hash(&waiting, stride, size) {
            let record = &waiting[at * stride..][..stride];
            let state = split_record(record).0;
            if std::mem::replace(&mut previous, state) == state {
                continue;
            }
            for cursor in &mut cursors {
                if cursor.contains(state, state_hash)? {
                    continue 'records;
                }
            }
            kept.extend_from_slice(if self.recent.insert(state) { record } else { &[] });
        }
        if self.recent.bytes() > budget {
            self.spill(size)?;
        }
        Ok(kept)
    }

    fn spill(&mut self, size: StateSize) -> std::io::Result<()> {
        let (mut states, mut writer) = (Vec::new(), RunWriter::new(size)?);
        std::mem::replace(&mut self.recent, Table::new(size))
            .for_each(|state| states.extend_from_slice(state));
        by_hash(&states, size.words, size)
            .into_iter()
            .try_for_each(|(_, at)| writer.push(&states[at * size.words..][..size.words]))?;
        let mut run = writer.finish()?;
        while let Some(older) = self.runs.pop_if(|older| older.states < 3 * run.states) {
            run = merged([&older, &run], size)?;
        }
        self.runs.push(run);
        Ok(())
    }
}

pub struct Disk {
    size: StateSize,
    shards: Vec<DiskShard>,
    /// The bytes for recent states; waiting candidates get half as many.
    recent_bytes: u64,
    waiting: usize,
}

impl Disk {
    pub fn new(size: StateSize, memory: u64) -> Disk {
        let shard =
            |_| DiskShard { recent: Table::new(size), runs: Vec::new(), waiting: Vec::new() };
        Disk {
            size,
            shards: (0..SHARDS).map(shard).collect(),
            recent_bytes: memory / 5,
            waiting: 0,
        }
    }
}

impl Store for Disk {
    fn admit(&mut self, batch: &[&Candidates], log: &mut StateLog, meter: &Meter) -> Result<()> {
        let stride = self.size.words + 1;
        by_shard(&mut self.shards, batch, meter, |shard, records, _| {
            records
                .chunks_exact(stride)
                .filter(|record| !shard.recent.contains(split_record(record).0))
                .for_each(|record| shard.waiting.extend_from_slice(record));
        })?;
        self.waiting = self.shards.iter().map(|shard| 8 * shard.waiting.len()).sum();
        if self.waiting as u64 > self.recent_bytes / 2 {
            self.end_level(log, false, meter)
        } else {
            Ok(())
        }
    }

    fn bytes(&self) -> u64 {
        let shard_bytes = |shard: &DiskShard| {
            shard.recent.bytes()
                + shard.runs.iter().map(|run| 8 * run.index.len() as u64).sum::<u64>()
        };
        self.shards.iter().map(shard_bytes).sum::<u64>() + self.waiting as u64
    }

    fn end_level(&mut self, log: &mut StateLog, _: bool, meter: &Meter) -> Result<()> {
        let (size, budget) = (self.size, self.recent_bytes / SHARDS as u64);
        let units = |shard: &DiskShard| 2 * (shard.waiting.len() / (size.words + 1)) as u64;
        let runner = &meter.runner;
        let kept: Result<Vec<Vec<u64>>> = match std::mem::take(&mut self.waiting) {
            0..4096 => (self.shards.iter_mut().filter(|shard| !shard.waiting.is_empty()))
                .map(|shard| {
                    meter.spend(units(shard))?;
                    Ok(shard.resolve(size, budget)?)
                })
                .collect(),
            _ => runner.map(&mut self.shards, |(_, shard)| {
                runner.report(units(shard))?;
                Ok(shard.resolve(size, budget)?)
            }),
        };
        record_all(&kept?, size, log, meter)
    }
}
