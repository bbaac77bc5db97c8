//! `csmv replay`: follows saved traces on a model that may have changed since.

use std::path::Path;

use rayon::prelude::*;

use super::args::ReplayArgs;
use super::batch::check_defines;
use super::{Exit, console};
use crate::explicit::{ProgramReplay, Replay, Trace, replay_of};
use crate::formats::uml::{self, Notation};
use crate::formats::{self, Content, Format, Overrides, saved};
use crate::job::matches_pattern;
use crate::report::text::replay_text;
use crate::syntax::{Diagnostic, Severity, nearest};

pub fn run(args: ReplayArgs) -> Result<Exit, Diagnostic> {
    let overrides = Overrides {
        defines: args.defines.only()?,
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
    let drawing = args.output.as_ref().map(|path| match (Format::of(path), &reading.content) {
        (Some(Format::Uml(notation)), Content::Machines(model)) if notation != Notation::Xmi => {
            console::refuse_to_overwrite(path, &args.file).map(|()| (path, model, notation))
        }
        _ => Err(Diagnostic::error(
            "`replay -o` writes a run of machines as a .puml, .mmd or .md file",
        )),
    });
    let (drawing, mut diagrams, mut exit) = (drawing.transpose()?, Vec::new(), Exit::AsExpected);
    for (name, trace) in selected(&args.trace, &args.file, &args.property)? {
        let followed = model.follow(&trace);
        console::print(&replay_text(&name, &trace, &followed));
        diagrams.extend(
            drawing
                .filter(|_| followed.divergence.is_none())
                .map(|(_, model, notation)| uml::write::run(model, &followed.trace, notation)),
        );
        exit = exit.max(if followed.divergence.is_some() {
            Exit::Unexpected
        } else {
            Exit::AsExpected
        });
    }
    if let Some((path, _, notation)) = drawing.filter(|_| !diagrams.is_empty()) {
        if notation == Notation::Mermaid && diagrams.len() > 1 {
            let warning = "a .mmd file holds one diagram, so only the first trace is in it; a .md file holds all";
            console::complain(Diagnostic::new(Severity::Warning, warning, None));
            diagrams.truncate(1);
        }
        console::write_file(path, &diagrams.join("\n"))?;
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
