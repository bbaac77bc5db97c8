//! Named edges in every engine: verdicts against the oracle, and each trace against the listed steps.

use std::collections::BTreeSet;

use super::every_engine::{filled, outcomes, project};
use super::extended::{StateSpace, list, one_recorded_run};
use super::random::TestRng;
use super::{check_text, machines_of, seeds};
use crate::base::limits::Limits;
use crate::export;
use crate::import::Format;
use crate::model::semantics::{Semantics, Trace, replay_of};
use crate::model::{EdgeFairness, Fairness, Network, Verdict};
use crate::simulate::simulate;

const SHAPES: [&str; 7] = [
    "G (# -> F #)",
    "G (# -> X !#)",
    "F G #",
    "G (@ -> F @)",
    "G F @",
    "G !(# * #)",
    "AG (@ -> diamond(#, @))",
];

/// Each strongly fair edge that is enabled in the loop is shown in it.
fn assert_fair(model: &Network, graph: &StateSpace, trace: &Trace) {
    let Some(start) = trace.loop_to else { return };
    for step in &graph.steps_of(model, trace)[start..] {
        let state = &graph.states[step.from];
        let configuration = Semantics::new(model).configuration(state, &step.inputs);
        for (id, machine) in model.machine_ids().zip(&model.machines) {
            for position in configuration.enabled(id).unwrap() {
                let edge = &machine.nodes[state.nodes[id.index()]].edges[position];
                let label =
                    model.edge_label(id, edge).filter(|_| edge.fairness == EdgeFairness::Strong);
                let mut shown = trace.edges[start..].iter().flatten();
                assert!(label.is_none_or(|label| shown.any(|shown| **shown == label)), "{trace:?}");
            }
        }
    }
}

fn compare(text: &str, seed: u64, seen: &mut BTreeSet<String>) {
    let (model, sources) = machines_of(text);
    let Some(graph) = list(&model) else { return };
    let expected = model.properties.iter();
    let expected = Vec::from_iter(
        expected.map(|property| graph.holds(&model, &property.formula, property.fairness)),
    );
    let exported = check_text(Format::Smv, &export::smv::write(&model).unwrap().text);
    assert!(!exported.has_errors(), "{:?}", exported.notices);
    for (engine, outcome) in outcomes(&model, &sources, seed).into_iter().chain([("SMV", exported)])
    {
        for answer in outcome.answers.iter().filter(|answer| answer.verdict != Verdict::Unknown) {
            let Some(at) =
                model.properties.iter().position(|property| property.name == answer.name)
            else {
                continue;
            };
            let property = &model.properties[at];
            assert_eq!(
                answer.verdict == Verdict::Holds,
                expected[at],
                "{engine}: {}",
                property.text
            );
            seen.insert(format!("{engine}: {:?}", answer.verdict));
            for run in
                answer.counterexamples.iter().filter(|run| engine != "SMV" && run.is_complete())
            {
                let trace = run.trace.unfolded();
                graph.steps_of(&model, &trace);
                if !property.text.starts_with('A') {
                    assert!(
                        graph.is_refuted_by(&model, &property.formula, &trace),
                        "{engine}: {}: {trace:?}",
                        property.text
                    );
                }
                let followed = replay_of(&model).follow(&trace);
                assert_eq!((followed.divergence, &followed.trace.edges), (None, &trace.edges));
                if property.fairness == Fairness::Strong {
                    assert_fair(&model, &graph, &trace);
                    assert_eq!(followed.unfairness, None);
                }
            }
        }
    }
    let unwatched = Network { properties: Vec::new(), ..model.clone() };
    for model in [&model, &unwatched] {
        let simulation = simulate(model, &one_recorded_run(seed), &Limits::default(), &|_, _| {});
        graph.steps_of(model, &simulation.recording.unwrap());
        if let Some(violation) = simulation.violation {
            let broken =
                model.properties.iter().position(|property| property.name == violation.property);
            assert!(!expected[broken.unwrap()], "{violation:?}");
            seen.extend(violation.message.contains("is taken").then(|| "simulated".to_owned()));
        }
    }
}

#[test]
fn every_engine_takes_the_edges_that_it_shows() {
    let mut seen = BTreeSet::new();
    for seed in seeds(40) {
        let mut rng = TestRng::new(seed);
        let claims = SHAPES.map(|shape| {
            let fairness = rng.one_of(&["none", "strong", "strong"]);
            format!("<property fairness=\"{fairness}\" formula=\"{}\"/>\n", filled(&mut rng, shape))
        });
        let text = project(&mut rng, &claims.concat());
        let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            compare(&text, seed, &mut seen)
        }));
        assert!(compared.is_ok(), "seed {seed}:\n{text}");
    }
    assert_eq!(seen.len(), 13, "{seen:?}");
}
