//! `compare` on random models and their mutants, against a plain subset construction.

use std::collections::{BTreeSet, HashSet, VecDeque};

use rand::seq::SliceRandom;

use super::extended::{self, StateSpace};
use super::random::{Logic, TestRng, project};
use super::random_interleavings::interleaving;
use super::random_protocols::network_of_csm;
use super::{machines_of, options, seeds};
use crate::base::Sources;
use crate::base::limits::Limits;
use crate::check::Outcome;
use crate::check::compare::{CompareRequest, CompareTuning, ComparedFile, ComparedModel, compare};
use crate::engine::inclusion::Methods;
use crate::model::code::Action;
use crate::model::semantics::{NetworkRun, State, Trace};
use crate::model::{Atom, Network, NodeId, Operator, StepInputs, Verdict};

type Subset = BTreeSet<usize>;

struct Automaton<'a> {
    model: &'a Network,
    graph: StateSpace,
    keep: &'a [String],
    stutters: bool,
    observations: Vec<Vec<i64>>,
}

fn observation(model: &Network, keep: &[String], state: &State) -> Vec<i64> {
    let value = |name: &String| match model.atoms_named(name).as_deref() {
        Ok(&[Atom::At(machine, node)]) => (state.nodes[machine.index()] == node).into(),
        Ok(&[Atom::Signal(signal)]) => {
            let mut nodes = model.machines.iter().zip(&state.nodes);
            nodes.any(|(machine, &node)| machine.nodes[node].emits.contains(&signal)).into()
        }
        _ => {
            let variables = &model.extension.variables;
            state.values[variables.iter().find(|found| found.name == *name).unwrap().first_slot]
        }
    };
    keep.iter().map(value).collect()
}

impl<'a> Automaton<'a> {
    fn of(model: &'a Network, keep: &'a [String], stutters: bool) -> Option<Self> {
        let graph = extended::list(model)?;
        let observations =
            graph.states.iter().map(|state| observation(model, keep, state)).collect();
        Some(Automaton { model, graph, keep, stutters, observations })
    }

    /// With no letter, by any step.
    fn successors(&self, states: &Subset, letter: Option<&BTreeSet<String>>) -> Subset {
        let fits = |inputs: &StepInputs| {
            let agrees = |id| {
                letter.is_none_or(|raised| {
                    inputs.raised.contains(&id) == raised.contains(&self.model.signals[id].name)
                })
            };
            self.model.inputs().all(agrees)
        };
        let steps = self
            .graph
            .steps
            .iter()
            .filter(|step| states.contains(&step.from) && fits(&step.inputs));
        steps.map(|step| step.to).collect()
    }

    /// The subset after one more step that shows `shown`. `None` is the start.
    fn answer(
        &self,
        subset: Option<&Subset>,
        letter: Option<&BTreeSet<String>>,
        shown: &[i64],
    ) -> Subset {
        let mut next = subset
            .map_or((0..self.graph.initial).collect(), |subset| self.successors(subset, letter));
        next.extend(subset.filter(|_| letter.is_none()).into_iter().flatten());
        loop {
            next.retain(|&state| self.observations[state] == shown);
            let mut further = self.successors(&next, None);
            further.retain(|&state| self.observations[state] == shown && !next.contains(&state));
            if !self.stutters || further.is_empty() {
                return next;
            }
            next.extend(further);
        }
    }

    fn observations_of(&self, trace: &Trace) -> Vec<Vec<i64>> {
        let states = NetworkRun::from_trace(self.model, trace).unwrap().states;
        states.iter().map(|state| observation(self.model, self.keep, state)).collect()
    }
}

fn letters(models: [&Network; 2], stutters: bool) -> Vec<Option<BTreeSet<String>>> {
    let names =
        models.iter().flat_map(|model| model.inputs().map(|id| model.signals[id].name.clone()));
    let choices = BTreeSet::from_iter(names).into_iter().map(|name| vec![None, Some(name)]);
    let letters = super::reference_graph::combinations(choices).into_iter();
    if stutters {
        vec![None]
    } else {
        letters.map(|raised| Some(raised.into_iter().flatten().collect())).collect()
    }
}

/// The fewest steps of a run of `moving` that `answering` lacks, and whether only `moving` can deadlock
/// after some behaviour. `None` if there are too many subsets.
fn search(moving: &Automaton<'_>, answering: &Automaton<'_>) -> Option<(Option<u64>, bool)> {
    let start =
        |state: usize| (state, answering.answer(None, None, &moving.observations[state]), 0);
    let mut queue = VecDeque::from_iter((0..moving.graph.initial).map(start));
    let (mut seen, mut shortest, mut deadlocks) = (HashSet::new(), None, false);
    let letters = letters([moving.model, answering.model], moving.stutters);
    while let Some((state, subset, steps)) = queue.pop_front() {
        shortest = shortest.or(subset.is_empty().then_some(steps));
        if subset.is_empty() || !seen.insert((state, subset.clone())) {
            continue;
        }
        (seen.len() < 400).then_some(())?;
        deadlocks |= moving.graph.is_deadlock(moving.model, state)
            && !subset.iter().any(|&other| answering.graph.is_deadlock(answering.model, other));
        for letter in letters.iter().map(Option::as_ref) {
            for next in moving.successors(&[state].into(), letter) {
                queue.push_back((
                    next,
                    answering.answer(Some(&subset), letter, &moving.observations[next]),
                    steps + 1,
                ));
            }
        }
    }
    Some((shortest, deadlocks))
}

/// One small change, which may or may not be seen.
fn mutate(model: &mut Network, rng: &mut TestRng) {
    let (signals, has_channels) = (Vec::from_iter(model.emitted()), model.has_channels());
    let (machines, slots) = (model.machines.len(), model.extension.initial.len());
    let machine = &mut model.machines[rng.below(machines)];
    let (nodes, choice) = (machine.nodes.len(), rng.below(10));
    let other = NodeId::from_index(rng.below(nodes));
    let node = &mut machine.nodes[rng.below(nodes)];
    let edges = node.edges.len();
    match (
        choice,
        node.edges.get_mut(rng.below(edges.max(1))).filter(|edge| edge.rendezvous.is_none()),
    ) {
        (0 | 1, Some(edge)) => edge.to = other,
        (2, Some(edge)) => {
            edge.guards.iter_mut().for_each(|guard| *guard = guard.clone().under(Operator::Not))
        }
        (3, Some(edge)) => (edge.guards, edge.is_else) = Default::default(),
        (4, Some(edge)) => {
            let added = crate::model::Edge { to: other, ..edge.clone() };
            node.edges.push(added);
        }
        (5, Some(edge)) if matches!(edge.action.first(), Some(Action::Assign(..))) => {
            edge.action.remove(0);
        }
        (6, Some(edge)) if node.delay.is_some() && !has_channels => edge.interrupts ^= true,
        (7, _) if slots > 0 => model.extension.initial[0] ^= 1,
        (8, _) => node.is_final ^= true,
        _ if signals.is_empty() => machine.initial = vec![other],
        _ => node.emits.push(rng.one_of(&signals)),
    }
}

/// The machines, and the edges of each, in another order.
fn shuffled(text: &str, rng: &mut TestRng) -> String {
    let (head, rest) = text.split_once("<machine ").unwrap();
    let (machines, tail) = rest.rsplit_once("</machine>").unwrap();
    let machine = |text: &str| {
        let body = text.replace("</machine>", "");
        let (mut edges, others): (Vec<&str>, Vec<&str>) =
            body.lines().partition(|line| line.starts_with("<edge"));
        edges.shuffle(&mut rng.0);
        format!("<machine {}\n{}</machine>", others.join("\n"), edges.join("\n"))
    };
    let mut machines = Vec::from_iter(machines.split("<machine ").map(machine));
    machines.shuffle(&mut rng.0);
    format!("{head}{}{tail}", machines.concat())
}

fn compared(
    models: [&Network; 2],
    sources: &Sources,
    request: &CompareRequest,
    tuning: CompareTuning,
) -> Outcome {
    let files = [("old", models[0]), ("new", models[1])].map(|(name, model)| ComparedFile {
        name,
        sources,
        model: ComparedModel::Machines(model.clone()),
    });
    compare(files, request, tuning, &options(Vec::new()), &Limits::default()).0
}

/// Both runs show the same up to the last step of the first.
fn check_runs(outcome: &Outcome, automata: &[Automaton<'_>; 2], shortest: u64) {
    let answer = &outcome.answers[0];
    let (parting, trace) = (answer.parting.as_ref().unwrap(), &answer.counterexamples[0].trace);
    assert_eq!((trace.steps(), parting.is_shortest), (shortest, true));
    let side = usize::from(parting.is_of_new);
    let (mut own, mut other) =
        (automata[side].observations_of(trace), automata[1 - side].observations_of(&parting.other));
    let last = own.pop().unwrap();
    if !parting.alternatives.is_empty() {
        assert_ne!(other.pop().unwrap(), last);
    }
    if automata[0].stutters {
        own.dedup();
        other.dedup();
    }
    assert_eq!(own, other);
}

fn hold_to_the_subset_construction(
    seed: u64,
    models: [&Network; 2],
    sources: &Sources,
    keep: &[String],
) -> Option<Vec<String>> {
    let request =
        CompareRequest { refines: seed % 2 == 1, keep: keep.to_vec(), stutters: seed % 4 < 2 };
    let automata = [
        Automaton::of(models[0], keep, request.stutters)?,
        Automaton::of(models[1], keep, request.stutters)?,
    ];
    let (of_new, deadlocks) = search(&automata[1], &automata[0])?;
    let of_old = if request.refines { None } else { search(&automata[0], &automata[1])?.0 };
    let shortest = of_new.into_iter().chain(of_old).min();
    let forced = |simulates, subsets_from| CompareTuning {
        skips_isomorphism: true,
        methods: Methods { simulates, subsets_from },
    };
    let mut seen = Vec::new();
    for tuning in [CompareTuning::default(), forced(false, 0), forced(true, 150_000)] {
        let outcome = compared(models, sources, &request, tuning);
        if let Some(error) = outcome.errors().next() {
            assert!(
                error.diagnostic.message.contains("assumption"),
                "{}",
                error.diagnostic.message
            );
            return None;
        }
        assert_eq!(outcome.answers[0].verdict, shortest.map_or(Verdict::Holds, |_| Verdict::Fails));
        let warning = outcome
            .notices
            .iter()
            .find(|notice| notice.diagnostic.message.contains("can deadlock"));
        assert_eq!(warning.map(|warning| warning.trace.is_some()), deadlocks.then_some(true));
        shortest.inspect(|&steps| check_runs(&outcome, &automata, steps));
        seen.push(format!("{:?} by {}", outcome.answers[0].verdict, outcome.effort.strategy));
    }
    seen.extend(deadlocks.then(|| "deadlock".to_owned()));
    Some(seen)
}

fn for_seeds(
    usual: u64,
    pair: impl Fn(u64, &mut TestRng) -> (String, [Network; 2], Sources, Vec<String>),
) {
    let mut seen = BTreeSet::new();
    for seed in seeds(usual) {
        let mut rng = TestRng::new(seed);
        let (text, [old, mut new], sources, keep) = pair(seed, &mut rng);
        (0..rng.below(3)).for_each(|_| mutate(&mut new, &mut rng));
        let models = if rng.one_in(2) { [&old, &new] } else { [&new, &old] };
        let held = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            hold_to_the_subset_construction(seed, models, &sources, &keep)
        }));
        seen.extend(
            held.unwrap_or_else(|_| panic!("seed {seed}, keeping {keep:?}:\n{text}"))
                .into_iter()
                .flatten(),
        );
    }
    let expected = [
        "Fails by antichains",
        "Holds by antichains",
        "Holds by isomorphism",
        "Holds by simulation",
        "deadlock",
    ];
    assert_eq!(Vec::from_iter(seen), expected);
}

#[test]
fn compare_agrees_with_the_subset_construction_on_plain_models() {
    for_seeds(400, |seed, rng| {
        let text = project(seed, Logic::Ctl);
        // Two unrelated models differ in their inputs too.
        let other =
            if seed % 7 == 0 { project(seed + 1, Logic::Ctl) } else { shuffled(&text, rng) };
        let ((old, sources), (new, _)) = (machines_of(&text), machines_of(&other));
        let emitted = |model: &Network| {
            BTreeSet::from_iter(
                model.emitted().into_iter().map(|id| model.signals[id].name.clone()),
            )
        };
        let mut keep = Vec::from_iter(
            emitted(&old).intersection(&emitted(&new)).filter(|_| !rng.one_in(3)).cloned(),
        );
        keep.extend((keep.is_empty()).then(|| "M0.n0".to_owned()));
        let longer =
            if other.len() > text.len() { Sources::single("other", &other) } else { sources };
        (text + &other, [old, new], longer, keep)
    });
}

#[test]
fn compare_agrees_with_the_subset_construction_with_data_delays_and_channels() {
    for_seeds(100, |seed, rng| {
        if seed % 3 == 0 {
            let text = interleaving(seed);
            let (model, sources) = network_of_csm(&text);
            return (
                text,
                [model.clone(), model],
                sources,
                vec![rng.one_of(&["x", "Q.B", "w"]).to_owned()],
            );
        }
        let text = extended::project(seed);
        let ((old, sources), (new, _)) = (machines_of(&text), machines_of(&shuffled(&text, rng)));
        (text, [old, new], sources, vec![rng.one_of(&["x", "y", "b", "M0.n1"]).to_owned()])
    });
}
