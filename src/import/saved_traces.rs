//! Reads traces back from JSON: a whole result, one property of it, or a bare trace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::base::{Diagnostic, Diagnostics, Severity, Sources, Span};
use crate::lang::syntax::code::{Number, Setting, setting_text};
use crate::model::semantics::{Trace, Value};

/// The JSON format that is written, and the newest that can be read.
pub const FORMAT: u64 = 1;

pub fn accept_format(format: u64) -> Result<(), String> {
    if format > FORMAT {
        Err(format!("has JSON format {format}, and this csmv reads format {FORMAT}"))
    } else {
        Ok(())
    }
}

/// Any of the levels of a result; each has some of these fields.
#[derive(Deserialize, Default)]
#[serde(default)]
struct SavedJson {
    format: Option<u64>,
    results: Vec<SavedJson>,
    file: Option<String>,
    parameters: BTreeMap<String, serde_json::Number>,
    fixed_parameters: BTreeMap<String, serde_json::Number>,
    properties: Vec<SavedJson>,
    computes: Vec<SavedJson>,
    diagnostics: Vec<SavedJson>,
    findings: Vec<SavedJson>,
    kind: Option<String>,
    name: Option<String>,
    severity: Option<String>,
    trace: Option<Box<SavedJson>>,
    long_trace: Option<Box<SavedJson>>,
    more_traces: Vec<SavedJson>,
    more_long_traces: Vec<SavedJson>,
    states: Option<States>,
    names: Vec<String>,
    values: Option<Vec<Vec<Value>>>,
    repeats: Vec<u64>,
    inputs: Vec<Vec<Arc<str>>>,
    edges: Vec<Vec<Arc<str>>>,
    #[serde(rename = "loop")]
    loop_to: Option<usize>,
    times: Vec<f64>,
    first_step: u64,
    violation: Option<Box<SavedJson>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`states` must be a list of objects that map names to values")]
enum States {
    OfATrace(Vec<BTreeMap<String, Value>>),
    Count(#[expect(dead_code, reason = "it only has to parse")] String),
}

/// The traces of one job.
pub struct SavedTraces {
    /// The parameters that it was done with.
    pub setting: Setting,
    /// The job was one of several for the same file, which differ only in their parameters.
    pub is_of_a_range: bool,
    /// Each with its property's name.
    pub traces: Vec<(String, Trace)>,
}

impl SavedJson {
    fn setting(&self) -> Setting {
        let number = |json: &serde_json::Number| {
            json.as_i64().map(Number::Int).or(json.as_f64().map(Number::Real))
        };
        let all = self.fixed_parameters.iter().chain(&self.parameters);
        all.filter_map(|(name, value)| Some((name.clone(), number(value)?))).collect()
    }
}

/// If the file has several results, it keeps those for `model` whose parameters agree with `wanted`.
pub fn read(path: &Path, model: &Path, wanted: &Setting) -> Result<Vec<SavedTraces>, Diagnostic> {
    let mut sources = Sources::default();
    let file = sources.load(path, &mut Diagnostics::default()).map_err(Diagnostic::error)?;
    let text = sources.text(file);
    let mut saved: SavedJson = serde_json::from_str(text).map_err(|error| {
        let line_start: usize =
            text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let at = line_start + error.column().saturating_sub(1);
        let message =
            format!("this is not a trace or a result of `csmv check --format json`: {error}");
        Diagnostic::new(Severity::Error, message, Some(sources.locate(Span::new(file, at, at + 1))))
    })?;
    let refuse = |problem: String| Diagnostic::error(format!("{}: {problem}", path.display()));
    accept_format(saved.format.unwrap_or(FORMAT)).map_err(|why| refuse(format!("it {why}")))?;
    if saved.results.iter().any(|result| result.file != saved.results[0].file) {
        // The result whose path ends most like the model's.
        let likeness = |result: &SavedJson| {
            let file = result.file.as_deref().unwrap_or_default().replace('\\', "/");
            Path::new(&file)
                .iter()
                .rev()
                .zip(model.iter().rev())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let best = saved.results.iter().map(likeness).max().filter(|&best| best > 0);
        saved.results.retain(|result| Some(likeness(result)) == best);
        if best.is_none() || saved.results.iter().any(|result| result.file != saved.results[0].file)
        {
            return Err(refuse(format!(
                "it has results for several files, and none is clearly for {}",
                model.display()
            )));
        }
    }
    let is_of_a_range = saved.results.len() > 1;
    if is_of_a_range {
        let agrees = |result: &SavedJson| {
            let differs = |(name, value): &(String, Number)| {
                wanted.iter().any(|(wanted_name, wanted_value)| {
                    wanted_name == name && wanted_value.to_string() != value.to_string()
                })
            };
            !result.setting().iter().any(differs)
        };
        saved.results.retain(agrees);
        if saved.results.is_empty() {
            return Err(refuse(format!("it has no result for {}", setting_text(wanted))));
        }
    }
    let mut by_job = Vec::new();
    for result in if saved.results.is_empty() { vec![saved] } else { saved.results } {
        let (setting, mut traces) = (result.setting(), Vec::new());
        collect(result, "trace", &mut traces).map_err(refuse)?;
        by_job.extend((!traces.is_empty()).then_some(SavedTraces {
            setting,
            is_of_a_range,
            traces,
        }));
    }
    if by_job.is_empty() { Err(refuse("it holds no trace".to_owned())) } else { Ok(by_job) }
}

fn collect(saved: SavedJson, name: &str, traces: &mut Vec<(String, Trace)>) -> Result<(), String> {
    let name = saved.name.or(saved.kind).or(saved.severity).unwrap_or_else(|| name.to_owned());
    let table = match (saved.states, saved.values) {
        (Some(States::OfATrace(_)), Some(_)) => {
            Some(Err("a trace has either `states` or `values`".to_owned()))
        }
        (Some(States::OfATrace(states)), None) => Some(names_and_values(states)),
        (_, values) => values.map(|values| Ok((saved.names, values))),
    };
    if let Some(table) = table {
        let trace = table.and_then(|(names, states)| {
            checked(Trace {
                names,
                states,
                inputs: saved.inputs,
                edges: saved.edges,
                loop_to: saved.loop_to,
                times: saved.times,
                first_step: saved.first_step,
                repeats: saved.repeats,
                ..Trace::default()
            })
        });
        traces.push((name.clone(), trace.map_err(|problem| format!("in `{name}`, {problem}"))?));
    }
    let single = [saved.trace, saved.long_trace, saved.violation];
    let inner = [
        saved.results,
        saved.properties,
        single.into_iter().flatten().map(|trace| *trace).collect(),
        saved.more_traces,
        saved.more_long_traces,
        saved.computes,
        saved.diagnostics,
        saved.findings,
    ];
    inner.into_iter().flatten().try_for_each(|saved| collect(saved, &name, traces))
}

fn names_and_values(
    states: Vec<BTreeMap<String, Value>>,
) -> Result<(Vec<String>, Vec<Vec<Value>>), String> {
    let names: Vec<String> = states.iter().take(1).flat_map(BTreeMap::keys).cloned().collect();
    if let Some(odd) = states.iter().position(|state| !state.keys().eq(&names)) {
        return Err(format!("state {odd} does not have the same names as state 0"));
    }
    Ok((names, states.into_iter().map(|state| state.into_values().collect()).collect()))
}

/// A trace may leave out its inputs if it has none.
fn checked(mut trace: Trace) -> Result<Trace, String> {
    let Trace { names, states, inputs, edges, loop_to, .. } = &mut trace;
    let last = states.len().checked_sub(1).ok_or("the trace has no state")?;
    let steps = last + usize::from(loop_to.is_some());
    if inputs.is_empty() {
        inputs.resize(steps, Vec::new());
    }
    let mut seen = BTreeSet::new();
    if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
        Err(format!("`names` has `{name}` twice"))
    } else if let Some(odd) = states.iter().position(|state| state.len() != names.len()) {
        Err(format!("state {odd} does not have one value for each name"))
    } else if inputs.len() != steps {
        Err(format!("`inputs` has {} entries for {steps} steps", inputs.len()))
    } else if !edges.is_empty() && edges.len() != steps {
        Err(format!("`edges` has {} entries for {steps} steps", edges.len()))
    } else if let Some(target) = loop_to.filter(|&target| target > last) {
        Err(format!("the loop leads to state {target}, which is not there"))
    } else {
        trace.check_repeats().map(|()| trace)
    }
}
