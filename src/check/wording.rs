//! Puts the engines' typed defects and caveats into words.

use super::outcome::{Computed, Notice};
use crate::base::{Diagnostic, Severity, Sources};
use crate::engine::answer::{
    Caveat, Defect, DefectKind, Growth, MOST_TRACE_STEPS, Obstacle, Unchecked,
};
use crate::engine::evidence::{Counterexample, Shows, Steps};
use crate::model::NO_FAULT;

const REPORT_IT: &str = "this is a bug in csmv; please report it with the model";

pub fn notice(Defect { kind, span, trace }: Defect, sources: &Sources) -> Notice {
    let severity = if kind.is_fatal() { Severity::Error } else { Severity::Warning };
    let help = match kind {
        DefectKind::BrokenEvidence(_) | DefectKind::Disagreement(_) => Some(REPORT_IT),
        DefectKind::Disk(_) => Some("free some space there, or name another folder in TMPDIR"),
        _ => None,
    };
    let diagnostic =
        Diagnostic::new(severity, message(kind), span.map(|span| sources.locate(span)));
    Notice { trace, ..diagnostic.with_help(help.map(str::to_owned)).into() }
}

fn message(kind: DefectKind) -> String {
    match kind {
        DefectKind::NoInitialState => {
            "the model has no initial state, so every property would be true of nothing".to_owned()
        }
        DefectKind::Undefined(message) => message,
        DefectKind::UnmetAssumption(position) => format!(
            "in a reachable state no inputs meet this assumption{}, so the system cannot take a step",
            if position > 0 { ", together with those before it" } else { "" }
        ),
        DefectKind::NoFairRun { has_constraints } => format!(
            "no initial state starts {} run, so every CTL and LTL property would be true of nothing",
            if has_constraints { "a fair" } else { "an endless" }
        ),
        DefectKind::IgnoredInitialState { has_constraints } => format!(
            "an initial state starts no {} run, so CTL and LTL properties ignore it",
            if has_constraints { "fair" } else { "endless" }
        ),
        DefectKind::UnfairState => {
            "from a reachable state no run is fair and meets this constraint, which would hide that state".to_owned()
        }
        DefectKind::TimeLock => {
            "the model has a time-lock: from a reachable state, time never passes again".to_owned()
        }
        DefectKind::DeadEnd => {
            "a reachable state has no successor; CTL and LTL ignore every path that ends there".to_owned()
        }
        DefectKind::IgnoredConstraints => "`global` fairness ignores every `<fair>`".to_owned(),
        DefectKind::FairRunsUnchecked(why) => format!(
            "whether every state has a fair run is not checked, since {}",
            match why {
                Unchecked::NoGraph => "a lossy store or a sweep does not keep the graph",
                Unchecked::OnlyInvariants => "the model is large and every property holds on all runs",
                Unchecked::TooManyStates => "the model has too many states for that",
                Unchecked::LongTimes => "the model's times are too long for that; an initial state has one",
            }
        ),
        DefectKind::StuckMachine(name) => {
            format!("the machine `{name}` can be stuck for ever while others go on")
        }
        DefectKind::MoreStuckMachines(count) => format!("{count} more machines can be stuck"),
        DefectKind::StuckMachinesUnchecked => {
            "this model is large, so not every machine was tried for being stuck; `csmv analyze` tries them all".to_owned()
        }
        DefectKind::Disk(error) => {
            format!("cannot keep the states in {}: {error}", std::env::temp_dir().display())
        }
        DefectKind::BrokenEvidence(mismatch) => {
            format!("internal error: the engine's evidence does not hold up: {mismatch}")
        }
        DefectKind::Disagreement([first, second]) => {
            format!("internal error: two engines disagree: {first}; and {second}")
        }
    }
}

/// The first few of `names`.
fn some_of<S: std::fmt::Display>(names: impl ExactSizeIterator<Item = S>) -> String {
    const MOST_NAMES: usize = 6;
    let more = names.len().saturating_sub(MOST_NAMES);
    let listed = Vec::from_iter(names.take(MOST_NAMES).map(|name| format!("`{name}`"))).join(", ");
    if more > 0 { format!("{listed} and {more} more") } else { listed }
}

/// Why an unbounded net has no count, and a warning with the run that shows it.
pub fn growth(
    Growth { places, span, trace, start }: Growth,
    sources: &Sources,
) -> (String, Notice) {
    let repeated = Vec::from_iter(trace.edges[start..].iter().flatten());
    let reason = format!(
        "the net is unbounded: repeating {} adds tokens to {} without end",
        some_of(repeated.iter()),
        some_of(places.iter())
    );
    let message = format!("the place `{}` is unbounded", places[0]);
    let caption = format!("What this run fires from step {start} on can be repeated for ever");
    let diagnostic = Diagnostic::new(Severity::Warning, message, Some(sources.locate(span)));
    (reason, Notice { diagnostic, trace: Some(trace), caption: Some(caption) })
}

/// Why a verdict is unknown, or lacks evidence.
pub fn reason(caveat: Caveat) -> String {
    match caveat {
        Caveat::CutShortByFaults => {
            format!("`{NO_FAULT}` fails, and no run without a fault refutes this property")
        }
        Caveat::LossyStore(risk) => format!(
            "no error was found, but this store may miss a state; the chance that it did is about {}",
            if risk < 0.01 { format!("{risk:.1e}") } else { format!("{risk:.2}") }
        ),
        Caveat::NeedsGraph => {
            "it needs the whole graph, which a lossy store or a sweep does not keep".to_owned()
        }
        Caveat::NoTrace(obstacle) => format!("no trace: {}", obstacle_text(obstacle)),
        Caveat::NoTree(obstacle) => format!("no tree: {}", obstacle_text(obstacle)),
    }
}

/// Why a run's loop does not close, if it does not.
pub fn open_loop(Counterexample { trace, shows }: &Counterexample) -> Option<String> {
    const MOST_NAMES: usize = 3;
    let Shows::OpenLoop(start) = *shows else { return None };
    let values = trace.states[start].iter().zip(trace.states.last()?);
    let changed = trace.names.iter().zip(values).filter(|(_, (first, last))| first != last);
    let names: Vec<String> =
        changed.take(MOST_NAMES).map(|(name, _)| format!("`{name}`")).collect();
    let such_as = if names.is_empty() {
        String::new()
    } else {
        format!(", such as {},", names.join(" and "))
    };
    Some(format!(
        "the run's loop is not closed: parts that the property does not depend on{such_as} take too long to repeat"
    ))
}

impl Computed {
    /// Why it has no value, if it has none.
    pub fn unknown(&self) -> Option<String> {
        match self.steps {
            Err(stop) => Some(stop.to_string()),
            Ok(Steps::CutShortByFaults) => {
                Some(format!("`{NO_FAULT}` fails, so a run may end before it is counted"))
            }
            Ok(Steps::NeedsGraph) => Some(reason(Caveat::NeedsGraph)),
            Ok(_) => None,
        }
    }
}

fn obstacle_text(obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::Stopped(stop) => stop.to_string(),
        Obstacle::TooLong => format!("a run would be longer than {MOST_TRACE_STEPS} steps"),
        Obstacle::InternalError => REPORT_IT.to_owned(),
    }
}

/// For a command that goes on past a fault.
pub fn ignored_fault() -> Diagnostic {
    let message = "a reachable step is a fault, and counts here as a step that changes nothing; `csmv check` shows the run to it";
    Diagnostic::new(Severity::Warning, message, None)
}
