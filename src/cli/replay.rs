//! `csmv replay`: follows saved traces on a model that may have changed since.

use rayon::prelude::*;

use super::args::ReplayArgs;
use super::orders::check_defines;
use super::{Exit, console};
use crate::base::{Diagnostic, Severity, nearest};
use crate::export;
use crate::import;
use crate::import::diagram::Notation;
use crate::import::saved_traces::Recording;
use crate::import::{Format, saved_traces};
use crate::job::matches_pattern;
use crate::lang::syntax::code::{Setting, setting_text};
use crate::lang::{Content, Overrides};
use crate::model::semantics::{ProgramReplay, Replay, replay_of};
use crate::report::text::replay_text;

const ONLY_MACHINES_ARE_DRAWN: &str =
    "`replay -o` writes a run of machines as a .puml, .mmd or .md file";

pub fn run(args: ReplayArgs) -> Result<Exit, Diagnostic> {
    let given = args.defines.only()?;
    let overrides = |saved: &[_]| Overrides {
        defines: [saved, &given].concat(),
        formulas: Some(Vec::new()),
        ..Overrides::default()
    };
    check_defines([args.file.as_path()].into_par_iter(), &args.defines.values)?;
    let drawing = args.output.as_ref().map(|path| match Format::of(path) {
        Some(Format::Uml(notation)) if notation != Notation::Xmi => {
            console::refuse_to_overwrite(path, &args.file).map(|()| (path, notation))
        }
        _ => Err(Diagnostic::error(ONLY_MACHINES_ARE_DRAWN)),
    });
    let (drawing, mut diagrams, mut exit) = (drawing.transpose()?, Vec::new(), Exit::AsExpected);
    let recordings = selected(&args, &given)?;
    for Recording { setting, is_of_a_range, traces } in &recordings {
        let used = overrides(if *is_of_a_range { setting } else { &[] });
        let reading = import::read(&args.file, &used);
        console::notify(&args.file, reading.diagnostics);
        let model: Box<dyn Replay> = match &reading.content {
            Content::Machines(model) => replay_of(model),
            Content::Program(_) if drawing.is_some() => {
                return Err(Diagnostic::error(ONLY_MACHINES_ARE_DRAWN));
            }
            Content::Program(program) => Box::new(ProgramReplay { program }),
            Content::Library => return Err(crate::lang::only_templates(&args.file)),
            Content::Invalid => return Ok(Exit::BadInput),
        };
        for (name, trace) in traces {
            let title = if recordings.len() > 1 {
                format!("{name} ({})", setting_text(setting))
            } else {
                name.clone()
            };
            let followed = model.follow(trace);
            console::print(&replay_text(&title, trace, &followed));
            if followed.divergence.is_some() {
                exit = Exit::Unexpected;
            } else if let (Some((_, notation)), Content::Machines(model)) =
                (drawing, &reading.content)
            {
                diagrams.push(export::diagram::run(model, &followed.trace, notation));
            }
        }
        let unset =
            setting.iter().filter(|(name, _)| used.defines.iter().all(|own| own.0 != *name));
        let flags: String = unset.map(|(name, value)| format!(" -D {name}={value}")).collect();
        if exit == Exit::Unexpected && !flags.is_empty() {
            console::print_aside(&format!(
                "note: the result was made with{flags}, and this replay without\n"
            ));
        }
    }
    if let Some((path, notation)) = drawing.filter(|_| !diagrams.is_empty()) {
        if notation == Notation::Mermaid && diagrams.len() > 1 {
            let warning = "a .mmd file holds one diagram, so only the first trace is in it; a .md file holds all";
            console::complain(Diagnostic::new(Severity::Warning, warning, None));
            diagrams.truncate(1);
        }
        console::write_file(path, &diagrams.join("\n"))?;
    }
    Ok(exit)
}

fn selected(args: &ReplayArgs, given: &Setting) -> Result<Vec<Recording>, Diagnostic> {
    let (mut recordings, patterns) =
        (saved_traces::read(&args.trace, &args.file, given)?, &args.property);
    let names = || recordings.iter().flat_map(|own| &own.traces).map(|(name, _)| name);
    if let Some(pattern) =
        patterns.iter().find(|pattern| !names().any(|name| matches_pattern(pattern, name)))
    {
        let error =
            Diagnostic::error(format!("{} has no trace for `{pattern}`", args.trace.display()));
        return Err(error.with_help(nearest(pattern, names())));
    }
    for Recording { traces, .. } in &mut recordings {
        traces.retain(|(name, _)| {
            patterns.is_empty() || patterns.iter().any(|pattern| matches_pattern(pattern, name))
        });
    }
    recordings.retain(|own| !own.traces.is_empty());
    Ok(recordings)
}
