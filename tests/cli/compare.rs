//! `csmv compare`.

use serde_json::json;

use crate::support::{Run, Workspace, csmv, repository_file};

const BUFFER: &str = "examples/one-place-buffer.csm";
const PROTOCOL: &str = "examples/alternating-bit.cxl";

/// Chooses between tea and coffee after the coin.
const LATE_CHOICE: &str = "machine M {
  node Wait
  node Paid emits coin
  node Tea emits tea
  node Coffee emits coffee
  Wait -> Paid
  Paid -> Tea
  Paid -> Coffee
  Tea -> Wait
  Coffee -> Wait
}";

/// Chooses with the coin, so it cannot simulate the other.
const EARLY_CHOICE: &str = "machine M {
  node Wait
  node ForTea emits coin
  node ForCoffee emits coin
  node Tea emits tea
  node Coffee emits coffee
  Wait -> ForTea
  Wait -> ForCoffee
  ForTea -> Tea
  ForCoffee -> Coffee
  Tea -> Wait
  Coffee -> Wait
}";

const LAMP: &str = "input press
machine Lamp {
  node Off
  node On emits lit
  Off -> On when press
  On -> Off when press
}";

fn compare(old: (&str, &str), new: (&str, &str), flags: &[&str]) -> Run {
    let workspace = Workspace::new().with(old.0, old.1).with(new.0, new.1);
    workspace.run(&[&["compare", old.0, new.0, "--format", "json"], flags].concat())
}

fn compare_csm(old: &str, new: &str, flags: &[&str]) -> Run {
    compare(("old.csm", old), ("new.csm", new), flags)
}

#[test]
fn behaviours_count_and_not_the_moment_of_a_choice() {
    let run = compare_csm(LATE_CHOICE, EARLY_CHOICE, &["--stats"]);
    assert_eq!((run.code, &run.property("equivalent")["verdict"]), (0, &json!("holds")));
    assert!(run.stderr.contains("antichains"), "{}", run.stderr);
    assert_eq!(run.result()["comparison"]["kept"].as_array().unwrap().len(), 3);
}

#[test]
fn refinement_goes_one_way_and_the_run_is_of_the_model_that_has_more() {
    let tea_only = LATE_CHOICE.replace("  Paid -> Coffee\n", "");
    assert_eq!(compare_csm(LATE_CHOICE, &tea_only, &["--refines"]).verdicts(), "h");
    let refused = compare_csm(&tea_only, LATE_CHOICE, &["--refines"]);
    assert_eq!(
        (refused.code, &refused.property("refines")["difference"]["model"]),
        (1, &json!("new"))
    );
    let property = compare_csm(LATE_CHOICE, &tea_only, &[]).property("equivalent");
    let difference = &property["difference"];
    assert_eq!((&difference["model"], &difference["step"]), (&json!("old"), &json!(2)));
    assert_eq!(property["trace"]["states"][2]["M"], "Coffee");
    assert_eq!(difference["other"]["trace"]["states"][2]["M"], "Tea");
}

#[test]
fn inputs_are_matched_by_name_and_stuttering_does_not_see_them() {
    let inverted = LAMP.replace("when press", "when !press");
    assert_eq!(compare_csm(LAMP, &inverted, &[]).verdicts(), "f");
    assert_eq!(compare_csm(LAMP, &inverted, &["--stutter"]).verdicts(), "h");
    let free =
        LAMP.replace("input press\n", "").replace(" when press", "\n  On -> On\n  Off -> Off");
    assert_eq!(compare_csm(&free, LAMP, &["--refines"]).verdicts(), "h");
    assert_eq!(compare_csm(LAMP, &free, &["--refines"]).verdicts(), "f");
}

#[test]
fn the_alternating_bit_protocol_is_a_one_place_buffer_unless_it_ignores_the_bit() {
    let flags = ["--refines", "--stutter", "--format", "json"];
    assert_eq!(csmv(&[&["compare", BUFFER, PROTOCOL], &flags[..]].concat()).verdicts(), "h");
    let broken = repository_file(PROTOCOL)
        .replace(r#"to="Ack[1-b]" guard="arrived[1-b]""#, r#"to="Hand[1-b]" guard="arrived[1-b]""#);
    let workspace = Workspace::new().with("b.csm", repository_file(BUFFER)).with("p.cxl", broken);
    let run = workspace.run(&[&["compare", "b.csm", "p.cxl"], &flags[..]].concat());
    assert_eq!(run.property("refines")["difference"]["shows"]["hand"], true);
    let workspace = workspace.with("run.json", run.stdout);
    assert_eq!(workspace.run(&["replay", "p.cxl", "run.json"]).code, 0);
}

#[test]
fn a_model_is_equivalent_to_its_smv_export_and_to_its_product() {
    let workspace = Workspace::new().with("m.cxl", repository_file("examples/sender-receiver.cxl"));
    for (command, file) in [("convert", "m.smv"), ("product", "p.cxl")] {
        assert_eq!(workspace.run(&[command, "m.cxl", "-o", file]).code, 0);
        assert_eq!(workspace.run(&["compare", "m.cxl", file, "--format", "json"]).verdicts(), "h");
    }
}

#[test]
fn a_signal_that_only_one_model_has_is_named() {
    let run = compare_csm(LATE_CHOICE, &LATE_CHOICE.replace("emits tea", "emits tae"), &[]);
    assert!(run.stderr.contains("only old.csm has these signals, so they are not compared: tea"));
}

#[test]
fn variables_can_be_kept() {
    let counter = |step: u32| {
        format!("var n: 0..7\nmachine M {{\n node A\n A -> A do {{ n = (n + {step}) % 8; }}\n}}")
    };
    assert_eq!(compare_csm(&counter(1), &counter(9), &["--keep", "n"]).verdicts(), "h");
    let difference =
        &compare_csm(&counter(1), &counter(3), &[]).property("equivalent")["difference"];
    assert_eq!(difference["step"], 1);
}

#[test]
fn a_new_deadlock_gets_a_warning_with_its_run() {
    let jams = LATE_CHOICE.replace("  Paid -> Tea\n", "  node Jam\n  Paid -> Tea\n  Tea -> Jam\n");
    let run = compare_csm(LATE_CHOICE, &jams, &["--stutter"]);
    let warning = &run.result()["diagnostics"][0];
    assert_eq!(run.verdicts(), "h");
    assert_eq!(warning["message"], "new.csm can deadlock after a behaviour where old.csm cannot");
    assert_eq!(warning["trace"]["states"][3]["M"], "Jam");
    assert_eq!(
        compare_csm(&jams, LATE_CHOICE, &["--stutter"]).result()["diagnostics"],
        json!(null)
    );
}

#[test]
fn nothing_to_observe_a_missing_signal_and_a_broken_file_are_errors() {
    compare_csm(LATE_CHOICE, LAMP, &[]).assert_refused(&["no signal"]);
    compare_csm(LATE_CHOICE, EARLY_CHOICE, &["--keep", "cofee"])
        .assert_refused(&["cofee", "coffee"]);
    compare_csm("machine {", LAMP, &[]).assert_refused(&["old.csm:1"]);
}

#[test]
fn the_report_shows_both_models_and_keeps_their_text_as_text() {
    let tea_only = LATE_CHOICE.replace("  Paid -> Coffee\n", "");
    let workspace = Workspace::new().with("a&b.csm", LATE_CHOICE).with("new.csm", tea_only);
    assert_eq!(workspace.run(&["compare", "a&b.csm", "new.csm", "--report", "r.html"]).code, 1);
    let page = std::fs::read_to_string(workspace.path().join("r.html")).unwrap();
    assert!(page.contains("They part at step 2") && page.contains("a&amp;b.csm"));
    assert!(page.contains("Paid → Coffee") && page.contains("Paid → Tea"));
}
