//! Models with data, time and chance, as they are simulated and checked.

use serde_json::Value;

use crate::support::{Run, Workspace, check_cxl, csmv, repository_file};

fn simulate(text: &str, flags: &[&str]) -> Run {
    Workspace::new()
        .with("m.cxl", text)
        .run(&[&["simulate", "m.cxl", "--format", "json", "--seed", "1"], flags].concat())
}

/// One machine that takes one self-loop, on line 3.
fn looping(root: &str, declarations: &str, edge: &str) -> String {
    format!(
        "<cxl {root}>{declarations}\n<machine name=\"M\"><node name=\"A\"/>\n<edge from=\"A\" to=\"A\" {edge}/></machine></cxl>"
    )
}

/// One 95% interval in twenty misses, so these are widened by half. Their coverage has its own test.
#[track_caller]
fn assert_covers(result: &Value, name: &str, truth: f64) {
    let measure = result["measures"]
        .as_array()
        .unwrap()
        .iter()
        .find(|measure| measure["name"] == name)
        .unwrap();
    let [low, high] = ["low", "high"].map(|end| measure[end].as_f64().unwrap());
    assert!(
        (low - (high - low) / 4.0..=high + (high - low) / 4.0).contains(&truth),
        "{measure}, not {truth}"
    );
}

#[test]
fn models_with_closed_forms_give_their_exact_values() {
    let known: [(&str, &[(&str, f64)]); 5] = [
        ("deadline", &[("busy", 7.0 / 11.0)]),
        ("die", &[("six", 1.0 / 6.0), ("flips", 11.0 / 3.0)]),
        ("md1", &[("utilisation", 0.8), ("queue-length", 1.6)]),
        ("mm1", &[("utilisation", 0.8), ("queue-length", 3.2)]),
        ("ruin", &[("rich", 32.0 / 275.0)]),
    ];
    for (name, values) in known {
        let run = csmv(&["simulate", &format!("tests/cases/ecsm/{name}.cxl"), "--format", "json"]);
        assert_eq!((run.code, run.stderr.as_str()), (0, ""));
        values.iter().for_each(|(measure, truth)| assert_covers(&run.result(), measure, *truth));
    }
}

#[test]
fn the_same_files_are_checked_if_they_are_finite() {
    let check = |name: &str| {
        csmv(&["check", &format!("tests/cases/ecsm/{name}.cxl"), "--count", "--format", "json"])
    };
    for (name, states, verdicts) in
        [("deadline", "7", "hhf"), ("die", "13", "hhh"), ("ruin", "13", "hh")]
    {
        let run = check(name);
        assert_eq!(
            (run.result()["states"].as_str(), run.verdicts().as_str()),
            (Some(states), verdicts)
        );
    }
    check("mm1").assert_refused(&["mm1.cxl:2", "time is continuous", "csmv simulate"]);
    check_cxl(r#"<var name="n"/><machine name="M"><node name="A"/></machine>"#, &[])
        .assert_refused(&["m.cxl:2", "`n` has no bounds", "--engine explicit"]);
    for (bound, lacking) in [("min", "upper"), ("max", "lower")] {
        let model =
            format!(r#"<var name="x" {bound}="0"/><machine name="M"><node name="A"/></machine>"#);
        let message = format!("this model is not finite-state: `x` has no {lacking} bound");
        check_cxl(&model, &[]).assert_refused(&["m.cxl:2", &message]);
    }
}

#[test]
fn each_distribution_has_its_mean() {
    let means = [
        ("uniform(1, 4)", 2.5),
        ("randint(1, 4)", 2.5),
        ("bernoulli(1/4)", 0.25),
        ("exponential(4)", 0.25),
        ("normal(3, 2)", 3.0),
        ("lognormal(0, 0.5)", 0.125f64.exp()),
        ("erlang(3, 2)", 1.5),
        ("gamma(3, 2)", 6.0),
        ("weibull(2, 3)", 1.5 * std::f64::consts::PI.sqrt()),
        ("triangular(0, 1, 5)", 2.0),
        ("poisson(3)", 3.0),
        ("geometric(1/4)", 4.0),
    ];
    for (draw, mean) in means {
        let text = looping(
            "",
            r#"<var name="x" type="real"/><measure name="x" average="{x}"/>"#,
            &format!(r#"do="x = {draw}""#),
        );
        let measured =
            simulate(&text, &["--warmup", "1"]).result()["measures"][0]["mean"].as_f64().unwrap();
        assert!((measured / mean - 1.0).abs() < 0.02, "{draw}: {measured}");
    }
}

#[test]
fn each_measure_counts_what_it_says() {
    let text = r#"<cxl><machine name="M"><var name="laps"/>
        <node name="A" out="a" delay="3"/><node name="B" out="b" entry="laps += 2"/><edge from="A" to="B"/><edge from="B" to="A"/></machine>
        <measure name="1" average="a"/><measure name="2" rate="a"/><measure name="3" count="a"/><measure name="4" count="{M.laps}"/>
        <measure name="5" time-to="b"/><measure name="6" probability="a U[3..3] b"/><measure name="7" probability="G[0..3] a"/>
        <measure name="8" probability="F[4..6] b"/><measure name="9" latency="a" to="b"/><measure name="10" time-to="a * b"/></cxl>"#;
    let result = simulate(text, &["--warmup", "40", "--until", "440"]).result();
    let means: Vec<Option<f64>> = result["measures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|measure| measure["mean"].as_f64())
        .collect();
    assert_eq!(means[..9], [0.75, 0.25, 0.75, 0.5, 3.0, 1.0, 0.0, 0.0, 3.0].map(Some));
    assert_eq!((means[9], &result["measures"][9]["missed"]), (None, &10.into()));
}

#[test]
fn a_seed_gives_the_same_bytes_at_any_thread_count() {
    let outputs = ["1", "2"].map(|threads| {
        csmv(&[
            "simulate",
            "examples/two-servers.cxl",
            "--precision",
            "3%",
            "--format",
            "json",
            "--threads",
            threads,
        ])
    });
    assert_eq!(outputs[0].stdout, outputs[1].stdout);
    let result = outputs[0].result();
    assert!(result["runs"].as_u64().unwrap() > 20);
    for measure in result["measures"].as_array().unwrap() {
        assert!(measure["high"].as_f64().unwrap() <= 1.03 * measure["mean"].as_f64().unwrap());
    }
}

#[test]
fn runs_that_cannot_go_on_end_with_their_line() {
    let counter = r#"<var name="n" init="1"/>"#;
    for (text, name, line, phrase) in [
        (looping("", counter, r#"do="while (n > 0) {}""#), "no-fault", 3, "goes round more than"),
        (
            looping(r#"time="continuous""#, counter, r#"do="n = 1 - n""#),
            "no-fault",
            3,
            "no time passes",
        ),
        (
            looping("", counter, r#"do="n -= 2" weight="n""#),
            "no-fault",
            3,
            "the weight is negative",
        ),
        (looping("", counter, r#"do="n = 1 / (n - 1)""#), "no-fault", 3, "division by zero"),
        (
            looping("", counter, r#"do="for (;;) for (int i = 0; i != 1000; i++) n = i;""#),
            "no-fault",
            3,
            "loops around it",
        ),
        (
            looping(
                "",
                &format!(r#"{counter}<property name="never" formula="!EF {{n == 3}}"/>"#),
                r#"do="n++""#,
            ),
            "never",
            1,
            "is broken",
        ),
        (looping("", counter, r#"do="n *= 1000""#), "no-fault", 3, "64 bits"),
        (looping("", counter, r#"do="n++" guard="{n != 30}""#), "no-deadlock", 2, "dead end"),
        (
            looping(
                "",
                &format!(r#"{counter}<property name="small" formula="AG {{n != 30}}"/>"#),
                r#"do="n++""#,
            ),
            "small",
            1,
            "is broken",
        ),
    ] {
        let run = simulate(&text, &[]);
        let violation = &run.result()["violation"];
        assert_eq!(
            (run.code, violation["name"].as_str(), violation["line"].as_u64()),
            (1, Some(name), Some(line)),
            "{text}"
        );
        assert!(violation["message"].as_str().unwrap().contains(phrase), "{violation}");
    }
}

#[test]
fn two_writers_are_a_fault_that_suggests_interleaving() {
    let lock_step =
        repository_file("examples/two-servers.cxl").replace(r#" schedule="interleaved""#, "");
    assert!(
        simulate(&lock_step, &[]).result()["violation"]["message"]
            .as_str()
            .unwrap()
            .contains("interleaved")
    );
}

#[test]
fn an_overloaded_queue_is_said_to_drift() {
    let run = csmv(&[
        "simulate",
        "tests/cases/ecsm/mm1.cxl",
        "--sweep",
        "load=0.5,1.1",
        "--until",
        "5000",
        "--format",
        "json",
    ]);
    let drifts: Vec<Value> =
        run.results().iter().map(|result| result["measures"][1]["drifting"].clone()).collect();
    assert!(
        drifts == [false, true] && run.stderr.contains("`queue-length` is still drifting"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_saved_run_replays_and_opens_as_a_waveform() {
    for name in ["two-servers", "retransmission", "peterson-shared"] {
        let workspace =
            Workspace::new().with("m.cxl", repository_file(&format!("examples/{name}.cxl")));
        for file in ["run.json", "run.vcd"] {
            assert_eq!(
                workspace
                    .run(&["simulate", "m.cxl", "--warmup", "0", "--until", "100", "--trace", file])
                    .code,
                0
            );
        }
        let replay = workspace.run(&["replay", "m.cxl", "run.json"]);
        assert!(replay.code == 0 && replay.stdout.contains("follows all"), "{}", replay.stdout);
        let waveform = std::fs::read_to_string(workspace.path().join("run.vcd")).unwrap();
        let ticks: Vec<u64> =
            waveform.lines().filter_map(|line| line.strip_prefix('#')?.parse().ok()).collect();
        assert!(ticks.len() > 50 && ticks.windows(2).all(|pair| pair[0] < pair[1]), "{waveform}");
    }
}

#[test]
fn mistakes_in_code_are_named_where_they_stand() {
    let declarations = r#"<param name="N" value="2"/><var name="n"/><var name="a" size="2"/><machine name="K"><var name="local"/><node name="B"/></machine>"#;
    for (edge, phrases) in [
        (r#"do="n = m + 1""#, ["m.cxl:3:31", "unknown variable or parameter `m`"]),
        (r#"do="n = 0.5""#, ["m.cxl:3:31", "this is a real"]),
        (r#"do="n = 1 n = 2""#, ["m.cxl:3:33", "expected an operator or `;`"]),
        (r#"do="a = 1""#, ["m.cxl:3:31", "needs an index"]),
        (r#"do="N = 1""#, ["m.cxl:3:27", "only a variable"]),
        (r#"do="K.local = 1""#, ["m.cxl:3:27", "only read it"]),
        (r#"guard="{bernoulli(0.5)}""#, ["m.cxl:3:31", "a draw belongs in an action"]),
        (r#"weight="-1""#, ["m.cxl:3", "negative"]),
    ] {
        simulate(&looping("", declarations, edge), &[]).assert_refused(&phrases);
    }
    simulate(&looping("", "<function>int f(int n) { return f(n); }</function>", ""), &[])
        .assert_refused(&["calls itself"]);
    simulate(&looping("", declarations, ""), &["-D", "N=0.5"])
        .assert_refused(&["`N` is a whole number"]);
}

#[test]
fn a_folder_skips_a_model_that_only_measures() {
    let (queue, plain) =
        (repository_file("examples/two-servers.cxl"), repository_file("examples/peterson.cxl"));
    let claiming = queue.replace("</cxl>", r#"<property formula="AG EF take"/></cxl>"#);
    let workspace = Workspace::new().with("queue.cxl", queue).with("plain.cxl", plain);
    let run = workspace.run(&["check", "."]);
    assert!(run.code == 0 && run.stderr.contains("skipped"), "{}", run.stderr);
    assert_eq!(workspace.run(&["check", "queue.cxl"]).code, 2);
    assert_eq!(workspace.with("claiming.cxl", claiming).run(&["check", "."]).code, 2);
}

#[test]
fn a_first_delay_lasts_as_long_as_it_says() {
    for delay in 1..=7 {
        let text = format!(
            r#"<cxl><machine name="M"><node name="A" delay="{delay}"/><node name="B" final="true"/><edge from="A" to="B"/></machine>
            <property formula="AF[{delay}..{delay}] M.B"/><property formula="AG[0..{}] M.A"/></cxl>"#,
            delay - 1
        );
        let run = Workspace::new().with("m.cxl", text).run(&["check", "m.cxl", "--format", "json"]);
        assert_eq!(
            (run.verdicts().as_str(), &run.result()["states"]),
            ("hhh", &(delay + 1).to_string().into())
        );
    }
}

fn mean_of_first(text: &str) -> f64 {
    simulate(text, &["--until", "1000"]).result()["measures"][0]["mean"].as_f64().unwrap()
}

#[test]
fn each_interleaved_listener_hears_a_pulse_once() {
    let listeners = r#"<input name="i" every="1"/><var name="n"/><measure name="heard" count="{n}"/>
        <machine name="Other"><node name="A"/><node name="B"/><edge from="A" to="B" guard="i"/><edge from="B" to="A" guard="i"/></machine>"#;
    let text =
        looping(r#"time="continuous" schedule="interleaved""#, listeners, r#"guard="i" do="n++""#);
    assert_eq!(mean_of_first(&text), 0.999);
}

#[test]
fn decimal_times_that_add_up_fall_due_together() {
    let pulses = r#"<input name="i" every="0.1"/><input name="j" every="0.3"/><measure name="both" count="i * j"/><deadlock check="false"/>"#;
    assert_eq!(mean_of_first(&looping(r#"time="continuous""#, pulses, "")), 3.333);
}
