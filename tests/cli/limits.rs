//! A limit that is reached outside the search: while a circuit is built, or inside one action.

use crate::support::{Workspace, check};

const WIDE_WORDS: &str = "MODULE main VAR a : unsigned word[2048]; b : unsigned word[2048];
    ASSIGN next(a) := a * b; next(b) := b / (a | 0ud2048_1); INVARSPEC a != b";

fn reason(run: &crate::support::Run, property: &str) -> String {
    run.property(property)["reason"].as_str().unwrap().to_owned()
}

#[test]
fn a_circuit_is_given_up_at_the_memory_limit_or_the_time_limit() {
    for (flags, limit) in [(["--memory", "20M"], "memory"), (["--timeout", "0.1"], "time")] {
        let run = check("m.smv", WIDE_WORDS, &flags);
        assert_eq!((run.code, run.verdicts().as_str()), (3, "u"));
        assert!(reason(&run, "spec-1").contains(limit));
    }
}

#[test]
fn every_command_says_that_it_gave_up_on_a_circuit() {
    let array = r#"<cxl><var name="a" min="0" max="255" size="20000"/><var name="i" min="0" max="19999"/>
        <machine name="A"><node name="S"/><edge from="S" to="S" do="a[i] = 1; i = (i + 1) % 20000;"/></machine></cxl>"#;
    let workspace = Workspace::new().with("m.cxl", array);
    for command in ["check", "product", "analyze"] {
        let run = workspace.run(&[command, "m.cxl", "--memory", "10M"]);
        assert_eq!(run.code, 3, "{command}: {}", run.stderr);
        assert!((run.stdout + &run.stderr).contains("memory limit"), "{command}");
    }
}

#[test]
fn the_outcomes_of_one_action_count_against_the_memory() {
    let draws = r#"<cxl><var name="a" min="0" max="999"/><var name="b" min="0" max="999"/>
        <machine name="A"><node name="S"/><node name="T" final="true"/>
        <edge from="S" to="T" do="a = randint(0, 999); b = randint(0, 999) % 2;"/></machine></cxl>"#;
    let run = check("m.cxl", draws, &["--engine", "explicit", "--memory", "100M"]);
    assert!(reason(&run, "no-deadlock").contains("memory"));
}
