//! The default portfolio on models that only a slice, or only the explicit engine, can finish.

use crate::support::{Workspace, check, csmv};

const PUMP: &str = "benches/models/pump-ctl.cxl";

/// A lamp with a timer, and a checksum that nothing reads and that BDDs cannot build. `more` goes
/// into the machine.
fn lamp(more: &str, properties: &str) -> String {
    format!(
        r#"<cxl><input name="press"/><machine name="Lamp">
        <var name="t" min="0" max="40"/><var name="sum" min="0" max="1000002" init="7"/>
        <node name="Off"/><node name="On" out="lit"/>
        <edge from="Off" to="On" guard="press" do="t = 0;"/>
        <edge from="On" to="On" guard="{{t &lt; 40}}" do="t++; sum = (sum * sum + t) % 1000003;"/>
        {more}</machine>{properties}</cxl>"#
    )
}

const BACK_OFF: &str = r#"<edge from="On" to="Off" guard="{t == 40}"/>"#;

fn decider<'a>(stats: &'a str, property: &str) -> &'a str {
    let prefix = format!("  {property}: decided by ");
    stats.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or_else(|| panic!("{stats}"))
}

#[test]
fn a_controller_with_statistics_is_decided_on_a_slice() {
    let properties = ["one-motor", "valve-first", "estop-stops"];
    let flags = properties.map(|name| ["--property", name]).concat();
    let run = csmv(
        &[&["check", PUMP, "--engine", "symbolic", "--stats", "--format", "json"], &flags[..]]
            .concat(),
    );
    assert_eq!((run.code, run.verdicts().as_str()), (0, "hhhh"));
    for property in properties {
        assert!(decider(&run.stderr, property).contains("slice of 47 of the 79"), "{}", run.stderr);
    }
    assert!(run.result()["states"].is_null());
}

#[test]
fn a_counterexample_from_a_slice_has_the_removed_variables_and_replays() {
    let model = lamp(BACK_OFF, r#"<property name="short" formula="AG {Lamp.t &lt; 30}"/>"#);
    let workspace = Workspace::new().with("m.cxl", model);
    let run =
        workspace.run(&["check", "m.cxl", "--engine", "symbolic", "--stats", "--format", "json"]);
    assert!(decider(&run.stderr, "short").contains("on a slice"), "{}", run.stderr);
    let states = run.property("short")["trace"]["states"].as_array().unwrap().clone();
    let sum = (1..=30).fold(7u64, |sum, t| (sum * sum + t) % 1_000_003);
    assert_eq!((states.len(), states[31]["Lamp.sum"].as_u64()), (32, Some(sum)));
    let replayed = workspace.with("run.json", &run.stdout).run(&["replay", "m.cxl", "run.json"]);
    assert_eq!(replayed.code, 0, "{}", replayed.stderr);
}

#[test]
fn a_counter_that_nothing_reads_still_overflows() {
    let counting = r#"<var name="uses" min="0" max="3"/><edge from="On" to="Off" guard="{t == 40}" do="uses++;"/>"#;
    let model = lamp(counting, r#"<property name="bounded" formula="AG {Lamp.t &lt;= 40}"/>"#);
    let run = check("m.cxl", model, &["--engine", "symbolic", "--property", "bounded"]);
    assert_eq!(run.verdicts(), "fu");
    assert_eq!(run.property("no-fault")["trace"]["inputs"].as_array().unwrap().len(), 4 * 42);
}

#[test]
fn a_removed_variable_that_goes_on_changing_is_no_deadlock() {
    let ticking = r#"<edge from="On" to="On" guard="{t == 40}" do="sum = (sum + 1) % 1009;"/>"#;
    for (more, verdict) in [(ticking, "holds"), ("", "fails")] {
        let run = check("m.cxl", lamp(more, ""), &["--stats"]);
        assert_eq!(run.property("no-deadlock")["verdict"], verdict);
        assert!(!decider(&run.stderr, "no-deadlock").contains("slice"), "{}", run.stderr);
    }
}

#[test]
fn a_count_is_of_the_whole_model_and_the_same_on_any_number_of_threads() {
    let model = lamp("", r#"<property name="comes-on" formula="EF lit"/>"#);
    let [one, two] =
        ["1", "2"].map(|threads| check("m.cxl", &model, &["--count", "--threads", threads]));
    assert_eq!((one.result()["states"].as_str(), one.verdicts().as_str()), (Some("42"), "fhh"));
    assert_eq!(one.stdout, two.stdout);
}

#[test]
fn a_loop_that_a_removed_variable_keeps_open_is_shown_once() {
    let counting =
        r#"<edge from="On" to="Off" guard="{t == 40}" do="sum = (sum + 1) % 1000003;"/>"#;
    let model = lamp(counting, r#"<property name="rests" formula="F G !lit"/>"#);
    // The memory limit soon ends the search of the whole model for a loop that closes.
    let flags = ["--engine", "symbolic", "--property", "rests", "--memory", "16M"];
    let property = check("m.cxl", model, &flags).property("rests");
    assert_eq!((property["verdict"].as_str(), property["trace"].is_null()), (Some("fails"), true));
    assert!(property["reason"].as_str().unwrap().contains("`Lamp.sum`"));
    let (from, states) = (
        property["open_loop"]["from"].as_u64().unwrap(),
        &property["open_loop"]["trace"]["states"],
    );
    let (first, last) = (&states[from as usize], states.as_array().unwrap().last().unwrap());
    assert_eq!((&first["Lamp"], &first["Lamp.t"]), (&last["Lamp"], &last["Lamp.t"]));
    assert_ne!(first["Lamp.sum"], last["Lamp.sum"]);
}

#[test]
fn a_stuck_machine_is_found_on_a_slice() {
    let fuse = r#"<machine name="Fuse"><node name="Whole"/><node name="Blown"/>
        <edge from="Whole" to="Blown" guard="lit * press"/></machine>"#;
    let run = check("m.cxl", lamp(BACK_OFF, fuse), &["--engine", "symbolic"]);
    let diagnostics = run.result()["diagnostics"].as_array().unwrap().clone();
    assert_eq!((run.verdicts().as_str(), diagnostics.len()), ("hh", 1));
    assert!(diagnostics[0]["message"].as_str().unwrap().contains("`Fuse` can be stuck"));
}

#[test]
fn removed_variables_may_read_each_other_in_different_processes() {
    let model =
        "MODULE P(a, b) ASSIGN next(a) := 1..14; next(b) := (next(a) * next(a) + next(a)) mod 15;
        MODULE main VAR x : 0..14; y : 0..14; p : process P(x, y); q : process P(y, x); n : 0..3;
          a : word[40]; b : word[40]; c : word[40];
        ASSIGN init(n) := 0; next(n) := (n + 1) mod 4; next(c) := a * b;
        FAIRNESS p.running FAIRNESS q.running LTLSPEC G n != 3 LTLSPEC F G n = 0";
    let run = check("m.smv", model, &[]);
    assert_eq!((run.code, run.verdicts().as_str()), (1, "ff"), "{}", run.stdout);
}
