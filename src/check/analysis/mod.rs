//! `csmv analyze`: finds deadlocks and bad synchronisation in a model, without any property.
//!
//! Faults and deadlocks come from an ordinary check of `no-deadlock`. The other findings are then
//! computed from the reachable states of that check.

mod analyzer;
mod conditions;
mod progress;

use analyzer::Analyzer;
use conditions::Conditions;
use serde::Serialize;

use crate::base::limits::{Limits, Stop};
use crate::base::{Location, Sources, Span};
use crate::check::{Options, Outcome, Subject, check_and_then};
use crate::engine::bdd::SymbolicGraph;
use crate::engine::bdd::package::Bdd;
use crate::engine::fixpoint::Checker;
use crate::model::semantics::{Trace, replay_of};
use crate::model::{Atom, NO_DEADLOCK, Network, Verdict, no_deadlock};

/// The kinds of finding, in the order in which they are reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    Fault,
    Deadlock,
    StuckMachine,
    Trap,
    DeadNode,
    DeadEdge,
    UnheardSignal,
    LostSignal,
    Clash,
    Race,
}

impl FindingKind {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    pub fn is_an_error(self) -> bool {
        matches!(self, FindingKind::Fault | FindingKind::Deadlock | FindingKind::StuckMachine)
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: FindingKind,
    /// Empty where the finding is about the whole system.
    pub subject: String,
    pub message: String,
    /// Findings that share a span were expanded from the same loop or template.
    pub place: Option<(Span, Location)>,
    /// The first trace is a shortest one.
    pub traces: Vec<Trace>,
    /// Why there is no trace, for a kind of finding that usually has one.
    pub untraced: Option<String>,
    /// This is a dead edge out of a dead node, so the node's finding already implies it.
    pub is_implied: bool,
    pub is_error: bool,
}

/// Whether two signals or nodes are present in the same step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Together {
    Never,
    Sometimes,
    /// Each is present exactly when the other is, and some reachable step has both.
    Always,
}

/// One row of the table that `--signals` asks for.
#[derive(Clone, Debug)]
pub struct Overlap {
    pub pair: [String; 2],
    pub together: Together,
    /// A run to where both are present, for [`Together::Sometimes`].
    pub trace: Option<Trace>,
    /// The overlap depends on an input, so the trace includes the step in which it happens.
    pub is_of_a_step: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub findings: Vec<Finding>,
    pub overlaps: Vec<Overlap>,
    /// The limit that stopped the analysis before it had looked for every kind of finding.
    pub unfinished: Option<Stop>,
}

/// `compared` are the signals and nodes for the table of overlaps.
pub fn analyze(
    model: &Network,
    sources: &Sources,
    compared: &[Atom],
    options: &Options<'_>,
    limits: &Limits,
) -> (Outcome, Analysis) {
    let deadlock_only =
        Network { properties: vec![no_deadlock()], distances: Vec::new(), ..model.clone() };
    let (system, conditions) = Conditions::new(&deadlock_only, compared);
    let find_others =
        |checker: &Checker<'_, SymbolicGraph<'_>>, reached: &Bdd, analysis: &mut Analysis| {
            Analyzer::new(checker, (model, sources), &conditions, reached.clone(), analysis).run()
        };
    let replay = replay_of(model);
    let subject = Subject { system: &system, model: &*replay, sources };
    let (mut outcome, mut analysis) = check_and_then(subject, options, limits, &find_others);
    analysis.unfinished = outcome.stop;
    let deadlocks = outcome.deadlocks().cloned();
    for answer in outcome.answers.drain(..).filter(|answer| answer.verdict == Verdict::Fails) {
        let traces: Vec<Trace> =
            answer.counterexamples.into_iter().map(|counterexample| counterexample.trace).collect();
        let (kind, message) = match (answer.name == NO_DEADLOCK, &deadlocks) {
            (false, _) => (FindingKind::Fault, "a step can be a fault".to_owned()),
            (true, Some(count)) if *count > 1u8.into() => (
                FindingKind::Deadlock,
                format!("the system can deadlock, in {} states", crate::check::rounded(count)),
            ),
            (true, _) => (FindingKind::Deadlock, "the system can deadlock".to_owned()),
        };
        let waiting = traces.first().and_then(|trace| trace.waiting.first());
        let span = waiting.and_then(|waiting| {
            let machine = model.machines.iter().find(|machine| machine.name == waiting.machine)?;
            Some(machine.nodes.iter().find(|node| node.name == waiting.node)?.span)
        });
        let span = span.or_else(|| Some(traces.first()?.fault.as_ref()?.span));
        let place = span.map(|span| (span, sources.locate(span)));
        analysis.findings.push(Finding {
            traces,
            untraced: answer.reason,
            place,
            ..Finding::new(kind, "", message)
        });
    }
    analysis.findings.sort_by_key(|finding| finding.kind);
    (outcome, analysis)
}

impl Finding {
    fn new(kind: FindingKind, subject: &str, message: String) -> Finding {
        Finding {
            kind,
            subject: subject.to_owned(),
            message,
            place: None,
            traces: Vec::new(),
            untraced: None,
            is_implied: false,
            is_error: kind.is_an_error(),
        }
    }
}
