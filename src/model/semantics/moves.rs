//! What one machine can do in a step, whatever the others do: its enabled edges and their effects.

use super::draw_search::writes_towards;
use super::draws::{EveryDraw, under_every_draw};
use super::interpreter::{Fault, Interpreter, OrFault, Write, fault};
use super::state::State;
use crate::model::code::{Action, CodeKind, Distribution, Word};
use crate::model::{
    Assumption, Atom, Edge, Extension, Guard, MachineId, Network, Node, NodeId, SignalId,
    StepInputs,
};

/// One machine's part of a step: an edge with one outcome of its draws, or a stay.
#[derive(Clone, Debug)]
pub struct Move {
    /// Its position among the edges of the source node; `None` for a stay or a start.
    pub edge: Option<usize>,
    /// The node that the machine is at afterwards.
    pub node: NodeId,
    /// The steps that then remain of its delay; `None` if an unbounded draw decides them.
    pub wait: Option<i64>,
    /// `None` if an unbounded draw decides them.
    pub writes: Option<Vec<Write>>,
    /// With this set, a step that contains the move is a fault.
    pub fault: Option<Fault>,
    /// In a rendezvous, where the other machine goes. `writes` and `fault` are those of both.
    pub partner: Option<Arrival>,
}

/// One machine's edge, and its node and its remaining delay after a step, as in [`Move`].
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub machine: MachineId,
    pub edge: Option<usize>,
    pub node: NodeId,
    pub wait: Option<i64>,
}

impl Move {
    /// A move that takes no edge and writes nothing.
    pub(super) fn without_edge(node: NodeId, wait: i64) -> Move {
        let writes = Some(Vec::new());
        Move { edge: None, node, wait: Some(wait), writes, fault: None, partner: None }
    }

    /// Where it leaves `machine`, whose move it is, and any partner.
    pub fn arrivals(&self, machine: MachineId) -> impl Iterator<Item = Arrival> + use<> {
        let Move { edge, node, wait, partner, .. } = *self;
        [Arrival { machine, edge, node, wait }].into_iter().chain(partner)
    }

    /// What a machine does when it has no enabled edge, or when it is not its turn.
    pub(super) fn stay(state: &State, machine: MachineId) -> Move {
        let (node, wait) = (state.nodes[machine.index()], state.waits[machine.index()]);
        Move::without_edge(node, wait.saturating_sub(1).max(0))
    }

    /// The move with one result of drawing the delay of its target.
    pub(super) fn with_wait(self, wait: Option<OrFault<i64>>) -> Move {
        match wait.transpose() {
            Ok(wait) => Move { wait, ..self },
            Err(fault) => Move { wait: None, fault: Some(*fault), ..self },
        }
    }

    fn with_partner_wait(self, wait: Option<OrFault<i64>>) -> Move {
        let (own, drawn) = (self.wait, self.with_wait(wait));
        let partner = drawn.partner.map(|partner| Arrival { wait: drawn.wait, ..partner });
        Move { wait: own, partner, ..drawn }
    }
}

/// What a step demands of one machine's move.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WantedEdge {
    Any,
    /// It stays, or takes an edge without a name.
    Unnamed,
    /// It takes an edge with the label of the one at this position.
    Like(usize),
}

/// Bounds how many outcomes of an edge's draws are listed, since a few draws multiply to millions.
#[derive(Clone, Copy)]
pub struct MoveLimit<'a> {
    pub per_edge: usize,
    /// Where outcomes are left out, one that comes close to this state is searched for and added.
    /// Of a delay that is a plain range, only the value closest to this state's is listed.
    pub target: Option<&'a State>,
}

impl MoveLimit<'_> {
    pub const NONE: MoveLimit<'static> = MoveLimit { per_edge: usize::MAX, target: None };
}

/// The steps that remain of the delay of `node` after the step that enters it.
fn wait_at(node: &Node, interpreter: &mut Interpreter<'_, EveryDraw>) -> OrFault<i64> {
    node.delay.as_ref().map_or(Ok(0), |delay| Ok(interpreter.duration(&delay.possible)? as i64 - 1))
}

/// The least and the greatest result of [`wait_at`], if the delay is a plain range with no fault.
pub fn wait_range(extension: &Extension, node: &Node, values: &[Word]) -> Option<[i64; 2]> {
    let CodeKind::Draw(Distribution::Randint, ends) = &node.delay.as_ref()?.possible.kind else {
        return None;
    };
    let mut interpreter = Interpreter::with(extension, values.to_vec(), ());
    let (low, high) = (interpreter.value(&ends[0]).ok()?, interpreter.value(&ends[1]).ok()?);
    (0..=high).contains(&low).then(|| [low, high].map(|steps| steps.max(1) - 1))
}

/// The remaining delays that a machine can have when it starts at `node`. `None` stands for any
/// value, where the delay has an unbounded draw.
pub fn first_waits<'a>(
    model: &'a Network,
    node: &'a Node,
) -> impl Iterator<Item = Option<OrFault<i64>>> + 'a {
    let values = if node.delay.is_some() { model.extension.initial.clone() } else { Vec::new() };
    under_every_draw(&model.extension, values, &[], |interpreter| wait_at(node, interpreter))
        .map(|(wait, _)| wait)
}

/// A state together with the inputs of a step that leaves it. This is all that a guard can read.
pub struct Configuration<'a> {
    model: &'a Network,
    state: &'a State,
    /// By signal: whether the environment raises it or some machine emits it.
    is_present: Vec<bool>,
    /// Those of the typed inputs.
    values: Vec<Word>,
}

impl<'a> Configuration<'a> {
    pub(super) fn new(model: &'a Network, state: &'a State, inputs: &StepInputs) -> Self {
        let mut is_present = vec![false; model.signals.len()];
        let nodes = model.machines.iter().zip(&state.nodes);
        let emitted = nodes.flat_map(|(machine, &node)| &machine.nodes[node].emits);
        for signal in inputs.raised.iter().chain(emitted) {
            is_present[signal.index()] = true;
        }
        Configuration { model, state, is_present, values: inputs.values.clone() }
    }

    pub fn present_signals(&self) -> impl Iterator<Item = SignalId> {
        self.model.signal_ids().filter(|signal| self.is_present[signal.index()])
    }

    /// Whether time passes and no machine moves. Edges count as enabled all the same.
    pub fn is_tick(&self) -> bool {
        self.model.extension.clocks.tick.is_some_and(|tick| self.is_present[tick.index()])
    }

    fn node(&self, machine: MachineId) -> &'a Node {
        &self.model.machines[machine].nodes[self.state.nodes[machine.index()]]
    }

    fn atom(&self, atom: &Atom) -> OrFault<bool> {
        Ok(match *atom {
            Atom::Signal(signal) => self.is_present[signal.index()],
            Atom::At(machine, node) => self.state.nodes[machine.index()] == node,
            Atom::Ready(machine) => self.state.waits[machine.index()] == 0,
            Atom::Data(predicate) => {
                let extension = &self.model.extension;
                let mut interpreter = Interpreter::with(extension, self.state.values.clone(), ())
                    .reading(&self.values);
                interpreter.value(&extension.predicates[predicate].0)? != 0
            }
            _ => unreachable!("readers allow only signals, nodes and predicates in a guard"),
        })
    }

    /// For a guard that is not on an edge. There a predicate without a value counts as false.
    pub fn holds(&self, guard: &Guard) -> bool {
        guard.evaluate(&|atom| self.atom(atom).unwrap_or(false))
    }

    pub(super) fn broken_assumption(&self) -> Option<&'a Assumption> {
        self.model.assumptions.iter().find(|assumption| !self.holds(&assumption.guard))
    }

    /// Whether one of an edge's guards is true. If none is, a guard without a value is a fault.
    fn enables(&self, edge: &Edge) -> OrFault<bool> {
        let mut first_fault = None;
        for guard in &edge.guards {
            if self.may_hold_in_continuous_time(guard) {
                return Ok(true);
            }
            match guard.decide(&mut |atom| self.atom(atom)) {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        first_fault.map_or(Ok(false), Err)
    }

    /// There the state does not say whether a partner's delay is over, so either may be the case.
    fn may_hold_in_continuous_time(&self, guard: &Guard) -> bool {
        let is_ready = |atom: &Atom| matches!(atom, Atom::Ready(_));
        let mut known =
            |atom: &Atom| if is_ready(atom) { Err(()) } else { self.atom(atom).map_err(drop) };
        self.model.extension.continuous.is_some()
            && guard.atoms().any(is_ready)
            && guard.decide(&mut known) != Ok(false)
    }

    /// The positions of a machine's enabled edges. In continuous time, where the state does not
    /// hold the delays, these are the edges that are enabled once the delay is over.
    pub fn enabled(&self, id: MachineId) -> OrFault<Vec<usize>> {
        let (machine, node) = (&self.model.machines[id], self.node(id));
        let (is_ready, mut enabled) = (self.state.waits[id.index()] == 0, Vec::new());
        for (position, edge) in node.edges.iter().enumerate() {
            if (is_ready || edge.interrupts) && self.enables(edge)? {
                enabled.push(position);
            }
        }
        if enabled.is_empty() {
            enabled.extend((0..node.edges.len()).filter(|&position| node.edges[position].is_else));
        }
        if enabled.is_empty() && machine.must_move && is_ready {
            let message = format!("`{}` has no enabled edge at `{}`", machine.name, node.name);
            return fault(node.span, message);
        }
        Ok(enabled)
    }

    /// Adds all that a machine can do in its turn, which is at least one move. An error is a fault
    /// of every step from here, whichever machine has the turn.
    pub(super) fn add_moves(
        &self,
        machine: MachineId,
        limit: MoveLimit<'_>,
        moves: &mut Vec<Move>,
    ) -> OrFault<()> {
        let may_be_waiting =
            self.model.extension.continuous.is_some() && self.node(machine).delay.is_some();
        let enabled = match self.enabled(machine) {
            Err(_) if may_be_waiting => Vec::new(),
            enabled => enabled?,
        };
        if self.is_tick() {
            moves.push(Move::stay(self.state, machine));
            return Ok(());
        }
        for &position in &enabled {
            self.add_moves_by_edge(machine, position, limit, moves);
        }
        if enabled.is_empty() || may_be_waiting {
            moves.push(Move::stay(self.state, machine));
        }
        Ok(())
    }

    /// Up to `most` outcomes of one edge of a machine's node, whether or not the edge is enabled.
    pub fn moves_by_edge(&self, machine: MachineId, position: usize, most: usize) -> Vec<Move> {
        let (limit, mut moves) = (MoveLimit { per_edge: most, target: None }, Vec::new());
        self.add_moves_by_edge(machine, position, limit, &mut moves);
        moves
    }

    /// Up to `most` results of drawing the delay of `entered`, after `writes`.
    fn waits_after(
        &self,
        writes: &[Write],
        (machine, entered): (MachineId, &Node),
        target: Option<&State>,
        most: usize,
    ) -> Vec<Option<OrFault<i64>>> {
        let extension = &self.model.extension;
        if extension.continuous.is_some() || entered.delay.is_none() {
            return vec![Some(Ok(0))];
        }
        let mut values = self.state.values.clone();
        writes.iter().for_each(|&(slot, value, _)| values[slot] = value);
        if let Some(target) = target
            && let Some([least, greatest]) = wait_range(extension, entered, &values)
        {
            return vec![Some(Ok(target.waits[machine.index()].clamp(least, greatest)))];
        }
        let waits =
            under_every_draw(extension, values, &[], |interpreter| wait_at(entered, interpreter));
        waits.take(most).map(|(wait, _)| wait).collect()
    }

    /// An edge runs its action, then the `entry` of its target, and then draws the target's delay.
    fn add_moves_by_edge(
        &self,
        machine: MachineId,
        position: usize,
        limit: MoveLimit<'_>,
        moves: &mut Vec<Move>,
    ) {
        let (extension, edge) = (&self.model.extension, &self.node(machine).edges[position]);
        let (entered, other) =
            (&self.model.machines[machine].nodes[edge.to], self.model.partner_side(edge));
        let partner = other.map(|side| Arrival {
            machine: side.machine,
            edge: edge.partner().map(|twin| twin.edge),
            node: side.edge.to,
            wait: Some(0),
        });
        let bare = Move { edge: Some(position), partner, ..Move::without_edge(edge.to, 0) };
        let has_code = !edge.action.is_empty() || !entered.entry.is_empty();
        if !has_code && entered.delay.is_none() && partner.is_none() {
            return moves.push(bare);
        }
        let add_with_delays = |writes: Vec<Write>, room: usize, moves: &mut Vec<Move>| {
            let waits = |arriving| self.waits_after(&writes, arriving, limit.target, room);
            let (own, others) = (
                waits((machine, entered)),
                other.map_or(vec![None], |side| waits((side.machine, side.target))),
            );
            let written = Move { writes: Some(writes), ..bare.clone() };
            let pairs = own.iter().flat_map(|own| others.iter().map(move |other| (own, other)));
            moves.extend(pairs.take(room).map(|(own, other)| {
                written.clone().with_wait(own.clone()).with_partner_wait(other.clone())
            }));
        };
        let actions: Vec<&[Action]> = self.model.actions_of(machine, edge).collect();
        let outcomes =
            under_every_draw(extension, self.state.values.clone(), &self.values, |interpreter| {
                actions.iter().try_for_each(|action| interpreter.run(action))
            });
        let full = moves.len().saturating_add(limit.per_edge);
        for (result, writes) in outcomes {
            match result {
                None => moves.push(
                    Move { wait: None, writes: None, ..bare.clone() }.with_partner_wait(None),
                ),
                Some(Err(fault)) => moves.push(
                    Move { writes: Some(writes), ..bare.clone() }.with_wait(Some(Err(fault))),
                ),
                Some(Ok(())) => add_with_delays(writes, full - moves.len(), moves),
            }
            if moves.len() == full {
                if let Some(target) = limit.target
                    && let Some(writes) = writes_towards(
                        extension,
                        &actions,
                        &self.state.values,
                        &self.values,
                        &target.values,
                    )
                {
                    add_with_delays(writes, usize::MAX, moves);
                }
                break;
            }
        }
    }
}
