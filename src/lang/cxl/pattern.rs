//! The attributes of `<require>`.

use super::items::{Claim, Parsed};
use super::schema::ElementReader;
use crate::lang::syntax::{
    Expr, Pattern, PatternScope as Scope, Requirement, parse_constant, parse_formula,
};

/// Each pattern, with the attributes that it takes.
const PATTERNS: [(&str, &[&str]); 5] = [
    ("absence", &["guard"]),
    ("universality", &["guard"]),
    ("existence", &["guard", "within"]),
    ("response", &["if", "then", "within"]),
    ("precedence", &["first", "then"]),
];

impl ElementReader<'_> {
    pub fn requirement(&mut self) -> Option<Claim> {
        let scope = self.scope();
        if !self.has("pattern") {
            self.required("pattern");
        }
        let (name, own) = self.choice("pattern", &PATTERNS.map(|pattern| (pattern.0, pattern)))?;
        for other in
            ["guard", "if", "first", "then", "within"].iter().filter(|name| !own.contains(name))
        {
            if let Some(text) = self.optional(other) {
                let message = format!("`{name}` takes `{}`, not `{other}`", own.join("`, `"));
                self.diagnostics.error(text.span(), message);
            }
        }
        let within = self.parse_optional("within", parse_constant);
        let operands = own.iter().filter(|&&name| name != "within");
        let operands: Vec<_> =
            operands.map(|name| self.parse_required(name, parse_formula)).collect();
        let (first, last) = (operands[0].clone()?, operands[operands.len() - 1].clone()?);
        let pattern = match name {
            "absence" => Pattern::Absence(first),
            "universality" => Pattern::Universality(first),
            "existence" => Pattern::Existence(first),
            "response" => Pattern::Response { request: first, answer: last },
            _ => Pattern::Precedence { first, then: last },
        };
        Some(Claim::Require(Requirement { pattern, scope: scope? }, within, self.element.span))
    }

    fn scope(&mut self) -> Option<Scope<Parsed<Expr>>> {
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
            .map(|name| self.parse_optional(name, parse_formula))
        {
            [Some(start), Some(end), _] => Scope::Between(start, end),
            [Some(start), None, Some(end)] => Scope::AfterUntil(start, end),
            [Some(start), None, None] => Scope::After(start),
            [None, Some(end), _] => Scope::Before(end),
            [None, None, _] => Scope::Global,
        };
        (!is_stray).then_some(scope)
    }
}
