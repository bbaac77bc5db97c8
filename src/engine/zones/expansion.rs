//! Finds the steps from one discrete state, and the clock values with which it meets the goal.

use super::halted::{Region, unchanged_by};
use super::layout::{Layout, Role};
use super::meter::Meter;
use super::monitor::Monitor;
use super::moves::{Move, MoveLister, stay};
use super::product::{Step, StepVisitor, for_each_step};
use super::query::{Goal, Query};
use super::zone::Interval;
use super::{Halt, Result};
use crate::base::limits::Stop;
use crate::model::{MachineId, edges_in};

/// Takes a step, and whether it stands for meeting the goal.
type Adder<'v> = dyn FnMut(&Step<'_>, bool) -> Result<()> + 'v;

pub struct Expansion<'a> {
    pub query: Query<'a>,
    pub layout: &'a Layout,
    pub meter: &'a Meter,
    pub lister: MoveLister<'a>,
    /// By clock.
    pub tops: Vec<i64>,
    pub ordered_machines: Vec<[usize; 2]>,
}

impl Expansion<'_> {
    fn combine(&self, parts: &[&[Move]], visit: &mut StepVisitor<'_>) -> Result<()> {
        for_each_step(parts, &[], self.dimensions(), self.meter, visit)
    }

    fn dimensions(&self) -> usize {
        self.first_guess() + self.query.model.edge_names.len()
    }

    /// After the clocks and the inputs comes a dimension for each name of an edge.
    fn first_guess(&self) -> usize {
        let model = self.query.model;
        self.layout.clocks.len() + model.signals.len() + model.extension.inputs.len()
    }

    /// Whether the machines take the named edges that the monitor has guessed, and not the others.
    fn bears_out_guesses(&self, step: &Step<'_>, tested: &[(MachineId, usize)]) -> bool {
        let model = self.query.model;
        let moves = &step.moves[step.moves.len() - model.machines.len()..];
        tested.iter().all(|&(id, name)| {
            let edges = model.machine_ids().zip(moves).filter_map(|(mover, made)| {
                let node = &model.machines[mover].nodes[self.lister.execution.node(mover)];
                Some(model.sides(mover, &node.edges[made.edge?]))
            });
            let is_taken =
                edges.flatten().any(|side| side.machine == id && model.is_named(side.edge, name));
            step.condition[self.first_guess() + name]
                .meet(Interval::point(is_taken.into()))
                .is_some()
        })
    }

    pub fn starts(&mut self, add: &mut Adder<'_>) -> Result<()> {
        let starts = self.query.model.machine_ids().map(|id| self.lister.of_start(id));
        let starts: Vec<Vec<Move>> = starts.collect::<Result<_>>()?;
        let parts: Vec<&[Move]> = starts.iter().map(Vec::as_slice).collect();
        self.combine(&parts, &mut |step| match step.is_fault {
            true => Err(Stop::Unsupported.into()),
            false => add(step, false),
        })
    }

    /// The monitor's moves that need a step. The others accept in the state itself.
    fn monitor_moves(&mut self, monitor: &Monitor, add: &mut Adder<'_>) -> Result<Vec<Move>> {
        let moves = self.lister.list(|execution, made| monitor.step(execution, made))?;
        let (accepting, others): (Vec<Move>, Vec<Move>) = moves.into_iter().partition(|made| {
            made.words.iter().all(|&(_, pending)| pending == 0)
                && made.condition.iter().all(|&(dimension, _)| dimension < self.layout.clocks.len())
        });
        self.combine(&[&accepting], &mut |step| add(step, true))?;
        Ok(others)
    }

    pub fn steps(&mut self, add: &mut Adder<'_>) -> Result<()> {
        let Query { model, goal, is_fault_free, .. } = self.query;
        let environment = self.lister.of_environment(&model.assumptions)?;
        let (environment, ticks) = self.split_off_ticks(environment);
        let mut observers = Vec::new();
        if let Some(monitor) = goal.monitor() {
            observers.push(self.monitor_moves(monitor, add)?);
        }
        for position in (0..model.constraints.len()).filter(|_| self.query.seeks_cycles()) {
            observers.push(self.lister.of_constraint(position)?);
        }
        let mut moves_if = |has_turn: bool| -> Result<Vec<Vec<Move>>> {
            model.machine_ids().map(|id| self.lister.of_machine(id, has_turn)).collect()
        };
        let in_turn = moves_if(true)?;
        let is_interleaved = model.extension.is_interleaved && in_turn.len() > 1;
        let has_ticks = !ticks.is_empty();
        let out_of_turn = if is_interleaved || has_ticks { moves_if(false)? } else { Vec::new() };
        let mut halted = match goal {
            Goal::Deadlock => {
                let mut region = self.without_change(&environment, &in_turn, is_interleaved)?;
                self.keep_stopped_clocks(&mut region, &environment, &ticks, &in_turn)?;
                region
            }
            Goal::UnmetAssumption(last) => self.without_inputs(last)?,
            _ => Region(Vec::new()),
        };
        let tested =
            Vec::from_iter(edges_in(goal.monitor().into_iter().flat_map(Monitor::conditions)));
        let part_of = |machine: usize| observers.len() + 1 + machine;
        // To tell a deadlock from a fault takes every faulty step.
        let pairs = self
            .ordered_machines
            .iter()
            .filter(|_| is_fault_free || !matches!(goal, Goal::Deadlock));
        let ordered = Vec::from_iter(pairs.map(|pair| pair.map(part_of)));
        let turns = (0..if is_interleaved { in_turn.len() } else { 1 }).map(Some);
        // A tick is nobody's turn.
        for turn in turns.chain(has_ticks.then_some(None)) {
            let machines = in_turn.iter().enumerate().map(|(machine, moves)| {
                let has_turn = turn.is_some_and(|turn| !is_interleaved || machine == turn);
                if has_turn { moves } else { &out_of_turn[machine] }
            });
            let environment = if turn.is_some() { &environment } else { &ticks };
            let parts = observers.iter().chain([environment]).chain(machines);
            let parts = Vec::from_iter(parts.map(Vec::as_slice));
            for_each_step(&parts, &ordered, self.dimensions(), self.meter, &mut |step| {
                match (step.conflict, goal) {
                    _ if !step.is_fault && !self.bears_out_guesses(step, &tested) => {}
                    _ if !step.is_fault => return add(step, false),
                    _ if is_fault_free => {}
                    (Some(slot), _) if self.layout.roles[slot] == Role::Ignored => {
                        return Err(Halt::Promote(slot));
                    }
                    (_, Goal::Fault) => return add(step, true),
                    (_, Goal::Deadlock) => halted.subtract(&step.condition, None),
                    _ => {}
                }
                Ok(())
            })?;
        }
        halted.0.into_iter().try_for_each(|condition| {
            add(&Step { condition, moves: Vec::new(), is_fault: false, conflict: None }, true)
        })
    }

    /// The moves of the environment that do not raise the tick, and those that do.
    fn split_off_ticks(&self, environment: Vec<Move>) -> (Vec<Move>, Vec<Move>) {
        let Some(tick) = self.query.model.extension.clocks.tick else {
            return (environment, Vec::new());
        };
        let dimension = self.layout.clocks.len() + tick.index();
        let with_tick = |value: i64| {
            let wanted = (dimension, Interval::point(value));
            let allows = |made: &&Move| {
                made.condition.iter().all(|&part| part.0 != dimension || part == wanted)
            };
            let narrowed = |made: &Move| Move {
                condition: made.condition.iter().copied().chain([wanted]).collect(),
                ..made.clone()
            };
            environment.iter().filter(allows).map(narrowed).collect()
        };
        (with_tick(0), with_tick(1))
    }

    /// Takes from `region` the values with which time changes a declared clock.
    fn keep_stopped_clocks(
        &self,
        region: &mut Region,
        environment: &[Move],
        ticks: &[Move],
        in_turn: &[Vec<Move>],
    ) -> Result<()> {
        let clocks = &self.query.model.extension.clocks;
        if region.0.is_empty() || clocks.slots.is_empty() {
            return Ok(());
        }
        let parts: Vec<&[Move]> = match clocks.tick {
            Some(_) => vec![ticks],
            None => [environment].into_iter().chain(in_turn.iter().map(Vec::as_slice)).collect(),
        };
        self.combine(&parts, &mut |step| {
            let updates = || step.moves.iter().flat_map(|made| &made.updates);
            let unchanged = |(clock, &top): (usize, &i64)| {
                let is_set = updates().any(|update| update.0 == clock);
                let runs = self.layout.clocks[clock].is_declared() && !is_set;
                Interval::at_least(if runs { top } else { 0 })
            };
            let unchanged = Vec::from_iter(self.tops.iter().enumerate().map(unchanged));
            region.subtract(&step.condition, Some(&unchanged));
            self.meter.spend(region.0.len())
        })
    }

    fn without_inputs(&mut self, last: usize) -> Result<Region> {
        let environment = self.lister.of_environment(&self.query.model.assumptions[..=last])?;
        let mut region = Region::everything(self.tops.len());
        self.combine(&[&environment], &mut |step| {
            region.subtract(&step.condition, None);
            self.meter.spend(region.0.len())
        })?;
        Ok(region)
    }

    /// The clock values with which no move of any machine changes anything.
    fn without_change(
        &self,
        environment: &[Move],
        in_turn: &[Vec<Move>],
        is_interleaved: bool,
    ) -> Result<Region> {
        let (model, execution) = (self.query.model, &self.lister.execution);
        if execution.is_terminated() {
            return Ok(Region(Vec::new()));
        }
        let mut region = Region::everything(self.tops.len());
        let stays = model.machine_ids().filter(|_| is_interleaved).map(|id| stay(execution, id));
        let mut ignored_write = None;
        for moves in in_turn.iter().chain([&stays.collect()]) {
            self.combine(&[environment, moves], &mut |step| {
                let made = step.moves[1];
                let unchanged = self.unchanged_by(made);
                let is_ignored = |slot: &usize| self.layout.roles[*slot] == Role::Ignored;
                let written = made.slots.iter().copied().find(is_ignored);
                ignored_write = ignored_write.or(written.filter(|_| unchanged.is_some()));
                region.subtract(&step.condition, unchanged.as_deref());
                self.meter.spend(region.0.len())
            })?;
            if region.0.is_empty() {
                return Ok(region);
            }
        }
        ignored_write.map_or(Ok(region), |slot| Err(Halt::Promote(slot)))
    }

    /// The clock values with which a move changes nothing that is not ignored.
    fn unchanged_by(&self, made: &Move) -> Option<Vec<Interval>> {
        let words = self.lister.execution.words;
        (!made.is_fault && made.words.iter().all(|&(word, value)| words[word] == value))
            .then_some(())?;
        let mut unchanged = vec![Interval::ANY; self.tops.len()];
        for &(clock, update) in &made.updates {
            unchanged[clock] = unchanged_by(update, self.tops[clock])?;
        }
        Some(unchanged)
    }
}
