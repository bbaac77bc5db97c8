//! Standard output and error, and the progress display that must not be written over.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, StdoutLock, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::Diagnostic;
use crate::report::notice_text;

/// What a shell reports for a program that a closed pipe has ended.
const CLOSED_PIPE: i32 = 141;

pub fn print(text: &str) {
    let mut stdout = anstream::stdout().lock();
    exit_unless_written(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()));
}

/// Prints text without colours while it is made.
pub fn stream(write: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> io::Result<()>) {
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    exit_unless_written(write(&mut stdout).and_then(|()| stdout.flush()));
}

fn exit_unless_written(written: io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(CLOSED_PIPE),
        Err(error) => {
            complain(Diagnostic::error(format!("cannot write the results: {error}")));
            std::process::exit(super::Exit::BadInput.code().into());
        }
    }
}

/// A failure to write is ignored, since there is nowhere left to report it.
pub fn print_to_stderr(text: &str) {
    if !text.is_empty() {
        _ = anstream::stderr().write_all(text.as_bytes());
    }
}

/// Prints the diagnostics of `file` to stderr.
pub fn notify(file: &Path, diagnostics: impl IntoIterator<Item = Diagnostic>) {
    let file = file.display().to_string();
    diagnostics
        .into_iter()
        .for_each(|diagnostic| print_to_stderr(&notice_text(&diagnostic.into(), &file)));
}

/// Prints a diagnostic that belongs to no file to stderr.
pub fn complain(diagnostic: Diagnostic) {
    print_to_stderr(&notice_text(&diagnostic.into(), ""));
}

/// `None` where stderr is not a terminal.
pub fn progress_bar(files: usize) -> Option<ProgressBar> {
    std::io::stderr().is_terminal().then(|| {
        let template = if files > 1 {
            "{spinner} {pos}/{len} {elapsed} {wide_msg}"
        } else {
            "{spinner} {elapsed} {wide_msg}"
        };
        let style = ProgressStyle::with_template(template).expect("the template is well formed");
        let bar = ProgressBar::new(files as u64).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(120));
        bar
    })
}

/// Writes the file whole or not at all.
pub fn write_file(path: &Path, text: &str) -> Result<(), Diagnostic> {
    crate::base::disk::write_text(path, text).map_err(Diagnostic::error)
}

pub fn refuse_to_overwrite(output: &Path, source: &Path) -> Result<(), Diagnostic> {
    crate::base::disk::refuse_overwrite(output, source).map_err(Diagnostic::error)
}

/// How csmv was called, quoted for a shell.
pub fn command_line() -> String {
    let quoted = |word: std::ffi::OsString| {
        let word = word.to_string_lossy();
        shlex::try_quote(&word).map_or_else(|_| word.to_string(), |quoted| quoted.into_owned())
    };
    ["csmv".to_owned()]
        .into_iter()
        .chain(std::env::args_os().skip(1).map(quoted))
        .collect::<Vec<_>>()
        .join(" ")
}
