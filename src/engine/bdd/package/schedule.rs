//! Images with early quantification, after Burch, Clarke and Long, "Symbolic Model Checking with
//! Partitioned Transition Relations", 1991.
//!
//! The parts of the relation are conjoined one by one, in an order that is chosen greedily. Unlike
//! the one-pass image, this need not eliminate the variables in the order of the BDDs.
//!
//! Invariant: a variable is quantified directly after the last part that reads it.

use rustc_hash::FxHashMap;

use super::{Bdd, Manager, Var, VarRole};
use crate::base::limits::Result;
use crate::engine::graph::Direction;

pub struct QuantificationSchedule {
    direction: Direction,
    /// The variables that no part reads.
    unread: Bdd,
    /// Each part, with the variables that are quantified after it.
    stages: Vec<(Bdd, Bdd)>,
}

impl QuantificationSchedule {
    pub fn new(
        manager: &Manager,
        parts: &[Bdd],
        direction: Direction,
    ) -> Result<QuantificationSchedule> {
        let source = if direction == Direction::Forward { VarRole::Current } else { VarRole::Next };
        let is_quantified = |var: &Var| [source, VarRole::Input].contains(&manager.role(*var));
        let mut unscheduled: Vec<(&Bdd, Vec<Var>)> = parts
            .iter()
            .filter(|part| !part.is_true())
            .map(|part| (part, part.support()))
            .collect();
        let mut readers: FxHashMap<Var, usize> = FxHashMap::default();
        unscheduled
            .iter()
            .flat_map(|part| &part.1)
            .for_each(|&var| *readers.entry(var).or_default() += 1);
        let cube = |vars: Vec<Var>| manager.cube(vars.into_iter().map(|var| (var, true)));
        let unread = cube(
            manager
                .order()
                .into_iter()
                .filter(|var| is_quantified(var) && !readers.contains_key(var))
                .collect(),
        )?;

        let mut is_present: Vec<bool> = (0..manager.order().len())
            .map(|index| manager.role(Var::from_index(index)) == source)
            .collect();
        let mut stages = Vec::new();
        while !unscheduled.is_empty() {
            // Prefer a part that is among the last to read its variables, and adds few new ones.
            let score = |support: &[Var]| -> f64 {
                let elimination: f64 = support
                    .iter()
                    .filter(|var| is_quantified(var))
                    .map(|var| 1.0 / (readers[var] * readers[var]) as f64)
                    .sum();
                elimination
                    - 0.5 * support.iter().filter(|var| !is_present[var.index()]).count() as f64
            };
            let window = unscheduled.iter().take(WINDOW).map(|part| score(&part.1)).enumerate();
            let best = window
                .max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))
                .map_or(0, |best| best.0);
            let (part, mut support) = unscheduled.remove(best);
            for var in &support {
                is_present[var.index()] = true;
                readers.entry(*var).and_modify(|count| *count -= 1);
            }
            support.retain(|var| is_quantified(var) && readers[var] == 0);
            stages.push((part.clone(), cube(support)?));
        }
        Ok(QuantificationSchedule { direction, unread, stages })
    }

    pub fn image(&self, set: &Bdd, through: &Bdd) -> Result<Bdd> {
        let is_forward = self.direction == Direction::Forward;
        let source = if is_forward { set.clone() } else { set.shifted(VarRole::Current)? };
        let filters_last = !is_forward && through.is_of_states()?;
        let mut partial = if filters_last {
            source.exists(&self.unread)?
        } else {
            source.and_exists(through, &self.unread)?
        };
        for (part, cube) in &self.stages {
            partial = partial.and_exists(part, cube)?;
        }
        if is_forward {
            partial.shifted(VarRole::Next)
        } else if filters_last {
            partial.and(through)
        } else {
            Ok(partial)
        }
    }
}

/// How many of the remaining parts are scored for each stage.
const WINDOW: usize = 200;
