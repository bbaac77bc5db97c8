//! Strong stubborn sets (Valmari, "Stubborn sets for reduced state space generation", 1989).
//!
//! With each enabled event such a set has all that conflict with it, and with each disabled command
//! some events of which one must come first. So whatever happens outside the set commutes with its
//! enabled events, and a search may take only those. Goals are commands too, so the search never
//! falsifies one early that it could have met.

use std::cell::OnceCell;

use super::dependence::{Commands, Dependence};
use super::meter::Result;
use super::stepper::Stepper;
use super::sum_test::SumTest;
use crate::system::events::TermId;

/// How much worse than a disabled command an enabled event is, as a further member of a set.
const COST_OF_ENABLED: usize = 64;
/// Beyond this, the events that leave each value would cost too much to list.
const MOST_LISTED_VALUES: i64 = 1024;

/// Each field holds the number of the state, or of the set, in which it was last true.
#[derive(Clone, Copy, Default)]
struct Stamps {
    is_enabled: u64,
    /// Its set was no better than the best so far, and so no set that has it can be.
    was_tried: u64,
    is_member: u64,
}

pub struct StubbornSets<'a> {
    stepper: &'a Stepper<'a>,
    dependence: Dependence<'a>,
    /// By event. Such an event may change what a formula observes, so it is never taken early.
    is_visible: Vec<bool>,
    keeps_goals: bool,
    /// By command.
    stamps: Vec<Stamps>,
    /// By conjunct: the number of the last state in which it was tested, and the outcome.
    outcomes: Vec<(u64, bool)>,
    /// By conjunct.
    sum_tests: Vec<OnceCell<Option<SumTest>>>,
    states: u64,
    sets: u64,
    /// The members of the set being built that are enabled, and the others that are still to do.
    enabled: Vec<u32>,
    disabled: Vec<u32>,
    successor: Vec<u64>,
}

impl<'a> StubbornSets<'a> {
    /// The sets keep the order in which the `observed` conditions change, or else the open goals.
    pub fn new(
        stepper: &'a Stepper<'a>,
        observed: Option<&[TermId]>,
        reorders_unbounded: bool,
    ) -> Self {
        let (dependence, index) = (Dependence::new(stepper, reorders_unbounded), &stepper.index);
        let mut is_visible = vec![false; index.guards.len()];
        for (&condition, raises) in
            observed.into_iter().flatten().flat_map(|it| [(it, true), (it, false)])
        {
            dependence
                .movers(condition, raises)
                .into_iter()
                .for_each(|it| is_visible[it as usize] = true);
        }
        let (states, sets, enabled, disabled, successor) = Default::default();
        StubbornSets {
            stepper,
            dependence,
            is_visible,
            keeps_goals: observed.is_none(),
            stamps: vec![Stamps::default(); index.guards.len()],
            outcomes: vec![(0, false); index.conjuncts.len()],
            sum_tests: index.conjuncts.iter().map(|_| OnceCell::new()).collect(),
            states,
            sets,
            enabled,
            disabled,
            successor,
        }
    }

    pub fn bytes(&self) -> usize {
        self.dependence.bytes + size_of_val(&self.stamps[..])
    }

    /// Fills `best` with the enabled events of a small stubborn set that has no visible one, and one
    /// that `is_key` and changes the state. If it finds none, `best` gets all that are `enabled`.
    pub fn choose(
        &mut self,
        state: &[u64],
        enabled: &[u32],
        is_key: impl Fn(u32) -> bool,
        best: &mut Vec<u32>,
    ) -> Result<()> {
        self.states += 1;
        enabled.iter().for_each(|&event| self.stamps[event as usize].is_enabled = self.states);
        best.clear();
        best.extend(enabled);
        for &key in enabled.iter().filter(|&&event| is_key(event)) {
            if best.len() == 1 {
                break;
            } else if !self.stepper.changes(state, key, &mut self.successor)? {
                continue;
            } else if self.close(state, key, best.len()).is_some() {
                best.clone_from(&self.enabled);
            }
            self.stamps[key as usize].was_tried = self.states;
        }
        Ok(())
    }

    /// Builds a set from `key`. `None` as soon as it has `too_many` enabled events.
    fn close(&mut self, state: &[u64], key: u32, too_many: usize) -> Option<()> {
        self.sets += 1;
        self.enabled.clear();
        self.disabled.clear();
        self.add(&[key], too_many)?;
        let mut done = 0;
        loop {
            let needed = if let Some(&event) = self.enabled.get(done) {
                done += 1;
                self.dependence.conflicts(event)
            } else if let Some(command) = self.disabled.pop() {
                self.cheapest_enablers(state, command)?
            } else {
                return Some(());
            };
            self.add(&needed, too_many)?;
        }
    }

    fn add(&mut self, commands: &[u32], too_many: usize) -> Option<()> {
        let stepper = self.stepper;
        stepper.meter.add(4 + commands.len());
        for &command in commands {
            let stamps = &mut self.stamps[command as usize];
            if std::mem::replace(&mut stamps.is_member, self.sets) == self.sets {
                continue;
            } else if stamps.is_enabled == self.states {
                self.enabled.push(command);
                let is_useless = stamps.was_tried == self.states || self.enabled.len() >= too_many;
                (!is_useless && !self.is_visible[command as usize]).then_some(())?;
            } else if stepper
                .goal_of(command)
                .is_none_or(|it| self.keeps_goals && stepper.model.goals.is_open(it))
            {
                self.disabled.push(command);
            }
        }
        Some(())
    }

    /// What it costs to add `commands`, unless that is `limit` or more.
    fn cost(&self, commands: &[u32], limit: usize) -> Option<usize> {
        commands.iter().try_fold(0, |cost, &command| {
            self.stepper.meter.add(1);
            let more = match self.stamps[command as usize] {
                stamps if stamps.is_member == self.sets => 0,
                stamps if stamps.is_enabled == self.states => COST_OF_ENABLED,
                _ => 1,
            };
            Some(cost + more).filter(|&cost| cost < limit)
        })
    }

    /// A necessary enabling set. `None` for a command that is enabled after all.
    fn cheapest_enablers(&mut self, state: &[u64], command: u32) -> Option<Commands> {
        let (stepper, index) = (self.stepper, &self.stepper.index);
        let (mut least, mut cheapest) = (usize::MAX, None);
        for &number in &index.guards[command as usize] {
            let (conjunct, known) =
                (&index.conjuncts[number as usize], &mut self.outcomes[number as usize]);
            stepper.meter.add(4);
            if known.0 != self.states {
                *known = (self.states, conjunct.test.holds(state, stepper.meter));
            }
            if known.1 {
                continue;
            }
            let field =
                conjunct.of_variable.map(|it| (it.variable, stepper.layout.fields[it.variable]));
            let field = field.filter(|(_, it)| it.window[1] - it.window[0] < MOST_LISTED_VALUES);
            let leavers =
                field.map(|(at, field)| self.dependence.leavers(at, field.slot.get(state)));
            stepper.meter.add(8);
            let sum_test = || SumTest::of(stepper, &self.dependence, conjunct.term);
            let cost = |events: &[u32]| self.cost(events, usize::MAX).unwrap_or(usize::MAX);
            let enablers = match self.sum_tests[number as usize].get_or_init(sum_test) {
                Some(sum_test) => sum_test.enablers(stepper, state, cost),
                None => self.dependence.enablers(number),
            };
            for option in leavers.into_iter().chain([enablers]) {
                match self.cost(&option, least) {
                    Some(0) => return Some(Commands::default()),
                    Some(cost) => (least, cheapest) = (cost, Some(option)),
                    None => {}
                }
            }
        }
        cheapest
    }
}
