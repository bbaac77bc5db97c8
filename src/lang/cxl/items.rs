//! The elements of a CXL file with their attributes parsed, before anything is expanded.

use std::rc::Rc;

use crate::base::Span;
use crate::lang::syntax::code::{CodeTerm, Definition, PortAst, Selection, Statement, TypeAst};
use crate::lang::syntax::{Constant, FormulaAst, Name, Requirement, TextError};
use crate::lang::xml::Text;
use crate::model::{EdgeFairness, Fairness, Notation, Verdict};

/// A tree, with the text that its ranges refer to.
pub struct WithText<T> {
    pub text: Text,
    pub tree: T,
}

pub type Parsed<T> = Rc<WithText<T>>;

pub struct CxlDocument {
    pub name: Option<String>,
    pub span: Span,
    pub notation: Notation,
    pub fairness: Option<Fairness>,
    /// Where it says that time is continuous.
    pub continuous: Option<Span>,
    pub is_interleaved: bool,
    pub items: Vec<Item>,
}

impl CxlDocument {
    /// The root's settings that differ from their defaults, each as its attribute is written.
    pub fn settings(&self) -> [Option<String>; 3] {
        let fairness = self.fairness.filter(|&fairness| fairness != Fairness::Strong);
        [
            self.continuous.map(|_| r#"`time="continuous"`"#.to_owned()),
            self.is_interleaved.then(|| r#"`schedule="interleaved"`"#.to_owned()),
            fairness.and_then(fairness_word).map(|word| format!(r#"`fairness="{word}"`"#)),
        ]
    }
}

pub fn fairness_word(fairness: Fairness) -> Option<&'static str> {
    Fairness::NAMES.iter().find(|name| name.1 == fairness).map(|name| name.0)
}

pub enum Item {
    Include(Text),
    Param {
        name: Text,
        value: Option<Parsed<CodeTerm>>,
    },
    For {
        var: Text,
        bounds: [Parsed<Constant>; 2],
        body: Vec<Item>,
    },
    /// Its body, once for each way to give its variables values of their types.
    Select {
        selections: Parsed<Vec<Selection>>,
        body: Vec<Item>,
    },
    If {
        test: Parsed<Constant>,
        body: Vec<Item>,
        otherwise: Vec<Item>,
    },
    Type(TypeItem),
    Template(Rc<Template>),
    Instance {
        template: Text,
        name: Parsed<Name>,
        body: Vec<Item>,
    },
    Bind {
        name: Text,
        value: Parsed<BoundValue>,
    },
    Input(Rc<InputItem>),
    Channel(Rc<ChannelItem>),
    Variable(Rc<VariableItem>),
    Clock(Rc<VariableItem>),
    Functions(Parsed<Vec<Definition>>),
    Measure(Rc<MeasureItem>),
    Simulation(Rc<SimulationItem>),
    Assume(Parsed<FormulaAst>),
    Fair {
        guard: Parsed<FormulaAst>,
        condition: Option<Parsed<FormulaAst>>,
    },
    Machine {
        name: Parsed<Name>,
        initial: Option<Parsed<Vec<Name>>>,
        must_move: bool,
        body: Vec<Item>,
    },
    Node(Rc<NodeItem>),
    Edge(Rc<EdgeItem>),
    Property(Rc<PropertyItem>),
    Compute(Rc<ComputeItem>),
    Phase {
        name: Parsed<Name>,
        members: Parsed<Vec<Name>>,
        assumption: Option<Parsed<FormulaAst>>,
    },
    Deadlock {
        span: Span,
        expected: Verdict,
        is_checked: bool,
        description: Option<String>,
    },
}

/// Whether a machine or an instance stands outside the templates, even in a branch that is not taken.
pub fn mentions_a_machine(items: &[Item]) -> bool {
    items.iter().any(|item| match item {
        Item::For { body, .. } | Item::Select { body, .. } => mentions_a_machine(body),
        Item::If { body, otherwise, .. } => {
            mentions_a_machine(body) || mentions_a_machine(otherwise)
        }
        _ => matches!(item, Item::Machine { .. } | Item::Instance { .. }),
    })
}

pub struct Template {
    pub name: Text,
    /// Each with its place.
    pub params: Vec<(String, Span)>,
    pub body: Vec<Item>,
}

/// What a parameter is bound to. Whether `a + b` is a number or a guard depends on its use.
pub struct BoundValue {
    pub number: Result<Constant, TextError>,
    pub guard: Result<FormulaAst, TextError>,
    pub code: Result<CodeTerm, TextError>,
}

pub struct EdgeItem {
    pub name: Option<Parsed<Name>>,
    pub from: Parsed<Name>,
    pub to: Parsed<Name>,
    /// The variables of its `for`.
    pub selected: Vec<String>,
    /// Its `where`. If that is false whatever the state, there is no edge.
    pub filter: Option<Parsed<FormulaAst>>,
    pub guard: Option<Parsed<FormulaAst>>,
    pub priority: Option<Parsed<Constant>>,
    pub port: Option<PortItem>,
    pub fairness: Option<EdgeFairness>,
    pub action: Option<Parsed<Vec<Statement>>>,
    pub weight: Option<Parsed<CodeTerm>>,
    pub interrupts: bool,
}

/// The `send` or the `receive` of an edge.
pub struct PortItem {
    pub sends: bool,
    pub written: Parsed<PortAst>,
}

pub struct ChannelItem {
    pub name: Parsed<Name>,
    /// The inner `None` is a list whose error has been reported.
    pub types: Option<Option<Parsed<Vec<TypeAst>>>>,
}

pub struct NodeItem {
    pub name: Parsed<Name>,
    pub emits: Option<Parsed<Vec<Name>>>,
    pub is_final: bool,
    pub is_safe: bool,
    pub entry: Option<Parsed<Vec<Statement>>>,
    pub delay: Option<Parsed<Vec<CodeTerm>>>,
    pub invariant: Option<Parsed<FormulaAst>>,
    pub position: Option<[f32; 2]>,
}

pub struct InputItem {
    pub name: Parsed<Name>,
    pub probability: Option<Parsed<CodeTerm>>,
    pub every: Option<Parsed<Vec<CodeTerm>>>,
    /// Without one it is a signal. The inner `None` is a type whose error has been reported.
    pub ty: Option<Option<Parsed<TypeAst>>>,
    pub distribution: Option<Parsed<CodeTerm>>,
}

pub struct VariableItem {
    pub name: Parsed<Name>,
    /// The inner `None` is a type whose error has been reported.
    pub ty: Option<Option<Parsed<TypeAst>>>,
    /// `init`, `min`, `max` and `size`.
    pub numbers: [Option<Parsed<CodeTerm>>; 4],
}

pub struct TypeItem {
    pub name: Text,
    pub definition: TypeDefinition,
}

/// A type is `None` if its error has been reported.
pub enum TypeDefinition {
    Alias(Option<Parsed<TypeAst>>),
    Enum(Parsed<Vec<Name>>),
    Record(Vec<(Text, Option<Parsed<TypeAst>>)>),
}

pub struct MeasureItem {
    pub name: Parsed<Name>,
    /// The attribute that holds the formula, such as `average` or `rate`.
    pub kind: &'static str,
    pub formula: Parsed<(FormulaAst, Vec<CodeTerm>)>,
    /// `to` and `cancel`.
    pub ends: [Option<Parsed<FormulaAst>>; 2],
    /// `at-least` and `at-most`.
    pub limits: [Option<Parsed<CodeTerm>>; 2],
}

pub struct SimulationItem {
    pub span: Span,
    /// `runs`, `until`, `warmup` and `seed`.
    pub numbers: [Option<Parsed<CodeTerm>>; 4],
}

pub struct ComputeItem {
    pub name: Option<Parsed<Name>>,
    pub is_longest: bool,
    pub ends: [Parsed<FormulaAst>; 2],
}

pub struct PropertyItem {
    pub name: Option<Parsed<Name>>,
    pub description: Option<String>,
    pub body: PropertyBody,
    pub fairness: Option<Fairness>,
    pub expected: Verdict,
}

pub enum PropertyBody {
    Formula(Parsed<FormulaAst>),
    Exclusive(Parsed<Vec<Name>>),
    /// A pattern, its `within` bound, and the span of its element.
    Require(Requirement<Parsed<FormulaAst>>, Option<Parsed<Constant>>, Span),
}
