//! Clocks, invariants and time-locks.

use serde_json::json;

use crate::support::{Run, Workspace, check, csmv};

const SCHEDULES: [&str; 2] = ["interleaved", "lockstep"];

/// `body` may have `<=` and `&&` as they are.
fn model(schedule: &str, body: &str) -> String {
    let body = body.replace("<=", "&lt;=").replace("&&", "&amp;&amp;");
    format!("<cxl version=\"1\" schedule=\"{schedule}\">\n{body}\n</cxl>")
}

fn check_in(schedule: &str, body: &str, flags: &[&str]) -> Run {
    check("m.cxl", model(schedule, body), flags)
}

/// It is on for `LEAST` to `MOST` units of time.
const LAMP: &str = r#"<param name="LEAST" value="2"/><param name="MOST" value="3"/>
    <machine name="M"><clock name="x"/><node name="Off"/><node name="On" out="on" invariant="{x <= MOST}"/>
      <edge name="start" from="Off" to="On" do="x = 0;"/><edge from="On" to="On"/>
      <edge name="stop" from="On" to="Off" guard="{x >= LEAST}"/></machine>
    <property name="ends" formula="AG (on -> AF !on)"/>
    <property name="longest" formula="AG (on -> {M.x <= MOST - 1})" expect="fails"/>"#;

#[test]
fn an_invariant_ends_a_wait_whatever_its_length_and_the_engine() {
    let long = ["-D", "LEAST=2000000000", "-D", "MOST=3000000000"];
    for schedule in SCHEDULES {
        for flags in
            [&["--engine", "symbolic"][..], &["--engine", "explicit"], &["--reduce"], &long]
        {
            let run = check_in(schedule, LAMP, flags);
            assert_eq!((run.code, &*run.verdicts()), (0, "hhhf"), "{schedule} {flags:?}");
        }
    }
}

#[test]
fn a_time_lock_comes_with_a_run_and_leaves_the_properties_open() {
    for (schedule, last) in [("interleaved", 3), ("lockstep", 4)] {
        for flags in [&["--engine", "symbolic"][..], &["--engine", "explicit"], &["--reduce"], &[]]
        {
            let run = check_in(schedule, LAMP, &[&["-D", "LEAST=9"], flags].concat());
            assert_eq!((run.code, &*run.verdicts()), (1, "ufuu"), "{schedule} {flags:?}");
            let trace = &run.property("no-time-lock")["trace"];
            let states = trace["states"].as_array().unwrap();
            assert_eq!(states.last(), Some(&json!({ "M": "On", "M.x": last })));
            assert_eq!(trace["waiting"][0]["invariant"], "{x <= MOST}");
        }
        let long = check_in(schedule, LAMP, &["-D", "MOST=3000000000", "-D", "LEAST=3000000002"]);
        assert_eq!(long.verdicts(), "ufuu");
    }
}

#[test]
fn moves_that_go_on_while_time_stands_still_are_a_time_lock() {
    let body = r#"<machine name="M"><clock name="x"/>
        <node name="A" invariant="{x <= 500}"/><node name="B" invariant="{x <= 500}"/>
        <edge from="A" to="B"/><edge from="B" to="A"/></machine>"#;
    assert_eq!(check_in("interleaved", body, &[]).verdicts(), "uf");
    let resets = body.replace(r#"to="A""#, r#"to="A" do="x = 0;""#);
    assert_eq!(check_in("interleaved", &resets, &[]).verdicts(), "hh");
}

#[test]
fn every_command_reports_a_time_lock() {
    for schedule in SCHEDULES {
        let body = LAMP.replace(r#"<edge from="On" to="On"/>"#, "");
        let workspace = Workspace::new().with("m.cxl", model(schedule, &body));
        let run = workspace.run(&["analyze", "m.cxl", "-D", "LEAST=9"]);
        run.assert_refused(&["the model has a time-lock", "M may be at On only while"]);
        let run = workspace.run(&["product", "m.cxl", "-D", "LEAST=9"]);
        run.assert_refused(&["the model has a time-lock"]);
        let run = workspace.run(&["simulate", "m.cxl", "-D", "LEAST=9"]);
        assert!(run.code == 1 && run.stdout.contains("FAILS  no-time-lock"), "{}", run.stdout);
        let saved = workspace.run(&["check", "m.cxl", "-D", "LEAST=9", "--format", "json"]).stdout;
        let workspace = workspace.with("saved.json", saved);
        let run = workspace.run(&["replay", "m.cxl", "saved.json", "-D", "LEAST=9"]);
        assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
    }
}

#[test]
fn an_edge_that_an_invariant_disables_yields_to_lower_priorities_and_to_else() {
    let cases = SCHEDULES.map(|schedule| [(schedule, ""), (schedule, r#"guard="else""#)]);
    for (schedule, other) in cases.concat() {
        let body = format!(
            r#"<machine name="M" initial="Wait"><clock name="x"/>
              <node name="Wait"/><node name="Choose"/><node name="Early" final="true" invariant="{{x <= 2}}"/>
              <node name="Late" final="true"/>
              <edge from="Wait" to="Choose" guard="{{x >= 5}}"/>
              <edge from="Choose" to="Early" priority="1"/><edge from="Choose" to="Late" {other}/></machine>
            <property formula="AG !M.Early"/><property formula="AG EF M.Late"/>"#
        );
        assert_eq!(check_in(schedule, &body, &[]).verdicts(), "hhhh", "{schedule} {other}");
    }
}

#[test]
fn no_move_may_break_the_invariant_of_another_machine() {
    let body = r#"<var name="limit" min="0" max="9" init="9"/>
        <machine name="M"><clock name="x"/><node name="A" invariant="{x <= limit}"/><edge from="A" to="A" do="x = 0;"/></machine>
        <machine name="N"><node name="A"/><edge for="k in 1..9" from="A" to="A" do="limit = k;"/></machine>
        <property formula="AG {M.x <= limit}"/><property formula="EF {M.x == 1 && limit == 1}"/>"#;
    assert_eq!(check_in("interleaved", body, &[]).verdicts(), "hhhh");
}

#[test]
fn a_rendezvous_must_keep_the_invariants_after_both_of_its_actions() {
    let body = r#"<chan name="job" type="0..5000"/>
        <machine name="Boss"><clock name="x"/><node name="A" invariant="{x <= 3000}"/>
          <edge from="A" to="A" guard="{x >= 1000}" send="job(2000)" do="x = 0;"/></machine>
        <machine name="Worker"><clock name="y"/><var name="limit" min="0" max="5000"/>
          <node name="Idle"/><node name="Busy" invariant="{y <= limit}"/>
          <edge from="Idle" to="Busy" receive="job(limit)" do="y = 0;"/>
          <edge from="Busy" to="Idle" guard="{y >= limit}"/></machine>
        <property formula="AG (Worker.Busy -> {Worker.y <= 2000})"/><property formula="AG AF Worker.Busy"/>"#;
    assert_eq!(check_in("interleaved", body, &[]).verdicts(), "hhhh");
    let too_long = check_in("interleaved", &body.replace("job(2000)", "job(3001)"), &[]);
    assert_eq!(too_long.verdicts(), "ufuu");
    assert_eq!(too_long.property("no-time-lock")["trace"]["waiting"][0]["machine"], "Boss");
}

#[test]
fn a_typed_input_may_set_the_bound_of_an_invariant() {
    let body = r#"<input name="wanted" type="1..4"/><machine name="M"><clock name="x"/><var name="limit" min="0" max="4"/>
          <node name="A"/><node name="B" invariant="{x <= limit}"/>
          <edge from="A" to="B" do="limit = wanted;"/><edge from="B" to="A" guard="{x >= limit}" do="x = 0;"/></machine>
        <property formula="AG (M.B -> {M.x <= M.limit})"/><property formula="AG (M.B -> {M.x <= 3})"/>"#;
    for (schedule, engine) in SCHEDULES.into_iter().zip(["symbolic", "explicit"]) {
        assert!(check_in(schedule, body, &["--engine", engine]).verdicts().ends_with("hhf"));
    }
}

#[test]
fn clocks_may_be_in_arrays_loops_and_templates() {
    let in_an_array = r#"<clock name="age" size="3"/><var name="next" min="0" max="2"/>
        <machine name="M"><node name="A" invariant="{age[next] <= 3000}"/>
          <edge from="A" to="A" guard="{age[next] == 3000}" do="age[next] = 0; next = (next + 1) % 3;"/>
          <edge from="A" to="A" do="for (int k = 0; k <= 2; k++) age[k] = 0;"/></machine>
        <property formula="AG {age[0] <= 3000}"/><property formula="AG {age[2] <= 2999}"/>"#;
    let run = check_in("interleaved", in_an_array, &[]);
    assert_eq!(run.property("no-time-lock")["verdict"], "holds");
    assert!(run.verdicts().ends_with("hf"), "{}", run.verdicts());
    let in_a_template = r#"<template name="timer" params="period"><machine name="T"><clock name="x"/>
          <node name="A" invariant="{x <= period}"/><edge from="A" to="A" guard="{x == period}" do="x = 0;"/></machine></template>
        <for var="i" from="1" to="2"><clock name="since[i]"/>
          <instance template="timer" name="I[i]"><bind name="period" value="i + 1"/></instance></for>
        <property formula="AG {I[1].T.x <= 2}"/><property formula="AG {I[2].T.x <= 2}"/>
        <property formula="AG {since[2] <= 7 || since[1] >= 8}"/>"#;
    for schedule in SCHEDULES {
        assert_eq!(check_in(schedule, in_a_template, &[]).verdicts(), "hhhfh", "{schedule}");
    }
}

#[test]
fn a_clock_can_take_a_value_that_depends_on_it() {
    let body = r#"<machine name="M"><clock name="x"/><node name="A"/><edge from="A" to="A" do="x = x > 0 ? 7 : 0;"/></machine>"#;
    let run = check_in("interleaved", body, &[]);
    assert_eq!(run.result()["states"], "8");
}

#[test]
fn no_edge_is_taken_in_a_tick_and_simulated_time_counts_ticks() {
    let lamp = LAMP.replace(r#"<edge from="On" to="On"/>"#, "");
    let instant = r#"<property formula="G (M.stop * {M.x == 2} -> X {M.x == 2})"/>"#;
    assert_eq!(check_in("interleaved", &(lamp.clone() + instant), &[]).verdicts(), "hhhfh");
    let body = lamp + r#"<measure name="lit" latency="M.start" to="M.stop"/>"#;
    let run = Workspace::new()
        .with("m.cxl", model("interleaved", &body))
        .run(&["simulate", "m.cxl", "-D", "LEAST=7", "-D", "MOST=7"]);
    let row = run.stdout.lines().find(|line| line.trim().starts_with("lit"));
    assert_eq!(row.and_then(|row| row.split_whitespace().nth(1)), Some("7.0000"), "{}", run.stdout);
}

#[test]
fn what_clocks_cannot_do_is_refused_with_its_cause() {
    let machine = |node: &str, edge: &str| {
        format!(
            r#"<input name="go"/><input name="level" type="0..9"/><var name="n" min="0" max="9"/><var name="any"/><clock name="x"/><clock name="y"/>
            <function>bool early() {{ return x <= 3; }}</function>
            <machine name="M"><node name="A" {node}/><edge from="A" to="A" {edge}/></machine>"#
        )
    };
    for (node, edge, phrase) in [
        ("", r#"do="n = x;""#, "the clock `x` can only be set, and compared"),
        ("", r#"do="x++;""#, "the clock `x` can only be set, and compared"),
        ("", r#"guard="{x * 2 > 3}""#, "the clock `x` can only be set, and compared"),
        ("", r#"guard="{x > 2.5}""#, "compared with a whole number"),
        ("", r#"guard="{x - y > 3}""#, "is compared with another clock"),
        ("", r#"guard="{x > any}""#, "a value with no known bound"),
        (r#"invariant="go""#, "", "an invariant tests only clocks and variables"),
        (r#"invariant="{x <= level}""#, "", "an invariant tests only clocks and variables"),
        (r#"invariant="{x > 0}""#, "", "the machine can start at this node"),
        (r#"invariant="{early()}""#, "", "not in a function"),
        (
            r#"invariant="{x <= n}""#,
            r#"do="n = randint(1, 5);""#,
            "cannot tell before this edge is taken",
        ),
        (r#"delay="3""#, "", "a `delay` counts steps"),
    ] {
        let workspace = Workspace::new().with("m.cxl", model("interleaved", &machine(node, edge)));
        workspace.run(&["check", "m.cxl"]).assert_refused(&[phrase, "m.cxl:"]);
    }
    let bounded = check_in("interleaved", &machine("", ""), &["--formula", "AF[0..3] go"]);
    bounded.assert_refused(&["the bound of `F` or `G` counts steps"]);
    let continuous = r#"<cxl time="continuous"><clock name="x"/><machine name="M"><node name="A"/></machine></cxl>"#;
    let run = Workspace::new().with("m.cxl", continuous).run(&["simulate", "m.cxl"]);
    run.assert_refused(&["a clock counts steps, and here time is continuous"]);
}

#[test]
fn compute_counts_time_in_lock_step_and_formulas_look_back_in_both_schedules() {
    let computes = r#"<compute min="M.start" to="M.stop"/><compute max="M.start" to="M.stop"/>"#;
    let body = format!("{LAMP}{computes}");
    let result = check_in("lockstep", &body, &[]).result();
    assert_eq!([0, 1].map(|at| result["computes"][at]["value"].as_u64()), [Some(3), Some(4)]);
    check_in("interleaved", &body, &[]).assert_refused(&["`compute` counts steps"]);
    let pasts = r#"<property formula="G (M.stop -> O {M.x == 1})"/><property formula="G (M.stop -> O {M.x == 3})"/>"#;
    for schedule in SCHEDULES {
        assert_eq!(check_in(schedule, &format!("{LAMP}{pasts}"), &[]).verdicts(), "hhhfhf");
    }
}

#[test]
fn fischers_protocol_needs_its_whole_wait() {
    let check = |parameters: &str| {
        let defined = parameters.split(' ').flat_map(|parameter| ["-D", parameter]);
        let arguments = ["check", "examples/fischer.csm", "--format", "json"];
        csmv(&Vec::from_iter(arguments.into_iter().chain(defined)))
    };
    assert_eq!(check("N=3").result()["states"], "673");
    assert_eq!(check("N=8 K=5000").verdicts(), "hhhh");
    let broken = check("N=5 K=5000000 WAIT=4999999");
    assert_eq!(broken.verdicts(), "hhfh");
    assert!(!broken.property("mutex")["long_trace"].is_null());
}
