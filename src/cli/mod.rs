//! The command line: what to run, on which files, and where the results go.

mod args;
mod batch;
mod console;
mod convert;
mod discover;
mod job;
mod order_file;
mod replay;
mod simulate;

use std::path::PathBuf;
use std::process::ExitCode;

use args::{Cli, Command, Defines};
use batch::Batch;
use clap::Parser;
use job::{Checking, Task};

use crate::formats::Overrides;
use crate::job::product::{self, Form};
use crate::limits::with_stack;
use crate::report::Tally;
use crate::syntax::Diagnostic;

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
            (tally.unexpected + tally.denied, Exit::Unexpected),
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
    let result = run(Cli::parse().command);
    let exit = result.unwrap_or_else(|diagnostic| {
        console::complain(diagnostic);
        Exit::BadInput
    });
    ExitCode::from(exit.code())
}

fn run(command: Command) -> Result<Exit, Diagnostic> {
    let defining = |defines: Defines| Overrides { defines: defines.values, ..Overrides::default() };
    match command {
        Command::Check(args) => {
            let formulas = (!args.formula.is_empty()).then_some(args.formula);
            let overrides = Overrides {
                fairness: args.fairness,
                formulas,
                asks_for_no_deadlock: args
                    .property
                    .iter()
                    .any(|name| name == crate::model::NO_DEADLOCK),
                ..defining(args.defines)
            };
            let task = Task::Check(Checking {
                patterns: args.property,
                count: args.count || args.explain,
                witnesses: args.witness,
                explain: args.explain,
                denies_vacuity: args.deny.is_some(),
                traces: !args.no_trace,
                reduce: args.reduce,
            });
            Batch {
                paths: args.paths,
                overrides,
                task,
                format: args.format,
                report: args.page.report,
                engine: args.engine,
            }
            .run()
        }
        Command::Product(args) => {
            let form = args.output.as_ref().map(|path| graph_form(path, &args.file)).transpose()?;
            let task = Task::Product(
                product::Request { reduce: args.reduce, keep: args.keep, form },
                args.output,
            );
            let (paths, overrides) = (vec![not_a_folder(args.file)?], defining(args.defines));
            Batch {
                paths,
                overrides,
                task,
                report: None,
                format: args.format.into(),
                engine: args.engine,
            }
            .run()
        }
        Command::Analyze(args) => {
            if let Some(kind) = args.deny.iter().find(|kind| args.allow.contains(kind)) {
                return Err(Diagnostic::error(format!(
                    "`{}` is both denied and allowed",
                    kind.name()
                )));
            }
            let task = Task::Analyze { deny: args.deny, allow: args.allow, signals: args.signals };
            let overrides = defining(args.defines);
            Batch {
                paths: args.paths,
                overrides,
                task,
                report: args.page.report,
                format: args.format.into(),
                engine: args.engine,
            }
            .run()
        }
        Command::Studio(args) => {
            let announce = |address: &str| {
                console::print(&format!("The studio is at {address}\nCtrl-C stops it.\n"))
            };
            crate::studio::serve(&args.path, args.port, announce)
                .map(|()| Exit::AsExpected)
                .map_err(Diagnostic::error)
        }
        Command::Simulate(args) => {
            with_stack(crate::limits::JOB_STACK_BYTES, || simulate::run(args))
        }
        Command::Convert(args) => with_stack(crate::limits::JOB_STACK_BYTES, || convert::run(args)),
        Command::Replay(args) => with_stack(crate::limits::JOB_STACK_BYTES, || replay::run(args)),
    }
}

fn graph_form(output: &std::path::Path, source: &std::path::Path) -> Result<Form, Diagnostic> {
    console::refuse_to_overwrite(output, source)?;
    match crate::formats::extension(output).as_str() {
        "cxl" => Ok(Form::Cxl),
        "dot" | "gv" => Ok(Form::Dot),
        "svg" => Ok(Form::Svg),
        _ => Err(Diagnostic::error("`product -o` writes a .cxl, .dot or .svg file")),
    }
}

fn not_a_folder(path: PathBuf) -> Result<PathBuf, Diagnostic> {
    match path.is_dir() {
        true => Err(Diagnostic::error(format!(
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
