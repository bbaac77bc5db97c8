//! `csmv convert`: writes a model in another format.

use std::path::Path;

use super::args::ConvertArgs;
use super::{Exit, c_files, console, respell};
use crate::base::disk::{folder_of, relative_href};
use crate::base::{Diagnostic, Severity, Sources, Span};
use crate::export;
use crate::export::picture;
use crate::export::picture::Picture;
use crate::import;
use crate::import::diagram::{Included, Notation, Translation};
use crate::import::{Format, diagram};
use crate::job::settings::ReadingSettings;
use crate::lang::{Content, Origin, Overrides, Reading, cxl, notation_of};
use crate::model::{self, Network};

/// `Ok(None)` means that the errors have been shown already.
type Reported<T> = Result<Option<T>, Diagnostic>;

fn machines(path: &Path, reading: Reading) -> Reported<(Network, Sources)> {
    console::notify(path, reading.diagnostics);
    match reading.content {
        Content::Machines(model) => Ok(Some((model, reading.sources))),
        Content::Invalid => Ok(None),
        Content::Library => Err(crate::lang::only_templates(path)),
        Content::Program(_) => {
            Err(Diagnostic::error("`convert` works on machines, and an SMV model has none"))
        }
    }
}

/// The files as one project, whose includes are relative to `args.output`.
fn join(args: &ConvertArgs, overrides: &Overrides) -> Reported<Translation> {
    let (mut diagrams, mut included) = (Vec::new(), Vec::new());
    for path in &args.files {
        match Format::of(path) {
            Some(Format::Uml(notation)) => diagrams.push((Origin::File(path), notation)),
            Some(Format::Cxl) => {
                let Some((model, sources)) = machines(path, import::read(path, overrides))? else {
                    return Ok(None);
                };
                let href = relative_href(path, folder_of(&args.output));
                included.push(Included { href, model, sources });
            }
            _ => {
                return Err(Diagnostic::error(format!(
                    "only diagrams and CXL files can be joined, and {} is neither",
                    path.display()
                )));
            }
        }
    }
    let name = args.output.file_stem().unwrap_or_default().to_string_lossy();
    Ok(Some(diagram::translate(&name, &diagrams, &included, args.scenarios)))
}

fn write(args: &ConvertArgs, model: &Network, sources: &Sources) -> Result<String, Diagnostic> {
    let placed = |severity: Severity, span: Option<Span>, message: String| {
        Diagnostic::new(severity, message, span.map(|span| sources.locate(span)))
    };
    let refusal = |what: &'static str| {
        move |(span, why): (Span, String)| {
            placed(Severity::Error, Some(span), format!("{what}, and {why}"))
        }
    };
    let format = Format::of(&args.output).filter(|_| !crate::base::is_standard_input(&args.output));
    Ok(match (format, import::extension(&args.output).as_str()) {
        (_, "gal") => export::gal::write(model).map_err(Diagnostic::error)?,
        _ if model.net.is_some() => {
            return Err(Diagnostic::error(
                "that format holds machines, and a Petri net has none; `convert` writes a net as a .gal file",
            ));
        }
        (Some(Format::Smv), _) => {
            let export =
                export::smv::write(model).map_err(refusal("SMV holds only finite models"))?;
            console::notify(
                &args.files[0],
                export
                    .warnings
                    .into_iter()
                    .map(|(span, message)| placed(Severity::Warning, span, message)),
            );
            export.text
        }
        (_, "prism") => {
            let (text, warnings) = export::prism::write(model)
                .map_err(refusal("this model cannot be written for PRISM"))?;
            console::notify(
                &args.files[0],
                warnings
                    .into_iter()
                    .map(|(span, message)| placed(Severity::Warning, Some(span), message)),
            );
            text
        }
        (Some(Format::Cxl), _) if model.extension.steps_take_edges => {
            return Err(Diagnostic::error(
                "a DVE model is not written as .csm or .cxl, whose steps may stay where a transition is enabled",
            ));
        }
        (Some(Format::Cxl), _) if model.is_extended() || model.has_chances() => {
            return Err(Diagnostic::error(
                "a model is written flat only if it has no data, time, chance and measures; give the result the other one of the endings .csm and .cxl to keep it as it is",
            ));
        }
        (Some(Format::Cxl), _) => {
            respell::in_notation_of(&args.output, cxl::write(model), &Sources::default())
        }
        (Some(Format::Uml(notation)), _) if notation != Notation::Xmi => {
            export::diagram::machines(model, notation)
        }
        (_, "dot" | "gv") => picture::dot(
            &model
                .machines
                .iter()
                .map(|machine| Picture::of(model, machine, &vec![false; machine.nodes.len()]))
                .collect::<Vec<_>>(),
        ),
        (_, "svg") => {
            let picture = |machine: &crate::model::Machine| {
                Picture::legible(model, machine).map_err(|why| {
                    placed(
                        Severity::Error,
                        Some(machine.span),
                        format!("{why} DOT takes any size."),
                    )
                })
            };
            picture::svg(&model.machines.iter().map(picture).collect::<Result<Vec<_>, _>>()?)
        }
        (_, "c") => c_files::write(args, model, sources)?,
        _ => {
            return Err(Diagnostic::error(
                "`convert` writes a .csm, .cxl, .smv, .prism, .c, .puml, .mmd, .md, .dot or .svg file",
            ));
        }
    })
}

/// A model that stays in its notation is written flat instead.
fn changes_notation(input: &Path, output: &Path) -> bool {
    [input, output].iter().all(|path| Format::of(path) == Some(Format::Cxl))
        && notation_of(input) != notation_of(output)
}

pub fn run(args: ConvertArgs) -> Result<Exit, Diagnostic> {
    args.files.iter().try_for_each(|file| console::refuse_to_overwrite(&args.output, file))?;
    if args.firmware.firmware && import::extension(&args.output) != "c" {
        return Err(Diagnostic::error("--firmware writes C, so the name after -o ends in .c"));
    }
    let defines = args.defines.only()?;
    let configured = ReadingSettings::of(&args.files, &args.defines.values)?;
    let overrides = Overrides {
        defines: [configured.overrides.defines, defines].concat(),
        fairness: args.fairness.or(configured.overrides.fairness),
        ..Overrides::default()
    };
    let (reading, joined) = match &args.files[..] {
        [only] if changes_notation(only, &args.output) => {
            let Reading { content, sources, diagnostics } = import::read(only, &overrides);
            console::notify(only, diagnostics);
            if matches!(content, Content::Invalid) {
                return Ok(Exit::BadInput);
            }
            sources.refuse_overwrite(&args.output).map_err(Diagnostic::error)?;
            let text = respell::project(&args, &content, &sources, &overrides)?;
            return console::write_file(&args.output, &text).map(|()| Exit::AsExpected);
        }
        [only] if !matches!(Format::of(only), Some(Format::Uml(_))) => {
            (import::read(only, &overrides), None)
        }
        _ => {
            let Some(project) = join(&args, &overrides)? else { return Ok(Exit::BadInput) };
            // As CXL a project is written as it is, with its includes and variables.
            let is_cxl = Format::of(&args.output) == Some(Format::Cxl);
            let text = if is_cxl { project.text() } else { None };
            (project.read(&args.output, &overrides), text)
        }
    };
    let Some((mut model, sources)) = machines(&args.files[0], reading)? else {
        return Ok(Exit::BadInput);
    };
    sources.refuse_overwrite(&args.output).map_err(Diagnostic::error)?;
    let text = match joined {
        Some(_) if args.fairness.is_some() || !args.defines.values.is_empty() => {
            return Err(Diagnostic::error(
                "a joined project cannot hold `-D` or `--fairness`; give them to `check`",
            ));
        }
        // It keeps its parameters open, for the entries of `csmv.toml` that match the output.
        Some(text) => {
            let text = respell::in_notation_of(&args.output, text, &sources);
            respell::confirmed(text, &args.output, &Content::Machines(model), &overrides)?
        }
        None => {
            console::notify(&args.files[0], configured.notices);
            // Guards that are read again are spelled as CXL.
            if matches!(Format::of(&args.output), Some(Format::Cxl | Format::Uml(_))) {
                model.notation = model::Notation::Cxl;
            }
            write(&args, &model, &sources)?
        }
    };
    console::write_file(&args.output, &text).map(|()| Exit::AsExpected)
}
