//! A run as a test: a log with the inputs, and the signals and nodes that are expected.

use std::collections::BTreeSet;

use crate::model::code::Word;
use crate::model::controller::{Controller, Role, TURN_TITLE, own_title};
use crate::model::log::{Cell, LogColumn, Observable};
use crate::model::semantics::{NetworkRun, Semantics, State};
use crate::model::{Network, StepInputs};

const MOST_ROWS: u64 = 1_000_000;

pub struct TestLog {
    pub titles: Vec<String>,
    /// By column. They are empty for numbers.
    pub value_names: Vec<Vec<String>>,
    /// Each with its step. One stands where something changes, and one at the end.
    pub rows: Vec<(u64, Vec<Cell>)>,
}

fn role_of(controller: Option<&Controller>, observable: Observable) -> Role {
    match (controller, observable) {
        (Some(controller), Observable::Slot(slot)) => {
            controller.roles[controller.model.extension.position_of_slot(slot)]
        }
        _ => Role::Absent,
    }
}

/// A test of firmware also has the variables that it is given, and those that it keeps.
fn columns_of(model: &Network, controller: Option<&Controller>) -> Vec<LogColumn> {
    let mut columns = model.log_columns();
    columns.retain(|column| match column.observable {
        // Without the variable `step`, the column of the steps would be taken for it.
        slot @ Observable::Slot(_) => {
            !matches!(role_of(controller, slot), Role::Absent | Role::Table)
                || column.name == "step"
        }
        other => !matches!(other, Observable::Delay(_)),
    });
    columns
}

fn cells(
    model: &Network,
    columns: &[LogColumn],
    state: &State,
    inputs: Option<&StepInputs>,
) -> Vec<Cell> {
    let present = BTreeSet::from_iter(
        Semantics::new(model)
            .configuration(state, inputs.unwrap_or(&StepInputs::default()))
            .present_signals(),
    );
    let cell = |column: &LogColumn| match column.observable {
        Observable::Input(signal) => inputs.map(|_| present.contains(&signal).into()),
        Observable::TypedInput(input) => inputs.map(|inputs| {
            inputs.values.get(input).copied().unwrap_or(model.extension.inputs[input].ends[0])
        }),
        Observable::Signal(signal) => Some(present.contains(&signal).into()),
        Observable::Node(machine) => Some(state.nodes[machine.index()].index() as Word),
        Observable::Slot(slot) => Some(state.values[slot]),
        Observable::Delay(machine) => Some(state.waits[machine.index()]),
    };
    columns.iter().map(cell).collect()
}

/// What the firmware alone makes of a column that it shares. `own` has its slots.
fn own_cell(controller: &Controller, observable: Observable, state: &State, own: &State) -> Cell {
    Some(match observable {
        Observable::Slot(slot) => own.values[slot],
        Observable::Input(signal) | Observable::Signal(signal) => {
            let mut machines = controller.own_machines();
            machines
                .any(|(id, machine)| machine.nodes[state.nodes[id.index()]].emits.contains(&signal))
                .into()
        }
        _ => return None,
    })
}

impl TestLog {
    /// With a `controller`, it is a test of that as firmware.
    pub fn of(
        model: &Network,
        controller: Option<&Controller>,
        run: &NetworkRun,
    ) -> Result<TestLog, String> {
        let (columns, taking_turns) =
            (columns_of(model, controller), controller.filter(|_| model.extension.is_interleaved));
        let (mut rows, mut step) = (Vec::<(u64, Vec<Cell>)>::new(), 0);
        let shared = Vec::from_iter(columns.iter().filter(|column| {
            controller.is_some_and(|controller| controller.shares(column.observable))
        }));
        let step_before = |entry: usize, further: u64| match further {
            0 => entry
                .checked_sub(1)
                .map(|earlier| (earlier, run.repeats.get(earlier).map_or(0, |steps| steps - 1))),
            _ => Some((entry, further - 1)),
        };
        for (entry, state) in run.states.iter().enumerate() {
            let (inputs, steps, next) = (
                run.inputs.get(entry),
                run.repeats.get(entry).copied().unwrap_or(1),
                run.states.get(entry + 1),
            );
            let counts = |column: &&LogColumn| matches!(column.observable, Observable::Slot(slot) if next.is_some_and(|next| next.values[slot] != state.values[slot]));
            // A variable of the firmware that counts through a wait is checked at the wait's ends only.
            let is_skipped = |column: &LogColumn| {
                steps > 1
                    && counts(&column)
                    && role_of(controller, column.observable) == Role::State
            };
            let counter = columns.iter().filter(|column| !is_skipped(column)).find(counts);
            if let Some(counter) = counter.filter(|_| rows.len() as u64 + steps > MOST_ROWS) {
                return Err(format!(
                    "a log would have over {MOST_ROWS} rows, since the firmware is given `{}`, which changes in every step",
                    counter.name
                ));
            }
            let turn = taking_turns.map(|controller| {
                inputs.map(|inputs| {
                    controller.turn_between(state, inputs, &run.state_within(model, entry, 1))
                        as Word
                })
            });
            for further in 0..if counter.is_some() { steps } else { steps.min(2) } {
                let here = run.state_within(model, entry, further);
                let mut row = cells(model, &columns, &here, inputs);
                row.iter_mut()
                    .zip(&columns)
                    .filter(|(_, column)| further > 0 && is_skipped(column))
                    .for_each(|(cell, _)| *cell = None);
                if let Some(controller) = controller.filter(|_| !shared.is_empty()) {
                    let own =
                        step_before(entry, further).map_or(here.clone(), |(entry, further)| {
                            controller.own_result(
                                &run.state_within(model, entry, further),
                                &run.inputs[entry],
                                &here,
                            )
                        });
                    row.extend(
                        shared
                            .iter()
                            .map(|column| own_cell(controller, column.observable, &here, &own)),
                    );
                }
                row.extend(turn);
                if next.is_none() || rows.last().is_none_or(|last| last.1 != row) {
                    rows.push((step + further, row));
                }
            }
            step += steps;
        }
        let turns = taking_turns.map(|controller| (TURN_TITLE.to_owned(), controller.turn_names()));
        let own = Vec::from_iter(
            shared.iter().map(|column| (own_title(&column.name), column.value_names.clone())),
        );
        let (titles, value_names) = columns
            .into_iter()
            .map(|column| (column.name, column.value_names))
            .chain(own)
            .chain(turns)
            .unzip();
        Ok(TestLog { titles, value_names, rows })
    }
}
