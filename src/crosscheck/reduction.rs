//! Compares checks with and without reduction, and the number of classes with that of a naive
//! partition refinement.

use std::collections::{BTreeMap, BTreeSet};

use super::machines::check_counterexample;
use super::random::{Logic, TestRng, project};
use super::reference_graph::ReferenceGraph;
use super::{check_text, machines_of, options, seeds};
use crate::base::limits::Limits;
use crate::check::{Outcome, check_reduced};
use crate::engine::bdd::Strategy;
use crate::engine::reduce::{
    Equivalence, ReducedClasses, ReductionRequest, SignalsOnly, product_model, reduce,
};
use crate::import::Format;
use crate::lang::cxl;
use crate::model::{Atom, Network, SignalId, Verdict};

/// A random model. Two seeds in three define phases, which are then kept even if they merge no states.
pub fn with_phases(seed: u64) -> String {
    let text =
        project(seed, [Logic::Ctl, Logic::Ctl, Logic::Ltl, Logic::Everything][seed as usize % 4]);
    let mut rng = TestRng::new(seed);
    let mut left: Vec<String> =
        (0..text.matches("<machine ").count()).map(|id| format!("M{id}")).collect();
    let mut phases = String::new();
    for number in 0..(seed % 3) * 3 / 2 {
        let members: Vec<String> = (0..(1 + rng.below(2)).min(left.len()))
            .map(|_| left.remove(rng.below(left.len())))
            .collect();
        phases += &format!(r#"<phase name="P{number}" machines="{}"/>"#, members.join(" "));
        left.push(format!("P{number}"));
    }
    // Fewer properties leave more to hide.
    let is_kept = |line: &&str| {
        !line.starts_with("<property") && !line.starts_with("<exclusive") || rng.one_in(4)
    };
    text.lines()
        .filter(is_kept)
        .collect::<Vec<_>>()
        .join("\n")
        .replace("</cxl>", &(phases + "</cxl>"))
}

fn errors_and_verdicts(outcome: &Outcome) -> (Vec<&String>, Vec<(&String, Verdict, bool)>) {
    let answers = outcome
        .answers
        .iter()
        .map(|answer| (&answer.name, answer.verdict, answer.vacuous.is_some()));
    (outcome.errors().map(|error| &error.diagnostic.message).collect(), answers.collect())
}

#[test]
fn reduction_changes_no_verdict_of_a_model_with_data() {
    for seed in seeds(60) {
        let text = super::extended::project(seed)
            .replace("</cxl>", r#"<phase name="P" machines="M0"/></cxl>"#);
        let (model, sources) = machines_of(&text);
        let reduced =
            check_reduced(&model, &sources, &options(vec![Strategy::first()]), &Limits::default());
        assert_eq!(
            errors_and_verdicts(&reduced),
            errors_and_verdicts(&check_text(Format::Cxl, &text)),
            "seed {seed}\n{text}"
        );
    }
}

#[test]
fn reduction_changes_no_verdict() {
    let (mut reduced_verdicts, mut lifted_loops, mut merges) = (0, 0, 0);
    for seed in seeds(800) {
        let text = with_phases(seed);
        let (model, sources) = machines_of(&text);
        let unreduced = check_text(Format::Cxl, &text);
        let reduced =
            check_reduced(&model, &sources, &options(vec![Strategy::first()]), &Limits::default());
        assert_eq!(
            errors_and_verdicts(&reduced),
            errors_and_verdicts(&unreduced),
            "seed {seed}\n{text}"
        );
        let graph = ReferenceGraph::of(&model);
        for (answer, expected) in
            reduced.answers.iter().zip(&unreduced.answers).filter(|pair| pair.0.unreduced.is_none())
        {
            reduced_verdicts += 1;
            assert_eq!(answer.counterexamples.is_empty(), answer.verdict != Verdict::Fails);
            let Some(property) =
                model.properties.iter().find(|property| property.name == answer.name)
            else {
                continue;
            };
            for (lifted, direct) in
                answer.counterexamples.iter().zip(&expected.counterexamples).take(1)
            {
                if direct.trace.loop_to.is_none()
                    && lifted.shows == direct.shows
                    && !property.formula.depends_on_fairness()
                {
                    assert!(
                        lifted.trace.loop_to.is_some()
                            || lifted.trace.inputs.len() == direct.trace.inputs.len(),
                        "seed {seed}"
                    );
                }
                if graph.moves.len() <= 400 {
                    lifted_loops += usize::from(
                        check_counterexample(&graph, lifted, property, seed) == "lasso",
                    );
                }
            }
        }
        let rows = reduced.reduction.iter().flat_map(|summary| &summary.rows);
        merges += rows.filter(|row| row.name != "last" && row.before > row.after.into()).count();
    }
    assert!(
        reduced_verdicts > 1000 && lifted_loops > 20 && merges > 100,
        "{reduced_verdicts} {lifted_loops} {merges}"
    );
}

fn count_classes(model: &Network, kept: &BTreeSet<SignalId>) -> usize {
    let graph = ReferenceGraph::of(model);
    let observation = |state: usize| {
        let nodes = model.machines.iter().zip(&graph.states[state]);
        let emitted = nodes.flat_map(|(machine, &node)| &machine.nodes[node].emits);
        let emitted: BTreeSet<_> = emitted.filter(|signal| kept.contains(signal)).collect();
        (emitted, graph.is_deadlock(state), graph.is_terminated(state))
    };
    let mut classes = vec![0; graph.states.len()];
    loop {
        let mut numbers = BTreeMap::new();
        let class = |state: usize| {
            let leaving = graph.moves.iter().filter(|step| step.from == state);
            let successors: BTreeSet<_> =
                leaving.map(|step| (&step.inputs, classes[step.to])).collect();
            let next = numbers.len();
            *numbers.entry((classes[state], observation(state), successors)).or_insert(next)
        };
        let finer: Vec<usize> = (0..classes.len()).map(class).collect();
        if finer == classes {
            return numbers.len();
        }
        classes = finer;
    }
}

/// Returns how many verdicts the written product shares with the original.
fn compare_written(
    original: &Outcome,
    written: &Network,
    left_out: usize,
    seed: u64,
) -> (Outcome, usize) {
    let text = cxl::write(written);
    let copy = check_text(Format::Cxl, &text);
    assert!(!copy.has_errors(), "seed {seed}\n{text}\n{:?}", copy.notices);
    assert!(
        copy.answers.is_empty() || copy.answers.len() + left_out + 1 >= original.answers.len(),
        "seed {seed}"
    );
    for answer in &copy.answers {
        let expected = original.answers.iter().find(|other| other.name == answer.name).unwrap();
        assert_eq!(answer.verdict, expected.verdict, "seed {seed}: {}\n{text}", answer.name);
    }
    let shared = copy.answers.len();
    (copy, shared)
}

#[test]
fn classes_and_written_products_are_right() {
    let (limits, capacity, mut shared) = (Limits::default(), [10_000, 100_000], [0, 0]);
    for seed in seeds(400) {
        let text = with_phases(seed);
        let ((model, _), original) = (machines_of(&text), check_text(Format::Cxl, &text));
        if original.has_errors() {
            continue;
        }
        let mut rng = TestRng::new(seed);
        let asked: Vec<Atom> =
            model.signal_ids().filter(|_| rng.one_in(2)).map(Atom::Signal).collect();
        let rewritten = SignalsOnly::new(&model, &asked);
        let mut reduced = reduce(
            &rewritten,
            &ReductionRequest::new(rewritten.asked.clone(), Equivalence::Strong),
            &limits,
        )
        .unwrap();
        let quotient = reduced.finish(capacity, &limits).unwrap();
        assert_eq!(quotient.count, count_classes(&model, &rewritten.asked), "seed {seed}\n{text}");

        for (position, classes) in [
            None,
            Some(ReducedClasses {
                kept: rewritten.asked.clone(),
                classes: quotient.classes,
                equivalence: Equivalence::Strong,
            }),
        ]
        .into_iter()
        .enumerate()
        {
            let product = product_model(&rewritten, classes, capacity, &limits).unwrap();
            let left_out = product.warnings.len();
            let (copy, verdicts) =
                compare_written(&original, &product.into_project(), left_out, seed);
            let counts = |outcome: &Outcome| {
                outcome.size.clone().map(|size| (size.states, size.depth, size.deadlocks))
            };
            assert!(position == 1 || counts(&copy) == counts(&original), "seed {seed}");
            shared[position] += verdicts;
        }
    }
    assert!(shared[0] > 500 && shared[1] > 300, "{shared:?}");
}
