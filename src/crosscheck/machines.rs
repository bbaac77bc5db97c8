//! Random CXL projects without data. The engine's counts, errors and verdicts are compared with the
//! oracle's, and each trace must refute its property.

use std::collections::BTreeMap;

use super::oracle::starts_fair_run;
use super::random::{Logic, TestRng, project};
use super::reference_graph::ReferenceGraph;
use super::{check_every_way, seeds};
use crate::check::{Counterexample, PropertyResult, Shows, Subject};
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::semantics::NetworkReplay;
use crate::model::{Atom, Fairness, Formula, NO_FAULT, Network, Operator, Property, Verdict};
use crate::system::lower_machines;

/// How often each kind of case came up, so that a test cannot pass by meeting none.
type CaseCounts = BTreeMap<&'static str, usize>;

fn compare(logic: Logic, models: u64, needed: &[&str]) {
    let mut seen = CaseCounts::new();
    for seed in seeds(models) {
        let text = project(seed, logic);
        let reading = cxl::read(Origin::Text(&text), &Overrides::default());
        let Content::Machines(model) = &reading.content else {
            panic!("{text}\n{:#?}", reading.diagnostics)
        };
        let graph = ReferenceGraph::of(model);
        if graph.moves.len() <= 400 {
            let subject = Subject {
                system: &lower_machines(model),
                model: &NetworkReplay { model },
                sources: &reading.sources,
            };
            let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                compare_one(model, &graph, subject, seed, &mut seen)
            }));
            assert!(compared.is_ok(), "seed {seed}:\n{text}");
        }
    }
    for kind in needed {
        assert!(seen.contains_key(kind), "no case of {kind} in {seen:?}");
    }
}

fn compare_one(
    model: &Network,
    graph: &ReferenceGraph<'_>,
    subject: Subject<'_>,
    seed: u64,
    seen: &mut CaseCounts,
) {
    let mut see = |kind: &'static str| *seen.entry(kind).or_default() += 1;
    let outcome = check_every_way(subject, seed);
    let error = outcome.errors().next().map(|error| error.diagnostic.message.as_str());
    let states = 0..graph.states.len();
    let has_fault = graph.moves.iter().any(|step| step.is_fault);
    if states.clone().any(|state| graph.moves.iter().all(|step| step.from != state)) {
        see("unmet assumption");
        return assert!(error.unwrap().contains("no inputs meet"));
    } else if !has_fault
        && starts_fair_run(states.len(), &graph.steps(Fairness::Strong)).contains(&false)
    {
        see("no fair run");
        return assert!(error.unwrap().contains("no run is fair"));
    }
    assert_eq!(error, None);
    let size = outcome.size.as_ref().unwrap();
    assert_eq!(size.states, Some(states.len().into()));
    assert_eq!(size.depth, graph.distances().into_iter().max().map(|depth| depth as u64));
    assert_eq!(
        size.deadlocks,
        Some(states.filter(|&state| graph.is_deadlock(state)).count().into())
    );

    let (built_in, answers): (Vec<&PropertyResult>, Vec<&PropertyResult>) =
        outcome.answers.iter().partition(|answer| answer.name == NO_FAULT);
    assert_eq!(built_in.iter().any(|answer| answer.verdict == Verdict::Fails), has_fault);
    assert_eq!(answers.len(), model.properties.len());
    for (answer, property) in answers.into_iter().zip(&model.properties) {
        if has_fault {
            see("fault");
            assert_ne!(answer.verdict, Verdict::Holds);
        } else {
            compare_verdict(graph, answer, property, &mut see);
        }
        assert_eq!(
            answer.counterexamples.is_empty(),
            answer.verdict != Verdict::Fails,
            "{answer:?}"
        );
        for counterexample in &answer.counterexamples {
            see(check_counterexample(graph, counterexample, property, seed));
        }
        if let (Some(first), Some(distance)) =
            (answer.counterexamples.first(), nearest_violation(graph, property))
        {
            assert!(has_fault || first.trace.inputs.len() == distance, "{answer:?}");
        }
    }
}

fn compare_verdict(
    graph: &ReferenceGraph<'_>,
    answer: &PropertyResult,
    property: &Property<Atom>,
    see: &mut impl FnMut(&'static str),
) {
    let failing = |fairness: Fairness| {
        graph.holds(&property.formula, fairness)[..graph.initial]
            .iter()
            .filter(|&&holds| !holds)
            .count()
    };
    let failing_starts = failing(property.fairness);
    assert_eq!(
        answer.verdict,
        if failing_starts == 0 { Verdict::Holds } else { Verdict::Fails },
        "{answer:?}"
    );
    see(if failing_starts == 0 { "holds" } else { "fails" });
    let only_some = (1..graph.initial).contains(&failing_starts).then(|| failing_starts.into());
    assert_eq!(
        answer.failing_starts.as_ref().map(|starts| starts.failing.clone()),
        only_some,
        "{answer:?}"
    );
    let needs_fair_choice =
        failing_starts == 0 && property.fairness == Fairness::Strong && failing(Fairness::None) > 0;
    assert_eq!(answer.needs_fair_choice, needs_fair_choice, "{answer:?}");
    if needs_fair_choice {
        see("needs fair choice");
    }
    let premises = property.formula.premises();
    let never = |premise: &&Formula<Atom>| !graph.holds(premise, property.fairness).contains(&true);
    assert_eq!(
        answer.vacuous.is_some(),
        failing_starts == 0 && !premises.is_empty() && premises.iter().all(never),
        "{answer:?}"
    );
}

/// For `AG p` without temporal operators in `p`, the distance of the nearest state that breaks it.
fn nearest_violation(graph: &ReferenceGraph<'_>, property: &Property<Atom>) -> Option<usize> {
    let Formula::Apply(Operator::AllPaths, path) = &property.formula else { return None };
    let Formula::Apply(Operator::Globally(None), body) = &path[0] else { return None };
    if body[0].any(&|part| matches!(part, Formula::Apply(operator, _) if !operator.is_boolean())) {
        return None;
    }
    let distances = graph.distances();
    let breaks = |step: &&super::reference_graph::ReferenceStep| {
        !body[0].evaluate(&|atom| graph.atom(atom, step))
    };
    let nearest = graph.moves.iter().filter(breaks).map(|step| distances[step.from]).min();
    // With inputs in it the trace also has the step that breaks it.
    let same_in_every_step = graph
        .moves
        .windows(2)
        .all(|pair| pair[0].from != pair[1].from || breaks(&&pair[0]) == breaks(&&pair[1]));
    nearest.filter(|_| {
        same_in_every_step && !property.text.contains("i0") && !property.text.contains("i1")
    })
}

/// Checks that the trace refutes the property by itself, and says what kind of trace it is.
pub fn check_counterexample(
    graph: &ReferenceGraph<'_>,
    Counterexample { trace, shows }: &Counterexample,
    property: &Property<Atom>,
    seed: u64,
) -> &'static str {
    let mut moves = graph.moves_of(trace);
    assert!(moves.iter().all(|step| !step.is_fault));
    if *shows == Shows::StateAtFault {
        return "state at fault";
    }
    if let Some(start) = trace.loop_to {
        assert!(!graph.holds_on_lasso(&property.formula, &moves, start), "{property:?} {trace:?}");
        let is_taken = |step: &super::reference_graph::ReferenceStep| {
            moves[start..].iter().any(|taken| {
                (taken.from, &taken.inputs, taken.to) == (step.from, &step.inputs, step.to)
            })
        };
        let mut possible = graph
            .moves
            .iter()
            .filter(|step| moves[start..].iter().any(|taken| taken.from == step.from));
        assert!(property.fairness != Fairness::Global || possible.all(is_taken), "{trace:?}");
        return "lasso";
    }
    // Every extension of a finite counterexample must refute the property. Try a random one.
    let start = graph.close_loop_at_random(
        &mut moves,
        *graph.states_of(trace).last().unwrap(),
        &mut TestRng::new(seed),
    );
    assert!(!graph.holds_on_lasso(&property.formula, &moves, start), "{property:?} {trace:?}");
    "finite trace"
}

const USUAL: [&str; 5] = ["holds", "fails", "lasso", "finite trace", "needs fair choice"];

#[test]
fn ctl_agrees_with_the_oracle() {
    compare(
        Logic::Ctl,
        400,
        &[&USUAL[..], &["state at fault", "fault", "unmet assumption", "no fair run"]].concat(),
    );
}

#[test]
fn ltl_agrees_with_the_oracle() {
    compare(Logic::Ltl, 180, &USUAL);
}

#[test]
fn recurrences_agree_with_the_oracle() {
    compare(Logic::Recurrences, 150, &["holds", "fails", "lasso", "needs fair choice"]);
}

#[test]
fn the_other_logics_agree_with_the_oracle() {
    compare(Logic::Everything, 180, &USUAL);
}

#[test]
fn a_fault_that_is_never_reached_does_not_count_in_a_backward_search() {
    let (model, sources) = super::machines_of(
        r#"<cxl><input name="i"/><machine name="M" otherwise="error"><node name="A"/><node name="B"/>
        <edge from="A" to="A"/><edge from="B" to="A" guard="i"/></machine><deadlock check="false"/></cxl>"#,
    );
    let subject = Subject {
        system: &lower_machines(&model),
        model: &NetworkReplay { model: &model },
        sources: &sources,
    };
    assert_eq!(check_every_way(subject, 0).answers[0].verdict, Verdict::Holds);
}
