//! Compares the findings of `analyze` with their definitions, evaluated on a [`ReferenceGraph`].

use std::collections::{BTreeMap, BTreeSet};

use super::oracle::distances;
use super::random::{Logic, project};
use super::reference_graph::{ReferenceGraph, ReferenceStep};
use super::{machines_of, options, seeds};
use crate::base::limits::Limits;
use crate::check::analysis::{FindingKind, Together, analyze};
use crate::engine::bdd::Strategy;
use crate::model::semantics::{Semantics, State};
use crate::model::{Atom, Formula, MachineId, Network, NodeId, SignalId, signals_in};

/// Each finding, with the length of its shortest trace where the states alone decide that.
type Expected = BTreeMap<(FindingKind, String), Option<usize>>;

struct Definitions<'a> {
    model: &'a Network,
    graph: ReferenceGraph<'a>,
    /// By state, the distance from it to each state.
    distances_from: Vec<Vec<Option<usize>>>,
    distances: Vec<usize>,
    expected: Expected,
}

impl Definitions<'_> {
    fn states(&self) -> std::ops::Range<usize> {
        0..self.graph.states.len()
    }

    fn reached_from(&self, state: usize) -> impl Iterator<Item = usize> {
        self.states().filter(move |&other| self.distances_from[state][other].is_some())
    }

    fn expect_nearest(
        &mut self,
        kind: FindingKind,
        subject: &str,
        test: impl Fn(&Self, usize) -> bool,
    ) {
        let nearest = self
            .states()
            .filter(|&state| test(self, state))
            .map(|state| self.distances[state])
            .min();
        self.expected.extend(nearest.map(|steps| ((kind, subject.to_owned()), Some(steps))));
    }

    fn at(&self, state: usize, id: MachineId) -> NodeId {
        self.graph.states[state][id.index()]
    }

    fn emitters(&self, state: usize, signal: SignalId) -> usize {
        let nodes = self.model.machines.iter().zip(&self.graph.states[state]);
        nodes.filter(|(machine, node)| machine.nodes[**node].emits.contains(&signal)).count()
    }

    fn enabled(&self, step: &ReferenceStep, id: MachineId) -> Vec<usize> {
        let state = State::at(self.model, self.graph.states[step.from].clone());
        Semantics::new(self.model)
            .configuration(&state, &step.inputs)
            .enabled(id)
            .unwrap_or_default()
    }

    /// By state: whether a run from it can keep changing state for ever without terminating.
    fn goes_on(&self) -> Vec<bool> {
        let mut alive: Vec<bool> =
            self.states().map(|state| !self.graph.is_terminated(state)).collect();
        for _ in self.states() {
            let moves_on = |state: usize| {
                self.graph
                    .moves
                    .iter()
                    .any(|step| step.from == state && step.to != state && alive[step.to])
            };
            alive = self.states().map(|state| alive[state] && moves_on(state)).collect();
        }
        alive
    }

    fn machine(&mut self, id: MachineId, goes_on: &[bool]) {
        let machine = &self.model.machines[id];
        self.expect_nearest(FindingKind::StuckMachine, &machine.name, |definitions, state| {
            let here = definitions.at(state, id);
            machine.nodes.len() > 1
                && goes_on[state]
                && !definitions.graph.moves.iter().any(|step| {
                    step.is_fault && definitions.distances_from[state][step.from].is_some()
                })
                && !machine.nodes[here].is_final
                && definitions.reached_from(state).all(|other| definitions.at(other, id) == here)
        });
        let mut live = Vec::new();
        for (from, node) in machine.node_ids().zip(&machine.nodes) {
            let name = format!("{}.{}", machine.name, node.name);
            let steps = self.graph.moves.iter().filter(|step| self.at(step.from, id) == from);
            let enabled: BTreeSet<Vec<usize>> = steps.map(|step| self.enabled(step, id)).collect();
            self.expected
                .extend(enabled.is_empty().then(|| ((FindingKind::DeadNode, name.clone()), None)));
            for edge in &node.edges {
                if enabled.iter().flatten().any(|&other| node.edges[other].to == edge.to) {
                    live.push((from.index(), edge.to.index()));
                } else {
                    self.expected.insert(
                        (FindingKind::DeadEdge, format!("{name}->{}", machine.nodes[edge.to].name)),
                        None,
                    );
                }
            }
            let races = |together: &Vec<usize>| {
                let guards = together.iter().map(|&edge| &node.edges[edge].guards);
                let guards = guards.filter(|guards| {
                    !guards.is_empty() && !guards.contains(&Formula::constant(true))
                });
                let letters = |guards: &Vec<Formula<Atom>>| {
                    let mut letters: Vec<char> = guards
                        .iter()
                        .flat_map(|guard| format!("{guard:?}").chars().collect::<Vec<_>>())
                        .collect();
                    letters.sort_unstable();
                    letters
                };
                guards.map(letters).collect::<BTreeSet<_>>().len() > 1
            };
            self.expected
                .extend(enabled.iter().any(races).then_some(((FindingKind::Race, name), None)));
        }
        for node in machine.node_ids() {
            let onward = live
                .iter()
                .filter(|edge| edge.0 == node.index() && edge.1 != edge.0)
                .map(|edge| edge.1);
            let recurs = distances(machine.nodes.len(), live.iter().copied(), onward)[node.index()]
                .is_some();
            let is_trapped = |state: usize| {
                self.reached_from(state).all(|other| {
                    let halts = self.graph.is_standstill(other) || self.graph.is_terminated(other);
                    !halts
                        && self.at(other, id) != node
                        && !machine.nodes[self.at(other, id)].is_final
                })
            };
            let there = self.states().filter(|&state| self.at(state, id) == node);
            if recurs && there.flat_map(|state| self.reached_from(state)).any(is_trapped) {
                self.expected.insert((FindingKind::Trap, String::new()), None);
            }
        }
    }

    fn signal(&mut self, signal: SignalId) {
        let (model, name) = (self.model, &self.model.signals[signal].name);
        self.expect_nearest(FindingKind::Clash, name, |definitions, state| {
            definitions.emitters(state, signal) > 1
        });
        let is_heard = model.machines.iter().any(|machine| machine.heard().contains(&signal));
        let formulas = model.properties.iter().map(|property| &property.formula);
        if !is_heard && !signals_in(model.conditions().chain(formulas)).contains(&signal) {
            self.expected.insert((FindingKind::UnheardSignal, name.clone()), None);
        }
        let is_unheard = |state: usize| {
            let tests = |id: MachineId| {
                signals_in(model.machines[id].nodes[self.at(state, id)].guards()).contains(&signal)
            };
            is_heard && self.emitters(state, signal) > 0 && !model.machine_ids().any(tests)
        };
        // Vertex `count + state` is that state during a pulse that nobody has heard yet. Vertex
        // `2 * count` is reached when such a pulse ends.
        let count = self.states().len();
        let mut edges: Vec<(usize, usize)> = Vec::new();
        for &ReferenceStep { from, to, .. } in &self.graph.moves {
            edges.push((from, to));
            edges.extend(
                (self.emitters(from, signal) == 0 && is_unheard(to)).then_some((from, count + to)),
            );
            edges.extend(is_unheard(to).then_some((count + from, count + to)));
            edges.extend((self.emitters(to, signal) == 0).then_some((count + from, 2 * count)));
        }
        let starts = (0..self.graph.initial)
            .flat_map(|state| [state, if is_unheard(state) { count + state } else { state }]);
        let steps = distances(2 * count + 1, edges.into_iter(), starts)[2 * count];
        self.expected
            .extend(steps.map(|steps| ((FindingKind::LostSignal, name.clone()), Some(steps))));
    }
}

#[test]
fn findings_agree_with_their_definitions() {
    let mut seen = BTreeSet::new();
    for seed in seeds(700) {
        let text = project(seed, Logic::Ltl);
        let (model, sources) = machines_of(&text);
        let compared: Vec<Atom> = model.signal_ids().map(Atom::Signal).collect();
        let (outcome, analysis) = analyze(
            &model,
            &sources,
            &compared,
            &options(vec![Strategy::first()]),
            &Limits::default(),
        );
        assert!(
            outcome.errors().all(|error| !error.diagnostic.message.contains("internal")),
            "seed {seed}: {:?}",
            outcome.notices
        );
        let graph = ReferenceGraph::of(&model);
        if outcome.has_errors() || graph.moves.len() > 600 {
            continue;
        }
        let count = graph.states.len();
        let from = |state: usize| {
            distances(
                count,
                graph.moves.iter().map(|step| (step.from, step.to)),
                [state].into_iter(),
            )
        };
        let (distances_from, distances) = ((0..count).map(from).collect(), graph.distances());
        let mut definitions = Definitions {
            model: &model,
            graph,
            distances_from,
            distances,
            expected: Expected::new(),
        };
        definitions.expect_nearest(FindingKind::Deadlock, "", |definitions, state| {
            definitions.graph.is_deadlock(state)
        });
        if definitions.graph.moves.iter().any(|step| step.is_fault) {
            definitions.expected.insert((FindingKind::Fault, String::new()), None);
        }
        let goes_on = definitions.goes_on();
        model.machine_ids().for_each(|id| definitions.machine(id, &goes_on));
        model.signal_ids().for_each(|signal| definitions.signal(signal));

        let mut found = Expected::new();
        for finding in &analysis.findings {
            let key = (finding.kind, finding.subject.clone());
            let steps = definitions
                .expected
                .get(&key)
                .copied()
                .flatten()
                .map(|_| finding.traces[0].inputs.len());
            assert!(found.insert(key, steps).is_none());
            seen.insert(finding.kind);
        }
        assert_eq!(found, definitions.expected, "seed {seed}\n{text}");
        let pairs = (0..compared.len()).flat_map(|a| (a + 1..compared.len()).map(move |b| [a, b]));
        for (pair, overlap) in pairs.zip(&analysis.overlaps) {
            let values = |step: &ReferenceStep| {
                pair.map(|signal| definitions.graph.atom(&compared[signal], step))
            };
            let values: BTreeSet<[bool; 2]> = definitions.graph.moves.iter().map(values).collect();
            assert_eq!(
                overlap.together == Together::Never,
                !values.contains(&[true; 2]),
                "seed {seed}"
            );
            assert!(
                overlap.together == Together::Never
                    || (overlap.together == Together::Always)
                        == values.iter().all(|[first, second]| first == second)
            );
        }
    }
    assert_eq!(seen.len(), 10, "{seen:?}");
}
