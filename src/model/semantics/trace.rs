//! A run in the model's own names.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};

use super::interpreter::Fault;
use crate::model::code::{Type, Word, real};
use crate::model::{MachineId, Network, NodeId};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Truth(bool),
    Number(i64),
    Real(f64),
    Name(Arc<str>),
}

impl Value {
    pub fn of(ty: Type, word: Word) -> Value {
        match ty {
            Type::Bool => Value::Truth(word != 0),
            Type::Int => Value::Number(word),
            Type::Real => Value::Real(real(word)),
        }
    }
}

/// Not derived, since that builds an error for each variant that it tries, and a long trace has
/// millions of values.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl Visitor<'_> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a truth value, a number or a name")
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<Value, E> {
        Ok(Value::Truth(truth))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.try_into().map_or(Value::Real(number as f64), Value::Number))
    }

    fn visit_f64<E: de::Error>(self, real: f64) -> Result<Value, E> {
        Ok(Value::Real(real))
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Value, E> {
        Ok(Value::Name(name.into()))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Truth(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Value::Number(value) => value.fmt(f),
            Value::Real(value) => value.fmt(f),
            Value::Name(name) => f.write_str(name),
        }
    }
}

/// Why a machine does not leave its node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    pub machine: String,
    pub node: String,
    /// The guards of the edges that lead away; none if there is no such edge.
    pub guards: Vec<String>,
}

impl Waiting {
    pub fn at(model: &Network, id: MachineId, here: NodeId) -> Waiting {
        let machine = &model.machines[id];
        let node = &machine.nodes[here];
        let mut guards = Vec::new();
        for edge in node.edges.iter().filter(|edge| edge.to != here || machine.must_move) {
            guards.extend(model.awaited(edge));
            guards.extend(edge.is_else.then(|| model.text(&node.none_holds())));
        }
        guards.dedup();
        Waiting { machine: machine.name.clone(), node: node.name.clone(), guards }
    }
}

/// What a rendezvous passes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub channel: String,
    pub sender: String,
    pub receiver: String,
    /// As code would write them; `?` for one that the run does not tell.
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
    pub states: Vec<Vec<Value>>,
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
            states: prefix(&self.states, count),
            inputs: prefix(&self.inputs, count - 1),
            signals: prefix(&self.signals, count),
            times: prefix(&self.times, count),
            repeats: prefix(&self.repeats, count - 1),
            edges: prefix(&self.edges, count - 1),
            messages: prefix(&self.messages, count - 1),
            ..Trace::default()
        }
    }

    /// The labels of the named edges that the steps of an entry take.
    pub fn edges_of(&self, entry: usize) -> &[Arc<str>] {
        self.edges.get(entry).map_or(&[], Vec::as_slice)
    }

    pub fn message_of(&self, entry: usize) -> Option<&Message> {
        self.messages.get(entry)?.as_ref()
    }

    pub fn named_state(&self, step: usize) -> NamedState {
        self.names.iter().cloned().zip(self.states[step].iter().cloned()).collect()
    }
}

pub type NamedState = Vec<(String, Value)>;
