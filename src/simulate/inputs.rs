//! The environment of a run: which inputs are raised in each step.

use super::world::World;
use crate::model::SignalId;
use crate::model::code::real;
use crate::model::semantics::{Done, fault};

/// How often the inputs are drawn before a pulse gives way, and before the run does.
const TRIES_PER_PULSE: usize = 1000;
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

impl Inputs {
    pub fn clear(&mut self) {
        self.due.clear();
        self.raised.clear();
        self.unheard.clear();
    }

    #[inline]
    pub fn raise(&mut self, world: &mut World<'_>) -> Done<()> {
        let (plan, held) = (world.plan, self.raised.len());
        world.release(&mut self.due);
        for pulse in self.due.drain(..) {
            let input = plan.pulses[pulse].input;
            if !self.raised[..held].contains(&input) {
                world.raise(*self.raised.push_mut(input));
            }
            world.schedule_pulse(pulse)?;
        }
        if !plan.coins.is_empty() || !plan.assumptions.is_empty() {
            self.draw(world, held)?;
        }
        if plan.model.extension.is_interleaved && plan.model.extension.continuous.is_some() {
            let earlier = self.unheard.len();
            for &input in &self.raised[held..] {
                let tests_it = |&&machine: &&u32| {
                    let own = world.machines.get(machine as usize);
                    own.is_some_and(|own| {
                        plan.spots[own.spot as usize].tested_inputs.contains(&input)
                    })
                };
                self.unheard.extend(
                    plan.by_signal[input.index()]
                        .iter()
                        .filter(tests_it)
                        .map(|&machine| (input, machine)),
                );
            }
            // Raising wakes nobody if a machine emits the same signal.
            self.unheard[earlier..].iter().for_each(|own| world.wake(own.1));
        }
        Ok(())
    }

    /// Draws the coins until the assumptions hold. A pulse that keeps them from it is lost.
    fn draw(&mut self, world: &mut World<'_>, held: usize) -> Done<()> {
        let (plan, mut tries) = (world.plan, 0);
        loop {
            let mut kept = self.raised.len();
            for &(input, chance) in &plan.coins {
                let p = chance.map_or(Ok(0.5), |own| world.interpreter.value(own).map(real))?;
                if let Some(chance) = chance.filter(|_| !(0.0..=1.0).contains(&p)) {
                    return fault(
                        chance.site.0,
                        format!("a probability is between 0 and 1, and this is {p}"),
                    );
                } else if world.interpreter.dice.unit() < p {
                    world.raise(*self.raised.push_mut(input));
                }
            }
            let Some(broken) = plan.assumptions.iter().position(|&own| !world.holds(own)) else {
                return Ok(());
            };
            tries += 1;
            if kept > held && (plan.coins.is_empty() || tries % TRIES_PER_PULSE == 0) {
                let guard = &plan.model.assumptions[broken].guard;
                let mentioned = crate::model::signals_in([guard]);
                let lost = (held..kept)
                    .rfind(|&at| mentioned.contains(&self.raised[at]))
                    .unwrap_or(kept - 1);
                kept -= 1;
                self.raised.swap(lost, kept);
            } else if plan.coins.is_empty() || tries >= MOST_TRIES {
                return fault(
                    plan.model.assumptions[broken].span,
                    if plan.coins.is_empty() {
                        "no inputs that can be drawn meet this assumption"
                    } else {
                        "a million draws of the inputs have all broken this assumption; if some would meet it, make them likelier with `probability`"
                    },
                );
            }
            self.raised.drain(kept..).for_each(|input| world.lower(input));
        }
    }

    /// Whether a machine must wait, because an input that it tests is only held up for others.
    pub fn would_hear_again(&self, machine: u32, world: &World<'_>) -> bool {
        let tested =
            &world.plan.spots[world.machines[machine as usize].spot as usize].tested_inputs;
        !self.unheard.iter().any(|own| own.1 == machine)
            && self.unheard.iter().any(|own| tested.contains(&own.0))
    }

    /// Ends a step.
    #[inline]
    pub fn lower(&mut self, world: &mut World<'_>) {
        if self.unheard.is_empty() {
            self.raised.iter().for_each(|&input| world.lower(input));
            return self.raised.clear();
        }
        let unheard = &self.unheard;
        self.raised.retain(|&input| {
            let stays = unheard.iter().any(|own| own.0 == input);
            if !stays {
                world.lower(input);
            }
            stays
        });
    }
}
