//! State graphs that are given as CSV or in MCheck's format.

use crate::support::{Workspace, check, repository_file};

fn formulas<'a>(all: &[&'a str]) -> Vec<&'a str> {
    all.iter().flat_map(|formula| ["--formula", formula]).collect()
}

#[test]
fn the_four_state_structure_has_its_known_verdicts_however_it_is_saved() {
    let flags = formulas(&[
        "AX p",
        "E F G s",
        "E (p U G s)",
        "A (p W G s)",
        "AG (r -> AX s)",
        "E (q R p)",
        "AF (!q * !r)",
        "AF s",
        "AG (EX r -> AF s)",
    ]);
    let clean = repository_file("tests/cases/kripke.csv");
    let quoted = |line: &str| format!("\"{}\"\r\n", line.replace(',', "\",\""));
    let saved = [
        clean.clone(),
        format!("\u{FEFF}{}", clean.lines().map(quoted).collect::<String>()),
        format!(
            "sep=;\n{};;;\n\n",
            clean.replace(',', ";").replace("true", "TRUE").replace("state", "State")
        ),
        clean.replace(',', "\t"),
        clean.replace(',', " , "),
        "NEXT,labels,state\n2,p,1\n1 3 4,p q,2\n4,p,3\n4,s,4\n3,,1\n,r,3".to_owned(),
    ];
    for text in saved {
        assert_eq!(check("k.csv", &text, &flags).verdicts(), "hhhhhhhff", "{text}");
    }
}

#[test]
fn actions_name_edges_and_a_dead_end_stays() {
    let table = "state,labels,next,action\na,p,b,go\na,,c,quit\nb,q,a,\nc,,,";
    let flags = formulas(&[
        "diamond(go, q)",
        "box(quit, deadlock)",
        "diamond(go, diamond(go, 1))",
        "EF AG state.c",
        "diamond(go * quit, 1)",
    ]);
    assert_eq!(check("k.csv", table, &flags).verdicts(), "hhfhf");
    assert_eq!(check("k.csv", table, &[]).verdicts(), "");
    let unused = check(
        "k.csv",
        "state,labels,next,action\na,p,b,go\nb,q,,stop",
        &formulas(&["diamond(stop, q)", "G !stop"]),
    );
    assert_eq!(unused.verdicts(), "fh");
    assert_eq!(check("k.csv", table, &["--property", "no-deadlock"]).verdicts(), "f");
}

#[test]
fn edges_are_fair_only_on_request() {
    let verdict = |flags: &[&str]| {
        check(
            "k.csv",
            "state,labels,next\n1,,1 2\n2,p,2",
            &[&["--formula", "AF p"], flags].concat(),
        )
        .verdicts()
    };
    assert_eq!([verdict(&[]), verdict(&["--fairness", "strong"])], ["f", "h"]);
}

#[test]
fn mistakes_in_a_table_are_named_with_their_row() {
    for (table, phrases) in [
        ("state,labels,next\n1,p,2", ["k.csv:2", "`2` is not defined"]),
        ("state,labels,next\n1,p,q,1", ["k.csv:2", "under no heading"]),
        ("state,label,next\n1,p,1", ["k.csv:1", "did you mean `labels`"]),
        ("state,labels,next,initial\n1,p,1,maybe", ["k.csv:2", "not `maybe`"]),
        ("state,labels,next,initial\n1,p,1,", ["k.csv:1", "no state is marked"]),
        ("", ["k.csv", "no column `state`"]),
    ] {
        check("k.csv", table, &[]).assert_refused(&phrases);
    }
}

#[test]
fn other_tables_in_a_folder_are_left_alone() {
    let workspace = Workspace::new()
        .with("k.csv", "state,labels,next\n1,p,1")
        .with("times.csv", "model,seconds\nk,1");
    assert_eq!(workspace.run(&["check", ".", "--format", "json"]).results().len(), 1);
}

#[test]
fn mchecks_format_has_its_own_precedence_and_comparisons() {
    let text = "% a model\n{ >0 1 p -- first\n 1 1 2 q // second\n 2 2 _ }\n\
        p | q & B\n p & q U p\n EXq\n E[p&T U q] AFG!p\n ? G p : !F!p\n ? p U q : p W q";
    assert_eq!(check("m.kripke", text, &[]).verdicts(), "fhhhhhf");
    assert_eq!(check("m.kripke", "{ 0 1 p 1 0 q } p", &[]).verdicts(), "f");
    check("m.kripke", "{ 0 0 p }\nAG q", &[])
        .assert_refused(&["m.kripke:2:4", "no state has the variable `q`"]);
    check("m.kripke", "{ 0 0 p } ? AG p : G p", &[]).assert_refused(&["only LTL"]);
}

#[test]
fn the_header_is_found_below_a_title() {
    let table = "state,labels,next,action\nidle,,paid,coin\npaid,credit,idle,refund\n\
        paid,,served,push\nserved,drink,idle,\n";
    let saved = [
        format!("Vending machine,,,\n,,,\n{table}"),
        format!("Coins, drinks, and \"refunds\n\n{}", table.replace(',', ";")),
        format!("sep=;\nVending machine;;;\n{}", table.replace(',', ";")),
        "# a remark\n".repeat(30) + table,
    ];
    for text in saved {
        let workspace = Workspace::new().with("k.csv", &text);
        let run = workspace.run(&["check", ".", "--formula", "EF drink", "--format", "json"]);
        assert_eq!((run.verdicts().as_str(), &run.result()["states"]), ("h", &"3".into()));
        assert!(run.stderr.contains("the text above the header is skipped"), "{}", run.stderr);
    }
    let sorted = check("k.csv", "a,p,a\nstate,labels,next\nz,p,z", &["--formula", "p"]).stderr;
    assert!(sorted.contains("warning: this row stands above the header"), "{sorted}");
    check("k.csv", "Title\nstate,label,next\n1,p,1", &[])
        .assert_refused(&["k.csv:2", "did you mean `labels`"]);
}

#[test]
fn a_name_that_may_be_a_typo_gets_a_warning() {
    let warnings = |rows: &str| {
        let run = check("k.csv", format!("state,labels,next,action\n{rows}"), &["--formula", "1"]);
        assert_eq!(run.verdicts(), "h");
        run.stderr
    };
    for (rows, phrase) in [
        ("paid,,paid\nPaid,,paid", "`Paid` differs from `paid` only in case; no other state leads"),
        ("paid,,Paid\nPaid,,paid", "`Paid` differs from `paid` only in case\n"),
        ("a,bad,b\nb,BAD,a", "`BAD` differs from `bad`"),
        ("a,,b,go\nb,,a,Go", "`Go` differs from `go`"),
        ("paid,,paid\npiad,,piad paid", "leads to `piad`, so it is never reached"),
    ] {
        let text = warnings(rows);
        assert!(text.contains(phrase) && text.contains("k.csv:3"), "{text}");
    }
    assert_eq!(warnings("a,p,b\nb,q,b"), "");
}
