//! `csmv merge`: reports the shards of a check or a simulation as if they were one run.

use super::args::{MergeArgs, MergedFormat, SimulationFormat};
use super::reporter::Reporter;
use super::{Exit, console, simulate};
use crate::base::Diagnostic;
use crate::job::shard::{self, Joined};
use crate::job::simulation;

pub fn run(args: MergeArgs) -> Result<Exit, Diagnostic> {
    let page = args.page.report.as_deref();
    match shard::join(&args.results, console::complain).map_err(Diagnostic::error)? {
        Joined::Simulate(shards) => {
            let format = match args.format {
                MergedFormat::Text => SimulationFormat::Text,
                MergedFormat::Json => SimulationFormat::Json,
                MergedFormat::Csv => SimulationFormat::Csv,
                MergedFormat::Junit => {
                    return Err(Diagnostic::error("a simulation is written as text, JSON or CSV"));
                }
            };
            simulate::report(&simulation::merge(shards, page.is_some()), format, page, None, None)
        }
        Joined::Check(invocation, stored_jobs) => {
            if args.format == MergedFormat::Csv && !invocation.has_measures {
                return Err(Diagnostic::error("a check is written as text, JSON or JUnit"));
            }
            let mut reporter = Reporter::new(&invocation, args.format.into(), page, None);
            for (position, stored) in stored_jobs.into_iter().enumerate() {
                let finished = shard::restore(stored, page.is_some()).map_err(Diagnostic::error)?;
                reporter.accept(position, Some(finished));
            }
            reporter.finish(None)
        }
    }
}
