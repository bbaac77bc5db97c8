//! The C names of a model's parts, and its text as C strings and comments.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::unique_names::Names;
use crate::model::Network;
use crate::model::code::Type;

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

fn word(name: &str) -> String {
    let ascii = deunicode::deunicode(name);
    let parts: Vec<&str> =
        ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|own| !own.is_empty()).collect();
    if parts.is_empty() { "x".to_owned() } else { parts.join("_") }
}

pub fn identifier(name: &str) -> String {
    match word(name) {
        own if own.starts_with(|c: char| c.is_ascii_digit()) => format!("n{own}"),
        own if RESERVED.is_match(&own) => own + "_",
        own => own,
    }
}

pub fn string(text: &str) -> String {
    let byte = |own: u8| match own {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(own)),
        b' '..=b'~' => char::from(own).to_string(),
        _ => format!("\\{own:03o}"),
    };
    format!("\"{}\"", text.bytes().map(byte).collect::<String>())
}

pub fn comment(text: &str) -> String {
    let is_invisible = |c: char| {
        c.is_control()
            || matches!(c, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    format!(
        "/* {} */",
        text.replace(is_invisible, " ")
            .replace("*/", "* /")
            .replace("/*", "/ *")
            .replace("??", "? ? ")
    )
}

pub fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::Int => "int64_t",
        Type::Real => "double",
    }
}

pub struct MachineSymbols {
    /// Fields of the state.
    pub field: String,
    pub delay: Option<String>,
    pub nodes: Vec<String>,
}

pub struct Symbols {
    pub prefix: String,
    pub machines: Vec<MachineSymbols>,
    pub variables: Vec<String>,
    pub signals: Vec<String>,
    pub functions: Vec<String>,
    /// All that has file scope.
    pub globals: Names,
}

impl Symbols {
    pub fn new(model: &Network, stem: &str) -> Symbols {
        let (prefix, mut fields, mut signals, mut globals) =
            (identifier(stem), Names::default(), Names::default(), Names::default());
        let upper = prefix.to_uppercase();
        super::runtime::names().for_each(|own| _ = globals.fresh(own));
        super::header::FAULTS
            .iter()
            .map(|own| own.0)
            .chain(["H_INCLUDED"])
            .for_each(|own| _ = globals.fresh(&format!("{upper}_{own}")));
        for own in [
            "init",
            "step",
            "state",
            "inputs",
            "outputs",
            "read_outputs",
            "fault",
            "fault_text",
            "chooser",
        ] {
            globals.fresh(&format!("{prefix}_{own}"));
        }
        let names: Vec<String> =
            model.machines.iter().map(|own| fields.fresh(&identifier(&own.name))).collect();
        let variables = model
            .extension
            .variables
            .iter()
            .map(|own| fields.fresh(&identifier(&own.name)))
            .collect();
        let machine = |(own, field): (&crate::model::Machine, String)| {
            let node = |node: &crate::model::Node| {
                globals
                    .fresh(&format!("{upper}_{}_{}", word(&field), word(&node.name)).to_uppercase())
            };
            let nodes = own.nodes.iter().map(node).collect();
            ["node", "name"]
                .iter()
                .for_each(|end| _ = globals.fresh(&format!("{prefix}_{field}_{end}")));
            MachineSymbols {
                nodes,
                delay: own.has_delays().then(|| fields.fresh(&format!("{field}_delay"))),
                field,
            }
        };
        let machines = model.machines.iter().zip(names).map(machine).collect();
        let functions = model
            .extension
            .functions
            .iter()
            .map(|own| globals.fresh(&format!("call_{}", word(&own.name))))
            .collect();
        let signals =
            model.signals.iter().map(|own| signals.fresh(&identifier(&own.name))).collect();
        Symbols { prefix, machines, variables, signals, functions, globals }
    }

    /// Fills in `$p` and `$P`, the prefix as it is and in capitals.
    pub fn prefixed(&self, template: &str) -> String {
        template.replace("$p", &self.prefix).replace("$P", &self.prefix.to_uppercase())
    }
}
