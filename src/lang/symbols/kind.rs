//! What a name can stand for.

/// Where the definitions of one symbol differ in kind, it has the first of them in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SymbolKind {
    Parameter,
    LoopVariable,
    Template,
    TemplateParameter,
    Machine,
    Instance,
    Phase,
    Node,
    Edge,
    Input,
    Signal,
    Clock,
    Variable,
    Channel,
    Local,
    /// A new name in a `receive`.
    Received,
    Function,
    Type,
    EnumValue,
    Field,
    /// Of a quantifier or a fixpoint.
    BoundVariable,
    Property,
    Measure,
    /// What stands before the dot of a declared name, if it is no machine or instance.
    Prefix,
}

impl SymbolKind {
    pub fn name(self) -> &'static str {
        use SymbolKind::*;
        match self {
            Parameter => "parameter",
            LoopVariable => "loop variable",
            Template => "template",
            TemplateParameter => "template parameter",
            Machine => "machine",
            Instance => "instance",
            Phase => "phase",
            Node => "node",
            Edge => "edge",
            Input => "input",
            Signal => "signal",
            Clock => "clock",
            Variable => "variable",
            Channel => "channel",
            Local => "local",
            Received => "received value",
            Function => "function",
            Type => "type",
            EnumValue => "enum value",
            Field => "field",
            BoundVariable => "bound variable",
            Property => "property",
            Measure => "measure",
            Prefix => "prefix",
        }
    }

    /// What the `name` of such an element declares.
    pub(super) fn declared_by(element: &str) -> Option<SymbolKind> {
        use SymbolKind::*;
        Some(match element {
            "param" => Parameter,
            "template" => Template,
            "machine" => Machine,
            "instance" => Instance,
            "phase" => Phase,
            "node" => Node,
            "edge" => Edge,
            "input" => Input,
            "clock" => Clock,
            "var" => Variable,
            "chan" => Channel,
            "function" => Function,
            "type" | "enum" | "record" => Type,
            "field" => Field,
            "property" | "require" | "exclusive" | "compute" => Property,
            "measure" => Measure,
            _ => return None,
        })
    }

    /// Two things of one name are one symbol if their kinds have the same name space.
    pub(super) fn name_space(self) -> SymbolKind {
        use SymbolKind::*;
        match self {
            Instance | Phase | Prefix => Machine,
            other => other,
        }
    }
}
