//! Compares counts and verdicts with NuSMV's. These tests need `NuSMV` on the PATH:
//! `cargo test nusmv -- --ignored`.

use super::export::sound_projects;
use super::programs::value_table;
use super::random_smv::program;
use super::{check_text, seeds};
use crate::check::Steps;
use crate::export;
use crate::import::Format;
use crate::model::Verdict;

/// Returns whether NuSMV answered, and asserts that csmv agrees if it did.
fn is_confirmed(text: &str) -> bool {
    let ours = check_text(Format::Smv, text);
    let folder = tempfile::tempdir().unwrap();
    let (model, script) = (folder.path().join("model.smv"), folder.path().join("script"));
    std::fs::write(&model, text).unwrap();
    std::fs::write(&script, "set on_failure_script_quits\ngo\ncheck_property\necho LIST\nshow_property\nprint_reachable_states\nquit\n").unwrap();
    let run = std::process::Command::new("timeout")
        .args(["1", "NuSMV", "-dcx", "-source"])
        .args([script, model])
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&run.stdout);
    let Some((_, count)) = output.split_once("reachable states: ").filter(|_| !ours.has_errors())
    else {
        // csmv reads more than NuSMV does, but must write nothing that NuSMV refuses.
        let is_refused = run.status.code() == Some(255);
        assert!(
            !(is_refused && text.contains("exported by csmv")),
            "{text}{}",
            String::from_utf8_lossy(&run.stderr)
        );
        return false;
    };
    assert_eq!(
        count.split(' ').next(),
        ours.size.unwrap().states.map(|states| states.to_string()).as_deref(),
        "{text}"
    );

    // NuSMV lists properties kind by kind, each kind in file order.
    let verdicts_of_kind = |kind: &str| -> Vec<String> {
        let rows =
            output.lines().filter_map(|line| line.trim().strip_prefix('[')?.strip_prefix(kind));
        rows.map(|row| row.split_whitespace().next().unwrap().to_owned()).collect()
    };
    let mut theirs = ["CTL", "LTL", "Invar"].map(|kind| verdicts_of_kind(kind).into_iter());
    let keywords = text.split_whitespace().filter_map(|word| match word {
        "SPEC" | "CTLSPEC" => Some(0),
        "LTLSPEC" => Some(1),
        "INVARSPEC" => Some(2),
        _ => None,
    });
    for (kind, answer) in keywords.zip(&ours.answers) {
        assert_eq!(
            theirs[kind].next().unwrap(),
            if answer.verdict == Verdict::Holds { "True" } else { "False" },
            "{}\n{text}",
            answer.name
        );
    }
    let computes = ours.computes.iter().map(|computed| match computed.steps.unwrap() {
        Steps::Exactly(steps) => steps.to_string(),
        Steps::Infinite => "infinity".to_owned(),
        Steps::Undefined => "undefined".to_owned(),
        unknown => panic!("{unknown:?}"),
    });
    let results = output
        .lines()
        .filter(|line| line.starts_with("-- the result of"))
        .filter_map(|line| line.split(' ').next_back());
    let (mut computes, mut results): (Vec<_>, Vec<_>) = (computes.collect(), results.collect());
    computes.sort();
    results.sort();
    assert_eq!(computes, results, "{text}");
    true
}

fn confirm(kind: &str, texts: impl Iterator<Item = String>) {
    let answers: Vec<bool> = texts.map(|text| is_confirmed(&text)).collect();
    let confirmed = answers.iter().filter(|&&answered| answered).count();
    println!(
        "NuSMV confirmed {confirmed} of {} {kind}; the rest were refused or took it over a second",
        answers.len()
    );
    assert!(2 * confirmed > answers.len());
}

#[test]
#[ignore = "needs NuSMV"]
fn nusmv_agrees_on_exported_projects() {
    confirm(
        "exported projects",
        sound_projects(200).map(|(model, _)| export::smv::write(&model).unwrap().text),
    );
}

#[test]
#[ignore = "needs NuSMV"]
fn nusmv_agrees_on_exported_projects_with_data() {
    let export = |seed| {
        export::smv::write(&super::machines_of(&super::extended::project(seed)).0).unwrap().text
    };
    confirm("exported projects with data", seeds(60).map(export));
}

#[test]
#[ignore = "needs NuSMV"]
fn nusmv_agrees_on_random_programs() {
    confirm("programs", seeds(500).map(|seed| program(seed, false)));
}

#[test]
#[ignore = "needs NuSMV"]
fn nusmv_agrees_on_values() {
    confirm("tables of values", seeds(500).map(value_table));
}
