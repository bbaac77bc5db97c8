//! The command line: what to run, on which files, and where the results go.

mod args;
mod batch;
mod console;
mod convert;
mod discover;
mod manual;
mod orders;
mod replay;
mod reporter;
mod shard;
mod simulate;
mod starter;
mod values;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use args::{Cli, Command, Defines, EngineArgs, OutputFormat};
use batch::Batch;

use crate::base::Diagnostic;
use crate::base::limits::{Interrupt, JOB_STACK_BYTES, with_stack};
use crate::job::product::Form;
use crate::job::{Checking, Task, product};
use crate::lang::Overrides;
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

/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

/// Runs the command line on the arguments of this process.
pub fn main() -> ExitCode {
    crate::engine::bdd::package::prepare_process();
    let (command, interrupt) = (Cli::from_the_arguments().command, Interrupt::default());
    if matches!(
        command,
        Command::Check(_) | Command::Product(_) | Command::Analyze(_) | Command::Simulate(_)
    ) {
        let own = interrupt.clone();
        // Without a handler Ctrl-C still ends the program, only with less to show.
        _ = ctrlc::set_handler(move || {
            if own.raise() {
                std::process::exit(INTERRUPTED.into());
            }
        });
    }
    let exit = run(command, &interrupt).unwrap_or_else(|diagnostic| {
        console::complain(diagnostic);
        Exit::BadInput
    });
    ExitCode::from(if interrupt.is_raised() { INTERRUPTED } else { exit.code() })
}

fn batch(
    paths: Vec<PathBuf>,
    task: Task,
    defines: Defines,
    format: OutputFormat,
    engine: EngineArgs,
) -> Batch {
    Batch {
        paths,
        defines: defines.values,
        overrides: Overrides::default(),
        reduce: false,
        task,
        format,
        report: None,
        engine,
        cache: None,
        shard: None,
    }
}

fn run(command: Command, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    match command {
        Command::Check(args) => {
            let overrides = Overrides {
                fairness: args.fairness,
                formulas: (!args.formula.is_empty()).then_some(args.formula),
                asks_for_no_deadlock: args
                    .property
                    .iter()
                    .any(|name| name == crate::model::NO_DEADLOCK),
                ..Overrides::default()
            };
            let task = Task::Check(Checking {
                patterns: args.property,
                count: args.count || args.explain,
                witnesses: args.witness,
                explain: args.explain,
                denies_vacuity: args.deny.is_some(),
                traces: !args.no_trace,
            });
            let usual = batch(args.paths, task, args.defines, args.format, args.engine);
            Batch {
                overrides,
                reduce: args.reduce,
                report: args.page.report,
                cache: args.cache,
                shard: args.shard,
                ..usual
            }
            .run(interrupt)
        }
        Command::Product(args) => {
            let form = args.output.as_ref().map(|path| graph_form(path, &args.file)).transpose()?;
            let task = Task::Product(
                product::Request { reduce: args.reduce, keep: args.keep, form },
                args.output,
            );
            batch(
                vec![not_a_folder(args.file)?],
                task,
                args.defines,
                args.format.into(),
                args.engine,
            )
            .run(interrupt)
        }
        Command::Analyze(args) => {
            if let Some(kind) = args.deny.iter().find(|kind| args.allow.contains(kind)) {
                return Err(Diagnostic::error(format!(
                    "`{}` is both denied and allowed",
                    kind.name()
                )));
            }
            let task = Task::Analyze { deny: args.deny, allow: args.allow, signals: args.signals };
            Batch {
                report: args.page.report,
                ..batch(args.paths, task, args.defines, args.format.into(), args.engine)
            }
            .run(interrupt)
        }
        Command::Studio(args) => {
            let announce = |address: &str| {
                console::print(&format!("The studio is at {address}\nCtrl-C stops it.\n"))
            };
            crate::studio::serve(&args.path, args.port, announce)
                .map(|()| Exit::AsExpected)
                .map_err(Diagnostic::error)
        }
        Command::Simulate(args) => with_stack(JOB_STACK_BYTES, || simulate::run(args, interrupt)),
        Command::Convert(args) => with_stack(JOB_STACK_BYTES, || convert::run(args)),
        Command::Replay(args) => with_stack(JOB_STACK_BYTES, || replay::run(args)),
        Command::Merge(args) => with_stack(JOB_STACK_BYTES, || shard::merge(args)),
        Command::Init { folder } => starter::init(&folder).map(|()| Exit::AsExpected),
        Command::Completions { shell } => Ok(manual::print(|out| {
            clap_complete::generate(shell, &mut manual::command(), "csmv", out)
        })),
        Command::Man => Ok(manual::print(manual::man_page)),
    }
}

fn graph_form(output: &std::path::Path, source: &std::path::Path) -> Result<Form, Diagnostic> {
    console::refuse_to_overwrite(output, source)?;
    match crate::import::extension(output).as_str() {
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
