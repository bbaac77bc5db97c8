//! `conform` and `cover` against sets of states by the reference semantics, on seeded random models.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;

use super::explicit::project_with_ranges;
use super::random::TestRng;
use super::random_timers::timed_project;
use super::{extended, machines_of, seeds};
use crate::base::Sources;
use crate::base::limits::Limits;
use crate::check::coverage::{CoverError, cover};
use crate::check::test_log::TestLog;
use crate::check::{ConformRequest, ConformingModel, Engines, Options, check_explicitly};
use crate::engine::explicit::{ExplicitSettings, Rules};
use crate::model::log::{Cell, LogColumn, Observable};
use crate::model::semantics::{Semantics, State};
use crate::model::{Machine, Network, NodeId, StepInputs, Verdict};

const MOST_STATES: usize = 150;

fn model_of(seed: u64) -> (String, Network, Sources) {
    let text = [extended::project, timed_project, project_with_ranges][seed as usize % 3](seed);
    // A wide range that starts late lets the tracker jump, and then draw the delay late.
    let text = if seed.is_multiple_of(2) {
        text.replace(r#"delay="2""#, r#"delay="11..15""#)
    } else {
        text
    };
    let (model, sources) = machines_of(&text);
    (text, model, sources)
}

fn value(model: &Network, column: &LogColumn, state: &State, inputs: &StepInputs) -> i64 {
    match column.observable {
        Observable::Input(signal) | Observable::Signal(signal) => {
            let emits =
                |(machine, &node): (&Machine, &NodeId)| machine.nodes[node].emits.contains(&signal);
            (inputs.raised.contains(&signal) || model.machines.iter().zip(&state.nodes).any(emits))
                .into()
        }
        Observable::TypedInput(input) => inputs.values[input],
        Observable::Node(machine) => state.nodes[machine.index()].index() as i64,
        Observable::Slot(slot) => state.values[slot],
        Observable::Delay(machine) => state.waits[machine.index()],
    }
}

/// A row for each step of a run whose inputs change now and then.
fn true_log(
    model: &Network,
    columns: &[LogColumn],
    steps: usize,
    rng: &mut TestRng,
) -> Vec<Vec<Cell>> {
    let (semantics, every_input, mut rows) =
        (Semantics::new(model), extended::every_input(model), Vec::new());
    let (mut state, mut inputs) =
        (rng.one_of(&semantics.initial().list()), rng.one_of(&every_input));
    for _ in 0..steps {
        let transitions = semantics.transitions(&state, &inputs);
        if !transitions.is_empty() {
            rows.push(
                columns.iter().map(|column| Some(value(model, column, &state, &inputs))).collect(),
            );
            state = transitions[rng.below(transitions.len())].target.clone();
        }
        if transitions.is_empty() || rng.one_in(16) {
            inputs = rng.one_of(&every_input);
        }
    }
    rows
}

/// The first step that no run explains. The outer `None` is for a set that is too large.
fn first_unexplained(
    model: &Network,
    columns: &[LogColumn],
    rows: &[Vec<Cell>],
    tolerance: usize,
) -> Option<Option<usize>> {
    let (semantics, every_input) = (Semantics::new(model), extended::every_input(model));
    let changes = |column: usize| {
        Vec::from_iter(
            (0..rows.len())
                .filter(|&step| step == 0 || rows[step][column] != rows[step - 1][column]),
        )
    };
    let changes = Vec::from_iter((0..columns.len()).map(changes));
    let mut runs = HashSet::<_>::from_iter(
        semantics.initial().list().into_iter().map(|state| (state, vec![0; columns.len()])),
    );
    for step in 0.. {
        let mut next = HashSet::new();
        for ((state, made), inputs) in
            runs.iter().flat_map(|run| every_input.iter().map(move |inputs| (run, inputs)))
        {
            let mut ways = vec![Vec::new()];
            for (position, (column, changes)) in columns.iter().zip(&changes).enumerate() {
                let (own, coming) = (made[position], changes.get(made[position] + 1));
                let stays = coming.is_none_or(|&coming| coming + tolerance > step).then_some(own);
                let moves = coming
                    .filter(|&&coming| step > 0 && coming <= step + tolerance)
                    .map(|_| own + 1);
                let fits = |&made: &usize| {
                    rows[changes[made]][position]
                        .is_none_or(|logged| logged == value(model, column, state, inputs))
                };
                let options = Vec::from_iter(stays.into_iter().chain(moves).filter(fits));
                ways = ways
                    .iter()
                    .flat_map(|way| options.iter().map(move |&made| [&way[..], &[made]].concat()))
                    .collect();
            }
            for transition in
                if ways.is_empty() { Vec::new() } else { semantics.transitions(state, inputs) }
            {
                next.extend(ways.iter().map(|way| (transition.target.clone(), way.clone())));
            }
        }
        runs = Some(next).filter(|next| next.len() <= MOST_STATES)?;
        let is_complete = |(_, made): &(State, Vec<usize>)| {
            made.iter().zip(&changes).all(|(made, changes)| made + 1 == changes.len())
        };
        if runs.is_empty() || step + 1 + tolerance >= rows.len() && runs.iter().any(is_complete) {
            return Some(runs.is_empty().then_some(step));
        }
    }
    None
}

/// The step and the row that `conform` rejects, for rows that each have their step.
fn conform(
    model: &Network,
    sources: &Sources,
    columns: &[LogColumn],
    rows: &[(u64, Vec<Cell>)],
    has_steps: bool,
    tolerance: u64,
) -> Option<[u64; 2]> {
    let (folder, rules) = (tempfile::tempdir().unwrap(), Rules::of(model).unwrap());
    let line = |first: String, cells: Vec<String>| [first].into_iter().chain(cells).collect();
    let titles = line(
        if has_steps { "step" } else { "remark" }.to_owned(),
        columns.iter().map(|column| column.name.clone()).collect(),
    );
    let row = |(step, cells): &(u64, Vec<Cell>)| {
        line(
            step.to_string(),
            columns
                .iter()
                .zip(cells)
                .map(|(column, cell)| cell.map(|value| column.text(value)).unwrap_or_default())
                .collect(),
        )
    };
    let (path, table) = (
        folder.path().join("log.csv"),
        Vec::from_iter([titles].into_iter().chain(rows.iter().map(row))),
    );
    std::fs::write(&path, crate::report::spreadsheet::csv_text(&table)).unwrap();
    let conforming = ConformingModel {
        file: String::new(),
        sources,
        rules: &rules,
        columns: model.log_columns(),
    };
    let outcome = conforming.check(
        &path,
        &ConformRequest { tolerance, ..ConformRequest::default() },
        &Limits::default(),
    );
    let [answer] = &outcome.answers[..] else { panic!("{:?}", outcome.notices) };
    assert_eq!(
        answer.verdict,
        if answer.mismatch.is_some() { Verdict::Fails } else { Verdict::Holds }
    );
    answer.mismatch.as_ref().map(|mismatch| [mismatch.step, mismatch.row])
}

/// Whether the log conforms, if it was compared.
fn compare_on_a_log(seed: u64, variant: usize) -> Option<bool> {
    let ((text, model, sources), mut rng) =
        (model_of(seed), TestRng::new(seed * 8 + variant as u64));
    let (mut columns, tolerance) =
        (model.log_columns(), if variant == 3 { 1 + rng.below(2) } else { 0 });
    let is_input = |column: &LogColumn| {
        matches!(column.observable, Observable::Input(_) | Observable::TypedInput(_))
    };
    columns.retain(|column| {
        variant == 0 || if is_input(column) { !rng.one_in(5) } else { rng.one_in(3) }
    });
    let mut rows = true_log(&model, &columns, [20, 70, 70, 24][variant], &mut rng);
    (rows.len() > 1 && !columns.is_empty()).then_some(())?;
    let (column, first) = (rng.below(columns.len()), 1 + rng.below(rows.len() - 1));
    rows.iter_mut()
        .skip(first)
        .take(rng.below(12) * usize::from(variant == 1))
        .for_each(|row| row[column] = None);
    if !rng.one_in(3) {
        let (column, first) = (rng.below(columns.len()), rng.below(rows.len()));
        let other = rows[rng.below(rows.len())][column]
            .filter(|_| rng.one_in(2))
            .unwrap_or(rng.below(2) as i64);
        rows.iter_mut()
            .skip(first)
            .take(rng.one_of(&[1, 1, 2, 30]))
            .for_each(|row| row[column] = Some(other));
    }
    let expected = first_unexplained(&model, &columns, &rows, tolerance)?;
    let has_steps = rng.one_in(2);
    let is_listed = |&step: &usize| {
        !has_steps || step == 0 || step + 1 == rows.len() || rows[step] != rows[step - 1]
    };
    let listed = Vec::from_iter(
        (0..rows.len()).filter(is_listed).map(|step| (step as u64, rows[step].clone())),
    );
    let found = conform(&model, &sources, &columns, &listed, has_steps, tolerance as u64);
    assert_eq!(
        found.map(|[step, _]| step as usize),
        expected,
        "seed {seed}, {variant}: {columns:?}\n{listed:?}\n{text}"
    );
    if let Some([step, row]) = found.filter(|_| tolerance == 0) {
        assert_eq!(
            row as usize + 1,
            listed.partition_point(|listed| listed.0 <= step),
            "seed {seed}"
        );
    }
    Some(expected.is_none())
}

#[test]
fn conform_has_the_verdict_and_the_row_of_the_reference() {
    let of_seed = |seed: u64| {
        (0..4).filter_map(move |variant| Some((variant, compare_on_a_log(seed, variant)?)))
    };
    let verdicts: Vec<(usize, bool)> = seeds(120).into_par_iter().flat_map_iter(of_seed).collect();
    for kind in (0..4).flat_map(|variant| [(variant, false), (variant, true)]) {
        assert!(verdicts.iter().filter(|&&found| found == kind).count() > 5, "{kind:?}");
    }
}

/// Whether some edge cannot be taken, if the model was small enough.
fn compare_coverage(seed: u64) -> Option<bool> {
    let (text, model, sources) = model_of(seed);
    let (semantics, every_input) = (Semantics::new(&model), extended::every_input(&model));
    let (mut pending, mut seen, mut taken) =
        (semantics.initial().list(), HashSet::new(), BTreeSet::new());
    while let Some(state) = pending.pop() {
        (seen.len() < 4 * MOST_STATES).then_some(())?;
        let is_new = seen.insert(state.clone());
        for step in every_input
            .iter()
            .filter(|_| is_new)
            .flat_map(|inputs| semantics.transitions(&state, inputs))
            .filter(|step| !step.is_fault)
        {
            for ((id, &node), edge) in model.machine_ids().zip(&state.nodes).zip(step.edges) {
                taken.extend(
                    edge.map(|edge| {
                        (id, node, model.machines[id].nodes[node].drawn_position(edge))
                    }),
                );
            }
            pending.push(step.target);
        }
    }
    let (limits, options) = (Limits::default(), Options::plain(Engines::only(Vec::new())));
    let check = |named: Network| {
        check_explicitly(&named, &sources, ExplicitSettings::default(), &options, &limits).unwrap()
    };
    let covered = match cover(
        &Rules::of(&model).unwrap(),
        &Vec::from_iter(model.machine_ids()),
        &check,
        &limits,
    ) {
        Ok(covered) => covered,
        // No inputs meet the assumptions in some state.
        Err(CoverError::Refused(_)) if !model.assumptions.is_empty() => return None,
        Err(_) => panic!("seed {seed}:\n{text}"),
    };
    assert_eq!(
        covered.coverage.covered,
        taken.len(),
        "seed {seed}: {:?}\n{text}",
        covered.coverage
    );
    assert!(
        covered.unknown.is_none_or(|unknown| unknown.reason.unwrap().contains("fault")),
        "seed {seed}"
    );
    for run in &covered.runs {
        let (log, mut columns) = (TestLog::of(&model, None, run).unwrap(), model.log_columns());
        columns.retain(|column| log.titles.contains(&column.name));
        assert_eq!(
            conform(&model, &sources, &columns, &log.rows, true, 0),
            None,
            "seed {seed}:\n{text}"
        );
    }
    Some(!covered.coverage.never_taken.is_empty())
}

#[test]
fn cover_takes_the_edges_that_the_reference_can_take_and_its_logs_conform() {
    let have_dead_edges: Vec<bool> =
        seeds(90).into_par_iter().filter_map(compare_coverage).collect();
    assert!(
        have_dead_edges.len() > 30
            && have_dead_edges.contains(&true)
            && have_dead_edges.contains(&false)
    );
}
