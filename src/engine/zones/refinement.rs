//! Counterexample-guided abstraction refinement (Clarke and others, 2000) over the layout and the
//! precision: searches coarsely, and looks closer only where a path turns out to be impossible.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::automaton::{Automaton, REACHED, START, StateId};
use super::graph::{Link, ZoneGraph};
use super::guide::Guide;
use super::layout::{Clock, Layout};
use super::meter::Meter;
use super::monitor::Monitor;
use super::orbits::Orbits;
use super::precision::{Comparison, Precision};
use super::query::{Goal, Query};
use super::run::{FoundRun, build_run};
use super::search::{Shortcuts, search};
use super::timing::{Leg, timed};
use super::{Halt, Result};
use crate::base::limits::{self, Stop};
use crate::model::symmetry::{Symmetry, largest_symmetry};

/// A cycle is unrolled to about this many links, within these numbers of rounds.
const UNROLLED_LINKS: usize = 400;
const ROUNDS: [usize; 2] = [4, 32];

/// A comparison is kept if a search without it takes this many more vertices than a few times before.
const SPARE_VERTICES: usize = 100;

const MOST_LISTED_VALUES: i64 = 5000;

/// Along a longer guide, a search is too costly to be repeated for each comparison.
const LONGEST_MINIMISED_GUIDE: usize = 2000;

#[derive(Clone, Copy)]
pub struct ZoneTuning {
    /// A variable that counts through fewer values is no clock. At least 2.
    pub fewest_clock_values: u64,
    /// A longer count is at first taken in leaps.
    pub longest_exact_count: i64,
}

impl Default for ZoneTuning {
    fn default() -> Self {
        ZoneTuning { fewest_clock_values: 12, longest_exact_count: 40 }
    }
}

/// A run that meets the goal, or `None` if there is none. [`Stop::Inexact`] means that a path was
/// found which could be neither refuted nor made into a run. `on_listed_timer` hears of each
/// variable that counts like a timer, but whose values have to be listed one by one.
pub fn find<T>(
    query: Query<'_>,
    tuning: ZoneTuning,
    meter: &Meter,
    on_listed_timer: &dyn Fn(usize),
    replay: &dyn Fn(FoundRun) -> limits::Result<T>,
) -> limits::Result<Option<T>> {
    let (extension, monitor) = (&query.model.extension, query.goal.monitor());
    let mut symmetry = meter.enforcing(|| symmetry_of(query))?;
    let mut promotions = vec![0; extension.variables.len()];
    loop {
        let deadlines = monitor.into_iter().flat_map(Monitor::deadlines);
        let layout = Layout::new(query.model, &promotions, tuning.fewest_clock_values, deadlines);
        let orbits =
            symmetry.as_ref().and_then(|symmetry| Orbits::new(query.model, symmetry, &layout));
        let refinement = Refinement {
            automaton: Automaton::new(query, &layout, orbits.as_ref(), meter),
            precision: Precision::default(),
            shortcuts: Shortcuts {
                repeats_inexactly: true,
                subsumes: true,
                longest_exact_count: tuning.longest_exact_count,
            },
        };
        let confirm = |found: FoundRun| match found.open_loop {
            // A search with symmetry leaves some fairness to the replay, which judges only closed loops.
            Some(_) if orbits.is_some() => Err(Stop::Inexact),
            _ => replay(found),
        };
        let found = meter.spend(layout.roles.len()).and_then(|()| refinement.run());
        let slot = match found.and_then(|found| Ok(found.map(confirm).transpose()?)) {
            Ok(found) => return Ok(found),
            Err(Halt::Stopped(Stop::Inexact)) if orbits.is_some() => {
                symmetry = None;
                continue;
            }
            Err(Halt::Stopped(Stop::Inexact)) if !query.goal.is_trap() => {
                slot_to_list(&layout).ok_or(Stop::Inexact)?
            }
            Err(Halt::Stopped(stop)) => return Err(stop),
            Err(Halt::Promote(slot)) => slot,
        };
        let variable_of = |slot: usize| extension.position_of_slot(slot);
        let promoted = promotions[variable_of(slot)] + 1;
        if promoted > 2 || extension.clocks.has_slot(slot) {
            return Err(Stop::Unsupported);
        } else if layout.slot_clock(slot).is_some_and(|(_, clock)| !clock.is_counter) {
            on_listed_timer(variable_of(slot));
        }
        let alike = symmetry.iter().flat_map(|symmetry| symmetry.slots_like(slot));
        alike.chain([slot]).for_each(|slot| promotions[variable_of(slot)] = promoted);
    }
}

/// The last resort where zones are too coarse: the clock that is best made a discrete part.
fn slot_to_list(layout: &Layout) -> Option<usize> {
    let clocks = (0..layout.roles.len()).filter_map(|slot| Some(layout.slot_clock(slot)?.1));
    let small = clocks.filter(|clock| !clock.is_declared && clock.top <= MOST_LISTED_VALUES);
    small.min_by_key(|clock| (clock.direction.is_none(), clock.top)).map(|clock| clock.slot)
}

fn symmetry_of(query: Query<'_>) -> Option<Symmetry> {
    let seeks_cycles = query.seeks_cycles();
    if query.goal.is_trap() || matches!(query.goal, Goal::UnmetAssumption(_)) {
        return None;
    }
    let constraints = query.model.constraints.iter().filter(|_| seeks_cycles);
    let of_constraints = constraints.flat_map(|fair| [&fair.condition, &fair.guard]);
    let of_monitor = query.goal.monitor().into_iter().flat_map(Monitor::conditions);
    largest_symmetry(query.model, &Vec::from_iter(of_monitor.chain(of_constraints)))
}

/// The comparisons that tell all values of a delay or a slot apart.
fn finest(layout: &Layout, clock: usize) -> Vec<Comparison> {
    let tops = match &layout.clocks[clock] {
        Clock::Delay(machine) => &layout.longest_waits[machine.index()][..],
        Clock::Slot(slot) if slot.keeper.is_some() => {
            &vec![slot.top; layout.locations_ahead[clock].len()]
        }
        // A clock that is mirrored needs its upper bound kept too.
        Clock::Slot(slot) => &[slot.top + i64::from(slot.direction.is_some())],
        Clock::Deadline(_) => &[],
    };
    tops.iter()
        .enumerate()
        .flat_map(|(location, &top)| Comparison::finest(clock, location, top))
        .collect()
}

/// What came of trying a path with exact clocks.
enum Trial<T> {
    Possible(T),
    /// The precision has grown.
    Refined,
    Inconclusive,
}

/// A way to a goal, and the loop that follows it if the goal takes one.
pub type Legs = (Vec<Leg>, Vec<Leg>);

pub struct Refinement<'a> {
    pub automaton: Automaton<'a>,
    precision: Precision,
    shortcuts: Shortcuts,
}

impl Refinement<'_> {
    fn run(mut self) -> Result<Option<FoundRun>> {
        let legs = match self.automaton.query.goal.is_trap() {
            true => self.reach_trap()?,
            false => self.reach(START, FxHashSet::from_iter([REACHED]))?,
        };
        legs.map(|(stem, cycle)| build_run(&mut self.automaton, &stem, &cycle)).transpose()
    }

    pub fn reach(&mut self, start: StateId, goals: FxHashSet<StateId>) -> Result<Option<Legs>> {
        if goals.is_empty() {
            return Ok(None);
        }
        (self.automaton.start, self.automaton.goals) = (start, goals);
        loop {
            let mut graph =
                search(&mut self.automaton, &self.precision, None, self.shortcuts, usize::MAX)?;
            let trial = if let Some(goal) = graph.goal {
                let guide = Guide::new(&mut self.automaton, &graph, &graph.path_to(goal), &[], 0);
                drop(graph);
                match self.try_guide(&guide)? {
                    Trial::Possible(legs) => Trial::Possible((legs, Vec::new())),
                    Trial::Refined => Trial::Refined,
                    Trial::Inconclusive => Trial::Inconclusive,
                }
            } else if let Some(cycle) = graph.cycle.take() {
                self.try_lasso(graph, &cycle)?
            } else {
                return Ok(None);
            };
            match trial {
                Trial::Possible(legs) => return Ok(Some(legs)),
                Trial::Refined => {}
                Trial::Inconclusive => self.give_up_a_shortcut()?,
            }
        }
    }

    fn give_up_a_shortcut(&mut self) -> Result<()> {
        let seeks_cycles = self.automaton.query.seeks_cycles();
        let Shortcuts { repeats_inexactly, subsumes, longest_exact_count } = &mut self.shortcuts;
        let layout = self.automaton.layout;
        let leaps = |(position, clock): (usize, usize)| {
            layout.is_counter(clock)
                && self.precision.largest_constant(position) > *longest_exact_count
        };
        if self.precision.clocks().enumerate().any(leaps) {
            *longest_exact_count = i64::MAX;
            // A search that counts is long, so it should not have to be repeated for a timer.
            let timers = (0..layout.clocks.len()).filter(|&clock| !layout.is_counter(clock));
            self.precision = self.precision.with(timers.flat_map(|clock| finest(layout, clock)));
            return Ok(());
        }
        let has_given_up = self.automaton.orbits.is_none()
            && (seeks_cycles && std::mem::take(subsumes) || std::mem::take(repeats_inexactly));
        if has_given_up { Ok(()) } else { Err(Stop::Inexact.into()) }
    }

    fn search_along(
        &mut self,
        guide: &Guide,
        precision: &Precision,
        most_vertices: usize,
    ) -> Result<ZoneGraph> {
        search(&mut self.automaton, precision, Some(guide), self.shortcuts, most_vertices)
    }

    fn search_exactly_along(&mut self, guide: &Guide) -> Result<ZoneGraph> {
        let precision = Precision::default().with(guide.comparisons(&mut self.automaton)?);
        self.search_along(guide, &precision, usize::MAX)
    }

    fn try_guide(&mut self, guide: &Guide) -> Result<Trial<Vec<Leg>>> {
        let graph = self.search_exactly_along(guide)?;
        if graph.goal.is_some() {
            return Ok(match timed(&self.automaton, guide, &graph)? {
                Some(legs) => Trial::Possible(legs),
                None => Trial::Inconclusive,
            });
        }
        let furthest = graph.vertices.iter().map(|vertex| vertex.position).max().unwrap_or(0);
        let mut impossible = guide.clone();
        impossible.truncate(furthest as usize + 1);
        let most_vertices = SPARE_VERTICES + 4 * graph.vertices.len();
        drop(graph);
        let needed = self.comparisons_against(&impossible, most_vertices)?;
        Ok(self.refine(needed))
    }

    /// Few comparisons that are not yet heeded and that make `guide` impossible.
    fn comparisons_against(
        &mut self,
        guide: &Guide,
        most_vertices: usize,
    ) -> Result<Vec<Comparison>> {
        let mut candidates = Vec::from_iter(guide.comparisons(&mut self.automaton)?);
        candidates.retain(|&comparison| !self.precision.heeds(comparison));
        // The first ones are dropped if possible, so those are the ones that cost a search most.
        let layout = self.automaton.layout;
        candidates.sort_by_key(|candidate| {
            (!layout.is_counter(candidate.clock), Reverse(candidate.constant))
        });
        let mut needed = candidates.clone();
        for candidate in &candidates {
            if guide.length() > LONGEST_MINIMISED_GUIDE && !layout.is_counter(candidate.clock) {
                break;
            }
            let others = Vec::from_iter(needed.iter().copied().filter(|other| other != candidate));
            let precision = self.precision.with(others.iter().copied());
            let is_refuted = |graph: ZoneGraph| graph.goal.is_none() && !graph.is_cut_short;
            if precision.heeds(*candidate)
                || is_refuted(self.search_along(guide, &precision, most_vertices)?)
            {
                needed = others;
            }
        }
        Ok(if needed.is_empty() { candidates } else { needed })
    }

    fn refine<T>(&mut self, comparisons: impl IntoIterator<Item = Comparison>) -> Trial<T> {
        let mut has_grown = false;
        let layout = self.automaton.layout;
        // A timer that may run over or end early drifts against the others, which multiplies zones.
        let completed = |comparison: Comparison| match layout.clocks[comparison.clock] {
            Clock::Slot(slot) if !slot.is_counter && !slot.is_declared => {
                finest(layout, comparison.clock)
            }
            _ => vec![comparison],
        };
        for comparison in comparisons.into_iter().flat_map(completed) {
            let word = layout.clocks[comparison.clock].keeper().map(|machine| machine.index());
            let images = self.automaton.orbits.map(|orbits| orbits.images(comparison, word));
            for image in images.unwrap_or(vec![comparison]) {
                has_grown |= self.precision.add(image);
            }
        }
        if has_grown { Trial::Refined } else { Trial::Inconclusive }
    }

    /// Follows the cycle for some rounds, and looks for a state on the way that it can come back to.
    fn try_lasso(&mut self, graph: ZoneGraph, cycle: &[Link]) -> Result<Trial<Legs>> {
        let rounds = (UNROLLED_LINKS / cycle.len()).clamp(ROUNDS[0], ROUNDS[1]);
        let stem = graph.path_to(cycle[0].source);
        let guide = Guide::new(&mut self.automaton, &graph, &stem, cycle, rounds);
        drop(graph);
        let mut legs = match self.try_guide(&guide)? {
            Trial::Possible(legs) => legs,
            Trial::Refined => return Ok(Trial::Refined),
            Trial::Inconclusive => return Ok(Trial::Inconclusive),
        };
        for round in (0..=rounds / 2).filter(|&round| round == 0 || round.is_power_of_two()) {
            let position = guide.length() - (rounds - round) * cycle.len();
            let arrival = legs.partition_point(|leg| leg.position < position);
            let closing =
                guide.closing_from(&self.automaton, position, cycle.len(), &legs[arrival].values);
            let graph = self.search_exactly_along(&closing)?;
            if let Some(cycle) = timed(&self.automaton, &closing, &graph)? {
                legs.truncate(arrival + 1);
                return Ok(Trial::Possible((legs, cycle)));
            }
        }
        let on_path = guide.comparisons(&mut self.automaton)?;
        Ok(self.refine(on_path))
    }
}
