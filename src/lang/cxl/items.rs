//! The elements of a CXL file with their attributes parsed, before anything is expanded.

use std::rc::Rc;

use super::extended_items::{MeasureItem, SimulationItem, VariableItem};
use crate::base::Span;
use crate::lang::syntax::code::{Definition, Statement, Term};
use crate::lang::syntax::{Constant, Expr, Mistake, Name, Requirement};
use crate::lang::xml::Text;
use crate::model::{EdgeFairness, Fairness, Verdict};

/// A tree, with the text that its ranges refer to.
pub struct Written<T> {
    pub text: Text,
    pub tree: T,
}

pub type Parsed<T> = Rc<Written<T>>;

pub struct Document {
    pub name: Option<String>,
    pub span: Span,
    pub fairness: Option<Fairness>,
    /// Where it says that time is continuous.
    pub continuous: Option<Span>,
    pub is_interleaved: bool,
    pub items: Vec<Item>,
}

impl Document {
    /// Those that are not the default, as they are written.
    pub fn settings(&self) -> [Option<String>; 3] {
        let fairness = self.fairness.filter(|&own| own != Fairness::Strong);
        [
            self.continuous.map(|_| r#"`time="continuous"`"#.to_owned()),
            self.is_interleaved.then(|| r#"`schedule="interleaved"`"#.to_owned()),
            fairness.and_then(super::fairness_word).map(|own| format!(r#"`fairness="{own}"`"#)),
        ]
    }
}

pub enum Item {
    Include(Text),
    Param {
        name: Text,
        value: Option<Parsed<Term>>,
    },
    For {
        var: Text,
        bounds: [Parsed<Constant>; 2],
        body: Vec<Item>,
    },
    If {
        test: Parsed<Constant>,
        body: Vec<Item>,
    },
    Template(Rc<Template>),
    Instance {
        template: Text,
        name: Parsed<Name>,
        body: Vec<Item>,
    },
    Bind {
        name: Text,
        value: Parsed<Value>,
    },
    Input(Rc<InputItem>),
    Variable(Rc<VariableItem>),
    Functions(Parsed<Vec<Definition>>),
    Measure(Rc<MeasureItem>),
    Simulation(Rc<SimulationItem>),
    Assume(Parsed<Expr>),
    Fair {
        guard: Parsed<Expr>,
        condition: Option<Parsed<Expr>>,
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
    Phase {
        name: Parsed<Name>,
        members: Parsed<Vec<Name>>,
    },
    Deadlock {
        span: Span,
        expected: Verdict,
        is_checked: bool,
        description: Option<String>,
    },
}

/// Outside the templates.
pub fn mentions_a_machine(items: &[Item]) -> bool {
    items.iter().any(|item| match item {
        Item::For { body, .. } | Item::If { body, .. } => mentions_a_machine(body),
        _ => matches!(item, Item::Machine { .. } | Item::Instance { .. }),
    })
}

pub struct Template {
    pub name: Text,
    pub params: Vec<String>,
    pub body: Vec<Item>,
}

/// What a parameter is bound to. Whether `a + b` is a number or a guard depends on its use.
pub struct Value {
    pub number: Result<Constant, Mistake>,
    pub guard: Result<Expr, Mistake>,
    pub code: Result<Term, Mistake>,
}

pub struct EdgeItem {
    pub from: Parsed<Name>,
    pub to: Parsed<Name>,
    pub guard: Option<Parsed<Expr>>,
    pub owed: EdgeFairness,
    pub action: Option<Parsed<Vec<Statement>>>,
    pub weight: Option<Parsed<Term>>,
    pub interrupts: bool,
}

pub struct NodeItem {
    pub name: Parsed<Name>,
    pub emits: Option<Parsed<Vec<Name>>>,
    pub is_final: bool,
    pub entry: Option<Parsed<Vec<Statement>>>,
    pub delay: Option<Parsed<Vec<Term>>>,
    pub position: Option<[f32; 2]>,
}

pub struct InputItem {
    pub name: Parsed<Name>,
    pub probability: Option<Parsed<Term>>,
    pub every: Option<Parsed<Vec<Term>>>,
}

pub struct PropertyItem {
    pub name: Option<Parsed<Name>>,
    pub description: Option<String>,
    pub claim: Claim,
    pub fairness: Option<Fairness>,
    pub expected: Verdict,
}

pub enum Claim {
    Formula(Parsed<Expr>),
    Exclusive(Parsed<Vec<Name>>),
    /// With its `within`.
    Require(Requirement<Parsed<Expr>>, Option<Parsed<Constant>>, Span),
}
