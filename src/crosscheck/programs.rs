//! Random SMV programs. The engine is compared with the oracle on a graph that is built by testing
//! every pair of valuations against the reference semantics.

use std::collections::BTreeSet;

use super::oracle::{Oracle, OracleStep, distances, starts_fair_run};
use super::random_smv::{SmvGenerator, program};
use super::reference_graph::combinations;
use super::{check_every_way, check_text, seeds};
use crate::check::{Outcome, Steps, Subject};
use crate::import::{Format, smv};
use crate::lang::{Content, Origin, Overrides};
use crate::model::Distance;
use crate::model::program::{ExprId, Lifetime, Program, Spec};
use crate::model::semantics::{ProgramReplay, ProgramState, ProgramStep};
use crate::model::{Formula, Operator, Verdict};
use crate::system::lower_program;

fn read(text: &str) -> (Program, crate::base::Sources) {
    let reading = smv::read(Origin::Text(text), &Overrides::default());
    let Content::Program(program) = reading.content else {
        panic!("{text}\n{:#?}", reading.diagnostics)
    };
    (program, reading.sources)
}

/// Every valuation of the inputs, or of the others. What is not varied has its first value.
fn valuations(program: &Program, of_inputs: bool) -> Vec<ProgramState> {
    combinations(program.variables.iter().map(|variable| {
        let count = if (variable.lifetime == Lifetime::Input) == of_inputs {
            variable.domain.size().try_into().unwrap()
        } else {
            1
        };
        (0..count).map(|number: u32| variable.domain.value(number.into()).unwrap()).collect()
    }))
}

struct ProgramStateSpace<'a> {
    program: &'a Program,
    states: Vec<ProgramState>,
    initial: Vec<usize>,
    /// Of the reachable states, each with its valuation before the step.
    steps: Vec<(OracleStep, ProgramState)>,
    has_hazard: bool,
}

impl<'a> ProgramStateSpace<'a> {
    fn of(program: &'a Program) -> Self {
        let (states, inputs) = (valuations(program, false), valuations(program, true));
        let (mut steps, mut has_hazard) = (Vec::new(), false);
        for ((from, state), input) in states
            .iter()
            .enumerate()
            .flat_map(|state| inputs.iter().map(move |input| (state, input)))
        {
            let pick = |at: usize| {
                let source =
                    if program.variables[at].lifetime == Lifetime::Input { input } else { state };
                source[at].clone()
            };
            let now: ProgramState = (0..state.len()).map(pick).collect();
            has_hazard |= ProgramStep::new(program, &now, &now).failure().is_some();
            for (to, next) in states.iter().enumerate() {
                let mut evaluator = ProgramStep::new(program, &now, next);
                if evaluator.check_step().is_ok() {
                    let mut meeting = |side: usize| {
                        (0..program.fairness.len())
                            .filter(|&at| evaluator.holds(program.fairness[at][side]))
                            .collect()
                    };
                    steps.push((
                        OracleStep { from, to, triggers: meeting(0), answers: meeting(1) },
                        now.clone(),
                    ));
                }
            }
        }
        let initial: Vec<usize> = (0..states.len())
            .filter(|&at| {
                ProgramStep::new(program, &states[at], &states[at]).check_initial().is_ok()
            })
            .collect();
        let reached = distances(
            states.len(),
            steps.iter().map(|(step, _)| (step.from, step.to)),
            initial.iter().copied(),
        );
        steps.retain(|(step, _)| reached[step.from].is_some());
        ProgramStateSpace { program, states, initial, steps, has_hazard }
    }

    fn reachable(&self) -> BTreeSet<usize> {
        self.steps.iter().map(|(step, _)| step.to).chain(self.initial.iter().copied()).collect()
    }

    fn value(&self, formula: &Formula<ExprId>, now: &ProgramState, next: usize) -> bool {
        formula.evaluate(&|&id| ProgramStep::new(self.program, now, &self.states[next]).holds(id))
    }

    fn is_invariant(&self, body: &Formula<ExprId>) -> bool {
        let exprs = &self.program.exprs;
        if body.atoms().any(|&id| exprs[id].reads_input || exprs[id].reads_next) {
            return self.steps.iter().all(|(step, now)| self.value(body, now, step.to));
        }
        self.reachable().into_iter().all(|state| self.value(body, &self.states[state], state))
    }

    fn distance(&self, distance: &Distance<ExprId>, fair: &[bool]) -> Steps {
        let [from, to] = distance.ends.each_ref().map(|end| {
            self.reachable()
                .into_iter()
                .filter(|&state| fair[state] && self.value(end, &self.states[state], state))
                .collect::<BTreeSet<_>>()
        });
        if distance.is_longest && (from.is_empty() || to.is_empty()) {
            return Steps::Undefined;
        }
        let mut layer = from;
        for steps in 0..=self.states.len() as u64 {
            if if distance.is_longest { layer.is_subset(&to) } else { !layer.is_disjoint(&to) } {
                return Steps::Exactly(steps);
            }
            let goes_on = |step: &&OracleStep| {
                layer.contains(&step.from) && !to.contains(&step.from) && fair[step.to]
            };
            layer = self
                .steps
                .iter()
                .map(|(step, _)| step)
                .filter(goes_on)
                .map(|step| step.to)
                .collect();
        }
        Steps::Infinite
    }

    /// Says what kind of case it was.
    fn compare(&self, outcome: &Outcome) -> &'static str {
        let fair = starts_fair_run(
            self.states.len(),
            &self.steps.iter().map(|(step, _)| step.clone()).collect::<Vec<_>>(),
        );
        let error = outcome.errors().next().map(|error| error.diagnostic.message.as_str());
        let is_invariant =
            |spec: &Spec| spec.property.formula.operator() == Some(Operator::Invariant);
        let needs_runs =
            !self.program.distances.is_empty() || !self.program.specs.iter().all(is_invariant);
        if self.has_hazard || !self.initial.iter().any(|&state| fair[state] || !needs_runs) {
            let expected = if self.has_hazard {
                ["out of its range", "not exhaustive"]
            } else {
                ["no initial state"; 2]
            };
            assert!(expected.iter().any(|phrase| error.unwrap().contains(phrase)), "{error:?}");
            return expected[0];
        }
        assert_eq!(error, None);
        let (size, reachable) = (outcome.size.as_ref().unwrap(), self.reachable());
        let dead_ends = reachable
            .iter()
            .filter(|&&state| self.steps.iter().all(|(step, _)| step.from != state))
            .count();
        assert_eq!(
            (size.states.clone(), size.deadlocks.clone()),
            (Some(reachable.len().into()), Some(dead_ends.into()))
        );
        let warns = |phrase: &str| {
            let mut traced = outcome.notices.iter().filter(|notice| notice.trace.is_some());
            traced.any(|notice| notice.diagnostic.message.contains(phrase))
        };
        assert_eq!(warns("has no successor"), dead_ends > 0);
        assert_eq!(
            warns("an initial state starts no"),
            needs_runs && self.initial.iter().any(|&state| !fair[state])
        );

        let live: Vec<&(OracleStep, ProgramState)> =
            self.steps.iter().filter(|(step, _)| fair[step.to]).collect();
        let atom = |&id: &ExprId, step: usize| {
            self.value(&Formula::Atom(id), &live[step].1, live[step].0.to)
        };
        let oracle = Oracle {
            states: self.states.len(),
            steps: live.iter().map(|(step, _)| step.clone()).collect(),
            atom: &atom,
        };
        for (answer, spec) in outcome.answers.iter().zip(&self.program.specs) {
            let holds =
                match &spec.property.formula {
                    Formula::Apply(Operator::Invariant, body) => self.is_invariant(&body[0]),
                    formula => oracle.holds(formula).iter().enumerate().all(|(state, &holds)| {
                        holds || !fair[state] || !self.initial.contains(&state)
                    }),
                };
            assert_eq!(
                answer.verdict,
                if holds { Verdict::Holds } else { Verdict::Fails },
                "{answer:?}"
            );
            assert_eq!(answer.counterexamples.is_empty(), holds, "{answer:?}");
        }
        let expected: Vec<Steps> =
            self.program.distances.iter().map(|distance| self.distance(distance, &fair)).collect();
        assert_eq!(
            outcome.computes.iter().map(|computed| computed.steps.unwrap()).collect::<Vec<_>>(),
            expected
        );
        if reachable.iter().all(|&state| fair[state]) { "all fair" } else { "some unfair" }
    }
}

#[test]
fn programs_agree_with_the_oracle() {
    let compare = |seed: u64| {
        let text = program(seed, true);
        let (program, sources) = read(&text);
        let subject = Subject {
            system: &lower_program(&program),
            model: &ProgramReplay { program: &program },
            sources: &sources,
        };
        let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            ProgramStateSpace::of(&program).compare(&check_every_way(subject, seed))
        }));
        compared.unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
    };
    let kinds: BTreeSet<&str> = seeds(200).map(compare).collect();
    assert_eq!(kinds, ["all fair", "no initial state", "out of its range", "some unfair"].into());
}

/// A model whose one invariant lists the value that the evaluator gives a random expression.
pub fn value_table(seed: u64) -> String {
    let mut generator = SmvGenerator::new(seed);
    generator.visible = vec![generator.declare("a", 4), generator.declare("b", 3)];
    let sort = generator.rng.one_of(&generator.visible).sort;
    let (types, expression) =
        ([0, 1].map(|at| generator.visible[at].ty.clone()), generator.expression(sort, 3));
    let head = format!(
        "MODULE main\nCONSTANTS red, green, blue, grey;\nVAR a : {}; b : {};\nDEFINE e := {expression};\n",
        types[0], types[1]
    );
    let (program, _) = read(&format!("{head}INVARSPEC e = e"));
    let expr = &program.exprs[program.observed[0]];
    let row = |valuation: ProgramState| {
        let value = ProgramStep::new(&program, &valuation, &valuation)
            .value(*expr.operands.first()?, false)
            .unwrap();
        Some(format!("(a = {} & b = {} -> e = {value})", valuation[0], valuation[1]))
    };
    let rows: Vec<String> = valuations(&program, false)
        .into_iter()
        .filter_map(row)
        .chain(["TRUE".to_owned()])
        .collect();
    format!("{head}INVARSPEC {}", rows.join("\n& "))
}

#[test]
fn circuits_compute_what_the_evaluator_does() {
    for text in seeds(600).map(value_table) {
        let outcome = check_text(Format::Smv, &text);
        assert_eq!(
            outcome.answers.first().map(|answer| answer.verdict),
            Some(Verdict::Holds),
            "{text}\n{outcome:#?}"
        );
    }
}
