//! Validates the explanations of verdicts on random models: trees of subformulas, game strategies
//! and counts of states. Each subformula is parsed back from its text and given to the oracle.

use std::collections::{BTreeMap, BTreeSet};

use super::oracle::{Oracle, OracleStep, distances};
use super::random::{Logic, TestRng, project};
use super::reference_graph::{ReferenceGraph, ReferenceStep};
use super::{machines_of, options, seeds};
use crate::base::limits::Limits;
use crate::base::{Diagnostics, Sources};
use crate::check::{Because, Branch, Game, GameTurn, Options, Subject, check};
use crate::engine::bdd::Strategy;
use crate::lang::cxl::properties_for;
use crate::model::semantics::{NamedState, NetworkReplay, Trace};
use crate::model::{Atom, Fairness, Formula, Network, Operator, Spelling, Verdict};
use crate::system::lower_machines;

struct Validator<'a> {
    model: &'a Network,
    graph: &'a ReferenceGraph<'a>,
    fairness: Fairness,
    /// The quantifiers that bind the picked states.
    binders: Vec<String>,
    seen: &'a mut BTreeSet<&'static str>,
}

impl Validator<'_> {
    fn parse(&self, text: &str) -> Option<Formula<Atom>> {
        let text = format!("{} {text}", self.binders.concat());
        let (mut properties, diagnostics) = properties_for(
            &mut self.model.clone(),
            &[text],
            &mut Sources::default(),
            Diagnostics::default(),
        );
        (!diagnostics.has_errors()).then(|| properties.remove(0).formula)
    }

    fn number(&self, state: &NamedState) -> usize {
        let states = vec![state.iter().map(|part| part.1.clone()).collect()];
        self.graph.states_of(&Trace { states, ..Trace::default() })[0]
    }

    fn branch(&mut self, branch: &Branch) {
        let formula = self.parse(&branch.formula).unwrap_or_else(|| panic!("{}", branch.formula));
        let here = self.number(&branch.state);
        assert_eq!(self.graph.holds(&formula, self.fairness)[here], branch.holds, "{branch:?}");
        for (step, child) in &branch.children {
            let expected =
                branch.run.as_ref().map_or(branch.state.clone(), |run| run.named_state(*step));
            assert!(child.state == expected || branch.formula.starts_with("at "), "{branch:?}");
        }
        let is_inside_a_quantifier = !self.binders.is_empty();
        let binders = self.binders.len();
        match &branch.because {
            Because::Run => {
                let run = branch.run.as_ref().unwrap();
                assert_eq!(run.named_state(0), branch.state);
                if !is_inside_a_quantifier {
                    self.run(&formula, branch.holds, run);
                }
            }
            Because::State(name, state) => {
                self.seen.insert("picked state");
                let nodes: Vec<String> =
                    state.iter().map(|(name, node)| format!("{name}.{node}")).collect();
                self.binders.push(format!("exists {name} where {}: ", nodes.join(" * ")));
                assert_eq!(branch.children[0].1.holds, branch.holds);
            }
            Because::Game(Some(game)) if !is_inside_a_quantifier => {
                self.game(&formula, branch.holds, here, game)
            }
            Because::Itself if !is_inside_a_quantifier && !branch.children.is_empty() => {
                self.connective(&formula, branch)
            }
            _ => {}
        }
        branch.children.iter().for_each(|child| self.branch(&child.1));
        self.binders.truncate(binders);
    }

    /// The children must decide the formula, whatever the other operands are.
    fn connective(&mut self, formula: &Formula<Atom>, branch: &Branch) {
        self.seen.insert("connective");
        let known: Vec<_> = branch
            .children
            .iter()
            .map(|(_, child)| (self.parse(&child.formula).unwrap(), child.holds))
            .collect();
        for guess in [false, true] {
            let value = |operand: &Formula<Atom>| {
                known.iter().find(|(child, _)| child == operand).map_or(guess, |&(_, holds)| holds)
            };
            let values = formula.operands().iter().map(value).map(Formula::Atom).collect();
            assert_eq!(
                Formula::Apply(formula.operator().unwrap(), values).evaluate(&|&value| value),
                branch.holds,
                "{branch:?}"
            );
        }
    }

    /// The path formula must have the claimed value on the run. A finite run is first extended at random.
    fn run(&mut self, formula: &Formula<Atom>, holds: bool, run: &Trace) {
        let graph = self.graph;
        let mut moves = graph.moves_of(run);
        let start = match run.loop_to {
            Some(start) => start,
            None if self.fairness == Fairness::Global => return,
            None => graph.close_loop_at_random(
                &mut moves,
                *graph.states_of(run).last().unwrap(),
                &mut TestRng::new(7),
            ),
        };
        self.seen.insert(if run.loop_to.is_some() { "lasso" } else { "finite run" });
        let on_this_run = |operand: &Formula<Atom>| self.along(operand, &moves);
        let formula = Formula::Apply(
            formula.operator().unwrap(),
            formula.operands().iter().map(on_this_run).collect(),
        );
        let step = |from: usize| OracleStep {
            from,
            to: if from + 1 < moves.len() { from + 1 } else { start },
            triggers: Vec::new(),
            answers: Vec::new(),
        };
        let oracle = Oracle {
            states: moves.len(),
            steps: (0..moves.len()).map(step).collect(),
            atom: &|values: &Vec<bool>, step| values[step],
        };
        assert_eq!(oracle.holds(&formula)[0], holds, "{run:?}");
    }

    /// Replaces each state formula by its values along a run.
    fn along(&self, formula: &Formula<Atom>, moves: &[ReferenceStep]) -> Formula<Vec<bool>> {
        match formula {
            Formula::Atom(atom) => {
                Formula::Atom(moves.iter().map(|step| self.graph.atom(atom, step)).collect())
            }
            Formula::Apply(operator, operands)
                if operator.is_boolean() || operator.is_temporal() =>
            {
                Formula::Apply(
                    *operator,
                    operands.iter().map(|operand| self.along(operand, moves)).collect(),
                )
            }
            _ => {
                let values = self.graph.holds(formula, self.fairness);
                Formula::Atom(moves.iter().map(|step| values[step.from]).collect())
            }
        }
    }

    fn game(&mut self, formula: &Formula<Atom>, holds: bool, start: usize, game: &Game) {
        use Operator::*;
        let text = |formula: &Formula<Atom>| formula.text(&|atom| self.model.atom_text(atom));
        let mut is_endless = false;
        let (mut by_text, mut pending) = (BTreeMap::new(), vec![formula]);
        while let Some(part) = pending.pop() {
            let joined = part
                .spelled(Spelling { joins_quantifiers: true, ..Spelling::default() }, &|atom| {
                    self.model.atom_text(atom)
                });
            by_text.extend([(text(part), part), (joined, part)]);
            pending.extend(part.operands());
        }
        let read = |at: usize| {
            let (text, claim) = &game.formulas[game.positions[at].formula];
            (by_text[text], *claim, self.number(&game.states[game.positions[at].state]))
        };
        assert_eq!(read(0), (formula, holds, start));
        for (at, position) in game.positions.iter().enumerate() {
            let (part, claim, state) = read(at);
            let steps = || self.graph.moves.iter().filter(|step| step.from == state);
            let (winner_moves, legal): (bool, Vec<_>) =
                match (position.turn, part.operator(), part.operands()) {
                    (GameTurn::Over, ..) => {
                        assert_eq!(self.graph.holds(part, self.fairness)[state], claim);
                        continue;
                    }
                    (_, Some(Recursion(variable)), _) => {
                        let binds = |binder: &&&Formula<Atom>| {
                            [Some(Least(variable)), Some(Greatest(variable))]
                                .contains(&binder.operator())
                        };
                        (false, vec![(*by_text.values().find(binds).unwrap(), claim, state)])
                    }
                    (_, Some(operator @ (Diamond | Box)), [guard, body]) => {
                        let allowed = steps()
                            .filter(|step| guard.evaluate(&|atom| self.graph.atom(atom, step)));
                        (
                            claim == (operator == Diamond),
                            allowed.map(|step| (body, claim, step.to)).collect(),
                        )
                    }
                    (_, Some(operator @ (SomePath | AllPaths)), [next]) => (
                        claim == (operator == SomePath),
                        steps().map(|step| (&next.operands()[0], claim, step.to)).collect(),
                    ),
                    (_, Some(operator), operands) => {
                        let signed = operands.iter().zip(0..).map(|(part, at)| {
                            (part, operator.sign_of(at, Some(claim)).unwrap(), state)
                        });
                        (operands.len() > 1 && claim == (operator != And), signed.collect())
                    }
                    _ => panic!("{position:?}"),
                };
            let offered: Vec<_> = position.moves.iter().map(|&next| read(next)).collect();
            assert_eq!(winner_moves, position.turn == GameTurn::Winner);
            assert!(offered.iter().all(|next| legal.contains(next)), "{position:?}");
            assert!(
                if winner_moves {
                    offered.len() == 1
                } else {
                    legal.iter().all(|next| offered.contains(next))
                },
                "{position:?}"
            );
        }
        // The parity condition: the outermost fixpoint on a cycle is never a μ that the winner
        // claims true, nor a ν that it claims false.
        let binder = |at: usize| match read(at) {
            (Formula::Apply(Least(variable), _), claim, _) => Some((*variable, claim)),
            (Formula::Apply(Greatest(variable), _), claim, _) => Some((*variable, !claim)),
            _ => None,
        };
        let positions = 0..game.positions.len();
        for (at, (variable, must_terminate)) in
            positions.clone().filter_map(|at| Some((at, binder(at)?)))
        {
            let inner = positions
                .clone()
                .filter(|&other| binder(other).is_none_or(|other| other.0 >= variable));
            let edges =
                inner.flat_map(|from| game.positions[from].moves.iter().map(move |&to| (from, to)));
            let recurs =
                distances(positions.len(), edges, game.positions[at].moves.iter().copied())[at]
                    .is_some();
            assert!(!(recurs && must_terminate), "{game:?}");
            is_endless |= recurs;
        }
        self.seen.extend(is_endless.then_some("endless play"));
    }
}

#[test]
fn trees_strategies_and_counts_are_valid() {
    let mut seen = BTreeSet::new();
    for seed in seeds(360) {
        let text = project(seed, if seed % 3 == 0 { Logic::Ctl } else { Logic::Everything });
        let (model, sources) = machines_of(&text);
        let graph = ReferenceGraph::of(&model);
        if graph.moves.len() > 200 || graph.moves.iter().any(|step| step.is_fault) {
            continue;
        }
        let subject = Subject {
            system: &lower_machines(&model),
            model: &NetworkReplay { model: &model },
            sources: &sources,
        };
        let options =
            Options { witnesses: true, explain: true, ..options(vec![Strategy::first()]) };
        let outcome = check(subject, &options, &Limits::default());
        assert!(
            outcome.errors().all(|error| !error.diagnostic.message.contains("internal")),
            "seed {seed}: {:?}\n{text}",
            outcome.notices
        );
        for answer in &outcome.answers {
            let mut validator = Validator {
                model: &model,
                graph: &graph,
                fairness: answer.fairness,
                binders: Vec::new(),
                seen: &mut seen,
            };
            let validate = || {
                let needs_tree = answer.counterexamples.iter().any(|counterexample| {
                    counterexample.shows == crate::check::Shows::StateAtFault
                });
                assert!(answer.tree.is_some() || !needs_tree);
                if let Some(tree) = &answer.tree {
                    assert_eq!(tree.holds, answer.verdict == Verdict::Holds);
                    assert!(validator.number(&tree.state) < graph.initial);
                    validator.branch(tree);
                }
                for row in answer.subformulas.iter().filter(|row| row.states.is_some()) {
                    let Some(formula) = validator.parse(&row.formula) else { continue };
                    let count = graph
                        .holds(&formula, answer.fairness)
                        .into_iter()
                        .filter(|&holds| holds)
                        .count();
                    assert_eq!(row.states, Some(count.into()), "{row:?}");
                    validator.seen.insert("count");
                }
            };
            assert!(
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(validate)).is_ok(),
                "seed {seed}: {}\n{text}",
                answer.formula
            );
        }
    }
    assert_eq!(seen.len(), 6, "{seen:?}");
}
