//! Runs rival strategies side by side, and takes the one that needs the least work.
//!
//! Work is counted, not timed, so the winner is the same in every run and at any thread count. A
//! rival starts only when the first has used up its head start, so a small model pays nothing.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::limits::{Limits, Pacer, Result, Stop};

/// When there are fewer threads than rivals, they take turns of this much work.
const TURN: u64 = 1 << 16;

/// A rival's standing is `start + handicap * work`; the least at the finish wins.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub start: u64,
    pub handicap: u64,
}

struct Standings {
    /// By rival; `None` once it has ended.
    running: Vec<Option<u64>>,
    /// The best finish so far, and who made it.
    best: Option<(u64, usize)>,
}

struct Track {
    standings: Mutex<Standings>,
    changed: Condvar,
    terms: Vec<Terms>,
    threads: usize,
}

struct Lane {
    track: Arc<Track>,
    rival: usize,
}

impl Lane {
    fn lock(&self) -> MutexGuard<'_, Standings> {
        self.track.standings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn standing(&self, work: u64) -> u64 {
        let Terms { start, handicap } = self.track.terms[self.rival];
        start.saturating_add(work.saturating_mul(handicap))
    }

    /// Waits while at least `crowd` others are further behind, or until the race is lost.
    fn wait(
        &self,
        standings: MutexGuard<'_, Standings>,
        standing: u64,
        crowd: usize,
    ) -> Result<()> {
        let is_beaten = |standings: &Standings| {
            standings.best.is_some_and(|best| best < (standing, self.rival))
        };
        let must_wait = |standings: &mut Standings| {
            let others = standings
                .running
                .iter()
                .enumerate()
                .filter_map(|(other, own)| Some(((*own)? / TURN, other)));
            !is_beaten(standings)
                && others.filter(|&other| other < (standing / TURN, self.rival)).count() >= crowd
        };
        let standings = self
            .track
            .changed
            .wait_while(standings, must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        if is_beaten(&standings) { Err(Stop::Cancelled) } else { Ok(()) }
    }
}

impl Pacer for Lane {
    fn pace(&self, work: u64) -> Result<()> {
        let (mut standings, standing) = (self.lock(), self.standing(work));
        if standings.running[self.rival]
            .replace(standing)
            .is_some_and(|before| before / TURN != standing / TURN)
        {
            self.track.changed.notify_all();
        }
        self.wait(standings, standing, self.track.threads)
    }
}

/// Leaves the race, also on a panic, so that nobody waits for this lane.
struct Entry(Arc<Lane>);

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.lock().running[self.0.rival] = None;
        self.0.track.changed.notify_all();
    }
}

pub struct Attempt<T> {
    pub result: T,
    /// The work that it took, if it got to the end.
    pub finish: Option<u64>,
}

/// The winner's result; or, if none got to the end, the results of all that ran.
pub fn race<T: Send>(
    terms: &[Terms],
    threads: usize,
    limits: &Limits,
    attempt: impl Fn(usize, &Limits) -> Attempt<T> + Sync,
) -> Result<T, Vec<T>> {
    let standings =
        Standings { running: terms.iter().map(|terms| Some(terms.start)).collect(), best: None };
    let track = Arc::new(Track {
        standings: Mutex::new(standings),
        changed: Condvar::new(),
        terms: terms.to_vec(),
        threads,
    });
    let enter = |rival: usize| Entry(Arc::new(Lane { track: track.clone(), rival }));
    let run = |entry: Entry| {
        let lane = &entry.0;
        if lane.rival > 0 {
            lane.wait(lane.lock(), lane.standing(0), 1).and_then(|()| limits.poll()).ok()?;
        }
        let Attempt { result, finish } =
            attempt(lane.rival, &limits.paced_by(lane.clone(), terms.len()));
        let mut standings = lane.lock();
        standings.best = standings
            .best
            .into_iter()
            .chain(finish.map(|work| (lane.standing(work), lane.rival)))
            .min();
        Some(result)
    };
    let mut results: Vec<Option<T>> = std::thread::scope(|scope| {
        let spawn =
            |entry: Entry| std::thread::Builder::new().spawn_scoped(scope, || run(entry)).ok();
        let rivals: Vec<_> = (1..terms.len()).map(enter).map(spawn).collect();
        let first = run(enter(0));
        let others = rivals
            .into_iter()
            .map(|rival| rival?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        [first].into_iter().chain(others).collect()
    });
    let best = enter(0).0.lock().best;
    best.and_then(|(_, winner)| results[winner].take())
        .ok_or_else(|| results.into_iter().flatten().collect())
}
