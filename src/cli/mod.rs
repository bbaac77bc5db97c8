//! The command line: what to run, on which files, and where the results go.

mod args;
mod batch;
mod console;
mod convert;
mod discover;
mod job;
mod machine;
mod order_file;
mod replay;

use std::path::PathBuf;
use std::process::ExitCode;

use args::{Cli, Command, OutputFormat, ProductFormat};
use batch::Batch;
use clap::Parser;

use crate::formats::Overrides;
use crate::report::Tally;

/// In rising order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    AsExpected,
    Undecided,
    Unexpected,
    BadInput,
}

impl Exit {
    fn of(tally: &Tally) -> Exit {
        let reasons = [
            (tally.errors, Exit::BadInput),
            (tally.unexpected, Exit::Unexpected),
            (tally.unknown + tally.uncounted, Exit::Undecided),
        ];
        reasons.into_iter().find(|reason| reason.0 > 0).map_or(Exit::AsExpected, |reason| reason.1)
    }

    fn code(self) -> u8 {
        match self {
            Exit::AsExpected => 0,
            Exit::Unexpected => 1,
            Exit::BadInput => 2,
            Exit::Undecided => 3,
        }
    }
}

pub fn main() -> ExitCode {
    crate::bdd::prepare_process();
    let result = match Cli::parse().command {
        Command::Check(args) => Batch {
            overrides: Overrides {
                defines: args.defines.values,
                fairness: args.fairness,
                formulas: (!args.formula.is_empty()).then_some(args.formula),
            },
            paths: args.paths,
            patterns: args.property,
            count: args.count,
            traces: !args.no_trace,
            only_size: false,
            format: args.format,
            engine: args.engine,
        }
        .run(),
        Command::Product(args) => not_a_folder(args.file).and_then(|file| {
            Batch {
                overrides: Overrides {
                    defines: args.defines.values,
                    fairness: None,
                    formulas: Some(Vec::new()),
                },
                paths: vec![file],
                patterns: Vec::new(),
                count: true,
                traces: false,
                only_size: true,
                format: if args.format == ProductFormat::Json {
                    OutputFormat::Json
                } else {
                    OutputFormat::Text
                },
                engine: args.engine,
            }
            .run()
        }),
        Command::Convert(args) => {
            crate::limits::with_stack(job::STACK_BYTES, || convert::run(args))
        }
        Command::Replay(args) => crate::limits::with_stack(job::STACK_BYTES, || replay::run(args)),
    };
    let exit = result.unwrap_or_else(|diagnostic| {
        console::complain(diagnostic);
        Exit::BadInput
    });
    ExitCode::from(exit.code())
}

fn not_a_folder(path: PathBuf) -> Result<PathBuf, crate::syntax::Diagnostic> {
    match path.is_dir() {
        true => Err(crate::syntax::Diagnostic::error(format!(
            "{} is a folder; this command takes one file",
            path.display()
        ))),
        false => Ok(path),
    }
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
