//! The sets that the facts of a labelled system stand for.

use rustc_hash::FxHashMap;

use super::forest::Diagram;
use super::space::{Space, Steps};
use crate::base::limits::Result;
use crate::model::Network;
use crate::system::Bit;
use crate::system::events::{EdgeId, Event, EventLowering, TermId};
use crate::system::explicit::{Fact, Facts};

/// A fact in the terms of an event system.
enum Meaning {
    Initial,
    /// By environment.
    Holds(Vec<TermId>),
    /// Some events, each where a condition holds.
    OfEvents(Vec<(usize, TermId)>),
}

pub struct Labels {
    of_states: Vec<Meaning>,
    of_steps: Vec<Meaning>,
}

fn edges(model: &Network) -> impl Iterator<Item = EdgeId> {
    model.machine_ids().zip(&model.machines).flat_map(|(machine, written)| {
        written.node_ids().flat_map(move |node| {
            (0..written.nodes[node].edges.len()).map(move |position| EdgeId {
                machine,
                node,
                position,
            })
        })
    })
}

fn meaning(model: &Network, lowering: &mut EventLowering<'_>, fact: &Fact) -> Option<Meaning> {
    let events_that = |is_meant: &dyn Fn(&Event) -> bool| {
        let events = lowering.system.events.iter().zip(0..);
        Vec::from_iter(events.filter(|(event, _)| is_meant(event)).map(|(_, number)| number))
    };
    let writes = |event: &Event, at: usize| event.command.updates.iter().any(|set| set.0 == at);
    let (events, needs_change) = match *fact {
        Fact::Initial => return Some(Meaning::Initial),
        Fact::Holds(ref guard) => {
            let environments = 0..lowering.system.environments.len();
            let conditions = environments.map(|environment| lowering.holds(guard, environment));
            return conditions.collect::<Option<_>>().map(Meaning::Holds);
        }
        Fact::Fault => (events_that(&|event| event.is_fault), false),
        Fact::Changes(machine) => (events_that(&|event| writes(event, machine)), false),
        Fact::Takes(machine, name) => {
            let is_it = |id: EdgeId| id.machine == machine && model.is_named(id.of(model), name);
            (events_that(&|event| !event.is_fault && event.edges(model).any(is_it)), false)
        }
        Fact::Moves => (events_that(&|event| !event.is_fault), !model.extension.steps_take_edges),
        Fact::Acts(machine) => {
            let has_turn =
                |event: &Event| event.edge.is_some_and(|id| id.machine.index() == machine);
            (events_that(&|event| writes(event, machine) || has_turn(event)), true)
        }
    };
    let condition =
        |event| (event, if needs_change { lowering.system.changes(event) } else { TermId::TRUE });
    Some(Meaning::OfEvents(events.into_iter().map(condition).collect()))
}

impl Labels {
    pub fn new(model: &Network, lowering: &mut EventLowering<'_>, facts: &Facts) -> Option<Labels> {
        let [of_states, of_steps] = [&facts.of_states, &facts.of_steps].map(|facts| {
            facts.iter().map(|fact| meaning(model, lowering, fact)).collect::<Option<Vec<_>>>()
        });
        let (of_states, mut of_steps) = (of_states?, of_steps?);
        let mut taking: FxHashMap<EdgeId, Vec<(usize, TermId)>> = FxHashMap::default();
        for (event, number) in lowering.system.events.iter().zip(0..).filter(|_| facts.has_edges) {
            for edge in event.edges(model).filter(|_| !event.is_fault) {
                taking.entry(edge).or_default().push((number, TermId::TRUE));
            }
        }
        for edge in edges(model).filter(|_| facts.has_edges) {
            let environments = 0..lowering.system.environments.len();
            let enabled = environments.map(|environment| lowering.enabled(edge, environment));
            of_steps.push(Meaning::Holds(enabled.collect::<Option<_>>()?));
            of_steps.push(Meaning::OfEvents(taking.remove(&edge).unwrap_or_default()));
        }
        (!lowering.system.terms.may_overflow).then_some(Labels { of_states, of_steps })
    }

    /// The steps in which a bit of the labelled system is set.
    pub fn steps(&self, space: &Space<'_>, bit: Bit) -> Result<Steps> {
        let mut known: FxHashMap<TermId, Diagram> = FxHashMap::default();
        let mut holding = |condition: TermId| -> Result<Diagram> {
            if let std::collections::hash_map::Entry::Vacant(entry) = known.entry(condition) {
                entry.insert(space.holding(condition)?);
            }
            Ok(known[&condition].clone())
        };
        let meaning = match bit {
            Bit::State(fact) => &self.of_states[fact],
            Bit::Input(fact) | Bit::Next(fact) => &self.of_steps[fact],
        };
        match meaning {
            Meaning::Initial => Ok(Steps::From(space.encoding.initial.clone())),
            Meaning::Holds(conditions) if let [only] = conditions[..] => {
                holding(only).map(Steps::From)
            }
            Meaning::Holds(conditions) => {
                let kinds =
                    (0..space.kinds()).map(|at| holding(conditions[space.environment_of(at)]));
                kinds.collect::<Result<_>>().map(Steps::by_kind)
            }
            Meaning::OfEvents(events) => {
                let mut diagrams = vec![space.nothing.clone(); space.kinds()];
                for &(event, condition) in events {
                    diagrams[event] = holding(condition)?;
                }
                Ok(Steps::by_kind(diagrams))
            }
        }
    }
}
