//! Random formulas are printed, and each text must read back as the same formula.

use super::random::{Logic, TestRng, project};
use super::reference_graph::combinations;
use super::{machines_of, seeds};
use crate::base::{Diagnostics, FileId};
use crate::import::smv;
use crate::lang::cxl::resolve_formula;
use crate::lang::syntax::parse_formula;
use crate::lang::xml::Text;
use crate::lang::{Content, Origin, Overrides};
use crate::model::program::{ExprId, Program};
use crate::model::semantics::ProgramStep;
use crate::model::value::ProgramValue;
use crate::model::{Formula, Operator, Spelling};

/// A junction of one operand is printed as that operand.
fn without_lone_junctions<A: Clone>(formula: &Formula<A>) -> Formula<A> {
    match formula {
        Formula::Apply(Operator::And | Operator::Or, only) if only.len() == 1 => {
            without_lone_junctions(&only[0])
        }
        Formula::Apply(operator, operands) => {
            Formula::Apply(*operator, operands.iter().map(without_lone_junctions).collect())
        }
        atom => atom.clone(),
    }
}

#[test]
fn cxl_formulas_read_back() {
    for seed in seeds(300) {
        let (model, _) = machines_of(&project(seed, Logic::Everything));
        for formula in model.properties.iter().map(|property| &property.formula) {
            let explicit = Spelling { is_explicit: true, ..Spelling::default() };
            for text in
                [model.text(formula), formula.spelled(explicit, &|atom| model.atom_text(atom))]
            {
                let (tree, mut diagnostics) =
                    (parse_formula(&text).expect(&text), Diagnostics::default());
                let read = resolve_formula(
                    &model,
                    Text::verbatim(&text, FileId::default(), 0),
                    tree,
                    &mut diagnostics,
                );
                assert!(!diagnostics.has_errors(), "seed {seed}: {text}");
                assert_eq!(
                    without_lone_junctions(&read),
                    without_lone_junctions(formula),
                    "seed {seed}: {text}"
                );
            }
        }
    }
}

const MODEL: &str = "MODULE main VAR a : boolean; b : boolean; \"c  --d\" : boolean;";

fn smv_formula(rng: &mut TestRng, depth: usize, prefixes: &[&str], is_ltl: bool) -> String {
    if depth == 0 {
        let atoms = [
            "a",
            "b",
            "\"c  --d\"",
            "!(a)",
            "(a?b:!b)",
            "((a)xor(b))",
            "((a = TRUE) & (b))",
            "((a)in{b})",
        ];
        return rng.one_of(&atoms).to_owned();
    }
    let [left, right] = [(); 2].map(|()| {
        let depth = depth - 1 - rng.below(depth).min(1);
        let text = smv_formula(rng, depth, prefixes, is_ltl);
        if rng.one_in(3) && !is_ltl { text } else { format!("({text})") }
    });
    match rng.below(5) {
        0 | 1 => format!("{} {left}", rng.one_of(prefixes)),
        2 if is_ltl => format!("{left} {} {right}", rng.one_of(&["U", "V", "S", "T", "U [1, 2]"])),
        2 => format!(
            "{} [{left} {} {right}]",
            rng.one_of(&["A", "E"]),
            rng.one_of(&["U", "BU 1..2"])
        ),
        _ => format!("{left} {} {right}", rng.one_of(&["&", "|", "xor", "xnor", "->", "<->"])),
    }
}

fn read_given(text: &str) -> Program {
    let overrides = Overrides { formulas: Some(vec![text.to_owned()]), ..Overrides::default() };
    let reading = smv::read(Origin::Text(MODEL), &overrides);
    let Content::Program(program) = reading.content else {
        panic!("{text}\n{:#?}", reading.diagnostics)
    };
    program
}

/// With a truth table for each largest part that has only Boolean operators.
fn tabulated(program: &Program, formula: &Formula<ExprId>) -> Formula<Vec<bool>> {
    match formula {
        Formula::Apply(operator, operands)
            if formula.any(&|part| part.operator().is_some_and(|inner| !inner.is_boolean())) =>
        {
            Formula::Apply(
                *operator,
                operands.iter().map(|operand| tabulated(program, operand)).collect(),
            )
        }
        _ => {
            let states =
                combinations((0..3).map(|_| [false, true].map(ProgramValue::Truth).to_vec()));
            let value = |state: &Vec<ProgramValue>| {
                formula.evaluate(&|&id| ProgramStep::new(program, state, state).holds(id))
            };
            Formula::Atom(states.iter().map(value).collect())
        }
    }
}

#[test]
fn smv_formulas_and_their_parts_read_back() {
    let meaning = |program: &Program, mut formula: &Formula<ExprId>| {
        while let Formula::Apply(Operator::AllPaths, path) = formula {
            formula = &path[0];
        }
        tabulated(program, formula)
    };
    for seed in seeds(200) {
        let (rng, is_ltl) = (&mut TestRng::new(seed), seed % 2 == 0);
        let prefixes: &[&str] = match is_ltl {
            true => &["!", "X", "F", "G", "F [1, 2]", "G [0, 2]", "Y", "Z", "H", "O", "O [1, 2]"],
            false => &["!", "AX", "EX", "AF", "EF", "AG", "EG", "EBF 1..2", "ABG 0..2"],
        };
        let written = smv_formula(rng, 3, prefixes, is_ltl);
        let program = read_given(&written);
        let spec = &program.specs[0];
        let mut pending = vec![&spec.property.formula];
        while let Some(part) = pending.pop() {
            pending.extend(part.operands());
            let spelling = Spelling {
                is_smv: true,
                is_explicit: rng.one_in(2),
                joins_quantifiers: rng.one_in(2),
                ..Spelling::default()
            };
            let text = part.spelled(spelling, &|atom| spec.atoms[atom].clone());
            let again = read_given(&text);
            assert_eq!(
                meaning(&again, &again.specs[0].property.formula),
                meaning(&program, part),
                "{written}\n{text}"
            );
        }
    }
}
