//! Works out what the rendezvous of a run pass. A message is no part of a state, so the actions are
//! run again until they give the state that follows.

use super::draws::under_every_draw;
use super::membership::TakenEdges;
use super::moves::Configuration;
use super::shown_value::Value;
use super::state::State;
use super::stretch::Stretch;
use super::trace::Message;
use crate::model::code::{Action, CodeKind, LValue, Word, expressions};
use crate::model::data_type::DataType;
use crate::model::{Channel, Edge, MachineId, Network, StepInputs};

/// The outcomes of a rendezvous' draws that are tried.
const MOST_OUTCOMES: usize = 1 << 16;

/// By value of a message, its leaves.
type Words = Vec<Vec<Vec<Word>>>;

/// What each step of `stretch` passes, if `taken` has a rendezvous.
pub(super) fn message_in(
    model: &Network,
    stretch: &Stretch<'_>,
    inputs: &StepInputs,
    taken: &TakenEdges,
) -> Option<Message> {
    let source = stretch.source;
    let edges_of = |id: MachineId| &model.machines[id].nodes[source.nodes[id.index()]].edges;
    let side = |sends: bool| {
        taken.iter().find_map(|&(id, position)| {
            let edge = &edges_of(id)[position];
            (edge.rendezvous.as_ref()?.sends == sends).then_some((id, edge))
        })
    };
    let ((sender, sending), (receiver, receiving)) = (side(true)?, side(false)?);
    let channel = &sending.rendezvous.as_ref()?.channel;
    let target = stretch.first_target();
    // A saved trace gives only labels, which several edges can share.
    let is_alike = |edge: &&Edge| {
        edge.is_labelled_like(sending)
            && model.partner_side(edge).is_some_and(|other| {
                other.machine == receiver && other.edge.is_labelled_like(receiving)
            })
    };
    let enabled = Configuration::new(model, source, inputs).enabled(sender).unwrap_or_default();
    let alike = enabled.iter().map(|&position| &edges_of(sender)[position]).filter(is_alike);
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_key(|&edge| !std::ptr::eq(edge, sending));
    let found = alike.into_iter().find_map(|edge| {
        let words = words_towards(model, (sender, edge), [source, &target], inputs)?;
        Some((edge, words))
    });
    let channel = found
        .as_ref()
        .and_then(|(edge, _)| edge.rendezvous.as_ref())
        .map_or(channel, |own| &own.channel);
    let words = found.filter(|(edge, _)| stretch.steps == 1 || !may_vary(model, edge, stretch));
    Some(Message {
        channel: channel.name.clone(),
        sender: model.machines[sender].name.clone(),
        receiver: model.machines[receiver].name.clone(),
        values: texts(channel, words.map(|(_, words)| words)),
    })
}

fn texts(channel: &Channel, words: Option<Words>) -> Vec<String> {
    let text = |(position, (ty, _)): (usize, &(DataType, _))| match &words {
        Some(words) => Value::typed(ty, &|leaf, at| words[position][leaf][at]).to_string(),
        None => "?".to_owned(),
    };
    channel.parts.iter().enumerate().map(text).collect()
}

/// The message with which a sender's edge leads from one state to the other. A fault leads nowhere.
fn words_towards(
    model: &Network,
    (sender, edge): (MachineId, &Edge),
    [source, target]: [&State; 2],
    inputs: &StepInputs,
) -> Option<Words> {
    let own = edge.rendezvous.as_ref()?;
    let (sending, action) = edge.action.split_at(own.message_actions);
    let arrives =
        model.sides(sender, edge).all(|side| target.nodes[side.machine.index()] == side.edge.to);
    let outcomes =
        under_every_draw(&model.extension, source.values.clone(), &inputs.values, |interpreter| {
            interpreter.run(sending)?;
            let mut words = Words::new();
            for (_, leaves) in &own.channel.parts {
                let read =
                    |leaf: &Vec<_>| leaf.iter().map(|code| interpreter.value(code)).collect();
                words.push(leaves.iter().map(read).collect::<Result<_, _>>()?);
            }
            let mut rest = [action].into_iter().chain(model.actions_of(sender, edge).skip(1));
            let is_fault = rest.try_for_each(|action| interpreter.run(action)).is_err();
            let fits = if is_fault {
                source == target
            } else {
                arrives && interpreter.values == target.values
            };
            Ok(fits.then_some((is_fault, words)))
        });
    let mut fitting = outcomes.take(MOST_OUTCOMES).filter_map(|(result, _)| result?.ok()?);
    let (is_fault, words) = fitting.next()?;
    // Two equal states do not say whether the step between them is a fault.
    let is_in_doubt = source == target && fitting.any(|other| other.0 != is_fault);
    (!is_in_doubt).then_some(words)
}

/// Whether the message reads a variable that changes in the course of `stretch`.
fn may_vary(model: &Network, edge: &Edge, stretch: &Stretch<'_>) -> bool {
    let sending = edge.rendezvous.iter().flat_map(|own| &edge.action[..own.message_actions]);
    let code = sending.flat_map(|action: &Action| expressions(std::slice::from_ref(action)));
    model.extension.reach(code).into_iter().any(|part| match part.kind {
        CodeKind::Read(LValue::Slot(id, _) | LValue::Element(id, _)) => {
            let slots = model.extension.variables[id].slots();
            stretch.source.values[slots.clone()] != stretch.target.values[slots]
        }
        _ => false,
    })
}
