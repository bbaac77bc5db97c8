//! Reports on runs with folded steps.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::style::unpainted;
use super::{json, junit, text, trace_table};
use crate::check::{Outcome, Shows};
use crate::crosscheck::random::TestRng;
use crate::crosscheck::{check_text, seeds};
use crate::import::{Format, saved_traces};
use crate::model::semantics::{Trace, Value};

/// Each entry has a node, a counter, and the number of steps that lead to the next.
fn trace(entries: &[(&str, i64, u64)], loop_to: Option<usize>) -> Trace {
    let steps = entries.len() - usize::from(loop_to.is_none());
    let state = |&(node, n, _): &(&str, i64, u64)| vec![Value::Name(node.into()), Value::Number(n)];
    Trace {
        names: vec!["M".to_owned(), "n".to_owned()],
        states: entries.iter().map(state).collect(),
        inputs: vec![Vec::new(); steps],
        repeats: entries[..steps].iter().map(|entry| entry.2).collect(),
        loop_to,
        ..Trace::default()
    }
}

fn table(trace: &Trace) -> Vec<String> {
    let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    unpainted(&trace_table(trace, 0)).lines().map(squeezed).collect()
}

fn outcome_with(traces: Vec<Trace>, shows: Shows) -> Outcome {
    let text = r#"<cxl><machine name="M"><node name="A"/></machine></cxl>"#;
    let mut outcome = check_text(Format::Cxl, text);
    let shown = traces.into_iter().map(|trace| crate::check::Counterexample { trace, shows });
    outcome.answers[0].counterexamples = shown.collect();
    outcome
}

fn property(outcome: &Outcome) -> Json {
    serde_json::from_str::<Json>(&json::result(outcome, None)).unwrap()["properties"][0].take()
}

#[test]
fn a_run_is_reported_alike_however_it_is_folded() {
    for seed in seeds(60) {
        let (mut rng, mut n) = (TestRng::new(seed), 0);
        let mut entries = Vec::new();
        for _ in 0..1 + rng.below(4) {
            let (node, steps) = (rng.one_of(&["A", "B"]), rng.one_of(&[1, 2, 9, 10, 40]));
            entries.push((node, n, steps as u64));
            n += steps * rng.one_of(&[0, 1, -2]);
            entries.push((node, n, 1));
            n += rng.one_of(&[0, 1]);
        }
        let folded = trace(&entries, rng.one_in(2).then(|| rng.below(entries.len())));
        let unfolded = folded.unfolded().into_owned();
        assert_eq!(unfolded.inputs.len() as u64, folded.steps());
        assert_eq!(unfolded.loop_to, folded.loop_to.map(|at| folded.step_number(at) as usize));
        for (state, step) in folded.states.iter().zip(folded.step_numbers()) {
            assert_eq!(*state, unfolded.states[step as usize]);
        }
        let reports = |trace: &Trace| {
            let outcome = outcome_with(vec![trace.clone()], Shows::Violation);
            let junit = junit::document(vec![junit::suite(&outcome, Duration::ZERO)]);
            [text::outcome_text(&outcome, false), json::result(&outcome, None), junit]
        };
        assert_eq!(reports(&folded), reports(&unfolded), "seed {seed}");
        assert_eq!(reports(&folded), reports(&unfolded.folded(2)), "seed {seed}");
    }
}

#[test]
fn a_table_has_the_true_steps_and_folds_rounds_within_rounds() {
    let mut entries = vec![("Idle", 0, 1)];
    for outer in 0..20 {
        for inner in 0..50 {
            let n = (outer * 50 + inner) * 1000;
            entries.extend([("Wait", n, 1000), ("Wait", n + 1000, 1), ("Kick", n + 1000, 1)]);
        }
        entries.push(("Log", (outer + 1) * 50_000, 1));
    }
    entries.extend([("End", 1_000_000, 5_000_000_000), ("End", 1_000_000, 1), ("Up", 0, 1)]);
    assert_eq!(
        table(&trace(&entries, Some(entries.len() - 3))),
        [
            "step M n",
            "0 Idle 0",
            "1 Wait ·",
            "… 1000 equal steps, each with n +1",
            "1001 · 1000",
            "1002 Kick ·",
            "… 48 more rounds like steps 1 to 1002, each with n +1000",
            "49099 Wait 49000",
            "… 1000 equal steps, each with n +1",
            "50099 · 50000",
            "50100 Kick ·",
            "50101 Log ·",
            "… 18 more rounds like steps 1 to 50101, each with n +50000",
            "951920 Wait 950000",
            "… 1000 equal steps, each with n +1",
            "952920 · 951000",
            "952921 Kick ·",
            "… 48 more rounds like steps 951920 to 952921, each with n +1000",
            "1001018 Wait 999000",
            "… 1000 equal steps, each with n +1",
            "1002018 · 1000000",
            "1002019 Kick ·",
            "1002020 Log ·",
            "┌▶ 1002021 End ·",
            "│ … 5000000000 equal steps",
            "│ 5001002021 · ·",
            "│ 5001002022 Up 0",
            "└─ loop: back to step 1002021, for ever",
        ]
    );
}

#[test]
fn a_table_with_too_many_rows_counts_the_steps_that_it_leaves_out() {
    let waits = (1..=600).flat_map(|i| [("A", 0, 1000 + i), ("A", 1000 + i as i64, 1)]);
    let lines = table(&trace(&waits.collect::<Vec<_>>(), None));
    let left_out: u64 = (251..=350).map(|i| 1001 + i).sum();
    assert!(lines.contains(&format!("… {left_out} steps left out; --format json has them all")));
}

#[test]
fn json_lists_200_000_steps_and_folds_more() {
    let wait = |steps: u64| trace(&[("A", 0, steps), ("A", steps as i64, 1)], None);
    let listed = property(&outcome_with(vec![wait(200_000)], Shows::Violation));
    assert_eq!(listed["trace"]["states"][123_456], json!({ "M": "A", "n": 123_456 }));
    assert_eq!(listed["trace"]["inputs"].as_array().unwrap().len(), 200_000);
    assert!(listed.get("long_trace").is_none());

    let traces = vec![wait(200_001), wait(2), wait(1 << 60)];
    let outcome = outcome_with(traces.clone(), Shows::Deadlock);
    let folded = property(&outcome);
    assert_eq!(folded.get("trace"), Some(&Json::Null));
    assert_eq!(
        folded["long_trace"],
        json!({ "names": ["M", "n"], "values": [["A", 0], ["A", 200_001]], "repeats": [200_001],
                "inputs": [[]], "loop": null })
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json::document(&[json::result(&outcome, None)], None)).unwrap();
    let read = saved_traces::read(file.path(), "m.cxl".as_ref(), &Vec::new()).unwrap().remove(0);
    let read: Vec<Trace> = read.traces.into_iter().map(|(_, trace)| trace).collect();
    assert_eq!(read, [wait(200_001), wait(2).unfolded().into_owned(), wait(1 << 60)]);
}

#[test]
fn a_trace_that_there_is_no_time_to_write_is_left_out_and_a_short_one_stays() {
    use crate::base::limits::{Limits, Stop};
    let wait = |steps: u64| trace(&[("A", 0, steps), ("A", steps as i64, 1)], None);
    let mut outcome = outcome_with(vec![wait(100_000)], Shows::Violation);
    outcome.answers.extend(outcome_with(vec![wait(5)], Shows::Violation).answers);
    let kept = |outcome: &Outcome| {
        Vec::from_iter(outcome.answers.iter().map(|answer| answer.counterexamples.len()))
    };
    let (ample, spent) =
        (Limits::new(Some(Duration::from_secs(9999)), 0), Limits::new(Some(Duration::ZERO), 0));
    super::fitting::fit_json(&mut outcome, None, &ample);
    super::fitting::fit_outlines(&mut outcome, None, &spent);
    assert_eq!(kept(&outcome), [1, 1]);

    let mut unfolded = outcome.clone();
    unfolded.answers[0].counterexamples[0].trace = wait(100_000).unfolded().into_owned();
    super::fitting::fit_outlines(&mut unfolded, None, &spent);
    super::fitting::fit_json(&mut outcome, None, &spent);
    for outcome in [outcome, unfolded] {
        assert_eq!(kept(&outcome), [0, 1]);
        assert_eq!(property(&outcome)["reason"], format!("no trace: {}", Stop::Time));
    }
}

#[test]
fn an_open_loop_starts_at_its_true_step() {
    let run = trace(&[("A", 0, 300_000), ("A", 300_000, 1), ("B", 0, 1)], None);
    let outcome = outcome_with(vec![run], Shows::OpenLoop(1));
    assert!(text::outcome_text(&outcome, false).contains("from step 300000 on"));
    let open_loop = &property(&outcome)["open_loop"];
    assert_eq!(open_loop["from"], 300_000);
    assert_eq!(open_loop["long_trace"]["repeats"], json!([300_000, 1]));
}
