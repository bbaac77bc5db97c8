//! The C names of a model's parts. They are part of the generated interface, so they must not
//! change.

use super::names::{identifier, word};
use super::runtime::reserved_names;
use super::syntax::CExpr;
use super::types::{CPlace, CTypes};
use crate::base::unique_names::Names;
use crate::model::code::{Check, CodeKind, DataVariableId, Op, expressions};
use crate::model::data_type::DataType;
use crate::model::{DataVariable, Machine, Network, Node};

/// The field of a step that holds one of the model's `message_locals`.
pub fn message_field(position: usize) -> String {
    format!("message_{position}")
}

/// The constants of the public enum of faults, without their prefix, and their texts.
pub const FAULTS: [(&str, &str); 13] = [
    ("OK", "no fault"),
    ("BAD_INPUTS", "the inputs break an assumption"),
    ("NO_EDGE", "a machine that must move has no enabled edge"),
    ("OUT_OF_RANGE", "a value is out of its range"),
    ("BAD_INDEX", "an index is outside its array"),
    ("OVERFLOW", "a result does not fit, or is not a number"),
    ("DIVISION_BY_ZERO", "division by zero"),
    ("ENDLESS_LOOP", "a loop goes round too often"),
    ("WRITE_CONFLICT", "two machines write one variable in one step"),
    ("BAD_DRAW", "a draw has bad arguments, or no callback"),
    ("BAD_CHOICE", "the callback gave a value that was not offered"),
    ("FALSE_ASSERTION", "an assertion is false"),
    ("TIME_LOCK", "an invariant keeps time from passing"),
];

pub struct MachineSymbols {
    /// The field of the state that holds its node.
    pub field: String,
    /// The field that holds its remaining delay, if it has delays.
    pub delay: Option<String>,
    /// The constants of its enum.
    pub nodes: Vec<String>,
}

pub struct Symbols {
    pub prefix: String,
    /// Those of [`FAULTS`] that its enum lists.
    pub faults: Vec<(&'static str, &'static str)>,
    pub machines: Vec<MachineSymbols>,
    /// By variable of the model. For the first leaf of a typed one, this is its field in the state.
    pub variables: Vec<String>,
    /// By variable, where it is in the state.
    pub places: Vec<CPlace>,
    pub types: CTypes,
    /// By variable, the position of its type among the enums of `types`.
    enums: Vec<Option<usize>>,
    pub signals: Vec<String>,
    /// The typed inputs, which share a name space with the signals.
    pub inputs: Vec<String>,
    pub functions: Vec<String>,
    /// The names that have file scope.
    pub globals: Names,
    pub barred_for_locals: Names,
}

/// The public names that every model has, without their prefix.
const INTERFACE_NAMES: [&str; 9] = [
    "init",
    "step",
    "state",
    "inputs",
    "outputs",
    "read_outputs",
    "fault",
    "fault_text",
    "chooser",
];

fn has_assertion(model: &Network) -> bool {
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    let actions =
        nodes.flat_map(|node| node.edges.iter().map(|edge| &edge.action).chain([&node.entry]));
    let bodies = actions.chain(model.extension.functions.iter().map(|function| &function.body));
    let mut code = bodies.flat_map(|body| expressions(body));
    code.any(|code| matches!(code.kind, CodeKind::Apply(Op::Below(Check::Assertion), _)))
}

fn reserve(names: &mut Names, reserved: impl IntoIterator<Item = impl AsRef<str>>) {
    reserved.into_iter().for_each(|name| _ = names.fresh(name.as_ref()));
}

impl Symbols {
    pub fn new(model: &Network, stem: &str) -> Symbols {
        Symbols::with_further_faults(model, stem, &[])
    }

    /// It keeps the names of the `further` faults free too.
    pub fn with_further_faults(model: &Network, stem: &str, further: &[&str]) -> Symbols {
        let prefix = identifier(stem);
        let upper = prefix.to_uppercase();
        let (mut fields, mut signal_fields, mut globals) =
            (Names::default(), Names::default(), Names::default());
        reserve(&mut globals, reserved_names());
        // The last ones are listed only where they can occur, so a program that handles all others
        // is complete.
        let is_listed = |&(name, _): &(&str, &str)| match name {
            "FALSE_ASSERTION" => has_assertion(model),
            "TIME_LOCK" => model.extension.clocks.time_can_pass.is_some(),
            _ => true,
        };
        let faults = Vec::from_iter(FAULTS.into_iter().filter(is_listed));
        reserve(
            &mut globals,
            faults
                .iter()
                .map(|(name, _)| name)
                .chain(further)
                .map(|name| format!("{upper}_{name}")),
        );
        reserve(&mut globals, [format!("{upper}_H_INCLUDED")]);
        reserve(&mut globals, INTERFACE_NAMES.map(|name| format!("{prefix}_{name}")));

        let machine_fields: Vec<String> =
            model.machines.iter().map(|machine| fields.fresh(&identifier(&machine.name))).collect();
        let variable_name = |variable: &DataVariable| match &variable.leaf_of {
            Some((whole, 0)) => fields.fresh(&identifier(&whole.name)),
            Some(_) => String::new(),
            None => fields.fresh(&identifier(&variable.name)),
        };
        let mut variables = Vec::from_iter(model.extension.variables.iter().map(variable_name));
        let machine_symbols = |(machine, field): (&Machine, String)| {
            let constant = |node: &Node| {
                let wanted = format!("{upper}_{}_{}", word(&field), word(&node.name));
                globals.fresh(&wanted.to_uppercase())
            };
            let nodes = machine.nodes.iter().map(constant).collect();
            reserve(&mut globals, ["node", "name"].map(|end| format!("{prefix}_{field}_{end}")));
            let delay = machine.has_delays().then(|| fields.fresh(&format!("{field}_delay")));
            MachineSymbols { field, delay, nodes }
        };
        let machines = model.machines.iter().zip(machine_fields).map(machine_symbols).collect();
        let functions: Vec<String> = (model.extension.functions.iter())
            .map(|function| globals.fresh(&format!("call_{}", word(&function.name))))
            .collect();
        let signals = model
            .signals
            .iter()
            .map(|signal| signal_fields.fresh(&identifier(&signal.name)))
            .collect();

        let inputs = (model.extension.inputs.iter())
            .map(|input| signal_fields.fresh(&identifier(&input.name)))
            .collect();
        let (mut types, mut places, mut enums) = (CTypes::default(), Vec::new(), Vec::new());
        for (variable, name) in model.extension.variables.iter().zip(&mut variables) {
            match &variable.leaf_of {
                None => {
                    places
                        .push(CPlace { path: name.clone(), sizes: Vec::from_iter(variable.size) });
                    enums.push(None);
                }
                Some((whole, 0)) => {
                    types.add(&whole.ty, &prefix, &mut globals);
                    places.extend(types.places(&whole.ty, name));
                    enums.extend(whole.ty.leaves().iter().map(|leaf| types.position_of(&leaf.ty)));
                }
                // These come last, so that they take no name that the header needs.
                Some(_) => *name = fields.fresh(&identifier(&variable.name)),
            }
        }

        for enumeration in model.extension.inputs.iter().flat_map(|input| &input.enumeration) {
            types.add(&DataType::Enum(enumeration.clone()), &prefix, &mut globals);
        }

        let mut barred_for_locals = Names::default();
        reserve(&mut barred_for_locals, types.enums.iter().flat_map(|known| &known.constants));
        reserve(&mut barred_for_locals, reserved_names().chain(["enabled", "state", "chooser"]));
        reserve(&mut barred_for_locals, &functions);
        Symbols {
            prefix,
            faults,
            machines,
            variables,
            places,
            types,
            enums,
            signals,
            inputs,
            functions,
            globals,
            barred_for_locals,
        }
    }

    /// The constants of a variable's type, if that is an enum.
    pub fn constants_of(&self, id: DataVariableId) -> Option<&[String]> {
        Some(&self.types.enums[self.enums[id.index()]?].constants)
    }

    /// Fills in `$p` and `$P`, the prefix as it is and in capitals.
    pub fn prefixed(&self, template: &str) -> String {
        template.replace("$p", &self.prefix).replace("$P", &self.prefix.to_uppercase())
    }

    /// The constant for one of [`FAULTS`].
    pub fn fault(&self, name: &str) -> CExpr {
        CExpr::leaf(format!("{}_{name}", self.prefix.to_uppercase()))
    }

    /// The signature of the function that gives the name of a machine's node.
    pub fn node_name_signature(&self, machine: &MachineSymbols) -> String {
        format!("const char *{0}_{1}_name({0}_{1}_node node)", self.prefix, machine.field)
    }
}
