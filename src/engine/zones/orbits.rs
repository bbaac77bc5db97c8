//! Symmetry reduction (Hendriks and others, 2003): states that differ only in the order of a
//! model's interchangeable instances are searched once.

use super::layout::{Layout, Role};
use super::moves::{Duty, Mark};
use super::precision::{Comparison, Precision};
use super::zone::Zone;
use crate::model::code::Word;
use crate::model::symmetry::{Place, Symmetry};
use crate::model::{MachineId, Network};

/// By position, the instance whose state goes there.
pub type Order = Vec<u8>;

/// A bit for each instance whose swap with the next one leaves a state as it is.
pub type Twins = u64;

/// A [`Symmetry`] in terms of words and clocks.
pub struct Orbits {
    /// By instance, in corresponding order.
    words: Vec<Vec<usize>>,
    clocks: Vec<Vec<usize>>,
    /// Words that name an instance, with the value for each instance.
    references: Vec<(usize, Vec<Word>)>,
    /// So many of an instance's first words are nodes.
    machines: usize,
    /// By machine, whether the duties of its edges can be followed through a change of order.
    pub keeps_edges: Vec<bool>,
}

impl Orbits {
    /// `None` if the layout treats the instances differently.
    pub fn new(model: &Network, symmetry: &Symmetry, layout: &Layout) -> Option<Orbits> {
        let (mut words, mut clocks, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
        for instance in &symmetry.instances {
            let machines = || instance.machines.iter().map(|machine| machine.index());
            let mut own_words = Vec::from_iter(machines());
            let mut own_clocks =
                Vec::from_iter(machines().filter_map(|at| layout.delay_clocks[at]));
            for &slot in &instance.slots {
                match layout.roles[slot] {
                    Role::Discrete(word) => own_words.push(word),
                    Role::Clock(clock) => own_clocks.push(clock),
                    Role::Ignored => {}
                }
                own_words.extend(layout.slot_clock(slot).and_then(|(_, clock)| clock.direction));
            }
            let kind = |&slot: &usize| {
                let sign = layout
                    .slot_clock(slot)
                    .map(|(_, clock)| (clock.sign, clock.direction.is_some()));
                (layout.roles[slot] == Role::Ignored, sign)
            };
            kinds.push((own_clocks.len(), Vec::from_iter(instance.slots.iter().map(kind))));
            words.push(own_words);
            clocks.push(own_clocks);
        }
        let mut references = Vec::new();
        for reference in &symmetry.references {
            let word = match reference.place {
                Place::Node(machine) => machine.index(),
                Place::Slot(slot) => match layout.roles[slot] {
                    Role::Discrete(word) => word,
                    Role::Ignored => continue,
                    Role::Clock(_) => return None,
                },
            };
            references.push((word, reference.values.clone()));
        }
        kinds.iter().all(|kind| *kind == kinds[0]).then(|| Orbits {
            words,
            clocks,
            references,
            machines: symmetry.instances[0].machines.len(),
            keeps_edges: symmetry.keeps_edges(model),
        })
    }

    pub fn identity(&self) -> Order {
        (0..self.words.len() as u8).collect()
    }

    /// The clocks that correspond to `clock`, itself included.
    fn orbit(&self, clock: usize) -> Vec<usize> {
        match self.clocks.iter().find_map(|own| own.iter().position(|&other| other == clock)) {
            Some(position) => self.clocks.iter().map(|own| own[position]).collect(),
            None => vec![clock],
        }
    }

    pub fn instances(&self) -> usize {
        self.words.len()
    }

    /// The instance that a mark belongs to, and the same mark for the instance that `image` gives.
    pub fn moved(&self, mark: Mark, image: impl Fn(usize) -> usize) -> Option<(usize, Mark)> {
        let moved = |lists: &[Vec<usize>], member: usize| {
            lists.iter().enumerate().find_map(|(instance, own)| {
                Some((
                    instance,
                    lists[image(instance)][own.iter().position(|&other| other == member)?],
                ))
            })
        };
        let (Mark::Requests(duty) | Mark::Grants(duty) | Mark::Postpones(duty)) = mark;
        let (instance, duty) = match duty {
            Duty::Edge(machine, node, edge) => {
                moved(&self.words, machine.index()).map(|(instance, to)| {
                    (instance, Duty::Edge(MachineId::from_index(to), node, edge))
                })
            }
            Duty::Lower(clock) => {
                moved(&self.clocks, clock).map(|(instance, to)| (instance, Duty::Lower(to)))
            }
            Duty::Raise(clock) => {
                moved(&self.clocks, clock).map(|(instance, to)| (instance, Duty::Raise(to)))
            }
            Duty::Constraint(_) | Duty::Eventuality(_) => None,
        }?;
        let mark = match mark {
            Mark::Requests(_) => Mark::Requests(duty),
            Mark::Grants(_) => Mark::Grants(duty),
            Mark::Postpones(_) => Mark::Postpones(duty),
        };
        Some((instance, mark))
    }

    pub fn twins(&self, words: &[Word], zone: &Zone, precision: &Precision) -> Twins {
        let is_twin = |&first: &usize| {
            let mut order = self.identity();
            order.swap(first, first + 1);
            self.words[first]
                .iter()
                .zip(&self.words[first + 1])
                .all(|(&a, &b)| words[a] == words[b])
                && self.permuted_words(words, &order) == words
                && self.permuted_zone(zone, precision, &order) == *zone
        };
        (0..self.instances() - 1).filter(is_twin).map(|first| 1 << first).sum()
    }

    /// Pairs of machines, of which the earlier may be taken not to move to a later node than the
    /// other. Any other step is the mirror image of such a step.
    pub fn ordered_machines(&self, twins: Twins) -> Vec<[usize; 2]> {
        let is_plain = |&position: &usize| {
            self.references.iter().all(|reference| reference.0 != self.words[0][position])
        };
        let Some(position) = (0..self.machines).find(is_plain) else { return Vec::new() };
        let firsts = (0..self.instances() - 1).filter(|first| twins >> first & 1 == 1);
        let pairs = firsts.map(|first| [first, first + 1].map(|at| self.words[at][position]));
        pairs.filter(|[earlier, later]| earlier < later).collect()
    }

    /// The same comparison for every instance. `word` holds its location, if any does.
    pub fn images(&self, comparison: Comparison, word: Option<usize>) -> Vec<Comparison> {
        let location = comparison.location as Word;
        let names_it = |(place, values): &&(usize, Vec<Word>)| {
            Some(*place) == word && values.contains(&location)
        };
        let locations =
            self.references.iter().find(names_it).map_or(vec![location], |found| found.1.clone());
        let of_clock = |clock: usize| {
            locations.iter().map(move |&at| Comparison {
                clock,
                location: at as usize,
                ..comparison
            })
        };
        self.orbit(comparison.clock).into_iter().flat_map(of_clock).collect()
    }

    /// The order that sorts the instances. Symmetric states mostly, but not always, end up equal.
    pub fn sorting_order(&self, words: &[Word], zone: &Zone, precision: &Precision) -> Order {
        let mut keys: Vec<i64> = Vec::with_capacity(8 * self.words.len());
        for (instance, (own_words, own_clocks)) in self.words.iter().zip(&self.clocks).enumerate() {
            keys.extend(own_words.iter().map(|&word| self.anonymous(word, words[word], instance)));
            let is_named = |(word, values): &(usize, Vec<Word>)| words[*word] == values[instance];
            keys.push(self.references.iter().filter(|reference| is_named(reference)).count() as i64);
            for &clock in own_clocks {
                keys.extend(precision.position(clock).map_or([0; 4], |at| zone.signature(at)));
            }
        }
        let (length, mut order) = (keys.len() / self.words.len(), self.identity());
        order.sort_by_key(|&instance| &keys[usize::from(instance) * length..][..length]);
        order
    }

    /// A value in which the number of an instance is replaced by whether that is `owner`.
    fn anonymous(&self, word: usize, value: Word, owner: usize) -> i64 {
        let values = self.references.iter().filter(|reference| reference.0 == word);
        let named =
            values.filter_map(|(_, values)| values.iter().position(|&other| other == value));
        named.map(|instance| i64::MIN + i64::from(instance == owner)).next().unwrap_or(value)
    }

    pub fn permuted_words(&self, words: &[Word], order: &[u8]) -> Vec<Word> {
        let mut permuted = words.to_vec();
        for (targets, &source) in self.words.iter().zip(order) {
            for (&target, &source) in targets.iter().zip(&self.words[usize::from(source)]) {
                permuted[target] = words[source];
            }
        }
        for (word, values) in &self.references {
            let named =
                order.iter().position(|&source| values[usize::from(source)] == permuted[*word]);
            permuted[*word] = named.map_or(permuted[*word], |position| values[position]);
        }
        permuted
    }

    /// `precision` must follow the same clocks of all instances.
    pub fn permuted_zone(&self, zone: &Zone, precision: &Precision, order: &[u8]) -> Zone {
        let mut sources = Vec::from_iter(0..precision.followed.len());
        for (targets, &source) in self.clocks.iter().zip(order) {
            for (&target, &source) in targets.iter().zip(&self.clocks[usize::from(source)]) {
                if let Some((target, source)) =
                    precision.position(target).zip(precision.position(source))
                {
                    sources[target] = source;
                }
            }
        }
        zone.permuted(&sources)
    }
}
