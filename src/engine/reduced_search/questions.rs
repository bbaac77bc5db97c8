//! Restates a problem's obligations as goals and automata over the events of its model.

use rustc_hash::FxHashSet;

use super::automaton::{Automaton, StepClasses};
use super::distance::Estimator;
use super::fairness::FairPairs;
use super::goals::{DEADLOCK, Goals, Status};
use super::stepper::EventModel;
use crate::engine::evidence::Shows;
use crate::engine::linear::{Approximation, Linear, translate};
use crate::engine::problem::{Obligation, Problem};
use crate::model::code::Word;
use crate::model::{Atom, Fairness, Formula, Guard, Network, Operator, Property};
use crate::system::events::{Event, EventLowering, EventSystem, TermId};

const MOST_INITIAL_STATES: usize = 4096;
/// An estimate of the distance to a goal with more disjuncts would cost more than it saves.
const MOST_ESTIMATED_DISJUNCTS: usize = 256;

pub enum Question {
    NoFault,
    /// It fails if `goal` is reached, and is vacuous unless `premise` is.
    Invariant {
        goal: usize,
        premise: Option<usize>,
        shows: Shows,
    },
    /// `EF goal`
    Possibility {
        goal: usize,
    },
    /// A position in [`LinearQuestions::formulas`].
    Linear(usize),
}

/// A property that one run refutes, or that one run proves.
pub struct LinearFormula {
    /// It accepts such a run.
    pub automaton: Automaton,
    pub is_existential: bool,
    pub fairness: Fairness,
    /// It accepts the runs on which a premise is true.
    pub premise: Option<Automaton>,
    pub tests_steps: bool,
}

/// What the searches for cycles need.
pub struct LinearQuestions {
    pub formulas: Vec<LinearFormula>,
    pub classes: StepClasses,
    pub pairs: FairPairs,
    /// It accepts every run, by a cycle.
    pub any_run: Automaton,
    /// The states in which a fair run may stay for ever, for all that its edges say.
    pub can_rest: TermId,
}

pub struct Questions<'a> {
    pub model: EventModel<'a>,
    /// The events that were taken out of the model.
    pub faults: Vec<Event>,
    pub asked: Vec<(Obligation, Question)>,
    /// By goal, an estimate of the distance to it.
    pub estimates: Vec<TermId>,
    /// `None` for a model with clocks.
    pub linear: Option<LinearQuestions>,
}

fn initial_states(system: &EventSystem) -> Option<Vec<Vec<Word>>> {
    let count = system.initial.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let state = |mut number: usize| {
        let digit = |values: &Vec<Word>| {
            let value = values[number % values.len()];
            number /= values.len();
            value
        };
        system.initial.iter().map(digit).collect()
    };
    (1..=MOST_INITIAL_STATES).contains(&count).then(|| (0..count).map(state).collect())
}

/// Both edges of a rendezvous have its events, and the sender's are enough.
fn drop_twins(model: &Network, system: &mut EventSystem) {
    let sends = |event: &Event| Some(event.edge?.of(model).rendezvous.as_ref()?.sends);
    let step = |event: &Event, edges: Vec<_>| (edges, event.environment, event.command.clone());
    let sent = system.events.iter().filter(|event| sends(event) == Some(true));
    let sent = FxHashSet::from_iter(sent.map(|event| step(event, event.edges(model).collect())));
    system.events.retain(|event| {
        let reversed = || Vec::from_iter(event.edges(model)).into_iter().rev().collect();
        sends(event) != Some(false) || !sent.contains(&step(event, reversed()))
    });
}

fn any_of(premises: Vec<&Formula<Atom>>) -> Option<Guard> {
    let premises = Vec::from_iter(premises.into_iter().cloned());
    (!premises.is_empty()).then_some(Formula::Apply(Operator::Or, premises))
}

struct Translator<'a> {
    model: &'a Network,
    lowering: EventLowering<'a>,
    goals: Goals,
    linear: Option<LinearQuestions>,
}

impl Translator<'_> {
    /// The goal of a state in which `condition` has `value`.
    fn goal(&mut self, condition: &Guard, value: bool) -> Option<usize> {
        match condition {
            Formula::Apply(Operator::Not, operand) => self.goal(&operand[0], !value),
            Formula::Atom(Atom::Deadlock) if value => {
                self.goals.set(DEADLOCK, Status::Open);
                Some(DEADLOCK)
            }
            _ if !condition.is_condition() || self.model.tests_a_step(condition) => None,
            _ => {
                let holds = self.lowering.holds(condition, 0)?;
                let terms = &mut self.lowering.system.terms;
                let condition = terms.equals(holds, value.into());
                Some(self.goals.add(terms, condition))
            }
        }
    }

    fn question(&mut self, property: &Property<Atom>, is_no_deadlock: bool) -> Option<Question> {
        let formula = &property.formula;
        if let Some(goal) = formula.as_invariant().and_then(|body| self.goal(body, false)) {
            let premise = any_of(formula.premises()).and_then(|any| self.goal(&any, true));
            let shows = if is_no_deadlock { Shows::Deadlock } else { Shows::Violation };
            Some(Question::Invariant { goal, premise, shows })
        } else if let Some(goal) = formula.as_possibility().and_then(|body| self.goal(body, true)) {
            Some(Question::Possibility { goal })
        } else {
            self.linear_question(property)
        }
    }

    fn linear_question(&mut self, property: &Property<Atom>) -> Option<Question> {
        let (model, Property { formula, fairness, .. }) = (self.model, property);
        let minds_fairness = formula.depends_on_fairness() || !model.constraints.is_empty();
        (*fairness != Fairness::Global || !minds_fairness).then_some(())?;
        let LinearQuestions { formulas, classes, .. } = self.linear.as_mut()?;
        let mut automaton = |formula: &Formula<Atom>, sign: bool| {
            let translation = translate(model, formula, sign, Approximation::Weaker)?;
            translation.is_exact.then_some(())?;
            Automaton::new(&translation.linear, classes, &mut self.lowering)
        };
        let (automaton_of_run, is_existential) = match automaton(formula, false) {
            Some(violation) => (violation, false),
            None => (automaton(formula, true)?, true),
        };
        let premise = match any_of(formula.premises()) {
            Some(any) => Some(automaton(&any.under(Operator::Finally(None)), true)?),
            None => None,
        };
        let (fairness, tests_steps) = (*fairness, model.tests_a_step(formula));
        formulas.push(LinearFormula {
            automaton: automaton_of_run,
            is_existential,
            fairness,
            premise,
            tests_steps,
        });
        Some(Question::Linear(formulas.len() - 1))
    }
}

/// No fair edge is enabled, or one is that changes nothing.
fn can_rest(system: &mut EventSystem, pairs: &FairPairs) -> TermId {
    let (terms, mut enabled, mut rests) = (&mut system.terms, Vec::new(), Vec::new());
    for (_, Event { command, .. }) in
        system.events.iter().enumerate().filter(|it| pairs.is_fair(it.0))
    {
        let keeps = |&(variable, value): &(usize, TermId)| {
            let old = terms.variable(variable);
            let change = terms.difference(value, old);
            terms.equals(change, 0)
        };
        let conditions = Vec::from_iter(command.updates.iter().map(keeps).chain([command.guard]));
        rests.push(terms.all(&conditions));
        enabled.push(command.guard);
    }
    let is_enabled = terms.any(&enabled);
    rests.push(terms.not(is_enabled));
    terms.any(&rests)
}

impl LinearQuestions {
    fn new(model: &Network, lowering: &mut EventLowering<'_>) -> Option<LinearQuestions> {
        model.extension.clocks.tick.is_none().then_some(())?;
        let classes = StepClasses::new(model, &lowering.system);
        let pairs = FairPairs::new(model, lowering)?;
        Some(LinearQuestions {
            formulas: Vec::new(),
            any_run: Automaton::new(&Linear::for_ever(), &classes, lowering)?,
            can_rest: can_rest(&mut lowering.system, &pairs),
            classes,
            pairs,
        })
    }
}

impl<'a> Questions<'a> {
    /// `None` if the model has no events. It leaves out the obligations that no search here can
    /// answer, and calls [`checkpoint`](crate::base::cancellation::checkpoint).
    pub fn new(network: &'a Network, problem: Problem<'_>) -> Option<Questions<'a>> {
        let mut lowering = EventLowering::new(network)?;
        let terminated = lowering.holds(&Formula::Atom(Atom::Terminated), 0)?;
        let faults = Vec::from_iter(lowering.system.events.extract_if(.., |event| event.is_fault));
        drop_twins(network, &mut lowering.system);
        let goals = Goals::new(&mut lowering.system, &faults);
        let linear = LinearQuestions::new(network, &mut lowering);
        let mut translator = Translator { model: network, lowering, goals, linear };
        let mut asked = Vec::new();
        asked.extend(
            problem.asks(Obligation::NoFault).then_some((Obligation::NoFault, Question::NoFault)),
        );
        for claim in &problem.system.specification.claims {
            let obligation = Obligation::Property(claim.number);
            if problem.requires(obligation) {
                let question =
                    translator.question(&network.properties[claim.number], claim.is_no_deadlock());
                asked.extend(question.map(|question| (obligation, question)));
            }
        }
        let Translator { lowering: EventLowering { mut system, .. }, goals, linear, .. } =
            translator;
        (!system.terms.may_overflow).then_some(())?;
        let (mut estimator, mut sizes) =
            (Estimator::new(&mut system, network.machines.len()), vec![0; goals.goals.len()]);
        goals.disjuncts.iter().for_each(|disjunct| sizes[disjunct.0] += 1);
        let estimates = goals.goals.iter().zip(sizes).map(|(goal, size)| match size {
            1..=MOST_ESTIMATED_DISJUNCTS => estimator.estimate(goal.condition),
            _ => TermId::FALSE,
        });
        let estimates = estimates.collect();
        let of_slots = network.extension.variables.iter().flat_map(|variable| {
            variable.slots().map(|_| variable.bounds.iter().all(Option::is_some))
        });
        let is_bounded = network.machines.iter().map(|_| true).chain(of_slots).collect();
        let starts = initial_states(&system)?;
        let model = EventModel { network, system, goals, terminated, is_bounded, starts };
        Some(Questions { model, faults, asked, estimates, linear })
    }
}
