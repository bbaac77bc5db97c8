//! `convert --firmware`, its harness, and the parts of the language that are there for it.

use crate::support::{Run, Workspace, check, repository_file, run_program};

const WARNINGS: [&str; 8] = [
    "-std=c99",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Wswitch-default",
    "-pedantic",
    "-Werror",
    "-fsanitize=address,undefined",
];

fn convert(name: &str, model: &str, flags: &str) -> (Workspace, Run) {
    let workspace = Workspace::new().with(name, model);
    let arguments = ["convert", name, "-o", "m.c", "--firmware", "--harness", "play.c"]
        .into_iter()
        .chain(flags.split_whitespace());
    let run = workspace.run(&Vec::from_iter(arguments));
    (workspace, run)
}

/// Compiles the firmware with `main`, and runs that.
fn run_with(workspace: &Workspace, main: &str, arguments: &[&str]) -> Run {
    let compiled = run_program(
        "gcc",
        workspace.path(),
        &[&WARNINGS[..], &["-fno-sanitize-recover", "m.c", main, "-o", "program"]].concat(),
    );
    assert_eq!((compiled.code, compiled.stderr.as_str()), (0, ""));
    run_program(workspace.path().join("program"), workspace.path(), arguments)
}

fn text_of(workspace: &Workspace, name: &str) -> String {
    std::fs::read_to_string(workspace.path().join(name)).unwrap()
}

const DESIGNS: [(&str, &str); 6] = [
    ("benches/models/pump-ctl.cxl", ""),
    ("examples/burner.cxl", "--environment Damper,Amplifier,Chamber -D S=10"),
    ("benches/timed/watchdog.cxl", "--environment App,Supply -D S=1000"),
    ("benches/timed/scheduler.cxl", "--environment Timer"),
    ("benches/protocols/gbn.cxl", "--environment Receiver,Loss"),
    ("examples/boiler.csm", "--environment Tank"),
];

#[test]
fn the_firmware_of_a_design_passes_its_tests_and_its_record_conforms() {
    for (file, flags) in DESIGNS {
        let name = file.rsplit('/').next().unwrap();
        let (workspace, converted) = convert(name, &repository_file(file), flags);
        assert_eq!(converted.code, 0, "{}", converted.stderr);
        let source = text_of(&workspace, "m.c") + &text_of(&workspace, "m.h");
        assert!(
            ["int64_t", "double", "math.h"].iter().all(|wide| !source.contains(wide)),
            "{file}"
        );
        let words = Vec::from_iter(flags.split_whitespace());
        let covered = workspace
            .run(
                &[&["cover", name, "-o", "tests", "--firmware", "--format", "json"], &words[..]]
                    .concat(),
            )
            .result();
        let logs = Vec::from_iter(
            covered["logs"].as_array().unwrap().iter().map(|log| log["file"].as_str().unwrap()),
        );
        let played = run_with(&workspace, "play.c", &logs);
        assert_eq!(
            (played.code, played.stdout.matches("as expected").count()),
            (0, logs.len()),
            "{file}: {}{}",
            played.stdout,
            played.stderr
        );
        let record =
            run_program(workspace.path().join("program"), workspace.path(), &["--record", logs[0]])
                .stdout;
        let conformed = workspace
            .with("record.csv", record)
            .run(&[&["conform", name, "record.csv"], words.get(2..).unwrap_or_default()].concat());
        assert_eq!(conformed.code, 0, "{file}: {}{}", conformed.stdout, conformed.stderr);
    }
}

#[test]
#[ignore = "needs cppcheck"]
fn cppcheck_finds_only_deviations_that_the_manual_lists() {
    for (file, flags) in DESIGNS {
        let (workspace, _) =
            convert(file.rsplit('/').next().unwrap(), &repository_file(file), flags);
        let found = run_program(
            "cppcheck",
            workspace.path(),
            &["-q", "--std=c99", "--addon=misra", "--enable=style", "--template={id}", "m.c"],
        )
        .stderr;
        let rules = std::collections::BTreeSet::from_iter(
            found.lines().filter(|id| id.starts_with("misra")),
        );
        let listed = ["misra-c2012-8.7", "misra-c2012-10.5"].into();
        assert!(rules.contains("misra-c2012-8.7") && rules.is_subset(&listed), "{file}: {rules:?}");
    }
}

const DRIVE: &str = "
type Speed = 0..100
enum Side { Left, Right }
input run, brake
input wanted: Speed
assume !(run && brake)
extern void set_speed(Speed speed);
extern (0..9) current(Side side)

machine Motor {
  var runs: 0..2
  var was_hot = false
  var stops: 0..9
  node Off
  node On emits power
  node Stopped safe delay 3 entry { set_speed(0); stops = min(stops + 1, 9); }
  Off -> On when run do { set_speed(wanted); runs++; set_speed(wanted / 2); }
  On -> Off when brake || current(Right) > 5 do { was_hot = current(runs == 1 ? Left : Right) > 5; }
  Stopped -> Off
}
machine Lamp {
  node Dark, Lit
  Dark -> Lit when power
}
";

const DRIVER: &str = r#"
#include <stdio.h>
#include <string.h>
#include "m.h"
static m_state state;
static uint8_t amperes;
void set_speed(uint8_t speed) { printf("set %d, ", speed); }
uint8_t current(m_Side side) { return side == M_SIDE_RIGHT ? amperes : 0; }
static void step(bool run, bool brake, uint8_t wanted)
{
    const m_inputs inputs = {.run = run, .brake = brake, .wanted = wanted};
    const m_fault fault = m_step(&state, &inputs);
    printf("%s: motor %d, lamp %d, runs %d, stops %d\n",
           fault == M_OK ? "ok" : fault == M_BAD_INPUTS ? "inputs" : fault == M_CORRUPT_STATE ? "corrupt" : "range",
           (int)state.Motor, (int)state.Lamp, state.Motor_runs, state.Motor_stops);
}
int main(void)
{
    m_init(&state);
    step(true, false, 40);
    step(true, true, 40);
    for (int wait = 0; wait < 3; wait++) step(false, false, 0);
    step(true, false, 101);
    state.Motor = M_MOTOR_OFF;
    step(true, false, 8);
    amperes = 6;
    step(false, false, 0);
    step(true, false, 8);
    amperes = 10;
    step(false, false, 0);
    amperes = 0;
    memset(&state.Motor_was_hot, 2, 1);
    step(false, false, 0);
    memset(&state, 0xA5, sizeof state);
    step(false, false, 0);
    return 0;
}
"#;

#[test]
fn every_kind_of_fault_leads_to_the_safe_nodes() {
    let (workspace, converted) = convert("m.csm", DRIVE, "");
    assert_eq!((converted.code, converted.stderr.as_str()), (0, ""));
    let run = run_with(&workspace.with("main.c", DRIVER), "main.c", &[]);
    let expected = [
        "set 40, set 20, ok: motor 1, lamp 0, runs 1, stops 0",
        "set 0, inputs: motor 2, lamp 0, runs 1, stops 1",
        "ok: motor 2, lamp 0, runs 1, stops 1",
        "ok: motor 2, lamp 0, runs 1, stops 1",
        "ok: motor 0, lamp 0, runs 1, stops 1",
        "set 0, inputs: motor 2, lamp 0, runs 1, stops 2",
        "set 8, set 4, ok: motor 1, lamp 0, runs 2, stops 2",
        "ok: motor 0, lamp 1, runs 2, stops 2",
        "set 8, set 0, range: motor 2, lamp 1, runs 2, stops 3",
        "set 0, inputs: motor 2, lamp 1, runs 2, stops 4",
        "set 0, corrupt: motor 2, lamp 0, runs 0, stops 1",
        "set 0, corrupt: motor 2, lamp 0, runs 0, stops 1",
    ];
    assert_eq!(Vec::from_iter(run.stdout.lines()), expected, "{}", run.stderr);
}

#[test]
fn to_the_checker_a_sensor_is_an_input_and_a_command_is_its_body() {
    let model = "var lit = false\nextern void light(bool is_lit) { lit = is_lit; }\nextern (0..3) level((1..2) tank);\n\
        machine M { var tank: 1..2 = 2; var seen: 0..6; node A; A -> A when level(tank) == 3 do { seen = level(1) + level(2); light(true); } }\n\
        property same: AG (lit -> M.seen >= 3)\nproperty apart: AG M.seen != 4";
    let workspace = Workspace::new().with("m.csm", model);
    assert_eq!(workspace.run(&["convert", "m.csm", "-o", "m.cxl"]).code, 0);
    for file in ["m.csm", "m.cxl"] {
        let run = workspace.run(&["check", file, "--format", "json"]);
        assert_eq!(
            [&run.property("same")["verdict"], &run.property("apart")["verdict"]],
            ["holds", "fails"]
        );
        assert!(
            run.stdout.contains("level(1)=1") && run.stdout.contains("level(2)=3"),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn a_declaration_that_firmware_cannot_have_is_an_error() {
    let cases = [
        ("extern int level();", "ranges"),
        ("extern bool ready() { return true; }", "no body"),
        ("extern void send(int data[2]);", "numbers, enums and bools"),
        ("extern bool pin((0..5000) number);", "4096"),
        ("machine N { extern void beep(); node A }", "outside all machines"),
        ("machine N { node A safe; node B safe }", "already has the safe node `A`"),
    ];
    for (declaration, phrase) in cases {
        check("m.csm", format!("{declaration}\nmachine M {{ node A }}"), &[])
            .assert_refused(&[phrase]);
    }
}

#[test]
fn a_controller_that_cannot_stand_alone_is_refused() {
    let cases = [
        ("machine M { node A }", "--environment N", "no machine `N`"),
        ("machine M { node A }", "--environment M", "no machine is left"),
        (
            "system s interleaved\nchan c\nmachine M { node A; A -> A send c }\nmachine N { node A; A -> A receive c }",
            "--environment N",
            "rendezvous with `N`",
        ),
        (
            "var n: 0..9\nmachine M { node A; A -> A do { n = min(9, poisson(2)); } }",
            "",
            "cannot make this draw",
        ),
        (
            "input i: 0..3\nvar n: 0..3\nmachine M { node A safe entry { n = i; } }",
            "",
            "cannot read the input `i`",
        ),
        (
            "var n: 0..3\nextern void set() { n = 1; }\nmachine M { node A; A -> A do { set(); n = 2; } }",
            "",
            "stands for hardware and writes `n`",
        ),
        ("extern void abort();\nmachine M { node A; A -> A do { abort(); } }", "", "another name"),
        ("extern void fail();\nmachine M { node A; A -> A do { fail(); } }", "", "another name"),
    ];
    for (model, flags, phrase) in cases {
        let (workspace, run) = convert("m.csm", model, flags);
        run.assert_refused(&[phrase]);
        assert!(!workspace.path().join("m.h").exists());
    }
}

#[test]
fn the_harness_finds_a_bug_in_what_the_firmware_keeps_or_shares() {
    let model = "input p\nvar mail: 0..3\nmachine M { var count: 0..3; node A safe; node B emits alarm\n\
        A -> B when mail > 0 do { mail = 0; count = 2; }\nB -> A }\n\
        machine E { node X; node Y emits alarm; X -> X when p && mail == 0 do { mail = 2; } }";
    for schedule in ["lockstep", "interleaved"] {
        let (workspace, _) =
            convert("m.csm", &format!("system m {schedule}\n{model}"), "--environment E");
        workspace.run(&["cover", "m.csm", "-o", "tests", "--firmware", "--environment", "E"]);
        let conformed = workspace.run(&["conform", "m.csm", "tests"]);
        assert_eq!((conformed.code, conformed.stderr.as_str()), (0, ""));
        assert_eq!(run_with(&workspace, "play.c", &["tests/m-1.csv"]).code, 0);
        let source = text_of(&workspace, "m.c");
        let bugs = [
            ("next.mail = 0U", "next.mail = 3U", "(mail)"),
            ("count = 2U", "count = 1U", "M.count"),
            ("alarm = ", "alarm = state == 0 && ", "(alarm)"),
        ];
        for (right, wrong, column) in bugs {
            std::fs::write(workspace.path().join("m.c"), source.replace(right, wrong)).unwrap();
            let played = run_with(&workspace, "play.c", &["tests/m-1.csv"]);
            assert!(
                played.code == 1 && played.stdout.contains(&format!("{column} is")),
                "{schedule} {wrong}: {}",
                played.stdout
            );
        }
    }
}

#[test]
fn a_record_goes_on_after_a_fault_and_a_safe_entry_that_can_fail_gets_a_warning() {
    let model = "input p\nvar n: 0..1\nvar faults: 0..1\nmachine M { node A; node S emits alarm safe entry { faults++; }; A -> A when p do { n++; } }";
    let (workspace, converted) = convert("m.csm", model, "");
    assert!(
        converted.stderr.contains("entering this safe node may be a fault"),
        "{}",
        converted.stderr
    );
    let recorded = run_with(
        &workspace.with("log.csv", "step,p,M\n0,1,A\n5,,A\n"),
        "play.c",
        &["--record", "log.csv"],
    );
    assert_eq!((recorded.code, recorded.stdout.as_str()), (1, "step,p,M\n0,1,A\n2,1,S\n5,,S\n"));
}

#[test]
fn the_controller_keeps_its_invariants_its_integers_and_its_names() {
    let model = "system m interleaved\nenum Corrupt { Data, State }\nvar c: Corrupt\nvar w: 0..3 = 1\n\
        machine M { clock d; node A invariant d <= 5; node B; A -> B weight w do { c = State; w = 2; } }\n\
        machine E { clock e; node A invariant e <= 3; node B; A -> B when e >= 2 }";
    let (workspace, converted) = convert("m.csm", model, "--environment E");
    assert_eq!(converted.code, 0, "{}", converted.stderr);
    let source = text_of(&workspace, "m.c");
    assert!(source.contains("M_TIME_LOCK") && !source.contains("double"), "{source}");
    assert_eq!(
        workspace
            .run(&["convert", "m.csm", "-o", "test.c", "--firmware", "--harness", "play.c"])
            .code,
        0
    );
    let compiled =
        run_program("gcc", workspace.path(), &[&WARNINGS[..], &["test.c", "play.c"]].concat());
    assert_eq!(compiled.stderr, "");
    workspace
        .run(&["convert", "m.csm", "-o", "read.c", "--firmware"])
        .assert_refused(&["another name"]);
}

#[test]
fn each_choice_that_firmware_makes_gets_a_warning() {
    let model = "input go\ninput level: 0..9\nmachine M initial A, B {\nnode A emits on delay 2..4\nnode B\nA -> A when go && level < 5\nA -> B when level >= 4\n}";
    let warnings = convert("m.csm", model, "").1.stderr;
    for phrase in ["least value", "always starts at `A`", "the one on line 6", "no safe node: `M`"]
    {
        assert!(warnings.contains(phrase), "{warnings}");
    }
    assert!(!convert("m.csm", &model.replace(">= 4", ">= 5"), "").1.stderr.contains("together"));
}

#[test]
fn the_harness_passes_no_log_that_it_cannot_check() {
    let (workspace, _) = convert("m.csm", &repository_file("examples/fan.csm"), "");
    let titles = "step,hot,jammed,reset,motor\n";
    let logs = [
        (
            format!("\u{FEFF}{titles}0,1,0,0,0\n1,0,0,0,1\n\n9,,,,\"1\"").replace('\n', "\r\n"),
            0,
            "10 steps as expected",
        ),
        (
            format!("{titles}0,1,0,0,0\n2,0,0,0,1\n"),
            1,
            "log.csv:2: at step 1, motor is 1, and the log has 0",
        ),
        ("step,hot,reset,motor\n0,1,0,0\n".to_owned(), 2, "the column jammed"),
        (
            "step,hot,jammed,reset,motor,alram\n0,1,0,0,0,0\n".to_owned(),
            2,
            "nothing with the name alram",
        ),
        ("step,hot,jammed,reset\n0,1,0,0\n".to_owned(), 2, "no output"),
        (titles.to_owned(), 2, "no rows"),
        (format!("{titles}0,2,0,0,0\n"), 2, "no valid value for hot"),
        (format!("{titles}0,0,0,0,0\n0,0,0,0,0\n"), 2, "no valid value for step"),
        (format!("{titles}0,0,0,0\n1,0,0,0\n"), 2, "log.csv:2: this row has"),
        (format!("{titles}0,0,0,0,\"0\n1,0,0,0,1\n"), 2, "no end"),
    ];
    assert_eq!(run_with(&workspace, "play.c", &[]).code, 2);
    for (log, code, phrase) in logs {
        std::fs::write(workspace.path().join("log.csv"), &log).unwrap();
        let run = run_program(workspace.path().join("program"), workspace.path(), &["log.csv"]);
        assert!(
            run.code == code && (run.stdout.clone() + &run.stderr).contains(phrase),
            "{log}: {}{}",
            run.stdout,
            run.stderr
        );
    }
}
