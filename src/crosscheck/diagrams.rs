//! Random machines, written as diagrams and read back.

use std::path::Path;

use super::random::{Logic, project};
use super::{check_text, machines_of, seeds};
use crate::export;
use crate::import::diagram::{Notation, ScenarioMode};
use crate::import::{Format, diagram};
use crate::lang::{Content, Origin, Overrides, cxl};

#[test]
fn a_diagram_keeps_counts_and_verdicts() {
    let results = |text: &str| {
        let outcome = check_text(Format::Cxl, text);
        let verdicts: Vec<_> = outcome
            .answers
            .iter()
            .map(|answer| (answer.name.clone(), answer.verdict, answer.needs_fair_choice))
            .collect();
        (
            outcome.size.map(|size| (size.all_states, size.states, size.deadlocks, size.depth)),
            verdicts,
        )
    };
    for seed in seeds(240) {
        let mut text = project(seed, [Logic::Ctl, Logic::Ltl][seed as usize % 2]);
        if seed % 5 == 0 {
            let names = [
                ("n1", "'a<1>: #c; 100% \\n'"),
                ("n2", "end"),
                ("M1", "P[2]"),
                ("i0", "'é / [x]'"),
                ("i1", "after"),
            ];
            text = names.iter().fold(text, |text, (old, new)| text.replace(old, new));
        }
        let notation =
            [Notation::PlantUml, Notation::PlantUml, Notation::Mermaid, Notation::Markdown]
                [seed as usize / 2 % 4];
        let diagram = export::diagram::machines(&machines_of(&text).0, notation);
        let files = [(Origin::Text(&diagram), notation)];
        let translation = diagram::translate("m", &files, &[], ScenarioMode::Possible);
        let back = translation.text().unwrap_or_default();
        let reading = translation.read(Path::new("m"), &Overrides::default());
        let Content::Machines(model) = &reading.content else {
            panic!("seed {seed}: {diagram}\n{:#?}", reading.diagnostics)
        };
        // The tree and its text are one model.
        assert_eq!(cxl::write(model), cxl::write(&machines_of(&back).0), "seed {seed}");
        assert_eq!(results(&back), results(&text), "seed {seed}:\n{text}\n{diagram}\n{back}");
    }
}
