//! Proves that a permutation maps commands onto commands, and conditions onto themselves.
//!
//! Terms that are equal in normal form are equal. The normal form does not survive a permutation of
//! values, though: `x != 1` may become `x <= 2`. So terms that differ are split on a variable, and
//! compared for each of its values (Shannon's expansion).

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::action::Action;
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::model::code::Word;
use crate::system::events::{Command, EventSystem, TermId, Terms};

/// In terms and variables visited. Past it nothing more is proved.
const MOST_WORK: usize = 1_500_000;
const MOST_WORK_ON_ONE_PAIR: usize = 200_000;
const MOST_SPLIT_VALUES: Word = 130;

/// The variables that a command reads or writes, and those that it writes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Footprint {
    pub is_fault: bool,
    pub used: Vec<usize>,
    pub written: Vec<usize>,
}

/// The distinct commands of a system, with each of its guard faults as one more.
pub type Commands = IndexMap<Footprint, Vec<Command>, FxBuildHasher>;

pub fn commands_of(system: &EventSystem) -> Commands {
    let faults = system.guard_faults.iter().map(|&guard| Command { guard, updates: [].into() });
    let events = system.events.iter().map(|event| {
        (event.command.clone(), event.is_fault, event.edge.map(|edge| edge.machine.index()))
    });
    let (mut commands, mut seen) = (Commands::default(), FxHashSet::default());
    for (command, is_fault, machine) in events.chain(faults.map(|fault| (fault, true, None))) {
        let (written, values): (Vec<_>, Vec<_>) = command.updates.iter().copied().unzip();
        let mut used = system.terms.variables_in(values.into_iter().chain([command.guard]));
        // A machine with one node is never read, but its instances show what belongs together.
        used.extend(written.iter().copied().chain(machine));
        used.sort_unstable();
        used.dedup();
        checkpoint(size_of_val(&*used));
        if seen.insert((command.clone(), is_fault, machine)) {
            commands.entry(Footprint { is_fault, used, written }).or_default().push(command);
        }
    }
    commands
}

pub struct Verifier<'a> {
    source: &'a Terms,
    /// A copy of `source`, with the terms that proofs have needed.
    terms: Terms,
    /// A condition, and two terms that are equal wherever it holds.
    proved: FxHashSet<[TermId; 3]>,
    work: usize,
}

/// An order of the instances of an action, with the images of the terms that it has been asked for.
pub struct Renaming<'a> {
    action: &'a Action,
    order: &'a [usize],
    images: FxHashMap<TermId, TermId>,
}

impl<'a> Renaming<'a> {
    pub fn new(action: &'a Action, order: &'a [usize]) -> Self {
        Renaming { action, order, images: FxHashMap::default() }
    }

    fn variables(&self, variables: &[usize]) -> Vec<usize> {
        let images = variables.iter().map(|&variable| self.action.variable(variable, self.order));
        let mut images = Vec::from_iter(images);
        images.sort_unstable();
        images
    }

    fn moved_values(&self, variable: usize) -> Vec<[Word; 2]> {
        self.action.moved_values(variable, self.order).expect("bijections are checked first")
    }
}

/// `term`, but with the second value of a pair wherever it has the first.
fn revalued(terms: &mut Terms, term: TermId, pairs: impl Iterator<Item = [Word; 2]>) -> TermId {
    let mut addends = vec![(term, 1)];
    addends.extend(pairs.map(|[old, new]| (terms.equals(term, old), new - old)));
    terms.sum(0, &addends)
}

impl<'a> Verifier<'a> {
    pub fn new(source: &'a Terms) -> Self {
        Verifier { source, terms: source.clone(), proved: FxHashSet::default(), work: 0 }
    }

    /// Whether there is work left.
    pub fn spend(&mut self, work: usize) -> bool {
        (0..work).for_each(|_| checkpoint(0));
        self.work += work;
        self.work <= MOST_WORK && !self.terms.may_overflow
    }

    /// The term that has, in the image of a state, the value that `term` has in the state.
    fn image(&mut self, term: TermId, renaming: &mut Renaming<'_>) -> TermId {
        let mut images = std::mem::take(&mut renaming.images);
        let replace = |terms: &mut Terms, variable: usize| {
            let target = terms.variable(renaming.action.variable(variable, renaming.order));
            let back = renaming.moved_values(variable).into_iter().map(|[old, new]| [new, old]);
            revalued(terms, target, back)
        };
        let known = images.len();
        let image = self.terms.translate(self.source, term, &replace, &mut images);
        self.spend(1 + images.len() - known);
        renaming.images = images;
        image
    }

    pub fn keeps(&mut self, condition: TermId, renaming: &mut Renaming<'_>) -> bool {
        let image = self.image(condition, renaming);
        self.are_equal([TermId::TRUE, image, condition], renaming.action)
    }

    /// Whether the image of each command with the footprint at this position is a command.
    pub fn maps(&mut self, commands: &Commands, at: usize, renaming: &mut Renaming<'_>) -> bool {
        let (footprint, originals) = commands.get_index(at).expect("a footprint's position");
        let [used, written] = [&footprint.used, &footprint.written].map(|v| renaming.variables(v));
        let image = Footprint { is_fault: footprint.is_fault, used, written };
        let Some(candidates) = commands.get(&image) else { return false };
        originals.iter().all(|command| {
            let image = self.command_image(command, renaming);
            let is_listed = candidates.contains(&image);
            self.spend(1 + candidates.len() / 16)
                && (is_listed || candidates.iter().any(|other| self.agree(&image, other, renaming)))
        })
    }

    fn command_image(&mut self, command: &Command, renaming: &mut Renaming<'_>) -> Command {
        let update = |&(variable, value): &(usize, TermId)| {
            let value = self.image(value, renaming);
            let moved = renaming.moved_values(variable).into_iter();
            let target = renaming.action.variable(variable, renaming.order);
            (target, revalued(&mut self.terms, value, moved))
        };
        let mut updates: Box<[_]> = command.updates.iter().map(update).collect();
        updates.sort_unstable();
        Command { guard: self.image(command.guard, renaming), updates }
    }

    /// The two write the same variables.
    fn agree(&mut self, a: &Command, b: &Command, renaming: &Renaming<'_>) -> bool {
        let mut values = a.updates.iter().zip(&b.updates).map(|(a, b)| [a.1, b.1]);
        let differ =
            |[a, b]: [TermId; 2]| a != b && self.terms.value(a).and(self.terms.value(b)).is_some();
        !values.clone().any(differ)
            && self.are_equal([TermId::TRUE, a.guard, b.guard], renaming.action)
            && values.all(|[x, y]| self.are_equal([b.guard, x, y], renaming.action))
    }

    /// Whether the last two terms are proved equal wherever the first holds.
    fn are_equal(&mut self, claim: [TermId; 3], action: &Action) -> bool {
        self.expand(claim, action, self.work + MOST_WORK_ON_ONE_PAIR) && self.spend(1)
    }

    fn expand(&mut self, claim: [TermId; 3], action: &Action, most_work: usize) -> bool {
        let [condition, a, b] = claim;
        if a == b || condition == TermId::FALSE || self.proved.contains(&claim) {
            return true;
        }
        let [ours, theirs] = [&a, &b].map(|term| self.terms.conjuncts(term));
        let unshared = ours.iter().chain(theirs).copied();
        let unshared = unshared.filter(|part| !ours.contains(part) || !theirs.contains(part));
        let mut variables = self.terms.variables_in(unshared);
        if variables.is_empty() {
            variables = self.terms.variables_in([condition]);
        }
        let spread = |variable: usize| self.terms.domains()[variable];
        variables.retain(|&variable| spread(variable)[1] - spread(variable)[0] < MOST_SPLIT_VALUES);
        let reference = variables.iter().find(|&&at| !action.roles[at].names.is_empty());
        let Some(&split) = reference.or(variables.first()) else { return false };
        let [low, high] = spread(split);
        for value in low..=high {
            let replace = |terms: &mut Terms, variable: usize| match variable == split {
                true => terms.constant(value),
                false => terms.variable(variable),
            };
            let mut done = FxHashMap::default();
            let case = claim.map(|term| self.terms.substitute(term, &replace, &mut done));
            let goes_on = self.spend(2 * done.len()) && self.work <= most_work;
            if !goes_on || !deeper(|| self.expand(case, action, most_work)) {
                return false;
            }
        }
        self.proved.insert(claim);
        true
    }
}
