//! Which elements and attributes CXL has, and where. Turns XML elements into items.
//!
//! It runs on the whole file, so a typo is found also in a template or branch that is not used.

use std::rc::Rc;

use super::extended_items::parse_duration;
use super::items::{
    Claim, Document, EdgeItem, InputItem, Item, NodeItem, Parsed, PropertyItem, Template, Value,
    Written,
};
use crate::base::{Diagnostics, nearest};
use crate::lang::syntax::code::parse_term;
use crate::lang::syntax::{
    Mistake, parse_constant, parse_declared_name, parse_formula, parse_names,
};
use crate::lang::xml::{Element, Text};
use crate::model::{EdgeFairness, Fairness, Verdict};

/// For the words of other notations.
fn usual_slip(word: &str) -> Option<String> {
    let help = match word {
        "transition" | "arc" => "write `<edge>`",
        "state" | "location" => "write `<node>`",
        "initial" => "a machine names its initial node: `<machine initial=\"…\">`",
        "event" | "condition" | "trigger" => "an edge's condition is its `guard`",
        "out" | "emit" | "emits" | "output" => "signals are emitted by a node, with `out`",
        "probability" => "an edge has a `weight`, and an input a `probability`",
        "timeout" | "after" | "wait" => "a node waits with `delay`",
        "value" | "default" => "a `<var>` starts at its `init`, and a `<param>` has a `value`",
        "action" | "effect" => "an edge's action is its `do`",
        _ => return None,
    };
    Some(help.to_owned())
}

/// The nearest enclosing element that is not a `for` or an `if`.
#[derive(Clone, Copy, PartialEq)]
enum Parent {
    Cxl,
    Template,
    Machine,
    Instance,
}

const ANYWHERE: &[Parent] = &[Parent::Cxl, Parent::Template, Parent::Machine, Parent::Instance];
const IN_A_SYSTEM: &[Parent] = &[Parent::Cxl, Parent::Template];

/// Each element, its attributes besides `description`, and where it may stand.
const ELEMENTS: &[(&str, &[&str], &[Parent])] = &[
    ("cxl", &["version", "name", "fairness", "time", "schedule"], &[]),
    ("include", &["href"], &[Parent::Cxl]),
    ("param", &["name", "value"], ANYWHERE),
    ("for", &["var", "from", "to"], ANYWHERE),
    ("if", &["test"], ANYWHERE),
    ("template", &["name", "params"], &[Parent::Cxl]),
    ("instance", &["template", "name"], IN_A_SYSTEM),
    ("bind", &["name", "value"], &[Parent::Instance]),
    ("input", &["name", "probability", "every"], IN_A_SYSTEM),
    (
        "var",
        &["name", "type", "init", "min", "max", "size"],
        &[Parent::Cxl, Parent::Template, Parent::Machine],
    ),
    ("function", &["name", "params", "returns"], &[Parent::Cxl, Parent::Template, Parent::Machine]),
    (
        "measure",
        &["name", "average", "rate", "count", "time-to", "probability", "latency", "to", "cancel"],
        IN_A_SYSTEM,
    ),
    ("simulation", &["runs", "until", "warmup", "seed"], &[Parent::Cxl]),
    ("assume", &["guard"], IN_A_SYSTEM),
    ("fair", &["guard", "if"], IN_A_SYSTEM),
    ("machine", &["name", "initial", "otherwise"], IN_A_SYSTEM),
    ("node", &["name", "out", "final", "entry", "delay", "x", "y"], &[Parent::Machine]),
    ("edge", &["from", "to", "guard", "fair", "do", "weight", "interrupt"], &[Parent::Machine]),
    ("property", &["name", "formula", "fairness", "expect"], IN_A_SYSTEM),
    ("exclusive", &["name", "signals", "expect"], IN_A_SYSTEM),
    ("deadlock", &["expect", "check"], &[Parent::Cxl]),
    ("phase", &["name", "machines"], IN_A_SYSTEM),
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

pub fn document(root: Element, diagnostics: &mut Diagnostics) -> Option<Document> {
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
    let time =
        reader.element.attributes.iter().find(|own| own.name == "time").map(|own| own.value.span());
    let document = Document {
        continuous: time.filter(|_| {
            reader.choice("time", &[("steps", false), ("continuous", true)]) == Some(true)
        }),
        is_interleaved: reader.choice("schedule", &[("lockstep", false), ("interleaved", true)])
            == Some(true),
        name: reader.optional("name").map(|name| name.value),
        span: reader.element.span,
        fairness: reader.choice("fairness", &Fairness::NAMES),
        items: reader.body(Parent::Cxl),
    };
    reader.check_nothing_is_left();
    Some(document)
}

pub struct ElementReader<'a> {
    pub element: Element,
    pub diagnostics: &'a mut Diagnostics,
}

impl ElementReader<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.element.attributes.iter().any(|attribute| attribute.name == name)
    }

    pub fn optional(&mut self, name: &str) -> Option<Text> {
        let at = self.element.attributes.iter().position(|attribute| attribute.name == name)?;
        Some(self.element.attributes.remove(at).value)
    }

    pub fn required(&mut self, name: &str) -> Option<Text> {
        let text = self.optional(name);
        if text.is_none() {
            let message = format!("`<{}>` needs the attribute `{name}`", self.element.name);
            self.diagnostics.error(self.element.span, message);
        }
        text
    }

    pub fn parse<T>(
        &mut self,
        text: Text,
        parser: impl Fn(&str) -> Result<T, Mistake>,
    ) -> Option<Parsed<T>> {
        match parser(&text.value) {
            Ok(tree) => return Some(Rc::new(Written { text, tree })),
            Err(mistake) => text.report(mistake, self.diagnostics),
        }
        None
    }

    pub fn parse_required<T>(
        &mut self,
        name: &str,
        parser: impl Fn(&str) -> Result<T, Mistake>,
    ) -> Option<Parsed<T>> {
        self.required(name).and_then(|text| self.parse(text, parser))
    }

    pub fn parse_optional<T>(
        &mut self,
        name: &str,
        parser: impl Fn(&str) -> Result<T, Mistake>,
    ) -> Option<Parsed<T>> {
        self.optional(name).and_then(|text| self.parse(text, parser))
    }

    pub fn identifier(&mut self, name: &str) -> Option<Text> {
        let text = self.required(name)?;
        if !is_identifier(&text.value) {
            self.diagnostics.error(text.span(), "this must be one word of letters, digits and `_`");
        }
        Some(text)
    }

    pub fn choice<T: Copy>(&mut self, name: &str, options: &[(&str, T)]) -> Option<T> {
        let text = self.optional(name)?;
        let chosen = options.iter().find(|(word, _)| *word == text.value).map(|option| option.1);
        if chosen.is_none() {
            let words: Vec<String> = options.iter().map(|(word, _)| format!("`{word}`")).collect();
            let message =
                format!("`{name}` cannot be `{}`; it takes {}", text.value, words.join(" or "));
            let help = || match text.value.contains("..") {
                true => Some("a range is given by `min` and `max`".to_owned()),
                // All words are listed, so only a slip of the finger is worth a guess.
                false => crate::base::near_miss(&text.value, options.iter().map(|option| option.0)),
            };
            self.diagnostics.error_with_help(text.span(), message, help);
        }
        chosen
    }

    fn description(&mut self) -> Option<String> {
        self.optional("description").map(|text| one_line(&text.value))
    }

    pub fn check_attributes(&mut self, allowed: &[&str]) {
        let allowed = || allowed.iter().chain(&["description"]);
        for (at, attribute) in self.element.attributes.iter().enumerate() {
            if !allowed().any(|name| *name == attribute.name) {
                let message =
                    format!("`<{}>` has no attribute `{}`", self.element.name, attribute.name);
                self.diagnostics.error_with_help(attribute.span, message, || {
                    usual_slip(&attribute.name).or_else(|| nearest(&attribute.name, allowed()))
                });
            } else if self.element.attributes[..at].iter().any(|own| own.name == attribute.name) {
                self.diagnostics.error(
                    attribute.span,
                    format!("`{}` is given twice, with different prefixes", attribute.name),
                );
            }
        }
    }

    pub fn check_nothing_is_left(&mut self) {
        let Element { name, children, text, .. } = &self.element;
        for child in children {
            self.diagnostics.error(child.span, format!("`<{name}>` cannot hold other elements"));
        }
        if !text.value.is_empty() {
            let help = || Some("a comment is written `<!-- like this -->`".to_owned());
            self.diagnostics.error_with_help(
                text.span(),
                format!("`<{name}>` cannot hold text"),
                help,
            );
        }
    }

    fn body(&mut self, parent: Parent) -> Vec<Item> {
        let children = std::mem::take(&mut self.element.children).into_iter();
        children
            .filter_map(|element| {
                ElementReader { element, diagnostics: self.diagnostics }.checked_item(parent)
            })
            .collect()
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
                usual_slip(name).or_else(|| nearest(name, fitting))
            });
            return None;
        };
        if !parents.contains(&parent) {
            let place = match parents {
                [] => "only as the root",
                [Parent::Machine] => "inside a `<machine>`",
                [Parent::Instance] => "inside an `<instance>`",
                [Parent::Cxl] => "outside machines and templates",
                [_, _, _] => "outside instances",
                _ => "outside machines and instances",
            };
            self.diagnostics.error(*span, format!("`<{name}>` belongs {place}"));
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
            "for" => {
                let [from, to] = ["from", "to"].map(|end| self.parse_required(end, parse_constant));
                let body = self.body(parent);
                Item::For { var: self.identifier("var")?, bounds: [from?, to?], body }
            }
            "if" => {
                let body = self.body(parent);
                Item::If { test: self.parse_required("test", parse_constant)?, body }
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
                let value = self.parse_required("value", parse_value);
                Item::Bind { name: self.required("name")?, value: value? }
            }
            "input" => {
                let (probability, every) = (
                    self.parse_optional("probability", parse_term),
                    self.parse_optional("every", parse_duration),
                );
                Item::Input(Rc::new(InputItem {
                    name: self.parse_required("name", parse_declared_name)?,
                    probability,
                    every,
                }))
            }
            "var" => self.variable()?,
            "function" => self.functions()?,
            "measure" => self.measure()?,
            "simulation" => self.simulation(),
            "assume" => Item::Assume(self.parse_required("guard", parse_formula)?),
            "fair" => {
                let condition = self.parse_optional("if", parse_formula);
                Item::Fair { guard: self.parse_required("guard", parse_formula)?, condition }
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
                if let Some(own) = &emits {
                    let is_like_a_guard = |name: &&crate::lang::syntax::Name| {
                        !name.is_quoted
                            && name.head.starts_with(['!', '*', '+', '&', '|', '^', '('])
                    };
                    for name in own.tree.iter().filter(is_like_a_guard) {
                        let message = format!(
                            "`out` is a list and not a guard, so this emits a signal called `{}`",
                            name.head
                        );
                        self.diagnostics.warning(own.text.span_of(&name.range), message);
                    }
                }
                let is_final = self.choice("final", &BOOLEANS).unwrap_or(false);
                let (entry, delay) =
                    (self.action("entry"), self.parse_optional("delay", parse_duration));
                let [x, y] = ["x", "y"].map(|axis| {
                    self.optional(axis)?.value.parse().ok().filter(|own: &f32| own.is_finite())
                });
                Item::Node(Rc::new(NodeItem {
                    name: self.parse_required("name", parse_declared_name)?,
                    emits,
                    is_final,
                    entry,
                    delay,
                    position: x.zip(y).map(Into::into),
                }))
            }
            "edge" => {
                let [from, to] =
                    ["from", "to"].map(|end| self.parse_required(end, parse_declared_name));
                let guard = self.parse_optional("guard", parse_formula);
                let owed = self.choice("fair", &EDGE_FAIRNESS).unwrap_or(EdgeFairness::Strong);
                let (action, weight) =
                    (self.action("do"), self.parse_optional("weight", parse_term));
                let interrupts = self.choice("interrupt", &BOOLEANS).unwrap_or(false);
                Item::Edge(Rc::new(EdgeItem {
                    from: from?,
                    to: to?,
                    guard,
                    owed,
                    action,
                    weight,
                    interrupts,
                }))
            }
            "phase" => {
                let members = self.parse_required("machines", parse_names);
                Item::Phase {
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
                claim: self.claim()?,
            })),
        })
    }

    fn claim(&mut self) -> Option<Claim> {
        if self.element.name == "exclusive" {
            return self.parse_required("signals", parse_names).map(Claim::Exclusive);
        } else if self.element.name == "require" {
            return self.requirement();
        }
        let inner = self.own_text();
        let text = if inner.value.is_empty() { self.required("formula")? } else { inner };
        if let Some(second) = self.optional("formula") {
            self.diagnostics
                .error(second.span(), "the formula is given both here and as the element's text");
        }
        self.parse(text, parse_formula).map(Claim::Formula)
    }

    fn params(&mut self) -> Vec<String> {
        let mut params: Vec<String> = Vec::new();
        let Some(names) = self.parse_optional("params", parse_names) else { return params };
        for name in &names.tree {
            let span = names.text.span_of(&name.range);
            match name.word().filter(|word| is_identifier(word)) {
                None => self
                    .diagnostics
                    .error(span, "a parameter is one word of letters, digits and `_`"),
                Some(word) if params.iter().any(|param| param == word) => {
                    self.diagnostics.error(span, format!("the parameter `{word}` is listed twice"));
                }
                Some(word) => params.push(word.to_owned()),
            }
        }
        params
    }
}

fn is_identifier(text: &str) -> bool {
    parse_formula(text).is_ok_and(
        |expr| matches!(expr.kind, crate::lang::syntax::Kind::Name(name) if name.word() == Some(text)),
    )
}

fn parse_value(text: &str) -> Result<Value, Mistake> {
    match (parse_constant(text), parse_formula(text), parse_term(text)) {
        (Err(a), Err(b), Err(_)) => Err(if a.range.start > b.range.start { a } else { b }),
        (number, guard, code) => Ok(Value { number, guard, code }),
    }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
