//! Seeded random models and formulas, checked by the engine and by a plain explicit oracle.
//!
//! `CSMV_SEEDS=20000 cargo test crosscheck` runs more of them than the default.

mod listing;
mod machines;
mod oracle;
pub mod random;

use rand::seq::SliceRandom;
use random::Dice;

use crate::bdd::Tuning;
use crate::check::{Options, Outcome, Subject, check};
use crate::limits::Limits;
use crate::symbolic::{Order, Unit};

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("CSMV_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// The default, and settings that force on a small model each thing that a large one would meet.
fn settings(subject: Subject<'_>, seed: u64) -> Vec<Options<'static>> {
    let mut dice = Dice::new(seed);
    let mut shuffled = || {
        let units = (0..subject.system.state_bits())
            .map(Unit::State)
            .chain((0..subject.system.input_bits()).map(Unit::Input));
        let mut blocks: Vec<Vec<Unit>> = units.map(|unit| vec![unit]).collect();
        blocks.shuffle(&mut dice.0);
        Some(Order { blocks })
    };
    let cramped = Tuning { poll_interval: 3, first_collection: 8, first_reordering: 4 };
    let usual = Options { count: true, depth: true, ..Options::default() };
    vec![
        usual.clone(),
        Options { order: shuffled(), first_instalment: 0, ..usual.clone() },
        Options { order: shuffled(), first_instalment: seed % 50, tuning: cramped, ..usual },
    ]
}

/// Checks under every setting. All must give the same answers, down to the traces.
fn check_every_way(subject: Subject<'_>, seed: u64) -> Outcome {
    let mut outcomes = settings(subject, seed)
        .into_iter()
        .map(|options| check(subject, &options, &Limits::default()));
    let first = outcomes.next().unwrap();
    let comparable =
        |outcome: &Outcome| format!("{:#?}", (&outcome.size, &outcome.answers, &outcome.notices));
    for (setting, other) in outcomes.enumerate() {
        assert_eq!(comparable(&first), comparable(&other), "seed {seed}, setting {}", setting + 1);
    }
    first
}
