//! A model with a mistake is never verified. It gets exit code 2 and a message with the place.

use crate::support::{BLINKER, Workspace, check, check_cxl};

#[test]
fn each_mistake_is_named_with_its_place() {
    let template = r#"<template name="t" params="size"><machine name="T"><node name="A"/></machine></template>"#;
    let cases: &[(&str, &[&str])] = &[
        (
            r#"<property formula="AG (1 &amp; onn)"/>"#,
            &[
                "m.cxl:3:32",
                "nothing emits the signal `onn`",
                "did you mean `on`?",
                "AG (1 &amp; onn)",
            ],
        ),
        (r#"<property formula="EF M.Of"/>"#, &["m.cxl:3:23", "no node `Of`", "`Off`"]),
        (r#"<property formula="EF N.Off"/>"#, &["`M.Off`"]),
        (r#"<property formula="stuck(W)"/>"#, &["unknown machine `W`"]),
        (r#"<propery formula="1"/>"#, &["m.cxl:3:2", "unknown element", "`property`"]),
        (r#"<if test="0"><input name="a" nmae="b"/></if>"#, &["no attribute `nmae`", "`name`"]),
        (r#"<node name="A"/>"#, &["belongs inside a machine"]),
        (r#"<property formula="1" expect="fail"/>"#, &["did you mean `fails`?"]),
        (
            r#"<machine name="M"><node name="A"/><node name="A"/></machine>"#,
            &["machine `M` is declared twice", "node `A` is declared twice"],
        ),
        (
            r#"<property name="p" formula="1"/><property name="p" formula="1"/>"#,
            &["already a property `p`"],
        ),
        (
            r#"<machine name="N" initial="B"><node name="A"/><edge from="A" to="C"/></machine>"#,
            &["no node `B`", "no node `C`"],
        ),
        (r#"<machine name="N"/>"#, &["has no node"]),
        (r#"<exclusive signals="busy[*]"/>"#, &["matches `busy[*]`"]),
        (
            r#"<for var="i" from="0" to="N"/><param name="N" value="1"/>"#,
            &["unknown parameter `N`"],
        ),
        (r#"<param name="N" value="1 / (2 - 2)"/>"#, &["division by zero"]),
        (
            r#"<input name="go"/><property formula="AG (go -> AF on)"/>"#,
            &["belongs to a step", "G (go -> F"],
        ),
        (r#"<assume guard="AG on"/>"#, &["a guard speaks only of signals"]),
        (r#"<assume guard="on *"/>"#, &["expected an operand after `*`, found the end"]),
        (r#"<assume guard="(on and ) + on"/>"#, &["expected an operand after `and`, found `)`"]),
        (r#"<assume guard="on * !"/>"#, &["expected an operand after `!`"]),
        (r#"<property formula="AG (on ->"/>"#, &["expected an operand after `->`"]),
        (r#"<property formula="AG (on * ("/>"#, &["expected an operand after `(`"]),
        (r#"<property formula="AG (on"/>"#, &["expected an operator or `)`, found the end"]),
        (r#"<property formula="AGEF on"/>"#, &["`AG EF p`"]),
        (r#"<property formula="ag !on"/>"#, &["`AG EF p`"]),
        (r#"<property formula="[] on"/>"#, &["always is `G`"]),
        (r#"<assume guard="on != on"/>"#, &["`^` differs"]),
        (r#"<assume guard="n > 1"/>"#, &["`{n > 1}`"]),
        (r#"<assume guard="on[1]"/>"#, &["`on` has no index"]),
        (r#"<var name="n"/><assume guard="n"/>"#, &["`n` is a variable"]),
        (
            r#"<var name="n"/><assume guard="{n > 0 &amp;&amp; crash}"/>"#,
            &["unknown variable or parameter `crash`"],
        ),
        (r#"<var name="n" type="0..3" min="1"/>"#, &["only an `int` or a `real`"]),
        (r#"<machine name="N"><node name="A" timeout="3"/></machine>"#, &["with `delay`"]),
        (
            r#"<template name="t"><input name="yes"/></template><instance template="t" name="I"/><assume guard="yes"/>"#,
            &["`I.yes`"],
        ),
        (r#"<input name="a b"/><assume guard="b"/>"#, &["`a b` is one name"]),
        (
            r#"<for var="i" from="0" to="1"><machine name="P"><node name="A"/></machine></for>"#,
            &["such as `P[i]`"],
        ),
        (r#"<assume guard="start"/>"#, &[r#"`<input name="start"/>`"#]),
        (r#"<machine name="N"><transition/></machine>"#, &["write `<edge>`"]),
        (
            r#"<if test="1"><machine name="N"></if>"#,
            &["`</if>` comes while `<machine>` is still open"],
        ),
        (r#"<property formula="mu Z: !Z"/>"#, &["odd number of negations"]),
        (r#"<property fairness="global" formula="F G on"/>"#, &["CTL only", "`strong` or `none`"]),
        (r#"<include href="std:mutx"/>"#, &["`std:mutex`"]),
        (r#"<include href="m.cxl"/>"#, &["a cycle of includes"]),
        (
            r#"<instance template="t" name="I"><bind name="sise" value="1"/></instance>"#,
            &["no parameter `sise`", "needs a value for `size`"],
        ),
        (
            r#"<template name="u"><instance template="u" name="I"/></template><instance template="u" name="I"/>"#,
            &["cycle of templates: u -> u"],
        ),
        (r#"<input name="a"></inptu>"#, &["m.cxl:3:", "not well-formed"]),
        (r#"<for var="i" from="0" to="1000000000000"/>"#, &["expands to more than"]),
        (r#"<property formula="forall i in 0..1000000000000: on"/>"#, &["expand to more than"]),
    ];
    for (mistake, phrases) in cases {
        check_cxl(&format!("{BLINKER}{template}\n{mistake}"), &[]).assert_refused(phrases);
    }
}

#[test]
fn all_errors_come_in_one_run_and_a_loop_reports_each_once() {
    let run = check_cxl(
        &format!(
            r#"{BLINKER}<for var="i" from="0" to="9"><assume guard="a[i]"/></for><fair gaurd="on"/><property formula="b +"/>"#
        ),
        &[],
    );
    assert_eq!(run.stderr.matches("error: ").count(), 4, "{}", run.stderr);
    assert!(run.result()["error"].as_str().unwrap().contains("gaurd"));
}

#[test]
fn templates_that_double_are_refused_at_the_first_instance() {
    let doubling = |level: usize| {
        let instance = |name| format!(r#"<instance template="T{}" name="{name}"/>"#, level + 1);
        format!(r#"<template name="T{level}">{}{}</template>"#, instance("a"), instance("b"))
    };
    let templates: String = (0..70).map(doubling).collect();
    let project = |top| {
        format!(
            "{BLINKER}{templates}<template name=\"T70\"/>\n<instance template=\"T{top}\" name=\"top\"/>"
        )
    };
    check_cxl(&project(0), &[]).assert_refused(&["expands to more than", r#"name="top""#]);
    assert_eq!(check_cxl(&project(60), &[]).verdicts().len(), 1);
}

#[test]
fn what_is_legal_and_seldom_meant_gets_a_warning() {
    let warns = |formula| {
        check_cxl(BLINKER, &["--formula", formula]).stderr.contains("initial states only")
    };
    assert_eq!(
        ["!on", "on -> AF !on", "on -> F on", "initial -> !on", "AG on", "on U !on"].map(warns),
        [true, true, true, false, false, false]
    );
    let run = check_cxl(r#"<machine name="M"><node name="A" out="a !b '*'"/></machine>"#, &[]);
    assert_eq!(run.stderr.matches("a list and not a guard").count(), 1, "{}", run.stderr);
}

#[test]
fn repeated_byte_order_marks_shift_no_place() {
    for marks in 1..5 {
        let text = |body| format!("{}<cxl>{BLINKER}{body}</cxl>", "\u{FEFF}".repeat(marks));
        assert_eq!(check("m.cxl", text(""), &[]).verdicts().len(), 1);
        check("m.cxl", text("<nonsense/>"), &[]).assert_refused(&["`<nonsense>`"]);
    }
}

#[test]
fn files_that_are_no_projects_are_refused() {
    check("m.cxl", "", &[]).assert_refused(&["no root element"]);
    check("m.cxl", r#"<cxl version="2"><future/></cxl>"#, &[]).assert_refused(&["CXL version 2"]);
    check("m.cxl", "<cxl/>", &[]).assert_refused(&["no machine"]);
    check("m.txt", "", &[]).assert_refused(&[".cxl, .smv"]);
    check("m.cxl", [0xFF, 0xFE, 0x00, 0xD8, 0x41], &[]).assert_refused(&["not valid UTF-16"]);
    Workspace::new().run(&["check", "gone.cxl"]).assert_refused(&["cannot read gone.cxl"]);
}

#[test]
fn deep_nesting_is_refused_and_what_is_allowed_works() {
    let nested = |open: &str, close: &str, depth: usize| {
        format!(r#"{BLINKER}<property formula="{}on{}"/>"#, open.repeat(depth), close.repeat(depth))
    };
    for (open, close) in [("(", ")"), ("EF ", ""), ("on -> ", ""), ("E[1 U ", "]")] {
        check_cxl(&nested(open, close, 50_000), &[]).assert_refused(&["nested more than"]);
        assert_eq!(check_cxl(&nested(open, close, 990), &[]).verdicts().len(), 2);
    }
    check_cxl(&r#"<if test="1">"#.repeat(50_000), &[]).assert_refused(&["nested more than"]);
}

#[test]
fn options_that_match_nothing_are_refused() {
    let body = format!(
        r#"<param name="SIZE" value="1"/>{BLINKER}<property name="blinks" formula="AF on"/>"#
    );
    check_cxl(&body, &["-D", "SIZ=2"]).assert_refused(&["did you mean `SIZE`?"]);
    check_cxl(&body, &["--property", "blink"]).assert_refused(&["did you mean `blinks`?"]);
    check_cxl(&body, &["--formula", "AF off"]).assert_refused(&["--formula:1:4"]);
    assert_eq!(check_cxl(&body, &["--property", "b*k*"]).verdicts(), "h");
}

#[test]
fn a_constraint_that_a_reachable_state_cannot_meet_is_an_error_with_a_trace() {
    let ends = r#"<machine name="M"><node name="A" out="a"/><node name="B" final="true"/><edge from="A" to="A"/><edge from="A" to="B"/></machine>"#;
    check_cxl(&format!("{ends}<assume guard=\"1\"/>\n<assume guard=\"a\"/>"), &[])
        .assert_refused(&["m.cxl:3:16", "no inputs meet", "1  B"]);
    check_cxl(&format!("{ends}<fair guard=\"1\"/>\n<fair guard=\"a\"/>"), &["--fairness", "none"])
        .assert_refused(&["m.cxl:3:14", "no run is fair", "1  B"]);
}

#[test]
fn a_likely_slip_of_precedence_is_a_warning() {
    let warns =
        |formula: &str| check_cxl(BLINKER, &["--formula", formula]).stderr.contains("(AG p) -> q");
    assert_eq!(
        ["AG on -> on", "(AG on) -> on", "AG (on -> on)", "G F on -> F on"].map(warns),
        [true, false, false, false]
    );
}
