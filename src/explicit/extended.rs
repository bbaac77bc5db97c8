//! One step of an extended model, done the obvious way.

use super::interpreter::{Dice, Done, Fault, Interpreter, Write, fault};
use super::{Stepper, Value};
use crate::model::code::{Distribution, Type, Word, real};
use crate::model::{Atom, Guard, MachineId, Model, Node, NodeId, SignalId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub nodes: Vec<NodeId>,
    /// By slot.
    pub values: Vec<Word>,
    /// By machine: the steps that remain of its delay, in a model with `time="steps"`.
    pub waits: Vec<i64>,
}

/// One thing that a machine can do in a step.
#[derive(Clone, Debug)]
pub struct Move {
    /// `None` for a stay.
    pub edge: Option<usize>,
    pub node: NodeId,
    /// These two are `None` where a draw with no end of values decides them.
    pub wait: Option<i64>,
    pub writes: Option<Vec<Write>>,
    pub fault: Option<Fault>,
}

/// Goes through the values of the bounded draws like an odometer.
#[derive(Default)]
struct EveryDraw {
    /// Each draw's present and last value.
    script: Vec<(Word, Word)>,
    used: usize,
    met_an_unbounded_one: bool,
}

impl Dice for EveryDraw {
    fn draw(&mut self, law: Distribution, [a, b, _]: [Word; 3]) -> Option<Word> {
        self.met_an_unbounded_one |= !law.is_bounded();
        if self.used == self.script.len() {
            self.script.push(match law {
                Distribution::Randint => (a, b),
                Distribution::Bernoulli => ((real(a) == 1.0).into(), (real(a) > 0.0).into()),
                _ => return None,
            });
        }
        self.used += 1;
        Some(self.script[self.used - 1].0)
    }
}

/// The results of `job` under all values of its draws; `None` for one that met an unbounded draw.
fn under_every_draw<T>(
    model: &Model,
    values: &[Word],
    job: impl Fn(&mut Interpreter<'_, EveryDraw>) -> Done<T>,
) -> Vec<(Option<Done<T>>, Vec<Write>)> {
    let mut interpreter =
        Interpreter::with(&model.extension, values.to_vec(), EveryDraw::default());
    let mut results = Vec::new();
    loop {
        let (result, mut writes) = (job(&mut interpreter), Vec::new());
        interpreter.take_back(&mut writes);
        let dice = &mut interpreter.dice;
        results.push(((!std::mem::take(&mut dice.met_an_unbounded_one)).then_some(result), writes));
        while dice.script.pop_if(|draw| draw.0 == draw.1).is_some() {}
        let Some(last) = dice.script.last_mut() else { return results };
        (last.0, dice.used) = (last.0 + 1, 0);
    }
}

fn wait_at(node: &Node, interpreter: &mut Interpreter<'_, EveryDraw>) -> Done<i64> {
    node.delay.as_ref().map_or(Ok(0), |delay| Ok(interpreter.duration(&delay.possible)? as i64 - 1))
}

/// What a machine can have to wait when it starts at `node`; `None` for anything.
pub fn first_waits(model: &Model, node: &Node) -> Vec<Option<Done<i64>>> {
    let waits = under_every_draw(model, &model.extension.initial, |own| wait_at(node, own));
    waits.into_iter().map(|own| own.0).collect()
}

impl State {
    /// The names of the parts of a state that a trace shows.
    pub fn names(model: &Model) -> Vec<String> {
        let slots = model
            .extension
            .variables
            .iter()
            .flat_map(|own| own.slots().map(|slot| own.slot_name(slot)));
        let delays = State::timed(model).map(|id| model.machines[id].delay_name());
        model
            .machines
            .iter()
            .map(|machine| machine.name.clone())
            .chain(slots)
            .chain(delays)
            .collect()
    }

    /// The machines whose remaining delay is a part of the state.
    pub fn timed(model: &Model) -> impl Iterator<Item = MachineId> {
        model
            .machine_ids()
            .filter(|&id| model.extension.continuous.is_none() && model.machines[id].has_delays())
    }

    pub fn shown(&self, model: &Model) -> Vec<Value> {
        let nodes = model
            .machines
            .iter()
            .zip(&self.nodes)
            .map(|(machine, &node)| Value::Name(machine.nodes[node].name.as_str().into()));
        let types = model.extension.variables.iter().flat_map(|own| own.slots().map(|_| own.ty));
        let values = types.zip(&self.values).map(|(ty, &value)| match ty {
            Type::Bool => Value::Truth(value != 0),
            Type::Int => Value::Number(value),
            Type::Real => Value::Real(real(value)),
        });
        nodes
            .chain(values)
            .chain(State::timed(model).map(|id| Value::Number(self.waits[id.index()])))
            .collect()
    }
}

pub struct ExtendedStepper<'a> {
    model: &'a Model,
    state: &'a State,
    plain: Stepper<'a>,
}

impl<'a> ExtendedStepper<'a> {
    pub fn new(model: &'a Model, state: &'a State, inputs: &[SignalId]) -> Self {
        ExtendedStepper { model, state, plain: Stepper::new(model, &state.nodes, inputs) }
    }

    fn atom(&self, atom: &Atom) -> Done<bool> {
        let Atom::Data(predicate) = *atom else { return Ok(self.plain.holds(&Guard::Atom(*atom))) };
        let extension = &self.model.extension;
        Ok(Interpreter::with(extension, self.state.values.clone(), ())
            .value(&extension.predicates[predicate].0)?
            != 0)
    }

    /// Outside the guard of an edge, a predicate that has no value is false.
    pub fn holds(&self, guard: &Guard) -> bool {
        guard.evaluate(&|atom| self.atom(atom).unwrap_or(false))
    }

    /// The enabled edges, by their positions. In continuous time: once the delay is over.
    pub fn enabled(&self, id: MachineId) -> Done<Vec<usize>> {
        let (machine, is_ready) = (&self.model.machines[id], self.state.waits[id.index()] == 0);
        let (node, mut enabled) = (&machine.nodes[self.state.nodes[id.index()]], Vec::new());
        for (position, edge) in
            node.edges.iter().enumerate().filter(|own| is_ready || own.1.interrupts)
        {
            let guard = Guard::Apply(crate::syntax::Operator::Or, edge.guards.clone());
            enabled.extend(guard.decide(&mut |atom| self.atom(atom))?.then_some(position));
        }
        if enabled.is_empty() && machine.must_move && is_ready {
            return fault(
                node.span,
                format!("`{}` has no enabled edge at `{}`", machine.name, node.name),
            );
        }
        Ok(enabled)
    }

    pub fn stay(&self, id: MachineId) -> Move {
        let wait = Some((self.state.waits[id.index()] - 1).max(0));
        Move {
            edge: None,
            node: self.state.nodes[id.index()],
            wait,
            writes: Some(Vec::new()),
            fault: None,
        }
    }

    /// All that a machine can do by one of its edges.
    pub fn moves_by(&self, id: MachineId, position: usize) -> Vec<Move> {
        let machine = &self.model.machines[id];
        let edge = &machine.nodes[self.state.nodes[id.index()]].edges[position];
        let (target, is_timed) =
            (&machine.nodes[edge.to], self.model.extension.continuous.is_none());
        let acted = |own: &mut Interpreter<'_, EveryDraw>| {
            own.run(&edge.action).and_then(|()| own.run(&target.entry))
        };
        let mut moves = Vec::new();
        for (result, writes) in under_every_draw(self.model, &self.state.values, acted) {
            let mut values = self.state.values.clone();
            writes.iter().for_each(|&(slot, value, _)| values[slot] = value);
            let own = Move {
                edge: Some(position),
                node: edge.to,
                wait: None,
                writes: Some(writes),
                fault: None,
            };
            match result {
                None => moves.push(Move { writes: None, ..own }),
                Some(Err(fault)) => moves.push(Move { fault: Some(*fault), ..own }),
                Some(Ok(())) if !is_timed => moves.push(own),
                Some(Ok(())) => {
                    let waits = under_every_draw(self.model, &values, |own| wait_at(target, own));
                    moves.extend(waits.into_iter().map(|(wait, _)| match wait.transpose() {
                        Ok(wait) => Move { wait, ..own.clone() },
                        Err(fault) => Move { fault: Some(*fault), ..own.clone() },
                    }));
                }
            }
        }
        moves
    }

    /// By machine, all that it can do when it is its turn. The error is a fault of the whole step.
    pub fn moves(&self) -> Done<Vec<Vec<Move>>> {
        let own = |id: MachineId| {
            let node = &self.model.machines[id].nodes[self.state.nodes[id.index()]];
            let may_be_waiting = self.model.extension.continuous.is_some() && node.delay.is_some();
            let enabled = self
                .enabled(id)
                .or_else(|fault| if may_be_waiting { Ok(Vec::new()) } else { Err(fault) })?;
            let stay = (enabled.is_empty() || may_be_waiting).then(|| self.stay(id));
            Ok(enabled.into_iter().flat_map(|edge| self.moves_by(id, edge)).chain(stay).collect())
        };
        self.model.machine_ids().map(own).collect()
    }
}
