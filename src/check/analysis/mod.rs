//! Finds deadlocks and bad synchronisation in a model that has no property written.

mod progress;
mod survey;
mod wiring;

use serde::Serialize;
use survey::Survey;
use wiring::Probes;

use crate::base::limits::{Limits, Stop};
use crate::base::{Location, Sources, Span};
use crate::check::{Options, Outcome, Session, Subject, check_and_then};
use crate::engine::bdd::SymbolicGraph;
use crate::model::semantics::{Trace, replay_of};
use crate::model::{Atom, NO_DEADLOCK, Network, Verdict, no_deadlock};

/// In the order in which they are reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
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

impl Kind {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    pub fn is_an_error(self) -> bool {
        matches!(self, Kind::Fault | Kind::Deadlock | Kind::StuckMachine)
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// Empty where the finding is about the whole system.
    pub subject: String,
    pub message: String,
    /// Findings with one span come from one loop or template.
    pub place: Option<(Span, Location)>,
    /// The first is a shortest one.
    pub traces: Vec<Trace>,
    /// Why it has no trace, where it could have one.
    pub untraced: Option<String>,
    /// It is an edge of a dead node, which says it all.
    pub is_implied: bool,
    pub is_error: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Together {
    Never,
    Sometimes,
    /// Each is present just when the other is, and that does happen.
    Always,
}

#[derive(Clone, Debug)]
pub struct Overlap {
    pub pair: [String; 2],
    pub together: Together,
    /// For those that are only sometimes together.
    pub trace: Option<Trace>,
    /// An input decides it, so the trace ends with the step in which they are.
    pub is_of_a_step: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub findings: Vec<Finding>,
    pub overlaps: Vec<Overlap>,
    /// The limit that kept it from looking for everything.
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
    let built_in = Network { properties: vec![no_deadlock()], ..model.clone() };
    let (system, probes) = Probes::new(&built_in, compared);
    let survey = |session: &mut Session<'_, SymbolicGraph<'_>>, analysis: &mut Analysis| {
        let Some(reached) = session.reached.clone() else { return Ok(()) };
        Survey::new(session, model, &probes, reached, analysis).run()
    };
    let replay = replay_of(model);
    let subject = Subject { system: &system, model: &*replay, sources };
    let (mut outcome, mut analysis) = check_and_then(subject, options, limits, &survey);
    analysis.unfinished = outcome.stop;
    let deadlocks = outcome.size.as_ref().and_then(|size| size.deadlocks.clone());
    for answer in outcome.answers.drain(..).filter(|answer| answer.verdict == Verdict::Fails) {
        let traces: Vec<Trace> = answer.counterexamples.into_iter().map(|own| own.trace).collect();
        let (kind, message) = match (answer.name == NO_DEADLOCK, &deadlocks) {
            (false, _) => (Kind::Fault, "a step can be a fault".to_owned()),
            (true, Some(count)) if *count > 1u8.into() => (
                Kind::Deadlock,
                format!("the system can deadlock, in {} states", crate::check::rounded(count)),
            ),
            (true, _) => (Kind::Deadlock, "the system can deadlock".to_owned()),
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
    fn new(kind: Kind, subject: &str, message: String) -> Finding {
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
