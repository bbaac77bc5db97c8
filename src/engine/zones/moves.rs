//! What one machine, the environment or the monitor can do from a discrete state.

use super::execution::{Abort, Executed, Execution, Unknown, Value};
use super::layout::{Role, open_above};
use super::meter::Meter;
use super::zone::{Interval, Update};
use super::{Halt, Numbered, Result};
use crate::base::limits::Stop;
use crate::model::code::{Type, Word, real};
use crate::model::{Assumption, Edge, EdgeFairness, MachineId, NodeId};

/// With more runs of one machine's code, listing states one by one does not pay.
const MOST_EXECUTIONS: usize = 20_000;

/// Something that a fair run must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Duty {
    /// Take the edge at this position.
    Edge(MachineId, NodeId, usize),
    Constraint(usize),
    /// Reach the goal of the `until` at this position in the monitor.
    Eventuality(usize),
    /// Set this clock back, since it cannot rise for ever below a bound.
    Lower(usize),
    /// Set this clock forward, since it cannot fall for ever.
    Raise(usize),
}

/// A cycle is fair if it grants each duty that it requests (a Streett condition), and postpones no
/// duty in all of its steps (a Büchi condition).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mark {
    Requests(Duty),
    Grants(Duty),
    Postpones(Duty),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Move {
    /// The values that allow it. The clocks are numbered first, then the signals and the typed inputs.
    pub condition: Vec<(usize, Interval)>,
    /// The words of the discrete state that it writes.
    pub words: Vec<(usize, Word)>,
    pub updates: Vec<(usize, Update)>,
    /// All slots that it writes, whatever their role.
    pub slots: Vec<usize>,
    pub edge: Option<usize>,
    pub marks: Vec<Mark>,
    pub is_fault: bool,
}

/// Lists the moves from one discrete state.
pub struct MoveLister<'a> {
    pub execution: Execution<'a>,
    pub meter: &'a Meter,
    /// No reachable step is a fault, so a fault need not be told exactly.
    pub is_fault_free: bool,
    /// By machine, whether its edges have duties.
    pub marks_edges: &'a [bool],
}

impl MoveLister<'_> {
    /// Runs `job` under every sequence of choices. It fills in a move, and says whether to keep it.
    pub fn list(
        &mut self,
        job: impl Fn(&mut Execution<'_>, &mut Move) -> Executed<bool>,
    ) -> Result<Vec<Move>> {
        let mut moves: Numbered<Move> = Numbered::default();
        for _ in 0..MOST_EXECUTIONS {
            let mut made = Move::default();
            let result = job(&mut self.execution, &mut made);
            self.meter.spend(6 + self.execution.statements / 2)?;
            self.execution.halt.map_or(Ok(()), Err)?;
            match (result, self.execution.taint) {
                (Ok(false), _) => {}
                (Ok(true), _) => _ = moves.insert(self.with_condition(self.with_writes(made))),
                (Err(_), _) if self.is_fault_free => {}
                (Err(_), Some(slot)) => return Err(Halt::Promote(slot)),
                (Err(_), None) => {
                    moves.insert(self.with_condition(Move { is_fault: true, ..Move::default() }));
                }
            }
            if !self.execution.advance() {
                return Ok(moves.into_iter().collect());
            }
        }
        Err(Stop::Unsupported.into())
    }

    fn with_condition(&self, mut made: Move) -> Move {
        let layout = self.execution.layout;
        let dimension = |&(unknown, values): &(Unknown, Interval)| match unknown {
            Unknown::Input(signal) => Some((layout.clocks.len() + signal.index(), values)),
            Unknown::Clock(clock) => Some((clock, values)),
            Unknown::Slot(slot) if let Some(input) = layout.typed_input(slot) => {
                Some((layout.clocks.len() + self.execution.model.signals.len() + input, values))
            }
            Unknown::Slot(slot) => {
                let (clock, scale) = layout.slot_clock(slot)?;
                Some((
                    clock,
                    open_above(scale.oriented(self.execution.words).readings(values), scale.top),
                ))
            }
        };
        made.condition = self.execution.narrowed.iter().filter_map(dimension).collect();
        made.condition.sort_unstable();
        made
    }

    fn with_writes(&self, mut made: Move) -> Move {
        let layout = self.execution.layout;
        for &(slot, value) in &self.execution.written {
            made.slots.push(slot);
            if let (Role::Discrete(word), Value::Known(known)) = (layout.roles[slot], value) {
                made.words.push((word, known));
            } else if let Some((clock, scale)) = layout.slot_clock(slot) {
                let words = self.execution.words;
                // A timer that wraps round, as in `t = (t + 1) % N`, is set and does not count back.
                let (range, is_tick) = (
                    self.execution.range(value),
                    matches!(value, Value::Offset { offset: -1..=1, .. }),
                );
                let value =
                    if range.is_point() && !is_tick { Value::Known(range.low) } else { value };
                let (update, direction) = match value {
                    Value::Known(known) => {
                        (Update::Set(scale.readings(Interval::point(known))), Some(0))
                    }
                    Value::Drawn(range) | Value::Within(range) => {
                        (Update::Set(scale.readings(range)), Some(0))
                    }
                    Value::Offset { offset, .. } => {
                        match (scale.oriented(words).sign * offset, scale.direction) {
                            (rate @ ..0, Some(word)) => {
                                (Update::Mirror(scale.top - rate), Some(1 - words[word]))
                            }
                            (rate, _) => (Update::Add(rate), None),
                        }
                    }
                };
                made.words.extend(scale.direction.zip(direction));
                made.updates.push((clock, update));
            }
        }
        made
    }

    /// The ways to meet all of `assumptions`.
    pub fn of_environment(&mut self, assumptions: &[Assumption]) -> Result<Vec<Move>> {
        self.list(|execution, _| {
            for assumption in assumptions {
                if !execution.holds(&assumption.guard)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Moves that only mark what a step does about one `<fair>` element.
    pub fn of_constraint(&mut self, position: usize) -> Result<Vec<Move>> {
        self.list(|execution, made| {
            let (model, duty) = (execution.model, Duty::Constraint(position));
            if execution.holds(&model.constraints[position].guard)? {
                made.marks.push(Mark::Grants(duty));
            } else if execution.holds(&model.constraints[position].condition)? {
                made.marks.push(Mark::Requests(duty));
            }
            Ok(true)
        })
    }

    /// The ways to start. The execution must know the initial value of every slot.
    pub fn of_start(&mut self, id: MachineId) -> Result<Vec<Move>> {
        self.list(|execution, made| {
            let model = execution.model;
            let initial = &model.machines[id].initial;
            let node = initial[execution.choose_among(initial.len())?];
            if model.machines[id].nodes[node].delay.is_some() {
                let values = model.extension.initial.iter().copied().map(Value::Known);
                execution.written.extend(values.enumerate());
            }
            enter(execution, id, node, made)?;
            execution.written.clear();
            Ok(true)
        })
    }

    pub fn of_machine(&mut self, id: MachineId, has_turn: bool) -> Result<Vec<Move>> {
        let marks_edges = self.marks_edges[id.index()];
        if !has_turn && !marks_edges && self.is_fault_free {
            return Ok(vec![stay(&self.execution, id)]);
        }
        self.list(|execution, made| {
            let (here, enabled) = (execution.node(id), enabled_edges(execution, id)?);
            let nodes = &execution.model.machines[id].nodes;
            if has_turn && !enabled.is_empty() {
                let position = enabled[execution.choose_among(enabled.len())?];
                let edge = &nodes[here].edges[position];
                execution.run_edge(id, edge)?;
                enter(execution, id, edge.to, made)?;
                if let Some(other) = execution.model.partner_side(edge) {
                    enter(execution, other.machine, other.edge.to, made)?;
                }
                made.edge = Some(position);
            } else {
                *made = stay(execution, id);
            }
            for &position in enabled.iter().filter(|_| marks_edges) {
                let (duty, is_taken) =
                    (Duty::Edge(id, here, position), made.edge == Some(position));
                made.marks.extend(match nodes[here].edges[position].fairness {
                    EdgeFairness::Strong if is_taken => Some(Mark::Grants(duty)),
                    EdgeFairness::Strong => Some(Mark::Requests(duty)),
                    EdgeFairness::Weak if !is_taken => Some(Mark::Postpones(duty)),
                    _ => None,
                });
            }
            Ok(true)
        })
    }
}

pub fn stay(execution: &Execution<'_>, id: MachineId) -> Move {
    let tick = execution.running_delay(id).map(|(clock, _)| (clock, Update::Add(1)));
    Move { updates: Vec::from_iter(tick), ..Move::default() }
}

fn enables(execution: &mut Execution<'_>, edge: &Edge) -> Executed<bool> {
    let mut result = Ok(false);
    for guard in &edge.guards {
        match execution.enables(guard) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(abort) => result = result.and(Err(abort)),
        }
    }
    result
}

fn enabled_edges(execution: &mut Execution<'_>, id: MachineId) -> Executed<Vec<usize>> {
    let machine = &execution.model.machines[id];
    let edges = &machine.nodes[execution.node(id)].edges;
    let mut is_ready = true;
    if execution.running_delay(id).is_some() {
        // Zones are split at the end of a delay only where that makes a difference.
        let is_idle = execution.without_choice(|execution| {
            edges.iter().all(|edge| edge.interrupts || enables(execution, edge) == Ok(false))
        });
        is_ready = is_idle && !machine.must_move || execution.is_ready(id)?;
    }
    let mut enabled = Vec::new();
    for (position, edge) in edges.iter().enumerate() {
        if (is_ready || edge.interrupts) && enables(execution, edge)? {
            enabled.push(position);
        }
    }
    if enabled.is_empty() {
        enabled.extend((0..edges.len()).filter(|&position| edges[position].is_else));
    }
    if enabled.is_empty() && machine.must_move && is_ready {
        Err(Abort::Fault)
    } else {
        Ok(enabled)
    }
}

/// Puts a machine at `node`, and draws the node's delay.
fn enter(
    execution: &mut Execution<'_>,
    id: MachineId,
    node: NodeId,
    made: &mut Move,
) -> Executed<()> {
    let (model, layout) = (execution.model, execution.layout);
    made.words.push((id.index(), node.index() as Word));
    let mut steps = Interval::point(1);
    if let Some(delay) = &model.machines[id].nodes[node].delay {
        steps = match execution.value(&delay.possible)? {
            Value::Drawn(range) if range.low >= 0 => range,
            value => match execution.known(value)? {
                time if delay.possible.number(time) < 0.0 => return Err(Abort::Fault),
                time if delay.possible.ty == Type::Real => {
                    Interval::point(real(time).ceil() as i64)
                }
                time => Interval::point(time),
            },
        };
        execution.require_no_taint()?;
    }
    let longest = layout.longest_waits[id.index()][node.index()];
    let [low, high] = [steps.high, steps.low].map(|steps| longest - (steps.max(1) - 1));
    if low < 0 {
        return execution.refuse(None);
    }
    let set = |clock: usize| (clock, Update::Set(Interval { low, high }));
    made.updates.extend(layout.delay_clocks[id.index()].map(set));
    Ok(())
}
