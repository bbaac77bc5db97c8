//! The command line: what to run, on which files, and where the results go.

mod args;
mod batch;
mod c_files;
mod compare;
mod console;
mod convert;
mod format;
mod init;
mod json_printer;
mod logs;
mod manual;
mod merge;
mod progress;
mod replay;
mod reporter;
mod respell;
mod signals;
mod simulate;
mod values;

use std::process::ExitCode;

use args::{Cli, Command};
use signals::Signals;

use crate::base::Diagnostic;
use crate::base::limits::{Interrupt, JOB_STACK_BYTES, with_stack};
use crate::report::Totals;

/// How a command ends. Where several apply, the last one here decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    AsExpected,
    Undecided,
    Unexpected,
    BadInput,
}

impl Exit {
    fn of(totals: &Totals) -> Exit {
        let reasons = [
            (totals.errors, Exit::BadInput),
            (totals.unexpected + totals.denied, Exit::Unexpected),
            (totals.unknown + totals.uncounted, Exit::Undecided),
        ];
        reasons.into_iter().find(|(count, _)| *count > 0).map_or(Exit::AsExpected, |(_, exit)| exit)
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

/// Runs the command line on the arguments of this process.
pub fn main() -> ExitCode {
    let (command, interrupt) = (Cli::from_the_arguments().command, Interrupt::default());
    let signals = Signals::default();
    if matches!(
        command,
        Command::Check(_)
            | Command::Product(_)
            | Command::Analyze(_)
            | Command::Simulate(_)
            | Command::Compare(_)
            | Command::Solve(_)
            | Command::Conform(_)
            | Command::Cover(_)
    ) {
        // If no handler can be set, a signal still ends the program, but with no partial results.
        _ = signals.raise_on_arrival(&interrupt);
    }
    let exit = run(command, &interrupt).unwrap_or_else(|diagnostic| {
        console::complain(diagnostic);
        Exit::BadInput
    });
    ExitCode::from(signals.exit_code().unwrap_or(exit.code()))
}

fn run(command: Command, interrupt: &Interrupt) -> Result<Exit, Diagnostic> {
    match command {
        Command::Check(args) => batch::check(args, interrupt),
        Command::Product(args) => batch::product(args, interrupt),
        Command::Analyze(args) => batch::analyze(args, interrupt),
        Command::Solve(args) => batch::solve(args, interrupt),
        Command::Studio(args) => {
            let announce = |address: &str| {
                console::print(&format!("The studio is at {address}\nCtrl-C stops it.\n"))
            };
            crate::studio::serve(&args.path, args.port, announce)
                .map(|()| Exit::AsExpected)
                .map_err(Diagnostic::error)
        }
        Command::Lsp { .. } => match with_stack(JOB_STACK_BYTES, crate::lsp::serve) {
            Ok(was_shut_down) => {
                Ok(if was_shut_down { Exit::AsExpected } else { Exit::Unexpected })
            }
            Err(cause) => Err(Diagnostic::error(format!("cannot serve the editor: {cause}"))),
        },
        Command::Compare(args) => with_stack(JOB_STACK_BYTES, || compare::run(args, interrupt)),
        Command::Conform(args) => with_stack(JOB_STACK_BYTES, || logs::conform(args, interrupt)),
        Command::Cover(args) => with_stack(JOB_STACK_BYTES, || logs::cover(args, interrupt)),
        Command::Simulate(args) => with_stack(JOB_STACK_BYTES, || simulate::run(args, interrupt)),
        Command::Convert(args) => with_stack(JOB_STACK_BYTES, || convert::run(args)),
        Command::Fmt(args) => Ok(with_stack(JOB_STACK_BYTES, || format::run(&args))),
        Command::Replay(args) => with_stack(JOB_STACK_BYTES, || replay::run(args)),
        Command::Merge(args) => with_stack(JOB_STACK_BYTES, || merge::run(args)),
        Command::Init { folder } => init::run(&folder).map(|()| Exit::AsExpected),
        Command::Completions { shell } => Ok(manual::print(|out| {
            clap_complete::generate(shell, &mut manual::command(), "csmv", out)
        })),
        Command::Man => Ok(manual::print(manual::man_page)),
    }
}
