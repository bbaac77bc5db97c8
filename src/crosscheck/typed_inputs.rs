//! Random models with typed inputs. Each is compared with the same model over constants, for each of
//! their values, and every engine with the reference semantics.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use rayon::prelude::*;

use super::every_engine::hold_to_the_reference;
use super::extended::{every_input, list};
use super::random::TestRng;
use super::{generated_c, machines_of, seeds};
use crate::model::semantics::{Semantics, State};
use crate::model::{Network, StepInputs};

const INPUTS: &str = r#"<input name="v" type="-1..3"/><input name="b" type="bool"/>"#;

/// A model whose code reads `v` and `b`, without their declarations and without the end of its root.
fn machines(rng: &mut TestRng, may_fault: bool) -> String {
    let schedule = rng.one_of(&["lockstep", "interleaved"]);
    let mut text = format!(
        r#"<cxl schedule="{schedule}"><function>int twice() {{ return 2 * v; }}</function>"#
    );
    let tests = [
        "v > 1",
        "v == 0",
        "v &lt;= x",
        "b",
        "!b",
        "v % 2 == 0",
        "v * v > x",
        "twice() > 3",
        "v + b == 3",
        "true",
    ];
    let actions = [
        "",
        "",
        "x = min(abs(v), 2);",
        "if (v > 1) x = 1 - min(x, 1);",
        "x = b;",
        "x = (x + 1) % 3;",
    ];
    for machine in 0..2 {
        _ = write!(text, "\n<machine name=\"M{machine}\"><var name=\"x\" min=\"0\" max=\"2\"/>");
        for node in 0..2 {
            let delay = rng.one_of(&["", "", "", r#"delay="3""#]);
            let entry = rng.one_of(&["", "", "", "if (v == 3) x = 0;"]);
            _ = write!(text, "<node name=\"n{node}\" {delay} entry=\"{entry}\"/>");
        }
        for position in 0..rng.one_of(&[1, 2, 3, 3, 4]) {
            let [from, to] = [position % 2, if position < 2 { 1 - position } else { rng.below(2) }];
            let guard = match rng.below(8) {
                0 => "else".to_owned(),
                1 => format!("{{{}}} * {{{}}}", rng.one_of(&tests), rng.one_of(&tests)),
                2 if may_fault => "{x / v == 0}".to_owned(),
                _ => format!("{{{}}}", rng.one_of(&tests)),
            };
            let action = if may_fault && rng.one_in(4) { "x = v;" } else { rng.one_of(&actions) };
            _ = write!(
                text,
                "\n<edge from=\"n{from}\" to=\"n{to}\" guard=\"{guard}\" do=\"{action}\"/>"
            );
        }
        text += "</machine>";
    }
    let assumption =
        rng.one_of(&["1", "1", "{v != M0.x}", "{v &lt; 2} + M1.n1", "{b} -> {v == 1}"]);
    format!("{text}\n<assume guard=\"{assumption}\"/>")
}

pub fn project(seed: u64) -> String {
    let mut rng = TestRng::new(seed);
    let mut text = machines(&mut rng, seed.is_multiple_of(4)) + INPUTS;
    for shape in [
        "G (# -> F @)",
        "G (# -> X @)",
        "G !(# * @)",
        "AG EF @",
        "G F # -> G F @",
        "AG (@ -> diamond(#, @))",
    ] {
        let formula =
            shape.replace('#', rng.one_of(&["{v > 2}", "{v == M0.x}", "{b}", "{v &lt; 0}"]));
        let formula =
            formula.replace('@', rng.one_of(&["M0.n1", "M1.n0", "{M0.x == 2}", "{M1.x &lt; 2}"]));
        let fairness = rng.one_of(&["none", "strong"]);
        _ = write!(text, "\n<property fairness=\"{fairness}\" formula=\"{formula}\"/>");
    }
    text + "</cxl>"
}

#[test]
fn a_typed_input_is_a_constant_that_each_step_picks_anew() {
    let steps = |model: &Network, state: &State, inputs: &StepInputs| -> HashSet<_> {
        let transitions = Semantics::new(model).transitions(state, inputs).into_iter();
        transitions.map(|step| (step.target, step.is_fault)).collect()
    };
    let mut compared = 0;
    for seed in seeds(12) {
        let text = machines(&mut TestRng::new(seed), false);
        let (model, _) = machines_of(&format!("{text}{INPUTS}</cxl>"));
        let Some(graph) = list(&model) else { continue };
        for inputs in every_input(&model) {
            let [v, b] = inputs.values[..] else { unreachable!() };
            let constants =
                format!(r#"><param name="v" value="{v}"/><param name="b" value="{b}"/>"#);
            let (fixed, _) = machines_of(&(text.replacen('>', &constants, 1) + "</cxl>"));
            for state in &graph.states {
                let expected = steps(&fixed, state, &StepInputs::default());
                assert_eq!(
                    steps(&model, state, &inputs),
                    expected,
                    "{state:?} with {inputs:?}\n{text}"
                );
                compared += expected.len();
            }
        }
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn every_engine_reads_typed_inputs() {
    let compare = |seed| hold_to_the_reference(&project(seed), seed);
    let seen: BTreeSet<String> = seeds(24).into_par_iter().flat_map(compare).collect();
    assert_eq!(seen.len(), 10, "{seen:?}");
}

#[test]
fn generated_c_reads_typed_inputs_and_refuses_other_values() {
    let compare = |seed| generated_c::compare(seed, &project(seed));
    assert!(seeds(9).into_par_iter().map(compare).sum::<usize>() > 0);
}
