//! Phases with contexts, data and stuttering on random models: the number of classes against a plain
//! partition refinement, and the verdicts and runs against those of the unreduced model.

use std::collections::{BTreeMap, BTreeSet};

use super::extended::{self, StateSpace};
use super::random::TestRng;
use super::random_interleavings::interleaving;
use super::random_lines::{line, line_with_clocks};
use super::random_protocols::network_of_csm;
use super::{check_text, machines_of, options, seeds};
use crate::base::Sources;
use crate::base::limits::Limits;
use crate::check::compare::{CompareRequest, CompareTuning, ComparedFile, ComparedModel, compare};
use crate::check::{Engines, Options, Outcome, Subject, check, check_phases};
use crate::engine::bdd::Strategy;
use crate::engine::portfolio::{MemberKind, Schedule};
use crate::engine::reduce::{
    Equivalence, ReducedClasses, ReducingEngine, ReductionRequest, SignalsOnly, preserving,
    product_model, reduce,
};
use crate::import::Format;
use crate::lang::cxl;
use crate::model::semantics::{Semantics, replay_of};
use crate::model::{
    Atom, Formula, NO_DEADLOCK, Network, Notation, Operator, SignalId, StepInputs, Verdict,
    signals_in,
};
use crate::system::lower_machines;

/// The inputs of a step, and its target.
type Steps<'a> = Vec<Vec<(&'a Vec<SignalId>, usize)>>;

/// The states that steps within a class lead to, if `is_usable` allows them.
fn inert_closure(
    steps: &Steps<'_>,
    classes: &[usize],
    start: usize,
    is_usable: impl Fn(&Vec<SignalId>) -> bool,
) -> (BTreeSet<usize>, bool) {
    let inert = |state: usize| {
        let leaving = steps[state]
            .iter()
            .filter(|(inputs, to)| is_usable(inputs) && classes[*to] == classes[start]);
        Vec::from_iter(leaving.map(|step| step.1))
    };
    let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(state) = pending.pop() {
        pending.extend(reached.insert(state).then(|| inert(state)).into_iter().flatten());
    }
    let mut endless = reached.clone();
    while let Some(&stuck) =
        endless.iter().find(|&&state| inert(state).iter().all(|next| !endless.contains(next)))
    {
        endless.remove(&stuck);
    }
    (reached, !endless.is_empty())
}

fn count_classes(
    model: &Network,
    graph: &StateSpace,
    kept: &[Atom],
    equivalence: Equivalence,
) -> usize {
    let mut steps: Steps<'_> = vec![Vec::new(); graph.states.len()];
    graph.steps.iter().for_each(|step| steps[step.from].push((&step.inputs.raised, step.to)));
    let letters = BTreeSet::from_iter(graph.steps.iter().map(|step| &step.inputs.raised));
    let deadlocks = Vec::from_iter((0..steps.len()).map(|state| graph.is_deadlock(model, state)));
    let label = |state: usize| {
        let configuration =
            Semantics::new(model).configuration(&graph.states[state], &StepInputs::default());
        let ending = model.machines.iter().zip(&graph.states[state].nodes);
        let mut ending =
            ending.filter(|(machine, _)| machine.nodes.iter().any(|node| node.is_final));
        let kept =
            Vec::from_iter(kept.iter().map(|&atom| configuration.holds(&Formula::Atom(atom))));
        (kept, ending.all(|(machine, &node)| machine.nodes[node].is_final))
    };
    let numbered = |keys: Vec<String>| {
        let mut numbers = BTreeMap::new();
        let number = |key| {
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        };
        Vec::from_iter(keys.into_iter().map(number))
    };
    let mut classes =
        numbered((0..steps.len()).map(|state| format!("{:?}", label(state))).collect());
    loop {
        let strong = |state: usize| {
            format!(
                "{:?}",
                (
                    deadlocks[state],
                    BTreeSet::from_iter(steps[state].iter().map(|step| (step.0, classes[step.1])))
                )
            )
        };
        let stuttering = |state: usize| {
            let under = |letter: &&Vec<SignalId>| {
                let (reached, diverges) =
                    inert_closure(&steps, &classes, state, |inputs| inputs == *letter);
                let leaving =
                    reached.iter().flat_map(|&from| &steps[from]).filter(|step| step.0 == *letter);
                let exits = BTreeSet::from_iter(
                    leaving.map(|step| classes[step.1]).filter(|&class| class != classes[state]),
                );
                let deadlocks = reached
                    .iter()
                    .any(|&at| deadlocks[at] && steps[at].iter().any(|step| step.0 == *letter));
                (exits, diverges, deadlocks)
            };
            format!(
                "{:?}",
                (
                    Vec::from_iter(letters.iter().map(under)),
                    inert_closure(&steps, &classes, state, |_| true).1
                )
            )
        };
        let signature = |state| {
            if equivalence == Equivalence::Strong { strong(state) } else { stuttering(state) }
        };
        let finer = numbered(
            (0..steps.len())
                .map(|state| format!("{} {}", classes[state], signature(state)))
                .collect(),
        );
        if finer == classes {
            return classes.iter().max().unwrap() + 1;
        }
        classes = finer;
    }
}

fn random_model(seed: u64, has_clocks: bool) -> (String, Network, Sources) {
    let (text, is_csm) = match seed % 8 {
        0 => (extended::project(seed / 8), false),
        1 => (interleaving(seed), true),
        2 => (super::reduction::with_phases(seed / 8), false),
        3 if has_clocks => (line_with_clocks(seed), true),
        _ => (line(seed), true),
    };
    let (mut model, sources) = if is_csm { network_of_csm(&text) } else { machines_of(&text) };
    model
        .properties
        .iter_mut()
        .filter(|_| !seed.is_multiple_of(5))
        .for_each(|property| property.fairness = crate::model::Fairness::None);
    (text, model, sources)
}

fn checked(model: &Network, sources: &Sources, engines: Engines<'_>) -> Outcome {
    let subject = Subject { system: &lower_machines(model), model: &*replay_of(model), sources };
    check(
        subject,
        &Options { count: false, depth: false, engines, ..options(Vec::new()) },
        &Limits::default(),
    )
}

fn unreduced(model: &Network, sources: &Sources) -> Outcome {
    checked(model, sources, Engines::only(vec![Strategy::first()]))
}

/// Gives how often each thing was seen that `job` names.
fn for_seeds(
    usual: u64,
    has_clocks: bool,
    job: impl Fn(u64, &Network, &Sources) -> Vec<String>,
) -> BTreeMap<String, usize> {
    let mut seen = BTreeMap::new();
    for seed in seeds(usual) {
        let (text, model, sources) = random_model(seed, has_clocks);
        let found =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job(seed, &model, &sources)));
        found
            .unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
            .into_iter()
            .for_each(|kind| *seen.entry(kind).or_default() += 1);
    }
    seen
}

/// The written quotient has the behaviours of the model, and the verdicts that it carries over.
fn check_written(
    model: &Network,
    sources: &Sources,
    rewritten: &SignalsOnly,
    found: ReducedClasses,
    whole: &Outcome,
) {
    let keep = Vec::from_iter(
        found.kept.iter().map(|&signal| rewritten.model.signals[signal].name.clone()),
    );
    let request = CompareRequest {
        refines: false,
        keep,
        stutters: found.equivalence == Equivalence::Stuttering,
    };
    let written =
        product_model(rewritten, Some(found), [10_000, 100_000], &Limits::default()).unwrap();
    let text = cxl::write(&Network { notation: Notation::Cxl, ..written.into_project() });
    let copy = check_text(Format::Cxl, &text);
    assert!(!copy.has_errors(), "{text}\n{:?}", copy.notices);
    for answer in &copy.answers {
        let expected = whole.answers.iter().find(|other| other.name == answer.name).unwrap();
        assert_eq!(answer.verdict, expected.verdict, "{}\n{text}", answer.name);
    }
    let files = [model.clone(), machines_of(&text).0].map(|model| ComparedFile {
        name: "",
        sources,
        model: ComparedModel::Machines(model),
    });
    let outcome = compare(
        files,
        &request,
        CompareTuning::default(),
        &options(Vec::new()),
        &Limits::default(),
    )
    .0;
    assert_eq!(
        outcome.answers.first().map(|answer| answer.verdict),
        Some(Verdict::Holds),
        "{text}\n{:?}",
        outcome.notices
    );
    assert!(
        outcome.notices.iter().all(|notice| !notice.diagnostic.message.contains("deadlock")),
        "{text}"
    );
}

#[test]
fn quotients_have_the_size_that_plain_refinement_gives() {
    let seen = for_seeds(160, false, |seed, model, sources| {
        let (whole, mut rng) = (unreduced(model, sources), TestRng::new(seed));
        let Some(graph) = extended::list(model).filter(|_| !whole.has_errors()) else {
            return Vec::new();
        };
        let machine = model.machine_ids().next().unwrap();
        let nodes = model.machines[machine].node_ids().take(2).map(|node| Atom::At(machine, node));
        let mut kept = Vec::from_iter(
            nodes.chain(model.emitted().into_iter().map(Atom::Signal).filter(|_| rng.one_in(4))),
        );
        kept.remove(usize::from(kept.len() > 1));
        kept.extend(kept.is_empty().then(|| Atom::At(machine, model.machines[machine].initial[0])));
        kept.retain(
            |atom| !matches!(*atom, Atom::Signal(signal) if model.signals[signal].is_input),
        );
        let (rewritten, mut seen) = (SignalsOnly::new(model, &kept), Vec::new());
        let mut bare = SignalsOnly::new(model, &kept);
        bare.model.properties.clear();
        for equivalence in [Equivalence::Stuttering, Equivalence::Strong] {
            let expected = count_classes(model, &graph, &kept, equivalence);
            for lists in [true, false] {
                let request = ReductionRequest {
                    uses_assumptions: false,
                    lists,
                    ..ReductionRequest::new(bare.asked.clone(), equivalence)
                };
                let mut reduced = reduce(&bare, &request, &Limits::default()).unwrap();
                let merging =
                    reduced.summary.rows.iter().filter(|row| row.before > row.after.into());
                let schedule =
                    if model.extension.is_interleaved { "interleaved" } else { "lock step" };
                seen.extend(
                    merging
                        .map(|row| format!("{schedule} {:?} {:?}", row.equivalence, row.context)),
                );
                let quotient = reduced.finish([10_000, 100_000], &Limits::default()).unwrap();
                assert_eq!(
                    quotient.count, expected,
                    "{equivalence:?}, {lists}, {kept:?}: {:#?}",
                    reduced.summary.rows
                );
                if lists == rng.one_in(2) {
                    let found = ReducedClasses {
                        kept: request.kept,
                        classes: quotient.classes,
                        equivalence,
                    };
                    check_written(model, sources, &rewritten, found, &whole);
                }
            }
        }
        seen
    });
    for kind in [
        "interleaved Strong Free",
        "interleaved Stuttering Free",
        "interleaved Stuttering Neighbours",
        "lock step Strong Free",
        "lock step Strong Neighbours",
        "lock step Stuttering Free",
        "lock step Stuttering Model",
    ] {
        assert!(seen.get(kind).is_some_and(|&count| count > 2), "{kind}: {seen:?}");
    }
}

#[test]
fn phases_keep_the_verdicts_and_their_runs_refute_the_original() {
    let seen = for_seeds(240, true, |_, model, sources| {
        let (system, mut seen) = (lower_machines(model), Vec::new());
        let (subject, graph) = (
            Subject { system: &system, model: &*replay_of(model), sources },
            extended::list(model),
        );
        for equivalence in [Equivalence::Stuttering, Equivalence::Strong] {
            let mut selected = model.clone();
            selected.properties.retain(|property| {
                let coarsest = preserving(property, model, !system.fairness.of_edges.is_empty());
                coarsest == Ok(equivalence) || coarsest == Ok(Equivalence::Stuttering)
            });
            if selected.properties.is_empty() {
                continue;
            }
            let (whole, rewritten) =
                (unreduced(&selected, sources), SignalsOnly::new(&selected, &[]));
            let request =
                ReductionRequest::new(signals_in(rewritten.model.formulas()), equivalence);
            let reduced = reduce(&rewritten, &request, &Limits::default()).unwrap();
            let outcome =
                check_phases(subject, model, &reduced, &options(Vec::new()), &Limits::default());
            let messages = |outcome: &Outcome| {
                Vec::from_iter(outcome.errors().map(|error| error.diagnostic.message.clone()))
            };
            let assumed = Vec::from_iter(model.phases.iter().flat_map(|phase| &phase.assumption));
            let is_broken = |step: &extended::NumberedTransition| {
                let configuration = Semantics::new(model)
                    .configuration(&graph.as_ref().unwrap().states[step.from], &step.inputs);
                !step.is_fault
                    && assumed.iter().any(|assumption| !configuration.holds(&assumption.guard))
            };
            let is_refuted =
                messages(&outcome).iter().any(|message| message.contains("of the phase"));
            if let Some(graph) = graph.as_ref().filter(|_| !whole.has_errors()) {
                assert_eq!(
                    is_refuted,
                    graph.steps.iter().any(is_broken),
                    "{:?}",
                    messages(&outcome)
                );
            }
            seen.extend((!assumed.is_empty()).then(|| format!("refuted: {is_refuted}")));
            if is_refuted {
                continue;
            }
            assert_eq!(
                messages(&outcome),
                messages(&whole),
                "{equivalence:?}: {:#?}",
                reduced.summary.rows
            );
            let verdicts = |outcome: &Outcome| {
                Vec::from_iter(
                    outcome.answers.iter().map(|answer| (answer.name.clone(), answer.verdict)),
                )
            };
            assert_eq!(
                verdicts(&outcome),
                verdicts(&whole),
                "{equivalence:?}: {:#?}",
                reduced.summary.rows
            );
            for answer in outcome.answers.iter().filter(|answer| answer.verdict == Verdict::Fails) {
                let trace =
                    &answer.counterexamples.first().unwrap_or_else(|| panic!("{answer:?}")).trace;
                let Some((graph, property)) = graph
                    .as_ref()
                    .zip(model.properties.iter().find(|property| property.name == answer.name))
                else {
                    continue;
                };
                let inner = &property.formula.operands()[0];
                let has_quantifier = inner.any(&|part| {
                    !matches!(
                        part.operator(),
                        None | Some(
                            Operator::Globally(None)
                                | Operator::Finally(None)
                                | Operator::Until(None)
                                | Operator::WeakUntil
                        )
                    ) && !part.operator().is_some_and(Operator::is_boolean)
                });
                let speaks_of_end = inner.atoms().any(|atom| *atom == Atom::Terminated);
                if answer.name == NO_DEADLOCK {
                    let last = graph
                        .states
                        .iter()
                        .position(|state| state.shown(model) == *trace.states.last().unwrap());
                    assert!(graph.is_deadlock(model, last.unwrap()));
                } else if property.formula.operator() == Some(Operator::AllPaths)
                    && !has_quantifier
                    && !speaks_of_end
                    && !inner.atoms().any(|atom| matches!(atom, Atom::Emits(..)))
                {
                    let edges = if trace.edges.is_empty() {
                        vec![Vec::new(); trace.inputs.len()]
                    } else {
                        trace.edges.clone()
                    };
                    let trace = crate::model::semantics::Trace { edges, ..trace.clone() };
                    assert!(
                        graph.is_refuted_by(model, &property.formula, &trace),
                        "{}",
                        answer.name
                    );
                }
                let kind = if answer.name == NO_DEADLOCK {
                    "deadlock"
                } else {
                    trace.loop_to.map_or("path", |_| "loop")
                };
                seen.extend(
                    reduced.hides_steps().then(|| {
                        format!("{kind}, interleaved: {}", model.extension.is_interleaved)
                    }),
                );
            }
        }
        seen
    });
    assert!(seen.len() == 8 && seen.values().all(|&count| count > 2), "{seen:?}");
}

#[test]
fn reduction_in_the_portfolio_agrees_with_the_whole_system() {
    let seen = for_seeds(140, true, |_, model, sources| {
        let late = Strategy {
            schedule: Schedule { start: 1 << 40, ..Schedule::FIRST },
            ..Strategy::first()
        };
        let first = Schedule { kind: MemberKind::Auxiliary, ..Schedule::FIRST };
        let reducing = Some((ReducingEngine { model, least_removed_bits: 0 }, first));
        let outcome = checked(model, sources, Engines { reducing, ..Engines::only(vec![late]) });
        let gist = |outcome: &Outcome| {
            (
                outcome.has_errors(),
                Vec::from_iter(
                    outcome
                        .answers
                        .iter()
                        .map(|answer| (answer.verdict, answer.counterexamples.is_empty())),
                ),
            )
        };
        assert_eq!(gist(&outcome), gist(&unreduced(model, sources)), "{:?}", outcome.notices);
        let engines = outcome
            .deciders
            .iter()
            .filter_map(|(_, engine)| engine.split_once("after reduction by "));
        engines.map(|engine| engine.1.to_owned()).collect()
    });
    assert!(seen.len() == 2 && seen.values().all(|&count| count > 10), "{seen:?}");
}
