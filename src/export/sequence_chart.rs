//! A run as a sequence chart, whatever it is then written in.

use std::collections::BTreeMap;

use crate::model::semantics::{Activity, Party, Trace, Transfer, activities};
use crate::model::{MachineId, Network, SignalId};

#[derive(Clone, PartialEq)]
pub enum Lifeline {
    Of(Party),
    /// It raises the inputs.
    Environment,
}

/// Lifelines are given by their positions.
pub enum Event {
    Arrow {
        from: usize,
        to: usize,
        text: String,
        is_signal: bool,
    },
    /// The edge that a machine takes, or the node that it goes to.
    Note {
        at: usize,
        text: String,
    },
}

pub struct SequenceChart {
    /// Each with its name. A queue or a set follows the first machine that uses it.
    pub lifelines: Vec<(Lifeline, String)>,
    /// A note for each machine, with the node at which it starts.
    pub start: Vec<Event>,
    /// By entry of the trace, what its first step shows. Steps that show nothing are left out.
    pub steps: BTreeMap<usize, Vec<Event>>,
}

fn lifelines(model: &Network, activities: &[Activity]) -> Vec<(Lifeline, String)> {
    let mut by_machine = Vec::from_iter(model.machine_ids().map(|id| vec![Party::Machine(id)]));
    let mut containers = Vec::new();
    for activity in activities {
        for party in activity.messages.iter().flat_map(|message| [&message.from, &message.to]) {
            if matches!(party, Party::Container(_)) && !containers.contains(&party) {
                containers.push(party);
                by_machine[activity.machine.index()].push(party.clone());
            }
        }
    }
    let named = |party: Party| {
        let name = match &party {
            Party::Machine(id) => model.machines[*id].name.clone(),
            Party::Container(name) => name.clone(),
        };
        (Lifeline::Of(party), name)
    };
    let mut heard = activities.iter().flat_map(|activity| &activity.heard);
    let has_inputs = heard.any(|(emitter, _)| emitter.is_none());
    let environment = has_inputs.then(|| (Lifeline::Environment, "Environment".to_owned()));
    by_machine.into_iter().flatten().map(named).chain(environment).collect()
}

impl SequenceChart {
    /// For those `entries` of `trace`, in rising order.
    pub fn of(model: &Network, trace: &Trace, entries: impl Iterator<Item = usize>) -> Self {
        let activities = activities(model, trace, entries);
        let lifelines = lifelines(model, &activities);
        let position = |wanted: Lifeline| {
            lifelines.iter().position(|lifeline| lifeline.0 == wanted).unwrap_or_default()
        };
        let of_machines = Vec::from_iter(
            (0..lifelines.len())
                .filter(|&at| matches!(lifelines[at].0, Lifeline::Of(Party::Machine(_)))),
        );
        let signals = |activity: &Activity| {
            let arrow = |&(by, signal): &(Option<MachineId>, SignalId)| Event::Arrow {
                from: by.map_or(lifelines.len() - 1, |id| of_machines[id.index()]),
                to: of_machines[activity.machine.index()],
                text: model.signals[signal].name.clone(),
                is_signal: true,
            };
            Vec::from_iter(activity.heard.iter().map(arrow))
        };
        let arrow = |Transfer { from, to, text }: &Transfer| {
            let [from, to] = [from, to].map(|party| position(Lifeline::Of(party.clone())));
            Event::Arrow { from, to, text: text.clone(), is_signal: false }
        };
        let note = |activity: &Activity| {
            let machine = &model.machines[activity.machine];
            let edge = &machine.nodes[activity.node].edges[activity.edges[0]];
            let target = &machine.nodes[edge.to].name;
            let text = match edge.label().filter(|_| edge.name.is_some() && !trace.edges.is_empty())
            {
                Some(label) if edge.to == activity.node => label,
                Some(label) => format!("{label} → {target}"),
                None => target.clone(),
            };
            Event::Note { at: of_machines[activity.machine.index()], text }
        };
        let step = |step: &[Activity]| {
            let messages = step.iter().flat_map(|activity| &activity.messages);
            let (received, sent): (Vec<&Transfer>, Vec<&Transfer>) =
                messages.partition(|message| matches!(message.to, Party::Machine(_)));
            let events = step.iter().flat_map(signals).chain(received.into_iter().map(arrow));
            let events = events.chain(step.iter().map(note)).chain(sent.into_iter().map(arrow));
            (step[0].step, events.collect())
        };
        let start = of_machines.iter().zip(&trace.states[0]);
        SequenceChart {
            start: start.map(|(&at, node)| Event::Note { at, text: node.to_string() }).collect(),
            steps: activities.chunk_by(|a, b| a.step == b.step).map(step).collect(),
            lifelines,
        }
    }
}
