//! Models in DVE.

use crate::support::{Workspace, check};

/// A model whose one process has these transitions between the states `a` and `b`.
fn single(declarations: &str, transitions: &str) -> String {
    format!(
        "{declarations}\nprocess P {{ state a, b; init a;\ntrans {transitions}; }}\nsystem async;"
    )
}

fn verdicts(text: &str, formulas: &[&str]) -> String {
    let flags = Vec::from_iter(formulas.iter().flat_map(|formula| ["--formula", formula]));
    let [symbolic, explicit] = ["symbolic", "explicit"].map(|engine| {
        let run = check("m.dve", text, &[&flags[..], &["--engine", engine]].concat());
        let result = run.result();
        let properties =
            result["properties"].as_array().unwrap_or_else(|| panic!("{}", run.stderr));
        let written = properties.iter().filter(|property| property["name"] != "no-fault");
        String::from_iter(written.map(|property| &property["verdict"].as_str().unwrap()[..1]))
    });
    assert_eq!(symbolic, explicit);
    symbolic
}

const RELAY: &str = "/* A pair goes through a buffer. */
byte seen[2] = {7, 7, 7};
const byte PAIRS = 2;
const int STEP[2] = {-3, 300};
channel {byte, int} pairs[2];
process Source {
  byte k;
  state run;
  init run;
  trans run -> run { guard k < 2; sync pairs!{STEP[k], STEP[k] / 2}; effect k = k + 1; };
}
process Sink {
  int half; byte n;
  state wait, store;
  init wait;
  commit store;
  assert store: n < Source->k, wait: half >= 0;
  trans wait -> store { sync pairs?{seen[n], half}; }, // The next one has the same source.
             -> wait { guard false; },
        store -> wait { effect n = n + 1; };
}
system async;
";

#[test]
fn a_model_has_the_same_answers_however_it_is_saved() {
    let utf16 = [0xFEFF].into_iter().chain(RELAY.encode_utf16()).flat_map(u16::to_le_bytes);
    let saved: [Vec<u8>; 3] =
        [RELAY.into(), format!("\u{FEFF}{}", RELAY.replace('\n', "\r\n")).into(), utf16.collect()];
    for bytes in saved {
        let run = check("m.dve", bytes, &["--count"]);
        assert_eq!(
            (&run.result()["states"], &run.result()["deadlocks"]),
            (&"9".into(), &"1".into())
        );
        let verdicts = ["no-deadlock", "no-fault", "assert-1", "assert-2"];
        let verdicts = verdicts.map(|name| run.property(name)["verdict"].clone());
        assert_eq!(verdicts, ["fails", "holds", "holds", "fails"]);
    }
}

#[test]
fn formulas_speak_of_states_variables_and_buffers() {
    let formulas = [
        "AF (seen[0] == 253 && seen[1] == 44 && Sink.half == 150)",
        "EF Sink.half == -1",
        "EF (pairs.len == 2 && pairs[1].v1 == 150)",
        "AG (Sink.store -> AX Sink.wait)",
        "AG (deadlock -> Sink.n == PAIRS)",
        "AG Source.k == Sink.n",
    ];
    assert_eq!(verdicts(RELAY, &formulas), "hhhhhf");
}

#[test]
fn a_step_takes_a_transition_and_one_that_changes_nothing_counts() {
    let idle = "process Q { state q; init q; }";
    assert_eq!(verdicts(&single(idle, "a -> b {}, b -> b {}"), &["AX P.b", "AG !deadlock"]), "hh");
    assert_eq!(verdicts(&single(idle, "a -> b {}"), &["AX deadlock", "F G P.b"]), "hh");
}

#[test]
fn a_receiver_runs_its_effects_before_the_sender() {
    let receiver = "byte x, y; channel c;
        process Q { state q; init q; trans q -> q { sync c?x; effect y = x + y; }; }";
    let text = single(receiver, "a -> b { sync c!y + 5; effect x = 2 * y; }");
    assert_eq!(verdicts(&text, &["AX (x == 10 && y == 5)"]), "h");
}

#[test]
fn an_overflow_is_a_fault_with_its_place() {
    let text = single("byte x = 254;", "a -> a { effect x = x + 1; }");
    let run = Workspace::new().with("m.dve", text).run(&["check", "m.dve"]);
    assert_eq!(run.code, 1);
    assert!(run.stdout.contains("`x` would be 256, which is outside 0..255"), "{}", run.stdout);
    assert!(run.stdout.contains("m.dve:3"), "{}", run.stdout);
}

#[test]
fn a_property_process_with_a_long_cycle_adds_no_state_and_its_run_replays() {
    let with_property = |transitions: &str| {
        let property = "process Both { state p, q; init p; accept q;
            trans p -> p {}, p -> q { guard P.a; }, q -> p { guard P.b; }; }";
        single(property, transitions).replace("async", "async property Both")
    };
    assert_eq!(verdicts(&with_property("a -> b {}, a -> a {}"), &[]), "h");
    let workspace = Workspace::new().with("m.dve", with_property("a -> b {}, b -> a {}"));
    let run = workspace.run(&["check", "m.dve", "--format", "json", "--count"]);
    assert_eq!((run.verdicts(), &run.result()["states"]), ("f".to_owned(), &"2".into()));
    let workspace = workspace.with("run.json", run.stdout);
    assert_eq!(workspace.run(&["replay", "m.dve", "run.json"]).code, 0);
    let asked = workspace.run(&["check", "m.dve", "--format", "json", "--property", "no-deadlock"]);
    assert_eq!(asked.verdicts(), "h");
}

#[test]
fn groupings_that_differ_from_c_get_a_warning() {
    let text = single("", "a -> b { guard true || false && false; }");
    let run = check("m.dve", text, &["--formula", "AG P.a"]);
    assert_eq!(run.verdicts(), "h");
    assert!(run.stderr.contains("unlike in C"), "{}", run.stderr);
}

#[test]
fn errors_name_what_is_wrong_or_not_supported() {
    let plain = single("", "a -> b {}");
    let watched = |body: &str| {
        single(&format!("process Q {{ {body} }}"), "a -> b {}").replace("async", "async property Q")
    };
    let nested = format!("a -> b {{ guard {}x; }}", "-".repeat(2000));
    let many_states = String::from_iter((0..64).map(|number| format!(", q{number}")));
    let cases = [
        (plain.replace("async", "sync"), "does not support `system sync`"),
        (plain.replace("system async;", ""), "`system async;`, found the end"),
        (plain.replace("init a;", ""), "`P` has no `init`"),
        (plain.replace("async", "async property Q"), "unknown process `Q`"),
        (plain.replace("async", "async property P"), "no process to run"),
        (plain.replace("state", "channel c; state"), "a channel inside a process"),
        (watched("state q; init q; accept rabin (q; q);"), "`rabin` acceptance"),
        (watched("byte x; state q; init q;"), "variables in the property process"),
        (watched("state q; init q; commit q;"), "`commit` and `assert` in the property"),
        (watched(&format!("state q{many_states}; init q;")), "more than 64 states"),
        (single("define(N, 2)", "a -> b {}"), "macros"),
        (single("/* open", "a -> b {}"), "never closed"),
        (single("byte x, x;", "a -> b {}"), "`x` is declared twice"),
        (single("byte x = 256;", "a -> b {}"), "256 is outside"),
        (single("byte x[3000000];", "a -> b {}"), "at most 2000000 values"),
        (single("channel c[2];", "a -> b {}"), "needs types"),
        (single("", "a => { a: 1, b: 2 }"), "probabilistic transitions"),
        (single("", "a -> c {}"), "unknown state `c`"),
        (single("", "-> b {}"), "needs a state before"),
        (single("byte count;", "a -> b { guard cuont; }"), "did you mean `count`?"),
        (single("byte x;", "a -> b { guard x > 0 }"), "expected `;` or an operator, found `}`"),
        (single("byte x;", "a -> b { effect x = P.a; }"), "a test of a process's state"),
        (single("byte x;", "a -> b { effect -x = 1; }"), "only a variable or an element"),
        (single("byte x;", &nested), "nested more than 1000 deep"),
        (single("const byte N = 1;", "a -> b { effect N = 2; }"), "`N` is a constant"),
        (single("channel c;", "a -> b { sync c!1; }, -> a { sync c?; }"), "is 1, and here it is 0"),
    ];
    for (text, message) in cases {
        check("m.dve", text, &[]).assert_refused(&[message, "m.dve:"]);
    }
}

#[test]
fn the_other_commands_work_or_refuse() {
    let workspace = Workspace::new().with("m.dve", RELAY);
    let simulated = workspace.run(&["simulate", "m.dve"]);
    assert!(simulated.stdout.contains("assert-2"), "{}{}", simulated.stdout, simulated.stderr);
    assert!(workspace.run(&["analyze", "m.dve"]).stdout.contains("can deadlock"));
    for output in ["m.smv", "m.svg", "m.puml"] {
        assert_eq!(workspace.run(&["convert", "m.dve", "-o", output]).code, 0);
    }
    workspace.run(&["convert", "m.dve", "-o", "m.c"]).assert_refused(&["DVE"]);
    workspace.run(&["convert", "m.dve", "-o", "m.csm"]).assert_refused(&["DVE"]);
    workspace.run(&["convert", "m.dve", "-o", "m.gal"]).assert_refused(&["only a Petri net"]);
}

#[test]
fn a_conjunction_with_a_true_constant_is_0_or_1() {
    let text = "const byte ON = 1; byte x = 2; byte cell[3] = {0, 1, 0};
        process P { state s, t, u; init s;
        trans s -> t { guard cell[x] == 1; }, s -> u { guard cell[x && ON] == 1; }; }
        system async;";
    assert_eq!(verdicts(text, &["EF P.t", "EF P.u"]), "fh");
}

#[test]
fn a_later_state_test_does_not_hide_a_fault() {
    let no_fault = |guard: &str| {
        let text = format!(
            "byte i = 5; byte cell[3];
            process Q {{ state a, b; init a; }}
            process P {{ state s, t; init s; trans s -> t {{ guard {guard}; }}; }}
            system async;"
        );
        check("m.dve", text, &[]).property("no-fault")["verdict"].clone()
    };
    assert_eq!(no_fault("cell[i] == 0 && Q.b"), "fails");
    assert_eq!(no_fault("Q.b && cell[i] == 0"), "holds");
}
