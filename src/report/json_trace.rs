//! States and runs in JSON. A run is listed step by step if it is short enough, and else folded.

use std::borrow::Cow;
use std::sync::Arc;

use serde::ser::{Serialize, Serializer};

use crate::check::trimming::held_values;
use crate::model::semantics::{
    Columns, Compound, MOST_LISTED_STEPS, Message, NamedState, Trace, Value, Waiting,
};

/// A record is an object. An array, a queue and a set are lists.
struct JsonValue<'a>(&'a Value);

impl Serialize for JsonValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Value::Compound(compound) = self.0 else { return self.0.serialize(serializer) };
        match &**compound {
            Compound::List(elements) | Compound::Set(elements) => {
                serializer.collect_seq(elements.iter().map(JsonValue))
            }
            Compound::Record(fields) => JsonState::from(fields).serialize(serializer),
        }
    }
}

/// A state as a JSON object whose keys are in the model's order, which a map would not keep.
pub struct JsonState<'a>(Vec<(&'a str, &'a Value)>);

impl Serialize for JsonState<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|&(name, value)| (name, JsonValue(value))))
    }
}

impl<'a> From<&'a NamedState> for JsonState<'a> {
    fn from(values: &'a NamedState) -> Self {
        JsonState(values.iter().map(|(name, value)| (name.as_str(), value)).collect())
    }
}

/// Each step of a trace, as its entry and the number of steps before it in that entry.
fn steps_of(trace: &Trace, entries: usize) -> impl Iterator<Item = (usize, u64)> {
    (0..entries).flat_map(|entry| (0..trace.repeats_of(entry)).map(move |offset| (entry, offset)))
}

/// The values of a state, by their names or else as a list.
struct ShownState<'a> {
    columns: &'a Columns,
    stored: Cow<'a, [Value]>,
    has_names: bool,
}

impl Serialize for ShownState<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let values = self.columns.values(&self.stored);
        let names = self.columns.shown.iter().map(|column| &column.name);
        match self.has_names {
            true => serializer.collect_map(names.zip(values.iter().map(JsonValue))),
            false => serializer.collect_seq(values.iter().map(JsonValue)),
        }
    }
}

/// Unfolds one state at a time, since all of them may take thousands of times the trace's memory.
fn list_states<S: Serializer>(trace: &&Trace, serializer: S) -> Result<S::Ok, S::Error> {
    let columns = &trace.columns();
    let state = |(entry, offset): (usize, u64)| {
        let stored = match offset {
            0 => Cow::Borrowed(&trace.states[entry][..]),
            _ => Cow::Owned(trace.state_within(entry, offset)),
        };
        ShownState { columns, stored, has_names: true }
    };
    serializer.collect_seq(steps_of(trace, trace.states.len()).map(state))
}

fn list_values<S: Serializer>(trace: &&Trace, serializer: S) -> Result<S::Ok, S::Error> {
    let (columns, states) = (&trace.columns(), trace.states.iter());
    serializer.collect_seq(states.map(|state| ShownState {
        columns,
        stored: state.into(),
        has_names: false,
    }))
}

fn list_inputs<S: Serializer>(trace: &&Trace, serializer: S) -> Result<S::Ok, S::Error> {
    serializer
        .collect_seq(steps_of(trace, trace.inputs.len()).map(|(entry, _)| &trace.inputs[entry]))
}

fn list_edges<S: Serializer>(trace: &&Trace, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(steps_of(trace, trace.edges.len()).map(|(entry, _)| &trace.edges[entry]))
}

fn list_messages<S: Serializer>(trace: &&Trace, serializer: S) -> Result<S::Ok, S::Error> {
    let steps = steps_of(trace, trace.messages.len());
    serializer.collect_seq(steps.map(|(entry, _)| &trace.messages[entry]))
}

fn has_no_messages(trace: &&Trace) -> bool {
    trace.messages.is_empty()
}

fn has_no_edges(trace: &&Trace) -> bool {
    trace.edges.is_empty()
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum JsonSteps<'a> {
    Listed {
        #[serde(serialize_with = "list_states")]
        states: &'a Trace,
        #[serde(serialize_with = "list_inputs")]
        inputs: &'a Trace,
        #[serde(serialize_with = "list_edges", skip_serializing_if = "has_no_edges")]
        edges: &'a Trace,
        #[serde(serialize_with = "list_messages", skip_serializing_if = "has_no_messages")]
        messages: &'a Trace,
    },
    Folded {
        names: Vec<String>,
        #[serde(serialize_with = "list_values")]
        values: &'a Trace,
        repeats: Vec<u64>,
        inputs: &'a [Vec<Arc<str>>],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        edges: &'a [Vec<Arc<str>>],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        messages: &'a [Option<Message>],
    },
}

#[derive(serde::Serialize)]
struct TraceFields<'a> {
    #[serde(flatten)]
    steps: JsonSteps<'a>,
    #[serde(rename = "loop")]
    loop_to: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    waiting: &'a [Waiting],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    times: &'a [f64],
    #[serde(skip_serializing_if = "Option::is_none")]
    first_step: Option<u64>,
}

/// A trace or a long trace, as the run's length demands.
pub struct JsonTrace<'a>(pub &'a Trace);

impl JsonTrace<'_> {
    fn is_listed(&self) -> bool {
        self.0.steps() <= MOST_LISTED_STEPS
    }
}

/// The size of a trace in JSON.
pub fn written_values(trace: &Trace) -> u64 {
    match JsonTrace(trace).is_listed() {
        true => (trace.steps() + 1) * (trace.names.len() as u64 + 1),
        false => held_values(trace),
    }
}

impl Serialize for JsonTrace<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let trace = if self.is_listed() { Cow::Borrowed(self.0) } else { self.0.folded(2) };
        let (steps, loop_to) = if self.is_listed() {
            let loop_to = trace.loop_to.map(|entry| trace.step_number(entry) - trace.first_step);
            (
                JsonSteps::Listed {
                    states: &trace,
                    inputs: &trace,
                    edges: &trace,
                    messages: &trace,
                },
                loop_to,
            )
        } else {
            let repeats = (0..trace.inputs.len()).map(|entry| trace.repeats_of(entry)).collect();
            let (values @ Trace { inputs, edges, messages, .. }, names) =
                (&*trace, trace.columns().names());
            (
                JsonSteps::Folded { names, values, repeats, inputs, edges, messages },
                trace.loop_to.map(|entry| entry as u64),
            )
        };
        let fields = TraceFields {
            steps,
            loop_to,
            waiting: &trace.waiting,
            times: &trace.times,
            first_step: Some(trace.first_step).filter(|&step| step > 0),
        };
        fields.serialize(serializer)
    }
}

/// The fields in which an object has its runs. They are flattened into it.
#[derive(serde::Serialize)]
pub struct JsonTraces<'a> {
    pub trace: Option<JsonTrace<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_trace: Option<JsonTrace<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    more_traces: Vec<JsonTrace<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    more_long_traces: Vec<JsonTrace<'a>>,
}

impl<'a> JsonTraces<'a> {
    pub fn of(traces: impl IntoIterator<Item = &'a Trace>) -> Self {
        let mut traces = traces.into_iter().map(JsonTrace);
        let mut trace = traces.next();
        let long_trace = trace.take_if(|first| !first.is_listed());
        let (more_traces, more_long_traces) = traces.partition(JsonTrace::is_listed);
        JsonTraces { trace, long_trace, more_traces, more_long_traces }
    }
}
