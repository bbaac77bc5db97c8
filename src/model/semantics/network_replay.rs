//! Replays a run of a network: checks each step against the reference semantics, and then what the
//! run claims about its end.

use super::fairness::LoopFairness;
use super::interpreter::Fault;
use super::membership::TakenEdges;
use super::moves::MoveLimit;
use super::network::{NoStep, Semantics, Successors};
use super::network_run::NetworkRun;
use super::replay::{Divergence, Ending, Followed, Replay};
use super::state::State;
use super::trace::{NamedState, Trace, Waiting};
use crate::base::cancellation::timed_checkpoint;
use crate::model::{Fairness, MachineId, Network, Run, SignalId};

/// A step is first looked for among this many outcomes of each edge, and only then among all.
const MOVES_TRIED_FIRST: usize = 2000;
const MOST_TARGETS_SHOWN: usize = 5;

pub struct NetworkReplay<'a> {
    pub model: &'a Network,
}

pub fn replay_of(model: &Network) -> Box<dyn Replay + Sync + '_> {
    Box::new(NetworkReplay { model })
}

/// Like [`Replay::replay`], for a run that is already decoded.
pub fn replay_states(model: &Network, run: NetworkRun, ending: Ending) -> Result<Trace, String> {
    let replay = NetworkReplay { model };
    let taken_in_loop = replay.check_steps(&run, true)?;
    let (mut trace, last) = (run.named(model), &run.states[run.states.len() - 1]);
    let halted = match ending {
        Ending::Plain(fairness) => {
            return replay.check_loop(&run, &taken_in_loop, fairness).map(|()| trace);
        }
        Ending::Stuck(machine) => {
            replay.check_halted(last, vec![MachineId::from_index(machine)])?
        }
        Ending::Deadlock => replay.check_halted(last, model.unfinished(&last.nodes).collect())?,
        Ending::Fault => {
            let inputs = run.inputs.last().map_or(&[][..], Vec::as_slice);
            let fault = replay.fault_from(last, inputs).ok_or("the last step is no fault")?;
            if model.is_extended() {
                trace.fault = Some(*fault);
                return Ok(trace);
            }
            // Without data the only fault is a machine that must move and cannot.
            let configuration = replay.semantics().configuration(last, inputs);
            model.machine_ids().filter(|&machine| configuration.enabled(machine).is_err()).collect()
        }
    };
    let waiting = |machine: MachineId| Waiting::at(model, machine, last.nodes[machine.index()]);
    trace.waiting = halted.into_iter().map(waiting).collect();
    Ok(trace)
}

impl<'a> NetworkReplay<'a> {
    fn semantics(&self) -> Semantics<'a> {
        Semantics::new(self.model)
    }

    /// Returns, for each step of the loop, the edges that may have been taken in it.
    fn check_steps(
        &self,
        run: &NetworkRun,
        starts_initially: bool,
    ) -> Result<Vec<TakenEdges>, Divergence> {
        if let Some(first) = run.states.first().filter(|_| starts_initially) {
            let checked = self.semantics().initial().check(first);
            checked.map_err(|reason| Divergence { valid_states: 0, reason })?;
        }
        let mut taken_in_loop = Vec::new();
        for (step, inputs) in run.inputs.iter().enumerate() {
            timed_checkpoint();
            let (source, target) = (&run.states[step], run.state_after(step));
            let taken = self
                .check_step(source, inputs, target, MOVES_TRIED_FIRST)
                .or_else(|_| self.check_step(source, inputs, target, usize::MAX))
                .map_err(|reason| Divergence { valid_states: step + 1, reason })?;
            if run.loop_to.is_some_and(|start| start <= step) {
                taken_in_loop.push(taken);
            }
        }
        Ok(taken_in_loop)
    }

    fn check_step(
        &self,
        source: &State,
        inputs: &[SignalId],
        target: &State,
        per_edge: usize,
    ) -> Result<TakenEdges, String> {
        let limit = MoveLimit { per_edge, target: Some(target) };
        let (fault, miss) = match self.semantics().successors_within(source, inputs, limit) {
            Ok(successors) => match successors.edges_towards(target) {
                Some(taken) => return Ok(taken),
                None => (successors.possible_fault(), self.explain_miss(&successors, target)),
            },
            Err(NoStep::Fault(fault)) => (Some(fault), None),
            Err(NoStep::Assumption(broken)) => {
                let assumption = self.model.text(&broken.guard);
                return Err(format!("the inputs break the assumption `{assumption}`"));
            }
        };
        match (fault, miss) {
            // A fault changes nothing, and takes no edge.
            (Some(_), _) if source == target => Ok(TakenEdges::new()),
            (_, Some(miss)) => Err(miss),
            (Some(fault), None) => Err(format!("the step is a fault: {}", fault.message)),
            (None, None) => Err("no step changes the state in that way".to_owned()),
        }
    }

    /// Says which machine keeps `target` from being a successor, if one alone does.
    fn explain_miss(&self, successors: &Successors<'_>, target: &State) -> Option<String> {
        let id = successors.machine_that_misses(target)?;
        let machine = &self.model.machines[id];
        let [here, wanted] =
            [successors.source, target].map(|state| &*machine.nodes[state.nodes[id.index()]].name);
        let mut possible: Vec<&str> =
            successors.moves(id).iter().map(|made| &*machine.nodes[made.node].name).collect();
        possible.dedup();
        let detail = if possible.contains(&wanted) {
            " with those values".to_owned()
        } else {
            possible.truncate(MOST_TARGETS_SHOWN);
            format!(", only to `{}`", possible.join("` or `"))
        };
        Some(format!("`{}` cannot go from `{here}` to `{wanted}`{detail}", machine.name))
    }

    /// Says why the loop of `run` is not fair. `global` fairness is not checked.
    fn check_loop(
        &self,
        run: &NetworkRun,
        taken_in_loop: &[TakenEdges],
        fairness: Fairness,
    ) -> Result<(), String> {
        let Some(start) = run.loop_to.filter(|_| fairness != Fairness::Global) else {
            return Ok(());
        };
        let mut seen = LoopFairness::new(self.model);
        let steps = run.states.iter().zip(&run.inputs).skip(start);
        for ((state, inputs), taken) in steps.zip(taken_in_loop) {
            let configuration = self.semantics().configuration(state, inputs);
            seen.add_step(|guard| configuration.holds(guard));
            for machine in self.model.machine_ids().filter(|_| fairness == Fairness::Strong) {
                for edge in configuration.enabled(machine).unwrap_or_default() {
                    let is_taken = taken.binary_search(&(machine, edge)).is_ok();
                    seen.add_enabled(machine, state.nodes[machine.index()], edge, is_taken);
                }
            }
        }
        seen.check()
    }

    /// A fault that a step with `inputs` can be.
    fn fault_from(&self, state: &State, inputs: &[SignalId]) -> Option<Box<Fault>> {
        [MOVES_TRIED_FIRST, usize::MAX].into_iter().find_map(|per_edge| {
            let limit = MoveLimit { per_edge, target: None };
            match self.semantics().successors_within(state, inputs, limit) {
                Ok(successors) => successors.possible_fault(),
                Err(NoStep::Fault(fault)) => Some(fault),
                Err(NoStep::Assumption(_)) => None,
            }
        })
    }

    /// Returns `machines` unless one of them can leave its node. Only the step without inputs is
    /// tried, since there are exponentially many others.
    fn check_halted(
        &self,
        state: &State,
        machines: Vec<MachineId>,
    ) -> Result<Vec<MachineId>, String> {
        let limit = MoveLimit { per_edge: MOVES_TRIED_FIRST, target: None };
        if let Ok(successors) = self.semantics().successors_within(state, &[], limit)
            && successors.possible_fault().is_none()
            && let Some(&moving) = machines.iter().find(|&&machine| {
                let here = state.nodes[machine.index()];
                successors.moves(machine).iter().any(|made| made.node != here)
            })
        {
            return Err(format!(
                "`{}` can still move at the end",
                self.model.machines[moving].name
            ));
        }
        Ok(machines)
    }
}

impl Replay for NetworkReplay<'_> {
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String> {
        let run = NetworkRun::decode(self.model, run).ok_or("a machine is at none of its nodes")?;
        replay_states(self.model, run, ending)
    }

    fn follow(&self, saved: &Trace) -> Followed {
        let mut run = NetworkRun::default();
        let unknown_name = run.fill_from(self.model, saved).err();
        let (divergence, unfairness) = match self.check_steps(&run, saved.first_step == 0) {
            Ok(taken) => (unknown_name, self.check_loop(&run, &taken, Fairness::Strong).err()),
            Err(Divergence { valid_states, reason }) => {
                run.states.truncate(valid_states);
                run.inputs.truncate(valid_states);
                run.loop_to = None;
                (Some(reason), None)
            }
        };
        let times = saved.times.iter().copied().take(run.states.len()).collect();
        let trace = Trace { times, first_step: saved.first_step, ..run.named(self.model) };
        Followed { trace, divergence, unfairness }
    }

    fn describe(&self, state: &[bool]) -> NamedState {
        let decoded = State::decode(self.model, &[state.to_vec()]);
        let values = decoded.map(|states| states[0].shown(self.model));
        State::names(self.model).into_iter().zip(values.unwrap_or_default()).collect()
    }
}
