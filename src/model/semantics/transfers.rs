//! What the machines put into shared queues and sets in a step, and take out of them.

use std::collections::BTreeSet;

use super::columns::Column;
use super::membership::TakenEdges;
use super::moves::{Move, MoveLimit, WantedEdge};
use super::network::Semantics;
use super::network_run::NetworkRun;
use super::shown_value::Value;
use super::state::State;
use crate::model::code::{Action, CodeKind, LValue, expressions, nested};
use crate::model::data_type::DataType;
use crate::model::{Edge, MachineId, Network};

const MOST_OUTCOMES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Party {
    Machine(MachineId),
    /// A queue or a set that no machine owns.
    Container(String),
}

/// A value that passes from one party to another.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub from: Party,
    pub to: Party,
    pub text: String,
}

/// One way to make a step. Other edges may make it too.
pub(super) struct Exchange {
    pub edges: TakenEdges,
    /// Each with the machine whose edge sends it, or takes it from a container.
    pub messages: Vec<(MachineId, Transfer)>,
}

pub(super) struct TransferFinder<'a> {
    model: &'a Network,
    containers: Vec<Column>,
}

impl<'a> TransferFinder<'a> {
    /// `None` if the model has no such queue or set.
    pub fn new(model: &'a Network) -> Option<Self> {
        let mut containers = State::columns(model).in_fields().shown;
        containers.retain(|column| {
            matches!(column.ty(), Some(DataType::Queue(..) | DataType::Set(_)))
                && model.extension.variable_at(column.first - model.machines.len()).owner.is_none()
        });
        (!containers.is_empty()).then_some(TransferFinder { model, containers })
    }

    /// For the first step of an entry. `None` if that is a fault.
    pub fn exchange(&self, run: &NetworkRun, entry: usize) -> Option<Exchange> {
        let (model, stretch) = (self.model, run.stretch(self.model, entry).ok()?);
        let (source, target) = (stretch.source, &stretch.first_target());
        let limit = MoveLimit { per_edge: MOST_OUTCOMES, target: Some(target) };
        let semantics = Semantics::new(model);
        let mut successors = semantics.successors_within(source, &run.inputs[entry], limit).ok()?;
        run.edges.get(entry).inspect(|named| successors.demand(named, WantedEdge::Unnamed));
        let taken = successors.edges_towards(target)?;
        let made_by = |id: MachineId| {
            let moves = successors.moves(id).iter().rev().filter(|made| {
                made.edge.is_some_and(|edge| taken.binary_search(&(id, edge)).is_ok())
                    && successors.fits(id, made, target)
            });
            Some((id, moves.max_by_key(|made| made.writes.as_ref().map(Vec::len))?))
        };
        let movers = if model.extension.is_interleaved { 1 } else { usize::MAX };
        let (mut edges, mut messages, mut claimed) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (id, made) in model.machine_ids().filter_map(made_by).take(movers) {
            edges.extend(made.arrivals(id).filter_map(|at| Some((at.machine, at.edge?))));
            let written = written_slots(made, source, target);
            // Two machines may each be able to make one change, and only one of them did.
            if written.is_disjoint(&claimed) {
                let edge = &model.machines[id].nodes[source.nodes[id.index()]].edges[made.edge?];
                for (writer, slots) in self.by_writer(id, edge, &written) {
                    messages.extend(self.through_containers(writer, [source, target], &slots));
                }
                claimed.extend(written);
            }
        }
        Some(Exchange { edges, messages })
    }

    /// In a rendezvous a slot counts as the sender's if its code can write the variable.
    fn by_writer(
        &self,
        id: MachineId,
        edge: &Edge,
        written: &BTreeSet<usize>,
    ) -> Vec<(MachineId, BTreeSet<usize>)> {
        let extension = &self.model.extension;
        let [sender, receiver] = Vec::from_iter(self.model.sides(id, edge))[..] else {
            return vec![(id, written.clone())];
        };
        let own = [&sender.edge.action, &sender.target.entry];
        let parts = extension.reach(own.into_iter().flat_map(|action| expressions(action)));
        let called = parts.iter().filter_map(|part| match part.kind {
            CodeKind::Call(function, _) => Some(&extension.functions[function].body),
            _ => None,
        });
        let actions = Vec::from_iter(own.into_iter().chain(called).flat_map(|body| nested(body)));
        let (first, second) = written.iter().partition(|&&slot| {
            actions.iter().any(|action| match action {
                Action::Assign(LValue::Slot(_, assigned), ..) => *assigned == slot,
                Action::Assign(LValue::Element(id, _), ..) => {
                    extension.variables[*id].slots().contains(&slot)
                }
                _ => false,
            })
        });
        vec![(sender.machine, first), (receiver.machine, second)]
    }

    fn through_containers(
        &self,
        id: MachineId,
        [source, target]: [&State; 2],
        written: &BTreeSet<usize>,
    ) -> Vec<(MachineId, Transfer)> {
        let mut own = source.clone();
        written.iter().for_each(|&slot| own.values[slot] = target.values[slot]);
        let (states, mut messages) =
            ([source, &own].map(|state| state.shown(self.model)), Vec::new());
        for container in &self.containers {
            let is_queue = matches!(container.ty(), Some(DataType::Queue(..)));
            // An element of a queue that changes in its place is no message.
            if is_queue && !written.contains(&(container.first - self.model.machines.len())) {
                continue;
            }
            let values = states.each_ref().map(|state| container.value(state));
            let [before, after] =
                values.each_ref().map(|value| value.elements().unwrap_or_default());
            let [removed, added] = match is_queue {
                true => popped_and_pushed(before, after),
                false => [missing_from(after, before), missing_from(before, after)],
            };
            let (machine, container) =
                (Party::Machine(id), Party::Container(container.name.clone()));
            for (values, from, to) in
                [(removed, &container, &machine), (added, &machine, &container)]
            {
                let message = |value: &Value| Transfer {
                    from: from.clone(),
                    to: to.clone(),
                    text: value.to_string(),
                };
                messages.extend(values.into_iter().map(|value| (id, message(value))));
            }
        }
        messages
    }
}

/// If an unbounded draw decides them, those that change.
fn written_slots(made: &Move, source: &State, target: &State) -> BTreeSet<usize> {
    match &made.writes {
        Some(writes) => writes.iter().map(|write| write.0).collect(),
        None => {
            (0..source.values.len()).filter(|&at| source.values[at] != target.values[at]).collect()
        }
    }
}

fn missing_from<'v>(those: &[Value], these: &'v [Value]) -> Vec<&'v Value> {
    let those = BTreeSet::from_iter(those.iter().map(Value::to_string));
    these.iter().filter(|value| !those.contains(&value.to_string())).collect()
}

/// The fewest operations that lead from one queue to the other, and at least one if it has elements.
fn popped_and_pushed<'v>(before: &'v [Value], after: &'v [Value]) -> [Vec<&'v Value>; 2] {
    let mut counts = usize::from(before == after)..before.len();
    let popped = counts.find(|&count| after.starts_with(&before[count..])).unwrap_or(before.len());
    [&before[..popped], &after[before.len() - popped..]].map(Vec::from_iter)
}
