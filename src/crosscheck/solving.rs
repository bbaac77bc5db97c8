//! `solve` against `simulate`, on seeded random models with every kind of time, schedule and measure.

use std::fmt::Write;

use rayon::prelude::*;

use super::random::TestRng;
use super::random_protocols::network_of_csm;
use super::seeds;
use crate::base::limits::Limits;
use crate::model::{Network, Settings};
use crate::simulate::{Experiment, simulate};
use crate::solve::{Refusal, Solution, SolveRequest, solve};

fn model_text(seed: u64) -> String {
    let mut rng = TestRng::new(seed);
    let (is_continuous, is_interleaved) = (seed.is_multiple_of(3), seed.is_multiple_of(2));
    let has_clocks = !is_continuous && rng.one_in(4);
    let pick = |is_on: bool, word: &'static str| if is_on { word } else { "" };
    let mut text = format!(
        "system m {} {}\ndeadlock check false\n",
        pick(is_continuous, "continuous"),
        pick(is_interleaved, "interleaved")
    );
    text += rng.one_of(match is_continuous {
        true => &["input go every exponential(0.7)\n", "input go every erlang(2, 3)\n"][..],
        false if has_clocks => &["input go probability 0.3\n"],
        false => &[
            "input go probability 0.3\n",
            "input go every 3\n",
            "input go every 2..4\n",
            "input go every geometric(0.4)\n",
            "input go probability 0.6\nassume !go || !b0\n",
        ],
    });
    let has_channel = is_interleaved && rng.one_in(3);
    text += pick(has_channel, "chan c\n");
    for number in 0..2 {
        let delays: &[&str] = match is_continuous {
            true => &[
                "delay exponential(2)",
                "delay erlang(2, 3)",
                "delay exponential(1 + x)",
                "delay 0.5 * exponential(1)",
            ],
            false if has_clocks => &["", "invariant t <= 2"],
            false => &[
                "",
                "delay 4",
                "delay 1..3",
                "delay geometric(0.5)",
                "delay 1 + x",
                "delay uniform(0.5, 2.2)",
            ],
        };
        let guards = [
            "",
            "",
            "when go",
            "when !go",
            "when b0",
            "when !b1",
            "when x < 2",
            "when go || x == 0",
        ];
        let actions = [
            "",
            "x = (x + 1) % 3;",
            "x = randint(0, 2);",
            "if (bernoulli(0.25)) x = 0;",
            "total += x;",
            "total++;",
        ];
        let [first, second] = [0, 1].map(|_| rng.one_of(delays));
        let clock = pick(has_clocks, "clock t\n");
        _ = writeln!(
            text,
            "machine M{number} {{\nvar x: 0..2\nvar total: int\n{clock}node A {first}\nnode B emits b{number} {second}"
        );
        for (position, ends) in ["A -> B", "B -> A", rng.one_of(&["A -> A", "B -> B", "A -> B"])]
            .into_iter()
            .enumerate()
        {
            let must_leave = has_clocks && position < 2;
            let guard = if must_leave { "" } else { rng.one_of(&guards) };
            let weight = rng.one_of(&["", "", "weight 3", "weight 1 + x"]);
            let can_interrupt =
                !has_clocks && !first.is_empty() && !second.is_empty() && guard == "when go";
            let extra = match has_channel && position == 2 {
                true => ["send c", "receive c"][number],
                false => pick(can_interrupt && rng.one_in(2), "interrupt"),
            };
            let weight = if extra.ends_with(" c") { "" } else { weight };
            _ = writeln!(
                text,
                "e{position}: {ends} {guard} {extra} {weight} do {{ {} {} }}",
                rng.one_of(&actions),
                pick(has_clocks, "t = 0;")
            );
        }
        text += "}\n";
    }
    let conditions =
        ["b0", "b1", "(b0 && b1)", "(M0.x == 1)", "(go && !b1)", "(b0 || M1.x == 2)", "M0.e0"];
    let shapes = [
        "probability F[0..3] #",
        "probability # U[2..5] #",
        "probability G[1..4] !#",
        "average #",
        "average M0.x - M1.x",
        "rate #",
        "count #",
        "count M0.total",
        "time-to #",
    ];
    for (number, shape) in shapes.into_iter().enumerate() {
        let filled =
            String::from_iter(shape.chars().map(|c| {
                if c == '#' { rng.one_of(&conditions).to_owned() } else { c.to_string() }
            }));
        _ = writeln!(text, "measure m{number}: {filled}");
    }
    text
}

fn solved(model: &Network, text: &str, free: &[&str]) -> Solution {
    let request =
        SolveRequest { free: free.iter().map(|&name| name.to_owned()).collect(), precision: 1e-6 };
    match solve(model, &request, &Limits::default(), &|_| {}) {
        Ok(solution) => solution,
        Err(Refusal::Error { message, .. }) => panic!("{message}\n{text}"),
        Err(Refusal::Stopped(stop)) => panic!("{stop}\n{text}"),
    }
}

/// For each measure that varies between runs, whether its interval covers the solution.
fn coverage(seed: u64) -> Vec<bool> {
    let text = model_text(seed);
    let model = network_of_csm(&text).0;
    let solution = solved(&model, &text, &[]);
    let estimates = |runs: u64, until: f64, warmup: f64| {
        let settings = Settings {
            runs: Some(runs),
            until: Some(until),
            warmup: Some(warmup),
            seed: Some(seed),
        };
        simulate(
            &model,
            &Experiment::new(&model, settings, 0).unwrap(),
            &Limits::default(),
            &|_, _| {},
        )
        .estimates
    };
    let (short, long) = (estimates(500, 7.0, 0.0), estimates(100, 420.0, 180.0));
    let mut covered = Vec::new();
    for (number, measure) in solution.measures.iter().enumerate() {
        let estimate = if number < 3 { &short[number] } else { &long[number] };
        let value =
            measure.values[0].mean().unwrap_or_else(|| panic!("seed {seed}: {measure:?}\n{text}"));
        let Some(mean) = estimate.mean.filter(|_| estimate.missed == 0 && value.is_finite()) else {
            assert!(value > 30.0, "seed {seed}: {measure:?} {estimate:?}\n{text}");
            continue;
        };
        let [low, high] = estimate.interval.unwrap_or([mean; 2]);
        // A run of finite length can be off by a part of a period.
        let allowed = 1.5 * (high - low) + if number < 3 { 1e-9 } else { 0.03 };
        assert!((mean - value).abs() <= allowed, "seed {seed}: {measure:?} {estimate:?}\n{text}");
        covered.extend(
            (number < 3 && value > 0.02 && value < 0.98).then_some(low <= value && value <= high),
        );
    }
    covered
}

#[test]
fn the_intervals_of_a_simulation_cover_the_solution_as_often_as_they_claim() {
    let covered: Vec<bool> = seeds(120).into_par_iter().flat_map_iter(coverage).collect();
    let share =
        covered.iter().filter(|&&is_covered| is_covered).count() as f64 / covered.len() as f64;
    assert!(covered.len() > 100 && (0.9..0.995).contains(&share), "{share} of {}", covered.len());
}

#[test]
fn chance_lies_between_the_adversaries() {
    let is_apart = |seed: u64| {
        let (text, mut rng) = (model_text(seed), TestRng::new(seed));
        let model = network_of_csm(&text).0;
        let kinds = [
            Some("M0.A"),
            Some("M1"),
            model.extension.is_interleaved.then_some("schedule"),
            text.contains("go probability").then_some("inputs"),
        ];
        let free =
            Vec::from_iter(kinds.into_iter().flatten().filter(|_| !rng.one_in(3)).chain(["M0.B"]));
        let [chain, game] = [&[][..], &free].map(|free| solved(&model, &text, free));
        let pairs = chain.measures.iter().zip(&game.measures);
        let apart = pairs.filter(|(by_chance, free)| {
            let [[low, high], least, greatest] =
                [&by_chance.values[0], &free.values[0], &free.values[1]].map(|value| value.range());
            assert!(
                least[0] <= high && low <= greatest[1],
                "seed {seed}: {by_chance:?} {free:?}\n{text}"
            );
            least[1] < greatest[0]
        });
        apart.count()
    };
    assert!(seeds(48).into_par_iter().map(is_apart).sum::<usize>() > 40);
}

#[test]
fn a_measure_has_the_same_value_on_its_cone_as_on_the_whole_model() {
    let smaller_cones = |seed: u64| {
        let text = model_text(seed) + "measure all: average b0 && b1 && go\n";
        let mut model = network_of_csm(&text).0;
        let (whole, measures) = (solved(&model, &text, &[]), model.extension.measures.clone());
        let smaller = measures.into_iter().zip(&whole.measures).filter(|(measure, expected)| {
            model.extension.measures = vec![measure.clone()];
            let alone = solved(&model, &text, &[]);
            let [[low, high], [least, most]] =
                [&alone.measures[0], expected].map(|solved| solved.values[0].range());
            assert!(low <= most && least <= high, "seed {seed}: {alone:?} {expected:?}\n{text}");
            alone.size.unwrap()[0] * 2 < whole.size.unwrap()[0]
        });
        smaller.count()
    };
    assert!(seeds(60).into_par_iter().map(smaller_cones).sum::<usize>() > 20);
}

/// The adversary here has no choice to make, but random times are kept from it by their hazards.
#[test]
fn hiding_a_random_time_keeps_its_distribution() {
    seeds(40).into_par_iter().filter(|seed| seed % 3 != 0).for_each(|seed| {
        let text = model_text(seed) + "machine Idle { node Rest }\n";
        let model = network_of_csm(&text).0;
        let [shown, hidden] = [&[][..], &["Idle"]].map(|free| solved(&model, &text, free));
        for pair in shown.measures.iter().zip(&hidden.measures) {
            let [[low, high], [least, most]] =
                [pair.0, pair.1].map(|solved| solved.values[0].range());
            assert!(
                low <= most && least <= high && pair.1.values[0].reason.is_none(),
                "seed {seed}: {pair:?}\n{text}"
            );
        }
    });
}
