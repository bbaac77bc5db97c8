//! `csmv replay`: prints how far a model follows saved traces, and may draw them.

use super::args::ReplayArgs;
use super::{Exit, console};
use crate::base::{Diagnostic, Severity};
use crate::export;
use crate::import::Format;
use crate::import::diagram::Notation;
use crate::job::replay::ReplayJob;
use crate::job::settings::ReadingSettings;
use crate::lang::Content;
use crate::lang::syntax::code::setting_text;
use crate::report::text::replay_text;

const ONLY_MACHINES_ARE_DRAWN: &str =
    "`replay -o` writes a run of machines as a .puml, .mmd or .md file, and any run as a .vcd file";

#[derive(Clone, Copy)]
enum Drawing {
    Sequence(Notation),
    Waveform,
}

pub fn run(args: ReplayArgs) -> Result<Exit, Diagnostic> {
    let defines = args.defines.only()?;
    let mut settings = ReadingSettings::of(std::slice::from_ref(&args.file), &args.defines.values)?;
    // The notes are about ranges, and for those each saved result has its values.
    settings.notices.retain(|notice| notice.severity != Severity::Note);
    console::notify(&args.file, settings.notices);
    let job = ReplayJob { model: &args.file, defines, configured: settings.overrides.defines };
    let drawing = args.output.as_ref().map(|path| {
        let kind = match Format::of(path) {
            Some(Format::Uml(notation)) if notation != Notation::Xmi => Drawing::Sequence(notation),
            _ if crate::import::extension(path) == "vcd" => Drawing::Waveform,
            _ => return Err(Diagnostic::error(ONLY_MACHINES_ARE_DRAWN)),
        };
        console::refuse_to_overwrite(path, &args.file).map(|()| (path, kind))
    });
    let (drawing, mut diagrams, mut exit) = (drawing.transpose()?, Vec::new(), Exit::AsExpected);
    let recordings = job.select(&args.trace, &args.property)?;
    for recording in &recordings {
        let reading = job.read_model(recording);
        console::notify(&args.file, reading.diagnostics);
        if matches!(drawing, Some((_, Drawing::Sequence(_))))
            && (matches!(reading.content, Content::Program(_))
                || Format::of(&args.file) == Some(Format::Pnml))
        {
            return Err(Diagnostic::error(ONLY_MACHINES_ARE_DRAWN));
        }
        let Some(results) = job.follow(&reading.content, recording)? else {
            return Ok(Exit::BadInput);
        };
        for ((name, trace), followed) in recording.traces.iter().zip(results) {
            let title = if recordings.len() > 1 {
                format!("{name} ({})", setting_text(&recording.setting))
            } else {
                name.clone()
            };
            let charted = match &reading.content {
                Content::Machines(model) if args.chart && model.net.is_none() => Some(model),
                _ => None,
            };
            console::print(&replay_text(&title, trace, &followed, charted));
            if followed.divergence.is_some() {
                exit = Exit::Unexpected;
            } else if let Some((_, Drawing::Waveform)) = drawing {
                diagrams.push(export::vcd::vcd(name, &followed.trace.with_waits_folded()));
            } else if let (Some((_, Drawing::Sequence(notation))), Content::Machines(model)) =
                (drawing, &reading.content)
            {
                diagrams.push(export::diagram::run(model, &followed.trace, notation));
            }
        }
        let missing = job.missing_defines(recording);
        let flags: String =
            missing.iter().map(|(name, value)| format!(" -D {name}={value}")).collect();
        if exit == Exit::Unexpected && !flags.is_empty() {
            console::print_to_stderr(&format!(
                "note: the result was made with{flags}, which this replay was not given\n"
            ));
        }
    }
    if let Some((path, kind)) = drawing.filter(|_| !diagrams.is_empty()) {
        let only_one = match kind {
            Drawing::Sequence(Notation::Mermaid) => Some(
                "a .mmd file holds one diagram, so only the first trace is in it; a .md file holds all",
            ),
            Drawing::Sequence(_) => None,
            Drawing::Waveform => Some(
                "a .vcd file holds one run, so only the first trace is in it; --property picks another",
            ),
        };
        if let Some(warning) = only_one.filter(|_| diagrams.len() > 1) {
            console::complain(Diagnostic::new(Severity::Warning, warning, None));
            diagrams.truncate(1);
        }
        console::write_file(path, &diagrams.join("\n"))?;
    }
    Ok(exit)
}
