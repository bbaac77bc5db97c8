//! The program that plays logs to firmware. `harness.c` has all of it that does not depend on the model.

use super::layout::{CType, Layout};
use crate::export::c::header::banner;
use crate::export::c::integer::Integer;
use crate::export::c::print::string;
use crate::model::code::{DataVariableId, Word};
use crate::model::controller::{Role, TURN_TITLE, own_title};
use crate::model::log::{LogColumn, Observable};

const PROGRAM: &str = include_str!("harness.c");

/// Where a column's value is in the program.
enum Binding {
    /// With the name of its type.
    Given(String, String),
    Expected(String),
    AtMost(String),
}

struct TestColumn {
    title: String,
    ends: [Word; 2],
    value_names: Vec<String>,
    binding: Binding,
}

impl Layout<'_> {
    /// None for a column that the firmware does not know, and two for a signal that it both gets and emits.
    fn bindings(&self, observable: Observable) -> Vec<Binding> {
        let (controller, symbols, environment) =
            (self.controller, &self.symbols, &self.environment);
        let given = |path: String, ty: CType| Binding::Given(path, self.type_name(ty));
        match observable {
            Observable::Input(signal) | Observable::Signal(signal) => {
                let (name, is_given) =
                    (&symbols.signals[signal.index()], controller.input_signals.contains(&signal));
                let is_only_source = !controller.model.signals[signal].is_input
                    && !controller.emitted_outside.contains(&signal);
                let output = (if is_only_source { Binding::Expected } else { Binding::AtMost })(
                    symbols.prefixed("$p_read_outputs(&harness_state).") + name,
                );
                is_given
                    .then(|| given(format!("harness_inputs.{name}"), CType::Bool))
                    .into_iter()
                    .chain(controller.output_signals.contains(&signal).then_some(output))
                    .collect()
            }
            Observable::TypedInput(input) => {
                Vec::from_iter(self.input_places.get(&input).map(|place| {
                    given(
                        format!(
                            "{}{}",
                            if place.is_sensed { "harness_sensed_" } else { "harness_inputs." },
                            place.path
                        ),
                        self.c_type(&place.ty),
                    )
                }))
            }
            Observable::Node(machine) => {
                let field = &symbols.machines[machine.index()].field;
                let own = controller
                    .machines
                    .contains(&machine)
                    .then(|| Binding::Expected(format!("harness_state.{field}")));
                let tested = || {
                    Binding::Given(
                        format!("harness_inputs.{environment}.{field}"),
                        format!("{}_{field}_node", symbols.prefix),
                    )
                };
                Vec::from_iter(
                    own.or_else(|| controller.tested_machines.contains(&machine).then(tested)),
                )
            }
            Observable::Slot(slot) => {
                let id = DataVariableId::from_index(self.extension.position_of_slot(slot));
                let (path, ty) = (
                    symbols.slot_in_state(id, slot - self.extension.variables[id].first_slot),
                    self.variable_type(id),
                );
                match controller.roles[id.index()] {
                    Role::Input => vec![given(format!("harness_inputs.{environment}.{path}"), ty)],
                    Role::Shared => vec![given(format!("harness_state.{path}"), ty)],
                    Role::State => vec![Binding::Expected(format!("harness_state.{path}"))],
                    Role::Absent | Role::Table => Vec::new(),
                }
            }
            Observable::Delay(machine) => Vec::from_iter(
                self.wait(machine)
                    .map(|(field, _)| Binding::Expected(format!("harness_state.{field}"))),
            ),
        }
    }

    /// Where the firmware has its own part of a signal or a variable that the environment has a part in too.
    fn own_place(&self, observable: Observable) -> Option<String> {
        let bindings = self.bindings(observable).into_iter();
        bindings.rev().find(|_| self.controller.shares(observable)).map(|binding| {
            let (Binding::Given(place, _) | Binding::Expected(place) | Binding::AtMost(place)) =
                binding;
            place
        })
    }

    fn test_columns(&self) -> Vec<TestColumn> {
        let (model, extension) = (&self.controller.model, self.extension);
        let ends = |column: &LogColumn| match column.observable {
            _ if column.is_bool => [0, 1],
            _ if !column.value_names.is_empty() => [0, column.value_names.len() as Word - 1],
            Observable::TypedInput(input) => extension.inputs[input].ends,
            Observable::Slot(slot) => [0, 1].map(|end| {
                extension.variable_at(slot).bounds[end].unwrap_or(Integer::INT64.ends()[end])
            }),
            _ => [0, Word::MAX],
        };
        let mut columns = Vec::new();
        for column in model.log_columns() {
            let bound = |binding: Binding| TestColumn {
                title: column.name.clone(),
                ends: ends(&column),
                value_names: column.value_names.clone(),
                binding,
            };
            columns.extend(self.bindings(column.observable).into_iter().map(bound));
            let own =
                self.own_place(column.observable).map(|place| bound(Binding::Expected(place)));
            columns.extend(own.map(|own| TestColumn { title: own_title(&column.name), ..own }));
        }
        columns.extend(self.turns.iter().map(|(ty, turns)| TestColumn {
            title: TURN_TITLE.to_owned(),
            ends: [0, turns.len() as Word - 1],
            value_names: self.controller.turn_names(),
            binding: Binding::Given("harness_turn".to_owned(), ty.clone()),
        }));
        columns
    }

    /// A command does nothing, and a sensor returns what the log has.
    fn stand_ins(&self) -> String {
        let mut text = String::new();
        for declared @ (external, name) in &self.externals {
            let (prototype, parameters) = self.prototype(declared);
            let body = match &external.returns {
                None => {
                    parameters.iter().map(|parameter| format!("    (void){parameter};\n")).collect()
                }
                Some(ty) => {
                    text += &format!(
                        "\nstatic {};\n",
                        self.symbols.types.declaration(
                            ty,
                            &format!("harness_sensed_last_{name}[{}]", external.inputs.len())
                        )
                    );
                    let digits = parameters.iter().zip(external.domains());
                    let position =
                        digits.fold("0".to_owned(), |row, (parameter, (least, count))| {
                            format!("({row}) * {count} + (long long){parameter} - {least}")
                        });
                    format!("    return harness_sensed_last_{name}[{position}];\n")
                }
            };
            text += &format!("\n{prototype}\n{{\n{body}}}\n");
        }
        text
    }

    pub fn harness(&self, header_name: &str) -> String {
        let (columns, listed) = (self.test_columns(), |names: &mut dyn Iterator<Item = &str>| {
            Vec::from_iter(names.map(string)).join(", ")
        });
        let (mut tables, [mut rows, mut puts, mut gets]) = (
            String::from_iter(
                self.turns.iter().map(|(ty, _)| format!("static {ty} harness_turn;\n")),
            ),
            <[String; 3]>::default(),
        );
        tables += &format!(
            "{}\nstatic const char *const harness_faults[] = {{{}}};\n",
            self.stand_ins(),
            listed(&mut self.faults().iter().map(|fault| fault.1))
        );
        let mut titles = Vec::from_iter(
            self.controller.model.log_columns().into_iter().map(|column| column.name),
        );
        titles.extend(
            columns
                .iter()
                .map(|column| column.title.clone())
                .filter(|title| title.starts_with('(')),
        );
        tables += &format!(
            "static const char *const harness_titles[] = {{{}, NULL}};\n",
            listed(&mut titles.iter().map(String::as_str))
        );
        for (position, TestColumn { title, ends, value_names, binding }) in
            columns.iter().enumerate()
        {
            let names = if value_names.is_empty() {
                "NULL".to_owned()
            } else {
                format!("harness_names_{position}")
            };
            if !value_names.is_empty() {
                tables += &format!(
                    "static const char *const {names}[] = {{{}}};\n",
                    listed(&mut value_names.iter().map(String::as_str))
                );
            }
            let (usage, cases, statement) = match binding {
                Binding::Given(place, ty) => {
                    ("HARNESS_GIVEN", &mut puts, format!("{place} = ({ty})value; break;"))
                }
                Binding::Expected(place) => {
                    ("HARNESS_EXPECTED", &mut gets, format!("return (long long){place};"))
                }
                Binding::AtMost(place) => {
                    ("HARNESS_AT_MOST", &mut gets, format!("return (long long){place};"))
                }
            };
            *cases += &format!("    case {position}: {statement}\n");
            let [low, high] = ends.map(|end| Integer::INT64.literal(end));
            rows += &format!("    {{{}, {usage}, {low}, {high}, {names}}},\n", string(title));
        }
        // A cell that fills this is longer than every name and number.
        let longest = columns
            .iter()
            .flat_map(|column| &column.value_names)
            .chain(&titles)
            .map(String::len)
            .max()
            .unwrap_or_default()
            + 32;
        let of_model = format!(
            "{tables}\nstatic const harness_column harness_columns[] = {{\n{rows}}};\n\n\
             static void harness_put(int column, long long value)\n{{\n    switch (column) {{\n{puts}    default: (void)value; break;\n    }}\n}}\n\n\
             static long long harness_get(int column)\n{{\n    switch (column) {{\n{gets}    default: return 0;\n    }}\n}}\n\n#define HARNESS_LONGEST_CELL {longest}"
        );
        let step = format!(
            "$p_step(&harness_state, &harness_inputs{})",
            if self.turns.is_some() { ", harness_turn" } else { "" }
        );
        let program =
            self.symbols.prefixed(&PROGRAM.replace("$step", &step)).replace("$model", &of_model);
        format!("{}\n#include \"{header_name}\"\n\n{program}", banner(&self.controller.model))
    }
}
