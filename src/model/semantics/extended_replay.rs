//! Follows a run of an extended model on its stepper, and names it.

use std::collections::{BTreeSet, HashMap};

use super::extended::{ExtendedStepper, Move, State, first_waits};
use super::fairness::Ledger;
use super::interpreter::{Done, Fault, conflict};
use super::{Ending, Followed, MachineReplay, NamedState, Replay, Stepper, Trace, Value};
use crate::model::code::{Type, word};
use crate::model::{Fairness, MachineId, Network, NodeId, Run, SignalId};

/// By edge. A few draws multiply to millions.
const MOVES_TRIED_FIRST: usize = 2000;

#[derive(Clone, Default)]
pub struct ExtendedRun {
    pub states: Vec<State>,
    pub inputs: Vec<Vec<SignalId>>,
    pub loop_to: Option<usize>,
}

pub struct ExtendedReplay<'a> {
    pub model: &'a Network,
}

/// The edges that may have been taken in a step, each with its machine.
type Taken = BTreeSet<(MachineId, usize)>;

impl ExtendedRun {
    fn after(&self, step: usize) -> &State {
        self.states.get(step + 1).unwrap_or(&self.states[self.loop_to.unwrap_or(step)])
    }

    pub fn named(&self, model: &Network) -> Trace {
        let name = |id: SignalId| model.signals[id].name.as_str().into();
        let signals =
            |state: &State| Stepper::new(model, &state.nodes, &[]).present().map(name).collect();
        let timed: Vec<MachineId> = State::timed(model).collect();
        Trace {
            names: State::names(model),
            states: self.states.iter().map(|state| state.shown_with(model, &timed)).collect(),
            inputs: self
                .inputs
                .iter()
                .map(|raised| raised.iter().copied().map(name).collect())
                .collect(),
            signals: self.states.iter().map(signals).collect(),
            loop_to: self.loop_to,
            ..Trace::default()
        }
    }
}

fn slots(own: &Move) -> impl Iterator<Item = usize> {
    own.writes.iter().flatten().map(|write| write.0)
}

/// Whether one move of each machine can be picked so that `changed` are written, and nothing twice.
fn can_combine(mut options: Vec<Vec<&Move>>, changed: &BTreeSet<usize>) -> bool {
    if options.iter().flatten().all(|own| own.writes.is_some()) {
        let reaches: Vec<BTreeSet<usize>> =
            options.iter().map(|all| all.iter().flat_map(|own| slots(own)).collect()).collect();
        // A slot that only one machine can write leaves it no choice, which keeps the search short.
        for slot in changed {
            match (0..options.len()).filter(|&at| reaches[at].contains(slot)).collect::<Vec<_>>()[..]
            {
                [] => return false,
                [only] => options[only].retain(|own| slots(own).any(|own| own == *slot)),
                _ => {}
            }
        }
    }
    options.iter().all(|own| !own.is_empty())
        && can_go_on(&options, changed, &BTreeSet::new(), false)
}

fn can_go_on(
    options: &[Vec<&Move>],
    changed: &BTreeSet<usize>,
    written: &BTreeSet<usize>,
    is_open: bool,
) -> bool {
    let Some((first, rest)) = options.split_first() else {
        return is_open || changed.is_subset(written);
    };
    let kinds: BTreeSet<(BTreeSet<usize>, bool)> =
        first.iter().map(|own| (slots(own).collect(), own.writes.is_none())).collect();
    kinds.into_iter().filter(|kind| kind.0.is_disjoint(written)).any(|(own, is_unknown)| {
        crate::base::limits::deeper(|| {
            can_go_on(rest, changed, &(&own | written), is_open || is_unknown)
        })
    })
}

impl ExtendedReplay<'_> {
    fn decode(&self, states: &[Vec<bool>]) -> Option<Vec<State>> {
        let (model, fields) = (self.model, self.model.fields().ok()?);
        let node_bits: usize = model.machines.iter().map(|machine| machine.bits()).sum();
        let state = |(nodes, bits): (Vec<NodeId>, &Vec<bool>)| {
            let mut bits = bits[node_bits..].iter();
            let number = |field: &crate::model::Field| {
                field.low.wrapping_add(
                    bits.by_ref()
                        .take(field.bits())
                        .fold(0i64, |number, &bit| number << 1 | i64::from(bit)),
                )
            };
            let mut values: Vec<i64> = fields.iter().map(number).collect();
            State { waits: values.split_off(model.extension.initial.len()), values, nodes }
        };
        Some(MachineReplay { model }.decode(states)?.into_iter().zip(states).map(state).collect())
    }

    fn check_start(&self, state: &State) -> Result<(), String> {
        let (model, is_timed) = (self.model, self.model.extension.continuous.is_none());
        for ((machine, &node), &wait) in model.machines.iter().zip(&state.nodes).zip(&state.waits) {
            let can_wait = || {
                first_waits(model, &machine.nodes[node])
                    .any(|own| own.is_none_or(|own| own == Ok(wait)))
            };
            if !machine.initial.contains(&node) || is_timed && !can_wait() {
                return Err(format!("`{}` does not start that way", machine.name));
            }
        }
        if state.values == model.extension.initial {
            Ok(())
        } else {
            Err("the variables start with other values".to_owned())
        }
    }

    /// A fault that the step can be.
    fn fault(&self, moves: &Done<Vec<Vec<Move>>>) -> Option<Fault> {
        let moves = match moves {
            Ok(moves) => moves,
            Err(fault) => return Some((**fault).clone()),
        };
        let mut writers = HashMap::new();
        for (machine, own) in self
            .model
            .machines
            .iter()
            .zip(moves)
            .flat_map(|(machine, own)| own.iter().map(move |own| (machine, own)))
        {
            if own.fault.is_some() {
                return own.fault.clone();
            }
            for &write in
                own.writes.iter().flatten().filter(|_| !self.model.extension.is_interleaved)
            {
                let first = *writers.entry(write.0).or_insert(&machine.name);
                if *first != machine.name {
                    return conflict::<()>(&self.model.extension, write, [first, &machine.name])
                        .err()
                        .map(|own| *own);
                }
            }
        }
        None
    }

    fn follow_step(&self, from: &State, inputs: &[SignalId], to: &State) -> Result<Taken, String> {
        let among = |most_moves: usize| self.follow_among(most_moves, from, inputs, to);
        among(MOVES_TRIED_FIRST).or_else(|_| among(usize::MAX))
    }

    fn follow_among(
        &self,
        most_moves: usize,
        from: &State,
        inputs: &[SignalId],
        to: &State,
    ) -> Result<Taken, String> {
        let (model, mut stepper) = (self.model, ExtendedStepper::new(self.model, from, inputs));
        (stepper.most_moves, stepper.aim) = (most_moves, Some(to));
        if let Some(broken) = model.assumptions.iter().find(|own| !stepper.holds(&own.guard)) {
            return Err(format!("the inputs break the assumption `{}`", model.text(&broken.guard)));
        }
        let moves = stepper.moves();
        let fits = |id: MachineId, own: &Move| {
            own.fault.is_none()
                && own.node == to.nodes[id.index()]
                && (model.extension.continuous.is_some()
                    || own.wait.is_none_or(|wait| wait == to.waits[id.index()]))
                && own.writes.iter().flatten().all(|write| to.values[write.0] == write.1)
        };
        let fitting = |(id, own): (MachineId, &'_ Vec<Move>)| -> Vec<Move> {
            own.iter().filter(|own| fits(id, own)).cloned().collect()
        };
        let options: Vec<Vec<Move>> =
            model.machine_ids().zip(moves.iter().flatten()).map(fitting).collect();
        let changed: BTreeSet<usize> =
            (0..to.values.len()).filter(|&slot| from.values[slot] != to.values[slot]).collect();
        let unable: Vec<MachineId> =
            model.machine_ids().filter(|&id| !fits(id, &stepper.stay(id))).collect();
        let mut taken = Taken::new();
        let mut is_possible = false;
        let all = || {
            model
                .machine_ids()
                .zip(&options)
                .flat_map(|(id, own)| own.iter().map(move |own| (id, own)))
        };
        if model.extension.is_interleaved {
            let explains = |own: &Move| can_combine(vec![vec![own]], &changed);
            for (id, own) in
                all().filter(|&(id, own)| unable.iter().all(|&other| other == id) && explains(own))
            {
                taken.extend(own.edge.map(|edge| (id, edge)));
                is_possible = true;
            }
        } else if moves.is_ok() {
            let borrowed: Vec<Vec<&Move>> =
                options.iter().map(|own| own.iter().collect()).collect();
            is_possible = can_combine(borrowed, &changed);
            taken.extend(all().filter_map(|(id, own)| Some((id, own.edge?))));
        }
        // Where moves were left out, one of those may be what was taken.
        for (id, all) in
            model.machine_ids().zip(moves.iter().flatten()).filter(|own| own.1.len() >= most_moves)
        {
            taken.extend(
                all.iter()
                    .filter(|own| own.node == to.nodes[id.index()])
                    .filter_map(|own| Some((id, own.edge?))),
            );
        }
        let blamed = model.machine_ids().zip(&options).find(|own| {
            own.1.is_empty() && (!model.extension.is_interleaved || unable.contains(&own.0))
        });
        match (self.fault(&moves), blamed) {
            _ if is_possible => Ok(taken),
            (Some(_), _) if from == to => Ok(Taken::new()),
            (_, Some((id, _))) => {
                let machine = &model.machines[id];
                let [here, there] =
                    [from, to].map(|state| &machine.nodes[state.nodes[id.index()]].name);
                Err(format!(
                    "`{}` cannot go from `{here}` to `{there}` with those values",
                    machine.name
                ))
            }
            (Some(fault), None) => Err(format!("the step is a fault: {}", fault.message)),
            (None, None) => Err("no step changes the state in that way".to_owned()),
        }
    }

    /// By step, what is taken. The error has the number of states that are possible.
    fn follow_run(
        &self,
        run: &ExtendedRun,
        is_from_the_start: bool,
    ) -> Result<Vec<Taken>, (usize, String)> {
        if is_from_the_start {
            self.check_start(&run.states[0]).map_err(|reason| (0, reason))?;
        }
        let step = |(step, inputs): (usize, &Vec<SignalId>)| {
            self.follow_step(&run.states[step], inputs, run.after(step))
                .map_err(|reason| (step + 1, reason))
        };
        run.inputs.iter().enumerate().map(step).collect()
    }

    fn check_loop(
        &self,
        run: &ExtendedRun,
        taken: &[Taken],
        fairness: Fairness,
    ) -> Result<(), String> {
        let Some(start) = run.loop_to.filter(|_| fairness != Fairness::Global) else {
            return Ok(());
        };
        let (model, mut ledger) = (self.model, Ledger::new(self.model));
        for ((state, inputs), taken) in run.states.iter().zip(&run.inputs).zip(taken).skip(start) {
            let stepper = ExtendedStepper::new(model, state, inputs);
            ledger.add_step(|guard| stepper.holds(guard));
            for id in model.machine_ids().filter(|_| fairness == Fairness::Strong) {
                for edge in stepper.enabled(id).unwrap_or_default() {
                    ledger.add_enabled(
                        id,
                        state.nodes[id.index()],
                        edge,
                        taken.contains(&(id, edge)),
                    );
                }
            }
        }
        ledger.settle()
    }

    pub fn judge(&self, run: &ExtendedRun, ending: Ending) -> Result<Trace, String> {
        let model = self.model;
        let taken = self
            .follow_run(run, true)
            .map_err(|(states, reason)| format!("after {states} states, {reason}"))?;
        let (mut trace, last) = (run.named(model), &run.states[run.states.len() - 1]);
        let waiting = |id: MachineId| MachineReplay { model }.waiting(id, &last.nodes);
        match ending {
            Ending::Plain(fairness) => self.check_loop(run, &taken, fairness)?,
            Ending::Stuck(machine) => trace.waiting.push(waiting(MachineId::from_index(machine))),
            Ending::Deadlock => {
                let is_unfinished =
                    |&id: &MachineId| !model.machines[id].nodes[last.nodes[id.index()]].is_final;
                trace.waiting = model.machine_ids().filter(is_unfinished).map(waiting).collect();
            }
            Ending::Fault => {
                let mut stepper =
                    ExtendedStepper::new(model, last, run.inputs.last().map_or(&[], Vec::as_slice));
                let fault = [MOVES_TRIED_FIRST, usize::MAX].into_iter().find_map(|most| {
                    stepper.most_moves = most;
                    self.fault(&stepper.moves())
                });
                trace.fault = Some(fault.ok_or("the last step is no fault")?);
            }
        }
        Ok(trace)
    }

    pub fn look_up(&self, saved: &Trace) -> Result<ExtendedRun, String> {
        let (model, names) = (self.model, State::names(self.model));
        let columns: HashMap<&String, usize> = saved.names.iter().zip(0..).collect();
        let column = |name: &String| {
            columns.get(name).copied().ok_or_else(|| format!("the trace has no value for `{name}`"))
        };
        let columns: Vec<usize> = names.iter().map(column).collect::<Result<_, _>>()?;
        if let Some(gone) =
            saved.names.iter().find(|name| saved.names.len() > names.len() && !names.contains(name))
        {
            return Err(format!("the model has no `{gone}`"));
        }
        let node_ids: Vec<HashMap<&str, _>> = model
            .machines
            .iter()
            .map(|own| {
                own.nodes.iter().map(|node| node.name.as_str()).zip(own.node_ids()).collect()
            })
            .collect();
        let timed: Vec<MachineId> = State::timed(model).collect();
        let state = |values: &Vec<Value>| {
            let mut values = columns.iter().map(|&column| &values[column]);
            let node =
                |ids: &HashMap<&str, _>| ids.get(values.next()?.to_string().as_str()).copied();
            let nodes = node_ids.iter().map(node).collect::<Option<_>>()?;
            let mut number = |ty: Type| match (ty, values.next()?) {
                (Type::Real, Value::Real(own)) => Some(word(*own)),
                (Type::Real, Value::Number(own)) => Some(word(*own as f64)),
                (Type::Int, Value::Number(own)) => Some(*own),
                (Type::Bool, Value::Truth(own)) => Some((*own).into()),
                _ => None,
            };
            let types =
                model.extension.variables.iter().flat_map(|own| own.slots().map(|_| own.ty));
            let mut state = State {
                nodes,
                values: types.map(&mut number).collect::<Option<_>>()?,
                waits: vec![0; model.machines.len()],
            };
            for id in &timed {
                state.waits[id.index()] = number(Type::Int)?;
            }
            Some(state)
        };
        let state = |(step, values)| {
            state(values)
                .ok_or_else(|| format!("state {step} has a node or value that the model has not"))
        };
        let inputs: HashMap<&str, SignalId> =
            model.inputs().map(|id| (model.signals[id].name.as_str(), id)).collect();
        let input = |name: &std::sync::Arc<str>| {
            inputs.get(&**name).copied().ok_or_else(|| format!("the model has no input `{name}`"))
        };
        Ok(ExtendedRun {
            states: saved.states.iter().enumerate().map(state).collect::<Result<_, _>>()?,
            inputs: saved
                .inputs
                .iter()
                .map(|raised| raised.iter().map(input).collect())
                .collect::<Result<_, _>>()?,
            loop_to: saved.loop_to,
        })
    }
}

impl Replay for ExtendedReplay<'_> {
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String> {
        let model = self.model;
        let raised = |bits: &Vec<bool>| {
            model.inputs().zip(bits).filter(|own| *own.1).map(|own| own.0).collect()
        };
        let states = self.decode(&run.states).ok_or("a machine is at none of its nodes")?;
        let run = ExtendedRun {
            states,
            inputs: run.inputs.iter().map(raised).collect(),
            loop_to: run.loop_to,
        };
        self.judge(&run, ending)
    }

    fn follow(&self, saved: &Trace) -> Followed {
        let mut run = match self.look_up(saved) {
            Ok(run) => run,
            Err(reason) => {
                return Followed {
                    trace: Trace::default(),
                    divergence: Some(reason),
                    unfairness: None,
                };
            }
        };
        let (divergence, unfairness) = match self.follow_run(&run, saved.first_step == 0) {
            Ok(taken) => (None, self.check_loop(&run, &taken, Fairness::Strong).err()),
            Err((states, reason)) => {
                run.states.truncate(states);
                run.inputs.truncate(states);
                run.loop_to = None;
                (Some(reason), None)
            }
        };
        let times = saved.times.iter().copied().take(run.states.len()).collect();
        Followed {
            trace: Trace { times, first_step: saved.first_step, ..run.named(self.model) },
            divergence,
            unfairness,
        }
    }

    fn describe(&self, state: &[bool]) -> NamedState {
        let values = self.decode(&[state.to_vec()]).map(|states| states[0].shown(self.model));
        State::names(self.model).into_iter().zip(values.unwrap_or_default()).collect()
    }
}
