//! Runs under resource limits, with a full disk, and after Ctrl-C or SIGTERM.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use crate::support::{Run, Workspace, repository_file, run_program};

fn under(limit: &str, workspace: &Workspace, line: &str) -> Run {
    let script = format!("trap '' XFSZ; ulimit {limit}; exec \"$0\" {line}");
    run_program("sh", workspace.path(), &["-c", &script, env!("CARGO_BIN_EXE_csmv")])
}

fn models() -> Workspace {
    Workspace::new()
        .with("a.cxl", repository_file("examples/philosophers.cxl"))
        .with("b.cxl", repository_file("benches/explicit/mixers.cxl"))
}

#[test]
#[cfg(target_os = "linux")]
fn it_fits_itself_into_a_capped_address_space_or_data_segment() {
    for limit in ["-v 400000", "-d 400000"] {
        for line in [
            "check a.cxl -D N=3..12 --threads 16",
            "check a.cxl --memory 8G",
            "check b.cxl -D P=41 --engine explicit",
            "simulate a.cxl --until 100",
        ] {
            let run = under(limit, &models(), line);
            assert_eq!(run.code, 0, "{limit} {line}: {}", run.stderr);
            assert_eq!(run.stderr.contains("limit is lowered to"), line.contains("--memory"));
        }
    }
    let run = under("-v 400000", &models(), "check b.cxl");
    assert!(run.stdout.contains("the memory limit was reached"), "{}", run.stderr);
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    let workspace = models().with("report.html", "the old report");
    under("-f 4", &workspace, "check a.cxl --report report.html")
        .assert_failed_to("cannot write report.html");
    assert_eq!(
        std::fs::read_to_string(workspace.path().join("report.html")).unwrap(),
        "the old report"
    );
    assert_eq!(workspace.path().read_dir().unwrap().count(), 3);
    under("-f 4", &workspace, "check b.cxl -D P=67 --store disk --memory 2M")
        .assert_failed_to("cannot keep the states");
}

impl Run {
    fn assert_failed_to(&self, phrase: &str) {
        assert!(self.code == 2 && self.stderr.contains(phrase), "{}", self.stderr);
    }
}

#[test]
fn ctrl_c_prints_what_is_decided() {
    assert_ends_in_order("kill -INT $0", 130);
}

#[test]
fn sigterm_prints_what_is_decided_even_if_it_comes_twice() {
    assert_ends_in_order("kill -TERM $0; kill -TERM $0", 143);
}

/// Runs `script`, with the id of the process as `$0`, once the first of three files is checked.
fn assert_ends_in_order(script: &str, code: i32) {
    let workspace = models().with("c.cxl", repository_file("benches/explicit/mixers.cxl"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_csmv"));
    command.args(["check", ".", "--threads", "1", "-D", "P=100003"]).current_dir(workspace.path());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut stdout, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    stdout.read_line(&mut text).unwrap();
    Command::new("sh").args(["-c", script, &child.id().to_string()]).status().unwrap();
    stdout.read_to_string(&mut text).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(code));
    assert!(
        text.contains("holds ") && text.contains("as expected") && !text.contains("c.cxl"),
        "{text}"
    );
}

/// A pipe that is held open stands for a file that takes for ever to read.
#[test]
fn waiting_for_a_model_ends_at_sigterm_or_at_the_timeout() {
    let workspace = Workspace::new();
    let pipe = workspace.path().join("m.cxl");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for (line, code) in [
        ("check m.cxl", 143),
        ("check m.cxl --cache kept", 143),
        ("simulate m.cxl -D N=1", 143),
        ("check m.cxl --timeout 0.1 -D N=1", 3),
        ("check m.cxl --timeout 0.1 --cache kept", 3),
        ("simulate m.cxl --timeout 0.1 -D N=1", 3),
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_csmv"));
        command.args(line.split(' ')).current_dir(workspace.path());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // This returns once csmv has opened the other end.
        let _writer = (code == 143).then(|| {
            let writer = std::fs::File::create(&pipe).unwrap();
            Command::new("sh")
                .args(["-c", "kill -TERM $0", &child.id().to_string()])
                .status()
                .unwrap();
            writer
        });
        assert_eq!(child.wait().unwrap().code(), Some(code), "{line}");
    }
}
