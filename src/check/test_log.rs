//! A run as a test: a log with the inputs, and the signals and nodes that are expected.

use std::collections::BTreeSet;

use crate::model::code::Word;
use crate::model::controller::{Controller, Role, TURN_TITLE};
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

/// Firmware is also given the variables that its environment writes.
fn columns_of(model: &Network, controller: Option<&Controller>) -> Vec<LogColumn> {
    let is_given = |slot: usize| {
        controller.is_some_and(|controller| {
            matches!(
                controller.roles[model.extension.position_of_slot(slot)],
                Role::Input | Role::Shared
            )
        })
    };
    let mut columns = model.log_columns();
    columns.retain(|column| match column.observable {
        // Without the variable `step`, the column of the steps would be taken for it.
        Observable::Slot(slot) => is_given(slot) || column.name == "step",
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
        for (entry, state) in run.states.iter().enumerate() {
            let (inputs, steps, next) = (
                run.inputs.get(entry),
                run.repeats.get(entry).copied().unwrap_or(1),
                run.states.get(entry + 1),
            );
            let counts = |column: &&LogColumn| matches!(column.observable, Observable::Slot(slot) if next.is_some_and(|next| next.values[slot] != state.values[slot]));
            let counter = columns.iter().find(counts);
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
            for further in 0..if counter.is_some() { steps } else { 1 } {
                let row = [
                    cells(model, &columns, &run.state_within(model, entry, further), inputs),
                    Vec::from_iter(turn),
                ]
                .concat();
                if next.is_none() || rows.last().is_none_or(|last| last.1 != row) {
                    rows.push((step + further, row));
                }
            }
            step += steps;
        }
        let turns = taking_turns.map(|controller| (TURN_TITLE.to_owned(), controller.turn_names()));
        let (titles, value_names) = columns
            .into_iter()
            .map(|column| (column.name, column.value_names))
            .chain(turns)
            .unzip();
        Ok(TestLog { titles, value_names, rows })
    }
}
