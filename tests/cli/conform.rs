//! `csmv conform` and `csmv cover`.

use serde_json::{Value, json};

use crate::support::{Run, Workspace, repository_file};

const EARLY: &str = "step,hot,motor\n0,0,0\n100,1,0\n101,1,1\n5000,0,1\n6500,0,0\n";

fn conform_to(model: &str, file: &str, log: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let workspace = Workspace::new().with("m.csm", model);
    std::fs::write(workspace.path().join(file), log).unwrap();
    workspace.run(&[&["conform", "m.csm", file, "--format", "json"], flags].concat())
}

fn conform(file: &str, log: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    conform_to(&repository_file("examples/fan.csm"), file, log, flags)
}

/// The row, the line and the step at which it fails.
#[track_caller]
fn failure(run: &Run) -> [u64; 3] {
    assert_eq!(run.code, 1, "{}{}", run.stdout, run.stderr);
    ["row", "line", "step"].map(|field| run.result()["properties"][0][field].as_u64().unwrap())
}

#[test]
fn a_failure_names_the_row_the_column_and_what_is_allowed() {
    let run = conform("log.csv", EARLY, &[]);
    let property = &run.result()["properties"][0];
    assert_eq!((failure(&run), &property["name"]), ([4, 6, 6500], &json!("conforms")));
    assert_eq!(
        property["columns"],
        json!([{"name": "motor", "logged": "0", "allowed": ["1"], "allows_more": false}])
    );
    assert_eq!(failure(&conform("log.csv", EARLY.replace("6500", "9000"), &[])), [3, 5, 7001]);
    assert_eq!(conform("log.csv", EARLY, &["-D", "RUN_ON=1499"]).code, 0);

    let workspace =
        Workspace::new().with("m.csm", repository_file("examples/fan.csm")).with("log.csv", EARLY);
    let junit = workspace
        .run(&["conform", "m.csm", "log.csv", "--format", "junit", "--report", "r.html"])
        .stdout;
    for text in [junit, std::fs::read_to_string(workspace.path().join("r.html")).unwrap()] {
        assert!(
            text.contains("No run explains row 4") && text.contains("the model allows"),
            "{text}"
        );
    }
}

#[test]
fn a_table_means_the_same_however_it_was_saved() {
    let in_utf16 = Vec::from_iter(
        format!("\u{FEFF}{}", EARLY.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes),
    );
    let saved = [
        (EARLY.to_uppercase().replace('\n', "\r\n").into_bytes(), 6),
        (
            format!("\u{FEFF}sep=;\r\n{}", EARLY.replace(',', ";").replace('\n', ";\r\n"))
                .into_bytes(),
            7,
        ),
        (
            format!(
                "; Channels: hot, motor\nRig 7\n\n{}",
                EARLY.replace(",1", ", TRUE").trim_end()
            )
            .into_bytes(),
            9,
        ),
        (format!("{EARLY},,\n,,\n").replace("100,", "\n\"100\",").into_bytes(), 7),
        (EARLY.replace("6500,0", "6.500000e+03,0E+00").into_bytes(), 6),
        (in_utf16, 6),
    ];
    for (log, line) in saved {
        assert_eq!(failure(&conform("log.csv", log, &[])), [4, line, 6500]);
    }
    let timed = "Time [ms];Channel 0;motor\n-100,2;0;0\n0;1;0\n1,1;1;1\n4900;0;1\n6400,1;0;0\n";
    assert_eq!(
        failure(&conform("log.csv", timed, &["--period", "1ms", "--column", "Channel 0=hot"])),
        [4, 6, 6500]
    );
}

#[test]
fn json_lines_may_leave_keys_out_and_nest_them() {
    let model = "input go\nmachine M { var n: array[2] of 0..3; node A; node B emits on\n A -> B when go do { n[1]++; }\n B -> A }";
    let log =
        "{\"go\": true}\n\n{\"on\": 1, \"M\": \"B\", \"go\": null}\n{\"M\": {\"n\": [0, 1]}}\n";
    assert_eq!(conform_to(model, "log.jsonl", log, &[]).code, 0);
    assert_eq!(
        failure(&conform_to(model, "log.jsonl", log.replace("0, 1", "0, 2"), &[])),
        [2, 4, 2]
    );
    conform_to(model, "log.jsonl", log.replace("null", "nil"), &[])
        .assert_refused(&["log.jsonl:3"]);
}

/// Icarus Verilog has written it from `counter.v` beside it.
#[test]
fn a_waveform_is_sampled_once_in_each_period() {
    let (model, dump) = (
        repository_file("tests/cases/logs/counter.model"),
        repository_file("tests/cases/logs/counter.vcd"),
    );
    let run = conform_to(&model, "log.vcd", dump.trim_end(), &["--period", "10ns"]);
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
    assert_eq!(
        run.result()["conformance"]["columns"],
        json!(["Counter", "count", "lamp[0]", "lamp[1]", "up"])
    );
    assert_eq!(
        failure(&conform_to(
            &model.replace("count > -2", "count > -1"),
            "log.vcd",
            &dump,
            &["--period", "10ns"]
        ))[2],
        9
    );
    conform_to(&model, "log.vcd", &dump, &[]).assert_refused(&["--period"]);
}

#[test]
fn a_waveform_of_a_simulation_conforms() {
    let workspace = Workspace::new().with("m.csm", repository_file("examples/fan.csm"));
    workspace.run(&[
        "simulate", "m.csm", "--runs", "1", "--until", "500", "--seed", "3", "--trace", "run.vcd",
    ]);
    let run = workspace.run(&["conform", "m.csm", "run.vcd"]);
    assert!(run.code == 0 && run.stderr.is_empty(), "{}{}", run.stdout, run.stderr);
}

#[test]
fn a_tolerance_forgives_jitter_and_no_glitch() {
    let late = EARLY.replace("101,", "103,").replace("6500", "7004") + "8000,0,0\n";
    assert_eq!(
        [1, 2].map(|steps| conform("log.csv", &late, &["--tolerance", &steps.to_string()]).code),
        [1, 0]
    );
    let glitch = late.replace("8000,", "7500,0,1\n7501,0,0\n8000,");
    assert_eq!(failure(&conform("log.csv", glitch, &["--tolerance", "5"]))[0], 5);
}

#[test]
fn a_log_that_says_nothing_or_is_ambiguous_is_an_error() {
    let refused = [
        ("a,b\n0,1\n", "none of the log's columns"),
        ("", "no column"),
        ("hot,motor\n", "no value"),
        ("hot,motor\n,\n", "no value"),
        ("hot,hot\n0,0\n", "two columns"),
        ("hot,motor\n0,0\n0\n", "log.csv:3"),
        ("hot\n0\n\n0\n", "blank line"),
        ("hot\nyes\n", "0 or 1"),
        ("step,hot\n5.000,0\n", "not the number of a step"),
        ("step,hot\n3.6E+06,0\n", "write all its digits"),
        ("step,hot\n1.25e1,0\n", "not the number of a step"),
        ("Fan\nOf\n", "`Off`"),
        ("step,hot\n5,0\n5,1\n", "not later"),
    ];
    for (log, words) in refused {
        conform("log.csv", log, &[]).assert_refused(&[words]);
    }
    let run = conform("log.csv", "hot,moter\n0,1\n", &[]);
    assert!(
        run.code == 0 && run.stderr.contains("`moter`") && run.stderr.contains("`motor`"),
        "{}",
        run.stderr
    );
}

#[test]
fn inputs_that_break_an_assumption_do_not_conform() {
    let model = "input a\ninput b\nassume !(a && b)\nmachine M { node A; node B\n A -> B when a || b\n B -> A }";
    let run = conform_to(model, "log.csv", "a,b\n1,0\n1,1\n", &[]);
    assert_eq!(failure(&run), [1, 3, 1]);
    assert!(run.result()["properties"][0]["why"].as_str().unwrap().contains("assumption"));
}

#[test]
fn delays_with_wide_ranges_do_not_multiply_the_states() {
    let model = "for i in 1..3 { machine M[i] { node Wait delay 20000..30000; node Done emits done[i]; Wait -> Done } }";
    let log = |last: u32| {
        format!("step,done[1],done[2],done[3]\n0,0,0,0\n20000,1,0,0\n25000,1,1,0\n{last},1,1,1\n")
    };
    for (last, code, phrase) in [(30000, 0, "holds"), (30001, 1, "at step 30000")] {
        let workspace = Workspace::new().with("m.csm", model).with("log.csv", log(last));
        let run = workspace.run(&["conform", "m.csm", "log.csv", "--memory", "100M"]);
        assert!(run.code == code && run.stdout.contains(phrase), "{}{}", run.stdout, run.stderr);
    }
}

#[test]
fn a_year_of_steps_is_followed_through_waits_and_cycles() {
    let model = "input go\nvar uptime: int
        machine Blink { node On delay 500; node Off delay 500\n On -> Off\n Off -> On }
        machine M { node A; node B emits on delay 20000000000\n A -> B when go\n B -> A }";
    let log =
        |end: &str| format!("step,go,on\n0,0,0\n10000000000,1,0\n10000000001,0,1\n{end},0,1\n");
    let without_delay = model.replace(" delay 20000000000", "").replace("B -> A", "B -> A when go");
    assert_eq!(conform_to(&without_delay, "log.csv", log("40000000000"), &[]).code, 0);
    let counting = model.replace(
        "delay 500; node Off delay 500\n On -> Off\n Off -> On",
        "\n On -> On do { uptime++; }",
    );
    assert_eq!(
        failure(&conform_to(&counting, "log.csv", log("40000000000"), &[]))[2],
        30_000_000_001
    );
}

#[test]
fn cover_names_the_edges_that_no_run_takes_and_its_logs_conform() {
    let model = "input go
        machine M {
          var n: 0..40
          node A
          node B delay 100000
          node Full emits full
          node Never
          A -> B when go && n < 40 do { n++; }
          B -> A
          A -> Full when n == 40
          stray: A -> Never when n == 7 && full
        }";
    let workspace = Workspace::new().with("m.csm", model);
    let run = workspace.run(&["cover", "m.csm", "-o", "tests", "--format", "json"]);
    let found = ["edges", "covered", "never_taken"].map(|field| run.result()[field].clone());
    assert_eq!(
        (Value::from(found), run.code),
        (json!([4, 3, ["M.A->Never (stray)"]]), 0),
        "{}",
        run.stderr
    );
    assert!(
        run.result()["logs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|log| log["rows"].as_u64().unwrap() < 100)
    );
    assert_eq!(workspace.run(&["conform", "m.csm", "tests"]).code, 0);
}

#[test]
fn a_quotation_without_an_end_hides_no_rows() {
    let run = conform("log.csv", "hot,motor,remark\n0,0,\"odd\n0,1,\n", &[]);
    run.assert_refused(&["log.csv:2", "no end"]);
}

#[test]
fn lines_are_counted_alike_whatever_ends_them() {
    for log in [
        "hot,motor\r0,0\r\r0,1\r",
        "hot,motor\r\n0,0\n\r\n0,1",
        "; hot, motor\n# hot,motor\n0,0\n0,1\n",
    ] {
        assert_eq!(failure(&conform("log.csv", log, &[])), [1, 4, 1], "{log:?}");
    }
}

#[test]
fn samples_in_one_step_add_up_and_times_keep_their_digits() {
    let events = [
        r#""hot":1,"time_ns":1767225600000000000"#,
        r#""motor":0,"time_ns":1767225600000000040"#,
        r#""hot":1,"time_ns":1767225600000000100"#,
        r#""motor":0,"time_ns":1767225600000000149"#,
    ];
    let log = String::from_iter(events.map(|event| format!("{{{event}}}\n")));
    assert_eq!(failure(&conform("log.jsonl", log, &["--period", "100ns"])), [3, 4, 1]);
    conform("log.csv", "millis,hot\n0,0\n\"1,000\",0\n", &["--period", "1ms"])
        .assert_refused(&["thousands"]);
}

#[test]
fn a_log_that_needs_a_fault_gets_a_warning() {
    let model = "input go\nmachine M { var n: 0..1 = 1; node A; node B emits moved; node C; A -> B when go do { n++; }; A -> C when go; C -> B }";
    let warns = |log: &str| {
        conform_to(model, "log.csv", log, &[]).stdout.contains("has met a fault by step 2")
    };
    assert!(warns("go,moved\n1,0\n0,0\n0,0\n") && !warns("go,moved\n1,0\n0,0\n0,1\n"));
}

#[test]
fn the_logs_of_cover_conform_where_names_clash() {
    let model = "var step: 0..1 = 1\nmachine pump { node Off; node On emits pump; Off -> On; On -> Off do { step = 0; } }";
    let workspace = Workspace::new().with("m.csm", model);
    assert_eq!(workspace.run(&["cover", "m.csm", "-o", "tests"]).code, 0);
    let run = workspace.run(&["conform", "m.csm", "tests", "--format", "json"]);
    assert_eq!(
        (run.code, run.result()["conformance"]["columns"].to_string()),
        (0, r#"["pump","pump(node)","step"]"#.to_owned())
    );
}

#[test]
fn a_name_from_the_command_line_wins_in_a_waveform() {
    let dump = "$timescale 1ms $end $scope module tb $end $var wire 1 a motor $end $scope module dut $end $var wire 1 b drive $end\n$upscope $end $upscope $end $enddefinitions $end\n#0 0a 1b\n#1\n";
    assert_eq!(conform("log.vcd", dump, &["--period", "1ms"]).code, 0);
    assert_eq!(conform("log.vcd", dump, &["--period", "1ms", "--column", "drive=motor"]).code, 1);
}
