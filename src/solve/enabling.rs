//! The first half of a step: its inputs, and the edges that they enable.

use std::ops::Range;

use super::hazards::Hazards;
use super::layout::Layout;
use super::request::Freedom;
use super::situation::Situation;
use super::timers::Timer;
use crate::engine::markov::accurate_sum;
use crate::model::code::{Code, CodeKind, LValue, expressions, real};
use crate::model::compiled_guard::Valuation;
use crate::model::semantics::OrFault;
use crate::model::{Guard, Quantity, signals_in};
use crate::simulate::{CompiledModel, CompiledNode, as_input};

/// What stays the same for all states.
pub struct Rules<'a> {
    pub compiled: &'a CompiledModel<'a>,
    pub layout: Layout,
    pub freedom: &'a Freedom,
    pub hazards: Hazards,
    /// Whether a random delay ends by a draw of the step that it lets a machine take, so that an
    /// adversary does not know of it. Otherwise that is a draw of the step before.
    pub draws_ends_late: bool,
    /// By node, the typed inputs that a step from it may read.
    typed_inputs: Vec<Vec<usize>>,
    /// Those that any step may read.
    common_inputs: Vec<usize>,
    /// The signals that the measures test, if they are evaluated only after the edges are picked.
    early_signals: Vec<usize>,
}

impl<'a> Rules<'a> {
    pub fn new(compiled: &'a CompiledModel<'a>, layout: Layout, freedom: &'a Freedom) -> Self {
        let (model, extension) = (compiled.model, &compiled.model.extension);
        let read_by = |guards: Vec<&'a Guard>, code: Vec<&'a Code>| {
            let tested = guards.into_iter().flat_map(|guard| extension.inputs_in_formula(guard));
            Vec::from_iter(tested.chain(extension.inputs_in(code)))
        };
        let of_node = |node: &CompiledNode<'a>| {
            let edges =
                if extension.inputs.is_empty() { &[] } else { &compiled.edges[node.edges.clone()] };
            let code = edges.iter().flat_map(|edge| {
                let target = compiled.nodes[edge.to as usize].written;
                let actions = expressions(&edge.written.action).chain(expressions(&target.entry));
                actions.chain(edge.weight).chain(target.delay.as_ref().map(|delay| &delay.drawn))
            });
            read_by(edges.iter().map(|edge| edge.condition.guard).collect(), code.collect())
        };
        let quantities = || extension.measures.iter().map(|measure| &measure.quantity);
        let measured = Vec::from_iter(quantities().flat_map(Quantity::guards));
        let numbers = quantities().filter_map(|quantity| match quantity {
            Quantity::Average(code) | Quantity::Growth(code) => Some(code),
            _ => None,
        });
        let assumed = model.assumptions.iter().map(|assumption| &assumption.guard);
        let early_signals = signals_in(measured.iter().copied())
            .into_iter()
            .filter(|_| !compiled.by_edge.is_empty());
        Rules {
            compiled,
            layout,
            freedom,
            hazards: Hazards::new(compiled.nodes.len() + compiled.pulses.len()),
            draws_ends_late: freedom.is_any()
                && extension.continuous.is_none()
                && !model.has_channels(),
            typed_inputs: compiled.nodes.iter().map(of_node).collect(),
            early_signals: early_signals.map(|signal| signal.index()).collect(),
            common_inputs: read_by(
                assumed.chain(measured).collect(),
                numbers.chain(extension.sources.iter().map(|source| &source.value)).collect(),
            ),
        }
    }

    /// Whether `code` reads a variable that is no part of the state.
    pub fn reads_a_counter(&self, code: &Code) -> bool {
        code.parts().any(|part| matches!(part.kind, CodeKind::Read(LValue::Slot(_, slot)) if self.layout.values[slot].is_none()))
    }

    /// For the delay of a machine.
    pub fn ends_late(&self, delay: Timer) -> bool {
        self.draws_ends_late && (delay.rate > 0.0 || delay.hazards != 0)
    }

    /// That a delay goes on and that it is over, if this step is to draw which.
    #[inline]
    pub fn chances_of_end(&self, delay: Timer) -> Option<[f64; 2]> {
        let (steps, chances) = self.ends_late(delay).then(|| self.hazards.next_end(delay))?;
        (steps == 1).then_some(chances)
    }

    pub fn is_continuous(&self) -> bool {
        self.compiled.model.extension.continuous.is_some()
    }
}

#[derive(Default)]
pub struct Enabling {
    /// The periodic inputs whose time has come, and those of them that the assumptions let through.
    pub due: Vec<usize>,
    pub raised: Vec<usize>,
    /// The typed inputs that have been given a value.
    pub typed: Vec<usize>,
    /// Each enabled edge of the compiled model, with its probability among its machine's.
    pub edges: Vec<(u32, f64)>,
    /// By machine: where its edges are, and whether one of them is more than an idle self-loop.
    pub machines: Vec<(Range<usize>, bool)>,
    /// Under interleaving, the machines that can get the turn.
    pub candidates: Vec<u32>,
    /// With interleaving in continuous time, the machines that have yet to hear the raised input.
    pub unheard: Vec<u32>,
    pub is_live: bool,
    pub time_can_pass: bool,
}

impl Enabling {
    pub fn begin(&mut self, rules: &Rules<'_>, situation: &Situation<'_>, state: &[u64]) {
        let timers = &situation.timers[situation.nodes.len()..];
        self.due.clear();
        self.due.extend(
            (0..timers.len())
                .filter(|&pulse| timers[pulse].remaining == 0 && !rules.freedom.inputs),
        );
        self.raised.clone_from(&self.due);
        self.raised.extend((rules.layout.held.get(state) as usize).checked_sub(1));
        self.typed.clone_from(&rules.common_inputs);
        if !situation.interpreter.inputs.is_empty() {
            self.typed.extend(
                situation.nodes.iter().flat_map(|&node| &rules.typed_inputs[node as usize]),
            );
            self.typed.sort_unstable();
            self.typed.dedup();
        }
    }

    /// Leaves out a pulse that keeps the `broken` assumption from holding. False if there is none.
    pub fn drop_a_pulse(&mut self, rules: &Rules<'_>, broken: usize) -> bool {
        let mentioned = signals_in([&rules.compiled.model.assumptions[broken].guard]);
        let fresh = || (0..self.raised.len()).filter(|&at| self.due.contains(&self.raised[at]));
        let culprit =
            fresh().rfind(|&at| mentioned.contains(&rules.compiled.pulses[self.raised[at]].input));
        culprit.or(fresh().next_back()).map(|at| self.raised.swap_remove(at)).is_some()
    }

    /// Gives the position of an assumption that the inputs break, if they do.
    pub fn pick_inputs(
        &self,
        rules: &Rules<'_>,
        situation: &mut Situation<'_>,
    ) -> OrFault<Option<usize>> {
        let compiled = rules.compiled;
        situation.forget_inputs();
        self.raised.iter().for_each(|&pulse| situation.raise(compiled.pulses[pulse].input.index()));
        for &position in &self.typed {
            let (input, interpreter) =
                (&compiled.model.extension.inputs[position], &mut situation.interpreter);
            interpreter.inputs[position] =
                match input.distribution.as_ref().filter(|_| !rules.freedom.inputs) {
                    None => input.ends[0].wrapping_add_unsigned(
                        interpreter
                            .draws
                            .one_of(input.spread().saturating_add(1), rules.freedom.inputs),
                    ),
                    Some(law) => as_input(input, law, interpreter.value(law)?)?,
                };
        }
        rules.early_signals.iter().for_each(|&signal| _ = situation.is_present(signal));
        Ok(compiled.assumptions.iter().position(|&assumption| !situation.holds(assumption)))
    }

    fn add_machine(
        &mut self,
        rules: &Rules<'_>,
        situation: &mut Situation<'_>,
        machine: usize,
    ) -> OrFault<()> {
        let (compiled, first, is_ready) = (
            rules.compiled,
            self.edges.len(),
            situation.is_ready(machine)
                || rules.chances_of_end(situation.timers[machine]).is_some(),
        );
        let (node, mut is_live) = (&compiled.nodes[situation.nodes[machine] as usize], false);
        for (number, edge) in node.edges.clone().zip(&compiled.edges[node.edges.clone()]) {
            if (is_ready || edge.interrupts)
                && situation.enables(edge.condition, &edge.written.guards)?
            {
                self.edges.push((number as u32, 1.0));
                is_live |= !edge.is_idle;
            }
        }
        match &mut self.edges[first..] {
            [] if node.must_move && is_ready => {
                return node.has_no_edge(&compiled.model.machines[machine]);
            }
            [] | [_] => {}
            several => {
                for (edge, weight) in several.iter_mut() {
                    *weight = compiled.edges[*edge as usize]
                        .weight
                        .map_or(Ok(1.0), |code| situation.interpreter.value(code).map(real))?;
                }
                let total = accurate_sum(several.iter().map(|edge| edge.1));
                several.iter_mut().for_each(|edge| edge.1 /= total);
            }
        }
        self.machines.push((first..self.edges.len(), is_live));
        self.is_live |= is_live;
        Ok(())
    }

    pub fn find_edges(
        &mut self,
        rules: &Rules<'_>,
        situation: &mut Situation<'_>,
        state: &[u64],
    ) -> OrFault<()> {
        let (compiled, machines) = (rules.compiled, 0..situation.nodes.len() as u32);
        self.edges.clear();
        self.machines.clear();
        self.candidates.clear();
        self.unheard.clear();
        self.is_live = false;
        self.time_can_pass = compiled.time_can_pass.is_none_or(|guard| situation.holds(guard));
        machines
            .clone()
            .try_for_each(|machine| self.add_machine(rules, situation, machine as usize))?;
        if !compiled.model.extension.is_interleaved {
            return Ok(());
        } else if !rules.is_continuous() {
            self.candidates
                .extend(machines.filter(|&machine| !self.machines[machine as usize].0.is_empty()));
            return Ok(());
        }
        // An input stays raised until each machine that tests it has had one turn, and no second one.
        let input = self.raised.first().map(|&pulse| compiled.pulses[pulse].input);
        let tests_it = |machine: u32| {
            input.is_some_and(|input| {
                compiled.nodes[situation.nodes[machine as usize] as usize]
                    .tested_inputs
                    .contains(&input)
            })
        };
        let is_unheard = |&machine: &u32| {
            if self.due.is_empty() {
                rules.layout.unheard[machine as usize].get(state) == 1
            } else {
                tests_it(machine)
            }
        };
        self.unheard.extend(machines.clone().filter(is_unheard));
        let may_move = |&machine: &u32| {
            self.unheard.contains(&machine)
                || self.machines[machine as usize].1 && !tests_it(machine)
        };
        self.candidates.extend(machines.filter(may_move));
        Ok(())
    }
}
