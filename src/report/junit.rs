//! JUnit XML: a suite for each file and a case for each property.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::errors_text;
use super::style::unpainted;
use super::text::answer_details;
use crate::check::{Outcome, PropertyResult};
use crate::model::Verdict;

fn problem(kind: NonSuccessKind, message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message).set_description(details);
    status
}

/// An undecided property is an error, not a skip, so that CI does not pass over it.
fn status(answer: &PropertyResult, outcome: &Outcome) -> TestCaseStatus {
    let (kind, summary) = match answer.verdict {
        verdict if verdict == answer.expected && answer.is_unexpected() => {
            (NonSuccessKind::Failure, "vacuous")
        }
        verdict if verdict == answer.expected => return TestCaseStatus::success(),
        Verdict::Unknown => (NonSuccessKind::Error, "unknown"),
        Verdict::Holds => (NonSuccessKind::Failure, "holds, but was expected to fail"),
        Verdict::Fails => (NonSuccessKind::Failure, "fails"),
    };
    problem(
        kind,
        &format!("{summary}: {}", answer.formula),
        &unpainted(&answer_details(answer, outcome.deadlocks(), None)),
    )
}

/// `time` is that of the whole job. Its properties are decided together, so each gets an equal share.
pub fn suite(outcome: &Outcome, time: Duration) -> TestSuite {
    let mut cases: Vec<(&str, TestCaseStatus)> = outcome
        .answers
        .iter()
        .map(|answer| (answer.name.as_str(), status(answer, outcome)))
        .collect();
    if let Some(first) = outcome.errors().next() {
        let all = errors_text(&outcome.notices, &outcome.file).unwrap_or_default();
        cases.push(("model", problem(NonSuccessKind::Error, &first.diagnostic.message, &all)));
    }
    let work = if outcome.is_unread() { "model" } else { "count" };
    cases.extend(
        outcome.why_uncounted().map(|why| (work, problem(NonSuccessKind::Error, &why, ""))),
    );
    let unfinished = outcome
        .computes
        .iter()
        .filter_map(|computed| Some((computed.name.as_str(), computed.unknown()?)));
    cases.extend(unfinished.map(|(name, why)| (name, problem(NonSuccessKind::Error, &why, ""))));
    for measure in outcome
        .solution
        .iter()
        .flat_map(|solved| &solved.measures)
        .filter(|measure| !measure.requirement.is_given())
    {
        let why = outcome.unsolved().find(|unsolved| unsolved.0 == measure.name);
        cases.push((
            &measure.name,
            why.map_or_else(TestCaseStatus::success, |(_, why)| {
                problem(NonSuccessKind::Error, why, "")
            }),
        ));
    }
    let mut suite = TestSuite::new(outcome.title());
    suite.set_time(time);
    outcome
        .solution
        .iter()
        .for_each(|solved| _ = suite.set_system_out(super::solution::text(solved)));
    let share = time.div_f64(cases.len().max(1) as f64);
    for (name, status) in cases {
        let mut case = TestCase::new(name, status);
        case.set_classname(outcome.title()).set_time(share);
        suite.add_test_case(case);
    }
    suite
}

pub fn document(suites: Vec<TestSuite>) -> String {
    let mut report = Report::new("csmv");
    report.set_time(suites.iter().filter_map(|suite| suite.time).sum());
    report.add_test_suites(suites);
    // XML forbids these two characters, and the writer does not remove them.
    report
        .to_string()
        .expect("writing to memory cannot fail")
        .replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}
