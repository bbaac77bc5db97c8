//! The SMV reader and the export. Arithmetic and verdicts are also tested at random, in the crate.

use serde_json::json;

use crate::support::{Run, Workspace, check, repository_file};

fn main_module(body: &str) -> Run {
    check("m.smv", format!("MODULE main\n{body}"), &["--count"])
}

const CYCLE: &str = "VAR x : 0..3; ASSIGN init(x) := 0; next(x) := (x + 1) mod 4;\n";

#[test]
fn operators_have_nusmvs_precedence_and_arithmetic() {
    let facts = [
        "-7 / 2 = -3 & -7 mod 2 = -1 & 7 mod -2 = 1",
        "1 + 2 * 3 = 7 & 8 - 2 - 1 = 5",
        "FALSE -> FALSE -> FALSE",
        "!(TRUE | TRUE xor TRUE)",
        "(FALSE ? 1 : TRUE ? 2 : 3) = 2",
        "x in 0..1 union {2, 3}",
        "0ub2_10 :: 0ub1_1 = 0d3_5 & 0h_f[1:0] = 0b_11 & 0ud4_1 << 1 + 1 = 0ud4_4",
        "resize(0sb4_1011, 2) = -0sd2_1 & 0sb3_100 >> 1 = 0sb3_110 & extend(0sb2_10, 1) = swconst(-2, 3)",
        "x != 0 -> 4 / x > 0",
        "sizeof(word1(TRUE)) = count(x < 9, FALSE)",
    ];
    assert_eq!(
        main_module(&format!(
            "{CYCLE}{}",
            facts.map(|fact| format!("INVARSPEC {fact}\n")).concat()
        ))
        .verdicts(),
        "h".repeat(facts.len())
    );
    let temporal = "SPEC AG x < 4 & x = 0 SPEC !EF x = 1 LTLSPEC x = 0 U x = 1 & x = 0 LTLSPEC G (x = 2 -> O [1, 2] x = 0) LTLSPEC F [1, 2] x = 3";
    assert_eq!(main_module(&format!("{CYCLE}{temporal}")).verdicts(), "hfhhf");
}

#[test]
fn modules_arrays_and_inheritance_flatten() {
    let run = main_module(
        "DEFINE size := 2; table := [[1, 2], [3, 4]];
         VAR grid : array 0..size - 1 of array -1..0 of boolean; i : 0..1; a : cell(b, grid[0], self); b : cell(a, grid[1], self);
         /-- a block comment --/ INVARSPEC grid[i][0] = (i = 0 ? a.row[0] : b.row[0]) & table[i][1] = 2 + 2 * i & a.given
         INVARSPEC NAME inside := !on IN a
         MODULE base VAR on : boolean; ASSIGN init(on) := FALSE;
         MODULE cell(other, row, top) ISA base DEFINE other.given := top.size = 2; ASSIGN next(on) := !other.on; SPEC AG (on = other.on)",
    );
    let names: Vec<_> = run.result()["properties"]
        .as_array()
        .unwrap()
        .iter()
        .map(|property| property["name"].clone())
        .collect();
    assert_eq!(
        (json!(names), run.verdicts()),
        (json!(["spec-1", "inside", "a.spec-2", "b.spec-2"]), "hfhh".to_owned())
    );
    assert_eq!(run.result()["states"], "64");
}

#[test]
fn a_range_of_a_million_is_twenty_bits() {
    let run = main_module(
        "VAR x : 0..1000000; ASSIGN init(x) := 0; next(x) := x < 1000000 ? x + 1 : 0; SPEC AG AF x = 999999",
    );
    assert_eq!((run.verdicts().as_str(), &run.result()["states"]), ("h", &json!("1000001")));
}

#[test]
fn traces_use_the_models_names_and_replay() {
    let model = "MODULE main IVAR go : boolean; by : 1..2; VAR n : 0..3; s : {off, on}; w : signed word[3];
        ASSIGN init(n) := 0; next(n) := go ? min(n + by, 3) : n; s := n = 2 ? on : off; w := -0sd3_1; INVARSPEC s = off";
    let run = check("m.smv", model, &[]);
    let states = json!([{"n": 0, "s": "off", "w": "-0sd3_1"}, {"n": 2, "s": "on", "w": "-0sd3_1"}]);
    assert_eq!(
        run.property("spec-1")["trace"],
        json!({"states": states, "inputs": [["go", "by=2"]], "loop": null})
    );
    let workspace = Workspace::new()
        .with("m.smv", model)
        .with("slow.smv", model.replace("n + by", "n + 1"))
        .with("t.json", run.stdout);
    assert_eq!(workspace.run(&["replay", "m.smv", "t.json"]).code, 0);
    assert!(
        workspace
            .run(&["replay", "slow.smv", "t.json"])
            .stdout
            .contains("`n` cannot go from 0 to 2")
    );
}

#[test]
fn computes_and_unsupported_properties_stand_apart() {
    let run = main_module(&format!(
        "{CYCLE}PSLSPEC always x = 0 abort x = 1\nCOMPUTE MAX [x = 1, x = 0] COMPUTE MIN [x = 1, FALSE] SPEC EF x = 3"
    ));
    assert_eq!((run.verdicts().as_str(), run.code), ("uh", 3));
    assert!(run.property("spec-1")["reason"].as_str().unwrap().contains("PSLSPEC"));
    assert_eq!(
        [0, 1].map(|at| run.result()["computes"][at]["value"].clone()),
        [json!(3), json!("infinity")]
    );
}

#[test]
fn what_nusmv_leaves_silent_is_said() {
    let dead_end = main_module(
        "VAR x : 0..2; INIT x = 0 TRANS x = 0 & next(x) < 2 SPEC AG x = 0 INVARSPEC x = 0",
    );
    assert_eq!(dead_end.verdicts(), "hf");
    assert!(
        dead_end.stderr.contains("warning: a reachable state has no successor")
            && dead_end.stderr.contains("1  1"),
        "{}",
        dead_end.stderr
    );
    main_module("VAR x : boolean; INIT x & !x SPEC x").assert_refused(&["no initial state"]);
    main_module(&format!("{CYCLE}FAIRNESS x > 3 SPEC FALSE"))
        .assert_refused(&["m.smv:3:10", "no initial state starts a fair run"]);
    assert_eq!(
        main_module(
            "VAR a : boolean; b : boolean; COMPASSION (a, b) SPEC AG AF (!a | b) SPEC EG !b"
        )
        .verdicts(),
        "hf"
    );
}

#[test]
fn each_mistake_is_named_with_its_place() {
    let cases: &[(&str, &[&str])] = &[
        ("ASSIGN next(x) := x + 1;", &["m.smv:3:13", "`x` would be assigned 4", "where x = 3"]),
        (
            "ASSIGN next(x) := case x < 2 : 0; b : 1; esac;",
            &["m.smv:3:19", "not exhaustive", "x = 2, b = FALSE"],
        ),
        ("INVARSPEC 4 / x > 0", &["division by zero", "x = 0"]),
        ("VAR a : array 0..2 of boolean; INVARSPEC a[x]", &["outside its array", "x = 3"]),
        ("ASSIGN init(b) := 0;", &["`b` is boolean", "TRUE and FALSE"]),
        ("INVARSPEC x & b", &["`&` cannot be applied to integer and boolean"]),
        ("DEFINE p := q; q := !p;", &["circular definition: p -> q -> p"]),
        (
            "VAR c : boolean; ASSIGN next(b) := next(c); next(c) := !next(b);",
            &["circular definition", "next(b) -> next(c)"],
        ),
        ("VAR c : boolean; ASSIGN b := c; c := b;", &["circular definition"]),
        ("ASSIGN next(b) := b; next(b) := !b;", &["m.smv:3:27", "`b` is assigned twice"]),
        ("ASSIGN b := TRUE; init(b) := TRUE;", &["assigned twice"]),
        ("INVARSPEC x-1 < 3", &["`x-1` is not declared", "`x - 1`"]),
        ("IVAR i : boolean; SPEC AG i", &["belongs to a step"]),
        ("INIT next(b)", &["`next` cannot be used in `INIT`"]),
        ("SPEC G b", &["belongs in `LTLSPEC`"]),
        ("VAR n : integer;", &["infinite type `integer`"]),
        ("VAR m : main;", &["a cycle of modules"]),
        ("VAR c : boolean ASSIGN", &["m.smv:3:17", "expected `;`"]),
        ("VAR big : array 0..1000000000 of boolean;", &["expands to more than"]),
    ];
    for (mistake, phrases) in cases {
        main_module(&format!("VAR x : 0..3; b : boolean;\n{mistake}")).assert_refused(phrases);
    }
    main_module(&format!("INVARSPEC {}", "(".repeat(100_000)))
        .assert_refused(&["nested more than"]);
}

#[test]
fn the_export_keeps_what_it_can_and_names_what_it_cannot() {
    let workspace = Workspace::new().with("m.cxl", repository_file("examples/sender-receiver.cxl"));
    let strong = workspace.run(&["convert", "m.cxl", "-o", "m.smv"]);
    assert!(
        strong.code == 0
            && strong.stderr.contains(
                "`frames-are-processed` is left out: SMV cannot express CTL under strong fairness"
            )
    );
    let copy = workspace.run(&["check", "m.smv", "--format", "json"]);
    assert_eq!((copy.verdicts().as_str(), &copy.result()["states"]), ("ff", &json!("24")));
    assert_eq!(
        workspace.run(&["convert", "m.cxl", "-o", "m.smv", "--fairness", "none"]).stderr,
        ""
    );
    workspace.run(&["convert", "m.cxl", "-o", "m.cxl"]).assert_refused(&["over itself"]);
}

#[test]
fn braces_in_a_given_formula_nest_and_keep_their_places() {
    let given = |formula| {
        check("m.smv", "MODULE main VAR x : 0..3; ASSIGN init(x) := 0;", &["--formula", formula])
    };
    assert_eq!(given("mu Z: {x in {2, 3}} + diamond(Z)").verdicts(), "h");
    assert_eq!(given("x in {2, 3}").verdicts(), "f");
    given("mu Z: {y = 1} + diamond(Z)").assert_refused(&["`y` is not declared", "--formula:1:8"]);
    given("mu Z: {x = 1} + Y").assert_refused(&["--formula:1:17", "mu Z: {x = 1} + Y"]);
}

#[test]
fn an_invariant_about_steps_is_true_where_there_is_no_step() {
    let run = main_module(
        "VAR v : 0..2; IVAR i : boolean; INIT v = 0
         TRANS v != 2 & (v = 0 -> next(v) > 0) & (v = 1 -> next(v) = 1)
         INVARSPEC v != 2 & next(v) < 3  INVARSPEC v = 2 -> next(v) > 5  INVARSPEC v != 2 & (i | !i)
         INVARSPEC v != 2  INVARSPEC v != 1 & next(v) < 3",
    );
    assert_eq!(run.verdicts(), "hhhff");
}

#[test]
fn only_invariants_do_without_an_endless_run() {
    let model = "MODULE main VAR v : 0..2; free : word[20]; INIT v = 0 TRANS next(v) = v + 1
        INVARSPEC v < 2 INVARSPEC v < 3 SPEC AG v < 2";
    let invariants = check("m.smv", model, &["--property", "spec-1", "--property", "spec-2"]);
    assert_eq!(invariants.verdicts(), "fh");
    check("m.smv", model, &[]).assert_refused(&["no initial state starts an endless run"]);
}

#[test]
fn an_initial_state_that_is_ignored_gets_a_warning() {
    let model = "FROZENVAR on : boolean; VAR t : 0..2;
        ASSIGN init(t) := 0; next(t) := on ? (t + 1) mod 3 : t; FAIRNESS t = 2";
    let run = main_module(&format!("{model} SPEC on LTLSPEC G on"));
    assert_eq!((run.verdicts().as_str(), run.code), ("hh", 0));
    assert!(
        run.stderr.contains("warning: an initial state starts no fair run")
            && run.stderr.contains("FALSE"),
        "{}",
        run.stderr
    );
    let invariant = main_module(&format!("{model} INVARSPEC on"));
    assert_eq!((invariant.verdicts().as_str(), invariant.stderr.as_str()), ("f", ""));
}

#[test]
fn trees_print_formulas_in_the_syntax_that_they_were_given_in() {
    let model = "MODULE main VAR a : boolean; b : boolean;
        ASSIGN init(a) := FALSE; init(b) := TRUE; next(a) := !a; next(b) := !b;
        SPEC EF ((a = TRUE) & (b = TRUE))";
    let workspace = Workspace::new().with("m.smv", model);
    for (flags, formula) in [
        (&[][..], "EF ((a = TRUE) & (b = TRUE))"),
        (&["--formula", "EF ({a} & {b = TRUE})"], "EF ({a} * {b = TRUE})"),
    ] {
        let run = workspace.run(&[&["check", "m.smv", "--format", "json"], flags].concat());
        assert_eq!(run.result()["properties"][0]["tree"]["formula"], formula, "{}", run.stdout);
    }
}

#[test]
fn whole_arrays_are_chosen_compared_and_read_in_the_next_state() {
    let run = main_module(
        "VAR a : array 1..2 of boolean; b : array 1..2 of boolean; c : array 1..2 of boolean; load : boolean;
         ASSIGN next(a) := case load : b; TRUE : a; esac; next(c) := next(b);
         DEFINE d := load ? a : b;
         SPEC AG (load & b[1] -> AX a[1]) SPEC AX c = b INVARSPEC load -> d[2] = a[2]
         INVARSPEC d[1] = a[1] INVARSPEC a != b <-> a[1] != b[1] | a[2] != b[2]",
    );
    assert_eq!((run.verdicts().as_str(), &run.result()["states"]), ("hhhfh", &json!("128")));
    main_module("VAR a : array 1..2 of boolean; b : array 0..1 of boolean; INVARSPEC a = b")
        .assert_refused(&["m.smv:2:73", "the indices 1..2"]);
}

#[test]
fn the_rarer_forms_of_nusmv_are_read() {
    let models = [
        "MODULE main VAR p : process m; TRANS _process_selector_ != main SPEC AX p.v
         MODULE m VAR v : boolean; ASSIGN init(v) := FALSE; next(v) := !v;",
        "MODULE main VAR p : process m; TRANS _process_selector_ != p SPEC AG !p.v
         MODULE m VAR v : boolean; ASSIGN init(v) := FALSE; next(v) := !v;",
        "MODULE m(o) DEFINE o.k[0] := TRUE; VAR o.u : boolean; MODULE n VAR v : boolean;
         MODULE main VAR j : n; i : m(j); INVARSPEC j.k[0] | j.u",
        "MODULE main INVARSPEC uwconst(-1, 3) = 0ud3_7 & uwconst(-4, 3) = 0ud3_4",
        "# 1 \"m.smv\"\n# 1 \"<built-in>\"\nMODULE main VAR p : boolean; INVARSPEC p |\n# 7 \"m.smv\" 2\n!p",
    ];
    for model in models {
        assert_eq!(check("m.smv", model, &[]).verdicts(), "h", "{model}");
    }
    main_module("INVARSPEC uwconst(-5, 3) = 0ud3_3").assert_refused(&["-5 does not fit"]);
    check("m.smv", "@TIME_DOMAIN continuous\nMODULE main VAR c : clock;", &[])
        .assert_refused(&["m.smv:1:1", "timed nuXmv model"]);
}

#[test]
fn names_in_quotes_are_read_and_replayed() {
    let model = r#"MODULE main VAR "lamp (on" : {"a -- b", off}; m : "the module"; IVAR "x=y" : boolean;
        ASSIGN init("lamp (on") := off; next("lamp (on") := "x=y" ? "a -- b" : off;
        INVARSPEC "lamp (on" = off PSLSPEC always m."VAR";
        MODULE "the module" DEFINE "VAR" := TRUE;"#;
    let run = check("m.smv", model, &[]);
    assert_eq!(run.verdicts(), "fh");
    let workspace = Workspace::new().with("m.smv", model).with("t.json", run.stdout);
    let replay = workspace.run(&["replay", "m.smv", "t.json"]);
    assert_eq!(replay.code, 0, "{}{}", replay.stdout, replay.stderr);
    main_module("VAR \"lamp : boolean;")
        .assert_refused(&["m.smv:2:5", "must end on the same line"]);
}

#[test]
fn nusmvs_order_files_are_read() {
    let workspace = Workspace::new()
        .with("m.smv", "MODULE main VAR x : 0..7; p : boolean; \"q r\" : array 0..0 of boolean; INVARSPEC x < 8")
        .with("m.ord", "/-- x\n--/ p -- x\nremoved \"q r\"[0]--x\r\nx\n");
    let run = workspace.run(&["check", "m.smv", "--order", "m.ord", "--save-order", "saved"]);
    let saved = std::fs::read_to_string(workspace.path().join("saved")).unwrap();
    assert_eq!(Vec::from_iter(saved.lines()), ["p", "\"q r\"[0]", "x"]);
    assert_eq!((run.code, run.stderr.matches("warning").count()), (0, 1), "{}", run.stderr);
    for phrase in ["m.ord:3:1", "no variable `removed`"] {
        assert!(run.stderr.contains(phrase), "{}", run.stderr);
    }
}

#[test]
fn a_model_can_come_from_standard_input() {
    let workspace =
        Workspace::new().with("m", format!("MODULE main {CYCLE} INVARSPEC x < 4 INVARSPEC x < 3"));
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_csmv"))
        .args(["check", "-", "--format", "json", "--cache", "cache"])
        .current_dir(workspace.path())
        .stdin(std::fs::File::open(workspace.path().join("m")).unwrap())
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(Run { code: output.status.code().unwrap(), stdout, stderr }.verdicts(), "hf");
}

#[test]
fn psl_has_nusmvs_meaning_and_precedence() {
    let cases = [
        ("always x = 3 -> next x = 0", "h"),
        ("G x = 0 -> X x = 2", "f"),
        ("never x = 1 && x == 2", "h"),
        ("always eventually! x = 2", "h"),
        ("eventually! x = 1 & x = 0", "f"),
        ("FALSE -> FALSE -> FALSE", "f"),
        ("x < 2 until! x = 2", "h"),
        ("x < 2 until!_ x = 2", "f"),
        ("x < 3 until_ x = 2", "h"),
        ("x < 4 until FALSE", "h"),
        ("x < 4 until! FALSE", "f"),
        ("[x < 4 W FALSE] & ![x < 4 U FALSE]", "h"),
        ("x = 1 before! x = 2", "h"),
        ("x = 1 before x = 1", "f"),
        ("x = 1 before!_ x = 1", "h"),
        ("(FALSE before_ FALSE) & !(FALSE before! FALSE)", "h"),
        ("next[2](x = 2) & X![0](x = 0)", "h"),
        ("next_a[1:3](x > 0) & next_e![1:2](x = 2)", "h"),
        ("next_a![1:4](x > 0)", "f"),
        ("next_event(x mod 2 = 1)(x = 1) & next_event!(x mod 2 = 1)[2](x = 3)", "h"),
        ("next_event_a(x > 1)[1:2](x = 2)", "f"),
        ("next_event_e(x > 1)[1:2](x = 3)", "h"),
        ("next_event(FALSE)(FALSE) & !next_event!(FALSE)(TRUE)", "h"),
        ("forall i in {0:2} : always x = i -> next x = i + 1", "h"),
        ("forall i in {0, 3} : always x = i -> next x = i + 1", "f"),
        ("forany b in boolean : (b = (x = 0))", "h"),
        ("AG EF x = 1", "h"),
        ("A [x = 0 U x = 2]", "f"),
        ("NAME inner := always on IN m", "h"),
        ("{x = 0} |=> {x = 1}", "h"),
        ("always x = 0 abort x = 1", "u"),
        ("AG F x = 1", "u"),
        ("always y", "u"),
        ("forall i in {0:999999999} : x != i", "u"),
    ];
    let specs: String = cases.iter().map(|case| format!("PSLSPEC {}; -- why\n", case.0)).collect();
    let run = main_module(&format!("{CYCLE}VAR m : cell;\n{specs}MODULE cell DEFINE on := TRUE;"));
    assert_eq!(run.verdicts(), cases.map(|case| case.1).concat(), "{}", run.stdout);
    for reason in ["mixes the operators", "`y` is not declared", "expands to"] {
        assert!(run.stdout.contains(reason), "{}", run.stdout);
    }
}

#[test]
fn the_export_warns_of_a_range_that_nusmv_cannot_read() {
    let export = |max: u32| {
        let model = format!(
            r#"<cxl version="1"><var name="x" min="0" max="{max}"/><machine name="A"><node name="S"/><edge from="S" to="S" do="x = 5;"/></machine></cxl>"#
        );
        Workspace::new().with("m.cxl", model).run(&["convert", "m.cxl", "-o", "m.smv"]).stderr
    };
    assert!(export(u32::MAX).contains("`x` is too wide for NuSMV"));
    assert_eq!(export(u32::MAX / 2), "");
}

#[test]
fn psl_sequences_are_decided() {
    let cases = [
        ("{x = 0; x = 1; x = 2}", "h"),
        ("always {x = 0; x = 1}", "f"),
        ("never {x = 1; x = 3}", "h"),
        ("eventually! {x = 3; x = 0}!", "h"),
        ("(x in {0}) & (x in {{0, 1}, 2}) & {x = 0}", "h"),
        ("always {x = 1; x = 2} |-> {x = 2; x = 3}!", "h"),
        ("always {x = 1; x = 2} |=> {x = 2}!", "f"),
        ("always {x = 1; x = 2} |=> x = 3 & next x = 0", "h"),
        ("always {x = 1; x = 2}(next x = 3)", "h"),
        ("({x = 1} |-> {FALSE}!) & x = 1", "f"),
        ("{x = 1} |-> {FALSE}! & x = 1", "u"),
        ("{x = 0} |=> {x = 1} until! x = 0", "u"),
        ("{x = 0 & {x < 2}[*2]}", "u"),
        ("{x in {0, 1}[*2]; x = 2}", "h"),
        ("{(x = 0 | x = 1)[*]; x = 2}", "h"),
        ("{x = 0; x = 1}[*]", "u"),
        ("{x < 2[*]; x = 2} & {x < 2[+]; x = 2} & {x = 3[*]; x = 0}", "h"),
        ("{x = 3[+]; x = 0}", "f"),
        ("{x = 3[*]}", "f"),
        ("{[*3]; x = 3} & {[*]; x = 3} & {[+]; x = 0} & {x < 3[*2:inf]; x = 3}", "h"),
        ("{[*1:2]; x = 3}", "f"),
        ("{{x = 0; [*3]}[*2]; x = 0}", "h"),
        ("{TRUE[*]; FALSE}", "f"),
        ("{TRUE} |-> {TRUE[*]; FALSE}", "h"),
        ("{TRUE} |-> {TRUE[*]; FALSE}!", "f"),
        ("{{x = 0; x = 1} : {x = 1; x = 2}} & {x < 3[+] : x = 2[+]; x = 3}", "h"),
        ("{{x = 3[*]} : {x = 0}}", "f"),
        ("{{x = 1} | {x = 0; x = 1}; x = 2}", "h"),
        ("{{x = 0} & {TRUE; x = 1}; x = 2}", "h"),
        ("{{x = 0} & {TRUE; x = 1}; x = 1}", "f"),
        ("{{x = 0} && {TRUE; x = 1}}", "f"),
        ("{{x < 3[*]} && {[*]; x = 2}; x = 3}", "h"),
        ("{{x < 2[*]} && {[*]; x = 2}}", "f"),
        ("{{x = 0} | {x = 0; x = 1}} |-> {x = 0}!", "f"),
        ("{x < 3[*]} |-> x < 3", "h"),
        ("{x = 3[*]} |=> x = 1", "f"),
        ("{x = 2[->2]} |=> x = 3", "h"),
        ("{x = 2[=2]} |=> x = 3", "f"),
        ("{x = 2[=1]; x = 1}", "h"),
        ("{{x = 1[->2:3]} && {x = 0[=2:3]}}!", "h"),
        ("{{x = 1[->2:3]} && {x = 3[=3:4]}}!", "f"),
        ("forall i in {1:3} : {[*i]; x = i} & next[i](x = i)", "h"),
        ("{{x = 0; x = 1}[*]; x = 2}", "u"),
        ("{x = 0; next x = 2}", "u"),
        ("{{x = 0} | {x = 1}[*2]}", "u"),
        ("{{{x = 0} | {x = 1; x = 2}}[*40]}", "u"),
        ("forall i in {1:150000} : {{x = 0[*900]}[*0]; x = 0}", "u"),
        ("whilenot(x = 1) {x = 0}", "u"),
    ];
    let specs: String = cases.iter().map(|case| format!("PSLSPEC {};\n", case.0)).collect();
    let run = main_module(&format!("{CYCLE}{specs}"));
    for (number, (formula, verdict)) in (1..).zip(cases) {
        let property = run.property(&format!("spec-{number}"));
        assert_eq!(&property["verdict"].as_str().unwrap()[..1], verdict, "{formula}: {property}");
    }
    for reason in [
        "without a bound",
        "one step of",
        "braces must show",
        "expands to",
        "`whilenot`",
        "whether `until!` applies",
        "breaks off at `[`",
    ] {
        assert!(run.stdout.contains(reason), "{reason}");
    }
}
