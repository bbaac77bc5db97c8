//! A group of symmetries, as a product of symmetric and cyclic groups, and its subgroups.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::action::{Action, Permutation, cycle, swap};
use super::families::families;
use super::inference::{Anchor, Inference};
use super::verifier::{Renaming, Verifier, commands_of};
use crate::model::Network;
use crate::system::events::{EventSystem, TermId, Terms, can_meet_assumptions};

const MOST_INSTANCES: usize = 128;

/// Instances that can be permuted at will, or that can only be rotated.
#[derive(Clone)]
pub(super) struct Factor {
    pub action: Arc<Action>,
    /// At least two.
    pub members: Vec<usize>,
    pub is_ring: bool,
}

fn generating_orders(size: usize, members: &[usize], is_ring: bool) -> Vec<Vec<usize>> {
    let has_swap = !is_ring && members.len() > 2;
    let first_two = has_swap.then(|| swap(size, members[0], members[1]));
    first_two.into_iter().chain([cycle(size, members)]).collect()
}

/// Each of its permutations maps the steps of the events onto steps, the states with a fault onto
/// such states, and the states in which the assumptions can be met onto such states. It need not
/// keep a step's inputs, its edge or its fairness.
#[derive(Clone)]
pub struct Symmetry {
    pub(super) variables: usize,
    pub(super) factors: Vec<Factor>,
}

impl Symmetry {
    /// What can be found with a fixed allowance of work. It need not keep the initial states. It
    /// calls [`checkpoint`](crate::base::cancellation::checkpoint), as the subgroups do.
    pub fn of(model: &Network, system: &EventSystem) -> Symmetry {
        let domains = system.terms.domains();
        let (families, commands) = (families(model, domains.len()), commands_of(system));
        let inference = Inference::new(model, domains, &families, &commands);
        let mut anchors = Vec::new();
        for (family, written) in families.iter().enumerate() {
            let sizes = written.ranges.iter().map(|range| range.size).zip(0..);
            let sizes = sizes.filter(|(size, _)| (2..=MOST_INSTANCES).contains(size));
            let rank =
                |(size, position)| (!written.are_machines, size, Anchor { family, position });
            anchors.extend(sizes.map(rank));
        }
        anchors.sort_by_key(|&(is_data, size, _)| (is_data, size));
        let (mut verifier, mut factors) = (Verifier::new(&system.terms), Vec::<Factor>::new());
        let mut cycles = Vec::new();
        for (_, size, anchor) in anchors {
            if cycles.iter().any(|cycle| families[anchor.family].is_moved(anchor.position, cycle)) {
                continue;
            }
            // One instance may be special, such as a first leader or a server.
            let tries = [(0..size, false), (0..size, true), (1..size, false), (0..size - 1, false)];
            let tries =
                tries.into_iter().filter(|(members, ring)| members.len() > 1 + *ring as usize);
            factors.extend(tries.into_iter().find_map(|(members, is_ring)| {
                let members = Vec::from_iter(members);
                let orders = generating_orders(size, &members, is_ring);
                let action = inference.action(anchor, &orders, &mut verifier)?;
                cycles.push(action.permutation(&cycle(size, &members)));
                Some(Factor { action: Arc::new(action), members, is_ring })
            }));
        }
        let mut terms = system.terms.clone();
        let is_possible = can_meet_assumptions(&mut terms, &system.environments);
        Symmetry { variables: domains.len(), factors }.keeping(&terms, &[is_possible])
    }

    /// A subgroup that maps each of `conditions` onto itself.
    pub fn keeping(&self, terms: &Terms, conditions: &[TermId]) -> Symmetry {
        let mut verifier = Verifier::new(terms);
        self.subgroup(|action, order| {
            let mut renaming = Renaming::new(action, order);
            conditions.iter().all(|&condition| verifier.keeps(condition, &mut renaming))
        })
    }

    /// A subgroup that maps the set of initial states onto itself.
    pub fn keeping_initial_states(&self, system: &EventSystem) -> Symmetry {
        self.subgroup(|action, order| {
            system.initial.iter().enumerate().all(|(variable, values)| {
                let targets = &system.initial[action.variable(variable, order)];
                let mut images = values.iter().map(|&value| action.value(variable, value, order));
                images.all(|image| image.is_some_and(|image| targets.contains(&image)))
            })
        })
    }

    /// For each class of the system's events, whether all permutations map its steps onto its own.
    pub fn keeps_classes(&self, system: &EventSystem, classes: &[Vec<usize>]) -> Vec<bool> {
        let mut part = EventSystem { guard_faults: Vec::new(), ..system.clone() };
        let mut verifier = Verifier::new(&system.terms);
        let is_kept = |class: &Vec<usize>| {
            part.events = class.iter().map(|&event| system.events[event].clone()).collect();
            let commands = commands_of(&part);
            self.factors.iter().all(|Factor { action, members, is_ring }| {
                generating_orders(action.size, members, *is_ring).iter().all(|order| {
                    let mut renaming = Renaming::new(action, order);
                    (0..commands.len()).all(|at| verifier.maps(&commands, at, &mut renaming))
                })
            })
        };
        classes.iter().map(is_kept).collect()
    }

    fn subgroup(&self, mut allows: impl FnMut(&Action, &[usize]) -> bool) -> Symmetry {
        let mut factors = Vec::new();
        for factor in &self.factors {
            let Factor { action, members, is_ring } = factor;
            let orders = generating_orders(action.size, members, *is_ring);
            if orders.iter().all(|order| allows(action, order)) {
                factors.push(factor.clone());
                continue;
            }
            let mut classes: Vec<Vec<usize>> = Vec::new();
            for &member in members.iter().filter(|_| !is_ring) {
                let is_like =
                    |class: &&mut Vec<usize>| allows(action, &swap(action.size, class[0], member));
                match classes.iter_mut().find(is_like) {
                    Some(class) => class.push(member),
                    None => classes.push(vec![member]),
                }
            }
            classes.retain(|class| class.len() > 1);
            factors.extend(classes.into_iter().map(|members| Factor { members, ..factor.clone() }));
        }
        Symmetry { variables: self.variables, factors }
    }

    pub fn is_trivial(&self) -> bool {
        self.factors.is_empty()
    }

    /// How many permutations it has, or `u64::MAX`. It is meant for estimates only.
    pub fn order(&self) -> u64 {
        let choices = self.factors.iter().flat_map(|Factor { members, is_ring, .. }| {
            (if *is_ring { members.len() } else { 1 }) as u64..=members.len() as u64
        });
        choices.fold(1, u64::saturating_mul)
    }

    pub fn generators(&self) -> Vec<Permutation> {
        let of_factor = |Factor { action, members, is_ring }: &Factor| {
            let orders = generating_orders(action.size, members, *is_ring);
            Vec::from_iter(orders.iter().map(|order| action.permutation(order)))
        };
        self.factors.iter().flat_map(of_factor).collect()
    }

    /// All of its permutations, the identity first. `None` if there are more than `most`.
    pub fn elements(&self, most: usize) -> Option<Vec<Permutation>> {
        let generators = self.generators();
        let mut elements: IndexSet<Permutation, FxBuildHasher> = IndexSet::default();
        elements.insert(Permutation::identity(self.variables));
        let mut expanded = 0;
        while let Some(element) = elements.get_index(expanded).cloned() {
            elements.extend(generators.iter().map(|generator| element.then(generator)));
            (elements.len() <= most).then_some(())?;
            expanded += 1;
        }
        Some(elements.into_iter().collect())
    }
}
