//! Makes a run again, to keep some of its steps as a trace.

use super::{Halt, Runner};
use crate::model::semantics::{ExtendedRun, MachineReplay, Trace};
use crate::model::{MachineId, NO_DEADLOCK, NO_FAULT};

#[derive(Default)]
pub struct Recording {
    pub steps: std::ops::Range<u64>,
    run: ExtendedRun,
    times: Vec<f64>,
}

impl Runner<'_> {
    /// Runs it again, and keeps the steps from `from` up to `to`.
    pub fn record(mut self, run: u64, from: u64, to: u64) -> Trace {
        self.recording = Some(Recording { steps: from..to, ..Recording::default() });
        let ended = self.run(run);
        let (model, property) = (
            self.plan.model,
            if let Err(Halt::Violated(own)) = &ended { &own.property } else { "" },
        );
        let is_endless = self.moves_at_once > self.most_moves_at_once();
        if property == NO_FAULT && !is_endless {
            self.world.interpreter.take_back(&mut Vec::new());
            self.keep_step();
        }
        let Recording { mut run, mut times, .. } = self.recording.take().unwrap_or_default();
        let last = self.world.snapshot();
        run.loop_to = run.states.iter().rposition(|own| is_endless && *own == last);
        if run.loop_to.is_none() {
            run.states.push(last.clone());
            times.push(self.world.now);
        }
        let is_waiting = |&id: &MachineId| {
            property == NO_DEADLOCK && !model.machines[id].nodes[last.nodes[id.index()]].is_final
        };
        let waiting = model
            .machine_ids()
            .filter(is_waiting)
            .map(|id| MachineReplay { model }.waiting(id, &last.nodes))
            .collect();
        Trace {
            waiting,
            first_step: from,
            times: if self.is_continuous() { times } else { Vec::new() },
            ..run.named(model)
        }
    }

    #[cold]
    pub(super) fn keep_step(&mut self) {
        if let Some(recording) =
            self.recording.as_mut().filter(|own| own.steps.contains(&self.steps))
        {
            recording.run.states.push(self.world.snapshot());
            recording.run.inputs.push_mut(self.inputs.raised.clone()).sort_unstable();
            recording.times.push(self.world.now);
        }
    }
}
