//! The environment of a run: which inputs are raised in each step, and what values the typed ones have.

use super::run_state::RunState;
use crate::model::code::{Code, Distribution, Word, real};
use crate::model::semantics::{DrawSource, OrFault, fault};
use crate::model::{SignalId, TypedInput};

/// After this many draws that break an assumption, one pulse is dropped.
const TRIES_PER_PULSE: usize = 1000;
/// After this many, the run ends with a fault.
const MOST_TRIES: usize = 1_000_000;

#[derive(Default)]
pub struct Inputs {
    /// The pulses that have fallen due.
    pub due: Vec<usize>,
    pub raised: Vec<SignalId>,
    /// With interleaving in continuous time: each raised input, with a machine that has yet to
    /// have its turn.
    pub unheard: Vec<(SignalId, u32)>,
}

/// The `value` that `law` has given as the probability of an input.
#[inline]
pub fn as_probability(law: &Code, value: Word) -> OrFault<f64> {
    match real(value) {
        p if (0.0..=1.0).contains(&p) => Ok(p),
        p => fault(law.site.0, format!("a probability is between 0 and 1, and this is {p}")),
    }
}

/// The `value` that `law` has given for `input`.
#[inline]
pub fn as_input(input: &TypedInput, law: &Code, value: Word) -> OrFault<Word> {
    let [low, high] = input.ends;
    match input.admits(value) {
        true => Ok(value),
        false => fault(
            law.site.0,
            format!("`{}` would be {value}, which is outside {low}..{high}", input.name),
        ),
    }
}

fn draw_values(state: &mut RunState<'_>) -> OrFault<()> {
    for (position, input) in state.compiled.model.extension.inputs.iter().enumerate() {
        let ([low, high], interpreter) = (input.ends, &mut state.interpreter);
        let value = match &input.distribution {
            Some(law) => as_input(input, law, interpreter.value(law)?)?,
            None => interpreter.draws.draw(Distribution::Randint, [low, high, 0]).unwrap_or(low),
        };
        state.set_input(position, value);
    }
    Ok(())
}

impl Inputs {
    pub fn clear(&mut self) {
        self.due.clear();
        self.raised.clear();
        self.unheard.clear();
    }

    #[inline]
    pub fn raise(&mut self, state: &mut RunState<'_>) -> OrFault<()> {
        let (compiled, held) = (state.compiled, self.raised.len());
        state.release(&mut self.due);
        for pulse in self.due.drain(..) {
            let input = compiled.pulses[pulse].input;
            if !self.raised[..held].contains(&input) {
                state.raise(*self.raised.push_mut(input));
            }
            state.schedule_pulse(pulse)?;
        }
        if compiled.draws_inputs() || !compiled.assumptions.is_empty() {
            self.draw(state, held)?;
        }
        if compiled.model.extension.is_interleaved && compiled.model.extension.continuous.is_some()
        {
            let earlier = self.unheard.len();
            for &input in &self.raised[held..] {
                let tests_input = |&&machine: &&u32| {
                    state.machines.get(machine as usize).is_some_and(|status| {
                        compiled.nodes[status.node as usize].tested_inputs.contains(&input)
                    })
                };
                self.unheard.extend(
                    compiled.by_signal[input.index()]
                        .iter()
                        .filter(tests_input)
                        .map(|&machine| (input, machine)),
                );
            }
            // Raising an input has woken no watcher if a machine already emits the same signal.
            self.unheard[earlier..].iter().for_each(|&(_, machine)| state.wake(machine));
        }
        Ok(())
    }

    /// Rejection sampling: draws the inputs that have a probability until the assumptions hold. A
    /// pulse that keeps them from holding is dropped. The first `held` raised inputs are left over
    /// from an earlier step, and stay.
    fn draw(&mut self, state: &mut RunState<'_>, held: usize) -> OrFault<()> {
        let (compiled, mut tries) = (state.compiled, 0);
        loop {
            let mut kept = self.raised.len();
            for &(input, probability) in &compiled.bernoulli_inputs {
                let p = probability
                    .map_or(Ok(0.5), |law| as_probability(law, state.interpreter.value(law)?))?;
                if state.interpreter.draws.unit() < p {
                    state.raise(*self.raised.push_mut(input));
                }
            }
            draw_values(state)?;
            let Some(broken) =
                compiled.assumptions.iter().position(|&assumption| !state.holds(assumption))
            else {
                return Ok(());
            };
            tries += 1;
            if kept > held && (!compiled.draws_inputs() || tries % TRIES_PER_PULSE == 0) {
                let guard = &compiled.model.assumptions[broken].guard;
                let mentioned = crate::model::signals_in([guard]);
                let lost = (held..kept)
                    .rfind(|&at| mentioned.contains(&self.raised[at]))
                    .unwrap_or(kept - 1);
                kept -= 1;
                self.raised.swap(lost, kept);
            } else if !compiled.draws_inputs() || tries >= MOST_TRIES {
                return fault(
                    compiled.model.assumptions[broken].span,
                    if !compiled.draws_inputs() {
                        "no inputs that can be drawn meet this assumption"
                    } else {
                        "a million draws of the inputs have all broken this assumption; if some would meet it, make them likelier with `probability` or `distribution`"
                    },
                );
            }
            self.raised.drain(kept..).for_each(|input| state.lower(input));
        }
    }

    /// Whether a machine must wait, because it has already seen an input that is still raised
    /// for other machines.
    pub fn would_hear_again(&self, machine: u32, state: &RunState<'_>) -> bool {
        let tested =
            &state.compiled.nodes[state.machines[machine as usize].node as usize].tested_inputs;
        !self.unheard.iter().any(|&(_, listener)| listener == machine)
            && self.unheard.iter().any(|(input, _)| tested.contains(input))
    }

    /// Ends a step.
    #[inline]
    pub fn lower(&mut self, state: &mut RunState<'_>) {
        if self.unheard.is_empty() {
            self.raised.iter().for_each(|&input| state.lower(input));
            return self.raised.clear();
        }
        let unheard = &self.unheard;
        self.raised.retain(|&input| {
            let stays = unheard.iter().any(|&(pending, _)| pending == input);
            if !stays {
                state.lower(input);
            }
            stays
        });
    }
}
