//! Decides whether an interleaved model with clocks has a state from which time never passes again.

use super::engine::ZoneCheck;
use super::monitor::Monitor;
use super::query::{Goal, Scope};
use crate::base::limits::{Result, Stop};
use crate::engine::evidence::Shows;
use crate::engine::linear::Linear;
use crate::model::semantics::{NetworkRun, State, Trace};
use crate::model::{Assumption, Atom, Fairness, Formula, Guard, Network, Operator};

impl ZoneCheck<'_> {
    /// A run into a time-lock, if there is one. The model must be free of faults.
    pub fn find_time_lock(&self) -> Result<Option<Trace>> {
        let clocks = &self.model.extension.clocks;
        let (Some(suspect), Some(can_pass)) = (&clocks.may_be_locked, &clocks.time_can_pass) else {
            return Ok(None);
        };
        self.problem.say(|| "looking for time-locks".to_owned());
        // This is a plain search, with symmetry, and it settles most models.
        let suspected = Linear::eventually(suspect.clone());
        let Some(run) = self.find_run(&suspected, Fairness::None, Shows::Violation)? else {
            return Ok(None);
        };
        let states = NetworkRun::from_trace(self.model, &run.trace).map_err(|_| Stop::Inexact)?;
        if !self.can_release_time(states.states.last().ok_or(Stop::Inexact)?, can_pass)? {
            return Ok(Some(run.trace));
        }
        let (monitor, everywhere) =
            (Monitor::new(&Linear::eventually(can_pass.clone())), Formula::constant(true));
        let trap = Goal::NoWayTo(&monitor, Scope::Where(&everywhere));
        Ok(self.find(trap, Fairness::None, Shows::Violation)?.map(|run| run.trace))
    }

    /// Whether moves alone lead from `state` to one in which time can pass.
    fn can_release_time(&self, state: &State, can_pass: &Guard) -> Result<bool> {
        let mut frozen: Network = self.model.clone();
        for (machine, &node) in frozen.machines.iter_mut().zip(&state.nodes) {
            machine.initial = vec![node];
        }
        frozen.extension.initial.clone_from(&state.values);
        let clocks = &self.model.extension.clocks;
        frozen.assumptions.extend(clocks.tick.map(|tick| Assumption {
            guard: Formula::Atom(Atom::Signal(tick)).under(Operator::Not),
            span: clocks.span,
        }));
        self.is_met_in(&frozen, Goal::Run(&Monitor::new(&Linear::eventually(can_pass.clone()))))
    }
}
