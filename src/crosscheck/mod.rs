//! Seeded random models and formulas, checked by the engine and by a plain explicit oracle.
//!
//! `CSMV_SEEDS=20000 cargo test crosscheck` runs more of them than the default, and
//! `CSMV_SEEDS=20000..40000` the next ones.

mod clocks;
mod comparison;
mod diagrams;
mod distances;
pub mod dve;
mod dve_expressions;
mod events;
mod every_engine;
mod explanations;
pub mod explicit;
mod export;
pub mod extended;
mod findings;
mod firmware;
pub mod fuzz;
mod games;
mod generated_c;
mod induction;
mod laws;
mod logs;
mod machines;
mod markov;
mod named_edges;
mod nets;
mod notations;
mod nusmv;
mod oracle;
mod past;
mod portfolio;
mod program_strategies;
mod programs;
mod quotients;
pub mod random;
mod random_interleavings;
mod random_lines;
mod random_nets;
mod random_protocols;
mod random_smv;
mod random_timers;
mod rational;
mod reduced_nets;
mod reduced_search;
mod reduction;
mod reference_graph;
mod rendezvous;
mod shown_values;
mod slicing;
mod solving;
mod spelling;
mod statecharts;
mod stretches;
mod symmetry;
mod timed_automata;
mod typed_inputs;
mod value_types;
mod zones;

use rand::seq::SliceRandom;
use random::TestRng;

use crate::base::limits::Limits;
use crate::check::{Engines, Notice, Options, Outcome, PropertyResult, Subject, check};
use crate::engine::bdd::package::{Method, Tuning};
use crate::engine::bdd::{Arrangement, Order, OrderedBit, Strategy};
use crate::engine::portfolio::Schedule;
use crate::import::{Format, smv};
use crate::lang::{Content, Origin, Overrides, Reading, cxl};
use crate::model::semantics::{ProgramReplay, Replay, replay_of};
use crate::system::{System, lower_machines, lower_program};

pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(wanted) = std::env::var("CSMV_SEEDS") else { return 0..usual };
    let (first, end) = wanted.split_once("..").unwrap_or(("0", &wanted));
    first.parse().unwrap()..end.parse().unwrap()
}

fn options(strategies: Vec<Strategy>) -> Options<'static> {
    Options {
        count: true,
        depth: true,
        traces: true,
        witnesses: false,
        explain: false,
        engines: Engines::only(strategies),
        threads: 1,
        progress: None,
        on_undecided: None,
    }
}

/// CXL cannot say that steps take edges, so a project with this name is read so.
const STEPS_TAKE_EDGES: &str = "steps-take-edges";

/// `text` is CXL, or DVE if it has a `system async`.
pub fn machines_of(text: &str) -> (crate::model::Network, crate::base::Sources) {
    let read = if text.contains("system async") { crate::import::dve::read } else { cxl::read };
    let reading = read(Origin::Text(text), &Overrides::default());
    let Content::Machines(mut model) = reading.content else {
        panic!(
            "{text}\n{:?}",
            reading.diagnostics.iter().map(|diagnostic| &diagnostic.message).collect::<Vec<_>>()
        )
    };
    model.extension.steps_take_edges |= model.name == STEPS_TAKE_EDGES;
    (model, reading.sources)
}

/// Reads and checks a model in the usual way.
pub fn check_text(format: Format, text: &str) -> Outcome {
    let read = if format == Format::Cxl { cxl::read } else { smv::read };
    check_reading(read(Origin::Text(text), &Overrides::default()))
}

fn check_reading(reading: Reading) -> Outcome {
    let run = |system: System, model: &(dyn Replay + Sync)| {
        check(
            Subject { system: &system, model, sources: &reading.sources },
            &Options { engines: Engines::usual(&system, None, true), ..options(Vec::new()) },
            &Limits::default(),
        )
    };
    let mut outcome = match &reading.content {
        Content::Machines(model) => run(lower_machines(model), &*replay_of(model)),
        Content::Program(program) => run(lower_program(program), &ProgramReplay { program }),
        Content::Library | Content::Invalid => Outcome::default(),
    };
    outcome.notices.extend(reading.diagnostics.into_iter().map(Notice::from));
    outcome
}

/// The default, and settings that force on a small model each thing that a large one would meet.
fn settings(subject: Subject<'_>, seed: u64) -> Vec<Options<'static>> {
    let mut rng = TestRng::new(seed);
    let mut shuffled = || {
        let units = (0..subject.system.state_bits())
            .map(OrderedBit::State)
            .chain((0..subject.system.input_bits()).map(OrderedBit::Input));
        let mut blocks: Vec<Vec<OrderedBit>> = units.map(|unit| vec![unit]).collect();
        blocks.shuffle(&mut rng.0);
        Arrangement::Given(Order { blocks })
    };
    let cramped = Tuning {
        poll_interval: 3,
        first_collection: 8,
        first_reordering: 4,
        sifting_percent: 1000,
        cluster_nodes: 6,
        ..Tuning::default()
    };
    let saturating = Strategy { first_round: 0, ..Strategy::first() };
    let later = |arrangement: Arrangement| Strategy {
        arrangement,
        schedule: Schedule { start: 20, ..Schedule::FIRST },
        ..saturating.clone()
    };
    let second = match seed % 3 {
        0 => Arrangement::DataFlow,
        _ => shuffled(),
    };
    let settings = [
        vec![Strategy::first()],
        vec![Strategy { arrangement: second, ..saturating.clone() }],
        vec![Strategy {
            arrangement: shuffled(),
            first_round: seed % 50,
            tuning: cramped,
            ..saturating.clone()
        }],
        match seed % 2 {
            0 => vec![Strategy {
                arrangement: shuffled(),
                method: Method::Stepwise,
                tuning: cramped,
                ..saturating.clone()
            }],
            _ if seed % 4 == 1 => {
                vec![Strategy { arrangement: Arrangement::Sequential, ..saturating.clone() }]
            }
            _ => {
                vec![Strategy::first(), later(Arrangement::Reversed), later(Arrangement::Declared)]
            }
        },
    ];
    settings.map(options).into()
}

/// Checks under every setting. All must give the same answers, down to the traces.
fn check_every_way(subject: Subject<'_>, seed: u64) -> Outcome {
    let mut outcomes = settings(subject, seed)
        .into_iter()
        .map(|options| check(subject, &options, &Limits::default()));
    let first = outcomes.next().unwrap();
    // The search for stuck machines has an allowance of work, which a cramped setting may use up.
    let ran_out = |outcome: &Outcome| {
        outcome
            .notices
            .iter()
            .any(|notice| notice.diagnostic.message.contains("not every machine was tried"))
    };
    for (setting, other) in outcomes.enumerate() {
        let with_notices = !ran_out(&first) && !ran_out(&other);
        let comparable = |outcome: &Outcome| {
            format!(
                "{:#?}",
                (&outcome.size, &outcome.answers, with_notices.then_some(&outcome.notices))
            )
        };
        assert_eq!(comparable(&first), comparable(&other), "seed {seed}, setting {}", setting + 1);
    }
    compare_backward(subject, seed, &first);
    slicing::compare(subject, seed, &first);
    first
}

/// A backward search gives up on a model that has something wrong with it, and counts nothing.
fn compare_backward(subject: Subject<'_>, seed: u64, forward: &Outcome) {
    let method = [Method::Saturation, Method::Stepwise][seed as usize % 2];
    let strategy = Strategy { is_backward: true, method, ..Strategy::first() };
    let options = Options { count: false, depth: false, ..options(vec![strategy]) };
    let backward = check(subject, &options, &Limits::default());
    let (system, is_sound) =
        (subject.system, forward.notices.is_empty() && subject.system.behaviour.fault.is_none());
    let is_simple = system.behaviour.assumptions.is_empty()
        && system.fairness.declared.is_empty()
        && !system.behaviour.may_block
        && system.specification.distances.is_empty();
    let quantifies =
        system.specification.claims.iter().any(|claim| claim.property.text.contains("where"));
    assert!(backward.stop.is_none() || !is_sound || !is_simple || quantifies, "seed {seed}");
    if backward.stop.is_none() {
        assert_eq!(backward.has_errors(), forward.has_errors(), "seed {seed}");
        let comparable = |outcome: &Outcome| -> Vec<_> {
            let gist = |answer: &PropertyResult| {
                let shortest = answer.counterexamples.first().map(|first| &first.trace);
                let steps =
                    shortest.map(|trace| trace.loop_to.is_none().then_some(trace.inputs.len()));
                (answer.verdict, answer.vacuous.clone(), answer.needs_fair_choice, steps)
            };
            outcome.answers.iter().map(gist).collect()
        };
        assert_eq!(comparable(&backward), comparable(forward), "seed {seed}");
    }
}
