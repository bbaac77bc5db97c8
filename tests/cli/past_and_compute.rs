//! Past operators and `compute` in the formulas of machines.

use serde_json::json;

use crate::support::{BLINKER, Workspace, check_cxl};

/// From `Start` it goes to `End`, directly or by way of `Detour`.
const FORK: &str = r#"<machine name="M"><node name="Start"/><node name="Detour" out="seen"/><node name="End" final="true"/>
  <edge from="Start" to="Detour"/><edge from="Start" to="End"/><edge from="Detour" to="End"/></machine>"#;

const HEATER: &str = r#"<input name="press"/><machine name="M">
  <node name="Off"/><node name="Heat" delay="2000..4000"/><node name="Done" out="ready"/>
  <edge name="start" from="Off" to="Heat" guard="press"/><edge from="Heat" to="Done"/><edge from="Done" to="Off"/></machine>"#;

fn verdicts(model: &str, formulas: &[&str], flags: &[&str]) -> String {
    let formulas = formulas.iter().flat_map(|&formula| ["--formula", formula]);
    check_cxl(model, &Vec::from_iter(formulas.chain(flags.iter().copied()))).verdicts()
}

#[test]
fn the_past_reaches_back_through_inner_quantifiers() {
    let formulas = [
        "AG (M.End -> O M.Start)",
        "AG (M.End -> O seen)",
        "EF (M.End * AG O seen)",
        "EF (M.End * AG H !seen)",
        "AG EF O seen",
        "AG (M.End -> EX (M.End S (M.Start + seen)))",
        "AG (seen -> box(Y seen))",
        "AG (M.Start -> !Y 1)",
    ];
    for engine in ["symbolic", "explicit"] {
        assert_eq!(verdicts(FORK, &formulas, &["--engine", engine]), "hfhhfhhh");
    }
    let folder = Workspace::new().with("m.cxl", format!("<cxl>{FORK}</cxl>"));
    let run = folder.run(&["check", "m.cxl", "--formula", "AG EF O seen", "--explain"]);
    assert!(run.stdout.contains("-    E (F (O seen))"), "{}", run.stdout);
}

#[test]
fn zones_keep_a_history() {
    let formulas =
        ["G (ready -> (!M.Off S M.start))", "G (ready -> Y M.Heat)", "G (M.Off -> H !ready)"];
    assert_eq!(verdicts(&HEATER.replace("000", "000000000"), &formulas, &[]), "hhf");
}

#[test]
fn zones_count_long_delays() {
    let computes = r#"<compute min="M.start" to="ready"/><compute max="M.start" to="ready"/>"#;
    let result = check_cxl(&(HEATER.replace("000", "000000000") + computes), &[]).result();
    let values = [0, 1].map(|at| result["computes"][at]["value"].as_u64().unwrap());
    assert_eq!(values, [2_000_000_001, 4_000_000_001]);
    assert!(result["computes"][1]["long_trace"].is_object());
}

#[test]
fn the_letters_of_the_past_are_still_names() {
    let model = r#"<machine name="H"><node name="S" out="Y, S"/><node name="O" out="O, H"/>
      <edge from="S" to="O" guard="Y and S"/><edge from="O" to="S" guard="H or (O)"/></machine>"#;
    let formulas = [
        "A[Y U H]",
        "G (S U O)",
        "G (Y from H <-> H.S)",
        "G (H U (S))",
        "G S",
        "G (O -> Y Y)",
        "G (H S S)",
    ];
    let properties =
        formulas.map(|formula| format!("<property formula=\"{}\"/>", formula.replace('<', "&lt;")));
    let claims = properties.concat() + r#"<compute max="Y" to="O"/>"#;
    let folder = Workspace::new().with("m.cxl", format!("<cxl>{model}{claims}</cxl>"));
    folder.run(&["convert", "m.cxl", "-o", "m.csm"]);
    folder.run(&["convert", "m.csm", "-o", "back.cxl"]);
    for file in ["m.cxl", "m.csm", "back.cxl"] {
        let run = folder.run(&["check", file, "--format", "json"]);
        assert_eq!(run.verdicts(), "hhhhhfhh", "{file}");
        assert_eq!(run.result()["computes"][0]["value"], 1);
    }
}

#[test]
fn a_past_that_cannot_be_checked_is_refused() {
    let refused = |formula: &str, reason: &str| {
        check_cxl(BLINKER, &["--formula", formula]).assert_refused(&[reason])
    };
    refused("nu Z: A O on * box(Z)", "inside a fixpoint");
    refused("AG E Y F on", "needs its own `A` or `E`");
    refused("AG EF Y Y Y Y Y Y Y Y Y on", "too many past operators");
    check_cxl(BLINKER, &["--formula", "AG O on", "--fairness", "global"])
        .assert_refused(&["has no past"]);
}

#[test]
fn a_response_time_comes_with_a_run_that_replays() {
    let computes = r#"<compute name="best" min="M.start" to="ready"/><compute max="M.start" to="ready"/>
      <compute name="idle" max="M.Off" to="ready"/><compute name="never" max="ready * M.Off" to="ready"/>"#;
    let folder = Workspace::new().with("m.cxl", format!("<cxl>{HEATER}{computes}</cxl>"));
    for engine in ["symbolic", "explicit"] {
        let run = folder.run(&["check", "m.cxl", "--format", "json", "--engine", engine]);
        let computes = run.result()["computes"].as_array().unwrap().clone();
        let values = Vec::from_iter(computes.iter().map(|computed| computed["value"].clone()));
        assert_eq!(json!(values), json!([2001, 4001, "infinity", "undefined"]), "{engine}");
        let end = computes[1]["from_step"].as_u64().unwrap() as usize + 4001;
        assert_eq!(computes[1]["trace"]["states"][end]["M"], "Done");
        std::fs::write(folder.path().join("t.json"), &run.stdout).unwrap();
        let replayed = folder.run(&["replay", "m.cxl", "t.json"]);
        assert_eq!((replayed.code, replayed.stdout.matches("follows all").count()), (0, 3));
    }
    let run = folder.run(&["check", "m.cxl", "--property", "compute-2", "--report", "r.html"]);
    assert!(run.stdout.contains("4001 steps") && !run.stdout.contains("best"), "{}", run.stdout);
    let page = std::fs::read_to_string(folder.path().join("r.html")).unwrap();
    assert!(page.contains("to step 4001 of this run"));
}

#[test]
fn the_smv_export_has_the_same_answers() {
    let claims = r#"<property name="p" formula="AG (M.End -> AF O M.Start)"/><property name="q" formula="AG EF O seen"/>
      <compute name="c" max="M.Start" to="M.End"/>"#;
    let folder = Workspace::new().with("m.cxl", format!("<cxl>{FORK}{claims}</cxl>"));
    let converted = folder.run(&["convert", "m.cxl", "-o", "m.smv"]);
    assert!(converted.stderr.contains("`q` is left out"), "{}", converted.stderr);
    let run = folder.run(&["check", "m.smv", "--format", "json"]);
    assert_eq!(run.property("p")["verdict"], "holds");
    assert_eq!(run.result()["computes"][0]["value"], 2);
    folder.run(&["convert", "m.cxl", "-o", "expanded.cxl"]);
    let run = folder.run(&["check", "expanded.cxl", "--format", "json"]);
    assert_eq!(
        (run.verdicts().as_str(), &run.result()["computes"][0]["value"]),
        ("hhf", &json!(2))
    );
}

#[test]
fn a_compute_without_an_answer_says_why() {
    let with = |element: &str| check_cxl(&format!("{BLINKER}{element}"), &[]);
    with(r#"<compute to="on"/>"#).assert_refused(&["either `min` or `max`"]);
    with(r#"<compute min="AF on" to="on"/>"#).assert_refused(&["no temporal operator"]);
    with(r#"<compute name="no-deadlock" min="on" to="on"/>"#).assert_refused(&["already"]);
    let counter = r#"<var name="n" max="1" min="0"/><machine name="C"><node name="A"/><edge from="A" to="A" do="n++"/></machine>"#;
    let run = with(&format!(r#"{counter}<compute max="!on" to="on"/>"#));
    let computed = &run.result()["computes"][0];
    assert!(computed["value"].is_null() && computed["reason"].as_str().unwrap().contains("fault"));
    let run =
        with(r#"<var name="a" size="1" min="0" max="1"/><compute min="on" to="{1 / a[0] == 1}"/>"#);
    assert!(run.stderr.contains("a predicate in `compute-1` has no value"), "{}", run.stderr);
}
