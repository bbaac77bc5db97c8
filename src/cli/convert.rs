//! `csmv convert`: writes a model in another format.

use rayon::prelude::*;

use super::args::ConvertArgs;
use super::batch::check_defines;
use super::{Exit, console};
use crate::formats::{self, Content, Format, Overrides, smv};
use crate::syntax::{Diagnostic, Severity};

pub fn run(args: ConvertArgs) -> Result<Exit, Diagnostic> {
    if Format::of(&args.output) != Some(Format::Smv) || Format::of(&args.file) == Some(Format::Smv)
    {
        return Err(Diagnostic::error("`convert` goes from a .cxl file to an .smv file"));
    }
    let overrides =
        Overrides { defines: args.defines.values, fairness: args.fairness, formulas: None };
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
    let export = smv::write(&model);
    let warning = |(span, message): (Option<_>, String)| {
        Diagnostic::new(Severity::Warning, message, span.map(|span| reading.sources.locate(span)))
    };
    console::notify(&args.file, export.warnings.into_iter().map(warning));
    console::write_file(&args.output, &export.text).map(|()| Exit::AsExpected)
}
