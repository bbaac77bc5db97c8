//! Rendezvous and typed inputs.

use serde_json::{Value, json};

use crate::support::{Run, Workspace, check, check_cxl, csmv};

const ENGINES: [&str; 2] = ["symbolic", "explicit"];

fn interleaved(body: &str) -> String {
    format!("system m interleaved\ndeadlock check false\n{body}\n")
}

/// The verdicts, on which the engines must agree.
#[track_caller]
fn verdicts(text: &str) -> String {
    let [first, second] =
        ENGINES.map(|engine| check("m.csm", text, &["--engine", engine]).verdicts());
    assert_eq!(first, second);
    first
}

fn simulate(text: &str) -> Run {
    let flags = ["simulate", "m.csm", "--format", "json", "--runs", "20", "--until", "2000"];
    Workspace::new().with("m.csm", text).run(&flags)
}

fn mean(run: &Run, measure: usize) -> f64 {
    run.result()["measures"][measure]["mean"].as_f64().unwrap()
}

const COURIER: &str = "
enum Colour { White, Red }
record Frame { seq: 0..3, colour: Colour }
chan link(Frame, bool)
machine S {
  node A
  node B final
  A -> B for n in 1..2 send link(Frame { seq: n, colour: Red }, true)
}
machine R {
  var got: Frame
  node A
  node B final
  take: A -> B receive link(got, _)
}
property low: AG (R.got.seq < 2)
property together: AG (S.B == R.B)
property red: AG (R.B -> R.got.colour == Red)";

#[test]
fn a_trace_shows_both_edges_and_the_values_and_is_replayed() {
    let workspace = Workspace::new().with("m.csm", interleaved(COURIER));
    for engine in ENGINES {
        let run = workspace.run(&["check", "m.csm", "--format", "json", "--engine", engine]);
        assert_eq!(run.verdicts(), "fhh");
        let trace = &run.property("low")["trace"];
        assert_eq!(trace["edges"], json!([["S.link!", "R.take"]]));
        let values = ["{seq: 2, colour: Red}", "TRUE"];
        let message =
            json!({ "channel": "link", "sender": "S", "receiver": "R", "values": values });
        assert_eq!(trace["messages"], json!([message]));

        let replay = |saved: &str| {
            std::fs::write(workspace.path().join("saved.json"), saved).unwrap();
            workspace.run(&["replay", "m.csm", "saved.json"])
        };
        let replayed = replay(&run.stdout);
        assert!(replayed.stdout.contains("link({seq: 2, colour: Red}, TRUE) to R"));
        assert_eq!(replayed.code, 0);
        assert_eq!(replay(&run.stdout.replace("R.take", "R.link?")).code, 1);
    }
}

#[test]
fn a_receiver_picks_messages_by_constants_and_by_its_guard() {
    let text = interleaved(
        "enum Kind { Data, Ack }
        chan c(Kind, 0..7)
        machine S { var n: 0..7; node A
          A -> A for k in Kind send c(k, n) do { n = (n + 1) % 8; }
          A -> A do { n = (n + 1) % 8; } }
        machine R { var last: 0..7; node A; node Acked
          A -> A receive c(Data, v) when v % 3 == 0 && v > last do { last = v; }
          A -> Acked receive c(Ack, 5) }
        property AG (R.last == 0 || R.last == 3 || R.last == 6)
        property EF (R.last == 6)
        property AG (R.A -> AX (R.Acked -> S.n == 6))
        property EF R.Acked",
    );
    assert_eq!(verdicts(&text), "hhhh");
}

#[test]
fn templates_take_channels_and_a_queue_can_be_popped_into_one() {
    let text = interleaved(
        "for i in 0..2 { chan c[i](0..3) }
        template buffer(from, to) {
          machine B { var q: queue[2] of 0..3; node A
            A -> A receive from(v) when !q.full do { q.push(v); }
            A -> A when !q.empty send to(q.pop()) }
        }
        for i in 0..1 { instance Stage[i] = buffer(from: c[i], to: c[i + 1]) }
        machine Source { var n: 0..3; node A; A -> A send c[0](n) do { n = (n + 1) % 4; } }
        machine Sink { var n: 0..3; node A; A -> A receive c[2](v) do { assert(v == n); n = (n + 1) % 4; } }
        property AG AF (Sink.n == 3)",
    );
    assert_eq!(verdicts(&text), "hh");
    assert_eq!(check("m.csm", &text, &["--count"]).result()["states"], "36");
}

#[test]
fn a_rendezvous_has_the_weaker_fairness_of_its_edges() {
    // The partner comes and goes, so only strong fairness forces the two to meet. Without the
    // bystander, every turn would be one of theirs.
    let model = |sender: &str, receiver: &str, absence: &str| {
        interleaved(&format!(
            "chan c
            machine S {{ node A; node B; A -> B send c fair {sender} }}
            machine R {{ node Here; node Away; Here -> Here receive c fair {receiver}; {absence} }}
            machine Bystander {{ node A }}
            property AF S.B"
        ))
    };
    for (sender, receiver, expected) in [
        ("strong", "strong", "hh"),
        ("weak", "strong", "hf"),
        ("strong", "weak", "hf"),
        ("none", "strong", "ff"),
        ("weak", "none", "ff"),
    ] {
        let found = ["", "Here -> Away; Away -> Here"]
            .map(|absence| verdicts(&model(sender, receiver, absence)));
        assert_eq!(found.concat(), expected, "{sender} {receiver}");
    }
}

#[test]
fn else_and_a_lower_priority_are_taken_only_without_a_partner() {
    for other in ["else", "priority -1"] {
        let text = interleaved(&format!(
            "chan c
            machine S {{ node Slow delay 3; node Done; Slow -> Done send c }}
            machine R {{ var polls: 0..5; node Poll; node Got
              Poll -> Got receive c
              Poll -> Poll {other} do {{ polls++; }} }}
            property AG (R.polls <= 2)
            property EF (R.polls == 2)"
        ));
        assert_eq!(verdicts(&text), "hhh");
    }
}

#[test]
fn a_deadlock_says_which_partners_are_awaited() {
    let text = "system m interleaved\nchan a(0..1)\nchan b
        machine P { node A; node B; A -> B send a(1); B -> A receive b }
        machine Q { node A; node B; A -> B send b; B -> A receive a(_) }";
    let run = Workspace::new().with("m.csm", text).run(&["check", "m.csm"]);
    assert!(run.stdout.contains("P waits at A for a receiver of a(1)"), "{}", run.stdout);
    assert!(run.stdout.contains("Q waits at A for a receiver of b"));
}

#[test]
fn a_value_outside_the_type_of_its_channel_is_a_fault() {
    let text = interleaved(
        "chan c(0..1)
        machine S { var n: 0..3; node A; A -> A send c(n) do { n++; } }
        machine R { node A; A -> A receive c(_) }",
    );
    assert_eq!(verdicts(&text), "f");
    let messages = check("m.csm", &text, &[]).property("no-fault")["trace"]["messages"].clone();
    assert_eq!(messages[1]["values"], json!(["1"]));
}

#[test]
fn mistakes_with_channels_are_named() {
    for (sending, receiving, phrase) in [
        ("send cc(Red)", "receive c(_)", "did you mean `c`?"),
        ("send c", "receive c(_)", "`c` carries 1 value, and this has no value"),
        ("send c(1)", "receive c(_)", "expected a value of type `Colour`"),
        ("send c(Red) receive c(_)", "receive c(_)", "sends or receives, not both"),
        ("send c(Red) else", "receive c(_)", "an `else` edge cannot send or receive"),
        ("send c(Red)", "", "no partner: nothing receives on `c`"),
        ("send c(Red); A -> A receive c(_)", "", "only `S` itself receives"),
        ("send d[x]", "receive d[0]", "the index of a channel must be a constant"),
        ("send c(Red)", "receive c(colur)", "did you mean `colour`?"),
        ("send c(Red)", "receive c(S.x)", "belongs to a machine"),
        ("send c(Red)", "receive c(m) do { m = Red; }", "a received value cannot be changed"),
        (
            "send c(Red)",
            "receive c(S.x ? Red : White)",
            "a variable, a new name, a constant or `_`",
        ),
        ("send c((Colour) randint(0, 1))", "receive c(Red)", "not known before the step"),
        (
            "send c(Red) priority 1; A -> A send d[0]",
            "receive d[0] priority 1; A -> A receive c(_)",
            "in a circle",
        ),
        ("send c(Red) x", "receive c(_)", "found `x`"),
    ] {
        let text = interleaved(&format!(
            "enum Colour {{ White, Red }}\nchan c(Colour)\nchan d[0]
            machine S {{ var x: 0..1; node A; A -> A {sending} }}
            machine R {{ var colour: Colour; node A; A -> A {receiving} }}"
        ));
        let run = check("m.csm", text, &[]);
        run.assert_refused(&[phrase, "m.csm:"]);
    }
    let machine = r#"<machine name="M"><node name="A"/></machine>"#;
    check_cxl(&format!(r#"<chan name="c"/><chan name="c"/>{machine}"#), &[]).assert_refused(&[
        "run in lock step",
        r#"schedule="interleaved""#,
        "declared twice",
    ]);
}

const TANK: &str = "
enum Mode { Off, Auto }
input level: 0..4095
input mode: Mode distribution bernoulli(0.25) ? Auto : Off
assume level != 4000
machine Pump { node Idle; node Running
  Idle -> Running when mode == Auto && level >= 4000
  Running -> Idle when level < 100 }
property never: AG Pump.Idle
property G (Pump.Running && level < 50 -> X Pump.Idle)
property G (level != 4000)
measure mean: average level
measure auto: average mode == Auto";

#[test]
fn a_trace_shows_typed_inputs_by_value() {
    assert_eq!(verdicts(TANK), "hfhh");
    let workspace = Workspace::new().with("m.csm", TANK);
    let run = workspace.run(&["check", "m.csm", "--format", "json", "--engine", "explicit"]);
    assert_eq!(run.property("never")["trace"]["inputs"], json!([["level=4001", "mode=Auto"]]));
    for (level, code) in [("4001", 0), ("4095", 0), ("4000", 1), ("17", 1), ("4096", 1)] {
        let saved = run.stdout.replace("level=4001", &format!("level={level}"));
        std::fs::write(workspace.path().join("saved.json"), saved).unwrap();
        assert_eq!(workspace.run(&["replay", "m.csm", "saved.json"]).code, code, "{level}");
    }
}

#[test]
fn a_typed_input_has_one_row_in_a_waveform() {
    let workspace = Workspace::new().with("m.csm", TANK);
    let flags = ["--format", "json", "--engine", "explicit", "--report", "r.html"];
    let saved = workspace.run(&[&["check", "m.csm"][..], &flags].concat()).stdout;
    let workspace = workspace.with("saved.json", saved);
    workspace.run(&["replay", "m.csm", "saved.json", "-o", "run.vcd"]);
    let [waves, page] = ["run.vcd", "r.html"]
        .map(|name| std::fs::read_to_string(workspace.path().join(name)).unwrap());
    for line in
        ["integer 64 v1 level $end", "string 1 v2 mode $end", "b111110100001 v1", "sAuto v2"]
    {
        assert!(waves.contains(line), "{waves}");
    }
    assert!(page.contains(r#"{"name":"level","changes":[[0,"4001"],[1,""]]}"#));
}

#[test]
fn a_simulation_draws_a_typed_input_uniformly_or_by_its_distribution() {
    let run = simulate(&TANK.replace("property never: AG Pump.Idle", ""));
    assert!((mean(&run, 0) - 2047.0).abs() < 30.0 && (mean(&run, 1) - 0.25).abs() < 0.02);
    let run = simulate(&TANK.replace("0..4095", "0..4095 distribution 5000"));
    let violation: &Value = &run.result()["violation"];
    assert!(violation["message"].as_str().unwrap().contains("outside 0..4095"), "{violation}");
}

#[test]
fn an_input_may_be_a_record_or_an_array_and_fairness_may_test_it() {
    let text = "record Command { go: bool, speed: 1..3 }
        input command: Command
        input sensor: array[3] of 0..2
        machine M { var at: 0..2; var speed: 0..3; node A; node B final
          A -> A when sensor[at] == 2 && !command.go do { at = (at + 1) % 3; }
          A -> B when command.go do { speed = command.speed; } }
        property AG (M.B -> M.speed > 0)
        property EF (M.at == 2 && M.speed == 3)
        property AF M.B";
    assert_eq!(verdicts(text), "hhhf");
    assert_eq!(verdicts(&format!("{text}\nfair command.go")), "hhhh");
}

#[test]
fn mistakes_with_typed_inputs_are_named() {
    for (declaration, clause, phrase) in [
        ("input v: int", "", "an input is a range, an enum or a bool"),
        ("input v: queue[2] of bool", "", "an input is a range, an enum or a bool"),
        ("input v: 0..3 probability 0.5", "", "which its `distribution` draws"),
        ("input v distribution 1", "", "only a typed input has a `distribution`"),
        ("input v: 0..3 distribution uniform(0, 1)", "", "this is a real"),
        ("input v: 0..3 distribution v", "", "a distribution cannot read the input `v`"),
        ("input v: 0..3\nvar v: 0..3", "", "`v` is already a variable"),
        ("input v: 0..3", "emits v", "`v` is already a signal"),
        ("input v: 0..3", "delay v", "a time cannot read the input `v`"),
        ("input v: 0..3", "entry { v = 1; }", "an input cannot be assigned"),
        ("input v: 0..3\nproperty AG (v > 0)", "", "the input `v` belongs to a step"),
        ("system m continuous\ninput v: 0..3", "", "here time is continuous"),
    ] {
        let text = format!("{declaration}\nmachine M {{ node A {clause} }}");
        check("m.csm", text, &[]).assert_refused(&[phrase, "m.csm:"]);
    }
}

#[test]
fn the_print_server_is_checked_and_exported() {
    let file = "examples/print-server.csm";
    for (bug, expected) in [("BUG=0", "hhhh"), ("BUG=1", "fhff")] {
        for flags in [&[][..], &["--reduce"]] {
            let run = csmv(&[&["check", file, "--format", "json", "-D", bug], flags].concat());
            assert_eq!(run.verdicts(), expected);
        }
    }
    let workspace = Workspace::new().with("m.csm", crate::support::repository_file(file));
    assert_eq!(workspace.run(&["convert", "m.csm", "-o", "m.smv"]).code, 0);
    let [model, exported] = ["m.csm", "m.smv"]
        .map(|name| workspace.run(&["check", name, "--count", "--format", "json"]).result());
    assert_eq!(model["states"], exported["states"]);
}
