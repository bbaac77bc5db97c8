//! A run of a network in states and signals, and its conversion to and from a trace.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::columns::{Column, Columns, TypedColumns};
use super::membership::TakenEdges;
use super::messages::message_in;
use super::moves::Configuration;
use super::shown_value::Value;
use super::state::State;
use super::stretch::Stretch;
use super::trace::Trace;
use crate::base::cancellation::{checkpoint, timed_checkpoint};
use crate::model::code::Type;
use crate::model::{Machine, MachineId, Network, NodeId, Run, SignalId, StepInputs};

/// Like [`Run`], with the bits decoded.
#[derive(Clone, Default)]
pub struct NetworkRun {
    pub states: Vec<State>,
    /// Those of the step that leaves each state.
    pub inputs: Vec<StepInputs>,
    /// A position in `states`.
    pub loop_to: Option<usize>,
    /// By entry of `inputs`, how many steps it stands for; empty if each stands for one. In the
    /// steps of one entry no machine changes its node, and each slot and each remaining delay
    /// changes by the same whole amount every time.
    pub repeats: Vec<u64>,
    /// By entry of `inputs`, the named edges that its steps take; empty if the run does not say.
    pub edges: Vec<TakenEdges>,
}

impl NetworkRun {
    /// `None` if a code stands for no node.
    pub(super) fn decode(model: &Network, run: &Run) -> Option<NetworkRun> {
        Some(NetworkRun {
            states: State::decode(model, &run.states)?,
            inputs: run.inputs.iter().map(|bits| StepInputs::from_bits(model, bits)).collect(),
            loop_to: run.loop_to,
            ..NetworkRun::default()
        })
    }

    /// A last step that closes no loop, such as a fault, leaves the state as it is.
    pub(super) fn state_after(&self, step: usize) -> &State {
        self.states.get(step + 1).unwrap_or(&self.states[self.loop_to.unwrap_or(step)])
    }

    /// The steps that one entry of `inputs` stands for.
    pub(super) fn stretch(&self, model: &Network, entry: usize) -> Result<Stretch<'_>, String> {
        let steps = self.repeats.get(entry).copied().unwrap_or(1);
        Stretch::new(model, &self.states[entry], self.state_after(entry), steps)
    }

    /// The state after `steps` of those that one entry of `inputs` stands for.
    pub fn state_within(&self, model: &Network, entry: usize, steps: u64) -> State {
        let mut state = self.states[entry].clone();
        match self.stretch(model, entry) {
            Ok(stretch) if steps == stretch.steps => state.clone_from(stretch.target),
            Ok(stretch) => stretch.advance(&mut state, steps),
            Err(_) => {}
        }
        state
    }

    /// Keeps `states` states and `further_steps` of the stretch that leaves the last of them. The
    /// inputs of the step after those are kept too.
    pub(super) fn cut(&mut self, model: &Network, states: usize, further_steps: u64) {
        let reached = (further_steps > 0).then(|| self.stretch(model, states - 1).ok()).flatten();
        let reached = reached.map(|stretch| {
            let mut state = stretch.source.clone();
            stretch.advance(&mut state, further_steps);
            state
        });
        self.states.truncate(states);
        self.inputs.truncate(states);
        self.repeats.truncate(states);
        self.edges.truncate(states);
        self.loop_to = None;
        if let Some(state) = reached {
            self.states.push(state);
            self.inputs.push(self.inputs[states - 1].clone());
            self.edges.extend(self.edges.get(states - 1).cloned());
            self.repeats.insert(states - 1, further_steps);
        }
        self.repeats.last_mut().into_iter().for_each(|last| *last = 1);
    }

    pub fn named(&self, model: &Network) -> Trace {
        // All states share one copy of each name.
        let signal_names: Vec<Arc<str>> =
            model.signals.iter().map(|signal| signal.name.as_str().into()).collect();
        let names_of_nodes = |machine: &Machine| {
            machine.nodes.iter().map(|node| Value::Name(node.name.as_str().into())).collect()
        };
        let node_names: Vec<Vec<Value>> = model.machines.iter().map(names_of_nodes).collect();
        let timed: Vec<MachineId> = State::timed(model).collect();
        let name = |signal: SignalId| signal_names[signal.index()].clone();
        let values = |state: &State| {
            checkpoint((state.nodes.len() + state.values.len()) * size_of::<Value>());
            let nodes = state.nodes.iter().zip(&node_names);
            let nodes = nodes.map(|(node, names)| names[node.index()].clone());
            nodes.chain(state.shown_data(model, &timed)).collect()
        };
        let least = model.extension.least_inputs();
        let raised = |inputs: &StepInputs| {
            let values = if inputs.values.is_empty() { &least } else { &inputs.values };
            let typed = model.extension.inputs.iter().zip(values);
            let typed = typed.map(|(input, &value)| input.text(value).into());
            inputs.raised.iter().copied().map(name).chain(typed).collect()
        };
        let emitted = |state: &State| {
            timed_checkpoint();
            Configuration::new(model, state, &StepInputs::default())
                .present_signals()
                .map(name)
                .collect()
        };
        let mut labels: HashMap<_, Option<Arc<str>>> = HashMap::new();
        let taken = |(edges, state): (&TakenEdges, &State)| {
            let label = |&(id, position): &(MachineId, usize)| {
                let (machine, node) = (&model.machines[id], state.nodes[id.index()]);
                let text =
                    || model.edge_label(id, &machine.nodes[node].edges[position]).map(Arc::from);
                labels.entry((id, node, position)).or_insert_with(text).clone()
            };
            edges.iter().filter_map(label).collect()
        };
        let message = |(entry, taken): (usize, &TakenEdges)| {
            message_in(model, &self.stretch(model, entry).ok()?, self.inputs.get(entry)?, taken)
        };
        let with_channels = if model.has_channels() { &self.edges[..] } else { &[] };
        Trace {
            typed_inputs: model.extension.inputs.iter().map(|input| input.name.clone()).collect(),
            messages: with_channels.iter().enumerate().map(message).collect(),
            edges: self.edges.iter().zip(&self.states).map(taken).collect(),
            names: State::names(model),
            types: TypedColumns::of(model),
            is_of_a_net: model.net.is_some(),
            states: self.states.iter().map(values).collect(),
            inputs: self.inputs.iter().map(raised).collect(),
            signals: self.states.iter().map(emitted).collect(),
            loop_to: self.loop_to,
            repeats: self.repeats.clone(),
            ..Trace::default()
        }
    }

    /// The inverse of [`NetworkRun::named`]. The error is a name or value that the model lacks.
    pub fn from_trace(model: &Network, trace: &Trace) -> Result<NetworkRun, String> {
        let mut run = NetworkRun::default();
        run.fill_from(model, trace).map(|()| run)
    }

    /// Like [`NetworkRun::from_trace`], into an empty run. After an error the run has the states
    /// before the one that could not be read.
    pub(super) fn fill_from(&mut self, model: &Network, trace: &Trace) -> Result<(), String> {
        let read = self.fill_states_from(model, trace);
        for (entry, labels) in trace.edges.iter().enumerate().take(self.inputs.len()) {
            let edges = labels.iter().map(|label| edge_labelled(model, &self.states[entry], label));
            match edges.collect::<Result<TakenEdges, String>>() {
                Ok(edges) => self.edges.push(edges),
                Err(why) => {
                    self.states.truncate(entry + 1);
                    self.inputs.truncate(entry);
                    self.repeats.truncate(entry);
                    self.loop_to = None;
                    return Err(why);
                }
            }
        }
        read
    }

    fn fill_states_from(&mut self, model: &Network, trace: &Trace) -> Result<(), String> {
        if let (Some(_), [machine]) = (&model.net, &model.machines[..])
            && !trace.names.contains(&machine.name)
        {
            // A saved run of a net has only the columns that are shown.
            let mut whole = trace.clone();
            whole.names.push(machine.name.clone());
            let node = Value::Name(machine.nodes[0].name.as_str().into());
            whole.states.iter_mut().for_each(|state| state.push(node.clone()));
            return self.fill_states_from(model, &whole);
        }
        let names = TraceNames::resolve(model, trace)?;
        let mut repeats = trace.repeats.iter();
        let mut inputs = trace.inputs.iter().map(|raised| names.inputs(raised));
        for values in &trace.states {
            let entering = if self.states.is_empty() { None } else { inputs.next().transpose()? };
            self.states.push(names.state(values)?);
            self.repeats.extend(entering.as_ref().and_then(|_| repeats.next()));
            self.inputs.extend(entering);
        }
        self.inputs.extend(inputs.next().transpose()?);
        self.repeats.extend(repeats);
        self.loop_to = trace.loop_to;
        Ok(())
    }
}

/// The edge that leaves `state` and that a trace calls `label`.
fn edge_labelled(
    model: &Network,
    state: &State,
    label: &str,
) -> Result<(MachineId, usize), String> {
    let mut missing = format!("the model has no edge `{label}`");
    for (id, machine) in model.machine_ids().zip(&model.machines) {
        let own = label.strip_prefix(&machine.name).and_then(|rest| rest.strip_prefix('.'));
        let Some(own) = model.net.as_ref().map_or(own, |_| Some(label)) else { continue };
        let node = &machine.nodes[state.nodes[id.index()]];
        match node.edges.iter().position(|edge| edge.label().as_deref() == Some(own)) {
            Some(position) => return Ok((id, position)),
            None if model.net.is_some() => missing = format!("the net has no transition `{own}`"),
            None => missing = format!("`{}` has no edge `{own}` at `{}`", machine.name, node.name),
        }
    }
    Err(missing)
}

/// What the names in a trace stand for in a model.
struct TraceNames<'a> {
    model: &'a Network,
    /// Each column of the model, with its position in the trace.
    columns: Vec<(Column, usize)>,
    /// By machine.
    nodes: Vec<HashMap<&'a str, NodeId>>,
    inputs: HashMap<&'a str, SignalId>,
    slot_types: Vec<Type>,
    timed: Vec<MachineId>,
}

impl<'a> TraceNames<'a> {
    fn resolve(model: &'a Network, trace: &Trace) -> Result<Self, String> {
        // A saved trace has the columns that are shown, and one from an engine has those of the slots.
        let slots = State::names(model);
        let mut columns = Columns::new(&slots, &TypedColumns::of(model)).shown;
        if trace.names == slots && !columns.iter().map(|column| &column.name).eq(&slots) {
            columns = Columns::new(&slots, &[]).shown;
        }
        let known: HashSet<&String> = columns.iter().map(|column| &column.name).collect();
        if let Some(unknown) = trace.names.iter().find(|name| !known.contains(name)) {
            let kind = if model.is_extended() { "machine or variable" } else { "machine" };
            let kind = if model.net.is_some() { "place" } else { kind };
            return Err(format!("the model has no {kind} `{unknown}`"));
        }
        let in_trace: HashMap<&String, usize> = trace.names.iter().zip(0..).collect();
        let located = |(position, column): (usize, Column)| match in_trace.get(&column.name) {
            Some(&at) => Ok((column, at)),
            None if position < model.machines.len() => {
                Err(format!("the trace does not say where the machine `{}` is", column.name))
            }
            None => Err(format!("the trace has no value for `{}`", column.name)),
        };
        let nodes_by_name = |machine: &'a Machine| {
            machine.nodes.iter().map(|node| node.name.as_str()).zip(machine.node_ids()).collect()
        };
        Ok(TraceNames {
            model,
            columns: columns.into_iter().enumerate().map(located).collect::<Result<_, _>>()?,
            nodes: model.machines.iter().map(nodes_by_name).collect(),
            inputs: model.inputs().map(|id| (model.signals[id].name.as_str(), id)).collect(),
            slot_types: model.extension.slot_types().collect(),
            timed: State::timed(model).collect(),
        })
    }

    /// A typed input that is not listed has its least value.
    fn inputs(&self, listed: &[Arc<str>]) -> Result<StepInputs, String> {
        let typed = &self.model.extension.inputs;
        let (mut raised, mut values) = (Vec::new(), vec![None; typed.len()]);
        for entry in listed {
            if let Some(&signal) = self.inputs.get(&**entry) {
                raised.push(signal);
                continue;
            }
            let (name, text) = entry.rsplit_once('=').unwrap_or((entry, ""));
            let Some(at) = typed.iter().position(|input| input.name == name) else {
                return Err(format!("the model has no input `{entry}`"));
            };
            let value = typed[at].parse(text).ok_or_else(|| match text {
                "" => format!(
                    "the input `{name}` needs a value, as in `{}`",
                    typed[at].text(typed[at].ends[0])
                ),
                _ => format!("the input `{name}` has no value `{text}`"),
            })?;
            if values[at].replace(value).is_some() {
                return Err(format!("the input `{name}` has two values in one step"));
            }
        }
        let values =
            values.into_iter().zip(typed).map(|(value, input)| value.unwrap_or(input.ends[0]));
        Ok(StepInputs { raised, values: values.collect() })
    }

    fn state(&self, values: &[Value]) -> Result<State, String> {
        let (of_machines, of_data) = self.columns.split_at(self.nodes.len());
        let (of_variables, of_delays) = of_data.split_at(of_data.len() - self.timed.len());
        let node = |((machine, at), nodes): (&(Column, usize), &HashMap<&str, NodeId>)| {
            let name = values[*at].to_string();
            let found = nodes.get(name.as_str()).copied();
            found.ok_or_else(|| format!("`{}` has no node `{name}`", machine.name))
        };
        let no_value = |(column, at): &(Column, usize)| {
            format!("`{}` has no value {}", column.name, values[*at])
        };
        let mut state = State {
            nodes: of_machines.iter().zip(&self.nodes).map(node).collect::<Result<_, _>>()?,
            values: vec![0; self.slot_types.len()],
            waits: vec![0; self.nodes.len()],
        };
        for located @ (column, at) in of_variables {
            let mut store = |stored: usize, word| state.values[stored - self.nodes.len()] = word;
            let written = match column.ty() {
                Some(_) => column.write(&values[*at], store),
                None => values[*at]
                    .as_word(self.slot_types[column.first - self.nodes.len()])
                    .map(|word| store(column.first, word)),
            };
            written.ok_or_else(|| no_value(located))?;
        }
        for (located, machine) in of_delays.iter().zip(&self.timed) {
            let wait = values[located.1].as_word(Type::Int);
            state.waits[machine.index()] = wait.ok_or_else(|| no_value(located))?;
        }
        Ok(state)
    }
}
