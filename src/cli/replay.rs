//! `csmv replay`: follows saved traces on a model that may have changed since.

use std::path::Path;

use rayon::prelude::*;

use super::args::ReplayArgs;
use super::batch::check_defines;
use super::{Exit, console, matches_pattern};
use crate::explicit::{ProgramReplay, Replay, Trace, replay_of};
use crate::formats::{self, Content, Overrides, saved};

use crate::report::text::replay_text;
use crate::syntax::{Diagnostic, nearest};

pub fn run(args: ReplayArgs) -> Result<Exit, Diagnostic> {
    let overrides = Overrides {
        defines: args.defines.values,
        formulas: Some(Vec::new()),
        ..Overrides::default()
    };
    check_defines([args.file.as_path()].into_par_iter(), &overrides)?;
    let reading = formats::read(&args.file, &overrides);
    let file = args.file.display();
    console::notify(&args.file, reading.diagnostics);
    let model: Box<dyn Replay> = match &reading.content {
        Content::Machines(model) => replay_of(model),
        Content::Program(program) => Box::new(ProgramReplay { program }),
        Content::Library => {
            return Err(Diagnostic::error(format!("{file} holds no model, only templates")));
        }
        Content::Invalid => return Ok(Exit::BadInput),
    };
    let mut exit = Exit::AsExpected;
    for (name, trace) in selected(&args.trace, &args.file, &args.property)? {
        let followed = model.follow(&trace);
        console::print(&replay_text(&name, &trace, &followed));
        exit = exit.max(if followed.divergence.is_some() {
            Exit::Unexpected
        } else {
            Exit::AsExpected
        });
    }
    Ok(exit)
}

fn selected(
    path: &Path,
    model: &Path,
    patterns: &[String],
) -> Result<Vec<(String, Trace)>, Diagnostic> {
    let mut traces = saved::read(path, model)?;
    if let Some(pattern) = patterns
        .iter()
        .find(|pattern| !traces.iter().any(|(name, _)| matches_pattern(pattern, name)))
    {
        let error = Diagnostic::error(format!("{} has no trace for `{pattern}`", path.display()));
        return Err(error.with_help(nearest(pattern, traces.iter().map(|(name, _)| name))));
    }
    traces.retain(|(name, _)| {
        patterns.is_empty() || patterns.iter().any(|pattern| matches_pattern(pattern, name))
    });
    Ok(traces)
}
