//! States and runs in JSON. A run is listed step by step if it is short enough, and else folded.

use std::sync::Arc;

use serde::ser::{Serialize, Serializer};

use crate::model::semantics::{MOST_LISTED_STEPS, NamedState, Trace, Value, Waiting};

/// A state as a JSON object whose keys are in the model's order, which a map would not keep.
pub struct JsonState<'a>(Vec<(&'a str, &'a Value)>);

impl Serialize for JsonState<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

impl<'a> From<&'a NamedState> for JsonState<'a> {
    fn from(values: &'a NamedState) -> Self {
        JsonState(values.iter().map(|(name, value)| (name.as_str(), value)).collect())
    }
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum JsonStates<'a> {
    Listed { states: Vec<JsonState<'a>> },
    Folded { names: &'a [String], values: &'a [Vec<Value>], repeats: Vec<u64> },
}

#[derive(serde::Serialize)]
struct TraceFields<'a> {
    #[serde(flatten)]
    states: JsonStates<'a>,
    inputs: &'a [Vec<Arc<str>>],
    #[serde(rename = "loop")]
    loop_to: Option<usize>,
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

impl Serialize for JsonTrace<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let trace = if self.is_listed() { self.0.unfolded() } else { self.0.folded(2) };
        let states = if self.is_listed() {
            let names = || trace.names.iter().map(String::as_str);
            let states = trace.states.iter().map(|values| JsonState(names().zip(values).collect()));
            JsonStates::Listed { states: states.collect() }
        } else {
            let repeats = (0..trace.inputs.len()).map(|entry| trace.repeats_of(entry)).collect();
            JsonStates::Folded { names: &trace.names, values: &trace.states, repeats }
        };
        let fields = TraceFields {
            states,
            inputs: &trace.inputs,
            loop_to: trace.loop_to,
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
