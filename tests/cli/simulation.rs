//! What a simulation may claim: its intervals, its precision, and its deadlocks beside those of `check`.

use serde_json::Value;

use crate::support::{BLINKER, Run, Workspace, check, check_cxl};

fn simulate(text: &str, flags: &[&str]) -> Run {
    Workspace::new()
        .with("m.cxl", text)
        .run(&[&["simulate", "m.cxl", "--format", "json", "--seed", "1"], flags].concat())
}

/// The lower end, the mean and the upper end of the first measure.
fn figures(run: &Run) -> [f64; 3] {
    let result = run.result();
    ["low", "mean", "high"].map(|field| result["measures"][0][field].as_f64().unwrap())
}

/// One run in a hundred ends at `Lost`, where `cost` is 101 and not 1.
fn rare_loss(measure: &str) -> String {
    format!(
        r#"<cxl><var name="cost" init="1"/><machine name="M">
        <node name="Try"/><node name="Ok" final="true"/><node name="Lost" out="lost" entry="cost = 101" final="true"/>
        <edge from="Try" to="Ok" weight="0.99"/><edge from="Try" to="Lost" weight="0.01"/></machine>
        <measure name="m" {measure}/><simulation until="2" warmup="1"/></cxl>"#
    )
}

#[test]
fn precision_waits_for_a_rare_event() {
    for (measure, truth) in [
        (r#"probability="F lost""#, 0.01),
        (r#"average="lost""#, 0.01),
        (r#"rate="lost""#, 0.01),
        (r#"average="{cost}""#, 2.0),
    ] {
        let run = simulate(&rare_loss(measure), &["--precision", "20%"]);
        let [low, mean, high] = figures(&run);
        assert!(run.code == 0 && low < mean && high <= 1.2 * mean, "{}", run.stdout);
        assert!((mean / truth - 1.0).abs() < 0.3, "{}", run.stdout);
    }
}

#[test]
fn an_event_that_no_run_has_seen_is_not_ruled_out() {
    let [low, mean, high] = figures(&simulate(&rare_loss(r#"average="lost""#), &[]));
    assert!(low == 0.0 && mean == 0.0 && high > 0.25, "{high}");
    let unbounded = simulate(&rare_loss(r#"average="{cost}""#), &[]).result();
    assert_eq!(unbounded["measures"][0]["mean"], 1.0);
    assert_eq!(unbounded["measures"][0]["high"], Value::Null);
}

#[test]
fn a_growth_counts_each_step_once_and_is_exact_without_chance() {
    let text = r#"<cxl><var name="n"/><machine name="A"><node name="S"/><edge from="S" to="S" do="n += 1;"/></machine>
        <measure name="growth" count="{n}"/><measure name="never" time-to="!A.S"/></cxl>"#;
    for (warmup, until) in [("0", "10"), ("0", "1"), ("3", "10"), ("2.5", "10"), ("0", "10.5")] {
        let run = simulate(text, &["--warmup", warmup, "--until", until, "--precision", "1%"]);
        assert_eq!((run.code, figures(&run)), (0, [1.0; 3]), "{warmup} to {until}");
    }
    let early = text
        .replace("n += 1;", "n += n != 3;")
        .replace("</cxl>", r#"<deadlock check="false"/></cxl>"#);
    assert_eq!(figures(&simulate(&early, &["--warmup", "3", "--until", "10"])), [0.0; 3]);
}

/// A machine that goes from `Start` to `Wait`, which has these attributes and edges.
fn waiting(machine: &str, node: &str, edges: &str) -> String {
    format!(
        r#"<machine name="M" {machine}><node name="Start"/><node name="Wait" {node}/><node name="End" final="true"/>
        <edge from="Start" to="Wait"/>{}</machine>"#,
        edges.replace("<edge", r#"<edge from="Wait""#)
    )
}

#[test]
fn a_run_is_in_a_deadlock_exactly_where_check_finds_one() {
    let idle = r#"<edge to="Wait" guard="i"/><edge to="Wait" guard="!i"/>"#;
    for (is_deadlock, machine, node, edges) in [
        (
            true,
            "",
            "",
            r#"<edge to="End" guard="{x == 1}"/><edge to="Wait" guard="else" do="x = 0;"/>"#,
        ),
        (true, "", r#"entry="x = 0;""#, r#"<edge to="Wait" guard="i"/>"#),
        (true, "", "", r#"<edge to="Wait" do="x = x * randint(0, 99);"/>"#),
        (true, "", r#"delay="1""#, r#"<edge to="Wait"/>"#),
        (true, "", r#"delay="3""#, r#"<edge to="End"/><edge to="Wait" interrupt="true"/>"#),
        (true, "", "", r#"<edge to="End" guard="i * !i"/>"#),
        (true, "", r#"out="i""#, r#"<edge to="End" guard="!i"/>"#),
        (true, r#"otherwise="error""#, "", idle),
        (false, "", r#"delay="3""#, r#"<edge to="Wait"/>"#),
        (false, "", "", r#"<edge to="Wait" do="x = bernoulli(0.000001);"/>"#),
        (false, "", "", r#"<edge to="Wait" do="x = 0;"/><edge to="End" guard="i"/>"#),
        (false, "", "", r#"<edge to="Wait" guard="i" do="x = 1 / x;"/>"#),
        (false, "", "", r#"<edge to="Wait" guard="i * {1 / x == 1}"/>"#),
    ] {
        let text = format!(
            r#"<cxl><input name="i" probability="0"/><var name="x" max="1" min="0"/>{}</cxl>"#,
            waiting(machine, node, edges)
        );
        let verdict = &check("m.cxl", &text, &[]).property("no-deadlock")["verdict"];
        assert_eq!(verdict == "fails", is_deadlock, "{text}");
        for until in ["1", "10", "200"] {
            let run = simulate(&text, &["--until", until, "--runs", "2"]);
            let violation = &run.result()["violation"];
            assert_eq!(run.code, i32::from(is_deadlock), "{text}\n{violation}");
            if is_deadlock {
                assert!(
                    violation["name"] == "no-deadlock" && violation["time"] == 1.0,
                    "{violation}"
                );
                assert_eq!(
                    violation["trace"]["states"].as_array().unwrap().len(),
                    2,
                    "{violation}"
                );
            }
        }
    }
}

#[test]
fn a_deadlock_in_continuous_time_is_not_taken_for_a_zeno_run() {
    let machine = waiting("", "", r#"<edge to="Wait" do="x = 0;"/>"#);
    let run = simulate(&format!(r#"<cxl time="continuous"><var name="x"/>{machine}</cxl>"#), &[]);
    assert_eq!(run.result()["violation"]["name"], "no-deadlock");
}

#[test]
fn a_fault_is_never_told_as_a_deadlock() {
    let writer = |name: &str, value: u8| {
        format!(
            r#"<machine name="{name}"><node name="N"/><edge from="N" to="N" do="x = {value};"/></machine>"#
        )
    };
    let bystander = r#"<machine name="B"><node name="N"/></machine>"#;
    let overflow =
        |guard: &str| waiting("", "", &format!(r#"<edge to="End" guard="{guard}" do="x += 3;"/>"#));
    for (root, machines) in [
        ("", writer("A", 1) + &writer("B", 2)),
        ("", writer("A", 0) + &writer("B", 0)),
        ("", overflow("i")),
        ("", waiting(r#"otherwise="error""#, "", "")),
        (r#"schedule="interleaved""#, overflow("1") + bystander),
    ] {
        let text = format!(
            r#"<cxl {root}><input name="i" probability="0.5"/><var name="x" min="0" max="2"/>{machines}</cxl>"#
        );
        for engine in ["symbolic", "explicit"] {
            let run = check("m.cxl", &text, &["--engine", engine, "--count"]);
            assert_eq!(run.verdicts(), "uf", "{engine}: {text}");
            assert_eq!(run.result()["deadlocks"], "0", "{engine}: {text}");
        }
        assert_eq!(simulate(&text, &[]).result()["violation"]["name"], "no-fault", "{text}");
    }
}

#[test]
fn a_machine_whose_move_is_a_fault_is_not_said_to_wait() {
    let machine = waiting("", "", r#"<edge to="End" do="x += 3;"/>"#).replace("\"M\"", "\"A\"");
    let text = format!(
        r#"<cxl schedule="interleaved"><var name="x" min="0" max="2"/>{machine}{BLINKER}</cxl>"#
    );
    let report = Workspace::new().with("m.cxl", text).run(&["analyze", "m.cxl"]).stdout;
    assert!(report.contains("error: fault") && !report.contains("waits"), "{report}");
}

#[test]
fn a_fault_that_the_assumptions_rule_out_hides_no_deadlock() {
    let machine = waiting("", "", r#"<edge to="End" guard="i" do="x += 3;"/>"#);
    let body =
        format!(r#"<input name="i"/><assume guard="!i"/><var name="x" min="0" max="2"/>{machine}"#);
    for engine in ["symbolic", "explicit"] {
        assert_eq!(check_cxl(&body, &["--engine", engine]).verdicts(), "fh");
    }
}

#[test]
fn a_fraction_that_is_rounded_down_gets_a_warning() {
    let warnings = |value: &str, flags: &[&str]| {
        let text = format!(
            r#"<cxl><param name="N" value="5"/><param name="HALF" value="N / 2"/><param name="P" value="{value}"/>
            <input name="i" probability="P"/><var name="x" max="HALF"/>{}</cxl>"#,
            waiting("", "", r#"<edge to="End" guard="i"/>"#)
        );
        simulate(&text, &[&["--until", "5"], flags].concat()).stderr
    };
    for (value, phrase) in [
        ("1/4", "1/4 is rounded down to 0"),
        ("3/2", "3/2 is rounded down to 1"),
        ("1/N", "1/5 is rounded down to 0"),
        ("N/100", "`P` is 0"),
        ("HALF - 1", "`P` is 1"),
    ] {
        assert!(warnings(value, &[]).contains(phrase), "{value}");
    }
    for (value, flags) in [("1.0/4", &[][..]), ("N/5", &[]), ("N/100", &["-D", "P=0"])] {
        assert_eq!(warnings(value, flags), "");
    }
}

#[test]
fn a_measure_may_ask_for_termination() {
    let with = |node: &str, measure: &str| {
        let machine = waiting("", node, r#"<edge to="End"/>"#);
        simulate(&format!(r#"<cxl>{machine}<measure name="m" {measure}/></cxl>"#), &[])
    };
    assert_eq!(figures(&with("", r#"time-to="terminated""#)), [2.0; 3]);
    assert_eq!(figures(&with("", r#"probability="F[0..1] terminated""#)), [0.0; 3]);
    assert_eq!(figures(&with(r#"out="terminated""#, r#"time-to="terminated""#)), [1.0; 3]);
    with("", r#"time-to="deadlock""#).assert_refused(&["`deadlock` is only for formulas"]);
    check_cxl(&waiting("", "", r#"<edge to="End" guard="terminated"/>"#), &[])
        .assert_refused(&["`terminated` is only for formulas and measures"]);
}

#[test]
fn a_predicate_without_a_value_gets_a_warning() {
    for (formula, warnings) in [("!{6 / x > 100}", 1), ("({x == 0} + {6 / x > 0})", 0)] {
        let model = format!(
            r#"<cxl><var name="x" min="0" max="3"/><machine name="M"><node name="S"/><edge from="S" to="S" do="x = (x + 1) % 4;"/></machine>
            <property name="p" formula="AG {formula}"/></cxl>"#
        );
        let run = Workspace::new().with("m.cxl", model).run(&["simulate", "m.cxl", "--until", "9"]);
        assert_eq!(run.code, 0, "{}", run.stderr);
        assert_eq!(run.stderr.matches("counts as false there: division by zero").count(), warnings);
    }
}
