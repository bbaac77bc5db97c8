//! Gives each search a turn, round after round, with more work each time.

use super::best_first::search_best_first;
use super::depth_first::DepthFirstSearch;
use super::goals::{DEADLOCK, FAULT, Status};
use super::liveness::CycleSearch;
use super::meter::{Halt, Result};
use super::questions::{LinearQuestions, Questions};
use super::reduced_proof::{PROOF_METHODS, ProofMethod, ReducedProof};
use super::stepper::Stepper;
use super::tuning::SearchChoice;
use super::verdicts::Verdicts;
use super::walks::Walker;
use crate::base::cancellation::enforcing;
use crate::base::limits::Stop;
use crate::model::Fairness;
use crate::system::events::symmetry::Symmetry;
use crate::system::events::{EventSystem, TermId};

/// A search that is unlikely to be the one that answers gets this fraction of a round's work.
const MINOR_SHARE: u64 = 16;
/// Up to this much work in a round, the searches that can only refute get a whole share.
const FULL_SHARE_OF_REFUTERS: u64 = 500_000;
const SLOWDOWN: u64 = 3;
const MOST_GOALS_PER_ROUND: usize = 4;
/// The work after which a check need not wait any more to hear that fair runs exist.
const WORK_FOR_FAIR_RUNS: u64 = 12_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Walks,
    BestFirst,
    CycleSamples,
    Cycles,
    DepthFirst,
    ReducedProof,
}

pub struct Rounds<'r, 'a, 'v> {
    stepper: &'a Stepper<'a>,
    questions: &'a Questions<'a>,
    verdicts: &'r mut Verdicts<'v>,
    choice: SearchChoice,
    /// Those that are switched off, or have run out of memory.
    ended: Vec<Turn>,
    walker: Walker<'a>,
    /// How many best-first searches have been made.
    attempts: usize,
    symmetry: Option<Symmetry>,
    depth_first: Option<DepthFirstSearch<'a>>,
    /// How many conditions its symmetry has last had to keep, and the order of that group.
    last_kept: (usize, u64),
    cycles: Option<CycleSearch<'a>>,
    proof: Option<ReducedProof<'a>>,
    /// The work at which the fair runs are left unchecked, once nothing else is open.
    deadline: Option<u64>,
}

impl<'r, 'a, 'v> Rounds<'r, 'a, 'v> {
    pub fn new(
        stepper: &'a Stepper<'a>,
        questions: &'a Questions<'a>,
        verdicts: &'r mut Verdicts<'v>,
        choice: SearchChoice,
    ) -> Self {
        let turns = [
            (Turn::Walks, choice.walks),
            (Turn::BestFirst, choice.best_first),
            (Turn::CycleSamples, choice.walks),
            (Turn::Cycles, choice.cycles),
            (Turn::DepthFirst, choice.depth_first),
            (Turn::ReducedProof, choice.depth_first),
        ];
        let (attempts, symmetry, depth_first, cycles, proof, deadline) = Default::default();
        Rounds {
            stepper,
            questions,
            verdicts,
            choice,
            ended: turns.into_iter().filter(|turn| !turn.1).map(|turn| turn.0).collect(),
            walker: Walker::new(stepper),
            attempts,
            symmetry,
            depth_first,
            last_kept: (0, 1),
            cycles,
            proof,
            deadline,
        }
    }

    /// Until no search has anything left to do.
    pub fn run(&mut self) -> Result<()> {
        use Turn::*;
        self.verdicts.update(self.stepper, "the ranges of the variables")?;
        let (mut allowance, mut is_busy) = (self.choice.first_allowance, true);
        while std::mem::take(&mut is_busy) {
            for turn in [Walks, BestFirst, CycleSamples, Cycles, DepthFirst, ReducedProof] {
                let mut until = None;
                // A search pauses whenever it reaches a goal, and then goes on.
                while !self.ended.contains(&turn)
                    && let Some(share) = self.share(turn, allowance)
                {
                    is_busy = true;
                    let until = *until.get_or_insert(self.stepper.meter.work() + share);
                    let search = self.take(turn, until)?;
                    let has_paused = self.stepper.model.goals.has_news.get();
                    self.verdicts.update(self.stepper, &search)?;
                    if !has_paused || self.stepper.meter.work() >= until {
                        break;
                    }
                }
                self.settle_fair_runs()?;
            }
            // With no formula and no reduction it mostly repeats the explicit engine's search.
            let is_redundant = allowance > FULL_SHARE_OF_REFUTERS
                && self.verdicts.open_formulas().is_empty()
                && self.depth_first.as_ref().is_none_or(|search| !search.is_reducing());
            self.verdicts.board.set_slowdown(if is_redundant { SLOWDOWN } else { 1 });
            allowance = allowance.saturating_mul(2).min(1 << 40);
        }
        Ok(())
    }

    fn settle_fair_runs(&mut self) -> Result<()> {
        if self.verdicts.lacks_only_fair_runs()? {
            let work = self.stepper.meter.work();
            let deadline = *self.deadline.get_or_insert(WORK_FOR_FAIR_RUNS.max(work + work / 2));
            if work >= deadline || self.ended.contains(&Turn::Cycles) {
                self.verdicts.leave_fair_runs_unchecked("search for cycles");
            }
        }
        Ok(())
    }

    /// The work for a turn, unless it has nothing to do.
    fn share(&self, turn: Turn, allowance: u64) -> Option<u64> {
        let has_goals = self.stepper.model.goals.open().next().is_some();
        let has_formulas = !self.verdicts.open_formulas().is_empty();
        let is_live = |turn: Turn| !self.ended.contains(&turn);
        let builds_graph = is_live(Turn::Cycles) && (has_formulas || self.verdicts.needs_endings());
        let minor = allowance.div_ceil(MINOR_SHARE);
        let refuting = |is_wanted: bool, complete: Turn| {
            let may_go_on = is_live(complete) || allowance <= self.choice.last_allowance;
            (is_wanted && may_go_on).then_some(minor.max(allowance.min(FULL_SHARE_OF_REFUTERS)))
        };
        match turn {
            Turn::Walks | Turn::BestFirst => refuting(has_goals, Turn::DepthFirst),
            // A lasso is often all that keeps the search for cycles from having to list every state.
            Turn::CycleSamples => {
                refuting(has_formulas, Turn::Cycles).map(|work| work.max(2 * minor))
            }
            Turn::Cycles => builds_graph.then(|| {
                let left = self.deadline.map(|end| end.saturating_sub(self.stepper.meter.work()));
                left.map_or(allowance, |left| allowance.min(left + 1))
            }),
            // Without reductions it would find the same states as the search for cycles.
            Turn::DepthFirst => {
                let is_reducing = self.depth_first.as_ref().is_none_or(|it| it.is_reducing());
                has_goals.then_some(if builds_graph && !is_reducing { minor } else { allowance })
            }
            Turn::ReducedProof => self.provable_formula().map(|_| allowance),
        }
    }

    fn provable_formula(&self) -> Option<usize> {
        let mut open = self.verdicts.open_formulas().into_iter();
        open.find(|&formula| self.verdicts.runs[formula].failed_proofs < PROOF_METHODS.len())
    }

    /// Gives the name of the search.
    fn take(&mut self, turn: Turn, until: u64) -> Result<String> {
        let held = [
            (Turn::DepthFirst, self.depth_first.as_ref().map(DepthFirstSearch::bytes)),
            (Turn::Cycles, self.cycles.as_ref().map(CycleSearch::bytes)),
            (Turn::ReducedProof, self.proof.as_ref().map(|proof| proof.search.bytes())),
        ];
        let others = held.iter().filter(|held| held.0 != turn).filter_map(|held| held.1);
        self.stepper.meter.other_bytes.set(others.sum());
        let taken = match (turn, &self.questions.linear) {
            (Turn::Walks, _) => self.walker.look_for_goals(until).map(|()| "random walks".into()),
            (Turn::BestFirst, _) => self.search_best_first(until),
            (Turn::DepthFirst, _) => self.search_depth_first(until),
            (Turn::CycleSamples, Some(linear)) => self.sample_cycles(linear, until),
            (Turn::Cycles, Some(linear)) => self.search_cycles(linear, until),
            (Turn::ReducedProof, Some(linear)) => self.prove(linear, until),
            (_, None) => Err(Stop::Inexact.into()),
        };
        if let Err(Halt::Stopped(Stop::Memory | Stop::Inexact)) = taken {
            self.ended.push(turn);
            match turn {
                Turn::DepthFirst => self.depth_first = None,
                Turn::Cycles => self.cycles = None,
                Turn::ReducedProof => self.proof = None,
                Turn::Walks | Turn::BestFirst | Turn::CycleSamples => {}
            }
            return Ok("an unfinished search".to_owned());
        }
        let search = taken?;
        self.verdicts.problem.say(|| search.clone());
        Ok(search)
    }

    fn search_best_first(&mut self, until: u64) -> Result<String> {
        let (meter, goals) = (self.stepper.meter, &self.stepper.model.goals);
        let open = Vec::from_iter(goals.open());
        for left in (1..=open.len().min(MOST_GOALS_PER_ROUND)).rev() {
            self.attempts += 1;
            let goal = open[self.attempts % open.len()];
            let (estimate, until) = (self.questions.estimates[goal], meter.first_part(until, left));
            search_best_first(self.stepper, (goal, estimate), &mut self.walker.rng, until)?;
        }
        Ok("best-first search".to_owned())
    }

    /// The symmetries that keep some conditions. `None` if symmetry is not to be used.
    fn symmetry_keeping(&mut self, kept: &[TermId]) -> Result<Option<Symmetry>> {
        let model = self.stepper.model;
        let find = || {
            let events = [&model.system.events[..], &self.questions.faults].concat();
            let system = EventSystem { events, ..model.system.clone() };
            Symmetry::of(model.network, &system).keeping_initial_states(&system)
        };
        let subgroup = || {
            let whole = self.choice.symmetry.then(|| &*self.symmetry.get_or_insert_with(find));
            let whole = whole.filter(|whole| !whole.is_trivial())?;
            Some(whole.keeping(&model.system.terms, kept)).filter(|part| !part.is_trivial())
        };
        Ok(enforcing(&self.verdicts.board.limits(), subgroup)?)
    }

    fn search_depth_first(&mut self, until: u64) -> Result<String> {
        let (model, goals) = (self.stepper.model, &self.stepper.model.goals);
        let kept = goals.open().filter(|&goal| goal >= DEADLOCK).map(|goal| match goal {
            DEADLOCK => model.terminated,
            _ => goals.goals[goal].condition,
        });
        let kept = Vec::from_iter(kept);
        // A goal that has been closed since the start may have been the one to break the symmetry.
        let mut search = match self.depth_first.take() {
            Some(search) if kept.len() == self.last_kept.0 => search,
            known => {
                let symmetry = self.symmetry_keeping(&kept)?;
                let order = symmetry.as_ref().map_or(1, Symmetry::order);
                let known = known.filter(|_| order <= self.last_kept.1);
                self.last_kept = (kept.len(), order);
                let start = || {
                    DepthFirstSearch::new(
                        self.stepper,
                        None,
                        self.choice.stubborn_sets,
                        symmetry.as_ref(),
                    )
                };
                known.map_or_else(start, Ok)?
            }
        };
        let (is_complete, name) = (search.run(until)?, search.name());
        if is_complete {
            goals.rule_out_the_rest();
        }
        self.depth_first = (goals.open().next().is_some()).then_some(search);
        Ok(name)
    }

    /// The caller puts it back.
    fn take_cycle_search(&mut self, linear: &'a LinearQuestions) -> CycleSearch<'a> {
        let wanted = self.verdicts.problem.evidence;
        let shortening = [wanted.counterexamples, wanted.witnesses]
            .map(|is| u64::from(is) * 3 * self.choice.shortening);
        self.cycles.take().unwrap_or_else(|| CycleSearch::new(self.stepper, linear, shortening))
    }

    fn sample_cycles(&mut self, linear: &'a LinearQuestions, until: u64) -> Result<String> {
        let (search, open) = (self.take_cycle_search(linear), self.verdicts.open_formulas());
        let search = self.cycles.insert(search);
        for (done, &position) in open.iter().enumerate() {
            let until = self.stepper.meter.first_part(until, open.len() - done);
            search.sample(position, &mut self.verdicts.runs[position], &mut self.walker, until)?;
        }
        Ok("random walks".to_owned())
    }

    fn search_cycles(&mut self, linear: &'a LinearQuestions, until: u64) -> Result<String> {
        let (search, open) = (self.take_cycle_search(linear), self.verdicts.open_formulas());
        let (stepper, search) = (self.stepper, self.cycles.insert(search));
        search.keep_only(&open);
        for (done, &position) in open.iter().enumerate() {
            let until = stepper.meter.first_part(until, open.len() - done);
            search.advance(position, &mut self.verdicts.runs[position], until)?;
        }
        if open.is_empty() {
            search.grow(until)?;
        }
        let (name, goals) = (search.name(), &stepper.model.goals);
        // The graph goes no further from a state with a fault.
        let is_cut_short = goals.status(FAULT) == Status::Reached || goals.are_events_inexact();
        if !search.graph.is_complete() {
            return Ok(name);
        } else if !is_cut_short {
            goals.rule_out_the_rest();
        }
        self.verdicts.update(stepper, &name)?;
        if !self.verdicts.open_formulas().is_empty() {
            return Ok(name);
        } else if !is_cut_short && self.verdicts.wants_endings()? {
            let is_strong = self.verdicts.problem.fairness_in_use.contains(&Fairness::Strong);
            let fairness = if is_strong { Fairness::Strong } else { Fairness::None };
            self.verdicts.endings = Some(search.endings(fairness)?);
        }
        self.ended.push(Turn::Cycles);
        self.cycles = None;
        Ok(name)
    }

    /// By the next method that is still to be tried on a formula, if that one applies.
    fn start_proof(
        &mut self,
        linear: &LinearQuestions,
        position: usize,
    ) -> Result<Option<ReducedProof<'a>>> {
        let (stepper, method) =
            (self.stepper, PROOF_METHODS[self.verdicts.runs[position].failed_proofs]);
        let Some(observation) = linear.observation(stepper, &linear.formulas[position], method)
        else {
            return Ok(None);
        };
        let symmetry =
            self.symmetry_keeping(&[&observation.conditions[..], &[linear.can_rest]].concat())?;
        let pairs = match (method, &symmetry) {
            (ProofMethod::ByProgress, _) => None,
            (ProofMethod::ByFairClasses, None) => return Ok(None),
            (ProofMethod::ByFairClasses, Some(symmetry)) => {
                let kept =
                    || linear.pairs.kept_by(symmetry, stepper.model.network, &stepper.model.system);
                Some(enforcing(&self.verdicts.board.limits(), kept)?)
            }
        };
        let uses_stubborn_sets = self.choice.stubborn_sets && pairs.is_none();
        let search = DepthFirstSearch::new(
            stepper,
            Some(observation),
            uses_stubborn_sets,
            symmetry.as_ref(),
        )?;
        Ok(Some(ReducedProof { position, search, pairs }))
    }

    fn prove(&mut self, linear: &LinearQuestions, until: u64) -> Result<String> {
        while let Some(position) = self.provable_formula() {
            let proof = match self.proof.take().filter(|proof| proof.position == position) {
                None => self.start_proof(linear, position)?,
                proof => proof,
            };
            let runs = &mut self.verdicts.runs[position];
            if let Some(mut proof) = proof
                && proof.advance(self.stepper, linear, runs, until)?
                && (runs.exists.is_some() || proof.search.is_reducing() || !self.choice.cycles)
            {
                let name = proof.search.name();
                self.proof = runs.exists.is_none().then_some(proof);
                return Ok(name);
            }
            runs.failed_proofs += 1;
        }
        Ok("depth-first search".to_owned())
    }
}
