//! Which elements and attributes CXL has, and where. Turns XML elements into items.
//!
//! It runs on the whole file, so a typo is found also in a template or branch that is not used.

use std::rc::Rc;

use super::element_reader::{ElementReader, foreign_word_help, is_identifier};
use super::extended_schema::parse_duration;
use super::items::{
    BoundValue, CxlDocument, EdgeItem, Item, NodeItem, PropertyBody, PropertyItem, Template,
    WithText,
};
use crate::base::{Diagnostics, Span, nearest};
use crate::lang::syntax::code::{CodeForm, Identifier, parse_selections, parse_term, parse_type};
use crate::lang::syntax::{
    FormulaAst, TextError, parse_constant, parse_declared_name, parse_names,
};
use crate::lang::xml::Element;
use crate::model::{EdgeFairness, Fairness, Verdict};

/// The nearest enclosing element that is not a `for` or an `if`.
#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    Cxl,
    Template,
    Machine,
    Instance,
}

const ANYWHERE: &[Parent] = &[Parent::Cxl, Parent::Template, Parent::Machine, Parent::Instance];
const WITH_DATA: &[Parent] = &[Parent::Cxl, Parent::Template, Parent::Machine];
const IN_A_SYSTEM: &[Parent] = &[Parent::Cxl, Parent::Template];

/// Each element, its attributes besides `description`, and where it may stand.
pub const ELEMENTS: &[(&str, &[&str], &[Parent])] = &[
    ("cxl", &["version", "name", "fairness", "time", "schedule"], &[]),
    ("include", &["href"], &[Parent::Cxl]),
    ("param", &["name", "value"], ANYWHERE),
    ("for", &["var", "from", "to", "in"], ANYWHERE),
    ("if", &["test"], ANYWHERE),
    ("else", &[], ANYWHERE),
    ("type", &["name", "is"], WITH_DATA),
    ("enum", &["name", "values"], WITH_DATA),
    ("record", &["name"], WITH_DATA),
    ("template", &["name", "params"], &[Parent::Cxl]),
    ("instance", &["template", "name"], IN_A_SYSTEM),
    ("bind", &["name", "value"], &[Parent::Instance]),
    ("input", &["name", "probability", "every", "type", "distribution"], IN_A_SYSTEM),
    ("chan", &["name", "type"], IN_A_SYSTEM),
    ("var", &["name", "type", "init", "min", "max", "size"], WITH_DATA),
    ("function", &["name", "params", "returns"], WITH_DATA),
    ("clock", &["name", "size"], WITH_DATA),
    (
        "measure",
        &[
            "name",
            "average",
            "rate",
            "count",
            "time-to",
            "probability",
            "latency",
            "to",
            "cancel",
            "at-least",
            "at-most",
        ],
        IN_A_SYSTEM,
    ),
    ("simulation", &["runs", "until", "warmup", "seed"], &[Parent::Cxl]),
    ("assume", &["guard"], IN_A_SYSTEM),
    ("fair", &["guard", "if"], IN_A_SYSTEM),
    ("machine", &["name", "initial", "otherwise"], IN_A_SYSTEM),
    (
        "node",
        &["name", "out", "final", "safe", "entry", "delay", "invariant", "x", "y"],
        &[Parent::Machine],
    ),
    (
        "edge",
        &[
            "name",
            "from",
            "to",
            "guard",
            "fair",
            "do",
            "weight",
            "interrupt",
            "for",
            "where",
            "priority",
            "send",
            "receive",
        ],
        &[Parent::Machine],
    ),
    ("property", &["name", "formula", "fairness", "expect"], IN_A_SYSTEM),
    ("exclusive", &["name", "signals", "expect"], IN_A_SYSTEM),
    ("compute", &["name", "min", "max", "to"], IN_A_SYSTEM),
    ("deadlock", &["expect", "check"], &[Parent::Cxl]),
    ("phase", &["name", "machines", "assume"], IN_A_SYSTEM),
    (
        "require",
        &[
            "name", "pattern", "guard", "if", "first", "then", "within", "before", "after",
            "until", "fairness", "expect",
        ],
        IN_A_SYSTEM,
    ),
];

const BOOLEANS: [(&str, bool); 4] = [("true", true), ("false", false), ("1", true), ("0", false)];
const VERDICTS: [(&str, Verdict); 2] = [("holds", Verdict::Holds), ("fails", Verdict::Fails)];
pub const EDGE_FAIRNESS: [(&str, EdgeFairness); 3] =
    [("strong", EdgeFairness::Strong), ("weak", EdgeFairness::Weak), ("none", EdgeFairness::None)];

pub fn document(root: Element, diagnostics: &mut Diagnostics) -> Option<CxlDocument> {
    if root.name != "cxl" {
        diagnostics
            .error(root.span, format!("the root element must be `<cxl>`, not `<{}>`", root.name));
        return None;
    }
    let mut reader = ElementReader { element: root, diagnostics };
    if let Some(version) =
        reader.optional("version").filter(|v| !matches!(v.value.as_str(), "1" | "1.0"))
    {
        let message =
            format!("this file is CXL version {}, and this csmv reads version 1", version.value);
        reader.diagnostics.error(version.span(), message);
        return None;
    }
    reader.check_attributes(ELEMENTS[0].1);
    let time = reader
        .element
        .attributes
        .iter()
        .find(|attribute| attribute.name == "time")
        .map(|attribute| attribute.value.span());
    let document = CxlDocument {
        continuous: time.filter(|_| {
            reader.choice("time", &[("steps", false), ("continuous", true)]) == Some(true)
        }),
        is_interleaved: reader.choice("schedule", &[("lockstep", false), ("interleaved", true)])
            == Some(true),
        name: reader.optional("name").map(|name| name.value),
        span: reader.element.span,
        notation: reader.element.notation,
        fairness: reader.choice("fairness", &Fairness::NAMES),
        items: reader.body(Parent::Cxl),
    };
    reader.check_nothing_is_left();
    Some(document)
}

impl ElementReader<'_> {
    fn body(&mut self, parent: Parent) -> Vec<Item> {
        let (mut items, mut follows_if) = (Vec::new(), false);
        for element in std::mem::take(&mut self.element.children) {
            let (is_else, span) = (element.name == "else", element.span);
            let may_be_else = std::mem::replace(&mut follows_if, element.name == "if");
            let mut reader = ElementReader { element, diagnostics: self.diagnostics };
            if !is_else {
                items.extend(reader.checked_item(parent));
                continue;
            }
            reader.check_attributes(&[]);
            let body = reader.body(parent);
            reader.check_nothing_is_left();
            match items.last_mut() {
                _ if !may_be_else => self.diagnostics.error(span, "`else` must follow an `if`"),
                Some(Item::If { otherwise, .. }) => *otherwise = body,
                _ => {}
            }
        }
        items
    }

    fn checked_item(&mut self, parent: Parent) -> Option<Item> {
        let Element { name, span, .. } = &self.element;
        let Some((_, attributes, parents)) = ELEMENTS.iter().find(|element| element.0 == name)
        else {
            let fitting = ELEMENTS
                .iter()
                .filter(|element| element.2.contains(&parent))
                .map(|element| element.0);
            self.diagnostics.error_with_help(*span, format!("unknown element `<{name}>`"), || {
                foreign_word_help(name).or_else(|| nearest(name, fitting))
            });
            return None;
        };
        if !parents.contains(&parent) {
            let place = match parents {
                [] => "only as the root",
                [Parent::Machine] => "inside a machine",
                [Parent::Instance] => "inside an instance",
                [Parent::Cxl] => "outside machines and templates",
                [_, _, _] => "outside instances",
                _ => "outside machines and instances",
            };
            self.diagnostics.error(*span, format!("`{name}` belongs {place}"));
            return None;
        }
        self.check_attributes(attributes);
        let item = self.item(parent);
        self.check_nothing_is_left();
        item
    }

    /// Every attribute is read before any `?`, so that one mistake does not hide the next.
    fn item(&mut self, parent: Parent) -> Option<Item> {
        Some(match self.element.name.as_str() {
            "include" => Item::Include(self.required("href")?),
            "param" => {
                let value = self.parse_required("value", parse_term);
                Item::Param { name: self.identifier("name")?, value }
            }
            "for" if self.has("in") => {
                let (domain, body) = (self.parse_required("in", parse_type), self.body(parent));
                if let Some(end) = self.optional("from").or(self.optional("to")) {
                    self.diagnostics.error(end.span(), "a loop has `in`, or `from` and `to`");
                }
                let (var, domain) = (self.identifier("var")?, domain?);
                let mut text = domain.text.clone();
                let start = text.append(&var);
                let var = Identifier { range: start..text.value.len(), text: var.value };
                let tree = vec![(var, domain.tree.clone())];
                Item::Select { selections: Rc::new(WithText { text, tree }), body }
            }
            "type" | "enum" | "record" => self.type_declaration()?,
            "for" => {
                let [from, to] = ["from", "to"].map(|end| self.parse_required(end, parse_constant));
                let body = self.body(parent);
                Item::For { var: self.identifier("var")?, bounds: [from?, to?], body }
            }
            "if" => {
                let body = self.body(parent);
                Item::If {
                    test: self.parse_required("test", parse_constant)?,
                    body,
                    otherwise: Vec::new(),
                }
            }
            "template" => {
                let (params, body) = (self.params(), self.body(Parent::Template));
                Item::Template(Rc::new(Template { name: self.required("name")?, params, body }))
            }
            "instance" => {
                let (name, body) =
                    (self.parse_required("name", parse_declared_name), self.body(Parent::Instance));
                Item::Instance { template: self.required("template")?, name: name?, body }
            }
            "bind" => {
                let parse_formula = self.formula_parser();
                let value = self.parse_required("value", |text| parse_value(text, parse_formula));
                Item::Bind { name: self.required("name")?, value: value? }
            }
            "input" => self.input()?,
            "chan" => self.channel()?,
            "var" => self.variable()?,
            "clock" => Item::Clock(self.clock()?),
            "function" => self.functions()?,
            "compute" => self.compute()?,
            "measure" => self.measure()?,
            "simulation" => self.simulation(),
            "assume" => Item::Assume(self.parse_required("guard", self.formula_parser())?),
            "fair" => {
                let condition = self.parse_optional("if", self.formula_parser());
                Item::Fair {
                    guard: self.parse_required("guard", self.formula_parser())?,
                    condition,
                }
            }
            "machine" => {
                let initial = self.parse_optional("initial", parse_names);
                let must_move =
                    self.choice("otherwise", &[("stay", false), ("error", true)]).unwrap_or(false);
                let body = self.body(Parent::Machine);
                Item::Machine {
                    name: self.parse_required("name", parse_declared_name)?,
                    initial,
                    must_move,
                    body,
                }
            }
            "node" => {
                let emits = self.parse_optional("out", parse_names);
                if let Some(list) = &emits {
                    let is_like_a_guard = |name: &&crate::lang::syntax::Name| {
                        !name.is_quoted
                            && name.head.starts_with(['!', '*', '+', '&', '|', '^', '('])
                    };
                    for name in list.tree.iter().filter(is_like_a_guard) {
                        let message = format!(
                            "`out` is a list and not a guard, so this emits a signal called `{}`",
                            name.head
                        );
                        self.diagnostics.warning(list.text.span_of(&name.range), message);
                    }
                }
                let is_final = self.choice("final", &BOOLEANS).unwrap_or(false);
                let (entry, delay) =
                    (self.action("entry"), self.parse_optional("delay", parse_duration));
                let invariant = self.parse_optional("invariant", self.formula_parser());
                let [x, y] = ["x", "y"].map(|axis| {
                    self.optional(axis)?
                        .value
                        .parse()
                        .ok()
                        .filter(|coordinate: &f32| coordinate.is_finite())
                });
                Item::Node(Rc::new(NodeItem {
                    name: self.parse_required("name", parse_declared_name)?,
                    emits,
                    is_final,
                    is_safe: self.choice("safe", &BOOLEANS).unwrap_or(false),
                    entry,
                    delay,
                    invariant,
                    position: x.zip(y).map(Into::into),
                }))
            }
            "edge" => {
                let [from, to] =
                    ["from", "to"].map(|end| self.parse_required(end, parse_declared_name));
                let guard = self.parse_optional("guard", self.formula_parser());
                let fairness = self.choice("fair", &EDGE_FAIRNESS);
                let (action, weight) =
                    (self.action("do"), self.parse_optional("weight", parse_term));
                let interrupts = self.choice("interrupt", &BOOLEANS).unwrap_or(false);
                let selections =
                    self.has("for").then(|| self.parse_optional("for", parse_selections));
                let filter = self.parse_optional("where", self.formula_parser());
                let priority = self.parse_optional("priority", parse_constant);
                let port = self.port();
                let selected = selections.iter().flatten().flat_map(|list| &list.tree);
                let edge = Item::Edge(Rc::new(EdgeItem {
                    selected: selected.map(|(var, _)| var.text.clone()).collect(),
                    filter,
                    priority,
                    port: port?,
                    name: self.parse_optional("name", parse_declared_name),
                    from: from?,
                    to: to?,
                    guard,
                    fairness,
                    action,
                    weight,
                    interrupts,
                }));
                match selections {
                    Some(selections) => Item::Select { selections: selections?, body: vec![edge] },
                    None => edge,
                }
            }
            "phase" => {
                let members = self.parse_required("machines", parse_names);
                let assumption = self.parse_optional("assume", self.formula_parser());
                Item::Phase {
                    assumption,
                    name: self.parse_required("name", parse_declared_name)?,
                    members: members?,
                }
            }
            "deadlock" => Item::Deadlock {
                span: self.element.span,
                expected: self.choice("expect", &VERDICTS).unwrap_or(Verdict::Holds),
                is_checked: self.choice("check", &BOOLEANS).unwrap_or(true),
                description: self.description(),
            },
            _ => Item::Property(Rc::new(PropertyItem {
                name: self.parse_optional("name", parse_declared_name),
                description: self.description(),
                fairness: self.choice("fairness", &Fairness::NAMES),
                expected: self.choice("expect", &VERDICTS).unwrap_or(Verdict::Holds),
                body: self.property_body()?,
            })),
        })
    }

    fn property_body(&mut self) -> Option<PropertyBody> {
        if self.element.name == "exclusive" {
            return self.parse_required("signals", parse_names).map(PropertyBody::Exclusive);
        } else if self.element.name == "require" {
            return self.requirement();
        }
        let inner = self.take_text();
        let text = if inner.value.is_empty() { self.required("formula")? } else { inner };
        if let Some(second) = self.optional("formula") {
            self.diagnostics
                .error(second.span(), "the formula is given both here and as the element's text");
        }
        self.parse(text, self.formula_parser()).map(PropertyBody::Formula)
    }

    fn params(&mut self) -> Vec<(String, Span)> {
        let mut params: Vec<(String, Span)> = Vec::new();
        let Some(names) = self.parse_optional("params", parse_names) else { return params };
        for name in &names.tree {
            let span = names.text.span_of(&name.range);
            match name.word().filter(|word| is_identifier(word)) {
                None => self
                    .diagnostics
                    .error(span, "a parameter is one word of letters, digits and `_`"),
                Some(word) if params.iter().any(|param| param.0 == word) => {
                    self.diagnostics.error(span, format!("the parameter `{word}` is listed twice"));
                }
                Some(word) => params.push((word.to_owned(), span)),
            }
        }
        params
    }
}

/// A type is parsed again where it is used.
fn parse_value(
    text: &str,
    parse_formula: fn(&str) -> Result<FormulaAst, TextError>,
) -> Result<BoundValue, TextError> {
    match (parse_constant(text), parse_formula(text), parse_term(text)) {
        (Err(a), Err(b), Err(_)) if parse_type(text).is_err() => {
            Err(if a.range.start > b.range.start { a } else { b })
        }
        // These braces hold predicates, which code cannot read.
        (number, Ok(guard), Ok(code))
            if text.contains('{')
                && code.parts().any(|part| matches!(part.form, CodeForm::List(_))) =>
        {
            Ok(BoundValue {
                number,
                guard: Ok(guard),
                code: Err(TextError::new(&code.range, "this is a guard")),
            })
        }
        (number, guard, code) => Ok(BoundValue { number, guard, code }),
    }
}
