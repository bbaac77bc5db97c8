//! The finished functions of firmware, and which of them a file needs.

use std::collections::BTreeSet;

use crate::base::limits::deeper;
use crate::export::c::print::{self, Braces};
use crate::export::c::syntax::{
    CExpr, CExprKind, CStatement, Callee, Precedence, Record, for_each_expression,
};

/// What a function does with `work`, the record of the step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    /// It may write a variable, meet a fault, or give a command.
    Write,
}

impl Access {
    pub fn of(statements: &mut [CStatement]) -> Access {
        let is_of_work = |part: &CExpr| match part.kind {
            CExprKind::Field(record, _) => record != Record::Named,
            _ => matches!(part.kind, CExprKind::Work),
        };
        let mut access = Access::None;
        for_each_expression(statements, &mut |expression| {
            let is_write =
                matches!(expression.kind, CExprKind::Infix("=", _) | CExprKind::Postfix(_))
                    && is_of_work(&expression.operands[0]);
            access = access.max(match expression.parts().any(is_of_work) {
                _ if is_write || expression.may_fault => Access::Write,
                true => Access::Read,
                false => Access::None,
            });
        });
        access
    }

    pub fn parameter(self) -> Option<String> {
        (self != Access::None)
            .then(|| format!("{}work *s", if self == Access::Read { "const " } else { "" }))
    }

    pub fn call(self, name: &str, arguments: Vec<CExpr>) -> CExpr {
        let work = (self != Access::None).then(|| CExpr::new(CExprKind::Work, []));
        CExpr {
            may_fault: self == Access::Write,
            ..CExpr::call(Callee::Generated(name.to_owned()), work.into_iter().chain(arguments))
        }
    }
}

/// A function, a type or a table.
pub struct Definition {
    pub name: String,
    pub text: String,
    /// The names that it uses.
    pub uses: BTreeSet<String>,
}

/// The last word of a declaration.
fn declared_name(declaration: &str) -> &str {
    declaration.rsplit([' ', '*']).next().unwrap_or_default()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

/// Puts every operand that has an operator in brackets, and notes the names that are read.
fn bracket(expression: &mut CExpr, uses: &mut BTreeSet<String>) {
    match &mut expression.kind {
        CExprKind::Infix("=", _) if matches!(expression.operands[0].kind, CExprKind::Leaf(_)) => {
            return bracket(&mut expression.operands[1], uses);
        }
        CExprKind::Infix(_, precedence) if *precedence != Precedence::Assignment => {
            *precedence = Precedence::Loose
        }
        CExprKind::Leaf(text) | CExprKind::Field(Record::Named, text) => {
            uses.extend(words(text).find(|word| !word.is_empty()).map(str::to_owned))
        }
        CExprKind::Work | CExprKind::Field(..) => _ = uses.insert("s".to_owned()),
        CExprKind::Call(callee) => _ = uses.insert(callee.name().to_owned()),
        _ => {}
    }
    deeper(|| expression.operands.iter_mut().for_each(|operand| bracket(operand, uses)));
}

/// The names that `block` reads. Each of its locals that is never read is marked so.
fn finish(block: &mut Vec<CStatement>) -> BTreeSet<String> {
    let mut uses = BTreeSet::new();
    for position in (0..block.len()).rev() {
        if let CStatement::Declare(declaration, _) = &block[position]
            && !uses.remove(declared_name(declaration))
        {
            block.insert(position + 1, CStatement::ignore(declared_name(declaration)));
        }
        let (expressions, blocks) = block[position].parts_mut();
        expressions.into_iter().for_each(|expression| bracket(expression, &mut uses));
        blocks.into_iter().for_each(|inner| uses.extend(deeper(|| finish(inner))));
    }
    uses
}

impl Definition {
    /// `head` has the type and the name.
    pub fn function(head: &str, parameters: &[String], mut body: Vec<CStatement>) -> Definition {
        let mut uses = finish(&mut body);
        let unread = parameters
            .iter()
            .map(|parameter| declared_name(parameter))
            .filter(|&name| !uses.remove(name));
        body.splice(..0, unread.map(CStatement::ignore));
        let parameters =
            if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
        let text = format!("{head}({parameters})\n{{\n{}}}\n", print::body(&body, Braces::Always));
        Definition { name: declared_name(head).to_owned(), text, uses }
    }

    /// For a text that has no name from the model.
    pub fn of_text(name: String, text: String) -> Definition {
        let uses = text
            .lines()
            .filter(|line| !line.starts_with("/*"))
            .flat_map(words)
            .map(str::to_owned)
            .collect();
        Definition { name, text, uses }
    }

    pub fn with_comment(self, comment: &str) -> Definition {
        Definition { text: format!("{}\n{}", print::comment(comment), self.text), ..self }
    }
}

/// Those of the `internal` definitions that the `public` ones need, and then these. Each internal one uses only
/// those before it.
pub fn needed(internal: Vec<Definition>, public: Vec<Definition>) -> Vec<Definition> {
    let (mut uses, mut kept) = (
        BTreeSet::from_iter(public.iter().flat_map(|definition| definition.uses.clone())),
        Vec::new(),
    );
    for definition in internal.into_iter().rev() {
        if uses.contains(&definition.name) {
            uses.extend(definition.uses.iter().cloned());
            kept.push(definition);
        }
    }
    kept.into_iter().rev().chain(public).collect()
}
