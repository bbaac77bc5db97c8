//! Small models in the corners of the languages, where a reader or an engine could mislead or blow up.

use crate::support::{BLINKER, Workspace, check, check_cxl};

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// A chain of templates. Each binds the parameter of the next to `step`, and the last uses `guard`.
fn handed_down(levels: usize, step: &str, guard: &str) -> String {
    let level = |at: usize| {
        format!(
            r#"<template name="T{at}" params="p"><instance template="T{}" name="i"><bind name="p" value="{step}"/></instance></template>"#,
            at + 1
        )
    };
    format!(
        r#"<input name="x"/><var name="n" min="0" max="1"/>{}
        <template name="T{levels}" params="p"><machine name="M"><node name="A"/><edge from="A" to="A" guard="{guard}"/></machine></template>
        <instance template="T0" name="i"><bind name="p" value="{}"/></instance>"#,
        listed(levels, level),
        if guard == "p" { "x" } else { "n" }
    )
}

#[test]
fn nothing_gets_round_a_limit() {
    let function = |at: usize| format!("int f{}() {{ return f{at}(); }}", at + 1);
    let cases = [
        (handed_down(40, "p + p", "{p > 0}"), "terms"),
        (handed_down(40, "p + p", "p"), "terms"),
        (handed_down(98, &format!("{}p", "!".repeat(990)), "p"), "nested more than"),
        (
            format!(
                "{BLINKER}<function>int f() {{ return {}1; }}</function>",
                "(/*)*/".repeat(50_000)
            ),
            "nested more than",
        ),
        (
            format!(r#"{BLINKER}<property formula="{}1"/>"#, "(')' * ".repeat(50_000)),
            "nested more than",
        ),
        (
            format!(
                "{BLINKER}<function>int f0() {{ return 1; }} {}</function>",
                listed(200, function)
            ),
            "calls are nested",
        ),
    ];
    for (body, phrase) in cases {
        check_cxl(&body, &[]).assert_refused(&[phrase]);
    }
    let fixpoints = listed(65, |at| format!("mu Y{at}: ")) + "on + EX Y64";
    check_cxl(BLINKER, &["--formula", &fixpoints]).assert_refused(&["64 fixpoints"]);
    let squares = listed(20, |at| format!("a{} := a{at} * a{at};", at + 1));
    check("m.smv", format!("MODULE main VAR a0 : 0..3; DEFINE {squares} INVARSPEC a20 > 0"), &[])
        .assert_refused(&["512 bits"]);
    let hidden = format!("MODULE main VAR a : boolean; SPEC /-- c --/ {}a", "(".repeat(100_000));
    check("m.smv", hidden, &[]).assert_refused(&["nested more than"]);
}

#[test]
fn a_word_within_a_name_is_no_nesting() {
    let body = format!(
        r#"<var name="fifo" min="0" max="1"/><machine name="M"><node name="A" out="nowhere"/><edge from="A" to="A" do="{}"/></machine>
        <deadlock check="false"/><property formula="AG ({}1)"/>"#,
        "fifo = 1;".repeat(4100),
        "nowhere * ".repeat(1100)
    );
    assert_eq!(check_cxl(&body, &[]).code, 0);
}

#[test]
fn what_is_ignored_or_ambiguous_is_said() {
    let workspace = Workspace::new()
        .with("part.cxl", format!(r#"<cxl schedule="interleaved">{BLINKER}</cxl>"#))
        .with("m.cxl", r#"<cxl><include href="part.cxl"/></cxl>"#);
    assert!(
        workspace.run(&["check", "m.cxl"]).stderr.contains("only the main file's settings count")
    );
    let hidden = r#"<for var="n" from="0" to="0"><machine name="M"><var name="n" min="0" max="3"/><node name="A"/></machine></for>"#;
    assert!(check_cxl(hidden, &[]).stderr.contains("means the loop's variable"));
    check_cxl(&format!(r#"{BLINKER}<assume xmlns:e="e" e:guard="1" guard="on"/>"#), &[])
        .assert_refused(&["given twice"]);
    let huge = r#"<var name="t" min="1152921504606846976" max="1152921504606846981"/>
        <machine name="M"><node name="A" delay="t - 1152921504606846976"/></machine>"#;
    check_cxl(huge, &[]).assert_refused(&["no bound on this delay"]);
    check("m.csv", "state;labels;next\na;\"ok;b\nb;bad;a\n", &[]).assert_refused(&["not closed"]);
    let dotted = "MODULE e VAR b : {u, v}; MODULE main VAR a : e; s : {a.b, u}; INVARSPEC a.b = u";
    check("m.smv", dotted, &[]).assert_refused(&["ambiguous"]);
}

#[test]
fn names_that_differ_stay_apart_in_flat_cxl() {
    let model = r#"<cxl><machine name="M"><node name="A" out="a[1]"/><node name="B" out="'a[01]'"/></machine>
        <deadlock check="false"/><property formula="AG 'a[01]'"/></cxl>"#;
    let workspace = Workspace::new().with("m.cxl", model);
    assert_eq!(workspace.run(&["convert", "m.cxl", "-o", "flat.cxl"]).code, 0);
    assert_eq!(workspace.run(&["check", "flat.cxl", "--format", "json"]).verdicts(), "f");
}

#[test]
fn smv_shares_what_is_written_once() {
    let doubling = |form: &'static str| {
        listed(40, move |at| format!("a{} := {};", at + 1, form.replace('@', &format!("a{at}"))))
    };
    let tables = format!(
        "MODULE main VAR x : boolean; DEFINE a0 := [x, x]; {} INVARSPEC a40{} | !x",
        doubling("[@, @]"),
        "[0]".repeat(41)
    );
    assert_eq!(check("m.smv", tables, &[]).verdicts(), "h");
    let unions = format!(
        "MODULE main VAR x : 0..1; DEFINE a0 := {{0, 1}}; {} ASSIGN next(x) := a40; INIT x = 0 INVARSPEC x = 0",
        doubling("@ union @")
    );
    assert_eq!(check("m.smv", unions, &[]).verdicts(), "f");
    let dashes =
        "MODULE main VAR x : boolean; INVARSPEC NAME n--a := x INVARSPEC NAME n--b := TRUE";
    assert_eq!(check("m.smv", dashes, &[]).verdicts(), "fh");
}

#[test]
fn a_set_in_braces_does_not_change_the_grammar_of_a_formula() {
    let model = "MODULE main VAR x : 0..3; ASSIGN init(x) := 0; next(x) := (x + 1) mod 4;";
    let verdict = |middle: &str| {
        check("m.smv", model, &["--formula", &format!("{{x < 2}} U {{{middle}}} U {{x = 2}}")])
            .verdicts()
    };
    assert_eq!([verdict("x = 3"), verdict("x in {3}")], ["h", "h"]);
}

#[test]
fn a_trace_is_replayed_without_listing_every_draw() {
    let bytes = r#"<var name="a" size="4" min="0" max="300"/><machine name="M"><node name="N"/>
        <edge from="N" to="N" do="a[0] = randint(0, 255) + 1; a[1] = randint(0, 255); a[2] = randint(0, 255); a[3] = randint(0, 255);"/></machine>
        <property name="p" formula="AG !{a[0] == 200 &amp;&amp; a[2] == 99}"/>"#;
    let coins = r#"<for var="i" from="0" to="39"><machine name="M[i]"><var name="x" type="bool"/><node name="N"/>
        <edge from="N" to="N" do="if (bernoulli(0.5)) x = true;"/></machine></for><property name="p" formula="AG !(forall i in 0..39: {M[i].x})"/>"#;
    for body in [bytes, coins] {
        assert_eq!(
            check_cxl(body, &["--property", "p"]).property("p")["trace"]["states"]
                .as_array()
                .unwrap()
                .len(),
            2
        );
    }
}

#[test]
fn bounds_inputs_and_quantifiers_in_one_formula_are_explained() {
    let bell = r#"<input name="press"/><machine name="M"><node name="A"/><node name="B" out="ring"/>
        <edge from="A" to="B" guard="press"/><edge from="B" to="A"/></machine>"#;
    let run = |formula: &str, flag: &str| check_cxl(bell, &["--formula", formula, flag]);
    assert_eq!(run("forall s where true: mu Z: in s + EX Z", "--explain").verdicts(), "h");
    assert_eq!(run("G[0..300] G[0..300] G[0..300] (ring + !ring)", "--no-trace").verdicts(), "h");
    let tree = run("E (press * EX ring)", "--witness").property("formula-1")["tree"].to_string();
    assert!(tree.contains("EX ring") && !tree.contains(r#""holds":false"#), "{tree}");
}

#[test]
fn the_explicit_engine_does_not_multiply_the_inputs_of_machines_that_take_turns() {
    let model = r#"<cxl schedule="interleaved"><deadlock check="false"/><for var="i" from="0" to="39"><input name="x[i]"/>
        <machine name="M[i]"><node name="A"/><edge from="A" to="A" guard="x[i]"/></machine></for><property formula="AG M[0].A"/></cxl>"#;
    assert_eq!(check("m.cxl", model, &["--engine", "explicit"]).code, 0);
}

#[test]
fn a_simulation_agrees_with_check_on_assumptions_inputs_and_joined_edges() {
    let simulate = |model: &str| {
        Workspace::new()
            .with("m.cxl", model)
            .run(&["simulate", "m.cxl", "--seed", "1", "--until", "10"])
    };
    let barred = simulate(
        r#"<cxl><input name="a" probability="0.5"/><input name="b" probability="0.5"/><assume guard="!(a * b)"/>
        <machine name="M"><node name="A"/><node name="B" final="true"/><edge from="A" to="B" guard="a * b"/></machine></cxl>"#,
    );
    assert!(barred.code == 1 && barred.stdout.contains("dead end"), "{}", barred.stdout);
    let doubled = simulate(
        r#"<cxl time="continuous" schedule="interleaved"><input name="x" every="1"/>
        <machine name="A"><node name="A" out="x"/></machine>
        <machine name="B"><node name="A"/><node name="B"/><edge from="A" to="B" guard="!x"/></machine>
        <machine name="C"><node name="A" delay="2.5"/><edge from="A" to="A" guard="x"/></machine></cxl>"#,
    );
    assert_eq!(doubled.code, 0, "{}", doubled.stdout);
    let excused = simulate(
        r#"<cxl><var name="n"/><machine name="M"><node name="A"/><node name="B" final="true"/>
        <edge from="A" to="B" guard="{1 / n > 0}"/><edge from="A" to="B"/></machine></cxl>"#,
    );
    assert_eq!(excused.code, 0, "{}", excused.stdout);
}

#[test]
fn far_bounds_are_met_by_the_period_of_a_cycle() {
    let ring = r#"<machine name="M"><node name="S"/><node name="T"/><edge from="S" to="T"/><edge from="T" to="n[0]"/>
        <for var="i" from="0" to="6"><node name="n[i]"/><edge from="n[i]" to="n[(i + 1) % 7]"/></for></machine>"#;
    let at = |step: u64, node: u64| format!("AF[{step}..{step}] M.n[{}]", node % 7);
    for step in (0..7).map(|offset| 1_000_000_000_000 + offset).chain(2..12) {
        let flags =
            ["--no-trace", "--formula", &at(step, step - 2), "--formula", &at(step, step - 1)];
        assert_eq!(check_cxl(ring, &flags).verdicts(), "hf", "{step}");
    }
}

#[test]
fn far_too_long_a_formula_is_unknown_to_the_explicit_engine() {
    let formula = "G F[0..1200] on -> F G on";
    let verdict =
        |engine: &str| check_cxl(BLINKER, &["--formula", formula, "--engine", engine]).verdicts();
    assert_eq!([verdict("symbolic"), verdict("explicit")], ["f", "u"]);
}

#[test]
fn fair_choice_that_breaks_a_constraint_is_an_error_also_after_reduction() {
    let model = r#"<machine name="M"><node name="A"/><node name="B"/><node name="C" out="c"/>
        <edge from="A" to="A"/><edge from="A" to="B"/><edge from="B" to="B"/><edge from="B" to="C"/><edge from="C" to="A"/></machine>
        <phase name="P" machines="M"/><fair if="c" guard="0"/><property formula="AG (c + !c)"/>"#;
    for flags in [&[][..], &["--reduce"]] {
        check_cxl(model, flags).assert_refused(&["no run is fair"]);
    }
}
