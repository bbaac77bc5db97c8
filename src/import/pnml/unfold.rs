//! Unfolds a symmetric net to the places that may be marked and the transitions that may fire.
//!
//! Those are a least fixpoint. A place has at most its initial tokens until a transition that may
//! fire adds to it, and then any number. A transition may fire once each place may have what it needs.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::bindings::Bindings;
use super::budget::{Budget, MOST_ARCS, MOST_PLACES, MOST_TRANSITIONS};
use super::coloured::ColouredNet;
use super::document::Result;
use super::firing::{FlatNet, FlatPlace, FlatTransition, WeightedArc, firing_rule};
use super::objects::Objects;
use super::terms::Binding;
use crate::base::Diagnostics;
use crate::base::cancellation::checkpoint;
use crate::model::FiringRule;
use crate::model::code::Word;

/// What making a firing rule and looking it up counts for.
const STEPS_PER_RULE: u64 = 30;

#[derive(Default)]
struct PlaceInstance {
    initial: Word,
    /// A transition that may fire adds to it.
    is_fed: bool,
    /// The transitions that need more than it has at the start.
    awaited_by: Vec<usize>,
}

struct TransitionInstance {
    /// The components of its variables, in the first binding that gave its rule.
    values: Vec<u32>,
    /// How many places do not yet have what it needs.
    missing: usize,
}

struct Unfolding<'n> {
    net: &'n ColouredNet<'n>,
    /// By declared place and colour.
    places: IndexMap<(usize, u64), PlaceInstance, FxBuildHasher>,
    /// By declared transition and rule.
    transitions: IndexMap<(usize, FiringRule), TransitionInstance, FxBuildHasher>,
    arcs: usize,
    /// The places that may be marked, and have not yet been matched with patterns.
    newly_marked: Vec<usize>,
}

pub fn unfold<'a>(objects: &'a Objects<'a>, diagnostics: &mut Diagnostics) -> Result<FlatNet> {
    let budget = &mut Budget::default();
    let net = &ColouredNet::of(objects, budget, diagnostics)?;
    let (places, transitions) = Default::default();
    let mut unfolding = Unfolding { net, places, transitions, arcs: 0, newly_marked: Vec::new() };
    for (declared, marking) in net.markings.iter().enumerate() {
        budget.blamed = objects.places[declared].element.span();
        for (colour, tokens) in marking.tokens(&[], budget)? {
            let place = unfolding.place(declared, colour, budget)?;
            unfolding.places[place].initial = tokens;
            unfolding.newly_marked.push(place);
        }
    }
    let mut bindings = Bindings::of(net, budget)?;
    let binding = &mut vec![None; net.declarations.sizes.len()];
    bindings.start(binding, budget, &mut |declared, binding, budget| {
        unfolding.add(declared, binding, budget)
    })?;
    while let Some(place) = unfolding.newly_marked.pop() {
        let (&key, _) = unfolding.places.get_index(place).expect("it has been added");
        bindings.add(key, binding, budget, &mut |declared, binding, budget| {
            unfolding.add(declared, binding, budget)
        })?;
    }
    Ok(unfolding.finish())
}

impl Unfolding<'_> {
    fn place(&mut self, declared: usize, colour: u64, budget: &Budget) -> Result<usize> {
        let entry = self.places.entry((declared, colour));
        let place = entry.index();
        entry.or_insert_with(|| {
            checkpoint(2 * size_of::<PlaceInstance>());
            PlaceInstance::default()
        });
        budget.admit(self.places.len(), MOST_PLACES, "places").map(|()| place)
    }

    fn add(&mut self, declared: usize, binding: &Binding, budget: &mut Budget) -> Result<()> {
        budget.spend(STEPS_PER_RULE)?;
        let (transition, mut arcs) = (&self.net.transitions[declared], Vec::new());
        for (arc, term) in &transition.arcs {
            for (colour, weight) in term.tokens(binding, budget)? {
                let place = self.place(arc.place, colour, budget)?;
                arcs.push(WeightedArc { place, is_input: arc.is_input, kind: arc.kind, weight });
            }
        }
        budget.spend(4 * arcs.len() as u64)?;
        let key = (declared, firing_rule(transition.element, &mut arcs)?);
        let number = self.transitions.len();
        let indexmap::map::Entry::Vacant(entry) = self.transitions.entry(key) else {
            return Ok(());
        };
        self.arcs += arcs.len();
        budget.admit(number + 1, MOST_TRANSITIONS, "transitions")?;
        budget.admit(self.arcs, MOST_ARCS, "arcs")?;
        checkpoint(size_of::<FlatTransition>() + size_of_val(&arcs[..]));
        let mut missing = 0;
        for &(place, needed) in &entry.key().1.needs {
            let place = &mut self.places[place];
            if !place.is_fed && place.initial < needed {
                place.awaited_by.push(number);
                missing += 1;
            }
        }
        let variables = transition.variables.iter().map(|&at| &self.net.declarations.variables[at]);
        let values = variables.flat_map(|variable| &binding[variable.positions.clone()]);
        entry.insert(TransitionInstance { values: values.flatten().copied().collect(), missing });
        if missing == 0 {
            self.fire(number);
        }
        Ok(())
    }

    /// Notes that a transition may fire, and so may those that have waited only for its tokens.
    fn fire(&mut self, first: usize) {
        let (mut pending, mut woken) = (vec![first], Vec::new());
        while let Some(transition) = pending.pop() {
            let ((_, rule), _) = self.transitions.get_index(transition).expect("it has been added");
            for &(number, _) in rule.changes.iter().filter(|change| change.1 > 0) {
                let place = &mut self.places[number];
                if !std::mem::replace(&mut place.is_fed, true) {
                    self.newly_marked.extend((place.initial == 0).then_some(number));
                    woken.extend(std::mem::take(&mut place.awaited_by));
                }
            }
            for waiting in woken.drain(..) {
                self.transitions[waiting].missing -= 1;
                pending.extend((self.transitions[waiting].missing == 0).then_some(waiting));
            }
        }
    }

    fn finish(self) -> FlatNet {
        let mut places = Vec::from_iter(self.places.iter().enumerate());
        places.retain(|(_, (_, place))| place.is_fed || place.initial > 0);
        places.sort_unstable_by_key(|(_, (key, _))| **key);
        let mut slots = vec![usize::MAX; self.places.len()];
        places.iter().enumerate().for_each(|(slot, (number, _))| slots[*number] = slot);

        let mut live =
            Vec::from_iter(self.transitions.into_iter().filter(|(_, found)| found.missing == 0));
        live.sort_unstable_by(|(a, of_a), (b, of_b)| (a.0, &of_a.values).cmp(&(b.0, &of_b.values)));
        let mut is_constant = vec![true; self.places.len()];
        live.iter()
            .flat_map(|((_, rule), _)| &rule.changes)
            .for_each(|change| is_constant[change.0] = false);
        for ((_, rule), _) in &mut live {
            // A place that never changes, such as a table, has what a transition that may fire needs.
            rule.needs.retain(|need| !is_constant[need.0]);
            for arcs in [&mut rule.needs, &mut rule.changes] {
                arcs.iter_mut().for_each(|arc| arc.0 = slots[arc.0]);
                arcs.sort_unstable();
            }
        }
        let mut seen = FxHashSet::default();
        let is_first = Vec::from_iter(live.iter().map(|(key, _)| seen.insert(key)));
        let distinct = live.into_iter().zip(is_first).filter(|(_, is_first)| *is_first);
        let transitions = distinct.map(|(((declared, rule), found), _)| FlatTransition {
            declared,
            binding: binding_text(self.net, declared, &found.values),
            rule,
        });
        let places = places.into_iter().map(|(_, (&(declared, colour), place))| FlatPlace {
            declared,
            colour,
            tokens: place.initial,
        });
        FlatNet {
            sorts: self.net.sorts.clone(),
            places: places.collect(),
            transitions: transitions.collect(),
        }
    }
}

fn binding_text(net: &ColouredNet<'_>, transition: usize, values: &[u32]) -> Vec<(String, String)> {
    checkpoint(values.len() * 2 * size_of::<(String, String)>());
    let variables =
        net.transitions[transition].variables.iter().map(|&at| &net.declarations.variables[at]);
    let mut values = values.iter();
    let named = variables.filter(|variable| !variable.sort.is_empty()).map(|variable| {
        let texts = variable.sort.iter().zip(&mut values).map(|(class, &value)| class.text(value));
        let text = Vec::from_iter(texts).join(", ");
        (variable.name.clone(), if variable.sort.len() > 1 { format!("({text})") } else { text })
    });
    named.collect()
}
