//! The files that `csmv convert` writes beside a `.c` file.

use std::path::Path;

use super::args::ConvertArgs;
use super::console;
use crate::base::{Diagnostic, Severity, Sources};
use crate::export::c;
use crate::model::Network;
use crate::model::controller::Controller;

fn refuse_to_replace(path: &Path) -> Result<(), Diagnostic> {
    match std::fs::read(path).is_ok_and(|existing| {
        !existing.is_empty() && !String::from_utf8_lossy(&existing).contains(c::MARK)
    }) {
        true => Err(Diagnostic::error(format!(
            "{} was not written by csmv, so it is not replaced",
            path.display()
        ))),
        false => Ok(()),
    }
}

/// Writes the header and any harness, and returns the source.
pub fn write(args: &ConvertArgs, model: &Network, sources: &Sources) -> Result<String, Diagnostic> {
    let header = args.output.with_extension("h");
    let header_name = header.file_name().unwrap_or_default().to_string_lossy();
    if header_name.contains(|c: char| c.is_control() || "\"\\?".contains(c)) {
        return Err(Diagnostic::error(
            "C cannot include a header with such a name; choose another",
        ));
    }
    refuse_to_replace(&header)?;
    let files = if args.firmware.firmware {
        let controller = Controller::new(model, &args.firmware.environment, sources)?;
        let firmware = c::firmware::write(&controller, sources, &header_name)?;
        refuse_to_replace(&args.output)?;
        if let Some(path) = &args.harness {
            if [&header, &args.output]
                .iter()
                .any(|other| std::path::absolute(other).ok() == std::path::absolute(path).ok())
            {
                return Err(Diagnostic::error("--harness needs a file of its own"));
            }
            refuse_to_replace(path)?;
            console::write_file(path, &firmware.harness)?;
        }
        console::notify(
            &args.files[0],
            controller
                .warnings
                .iter()
                .cloned()
                .chain(controller.about_safe_nodes())
                .chain(firmware.warnings),
        );
        firmware.files
    } else {
        c::write(model, &header_name).map_err(|(span, why)| {
            Diagnostic::new(
                Severity::Error,
                format!("C is written for models that move in steps, and {why}"),
                Some(sources.locate(span)),
            )
        })?
    };
    console::write_file(&header, &files.header)?;
    Ok(files.source)
}
