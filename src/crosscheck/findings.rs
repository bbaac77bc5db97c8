//! What `analyze` finds, against each definition read off a listed graph.

use std::collections::{BTreeMap, BTreeSet};

use super::listing::{Move, StoredGraph};
use super::oracle::distances;
use super::random::{Logic, project};
use super::{machines_of, options, seeds};
use crate::base::limits::Limits;
use crate::check::Strategy;
use crate::check::analysis::{Kind, Together, analyze};
use crate::model::semantics::{Semantics, State};
use crate::model::{Atom, Formula, MachineId, Network, NodeId, SignalId, signals_in};

/// Each finding, with the length of its shortest trace where the states alone decide that.
type Expected = BTreeMap<(Kind, String), Option<usize>>;

struct Plain<'a> {
    model: &'a Network,
    listing: StoredGraph<'a>,
    /// By state, the distances from it.
    ahead: Vec<Vec<Option<usize>>>,
    distances: Vec<usize>,
    expected: Expected,
}

impl Plain<'_> {
    fn states(&self) -> std::ops::Range<usize> {
        0..self.listing.states.len()
    }

    fn reached_from(&self, state: usize) -> impl Iterator<Item = usize> {
        self.states().filter(move |&other| self.ahead[state][other].is_some())
    }

    fn expect_nearest(&mut self, kind: Kind, subject: &str, test: impl Fn(&Self, usize) -> bool) {
        let nearest = self
            .states()
            .filter(|&state| test(self, state))
            .map(|state| self.distances[state])
            .min();
        self.expected.extend(nearest.map(|steps| ((kind, subject.to_owned()), Some(steps))));
    }

    fn at(&self, state: usize, id: MachineId) -> NodeId {
        self.listing.states[state][id.index()]
    }

    fn emitters(&self, state: usize, signal: SignalId) -> usize {
        let nodes = self.model.machines.iter().zip(&self.listing.states[state]);
        nodes.filter(|(machine, node)| machine.nodes[**node].emits.contains(&signal)).count()
    }

    fn enabled(&self, step: &Move, id: MachineId) -> Vec<usize> {
        let state = State::at(self.model, self.listing.states[step.from].clone());
        Semantics::new(self.model)
            .configuration(&state, &step.inputs)
            .enabled(id)
            .unwrap_or_default()
    }

    fn goes_on(&self) -> Vec<bool> {
        let mut alive: Vec<bool> =
            self.states().map(|state| !self.listing.is_terminated(state)).collect();
        for _ in self.states() {
            let moves_on = |state: usize| {
                self.listing.moves.iter().any(|m| m.from == state && m.to != state && alive[m.to])
            };
            alive = self.states().map(|state| alive[state] && moves_on(state)).collect();
        }
        alive
    }

    fn machine(&mut self, id: MachineId, goes_on: &[bool]) {
        let machine = &self.model.machines[id];
        self.expect_nearest(Kind::StuckMachine, &machine.name, |own, state| {
            let here = own.at(state, id);
            machine.nodes.len() > 1
                && goes_on[state]
                && !machine.nodes[here].is_final
                && own.reached_from(state).all(|other| own.at(other, id) == here)
        });
        let mut live = Vec::new();
        for (from, node) in machine.node_ids().zip(&machine.nodes) {
            let name = format!("{}.{}", machine.name, node.name);
            let steps = self.listing.moves.iter().filter(|step| self.at(step.from, id) == from);
            let enabled: BTreeSet<Vec<usize>> = steps.map(|step| self.enabled(step, id)).collect();
            self.expected
                .extend(enabled.is_empty().then(|| ((Kind::DeadNode, name.clone()), None)));
            for edge in &node.edges {
                if enabled.iter().flatten().any(|&other| node.edges[other].to == edge.to) {
                    live.push((from.index(), edge.to.index()));
                } else {
                    self.expected.insert(
                        (Kind::DeadEdge, format!("{name}->{}", machine.nodes[edge.to].name)),
                        None,
                    );
                }
            }
            let races = |together: &Vec<usize>| {
                let guards = together.iter().map(|&edge| &node.edges[edge].guards);
                let guards =
                    guards.filter(|own| !own.is_empty() && !own.contains(&Formula::constant(true)));
                let letters = |own: &Vec<Formula<Atom>>| {
                    let mut letters: Vec<char> = own
                        .iter()
                        .flat_map(|guard| format!("{guard:?}").chars().collect::<Vec<_>>())
                        .collect();
                    letters.sort_unstable();
                    letters
                };
                guards.map(letters).collect::<BTreeSet<_>>().len() > 1
            };
            self.expected.extend(enabled.iter().any(races).then_some(((Kind::Race, name), None)));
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
                    let halts =
                        self.listing.is_deadlock(other) || self.listing.is_terminated(other);
                    !halts
                        && self.at(other, id) != node
                        && !machine.nodes[self.at(other, id)].is_final
                })
            };
            let there = self.states().filter(|&state| self.at(state, id) == node);
            if recurs && there.flat_map(|state| self.reached_from(state)).any(is_trapped) {
                self.expected.insert((Kind::Trap, String::new()), None);
            }
        }
    }

    fn signal(&mut self, signal: SignalId) {
        let (model, name) = (self.model, &self.model.signals[signal].name);
        self.expect_nearest(Kind::Clash, name, |own, state| own.emitters(state, signal) > 1);
        let is_heard = model.machines.iter().any(|machine| machine.heard().contains(&signal));
        let formulas = model.properties.iter().map(|property| &property.formula);
        if !is_heard && !signals_in(model.conditions().chain(formulas)).contains(&signal) {
            self.expected.insert((Kind::UnheardSignal, name.clone()), None);
        }
        let is_unheard = |state: usize| {
            let tests = |id: MachineId| {
                signals_in(model.machines[id].nodes[self.at(state, id)].guards()).contains(&signal)
            };
            is_heard && self.emitters(state, signal) > 0 && !model.machine_ids().any(tests)
        };
        // A state is doubled for "in a pulse that nobody has heard"; the last number is the loss.
        let count = self.states().len();
        let mut edges: Vec<(usize, usize)> = Vec::new();
        for &Move { from, to, .. } in &self.listing.moves {
            edges.push((from, to));
            edges.extend(
                (self.emitters(from, signal) == 0 && is_unheard(to)).then_some((from, count + to)),
            );
            edges.extend(is_unheard(to).then_some((count + from, count + to)));
            edges.extend((self.emitters(to, signal) == 0).then_some((count + from, 2 * count)));
        }
        let starts = (0..self.listing.initial)
            .flat_map(|state| [state, if is_unheard(state) { count + state } else { state }]);
        let steps = distances(2 * count + 1, edges.into_iter(), starts)[2 * count];
        self.expected.extend(steps.map(|steps| ((Kind::LostSignal, name.clone()), Some(steps))));
    }
}

#[test]
fn findings_agree_with_a_listed_graph() {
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
        let listing = StoredGraph::of(&model);
        if outcome.has_errors() || listing.moves.len() > 600 {
            continue;
        }
        let count = listing.states.len();
        let from = |state: usize| {
            distances(count, listing.moves.iter().map(|m| (m.from, m.to)), [state].into_iter())
        };
        let (ahead, distances) = ((0..count).map(from).collect(), listing.distances());
        let mut plain =
            Plain { model: &model, listing, ahead, distances, expected: Expected::new() };
        plain.expect_nearest(Kind::Deadlock, "", |own, state| own.listing.is_deadlock(state));
        if plain.listing.moves.iter().any(|step| step.is_fault) {
            plain.expected.insert((Kind::Fault, String::new()), None);
        }
        let goes_on = plain.goes_on();
        model.machine_ids().for_each(|id| plain.machine(id, &goes_on));
        model.signal_ids().for_each(|signal| plain.signal(signal));

        let mut found = Expected::new();
        for finding in &analysis.findings {
            let key = (finding.kind, finding.subject.clone());
            let steps =
                plain.expected.get(&key).copied().flatten().map(|_| finding.traces[0].inputs.len());
            assert!(found.insert(key, steps).is_none());
            seen.insert(finding.kind);
        }
        assert_eq!(found, plain.expected, "seed {seed}\n{text}");
        let pairs = (0..compared.len()).flat_map(|a| (a + 1..compared.len()).map(move |b| [a, b]));
        for (pair, overlap) in pairs.zip(&analysis.overlaps) {
            let values =
                |step: &Move| pair.map(|signal| plain.listing.atom(&compared[signal], step));
            let values: BTreeSet<[bool; 2]> = plain.listing.moves.iter().map(values).collect();
            assert_eq!(
                overlap.together == Together::Never,
                !values.contains(&[true; 2]),
                "seed {seed}"
            );
            assert!(
                overlap.together == Together::Never
                    || (overlap.together == Together::Always)
                        == values.iter().all(|own| own[0] == own[1])
            );
        }
    }
    assert_eq!(seen.len(), 10, "{seen:?}");
}
