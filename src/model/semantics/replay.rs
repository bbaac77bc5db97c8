//! Follows a run of machines on the stepper, checks that its loop is fair, and names it.

use std::collections::HashMap;
use std::sync::Arc;

use super::fairness::Ledger;
use super::{Ending, Followed, Replay, Stepper, Trace, Value, Waiting};
use crate::model::{Fairness, Machine, MachineId, Network, NodeId, Run, SignalId};

/// Like [`Run`], in nodes and signals.
#[derive(Clone, Debug, Default)]
pub struct MachineRun {
    pub states: Vec<Vec<NodeId>>,
    pub inputs: Vec<Vec<SignalId>>,
    pub loop_to: Option<usize>,
}

impl MachineRun {
    fn state_after(&self, step: usize) -> &[NodeId] {
        self.states.get(step + 1).unwrap_or(&self.states[self.loop_to.unwrap_or(step)])
    }
}

/// Where a model parts from a run: the run's first `states` states are possible.
struct Divergence {
    states: usize,
    reason: String,
}

pub struct MachineReplay<'a> {
    pub model: &'a Network,
}

impl MachineReplay<'_> {
    /// `None` if a number stands for no node.
    pub fn decode(&self, states: &[Vec<bool>]) -> Option<Vec<Vec<NodeId>>> {
        let numbered: Vec<Vec<NodeId>> =
            self.model.machines.iter().map(Machine::nodes_by_distance).collect();
        let state = |bits: &Vec<bool>| {
            let mut bits = bits.iter();
            let node = |nodes: &Vec<NodeId>| {
                let own = bits.by_ref().take(nodes.len().next_power_of_two().ilog2() as usize);
                nodes.get(own.fold(0, |number, &bit| 2 * number + usize::from(bit))).copied()
            };
            numbered.iter().map(node).collect()
        };
        states.iter().map(state).collect()
    }

    /// The part of `saved` whose names the model has, and the first name that it lacks.
    fn look_up(&self, saved: &Trace) -> (MachineRun, Option<String>) {
        let model = self.model;
        let mut run = MachineRun::default();
        let columns: HashMap<&str, usize> =
            saved.names.iter().map(String::as_str).zip(0..).collect();
        let machines: HashMap<&str, MachineId> =
            model.machines.iter().map(|m| m.name.as_str()).zip(model.machine_ids()).collect();
        if let Some(gone) = saved.names.iter().find(|name| !machines.contains_key(name.as_str())) {
            return (run, Some(format!("the model has no machine `{gone}`")));
        } else if let Some(new) =
            model.machines.iter().find(|machine| !columns.contains_key(machine.name.as_str()))
        {
            return (
                run,
                Some(format!("the trace does not say where the machine `{}` is", new.name)),
            );
        }
        let nodes: Vec<HashMap<&str, NodeId>> = model
            .machines
            .iter()
            .map(|m| m.nodes.iter().map(|n| n.name.as_str()).zip(m.node_ids()).collect())
            .collect();
        let inputs: HashMap<&str, SignalId> =
            model.inputs().map(|id| (model.signals[id].name.as_str(), id)).collect();
        for (step, values) in saved.states.iter().enumerate() {
            let raised = saved.inputs[..step].last().into_iter().flatten();
            let raised = raised.map(|name| {
                inputs
                    .get(&**name)
                    .copied()
                    .ok_or_else(|| format!("the model has no input `{name}`"))
            });
            let state = model.machines.iter().zip(&nodes).map(|(machine, nodes)| {
                let name = values[columns[machine.name.as_str()]].to_string();
                nodes
                    .get(name.as_str())
                    .copied()
                    .ok_or_else(|| format!("`{}` has no node `{name}`", machine.name))
            });
            match (raised.collect::<Result<Vec<_>, _>>(), state.collect()) {
                (Ok(raised), Ok(state)) => {
                    run.inputs.extend((step > 0).then_some(raised));
                    run.states.push(state);
                }
                (Err(unknown), _) | (_, Err(unknown)) => return (run, Some(unknown)),
            }
        }
        if saved.loop_to.is_some() {
            let last = saved.inputs.last().into_iter().flatten();
            match last.map(|name| inputs.get(&**name).copied().ok_or(name)).collect() {
                Ok(raised) => run.inputs.push(raised),
                Err(name) => return (run, Some(format!("the model has no input `{name}`"))),
            }
        }
        (MachineRun { loop_to: saved.loop_to, ..run }, None)
    }

    fn follow_run(&self, run: &MachineRun) -> Result<(), Divergence> {
        for (machine, node) in self.model.machines.iter().zip(&run.states[0]) {
            if !machine.initial.contains(node) {
                let reason =
                    format!("`{}` does not start at `{}`", machine.name, machine.nodes[*node].name);
                return Err(Divergence { states: 0, reason });
            }
        }
        for (step, inputs) in run.inputs.iter().enumerate() {
            let followed = self.follow_step(&run.states[step], inputs, run.state_after(step));
            followed.map_err(|reason| Divergence { states: step + 1, reason })?;
        }
        Ok(())
    }

    fn follow_step(
        &self,
        from: &[NodeId],
        inputs: &[SignalId],
        to: &[NodeId],
    ) -> Result<(), String> {
        let stepper = Stepper::new(self.model, from, inputs);
        if let Some(broken) =
            self.model.assumptions.iter().find(|assumption| !stepper.holds(&assumption.guard))
        {
            return Err(format!(
                "the inputs break the assumption `{}`",
                self.model.text(&broken.guard)
            ));
        }
        if let Some(&faulty) = stepper.faulty().first() {
            let reason = || {
                format!(
                    "`{}` has no enabled edge, which is a fault",
                    self.model.machines[faulty].name
                )
            };
            return if from == to { Ok(()) } else { Err(reason()) };
        }
        for id in self.model.machine_ids() {
            let (machine, targets) = (&self.model.machines[id], stepper.targets(id));
            if !targets.contains(&to[id.index()]) {
                let name = |node: NodeId| machine.nodes[node].name.as_str();
                let possible: Vec<&str> = targets.into_iter().take(5).map(name).collect();
                let (here, wanted) = (name(from[id.index()]), name(to[id.index()]));
                return Err(format!(
                    "`{}` cannot go from `{here}` to `{wanted}`, only to `{}`",
                    machine.name,
                    possible.join("` or `")
                ));
            }
        }
        Ok(())
    }

    /// Says why the loop of `run` is not fair. A covering of all steps, for `global`, is not checked.
    fn check_loop(&self, run: &MachineRun, fairness: Fairness) -> Result<(), String> {
        let Some(start) = run.loop_to.filter(|_| fairness != Fairness::Global) else {
            return Ok(());
        };
        let (model, mut ledger) = (self.model, Ledger::new(self.model));
        for step in start..run.inputs.len() {
            let stepper = Stepper::new(model, &run.states[step], &run.inputs[step]);
            ledger.add_step(|guard| stepper.holds(guard));
            for id in model.machine_ids().filter(|_| fairness == Fairness::Strong) {
                let (node, next) =
                    (run.states[step][id.index()], run.state_after(step)[id.index()]);
                for edge in stepper.enabled(id) {
                    ledger.add_enabled(
                        id,
                        node,
                        edge,
                        model.machines[id].nodes[node].edges[edge].to == next,
                    );
                }
            }
        }
        ledger.settle()
    }

    fn name(&self, run: &MachineRun) -> Trace {
        let model = self.model;
        let signal_names: Vec<Arc<str>> =
            model.signals.iter().map(|signal| signal.name.as_str().into()).collect();
        let node_names = |id: MachineId| {
            model.machines[id]
                .nodes
                .iter()
                .map(|node| Value::Name(node.name.as_str().into()))
                .collect()
        };
        let node_names: Vec<Vec<Value>> = model.machine_ids().map(node_names).collect();
        let signal = |id: SignalId| signal_names[id.index()].clone();
        let values = |state: &Vec<NodeId>| {
            state.iter().zip(&node_names).map(|(node, names)| names[node.index()].clone()).collect()
        };
        Trace {
            names: model.machines.iter().map(|machine| machine.name.clone()).collect(),
            states: run.states.iter().map(values).collect(),
            inputs: run
                .inputs
                .iter()
                .map(|inputs| inputs.iter().copied().map(signal).collect())
                .collect(),
            signals: run
                .states
                .iter()
                .map(|state| Stepper::new(model, state, &[]).present().map(signal).collect())
                .collect(),
            loop_to: run.loop_to,
            ..Trace::default()
        }
    }

    pub fn waiting(&self, id: MachineId, state: &[NodeId]) -> Waiting {
        let (machine, here) = (&self.model.machines[id], state[id.index()]);
        let edges = &machine.nodes[here].edges;
        let otherwise = || self.model.text(&machine.nodes[here].none_holds());
        let mut guards = Vec::new();
        for edge in edges.iter().filter(|edge| edge.to != here || machine.must_move) {
            guards.extend(
                edge.guards
                    .iter()
                    .map(|guard| self.model.text(guard))
                    .chain(edge.is_else.then(otherwise)),
            );
        }
        guards.dedup();
        Waiting { machine: machine.name.clone(), node: machine.nodes[here].name.clone(), guards }
    }

    pub fn judge(&self, run: &MachineRun, ending: Ending) -> Result<Trace, String> {
        self.follow_run(run).map_err(|divergence| {
            format!("after {} states, {}", divergence.states, divergence.reason)
        })?;
        let last = &run.states[run.states.len() - 1];
        let waiting =
            self.halted(run, ending)?.into_iter().map(|id| self.waiting(id, last)).collect();
        Ok(Trace { waiting, ..self.name(run) })
    }

    /// The machines that `ending` is about, if the run does end that way.
    fn halted(&self, run: &MachineRun, ending: Ending) -> Result<Vec<MachineId>, String> {
        let (model, last) = (self.model, &run.states[run.states.len() - 1]);
        let inputs =
            run.inputs.last().filter(|_| ending == Ending::Fault).map_or(&[][..], Vec::as_slice);
        let stepper = Stepper::new(model, last, inputs);
        let halted: Vec<MachineId> = match ending {
            Ending::Plain(fairness) => return self.check_loop(run, fairness).map(|()| Vec::new()),
            Ending::Fault if stepper.faulty().is_empty() => {
                return Err("the last step is no fault".to_owned());
            }
            Ending::Fault => return Ok(stepper.faulty()),
            Ending::Stuck(machine) => vec![MachineId::from_index(machine)],
            Ending::Deadlock => model
                .machine_ids()
                .filter(|&id| !model.machines[id].nodes[last[id.index()]].is_final)
                .collect(),
        };
        // Only the step without inputs is tried; there may be too many others.
        let can_move = |id: &&MachineId| {
            stepper.targets(**id).iter().any(|&target| target != last[id.index()])
        };
        match halted.iter().find(can_move) {
            Some(&id) if stepper.meets_assumptions() && stepper.faulty().is_empty() => {
                Err(format!("`{}` can still move at the end", model.machines[id].name))
            }
            _ => Ok(halted),
        }
    }
}

impl Replay for MachineReplay<'_> {
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String> {
        let raised = |bits: &Vec<bool>| {
            self.model.inputs().zip(bits).filter(|input| *input.1).map(|input| input.0).collect()
        };
        let run = MachineRun {
            states: self.decode(&run.states).ok_or("a machine is at none of its nodes")?,
            inputs: run.inputs.iter().map(raised).collect(),
            loop_to: run.loop_to,
        };
        self.judge(&run, ending)
    }

    fn follow(&self, saved: &Trace) -> Followed {
        let (mut run, unknown) = self.look_up(saved);
        let parted = if run.states.is_empty() { None } else { self.follow_run(&run).err() };
        if let Some(Divergence { states, .. }) = parted {
            run.states.truncate(states);
            run.inputs.truncate(states);
            run.loop_to = None;
        }
        let unfairness = self.check_loop(&run, Fairness::Strong).err();
        Followed {
            trace: self.name(&run),
            divergence: parted.map(|parted| parted.reason).or(unknown),
            unfairness,
        }
    }

    fn describe(&self, state: &[bool]) -> Vec<(String, Value)> {
        let nodes = self
            .model
            .machines
            .iter()
            .zip(self.decode(&[state.to_vec()]).unwrap_or_default().concat());
        nodes
            .map(|(machine, node)| {
                (machine.name.clone(), Value::Name(machine.nodes[node].name.as_str().into()))
            })
            .collect()
    }
}
