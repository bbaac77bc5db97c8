//! All engines at once on random models, with turns so short that each gets to answer something.

use std::collections::BTreeSet;

use super::random::TestRng;
use super::slicing::{gist, observed_project};
use super::{machines_of, options, seeds};
use crate::base::limits::Limits;
use crate::check::{Engines, Options, Outcome, Subject, check};
use crate::engine::bdd::Strategy;
use crate::engine::bdd::package::Tuning;
use crate::engine::mdd::{Heuristic, MddEngine};
use crate::engine::portfolio::{MemberKind, Schedule};
use crate::engine::reduced_search::{ReducedSearchEngine, SearchChoice};
use crate::engine::zones::{ZoneEngine, ZoneTuning};
use crate::model::Network;
use crate::model::semantics::replay_of;
use crate::system::lower_machines;

fn engines<'a>(model: &'a Network, rng: &mut TestRng, must_count: bool) -> Engines<'a> {
    let tuning = Tuning { poll_interval: 7, first_collection: 64, ..Tuning::eager() };
    let mut schedule = |kind: MemberKind| Schedule {
        start: rng.one_of(&[0, 10, 300, 5000]),
        handicap: rng.one_of(&[1, 1, 3, 20]),
        kind,
    };
    let mut scheduled = |strategy: Strategy, kind: Option<MemberKind>| Strategy {
        schedule: schedule(kind.unwrap_or(strategy.schedule.kind)),
        first_round: strategy.first_round.min(40),
        tuning,
        ..strategy
    };
    let backward = Strategy::backward().into_iter().filter(|_| !must_count);
    let bdd = Strategy::forward().into_iter().take(2).chain(backward.take(1));
    let bdd = bdd.map(|strategy| scheduled(strategy, None)).collect();
    Engines {
        bdd,
        on_slices: vec![scheduled(Strategy::first(), Some(MemberKind::Auxiliary))],
        least_removed_bits: 1,
        explicit: Some((model, schedule(MemberKind::Fallback))),
        zones: (!must_count).then(|| {
            (
                ZoneEngine { model, tuning: ZoneTuning::default(), boost: 2 },
                schedule(MemberKind::Independent),
            )
        }),
        mdd: vec![(
            MddEngine::new(model, Heuristic::Balanced),
            schedule(MemberKind::ForwardSearch),
        )],
        mdd_on_slices: vec![(
            MddEngine::new(model, Heuristic::Events),
            schedule(MemberKind::Auxiliary),
        )],
        reduced_search: ReducedSearchEngine::of(model, 300).map(|engine| {
            let choice = SearchChoice { first_allowance: 50, shortening: 500, ..engine.choice };
            (ReducedSearchEngine { choice, ..engine }, schedule(MemberKind::Independent))
        }),
        turn: 200,
        ..Engines::only(Vec::new())
    }
}

fn compare(seed: u64, text: &str, seen: &mut BTreeSet<&str>) {
    let (model, sources) = machines_of(text);
    let (system, replay) = (lower_machines(&model), replay_of(&model));
    let subject = Subject { system: &system, model: &*replay, sources: &sources };
    let alone = check(subject, &options(vec![Strategy::first()]), &Limits::default());
    let (mut rng, count) = (TestRng::new(seed), seed.is_multiple_of(3));
    let engines = engines(&model, &mut rng, count);
    let [together, on_more_threads] = [1, 3].map(|threads| {
        let options = Options {
            count,
            depth: false,
            engines: engines.clone(),
            threads,
            ..options(Vec::new())
        };
        check(subject, &options, &Limits::default())
    });
    let output = |outcome: &Outcome| {
        format!("{:#?}", (&outcome.size, &outcome.answers, &outcome.notices, &outcome.deciders))
    };
    assert_eq!(output(&together), output(&on_more_threads));

    assert!(!output(&together).contains("internal error"), "{:?}", together.notices);
    assert_eq!((together.has_errors(), together.stop), (alone.has_errors(), None));
    let (Some(size), Some(expected)) = (&together.size, &alone.size) else { return };
    assert!(size.states == expected.states || !count && size.states.is_none());
    assert!(size.deadlocks == expected.deadlocks || !count && size.deadlocks.is_none());
    for (answer, expected) in together.answers.iter().zip(&alone.answers) {
        assert_eq!(gist(answer), gist(expected), "{}", answer.formula);
    }
    let kind = |engine: &str| {
        ["slic", "explicit", "backward", "reversed"].into_iter().find(|kind| engine.contains(kind))
    };
    let kinds: BTreeSet<&str> =
        together.deciders.iter().map(|(_, engine)| kind(engine).unwrap_or("first")).collect();
    seen.extend((kinds.len() > 2).then_some("three engines in one check"));
    seen.extend(kinds);
}

#[test]
fn the_portfolio_agrees_with_one_engine_and_is_the_same_at_any_thread_count() {
    let mut seen = BTreeSet::new();
    for seed in seeds(150) {
        let text = observed_project(seed);
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| compare(seed, &text, &mut seen)))
            .unwrap_or_else(|_| panic!("seed {seed}:\n{text}"));
    }
    assert_eq!(seen.len(), 6, "{seen:?}");
}

#[test]
fn progress_names_the_open_properties_and_the_work() {
    let (model, sources) = machines_of(
        r#"<cxl><machine name="M"><node name="A"/><node name="B"/><edge from="A" to="B"/><edge from="B" to="A"/></machine>
        <property name="first" formula="AG AF M.A"/><property name="second" formula="AG AF M.B"/></cxl>"#,
    );
    let (system, lines) = (lower_machines(&model), std::sync::Mutex::new(Vec::new()));
    let note = |line: &str| lines.lock().unwrap().push(line.to_owned());
    let subject = Subject { system: &system, model: &*replay_of(&model), sources: &sources };
    let options = Options { progress: Some(&note), ..options(vec![Strategy::first()]) };
    check(subject, &options, &Limits::default());
    let wanted =
        "2 of 3 decided, all but second; checking second (BDDs, structural order, saturation)";
    assert!(lines.lock().unwrap().iter().any(|line| line == wanted), "{lines:?}");
}
