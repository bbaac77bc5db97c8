//! A finished C function, which compiles without warnings and knows what it calls.

use std::collections::BTreeSet;

use super::print;
use super::syntax::{CExpr, CExprKind, CStatement, Callee, Record, for_each_expression};
use crate::base::limits::deeper;
use crate::model::code::Type;

pub struct CFunction {
    comment: Option<String>,
    signature: String,
    body: Vec<CStatement>,
    /// One for each call in the body.
    pub callees: Vec<Callee>,
}

impl CFunction {
    pub fn new(signature: String, mut body: Vec<CStatement>) -> CFunction {
        let mut callees = Vec::new();
        for_each_expression(&mut body, &mut |expression| {
            hide_repeated_tests(expression, &mut BTreeSet::new());
            callees.extend(expression.parts().filter_map(|part| match &part.kind {
                CExprKind::Call(callee) => Some(callee.clone()),
                _ => None,
            }));
        });
        CFunction { comment: None, signature, body, callees }
    }

    /// A static function that takes `work *s` before `parameters`.
    pub fn internal(
        returns: &str,
        name: &str,
        parameters: &[String],
        mut body: Vec<CStatement>,
    ) -> CFunction {
        let mut uses_work = false;
        for_each_expression(&mut body, &mut |expression| {
            let is_work =
                |part: &CExpr| matches!(part.kind, CExprKind::Work | CExprKind::Field(..));
            uses_work = uses_work || expression.parts().any(is_work);
        });
        if !uses_work {
            body.insert(0, CStatement::ignore("s"));
        }
        let parameters = [&["work *s".to_owned()], parameters].concat().join(", ");
        CFunction::new(format!("static {returns} {name}({parameters})"), body)
    }

    pub fn with_comment(self, text: &str) -> CFunction {
        CFunction { comment: Some(print::comment(text) + "\n"), ..self }
    }

    pub fn text(&self) -> String {
        let comment = self.comment.as_deref().unwrap_or_default();
        format!(
            "{comment}{}\n{{\n{}}}\n",
            self.signature,
            print::body(&self.body, print::Braces::UnlessItIsShort)
        )
    }
}

/// gcc warns of `a.x == 1 && a.x == 2`, and has no option against that. So after the first equality
/// test of a field of the state, each further one reads the field through a function.
fn hide_repeated_tests(expression: &mut CExpr, tested: &mut BTreeSet<String>) {
    let is_equality = matches!(expression.kind, CExprKind::Infix("==" | "!=", _));
    for operand in &mut expression.operands {
        let is_of_state = matches!(operand.kind, CExprKind::Field(Record::Now | Record::Next, _));
        let is_repeated = is_equality
            && is_of_state
            && operand.ty != Some(Type::Real)
            && !tested.insert(operand.to_string());
        deeper(|| hide_repeated_tests(operand, tested));
        if is_repeated {
            *operand = operand.clone().opaque();
        }
    }
}
