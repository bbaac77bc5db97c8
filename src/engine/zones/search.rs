//! Explores pairs of a discrete state and a zone. A zone that lies inside another one of its state
//! is dropped, and a transition that keeps the discrete state is taken any number of times at once.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::Result;
use super::automaton::{Automaton, REACHED, StateId};
use super::cycles::fair_cycle;
use super::graph::{Link, Vertex, ZoneGraph};
use super::guide::Guide;
use super::orbits::Twins;
use super::precision::Precision;
use super::zone::{Constants, Interval, Rule, UNBOUNDED, Update, Zone};

/// One vertex in this many is taken in breadth-first order, so that no preference can mislead the
/// search for ever.
const BREADTH_FIRST_PERIOD: usize = 8;

/// A zone is tested for inclusion in so many of its state, and for equality with the older ones.
const MOST_COMPARED: usize = if cfg!(test) { 6 } else { 400 };

/// A search for cycles looks for one when it has this many links, and again at each multiple.
const FIRST_LOOK: usize = 2000;
const LOOK_GROWTH: usize = 5;

/// Shortcuts that add behaviour. They are given up one by one if they mislead.
#[derive(Clone, Copy)]
pub struct Shortcuts {
    /// Repeat a transition at once even where no zone is the exact result.
    pub repeats_inexactly: bool,
    /// Let a zone stand for those inside it, which can close a cycle that the model lacks.
    pub subsumes: bool,
    /// A counter that is compared with more than this may gain any amount where it gains one.
    pub longest_exact_count: i64,
}

struct Search<'s, 'a> {
    automaton: &'s mut Automaton<'a>,
    precision: &'s Precision,
    guide: Option<&'s Guide>,
    shortcuts: Shortcuts,
    graph: ZoneGraph,
    /// The vertices that are not covered, by their state or position and their counters.
    buckets: FxHashMap<(u32, u64), Vec<u32>>,
    /// Those that have left a full bucket, with its key, by a hash of that key and their zone.
    older: FxHashMap<u64, ((u32, u64), u32)>,
    /// Where zones have counters that count exactly, and others.
    counters: Vec<usize>,
    leaping: Vec<usize>,
    oldest_first: VecDeque<u32>,
    preferred_first: BinaryHeap<(i64, Reverse<u32>)>,
    bytes: usize,
}

/// Searches from the start for the goal, or along `guide` for its end.
pub fn search(
    automaton: &mut Automaton<'_>,
    precision: &Precision,
    guide: Option<&Guide>,
    shortcuts: Shortcuts,
    most_vertices: usize,
) -> Result<ZoneGraph> {
    let clocks = precision.clocks().enumerate();
    let counters = clocks.filter(|&(_, clock)| automaton.layout.is_counter(clock));
    let (counters, leaping) = counters.map(|(position, _)| position).partition(|&position| {
        precision.largest_constant(position) <= shortcuts.longest_exact_count
    });
    let search = Search {
        automaton,
        precision,
        guide,
        shortcuts,
        graph: ZoneGraph::default(),
        buckets: FxHashMap::default(),
        older: FxHashMap::default(),
        counters,
        leaping,
        oldest_first: VecDeque::new(),
        preferred_first: BinaryHeap::new(),
        bytes: 0,
    };
    search.run(most_vertices)
}

impl Search<'_, '_> {
    fn run(mut self, most_vertices: usize) -> Result<ZoneGraph> {
        let first = self.guide.map_or(self.automaton.start, |guide| guide.first_state);
        let value = |clock: usize| self.guide.map_or(0, |guide| guide.first_values[clock]);
        let zone = Zone::point(&Vec::from_iter(self.precision.clocks().map(value)));
        self.add(first, 0, zone, None)?;
        let mut next_look = FIRST_LOOK;
        for turn in 0.. {
            if self.graph.links.len() >= next_look {
                next_look = LOOK_GROWTH * self.graph.links.len();
                self.look_for_cycle()?;
            }
            self.graph.is_cut_short = self.graph.vertices.len() > most_vertices;
            if self.graph.is_cut_short || self.graph.cycle.is_some() {
                return Ok(self.graph);
            }
            let is_preferred = turn % BREADTH_FIRST_PERIOD != 0;
            let preferred = is_preferred.then(|| self.preferred_first.pop()).flatten();
            let next = preferred.map(|entry| entry.1.0).or_else(|| self.oldest_first.pop_front());
            let Some(next) = next.filter(|_| self.graph.goal.is_none()) else { break };
            let vertex = &mut self.graph.vertices[next as usize];
            if !std::mem::replace(&mut vertex.is_expanded, true) && vertex.covered_by.is_none() {
                self.expand(next)?;
            }
        }
        self.look_for_cycle()?;
        Ok(self.graph)
    }

    fn look_for_cycle(&mut self) -> Result<()> {
        if self.graph.goal.is_none() && !self.graph.links.is_empty() {
            self.graph.skip_covered();
            self.graph.cycle = fair_cycle(self.automaton, &self.graph)?;
        }
        Ok(())
    }

    fn constants(&self, state: StateId) -> Vec<Constants> {
        self.precision
            .constants(self.automaton.layout, |clock| self.automaton.location(state, clock))
    }

    fn twins(&self, state: StateId, zone: &Zone) -> Twins {
        let orbits = self.automaton.orbits.filter(|_| self.guide.is_none() && state > REACHED);
        orbits.map_or(0, |orbits| orbits.twins(self.automaton.words(state), zone, self.precision))
    }

    /// The zone after a transition, in which the leaping counters may have gone further.
    fn after(&self, zone: &Zone, rules: &[Rule], is_repeated: bool) -> Option<Zone> {
        let mut leaped = Cow::Borrowed(zone);
        for &counter in self.leaping.iter().filter(|&&counter| rules[counter].rate() != 0) {
            let (leaped, rule) = (leaped.to_mut(), rules[counter]);
            leaped.restrict(counter, rule.guard)?;
            leaped.elapse(|clock| if clock == counter { rule.rate() } else { 0 });
        }
        leaped.after(rules, is_repeated)
    }

    fn expand(&mut self, source: u32) -> Result<()> {
        let Vertex { state, position, ref zone, .. } = self.graph.vertices[source as usize];
        let (zone, constants) = (zone.clone(), self.constants(state));
        let (mut rules, work) = (Vec::new(), 3 + constants.len().pow(2) / 4);
        let twins = self.twins(state, &zone);
        self.graph.vertices[source as usize].twins = twins;
        for &transition in self.automaton.transitions(state, twins)?.iter() {
            self.automaton.meter.spend(1)?;
            let positions = match self.guide {
                Some(guide) => guide.positions_after(self.automaton, position, transition),
                None => [Some(0), None],
            };
            if positions == [None; 2] {
                continue;
            }
            let exact_rules = self.automaton.rules(transition);
            self.precision.relax(exact_rules, &constants, &mut rules);
            let is_repeated = transition.target == state
                && exact_rules.iter().all(Rule::may_repeat)
                && self.may_elapse(&zone, &rules);
            let Some(mut after) = self.after(&zone, &rules, is_repeated) else { continue };
            self.automaton.meter.spend(work)?;
            after.extrapolate(&self.constants(transition.target));
            let mut link = Link { source, target: 0, transition, order: 0, is_repeated };
            if self.guide.is_none() {
                let (target, after) = self.sorted(after, &mut link);
                let after = self.with_waiting(target, after)?;
                self.add(target, 0, after, Some(link))?;
            } else {
                for position in positions.into_iter().flatten() {
                    self.add(transition.target, position, after.clone(), Some(link))?;
                }
            }
            if self.graph.goal.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn may_elapse(&self, zone: &Zone, rules: &[Rule]) -> bool {
        let is_exact = |(clock, rule): (usize, &Rule)| match rule.update {
            Update::Add(0) => zone.range(clock).is_point(),
            Update::Add(rate) => rate == 1,
            Update::Set(_) | Update::Mirror(_) => true,
        };
        self.shortcuts.repeats_inexactly || rules.iter().enumerate().all(is_exact)
    }

    /// The target of a link and its zone, with the instances in their usual order.
    fn sorted(&mut self, zone: Zone, link: &mut Link) -> (StateId, Zone) {
        let target = link.transition.target;
        let Some(orbits) = self.automaton.orbits.filter(|_| target != REACHED) else {
            return (target, zone);
        };
        let words = self.automaton.words(target);
        let order = orbits.sorting_order(words, &zone, self.precision);
        let sorted = match order.is_sorted() {
            true => (target, zone),
            false => {
                let words = orbits.permuted_words(words, &order);
                (self.automaton.state(&words), orbits.permuted_zone(&zone, self.precision, &order))
            }
        };
        link.order = self.graph.orders.insert_full(order).0 as u32;
        sorted
    }

    /// Adds to a zone what waiting in `state` leads to, where the union is a zone too. That about
    /// halves the number of zones.
    fn with_waiting(&mut self, state: StateId, mut zone: Zone) -> Result<Zone> {
        if self.precision.followed.is_empty() {
            return Ok(zone);
        }
        let (constants, mut rules) = (self.constants(state), Vec::new());
        let transitions = self.automaton.waits(state)?;
        for &transition in transitions.iter() {
            self.precision.relax(self.automaton.rules(transition), &constants, &mut rules);
            let reach = |Rule { guard, update }: &Rule| match update {
                Update::Add(1) => Interval { high: (guard.high + 1).min(UNBOUNDED), ..*guard },
                _ => *guard,
            };
            let fits = |(clock, rule): (usize, &Rule)| {
                let values = zone.range(clock);
                let is_steady = match rule.update {
                    Update::Add(rate) => rate == 0 || rate == 1,
                    Update::Mirror(_) => false,
                    Update::Set(set) => set.is_point() && set == values,
                };
                constants[clock] == Constants::NONE || is_steady && reach(rule).includes(values)
            };
            if rules.iter().enumerate().all(fits) && self.may_elapse(&zone, &rules) {
                let mut waited = zone.clone();
                waited.elapse(|clock| rules[clock].rate());
                if waited.restrict_all(rules.iter().map(reach)).is_some() && waited != zone {
                    waited.extrapolate(&constants);
                    zone = waited;
                }
                self.automaton.meter.spend(2 + constants.len().pow(2) / 4)?;
            }
        }
        Ok(zone)
    }

    /// Zones with different counts are not compared: there are too many, and few include another.
    /// The second number says how far the counters have got.
    fn counts(&self, zone: &Zone) -> (u64, i64) {
        let (mut hasher, mut progress) = (FxHasher::default(), 0i64);
        for values in self.counters.iter().map(|&counter| zone.range(counter)) {
            values.hash(&mut hasher);
            progress = progress.saturating_add(values.low + values.high);
        }
        (hasher.finish(), progress)
    }

    fn add(&mut self, state: StateId, position: u32, zone: Zone, link: Option<Link>) -> Result<()> {
        let (counts, progress) = self.counts(&zone);
        let key = if self.guide.is_some() { (position, 0) } else { (state, counts) };
        let (bucket, vertices) = (self.buckets.entry(key).or_default(), &mut self.graph.vertices);
        let subsumes = self.shortcuts.subsumes || self.guide.is_some();
        let covers = |large: &Zone, small: &Zone| {
            if subsumes { large.includes(small) } else { large == small }
        };
        let first_recent = bucket.len().saturating_sub(MOST_COMPARED);
        self.automaton.meter.spend(1 + (bucket.len() - first_recent) / 4)?;
        let is_cover = |other: &u32| covers(&vertices[*other as usize].zone, &zone);
        let mut known = bucket[first_recent..].iter().rev().copied().find(is_cover);
        if known.is_none() && first_recent > 0 {
            let hash_of = |zone: &Zone| FxBuildHasher.hash_one((key, zone));
            for old in bucket.drain(..first_recent) {
                self.older.insert(hash_of(&vertices[old as usize].zone), (key, old));
            }
        }
        if known.is_none() && !self.older.is_empty() {
            let equal = self.older.get(&FxBuildHasher.hash_one((key, &zone)));
            known = equal.filter(|entry| entry.0 == key).map(|entry| entry.1).filter(is_cover);
        }
        let target = known.unwrap_or(vertices.len() as u32);
        let link = link.map(|link| Link { target, ..link });
        if self.guide.is_none() && self.automaton.query.seeks_cycles() {
            self.graph.links.extend(link);
            self.bytes += 2 * size_of::<Link>();
        }
        if known.is_none() {
            bucket.retain(|&other| {
                let other = &mut vertices[other as usize];
                other.covered_by = covers(&zone, &other.zone).then_some(target);
                other.covered_by.is_none()
            });
            bucket.push(target);
            let is_goal = match self.guide {
                Some(guide) => guide.ends_at(position, &zone, self.precision),
                None => self.automaton.goals.contains(&state),
            };
            self.graph.goal = self.graph.goal.or(is_goal.then_some(target));
            self.oldest_first.push_back(target);
            // Along a guide, finishing each position first spares the zones that would be covered.
            let preference = match self.guide {
                Some(_) => Some(-i64::from(position)),
                None => (!self.counters.is_empty()).then_some(progress),
            };
            self.preferred_first.extend(preference.map(|preference| (preference, Reverse(target))));
            self.bytes += zone.bytes() + 2 * size_of::<Vertex>() + 64;
            vertices.push(Vertex {
                state,
                position,
                zone,
                link,
                covered_by: None,
                is_expanded: false,
                twins: 0,
            });
        }
        self.automaton.meter.check_memory(self.bytes + self.automaton.bytes())
    }
}
