//! Folders, limits, output formats and exit codes.

use std::process::{Command, Stdio};

use crate::support::{BLINKER, ROOT, Workspace, check, csmv};

fn project(formula: &str) -> String {
    format!(r#"<cxl>{BLINKER}<property name="a &lt;b> &amp; c" formula="{formula}"/></cxl>"#)
}

/// The middle bits of a product, for which every variable order is exponential.
const HOPELESS: &str = "MODULE main VAR a : word[48]; b : word[48]; c : word[48]; ASSIGN init(c) := 0ud48_0; next(c) := a * b; INVARSPEC c != 0ud48_3";

#[test]
fn one_bad_file_never_stops_a_batch_and_the_worst_outcome_is_the_exit_code() {
    let workspace = Workspace::new()
        .with("w/a-good.cxl", project("AF on"))
        .with("w/b-slow.smv", HOPELESS)
        .with("w/c/fails.cxl", project("AG on"))
        .with("w/d-bad.CXL", project("AG off"))
        .with("w/library.cxl", r#"<cxl><template name="t"/></cxl>"#)
        .with("w/.hidden/junk.cxl", "junk")
        .with("w/notes.txt", "junk");
    let code =
        |paths: &[&str]| workspace.run(&[&["check", "--timeout", "0.3"], paths].concat()).code;
    assert_eq!(
        [
            code(&["w/a-good.cxl", "w/library.cxl"]),
            code(&["w/a-good.cxl", "w/b-slow.smv"]),
            code(&["w/b-slow.smv", "w/c"])
        ],
        [0, 3, 1]
    );
    let run = workspace.run(&["check", "w", "--memory", "20M", "--format", "json"]);
    let files: Vec<String> = run
        .results()
        .iter()
        .map(|result| result["file"].as_str().unwrap().replace('\\', "/"))
        .collect();
    assert_eq!(
        (run.code, files),
        (
            2,
            ["w/a-good.cxl", "w/b-slow.smv", "w/c/fails.cxl", "w/d-bad.CXL"]
                .map(String::from)
                .into()
        )
    );
    assert!(run.results()[1]["properties"][0]["reason"].as_str().unwrap().contains("memory"));
    workspace.run(&["check", "w/library.cxl"]).assert_refused(&["holds no model"]);
    Workspace::new().run(&["check", "."]).assert_refused(&["holds no model"]);
}

#[test]
fn a_timeout_is_unknown_with_its_reason() {
    let run = check("m.smv", HOPELESS, &["--timeout", "0.2"]);
    assert_eq!((run.code, run.verdicts().as_str()), (3, "u"));
    assert!(run.property("spec-1")["reason"].as_str().unwrap().contains("time"));
}

#[test]
fn the_output_is_the_same_at_any_thread_count() {
    let large = [
        "benches/models/philosophers.cxl",
        "-D",
        "N=60",
        "--formula",
        "AG EF eat[0]",
        "--formula",
        "AG !(eat[0] * eat[2])",
    ];
    for arguments in [&["examples", "tests/cases/ltl"][..], &large] {
        let [one, four] =
            ["1", "4"].map(|threads| csmv(&[&["check", "--threads", threads], arguments].concat()));
        assert_eq!((one.stdout, one.stderr), (four.stdout, four.stderr));
    }
}

#[test]
fn junit_has_a_case_for_each_property_and_keeps_text_as_text() {
    let workspace =
        Workspace::new().with("fails.cxl", project("AG on")).with("wrong.cxl", project("AG off"));
    let xml = workspace.run(&["check", ".", "--format", "junit"]).stdout;
    assert!(
        xml.contains(r#"tests="3""#)
            && xml.contains(r#"failures="1""#)
            && xml.contains(r#"errors="1""#),
        "{xml}"
    );
    assert!(xml.contains("a &lt;b&gt; &amp; c") && !xml.contains('\u{1b}'), "{xml}");
}

#[test]
fn a_saved_order_can_be_given_again() {
    let workspace = Workspace::new()
        .with("m.smv", "MODULE main VAR a : 0..255; b : 0..255; c : boolean; INVARSPEC a = b -> c")
        .with("bad.txt", "c\nd\n");
    let first = workspace.run(&["check", "m.smv", "--save-order", "order.txt", "--stats"]);
    assert!(
        first.stderr.contains("peak nodes") && first.stderr.contains("a.7 b.7 a.6 b.6"),
        "{}",
        first.stderr
    );
    assert_eq!(workspace.run(&["check", "m.smv", "--order", "order.txt"]).stdout, first.stdout);
    let stale = workspace.run(&["check", "m.smv", "--order", "bad.txt"]);
    assert_eq!(stale.stdout, first.stdout);
    assert!(stale.stderr.contains("bad.txt:2:1") && stale.stderr.contains("no variable `d`"));
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(env!("CARGO_BIN_EXE_csmv"))
        .args(["check", "examples"])
        .current_dir(ROOT)
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()));
}

#[test]
fn junit_has_a_time_and_a_class_for_each_case() {
    let workspace = Workspace::new()
        .with("m.cxl", crate::support::repository_file("examples/philosophers.cxl"));
    let xml = workspace.run(&["check", "m.cxl", "-D", "N=5,6", "--format", "junit"]).stdout;
    let times = |element: &str| -> Vec<f64> {
        let tags = xml.lines().filter(|line| line.trim_start().starts_with(element));
        let time = |tag: &str| tag.split(" time=\"").nth(1)?.split('"').next()?.parse().ok();
        tags.map(|tag| time(tag).expect(tag)).collect()
    };
    let [whole, suites, cases] = ["<testsuites ", "<testsuite ", "<testcase "].map(times);
    assert_eq!((whole.len(), suites.len()), (1, 2));
    // Each time is rounded to milliseconds.
    for parts in [&suites, &cases] {
        assert!(
            (parts.iter().sum::<f64>() - whole[0]).abs() <= 0.001 * parts.len() as f64,
            "{xml}"
        );
    }
    assert_eq!(xml.matches(r#"classname="m.cxl N="#).count(), cases.len());
}
