//! Records steps of a run as a trace. A run is determined by its seed and its number, so it is made
//! a second time for this, and ordinary runs record nothing.

use super::{RunAborted, Simulator};
use crate::base::cancellation::enforcing;
use crate::base::limits::Result;
use crate::model::semantics::{NetworkRun, TakenEdges, Trace, Waiting, holding_up_time};
use crate::model::{MachineId, NO_DEADLOCK, NO_FAULT, NO_TIME_LOCK, StepInputs};

#[derive(Default)]
pub struct StepRecorder {
    pub steps: std::ops::Range<u64>,
    run: NetworkRun,
    times: Vec<f64>,
}

impl Simulator<'_> {
    /// Makes the run again, and keeps the steps from `from` up to `to`.
    pub fn record(mut self, run: u64, from: u64, to: u64) -> Result<Trace> {
        self.recording = Some(StepRecorder { steps: from..to, ..StepRecorder::default() });
        let ended = enforcing(&self.limits.with_grace(), || self.run(run))?;
        let (model, property) = (
            self.compiled.model,
            if let Err(RunAborted::Violated(violation)) = &ended {
                &violation.property
            } else {
                ""
            },
        );
        let is_zeno = self.moves_at_once > self.most_moves_at_once();
        if property == NO_FAULT && !is_zeno {
            self.state.interpreter.take_back(&mut Vec::new());
            self.keep_step();
        }
        let StepRecorder { mut run, mut times, .. } = self.recording.take().unwrap_or_default();
        let (last, mut last_time) = (self.state.snapshot(), self.state.now);
        if let Err(RunAborted::Violated(violation)) = &ended
            && property == NO_DEADLOCK
        {
            // A deadlock may be found some steps after the run has entered it.
            let steps = self.steps.saturating_sub(from) as usize;
            run.states.truncate(steps);
            run.inputs.truncate(steps);
            run.edges.truncate(steps);
            times.truncate(steps);
            last_time = violation.time;
        }
        run.loop_to = run.states.iter().rposition(|state| is_zeno && *state == last);
        if run.loop_to.is_none() {
            run.states.push(last.clone());
            times.push(last_time);
        }
        let stuck = model
            .unfinished(&last.nodes)
            .filter(|_| property == NO_DEADLOCK && model.net.is_none());
        let waiting = match property {
            NO_TIME_LOCK => holding_up_time(model, &last),
            _ => stuck.map(|id| Waiting::at(model, id, &last)).collect(),
        };
        Ok(Trace {
            waiting,
            first_step: from,
            times: if self.is_continuous() || self.has_ticks() { times } else { Vec::new() },
            ..run.named(model)
        })
    }

    /// The named edges of the step that has been chosen.
    fn named_edges(&mut self) -> TakenEdges {
        let model = self.compiled.model;
        let named = |id: MachineId| {
            let machine = id.index() as u32;
            let edge = match self.moves.iter().find(|made| made.0 == machine) {
                Some(made) => made.1,
                None if model.extension.is_interleaved => return None,
                // In lock step, a machine that can only idle is not among the moves.
                None => self
                    .find_enabled(machine)
                    .ok()
                    .filter(|found| !found.has_live_edge)
                    .and(self.enabled.first().copied())?,
            };
            let written = self.compiled.edges[edge as usize].written;
            written.has_label().then_some(())?;
            let edges = &model.machines[id].nodes[self.state.node(id.index())].edges;
            Some((id, edges.iter().position(|edge| std::ptr::eq(edge, written))?))
        };
        model.machine_ids().filter_map(named).collect()
    }

    #[cold]
    pub(super) fn keep_step(&mut self) {
        if self.recording.as_ref().is_none_or(|recording| !recording.steps.contains(&self.steps)) {
            return;
        }
        let named = self.compiled.model.has_named_edges().then(|| self.named_edges());
        if let Some(recording) = &mut self.recording {
            recording.run.edges.extend(named);
            recording.run.states.push(self.state.snapshot());
            let (raised, values) =
                (self.inputs.raised.clone(), self.state.interpreter.inputs.clone());
            recording.run.inputs.push_mut(StepInputs { raised, values }).raised.sort_unstable();
            recording.times.push(self.state.now);
        }
    }
}
