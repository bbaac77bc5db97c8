//! Past operators in every engine. The oracle splits the states by what each operator remembers, so
//! it needs no tableau for them, and their past is the same under every quantifier.

use std::collections::BTreeSet;

use super::every_engine::{filled, outcomes, project};
use super::extended::{StateSpace, list};
use super::oracle::{Oracle, OracleStep};
use super::random::TestRng;
use super::{check_text, machines_of, seeds};
use crate::export;
use crate::import::Format;
use crate::model::{Atom, Fairness, Formula, Network, Operator, Verdict};

/// The text of a formula, and its meaning. The reader's formula is not used, since it is rewritten.
/// An atom is a position in a list of conditions.
type Written = (String, Formula<usize>);

struct Generator {
    rng: TestRng,
    conditions: Vec<String>,
}

impl Generator {
    fn condition(&mut self, of_a_step: bool) -> Written {
        let text = filled(&mut self.rng, if of_a_step { "#" } else { "@" });
        self.conditions.push(text.clone());
        (text, Formula::Atom(self.conditions.len() - 1))
    }

    fn applied(word: &str, operands: Vec<Written>) -> Written {
        use Operator::*;
        let (texts, mut parts): (Vec<String>, Vec<Formula<usize>>) = operands.into_iter().unzip();
        let once = |goal| Formula::Apply(Since, vec![Formula::constant(true), goal]);
        let words = ["!", "*", "+", "->", "A", "E", "X", "F", "G", "U", "Y", "S"];
        let operators = [
            Not,
            And,
            Or,
            Implies,
            AllPaths,
            SomePath,
            Next,
            Finally(None),
            Globally(None),
            Until(None),
            Previous,
            Since,
        ];
        let formula = match word {
            "O" => once(parts.remove(0)),
            "H" => once(parts.remove(0).under(Not)).under(Not),
            "box" => Formula::Apply(Box, vec![Formula::constant(true), parts.remove(0)]),
            _ => Formula::Apply(operators[words.iter().position(|&w| w == word).unwrap()], parts),
        };
        match &texts[..] {
            [only] => (format!("{word} ({only})"), formula),
            _ => (format!("({}) {word} ({})", texts[0], texts[1]), formula),
        }
    }

    /// It has no future operator outside a quantifier.
    fn past(&mut self, depth: usize) -> Written {
        let word = self.rng.one_of(&["Y", "O", "H", "S", "S"]);
        let operands = (0..1 + usize::from(word == "S")).map(|_| match self.rng.below(7) {
            0 if depth > 0 => self.past(depth - 1),
            1 if depth > 0 => self.state(depth - 1),
            other => self.condition(other % 2 == 0),
        });
        let operands = operands.collect();
        Generator::applied(word, operands)
    }

    fn path(&mut self, depth: usize) -> Written {
        let inner = |generator: &mut Self| match generator.rng.below(5) {
            0 | 1 if depth > 0 => generator.state(depth - 1),
            2 if depth > 0 => generator.path(depth - 1),
            _ => generator.past(depth.min(1)),
        };
        let mut body = inner(self);
        if self.rng.one_in(2) {
            let of_a_step = self.rng.one_in(3);
            let other = self.condition(of_a_step);
            body = Generator::applied(self.rng.one_of(&["*", "+", "->"]), vec![other, body]);
        }
        match self.rng.one_of(&["G", "G", "F", "F", "X", "U"]) {
            "U" => Generator::applied("U", vec![self.condition(true), body]),
            word => Generator::applied(word, vec![body]),
        }
    }

    fn state(&mut self, depth: usize) -> Written {
        let quantified = Generator::applied(self.rng.one_of(&["A", "E"]), vec![self.path(depth)]);
        match self.rng.one_of(&["", "", "", "", "!", "box"]) {
            "" => quantified,
            word => Generator::applied(word, vec![quantified]),
        }
    }
}

/// A graph whose states remember enough to give each past subformula so far a value in each step.
struct Unfolding {
    states: usize,
    initial: Vec<usize>,
    steps: Vec<OracleStep>,
    /// By step, the value of each atom.
    values: Vec<Vec<bool>>,
}

impl Unfolding {
    fn in_states(&self, formula: &Formula<usize>) -> Vec<bool> {
        let atom = |&atom: &usize, step: usize| self.values[step][atom];
        Oracle { states: self.states, steps: self.steps.clone(), atom: &atom }.holds(formula)
    }

    fn in_steps(&self, formula: &Formula<usize>) -> Vec<bool> {
        match formula {
            &Formula::Atom(atom) => self.values.iter().map(|values| values[atom]).collect(),
            Formula::Apply(operator, operands) if operator.is_boolean() => {
                let operands = Vec::from_iter(operands.iter().map(|part| self.in_steps(part)));
                let atoms =
                    Formula::Apply(*operator, (0..operands.len()).map(Formula::Atom).collect());
                (0..self.steps.len())
                    .map(|step| atoms.evaluate(&|&at| operands[at][step]))
                    .collect()
            }
            _ => {
                let states = self.in_states(formula);
                self.steps.iter().map(|step| states[step.from]).collect()
            }
        }
    }

    /// Replaces each past subformula by a new atom, the innermost first.
    fn without_past(&mut self, formula: &Formula<usize>) -> Formula<usize> {
        let Formula::Apply(operator, operands) = formula else { return formula.clone() };
        let operands = Vec::from_iter(operands.iter().map(|part| self.without_past(part)));
        if !matches!(operator, Operator::Previous | Operator::Since) {
            return Formula::Apply(*operator, operands);
        }
        let operands = Vec::from_iter(operands.iter().map(|part| self.in_steps(part)));
        let mut split = Vec::from_iter(self.initial.iter().map(|&state| (state, false)));
        let (mut steps, mut values, mut from) = (Vec::new(), Vec::new(), 0);
        while let Some(&(state, memory)) = split.get(from) {
            for (at, step) in self.steps.iter().enumerate().filter(|(_, step)| step.from == state) {
                let (value, stored) = match &operands[..] {
                    [held, goal] => [goal[at] || held[at] && memory; 2].into(),
                    _ => (memory, operands[0][at]),
                };
                let to = split.iter().position(|&known| known == (step.to, stored));
                let to = to.unwrap_or(split.len());
                split.extend((to == split.len()).then_some((step.to, stored)));
                steps.push(OracleStep { from, to, ..step.clone() });
                values.push([&self.values[at][..], &[value]].concat());
            }
            from += 1;
        }
        let initial = (0..self.initial.len()).collect();
        *self = Unfolding { states: split.len(), initial, steps, values };
        Formula::Atom(self.values[0].len() - 1)
    }
}

fn holds(
    (model, graph): (&Network, &StateSpace),
    conditions: &[&Formula<Atom>],
    formula: &Formula<usize>,
    fairness: Fairness,
) -> bool {
    let values = graph.steps.iter().map(|step| {
        let atom = |&atom: &Atom| graph.atom(model, atom, step);
        conditions.iter().map(|condition| condition.evaluate(&atom)).collect()
    });
    let mut unfolding = Unfolding {
        states: graph.states.len(),
        initial: (0..graph.initial).collect(),
        steps: graph.fair_steps(model, fairness),
        values: values.collect(),
    };
    let formula = unfolding.without_past(formula);
    let states = unfolding.in_states(&formula);
    unfolding.initial.iter().all(|&state| states[state])
}

fn is_linear(formula: &Formula<Atom>) -> bool {
    let branches = |part: &Formula<Atom>| {
        part.operator().is_some_and(|operator| !operator.is_boolean() && !operator.is_temporal())
    };
    formula.operator() == Some(Operator::AllPaths) && !formula.operands()[0].any(&branches)
}

fn compare(seed: u64, seen: &mut BTreeSet<String>) {
    let mut generator = Generator { rng: TestRng::new(seed), conditions: Vec::new() };
    let written = [0, 0, 1, 1, 1, 2].map(|depth| generator.state(depth));
    let Generator { mut rng, conditions } = generator;
    let claims = written.each_ref().map(|(text, _)| {
        let fairness = rng.one_of(&["none", "strong"]);
        format!("<property fairness=\"{fairness}\" formula=\"{text}\"/>\n")
    });
    let text = project(&mut rng, &format!("<deadlock check=\"false\"/>{}", claims.concat()));
    let (model, sources) = machines_of(&text);
    let Some(graph) = list(&model).filter(|graph| graph.steps.len() < 200) else { return };
    let listed = conditions.iter().map(|text| format!("<property formula=\"G {text}\"/>"));
    let listed = machines_of(&text.replace(&claims.concat(), &listed.collect::<String>())).0;
    let conditions = listed.properties.iter().map(|listed| listed.formula.as_invariant().unwrap());
    let conditions = Vec::from_iter(conditions);
    let expected =
        Vec::from_iter(model.properties.iter().zip(&written).map(|(property, written)| {
            holds((&model, &graph), &conditions, &written.1, property.fairness)
        }));
    let exported = check_text(Format::Smv, &export::smv::write(&model).unwrap().text);
    assert!(!exported.has_errors(), "{:?}", exported.notices);
    for (engine, outcome) in outcomes(&model, &sources, seed).into_iter().chain([("SMV", exported)])
    {
        for (property, &expected) in model.properties.iter().zip(&expected) {
            let context = format!("seed {seed}, {engine}: {}\n{text}", property.text);
            let answer = outcome.answers.iter().find(|answer| answer.name == property.name);
            let Some(answer) = answer.filter(|answer| answer.verdict != Verdict::Unknown) else {
                // A search has room for only a few bits of a tableau.
                assert!(!["BDDs", "reduction"].contains(&engine), "{context}");
                continue;
            };
            assert_eq!(answer.verdict == Verdict::Holds, expected, "{context}");
            let is_linear = is_linear(&property.formula);
            seen.insert(format!("{engine} {expected} {}", is_linear || engine == "SMV"));
            for run in answer.counterexamples.iter().filter(|_| is_linear && engine != "SMV") {
                let trace = run.trace.unfolded();
                assert!(
                    !run.is_complete() || graph.is_refuted_by(&model, &property.formula, &trace),
                    "{context}\n{trace:?}"
                );
            }
        }
    }
}

#[test]
fn every_engine_looks_back_to_the_initial_state() {
    let mut seen = BTreeSet::new();
    seeds(30).for_each(|seed| compare(seed, &mut seen));
    assert_eq!(seen.len(), 5 * 4 + 2, "{seen:?}");
}
