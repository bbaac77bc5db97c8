//! Gives a path its times: how often each transition is repeated, and the value of every clock.
//!
//! A pass backward finds for each link the values from which the rest of the path can be followed.
//! A pass forward then picks values among those. If all zones are exact it never has to go back.

use super::Result;
use super::automaton::{Automaton, StateId, Transition};
use super::graph::{Link, ZoneGraph};
use super::guide::Guide;
use super::zone::{Interval, Rule, UNBOUNDED, Update, Zone};

/// How many picks may be tried, beyond a few for each link.
const SPARE_PICKS: usize = 20_000;

/// A transition, taken one or more times.
#[derive(Clone)]
pub struct Leg {
    pub source: StateId,
    /// The position on the guide at which it ends.
    pub position: usize,
    pub transition: Transition,
    pub steps: i64,
    /// By clock, at its end.
    pub values: Vec<i64>,
}

/// The values at the end of a link, and before its last step, from which the path can go on.
struct Room {
    at_end: Zone,
    before_last_step: Zone,
}

fn rooms(automaton: &Automaton<'_>, guide: &Guide, path: &[Link]) -> Option<Vec<Room>> {
    let mut reached = vec![Zone::point(&guide.first_values)];
    for link in path {
        reached.push(reached.last()?.after(automaton.rules(link.transition), link.is_repeated)?);
    }
    let (mut at_end, mut rooms) = (reached.pop()?, Vec::new());
    at_end.restrict_all(guide.closing.iter().flat_map(|(_, values)| values).copied())?;
    for link in path.iter().rev() {
        let rules = automaton.rules(link.transition);
        let before_last_step = at_end.before(rules)?;
        let mut before = before_last_step.clone();
        if link.is_repeated {
            before = before.before_repeats(rules)?;
        }
        before.intersect(&reached.pop()?)?;
        rooms.push(Room { at_end: std::mem::replace(&mut at_end, before), before_last_step });
    }
    rooms.reverse();
    Some(rooms)
}

/// The steps of a link and the values after it. The two bits of `choice` ask for the most steps and
/// for the longest delays, and otherwise it takes the fewest and the shortest.
fn pick(
    values: &[i64],
    rules: &[Rule],
    is_repeated: bool,
    room: &Room,
    choice: u8,
) -> Option<(i64, Vec<i64>)> {
    let mut steps = 1;
    if is_repeated {
        let Interval { low, high } = room.before_last_step.steps_from(values, rules)?;
        steps += if choice & 1 == 1 && high != UNBOUNDED { high } else { low };
    }
    let mut zone = room.at_end.clone();
    for (clock, rule) in rules.iter().enumerate() {
        rule.guard.meet(Interval::point(values[clock]))?;
        let allowed = match rule.update {
            Update::Add(rate) => {
                Interval::point(values[clock].checked_add(rate.checked_mul(steps)?)?)
            }
            Update::Set(allowed) => allowed,
            Update::Mirror(sum) => Interval::point(sum - values[clock]),
        };
        zone.restrict(clock, allowed)?;
    }
    let fix = |clock: usize| {
        let Interval { low, high } = zone.range(clock);
        let value = if choice & 2 == 2 { low } else { high };
        zone.restrict(clock, Interval::point(value)).map(|()| value)
    };
    Some((steps, (0..rules.len()).map(fix).collect::<Option<_>>()?))
}

/// The legs of the path to the goal of a guided search. `None` if no times were found for it.
pub fn timed(
    automaton: &Automaton<'_>,
    guide: &Guide,
    graph: &ZoneGraph,
) -> Result<Option<Vec<Leg>>> {
    let Some(path) = graph.goal.map(|goal| graph.path_to(goal)) else { return Ok(None) };
    let work = 4 + guide.first_values.len().pow(2) / 2;
    automaton.meter.spend(3 * work * path.len())?;
    let Some(rooms) = rooms(automaton, guide, &path) else { return Ok(None) };
    for first_choice in [0, 3] {
        let (mut legs, mut tried): (Vec<Leg>, Vec<u8>) = (Vec::new(), vec![0]);
        for _ in 0..4 * path.len() + SPARE_PICKS {
            automaton.meter.spend(work)?;
            let Some(link) = path.get(legs.len()) else { return Ok(Some(legs)) };
            let values = legs.last().map_or(&guide.first_values, |leg| &leg.values);
            let (rules, room) = (automaton.rules(link.transition), &rooms[legs.len()]);
            let pick =
                |choice: u8| pick(values, rules, link.is_repeated, room, choice ^ first_choice);
            let next = (tried[legs.len()]..4).find_map(|choice| {
                let picked = Some(pick(choice)?).filter(|picked| {
                    (0..choice).all(|earlier| pick(earlier).as_ref() != Some(picked))
                });
                Some((choice, picked?))
            });
            let Some((choice, (steps, values))) = next else {
                tried.pop();
                if legs.pop().is_none() {
                    return Ok(None);
                }
                continue;
            };
            tried[legs.len()] = choice + 1;
            tried.push(0);
            let [source, target] =
                [link.source, link.target].map(|at| &graph.vertices[at as usize]);
            let (source, position) = (source.state, target.position as usize);
            legs.push(Leg { source, position, transition: link.transition, steps, values });
        }
    }
    Ok(None)
}
