//! Which events can affect one another, by the ranges in their guards and the shapes of their updates
//! (Laarman, Pater, van de Pol and Hansen, "Guard-based partial-order reduction", 2016).
//!
//! A *command* is an event, or a disjunct of a goal, which counts as an event without updates. They
//! are numbered as the guards of the index. The relations are computed only as far as they are used.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::guard_index::Conjunct;
use super::program::VariableTest;
use super::stepper::{Stepper, as_offset};
use crate::model::code::Word;
use crate::system::events::{Interval, Term, TermId, Terms};

const ANY: Interval = [-(1 << 61), 1 << 61];

pub type Commands = Rc<[u32]>;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Add(Word),
    /// Bounds on the new value.
    Set(Interval),
}

fn overlap(a: Interval, b: Interval) -> bool {
    a[0].max(b[0]) <= a[1].min(b[1])
}

/// The values of its variable for which a test has the given outcome. A range may be empty.
fn values(test: VariableTest, outcome: bool) -> [Interval; 2] {
    match test.is_inside == outcome {
        true => [test.ends; 2],
        false => [[ANY[0], test.ends[0] - 1], [test.ends[1] + 1, ANY[1]]],
    }
}

fn entry<T: Copy>(by_variable: &[(usize, T)], variable: usize) -> Option<T> {
    let position = by_variable.binary_search_by_key(&variable, |entry| entry.0);
    position.ok().map(|position| by_variable[position].1)
}

/// What a command reads and writes. Each list is sorted.
#[derive(Default)]
struct Footprint {
    /// The ranges that its guard demands.
    ranges: Vec<(usize, Interval)>,
    writes: Vec<(usize, Change)>,
    /// The variables that its updates read, except to add to them.
    operands: Vec<usize>,
    /// All that it reads or writes.
    variables: Vec<usize>,
}

pub struct Dependence<'a> {
    stepper: &'a Stepper<'a>,
    terms: &'a Terms,
    /// Whether additions to a variable without bounds may be reordered. That can hide an overflow.
    reorders_unbounded: bool,
    footprints: Vec<Footprint>,
    /// By variable.
    writers: Vec<Vec<u32>>,
    users: Vec<Vec<u32>>,
    /// By event.
    conflicts: Vec<Option<Commands>>,
    /// By conjunct.
    enablers: Vec<Option<Commands>>,
    disablers: Vec<OnceCell<Vec<u32>>>,
    leavers: FxHashMap<(usize, Word), Commands>,
    pub bytes: usize,
}

impl<'a> Dependence<'a> {
    pub fn new(stepper: &'a Stepper<'a>, reorders_unbounded: bool) -> Self {
        let (variables, index) = (stepper.layout.fields.len(), &stepper.index);
        let mut dependence = Dependence {
            stepper,
            terms: &stepper.model.system.terms,
            reorders_unbounded,
            footprints: Vec::new(),
            writers: vec![Vec::new(); variables],
            users: vec![Vec::new(); variables],
            conflicts: vec![None; index.guards.len()],
            enablers: vec![None; index.conjuncts.len()],
            disablers: vec![OnceCell::new(); index.conjuncts.len()],
            leavers: FxHashMap::default(),
            bytes: 0,
        };
        for command in 0..index.guards.len() as u32 {
            let footprint = dependence.footprint(command);
            footprint.writes.iter().for_each(|write| dependence.writers[write.0].push(command));
            footprint.variables.iter().for_each(|&used| dependence.users[used].push(command));
            dependence.bytes += size_of::<Footprint>() + 48 * footprint.variables.len();
            stepper.meter.add(64 * footprint.variables.len());
            dependence.footprints.push(footprint);
        }
        dependence
    }

    fn footprint(&self, command: u32) -> Footprint {
        let (index, terms) = (&self.stepper.index, self.terms);
        let conjuncts = index.guards[command as usize].iter();
        let conjuncts = conjuncts.map(|&conjunct| &index.conjuncts[conjunct as usize]);
        let (mut read, mut writes) = (Vec::new(), Vec::new());
        let updates = self.stepper.model.event(command).map(|event| &event.command.updates[..]);
        for &(variable, value) in updates.unwrap_or_default() {
            match as_offset(terms, value).filter(|offset| offset.0 == variable) {
                Some((_, offset)) => writes.push((variable, Change::Add(offset))),
                None => {
                    writes.push((variable, Change::Set(terms.range(value))));
                    read.push(value);
                }
            }
        }
        let inside = conjuncts.clone().filter_map(|it| it.of_variable).filter(|it| it.is_inside);
        let mut ranges = Vec::from_iter(inside.map(|test| (test.variable, test.ends)));
        ranges.sort_unstable();
        let operands = terms.variables_in(read);
        let mut variables = terms.variables_in(conjuncts.map(|conjunct| conjunct.term));
        variables.extend(writes.iter().map(|write| write.0).chain(operands.iter().copied()));
        variables.sort_unstable();
        variables.dedup();
        Footprint { ranges, writes, operands, variables }
    }

    /// The values that a variable can have where a command is enabled.
    fn range(&self, command: u32, variable: usize) -> Interval {
        let demanded = entry(&self.footprints[command as usize].ranges, variable);
        demanded.unwrap_or(self.terms.domains()[variable])
    }

    /// Whether an event may change the outcome of a test to `outcome`.
    fn may_make(&self, event: u32, test: VariableTest, outcome: bool) -> bool {
        let writes = &self.footprints[event as usize].writes;
        let Some(change) = entry(writes, test.variable) else { return false };
        let (range, domain) =
            (self.range(event, test.variable), self.terms.domains()[test.variable]);
        let mut sources = values(test, !outcome).into_iter().filter(|&from| overlap(from, range));
        sources.any(|[low, high]| {
            let [low, high] = match change {
                Change::Add(offset) => [low.max(range[0]) + offset, high.min(range[1]) + offset],
                Change::Set(bounds) => bounds,
            };
            let after = [low.max(domain[0]), high.min(domain[1])];
            values(test, outcome).into_iter().any(|to| overlap(to, after))
        })
    }

    /// Whether `event` may disable `other`, or change what that does, or is overwritten by it.
    fn disturbs(&self, event: u32, other: u32) -> bool {
        let Footprint { writes, operands, .. } = &self.footprints[other as usize];
        let clashes = |&(variable, change): &(usize, Change)| {
            let commutes = match (change, entry(writes, variable)) {
                (_, None) => true,
                (Change::Add(_), Some(Change::Add(_))) => {
                    self.reorders_unbounded || self.stepper.model.is_bounded[variable]
                }
                (Change::Set([low, high]), Some(second)) => low == high && change == second,
                _ => false,
            };
            !commutes || operands.binary_search(&variable).is_ok()
        };
        self.footprints[event as usize].writes.iter().any(clashes)
            || self.stepper.index.guards[other as usize]
                .iter()
                .any(|&it| self.may_falsify(event, it))
    }

    fn may_falsify(&self, event: u32, conjunct: u32) -> bool {
        let Conjunct { term, of_variable, .. } = self.stepper.index.conjuncts[conjunct as usize];
        let disablers = || self.movers(term, false);
        match of_variable {
            Some(test) => self.may_make(event, test, false),
            None => self.disablers[conjunct as usize]
                .get_or_init(disablers)
                .binary_search(&event)
                .is_ok(),
        }
    }

    fn may_both_be_enabled(&self, a: u32, b: u32) -> bool {
        let mut ranges = self.footprints[a as usize].ranges.iter();
        ranges.all(|&(variable, range)| overlap(range, self.range(b, variable)))
    }

    fn listed(&mut self, mut commands: Vec<u32>, is_kept: impl Fn(&Self, u32) -> bool) -> Commands {
        self.stepper.meter.add(8 * commands.len());
        commands.sort_unstable();
        commands.dedup();
        self.stepper.meter.add(16 * commands.len());
        commands.retain(|&command| is_kept(self, command));
        self.bytes += 48 + size_of_val(&commands[..]);
        commands.into()
    }

    /// The commands that do not *accord* with an event: where both are enabled, one may disable the
    /// other, or their order may matter.
    pub fn conflicts(&mut self, event: u32) -> Commands {
        if let Some(known) = &self.conflicts[event as usize] {
            return known.clone();
        }
        let Footprint { writes, variables, .. } = &self.footprints[event as usize];
        let mut candidates = Vec::new();
        for &variable in variables {
            let lists = if entry(writes, variable).is_some() { &self.users } else { &self.writers };
            candidates.extend(&lists[variable]);
        }
        let conflicts = self.listed(candidates, |this, other| {
            this.may_both_be_enabled(event, other)
                && (this.disturbs(event, other) || this.disturbs(other, event))
        });
        self.conflicts[event as usize].insert(conflicts).clone()
    }

    /// One of these events must occur before a false conjunct can become true.
    pub fn enablers(&mut self, conjunct: u32) -> Commands {
        if let Some(known) = &self.enablers[conjunct as usize] {
            return known.clone();
        }
        let index = &self.stepper.index;
        let candidates = self.movers(index.conjuncts[conjunct as usize].term, true);
        let enablers = self.listed(candidates, |_, event| {
            index.guards[event as usize].binary_search(&conjunct).is_err()
        });
        self.enablers[conjunct as usize].insert(enablers).clone()
    }

    /// One of these events must occur before a variable can leave its value.
    pub fn leavers(&mut self, variable: usize, value: Word) -> Commands {
        if let Some(known) = self.leavers.get(&(variable, value)) {
            return known.clone();
        }
        let test = VariableTest { variable, ends: [value; 2], is_inside: true };
        let writers = self.writers[variable].clone();
        let leavers = self.listed(writers, |this, event| this.may_make(event, test, false));
        self.leavers.insert((variable, value), leavers.clone());
        leavers
    }

    /// Whether an event that writes a variable may raise it, or else lower it.
    fn may_move(&self, event: u32, variable: usize, raises: bool) -> bool {
        let before = self.range(event, variable);
        match entry(&self.footprints[event as usize].writes, variable) {
            Some(Change::Add(offset)) => (offset > 0) == raises,
            Some(Change::Set(after)) if raises => after[1] > before[0],
            Some(Change::Set(after)) => after[0] < before[1],
            None => false,
        }
    }

    /// The events that may raise the value of a term, or else lower it, in rising order.
    pub fn movers(&self, term: TermId, raises: bool) -> Vec<u32> {
        let (mut pending, mut seen, mut events) =
            (vec![(term, raises)], FxHashSet::default(), Vec::new());
        let mut add_writers = |variable: usize, is_mover: &dyn Fn(u32) -> bool| {
            self.stepper.meter.add(16 * self.writers[variable].len());
            events.extend(self.writers[variable].iter().copied().filter(|&event| is_mover(event)));
        };
        while let Some(part @ (id, raises)) = pending.pop() {
            self.stepper.meter.add(16);
            match self.terms[id] {
                _ if !seen.insert(part) => {}
                Term::Variable(at) => add_writers(at, &|event| self.may_move(event, at, raises)),
                _ if let Some(test) = VariableTest::of(self.terms, id) => {
                    add_writers(test.variable, &|event| self.may_make(event, test, raises))
                }
                Term::Not(inner) => pending.push((inner, !raises)),
                Term::All(ref all) => pending.extend(all.iter().map(|&it| (it, raises))),
                Term::Sum(_, ref addends) => {
                    pending.extend(addends.iter().map(|&(it, factor)| (it, raises == (factor > 0))))
                }
                Term::Within(inner, [low, high]) => {
                    let [least, greatest] = self.terms.range(inner);
                    pending.extend((low > least).then_some((inner, raises)));
                    pending.extend((high < greatest).then_some((inner, !raises)));
                }
                ref other => {
                    pending.extend(other.operands().flat_map(|it| [(it, true), (it, false)]))
                }
            }
        }
        events.sort_unstable();
        events.dedup();
        events
    }
}
