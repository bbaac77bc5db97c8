//! `compute` in every engine against a count on the listed steps, and each run against its value.

use std::collections::BTreeSet;

use super::every_engine::{filled, outcomes, project};
use super::extended::{NumberedTransition, StateSpace, list};
use super::random::TestRng;
use super::{check_text, machines_of, seeds};
use crate::check::{AttainingRun, Steps};
use crate::export;
use crate::import::Format;
use crate::model::{Atom, Distance, Guard, Network};

/// Follows all runs from the first end at once, as the set of steps that each can take next.
fn count(model: &Network, graph: &StateSpace, distance: &Distance<Atom>) -> Steps {
    let [from, to] = distance.ends.each_ref().map(|end| {
        let holds =
            |step: &NumberedTransition| end.evaluate(&|&atom| graph.atom(model, atom, step));
        BTreeSet::from_iter((0..graph.steps.len()).filter(|&step| holds(&graph.steps[step])))
    });
    if distance.is_longest && (from.is_empty() || to.is_empty()) {
        return Steps::Undefined;
    }
    let mut present = from;
    for steps in 0..=graph.states.len() as u64 + 1 {
        if if distance.is_longest { present.is_subset(&to) } else { !present.is_disjoint(&to) } {
            return Steps::Exactly(steps);
        }
        let reached: BTreeSet<usize> =
            present.difference(&to).map(|&step| graph.steps[step].to).collect();
        present = (0..graph.steps.len())
            .filter(|&step| reached.contains(&graph.steps[step].from))
            .collect();
    }
    Steps::Infinite
}

fn check_run(
    model: &Network,
    graph: &StateSpace,
    [from, to]: &[Guard; 2],
    value: Steps,
    run: &AttainingRun,
) {
    let (trace, start) = (run.trace.unfolded(), run.start as usize);
    let mut steps = graph.steps_of(model, &trace);
    let holds = |end: &Guard, step: &NumberedTransition| {
        end.evaluate(&|&atom| graph.atom(model, atom, step))
    };
    // Where the run stops, the second end must hold whichever step follows.
    if trace.loop_to.is_none() {
        let last = &trace.states[trace.states.len() - 1];
        let leaving =
            graph.steps.iter().filter(|step| graph.states[step.from].shown(model) == *last);
        steps.extend(leaving.min_by_key(|step| holds(to, step)));
    }
    assert!(holds(from, steps[start]), "{run:?}");
    let looped = &steps[trace.loop_to.unwrap_or(steps.len())..];
    let arrival = steps[start..].iter().chain(looped).position(|step| holds(to, step));
    assert_eq!(
        arrival.map_or(Steps::Infinite, |steps| Steps::Exactly(steps as u64)),
        value,
        "{run:?}"
    );
    assert_eq!(trace.loop_to.is_some(), value == Steps::Infinite);
}

fn compare(text: &str, seed: u64, seen: &mut BTreeSet<String>) {
    let (model, sources) = machines_of(text);
    let Some(graph) = list(&model) else { return };
    let exported = check_text(Format::Smv, &export::smv::write(&model).unwrap().text);
    assert!(!exported.has_errors(), "{:?}", exported.notices);
    for (engine, outcome) in outcomes(&model, &sources, seed).into_iter().chain([("SMV", exported)])
    {
        assert!(engine == "SMV" || outcome.computes.len() == model.distances.len(), "{engine}");
        for computed in &outcome.computes {
            let distance = model.distance_named(&computed.name).unwrap();
            let Ok(value) = computed.steps else {
                assert!(["slices", "zones"].contains(&engine), "{engine}: {computed:?}");
                continue;
            };
            assert_eq!(value, count(&model, &graph, distance), "{engine}: {}", distance.text);
            let is_attained = matches!(value, Steps::Exactly(_))
                || distance.is_longest && value == Steps::Infinite;
            assert_eq!(computed.run.is_some(), is_attained && engine != "SMV", "{engine}");
            computed
                .run
                .iter()
                .for_each(|run| check_run(&model, &graph, &distance.ends, value, run));
            let value = if let Steps::Exactly(steps) = value {
                Steps::Exactly(steps.min(2))
            } else {
                value
            };
            seen.extend([engine.to_owned(), format!("{} {value:?}", distance.is_longest)]);
        }
    }
}

#[test]
fn every_engine_counts_the_steps_and_shows_a_run_of_that_length() {
    let mut seen = BTreeSet::new();
    for seed in seeds(25) {
        let mut rng = TestRng::new(seed);
        let shapes = [
            r#"min="@ * @" to="@""#,
            r#"max="@" to="@""#,
            r##"min="#" to="# * #""##,
            r##"max="#" to="# + #""##,
            r##"max="#" to="#""##,
        ];
        let claims = shapes.map(|shape| format!("<compute {}/>\n", filled(&mut rng, shape)));
        let text = project(&mut rng, &claims.concat());
        let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            compare(&text, seed, &mut seen)
        }));
        assert!(compared.is_ok(), "seed {seed}:\n{text}");
    }
    assert_eq!(seen.len(), 5 + 9, "{seen:?}");
}
