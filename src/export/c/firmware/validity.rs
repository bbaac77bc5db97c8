//! Generates the checks that the state and the inputs are within their ranges. All other code relies on them.

use super::definition::{Access, Definition};
use super::layout::{CType, Layout};
use super::logic::{all, constant_of, not};
use super::translator::{Body, Translator};
use crate::export::c::places::{path_with, spread};
use crate::export::c::syntax::{CExpr, CExprKind, CStatement, Record};
use crate::model::MachineId;
use crate::model::code::{DataVariableId, Word};
use crate::model::controller::Role;
use crate::model::data_type::DataType;

fn is_among(value: CExpr, count: usize) -> CExpr {
    CExpr::new(CExprKind::Cast("uint32_t".to_owned()), [value])
        .compare("<", CExpr::leaf(format!("{count}U")))
}

/// Adds `test` to the local `is_valid`, unless it is always true.
fn require(test: CExpr) -> Option<CStatement> {
    let is_valid = CExpr::leaf("is_valid");
    constant_of(&test)
        .is_none()
        .then(|| CStatement::assign(is_valid.clone(), all([is_valid, test])))
}

fn declare_is_valid() -> CStatement {
    CStatement::Declare("bool is_valid".to_owned(), Some(CExpr::leaf(true)))
}

impl Layout<'_> {
    /// `ty` is a scalar or an enum.
    fn is_within(&self, value: CExpr, ty: &DataType) -> CExpr {
        let (c_type, bounds) =
            (self.c_type(ty), ty.scalar().map_or([None; 2], |(_, bounds)| bounds));
        let end = |side: usize| match c_type {
            CType::Integer(integer) => bounds[side]
                .filter(|&bound| bound != integer.ends()[side])
                .map(|bound| self.literal(bound, c_type)),
            _ => Some(bounds[side].map_or(CExpr::leaf(["-DBL_MAX", "DBL_MAX"][side]), |bound| {
                self.literal(bound, c_type)
            })),
        };
        match c_type {
            CType::Bool => Access::None.call("is_bool", vec![value.prefixed("&")]),
            CType::Enum(position) => {
                is_among(value, self.symbols.types.enums[position].constants.len())
            }
            CType::Integer(_) | CType::Real => all([">=", "<="]
                .into_iter()
                .enumerate()
                .filter_map(|(side, sign)| Some(value.clone().compare(sign, end(side)?)))),
        }
    }

    /// `scalar` gives one of the variable's scalars by its indices.
    fn check_variable(
        &self,
        id: DataVariableId,
        scalar: impl Fn(Vec<CExpr>) -> CExpr,
    ) -> Option<CStatement> {
        let check = |index: CExpr| {
            require(self.is_within(
                scalar(spread(index, &self.symbols.places[id.index()].sizes)),
                &self.scalar_type(id),
            ))
        };
        let of_one = check(CExpr::leaf("i"))?;
        Some(match self.extension.variables[id].size {
            Some(size) => CStatement::for_each_index(size, |_| of_one),
            None => of_one,
        })
    }

    fn check_node(&self, machine: MachineId, node: CExpr) -> Option<CStatement> {
        require(is_among(node, self.symbols.machines[machine.index()].nodes.len()))
    }

    /// `is_valid_state`.
    pub fn state_check(&self) -> Definition {
        let (mut body, in_state) = (vec![declare_is_valid()], |path: &str, indices: Vec<CExpr>| {
            path_with(&format!("state->{path}"), indices)
        });
        for &machine in &self.controller.machines {
            body.extend(self.check_node(
                machine,
                in_state(&self.symbols.machines[machine.index()].field, Vec::new()),
            ));
            let waits =
                DataType::range(0, self.longest_waits.get(&machine).copied().unwrap_or_default());
            body.extend(self.wait(machine).and_then(|(field, _)| {
                require(self.is_within(in_state(field, Vec::new()), &waits))
            }));
        }
        for id in self.controller.variables(&[Role::State, Role::Shared]) {
            body.extend(self.check_variable(id, |indices| {
                in_state(&self.symbols.places[id.index()].path, indices)
            }));
        }
        body.push(CStatement::Return(Some(CExpr::leaf("is_valid"))));
        Definition::function(
            "static bool is_valid_state",
            &[self.symbols.prefixed("const $p_state *state")],
            body,
        )
    }
}

impl Translator<'_> {
    /// Defines the function that calls the sensors and checks all ranges, if there are any, and calls it.
    pub fn read_inputs(&mut self) -> Option<CStatement> {
        let (layout, mut body) = (self.layout, Vec::new());
        for (sensor, name) in &layout.externals {
            for (position, input) in sensor.inputs.clone().enumerate() {
                let argument = |((_, ty), value): (&(String, DataType), Word)| {
                    layout.literal(value, layout.c_type(ty))
                };
                let arguments = sensor
                    .parameters
                    .iter()
                    .zip(sensor.arguments(position))
                    .map(argument)
                    .collect();
                body.push(CStatement::assign(
                    layout.typed_input(input),
                    Access::None.call(name, arguments),
                ));
            }
        }
        let is_number = |ty: &DataType| layout.c_type(ty) != CType::Bool;
        let typed = layout.input_places.iter().filter(|(_, place)| is_number(&place.ty));
        let mut checks = Vec::from_iter(typed.filter_map(|(&input, place)| {
            require(layout.is_within(layout.typed_input(input), &place.ty))
        }));
        checks.extend(
            layout
                .controller
                .tested_machines
                .iter()
                .filter_map(|&machine| layout.check_node(machine, layout.present_node(machine))),
        );
        let variables = layout
            .controller
            .variables(&[Role::Input])
            .into_iter()
            .filter(|&id| is_number(&layout.scalar_type(id)));
        checks.extend(variables.filter_map(|id| {
            layout.check_variable(id, |indices| layout.variable(Record::Now, id, indices))
        }));
        if !checks.is_empty() {
            body.extend(
                [
                    vec![declare_is_valid()],
                    checks,
                    vec![CStatement::when(not(CExpr::leaf("is_valid")), [self.fail("BAD_INPUTS")])],
                ]
                .concat(),
            );
        }
        (!body.is_empty()).then(|| self.procedure("read_inputs".to_owned(), body, None))
    }

    /// As [`Translator::read_inputs`], for the assumptions.
    pub fn check_assumptions(&mut self) -> Option<CStatement> {
        let layout = self.layout;
        let ((), body) = self.within(Body::default(), |translator| {
            for assumption in &layout.controller.assumptions {
                let is_broken = not(translator.two_valued(&assumption.guard));
                let refusal = match layout.extension.clocks.is_of_invariants(assumption) {
                    true => vec![translator.fail("TIME_LOCK")],
                    false => vec![
                        CStatement::Comment(translator.place_of(assumption.span)),
                        translator.fail("BAD_INPUTS"),
                    ],
                };
                translator.body.statements.extend(
                    (constant_of(&is_broken) != Some(false))
                        .then(|| CStatement::when(is_broken, refusal)),
                );
            }
        });
        (!body.is_empty()).then(|| self.procedure("check_assumptions".to_owned(), body, None))
    }
}
