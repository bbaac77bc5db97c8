//! The portfolio with scripted engines, whose work and answers are known in advance.

use super::*;
use crate::base::limits::Result;
use crate::engine::answer::{Answer, Decision, DefectKind};
use crate::engine::problem::{Obligation, Obligations, Priority, WantedEvidence};
use crate::model::semantics::replay_of;
use crate::model::{Network, Verdict};
use crate::system::System;

const NEVER: u64 = u64::MAX;

/// For each property in turn: the work that it takes, and the verdict.
struct Scripted {
    name: &'static str,
    script: Vec<(usize, u64, Verdict)>,
    /// Whether it leaves a property that another engine has settled.
    is_attentive: bool,
}

impl Engine for Scripted {
    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn run(&self, _: Problem<'_>, board: &Board) -> Result<()> {
        for &(number, work, verdict) in &self.script {
            let decide = || {
                let limits = board.limits();
                (0..=work).try_for_each(|done| limits.poll_after(done))?;
                board.post(Obligation::Property(number), Decision::new(verdict));
                Ok(())
            };
            match self.is_attentive {
                true => drop(board.work_on(&[Obligation::Property(number)], decide)?),
                false => decide()?,
            }
        }
        Ok(())
    }
}

fn scripted(name: &'static str, script: &[(usize, u64, Verdict)]) -> Scripted {
    Scripted { name, script: script.to_vec(), is_attentive: true }
}

/// Each engine comes with its start and handicap. Properties 0 and 1 are required.
fn solve(engines: &[(&dyn Engine, u64, u64)], threads: usize, limits: &Limits) -> Solution {
    let obligations =
        Obligations::from([0, 1].map(|n| (Obligation::Property(n), Priority::Required)));
    let (system, model) = (System::default(), Network::default());
    let problem = Problem {
        system: &system,
        obligations: &obligations,
        evidence: WantedEvidence {
            counterexamples: false,
            witnesses: false,
            runs_to_warnings: false,
        },
        model: &*replay_of(&model),
        transformations: &[],
        fairness_in_use: &[],
        needs_fair_runs: false,
        progress: None,
        on_undecided: None,
    };
    let member = |&(engine, start, handicap)| ScheduledEngine {
        engine,
        schedule: Schedule { start, handicap, kind: MemberKind::Auxiliary },
    };
    let members: Vec<_> = engines.iter().map(member).collect();
    Portfolio { members: &members, threads, turn: 16 }.solve(problem, limits)
}

fn deciders(solution: &Solution) -> Vec<(String, Option<Verdict>)> {
    let posts = solution.answers.iter().map(|(_, post)| post);
    posts.map(|post| (post.engine.to_string(), post.answer.verdict())).collect()
}

#[test]
fn each_engine_leaves_the_property_that_the_other_decides() {
    let refuter = scripted("refuter", &[(0, 500, Verdict::Fails), (1, NEVER, Verdict::Holds)]);
    let prover = scripted("prover", &[(0, NEVER, Verdict::Fails), (1, 300, Verdict::Holds)]);
    for threads in [1, 2] {
        let solution = solve(&[(&refuter, 0, 1), (&prover, 0, 1)], threads, &Limits::default());
        let expected = [("refuter", Verdict::Fails), ("prover", Verdict::Holds)];
        assert_eq!(
            deciders(&solution),
            expected.map(|(name, verdict)| (name.to_owned(), Some(verdict)))
        );
        assert_eq!((solution.stop, solution.effort.strategy.as_str()), (None, "prover"));
    }
}

#[test]
fn the_answer_with_the_earliest_clock_is_taken() {
    let script = |work| [(0, work, Verdict::Holds), (1, 0, Verdict::Holds)];
    let (first, late) = (scripted("first", &script(1000)), scripted("late", &script(100)));
    for (start, handicap, expected) in [(500, 4, "late"), (700, 4, "first"), (500, 6, "first")] {
        for threads in [1, 2] {
            let solution =
                solve(&[(&first, 0, 1), (&late, start, handicap)], threads, &Limits::default());
            assert_eq!(deciders(&solution)[0].0, expected);
        }
    }
}

#[test]
fn engines_that_disagree_are_an_internal_error() {
    let right = scripted("right", &[(0, 10, Verdict::Holds), (1, 1000, Verdict::Holds)]);
    let wrong = Scripted { is_attentive: false, ..scripted("wrong", &[(0, 50, Verdict::Fails)]) };
    let solution = solve(&[(&right, 0, 1), (&wrong, 0, 1)], 2, &Limits::default());
    let Answer::Defects(defects) = &solution.answers.get(Obligation::WellFormed).unwrap().answer
    else {
        panic!("no defect")
    };
    assert!(
        matches!(&defects[0].kind, DefectKind::Disagreement(names) if *names == ["right", "wrong"])
    );
    assert!(solution.answers.has_fatal_defect());
}

/// Decides both properties if it has all of the memory.
struct NeedsAllMemory;

impl Engine for NeedsAllMemory {
    fn name(&self) -> String {
        "hungry".to_owned()
    }

    fn run(&self, problem: Problem<'_>, board: &Board) -> Result<()> {
        if board.limits().memory < Limits::default().memory {
            return Err(Stop::Memory);
        }
        scripted("", &[(0, 1, Verdict::Holds), (1, 1, Verdict::Holds)]).run(problem, board)
    }
}

#[test]
fn the_first_engine_gets_all_memory_when_the_shares_were_too_small() {
    let partial = scripted("partial", &[(1, 5, Verdict::Holds)]);
    let solution = solve(&[(&NeedsAllMemory, 0, 1), (&partial, 0, 1)], 2, &Limits::default());
    let names: Vec<String> = deciders(&solution).into_iter().map(|(name, _)| name).collect();
    assert_eq!((names, solution.stop), (vec!["hungry".to_owned(), "partial".to_owned()], None));
}

#[test]
fn a_limit_keeps_the_answers_so_far() {
    let engine = scripted("only", &[(0, 10, Verdict::Fails), (1, NEVER, Verdict::Holds)]);
    let solution = solve(&[(&engine, 0, 1)], 1, &Limits::default().allowing(100));
    assert_eq!(deciders(&solution), [("only".to_owned(), Some(Verdict::Fails))]);
    assert_eq!(solution.stop, Some(Stop::Cancelled));
}
