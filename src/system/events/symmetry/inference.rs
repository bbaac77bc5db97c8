//! Chooses for each family of variables a shape and a naming, such that given orders of the
//! instances map all commands onto commands. It is a search with conflict-directed backjumping
//! (Prosser, 1993), in which the commands on the fewest families are tested first.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::action::{Action, NO_PEER, Role};
use super::families::{Digit, Family, Instances};
use super::verifier::{Commands, Renaming, Verifier};
use crate::base::limits::deeper;
use crate::model::Network;
use crate::model::code::Word;
use crate::system::events::Interval;

/// So that a wrong anchor leaves work for the others.
const MOST_RETRIES: usize = 600;

/// The levels of the search whose choices are to blame for a failure. The first levels choose the
/// families' shapes, and as many further ones their namings.
type Conflict = BTreeSet<usize>;

/// A position in the names of a family, which is taken to be the instance.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub family: usize,
    pub position: usize,
}

/// What all searches on one system share.
pub struct Inference<'a> {
    model: &'a Network,
    domains: &'a [Interval],
    families: &'a [Family],
    commands: &'a Commands,
    /// By variable.
    family_of: Vec<usize>,
    /// The positions of the footprints that have each set of families, the smallest sets first.
    groups: IndexMap<BTreeSet<usize>, Vec<usize>>,
}

struct Search<'a, 'v> {
    shared: &'a Inference<'a>,
    verifier: &'a mut Verifier<'v>,
    anchor: Anchor,
    instances: Instances,
    orders: &'a [Vec<usize>],
    choices_left: usize,
    /// The families, in the order in which they are decided.
    sequence: IndexSet<usize>,
    /// By family, whether it has no choice of shape, and whether it has none of naming.
    is_fixed: Vec<[bool; 2]>,
    action: Action,
}

impl<'a> Inference<'a> {
    pub fn new(
        model: &'a Network,
        domains: &'a [Interval],
        families: &'a [Family],
        commands: &'a Commands,
    ) -> Self {
        let mut family_of = vec![0; domains.len()];
        for (number, family) in families.iter().enumerate() {
            family.variables.iter().for_each(|&variable| family_of[variable] = number);
        }
        let mut groups: IndexMap<BTreeSet<usize>, Vec<usize>> = IndexMap::new();
        for (position, footprint) in commands.keys().enumerate() {
            let used = footprint.used.iter().map(|&variable| family_of[variable]);
            groups.entry(used.collect()).or_default().push(position);
        }
        groups.sort_by(|a, _, b, _| a.len().cmp(&b.len()));
        Inference { model, domains, families, commands, family_of, groups }
    }

    /// An action that moves as little as it can, and under which each of `orders` is a symmetry.
    pub fn action(
        &self,
        anchor: Anchor,
        orders: &[Vec<usize>],
        verifier: &mut Verifier<'_>,
    ) -> Option<Action> {
        verifier.spend(self.domains.len()).then_some(())?;
        let instances = self.families[anchor.family].ranges[anchor.position];
        let (near, far): (Vec<_>, Vec<_>) =
            self.groups.keys().partition(|group| group.contains(&anchor.family));
        let used = near.into_iter().chain(far).flatten().copied();
        let sequence = [anchor.family].into_iter().chain(used).chain(0..self.families.len());
        let is_fixed = self.families.iter().map(|family| {
            let namings = family.namings(self.model, self.domains, instances);
            [family.shapes(instances).len() == 1, namings.len() == 1]
        });
        let (sequence, is_fixed) = (sequence.collect(), is_fixed.collect());
        let action =
            Action { size: instances.size, roles: vec![Role::default(); self.domains.len()] };
        let choices_left = 2 * self.families.len() + MOST_RETRIES;
        let mut search = Search {
            shared: self,
            verifier,
            anchor,
            instances,
            orders,
            choices_left,
            sequence,
            is_fixed,
            action,
        };
        search.descend(0).ok().map(|()| search.action)
    }
}

enum Choice {
    Shape(Vec<Digit>),
    Naming(Vec<Arc<[Option<Word>]>>),
}

impl Search<'_, '_> {
    fn rank(&self, family: usize) -> usize {
        self.sequence.get_index_of(&family).expect("all families are listed")
    }

    fn descend(&mut self, level: usize) -> Result<(), Conflict> {
        let Inference { model, domains, families, .. } = *self.shared;
        if level == 2 * families.len() {
            return Ok(());
        }
        let number = self.sequence[level % families.len()];
        let choices: Vec<Choice> = if level < families.len() {
            let mut shapes = families[number].shapes(self.instances);
            let is_anchored = |digit: &Digit| digit.position == self.anchor.position;
            shapes.retain(|shape| number != self.anchor.family || shape.iter().any(is_anchored));
            shapes.into_iter().map(Choice::Shape).collect()
        } else {
            let namings = families[number].namings(model, domains, self.instances);
            namings.into_iter().map(Choice::Naming).collect()
        };
        let mut blamed = Conflict::new();
        for choice in choices {
            self.choices_left = self.choices_left.saturating_sub(1);
            let work = families[number].variables.len() + self.shared.groups.len();
            if self.choices_left == 0 || !self.verifier.spend(work) {
                return Err(Conflict::new());
            }
            let tested = match choice {
                Choice::Shape(shape) => self.try_shape(number, &shape),
                Choice::Naming(naming) => self.try_naming(number, naming),
            };
            let Err(mut conflict) = tested.and_then(|()| deeper(|| self.descend(level + 1))) else {
                return Ok(());
            };
            if !conflict.remove(&level) {
                return Err(conflict);
            }
            blamed.append(&mut conflict);
        }
        Err(blamed)
    }

    /// The footprints must be symmetric as far as their families have shapes.
    fn try_shape(&mut self, number: usize, shape: &[Digit]) -> Result<(), Conflict> {
        let Inference { domains, families, commands, ref family_of, ref groups, .. } = *self.shared;
        let (family, level) = (&families[number], self.rank(number));
        let roles = family.roles(shape, self.instances.size).ok_or([level])?;
        for (&variable, role) in family.variables.iter().zip(roles) {
            let mut peers = self.orders.iter().filter_map(|order| role.peer(order));
            if peers.any(|peer| peer == NO_PEER || domains[peer] != domains[variable]) {
                return Err([level].into());
            }
            self.action.roles[variable] = role;
        }
        let is_decided = Vec::from_iter((0..families.len()).map(|other| self.rank(other) <= level));
        for (group, footprints) in groups.iter().filter(|(group, _)| group.contains(&number)) {
            let footprints = footprints.iter().filter_map(|&at| Some(commands.get_index(at)?.0));
            let digests = |order: Option<&Vec<usize>>| -> FxHashSet<[u64; 2]> {
                let image = |&at: &usize| order.map_or(at, |order| self.action.variable(at, order));
                let digest = |variables: &Vec<usize>| {
                    let decided = variables.iter().filter(|&&at| is_decided[family_of[at]]);
                    let hashes = decided.map(|at| FxBuildHasher.hash_one(image(at)));
                    hashes.fold(0, |sum: u64, hash| sum.wrapping_add(hash.wrapping_mul(hash | 1)))
                };
                footprints.clone().map(|it| [&it.used, &it.written].map(digest)).collect()
            };
            let plain = digests(None);
            let is_symmetric = self.orders.iter().all(|order| digests(Some(order)) == plain);
            self.verifier
                .spend(footprints.map(|footprint| footprint.used.len()).sum::<usize>() / 4);
            if !is_symmetric {
                let decided = group.iter().filter(|&&other| is_decided[other]);
                let free = decided.filter(|&&other| !self.is_fixed[other][0]);
                return Err(free.map(|&other| self.rank(other)).collect());
            }
        }
        Ok(())
    }

    /// The commands must be symmetric if this is the last of their families.
    fn try_naming(
        &mut self,
        number: usize,
        naming: Vec<Arc<[Option<Word>]>>,
    ) -> Result<(), Conflict> {
        let Inference { families, commands, ref groups, .. } = *self.shared;
        let (variables, rank) = (&families[number].variables, self.rank(number));
        variables.iter().zip(naming).for_each(|(&at, names)| self.action.roles[at].names = names);
        for order in self.orders {
            if variables.iter().any(|&at| self.action.moved_values(at, order).is_none()) {
                return Err([rank, families.len() + rank].into());
            }
            let mut renaming = Renaming::new(&self.action, order);
            for (group, footprints) in groups.iter().filter(|(group, _)| group.contains(&number)) {
                if group.iter().all(|&other| self.rank(other) <= rank)
                    && !footprints.iter().all(|&at| self.verifier.maps(commands, at, &mut renaming))
                {
                    let choices = group.iter().flat_map(|&other| [(other, 0), (other, 1)]);
                    let free = choices.filter(|&(other, kind)| !self.is_fixed[other][kind]);
                    return Err(free
                        .map(|(at, kind)| kind * families.len() + self.rank(at))
                        .collect());
                }
            }
        }
        Ok(())
    }
}
