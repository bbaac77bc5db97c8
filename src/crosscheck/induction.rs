//! The induction engine, alone and in a portfolio, against BDDs on random protocols.

use std::collections::BTreeSet;

use super::random_protocols::{network_of_csm, protocol};
use super::slicing::{errors, gist};
use super::{options, seeds};
use crate::base::limits::Limits;
use crate::check::{Engines, Options, Outcome, Subject, check};
use crate::engine::bdd::Strategy;
use crate::engine::induction::InductionEngine;
use crate::engine::portfolio::{MemberKind, Schedule};
use crate::model::Verdict;
use crate::model::semantics::replay_of;
use crate::system::lower_machines;

/// With BDDs, with induction after so much work on walks, or with both.
fn checked(text: &str, has_bdds: bool, first_walks: Option<u64>, threads: usize) -> Outcome {
    let (model, sources) = network_of_csm(text);
    let (system, replay) = (lower_machines(&model), replay_of(&model));
    let schedule = Schedule { kind: MemberKind::Independent, ..Schedule::FIRST };
    let engines = Engines {
        induction: first_walks
            .map(|first_walks| (InductionEngine { model: &model, first_walks }, schedule)),
        turn: 500,
        ..Engines::only(has_bdds.then(Strategy::first).into_iter().collect())
    };
    let options = Options {
        count: false,
        depth: false,
        witnesses: true,
        engines,
        threads,
        ..options(Vec::new())
    };
    check(
        Subject { system: &system, model: &*replay, sources: &sources },
        &options,
        &Limits::default(),
    )
}

fn compare(seed: u64, text: &str, seen: &mut BTreeSet<String>) {
    // With no walks at first, samples come only from lemmas that fail.
    let first_walks = Some([0, 300, 20_000][seed as usize % 3]);
    let (expected, alone) = (checked(text, true, None, 1), checked(text, false, first_walks, 1));
    assert!(!format!("{:?}", alone.notices).contains("internal error"), "{:?}", alone.notices);
    if expected.has_errors() {
        assert_eq!(errors(&alone), errors(&expected));
        seen.insert("ill formed".to_owned());
        return;
    }
    assert_eq!(alone.answers.len(), expected.answers.len());
    for (answer, expected) in alone.answers.iter().zip(&expected.answers) {
        let kind = if answer.name.starts_with("no-") { &answer.name } else { &answer.formula[..2] };
        // One witness says nothing of the other initial states, and a run may need a guard's fault.
        let may_be_open = kind == "EF" && text.contains("initial")
            || alone.answers.iter().any(|it| it.name == "no-fault" && it.verdict == Verdict::Fails);
        if answer.verdict != Verdict::Unknown || !may_be_open {
            assert_eq!(gist(answer), gist(expected), "{}", answer.formula);
            seen.insert(format!("{kind} {:?}", answer.verdict));
            seen.extend(answer.vacuous.as_ref().map(|_| "vacuous".to_owned()));
        }
    }
    if seed.is_multiple_of(8) {
        let [one, three] = [1, 3].map(|threads| checked(text, true, first_walks, threads));
        let output = |it: &Outcome| format!("{:#?}", (&it.answers, &it.notices, &it.deciders));
        assert_eq!(output(&one), output(&three));
        assert!(one.answers.iter().map(gist).eq(expected.answers.iter().map(gist)));
    }
}

#[test]
fn induction_agrees_with_bdds() {
    let mut seen = BTreeSet::new();
    for seed in seeds(33) {
        let (text, _) = protocol(seed);
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| compare(seed, &text, &mut seen)))
            .unwrap_or_else(|_| panic!("seed {seed}:\n{text}"));
    }
    // Both verdicts for each of four kinds, vacuity, and a model that is not well formed.
    assert_eq!(seen.len(), 10, "{seen:?}");
}

/// Each voter backs one candidate in a round, and a majority wins that round.
const ELECTION: &str = "system election interleaved
param N = 3
type Id = 0..N-1
var round: (0..2)[N]
var backs: (-1..N-1)[N]
var ballot: (0..2)[N * N]
int votes(int i) {
  int n = 0;
  for (int k = 0; k < N; k++) if (ballot[k * N + i] == round[i]) n++;
  return n;
}
for i in Id { machine P[i] {
  node Voter
  node Winner
  Voter -> Voter when round[i] < 2 do { round[i]++; backs[i] = -1; }
  Voter -> Voter for j in Id when round[i] > 0 && backs[i] == -1
    do { backs[i] = j; ballot[i * N + j] = round[i]; }
  Voter -> Winner when round[i] > 0 && 2 * votes(i) > N
  Winner -> Voter
} }
property one: AG !(P[0].Winner && P[1].Winner && round[0] == round[1])";

#[test]
fn a_majority_argument_is_found() {
    let verdict = |text: &str| {
        let outcome = checked(text, false, Some(200_000), 1);
        outcome.answers.iter().find(|answer| answer.name == "one").unwrap().verdict
    };
    assert_eq!(verdict(ELECTION), Verdict::Holds);
    assert_eq!(verdict(&ELECTION.replace("> N", "> N - 2")), Verdict::Fails);
}
