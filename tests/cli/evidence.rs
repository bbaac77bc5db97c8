//! Traces: how they read, and how they replay.

use serde_json::json;

use crate::support::{BLINKER, Workspace, check_cxl, csmv, repository_file};

#[test]
fn json_has_the_documented_shape() {
    let run = csmv(&[
        "check",
        "tests/cases/arbiter.cxl",
        "-D",
        "N=2",
        "--fairness",
        "none",
        "--property",
        "served[0]",
        "--format",
        "json",
    ]);
    let (property, result) = (run.property("served[0]"), run.result());
    assert_eq!(
        (&result["model"], &result["states"], &result["deadlocks"]),
        (&json!("arbiter"), &json!("20"), &json!("0"))
    );
    for (field, value) in [
        ("formula", "AG (req[0] -> AF busy[0])"),
        ("fairness", "none"),
        ("verdict", "fails"),
        ("expected", "holds"),
    ] {
        assert_eq!(property[field], value);
    }
    let trace = &property["trace"];
    assert_eq!(
        trace["states"][0],
        json!({"Client[0]": "Idle", "Client[1]": "Idle", "Arbiter": "Poll[0]"})
    );
    assert_eq!(
        trace["states"].as_array().unwrap().len(),
        trace["inputs"].as_array().unwrap().len()
    );
    assert!(trace["loop"].is_u64() && property["vacuous"] == false);
}

#[test]
fn it_says_which_initial_states_fail() {
    let model = format!(
        "<cxl>{}<property formula=\"AX on\"/></cxl>",
        BLINKER.replace("name=\"M\"", "name=\"M\" initial=\"Off On\"")
    );
    let text = Workspace::new().with("m.cxl", model).run(&["check", "m.cxl"]).stdout;
    assert!(text.contains("It fails in 1 of 2 initial states:\n             M=On\n"), "{text}");
}

#[test]
fn a_ticking_clock_does_not_hide_a_stuck_machine() {
    let waiter = r#"<machine name="W"><node name="Ask"/><node name="Wait"/><node name="Done" out="never"/>
        <edge from="Ask" to="Wait"/><edge from="Wait" to="Done" guard="never"/></machine>"#;
    let run = check_cxl(&format!("{BLINKER}{waiter}"), &[]);
    assert_eq!(run.code, 0);
    assert!(
        run.stderr.contains("`W` can be stuck") && run.stderr.contains("W waits at Wait for never"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_property_with_an_unreachable_premise_is_vacuous() {
    let property =
        check_cxl(BLINKER, &["--formula", "AG (on * M.Off -> AF on)"]).property("formula-1");
    assert_eq!((&property["vacuous"], &property["premise"]), (&json!(true), &json!("on * M.Off")));
}

#[test]
fn the_search_stops_at_the_first_violation() {
    let run = csmv(&[
        "check",
        "benches/models/counter.cxl",
        "-D",
        "N=60",
        "--formula",
        "AG !one[2]",
        "--format",
        "json",
    ]);
    assert_eq!(run.property("formula-1")["trace"]["states"].as_array().unwrap().len(), 5);
    assert!(run.result()["states"].is_null());
}

#[test]
fn replay_follows_a_trace_or_says_where_the_model_parts_from_it() {
    let model = repository_file("examples/sender-receiver.cxl");
    let saved = csmv(&["check", "examples/sender-receiver.cxl", "--format", "json"]);
    let changed = model.replace(r#"to="Active" guard="eqN2""#, r#"to="Active" guard="eqN2 * put""#);
    let workspace = Workspace::new()
        .with("same.cxl", &model)
        .with("changed.cxl", changed)
        .with("renamed.cxl", model.replace("\"Write\"", "\"Put\""))
        .with("all.json", &saved.stdout)
        .with("bare.json", saved.property("buffer-access")["trace"].to_string())
        .with("broken.json", r#"{"states": [{"Sender": "Think"}], "inputs": [[]], "loop": 5}"#);
    let same = workspace.run(&["replay", "same.cxl", "all.json"]);
    assert_eq!((same.code, same.stdout.matches("the model follows all").count()), (0, 4));
    let parted = workspace.run(&["replay", "changed.cxl", "bare.json"]);
    assert!(
        parted.code == 1
            && parted.stdout.contains("after step 4: `Receiver` cannot go from `Dorm` to `Active`"),
        "{}",
        parted.stdout
    );
    let renamed = workspace.run(&["replay", "renamed.cxl", "all.json", "--property", "buffer-*"]);
    assert!(
        renamed.code == 1 && renamed.stdout.contains("after step 0: `Sender` has no node `Write`"),
        "{}",
        renamed.stdout
    );
    workspace.run(&["replay", "same.cxl", "broken.json"]).assert_refused(&["state 5"]);
    workspace.run(&["replay", "same.cxl", "same.cxl"]).assert_refused(&["same.cxl:1:1"]);
}
