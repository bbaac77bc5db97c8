//! What CXL and its formulas mean.

use crate::support::{BLINKER, Workspace, check, check_cxl};

/// The verdicts of formulas about a model.
fn verdicts(body: &str, formulas: &[&str]) -> String {
    check_cxl(body, &formulas.iter().flat_map(|formula| ["--formula", formula]).collect::<Vec<_>>())
        .verdicts()
}

#[test]
fn operators_bind_as_documented() {
    let true_ones = [
        "1 + 1 * 0",
        "1 ^ 1 * 0",
        "1 + 1 ^ 1",
        "0 -> 0 -> 0",
        "!(0 -> 0 <-> 0)",
        "!0 * !0",
        "!(1 + 0 -> 0)",
        "A[!on * 1 U on + 0]",
    ];
    assert_eq!(verdicts(BLINKER, &true_ones), "hhhhhhhh");
    assert_eq!(
        verdicts(
            BLINKER,
            &[
                "!on U on * on",
                "AG on -> 0",
                "AG (on -> 0)",
                "exists i in 1..0: 0 + 1",
                "forall n in M: EF M.n"
            ]
        ),
        "fhffh"
    );
    assert_eq!(
        verdicts(
            BLINKER,
            &["¬on ∧ true ∨ false → ~on ↔ not on", "(1 && 1 & 1 and 1 ⋆ 1) || 0 | 0 or 0"]
        ),
        "hh"
    );
}

#[test]
fn constants_round_down_and_take_the_sign_of_the_divisor() {
    let facts = [
        "{-7 / 2 == -4}",
        "{-1 % 5 == 4}",
        "{7 % -2 == -1}",
        "{min(3, 1, 2) + max(1, 2) * 2 == 5}",
        "{0 && 1 / 0 || !0}",
        "{2 < 1}",
    ];
    assert_eq!(verdicts(BLINKER, &facts), "hhhhhf");
}

#[test]
fn reserved_and_unusual_names_can_be_used() {
    let body = r#"<param name="mu" value="1"/><machine name="A"><node name="E" out="'coin inserted', X, żółć[mu] F[2]"/><node name="the end"/>
        <edge from="E" to="the end" guard="X * 'coin inserted'"/></machine>"#;
    assert_eq!(
        verdicts(
            body,
            &["A.E * 'X' * żółć[1] * F[2]", "AX A.'the end'", "E['coin inserted' U !X]"]
        ),
        "hhh"
    );
}

#[test]
fn an_instance_owns_what_it_declares_and_looks_up_the_rest() {
    let body = r#"<instance template="pair" name="P"><bind name="n" value="1 + 1"/><bind name="out" value="o"/></instance>
        <template name="cell" params="go out"><machine name="M"><node name="A" out="local"/><node name="B" out="out"/>
          <edge from="A" to="B" guard="!go * local * shared"/></machine></template>
        <template name="pair" params="n out"><for var="i" from="0" to="n-1">
          <instance template="cell" name="C[i]"><bind name="go" value="{i == 0} + 0"/><bind name="out" value="out[i]"/></instance></for></template>
        <machine name="S"><node name="Only" out="shared"/></machine>"#;
    assert_eq!(
        verdicts(body, &["AG !o[0]", "AX (o[1] * P.C[1].M.B * !P.C[1].local * P.C[0].local)"]),
        "hh"
    );
}

#[test]
fn includes_are_relative_and_read_once() {
    let workspace = Workspace::new()
        .with("m.cxl", r#"<cxl><include href="parts\a.cxl"/><include href="parts/b.cxl"/><property formula="{N == 7} * EF on"/></cxl>"#)
        .with("parts/a.cxl", r#"<cxl><include href="../parts/b.cxl"/></cxl>"#)
        .with("parts/b.cxl", format!(r#"<cxl><param name="N" value="1"/>{BLINKER}</cxl>"#));
    assert_eq!(
        workspace.run(&["check", "m.cxl", "-D", "N=7", "--format", "json"]).verdicts(),
        "hh"
    );
}

#[test]
fn a_formula_may_be_text_with_raw_signs() {
    let body = format!(
        "{BLINKER}<property>AG (on &amp; on <-> on && 1)</property><property><![CDATA[on <-> 0]]></property>"
    );
    let run = check_cxl(&body, &[]);
    assert_eq!(run.verdicts(), "hhh");
    assert!(run.stderr.contains("warning: a raw `<`"), "{}", run.stderr);
}

#[test]
fn a_doctype_may_define_entities_but_none_is_loaded() {
    let project = |entity: &str| {
        format!(
            r#"<!DOCTYPE cxl [<!ENTITY p {entity}>]><cxl>{BLINKER}<property formula="EF &p;"/></cxl>"#
        )
    };
    assert_eq!(check("m.cxl", project("'on'"), &[]).verdicts(), "hh");
    check("m.cxl", project("SYSTEM 'm.cxl'"), &[]).assert_refused(&["never loaded"]);
    check("m.cxl", project("'&p;&p;'"), &[]).assert_refused(&["refer to themselves"]);
    assert_eq!(check("m.cxl", project("'(on && &#49; &lt;-> on)'"), &[]).verdicts(), "hh");
    let after_other_declarations =
        "'&q;'><!ENTITY % x SYSTEM 'x'> %x; <!-- <!ENTITY q '0'> --><!ENTITY q 'on'><!ENTITY q '0'";
    assert_eq!(check("m.cxl", project(after_other_declarations), &[]).verdicts(), "hh");
    let tenfold =
        |level: usize| format!("><!ENTITY e{} '{}'", level + 1, format!("&e{level};").repeat(10));
    let bomb = format!("'&e12;'><!ENTITY e0 ''{}", (0..12).map(tenfold).collect::<String>());
    check("m.cxl", project(&bomb), &[]).assert_refused(&["expand to over"]);
}

#[test]
fn the_flag_overrides_the_roots_fairness_but_not_a_propertys() {
    let body = r#"<machine name="M"><node name="A"/><node name="B" final="true"/><edge from="A" to="A"/><edge from="A" to="B"/></machine>
        <property name="p" formula="AF terminated"/><property fairness="strong" formula="AF terminated"/>"#;
    assert_eq!(check_cxl(body, &["--fairness", "none"]).verdicts(), "hfh");
    assert_eq!(check_cxl(body, &[]).property("p")["needs_fair_choice"], true);
}

#[test]
fn one_signal_from_two_machines_is_not_exclusive() {
    let body =
        format!(r#"{BLINKER}{}<exclusive signals="on"/>"#, BLINKER.replace("\"M\"", "\"N\""));
    assert_eq!(check_cxl(&body, &[]).verdicts(), "hf");
}

#[test]
fn a_fault_leaves_other_properties_failed_or_unknown() {
    let body = r#"<input name="go"/><machine name="M" otherwise="error"><node name="A"/><node name="B"/>
        <edge from="A" to="B" guard="go"/><edge from="B" to="A"/></machine><property formula="AG M.A"/><property formula="AG EF M.A"/>"#;
    let run = check_cxl(body, &[]);
    assert_eq!((run.verdicts().as_str(), run.code), ("uffu", 1));
    assert_eq!(run.property("no-fault")["trace"]["inputs"], serde_json::json!([[]]));
    assert_eq!(check_cxl(body, &["--formula", "1"]).verdicts(), "fu");
}

#[test]
fn long_flat_models_are_ordinary() {
    let body = r#"<machine name="M"><for var="i" from="0" to="4999"><node name="N[i]" out="s[i]"/><edge from="N[i]" to="N[(i+1) % 5000]"/></for></machine>"#;
    let sum: Vec<String> = (0..5000).map(|i| format!("s[{i}]")).collect();
    let run = check_cxl(
        &format!(
            r#"{body}<property formula="AG ({})"/><exclusive signals="s[*]"/>"#,
            sum.join(" + ")
        ),
        &["--count"],
    );
    assert_eq!((run.verdicts().as_str(), &run.result()["states"]), ("hhh", &"5000".into()));
}
