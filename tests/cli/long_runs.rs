//! Runs with long waits: how they are shown, saved and replayed.

use serde_json::{Value, json};

use crate::support::{Run, Workspace};

const TIMER: &str = r#"<cxl version="1"><machine name="M"><var name="t" min="0" max="9000000000"/>
  <node name="Wait"/><node name="Ring" out="bell"/>
  <edge from="Wait" to="Wait" guard="{t &lt; 5000000000}" do="t++"/>
  <edge from="Wait" to="Ring" guard="{t == 5000000000}"/></machine></cxl>"#;

fn ringing_at(t: u64) -> Value {
    json!({ "names": ["M", "M.t"], "values": [["Wait", 0], ["Wait", t], ["Ring", t]],
            "repeats": [t, 1], "inputs": [[], []], "loop": null })
}

fn saved(long_trace: Value) -> Workspace {
    let property = json!({ "name": "quiet", "trace": null, "long_trace": long_trace });
    Workspace::new().with("m.cxl", TIMER).with("t.json", property.to_string())
}

fn replayed(long_trace: Value) -> Run {
    saved(long_trace).run(&["replay", "m.cxl", "t.json"])
}

#[test]
fn a_table_shows_every_change_of_node_between_long_waits() {
    let model = r#"<cxl version="1"><machine name="M"><node name="Idle"/><node name="Open" delay="600"/>
      <node name="Retry" delay="400"/><node name="Prime" delay="1000"/><node name="Run"/>
      <edge from="Idle" to="Open"/><edge from="Open" to="Retry"/><edge from="Retry" to="Prime"/>
      <edge from="Prime" to="Run"/><edge from="Run" to="Idle"/></machine>
      <property name="never" formula="AG !M.Run"/></cxl>"#;
    let run = Workspace::new().with("m.cxl", model).run(&["check", "m.cxl"]);
    let rows: Vec<Vec<&str>> =
        run.stdout.lines().map(|line| line.split_whitespace().take(2).collect()).collect();
    for change in [["1", "Open"], ["601", "Retry"], ["1001", "Prime"], ["2001", "Run"]] {
        assert!(rows.contains(&change.to_vec()), "{}", run.stdout);
    }
    assert!(rows.len() < 25 && run.stdout.contains("in 2001 steps"), "{}", run.stdout);
}

#[test]
fn replay_takes_a_long_trace_and_draws_it() {
    let workspace = saved(ringing_at(5_000_000_000));
    let drawn = |file: &str| {
        let run = workspace.run(&["replay", "m.cxl", "t.json", "-o", file]);
        assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
        assert!(run.stdout.contains("quiet: the model follows all 5000000001 steps"));
        std::fs::read_to_string(workspace.path().join(file)).unwrap()
    };
    let waveform = drawn("run.vcd");
    let end = format!("#1\nbx v1\n#5000000000\nb{:b} v1\n#5000000001\nsRing v0\n1v2\n", 5e9 as u64);
    assert!(waveform.ends_with(&end), "{waveform}");
    assert!(drawn("run.puml").contains("loop 5000000000 times"));
}

#[test]
fn replay_names_the_step_at_which_a_long_trace_goes_wrong() {
    for (t, step) in [(4_999_999_999, 4_999_999_999u64), (8_000_000_000, 5_000_000_000)] {
        let run = replayed(ringing_at(t));
        assert_eq!(run.code, 1);
        let verdict = format!("no longer follows it after step {step}:");
        assert!(run.stdout.contains(&verdict), "{}", run.stdout);
    }
}

#[test]
fn replay_refuses_a_long_trace_that_stands_for_no_run() {
    for (field, value, phrase) in [
        ("repeats", json!([7, 1]), "7 equal steps from step 0 on cannot take `M.t` from 0 to"),
        ("repeats", json!([5e9 as u64, 2]), "from step 5000000000 on cannot take `M` from Wait"),
        ("repeats", json!([5e9 as u64, 0]), "step 5000000000 is repeated 0 times"),
        ("repeats", json!([1]), "`repeats` has 1 entries, and `inputs` has 2"),
        ("first_step", json!(u64::MAX - 5), "cannot be counted in 64 bits"),
        ("times", json!([0.5]), "with `times` cannot have `repeats`"),
        ("names", json!(["M"]), "state 0 does not have one value for each name"),
        ("names", json!(["M", "M"]), "has `M` twice"),
        ("values", json!([[null]]), "expected a truth value, a number or a name"),
        ("values", json!([]), "has no state"),
        ("states", json!([]), "either `states` or `values`"),
    ] {
        let mut trace = ringing_at(5_000_000_000);
        trace[field] = value;
        replayed(trace).assert_refused(&[phrase]);
    }
}

#[test]
fn a_program_replays_each_step_of_a_folded_trace() {
    let program = "MODULE main VAR n : 0..99; ASSIGN init(n) := 0; next(n) := n < 40 ? n + 1 : n;";
    let counting_to = |n: u64| {
        let trace = json!({ "names": ["n"], "values": [[0], [n]], "repeats": [n] });
        let workspace = Workspace::new().with("m.smv", program).with("t.json", trace.to_string());
        workspace.run(&["replay", "m.smv", "t.json"])
    };
    assert!(counting_to(40).stdout.contains("follows all 40 steps"));
    assert!(counting_to(60).stdout.contains("no longer follows it after step 40:"));
    counting_to(1 << 40).assert_refused(&["too many to replay one by one"]);
}
