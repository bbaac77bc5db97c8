//! Random machines, written as diagrams and read back.

use super::random::{Logic, project};
use super::{check_text, machines_of, seeds};
use crate::export;
use crate::import::diagram::{Demand, Notation};
use crate::import::{Format, diagram};
use crate::lang::Origin;

#[test]
fn a_diagram_keeps_counts_and_verdicts() {
    let gist = |text: &str| {
        let outcome = check_text(Format::Cxl, text);
        let verdicts: Vec<_> = outcome
            .answers
            .iter()
            .map(|own| (own.name.clone(), own.verdict, own.needs_fair_choice))
            .collect();
        (outcome.size.map(|own| (own.all_states, own.states, own.deadlocks, own.depth)), verdicts)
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
        let (back, diagnostics) =
            diagram::translate("m", &[(Origin::Text(&diagram), notation)], &[], Demand::Possible);
        let back = back.unwrap_or_else(|| panic!("seed {seed}: {diagram}\n{diagnostics:#?}"));
        assert_eq!(gist(&back), gist(&text), "seed {seed}:\n{text}\n{diagram}\n{back}");
    }
}
