//! `csmv analyze`: its findings, their runs, and the flags that change its exit code.

use serde_json::Value;

use crate::support::{BLINKER, Run, Workspace, csmv};

fn findings(run: &Run) -> Vec<String> {
    let name = |finding: &Value| {
        format!("{} {}", finding["kind"].as_str().unwrap(), finding["subject"].as_str().unwrap())
    };
    run.result()["findings"].as_array().unwrap().iter().map(name).collect()
}

fn analyze(body: &str, flags: &[&str]) -> Run {
    Workspace::new()
        .with("m.cxl", format!("<cxl>{body}</cxl>"))
        .run(&[&["analyze", "m.cxl", "--format", "json"], flags].concat())
}

#[test]
fn the_sender_and_receiver_deadlock_lose_ack_and_overlap() {
    let run = csmv(&[
        "analyze",
        "examples/sender-receiver.cxl",
        "--signals",
        "put,process",
        "--format",
        "json",
    ]);
    let found = findings(&run);
    assert!(
        run.code == 1 && found[0] == "deadlock " && found.contains(&"lost-signal ack".to_owned()),
        "{found:?}"
    );
    assert_eq!(run.result()["findings"][0]["more_traces"].as_array().unwrap().len(), 1);
    assert_eq!(run.result()["signals"][0]["together"], "sometimes");
}

#[test]
fn a_stuck_machine_comes_with_its_chain_of_waiting() {
    let waits = |name: &str, other: &str| {
        format!(
            r#"<machine name="{name}"><node name="Wait"/><node name="Go" out="go{name}"/><edge from="Wait" to="Go" guard="go{other}"/></machine>"#
        )
    };
    let run = analyze(&(waits("P", "Q") + &waits("Q", "P") + BLINKER), &[]);
    let message = run.result()["findings"][0]["message"].as_str().unwrap().to_owned();
    assert_eq!(run.code, 1);
    assert!(
        message.ends_with(
            "`P` at `Wait` waits for `goQ` from `Q`; `Q` at `Wait` waits for `goP` from `P`"
        ),
        "{message}"
    );
}

#[test]
fn deny_and_allow_adjust_the_exit_code() {
    let runs = [&[][..], &["--deny", "unheard-signal"], &["--allow", "unheard-signal"]]
        .map(|flags| analyze(BLINKER, flags));
    assert_eq!(
        runs.each_ref().map(|run| (run.code, findings(run).len())),
        [(0, 1), (1, 1), (0, 0)]
    );
}

#[test]
fn starting_up_is_no_trap_and_leaving_a_cycle_for_good_is() {
    let machine = |more: &str| {
        format!(
            r#"<machine name="M"><node name="Boot"/><node name="A"/><node name="B"/><edge from="Boot" to="A"/>
            <edge from="A" to="B"/><edge from="B" to="A"/>{more}</machine>"#
        )
    };
    assert!(findings(&analyze(&machine(""), &[])).is_empty());
    let spin = r#"<node name="C"/><node name="D"/><edge from="B" to="C"/><edge from="C" to="D"/><edge from="D" to="C"/>"#;
    assert_eq!(findings(&analyze(&machine(spin), &[])), ["trap "]);
}
