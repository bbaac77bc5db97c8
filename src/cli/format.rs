//! `csmv fmt`: formats the `.csm` and `.cxl` files that are named, and those under named folders.

use std::path::Path;

use super::args::FormatArgs;
use super::{Exit, console};
use crate::base::{Diagnostic, Diagnostics, Sources, disk, encode_like, read_bounded};
use crate::import::Format;
use crate::job::discover::{ModelFile, discover};
use crate::lang::format_source;

pub fn run(args: &FormatArgs) -> Exit {
    let one = |ModelFile { path, is_in_folder, error }: ModelFile| match error {
        Some(error) => Err(Diagnostic::about_file(error)),
        None if Format::of(&path) == Some(Format::Cxl) => format_file(&path, args.check),
        None if is_in_folder => Ok(Exit::AsExpected),
        None => Err(Diagnostic::about_file(format!("{} is no .csm or .cxl file", path.display()))),
    };
    let exits = discover(&args.paths).into_iter().map(one).map(|outcome| {
        outcome.unwrap_or_else(|diagnostic| {
            console::complain(diagnostic);
            Exit::BadInput
        })
    });
    exits.max().unwrap_or(Exit::AsExpected)
}

fn format_file(path: &Path, only_checks: bool) -> Result<Exit, Diagnostic> {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let file = sources.load(path, &mut diagnostics).map_err(Diagnostic::about_file)?;
    let Some(formatted) =
        format_source(file, sources.name(file), sources.text(file), &mut diagnostics)
    else {
        console::notify(path, diagnostics.finish(&sources));
        return Ok(Exit::BadInput);
    };
    if formatted == sources.text(file) {
        return Ok(Exit::AsExpected);
    } else if only_checks {
        let same =
            sources.text(file).lines().zip(formatted.lines()).take_while(|(old, new)| old == new);
        console::print(&format!("{}:{}: is not formatted\n", path.display(), same.count() + 1));
        return Ok(Exit::Unexpected);
    }
    read_bounded(path)
        .and_then(|original| disk::write_whole(path, &encode_like(&original, &formatted)))
        .map_err(|cause| {
            Diagnostic::about_file(format!("cannot write {}: {cause}", path.display()))
        })?;
    console::print(&format!("Formatted {}\n", path.display()));
    Ok(Exit::AsExpected)
}
