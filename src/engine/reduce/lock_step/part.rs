//! A group of machines as a model of its own, in which some of the others may run beside it.
//!
//! What the group hears from outside is a *letter*: one input for each such signal. An assumption
//! ties that input to the context, where the context emits the signal.

use std::collections::{BTreeMap, BTreeSet};

use super::network::{Remaining, hearing, with_signals};
use crate::base::Span;
use crate::engine::reduce::ports::{drop_typed_inputs, drop_unused_data};
use crate::model::code::Word;
use crate::model::semantics::State;
use crate::model::{
    Assumption, Atom, Formula, Guard, MachineId, Network, NodeId, Operator, Signal, SignalId,
};
use crate::system::{System, Wire, lower_with_wires};

/// Where a part of the group's state goes in a state of all machines.
enum Column {
    /// With the node of each code.
    Node(MachineId, Vec<NodeId>),
    /// With the value of code 0.
    Slot(usize, Word),
    Wait(MachineId),
}

/// The group's state bits: each column with its width.
pub struct StateLayout(Vec<(Column, usize)>);

impl StateLayout {
    pub fn write(&self, bits: &[bool], state: &mut State) {
        let mut bits = bits.iter();
        for (column, width) in &self.0 {
            let code =
                bits.by_ref().take(*width).fold(0, |code: Word, &bit| code << 1 | Word::from(bit));
            match column {
                Column::Node(machine, nodes) => state.nodes[machine.index()] = nodes[code as usize],
                Column::Slot(slot, low) => state.values[*slot] = low.wrapping_add(code),
                Column::Wait(machine) => state.waits[machine.index()] = code,
            }
        }
    }
}

/// The signals that cross the border of a group.
pub struct Border {
    pub inputs: Vec<SignalId>,
    pub kept: Vec<SignalId>,
}

impl Border {
    /// `assumed` has the signals that the assumption of its phase mentions.
    pub fn of(network: &Remaining, members: &[MachineId], assumed: &BTreeSet<SignalId>) -> Border {
        let mut inside: BTreeMap<SignalId, (usize, usize)> = BTreeMap::new();
        for member in members {
            network.heard[member.index()]
                .iter()
                .for_each(|&id| inside.entry(id).or_default().0 += 1);
            network.emitted[member.index()]
                .iter()
                .for_each(|&id| inside.entry(id).or_default().1 += 1);
        }
        let (mut inputs, mut kept) = (Vec::new(), Vec::new());
        for (&id, &(listeners, emitters)) in &inside {
            let comes_in = network.is_external(id) || network.emitters[id.index()].len() > emitters;
            inputs.extend((listeners > 0 && comes_in).then_some(id));
            let goes_out = network.listeners[id.index()] > listeners || assumed.contains(&id);
            kept.extend((emitters > 0 && goes_out).then_some(id));
        }
        Border { inputs, kept }
    }
}

pub struct Part {
    /// Its first input bits are those of [`Border::inputs`].
    pub system: System,
    /// A wire for each of [`Border::kept`], and then one that says that the group has not ended.
    pub observed: Vec<Wire>,
    pub own_bits: Vec<usize>,
    pub layout: StateLayout,
    pub moves: Wire,
    /// The steps in which the context changes its state.
    pub context_moves: Wire,
    /// Whether its state is only its machines' nodes, and it can have no fault.
    pub is_plain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Letter,
    Group,
    Outside,
}

struct PartBuilder<'a> {
    network: &'a Remaining,
    border: &'a Border,
    /// The machines of the group, and those of the context.
    sides: [BTreeSet<MachineId>; 2],
    signals: Vec<Signal>,
    local: BTreeMap<(Origin, SignalId), SignalId>,
}

fn any(mut guards: Vec<Guard>) -> Guard {
    if guards.len() == 1 { guards.remove(0) } else { Formula::Apply(Operator::Or, guards) }
}

impl PartBuilder<'_> {
    fn local(&mut self, origin: Origin, signal: SignalId, is_input: bool) -> SignalId {
        *self.local.entry((origin, signal)).or_insert_with(|| {
            self.signals
                .push(Signal { is_input, ..self.network.ports.model.signals[signal].clone() });
            SignalId::from_index(self.signals.len() - 1)
        })
    }

    fn is_emitted_by(&self, side: usize, signal: SignalId) -> bool {
        self.network.emitters[signal.index()].iter().any(|id| self.sides[side].contains(id))
    }

    /// Whether the signal can come from beyond the group and its context.
    fn is_free(&self, signal: SignalId) -> bool {
        let is_beyond = |id: &MachineId| self.sides.iter().all(|side| !side.contains(id));
        self.network.is_external(signal)
            || self.network.emitters[signal.index()].iter().any(is_beyond)
    }

    /// That the group emits the signal, if it can.
    fn emitted_inside(&mut self, signal: SignalId) -> Option<Guard> {
        self.is_emitted_by(0, signal).then(|| match self.network.predicate_of(signal) {
            Some(predicate) => Formula::Atom(Atom::Data(predicate)),
            None => Formula::Atom(Atom::Signal(self.local(Origin::Group, signal, false))),
        })
    }

    fn letter(&mut self, signal: SignalId) -> Option<Guard> {
        let is_letter = self.border.inputs.binary_search(&signal).is_ok();
        is_letter.then(|| Formula::Atom(Atom::Signal(self.local(Origin::Letter, signal, true))))
    }

    /// That something outside the group makes the signal present, if anything can.
    fn present_outside(&mut self, signal: SignalId) -> Option<Guard> {
        let (is_in_context, is_free) = (self.is_emitted_by(1, signal), self.is_free(signal));
        match self.network.predicate_of(signal) {
            Some(predicate) if is_in_context => Some(Formula::Atom(Atom::Data(predicate))),
            _ if !is_in_context && let Some(letter) = self.letter(signal) => Some(letter),
            _ => (is_in_context || is_free)
                .then(|| Formula::Atom(Atom::Signal(self.local(Origin::Outside, signal, is_free)))),
        }
    }

    /// That the signal is present, as a machine on one side hears it.
    fn present(&mut self, side: usize, signal: SignalId) -> Guard {
        let outside = if side == 0 { self.letter(signal) } else { self.present_outside(signal) };
        any(self.emitted_inside(signal).into_iter().chain(outside).collect())
    }

    fn model(&mut self, machines: [&[MachineId]; 2], assumed: &[&Guard]) -> Network {
        let (all, inputs) = (&self.network.ports.model, &self.border.inputs);
        inputs.iter().for_each(|&signal| _ = self.letter(signal));
        let mut copies = Vec::new();
        for (side, &id) in (0..2).flat_map(|side| machines[side].iter().map(move |id| (side, id))) {
            let mut machine = hearing(&all.machines[id], &mut |signal| self.present(side, signal));
            for signal in machine.nodes.iter_mut().flat_map(|node| &mut node.emits) {
                *signal = match side {
                    0 => self.local(Origin::Group, *signal, false),
                    _ => self.local(Origin::Outside, *signal, self.is_free(*signal)),
                };
            }
            copies.push(machine);
        }
        let assumed =
            assumed.iter().map(|guard| with_signals(guard, &mut |signal| self.present(1, signal)));
        let mut guards = Vec::from_iter(assumed);
        for &signal in inputs {
            if self.is_emitted_by(1, signal) {
                // A quotient also hears what it emits itself.
                let is_kept = self.border.kept.binary_search(&signal).is_ok();
                let heard = if is_kept {
                    Some(self.present(1, signal))
                } else {
                    self.present_outside(signal)
                };
                guards.push(Formula::Apply(
                    Operator::Iff,
                    self.letter(signal).into_iter().chain(heard).collect(),
                ));
            }
        }
        let assumptions =
            guards.into_iter().map(|guard| Assumption { guard, span: Span::default() });
        let mut model =
            Network { machines: copies, assumptions: assumptions.collect(), ..Network::default() };
        model.extension = all.extension.clone();
        model.extension.clocks.invariants.clear();
        model
    }
}

impl Part {
    /// `assumed` are guards that hold in each step. `None` if the part cannot be lowered.
    pub fn new(
        network: &Remaining,
        border: &Border,
        [members, context]: [&[MachineId]; 2],
        assumed: &[&Guard],
    ) -> Option<Part> {
        let sides =
            [members, context].map(|machines| BTreeSet::from_iter(machines.iter().copied()));
        let mut builder =
            PartBuilder { network, border, sides, signals: Vec::new(), local: BTreeMap::new() };
        let mut model = builder.model([members, context], assumed);
        let kept =
            Vec::from_iter(border.kept.iter().filter_map(|&signal| builder.emitted_inside(signal)));
        let (PartBuilder { signals, sides, .. }, owners) = (builder, &network.ports.slot_owners);
        let is_on = |side: usize, slot: usize| {
            owners[slot].is_some_and(|owner| sides[side].contains(&owner))
        };
        model.signals = signals;
        drop_unused_data(&mut model, &kept, |slot| is_on(0, slot) || is_on(1, slot));
        if context
            .iter()
            .all(|id| !network.ports.reading_inputs.contains(&network.ports.unit_of[id.index()]))
        {
            drop_typed_inputs(&mut model.extension);
        }

        let (mut system, wires) = lower_with_wires(&model);
        system.lowering_error.is_none().then_some(())?;
        let circuit = &mut system.circuit;
        let mut observed = Vec::from_iter(kept.iter().map(|guard| match *guard {
            Formula::Atom(Atom::Data(predicate)) => wires.predicates[predicate],
            Formula::Atom(Atom::Signal(signal)) => wires.present[signal.index()],
            _ => unreachable!("a group emits a signal by its nodes or as a port"),
        }));
        let unfinished =
            model.machines[..members.len()].iter().zip(&wires.nodes).map(|(machine, nodes)| {
                let finals = nodes.iter().zip(&machine.nodes).filter(|node| node.1.is_final);
                let finals = Vec::from_iter(finals.map(|node| node.0.at));
                if finals.is_empty() { Wire::FALSE } else { !circuit.any(finals) }
            });
        let unfinished = Vec::from_iter(unfinished);
        observed.push(circuit.any(unfinished));

        let ids = [members, context].concat();
        let nodes = model.machines.iter().zip(&ids);
        let nodes = nodes
            .map(|(machine, &id)| (Column::Node(id, machine.nodes_by_distance()), machine.bits()));
        let (fields, slots) = (model.fields().ok()?, model.extension.initial.len());
        let data = fields.iter().enumerate().map(|(at, field)| match at.checked_sub(slots) {
            None => (Column::Slot(at, field.low), field.bits()),
            Some(machine) => (Column::Wait(ids[machine]), field.bits()),
        });
        let (mut own_bits, mut layout, mut other_bits, mut next_bit) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for (column, width) in nodes.chain(data) {
            let is_own = match column {
                Column::Node(id, _) | Column::Wait(id) => sides[0].contains(&id),
                Column::Slot(slot, _) => is_on(0, slot),
            };
            if is_own { &mut own_bits } else { &mut other_bits }.extend(next_bit..next_bit + width);
            layout.extend(is_own.then_some((column, width)));
            next_bit += width;
        }
        let (moves, context_moves) = (
            circuit.any(wires.moves[..members.len()].iter().copied()),
            circuit.changes(other_bits),
        );
        let is_plain = !model.records_choices() && system.behaviour.fault.is_none();
        Some(Part {
            system,
            observed,
            own_bits,
            layout: StateLayout(layout),
            moves,
            context_moves,
            is_plain,
        })
    }
}
