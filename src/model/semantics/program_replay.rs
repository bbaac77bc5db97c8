//! Replays a run of an SMV program: checks each step against the program, checks that the loop is
//! fair, and gives the values their names.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::program_step::{ProgramState, ProgramStep};
use super::replay::{Divergence, Ending, Followed, Replay};
use super::shown_value::Value;
use super::trace::Trace;
use crate::base::Span;
use crate::base::cancellation::{checkpoint, timed_checkpoint};
use crate::model::Run;
use crate::model::program::{Domain, ExprId, ExprOp, Lifetime, Program, ProgramVariable};
use crate::model::value::ProgramValue;

const MOST_VALUES_SHOWN: usize = 12;

pub struct ProgramReplay<'a> {
    pub program: &'a Program,
}

fn shown(value: &ProgramValue) -> Value {
    match value {
        ProgramValue::Truth(value) => Value::Truth(*value),
        ProgramValue::Integer(number) if let Some(number) = number.to_i64() => {
            Value::Number(number)
        }
        ProgramValue::Symbol(name) => Value::Name(name.clone()),
        other => Value::Name(other.to_string().into()),
    }
}

/// The value of `variable` that is written as `text`.
fn parsed(variable: &ProgramVariable, text: &str) -> Result<ProgramValue, String> {
    let value = match &variable.domain {
        Domain::Boolean => Some(ProgramValue::Truth(text == "TRUE")),
        Domain::Range(..) => text.parse().ok().map(ProgramValue::Integer),
        Domain::Listed(values) => values.iter().find(|value| value.to_string() == text).cloned(),
        Domain::Word(word) => {
            let magnitude = text.split_once('_').and_then(|parts| parts.1.parse::<BigInt>().ok());
            magnitude.map(|number| word.wrap(&if text.starts_with('-') { -number } else { number }))
        }
    };
    let is_exact =
        |value: &ProgramValue| variable.domain.contains(value) && value.to_string() == text;
    value.filter(is_exact).ok_or_else(|| format!("`{}` has no value {text}", variable.name))
}

impl ProgramReplay<'_> {
    /// Missing bits count as clear. `None` if a number stands for no value.
    pub fn decode(&self, state: &[bool], inputs: &[bool]) -> Option<ProgramState> {
        checkpoint(self.program.variables.len() * size_of::<ProgramValue>());
        timed_checkpoint();
        let (program, mut streams) = (self.program, [state.iter(), inputs.iter()]);
        let value = |(id, variable): (_, &ProgramVariable)| {
            let stream = &mut streams[usize::from(variable.lifetime == Lifetime::Input)];
            let number = (0..program.stored_bits(id)).fold(BigInt::ZERO, |number, _| {
                2 * number + u8::from(stream.next() == Some(&true))
            });
            variable.domain.value(number)
        };
        let stored: ProgramState =
            program.variable_ids().zip(&program.variables).map(value).collect::<Option<_>>()?;
        let mut evaluator = ProgramStep::new(program, &stored, &stored);
        Some(
            program
                .variable_ids()
                .map(|id| {
                    evaluator.variable(id, false).unwrap_or_else(|_| stored[id.index()].clone())
                })
                .collect(),
        )
    }

    fn check_steps(
        &self,
        states: &[ProgramState],
        loop_to: Option<usize>,
    ) -> Result<(), Divergence> {
        ProgramStep::new(self.program, &states[0], &states[0])
            .check_initial()
            .map_err(|reason| Divergence { valid_states: 0, reason })?;
        let nexts = states[1..].iter().chain(loop_to.map(|start| &states[start]));
        let mut steps = states.iter().zip(nexts).enumerate();
        steps.try_for_each(|(step, (now, next))| {
            timed_checkpoint();
            ProgramStep::new(self.program, now, next)
                .check_step()
                .map_err(|reason| Divergence { valid_states: step + 1, reason })
        })
    }

    fn check_loop(&self, states: &[ProgramState], loop_to: Option<usize>) -> Result<(), String> {
        let mut seen = vec![[false; 2]; self.program.fairness.len()];
        for state in &states[loop_to.unwrap_or(states.len())..] {
            let mut evaluator = ProgramStep::new(self.program, state, state);
            for (conditions, seen) in self.program.fairness.iter().zip(&mut seen) {
                *seen = [0, 1].map(|side| seen[side] || evaluator.holds(conditions[side]));
            }
        }
        if seen.contains(&[true, false]) {
            Err("the loop does not meet every fairness constraint".to_owned())
        } else {
            Ok(())
        }
    }

    fn state_variables<'v>(
        &self,
        valuation: &'v ProgramState,
    ) -> impl Iterator<Item = (&ProgramVariable, &'v ProgramValue)> {
        self.program
            .variables
            .iter()
            .zip(valuation)
            .filter(|(variable, _)| variable.lifetime != Lifetime::Input)
    }

    /// A Boolean input is listed by its name when it is true, any other as `name=value`.
    fn name(&self, states: &[ProgramState], steps: usize, loop_to: Option<usize>) -> Trace {
        let input =
            |(variable, value): (&ProgramVariable, &ProgramValue)| match (variable.lifetime, value)
            {
                (Lifetime::Input, ProgramValue::Truth(is_raised)) => {
                    is_raised.then(|| Arc::from(variable.name.as_str()))
                }
                (Lifetime::Input, _) => Some(format!("{}={value}", variable.name).into()),
                _ => None,
            };
        Trace {
            names: states
                .iter()
                .take(1)
                .flat_map(|state| self.state_variables(state))
                .map(|(variable, _)| variable.name.clone())
                .collect(),
            states: states
                .iter()
                .map(|state| self.state_variables(state).map(|(_, value)| shown(value)).collect())
                .collect(),
            inputs: states[..steps]
                .iter()
                .map(|state| self.program.variables.iter().zip(state).filter_map(input).collect())
                .collect(),
            loop_to,
            ..Trace::default()
        }
    }

    fn look_up(
        &self,
        saved: &Trace,
        step: usize,
        columns: &HashMap<&str, usize>,
    ) -> Result<ProgramState, String> {
        let listed = saved.inputs.get(step).into_iter().flatten();
        let mut inputs: HashMap<&str, &str> = listed.map(|input| name_and_value(input)).collect();
        let value = |variable: &ProgramVariable| match (
            variable.lifetime,
            columns.get(variable.name.as_str()),
        ) {
            (Lifetime::Input, _) => match inputs.remove(variable.name.as_str()) {
                Some(text) => parsed(variable, text),
                None => variable.domain.value(BigInt::ZERO).ok_or_else(String::new),
            },
            (_, Some(&column)) => parsed(variable, &saved.states[step][column].to_string()),
            (_, None) => Err(format!("the trace has no value for `{}`", variable.name)),
        };
        let valuation = self.program.variables.iter().map(value).collect::<Result<_, _>>()?;
        inputs
            .into_keys()
            .min()
            .map_or(Ok(valuation), |unknown| Err(format!("the model has no input `{unknown}`")))
    }

    /// The variables that an expression reads, each with whether in the next state.
    fn read_by(&self, root: ExprId) -> BTreeSet<(bool, usize)> {
        let (mut read, mut seen, mut pending) =
            (BTreeSet::new(), HashSet::new(), vec![(root, false)]);
        while let Some((id, is_next)) = pending.pop() {
            let expr = &self.program.exprs[id];
            if let ExprOp::Variable(variable) = expr.op {
                read.insert((is_next, variable.index()));
            } else if seen.insert((id, is_next)) {
                pending.extend(
                    expr.operands
                        .iter()
                        .map(|&operand| (operand, is_next || expr.op == ExprOp::Next)),
                );
            }
        }
        read
    }
}

impl Replay for ProgramReplay<'_> {
    fn replay(&self, run: &Run, _: Ending) -> Result<Trace, String> {
        let decode = |(step, state): (usize, &Vec<bool>)| {
            self.decode(state, run.inputs.get(step).map_or(&[], Vec::as_slice))
        };
        let states: Vec<ProgramState> = run
            .states
            .iter()
            .enumerate()
            .map(decode)
            .collect::<Option<_>>()
            .ok_or("a variable has none of its values")?;
        self.check_steps(&states, run.loop_to)?;
        self.check_loop(&states, run.loop_to)?;
        Ok(self.name(&states, run.inputs.len(), run.loop_to))
    }

    fn follow(&self, saved: &Trace) -> Followed {
        let saved = &*saved.unfolded();
        let columns: HashMap<&str, usize> =
            saved.names.iter().map(String::as_str).zip(0..).collect();
        let known: HashSet<&String> =
            self.program.variables.iter().map(|variable| &variable.name).collect();
        let mut divergence = saved
            .names
            .iter()
            .find(|name| !known.contains(name))
            .map(|unknown| format!("the model has no variable `{unknown}`"));
        let mut states = Vec::new();
        while divergence.is_none() && states.len() < saved.states.len() {
            match self.look_up(saved, states.len(), &columns) {
                Ok(state) => states.push(state),
                Err(reason) => divergence = Some(reason),
            }
        }
        let mut loop_to = saved.loop_to.filter(|_| divergence.is_none());
        if let Some(Err(Divergence { valid_states, reason })) =
            (!states.is_empty()).then(|| self.check_steps(&states, loop_to))
        {
            states.truncate(valid_states);
            (divergence, loop_to) = (Some(reason), None);
        }
        let trace = self.name(&states, states.len().min(saved.inputs.len()), loop_to);
        Followed { trace, divergence, unfairness: self.check_loop(&states, loop_to).err() }
    }

    fn describe(&self, state: &[bool]) -> Vec<(String, Value)> {
        let valuation = self.decode(state, &[]).unwrap_or_default();
        self.state_variables(&valuation)
            .map(|(variable, value)| (variable.name.clone(), shown(value)))
            .collect()
    }

    fn hazard(&self, step: &Run) -> Option<(Span, String)> {
        let valuations =
            [self.decode(&step.states[0], &step.inputs[0])?, self.decode(&step.states[1], &[])?];
        let failure = ProgramStep::new(self.program, &valuations[0], &valuations[1]).failure()?;
        let value = |(is_next, index): (bool, usize)| {
            let (name, value) =
                (&self.program.variables[index].name, &valuations[usize::from(is_next)][index]);
            if is_next { format!("next({name}) = {value}") } else { format!("{name} = {value}") }
        };
        let values: Vec<String> =
            self.read_by(failure.cause).into_iter().take(MOST_VALUES_SHOWN).map(value).collect();
        let state = if values.is_empty() {
            String::new()
        } else {
            format!(", for example where {}", values.join(", "))
        };
        Some((failure.span, format!("{}{state}", failure.message)))
    }
}

/// Splits `by=2` at the first `=` outside quotes. An input that is only named is true.
fn name_and_value(input: &str) -> (&str, &str) {
    let mut is_quoted = false;
    let separates = |letter: char| {
        is_quoted ^= letter == '"';
        letter == '=' && !is_quoted
    };
    input.split_once(separates).unwrap_or((input, "TRUE"))
}
