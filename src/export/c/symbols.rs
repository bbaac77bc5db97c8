//! The C names of a model's parts. They are part of the generated interface, so they must not
//! change.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::runtime::reserved_names;
use super::syntax::CExpr;
use crate::base::unique_names::Names;
use crate::model::code::{Check, CodeKind, Op, expressions};
use crate::model::{Machine, Network, Node};

/// Keywords of C and C++, and what the standard headers and common compilers define as macros.
static RESERVED: LazyLock<Regex> = LazyLock::new(|| {
    let words = "auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if|inline|int|long|\
        register|restrict|return|short|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|while|\
        bool|true|false|asm|typeof|alignas|alignof|nullptr|constexpr|static_assert|thread_local|class|new|delete|this|\
        template|typename|namespace|operator|private|protected|public|friend|virtual|throw|try|catch|using|explicit|export|\
        mutable|and|or|not|xor|compl|bitand|bitor|errno|stdin|stdout|stderr|linux|unix|i386|complex|math_errhandling|\
        NULL|EOF|NAN|INFINITY|I|BUFSIZ|HUGE_VAL.?|\\w+_t|U?INT\\w*_(MIN|MAX|C)|\
        (SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC|RAND|FOPEN|FILENAME|TMP)_M(IN|AX)|(FP|MATH|SEEK|EXIT)_[A-Z0-9]+|M_(E|PI|LN2)";
    Regex::new(&format!("^({words})$")).expect("the pattern is well formed")
});

/// The name in ASCII letters and digits, with `_` for whatever lies between them.
fn word(name: &str) -> String {
    let ascii = deunicode::deunicode(name);
    let parts: Vec<&str> =
        ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    if parts.is_empty() { "x".to_owned() } else { parts.join("_") }
}

pub fn identifier(name: &str) -> String {
    match word(name) {
        word if word.starts_with(|c: char| c.is_ascii_digit()) => format!("n{word}"),
        word if RESERVED.is_match(&word) => word + "_",
        word => word,
    }
}

/// The field of a step that holds one of the model's `message_locals`.
pub fn message_field(position: usize) -> String {
    format!("message_{position}")
}

/// The constants of the public enum of faults, without their prefix, and their texts.
pub const FAULTS: [(&str, &str); 12] = [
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
    pub faults: &'static [(&'static str, &'static str)],
    pub machines: Vec<MachineSymbols>,
    pub variables: Vec<String>,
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
        let prefix = identifier(stem);
        let upper = prefix.to_uppercase();
        let (mut fields, mut signal_fields, mut globals) =
            (Names::default(), Names::default(), Names::default());
        reserve(&mut globals, reserved_names());
        // Only a model with an assertion has the last, so a program that handles all others is complete.
        let faults = &FAULTS[..FAULTS.len() - usize::from(!has_assertion(model))];
        reserve(&mut globals, faults.iter().map(|(name, _)| format!("{upper}_{name}")));
        reserve(&mut globals, [format!("{upper}_H_INCLUDED")]);
        reserve(&mut globals, INTERFACE_NAMES.map(|name| format!("{prefix}_{name}")));

        let machine_fields: Vec<String> =
            model.machines.iter().map(|machine| fields.fresh(&identifier(&machine.name))).collect();
        let variables = (model.extension.variables.iter())
            .map(|variable| fields.fresh(&identifier(&variable.name)))
            .collect();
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

        let mut barred_for_locals = Names::default();
        reserve(&mut barred_for_locals, reserved_names().chain(["enabled", "state", "chooser"]));
        reserve(&mut barred_for_locals, &functions);
        Symbols {
            prefix,
            faults,
            machines,
            variables,
            signals,
            inputs,
            functions,
            globals,
            barred_for_locals,
        }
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
