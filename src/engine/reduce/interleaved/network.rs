//! The components that remain after each phase, and the events that they share.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use indexmap::IndexMap;

use super::leaves::{Leaves, Synchronisation};
use super::product::{Product, Role, Rule, Tuple};
use crate::base::limits::{Meter, Result, Stop};
use crate::engine::lts::{Bisimulation, Lts, Minimised, minimise};
use crate::engine::reduce::summary::{Context, Equivalence, PhaseReport};

/// Neighbours run beside a group for as long as the product of their sizes stays below this.
const MOST_NEIGHBOUR_STATES: usize = 256;
/// A group that can be listed alone gets a context only if the two together stay below this.
const MOST_STATES_IN_CONTEXT: usize = 100_000;

pub struct Component {
    pub name: String,
    pub lts: Lts,
    /// `None` for a leaf.
    pub origin: Option<Composition>,
    /// The component that has taken its place.
    replacement: Option<usize>,
}

/// The product whose quotient a component is.
pub struct Composition {
    pub members: Vec<usize>,
    pub rules: Vec<Rule>,
    pub product: Lts,
    pub tuples: Vec<Tuple>,
    pub class_of: Vec<u32>,
}

pub struct ComponentNetwork<'a> {
    /// The leaves, and then the quotients.
    pub components: Vec<Component>,
    pub events: Vec<Synchronisation>,
    pub rows: Vec<PhaseReport>,
    leaves: &'a Leaves,
    equivalence: Equivalence,
    meter: &'a Meter,
}

struct Candidate {
    product: Lts,
    tuples: Vec<Tuple>,
    minimised: Minimised,
    equivalence: Equivalence,
    context: Context,
}

impl<'a> ComponentNetwork<'a> {
    pub fn new(
        leaves: &'a Leaves,
        events: Vec<Synchronisation>,
        equivalence: Equivalence,
        meter: &'a Meter,
    ) -> Self {
        let components = leaves.leaves.iter().map(|leaf| Component {
            name: leaf.name.clone(),
            lts: leaf.lts.clone(),
            origin: None,
            replacement: None,
        });
        ComponentNetwork {
            components: components.collect(),
            events,
            rows: Vec::new(),
            leaves,
            equivalence,
            meter,
        }
    }

    pub fn remaining(&self) -> Vec<usize> {
        (0..self.components.len()).filter(|&at| self.components[at].replacement.is_none()).collect()
    }

    /// Whether one quotient is all that is left.
    pub fn is_closed(&self) -> bool {
        matches!(self.remaining()[..], [only] if self.components[only].origin.is_some())
    }

    pub fn has_hidden_steps(&self, leaf: usize) -> bool {
        let is_alone =
            |event: &Synchronisation| matches!(event.parts[..], [(only, _)] if only == leaf);
        self.components[leaf].lts.states() > 2 && self.events.iter().any(is_alone)
    }

    /// The components that have these leaves, and each variable that takes no step without one of them.
    pub fn with_private_variables(&self, leaves: impl Iterator<Item = usize>) -> Vec<usize> {
        let latest = |leaf: usize| {
            std::iter::successors(Some(leaf), |&at| self.components[at].replacement).last()
        };
        let members = BTreeSet::from_iter(leaves.filter_map(latest));
        let is_variable = |at: &usize| {
            self.leaves
                .leaves
                .get(*at)
                .is_some_and(|leaf| leaf.variables[0] >= self.leaves.machines)
        };
        let mut private = BTreeSet::from_iter(self.remaining().into_iter().filter(is_variable));
        for event in self
            .events
            .iter()
            .filter(|event| event.parts.iter().all(|part| !members.contains(&part.0)))
        {
            event.parts.iter().for_each(|part| _ = private.remove(&part.0));
        }
        private.union(&members).copied().collect()
    }

    /// The components that share an event with the group, the smallest first, as far as they fit.
    fn neighbours(&self, members: &[usize], most_states: usize) -> Vec<usize> {
        let shared = self
            .events
            .iter()
            .filter(|event| event.parts.iter().any(|part| members.contains(&part.0)));
        let others = shared
            .flat_map(|event| &event.parts)
            .map(|part| part.0)
            .filter(|at| !members.contains(at));
        let by_size = BTreeSet::from_iter(others.map(|at| (self.components[at].lts.states(), at)));
        let mut states = 1usize;
        let fitting = by_size.into_iter().take_while(|(size, _)| {
            states = states.saturating_mul(*size);
            states <= most_states
        });
        fitting.map(|neighbour| neighbour.1).collect()
    }

    /// The rules of a product of `members` and `neighbours`, and the events once the group has become
    /// one component. Events that are the same to all other components become one.
    fn rules(&self, members: &[usize], neighbours: &[usize]) -> (Vec<Rule>, Vec<Synchronisation>) {
        let positions = BTreeMap::from_iter(members.iter().chain(neighbours).copied().zip(0..));
        let (mut rules, mut events, mut shares) = (Vec::new(), Vec::new(), IndexMap::new());
        for event @ Synchronisation { letters, is_alarm, .. } in &self.events {
            let inside =
                event.parts.iter().filter_map(|&(at, share)| Some((*positions.get(&at)?, share)));
            let (mut parts, mut outside) = (Vec::from_iter(inside), event.parts.clone());
            parts.sort_unstable();
            outside.retain(|part| {
                positions.get(&part.0).is_none_or(|&position| position >= members.len())
            });
            let role = match outside.len() {
                0 if *is_alarm => Role::Alarm,
                0 => Role::Hidden,
                all if all == event.parts.len() => {
                    events.push(event.clone());
                    Role::Outside
                }
                _ => Role::Visible(
                    1 + shares.insert_full((outside, *letters, *is_alarm), ()).0 as u32,
                ),
            };
            rules.extend((!parts.is_empty()).then_some(Rule { parts, letters: *letters, role }));
        }
        for (share, (mut parts, letters, is_alarm)) in (1..).zip(shares.into_keys()) {
            parts.push((self.components.len(), share));
            events.push(Synchronisation { parts, letters, is_alarm });
        }
        (rules, events)
    }

    fn candidate(
        &self,
        members: &[usize],
        neighbours: &[usize],
        most_states: usize,
    ) -> Result<Option<Candidate>> {
        let components =
            members.iter().chain(neighbours).map(|&at| &self.components[at].lts).collect();
        let rules = self.rules(members, neighbours).0;
        let explored = Product::new(components, members.len(), &rules)
            .explore(most_states, &self.meter.limits())?;
        let Some((product, tuples)) = explored else { return Ok(None) };
        let minimal = || {
            let minimised = minimise(&product, self.equivalence.into(), &self.meter.limits())?;
            match minimised.is_congruent {
                true => Ok((minimised, self.equivalence)),
                false => Ok((
                    minimise(&product, Bisimulation::Strong, &self.meter.limits())?,
                    Equivalence::Strong,
                )),
            }
        };
        let context = if neighbours.is_empty() { Context::Free } else { Context::Neighbours };
        match minimal() {
            Err(Stop::Memory) => Ok(None),
            found => found.map(|(minimised, equivalence)| {
                Some(Candidate { product, tuples, minimised, equivalence, context })
            }),
        }
    }

    /// Replaces `members`, which are in rising order, by their quotient, unless they have too many states.
    pub fn compose(&mut self, members: &[usize], name: String, most_states: usize) -> Result<bool> {
        let started = Instant::now();
        let free = self.candidate(members, &[], most_states)?;
        let room =
            free.as_ref().map_or(usize::MAX, |found| MOST_STATES_IN_CONTEXT / found.tuples.len());
        let neighbours = self.neighbours(members, room.min(MOST_NEIGHBOUR_STATES));
        let in_context =
            (!neighbours.is_empty()).then(|| self.candidate(members, &neighbours, most_states));
        let candidates = Vec::from_iter(free.into_iter().chain(in_context.transpose()?.flatten()));
        let before = candidates.first().map_or(0, |first| first.tuples.len());
        let smallest = candidates.into_iter().min_by_key(|found| found.minimised.quotient.states());
        let Some(Candidate { product, tuples, minimised, equivalence, context }) = smallest else {
            return Ok(false);
        };
        let (rules, mut events) = self.rules(members, &[]);
        let (id, Minimised { class_of, quotient, .. }) = (self.components.len(), minimised);
        let offered = (0..quotient.states() as u32).flat_map(|state| quotient.leaving(state));
        let offered = BTreeSet::from_iter(offered.map(|step| step.action / 2));
        events.retain(|event| {
            event.parts.last().is_none_or(|&(last, share)| last != id || offered.contains(&share))
        });
        self.events = events;
        members.iter().for_each(|&member| self.components[member].replacement = Some(id));
        self.rows.push(PhaseReport {
            name: name.clone(),
            machines: members.iter().map(|&member| self.components[member].name.clone()).collect(),
            before: before.into(),
            after: quotient.states(),
            time: started.elapsed(),
            equivalence,
            context,
        });
        let origin = Composition { members: members.to_vec(), rules, product, tuples, class_of };
        self.components.push(Component {
            name,
            lts: quotient,
            origin: Some(origin),
            replacement: None,
        });
        Ok(true)
    }
}
