//! The built-in property `no-time-lock`.
//!
//! To the engines a time-lock is a defect of the model, like an assumption that cannot be met, so
//! they look for one whatever else they are asked. Here that becomes a verdict.

use super::outcome::{Notice, Outcome};
use crate::base::Diagnostic;
use crate::engine::answer::Decision;
use crate::engine::answer::{Answer, Caveat, Defect, DefectKind, Unchecked};
use crate::engine::evidence::{Counterexample, Shows};
use crate::model::{NO_TIME_LOCK, Verdict};

use super::Subject;

pub const MEANING: &str = "time can always go on";

/// What the answer to `WellFormed` says about time-locks. It takes the defect out of that answer.
pub fn decision(subject: Subject<'_>, well_formed: &mut Answer) -> Option<Decision> {
    let (Answer::Defects(defects), time) = (well_formed, subject.system.behaviour.time?) else {
        return None;
    };
    let is_time_lock = |defect: &mut Defect| match defect.kind {
        DefectKind::TimeLock => true,
        DefectKind::UnmetAssumption(_) => defect.span == Some(time.span),
        _ => false,
    };
    if let Some(Defect { trace, .. }) = defects.extract_if(.., is_time_lock).last() {
        let explained = trace.map(|mut trace| {
            trace.waiting = subject.model.holding_up_time(&trace);
            Counterexample { trace, shows: Shows::TimeLock }
        });
        let counterexamples = Vec::from_iter(explained);
        return Some(Decision { counterexamples, ..Decision::new(Verdict::Fails) });
    }
    let lacks_graph =
        |defect: &Defect| matches!(defect.kind, DefectKind::FairRunsUnchecked(Unchecked::NoGraph));
    Some(match defects.iter().any(lacks_graph) {
        true => Decision::unknown(Caveat::NeedsGraph),
        false => Decision::new(Verdict::Holds),
    })
}

impl Outcome {
    /// For a job that shows no verdicts.
    pub fn with_time_lock_as_error(mut self) -> Outcome {
        let mut failed = self
            .answers
            .iter_mut()
            .filter(|answer| answer.name == NO_TIME_LOCK && answer.verdict == Verdict::Fails);
        let Some(answer) = failed.next() else { return self };
        let message =
            "the model has a time-lock: a machine cannot leave a node before its invariant breaks";
        let trace = answer.counterexamples.pop().map(|run| run.trace);
        self.notices.push(Notice { trace, ..Diagnostic::error(message).into() });
        Outcome { notices: self.notices, ..Outcome::default() }
    }
}
