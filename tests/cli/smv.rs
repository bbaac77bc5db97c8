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
        "{CYCLE}PSLSPEC always {{x = 0; x = 1}}\nCOMPUTE MAX [x = 1, x = 0] COMPUTE MIN [x = 1, FALSE] SPEC EF x = 3"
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
