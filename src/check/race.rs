//! Runs rival strategies side by side, and takes the one that needs the least work.
//!
//! The race has two legs. Whoever first has the reachable states hands them to the others, who
//! start afresh from there: an order that suits the forward search often suits no backward one.
//!
//! Work is counted, not timed, so the winner is the same in every run and at any thread count. A
//! rival starts only when the leader has used up its head start, so a small model pays nothing.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::base::limits::{Limits, Pacer, Result, Stop};

/// When there are fewer threads than rivals, they take turns of this much work.
const TURN: u64 = 1 << 16;

/// A rival's standing is `start + handicap * work`; the least at the end of a leg wins it.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub start: u64,
    pub handicap: u64,
}

#[derive(Clone, Copy)]
struct Runner {
    terms: Terms,
    leg: usize,
    /// The work that it had done when its leg began.
    work_before: u64,
    /// `None` while it neither runs nor waits for its turn.
    standing: Option<u64>,
    /// Whether it may yet win the first leg.
    is_contending: bool,
}

struct Standings {
    runners: Vec<Runner>,
    /// By leg, the best standing at its end so far, and who had it.
    best: [Option<(u64, usize)>; 2],
}

struct Track {
    standings: Mutex<Standings>,
    changed: Condvar,
    threads: usize,
}

type Guard<'a> = MutexGuard<'a, Standings>;

struct Lane {
    track: Arc<Track>,
    rival: usize,
}

impl Lane {
    fn lock(&self) -> Guard<'_> {
        self.track.standings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while<'a>(&self, guard: Guard<'a>, test: impl Fn(&Standings) -> bool) -> Guard<'a> {
        let waited = self.track.changed.wait_while(guard, |standings| test(standings));
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    fn standing(&self, standings: &Standings, work: u64) -> u64 {
        let Runner { terms, work_before, .. } = standings.runners[self.rival];
        terms.start.saturating_add((work - work_before).saturating_mul(terms.handicap))
    }

    fn is_beaten(&self, standings: &Standings, standing: u64) -> bool {
        let best = standings.best[standings.runners[self.rival].leg];
        best.is_some_and(|best| best < (standing, self.rival))
    }

    /// Waits while at least `crowd` others are further behind, or until the leg is lost.
    fn take_turn(&self, standings: Guard<'_>, standing: u64, crowd: usize) -> Result<()> {
        let standings = self.wait_while(standings, |standings| {
            let turns = standings.runners.iter().zip(0..);
            let turns = turns.filter_map(|(runner, other)| Some((runner.standing? / TURN, other)));
            !self.is_beaten(standings, standing)
                && turns.filter(|&other| other < (standing / TURN, self.rival)).count() >= crowd
        });
        if self.is_beaten(&standings, standing) { Err(Stop::Cancelled) } else { Ok(()) }
    }

    fn wait_for_start(&self) -> Result<()> {
        let standings = self.lock();
        let standing = self.standing(&standings, 0);
        self.take_turn(standings, standing, 1)
    }

    /// Ends the present leg, and waits to hear whether that wins it.
    fn arrive(&self, work: u64) -> Result<Guard<'_>> {
        let mut standings = self.lock();
        let (standing, leg) = (self.standing(&standings, work), standings.runners[self.rival].leg);
        standings.best[leg] = standings.best[leg].into_iter().chain([(standing, self.rival)]).min();
        standings.runners[self.rival].standing = None;
        self.track.changed.notify_all();
        let standings = self.wait_while(standings, |standings| {
            let is_busy = |(other, runner): (usize, &Runner)| {
                runner.standing.is_some() || runner.is_contending && other != self.rival
            };
            !self.is_beaten(standings, standing)
                && standings.runners.iter().enumerate().any(is_busy)
        });
        if self.is_beaten(&standings, standing) { Err(Stop::Cancelled) } else { Ok(standings) }
    }

    /// Drops out of the first leg, and says whether there is a second.
    fn wait_for_second_leg(&self) -> bool {
        let mut standings = self.lock();
        let own = &mut standings.runners[self.rival];
        if own.leg == 0 {
            (own.standing, own.is_contending) = (None, false);
            self.track.changed.notify_all();
        }
        let is_open = |standings: &Standings| standings.runners.iter().any(|r| r.is_contending);
        self.wait_while(standings, is_open).runners[self.rival].leg == 1
    }
}

impl Pacer for Lane {
    fn pace(&self, work: u64) -> Result<()> {
        let mut standings = self.lock();
        let standing = self.standing(&standings, work);
        let before = standings.runners[self.rival].standing.replace(standing);
        if before.is_some_and(|before| before / TURN != standing / TURN) {
            self.track.changed.notify_all();
        }
        self.take_turn(standings, standing, self.track.threads)
    }
}

/// Leaves the race, also on a panic, so that nobody waits for this lane.
struct Entry(Arc<Lane>);

impl Drop for Entry {
    fn drop(&mut self) {
        let own = &mut self.0.lock().runners[self.0.rival];
        (own.standing, own.is_contending, own.leg) = (None, false, GONE);
        self.0.track.changed.notify_all();
    }
}

/// The leg of a runner that has left.
const GONE: usize = 2;

/// A rival's means to hand on, or take over, what the first leg is for.
pub struct Relay<'a, B> {
    pub baton: Option<&'a B>,
    race: Option<(&'a Lane, &'a OnceLock<B>)>,
}

impl<B> Relay<'_, B> {
    pub fn alone() -> Self {
        Relay { baton: None, race: None }
    }

    /// Ends the first leg. Only its winner goes on.
    pub fn hand_on(&self, work: u64, baton: impl FnOnce() -> B) -> Result<()> {
        let Some((lane, slot)) = self.race else { return Ok(()) };
        let mut standings = lane.arrive(work)?;
        slot.get_or_init(baton);
        let starts = standings.runners.iter().map(|runner| runner.terms.start);
        let least_delay = starts.filter(|&start| start > 0).min().unwrap_or_default();
        for (rival, runner) in standings.runners.iter_mut().enumerate() {
            if rival == lane.rival {
                (runner.terms, runner.work_before) = (Terms { start: 0, handicap: 1 }, work);
            } else if runner.leg == GONE {
                continue;
            } else {
                // The more the first leg cost, the likelier its winner has the only good order.
                runner.terms.start = runner.terms.start.max(least_delay) + work / 2;
                runner.terms.handicap *= 2;
            }
            (runner.leg, runner.is_contending) = (1, false);
            runner.standing = Some(runner.terms.start);
        }
        lane.track.changed.notify_all();
        Ok(())
    }
}

pub struct Attempt<T> {
    pub result: T,
    /// The work that it took, if it got to the end.
    pub finish: Option<u64>,
}

/// The winner's result; or, if none got to the end, the results of all that ran.
pub fn race<T: Send, B: Send + Sync>(
    terms: &[Terms],
    threads: usize,
    limits: &Limits,
    attempt: impl Fn(usize, &Limits, Relay<'_, B>) -> Attempt<T> + Sync,
) -> Result<T, Vec<T>> {
    let runner = |&terms: &Terms| Runner {
        terms,
        leg: 0,
        work_before: 0,
        standing: Some(terms.start),
        is_contending: true,
    };
    let standings = Standings { runners: terms.iter().map(runner).collect(), best: [None; 2] };
    let track =
        Arc::new(Track { standings: Mutex::new(standings), changed: Condvar::new(), threads });
    let baton = OnceLock::new();
    let speed = |terms: &Terms| 1.0 / terms.handicap as f64;
    let total_speed: f64 = terms.iter().map(speed).sum();
    let enter = |rival: usize| Entry(Arc::new(Lane { track: track.clone(), rival }));
    // Each result comes with whether it won.
    let run_leg = |lane: &Arc<Lane>, relay: Relay<'_, B>| {
        if lane.rival > 0 || relay.baton.is_some() {
            lane.wait_for_start().and_then(|()| limits.poll()).ok()?;
        }
        let paced = limits.paced_by(lane.clone(), speed(&terms[lane.rival]) / total_speed);
        let Attempt { result, finish } = attempt(lane.rival, &paced, relay);
        Some((result, finish.is_some_and(|work| lane.arrive(work).is_ok())))
    };
    let run = |entry: Entry| {
        let lane = &entry.0;
        let first = run_leg(lane, Relay { baton: None, race: Some((lane, &baton)) });
        let has_led = lane.lock().runners[lane.rival].leg == 1;
        let has_won = first.as_ref().is_some_and(|first| first.1);
        let second = (!has_led && !has_won && lane.wait_for_second_leg())
            .then(|| run_leg(lane, Relay { baton: baton.get(), race: None }));
        [first, second.flatten()]
    };
    let results: Vec<(T, bool)> = std::thread::scope(|scope| {
        let spawn =
            |entry: Entry| std::thread::Builder::new().spawn_scoped(scope, || run(entry)).ok();
        let rivals: Vec<_> = (1..terms.len()).map(enter).filter_map(spawn).collect();
        let first = run(enter(0));
        let others = rivals
            .into_iter()
            .map(|rival| rival.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        [first].into_iter().chain(others).flatten().flatten().collect()
    });
    let (mut winners, others): (Vec<_>, Vec<_>) = results.into_iter().partition(|result| result.1);
    let unfinished = || others.into_iter().map(|other| other.0).collect();
    winners.pop().map(|winner| winner.0).ok_or_else(unfinished)
}
