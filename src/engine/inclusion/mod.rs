//! Decides whether each finite behaviour of one system is a behaviour of another.
//!
//! A behaviour is a sequence of *observations*, the values of some wires in each state, with the
//! *letter* of each step, the values of the shared inputs. Under stuttering there are no letters,
//! and a *silent* step, which keeps the observation, does not count.
//!
//! Three methods take turns, with growing allowances of work. A [`Simulation`] proves most true
//! inclusions. A [`SubsetSearch`] decides any, but may take exponential time. A [`GuidedSearch`]
//! uses the rounds of a simulation that has failed to go straight to a shortest difference.

mod direction;
mod guided;
mod order;
mod pair;
mod question;
mod runs;
mod simulation;
mod subsets;

use direction::{Direction, Goal};
use guided::GuidedSearch;
use pair::Pair;
pub use question::{Operand, Question};
pub use runs::Difference;
use simulation::Simulation;
use subsets::{SearchEnd, SubsetSearch};

use crate::base::limits::{Limits, Result, Stop};
use crate::engine::bdd::package::Statistics;
use crate::engine::fixpoint::NoRun;

const FIRST_ALLOWANCE: u64 = 20_000;
/// Once the verdict is known, so much work may go into a shorter run or into deadlocks, beyond a
/// multiple of what the verdict took.
const EXTRA_ALLOWANCE: u64 = 30_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Simulation,
    Antichains,
}

/// The methods that take part. Tests switch one off to force the others.
#[derive(Clone, Copy)]
pub struct Methods {
    pub simulates: bool,
    /// The subset search gets no turn before the allowance has grown to this.
    pub subsets_from: u64,
}

impl Default for Methods {
    fn default() -> Methods {
        Methods { simulates: true, subsets_from: 0 }
    }
}

pub enum Finding {
    Included(Method),
    Differs(Result<Difference, NoRun>),
}

pub struct Findings {
    /// The position of the operand with a behaviour that the other lacks, if there is one.
    pub difference: Option<(usize, Result<Difference, NoRun>)>,
    /// Whether no difference has a shorter run.
    pub is_shortest: bool,
    /// What has proved each inclusion that holds.
    pub proofs: Vec<Method>,
    /// A run of the second operand to a deadlock, after a behaviour where the first has none. The
    /// error says why that is not known.
    pub deadlock: Result<Option<Result<Difference, NoRun>>>,
    pub statistics: Statistics,
}

/// One inclusion, with the state of each method, so that it can be resumed.
struct Inclusion<'a> {
    direction: Direction<'a>,
    methods: Methods,
    by_steps: SubsetSearch,
    /// Under stuttering these two skip silent steps, which is faster but gives no shortest run.
    by_observations: Option<SubsetSearch>,
    accelerated: Option<Simulation>,
    simulation: Option<Simulation>,
    guided: GuidedSearch,
    allowance: u64,
    finding: Option<Finding>,
    /// With a finding: no method can improve on it.
    is_final: bool,
}

impl<'a> Inclusion<'a> {
    fn new(direction: Direction<'a>, methods: Methods) -> Self {
        let stutters = direction.pair.stutters;
        Inclusion {
            direction,
            methods,
            by_steps: SubsetSearch::new(false),
            by_observations: stutters.then(|| SubsetSearch::new(true)),
            accelerated: (stutters && methods.simulates).then(|| Simulation::new(true)),
            simulation: methods.simulates.then(|| Simulation::new(false)),
            guided: GuidedSearch::default(),
            allowance: FIRST_ALLOWANCE,
            finding: None,
            is_final: false,
        }
    }

    /// No difference has a run with fewer steps.
    fn fewest_steps(&self) -> usize {
        self.by_steps.fewest_steps().max(self.guided.fewest_steps())
    }

    fn steps_found(&self) -> Option<usize> {
        let Some(Finding::Differs(found)) = &self.finding else { return None };
        Some(found.as_ref().map_or(usize::MAX, |difference| difference.extra.inputs.len()))
    }

    fn settle(&mut self, end: SearchEnd, is_shortest: bool) {
        self.is_final = is_shortest || matches!(end, SearchEnd::Exhausted);
        self.finding = Some(match end {
            SearchEnd::Exhausted => Finding::Included(Method::Antichains),
            SearchEnd::Failure(path) => Finding::Differs(runs::difference(&self.direction, &path)),
        });
    }

    /// Gives each method one turn.
    fn advance(&mut self) -> Result<()> {
        let (manager, allowance) = (self.direction.pair.manager(), self.allowance);
        self.allowance = allowance.saturating_mul(2);
        if allowance >= self.methods.subsets_from {
            self.search_subsets(allowance)?;
        }
        if self.is_final {
            return Ok(());
        }
        let is_refuted = self.accelerated.as_ref().is_none_or(Simulation::is_refuted);
        let plain = is_refuted.then_some(&mut self.simulation);
        for slot in [Some(&mut self.accelerated), plain].into_iter().flatten() {
            let Some(simulation) = slot else { continue };
            match manager.within(2 * allowance, || simulation.refine(&self.direction)) {
                // The subset search may need much less.
                Err(Stop::Memory) => *slot = None,
                Ok(Some(())) if !simulation.is_refuted() => {
                    (self.finding, self.is_final) =
                        (Some(Finding::Included(Method::Simulation)), true);
                    return Ok(());
                }
                ended => _ = ended?,
            }
        }
        if let Some(ranks) = self.simulation.as_ref().filter(|ranks| ranks.is_refuted()) {
            let found = manager.within(allowance, || self.guided.run(&self.direction, ranks))?;
            found
                .flatten()
                .into_iter()
                .for_each(|path| self.settle(SearchEnd::Failure(path), true));
        }
        Ok(())
    }

    fn search_subsets(&mut self, allowance: u64) -> Result<()> {
        let (direction, manager) = (&self.direction, self.direction.pair.manager());
        let simulations = self.accelerated.iter().chain(&self.simulation);
        let simulated = simulations.filter_map(Simulation::greatest).next().cloned();
        let share = if self.by_observations.is_some() { allowance / 2 } else { allowance };
        if let Some(end) =
            manager.within(share, || self.by_steps.run(direction, simulated.as_ref()))?
        {
            self.settle(end, true);
        } else if let Some(search) = &mut self.by_observations
            && let Some(end) =
                manager.within(allowance, || search.run(direction, simulated.as_ref()))?
        {
            self.by_observations = None;
            self.settle(end, false);
        }
        Ok(())
    }
}

/// Advances all `inclusions` until they hold, or until the shortest difference is known or takes
/// too long to be sure of. Says whether none has a shorter one than was found.
fn decide(inclusions: &mut [Inclusion<'_>], pair: &Pair<'_>) -> Result<bool> {
    let mut last_work = None;
    loop {
        let shortest = inclusions.iter().filter_map(Inclusion::steps_found).min();
        let is_open = |inclusion: &&mut Inclusion<'_>| {
            !inclusion.is_final && shortest.is_none_or(|steps| inclusion.fewest_steps() < steps)
        };
        let open = inclusions.iter_mut().filter(is_open);
        let Some(inclusion) = open.min_by_key(|inclusion| inclusion.allowance) else {
            return Ok(true);
        };
        let work = pair.manager().work();
        if shortest.is_some() && work > *last_work.get_or_insert(4 * work + EXTRA_ALLOWANCE) {
            return Ok(false);
        }
        match inclusion.advance() {
            Err(_) if shortest.is_some() => return Ok(false),
            ended => ended?,
        }
    }
}

fn find_deadlock(pair: &Pair<'_>, methods: Methods) -> Result<Option<Result<Difference, NoRun>>> {
    let search = || {
        if pair.sides[1].deadlocks()?.is_false() {
            return Ok(None);
        }
        let mut inclusion = Inclusion::new(Direction::new(pair, 1, Goal::Deadlock)?, methods);
        while inclusion.finding.is_none() {
            inclusion.advance()?;
        }
        Ok(match inclusion.finding {
            Some(Finding::Differs(run)) => Some(run),
            _ => None,
        })
    };
    let allowance = 4 * pair.manager().work() + EXTRA_ALLOWANCE;
    pair.manager().within(allowance, search)?.ok_or(Stop::Effort)
}

/// Whether the second operand's behaviours are the first's, and with `both_ways` also the converse.
pub fn compare(
    question: &Question<'_>,
    both_ways: bool,
    methods: Methods,
    limits: &Limits,
) -> Result<Findings> {
    pair::with_pair(question, limits, |pair| {
        let moving: &[usize] = if both_ways { &[1, 0] } else { &[1] };
        let inclusion = |&side: &usize| {
            Ok(Inclusion::new(Direction::new(pair, side, Goal::Behaviour)?, methods))
        };
        let mut inclusions: Vec<Inclusion<'_>> =
            moving.iter().map(inclusion).collect::<Result<_>>()?;
        let is_shortest = decide(&mut inclusions, pair)?;
        inclusions.sort_by_key(|inclusion| {
            inclusion.steps_found().map_or((true, 0), |steps| (false, steps))
        });
        let (mut difference, mut proofs) = (None, Vec::new());
        for Inclusion { direction, finding, .. } in inclusions {
            match finding {
                Some(Finding::Included(method)) => proofs.push(method),
                Some(Finding::Differs(runs)) => {
                    _ = difference.get_or_insert((direction.side, runs))
                }
                None => {}
            }
        }
        let deadlock = find_deadlock(pair, methods);
        let statistics = pair.manager().statistics();
        Ok(Findings { difference, is_shortest, proofs, deadlock, statistics })
    })
}
