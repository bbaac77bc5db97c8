//! `csmv conform` and `csmv cover`, which read and write logs.

use super::Exit;
use super::args::{ConformArgs, CoverArgs, OutputFormat, ReportArgs};
use super::reporter::Reporter;
use crate::base::limits::Interrupt;
use crate::base::{Diagnostic, host};
use crate::check::ConformRequest;
use crate::import::Format;
use crate::import::log::LogSettings;
use crate::job::Finished;
use crate::job::conform::{ConformJob, logs_in};
use crate::job::cover::CoverJob;
use crate::job::invocation::{Invocation, SummaryKind};
use crate::job::model_file::ModelFile;

fn report(
    results: Vec<Option<Finished>>,
    format: OutputFormat,
    page: &ReportArgs,
) -> Result<Exit, Diagnostic> {
    let invocation =
        Invocation::of_files(if results.len() > 1 { SummaryKind::Logs } else { SummaryKind::None });
    let mut reporter = Reporter::new(&invocation, format, page.report.as_deref(), None);
    results
        .into_iter()
        .enumerate()
        .for_each(|(position, finished)| reporter.accept(position, finished));
    reporter.finish(None)
}

pub fn conform(args: ConformArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    if let Some(model) = args.logs.iter().find(|path| Format::of(path) == Some(Format::Cxl)) {
        let message =
            format!("{} is a model; name the model first, and then the logs", model.display());
        return Err(Diagnostic::error(message));
    }
    let (logs, file) = (
        logs_in(&args.logs)?,
        ModelFile::read(&args.model, &args.defines.values, &args.limits.setup(), interrupt)?,
    );
    let job = ConformJob {
        model: &args.model,
        request: ConformRequest {
            log: LogSettings { period: args.period, renames: args.column },
            tolerance: args.tolerance.into(),
            keeps_run: args.page.report.is_some(),
        },
        keeps_machines: args.page.report.is_some(),
        threads: host::threads(args.limits.threads),
        interrupt,
    };
    report(job.run(file, &logs)?, args.format, &args.page)
}

pub fn cover(args: CoverArgs, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    let file = ModelFile::read(&args.model, &args.defines.values, &args.limits.setup(), interrupt)?;
    let job = CoverJob {
        model: &args.model,
        folder: &args.output,
        environment: args.firmware.firmware.then_some(&args.firmware.environment),
        keeps_machines: args.page.report.is_some(),
        threads: host::threads(args.limits.threads),
        interrupt,
    };
    report(vec![Some(job.run(file))], args.format, &args.page)
}
