//! Warns of a predicate in a property that has no value in some reachable state, such as `a[i] > 0`
//! with `i` outside the array. It counts as false there, which can make a property hold by accident.
//!
//! The model gets a *probe* for each such property: an invariant that fails where one of the
//! property's conditions depends on a predicate with no value. The engines check probes like any
//! claim, but a check does not wait for them unless the reachable states are known.

use super::outcome::{Notice, Outcome};
use crate::base::{Diagnostic, Severity, Sources};
use crate::model::code::{Code, CodeKind, LValue, Op, Type};
use crate::model::semantics::{Interpreter, NetworkRun, Trace};
use crate::model::{Atom, Formula, Guard, Network, Operator, Property, Verdict};

/// The name of every probe. No property of a user's can have it.
pub const PROBE: &str = "(every predicate has a value)";

/// Leaves out overflow beyond 64 bits, so that plain arithmetic costs no probe.
fn may_lack_value(code: &Code) -> bool {
    code.parts().any(|part| match &part.kind {
        CodeKind::Read(LValue::Element(..)) | CodeKind::Call(..) => true,
        CodeKind::Apply(Op::Below(_), _) => true,
        CodeKind::Apply(Op::Divide | Op::Remainder, operands) => {
            operands[1].constant().is_none_or(|divisor| divisor == 0)
        }
        _ => false,
    })
}

fn is_condition(formula: &Formula<Atom>) -> bool {
    !formula.any(&|part| match part {
        Formula::Atom(atom) => {
            !matches!(atom, Atom::Signal(_) | Atom::At(..) | Atom::Emits(..) | Atom::Data(_))
        }
        Formula::Apply(operator, _) => !operator.is_boolean(),
    })
}

/// The states in which `formula` depends on a predicate that has no value there, if there can be any.
/// An operand that decides `*`, `+` or `->` by itself excuses the others. What stands under a
/// temporal operator is evaluated in other states, so it goes to `elsewhere`, where nothing excuses it.
fn lacks_value(
    model: &mut Network,
    formula: &Formula<Atom>,
    elsewhere: &mut Vec<Guard>,
) -> Option<Guard> {
    let (operator, operands) = match formula {
        &Formula::Atom(Atom::Data(predicate)) => {
            let (code, text) = model.extension.predicates[predicate].clone();
            may_lack_value(&code).then_some(())?;
            // This is true wherever the predicate has a value.
            let kind = CodeKind::Apply(Op::Equal, Box::new([code.clone(), code.clone()]));
            model.extension.predicates.push((Code { kind, ty: Type::Bool, ..code }, text));
            let has_value = Formula::Atom(Atom::Data(model.extension.predicates.len() - 1));
            return Some(has_value.under(Operator::Not));
        }
        Formula::Atom(_) => return None,
        Formula::Apply(operator, operands) => (*operator, operands),
    };
    let lacking: Vec<Option<Guard>> =
        operands.iter().map(|part| lacks_value(model, part, elsewhere)).collect();
    let some_lack: Vec<Guard> = lacking.iter().flatten().cloned().collect();
    if !operator.is_boolean() {
        elsewhere.extend(some_lack);
        return None;
    }
    (!some_lack.is_empty()).then_some(())?;
    let mut conditions = vec![Formula::Apply(Operator::Or, some_lack)];
    for (position, (operand, lacks)) in operands.iter().zip(lacking).enumerate() {
        let Some(deciding_value) = operator.deciding_value(position) else { break };
        if is_condition(operand) {
            let is_open =
                if deciding_value { operand.clone().under(Operator::Not) } else { operand.clone() };
            conditions
                .push(Formula::Apply(Operator::Or, lacks.into_iter().chain([is_open]).collect()));
        }
    }
    Some(Formula::Apply(Operator::And, conditions))
}

/// The probes that have been added to a model.
pub struct Probes {
    /// How many the model had before.
    predicates: usize,
    /// By probe, the name of its property.
    owners: Vec<String>,
}

impl Probes {
    pub fn add(model: &mut Network, is_selected: impl Fn(&str) -> bool) -> Probes {
        let (predicates, mut owners) = (model.extension.predicates.len(), Vec::new());
        // An end of a distance is tested in every state, whatever the other end says.
        let of_distances = model.distances.iter().map(|distance| Property {
            name: distance.name.clone(),
            formula: Formula::Apply(
                Operator::And,
                distance.ends.clone().map(Formula::always).into(),
            ),
            ..crate::model::no_deadlock()
        });
        let asked = model.properties.iter().cloned().chain(of_distances);
        for property in Vec::from_iter(asked.take_while(|_| predicates > 0)) {
            let mut lacking = Vec::new();
            if is_selected(&property.name) {
                let initially = lacks_value(model, &property.formula, &mut lacking);
                lacking.extend(initially);
            }
            if !lacking.is_empty() {
                let probe = property.with_formula(
                    Formula::Apply(Operator::Or, lacking).under(Operator::Not).always(),
                );
                model.properties.push(Property { name: PROBE.to_owned(), ..probe });
                owners.push(property.name);
            }
        }
        Probes { predicates, owners }
    }

    /// Turns the probes that failed into warnings, and takes all probes out of `model` and `outcome`.
    pub fn report(self, model: &mut Network, sources: &Sources, outcome: &mut Outcome) {
        outcome.deciders.retain(|(name, _)| name != PROBE);
        let probes: Vec<_> =
            outcome.answers.extract_if(.., |result| result.name == PROBE).collect();
        let properties = model.properties.split_off(model.properties.len() - self.owners.len());
        for ((result, probe), owner) in probes.into_iter().zip(properties).zip(&self.owners) {
            if result.verdict != Verdict::Fails {
                continue;
            }
            let trace = result.counterexamples.into_iter().next().map(|first| first.trace);
            let cause = trace.as_ref().and_then(|trace| self.cause(model, &probe.formula, trace));
            let message = format!(
                "a predicate in `{owner}` has no value in a reachable state, and counts as false there{}",
                cause.unwrap_or_default()
            );
            let place = probe.span.map(|span| sources.locate(span));
            outcome.notices.push(Notice {
                trace,
                ..Diagnostic::new(Severity::Warning, message, place).into()
            });
        }
        model.extension.predicates.truncate(self.predicates);
    }

    /// The first predicate of a probe that has no value where `trace` ends, and why.
    fn cause(&self, model: &Network, probe: &Formula<Atom>, trace: &Trace) -> Option<String> {
        // A probe that tests an input ends one step after the state in question.
        let before = trace.states.len().checked_sub(2);
        let before = before.map(|entry| trace.state_within(entry, trace.repeats_of(entry) - 1));
        let states = trace.states.last().cloned().into_iter().chain(before).collect();
        let inputs = trace.inputs.last().cloned().into_iter().collect();
        let ending = Trace { names: trace.names.clone(), states, inputs, ..Trace::default() };
        let run = NetworkRun::from_trace(model, &ending).ok()?;
        let inputs = run.inputs.first().map_or(&[][..], |inputs| &inputs.values);
        run.states.iter().find_map(|state| {
            let mut interpreter =
                Interpreter::with(&model.extension, state.values.clone(), ()).reading(inputs);
            probe.atoms().find_map(|atom| match *atom {
                Atom::Data(predicate) if predicate >= self.predicates => {
                    let (code, text) = &model.extension.predicates[predicate];
                    Some(format!(": in `{text}`, {}", interpreter.value(code).err()?.message))
                }
                _ => None,
            })
        })
    }
}
