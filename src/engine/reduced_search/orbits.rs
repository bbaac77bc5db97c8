//! Symmetry reduction on packed states: one representative stands for each orbit.

use super::goals::Path;
use super::meter::Result;
use super::stepper::{Inspection, Stepper};
use crate::base::limits::Stop;
use crate::model::code::Word;
use crate::system::events::symmetry::{Canonicalizer, Symmetry};

/// What it costs to unpack, sort and pack one variable, in operations.
const COST_PER_VARIABLE: usize = 8;

pub struct Orbits<'a> {
    stepper: &'a Stepper<'a>,
    canonicalizer: Canonicalizer,
    values: Vec<Word>,
}

impl<'a> Orbits<'a> {
    /// `symmetry` must keep the initial states.
    pub fn new(stepper: &'a Stepper<'a>, symmetry: &Symmetry) -> Self {
        Orbits { stepper, canonicalizer: Canonicalizer::new(symmetry), values: Vec::new() }
    }

    /// Replaces each of `states`, which lie one after the other, by its representative.
    pub fn make_canonical(&mut self, states: &mut [u64]) -> Result<()> {
        let layout = &self.stepper.layout;
        for state in states.chunks_exact_mut(layout.words) {
            self.stepper.meter.add(COST_PER_VARIABLE * layout.fields.len());
            self.values.clear();
            self.values.extend(layout.fields.iter().map(|field| field.slot.get(state)));
            self.canonicalizer.canonicalize(&mut self.values);
            let mut fields = layout.fields.iter().zip(&self.values);
            fields.try_for_each(|(field, &value)| field.set(state, value))?;
        }
        Ok(())
    }

    /// The run of the model that is symmetric to one among representatives. There each of `steps`
    /// is followed by a permutation, and here all those are undone.
    pub fn path_through(&self, start: &[u64], steps: impl Iterator<Item = u32>) -> Result<Path> {
        let (stepper, layout) = (self.stepper, &self.stepper.layout);
        let (mut canonicalizer, mut undo) = (self.canonicalizer.clone(), None);
        let (mut representative, mut state) = (start.to_vec(), start.to_vec());
        let (mut found, mut successor, mut events) =
            (Inspection::default(), Vec::new(), Vec::new());
        for step in steps {
            stepper.meter.add(20 * COST_PER_VARIABLE * layout.fields.len());
            stepper.meter.poll(|| 0)?;
            stepper.changes(&representative, step, &mut successor)?;
            let mut values = layout.unpack(&successor);
            canonicalizer.canonicalize(&mut values);
            let inverse = canonicalizer.last_permutation().inverse();
            let whole = undo.take().map_or(inverse.clone(), |earlier| inverse.then(&earlier));
            let target = layout.pack(&undo.insert(whole).state(&values))?;
            stepper.inspect(&state, &mut found)?;
            let leads_there = |&&event: &&u32| {
                stepper.changes(&state, event, &mut successor).is_ok() && successor == target
            };
            events.push(*found.enabled.iter().find(leads_there).ok_or(Stop::Inexact)?);
            (representative, state) = (layout.pack(&values)?, target);
        }
        Ok(stepper.path(start, events))
    }
}
