//! Reads the attributes of `<require>` into a specification pattern and its scope.

use super::element_reader::ElementReader;
use super::items::{Parsed, PropertyBody};
use crate::lang::syntax::{FormulaAst, Pattern, PatternScope, Requirement, parse_constant};

/// Each pattern, with the attributes that it takes.
pub const PATTERNS: [(&str, &[&str]); 5] = [
    ("absence", &["guard"]),
    ("universality", &["guard"]),
    ("existence", &["guard", "within"]),
    ("response", &["if", "then", "within"]),
    ("precedence", &["first", "then"]),
];

impl ElementReader<'_> {
    pub fn requirement(&mut self) -> Option<PropertyBody> {
        let scope = self.scope();
        if !self.has("pattern") {
            self.required("pattern");
        }
        let (name, attributes) =
            self.choice("pattern", &PATTERNS.map(|pattern| (pattern.0, pattern)))?;
        for other in ["guard", "if", "first", "then", "within"]
            .iter()
            .filter(|name| !attributes.contains(name))
        {
            if let Some(text) = self.optional(other) {
                let message =
                    format!("`{name}` takes `{}`, not `{other}`", attributes.join("`, `"));
                self.diagnostics.error(text.span(), message);
            }
        }
        let within = self.parse_optional("within", parse_constant);
        let operands = attributes.iter().filter(|&&name| name != "within");
        let operands: Vec<_> =
            operands.map(|name| self.parse_required(name, self.formula_parser())).collect();
        let (first, last) = (operands[0].clone()?, operands[operands.len() - 1].clone()?);
        let pattern = match name {
            "absence" => Pattern::Absence(first),
            "universality" => Pattern::Universality(first),
            "existence" => Pattern::Existence(first),
            "response" => Pattern::Response { request: first, answer: last },
            _ => Pattern::Precedence { first, then: last },
        };
        Some(PropertyBody::Require(
            Requirement { pattern, scope: scope? },
            within,
            self.element.span,
        ))
    }

    fn scope(&mut self) -> Option<PatternScope<Parsed<FormulaAst>>> {
        let is_stray = self.has("until") && (self.has("before") || !self.has("after"));
        if is_stray {
            let message = if self.has("before") {
                "a scope ends by `before` or by `until`, not both"
            } else {
                "`until` goes with `after`, which is missing"
            };
            self.diagnostics.error(self.element.span, message);
        }
        let scope = match ["after", "before", "until"]
            .map(|name| self.parse_optional(name, self.formula_parser()))
        {
            [Some(start), Some(end), _] => PatternScope::Between(start, end),
            [Some(start), None, Some(end)] => PatternScope::AfterUntil(start, end),
            [Some(start), None, None] => PatternScope::After(start),
            [None, Some(end), _] => PatternScope::Before(end),
            [None, None, _] => PatternScope::Global,
        };
        (!is_stray).then_some(scope)
    }
}
