//! One step of an extended model, done the obvious way.

use super::interpreter::{Dice, Done, Fault, Interpreter, Write, conflict, fault};
use super::steering::writes_towards;
use super::{Stepper, Value};
use crate::model::code::{Distribution, Word, real};
use crate::model::{Atom, Guard, MachineId, Network, Node, NodeId, SignalId};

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
pub struct EveryDraw {
    /// Each draw's present and last value.
    script: Vec<(Word, Word)>,
    used: usize,
    met_an_unbounded_one: bool,
}

impl EveryDraw {
    /// Sets up the next values, or says that all have had their turn and starts afresh.
    pub fn advance(&mut self) -> bool {
        while self.script.pop_if(|draw| draw.0 == draw.1).is_some() {}
        self.used = 0;
        self.script.last_mut().map(|last| last.0 += 1).is_some()
    }
}

/// The least and the greatest value of a bounded draw with the arguments `a` and `b`.
pub fn span_of_draw(law: Distribution, a: Word, b: Word) -> Option<[Word; 2]> {
    match law {
        Distribution::Randint => Some([a, b]),
        Distribution::Bernoulli => Some([(real(a) == 1.0).into(), (real(a) > 0.0).into()]),
        _ => None,
    }
}

impl Dice for EveryDraw {
    fn draw(&mut self, law: Distribution, [a, b, _]: [Word; 3]) -> Option<Word> {
        self.met_an_unbounded_one |= !law.is_bounded();
        if self.used == self.script.len() {
            self.script.push(span_of_draw(law, a, b)?.into());
        }
        self.used += 1;
        Some(self.script[self.used - 1].0)
    }
}

/// The results of `job` under all values of its draws; `None` for one that met an unbounded draw.
fn under_every_draw<'a, T>(
    model: &'a Network,
    values: Vec<Word>,
    job: impl Fn(&mut Interpreter<'_, EveryDraw>) -> Done<T> + 'a,
) -> impl Iterator<Item = (Option<Done<T>>, Vec<Write>)> + 'a {
    let mut interpreter = Interpreter::with(&model.extension, values, EveryDraw::default());
    let mut has_more = true;
    std::iter::from_fn(move || {
        let (result, mut writes) = (has_more.then(|| job(&mut interpreter))?, Vec::new());
        interpreter.take_back(&mut writes);
        let is_known = !std::mem::take(&mut interpreter.dice.met_an_unbounded_one);
        has_more = interpreter.dice.advance();
        Some((is_known.then_some(result), writes))
    })
}

fn wait_at(node: &Node, interpreter: &mut Interpreter<'_, EveryDraw>) -> Done<i64> {
    node.delay.as_ref().map_or(Ok(0), |delay| Ok(interpreter.duration(&delay.possible)? as i64 - 1))
}

/// What a machine can have to wait when it starts at `node`; `None` for anything.
pub fn first_waits<'a>(
    model: &'a Network,
    node: &'a Node,
) -> impl Iterator<Item = Option<Done<i64>>> + 'a {
    let values = if node.delay.is_some() { model.extension.initial.clone() } else { Vec::new() };
    under_every_draw(model, values, |own| wait_at(node, own)).map(|own| own.0)
}

impl State {
    /// The names of the parts of a state that a trace shows.
    pub fn names(model: &Network) -> Vec<String> {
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
    pub fn timed(model: &Network) -> impl Iterator<Item = MachineId> {
        model
            .machine_ids()
            .filter(|&id| model.extension.continuous.is_none() && model.machines[id].has_delays())
    }

    /// As the lowering holds it. `None` for a model or a value that has no such form.
    pub fn bits(&self, model: &Network) -> Option<Vec<bool>> {
        let nodes = model
            .machines
            .iter()
            .zip(&self.nodes)
            .map(|(machine, node)| (machine.codes()[node.index()] as u64, machine.bits()));
        let fields = model.fields().ok()?;
        let values = fields
            .iter()
            .zip(self.values.iter().chain(&self.waits))
            .map(|(field, value)| (value.abs_diff(field.low), field.bits()));
        Some(
            nodes
                .chain(values)
                .flat_map(|(number, width)| (0..width).rev().map(move |bit| number >> bit & 1 == 1))
                .collect(),
        )
    }

    pub fn shown(&self, model: &Network) -> Vec<Value> {
        self.shown_with(model, &State::timed(model).collect::<Vec<_>>())
    }

    /// For many states, since finding the `timed` machines looks at every node.
    pub fn shown_with(&self, model: &Network, timed: &[MachineId]) -> Vec<Value> {
        let nodes = model
            .machines
            .iter()
            .zip(&self.nodes)
            .map(|(machine, &node)| Value::Name(machine.nodes[node].name.as_str().into()));
        let types = model.extension.variables.iter().flat_map(|own| own.slots().map(|_| own.ty));
        let values = types.zip(&self.values).map(|(ty, &value)| Value::of(ty, value));
        nodes
            .chain(values)
            .chain(timed.iter().map(|id| Value::Number(self.waits[id.index()])))
            .collect()
    }
}

pub struct ExtendedStepper<'a> {
    model: &'a Network,
    state: &'a State,
    plain: Stepper<'a>,
    /// An edge's moves are listed only up to this number.
    pub most_moves: usize,
    /// Where some are left out, one that comes near this state is added.
    pub aim: Option<&'a State>,
}

impl<'a> ExtendedStepper<'a> {
    pub fn new(model: &'a Network, state: &'a State, inputs: &[SignalId]) -> Self {
        ExtendedStepper {
            model,
            state,
            plain: Stepper::new(model, &state.nodes, inputs),
            most_moves: usize::MAX,
            aim: None,
        }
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
            let guard = Guard::Apply(crate::model::Operator::Or, edge.guards.clone());
            enabled.extend(guard.decide(&mut |atom| self.atom(atom))?.then_some(position));
        }
        if enabled.is_empty() {
            enabled.extend((0..node.edges.len()).filter(|&position| node.edges[position].is_else));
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
        let mut add = |result: Option<Done<()>>, writes: Vec<Write>, room: usize| {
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
                    let waits = under_every_draw(self.model, values, |own| wait_at(target, own));
                    moves.extend(waits.take(room).map(|(wait, _)| match wait.transpose() {
                        Ok(wait) => Move { wait, ..own.clone() },
                        Err(fault) => Move { fault: Some(*fault), ..own.clone() },
                    }));
                }
            }
            moves.len()
        };
        let mut listed = 0;
        for (result, writes) in under_every_draw(self.model, self.state.values.clone(), acted) {
            listed = add(result, writes, self.most_moves - listed);
            if listed == self.most_moves {
                let steer = |aim: &State| {
                    writes_towards(
                        &self.model.extension,
                        [&edge.action, &target.entry],
                        &self.state.values,
                        &aim.values,
                    )
                };
                self.aim.and_then(steer).map(|writes| add(Some(Ok(())), writes, usize::MAX));
                break;
            }
        }
        moves
    }

    /// The state after one move of each machine. No draw in them may be unbounded.
    pub fn after(&self, moves: &[Move]) -> Done<State> {
        let (mut next, mut writers) = (self.state.clone(), std::collections::HashMap::new());
        for (at, (machine, own)) in self.model.machines.iter().zip(moves).enumerate() {
            own.fault.clone().map_or(Ok(()), Err)?;
            (next.nodes[at], next.waits[at]) = (own.node, own.wait.unwrap_or_default());
            for &write in own.writes.iter().flatten() {
                if let Some(first) = writers.insert(write.0, &machine.name) {
                    return conflict(&self.model.extension, write, [first, &machine.name]);
                }
                next.values[write.0] = write.1;
            }
        }
        Ok(next)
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
