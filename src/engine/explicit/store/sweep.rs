//! The sweep-line method, after Kristensen and Mailund, 2002: states are taken in the order of a
//! progress measure, and forgotten once the line has passed them.
//!
//! The target of a step that goes backwards is kept for good, and starts a further sweep. So every
//! cycle has a state that is never forgotten, and the search ends.

use std::collections::BTreeMap;

use super::table::Table;
use super::{Candidates, Store, record_all, split_record};
use crate::engine::explicit::rules::Rules;
use crate::engine::explicit::state_log::StateLog;
use crate::engine::explicit::work::Meter;
use crate::engine::explicit::{Halt, Result};
use crate::model::code::Code;
use crate::model::semantics::Interpreter;

/// The states that have one value of the measure, and those of them that await their turn.
struct Layer {
    seen: Table,
    waiting: Vec<u64>,
}

pub struct Sweep<'r> {
    rules: &'r Rules<'r>,
    measure: &'r Code,
    interpreter: Interpreter<'r, ()>,
    /// `None` before the first layer of a sweep.
    line: Option<i64>,
    layers: BTreeMap<i64, Layer>,
    next_sweep: BTreeMap<i64, Layer>,
    kept: Table,
    has_gone_back: bool,
    bytes: u64,
}

impl Layer {
    fn bytes(&self) -> u64 {
        /// The bytes that a layer takes apart from its states.
        const OVERHEAD: u64 = 200;
        OVERHEAD + self.seen.bytes() + 8 * self.waiting.capacity() as u64
    }
}

impl<'r> Sweep<'r> {
    pub fn new(rules: &'r Rules<'r>, measure: &'r Code) -> Self {
        let values = vec![0; rules.packing.values.len() + rules.packing.nodes.len()];
        Sweep {
            rules,
            measure,
            interpreter: Interpreter::with(&rules.model.extension, values, ()),
            line: None,
            layers: BTreeMap::new(),
            next_sweep: BTreeMap::new(),
            kept: Table::new(rules.packing.size),
            has_gone_back: false,
            bytes: 0,
        }
    }

    fn progress(&mut self, state: &[u64]) -> Result<i64> {
        let slots = self.rules.packing.values.iter().chain(&self.rules.packing.nodes);
        self.interpreter
            .values
            .iter_mut()
            .zip(slots)
            .for_each(|(value, slot)| *value = slot.get(state));
        self.interpreter.value(self.measure).map_err(Halt::Invalid)
    }
}

impl Store for Sweep<'_> {
    fn admit(&mut self, batch: &[&Candidates], log: &mut StateLog, meter: &Meter) -> Result<()> {
        for record in batch.iter().flat_map(|candidates| candidates.records()) {
            meter.spend(2)?;
            let (state, parent, _) = split_record(record);
            if self.kept.contains(state) {
                continue;
            }
            let progress = self.progress(state)?;
            let goes_back = Some(progress) < self.line;
            if goes_back {
                self.kept.insert(state);
                self.has_gone_back = true;
            }
            let layers = if goes_back { &mut self.next_sweep } else { &mut self.layers };
            self.bytes -= layers.get(&progress).map_or(0, Layer::bytes);
            let layer = layers.entry(progress).or_insert_with(|| Layer {
                seen: Table::new(self.rules.packing.size),
                waiting: Vec::new(),
            });
            match layer.seen.insert(state) {
                true if Some(progress) == self.line => log.push(state, parent)?,
                true => layer.waiting.extend_from_slice(record),
                false => {}
            }
            self.bytes += layer.bytes();
        }
        Ok(())
    }

    fn bytes(&self) -> u64 {
        self.bytes + self.kept.bytes()
    }

    fn end_level(&mut self, log: &mut StateLog, is_idle: bool, meter: &Meter) -> Result<()> {
        if !is_idle {
            return Ok(());
        }
        self.bytes -=
            self.line.and_then(|line| self.layers.remove(&line)).map_or(0, |passed| passed.bytes());
        if self.layers.is_empty() {
            self.layers = std::mem::take(&mut self.next_sweep);
        }
        let Some((&progress, layer)) = self.layers.iter_mut().next() else { return Ok(()) };
        let waiting = std::mem::take(&mut layer.waiting);
        (self.line, self.bytes) = (Some(progress), self.bytes - 8 * waiting.capacity() as u64);
        record_all(&[waiting], self.rules.packing.size, log, meter)
    }

    fn repeats(&self) -> bool {
        self.has_gone_back
    }
}
