//! The names, types and places of a controller's data in C.

use std::collections::{BTreeMap, BTreeSet};

use super::interval::Interval;
use super::ranges::Ranges;
use super::runtime;
use crate::base::Span;
use crate::base::unique_names::Names;
use crate::export::c::integer::Integer;
use crate::export::c::names::is_of_the_library;
use crate::export::c::names::{identifier, word};
use crate::export::c::places::{constant_indices, path_with};
use crate::export::c::symbols::Symbols;
use crate::export::c::syntax::{CExpr, CExprKind, Record};
use crate::model::code::{DataVariable, DataVariableId, Type, Word, real};
use crate::model::controller::{Controller, Role};
use crate::model::data_type::DataType;
use crate::model::semantics::Interpreter;
use crate::model::{Delay, Extension, External, InputVariable, MachineId, NodeId};

/// The functions and variables that every firmware has.
const OWN_NAMES: [&str; 13] = [
    "main",
    "try_step",
    "before",
    "step",
    "state",
    "inputs",
    "outputs",
    "turn",
    "is_valid",
    "is_valid_state",
    "read_inputs",
    "check_assumptions",
    "move_machines",
];

const HARNESS_PREFIX: &str = "harness";

/// Whether the public names that start with `stem` would meet those that the firmware or its harness has anyway.
pub fn is_taken_stem(stem: &str) -> bool {
    let prefix = identifier(stem);
    let meets = |part: &&str| OWN_NAMES.contains(&format!("{prefix}_{part}").as_str());
    prefix.eq_ignore_ascii_case(HARNESS_PREFIX) || ["state", "inputs", "step"].iter().any(meets)
}

#[derive(Clone, Copy, PartialEq)]
pub enum CType {
    Bool,
    Integer(Integer),
    /// By its position among the enums of the symbols.
    Enum(usize),
    Real,
}

impl CType {
    /// The type in which the firmware computes with such integers. It does not depend on the width of `int`.
    pub fn computing(values: Interval) -> CType {
        CType::Integer(if Interval::between(Integer::INT32.ends()).includes(values) {
            Integer::INT32
        } else {
            Integer::INT64
        })
    }
}

/// Where a scalar of a typed input is: in the inputs or, if it is `sensed`, in the step's own record.
pub struct InputPlace {
    pub path: String,
    pub is_sensed: bool,
    pub ty: DataType,
}

pub struct Layout<'a> {
    pub controller: &'a Controller,
    pub extension: &'a Extension,
    pub symbols: Symbols,
    /// Each with its field in the inputs.
    pub input_variables: Vec<(&'a InputVariable, String)>,
    pub input_places: BTreeMap<usize, InputPlace>,
    /// Those that it calls, with their names.
    pub externals: Vec<(&'a External, String)>,
    pub tables: BTreeMap<DataVariableId, String>,
    /// The field of the inputs that has the nodes and variables of the environment.
    pub environment: String,
    /// By machine that has delays, the most steps that can remain.
    pub longest_waits: BTreeMap<MachineId, Word>,
    /// The variables whose writes are put aside until the end of the step.
    pub buffered: BTreeSet<DataVariableId>,
    pub fail_safe: String,
    /// In an interleaved model: the enum of turns. Its constants are for no machine, and then for each.
    pub turns: Option<(String, Vec<String>)>,
}

/// As the user declared it.
pub fn declared_type(variable: &DataVariable) -> DataType {
    let scalar = DataType::Scalar(variable.ty, variable.bounds);
    match (&variable.leaf_of, variable.size) {
        (Some((whole, _)), _) => whole.ty.clone(),
        (None, Some(size)) => {
            DataType::Array(DataType::range(0, size as Word - 1).into(), scalar.into())
        }
        (None, None) => scalar,
    }
}

/// The steps that remain of `delay` after the first, if that is a constant.
pub fn constant_wait(extension: &Extension, delay: &Delay) -> Option<Word> {
    delay.possible.constant()?;
    Some(Interpreter::with(extension, Vec::new(), ()).duration(&delay.possible).ok()? as Word - 1)
}

impl<'a> Layout<'a> {
    /// `buffered` has the variables that several machines write.
    pub fn new(
        controller: &'a Controller,
        ranges: &Ranges<'_>,
        stem: &str,
        buffered: BTreeSet<DataVariableId>,
    ) -> Result<Self, (Span, String)> {
        let (extension, mut symbols) = (
            &controller.model.extension,
            Symbols::with_further_faults(&controller.model, stem, &["CORRUPT_STATE"]),
        );
        let Symbols { prefix, globals, types, signals, variables, machines, .. } = &mut symbols;
        types.is_narrow = true;
        runtime::helpers()
            .map(|helper| helper.0)
            .chain(OWN_NAMES.map(str::to_owned))
            .for_each(|name| _ = globals.fresh(&name));
        let mut fields = Names::default();
        signals.iter().for_each(|name| _ = fields.fresh(name));
        let (mut input_variables, mut input_places, mut externals) =
            (Vec::new(), BTreeMap::new(), Vec::new());
        for whole in extension
            .input_variables
            .iter()
            .filter(|whole| controller.typed_inputs.contains(&whole.inputs.start))
        {
            let name = fields.fresh(&identifier(&whole.name));
            types.add(&whole.ty, prefix, globals);
            let scalars =
                types.places(&whole.ty, &name).into_iter().zip(whole.ty.leaves()).flat_map(
                    |(place, leaf)| {
                        (0..leaf.scalars).map(move |at| InputPlace {
                            path: path_with(&place.path, constant_indices(at, &place.sizes))
                                .to_string(),
                            is_sensed: false,
                            ty: leaf.ty.clone(),
                        })
                    },
                );
            input_places.extend(whole.inputs.clone().zip(scalars));
            input_variables.push((whole, name));
        }
        let is_used = |external: &&External| {
            controller.usage.functions.contains(&external.function)
                || external.inputs.clone().any(|input| controller.typed_inputs.contains(&input))
        };
        for external in extension.externals.iter().filter(is_used) {
            let name = &extension.functions[external.function].name;
            if identifier(name) != *name
                || is_of_the_library(name)
                || name.starts_with(HARNESS_PREFIX)
                || globals.fresh(name) != *name
            {
                return Err((
                    external.span,
                    format!(
                        "C or the firmware has its own use for `{name}`, or does not allow it; give this function another name"
                    ),
                ));
            }
            external
                .parameters
                .iter()
                .map(|parameter| &parameter.1)
                .chain(&external.returns)
                .for_each(|ty| types.add(ty, prefix, globals));
            let places = external.returns.iter().flat_map(|ty| {
                (0..).map(move |at: usize| InputPlace {
                    path: format!("last_{name}[{at}]"),
                    is_sensed: true,
                    ty: ty.clone(),
                })
            });
            input_places.extend(external.inputs.clone().zip(places));
            externals.push((external, name.clone()));
        }
        let tables = controller
            .variables(&[Role::Table])
            .into_iter()
            .map(|id| (id, globals.fresh(&format!("table_{}", word(&variables[id.index()])))))
            .collect();
        let turns = extension.is_interleaved.then(|| {
            let name = globals.fresh(&format!("{prefix}_turn"));
            let movers = ["none"]
                .into_iter()
                .chain(controller.machines.iter().map(|id| machines[id.index()].field.as_str()));
            let constants = movers
                .map(|mover| globals.fresh(&format!("{name}_{}", word(mover)).to_uppercase()))
                .collect();
            (name, constants)
        });
        let longest_wait = |delay: &Delay| {
            constant_wait(extension, delay)
                .unwrap_or_else(|| (ranges.of_code(&delay.possible).high - 1).max(0) as Word)
        };
        let longest_waits = controller.own_machines().filter_map(|(id, machine)| {
            Some((id, machine.nodes.iter().flat_map(|node| &node.delay).map(longest_wait).max()?))
        });
        Ok(Layout {
            controller,
            extension,
            input_variables,
            input_places,
            externals,
            tables,
            environment: fields.fresh("environment"),
            longest_waits: longest_waits.collect(),
            buffered,
            fail_safe: globals.fresh(&format!("{prefix}_fail_safe")),
            turns,
            symbols,
        })
    }

    /// `ty` is a scalar or an enum.
    pub fn c_type(&self, ty: &DataType) -> CType {
        match (self.symbols.types.position_of(ty), ty.scalar()) {
            (Some(position), _) => CType::Enum(position),
            (_, Some((Type::Bool, _))) => CType::Bool,
            (_, Some((Type::Int, bounds))) => CType::Integer(Integer::holding(bounds)),
            _ => CType::Real,
        }
    }

    /// That of its scalars.
    pub fn scalar_type(&self, id: DataVariableId) -> DataType {
        let variable = &self.extension.variables[id];
        variable
            .enumeration()
            .map_or(DataType::Scalar(variable.ty, variable.bounds), DataType::Enum)
    }

    pub fn variable_type(&self, id: DataVariableId) -> CType {
        self.c_type(&self.scalar_type(id))
    }

    pub fn type_name(&self, ty: CType) -> String {
        match ty {
            CType::Bool => "bool".to_owned(),
            CType::Integer(integer) => integer.to_string(),
            CType::Enum(position) => self.symbols.types.enums[position].name.clone(),
            CType::Real => "double".to_owned(),
        }
    }

    pub fn literal(&self, value: Word, ty: CType) -> CExpr {
        CExpr::leaf(match ty {
            CType::Bool => (value != 0).to_string(),
            CType::Integer(integer) => integer.literal(value),
            CType::Enum(position) => self.symbols.types.enums[position]
                .constants
                .get(value as usize)
                .cloned()
                .unwrap_or_else(|| value.to_string()),
            CType::Real => format!("{:?}", real(value)),
        })
    }

    /// A scalar of a variable. A part of the state is taken from `record`.
    pub fn variable(&self, record: Record, id: DataVariableId, indices: Vec<CExpr>) -> CExpr {
        match self.controller.roles[id.index()] {
            Role::Table => path_with(&self.tables[&id], indices),
            Role::Input => {
                let path = format!(
                    "inputs->{}.{}",
                    self.environment,
                    self.symbols.places[id.index()].path
                );
                CExpr::new(CExprKind::Field(Record::Work, path), indices)
            }
            _ => self.symbols.element(record, id, indices),
        }
    }

    pub fn typed_input(&self, input: usize) -> CExpr {
        let InputPlace { path, is_sensed, .. } = &self.input_places[&input];
        CExpr::field(
            Record::Work,
            &format!("{}{path}", if *is_sensed { "sensed." } else { "inputs->" }),
        )
    }

    /// The node that a machine is at before the step.
    pub fn present_node(&self, machine: MachineId) -> CExpr {
        let field = &self.symbols.machines[machine.index()].field;
        match self.controller.machines.binary_search(&machine) {
            Ok(_) => CExpr::field(Record::Now, field),
            Err(_) => CExpr::field(Record::Work, &format!("inputs->{}.{field}", self.environment)),
        }
    }

    pub fn node(&self, machine: MachineId, node: NodeId) -> CExpr {
        CExpr::leaf(&self.symbols.machines[machine.index()].nodes[node.index()])
    }

    /// The field for the steps that remain of a machine's delay, with its type.
    pub fn wait(&self, machine: MachineId) -> Option<(&str, CType)> {
        let ty = Integer::holding([Some(0), Some(*self.longest_waits.get(&machine)?)]);
        Some((self.symbols.machines[machine.index()].delay.as_ref()?, CType::Integer(ty)))
    }

    /// Such as `void ring(uint8_t tone)`.
    pub fn prototype(&self, (external, name): &(&External, String)) -> (String, Vec<String>) {
        let (types, mut names) = (&self.symbols.types, Names::default());
        let parameters = Vec::from_iter(
            external.parameters.iter().map(|parameter| names.fresh(&identifier(&parameter.0))),
        );
        let declared = Vec::from_iter(
            external
                .parameters
                .iter()
                .zip(&parameters)
                .map(|((_, ty), name)| types.declaration(ty, name)),
        );
        let call = format!(
            "{name}({})",
            if declared.is_empty() { "void".to_owned() } else { declared.join(", ") }
        );
        (
            external
                .returns
                .as_ref()
                .map_or_else(|| format!("void {call}"), |ty| types.declaration(ty, &call)),
            parameters,
        )
    }
}
