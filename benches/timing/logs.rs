//! Times `csmv conform` on long logs of `examples/fan.csm`, and `csmv cover` on the pump controller.

use std::fmt::Write;
use std::path::Path;

use crate::process;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The fan starts once in so many steps.
const CYCLE: u64 = 36_000;
const HOUR: u64 = 3_600_000;

/// `hot` and `motor` at a step.
fn fan_at(step: u64) -> [u8; 2] {
    [(100..5000).contains(&(step % CYCLE)), (101..7001).contains(&(step % CYCLE))].map(u8::from)
}

/// An input that has no effect flips in each row, so that no two rows in a row are alike.
fn every_step(rows: u64, is_json: bool) -> String {
    let mut log = String::from(if is_json { "" } else { "hot,jammed,reset,motor,alarm\n" });
    for step in 0..rows {
        let ([hot, motor], reset) = (fan_at(step), step % 2);
        _ = match is_json {
            true => writeln!(
                log,
                r#"{{"hot":{hot},"jammed":0,"reset":{reset},"motor":{motor},"alarm":0}}"#
            ),
            false => writeln!(log, "{hot},0,{reset},{motor},0"),
        };
    }
    log
}

fn changes_of_an_hour() -> String {
    let steps =
        (0..=HOUR).filter(|&step| step == 0 || step == HOUR || fan_at(step) != fan_at(step - 1));
    let row = |step: u64| format!("{step},{},{}\n", fan_at(step)[0], fan_at(step)[1]);
    "step,hot,motor\n".to_owned() + &String::from_iter(steps.map(row))
}

/// Gives the number of results that are not as they should be.
pub fn run(scratch: &Path) -> usize {
    println!("| job | s | MB |\n|---|--:|--:|");
    let mut wrong = 0;
    let mut time = |name: &str, command: &str, arguments: &[&str], expected: &str| {
        let measured = process::json(command, arguments);
        wrong += usize::from(!measured.output.replace(' ', "").contains(expected));
        println!(
            "| {name} | {:.3} | {} |",
            measured.seconds,
            measured.megabytes.unwrap_or_default()
        );
    };
    let cases = [
        ("a million rows of CSV", "csv", every_step(1_000_000, false), "0"),
        ("ten million rows of CSV", "csv", every_step(10_000_000, false), "0"),
        ("a million rows of JSON Lines", "jsonl", every_step(1_000_000, true), "0"),
        ("an hour of milliseconds, with 400 changes", "csv", changes_of_an_hour(), "0"),
        ("the same, with `--tolerance 10`", "csv", changes_of_an_hour(), "10"),
    ];
    for (name, extension, log, tolerance) in cases {
        let path = scratch.join(format!("log.{extension}"));
        std::fs::write(&path, log).expect("the scratch folder can be written");
        let arguments = [
            &format!("{ROOT}/examples/fan.csm"),
            &*path.to_string_lossy(),
            "--tolerance",
            tolerance,
        ];
        time(name, "conform", &arguments, r#""verdict":"holds""#);
    }
    let (pump, tests) = (format!("{ROOT}/benches/models/pump-ctl.cxl"), scratch.join("tests"));
    time(
        "`cover` of the pump controller",
        "cover",
        &[&pump, "-o", &tests.to_string_lossy()],
        r#""covered":30"#,
    );
    println!();
    wrong
}
