//! `csmv compare`: one comparison for each combination of the parameters.

use super::Exit;
use super::args::CompareArgs;
use super::reporter::Reporter;
use crate::base::limits::Interrupt;
use crate::base::{Diagnostic, host};
use crate::check::compare::CompareRequest;
use crate::job::compare::CompareJob;
use crate::job::invocation::{Invocation, SummaryKind};

pub fn run(args: CompareArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    let keep = Vec::from_iter(args.keep.iter().map(|name| name.trim().to_owned()));
    if keep.iter().any(String::is_empty) {
        return Err(Diagnostic::error("--keep has an empty name"));
    }
    let mut job = CompareJob {
        names: [&args.old, &args.new].map(|file| file.display().to_string()),
        files: [args.old, args.new],
        access: Default::default(),
        request: CompareRequest { refines: args.refines, keep, stutters: args.stutter },
        setup: args.limits.setup(),
        threads: host::threads(args.limits.threads),
        interrupt: interrupt.clone(),
    };
    let rounds = job.rounds(&args.defines.values)?;
    let summary = if rounds.len() > 1 { SummaryKind::Properties } else { SummaryKind::None };
    let invocation = Invocation::of_files(summary);
    let mut reporter = Reporter::new(&invocation, args.format, args.page.report.as_deref(), None);
    reporter.shows_effort = args.stats;
    for (position, round) in rounds.into_iter().enumerate() {
        reporter.accept(position, (!interrupt.is_raised()).then(|| job.run(round)));
    }
    reporter.finish(None)
}
