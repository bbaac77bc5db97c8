//! A sequence of discrete states to which a search is confined. At each of them the search may also
//! take transitions that keep the state.

use std::collections::BTreeSet;

use super::Result;
use super::automaton::{Automaton, REACHED, StateId, Transition};
use super::graph::{Link, ZoneGraph};
use super::moves::{Duty, Mark};
use super::orbits::Order;
use super::precision::{Comparison, Precision};
use super::zone::{Interval, Update, Zone};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Waypoint {
    state: StateId,
    /// In a loop: the marks that the transition to it must have.
    marks: Option<u32>,
}

#[derive(Clone)]
pub struct Guide {
    pub first_state: StateId,
    /// By clock.
    pub first_values: Vec<i64>,
    waypoints: Vec<Waypoint>,
    /// What its loop grants. Waiting in the loop may request nothing else.
    granted: BTreeSet<Duty>,
    /// If it is to end where it began: the length of a round, and the values of the clocks.
    pub closing: Option<(usize, Vec<Interval>)>,
}

impl Guide {
    /// Follows `stem`, and then `rounds` times `cycle`. The search put the instances in order after
    /// each link; the guide undoes that.
    pub fn new(
        automaton: &mut Automaton<'_>,
        graph: &ZoneGraph,
        stem: &[Link],
        cycle: &[Link],
        rounds: usize,
    ) -> Guide {
        let mut true_order: Option<Order> = automaton.orbits.map(|orbits| orbits.identity());
        let mut waypoints: Vec<Waypoint> = Vec::new();
        let mut granted = BTreeSet::new();
        let unrolled = cycle.iter().cycle().take(rounds * cycle.len());
        for (position, link) in stem.iter().chain(unrolled).enumerate() {
            let mut state = link.transition.target;
            let mut marks = automaton.marks(link.transition).to_vec();
            if let Some((orbits, true_order)) = automaton.orbits.zip(true_order.as_mut())
                && state != REACHED
            {
                state = automaton.state(&orbits.permuted_words(automaton.words(state), true_order));
                let position_of = |instance: usize| {
                    true_order.iter().take_while(|&&other| usize::from(other) != instance).count()
                };
                for mark in &mut marks {
                    *mark = orbits.moved(*mark, position_of).map_or(*mark, |moved| moved.1);
                }
                let order = &graph.orders[link.order as usize];
                for instance in true_order {
                    *instance = order.iter().take_while(|other| *other != instance).count() as u8;
                }
            }
            let marks = (position >= stem.len()).then(|| {
                let grants = marks.iter().filter_map(|mark| {
                    if let Mark::Grants(duty) = mark { Some(*duty) } else { None }
                });
                granted.extend(grants);
                automaton.number_of_marks(marks)
            });
            if marks.is_some() || waypoints.last().is_none_or(|last| last.state != state) {
                waypoints.push(Waypoint { state, marks });
            }
        }
        Guide {
            first_state: automaton.start,
            first_values: vec![0; automaton.layout.clocks.len()],
            waypoints,
            granted,
            closing: None,
        }
    }

    /// Its last position.
    pub fn length(&self) -> usize {
        self.waypoints.len()
    }

    pub fn state(&self, position: usize) -> StateId {
        position.checked_sub(1).map_or(self.first_state, |last| self.waypoints[last].state)
    }

    pub fn truncate(&mut self, length: usize) {
        self.waypoints.truncate(length);
    }

    /// The guide from `position` on, which starts with `values` and ends when it has them again.
    pub fn closing_from(
        &self,
        automaton: &Automaton<'_>,
        position: usize,
        round: usize,
        values: &[i64],
    ) -> Guide {
        let state = self.state(position);
        let alike = |(clock, &value): (usize, &i64)| {
            super::layout::open_above(Interval::point(value), automaton.top(state, clock))
        };
        Guide {
            first_state: state,
            first_values: values.to_vec(),
            waypoints: self.waypoints[position..].to_vec(),
            granted: self.granted.clone(),
            closing: Some((round, values.iter().enumerate().map(alike).collect())),
        }
    }

    /// The same position if `transition` may be used for waiting, and the next if it leads there.
    pub fn positions_after(
        &self,
        automaton: &Automaton<'_>,
        position: u32,
        transition: Transition,
    ) -> [Option<u32>; 2] {
        let is_unfair = |mark: &Mark| match mark {
            Mark::Requests(duty @ (Duty::Edge(..) | Duty::Constraint(_))) => {
                !self.granted.contains(duty)
            }
            _ => false,
        };
        let waits = transition.target == self.state(position as usize)
            && (self.closing.is_none() || !automaton.marks(transition).iter().any(is_unfair));
        let advances = self.waypoints.get(position as usize).is_some_and(|next| {
            next.state == transition.target
                && next.marks.is_none_or(|marks| marks == transition.marks)
        });
        [waits.then_some(position), advances.then_some(position + 1)]
    }

    pub fn ends_at(&self, position: u32, zone: &Zone, precision: &Precision) -> bool {
        let position = position as usize;
        let Some((round, values)) = &self.closing else { return position == self.length() };
        position > 0
            && position.is_multiple_of(*round)
            && self.state(position) == self.first_state
            && zone.clone().restrict_all(precision.clocks().map(|clock| values[clock])).is_some()
    }

    /// The comparisons that make a search along it exact.
    pub fn comparisons(&self, automaton: &mut Automaton<'_>) -> Result<BTreeSet<Comparison>> {
        let (mut comparisons, mut seen) = (BTreeSet::new(), BTreeSet::new());
        for position in 0..=self.length() {
            let state = self.state(position);
            if !seen.insert((state, self.waypoints.get(position))) {
                continue;
            }
            for &transition in automaton.transitions(state, 0)?.iter() {
                if self.positions_after(automaton, position as u32, transition) == [None; 2] {
                    continue;
                }
                for (clock, rule) in automaton.rules(transition).iter().enumerate() {
                    let location = automaton.location(state, clock);
                    comparisons.extend(Comparison::of(clock, location, rule.guard));
                    // A clock that can fall brings any value back below the constants.
                    let top = match rule.update {
                        Update::Mirror(sum) => sum,
                        _ if rule.rate() < 0 || self.closing.is_some() => {
                            automaton.top(state, clock)
                        }
                        _ => continue,
                    };
                    comparisons.extend(Comparison::finest(clock, location, top));
                }
            }
        }
        Ok(comparisons)
    }
}
