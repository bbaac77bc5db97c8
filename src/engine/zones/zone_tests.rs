//! Each operation on zones against the same operation on the points in them.

use super::zone::{Constants, Interval, Rule, Update, Zone};
use crate::crosscheck::random::TestRng;

/// No test leads to a larger value from a bounded zone.
const LARGEST: i64 = 14;

fn points() -> impl Iterator<Item = [i64; 2]> {
    (0..=LARGEST).flat_map(|x| (0..=LARGEST).map(move |y| [x, y]))
}

fn has(zone: &Option<Zone>, point: [i64; 2]) -> bool {
    zone.as_ref().is_some_and(|zone| zone.includes(&Zone::point(&point)))
}

fn interval(rng: &mut TestRng) -> Interval {
    let low = rng.below(4) as i64;
    Interval { low, high: low + rng.below(8) as i64 }
}

fn rules(rng: &mut TestRng, updates: &[Update]) -> [Rule; 2] {
    [(); 2].map(|()| Rule { guard: interval(rng), update: rng.one_of(updates) })
}

fn is_step(rules: &[Rule; 2], from: [i64; 2], to: [i64; 2]) -> bool {
    rules.iter().zip(from).zip(to).all(|((rule, from), to)| {
        rule.guard.includes(Interval::point(from))
            && match rule.update {
                Update::Add(rate) => to == from + rate,
                Update::Set(values) => values.includes(Interval::point(to)),
                Update::Mirror(sum) => to == sum - from,
            }
    })
}

/// A band along the diagonal.
fn band(rng: &mut TestRng) -> Zone {
    let start = [(); 2].map(|()| Rule { guard: Interval::ANY, update: Update::Set(interval(rng)) });
    let mut zone = Zone::point(&[0, 0]).after(&start, false).unwrap();
    zone.elapse(|_| 1);
    zone.restrict_all([Interval { low: 0, high: 10 }; 2]).unwrap();
    zone
}

#[test]
fn a_step_is_exact_unless_it_mirrors_and_never_loses_a_point() {
    let set = Update::Set(Interval { low: 1, high: 3 });
    let mut inexact = 0;
    for seed in 0..150 {
        let mut rng = TestRng::new(seed);
        let zone = Some(band(&mut rng));
        let rules = rules(
            &mut rng,
            &[Update::Add(1), Update::Add(0), Update::Add(-1), set, Update::Mirror(9)],
        );
        let mirrors = rules.iter().any(|rule| matches!(rule.update, Update::Mirror(_)));
        let members = Vec::from_iter(points().filter(|&point| has(&zone, point)));
        let (after, before) =
            (zone.as_ref().unwrap().after(&rules, false), zone.as_ref().unwrap().before(&rules));
        for point in points() {
            let is_after = members.iter().any(|&member| is_step(&rules, member, point));
            let is_before = members.iter().any(|&member| is_step(&rules, point, member));
            for (is_true, is_found) in
                [(is_after, has(&after, point)), (is_before, has(&before, point))]
            {
                assert!(is_true == is_found || mirrors && is_found, "{zone:?} {rules:?} {point:?}");
                inexact += usize::from(is_true != is_found);
            }
        }
    }
    assert!(inexact > 0);
}

#[test]
fn repeating_a_step_of_running_clocks_is_exact() {
    for seed in 0..150 {
        let mut rng = TestRng::new(seed);
        let (zone, rules) = (band(&mut rng), rules(&mut rng, &[Update::Add(1)]));
        let one_by_one =
            std::iter::successors(zone.after(&rules, false), |zone| zone.after(&rules, false));
        let (one_by_one, at_once) =
            (Vec::from_iter(one_by_one.map(Some)), zone.after(&rules, true));
        for point in points() {
            assert_eq!(
                has(&at_once, point),
                one_by_one.iter().any(|zone| has(zone, point)),
                "{zone:?} {rules:?}"
            );
        }
    }
}

#[test]
fn extrapolation_adds_only_points_that_a_member_simulates() {
    for seed in 0..150 {
        let mut rng = TestRng::new(seed);
        let zone = band(&mut rng);
        let constants = [(); 2]
            .map(|()| Constants { lower: rng.below(8) as i64, upper: rng.below(8) as i64 - 1 });
        let mut wider = zone.clone();
        wider.extrapolate(&constants);
        assert!(wider.includes(&zone));
        let (zone, wider) = (Some(zone), Some(wider));
        let members = Vec::from_iter(points().filter(|&point| has(&zone, point)));
        for added in points().filter(|&point| has(&wider, point)) {
            let simulates = |member: &[i64; 2]| {
                member.iter().zip(added).zip(constants).all(
                    |((&member, added), Constants { lower, upper })| {
                        (member >= added || member >= lower) && (member <= added || added > upper)
                    },
                )
            };
            assert!(members.iter().any(simulates), "{zone:?} {constants:?} {added:?}");
        }
    }
}
