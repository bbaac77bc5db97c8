//! Random projects keep their counts and verdicts in `.csm`, and on the way back.

use std::path::Path;

use rayon::prelude::*;

use super::random::{Logic, project};
use super::{check_reading, extended, random_timers, seeds};
use crate::base::{Diagnostics, FileId};
use crate::check::Outcome;
use crate::lang::{Origin, Overrides, convert, cxl, format_source, parse_source};
use crate::model::Notation;

fn file_name(text: &str) -> &'static str {
    if text.starts_with('<') { "m.cxl" } else { "m.csm" }
}

pub fn converted(text: &str, notation: Notation) -> String {
    let mut diagnostics = Diagnostics::default();
    let root = parse_source(FileId::default(), file_name(text), text, &mut diagnostics);
    assert!(!diagnostics.has_errors(), "{text}");
    convert::write(root.unwrap(), &[], notation)
}

/// Reads and checks a project in either notation.
pub fn checked(text: &str) -> Outcome {
    check_reading(cxl::read(
        Origin::Unsaved(Path::new(file_name(text)), text),
        &Overrides::default(),
    ))
}

fn summary(text: &str) -> String {
    let outcome = checked(text);
    let verdicts = outcome.answers.iter().map(|answer| (&answer.name, answer.verdict));
    let size = outcome.size.as_ref().map(|size| (&size.states, &size.deadlocks, size.depth));
    format!("{} {size:?} {:?}", outcome.has_errors(), verdicts.collect::<Vec<_>>())
}

#[test]
fn both_notations_have_the_same_counts_and_verdicts() {
    seeds(150).into_par_iter().for_each(|seed| {
        let original = match seed % 5 {
            0 => extended::project(seed),
            1 => random_timers::timed_project(seed),
            remainder => {
                project(seed, [Logic::Ctl, Logic::Ltl, Logic::Everything][remainder as usize - 2])
            }
        };
        let csm = converted(&original, Notation::Csm);
        let back = converted(&csm, Notation::Cxl);
        let expected = summary(&original);
        for text in [&csm, &back] {
            assert_eq!(summary(text), expected, "{original}\n{text}\n{:?}", checked(text).notices);
            let formatted = format_source(
                FileId::default(),
                file_name(text),
                text,
                &mut Diagnostics::default(),
            );
            assert_eq!(formatted.as_ref(), Some(text));
        }
    });
}
