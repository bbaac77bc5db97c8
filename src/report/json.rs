//! JSON, format 1. Fields may be added; the present ones keep their names and meaning.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::errors_text;
use super::json_trace::{JsonState, JsonTrace, JsonTraces};
use super::solution::JsonMeasure;
use crate::check::analysis::{Analysis, Finding, FindingKind, Overlap, Together};
use crate::check::{
    Because, Branch, Comparison, Computed, Conformance, Counterexample, Coverage, Game, Mismatch,
    Notice, Outcome, Position, PropertyResult, Shows, Steps, Subformula,
};
use crate::engine::reduce::{Context, Equivalence, PhaseReport, ReductionSummary};
use crate::import::saved_traces::FORMAT;
use crate::lang::syntax::code::{Number, Setting};
use crate::model::semantics::Trace;
use crate::model::{Fairness, Verdict};

#[derive(serde::Serialize)]
struct JsonStarts<'a> {
    failing: String,
    of: String,
    examples: Vec<JsonState<'a>>,
}

#[derive(serde::Serialize)]
struct JsonSubformula<'a> {
    formula: &'a str,
    depth: usize,
    states: Option<String>,
}

#[derive(serde::Serialize)]
struct JsonClaim<'a> {
    formula: &'a str,
    holds: bool,
}

#[derive(serde::Serialize)]
struct JsonGame<'a> {
    formulas: Vec<JsonClaim<'a>>,
    states: Vec<JsonState<'a>>,
    positions: &'a [Position],
}

#[derive(serde::Serialize)]
struct JsonBranch<'a> {
    step: u64,
    formula: &'a str,
    holds: bool,
    state: JsonState<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<JsonTrace<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    long_run: Option<JsonTrace<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    picked: Option<JsonState<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    strategy: Option<JsonGame<'a>>,
    children: Vec<JsonBranch<'a>>,
    omitted: usize,
}

impl<'a> JsonBranch<'a> {
    fn new(step: u64, branch: &'a Branch) -> Self {
        let game = |game: &'a Game| JsonGame {
            formulas: game
                .formulas
                .iter()
                .map(|(formula, holds)| JsonClaim { formula, holds: *holds })
                .collect(),
            states: game.states.iter().map(JsonState::from).collect(),
            positions: &game.positions,
        };
        let JsonTraces { trace: run, long_trace: long_run, .. } = JsonTraces::of(&branch.run);
        let step_of =
            |entry| branch.run.as_ref().map_or(entry as u64, |run| run.step_number(entry));
        JsonBranch {
            step,
            formula: &branch.formula,
            holds: branch.holds,
            state: JsonState::from(&branch.state),
            run,
            long_run,
            picked: if let Because::State(_, state) = &branch.because {
                Some(state.into())
            } else {
                None
            },
            strategy: if let Because::Game(strategy) = &branch.because {
                strategy.as_ref().map(game)
            } else {
                None
            },
            children: branch
                .children
                .iter()
                .map(|(entry, child)| JsonBranch::new(step_of(*entry), child))
                .collect(),
            omitted: branch.omitted,
        }
    }
}

#[derive(serde::Serialize)]
struct JsonOpenLoop<'a> {
    from: u64,
    #[serde(flatten)]
    traces: JsonTraces<'a>,
}

#[derive(serde::Serialize)]
struct JsonParting<'a> {
    /// The model that `trace` is a run of.
    model: &'static str,
    file: &'a str,
    step: u64,
    shortest: bool,
    inputs: &'a [String],
    shows: JsonState<'a>,
    other_can_show: Vec<JsonState<'a>>,
    other: JsonTraces<'a>,
}

impl<'a> JsonParting<'a> {
    fn of(answer: &'a PropertyResult) -> Option<Self> {
        let parting = answer.parting.as_ref()?;
        Some(JsonParting {
            model: if parting.is_of_new { "new" } else { "old" },
            file: &parting.files[0],
            step: answer.counterexamples.first()?.trace.steps(),
            shortest: parting.is_shortest,
            inputs: &parting.inputs,
            shows: JsonState::from(&parting.shown),
            other_can_show: parting.alternatives.iter().map(JsonState::from).collect(),
            other: JsonTraces::of([&parting.other]),
        })
    }
}

#[derive(serde::Serialize)]
struct JsonProperty<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sentence: Option<&'a str>,
    formula: &'a str,
    fairness: Fairness,
    verdict: Verdict,
    expected: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    vacuous: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    premise: Option<&'a str>,
    needs_fair_choice: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreduced: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    equivalence: Option<Equivalence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<JsonParting<'a>>,
    #[serde(flatten)]
    mismatch: Option<&'a Mismatch>,
    #[serde(flatten)]
    traces: JsonTraces<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open_loop: Option<JsonOpenLoop<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    initial_states: Option<JsonStarts<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<JsonBranch<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subformulas: Vec<JsonSubformula<'a>>,
}

impl<'a> From<&'a PropertyResult> for JsonProperty<'a> {
    fn from(answer: &'a PropertyResult) -> Self {
        let traces = answer
            .counterexamples
            .iter()
            .filter(|counterexample| counterexample.is_complete())
            .map(|counterexample| &counterexample.trace);
        let open_loop = answer.counterexamples.iter().find_map(
            |Counterexample { trace, shows }| match *shows {
                Shows::OpenLoop(entry) => Some(JsonOpenLoop {
                    from: trace.step_number(entry),
                    traces: JsonTraces::of([trace]),
                }),
                _ => None,
            },
        );
        let subformula = |row: &'a Subformula| JsonSubformula {
            formula: &row.formula,
            depth: row.depth,
            states: row.states.as_ref().map(ToString::to_string),
        };
        JsonProperty {
            name: &answer.name,
            description: answer.description.as_deref(),
            formula: &answer.formula,
            sentence: answer.sentence.as_deref(),
            tree: answer.tree.as_ref().map(|root| JsonBranch::new(0, root)),
            subformulas: answer.subformulas.iter().map(subformula).collect(),
            fairness: answer.fairness,
            verdict: answer.verdict,
            expected: answer.expected,
            reason: answer.reason.as_deref(),
            vacuous: answer.vacuous.is_some(),
            premise: answer.vacuous.as_deref(),
            needs_fair_choice: answer.needs_fair_choice,
            unreduced: answer.unreduced.as_deref(),
            equivalence: answer.equivalence,
            difference: JsonParting::of(answer),
            mismatch: answer.mismatch.as_deref(),
            traces: JsonTraces::of(traces),
            open_loop,
            initial_states: answer.failing_starts.as_ref().map(|starts| JsonStarts {
                failing: starts.failing.to_string(),
                of: starts.initial.to_string(),
                examples: starts.examples.iter().map(JsonState::from).collect(),
            }),
        }
    }
}

#[derive(serde::Serialize)]
struct JsonCompute<'a> {
    name: &'a str,
    formula: &'a str,
    value: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// The step of the run from which the value is counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    from_step: Option<u64>,
    #[serde(flatten)]
    traces: Option<JsonTraces<'a>>,
}

impl<'a> From<&'a Computed> for JsonCompute<'a> {
    fn from(computed @ Computed { name, formula, steps, run, untraced }: &'a Computed) -> Self {
        let value = match *steps {
            Ok(Steps::Exactly(steps)) => Some(steps.into()),
            Ok(Steps::Infinite) => Some("infinity".into()),
            Ok(Steps::Undefined) => Some("undefined".into()),
            _ => None,
        };
        JsonCompute {
            name,
            formula,
            value,
            reason: computed.unknown().or(untraced.clone()),
            from_step: run.as_ref().map(|run| run.start),
            traces: run.as_ref().map(|run| JsonTraces::of([&run.trace])),
        }
    }
}

#[derive(serde::Serialize)]
pub struct JsonNotice<'a> {
    severity: &'static str,
    message: &'a str,
    file: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
    help: Option<&'a str>,
    #[serde(flatten)]
    traces: JsonTraces<'a>,
}

impl<'a> From<&'a Notice> for JsonNotice<'a> {
    fn from(Notice { diagnostic, trace, .. }: &'a Notice) -> Self {
        let place = diagnostic.place.as_ref();
        JsonNotice {
            severity: diagnostic.severity.name(),
            message: &diagnostic.message,
            file: place.map(|place| place.file.as_str()),
            line: place.map(|place| place.line),
            column: place.map(|place| place.column),
            help: diagnostic.help.as_deref(),
            traces: JsonTraces::of(trace),
        }
    }
}

#[derive(serde::Serialize)]
struct JsonPhase<'a> {
    name: &'a str,
    machines: &'a [String],
    before: String,
    after: String,
    equivalence: Equivalence,
    context: Context,
}

#[derive(serde::Serialize)]
struct JsonReduction<'a> {
    phases: Vec<JsonPhase<'a>>,
    reduced: Option<String>,
}

impl<'a> From<&'a ReductionSummary> for JsonReduction<'a> {
    fn from(summary: &'a ReductionSummary) -> Self {
        let phase = |row: &'a PhaseReport| JsonPhase {
            name: &row.name,
            machines: &row.machines,
            before: row.before.to_string(),
            after: row.after.to_string(),
            equivalence: row.equivalence,
            context: row.context,
        };
        JsonReduction {
            phases: summary.rows.iter().map(phase).collect(),
            reduced: summary.classes.map(|classes| classes.to_string()),
        }
    }
}

#[derive(serde::Serialize)]
struct JsonFinding<'a> {
    kind: FindingKind,
    subject: &'a str,
    message: &'a str,
    severity: &'static str,
    file: Option<&'a str>,
    line: Option<usize>,
    #[serde(flatten)]
    traces: JsonTraces<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

#[derive(serde::Serialize)]
struct JsonOverlap<'a> {
    pair: &'a [String; 2],
    together: Together,
    #[serde(flatten)]
    traces: JsonTraces<'a>,
}

#[derive(serde::Serialize)]
struct JsonAnalysis<'a> {
    findings: Vec<JsonFinding<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    signals: Vec<JsonOverlap<'a>>,
}

impl<'a> From<&'a Analysis> for JsonAnalysis<'a> {
    fn from(analysis: &'a Analysis) -> Self {
        let finding = |finding: &'a Finding| {
            let place = finding.place.as_ref().map(|place| &place.1);
            JsonFinding {
                kind: finding.kind,
                subject: &finding.subject,
                message: &finding.message,
                severity: if finding.is_error { "error" } else { "warning" },
                file: place.map(|place| place.file.as_str()),
                line: place.map(|place| place.line),
                traces: JsonTraces::of(&finding.traces),
                reason: finding.untraced.as_deref(),
            }
        };
        let overlap = |Overlap { pair, together, trace, .. }: &'a Overlap| JsonOverlap {
            pair,
            together: *together,
            traces: JsonTraces::of(trace),
        };
        JsonAnalysis {
            findings: analysis.findings.iter().map(finding).collect(),
            signals: analysis.overlaps.iter().map(overlap).collect(),
        }
    }
}

#[derive(serde::Serialize)]
struct JsonResult<'a> {
    file: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    parameters: BTreeMap<&'a str, serde_json::Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fixed_parameters: BTreeMap<&'a str, serde_json::Value>,
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    states: Option<String>,
    depth: Option<u64>,
    deadlocks: Option<String>,
    /// Why a count that was asked for is null.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    properties: Vec<JsonProperty<'a>>,
    computes: Vec<JsonCompute<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<JsonNotice<'a>>,
    #[serde(flatten)]
    reduction: Option<JsonReduction<'a>>,
    #[serde(flatten)]
    analysis: Option<JsonAnalysis<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: Option<&'a Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conformance: Option<&'a Conformance>,
    #[serde(flatten)]
    coverage: Option<&'a Coverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    measures: Option<Vec<JsonMeasure<'a>>>,
}

pub fn parameters(setting: &Setting) -> BTreeMap<&str, serde_json::Value> {
    let value = |number: &Number| match *number {
        Number::Int(whole) => serde_json::Value::from(whole),
        Number::Real(real) => real.into(),
    };
    setting.iter().map(|(name, number)| (name.as_str(), value(number))).collect()
}

/// It borrows the traces, so it takes little memory until it is written.
pub fn unwritten_result<'a>(
    outcome: &'a Outcome,
    analysis: Option<&'a Analysis>,
) -> impl serde::Serialize + 'a {
    let size = outcome.size.as_ref();
    JsonResult {
        file: &outcome.file,
        parameters: parameters(&outcome.parameters),
        fixed_parameters: parameters(&outcome.fixed_parameters),
        model: outcome.model.as_deref(),
        error: errors_text(&outcome.notices, &outcome.file),
        states: outcome.states().as_ref().map(ToString::to_string),
        measures: outcome
            .solution
            .as_ref()
            .map(|solved| solved.measures.iter().map(JsonMeasure::from).collect()),
        depth: size.and_then(|size| size.depth),
        deadlocks: size.and_then(|size| size.deadlocks.as_ref()).map(ToString::to_string),
        reduction: outcome.reduction.as_ref().map(JsonReduction::from),
        analysis: analysis.map(JsonAnalysis::from),
        comparison: outcome.comparison.as_ref(),
        conformance: outcome.conformance.as_ref(),
        coverage: outcome.coverage.as_ref(),
        reason: outcome.why_uncounted().or_else(|| Some(analysis?.unfinished?.to_string())),
        properties: outcome.answers.iter().map(JsonProperty::from).collect(),
        computes: outcome.computes.iter().map(JsonCompute::from).collect(),
        diagnostics: outcome.notices.iter().map(JsonNotice::from).collect(),
    }
}

pub fn result(outcome: &Outcome, analysis: Option<&Analysis>) -> String {
    serde_json::to_string(&unwritten_result(outcome, analysis))
        .expect("a result has only string keys")
}

/// Writes a document piece by piece, with each result on one line.
#[derive(Default)]
pub struct DocumentWriter {
    is_begun: bool,
}

impl DocumentWriter {
    /// Writes what comes before the next result.
    pub fn begin_result(&mut self, out: &mut impl Write) -> io::Result<()> {
        match std::mem::replace(&mut self.is_begun, true) {
            true => writeln!(out, ","),
            false => writeln!(out, "{{\"format\":{FORMAT},\"results\":["),
        }
    }

    /// `shard` is JSON already.
    pub fn end(mut self, out: &mut impl Write, shard: Option<&str>) -> io::Result<()> {
        if !self.is_begun {
            self.begin_result(out)?;
        }
        match shard {
            Some(json) => writeln!(out, "\n],\"shard\":{json}}}"),
            None => writeln!(out, "\n]}}"),
        }
    }
}

/// The whole document. `results` and `shard` are JSON already.
pub fn document(results: &[String], shard: Option<String>) -> String {
    let (mut writer, mut out) = (DocumentWriter::default(), Vec::new());
    results
        .iter()
        .try_for_each(|json| {
            writer.begin_result(&mut out).and_then(|()| out.write_all(json.as_bytes()))
        })
        .and_then(|()| writer.end(&mut out, shard.as_deref()))
        .expect("writing to memory does not fail");
    String::from_utf8(out).expect("its parts are UTF-8")
}

pub fn trace(trace: &Trace) -> String {
    serde_json::to_string(&JsonTrace(trace)).expect("a trace has only string keys") + "\n"
}
