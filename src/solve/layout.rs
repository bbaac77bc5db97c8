//! What a state of the chain consists of, and where that lies in its packed words.

use super::hazards::can_be_hidden;
use super::request::{Freedom, Refusal};
use super::slice::needed_variables;
use super::timers::{LONGEST, Timer, fixed_rate};
use crate::engine::explicit::packing::{Slot, slots_for};
use crate::model::code::{Code, DataVariable, Type, Word};
use crate::simulate::CompiledModel;

struct TimerSlots {
    remaining: Slot,
    /// It has no bits if each of the timer's laws has a fixed rate.
    rate: Slot,
    /// It has none if no law is hidden.
    hazards: Slot,
}

pub struct Layout {
    pub words: usize,
    /// It is 0 in the state before the initial nodes are picked. See [`Outcomes`](super::outcomes::Outcomes).
    pub path: Slot,
    pub nodes: Vec<Slot>,
    /// By slot of the model. A variable that is sliced away has none.
    pub values: Vec<Option<Slot>>,
    /// By slot, the value that a step starts with if it is sliced away. Near 0, rounding loses least.
    pub resting: Vec<Word>,
    /// One for each machine, and then one for each periodic input.
    timers: Vec<TimerSlots>,
    /// By node of the compiled model, and then by periodic input.
    fixed_rates: Vec<f64>,
    /// In the same order, whether the time is kept from an adversary.
    pub is_hidden: Vec<bool>,
    /// For interleaving in continuous time: the pulse that is still raised, from 1, and by machine
    /// whether it has yet to hear that.
    pub held: Slot,
    pub unheard: Vec<Slot>,
}

fn bits_for(greatest: u64) -> usize {
    (u64::BITS - greatest.leading_zeros()) as usize
}

fn nearest_to_zero(variable: &DataVariable) -> Word {
    // The word of a real has its sign, and 0 is that of 0.0.
    match variable.bounds {
        [Some(low), _] if low > 0 => low,
        [_, Some(high)] if high < 0 => high,
        _ => 0,
    }
}

impl Layout {
    pub fn new(compiled: &CompiledModel<'_>, freedom: &Freedom) -> Result<Layout, Refusal> {
        let (model, extension) = (compiled.model, &compiled.model.extension);
        let (is_continuous, is_needed) = (extension.continuous.is_some(), needed_variables(model));
        let mut widths = vec![(if freedom.is_any() { 63 } else { 1 }, 0)];
        widths.extend(model.machines.iter().map(|machine| (machine.bits(), 0)));
        for (variable, _) in extension.variables.iter().zip(&is_needed).filter(|pair| *pair.1) {
            let problem = match variable.bounds {
                _ if variable.ty == Type::Real => "is a real number",
                [Some(low), Some(high)] => {
                    widths.extend(variable.slots().map(|_| (bits_for(high.abs_diff(low)), low)));
                    continue;
                }
                [Some(_), None] => "has no upper bound",
                _ => "has no bounds",
            };
            let why =
                format!("`{}` {problem}, so the states may be infinitely many", variable.name);
            return Err(Refusal::unsolvable(variable.span, why));
        }
        let is_hidden = |law: &Code| freedom.is_any() && can_be_hidden(extension, law);
        let delays = model.machines.iter().map(|machine| {
            Vec::from_iter(
                machine.nodes.iter().flat_map(|node| &node.delay).map(|delay| &delay.drawn),
            )
        });
        for laws in delays.chain(compiled.pulses.iter().map(|pulse| vec![&pulse.value])) {
            let longest = |law: &&Code| match fixed_rate(law, is_continuous) {
                Some(0.0) if is_continuous => 0,
                Some(0.0) => extension.range(law)[1].ceil().clamp(1.0, LONGEST as f64) as u64,
                Some(_) if law.operands().len() == 2 && is_continuous => {
                    extension.range(&law.operands()[0])[1] as u64
                }
                Some(_) => 1,
                None => LONGEST as u64,
            };
            let has_fixed_rates = laws.iter().all(|law| fixed_rate(law, is_continuous).is_some());
            widths.extend([
                (bits_for(laws.iter().map(longest).max().unwrap_or(0)), 0),
                (if has_fixed_rates { 0 } else { 64 }, 0),
                (if laws.iter().any(|law| is_hidden(law)) { 32 } else { 0 }, 0),
            ]);
        }
        let holds_pulses =
            usize::from(is_continuous && extension.is_interleaved && !compiled.pulses.is_empty());
        widths.push((holds_pulses * bits_for(compiled.pulses.len() as u64), 0));
        widths.extend(model.machines.iter().map(|_| (holds_pulses, 0)));

        let (slots, size) = slots_for(widths.into_iter());
        let mut slots = slots.into_iter();
        let mut next = || slots.next().expect("each part has a width");
        let laws =
            compiled.nodes.iter().map(|node| node.written.delay.as_ref().map(|delay| &delay.drawn));
        let laws = laws.chain(compiled.pulses.iter().map(|pulse| Some(&pulse.value)));
        Ok(Layout {
            words: size.words,
            path: next(),
            nodes: model.machines.iter().map(|_| next()).collect(),
            values: compiled
                .array_of
                .iter()
                .map(|&variable| is_needed[variable as usize].then(&mut next))
                .collect(),
            timers: (0..model.machines.len() + compiled.pulses.len())
                .map(|_| TimerSlots { remaining: next(), rate: next(), hazards: next() })
                .collect(),
            is_hidden: laws.clone().map(|law| law.is_some_and(is_hidden)).collect(),
            fixed_rates: laws
                .map(|law| law.and_then(|law| fixed_rate(law, is_continuous)).unwrap_or_default())
                .collect(),
            resting: extension
                .variables
                .iter()
                .flat_map(|variable| variable.slots().map(|_| nearest_to_zero(variable)))
                .collect(),
            held: next(),
            unheard: model.machines.iter().map(|_| next()).collect(),
        })
    }

    pub fn timer_count(&self) -> usize {
        self.timers.len()
    }

    /// `law` is a position in `fixed_rates`.
    #[inline]
    pub fn timer(&self, state: &[u64], timer: usize, law: usize) -> Timer {
        let TimerSlots { remaining, rate, hazards } = self.timers[timer];
        let rate = if rate.mask == 0 {
            self.fixed_rates[law]
        } else {
            f64::from_bits(rate.get(state) as u64)
        };
        match remaining.get(state) {
            0 => Timer::default(),
            remaining => Timer { remaining, rate, hazards: hazards.get(state) as u32 },
        }
    }

    #[inline]
    pub fn set_timer(&self, state: &mut [u64], timer: usize, value: Timer) {
        let TimerSlots { remaining, rate, hazards } = self.timers[timer];
        remaining.set(state, value.remaining);
        if hazards.mask != 0 {
            hazards.set(state, value.hazards.into());
        }
        if rate.mask != 0 {
            rate.set(state, if value.remaining == 0 { 0 } else { value.rate.to_bits() as i64 });
        }
    }
}
