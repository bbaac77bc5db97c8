//! `csmv convert`: writes a model in another format.

use rayon::prelude::*;

use super::args::ConvertArgs;
use super::batch::check_defines;
use super::{Exit, console};
use crate::formats::{self, Content, Format, Overrides, cxl, smv};
use crate::syntax::{Diagnostic, Severity};

pub fn run(args: ConvertArgs) -> Result<Exit, Diagnostic> {
    let Some(format) = Format::of(&args.output).filter(|format| {
        matches!(format, Format::Cxl | Format::Smv) && Format::of(&args.file) != Some(Format::Smv)
    }) else {
        return Err(Diagnostic::error(
            "`convert` reads a .cxl, .csv or .kripke file, and writes an .smv or a flat .cxl file",
        ));
    };
    console::refuse_to_overwrite(&args.output, &args.file)?;
    let overrides =
        Overrides { defines: args.defines.values, fairness: args.fairness, ..Overrides::default() };
    check_defines([args.file.as_path()].into_par_iter(), &overrides)?;
    let reading = formats::read(&args.file, &overrides);
    console::notify(&args.file, reading.diagnostics);
    let model = match reading.content {
        Content::Machines(model) => model,
        Content::Invalid => return Ok(Exit::BadInput),
        _ => {
            return Err(Diagnostic::error(format!(
                "{} holds no model, only templates",
                args.file.display()
            )));
        }
    };
    let export = match format {
        Format::Smv => smv::write(&model).map_err(|(span, why)| {
            Diagnostic::new(
                Severity::Error,
                format!("SMV holds only finite models, and {why}"),
                Some(reading.sources.locate(span)),
            )
        })?,
        _ if model.is_extended() || model.has_chances() => {
            return Err(Diagnostic::error(
                "flat CXL is written only for models without data, time, chance and measures",
            ));
        }
        _ => smv::Export { text: cxl::write(&model), warnings: Vec::new() },
    };
    let warning = |(span, message): (Option<_>, String)| {
        Diagnostic::new(Severity::Warning, message, span.map(|span| reading.sources.locate(span)))
    };
    console::notify(&args.file, export.warnings.into_iter().map(warning));
    console::write_file(&args.output, &export.text).map(|()| Exit::AsExpected)
}
