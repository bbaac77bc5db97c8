//! Reads the elements and attributes of Extended CXL: variables, functions, actions and measures.

use std::rc::Rc;

use super::element_reader::ElementReader;
use super::items::{
    ChannelItem, InputItem, Item, MeasureItem, Parsed, PortItem, SimulationItem, VariableItem,
    WithText,
};

use crate::lang::syntax::code::{
    CodeTerm, Definition, Identifier, Statement, parse_port, parse_span, parse_term, parse_type,
    parse_types,
};
use crate::lang::syntax::{
    TextError, parse_action, parse_declared_name, parse_definitions, parse_parameters, parse_timed,
};
use crate::lang::xml::Text;

const QUANTITIES: [&str; 6] = ["average", "rate", "count", "time-to", "probability", "latency"];

pub fn parse_duration(text: &str) -> Result<Vec<CodeTerm>, TextError> {
    parse_span(text, 0)
}

impl ElementReader<'_> {
    /// From the attribute, or from a child element of that name.
    pub fn action(&mut self, name: &str) -> Option<Parsed<Vec<Statement>>> {
        let mut texts: Vec<Text> = self.optional(name).into_iter().collect();
        for element in
            self.element.children.extract_if(.., |child| child.name == name).collect::<Vec<_>>()
        {
            let mut child = ElementReader { element, diagnostics: self.diagnostics };
            child.check_attributes(&[]);
            texts.push(child.take_text());
            child.check_nothing_is_left();
        }
        if let Some(second) = texts.get(1) {
            self.diagnostics.error(second.span(), format!("`{name}` is given twice"));
        }
        self.parse(texts.into_iter().next()?, parse_action)
    }

    pub fn variable(&mut self) -> Option<Item> {
        let ty = self.has("type").then(|| self.parse_optional("type", parse_type));
        let numbers =
            ["init", "min", "max", "size"].map(|name| self.parse_optional(name, parse_term));
        Some(Item::Variable(Rc::new(VariableItem {
            name: self.parse_required("name", parse_declared_name)?,
            ty,
            numbers,
        })))
    }

    pub fn input(&mut self) -> Option<Item> {
        let ty = self.has("type").then(|| self.parse_optional("type", parse_type));
        let (misplaced, message): (&[&str], _) = match ty {
            Some(_) => (
                &["probability", "every"],
                "a typed input has a value in every step, which its `distribution` draws",
            ),
            None => (
                &["distribution"],
                "only a typed input has a `distribution`; a signal has a `probability`",
            ),
        };
        for name in misplaced {
            self.optional(name).inspect(|text| self.diagnostics.error(text.span(), message));
        }
        Some(Item::Input(Rc::new(InputItem {
            probability: self.parse_optional("probability", parse_term),
            every: self.parse_optional("every", parse_duration),
            distribution: self.parse_optional("distribution", parse_term),
            name: self.parse_required("name", parse_declared_name)?,
            ty,
        })))
    }

    pub fn channel(&mut self) -> Option<Item> {
        let types = self.has("type").then(|| self.parse_optional("type", parse_types));
        let name = self.parse_required("name", parse_declared_name)?;
        Some(Item::Channel(Rc::new(ChannelItem { name, types })))
    }

    /// An edge's `send` or `receive`, if it has one. The outer `None` is an error.
    pub fn port(&mut self) -> Option<Option<PortItem>> {
        let (sends, text) = match [self.optional("send"), self.optional("receive")] {
            [None, None] => return Some(None),
            [Some(text), None] => (true, text),
            [None, Some(text)] => (false, text),
            [Some(_), Some(second)] => {
                let message = "an edge sends or receives, not both; put a node between the two";
                self.diagnostics.error(second.span(), message);
                return None;
            }
        };
        Some(Some(PortItem { sends, written: self.parse(text, parse_port)? }))
    }

    /// To code, a clock is an integer variable.
    pub fn clock(&mut self) -> Option<Rc<VariableItem>> {
        let numbers = [None, None, None, self.parse_optional("size", parse_term)];
        let name = self.parse_required("name", parse_declared_name)?;
        Some(Rc::new(VariableItem { name, ty: None, numbers }))
    }

    /// With a `name` its text is the body; without, whole definitions as in C.
    pub fn functions(&mut self) -> Option<Item> {
        let body = self.take_text();
        if !self.has("name") || parse_definitions(&body.value).is_ok() {
            if let Some(name) = self.optional("name") {
                self.diagnostics.warning(name.span(), "the text holds whole definitions, so `name`, `params` and `returns` are ignored");
            }
            return self.parse(body, parse_definitions).map(Item::Functions);
        }
        // The ranges of a definition all refer to one text, so its parts are joined.
        let (name, mut text) = (self.identifier("name"), body.clone());
        let mut appended = |part: Text| " ".repeat(text.append(&part)) + &part.value;
        let [returns, parameters] =
            ["returns", "params"].map(|part| self.optional(part).map(&mut appended));
        let name = name.map(|name| (appended(name.clone()).len(), name.value));
        let returns = returns.and_then(|returns| {
            parse_type(&returns).map_err(|mistake| text.report(mistake, self.diagnostics)).ok()
        });
        let parameters = parameters.and_then(|list| {
            parse_parameters(&list).map_err(|mistake| text.report(mistake, self.diagnostics)).ok()
        });
        let (body, (end, name)) = (self.parse(body, parse_action)?, name?);
        let definition = Definition {
            is_external: false,
            name: Identifier { range: end - name.len()..end, text: name },
            returns: returns.filter(|ty| ty.word() != Some("void")),
            parameters: parameters.unwrap_or_default(),
            body: body.tree.clone(),
        };
        Some(Item::Functions(Rc::new(WithText { text, tree: vec![definition] })))
    }

    pub fn measure(&mut self) -> Option<Item> {
        let kinds: Vec<&'static str> =
            QUANTITIES.into_iter().filter(|kind| self.has(kind)).collect();
        let problem = match kinds[..] {
            ["latency"] if !self.has("to") => Some("`latency` needs the attribute `to`".to_owned()),
            [only] if only != "latency" && (self.has("to") || self.has("cancel")) => {
                Some("`to` and `cancel` go with `latency`".to_owned())
            }
            [_] => None,
            _ => Some(format!("a measure has one of `{}`", QUANTITIES.join("`, `"))),
        };
        if let Some(problem) = problem {
            self.diagnostics.error(self.element.span, problem);
            return None;
        }
        let (kind, ends) = (
            kinds[0],
            ["to", "cancel"].map(|name| self.parse_optional(name, self.formula_parser())),
        );
        let parse_formula = self.formula_parser();
        let formula = self.parse_required(kind, |text| match kind {
            "probability" => parse_timed(text, parse_formula),
            _ => Ok((parse_formula(text)?, Vec::new())),
        });
        let limits = ["at-least", "at-most"].map(|name| self.parse_optional(name, parse_term));
        let name = self.parse_required("name", parse_declared_name)?;
        Some(Item::Measure(Rc::new(MeasureItem { name, kind, formula: formula?, ends, limits })))
    }

    pub fn simulation(&mut self) -> Item {
        let numbers =
            ["runs", "until", "warmup", "seed"].map(|name| self.parse_optional(name, parse_term));
        Item::Simulation(Rc::new(SimulationItem { span: self.element.span, numbers }))
    }
}
