//! Turns timed legs into a run of the model, and works out the slots that the search ignored.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Result;
use super::automaton::{Automaton, REACHED, Realization, START, StateId, Transition};
use super::layout::{Clock, Role};
use super::query::Goal;
use super::timing::Leg;
use super::zone::Update;
use crate::base::limits::Stop;
use crate::model::semantics::{Move, MoveLimit, NetworkRun, Semantics, State, steps_like};
use crate::model::{MachineId, NodeId};

/// A loop is repeated at most this often in the hope that the ignored slots repeat too.
const MOST_ROUNDS: usize = 8;

/// How many outcomes of an edge's draws are searched for the one that a leg needs.
const MOST_OUTCOMES: usize = 2000;

pub struct FoundRun {
    pub run: NetworkRun,
    /// Where its loop starts, if ignored slots keep that from closing.
    pub open_loop: Option<usize>,
}

struct RunBuilder<'b, 'a> {
    automaton: &'b mut Automaton<'a>,
    run: NetworkRun,
    /// By clock, in the last state.
    values: Vec<i64>,
    /// The states up to this position are not merged into a stretch.
    fixed: usize,
    realizations: FxHashMap<(StateId, Transition), Rc<Realization>>,
}

/// The run along `stem`, and then round `cycle` if that is not empty.
pub fn build_run(automaton: &mut Automaton<'_>, stem: &[Leg], cycle: &[Leg]) -> Result<FoundRun> {
    let (run, values, realizations) = Default::default();
    let mut builder = RunBuilder { automaton, run, values, fixed: 0, realizations };
    stem.iter().try_for_each(|leg| builder.add_leg(leg))?;
    let open_loop = if cycle.is_empty() { None } else { builder.add_loop(cycle)? };
    let mut run = builder.run;
    if run.repeats.iter().all(|&steps| steps == 1) {
        run.repeats.clear();
    }
    Ok(FoundRun { run, open_loop })
}

impl RunBuilder<'_, '_> {
    fn add_loop(&mut self, cycle: &[Leg]) -> Result<Option<usize>> {
        let (mut round_starts, values) = (Vec::new(), self.values.clone());
        for _ in 0..MOST_ROUNDS {
            self.fixed = self.run.states.len() - 1;
            round_starts.push(self.fixed);
            self.values.clone_from(&values);
            cycle.iter().try_for_each(|leg| self.add_leg(leg))?;
            let states = &mut self.run.states;
            self.run.loop_to =
                round_starts.iter().copied().find(|&start| Some(&states[start]) == states.last());
            if self.run.loop_to.is_some() {
                states.pop();
                return Ok(None);
            }
        }
        self.run.states.truncate(round_starts[1] + 1);
        self.run.inputs.truncate(round_starts[1]);
        self.run.repeats.truncate(round_starts[1]);
        self.run.edges.truncate(round_starts[1]);
        Ok(Some(round_starts[0]))
    }

    /// Its ignored slots are as in the last state.
    fn state(&self, id: StateId, readings: &[i64]) -> State {
        let (model, layout, words) =
            (self.automaton.query.model, self.automaton.layout, self.automaton.words(id));
        let nodes =
            words[..model.machines.len()].iter().map(|&node| NodeId::from_index(node as usize));
        let mut state = State::at(model, nodes.collect());
        if let Some(last) = self.run.states.last() {
            state.values.clone_from(&last.values);
        }
        for (value, role) in state.values.iter_mut().zip(&layout.roles) {
            if let Role::Discrete(word) = *role {
                *value = words[word];
            }
        }
        for (position, (clock, &reading)) in layout.clocks.iter().zip(readings).enumerate() {
            match clock {
                Clock::Delay(machine) => {
                    state.waits[machine.index()] =
                        (self.automaton.top(id, position) - reading).max(0);
                }
                Clock::Slot(slot) => {
                    state.values[slot.slot] = slot.oriented(words).slot_value(reading)
                }
                Clock::Deadline(_) => {}
            }
        }
        state
    }

    fn realization(&mut self, leg: &Leg) -> Result<Rc<Realization>> {
        let key = (leg.source, leg.transition);
        if !self.realizations.contains_key(&key) {
            let realization = self.automaton.realization(leg.source, leg.transition)?;
            self.realizations.insert(key, Rc::new(realization));
        }
        Ok(self.realizations[&key].clone())
    }

    fn add_leg(&mut self, leg: &Leg) -> Result<()> {
        let before = std::mem::replace(&mut self.values, leg.values.clone());
        if leg.source == START {
            self.run.states.push(self.state(leg.transition.target, &leg.values));
            return Ok(());
        }
        let realization = self.realization(leg)?;
        if leg.transition.target == REACHED {
            if matches!(self.automaton.query.goal, Goal::Fault) {
                self.run.inputs.push(realization.inputs.clone());
                self.run.repeats.push(1);
                self.run.edges.push(Vec::new());
            }
            return Ok(());
        }
        let rules = self.automaton.rules(leg.transition).to_vec();
        let readings_after = |steps: i64| -> Vec<i64> {
            let reading = |clock: usize| match rules[clock].update {
                _ if steps == leg.steps => leg.values[clock],
                Update::Add(rate) => before[clock] + rate * steps,
                Update::Mirror(_) => leg.values[clock],
                Update::Set(values) => {
                    let again = values.meet(rules[clock].guard).unwrap_or(values);
                    leg.values[clock].clamp(again.low, again.high)
                }
            };
            (0..rules.len()).map(reading).collect()
        };
        // A stretch ends where a clock is set, and where a delay runs out.
        let expiries =
            (0..rules.len()).map(|clock| self.automaton.top(leg.source, clock) - before[clock]);
        let ends: BTreeSet<i64> = expiries.chain([1, leg.steps - 1, leg.steps]).collect();
        let mut written = realization.moves.iter().flat_map(|made| &made.slots);
        let writes_ignored =
            written.any(|&slot| self.automaton.layout.roles[slot] == Role::Ignored);
        let mut done = 0;
        for &end in ends.range(1..=leg.steps) {
            while done < end {
                let mut steps = if writes_ignored { 1 } else { end - done };
                let mut target = self.state(leg.transition.target, &readings_after(done + steps));
                if writes_ignored {
                    self.write_ignored(&realization, &mut target)?;
                    let (Automaton { query, layout, .. }, source) =
                        (&*self.automaton, &self.run.states[self.run.states.len() - 1]);
                    if end - done > 1 {
                        steps = steps_like(query.model, source, &realization.inputs, &target)
                            .clamp(1, (end - done) as u64) as i64;
                        let next = std::mem::replace(
                            &mut target,
                            self.state(leg.transition.target, &readings_after(done + steps)),
                        );
                        for slot in (0..next.values.len())
                            .filter(|&slot| layout.roles[slot] == Role::Ignored)
                        {
                            target.values[slot] +=
                                (next.values[slot] - source.values[slot]) * steps;
                        }
                    }
                }
                done += steps;
                self.push(&realization, steps, target)?;
            }
        }
        Ok(())
    }

    /// Takes from the reference semantics what the step to `target` does to the ignored slots.
    fn write_ignored(&self, realization: &Realization, target: &mut State) -> Result<()> {
        let (model, roles) = (self.automaton.query.model, &self.automaton.layout.roles);
        self.automaton.meter.spend(10 * model.machines.len())?;
        let (source, known) = (&self.run.states[self.run.states.len() - 1], target.clone());
        let limit = MoveLimit { per_edge: MOST_OUTCOMES, target: Some(&known) };
        let successors =
            Semantics::new(model).successors_within(source, &realization.inputs, limit);
        let successors = successors.map_err(|_| Stop::Inexact)?;
        let is_ignored = |slot: usize| roles[slot] == Role::Ignored;
        for (id, made) in
            model.machine_ids().zip(&realization.moves).filter(|(_, made)| made.edge.is_some())
        {
            let followed = made.slots.iter().filter(|&&slot| !is_ignored(slot)).count();
            let fits = |real: &&Move| {
                let writes = || real.writes.iter().flatten().filter(|write| !is_ignored(write.0));
                (real.edge, &real.fault) == (made.edge, &None)
                    && real.arrivals(id).all(|at| at.wait == Some(known.waits[at.machine.index()]))
                    && writes().count() == followed
                    && writes().all(|&(slot, value, _)| {
                        made.slots.contains(&slot) && known.values[slot] == value
                    })
            };
            let real = successors.moves(id).iter().find(fits).ok_or(Stop::Inexact)?;
            real.writes.iter().flatten().for_each(|&(slot, value, _)| target.values[slot] = value);
        }
        Ok(())
    }

    /// Adds a stretch, or lengthens the last one if it goes on alike.
    fn push(&mut self, realization: &Realization, steps: i64, target: State) -> Result<()> {
        let NetworkRun { states, inputs: raised, repeats, edges, .. } = &mut self.run;
        let (model, inputs) = (self.automaton.query.model, &realization.inputs);
        let nodes = &states[states.len() - 1].nodes;
        let edge_at = |(id, position): (MachineId, usize)| {
            &model.machines[id].nodes[nodes[id.index()]].edges[position]
        };
        let moves = model.machine_ids().zip(&realization.moves);
        let mut named = Vec::from_iter(moves.filter_map(|(id, made)| Some((id, made.edge?))));
        let twin = named.first().and_then(|&taken| edge_at(taken).partner());
        named.extend(twin.map(|twin| (twin.machine, twin.edge)));
        named.retain(|&taken| edge_at(taken).has_label());
        named.sort_unstable();
        let numbers = |state: &State| {
            Vec::from_iter(
                state.values.iter().chain(&state.waits).map(|&number| i128::from(number)),
            )
        };
        let goes_on = match (&states[self.fixed..], raised.last(), repeats.last()) {
            ([.., first, middle], Some(last_inputs), Some(&last_steps)) => {
                last_inputs == inputs
                    && edges.last() == Some(&named)
                    && first.nodes == middle.nodes
                    && middle.nodes == target.nodes
                    && (numbers(first).into_iter().zip(numbers(middle)).zip(numbers(&target))).all(
                        |((a, b), c)| {
                            (b - a) * i128::from(steps) == (c - b) * i128::from(last_steps)
                        },
                    )
            }
            _ => false,
        };
        let bytes = 200 + 8 * (target.values.len() + 2 * target.nodes.len());
        if goes_on {
            states.pop();
            repeats.last_mut().into_iter().for_each(|last| *last += steps as u64);
        } else {
            raised.push(inputs.clone());
            repeats.push(steps as u64);
            edges.push(named);
        }
        states.push(target);
        self.automaton.meter.spend(8)?;
        // The trace takes several times the room of the run.
        self.automaton.meter.check_memory(4 * bytes * states.len())
    }
}
