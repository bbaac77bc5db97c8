//! A run in the model's own names.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::columns::{Columns, TypedColumns};
use super::interpreter::Fault;
use super::moves::Configuration;
use super::shown_value::Value;
use super::state::State;
use crate::model::{Edge, MachineId, Network, StepInputs};

/// Why a machine does not leave its node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    pub machine: String,
    pub node: String,
    /// The guards of the edges that lead away; none if there is no such edge.
    pub guards: Vec<String>,
    /// In a time-lock: the invariant by which it has to leave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invariant: Option<String>,
}

impl Waiting {
    pub fn at(model: &Network, id: MachineId, state: &State) -> Waiting {
        let (machine, here) = (&model.machines[id], state.nodes[id.index()]);
        let node = &machine.nodes[here];
        let mut guards = Vec::new();
        let inputs = StepInputs::default();
        let enabled = Configuration::new(model, state, &inputs).enabled(id).unwrap_or_default();
        // A loop is awaited only if it does something, and is not enabled already.
        let is_awaited = |&(position, edge): &(usize, &Edge)| {
            let acts = !edge.action.is_empty()
                || edge.rendezvous.is_some()
                || model.extension.steps_take_edges;
            edge.to != here || machine.must_move || acts && !enabled.contains(&position)
        };
        for (_, edge) in node.edges.iter().enumerate().filter(is_awaited) {
            guards.extend(model.awaited(edge));
            guards.extend(edge.is_else.then(|| model.text(&node.none_holds())));
        }
        guards.dedup();
        Waiting { machine: machine.name.clone(), node: node.name.clone(), guards, invariant: None }
    }
}

/// What a rendezvous passes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub channel: String,
    pub sender: String,
    pub receiver: String,
    /// As a trace shows them; `?` for one that the run does not tell.
    pub values: Vec<String>,
}

impl Message {
    /// Such as `c(3, Red)`.
    pub fn text(&self) -> String {
        match self.values.is_empty() {
            true => self.channel.clone(),
            false => format!("{}({})", self.channel, self.values.join(", ")),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The machines or variables, in the order of each state's values.
    pub names: Vec<String>,
    /// They have a column for each slot. [`Trace::columns`] puts those together for a reader.
    pub states: Vec<Vec<Value>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<TypedColumns>,
    /// For the step that leaves each state. Without a loop the last state has none.
    pub inputs: Vec<Vec<Arc<str>>>,
    /// What the machines emit in each state; empty for a model without signals.
    pub signals: Vec<Vec<Arc<str>>>,
    pub loop_to: Option<usize>,
    /// For a trace that ends in a deadlock, a fault or a stuck machine.
    pub waiting: Vec<Waiting>,
    /// What goes wrong in its last step, in an extended model.
    pub fault: Option<Fault>,
    /// In continuous time: when each state is left, or entered if it is the last.
    pub times: Vec<f64>,
    /// The number of its first step, if it is the end of a simulated run.
    pub first_step: u64,
    /// By entry of `inputs`, how many steps it stands for; empty if each stands for one. In the
    /// steps of one entry each number changes by one whole amount, and nothing else changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<u64>,
    /// By entry of `inputs`, the labels of the named edges that its steps take. Empty if the model
    /// names no edge, or if the run does not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<Vec<Arc<str>>>,
    /// By entry of `inputs`, the rendezvous of its steps. Empty if the model has no channel.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Option<Message>>,
    /// The names of the typed inputs. Each entry of `inputs` ends with `name=value` for each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub typed_inputs: Vec<String>,
    /// Its states are markings, and its edges transitions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_a_net: bool,
}

impl Trace {
    /// What is left without the steps before `step`, which must not lie in its loop.
    pub fn without_steps_before(mut self, step: usize) -> Trace {
        self.states.drain(..step);
        self.inputs.drain(..step);
        self.signals.drain(..step.min(self.signals.len()));
        self.repeats.drain(..step.min(self.repeats.len()));
        self.edges.drain(..step.min(self.edges.len()));
        self.messages.drain(..step.min(self.messages.len()));
        Trace { loop_to: self.loop_to.map(|target| target - step), ..self }
    }

    /// The prefix with `count` states, of a run without a loop.
    pub fn first_states(&self, count: usize) -> Trace {
        fn prefix<T: Clone>(by_step: &[T], count: usize) -> Vec<T> {
            by_step.iter().take(count).cloned().collect()
        }
        Trace {
            names: self.names.clone(),
            types: self.types.clone(),
            is_of_a_net: self.is_of_a_net,
            states: prefix(&self.states, count),
            inputs: prefix(&self.inputs, count - 1),
            signals: prefix(&self.signals, count),
            times: prefix(&self.times, count),
            repeats: prefix(&self.repeats, count - 1),
            edges: prefix(&self.edges, count - 1),
            messages: prefix(&self.messages, count - 1),
            typed_inputs: self.typed_inputs.clone(),
            ..Trace::default()
        }
    }

    /// The labels of the named edges that the steps of an entry take.
    pub fn edges_of(&self, entry: usize) -> &[Arc<str>] {
        self.edges.get(entry).map_or(&[], Vec::as_slice)
    }

    /// The inputs of an entry that are not typed.
    pub fn raised_in(&self, entry: usize) -> &[Arc<str>] {
        let inputs = self.inputs.get(entry).map_or(&[][..], Vec::as_slice);
        &inputs[..inputs.len().saturating_sub(self.typed_inputs.len())]
    }

    /// The value of one of `typed_inputs`, as text. A last state that has no step has none.
    pub fn input_value(&self, entry: usize, input: usize) -> Option<&str> {
        let listed = self.inputs.get(entry)?.get(self.raised_in(entry).len() + input)?;
        Some(listed.rsplit_once('=')?.1)
    }

    pub fn message_of(&self, entry: usize) -> Option<&Message> {
        self.messages.get(entry)?.as_ref()
    }

    pub fn named_state(&self, step: usize) -> NamedState {
        self.columns().named(&self.states[step])
    }

    pub fn columns(&self) -> Columns {
        Columns::new(&self.names, &self.types).of_a_net_if(self.is_of_a_net)
    }
}

pub type NamedState = Vec<(String, Value)>;
