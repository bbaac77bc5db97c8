//! Random projects keep their counts and verdicts when they are written out and read again.

use super::random::{Logic, project};
use super::{check_text, seeds};
use crate::check::Outcome;
use crate::export;
use crate::import::Format;
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::{Network, Verdict};

/// The random projects that have no error, each with its outcome.
pub fn sound_projects(count: u64) -> impl Iterator<Item = (Network, Outcome)> {
    seeds(count).filter_map(|seed| {
        let text = project(seed, [Logic::Ctl, Logic::Ltl, Logic::Everything][seed as usize % 3]);
        let Content::Machines(model) =
            cxl::read(Origin::Text(&text), &Overrides::default()).content
        else {
            panic!("{text}")
        };
        Some((model, check_text(Format::Cxl, &text))).filter(|(_, outcome)| !outcome.has_errors())
    })
}

/// Returns how many verdicts were compared.
fn compare(original: &Outcome, format: Format, text: &str, left_out: usize) -> usize {
    let copy = check_text(format, text);
    let states =
        |outcome: &Outcome| outcome.size.as_ref().map(|size| (size.states.clone(), size.depth));
    assert_eq!(states(original), states(&copy), "{text}\n{:#?}", copy.notices);
    assert_eq!(copy.answers.len() + left_out, original.answers.len(), "{text}");
    for answer in &copy.answers {
        let verdict = original
            .answers
            .iter()
            .find(|original_answer| original_answer.name == answer.name)
            .unwrap()
            .verdict;
        assert!(
            verdict == answer.verdict || verdict == Verdict::Unknown,
            "{}\n{text}",
            answer.name
        );
    }
    copy.answers.len()
}

#[test]
fn smv_keeps_counts_and_verdicts() {
    let round_trip = |(model, outcome): (Network, Outcome)| {
        let export = export::smv::write(&model).unwrap();
        compare(&outcome, Format::Smv, &export.text, export.warnings.len())
    };
    assert!(sound_projects(300).map(round_trip).sum::<usize>() > 1000);
}

#[test]
fn flat_cxl_keeps_counts_and_verdicts() {
    assert!(
        sound_projects(300)
            .map(|(model, outcome)| compare(&outcome, Format::Cxl, &cxl::write(&model), 0))
            .sum::<usize>()
            > 1000
    );
}
