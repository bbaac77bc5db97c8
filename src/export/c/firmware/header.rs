//! The header of firmware: all that the rest of the program sees.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::layout::{CType, Layout, declared_type};
use crate::export::c::header::{framed, signal_fields};
use crate::export::c::print::{enumeration, field, inner_struct, structure};
use crate::model::MachineId;
use crate::model::code::DataVariableId;
use crate::model::controller::Role;
use crate::model::data_type::DataType;

const INTERFACE: &str = "
void $p_init($p_state *state);

/* Takes one step. After a fault its changes are dropped, and the machines go to their safe nodes. */
$p_fault $p_step($p_state *state, const $p_inputs *inputs$turn);

/* What the machines emit in a state. */
$p_outputs $p_read_outputs(const $p_state *state);

/* Does what a step does after a fault. A state that is outside its ranges starts anew first. */
void $safe($p_state *state);
";

fn has_part(whole: &DataType, part: &DataType) -> bool {
    whole == part
        || match whole {
            DataType::Record(record) => record.fields.iter().any(|field| has_part(&field.1, part)),
            DataType::Array(index, element) => has_part(index, part) || has_part(element, part),
            DataType::Queue(_, inner) | DataType::Set(inner) => has_part(inner, part),
            DataType::Scalar(..) | DataType::Enum(_) => false,
        }
}

/// In bits, where an enum is taken to be an `int`.
fn alignment(ty: CType) -> u32 {
    match ty {
        CType::Bool => 8,
        CType::Integer(integer) => integer.bits,
        CType::Enum(_) => 32,
        CType::Real => 64,
    }
}

impl Layout<'_> {
    /// The constants of the enum of faults, without their prefix, and their texts.
    pub fn faults(&self) -> Vec<(&'static str, &'static str)> {
        let faults = self
            .symbols
            .faults
            .iter()
            .copied()
            .filter(|(name, _)| !["BAD_DRAW", "BAD_CHOICE"].contains(name));
        faults.chain([("CORRUPT_STATE", "the state is outside its ranges")]).collect()
    }

    /// The declared variables with one of the `roles`, each by its first leaf.
    fn wholes(&self, roles: &[Role]) -> impl Iterator<Item = DataVariableId> {
        self.controller.variables(roles).into_iter().filter(|&id| {
            self.extension.variables[id].leaf_of.as_ref().is_none_or(|leaf| leaf.1 == 0)
        })
    }

    fn node_member(&self, id: MachineId) -> String {
        let name = &self.symbols.machines[id.index()].field;
        field(
            &format!("{}_{name}_node", self.symbols.prefix),
            name,
            None,
            &self.controller.model.machines[id].name,
        )
    }

    fn variable_member(&self, id: DataVariableId) -> String {
        let variable = &self.extension.variables[id];
        let written = variable.leaf_of.as_ref().map_or(&variable.name, |(whole, _)| &whole.name);
        let remark = if self.controller.roles[id.index()] == Role::Shared {
            ", which the environment writes too"
        } else {
            ""
        };
        self.symbols.types.member(
            &declared_type(variable),
            &self.symbols.variables[id.index()],
            &format!("{written}{remark}"),
        )
    }

    /// The widest come first, so that little is lost to padding.
    fn state_members(&self) -> Vec<String> {
        let mut members = Vec::new();
        for &id in &self.controller.machines {
            members.push((alignment(CType::Enum(0)), self.node_member(id)));
            members.extend(self.wait(id).map(|(name, ty)| {
                (alignment(ty), field(&self.type_name(ty), name, None, "steps that remain"))
            }));
        }
        for id in self.wholes(&[Role::State, Role::Shared]) {
            let leaves = declared_type(&self.extension.variables[id]).leaves();
            members.push((
                leaves
                    .iter()
                    .map(|leaf| alignment(self.c_type(&leaf.ty)))
                    .max()
                    .unwrap_or_default(),
                self.variable_member(id),
            ));
        }
        members.sort_by_key(|member| Reverse(member.0));
        members.into_iter().map(|member| member.1).collect()
    }

    fn input_members(&self) -> Vec<String> {
        let mut members = signal_fields(
            &self.controller.model,
            &self.symbols,
            self.controller.input_signals.iter().copied(),
        );
        members.extend(
            self.input_variables
                .iter()
                .map(|(whole, name)| self.symbols.types.member(&whole.ty, name, &whole.name)),
        );
        let nodes = self.controller.tested_machines.iter().map(|&id| self.node_member(id));
        let outside = Vec::from_iter(
            nodes.chain(self.wholes(&[Role::Input]).map(|id| self.variable_member(id))),
        );
        [members, inner_struct(&self.environment, &outside)].concat()
    }

    pub fn header(&self) -> String {
        let (controller, symbols) = (self.controller, &self.symbols);
        let named = |name: &str| format!("{}_{name}", symbols.prefix);
        let machines =
            BTreeSet::from_iter(controller.machines.iter().chain(&controller.tested_machines))
                .into_iter()
                .map(|id| &symbols.machines[id.index()]);
        let mut parts = Vec::from_iter(machines.map(|machine| {
            enumeration(&named(&format!("{}_node", machine.field)), &machine.nodes)
        }));
        let mut types = Vec::from_iter(
            self.wholes(&[Role::State, Role::Shared, Role::Input])
                .map(|id| declared_type(&self.extension.variables[id])),
        );
        types.extend(self.input_variables.iter().map(|(whole, _)| whole.ty.clone()));
        for (external, _) in &self.externals {
            types.extend(
                external
                    .parameters
                    .iter()
                    .map(|parameter| &parameter.1)
                    .chain(&external.returns)
                    .cloned(),
            );
        }
        parts.extend(
            symbols.types.definitions(|part| types.iter().any(|whole| has_part(whole, part))),
        );
        parts.extend([
            structure(&named("state"), &self.state_members()),
            structure(&named("inputs"), &self.input_members()),
            structure(
                &named("outputs"),
                &signal_fields(
                    &controller.model,
                    symbols,
                    controller.output_signals.iter().copied(),
                ),
            ),
            enumeration(
                &named("fault"),
                &Vec::from_iter(
                    self.faults().iter().map(|(name, _)| symbols.fault(name).to_string()),
                ),
            ),
        ]);
        parts.extend(self.turns.iter().map(|(name, turns)| {
            format!("/* The machine that may move in a step. */\n{}", enumeration(name, turns))
        }));
        let turn =
            self.turns.as_ref().map(|(name, _)| format!(", {name} turn")).unwrap_or_default();
        let mut text = parts.join("\n")
            + &symbols
                .prefixed(&INTERFACE.replace("$turn", &turn).replace("$safe", &self.fail_safe));
        if !self.externals.is_empty() {
            text += "\n/* The program defines these. One with a result is called at the start of each step. */\n";
            text.extend(
                self.externals
                    .iter()
                    .map(|external| format!("extern {};\n", self.prototype(external).0)),
            );
        }
        framed(&controller.model, symbols, &text)
    }
}
